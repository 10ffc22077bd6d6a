"""What can be told of a user's module without running it, and how it is left as it was found."""

import random
import re
import threading
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, product
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

from graphcert._errors import GraphCertError
from graphcert.models._digest import is_users_class, script_constants

_PLAIN = (bool, int, float, str, type(None))
_TORCH_OWN = frozenset(vars(Module()))
# How far into an attribute state is looked for.
DEPTH = 4
_AGGREGATIONS = "torch_geometric.nn.aggr."
_PADDING = [_AGGREGATIONS + name for name in ("lstm", "gru", "lcm", "patch_transformer")]
_SEQUENCES = _PADDING + [_AGGREGATIONS + name for name in ("sort", "mlp", "set_transformer")]

# Held while a module is altered, as tracing does, and while its make-up is read.
exclusive = threading.RLock()


def unsound_layers(module: Module, batched: bool) -> list[str]:
    problems = []
    for name, layer in module.named_modules():
        where = _where(name, layer)
        if getattr(layer, "cached", None) is True:
            problems.append(
                f"{where} has cached=True: it reuses the first graph that it saw, so it would "
                "ignore the noise and look perfectly robust. Build it with cached=False."
            )
        elif any(k.startswith("_cached") and v is not None for k, v in vars(layer).items()):
            problems.append(
                f"{where} still holds a cached graph, which it would use in place of the samples. "
                "Load its weights into a fresh module with cached=False."
            )
        elif is_exported(layer) and any(map(_trains, cast(Any, layer).graph.nodes)):
            problems.append(
                f"{where} was exported in training mode, which it cannot leave: its dropout or "
                "batch normalisation still trains. Call eval() before torch.export.export."
            )
    return problems + (batch_statistics(module) if batched else [])


def _trains(node: Any) -> bool:
    """Whether that operation of an exported graph would do otherwise in eval mode."""
    names = [each.name for each in getattr(getattr(node.target, "_schema", None), "arguments", ())]
    given = dict(zip(names, node.args, strict=False)) | node.kwargs
    drops = given.get("train") and (given.get("p") or given.get("dropout"))
    return bool(drops or (given.get("training") and given.get("running_mean") is not None))


def is_frozen(layer: Module) -> bool:
    """By `torch.jit.freeze`, which makes constants of the weights and of the mode."""
    return isinstance(layer, torch.jit.ScriptModule) and not layer._c.hasattr("training")


def is_exported(layer: Module) -> bool:
    """By `torch.export`, which puts a `train` in place that raises."""
    return isinstance(layer, torch.fx.GraphModule) and "train" in vars(layer)


@contextmanager
def in_mode(module: Module, *, training: bool) -> Iterator[None]:
    """Frozen and exported parts keep the mode that they were made in."""
    fixed = [layer for layer in module.modules() if is_frozen(layer) or is_exported(layer)]
    modes = [(layer, layer.training) for layer in module.modules() if not is_frozen(layer)]
    try:
        with ExitStack() as stack:
            for own, name in product(map(vars, fixed), ("train", "eval")):
                if name in own:
                    stack.callback(own.__setitem__, name, own[name])
                stack.callback(own.pop, name)
                own[name] = lambda *_: None
            module.train() if training else module.eval()
        yield
    finally:
        for layer, mode in modes:
            layer.training = mode


def batch_statistics(module: Module) -> list[str]:
    return [
        f"{_where(name, layer)} has track_running_stats=False, so even in eval mode each sample's "
        "answer depends on its batch mates. Train it with track_running_stats=True."
        for name, layer in module.named_modules()
        if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm) and layer.running_mean is None
    ]


def _where(name: str, layer: Module) -> str:
    return f"{type(layer).__name__} {name!r}" if name else type(layer).__name__


def input_width(module: Module) -> int | None:
    """The number of node features that the first layer takes, if it says."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.Embedding):
            return None
        width = getattr(layer, "in_channels", getattr(layer, "in_features", None))
        if isinstance(width, int):
            return width if width > 0 else None
    return None


def float_type(module: Module) -> torch.dtype:
    frozen = (script_constants(layer).values() for layer in module.modules() if is_frozen(layer))
    constants = (each for values in frozen for each in values if getattr(each, "ndim", 0))
    floats = (each for each in chain(module.parameters(), constants) if each.is_floating_point())
    return next((each.dtype for each in floats), torch.get_default_dtype())


@dataclass
class Loan:
    device: torch.device
    borrowers: int = 0
    restore: ExitStack = field(default_factory=ExitStack)
    # Whether it was seen to cache nothing. Finding that out would disturb other calls.
    checked: bool = False


_loans: dict[int, Loan] = {}


@contextmanager
def borrowed(module: Module, device: torch.device) -> Iterator[Loan]:
    """Calls may overlap: the first prepares the module, and the last restores it."""
    with exclusive:
        loan = _loans.get(id(module)) or Loan(device)
        if loan.device != device:
            raise GraphCertError(
                f"Another call is running this module on {loan.device}. Use that device, or a copy."
            )
        if not loan.borrowers:
            loan.restore.enter_context(_prepared(module, device))
            _loans[id(module)] = loan
        loan.borrowers += 1
    try:
        yield loan
    finally:
        with exclusive:
            loan.borrowers -= 1
            if not loan.borrowers:
                _loans.pop(id(module)).restore.close()


@contextmanager
def _prepared(module: Module, device: torch.device) -> Iterator[None]:
    """The module in eval mode on the device; afterwards its modes, devices and buffers as before.

    Lazy layers keep the weights that their first call gave them.
    """
    ready = [layer for layer in module.modules() if not has_lazy_weights(layer)]
    attributes = [(layer, _data_attributes(layer), dict(layer._buffers)) for layer in ready]
    contents = [(b, b.clone()) for b in module.buffers() if not is_lazy(b)]
    homes = [(parameter, parameter.device) for parameter in module.parameters()]
    try:
        with in_mode(module, training=False):
            if any(tensor.device != device for tensor in (*module.parameters(), *module.buffers())):
                module.to(device)
            yield
    finally:
        for parameter, home in homes:
            if parameter.device != home:
                parameter.data = parameter.data.to(home)
                if parameter.grad is not None:
                    parameter.grad.data = parameter.grad.data.to(home)
        for layer, before, buffers in attributes:
            for key in _data_attributes(layer).keys() - before.keys():
                del vars(layer)[key]
            vars(layer).update(before)
            for key, buffer in buffers.items():
                layer._buffers[key] = buffer
        with torch.no_grad():
            for buffer, content in contents:
                if not buffer.is_sparse and not torch.equal(buffer, content):
                    buffer.copy_(content)


def has_lazy_weights(layer: Module) -> bool:
    return any(map(is_lazy, [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]))


def _data_attributes(layer: Module) -> dict[str, Any]:
    return {
        key: value
        for key, value in vars(layer).items()
        if key not in _TORCH_OWN and isinstance(value, (Tensor, *_PLAIN))
    }


class Snapshot:
    """Tells whether a call has left a trace in the module, or has drawn random numbers.

    With `attribute`, it looks at that one alone, and at no layer within.
    """

    def __init__(self, module: Module, attribute: str | None = None) -> None:
        self._module, self._attribute = module, attribute
        self._held: list[Any] = []  # So that no id is used again.
        self._state, self._generators = self._describe(), _generators()

    def module_changed(self) -> bool:
        return bool(self._describe() != self._state)

    def drew_numbers(self) -> bool:
        return bool(_generators() != self._generators)

    def _describe(self) -> Any:
        with exclusive:
            if (name := self._attribute) is not None:
                own = attributes(self._module)
                return name in own, self._summary(own.get(name), DEPTH)
            return [
                (key, self._summary(value, DEPTH))
                for layer in self._module.modules()
                for key, value in {**attributes(layer), **layer._parameters}.items()
            ]

    def _summary(self, value: Any, depth: int) -> Any:
        self._held.append(value)
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, np.ndarray) and value.flags.writeable:
            return id(value), hash(value.tobytes())
        if isinstance(value, Tensor):
            return id(value), version(value)
        if isinstance(value, np.random.Generator):
            return repr(value.bit_generator.state)
        if isinstance(value, np.random.RandomState):
            return _legacy_state(value.get_state())
        if isinstance(value, random.Random):
            return value.getstate()
        if depth and (inner := contents(value)) is not None:
            items = _items_of(inner)
            return [x if isinstance(x, _PLAIN) else self._summary(x, depth - 1) for x in items]
        return id(value)


def version(tensor: Tensor) -> int:
    """It rises with each change in place."""
    return 0 if is_lazy(tensor) or tensor.is_inference() else int(tensor._version)


def attributes(layer: Module) -> dict[str, Any]:
    """With its buffers, and the containers that its class holds for all instances."""
    classes = filter(is_users_class, reversed(type(layer).__mro__))
    shared = {k: v for kind in classes for k, v in vars(kind).items() if not k.startswith("__")}
    shared = {key: value for key, value in shared.items() if isinstance(value, list | dict | set)}
    own = {key: value for key, value in list(vars(layer).items()) if key not in _TORCH_OWN}
    return {**shared, **own, **layer._buffers}


def contents(value: Any) -> Any:
    """Of a container, or of an object that may hold a user's data."""
    if isinstance(value, list | tuple | set | dict | deque):
        return None if hasattr(type(value), "nnz") else value  # SciPy's dok_matrix is a dict.
    return getattr(value, "__dict__", None) if _has_contents(value.__class__) else None


@lru_cache(1024)
def _has_contents(kind: type) -> bool:
    if issubclass(kind, Module | Tensor):
        return False
    is_pygs = kind.__module__.startswith("torch_geometric.data.")
    return is_pygs or issubclass(kind, SimpleNamespace | Namespace) or is_users_class(kind)


def within(value: Any, depth: int) -> Iterator[Any]:
    yield value
    if depth and (inner := contents(value)) is not None:
        for item in _items_of(inner):
            yield from (item,) if isinstance(item, _PLAIN) else within(item, depth - 1)


def _items_of(inner: Any) -> list[Any]:
    return list(inner.values() if isinstance(inner, dict) else inner)


def _legacy_state(state: Any) -> Any:
    return state[1].tobytes(), state[2:]


def _generators() -> Any:
    numpy_state = _legacy_state(np.random.get_state())  # noqa: NPY002
    return random.getstate(), numpy_state, torch.get_rng_state().numpy().tobytes()


def selects_nodes(module: Module) -> bool:
    """Whether a layer keeps the nodes of highest score, so that rounding can decide which."""
    scripts = (a for a in module.modules() if isinstance(a, torch.jit.ScriptModule))
    if any(re.search(r"torch\.(sort|argsort|topk)\(", getattr(a, "code", "")) for a in scripts):
        return True
    return _has_layer_from(module, "torch_geometric.nn.pool.", "torch_geometric.nn.aggr.sort")


def pads_to_longest(module: Module) -> bool:
    """Whether an aggregation also reads the padding, up to the longest sequence in the call."""
    return _has_layer_from(module, *_PADDING)


def needs_arcs_by_target(module: Module) -> bool:
    """Whether a layer takes the messages to a node as a sequence."""
    inwards = (a for a in module.modules() if getattr(a, "flow", None) == "source_to_target")
    return any(_has_layer_from(layer, *_SEQUENCES) for layer in inwards)


def has_dense_layers(module: Module) -> bool:
    """PyG's own, which take a stack of matrices and normalise them themselves."""
    return _has_layer_from(module, "torch_geometric.nn.dense.dense_")


def _has_layer_from(module: Module, *homes: str) -> bool:
    kinds = (kind for layer in module.modules() for kind in type(layer).__mro__)
    return any(kind.__module__.startswith(homes) for kind in kinds)
