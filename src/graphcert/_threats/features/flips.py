"""Flipped features, as a component of a threat."""

import math
from collections.abc import Sequence

from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Sizes
from graphcert._threats.features.cells import Cells
from graphcert._threats.features.leaks import without_coded_labels
from graphcert._threats.features.region import DEFAULT_NAME, FeatureRegion
from graphcert._threats.pairs.region import coins, keys_of
from graphcert._threats.support import FEATURE_FLIP
from graphcert._threats.threat import Component, inflected

_VERBS = {"": "flipped", "add": "added", "delete": "deleted"}


class FeatureFlips(Component):
    """Each region has two axes, as one of pairs does."""

    promise = (
        "any flips of edges and features within a certified budget, while the nodes, their order "
        "and other data, self loops and directedness stay fixed"
    )
    legend = "A flip adds or deletes one edge, or switches one feature of one node on or off."

    def __init__(self, regions: Sequence[FeatureRegion], first: int) -> None:
        self.regions, self.first = regions, first
        self.keys, self.default_keys = keys_of(regions, first)
        self.coins = [each for region in regions for each in coins(region)]
        self.changes = [FEATURE_FLIP] * len(self.coins)
        self.unlimited = (math.inf,) * len(self.coins)

    def sizes(self, graph: Graph) -> Sizes:
        return Cells(self.regions, without_coded_labels(graph).nodes).sizes()

    def check_sizes(self, sizes: Sizes) -> None:
        if math.inf in sizes:
            raise ValueError("its sizes do not fit the regions of features")

    def words(self, key: str, plural: bool) -> str:
        name, _, direction = key.partition(".")
        noun = inflected(f"{_VERBS[direction]} feature", plural)
        return noun if name == DEFAULT_NAME else f"{noun} in {name}"
