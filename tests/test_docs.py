"""The manual's examples run, page by page and in order, and print what the page shows.

A `text` block right after a Python block is its output. `python -m tests.test_docs DATA [PAGE...]`
writes those blocks and the tutorials' pictures anew, from the public data sets in DATA.
"""

import contextlib
import io
import math
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from graphcert._cli import main
from tests.builders import communities, random_graph, write_npz, write_tu
from tests.molecules.world import SMILES, write

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(
    r"(?:<!-- (?:(?P<skipped>not run)|file: (?P<file>\S+)) -->\n)?"
    r"^```(?P<language>\w+)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.MULTILINE | re.DOTALL,
)
NUMBER = re.compile(r"(?<![\w.])(\d+(?:,\d{3})*(?:\.\d+)?%?)")
SCHEDULER = "tcp://HOST:8786"
WRITTEN = [
    ROOT / "README.md",
    *(p for p in sorted(DOCS.rglob("*.md")) if p.parent.name not in ("reference", "appendix")),
]
# These show real figures. The other pages get small stand-ins for the data sets that they name.
REAL_DATA = {
    DOCS / "tutorials/network.md": "cora_ml.npz",
    DOCS / "tutorials/molecules.md": "BBBP.csv",
}
EXAMPLES = [page for page in WRITTEN if BLOCK.search(page.read_text("utf-8"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_blocks(text):
    """Runs a page in the current folder, and yields each block with what it printed."""
    names = {"__name__": "page"}
    for block in BLOCK.finditer(text):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            if block["file"]:
                Path(block["file"]).write_text(block["code"], "utf-8")
            elif block["skipped"]:
                assert all(line.startswith("pip install") for line in block["code"].splitlines())
            elif block["language"] == "python":
                exec(compile(block["code"], "the page", "exec"), names)
            else:
                run_commands(block["code"])
        yield block, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())


def run_commands(code):
    for line in code.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "graphcert"
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert not stop.value.code, line


def agree(shown, printed):
    """Words must be equal. Training differs a little between processors and between versions of
    PyTorch, so a share may move by a point, and a count by a hundredth of itself."""
    ours, theirs = (NUMBER.split(" ".join(text.split())) for text in (shown, printed))
    return ours[::2] == theirs[::2] and all(map(is_near, ours[1::2], theirs[1::2]))


def is_near(shown, printed):
    a, b = (float(text.replace(",", "").replace("%", "e-2")) for text in (shown, printed))
    return math.isclose(a, b, rel_tol=0.01, abs_tol=0.0101)


def check(text):
    for block, printed in run_blocks(text):
        if block["output"] is not None:
            assert agree(block["output"], printed), f"{block['code']}\nprints\n\n{printed}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    return tmp_path


def like_mutag(count=60):
    """Seven node labels, graphs of under and over 15 nodes, and the classes -1 and 1."""
    return [
        random_graph((9, 10, 16)[i % 3], (0.15, 0.5)[i % 2], seed=i, labels=7, y=(-1, 1)[i % 2])
        for i in range(count)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in EXAMPLES if p not in REAL_DATA], ids=name_of)
def test_the_examples_of_a_page_run(page, folder, request):
    write_tu(folder / "MUTAG", like_mutag(), "MUTAG")
    write_npz(folder / "cora_ml.npz", communities(150))
    write(folder / "BBBP.csv", SMILES[:16])
    text = page.read_text("utf-8")
    if SCHEDULER in text:
        text = text.replace(SCHEDULER, request.getfixturevalue("client").scheduler.address)
    check(text)


@pytest.mark.parametrize("page", REAL_DATA, ids=name_of)
def test_a_tutorial_prints_what_it_shows(page, folder, data):
    (folder / REAL_DATA[page]).symlink_to(data / REAL_DATA[page])
    check(page.read_text("utf-8"))


@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorials/*.md")), ids=name_of)
def test_a_tutorial_shows_all_its_output_and_the_picture_that_it_draws(page):
    text = page.read_text("utf-8")
    assert all(block["output"] for block in BLOCK.finditer(text) if "print(" in block["code"])
    assert f'savefig("{page.stem}.png")' in text
    assert f"](../images/{page.stem}.png)" in text


@pytest.mark.parametrize(
    ("printed", "is_same"),
    [
        ("74% of  2,715 nodes: 0.741", True),
        ("70% of 2,715 nodes: 0.739", False),
        ("73% of 2,715 graphs: 0.739", False),
        ("73% of 2,715 nodes: 0.639", False),
        ("73% of 2,715 nodes: 0.739 1", False),
    ],
)
def test_other_output_is_noticed(printed, is_same):
    assert agree("73% of 2,715 nodes: 0.739", printed) == is_same


def test_the_written_pages_are_short():
    assert sum(len(page.read_text("utf-8").split()) for page in WRITTEN) <= 20_000


def renew(page, data):
    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for name in "MUTAG", *REAL_DATA.values():
            Path(name).symlink_to(data / name)
        for block, printed in reversed(list(run_blocks(text))):
            if block["output"] is not None:
                text = text[: block.start("output")] + printed + text[block.end("output") :]
        for picture in Path().glob("*.png"):
            shutil.copy(picture, DOCS / "images")
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    source, *named = (Path(argument).resolve() for argument in sys.argv[1:])
    for each in named or [ROOT / "README.md", *DOCS.glob("tutorials/*.md")]:
        renew(each, source)
