"""The threat of added and deleted edges."""

import math
from collections.abc import Sequence

from graphcert._bounds.atoms import Coin
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Budget, Sizes, normalised
from graphcert._threats.features.region import FeatureRegion
from graphcert._threats.nodes.region import NodeRegion
from graphcert._threats.pairs.axes import axis_of, region_of
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Noisy, Region, coins
from graphcert._threats.pairs.rules import Rest
from graphcert._threats.threat import Room, Threat

FIRST_MATCH = (
    "A pair goes to the first region that matches it, and a region without a rule matches all. "
    "Give the earlier regions narrower rules, or change the order."
)
_DIRECTIONS = {"add": "added edge", "delete": "deleted edge"}


class PairFlips(Threat):
    promise = (
        "any edge flips within a certified budget, while the nodes, their order and data, self "
        "loops and directedness stay fixed"
    )
    legend, noun = "A flip adds or deletes one edge.", "edge flips"
    features: Sequence[FeatureRegion] = ()
    nodes: Sequence[NodeRegion] = ()
    # The number of axes of pairs and features, if nodes have more.
    flip_axes: int | None = None

    def __init__(self, regions: Sequence[Region]) -> None:
        self.regions, self.anchored = regions, any(region.anchored for region in regions)
        self.coins = [coin for region in regions for coin in coins(region)] + [Coin(0.0, 0.0)] * 2
        # An edge that is deleted can come back with other features, as one more addition.
        self.refills = {axis_of(i, False): axis_of(i, True) for i in range(len(regions) + 1)}
        every = tuple(range(len(self.coins)))
        keys = {"any": every, "add": tuple(self.refills), "delete": tuple(self.refills.values())}
        default: list[str] = []
        for index, region in enumerate(regions):
            self._add_keys(region, axis_of(index, False), keys, default)
        self.keys, self.default_keys, self.pair_axes = keys, default, len(every)
        self.broad_keys = ("any", *_DIRECTIONS) if len(default) > len(regions) else ("any",)
        # Without a graph, every axis is unlimited, up to the region that takes the rest.
        last = [*(isinstance(region.pairs, Rest) for region in regions), True].index(True)
        self.unlimited = tuple(math.inf if region_of(axis) <= last else 0 for axis in every)

    @staticmethod
    def _add_keys(
        region: Noisy, first: int, keys: dict[str, tuple[int, ...]], default: list[str]
    ) -> None:
        directions = {f"{region.name}.add": (first,), f"{region.name}.delete": (first + 1,)}
        keys |= {region.name: (first, first + 1), **directions}
        default += [region.name] if region.flip is not None or region.erased else directions

    def layout(self, anchor: Graph) -> Layout:
        return Layout(self.regions, anchor)

    def sizes(self, graph: Graph) -> Sizes:
        return self.sizes_in(self.layout(graph), graph)

    def sizes_in(self, layout: Layout, graph: Graph) -> Sizes:
        return layout.sizes(graph)

    def node_sizes(self, graph: Graph) -> Sizes:
        return ()

    def check_sizes(self, sizes: Sizes) -> None:
        if len(sizes) != len(self.unlimited) or math.inf in sizes:
            raise ValueError("its sizes do not fit the regions")
        pairs = int(sum(sizes[: self.pair_axes]))
        # n(n - 1)/2 pairs make 8 * pairs + 1 a square; n(n - 1) ordered ones, 4 * pairs + 1.
        if not any(math.isqrt(square) ** 2 == square for square in (8 * pairs + 1, 4 * pairs + 1)):
            raise ValueError(f"its sizes add up to {pairs} pairs, which no graph has")

    def check_budget(self, budget: Budget) -> None:
        for key, flips in normalised(budget).items():
            if not any(self.unlimited[axis] for axis in self.reach(key)) and flips:
                raise GraphCertError(
                    f"No pair can be in {key!r}, so that budget would pass for nothing. "
                    f"{FIRST_MATCH}"
                )

    def words(self, key: str, *, plural: bool = True) -> str:
        region, dot, direction = key.rpartition(".")
        if "+" in key or direction not in _DIRECTIONS:
            return super().words(key, plural=plural)
        return _DIRECTIONS[direction] + "s" * plural + f" in {region}" * bool(dot)

    def sole_split(self, rooms: Sequence[Room]) -> list[str] | None:
        return None if len(self.regions) > 1 or any_outside(rooms) else list(_DIRECTIONS)


def any_outside(rooms: Sequence[Room]) -> bool:
    """Whether a graph has pairs in no region."""
    return any(any(room.sizes[axis] for axis in room.threat.reach("any")[-2:]) for room in rooms)
