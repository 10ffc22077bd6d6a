"""From the trees of a variant's nodes to the least and the most by which the answer leads."""

from abc import ABC, abstractmethod
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from graphcert._compiled import bare_kernel
from graphcert._graphs.nodes import dense
from graphcert._types import Array
from graphcert.models._circuits.balls import TINY, Ball, gammas, leads
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import Affine, Pool, RowGate
from graphcert.models._circuits.passes import KeptRows, Pass
from graphcert.models._circuits.reductions import ROUNDINGS, reduced

# Below this, nothing overflows in float32.
_LARGEST = 1e37


class Head(ABC):
    # Those that it keeps for each tree.
    cells: int

    @abstractmethod
    def take(self, first: int, rows: Pass) -> None:
        """Of the deepest trees from `first` on."""

    @abstractmethod
    def leads(self, trees: Array) -> tuple[Array, Array]:
        """`trees` has a row for each variant."""


def head_of(circuit: Circuit, own: int, nodes: int) -> Head:
    if circuit not in _FOLDED:
        _FOLDED[circuit] = _folded(circuit)
    folded = _FOLDED[circuit]
    return AnyHead(circuit, own) if folded is None else AffineHead(circuit, folded, own, nodes)


def _pools(circuit: Circuit) -> dict[int, Pool]:
    return {at: gate for at in circuit.head if isinstance(gate := circuit.gates[at], Pool)}


class AnyHead(Head):
    """It keeps the rows that are pooled, and runs the gates after them on each variant."""

    def __init__(self, circuit: Circuit, own: int) -> None:
        self._circuit, self._own = circuit, own
        self._kept = {pool.inputs[0]: KeptRows(pool.width) for pool in _pools(circuit).values()}
        self.cells = 2 * sum(circuit.gates[place].width for place in self._kept)

    def take(self, first: int, rows: Pass) -> None:
        for place, kept in self._kept.items():
            kept.put(first, rows.value(place))

    def leads(self, trees: Array) -> tuple[Array, Array]:
        starts, values = np.arange(len(trees) + 1) * trees.shape[1], dict[int, Ball]()
        for place in self._circuit.head:
            if isinstance(gate := self._circuit.gates[place], Pool):
                rows = self._kept[gate.inputs[0]].ball
                values[place] = reduced(rows, trees.ravel(), starts, gate.how)
            else:
                assert isinstance(gate, RowGate)
                values[place] = gate.bound(*(values[x] for x in gate.inputs))
        scores = values[self._circuit.head[-1]]
        return leads(scores.mid, scores.radius(), np.full(len(trees), self._own))


class _Folded(NamedTuple):
    """A gate as float32 computes it, where x joins the results of all pools and a 1: it lies
    within |x| @ `error` of x @ `matrix`, and its terms' sizes add up to |x| @ `size` at most."""

    matrix: Array
    error: Array
    size: Array
    # No number on the way exceeds the largest of x by more than this factor.
    growth: float


_FOLDED = WeakKeyDictionary[Circuit, _Folded | None]()


def _folded(circuit: Circuit) -> _Folded | None:
    """Of the scores, if they are affine in sums and means."""
    height, first = sum(pool.width for pool in _pools(circuit).values()) + 1, 0
    forms: dict[int, _Folded] = {}
    for place in circuit.head:
        gate = circuit.gates[place]
        if isinstance(gate, Pool) and gate.how in ("sum", "mean"):
            same, first = np.eye(height, gate.width, -first), first + gate.width
            forms[place] = _Folded(same, 0 * same, same, 1)
        elif isinstance(gate, Affine):
            matrix, error, size = np.zeros((3, height, gate.width))
            matrix[-1], size[-1], growth = gate.bias, gate.bias_size, 1.0
            for x, own, sizes in zip(gate.inputs, gate.matrices, gate.sizes, strict=True):
                matrix += forms[x].matrix @ dense(own)
                error += forms[x].error @ dense(sizes)
                size += forms[x].size @ dense(sizes)
                growth = max(growth, forms[x].growth)
            rounding = size * gammas(np.array([float(sum(gate.terms) + gate.roundings)]))
            rounding[-1] += TINY
            size += rounding
            forms[place] = _Folded(matrix, error + rounding, size, max(growth, size.sum(0).max()))
        else:
            return None
    return forms[circuit.head[-1]]


class AffineHead(Head):
    """The lead over each rival lies in `bias` plus the sum of the nodes' `shares`. Both are balls
    with a column for each rival, whose radii cover the rounding of the pools and of the head."""

    def __init__(self, circuit: Circuit, folded: _Folded, own: int, nodes: int) -> None:
        rivals = np.flatnonzero(np.arange(folded.matrix.shape[1]) != own)
        weights = folded.matrix[:, [own]] - folded.matrix[:, rivals]
        errors = folded.error[:, [own]] + folded.error[:, rivals]
        self.bias, self.shares = Ball(weights[-1], errors[-1]), KeptRows(len(rivals))
        self.cells, self._largest = 2 * len(rivals), _LARGEST / (nodes * folded.growth)
        pooling = gammas(np.array([float(nodes + ROUNDINGS)]))
        # A mean may underflow.
        self.bias.radius()[:] += TINY * (abs(weights) + errors).sum(axis=0)
        errors = errors + pooling * (abs(weights) + errors)
        self._parts, first = list[tuple[int, Array, Array]](), 0
        for pool in _pools(circuit).values():
            part, scale = slice(first, first + pool.width), 1 / nodes if pool.how == "mean" else 1
            matrices = (np.ascontiguousarray(scale * each[part].T) for each in (weights, errors))
            self._parts.append((pool.inputs[0], *matrices))  # type: ignore[arg-type]
            first = part.stop

    def take(self, first: int, rows: Pass) -> None:
        balls = [rows.value(place).dense() for place, _, _ in self._parts]
        found = np.zeros((2, len(balls[0].mid), len(self.bias.mid)))
        for ball, (_, weights, errors) in zip(balls, self._parts, strict=True):
            _shares(ball.mid, ball.radius(), weights, errors, self._largest, found)
        self.shares.put(first, Ball(*found))

    def leads(self, trees: Array) -> tuple[Array, Array]:
        mid = self.bias.mid + self.shares.ball.mid[trees].sum(axis=1)
        rad = self.bias.radius() + self.shares.ball.radius()[trees].sum(axis=1)
        least, most = (mid - rad).min(axis=1), (mid + rad).min(axis=1)
        return np.where(np.isnan(least), -np.inf, least), np.where(np.isnan(most), np.inf, most)


@bare_kernel
def _shares(
    mid: Array, rad: Array, weights: Array, errors: Array, largest: float, out: Array
) -> None:
    """Adds the centres to `out[0]`, and the radii to `out[1]`."""
    for row in range(len(mid)):
        for rival in range(len(weights)):
            centre = radius = total = 0.0
            for at in range(mid.shape[1]):
                size = abs(mid[row, at]) + rad[row, at]
                centre += weights[rival, at] * mid[row, at]
                radius += abs(weights[rival, at]) * rad[row, at] + errors[rival, at] * size
                total += size
            out[0, row, rival] += centre
            out[1, row, rival] += radius if total < largest else np.nan
