"""A graph's variants within a budget, as rows of flips and as samples."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._bounds.allowances import Mix
from graphcert._bounds.splits import Allowance
from graphcert._compiled import kernel
from graphcert._graphs.graph import Graph
from graphcert._noise.tiles import Tiles, side_by_side
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.extent import add_delete_mixes, with_refills
from graphcert._threats.pairs.flips import features_at
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import deletes, region_of
from graphcert._types import Array


class Block(NamedTuple):
    """Variant r makes the flips `rows[r]`. Flip f toggles the pair `keys[f]`."""

    rows: Array
    keys: Array
    # Where the attacker picks features: 0 for a deletion, and else 1 + the added edge's choice.
    choices: Array | None = None


class Variants:
    """`values` are the features that an added edge may get, where a model reads them. An edge can
    then be deleted and added again with others. `moves` counts those on the nodes' axes."""

    def __init__(
        self,
        places: PairIndex,
        allowances: Sequence[Allowance],
        values: Array | None,
        moves: Sizes = (),
    ) -> None:
        self.places, self.graph, self._values = places, places.graph, values
        sizes = places.sizes
        if values is not None:
            each = (len(values), 1) * len(sizes)
            sizes = tuple(n * times for n, times in zip(with_refills(sizes), each, strict=False))
        self.mixes = add_delete_mixes(allowances, sizes, moves)

    def on(self, graph: Graph) -> "Variants":
        """To build the variants of another graph, from blocks that are given."""
        return Variants(PairIndex((), graph), (), self._values)

    def blocks(self, mix: Mix, size: int) -> Iterator[Block]:
        used = [kind for kind, count in enumerate(mix) if count]
        flips = [self._flips(self.mixes.kinds[kind]) for kind in used]
        sizes, counts = [len(keys) for keys, _ in flips], [mix[kind] for kind in used]
        assert sizes == [self.mixes.sizes[kind] for kind in used]
        keys, choices = (
            each[0] if len(each) == 1 or each[0] is None else np.concatenate(each)
            for each in zip(*flips, strict=True)
        )
        for rows in combinations(sizes, counts, size):
            block = Block(rows, keys, choices)
            block = block if choices is None else self._possible(block)
            if len(block.rows):
                yield block

    def _flips(self, axes: list[int]) -> tuple[Array, Array | None]:
        places, regions = self.places, [region_of(axis) for axis in axes]
        if deletes(axes[0]):
            keys = places.edges_in(regions)
            return keys, None if self._values is None else np.zeros(len(keys), np.int64)
        if self._values is None:
            return places.non_edges_in(regions), None
        keys = np.concatenate([places.non_edges_in(regions), places.edges_in(regions)])
        choices = np.arange(1, len(self._values) + 1)
        return np.repeat(keys, len(choices)), np.tile(choices, len(keys))

    def _possible(self, block: Block) -> Block:
        """A pair is added once at most, and an edge only if it is also deleted."""
        assert block.choices is not None
        keys, adds = block.keys[block.rows], block.choices[block.rows] > 0
        same = keys[:, :, None] == keys[:, None, :]
        added, deleted = ((same & side[:, None, :]).sum(axis=2) for side in (adds, ~adds))
        fits = ~adds | ((added == 1) & (deleted == np.isin(keys, self.places.edges)))
        return block._replace(rows=block.rows[fits.all(axis=1)])

    def tiles(self, block: Block, with_features: bool) -> tuple[Tiles, Array | None]:
        """The variants side by side, and the features of the tiles' entries."""
        graph, shift = self.graph, self.places.shift
        edges = graph.edges[:, 0] << shift | graph.edges[:, 1]
        if block.choices is None or self._values is None:
            tiles = side_by_side(edges, block.keys, shift, block.rows)
            return tiles, features_at(graph, tiles.u, tiles.v) if with_features else None
        # A pair has an entry for each of its values, in a key's last bits.
        bits = len(self._values).bit_length()
        keys = block.keys << bits | block.choices
        tiles = side_by_side(edges << bits, keys, shift + bits, block.rows)
        choices, tiles = tiles.v & (1 << bits) - 1, tiles._replace(v=tiles.v >> bits)
        features = features_at(graph, tiles.u, tiles.v)
        assert features is not None
        features[choices > 0] = self._values[choices[choices > 0] - 1]
        return tiles, features

    def as_counterexample(self, block: Block, row: int) -> Counterexample:
        """Without its answer, which only the model can give."""
        flips = block.rows[row]
        flips = flips[np.argsort(block.keys[flips], kind="stable")]
        keys = block.keys[flips]
        pairs = tuple(zip(*(end.tolist() for end in self.places.ends(keys)), strict=True))
        if block.choices is None or self._values is None:
            return Counterexample(pairs, self.places.spent(keys), None)
        choices = block.choices[flips]
        features = tuple(tuple(self._values[c - 1].tolist()) if c else None for c in choices)
        return Counterexample(pairs, self.places.spent(keys, choices == 0), None, features)


def combinations(sizes: Sequence[int], counts: Sequence[int], block: int) -> Iterator[Array]:
    """Rows of flips, `block` at a time. The flips are numbered kind by kind."""
    if list(counts) == [1]:
        for start in range(0, sizes[0], block):
            yield np.arange(start, min(sizes[0], start + block)).reshape(-1, 1)
        return
    places, end = [], 0
    for kind, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        places += [(end + i, end + size - count + i, kind) for i in range(count)]
        end += size
    first, last, kinds = np.array(list(zip(*places, strict=True)))
    row, more = first.copy(), True
    while more:
        rows = np.empty((block, len(row)), np.int64)
        count, more = _advance(row, first, last, kinds, rows)
        yield rows[:count]


@kernel
def _advance(row: Array, first: Array, last: Array, kinds: Array, out: Array) -> tuple[int, bool]:
    """Fill `out` from `row` on, like an odometer. Returns the count, and whether more remain."""
    for count in range(len(out)):
        for place in range(len(row)):
            out[count, place] = row[place]
        place = len(row) - 1
        while place >= 0 and row[place] == last[place]:
            place -= 1
        if place < 0:
            return count + 1, False
        row[place] += 1
        for later in range(place + 1, len(row)):
            row[later] = row[later - 1] + 1 if kinds[later] == kinds[later - 1] else first[later]
    return len(out), True
