"""How much of a data set each region covers."""

from collections.abc import Sequence
from typing import NamedTuple

from graphcert._errors import warn
from graphcert._noise.noise import Noise
from graphcert._threats.budget import Sizes
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.region import by_axes, by_region
from graphcert._wording import some


class Coverage(NamedTuple):
    """Totals over all graphs. The pairs in no region have the name None."""

    name: str | None
    pairs: int
    edges: int
    expected_added: float
    expected_deleted: float


def coverage(noise: Noise, sizes: Sequence[Sizes]) -> list[Coverage]:
    """Of the regions of pairs, and of the pairs in none."""
    return _all_regions(noise, sizes)[: len(noise._pairs) + 1]


def feature_coverage(noise: Noise, sizes: Sequence[Sizes]) -> list[Coverage]:
    """Of the regions of features, whose `pairs` are their cells and whose `edges` their ones."""
    return _all_regions(noise, sizes)[len(noise._pairs) + 1 :]


def node_coverage(noise: Noise, sizes: Sequence[Sizes]) -> list[tuple[NodeRegion, int, int]]:
    """Each region of nodes, the number of its nodes, and of those whose label can be swapped."""

    def total(key: str) -> int:
        return int(sum(size[noise._threat.reach(key)[0]] for size in sizes))

    return [(r, total(r.name), total(f"{r.name}.label")) for r in noise._nodes]


def _all_regions(noise: Noise, sizes: Sequence[Sizes]) -> list[Coverage]:
    axes = range(noise._threat.node_attacks.first)
    totals = tuple(sum(size[axis] for size in sizes) for axis in axes)
    return [
        Coverage(name, int(absent + edges), int(edges), add * absent, delete * edges)
        for (name, add, delete), (absent, edges) in zip(
            by_axes(noise._pairs, noise._features), by_region(totals), strict=True
        )
    ]


def warn_of_empty_regions(noise: Noise, sizes: Sequence[Sizes]) -> None:
    empty = [repr(row.name) for row in coverage(noise, sizes) if row.name and not row.pairs]
    for row in feature_coverage(noise, sizes):
        if not row.pairs:
            warn(
                f"No feature of any graph is in region {row.name!r}, so budgets there mean "
                "nothing. Check its nodes; a feature goes to the first region that holds it."
            )
    for region, nodes, swappable in node_coverage(noise, sizes):
        if not nodes:
            warn(
                f"No node of any graph is in region {region.name!r}, so only budgets that add "
                "nodes mean anything there. A node goes to the first region that holds it."
            )
        elif region.labels and not swappable:
            warn(
                f"No node in region {region.name!r} has one of the labels {list(region.labels)}, "
                "so budgets of swaps mean nothing. Spell them as `graphcert inspect` does."
            )
    if empty:
        warn(
            f"No pair of any graph is in region {some(empty)}, so budgets there mean nothing. "
            "Check the rule against `graphcert inspect`; a pair goes to the first region that "
            "matches it."
        )
