"""Runs a plan: the shared steps once for many samples, and the others on a few at a time.

Where that does not pay, as a count on a block's first samples shows, every row is computed. The
dense kernels do that for networks of `GCNConv`, `GINConv`, `SAGEConv` and `GraphConv` on
real-valued features, and else the module itself. The choice counts rows and times nothing, so a
block takes the same path on any worker. When a block's distinct rows outgrow about 16 MB in one
tensor, the rest of the block starts afresh.

Where noise only deletes edges of a small sparse graph, such as a molecule, few neighbourhoods can
occur at all. Each is then computed once, and a sample's bits index that whole table: a vote is a
look-up for each node, pooling, and the head. A table holds up to 65,535 subtrees, counted over all
nodes. Only whole tables outlive a block, four at most for each core. A table has the same bits
whether it is kept or made anew, so memory does not grow with the samples, and the votes do not
depend on the workers.
"""

import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import joblib
import numpy as np
import torch
from cachetools import LRUCache
from scipy.special import entr
from torch import Tensor

from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES
from graphcert._types import Array
from graphcert.models._torch.folding import for_sharing
from graphcert.models._torch.program import Program, Runner, load
from graphcert.models._torch.runtime import CPU
from graphcert.models._torch.sharing.inputs import Distinct, Given, Support
from graphcert.models._torch.sharing.neighbourhoods import Block, Neighbourhoods
from graphcert.models._torch.sharing.plan import SharingPlan
from graphcert.models._torch.sharing.spaces import Spaces
from graphcert.models._torch.sharing.subtrees import Subtrees
from graphcert.models._torch.sharing.values import Table
from graphcert.models._torch.steps import Value
from graphcert.models._torch.trace import Unsupported

# About the size of the widest value. Past it, the samples that are left get tables of their own.
TABLE_BYTES = 1 << 24
# A tile is keyed whole, and is cut first if without any sharing it would take more than this.
_TILE_BYTES = 1 << 26
# What a row costs in keys and maps, however narrow it is.
_KEY_BYTES = 64
# A whole table may have this many subtrees for each node of a block. About half are distinct.
_SUBTREES_PER_NODE = 2
# With fewer nodes in a call, the tables cost more than they save.
_LEAST_NODES = 1 << 12
# The pilot is this part of a block, within these bounds.
_PILOT_PART, _LEAST_PILOT, _MOST_PILOT = 32, 16, 128
# Measured: sharing wins while fewer rows than this are distinct, if the weights are many. With
# `_KEYS_AS_WEIGHTS` of them, the keys cost as much as the arithmetic, and the share is half.
_MOST_DISTINCT, _KEYS_AS_WEIGHTS = 0.6, 3_500
# With more bits of noise for each node, too little repeats to be worth a pilot.
_MOST_BITS = 3


class SharedRunner:
    """It keeps whole tables alone. Each is a function of its key, which a block gives, so no score
    depends on which worker got which block, or on what came before."""

    def __init__(self, program: Program, row_bytes: int) -> None:
        steps = program.to(CPU).steps
        traced = SharingPlan(steps)
        shared = {Value(at) for at, space in enumerate(traced.spaces) if space.is_shared}
        self.plan = SharingPlan(for_sharing(steps, shared))
        self.weights = sum(w.numel() for each in traced.shared for w in each.step.held(Tensor))
        self._row_bytes, self._kept = max(_KEY_BYTES, row_bytes), _Kept()

    def looked_up(self, given: Given, samples: Samples) -> Array | None:
        """The scores from a table of all that the block's pairs can make, if that is small."""
        tiles, n, depth = samples._tiles, samples.num_nodes, self.plan.depth
        most = min(_SUBTREES_PER_NODE * len(samples) * n, TABLE_BYTES // (4 * n))
        first, shape = slice(tiles.starts[1]), (n, self._mirrors(samples), depth, most)
        if Subtrees.of(tiles.u[first], tiles.v[first], *shape) is None:  # A quick no.
            return None
        support, kept = Support(given, samples), self._kept
        if (trees := Subtrees.of(support.u, support.v, *shape)) is None:
            return None
        with torch.inference_mode():
            with kept.lock:
                made = kept.tables.get(key := support.key())
            made = made or (self._whole_table(trees, support, shape[1]),)
            with kept.lock:
                (table,) = kept.tables[key] = made
            if table is None:
                return None
            states = trees.numbers(tiles, support.pair_of_entry)
            return _joined([*table.scores(states, len(samples), self._row_bytes)])

    def scores(self, given: Given, samples: Samples) -> Array:
        """From the neighbourhoods that occur."""
        return self._scores(self._blocks(given, samples))

    def if_it_pays(
        self, given: Given, samples: Samples, pilot: int = _MOST_PILOT, most: float = _MOST_DISTINCT
    ) -> Array | None:
        """The scores, unless the first `pilot` samples need more than the share `most` of all
        their rows, over the numbers of hops."""
        if (scores := self.looked_up(given, samples)) is not None:
            return scores
        block, sorts = next(blocks := self._blocks(given, samples))
        found = self._neighbourhoods(block._replace(samples=min(pilot, block.samples)), sorts, 0)
        distinct = sum(found.size(hops) for hops in range(1, self.plan.depth + 1))
        if distinct > most * self.plan.depth * found.count * samples.num_nodes:
            return None
        return self._scores(chain([(block, sorts)], blocks))

    def _mirrors(self, samples: Samples) -> bool:
        return self.plan.both_ways or not samples.directed

    def _whole_table(self, trees: Subtrees, support: Support, mirrored: bool) -> Table | None:
        sorts, (tiles, pairs) = Distinct(support), trees.examples(support.u, support.v)
        block = Block(tiles, trees.total, sorts.sort_of_pair[pairs], mirrored)
        found = Neighbourhoods(block, sorts, self.plan, 0, TABLE_BYTES // _KEY_BYTES)
        spaces = Spaces(sorts, found)
        most = max(map(spaces.size, self.plan.shared_spaces))
        if found.count < trees.total or most * self._row_bytes > _TILE_BYTES:
            return None
        table, states = Table.of(self.plan, spaces), trees.of_examples(found.states)
        return table._replace(rows={hops: rows[states] for hops, rows in table.rows.items()})

    def _blocks(self, given: Given, samples: Samples) -> Iterator[tuple[Block, Distinct]]:
        fitting = _TILE_BYTES // (self._row_bytes * load(samples))
        for part in chunks(samples, len(samples) if fitting >= LANES else max(1, fitting)):
            sorts = Distinct(support := Support(given, part))
            sort_of_entry = np.take(sorts.sort_of_pair, support.pair_of_entry)
            yield Block(part._tiles, len(part), sort_of_entry, self._mirrors(part)), sorts

    def _neighbourhoods(self, block: Block, sorts: Distinct, tile: int) -> Neighbourhoods:
        return Neighbourhoods(block, sorts, self.plan, tile, TABLE_BYTES // self._row_bytes)

    def _scores(self, blocks: Iterable[tuple[Block, Distinct]]) -> Array:
        scores: list[Tensor] = []
        with torch.inference_mode():
            for block, sorts in blocks:
                tile = 0
                while tile * LANES < block.samples:
                    found = self._neighbourhoods(block, sorts, tile)
                    table = Table.of(self.plan, Spaces(sorts, found))
                    scores += table.scores(found.states, found.count, self._row_bytes)
                    tile = found.end
            return _joined(scores)


def _joined(scores: list[Tensor]) -> Array:
    return (scores[0].contiguous() if len(scores) == 1 else torch.cat(scores)).numpy()


class _Kept:
    """The whole tables of the graphs that workers have under way. A copy starts empty."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.tables = LRUCache[Hashable, tuple[Table | None]](4 * joblib.cpu_count())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Kept, ()


def fastest_runner(program: Program, device: torch.device, row_bytes: int = 0) -> Runner:
    with suppress(Unsupported):
        if device == CPU:
            return EitherRunner(program, row_bytes)
    return Runner(program, device)


class EitherRunner(Runner):
    def __init__(self, program: Program, row_bytes: int) -> None:
        super().__init__(program)
        self.shared = SharedRunner(program, row_bytes or 4 * self._width)
        weights = self.shared.weights
        self._most_distinct = _MOST_DISTINCT * weights / (weights + _KEYS_AS_WEIGHTS)

    def scores(self, x: Array, samples: Samples) -> Array:
        if self._may_share(x, samples):
            given = Given({"x": torch.tensor(x, dtype=torch.float32)})
            pilot = min(_MOST_PILOT, max(_LEAST_PILOT, len(samples) // _PILOT_PART))
            found = self.shared.if_it_pays(given, samples, pilot, self._most_distinct)
            if found is not None:
                return found
        parts = chunks(samples, super().most_per_call(x, samples))
        scores = [Runner.scores(self, x, part) for part in parts]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def most_per_call(self, x: Array, samples: Samples) -> int:
        return len(samples)

    def _may_share(self, x: Array, samples: Samples) -> bool:
        many = len(samples) > _LEAST_PILOT and len(samples) * samples.num_nodes >= _LEAST_NODES
        if not many or (self._fuse and self.program.fuses_wholly(x)):
            return False
        return not is_dense(samples)


def is_dense(samples: Samples) -> bool:
    """Judged by the entropy of a sample, as the first tile shows it."""
    tiles = samples._tiles
    words = tiles.lanes[tiles.starts[0] : tiles.starts[1]]
    present = np.bitwise_count(words) / min(LANES, len(samples))
    bits = (entr(present) + entr(1 - present)).sum() / np.log(2)
    return bool(bits > _MOST_BITS * samples.num_nodes)
