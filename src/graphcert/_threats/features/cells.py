"""Where the regions of features lie on one graph, without a table of all its cells."""

from collections.abc import Sequence

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes, frozen
from graphcert._graphs.sparse import Features, as_csr, is_sparse
from graphcert._threats.budget import Sizes
from graphcert._threats.features.changes import are_ones, with_values
from graphcert._threats.features.region import FeatureRegion
from graphcert._threats.pairs.axes import axis_of
from graphcert._types import Array


class Cells:
    """A cell is one feature of one node. Region number `len(regions)` holds those in none.

    Nodes are sorted into groups that no region tells apart: `owner[group[node], column]`.
    """

    def __init__(self, regions: Sequence[FeatureRegion], nodes: Nodes) -> None:
        if nodes.features is None or not nodes.features.shape[1]:
            raise GraphCertError(
                f"Region {regions[0].name!r} flips node features, and a graph has none. Give it "
                "binary node_features, or leave that region out."
            )
        self.regions, self._features = regions, nodes.features
        count, self.width = nodes.features.shape
        self.shift = max(count, self.width).bit_length()
        masks = [np.ones(count, bool) if r.nodes is None else r.nodes.mask(nodes) for r in regions]
        self.group = np.zeros(count, np.int64)
        for mask in masks:
            self.group = np.unique(2 * self.group + mask, return_inverse=True)[1]
        examples = np.unique(self.group, return_index=True)[1]
        self.owner = np.full((len(examples), self.width), len(regions))
        for index in reversed(range(len(regions))):
            self.owner[np.ix_(masks[index][examples], np.array(self._columns(regions[index])))] = (
                index
            )

        entries = as_csr(nodes.features).tocoo()
        self._flippable = self.region_of(entries.row, entries.col) < len(regions)
        # The node and the column of each 1 that can be flipped, in order.
        self.ones = np.column_stack([entries.row, entries.col]).astype(np.int64)[self._flippable]
        if len(odd := np.flatnonzero(entries.data[self._flippable] != 1)):
            (node, column), value = self.ones[odd[0]], entries.data[self._flippable][odd[0]]
            name = regions[int(self.region_of(node, column))].name
            raise GraphCertError(
                f"Region {name!r} flips features between 0 "
                f"and 1, but node {node} has {value:.6g} in column {column}. Make them binary, as "
                "with graph.replace(node_features=(graph.node_features > 0) * 1.0), and normalise "
                "inside the model; or name the binary ones in columns=."
            )

    def _columns(self, region: FeatureRegion) -> Sequence[int]:
        columns = range(self.width) if region.columns is None else region.columns
        if columns and columns[-1] >= self.width:
            raise GraphCertError(
                f"Region {region.name!r} names column {columns[-1]}, but the nodes have "
                f"{self.width} features, which count from 0."
            )
        return columns

    def keys(self, cells: Array) -> Array:
        """One sortable integer for each cell."""
        return np.asarray(cells[:, 0] << self.shift | cells[:, 1])

    def ends(self, keys: Array) -> tuple[Array, Array]:
        return keys >> self.shift, keys & ((1 << self.shift) - 1)

    def zeros(self, region: int, least: int, random: np.random.Generator) -> Array:
        """The keys of a region's zeros: all of them, or at least so many, drawn at random."""
        columns = [np.flatnonzero(owners == region) for owners in self.owner]
        widths = np.array([len(each) for each in columns])
        ends, ones = widths[self.group].cumsum(), self.keys(self.ones)
        wanted = 4 * (least + len(ones))
        places = (
            np.arange(ends[-1]) if ends[-1] <= wanted else random.integers(ends[-1], size=wanted)
        )
        nodes = np.searchsorted(ends, places, side="right")
        picked = np.concatenate(columns)[widths.cumsum()[self.group[nodes]] + places - ends[nodes]]
        return np.setdiff1d(self.keys(np.column_stack([nodes, picked])), ones)

    def region_of(self, nodes: Array, columns: Array) -> Array:
        return np.asarray(self.owner[self.group[nodes], columns])

    def sizes(self) -> Sizes:
        """The zeros and the ones of each region, in the order of the axes."""
        members, count = np.bincount(self.group), len(self.regions)
        cells = np.array([members @ (self.owner == index).sum(axis=1) for index in range(count)])
        ones = np.bincount(self.region_of(*self.ones.T), minlength=count)
        return tuple(np.column_stack([cells - ones, ones]).ravel().tolist())

    def spending(self, cells: Array) -> list[int]:
        """The number of these flips on each axis."""
        axes = axis_of(self.region_of(*cells.T), are_ones(self._features, cells))
        return list(np.bincount(axes, minlength=2 * len(self.regions)).tolist())

    def blank(self) -> Features:
        """The features with 0 in every cell that can be flipped."""
        if is_sparse(self._features):
            rows = self._features.copy()
            rows.data[self._flippable] = 0
            return as_csr(rows)
        fixed = self.owner[self.group] == len(self.regions)
        return frozen(np.where(fixed, self._features, self._features.dtype.type(0)))


def with_flippable_features(
    regions: Sequence[FeatureRegion], anchor: Graph, features: Features, places: Array
) -> Graph:
    """The anchor, with these values where an attacker may flip. Row i is its node `places[i]`."""
    cells = Cells(regions, anchor.nodes)
    if features.shape[1] != cells.width:
        raise GraphCertError(
            f"It has {features.shape[1]} node features, and its anchor {cells.width}. Read both "
            "in the same way."
        )
    given = as_csr(features).tocoo()
    theirs = np.column_stack([places[given.row], given.col])
    flippable = cells.region_of(*theirs.T) < len(regions)
    # A node that the graph has lost keeps the anchor's features.
    lost = cells.ones[~np.isin(cells.ones[:, 0], places)]
    values = np.append(given.data[flippable], np.ones(len(lost)))
    if (values != 1).any():
        raise GraphCertError("Features that can be flipped must be 0 or 1. Make them binary.")
    merged = with_values(cells.blank(), np.concatenate([theirs[flippable], lost]), values)
    return anchor._with_nodes(anchor.nodes._with_features(merged))
