"""A graph's variants within a budget, as rows of flips and as samples."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from graphcert._bounds.allowances import Mix
from graphcert._bounds.splits import Allowance
from graphcert._compiled import inlined, kernel
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes
from graphcert._noise.samples import Samples
from graphcert._noise.tiles import Tiles, side_by_side
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.budget import NodeLimits, Sizes
from graphcert._threats.pairs.extent import add_delete_mixes, split_of, with_refills
from graphcert._threats.pairs.flips import features_at
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import deletes, region_of
from graphcert._types import Array

# Under limits for each node: variants are counted so many at a time, and a walk among them comes
# back after so many steps, however few it has found.
_COUNTED, _STEPS = 1 << 12, 1 << 20


class FlipEnds(NamedTuple):
    """What limits for each node need. Flip f adds a pair if `sides[f]` is 0, deletes one if it is
    1, and else is of no pair."""

    u: Array
    v: Array
    sides: Array
    limits: Array

    @classmethod
    def of(cls, u: Array, v: Array, sides: Array, limits: NodeLimits) -> Self:
        most = np.array([min(each, 2**62) for each in limits], np.int64)
        return cls(u, v, sides.astype(np.int64), most)

    def no_load(self) -> Array:
        """By side and node, the flips that it is an end of."""
        return np.zeros((2, 1 + max(self.u.max(initial=0), self.v.max(initial=0))), np.int64)


class Block(NamedTuple):
    """Variant r makes the flips `rows[r]`. Flip f toggles the pair `keys[f]`."""

    rows: Array
    keys: Array
    # Where the attacker picks features: 0 for a deletion, and else 1 + the added edge's choice.
    choices: Array | None = None


class Variants:
    """`values` are the features that an added edge may get, where a model reads them. An edge can
    then be deleted and added again with others. `moves` counts the steps on the later axes."""

    def __init__(
        self,
        places: PairIndex,
        allowances: Sequence[Allowance],
        values: Array | None,
        moves: Sizes = (),
        per_node: NodeLimits = NodeLimits(),  # noqa: B008 (a tuple)
    ) -> None:
        self.places, self.graph, self._values = places, places.graph, values
        self._per_node, self._has_limits = per_node, min(per_node) < math.inf
        # Of the mixes of flips that the limits thin out: their variants, and those that have none.
        self._counts: dict[Mix, int] = {}
        self._empty: list[Mix] = []
        sizes = places.sizes
        if values is not None:
            each = (len(values), 1) * len(sizes)
            sizes = tuple(n * times for n, times in zip(with_refills(sizes), each, strict=False))
        self.mixes = add_delete_mixes(allowances, sizes, moves)

    def on(self, graph: Graph) -> "Variants":
        """To build the variants of another graph, from blocks that are given."""
        return Variants(PairIndex((), graph), (), self._values)

    def count(self, mix: Mix, most: float = math.inf) -> float:
        """The mix's variants that respect the limits for each node. If it takes a walk to count
        them, and that gets past `most`, they are infinitely many."""
        kinds = zip(mix, self.mixes.kinds, strict=True)
        flips = tuple(n if axes[0] < len(self.places.sizes) else 0 for n, axes in kinds)
        if not self._are_limited(flips):
            return self.mixes.variants(mix)
        if self._is_empty(flips):
            return 0
        if flips not in self._counts:
            # Listing the pairs of a large graph could take more memory than there is.
            if max(n and size for n, size in zip(flips, self.mixes.sizes, strict=True)) > max(
                most, _STEPS
            ):
                return math.inf
            total = 0
            for walked, block in enumerate(self._walk(flips, _COUNTED)):
                total += len(block.rows)
                if max(total, walked * _COUNTED) > most:
                    return math.inf
            self._counts[flips] = total
            self._empty += [] if total else [flips]
        edits = tuple(n - own for n, own in zip(mix, flips, strict=True))
        return self._counts[flips] * self.mixes.variants(edits)

    def _are_limited(self, mix: Mix) -> bool:
        return self._has_limits and self._per_node.can_bind(*split_of(self.mixes, mix))

    def _is_empty(self, mix: Mix) -> bool:
        return any(all(a <= b for a, b in zip(e, mix, strict=True)) for e in self._empty)

    def blocks(self, mix: Mix, size: int) -> Iterator[Block]:
        for block in () if self._is_empty(mix) else self._walk(mix, size):
            block = block if block.choices is None else self._possible(block)
            if len(block.rows):
                yield block

    def _walk(self, mix: Mix, size: int) -> Iterator[Block]:
        used = [kind for kind, count in enumerate(mix) if count]
        flips = [self._flips(self.mixes.kinds[kind]) for kind in used]
        sizes, counts = [len(keys) for keys, _ in flips], [mix[kind] for kind in used]
        assert sizes == [self.mixes.sizes[kind] for kind in used]
        keys, choices = (
            each[0] if len(each) == 1 or each[0] is None else np.concatenate(each)
            for each in zip(*flips, strict=True)
        )
        ends = None
        if self._are_limited(mix):
            sides = np.repeat([deletes(self.mixes.kinds[kind][0]) for kind in used], sizes)
            ends = FlipEnds.of(*self.places.ends(keys), sides, self._per_node)
        return (Block(rows, keys, choices) for rows in combinations(sizes, counts, size, ends))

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

    def samples(self, nodes: Nodes, block: Block, with_features: bool) -> Samples:
        tiles, features = self._tiles(block, with_features)
        return Samples(nodes, self.graph.directed, len(block.rows), tiles, features)

    def _tiles(self, block: Block, with_features: bool) -> tuple[Tiles, Array | None]:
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


def combinations(
    sizes: Sequence[int], counts: Sequence[int], block: int, ends: FlipEnds | None = None
) -> Iterator[Array]:
    """Rows of flips, `block` at a time. The flips are numbered kind by kind.

    With `ends`, only those within its limits; any block may then be short, or empty.
    """
    if list(counts) == [1] and ends is None:
        for start in range(0, sizes[0], block):
            yield np.arange(start, min(sizes[0], start + block)).reshape(-1, 1)
        return
    places, end = [], 0
    for kind, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        places += [(end + i, end + size - count + i, kind) for i in range(count)]
        end += size
    first, last, kinds = np.array(list(zip(*places, strict=True)))
    row, more, place = first.copy(), True, 0
    load = np.empty(0) if ends is None else ends.no_load()
    while more:
        rows = np.empty((block, len(row)), np.int64)
        if ends is None:
            count, more = _advance(row, first, last, kinds, rows)
        else:
            count, place = _advance_within(row, place, first, last, kinds, ends, load, rows)
            more = place >= 0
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


@kernel
def _advance_within(
    row: Array,
    place: int,
    first: Array,
    last: Array,
    kinds: Array,
    ends: FlipEnds,
    load: Array,
    out: Array,
) -> tuple[int, int]:
    """As `_advance`, but depth first, so that it skips all that follows a flip with no room.

    `load` holds the flips before `place`. Returns the count, and the place to go on from, or -1.
    """
    count = 0
    for _ in range(_STEPS):
        if row[place] > last[place]:
            place -= 1
            if place < 0:
                break
            charge(ends, load, row[place], -1)
            row[place] += 1
        elif not has_room(ends, load, row[place]):
            row[place] += 1
        elif place + 1 < len(row):
            charge(ends, load, row[place], 1)
            place += 1
            row[place] = row[place - 1] + 1 if kinds[place] == kinds[place - 1] else first[place]
        else:
            for each in range(len(row)):
                out[count, each] = row[each]
            count, row[place] = count + 1, row[place] + 1
            if count == len(out):
                break
    return count, place


@inlined
def has_room(ends: FlipEnds, load: Array, flip: int) -> bool:
    side, u, v = ends.sides[flip], ends.u[flip], ends.v[flip]
    return bool(
        side > 1
        or (
            max(load[side, u], load[side, v]) < ends.limits[side]
            and max(load[0, u] + load[1, u], load[0, v] + load[1, v]) < ends.limits[2]
        )
    )


@inlined
def charge(ends: FlipEnds, load: Array, flip: int, times: int) -> None:
    if ends.sides[flip] <= 1:
        load[ends.sides[flip], ends.u[flip]] += times
        load[ends.sides[flip], ends.v[flip]] += times
