"""The variants in which nodes are removed or get other labels, perhaps with flips on top."""

from collections.abc import Iterator
from threading import Event

import numpy as np

from graphcert._bounds.allowances import Mix
from graphcert._errors import GraphCertError
from graphcert._methods.verification.evaluator import Evaluator
from graphcert._methods.verification.variants import Variants, combinations
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.nodes.edits import edited
from graphcert._threats.nodes.moves import REMOVAL, Moves
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array

_BLOCK = 1 << 12


class EditedVariants:
    def __init__(
        self, threat: RegionThreat, variants: Variants, evaluator: Evaluator, stop: Event
    ) -> None:
        self._threat, self._variants, self._evaluator, self._stop = (
            threat,
            variants,
            evaluator,
            stop,
        )
        self._graph, self._kinds = variants.graph, variants.mixes.kinds
        # Whether the model failed on the graph without nodes.
        self.failed_on_empty = False

    def first_counterexample(self, mix: Mix) -> Counterexample | None:
        first = self._threat.node_attacks.first
        used = [kind for kind, n in enumerate(mix) if n and self._kinds[kind][0] >= first]
        flips = tuple(0 if kind in used else n for kind, n in enumerate(mix))
        if any(flips) and not self._evaluator.reads_edges:
            return None
        moves = Moves.of(self._threat, self._graph, (self._kinds[kind][0] for kind in used))
        sizes = [self._variants.mixes.sizes[kind] for kind in used]
        assert sum(sizes) == len(moves.nodes)
        for rows in map(moves.possible, combinations(sizes, [mix[k] for k in used], _BLOCK)):
            if (target := self._evaluator.target) is not None:
                rows = rows[(moves.nodes[rows] != target).all(axis=1)]
            breaks = (
                self._with_flips(moves, rows, flips) if any(flips) else self._alone(moves, rows)
            )
            if (found := next(breaks, None)) or self._stop.is_set():
                return found and self._evaluator.surely(found)
        return None

    def _alone(self, moves: Moves, rows: Array) -> Iterator[Counterexample]:
        evaluator = self._evaluator
        scores = (
            evaluator.shortcuts.scores_after_moves(moves, rows) if evaluator.shortcuts else None
        )
        if scores is not None:
            if (row := evaluator.worst_row(scores)) >= 0:
                yield self._as_counterexample(moves, rows[row])
            return
        for row in moves.unlike(self._graph, rows)[0] if evaluator.is_floor and len(rows) else rows:
            if self._stop.is_set():
                return
            edits = moves.edits(row)
            variant = edited(self._graph, edits)
            try:
                answer = evaluator.answer(variant, edits)
            except GraphCertError:
                if variant.num_nodes:
                    raise
                self.failed_on_empty = True
            else:
                if evaluator.differs(answer):
                    yield self._as_counterexample(moves, row)

    def _with_flips(self, moves: Moves, rows: Array, flips: Mix) -> Iterator[Counterexample]:
        """Each edited graph is searched as the graph itself is. It has had its own turn."""
        places, size = self._variants.places, self._evaluator.block_size(sum(flips))
        for row in rows:
            removed = moves.nodes[row][moves.choices[row] == REMOVAL]
            members = np.delete(np.arange(self._graph.num_nodes), removed)
            if len(members) < 2 or self._stop.is_set():
                continue
            edits = moves.edits(row)
            variants = self._variants.on(edited(self._graph, edits))
            number = np.full(self._graph.num_nodes, -1)
            number[members] = np.arange(len(members))
            with self._evaluator.turned_to(variants.graph, edits) as evaluator:
                for block in self._variants.blocks(flips, size) if evaluator else ():
                    u, v = (number[end] for end in places.ends(block.keys))
                    left = block.rows[((u >= 0) & (v >= 0))[block.rows].all(axis=1)]
                    block = block._replace(rows=left, keys=u << variants.places.shift | v)
                    if (
                        evaluator
                        and len(left)
                        and (found := evaluator.first_counterexample(variants, block))
                    ):
                        yield self._as_counterexample(moves, row, found, members)

    def _as_counterexample(
        self,
        moves: Moves,
        row: Array,
        flips: Counterexample | None = None,
        members: Array | None = None,
    ) -> Counterexample:
        """`flips` are in the edited graph, which has those `members`."""
        spent = np.bincount(moves.axes[row], minlength=len(self._threat.unlimited))
        if flips is None or members is None:
            return Counterexample((), tuple(spent.tolist()), None, (), moves.edits(row))
        pairs, places = members[np.array(flips.flips)], self._variants.places
        deleted = np.array([each is None for each in flips.features]) if flips.features else None
        own = places.spent(pairs[:, 0] << places.shift | pairs[:, 1], deleted)
        spent[: len(own)] = own
        listed = tuple((u, v) for u, v in pairs.tolist())
        return Counterexample(listed, tuple(spent.tolist()), None, flips.features, moves.edits(row))
