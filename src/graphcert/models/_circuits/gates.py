"""The operations of a circuit. Each owns the bound on its result, given balls for its inputs."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from graphcert._compiled import bare_kernel, inlined, kernel
from graphcert._graphs.nodes import Features, is_sparse
from graphcert._types import Array
from graphcert.models._circuits.balls import (
    MOST_WHOLE,
    TINY,
    UNIT,
    Ball,
    gamma,
    gammas,
    widen,
    widened,
    with_cells,
)

End = Literal["source", "target"]
Reduction = Literal["sum", "mean", "gcn", "max", "min"]
# From a matrix of float64 for each input, to one.
RowFunction = Callable[..., Array]


class Arcs(NamedTuple):
    """Which arcs count: those between two nodes, stored self loops, a loop added at each node."""

    edges: bool = True
    stored_loops: bool = True
    added_loops: bool = False


GCN_ARCS = Arcs(True, False, True)


@dataclass(frozen=True, eq=False)
class Gate:
    """Its `inputs` are the places of earlier gates. Every row is flat, with `width` columns."""

    inputs: tuple[int, ...]
    width: int


@dataclass(frozen=True, eq=False)
class NodeData(Gate):
    name: str


@dataclass(frozen=True, eq=False)
class EdgeData(Gate):
    """The features of each arc's edge."""


@dataclass(frozen=True, eq=False)
class Constant(Gate):
    row: Array
    on_arcs: bool


@dataclass(frozen=True, eq=False)
class Gather(Gate):
    """For each arc, the row of one of its ends."""

    end: End


@dataclass(frozen=True, eq=False)
class WithLoops(Gate):
    """The rows of its first input, and for added loops those of the second."""


@dataclass(frozen=True, eq=False)
class Scatter(Gate):
    """For each node, the rows of the arcs that have it at that end; 0 for none."""

    end: End
    arcs: Arcs
    how: Reduction
    # Whether it adds whole numbers, which is exact.
    whole: bool = False


@dataclass(frozen=True, eq=False)
class Aggregate(Gate):
    """For each node, its in-neighbours' rows; 0 for none. "gcn" divides each by the roots of both
    ends' in-degrees."""

    arcs: Arcs
    how: Reduction


@dataclass(frozen=True, eq=False)
class Pool(Gate):
    """One row for the graph, from those of all its nodes. No gate on nodes or arcs reads it."""

    how: Reduction


@dataclass(frozen=True, eq=False)
class RowGate(Gate, ABC):
    """A function of the same row of each input."""

    @abstractmethod
    def bound(self, *given: Ball) -> Ball: ...


@dataclass(frozen=True, eq=False)
class Affine(RowGate):
    """The sum of `bias`, and of each input times its matrix, which may be sparse."""

    matrices: tuple[Features, ...]
    bias: Array
    # The sizes of the terms that make up the bias.
    bias_size: Array
    # Those of a term, beside one for each other term of its sum. With 0 it only moves numbers.
    roundings: int

    @cached_property
    def sizes(self) -> list[Features]:
        return [abs(matrix) for matrix in self.matrices]

    @cached_property
    def terms(self) -> list[int]:
        """For each input, the most of its cells that one sum has."""
        return [int(np.asarray((size != 0).sum(axis=0)).max(initial=0)) for size in self.sizes]

    @cached_property
    def _diagonals(self) -> Array | None:
        """If it only scales and adds columns, as a batch norm or a residual does."""
        if not self.roundings or any(each.shape[0] != self.width for each in self.matrices):
            return None
        found = np.array([matrix.diagonal() for matrix in self.matrices])
        cells = sum(int((size != 0).sum()) for size in self.sizes)
        return found if cells == np.count_nonzero(found) else None

    def bound(self, *given: Ball) -> Ball:
        if self._diagonals is not None:
            balls = [ball.dense() for ball in given]
            found = np.empty((2, len(balls[0].mid), self.width))
            for at, ball in enumerate(balls):
                own = self._diagonals[at], self.bias, self.bias_size, self.roundings + len(balls)
                _add_scaled(ball.mid, ball.radius(), *own, at == 0, found)
            return Ball(found[0], found[1])
        mid = _products([ball.mid for ball in given], self.matrices)
        if not self.roundings and all(ball.rad is None for ball in given):
            return Ball(mid + self.bias)
        if len(given) == 1 and self.roundings and not is_sparse((x := given[0]).mid):
            # The same as below, in one visit to each row.
            errors, shares = [np.empty(x.mid.shape)], np.empty(len(mid))
            _own_errors(x.mid, x.radius(), self.terms[0], self.roundings, errors[0], shares)
        else:
            counts = np.asarray(sum(map(cells_set, given, self.terms), self.roundings))
            shares = gammas(counts if self.roundings else 0.0 * counts)
            errors = [_errors(ball, shares) for ball in given]
        rad = _products(errors, self.sizes)
        _add_bias(mid, rad, shares, self.bias, self.bias_size)
        return Ball(mid, rad)


@bare_kernel
def _add_scaled(
    mid: Array,
    rad: Array,
    scales: Array,
    bias: Array,
    bias_size: Array,
    roundings: int,
    is_first: bool,
    out: Array,
) -> None:
    share = gamma(roundings)
    for row in range(len(mid)):
        for at in range(mid.shape[1]):
            centre = bias[at] if is_first else out[0, row, at]
            radius = share * bias_size[at] if is_first else out[1, row, at]
            error = _error(mid[row, at], rad[row, at], share)
            out[0, row, at] = centre + scales[at] * mid[row, at]
            out[1, row, at] = widened(radius + abs(scales[at]) * error)


@bare_kernel
def _own_errors(
    mid: Array, rad: Array, terms: int, roundings: int, errors: Array, shares: Array
) -> None:
    for row in range(len(mid)):
        share = shares[row] = gamma(_count_set(mid[row], rad[row], terms) + roundings)
        for at in range(mid.shape[1]):
            errors[row, at] = _error(mid[row, at], rad[row, at], share)


@inlined
def _error(mid: float, rad: float, share: float) -> float:
    """A cell's radius, and that share of its size."""
    return rad + share * (abs(mid) + rad)


@inlined
def _count_set(mid: Array, rad: Array, most: int) -> float:
    count, finite = 0, True
    for at in range(len(mid)):
        size = abs(mid[at]) + abs(rad[at])
        count += size > 0
        finite &= size < np.inf
    return min(count, most) if finite else np.nan


def _products(rows: list[Features], matrices: Sequence[Features]) -> Array:
    total = None
    for each, matrix in zip(rows, matrices, strict=True):
        product = each @ matrix
        product = product.toarray() if is_sparse(product) else product
        total = product if total is None else np.add(total, product, out=total)
    return np.ascontiguousarray(total)


def cells_set(ball: Ball, most: int = 1 << 62) -> Array:
    """For each row, how many may not be 0, up to `most`; NaN if one may not be finite. Adding a
    zero is exact, so sparse features round less."""
    mid, rad = ball.mid, ball.mid if ball.rad is None else ball.rad
    if is_sparse(mid):
        return _cells_set(mid.data, rad.data, mid.indptr.astype(np.int64), most)
    starts = np.arange(len(mid) + 1) * mid.shape[1]
    return _cells_set(mid.ravel(), rad.ravel(), starts, most)


@kernel
def _cells_set(mid: Array, rad: Array, starts: Array, most: int) -> Array:
    counts = np.empty(len(starts) - 1)
    for row in range(len(counts)):
        first, end = starts[row], starts[row + 1]
        counts[row] = _count_set(mid[first:end], rad[first:end], most)
    return counts


def _errors(ball: Ball, shares: Array) -> Features:
    """Each cell's radius, and its row's share of its size."""
    mid, rad = ball
    if is_sparse(mid):
        own = np.zeros_like(mid.data) if rad is None else rad.data
        return with_cells(mid, own + np.repeat(shares, np.diff(mid.indptr)) * (abs(mid.data) + own))
    return _dense_errors(mid, ball.radius(), shares)


@kernel
def _dense_errors(mid: Array, rad: Array, shares: Array) -> Array:
    errors = np.empty(mid.shape)
    for row in range(len(mid)):
        for at in range(mid.shape[1]):
            errors[row, at] = _error(mid[row, at], rad[row, at], shares[row])
    return errors


@bare_kernel
def _add_bias(mid: Array, rad: Array, shares: Array, bias: Array, bias_size: Array) -> None:
    for row in range(len(rad)):
        for at in range(rad.shape[1]):
            mid[row, at] += bias[at]
            rad[row, at] = widened(rad[row, at] + shares[row] * bias_size[at])


@dataclass(frozen=True, eq=False)
class Relu(RowGate):
    # That below 0, from 0 to 1.
    slope: float = 0.0

    def bound(self, *given: Ball) -> Ball:
        ball = given[0].dense()
        return Ball(*_relu(ball.mid, ball.radius(), self.slope))


@kernel
def _relu(mid: Array, rad: Array, slope: float) -> tuple[Array, Array]:
    centre, radius = np.empty(mid.shape), np.empty(mid.shape)
    for row in range(len(mid)):
        for at in range(mid.shape[1]):
            low, high = mid[row, at] - rad[row, at], mid[row, at] + rad[row, at]
            leak = gamma(3) * slope * -low if low < 0 else 0.0
            low, high = slope * low if low < 0 else low, slope * high if high < 0 else high
            centre[row, at], radius[row, at] = (low + high) / 2, widened((high - low) / 2 + leak)
    return centre, radius


@dataclass(frozen=True, eq=False)
class Monotone(RowGate):
    """A function of single elements, which is monotone in each input on either side of 0."""

    function: RowFunction
    # Its own error in units of roundoff: of the result's size, and of 1.
    relative: float
    absolute: float = 0.0
    # The inputs that must be exact, such as masks and indices. It may be any function of those.
    exact: tuple[int, ...] = ()
    # Whether it has a pole at 0, and an input may be -0 there. A ball does not keep that sign.
    signed_zeros: bool = False

    def bound(self, *given: Ball) -> Ball:
        balls = [ball.dense() for ball in given]
        corners = [
            [ball.mid] if place in self.exact else _corners(ball, self.signed_zeros)
            for place, ball in enumerate(balls)
        ]
        values = [self.function(*corner) for corner in itertools.product(*corners)]
        are_exact = [_is_exact(balls[place]) for place in self.exact]
        if not self.relative and all(b.rad is None for b in balls) and all(map(np.all, are_exact)):
            return Ball(values[0])
        low, high = np.minimum.reduce(values), np.maximum.reduce(values)
        mid, rad = _between(low, high, UNIT * self.relative, UNIT * self.absolute)
        for sure in (*are_exact, *(~np.isnan(b.mid + b.rad) for b in balls if b.rad is not None)):
            rad[~sure.all(axis=1)] = np.nan
        return Ball(mid, rad)


def _is_exact(ball: Ball) -> Array:
    return np.asarray((ball.radius() == 0) & (abs(ball.mid) < MOST_WHOLE))


def _corners(ball: Ball, signed_zeros: bool) -> list[Array]:
    if ball.rad is None and not signed_zeros:
        return [ball.mid]
    low, high = ball.mid - ball.radius(), ball.mid + ball.radius()
    across = (low <= 0) & (high >= 0) & ((ball.radius() > 0) | signed_zeros)
    if not across.any():
        return [low, high]
    # A pole at 0 has two signs.
    return [low, high, np.where(across, 0.0, low), np.where(across, -0.0, high)]


@kernel
def _between(low: Array, high: Array, relative: float, absolute: float) -> tuple[Array, Array]:
    mid, rad = np.empty(low.shape), np.empty(low.shape)
    for row in range(len(low)):
        for at in range(low.shape[1]):
            least, most = low[row, at], high[row, at]
            mid[row, at] = (least + most) / 2
            size = max(abs(least), abs(most))
            if least == most and np.isinf(least):
                rad[row, at] = 0
            else:
                rad[row, at] = widened(
                    (most - least) / 2 + relative * (size + TINY * (size > 0)) + absolute
                )
    return mid, rad


@dataclass(frozen=True, eq=False)
class Lipschitz(RowGate):
    """A function of single elements, with no slope steeper than `slope`."""

    function: RowFunction
    slope: float
    # Its own error in units of roundoff, of 1 and the input's size.
    error: float

    def bound(self, *given: Ball) -> Ball:
        ball = given[0].dense()
        own = UNIT * self.error * (1 + abs(ball.mid) + ball.radius())
        return Ball(self.function(ball.mid), widen(self.slope * ball.radius() + own))


@dataclass(frozen=True, eq=False)
class Product(RowGate):
    """Sums of products of one element of each of two inputs."""

    function: RowFunction
    roundings: int

    def bound(self, *given: Ball) -> Ball:
        one, other = (ball.dense() for ball in given)
        sizes = abs(one.mid), abs(other.mid)
        most = self.function(sizes[0] + one.radius(), sizes[1] + other.radius())
        rad = most * (1 + gammas(np.array([float(self.roundings)]))[0]) - self.function(*sizes)
        return Ball(self.function(one.mid, other.mid), widen(rad))


@dataclass(frozen=True, eq=False)
class Unbounded(RowGate):
    """An operation whose rounding has no bound here. A circuit with one is not rigorous."""

    function: RowFunction

    def bound(self, *given: Ball) -> Ball:
        balls = [ball.dense() for ball in given]
        mid = self.function(*(ball.mid for ball in balls))
        unknown = np.isnan(sum(map(cells_set, balls), np.zeros(len(mid))))
        return Ball(mid, np.where(unknown[:, None], np.nan, widen(UNIT * abs(mid))))
