"""Verification of swapped atoms against `predict` on each variant, on one worker."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Row
from benchmarks.proofs import verifying
from graphcert import Graph, NodeRegion, Verified, load, models

_ATOMS = ["C", "N", "O", "S"]


def single_swaps(graph: Graph) -> list[Graph]:
    labels = graph.nodes["label"].tolist()
    return [
        graph.replace(node_labels=[*labels[:node], new, *labels[node + 1 :]])
        for node, old in enumerate(labels)
        for new in _ATOMS
        if old in _ATOMS and new != old
    ]


def rows(data: Path) -> Iterator[Row]:
    train, test = load(data / "BBBP.csv").split()
    regions = [NodeRegion("atoms", labels=_ATOMS)]
    model = models.WL().fit(train, budget={"atoms.label": 1}, regions=regions)
    for count, words, target in ((1, "one swap", 25), (2, "two swaps", 100)):
        asked = Verified(model, regions), test, {"atoms.label": count}
        yield from verifying(f"WL, {words}", *asked, single_swaps, target)
