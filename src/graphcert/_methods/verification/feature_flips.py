"""The variants in which node features are flipped, perhaps with other steps on top."""

import copy
from collections.abc import Callable, Iterator
from functools import cached_property
from threading import Event

import numpy as np

from graphcert._bounds.allowances import Mix
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes, VaryingNodes
from graphcert._methods.verification.evaluator import Evaluator
from graphcert._methods.verification.variants import Block, Variants, combinations
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Samples, one_sample
from graphcert._noise.tiles import NO_FLIP, side_by_side
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.features import Cells, FeatureFlip, are_ones, switched
from graphcert._threats.pairs.flips import features_at
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array

# The first counterexample among a mix's variants, for an evaluator of their graph.
Searcher = Callable[[Variants, Evaluator, Mix], Counterexample | None]


class SwitchedVariants(Variants):
    """The keys of its blocks are those of cells. Only the nodes of `field` get flips, or all."""

    def __init__(self, threat: RegionThreat, graph: Graph, field: Array | None = None) -> None:
        self.graph, self._threat, self._field = graph, threat, field
        self.cells = Cells(threat.features, graph.nodes)
        self.sizes = self.cells.sizes(field)

    def are_in(self, mix: Mix, kinds: list[list[int]]) -> bool:
        return any(self._own(mix, kinds))

    def first_counterexample(
        self, mix: Mix, others: Variants, evaluator: Evaluator, search: Searcher, stop: Event
    ) -> Counterexample | None:
        """`search` tries the mix's other steps, on each graph that its flips of features make."""
        own = self._own(mix, kinds := others.mixes.kinds)
        rest = tuple(n - mine for n, mine in zip(mix, own, strict=True))
        for block in self._blocks(own, kinds, evaluator.block_size(sum(own) + self._load)):
            if stop.is_set():
                break
            if evaluator.batches_features and not any(rest):
                if found := evaluator.first_counterexample(self, block):
                    return found
                continue
            for row in range(len(block.rows)):
                if stop.is_set():
                    break
                graph = switched(self.graph, self._cells(block, row))
                if not any(rest):
                    if evaluator.differs(evaluator.answer(graph)):
                        return evaluator.surely(self.as_counterexample(block, row))
                    continue
                # That graph has had its own turn.
                with evaluator.turned_to(graph, ()) as other:
                    variants = copy.copy(others)
                    variants.graph = graph
                    found = search(variants, other, rest) if other else None
                if found:
                    return evaluator.surely(self._joined(self.as_counterexample(block, row), found))
        return None

    def samples(self, nodes: Nodes, block: Block, with_features: bool) -> Samples:
        graph, count = self.graph, len(block.rows)
        if count == 1:
            own = nodes._with_features(switched(graph, self._cells(block, 0)).node_features)
            return one_sample(own, graph.directed, graph.edges, graph.edge_features)
        shift = graph.num_nodes.bit_length()
        edges = graph.edges[:, 0] << shift | graph.edges[:, 1]
        tiles = side_by_side(edges, block.keys, shift, np.full((count, 1), NO_FLIP))
        bits = side_by_side(self._ones, block.keys, self.cells.shift, block.rows)
        features = features_at(graph, tiles.u, tiles.v) if with_features else None
        varying = VaryingNodes.of(nodes, self._blank)
        return FlippedFeatures(Samples(varying, graph.directed, count, tiles, features), bits)

    def as_counterexample(self, block: Block, row: int) -> Counterexample:
        return self.making(self._cells(block, row))

    def making(self, cells: Array) -> Counterexample:
        """Without its answer."""
        ones = are_ones(self.graph.node_features, cells).tolist()
        flips = (FeatureFlip(u, c, not on) for (u, c), on in zip(cells.tolist(), ones, strict=True))
        spent = (0,) * self._threat.feature_flips.first + tuple(self.cells.spending(cells))
        return Counterexample((), self._threat.on_all_axes(spent), None, switched=(*sorted(flips),))

    def _joined(self, own: Counterexample, other: Counterexample) -> Counterexample:
        spent = np.add(own.spent, self._threat.on_all_axes(other.spent))
        return other._replace(spent=tuple(spent.tolist()), switched=own.switched)

    def _own(self, mix: Mix, kinds: list[list[int]]) -> Mix:
        axes = self._threat.feature_flips.axes
        return tuple(n * (kind[0] in axes) for n, kind in zip(mix, kinds, strict=True))

    def _blocks(self, own: Mix, kinds: list[list[int]], size: int) -> Iterator[Block]:
        first = self._threat.feature_flips.first
        used = [[axis - first for axis in kind] for n, kind in zip(own, kinds, strict=True) if n]
        each = [self.cells.keys(self.cells.on_axes(axes, self._field)) for axes in used]
        sizes, keys = [len(some) for some in each], np.concatenate(each)
        assert sizes == [sum(self.sizes[axis] for axis in axes) for axes in used]
        return (Block(rows, keys) for rows in combinations(sizes, [n for n in own if n], size))

    def _cells(self, block: Block, row: int) -> Array:
        return np.column_stack(self.cells.ends(block.keys[block.rows[row]]))

    @property
    def _load(self) -> int:
        """The ones of a tile, as flips of each of its samples."""
        return len(self.cells.ones) // 64

    @cached_property
    def _ones(self) -> Array:
        return self.cells.keys(self.cells.ones)

    @cached_property
    def _blank(self) -> Array:
        return self.cells.blank()  # type: ignore[no-any-return]
