"""Added and deleted edges, as a component of a threat."""

import math
from collections.abc import Sequence
from typing import Any  # UNTIL-MOVES

from graphcert._bounds.atoms import Coin
from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.axes import axis_of, region_of
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region, coins, keys_of
from graphcert._threats.pairs.rules import Rest
from graphcert._threats.support import EDGE_FLIP
from graphcert._threats.threat import Component, Room, inflected

FIRST_MATCH = (
    "A pair goes to the first region that matches it, and a region without a rule matches all. "
    "Give the earlier regions narrower rules, or change the order."
)
DIRECTIONS = {"add": "added edge", "delete": "deleted edge"}


class EdgeFlips(Component):
    """Its axes come first. The keys `any`, `add` and `delete` reach these alone."""

    promise = (
        "any edge flips within a certified budget, while the nodes, their order and data, self "
        "loops and directedness stay fixed"
    )
    legend, noun = "A flip adds or deletes one edge.", "edge flips"

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions, self.anchored = regions, any(region.anchored for region in regions)
        self.coins = [each for region in regions for each in coins(region)] + [Coin(0.0, 0.0)] * 2
        # An edge that is deleted can come back with other features, as one more addition.
        self.refills = {axis_of(i, False): axis_of(i, True) for i in range(len(regions) + 1)}
        every = tuple(range(len(self.coins)))
        named, self.default_keys = keys_of(regions, self.first)
        additions, deletions = tuple(self.refills), tuple(self.refills.values())
        self.keys = {"any": every, "add": additions, "delete": deletions, **named}
        self.broad_keys = tuple(DIRECTIONS) if len(self.default_keys) > len(regions) else ()
        self.changes = [EDGE_FLIP] * len(every)
        # Without a graph, every axis is unlimited, up to the region that takes the rest.
        last = [*(isinstance(region.pairs, Rest) for region in regions), True].index(True)
        self.unlimited = tuple(math.inf if region_of(axis) <= last else 0 for axis in every)

    def sizes(self, graph: Graph) -> Sizes:
        return Layout(self.regions, graph).sizes(graph)

    def check_sizes(self, sizes: Sizes) -> None:
        if math.inf in sizes:
            raise ValueError("its sizes do not fit the regions")
        pairs = int(sum(sizes))
        # n(n - 1)/2 pairs make 8 * pairs + 1 a square; n(n - 1) ordered ones, 4 * pairs + 1.
        if not any(math.isqrt(square) ** 2 == square for square in (8 * pairs + 1, 4 * pairs + 1)):
            raise ValueError(f"its sizes add up to {pairs} pairs, which no graph has")

    def why_empty(self, key: str, axis: int) -> str:
        return f"No pair can be in {key!r}, so that budget would pass for nothing. {FIRST_MATCH}"

    def words(self, key: str, plural: bool) -> str:
        region, _, direction = key.rpartition(".")
        if "+" in key or direction not in DIRECTIONS:
            return super().words(key, plural)
        noun = inflected(DIRECTIONS[direction], plural)
        return f"{noun} in {region}" if region else noun


def any_outside(rooms: Sequence[Room]) -> bool:
    """Whether a graph has pairs in no region."""
    return any(any(room.sizes[axis] for axis in room.threat.reach("any")[-2:]) for room in rooms)


def __getattr__(name: str) -> Any:  # UNTIL-MOVES
    if name != "PairFlips":  # UNTIL-MOVES
        raise AttributeError(name)  # UNTIL-MOVES
    return __import__("graphcert._threats.regions", fromlist=["_"]).RegionThreat  # UNTIL-MOVES
