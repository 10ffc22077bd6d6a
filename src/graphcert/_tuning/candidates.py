"""The regions that a sweep gives up in turn. Their rules read node data alone."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import ordered
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Between, NodeTest
from graphcert._types import Label

_LABELS = ("label", "labels")


class Candidate(NamedTuple):
    description: str
    # Erased.
    region: Region
    edge_share: float


def candidates(graphs: Dataset, by: str) -> list[Candidate]:
    """All that hold an edge, those with most first."""
    graphs, key = graphs._whole, "label" if by in _LABELS else by
    ends = _edges_by_ends(graphs, key)
    rank = {value: i for i, value in enumerate(ordered(v for pair in ends for v in pair))}
    held: Counter[tuple[Label, ...]] = Counter()
    for pair, count in ends.items():
        if key == "label":
            parts = [pair if graphs.directed else tuple(sorted(pair, key=rank.__getitem__))]
        else:
            parts = [(value,) for value in set(pair)]
        held.update({part: count for part in parts if all(v is not None and v == v for v in part)})
    if not held:
        raise GraphCertError(f"No edge has nodes with a known {key}. Sweep by another attribute.")
    found: list[Candidate] = []
    names: Counter[str] = Counter()
    for part in sorted(held, key=lambda part: (-held[part], [rank[value] for value in part])):
        tests = [NodeTest.of({key: [value]}) for value in part]
        name = _name([key, *part], names)
        if key == "label":
            rule, joint = Between(*tests), "to" if graphs.directed else "and"
            words = f"{'from' if graphs.directed else 'between'} {part[0]} {joint} {part[1]}"
        else:
            rule, words = Between(tests[0], None), f"touching {key} {part[0]}"
        found.append(Candidate(words, Region(name, rule, delete=1), held[part] / ends.total()))
    return found


def _edges_by_ends(graphs: Dataset, key: str) -> Counter[tuple[Label, Label]]:
    shared = [k for k in graphs[0].nodes.keys() if all(k in g.nodes.keys() for g in graphs)]  # noqa: SIM118
    if key not in shared:
        raise GraphCertError(
            f"Not all nodes have an attribute {key!r} to sweep by. {choices(key, shared)} Edge "
            "data will not do: a pair without an edge has none, so it cannot define a region."
        )
    ends: Counter[tuple[Label, Label]] = Counter()
    for graph in graphs:
        codes, values = graph.nodes._codes(key)
        if any(isinstance(value, float) and value % 1 > 0 for value in values):
            raise GraphCertError(
                f"The attribute {key!r} holds real values. Cut them into a few ranges, and sweep "
                "by those."
            )
        edges = graph.edges[graph.edges[:, 0] != graph.edges[:, 1]]
        pairs, counts = np.unique(codes[edges] @ [len(values), 1], return_counts=True)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            ends[values[pair // len(values)], values[pair % len(values)]] += count
    return ends


def _name(words: list[Label], taken: Counter[str]) -> str:
    """Fit for a budget and for a file, also where letter case does not tell files apart."""
    name = "-".join(re.sub(r"[^A-Za-z0-9]+", "_", str(word))[:24] for word in words)
    taken[name.lower()] += 1
    return name if taken[name.lower()] == 1 else f"{name}--{taken[name.lower()]}"
