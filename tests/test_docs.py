"""The Python blocks of each page run, in order, beside small stand-ins for the data sets."""

import re
from pathlib import Path

import pytest

from tests.builders import communities, random_graph, write_npz, write_tu
from tests.molecules.world import SMILES, write

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return [code for skipped, code in BLOCK.findall(page.read_text("utf-8")) if not skipped]


PAGES = [page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


def like_mutag(count=60):
    """Seven node labels, graphs of under and over 15 nodes, and the classes -1 and 1."""
    return [
        random_graph((9, 10, 16)[i % 3], (0.15, 0.5)[i % 2], seed=i, labels=7, y=(-1, 1)[i % 2])
        for i in range(count)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    write_tu(tmp_path / "MUTAG", like_mutag(), "MUTAG")
    write_npz(tmp_path / "cora_ml.npz", communities(150))
    write(tmp_path / "BBBP.csv", SMILES[:16])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {"__name__": "page"}
    for number, code in enumerate(blocks(page), 1):
        exec(compile(code, f"{page.name}, block {number}", "exec"), names)
    assert names.keys() - {"__name__", "__builtins__"}
