"""A traced program as a circuit. The tables here give each of PyTorch's functions its bound."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Features, Nodes, is_sparse
from graphcert._noise.samples import Samples, unperturbed
from graphcert._types import Array
from graphcert.models._circuits import gates
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._torch import steps
from graphcert.models._torch.batches import NO_GRAPHS
from graphcert.models._torch.inputs import Inputs
from graphcert.models._torch.steps import Domain, Op, Rows, Value
from graphcert.models._torch.trace import Unsupported

# They move numbers, and round nothing.
_MOVING = {"transpose", "permute", "expand", "repeat", "getitem", "joined", "unbind", "chunk"}
_MOVING |= {"split", "repeat_interleave"}
# Affine in all their values, and in one value beside constants.
_ADDING = {"add", "radd", "sub", "rsub", "neg", "sum", "mean", "cumsum", "batch_norm", "to"}
_SCALING = {"mul", "rmul", "matmul", "linear"}
_DIVIDING = {"div", "truediv", "true_divide"}
# Monotone on either side of 0. Their own errors in units of roundoff: of the result, and of 1.
_MONOTONE = dict.fromkeys(("abs", "maximum", "minimum", "clamp", "clip", "clamp_min"), (1, 0))
_MONOTONE |= dict.fromkeys(("clamp_max", "relu6", "hardtanh", "masked_fill", "where"), (1, 0))
_MONOTONE |= dict.fromkeys(("where_any", "max", "min", "amax", "amin", "mul", "rmul"), (2, 0))
_MONOTONE |= dict.fromkeys((*_DIVIDING, "rdiv", "rtruediv", "reciprocal", "square"), (4, 0))
_MONOTONE |= dict.fromkeys(("sqrt", "rsqrt", "leaky_relu", "prelu", "softsign"), (8, 0))
_MONOTONE |= dict.fromkeys(("exp", "expm1", "log", "log1p", "log2", "log10", "pow"), (16, 0))
_MONOTONE |= dict.fromkeys(("tanh", "sigmoid", "erf", "log_sigmoid", "hardsigmoid"), (16, 16))
_MONOTONE |= dict.fromkeys(("elu", "celu", "selu", "softplus"), (32, 32))
# With a steepest slope.
_LIPSCHITZ = {"gelu": 1.2, "silu": 1.1, "mish": 1.1, "hardswish": 1.5, "sin": 1.0, "cos": 1.0}
_LIPSCHITZ_ERROR = 32
_POLES = {*_DIVIDING, "rdiv", "rtruediv", "reciprocal", "rsqrt", "pow"}
_LOOK_UPS = {"embedding", "one_hot_rows", "getitem"}
_ROUNDINGS, _ENDING_ROUNDINGS = 8, 32
_MOST_PROBED = 1 << 26
# So large that subtracting the bias from a probe's answer loses nothing of the slope.
_PROBE = 2.0**200


def as_circuit(
    program: Sequence[Op], inputs: Inputs, probe: Samples, threshold: float | None
) -> Circuit:
    """With one column of scores, the second class wins above `threshold`."""
    with torch.inference_mode():
        builder = Builder(inputs, probe)
        for step in program[:-1]:
            builder.take(step)
        builder.finish(program[-1] if program else None, threshold)
    return builder.circuit


class _Held(NamedTuple):
    """A value of the program."""

    gate: int
    # Two rows of its shape and type, with numbers that its readers can take.
    example: Tensor
    # If it is on arcs, and each has the gate's row for the node at that end.
    end: gates.End | None = None


class Builder:
    def __init__(self, inputs: Inputs, probe: Samples) -> None:
        self._inputs, self._probe = inputs, probe
        self.circuit = Circuit(partial(_node_data, inputs), partial(_edge_data, inputs))
        self._data = inputs.node_data(probe._fixed_nodes._taken(np.zeros(2, np.int64)))
        self._values: dict[Value, _Held] = {}
        self._steps = 0
        # The gates that make a +0 of +0.
        self._keep_zeros: set[int] = set()

    def take(self, step: Op) -> None:
        self._steps += 1
        self._values[Value(self._steps)] = self._step(step)

    def finish(self, last: Op | None, threshold: float | None) -> None:
        """A final softmax or sigmoid keeps the order of scores that are not too close. So it is
        left out, and the error that stands for it keeps such scores apart."""
        name, settings = _call_of(last)[:2] if isinstance(last, Rows) else ("", ())
        before = self.held(last.held(Value)[0]).example if last and name else torch.empty(0)
        columns, gap = math.prod(before.shape[1:]), 0.0
        if name in ("softmax", "log_softmax") and before.ndim == 2 and columns > 1:
            plain = not any(isinstance(each, torch.dtype) for each in settings)
            gap = (1 + math.log(columns)) * plain
        elif name == "sigmoid" and columns == 1 and 1e-4 < (threshold or 0) < 1 - 1e-4:
            chance = float(np.float32(threshold))
            gap, threshold = 1 / (chance * (1 - chance)), math.log(chance / (1 - chance))
        if last is not None and not gap:
            self.take(last)
        x = self.held(last.held(Value)[0] if last and gap else Value(self._steps)).gate
        width = self.circuit.gates[x].width
        matrix, bias = np.eye(width), np.zeros(width)
        if width == 1:
            matrix, bias = np.array([[0.0, 1]]), np.array([threshold, 0], float)
        roundings = _ENDING_ROUNDINGS if gap else 1
        self.circuit.add(gates.Affine((x,), len(bias), (matrix,), bias, abs(bias) + gap, roundings))

    def held(self, value: Value) -> _Held:
        if value not in self._values:
            self._values[value] = self._node_field("x")
        return self._values[value]

    def _node_field(self, name: str) -> _Held:
        example = self._inputs.tensor(self._data[name])
        return _Held(self.circuit.add(gates.NodeData((), _width(example), name)), example)

    def _on_arcs(self, held: _Held) -> int:
        if held.end is None:
            return held.gate
        return self.circuit.add(gates.Gather((held.gate,), _width(held.example), held.end))

    def _step(self, step: Op) -> _Held:
        given, add = [self.held(value) for value in step.held(Value)], self.circuit.add
        match step:
            case Rows():
                return self._rows(step, given)
            case steps.Convolve():
                return self._convolution(step, given[0])
            case steps.Field() if not step.domain.is_arcs:
                return self._node_field(step.name)
            case steps.Field():
                stored = self._probe._features
                if not isinstance(stored, np.ndarray) or not len(stored):
                    raise Unsupported("it reads edge features that are not stored")
                rows = self._inputs.edge_data(self._probe, np.empty(0), np.zeros(2, np.int64))[1]
                assert rows is not None
                return _Held(add(gates.EdgeData((), _width(rows))), rows)
            case steps.Filled():
                row, example = _array(step.row).ravel(), step.row.expand(2, *step.row.shape)
                gate = add(gates.Constant((), len(row), row, step.domain.is_arcs))
                if step.domain == Domain.GRAPHS:
                    gate = add(gates.Pool((gate,), len(row), "mean"))
                return _Held(gate, example)
            case steps.Readout():
                pool = gates.Pool((given[0].gate,), _width(given[0].example), step.how)
                return _Held(add(pool), given[0].example)
            case steps.Gather():
                return given[0]._replace(end=step.end)
            case steps.WithLoops():
                inputs = tuple(map(self._on_arcs, given))
                return _Held(
                    add(gates.WithLoops(inputs, _width(given[0].example))), given[0].example
                )
            case steps.Scatter():
                return _Held(self._scatter(step, given[0]), given[0].example)
        raise Unsupported(f"{type(step).__name__} has no gate")

    def _scatter(self, step: steps.Scatter, x: _Held) -> int:
        arcs = gates.Arcs(
            *(kind in step.domain for kind in (Domain.EDGES, Domain.LOOPS, Domain.ADDED))
        )
        width, whole = _width(x.example), not x.example.is_floating_point()
        if (x.end, step.end) == ("source", "target") and arcs.edges and not whole:
            return self.circuit.add(gates.Aggregate((x.gate,), width, arcs, step.how))
        inputs = (self._on_arcs(x),)
        return self.circuit.add(gates.Scatter(inputs, width, step.end, arcs, step.how, whole))

    def _convolution(self, step: steps.Convolve, x: _Held) -> _Held:
        """In the layer's own order, on which its rounding depends."""
        circuit, value = self.circuit, x.gate
        weight, root = (w if w is None else _array(w).T for w in (step.weight, step.root))
        bias = None if step.bias is None else _array(step.bias)
        if weight is not None and step.weight_first:
            value, weight = circuit.linear(value, weight), None
        arcs = gates.GCN_ARCS if step.how == "gcn" else gates.Arcs()
        found = circuit.add(gates.Aggregate((value,), circuit.gates[value].width, arcs, step.how))
        found = circuit.sum([(1, found), (step.own, value)]) if step.own else found
        if weight is not None:
            found = circuit.linear(found, weight, bias)
        elif bias is not None:
            found = circuit.sum([(1, found)], bias)
        if root is not None:
            found = circuit.sum([(1, found), (1, circuit.linear(x.gate, root))])
        return _Held(found, x.example.new_ones(2, circuit.gates[found].width))

    def _rows(self, step: Rows, given: list[_Held]) -> _Held:
        call, name = _Call(step, [each.example for each in given]), _call_of(step)[0]
        example = step.run(NO_GRAPHS, *(each.clone() for each in call.examples))
        if name == "reshaped":
            return given[0]._replace(example=example)
        if name == "accumulated" and self._is_zero(given[0].gate):
            return given[1]
        ends = {each.end for each in given}
        if ends != {None} or self.circuit.on_arcs[given[0].gate]:
            self.circuit.computes_on_nodes = False
        # What reads one end alone is computed once for each node.
        end = ends.pop() if len(ends) == 1 else None
        inputs = tuple(each.gate if end else self._on_arcs(each) for each in given)
        gate = self._gate(step, inputs, call, example)
        place = self.circuit.add(gate)
        self._keep_zeros |= (
            {place}
            if name in ("to", "sqrt") or (name in _MOVING and isinstance(gate, gates.Affine))
            else set()
        )
        return _Held(place, example, end)

    def _gate(
        self, step: Rows, inputs: tuple[int, ...], call: "_Call", example: Tensor
    ) -> gates.Gate:
        (name, arguments, keywords), width = _call_of(step), _width(example)
        add, each = self.circuit.add, (inputs, width)
        settings = [item for item in arguments if not isinstance(item, Value)]
        whole = tuple(at for at, x in enumerate(call.examples) if not x.is_floating_point())
        if len(whole) == len(inputs) and (name in _LOOK_UPS or not example.is_floating_point()):
            # In the module's own types, to which PyTorch may round a whole number.
            return gates.Monotone(*each, _Call(step, call.examples, own_types=True), 0, exact=whole)
        if name == "eq" and len(inputs) == 1 and str(settings) == "[inf]":  # As in GCN's norm.
            return gates.Monotone(*each, call, 0)
        if not example.is_floating_point() or keywords & {"rounding_mode", "dtype"}:
            return gates.Unbounded(*each, call)
        if not all(map(_fits_float32, settings)):
            return gates.Unbounded(*each, call)
        if name == "relu":
            return gates.Relu(*each)
        if name == "leaky_relu" and 0 <= (slope := float([*settings, 0.01][0])) <= 1:
            return gates.Relu(*each, slope)
        alone = len(inputs) == 1
        divides = name in _DIVIDING and not keywords and isinstance(arguments[0], Value)
        if name in _MOVING or name in _ADDING or (alone and (name in _SCALING or divides)):  # noqa: SIM102
            if affine := _affine(step, inputs, call, width):
                return affine
        if name in ("mul", "rmul", "matmul") and len(inputs) == 2 and not whole:
            terms = call.examples[0].shape[-1] if name == "matmul" else 0
            return gates.Product(*each, call, terms + 2)
        if name == "exp_of_difference" and call.examples[0].shape == call.examples[1].shape:
            difference = self.circuit.sum([(1, inputs[0]), (-1, inputs[1])])
            return gates.Monotone((difference,), width, _exp, *_MONOTONE["exp"])
        if name == "share" and call.examples[0].shape == call.examples[1].shape:
            total = self.circuit.sum([(1, inputs[1])], np.full(width, steps.LEAST_TOTAL))
            return gates.Monotone((inputs[0], total), width, _divide, *_MONOTONE["div"])
        if name == "normalize" and call.examples[0].ndim == 2 and settings[0] in (1, 2):
            power, least = float(settings[0]), float(settings[2])
            terms = add(gates.Monotone(*each, partial(_power, power, 0), 4))
            total = self.circuit.linear(terms, np.ones((width, 1)))
            norm = add(gates.Monotone((total,), 1, partial(_power, 1 / power, least), 8))
            return gates.Monotone((inputs[0], norm), width, _divide, *_MONOTONE["div"])
        if name in _MONOTONE and _has_usual_settings(name, arguments, keywords):
            divisors = inputs[-1:] if name in _DIVIDING and not keywords else inputs
            signed = name in _POLES and not all(map(self._is_never_minus_zero, divisors))
            return gates.Monotone(*each, call, *_MONOTONE[name], exact=whole, signed_zeros=signed)
        if name in _LIPSCHITZ:
            return gates.Lipschitz(*each, call, _LIPSCHITZ[name], _LIPSCHITZ_ERROR)
        return gates.Unbounded(*each, call)

    def _is_zero(self, place: int) -> bool:
        if isinstance(gate := self.circuit.gates[place], gates.Pool):
            return self._is_zero(gate.inputs[0])
        return isinstance(gate, gates.Constant) and not gate.row.view(np.int64).any()

    def _is_never_minus_zero(self, place: int) -> bool:
        """As a degree is not: a sum starts at +0."""
        if isinstance(gate := self.circuit.gates[place], gates.Scatter | gates.Aggregate):
            return gate.how == "sum"
        return place in self._keep_zeros and all(map(self._is_never_minus_zero, gate.inputs))


def _fits_float32(setting: Any) -> bool:
    """Whether a number keeps its digits when PyTorch makes a float32 of it."""
    if isinstance(setting, Tensor) and not setting.ndim and setting.dtype == torch.float64:
        setting = float(setting)
    return (
        not isinstance(setting, int | float)
        or not 0 < abs(setting) < math.inf
        or 1e-37 < abs(setting) < 1e37
    )


def _has_usual_settings(name: str, arguments: tuple[Any, ...], keywords: set[str]) -> bool:
    """Those for which its error in the table holds."""
    if name not in ("elu", "celu", "softplus", "pow"):
        return True
    x, *settings = arguments
    if not isinstance(x, Value) or not all(type(each) in (int, float) for each in settings):
        return False
    if name == "pow":  # The exponent must be exact in float32.
        return float(2 * settings[0]).is_integer()
    return settings in ([], [1], [1, 20]) and "threshold" not in keywords


def _affine(step: Rows, inputs: tuple[int, ...], call: "_Call", width: int) -> gates.Gate | None:
    """Its matrices are its answers to unit vectors."""
    name, arguments, _ = _call_of(step)
    widths = [_width(example) for example in call.examples]
    moves = name in _MOVING and all(each.dtype == torch.float32 for each in call.examples)
    # Whole numbers and a Python float would give a float32.
    call = _Call(step, [each.double() for each in call.examples])
    bias = call(*(np.zeros((1, each)) for each in widths))[0]
    matrices: list[Features] = []
    if name == "linear" and call.examples[0].ndim == 2:
        matrices.append(np.ascontiguousarray(_array(arguments[1]).T))
    elif sum(widths) * max(width, *widths) > _MOST_PROBED:
        return None
    for place in range(len(matrices), len(widths)):
        rows = [np.zeros((widths[place], each)) for each in widths]
        np.fill_diagonal(rows[place], _PROBE)
        matrix = (call(*rows) - bias) / _PROBE
        matrices.append(
            sparse.csr_array(matrix)
            if matrix.size > 1 << 12 and np.count_nonzero(matrix) < matrix.size / 8
            else matrix
        )
    size = abs(bias)
    if name == "batch_norm":  # The mean's part of the bias may cancel the rest.
        # PyTorch forms the slope first, and in float32.
        if not all(map(_fits_float32, matrices[0].diagonal().tolist())):
            return None
        shift = arguments[4] if arguments[4] is not None else torch.zeros(1)
        shape = call.examples[0].shape[1:]
        size = (
            size + 2 * abs(_array(shift.reshape(-1, *[1] * (len(shape) - 1)).expand(shape))).ravel()
        )
    if not all(
        np.isfinite(each.data if is_sparse(each) else each).all() for each in (bias, *matrices)
    ):
        return None
    roundings = 0 if moves else _ROUNDINGS
    return gates.Affine(inputs, width, tuple(matrices), bias, size, roundings)


def _call_of(step: Rows) -> tuple[str, tuple[Any, ...], set[str]]:
    """The name of the function that a step wraps, its arguments, and those that go by name."""
    function, arguments, keywords = step.function, step.arguments, set()
    if function.__name__ == "_part":
        function, arguments = steps.with_keywords, arguments[1:]
    if function is steps.with_keywords:
        function, keywords, arguments = arguments[0], set(arguments[1]), arguments[2:]
    return function.__name__.strip("_"), arguments, keywords


class _Call:
    """A step in float64, on flat rows."""

    def __init__(self, step: Rows, examples: list[Tensor], *, own_types: bool = False) -> None:
        self.examples = examples
        self._step = (
            step if own_types else Rows(step.function, tuple(map(_doubled, step.arguments)))
        )

    def __call__(self, *rows: Array) -> Array:
        given = [
            torch.tensor(each, dtype=_doubled(like.dtype)).reshape(len(each), *like.shape[1:])
            for each, like in zip(rows, self.examples, strict=True)
        ]
        with torch.inference_mode():
            found = self._step.run(NO_GRAPHS, *given)
        return _array(found).reshape(len(found), _width(found))


def _doubled(item: Any) -> Any:
    if isinstance(item, Tensor) and item.is_floating_point():
        return item.double()
    return torch.float64 if item is torch.float32 else item


def _array(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.detach().double().numpy()).reshape(tensor.shape)


def _width(example: Tensor) -> int:
    return math.prod(example.shape[1:])


@np.errstate(all="ignore")
def _exp(x: Array) -> Array:
    return np.asarray(np.exp(x))


@np.errstate(all="ignore")
def _divide(x: Array, by: Array) -> Array:
    return np.asarray(x / by)


def _power(exponent: float, least: float, x: Array) -> Array:
    return np.asarray(np.maximum(abs(x) ** exponent, least))


def _node_data(inputs: Inputs, nodes: Nodes) -> Mapping[str, Features]:
    """As the module gets it. Sparse features stay sparse."""
    stays = inputs.x_is_features and is_sparse(nodes.features)
    data: dict[str, Features] = {"x": nodes.features.astype(np.float32)} if stays else {}  # type: ignore[union-attr]
    others = inputs.node_data(nodes._with_features(None) if stays else nodes)
    return {name: inputs.tensor(rows).numpy() for name, rows in others.items()} | data


def _edge_data(inputs: Inputs, graph: Graph) -> Array:
    rows = inputs.edge_data(unperturbed(graph), np.empty(0), np.arange(len(graph.edges)))[1]
    assert rows is not None
    return _array(rows).reshape(len(rows), _width(rows))
