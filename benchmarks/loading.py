"""Loading keeps up with PyG's TU reader, and grows in step with the data."""

import tempfile
import tracemalloc
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, seconds
from graphcert import load

_TIMES = 10


def rows(data: Path) -> Iterator[Row]:
    from torch_geometric.io import read_tu_data

    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(data / "NCI1.zip") as archive:
            archive.extractall(scratch)
        small, large = Path(scratch, "NCI1"), Path(scratch, "large")
        _repeat(small, large)
        ours, theirs = (
            seconds(lambda: load(small)),
            seconds(lambda: read_tu_data(str(small), "NCI1")),
        )
        yield Row(
            "Loading NCI1, PyG's time / ours",
            f"{ours:.2f} s",
            f"{theirs:.2f} s",
            theirs / ours,
            ">= 1",
        )
        longer = seconds(lambda: load(large))
        yield Row(
            "Loading time, 10 x NCI1 / NCI1",
            f"{longer:.2f} s",
            f"{ours:.2f} s",
            longer / ours,
            "<= 12",
        )
        more, less = _peak(large), _peak(small)
        yield Row(
            "Loading memory, 10 x NCI1 / NCI1",
            f"{more:.0f} MB",
            f"{less:.0f} MB",
            more / less,
            "<= 12",
        )


def _repeat(source: Path, target: Path) -> None:
    """The set ten times over, with nodes and graphs numbered on."""
    parts = {
        path.stem.removeprefix("NCI1_"): np.loadtxt(path, np.int64, delimiter=",")
        for path in source.glob("NCI1_*.txt")
    }
    steps = {"A": len(parts["graph_indicator"]), "graph_indicator": len(parts["graph_labels"])}
    target.mkdir()
    for part, values in parts.items():
        copies = np.concatenate([values + i * steps.get(part, 0) for i in range(_TIMES)])
        np.savetxt(target / f"NCI1_{part}.txt", copies, "%d", ", ")


def _peak(folder: Path) -> float:
    """Megabytes that Python and NumPy allocate, so that imported libraries do not flatter it."""
    tracemalloc.start()
    try:
        load(folder)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
