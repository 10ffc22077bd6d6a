"""Many small graphs at once, against a budget of one step.

Scoring all the variants of such a graph takes less time than setting up its `Search`. So they are
scored for a union of graphs, which proves those that no step breaks. The others are searched.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.union import DisjointUnion, union_kind
from graphcert._results.proofs.verification import Verification
from graphcert._results.proofs.verification.proof import Verdicts
from graphcert._threats.budget import has_share, limits_in
from graphcert._threats.nodes.moves import Moves
from graphcert._threats.pairs.layout import PairIndex, is_everywhere
from graphcert._threats.pairs.region import deletes
from graphcert._threats.threat import Capacity
from graphcert._types import Array, Label
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._robust.wl_head import RobustHead, UnionScores

# A union's arrays then stay in the cache, and Ctrl-C does not wait.
_MOST_STEPS, _MOST_NODES = 1 << 15, 1 << 7
# The axes of the region that holds all pairs.
_ADD, _DELETE = 0, 1


class SingleSteps(NamedTuple):
    method: Verification
    head: RobustHead
    classes: tuple[Label, ...]
    # Those that the one step can be on: of the pairs, and of the nodes.
    flips: list[int]
    moves: list[int]

    @classmethod
    def of(cls, method: Verification, model: Model) -> Self | None:
        """None where a union would lose something that the model, a rule or a limit reads."""
        threat, budget = method.regions._threat, method.budget
        if type(model) is not WL or (head := model._head) is None or not model.classes:
            return None
        if head.by_column or not head.reads_edges or method.seconds is not None:
            return None
        if has_share(budget) or limits_in(budget) or sum(map(float, budget.values())) != 1:
            return None
        if threat.features or not is_everywhere(threat.regions):
            return None
        if any(region.nodes and not region._reads_labels_alone for region in threat.nodes):
            return None
        axes = sorted(threat.reached(budget))
        moves = [axis for axis in axes if axis in threat.node_attacks.axes]
        if moves and head.floor is not None:  # They would move it.
            return None
        return cls(method, head, model.classes, [a for a in axes if a in (_ADD, _DELETE)], moves)

    def proofs(self, graphs: Iterable[Graph]) -> list[Verdicts | None]:
        """For as many of the first graphs as go together; None for one that needs a search."""
        if not (parts := list(self._together(graphs))):
            return []
        union, method = DisjointUnion.of(parts), self.method
        threat, scores = method.regions._threat, UnionScores(self.head, union)
        places, own = PairIndex(threat.regions, union.graph), scores.scores.argmax(axis=1)
        # By part: the steps that count as additions and as deletions, and whether one breaks it.
        tried, broken = np.zeros((len(parts), 2), np.int64), np.zeros(len(parts), bool)
        for axis, nodes, after in self._variants(union, places, scores):
            owners = union.owners[nodes]
            broken[owners[after.argmax(axis=1) != own[owners]]] = True
            tried += np.bincount(2 * owners + deletes(axis), minlength=tried.size).reshape(-1, 2)
        is_proven = ~broken & (tried.sum(axis=1) <= method.limit)

        def proof(
            graph: Graph, column: int, sizes: tuple[float, ...], steps: list[int]
        ) -> Verdicts:
            found = Verdicts(
                Capacity(threat, sizes),
                self.classes[column],
                method.budget,
                on_trust=bool(method.batched),
                enumerated=[split for split, n in (((0, 1), steps[1]), ((1, 0), steps[0])) if n],
                tried=sum(steps),
            )
            found.read_graph_attrs = graph.nodes._watched()._graph_attrs.was_read
            return found

        each = zip(parts, own.tolist(), self._sizes(union, places), tried.tolist(), strict=True)
        return [proof(*one) if ok else None for one, ok in zip(each, is_proven, strict=True)]

    def _together(self, graphs: Iterable[Graph]) -> Iterator[Graph]:
        regions, first, steps = self.method.regions._threat.nodes, None, 0
        each_node = 1 + sum(len(region.labels or ()) for region in regions)
        for graph in graphs:
            n, kind = graph.num_nodes, union_kind(graph)
            if kind is None or kind != (first := first or kind) or not 0 < n <= _MOST_NODES:
                return
            if regions and graph.nodes.labels is None:
                return
            yield graph
            steps += len(graph.edges) + (graph.num_pairs if _ADD in self.flips else n * each_node)
            if steps >= _MOST_STEPS:
                return

    def _variants(
        self, union: DisjointUnion, places: PairIndex, scores: UnionScores
    ) -> Iterator[tuple[int | Array, Array, Array]]:
        """Of each step: its axis, one of its nodes, and the scores after it."""
        if _DELETE in self.flips:
            u, v = places.ends(places.edges)
            yield _DELETE, u, scores.after_flips(u, v)
        if _ADD in self.flips:
            u, v = union.pairs()
            absent = np.ones(len(u), bool)
            absent[(u << places.shift | v).searchsorted(places.edges)] = False
            u, v = u[absent], v[absent]
            yield _ADD, u, scores.after_flips(u, v)
        if self.moves:
            moves = Moves.of(self.method.regions._threat, union.graph, self.moves)
            yield moves.axes, moves.nodes, scores.after_moves(moves)

    def _sizes(self, union: DisjointUnion, places: PairIndex) -> list[tuple[float, ...]]:
        """Of each part, on all axes."""
        edges, empty = union.by_part(places.ends(places.edges)[0]), places.sizes[2:]
        pairs = union.sizes * (union.sizes - 1) // (1 if union.graph.directed else 2)
        on_nodes = self.method.regions._threat.node_attacks.sizes_of_parts(union)
        each = zip((pairs - edges).tolist(), edges.tolist(), on_nodes, strict=True)
        return [(absent, present, *empty, *rest) for absent, present, rest in each]
