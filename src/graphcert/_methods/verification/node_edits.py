"""The variants in which nodes are removed or get other labels, perhaps with flips on top."""

from collections.abc import Iterator
from threading import Event

import numpy as np

from graphcert._bounds.mixes import Mix
from graphcert._errors import GraphCertError
from graphcert._methods.verification.combinations import combinations
from graphcert._methods.verification.judge import Judge
from graphcert._methods.verification.variants import Variants
from graphcert._results.proofs.verification.proof import Break
from graphcert._threats.nodes.edits import edited
from graphcert._threats.nodes.moves import REMOVAL, Moves
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array

_BLOCK = 1 << 12


class EditedVariants:
    def __init__(self, threat: RegionThreat, variants: Variants, judge: Judge, stop: Event) -> None:
        self._threat, self._variants, self._judge, self._stop = threat, variants, judge, stop
        self._graph, self._kinds = variants.graph, variants.mixes.kinds
        # Whether the model failed on the graph without nodes.
        self.failed_on_empty = False

    def are_in(self, mix: Mix) -> bool:
        return any(n and axes[0] >= self._threat.node_attacks.first for n, axes in self._spent(mix))

    def first_break(self, mix: Mix) -> Break | None:
        first = self._threat.node_attacks.first
        used = [kind for kind, n in enumerate(mix) if n and self._kinds[kind][0] >= first]
        flips = tuple(0 if kind in used else n for kind, n in enumerate(mix))
        if any(flips) and not self._judge.reads_edges:
            return None
        moves = Moves.of(self._threat, self._graph, (self._kinds[kind][0] for kind in used))
        sizes = [self._variants.mixes.sizes[kind] for kind in used]
        assert sum(sizes) == len(moves.nodes)
        for rows in map(moves.possible, combinations(sizes, [mix[k] for k in used], _BLOCK)):
            breaks = (
                self._with_flips(moves, rows, flips) if any(flips) else self._alone(moves, rows)
            )
            if (found := next(breaks, None)) or self._stop.is_set():
                return found and self._judge.surely(found)
        return None

    def _spent(self, mix: Mix) -> Iterator[tuple[int, list[int]]]:
        return zip(mix, self._kinds, strict=True)

    def _alone(self, moves: Moves, rows: Array) -> Iterator[Break]:
        judge = self._judge
        scores = judge.shortcuts.scores_after_moves(moves, rows) if judge.shortcuts else None
        if scores is not None:
            if (row := judge.worst_row(scores)) >= 0:
                yield self._as_break(moves, rows[row])
            return
        for row in moves.unlike(self._graph, rows)[0] if judge.is_floor and len(rows) else rows:
            if self._stop.is_set():
                return
            variant = edited(self._graph, moves.edits(row))
            try:
                answer = judge.answer(variant)
            except GraphCertError:
                if variant.num_nodes:
                    raise
                self.failed_on_empty = True
            else:
                if judge.differs(answer):
                    yield self._as_break(moves, row)

    def _with_flips(self, moves: Moves, rows: Array, flips: Mix) -> Iterator[Break]:
        """Each edited graph is searched as the graph itself is. It has had its own turn."""
        places, size = self._variants.places, self._judge.block_size(sum(flips))
        for row in rows:
            removed = moves.nodes[row][moves.choices[row] == REMOVAL]
            members = np.delete(np.arange(self._graph.num_nodes), removed)
            if len(members) < 2 or self._stop.is_set():
                continue
            variants = self._variants.on(edited(self._graph, moves.edits(row)))
            number = np.full(self._graph.num_nodes, -1)
            number[members] = np.arange(len(members))
            with self._judge.turned_to(variants.graph) as judge:
                for block in self._variants.blocks(flips, size) if judge else ():
                    u, v = (number[end] for end in places.ends(block.keys))
                    left = block.rows[((u >= 0) & (v >= 0))[block.rows].all(axis=1)]
                    block = block._replace(rows=left, keys=u << variants.places.shift | v)
                    if judge and len(left) and (found := judge.first_break(variants, block)):
                        yield self._as_break(moves, row, found, members)

    def _as_break(
        self, moves: Moves, row: Array, flips: Break | None = None, members: Array | None = None
    ) -> Break:
        """`flips` are in the edited graph, which has those `members`."""
        spent = np.bincount(moves.axes[row], minlength=len(self._threat.unlimited))
        if flips is None or members is None:
            return Break((), tuple(spent.tolist()), None, (), moves.edits(row))
        pairs, places = members[np.array(flips.flips)], self._variants.places
        deleted = np.array([each is None for each in flips.features]) if flips.features else None
        own = places.spent(pairs[:, 0] << places.shift | pairs[:, 1], deleted)
        spent[: len(own)] = own
        listed = tuple((u, v) for u, v in pairs.tolist())
        return Break(listed, tuple(spent.tolist()), None, flips.features, moves.edits(row))
