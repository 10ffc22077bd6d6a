"""Files of node features: ten times the nodes, and the memory of a million."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

from benchmarks.formats import tenfold_file
from benchmarks.measure import Row
from graphcert import load

_ONES, _COLUMNS, _NODES, _MILLION = 100, 5_000, 2_000, 1_000_000
_PROGRAM = """
import re, sys
from graphcert import load
assert load(sys.argv[1])[0].node_features.nnz == int(sys.argv[2])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
Writer = Callable[[Path, int], Any]


def _indices(nodes: int) -> Iterator[tuple[int, list[int]]]:
    """Some rows have a one more and some one fewer, so that they read as indices."""
    random, step = np.random.default_rng(0), _COLUMNS // (_ONES + 1)
    for node in range(nodes):
        count = _ONES + (1 if node % 2 else -1)
        yield node, (step * np.arange(count) + random.integers(step, size=count)).tolist()


def _matrix(nodes: int) -> Any:
    rows = [np.array(row, np.int32) for _, row in _indices(nodes)]
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csr_array((np.ones(starts[-1], np.float32), np.concatenate(rows), starts))


def _table(nodes: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(size=(nodes, 20)).round(4)
    return pd.DataFrame(values).add_prefix("f").rename_axis("id")


def _write(path: Path, start: str, rows: Iterable[str]) -> None:
    with path.open("w") as file:
        file.write(start)
        file.writelines(rows)


def _json(path: Path, nodes: int) -> None:
    ends = (f'"{i}": {row}{"}" if i == nodes - 1 else ", "}' for i, row in _indices(nodes))
    _write(path, "{", ends)


def _lists(path: Path, nodes: int) -> None:
    rows = (f"{i}\t{','.join(map(str, row))}\n" for i, row in _indices(nodes))
    _write(path, "id\tfeatures\n", rows)


def _pubmed(path: Path, nodes: int) -> None:
    ring = (f"{i}\tpaper:{i}\t|\tpaper:{(i + 1) % nodes}\n" for i in range(nodes))
    _write(path.with_name("a.DIRECTED.cites.tab"), "DIRECTED\tcites\nNO_FEATURES\n", ring)
    words = "\t".join(f"numeric:w{column}:0.0" for column in range(_COLUMNS))
    rows = (
        f"{i}\tlabel=1\t" + "".join(f"w{c}=0.5\t" for c in row[:20]) for i, row in _indices(nodes)
    )
    _write(path, f"NODE\tpaper\ncat=1:label\t{words}\n", (f"{row}\n" for row in rows))


# The first three are also tried with a million nodes.
_FILES: list[tuple[str, str, Writer]] = [
    ("sparse .npz", "x.npz", lambda path, nodes: sparse.save_npz(path, _matrix(nodes), False)),
    ("JSON by id", "x.json", _json),
    ("lists in cells", "x.tsv", _lists),
    (".mtx", "x.mtx", lambda path, nodes: scipy.io.mmwrite(path, _matrix(nodes))),
    ("a table", "x.csv", lambda path, nodes: _table(nodes).to_csv(path)),
    ("Pubmed's files", "a.NODE.paper.tab", _pubmed),
]


def _network(folder: Path, file: str, write: Writer, nodes: int) -> Path:
    folder.mkdir()
    _write(
        folder / "edges.csv", "source,target\n", (f"{i},{(i + 1) % nodes}\n" for i in range(nodes))
    )
    write(folder / file, nodes)
    return folder


def rows(_: Path) -> Iterator[Row]:
    for number, (name, file, write) in enumerate(_FILES):
        with tempfile.TemporaryDirectory() as scratch:
            folders = (
                _network(Path(scratch, str(n)), file, write, n) for n in (_NODES, 10 * _NODES)
            )
            yield tenfold_file(f"features as {name}", *(partial(load, each) for each in folders))
            if number < 3:
                folder = _network(Path(scratch, "large"), file, write, _MILLION)
                command = [sys.executable, "-c", _PROGRAM, folder, str(_MILLION * _ONES)]
                peak = int(subprocess.check_output(list(map(str, command)))) * 1024 / 1e9
                title = f"Peak memory, a million nodes with {_ONES} ones each, as {name}"
                yield Row(title, f"{peak:.2f} GB", "4 GB", peak / 4, "<= 1")
