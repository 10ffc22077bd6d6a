"""The threat of flipped features, together with flipped edges."""

import math
from collections.abc import Sequence

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import FeaturesVaryError, VaryingNodes
from graphcert._threats.budget import Budget, Sizes
from graphcert._threats.features.cells import Cells
from graphcert._threats.features.leaks import without_coded_labels
from graphcert._threats.features.region import DEFAULT_NAME, FeatureRegion
from graphcert._threats.pairs.flips import PairFlips
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region, coins
from graphcert._threats.threat import Room

_VERBS = {"": "flipped", "add": "added", "delete": "deleted"}


class PairAndFeatureFlips(PairFlips):
    """Each region of features has two axes, after all those of the pairs. The keys `any`, `add`
    and `delete` reach none of them."""

    promise = (
        "any flips of edges and features within a certified budget, while the nodes, their order "
        "and other data, self loops and directedness stay fixed"
    )
    legend = "A flip adds or deletes one edge, or switches one feature of one node on or off."
    noun = "flips"

    def __init__(self, regions: Sequence[Region], features: Sequence[FeatureRegion]) -> None:
        super().__init__(regions)
        self.features, keys, default = features, dict(self.keys), list(self.default_keys)
        for region in features:
            self._add_keys(region, len(self.coins), keys, default)
            self.coins = [*self.coins, *coins(region)]
        self.keys, self.default_keys = keys, default
        self.unlimited += (math.inf,) * 2 * len(features)

    def layout(self, anchor: Graph) -> Layout:
        anchor = without_coded_labels(anchor)
        try:
            return super().layout(anchor._with_nodes(VaryingNodes.of(anchor.nodes, None)))
        except FeaturesVaryError:
            raise GraphCertError(
                "A pair rule reads the node features, which an attacker may flip, so the regions "
                "could move and the certificate would be false. Store what the rule needs as a "
                "node attribute that no attacker can change, and read that."
            ) from None

    def sizes_in(self, layout: Layout, graph: Graph) -> Sizes:
        return layout.sizes(graph) + Cells(self.features, without_coded_labels(graph).nodes).sizes()

    def changes_nodes(self, budget: Budget) -> bool:
        return any(axis >= self.pair_axes for axis in self.reached(budget))

    def words(self, key: str, *, plural: bool = True) -> str:
        name, _, direction = key.partition(".")
        if any(name == region.name for region in self.features) and direction in _VERBS:
            return f"{_VERBS[direction]} feature{'s' * plural}" + f" in {name}" * (
                name != DEFAULT_NAME
            )
        return "edge " * (key == "any") + super().words(key, plural=plural)

    def sole_split(self, rooms: Sequence[Room]) -> list[str] | None:
        return None
