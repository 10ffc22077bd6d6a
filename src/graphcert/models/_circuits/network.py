"""A circuit of sums, means, GCN's norm and ReLUs, folded into layers that compiled code can bound.

Layer k gives node u the row z = base(u) + h(u) @ root + the aggregate, over u's in-neighbours v, of
message(v) + h(v) @ sent. Here h joins the rows of the earlier layers after their ReLUs. The last
layer has the scores.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphcert._graphs.nodes import Features, is_sparse
from graphcert._types import Array
from graphcert.models._circuits.balls import TINY, UNIT, Ball
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.gates import GCN_ARCS, Affine, Aggregate, Arcs, Relu
from graphcert.models._circuits.reductions import ROUNDINGS

NONE, SUM, MEAN, GCN = range(4)
_HOW = {"sum": SUM, "mean": MEAN, "gcn": GCN}
_MOST_COLUMNS, _LARGEST = 1 << 12, 1e37

LAYER = np.dtype(
    [
        (name, np.int64)
        for name in (
            # Its columns, and those of h that `root` and `sent` read.
            *("first", "end", "root_first", "root_end", "sent_first", "sent_end"),
            *("how", "stored_loops", "added_loops"),
            # The farthest from the target that its rows are needed.
            "reach",
            # Those of any term of z; and the most that sparse features add, one for each cell.
            *("roundings", "most_cells"),
        )
    ]
    + [("slope", float)],
    align=True,
)


class Network(NamedTuple):
    """Every array has the columns of all layers side by side."""

    layers: Array
    # Each column's below 0; it is 1 without a ReLU.
    slopes: Array
    base: Array
    message: Array
    root: Array
    sent: Array
    # A node's scores read the arcs of the nodes that are fewer hops away than this.
    depth: int


class Sizes(NamedTuple):
    """The same for bounds on rounding: the sizes of the terms that were folded into each number."""

    # The sizes, and then the errors that the rows come with.
    base: Array
    message: Array
    root: Array
    sent: Array
    # For each node and layer, the cells of its sparse features.
    cells: Array


@dataclass(frozen=True)
class _Terms:
    """A node's `fixed` row, plus a bias, plus its rows of some layers times matrices."""

    # The bias and its size. Each matrix comes with its size too, and `fixed` also with its error.
    bias: Array
    fixed: tuple[Features, ...] = ()
    matrices: Mapping[int, tuple[Features, Features]] = field(default_factory=dict)
    # If not, the bias has a size only to allow for underflow.
    has_bias: bool = False

    @classmethod
    def zero(cls, width: int) -> "_Terms":
        return cls(np.zeros((2, width)))

    def times(self, matrix: Features, size: Features) -> "_Terms":
        fixed = tuple(a @ b for a, b in zip(self.fixed, (matrix, size, size), strict=False))
        matrices = {k: (a @ matrix, b @ size) for k, (a, b) in self.matrices.items()}
        bias = np.stack([self.bias[0] @ matrix, self.bias[1] @ size])
        return _Terms(bias, fixed, matrices, self.has_bias)

    def __add__(self, other: "_Terms") -> "_Terms":
        def added(one: tuple[Features, ...], two: tuple[Features, ...]) -> Features:
            return (
                tuple(a + b for a, b in zip(one, two, strict=True)) if one and two else one or two
            )

        layers = {*self.matrices, *other.matrices}
        matrices = {k: added(self.matrices.get(k, ()), other.matrices.get(k, ())) for k in layers}
        fixed, has_bias = added(self.fixed, other.fixed), self.has_bias or other.has_bias
        return _Terms(self.bias + other.bias, fixed, matrices, has_bias)

    def cells(self) -> Array | None:
        """How many of each row may not be 0, if it is sparse."""
        if self.matrices or self.has_bias:
            return None
        if not self.fixed:
            return np.zeros(1)
        return np.diff(self.fixed[1].tocsr().indptr) if is_sparse(self.fixed[1]) else None


@dataclass(frozen=True)
class _Form:
    """What a gate is of the layers so far: its `own` terms, and the aggregate of those `sent`."""

    own: _Terms
    sent: _Terms
    kind: tuple[int, Arcs] | None = None
    roundings: int = 0
    most_cells: int = 0
    cells: Array | int = 0
    # No number on the way to it is larger.
    largest: float = 0.0


class _Folding:
    def __init__(self, most_degree: int) -> None:
        self.layers: list[tuple[_Form, float]] = []
        self._degree = most_degree + 2

    def layer(self, form: _Form, slope: float = 1.0) -> _Form:
        self.layers.append((form, slope))
        width = form.own.bias.shape[1]
        same = sparse.eye_array(width, format="csr")
        own = replace(_Terms.zero(width), matrices={len(self.layers) - 1: (same, same)})
        return _Form(own, _Terms.zero(width), largest=form.largest)

    def aggregate(self, gate: Aggregate, x: _Form) -> _Form:
        x, kind = self.layer(x) if x.kind else x, (_HOW[gate.how], gate.arcs)
        underflow = _Terms(np.outer([0, TINY / UNIT], np.ones(gate.width)))
        roundings, largest = x.roundings + ROUNDINGS, x.largest * self._degree
        return _Form(underflow, x.own, kind, roundings, largest=largest)

    def affine(self, gate: Affine, given: list[_Form]) -> _Form:
        kind = next((x.kind for x in given if x.kind), None)
        bias = np.stack([gate.bias, gate.bias_size + TINY / UNIT])
        own = _Terms(bias, has_bias=bool(gate.bias_size.any()))
        found = _Form(own, _Terms.zero(gate.width), kind, largest=gate.bias_size.max())
        terms = gate.roundings
        for x, matrix, size, most in zip(given, gate.matrices, gate.sizes, gate.terms, strict=True):
            x = x if x.kind in (None, kind) else self.layer(x)
            own_cells, sent_cells = x.own.cells(), x.sent.cells()
            if most == 1 or own_cells is None or sent_cells is None or not x.kind:
                terms += most
            else:
                x = replace(
                    x, most_cells=x.most_cells + most, cells=x.cells + own_cells + sent_cells
                )
            found = _Form(
                found.own + x.own.times(matrix, size),
                found.sent + x.sent.times(matrix, size),
                kind,
                max(found.roundings, x.roundings),
                found.most_cells + x.most_cells,
                found.cells + x.cells,
                found.largest + x.largest * np.maximum(1, size.sum(axis=0).max()),
            )
        return replace(found, roundings=found.roundings + terms)


def folded(
    circuit: Circuit, fixed: Mapping[int, Ball], nodes: int, most_degree: int
) -> tuple[Network, Sizes] | None:
    """None if a gate has no such bound, or a number could overflow."""
    if not circuit.depth or not circuit.is_rigorous:
        return None
    folding, forms = _Folding(most_degree), {place: _form_of(ball) for place, ball in fixed.items()}
    for place, gate in enumerate(circuit.gates):
        if circuit.is_fixed(place):
            continue
        if circuit.on_arcs[place]:
            return None
        given = [forms[x] for x in gate.inputs]
        if isinstance(gate, Affine):
            forms[place] = folding.affine(gate, given)
        elif isinstance(gate, Relu):
            forms[place] = folding.layer(given[0], gate.slope)
        elif isinstance(gate, Aggregate) and gate.how in _HOW and _is_usual(gate):
            forms[place] = folding.aggregate(gate, given[0])
        else:
            return None
        if not forms[place].largest < _LARGEST:
            return None
    folding.layer(forms[len(circuit.gates) - 1])
    return _as_arrays(folding.layers, nodes, circuit.depth)


def _is_usual(gate: Aggregate) -> bool:
    """As the kernels take it."""
    return gate.arcs == GCN_ARCS if gate.how == "gcn" else gate.arcs.edges


def _form_of(ball: Ball) -> _Form:
    rad = 0 * ball.mid if ball.rad is None else ball.rad
    size, zero = abs(ball.mid) + rad, _Terms.zero(ball.mid.shape[1])
    largest = (size.data if is_sparse(size) else size).max(initial=0)
    return _Form(replace(zero, fixed=(ball.mid, size, rad)), zero, largest=largest)


def _as_arrays(
    forms: list[tuple[_Form, float]], nodes: int, depth: int
) -> tuple[Network, Sizes] | None:
    ends = np.cumsum([0, *(form.own.bias.shape[1] for form, _ in forms)])
    if (width := int(ends[-1])) > _MOST_COLUMNS:
        return None
    layers, cells = np.zeros(len(forms), LAYER), np.zeros((nodes, len(forms)), np.float32)
    # Of the own terms and of those sent.
    rows, sizes = np.zeros((2, nodes, width)), np.zeros((2, 2, nodes, width), np.float32)
    matrices = np.zeros((2, 2, width, width))
    for k in reversed(range(len(forms))):
        (form, slope), layer, columns = forms[k], layers[k], slice(ends[k], ends[k + 1])
        how, arcs = form.kind or (NONE, Arcs())
        layer["first"], layer["end"], layer["slope"] = ends[k], ends[k + 1], slope
        layer["how"], layer["stored_loops"], layer["added_loops"] = how, *arcs[1:]
        layer["roundings"], layer["most_cells"] = form.roundings + 3, form.most_cells
        cells[:, k] = form.cells
        for sent, (name, terms) in enumerate({"root": form.own, "sent": form.sent}.items()):
            value, size, error = map(_dense, terms.fixed) if terms.fixed else (0, 0, 0)
            rows[sent, :, columns] = value + terms.bias[0]
            for channel, each in enumerate((size + terms.bias[1], error)):
                sizes[sent, channel, :, columns] = np.nextafter(np.float32(each + TINY), np.inf)
            for read, pair in terms.matrices.items():
                matrices[sent, :, ends[read] : ends[read + 1], columns] = [*map(_dense, pair)]
                layers[read]["reach"] = max(layers[read]["reach"], layer["reach"] + sent)
            if terms.matrices:
                layer[f"{name}_first"] = ends[min(terms.matrices)]
                layer[f"{name}_end"] = ends[max(terms.matrices) + 1]
    if (layers["reach"] + (layers["how"] != NONE) + (layers["how"] == GCN) > depth).any():
        return None  # The scores do not read some gate.
    slopes = np.repeat(layers["slope"], np.diff(ends))
    network = Network(layers, slopes, rows[0], rows[1], matrices[0, 0], matrices[1, 0], depth)
    return network, Sizes(sizes[0], sizes[1], matrices[0, 1], matrices[1, 1], cells)


def _dense(rows: Features) -> Array:
    return np.asarray(rows.toarray() if is_sparse(rows) else rows)
