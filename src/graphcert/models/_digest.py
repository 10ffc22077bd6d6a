"""A digest of any value, with the code and the data that it can reach.

Graphs, data sets, noises and models count by their explicit state, so that their private names
are free to change. Anything else counts by what pickle would store.
"""

import hashlib
import io
import logging
import os
import random
import re
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from inspect import get_annotations, unwrap
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np

from graphcert import _migrations
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import is_sparse, sparse_parts
from graphcert._noise.noise import Noise
from graphcert._threats import toml
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Rule
from graphcert._threats.regions import AnyRegion
from graphcert.models._model import Function, Model

_MOST_DEPTH = 60
_LIBRARIES = (
    sysconfig.get_path("stdlib") + os.sep,
    f"{Path(__file__).parents[1]}{os.sep}",
    "<frozen",
)
# Their state changes by itself, and says nothing of which model this is.
_VOLATILE = (
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    io.IOBase,
    logging.Logger,
    threading.Thread,
    threading.Event,
)
# A torch module's mode, its caches, and what is read by other means.
_NOT_SETTINGS = {"training", "inspector", "_caller_module", "_parameters", "_buffers", "_modules"}
# What libraries keep in a layer while they train or trace it. No checkpoint holds it.
_RUN_TIME = {
    "LightningModule": """_trainer _fabric _fabric_optimizers _device _device_mesh _compiler_ctx
        _current_fx_name _metric_attributes _param_requires_grad_state _strict_loading
        _example_input_array _hparams_initial _hparams_name _log_hyperparams""",
    "Metric": "_device _update_count _computed _forward_cache _cache _is_synced _to_sync",
    "MetricCollection": "_groups _groups_checked _state_is_copy",
    "GraphModule": "_graph meta shape_env range_constraints _lineno_map _prologue_start",
}
_THEIR_HOMES = ("lightning", "pytorch_lightning", "torchmetrics", "torch")
# TorchScript numbers the classes that it compiles.
_MANGLED = re.compile(r"___torch_mangle_\d+\.")
_AS_EARLIER = ContextVar("as_earlier", default=False)


@contextmanager
def as_earlier_releases() -> Iterator[None]:
    """Within it, digests are those that earlier releases stored."""
    token = _AS_EARLIER.set(True)
    try:
        yield
    finally:
        _AS_EARLIER.reset(token)


class Digester:
    """Digests by value, so that another process gets the same. Pickles would differ with the order
    of sets, with file names and with which strings happen to be shared."""

    def __init__(self) -> None:
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any, depth: int = 0) -> bytes:
        if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
            value = value.item()
        if value is None or type(value) in (bool, int, float, complex, str):
            return combined([repr(value).encode(errors="backslashreplace")])
        if isinstance(value, bytes | bytearray):
            return combined([b"bytes", bytes(value)])
        if id(value) not in self._seen:
            shown = _description(value)
            kind = type(shown).__name__.encode()
            self._seen[id(value)] = value, kind  # What a cycle finds.
            if isinstance(value, set | frozenset):
                parts = sorted(self.digest(item, depth + 1) for item in value)
            else:
                parts = [self.digest(part, depth + 1) for part in _readable(shown, depth)]
            self._seen[id(value)] = value, combined([kind, *parts])
        return self._seen[id(value)][1]


def combined(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


def _description(value: Any) -> Any:
    """A data set as its graphs; a noise, a region or a rule as a run stores it, with its code. A
    user's subclass may hold more, and so stays as it is, like any other value."""
    if not isinstance(value, Dataset | Noise | Rule | AnyRegion) or not _is_ours(type(value)):
        return value
    earlier = _AS_EARLIER.get()
    if type(value) is Dataset:
        described = "dataset", list(value), value.name, value.notes, value.splits
        return _migrations.old_dataset(value) if earlier else described
    if isinstance(value, Dataset):
        return value
    table: Any
    old: Callable[[Any, Iterator[Any]], object]
    if isinstance(value, Noise):
        table, old = [toml.spelling(region) for region in value.regions], _migrations.old_noise
    elif isinstance(value, Rule):
        table, old = value.spelling(), _migrations.old_rule
    else:
        table, old = toml.spelling(value), _migrations.old_region
    code = code_of_rules(value)
    return old(table, iter(code)) if earlier else ("noise", table, code)


def code_of_rules(value: Noise | AnyRegion | Rule) -> list[Any]:
    """What a file records by name alone: the rules that are Python functions, or a user's class."""
    if isinstance(value, Noise):
        return [code for region in value.regions for code in code_of_rules(region)]
    rule = value.pairs if isinstance(value, Region) else value
    leaves = rule.leaves() if isinstance(rule, Rule) else ()
    return [
        getattr(leaf, "function", leaf)
        for leaf in leaves
        if hasattr(leaf, "function") or not _is_ours(type(leaf))
    ]


def _readable(value: Any, depth: int) -> list[Any]:
    try:
        return [] if depth > _MOST_DEPTH or isinstance(value, _VOLATILE) else list(_parts(value))
    except Exception:  # A lock, a connection or the like: its type is all that can be known.
        return []


def _parts(value: Any) -> Iterable[Any]:
    """What decides how a value behaves."""
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict):
        return [set(value), *(value[key] for key in sorted(value, key=_order))]
    if isinstance(value, np.ndarray):
        return _array_parts(value)
    if isinstance(value, Graph):
        nodes = [value.node_ids, value.node_labels, value.node_features, dict(value.node_attrs)]
        about = [value.directed, value.y, value.name, Derived.DECLARED in value._origin.derived]
        about += value.nodes._form if any(value.nodes._form) else ()
        about += [] if value.node_y is None else [value.node_y]
        nodes[2] = sparse_parts(nodes[2]) if is_sparse(nodes[2]) else nodes[2]
        return [value.num_nodes, value.edges, value.edge_features, *nodes, *about]
    if isinstance(value, Function):
        return [value.function]
    if isinstance(value, Model):
        return [own] if (own := value.content_digest()) else _model_parts(value)
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, type):
        return _class_parts(value)
    if isinstance(value, property):
        return [value.fget]
    if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
        return [value.py_func]
    if hasattr(type(value), "detach") and hasattr(type(value), "to_dense"):  # A torch tensor.
        tensor = value.detach().cpu().to_dense()
        return [
            str(tensor.dtype),
            (tensor.double() if tensor.is_floating_point() else tensor).numpy(),
        ]
    if hasattr(type(value), "state_dict") and hasattr(type(value), "modules"):  # A torch module.
        return _layer_parts(value)
    if isinstance(value, staticmethod | classmethod) or hasattr(type(value), "cache_info"):
        return [value.__wrapped__]
    return [type(value), *_state(value)]


def _model_parts(model: Model) -> list[Any]:
    """What pickle would store, with `fingerprinted` in place of the private attributes that our
    classes annotate. Those that a user's subclass adds count as they are."""
    try:
        # How a model packs itself for other processes is no part of which model it is.
        _, arguments, state, *rest = cast(Any, object.__reduce_ex__(model, 4))
        explicit = model.fingerprinted()
    except Exception:
        return [type(model), vars(model)]
    if isinstance(state, dict) and explicit:
        ours = filter(_is_ours, type(model).__mro__)
        private = {name for kind in ours for name in get_annotations(kind) if name[0] == "_"}
        state = {name: state[name] for name in state.keys() - private} | explicit
    return [type(model), arguments, state, *rest]


def _order(key: object) -> str:
    return repr(key) if isinstance(key, str | int | float | tuple | bytes) else ""


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.names:  # The padding between fields is arbitrary.
        return [array[name] for name in array.dtype.names]
    if array.dtype.kind in "OT":
        return [array.shape, array.tolist()]
    return [array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).digest()]


def _layer_parts(layer: Any) -> Iterator[Any]:
    yield dict(layer.named_parameters(recurse=False))
    yield dict(layer.named_buffers(recurse=False))
    for child in layer._modules.items():
        yield from child
    if "_c" in vars(layer):  # TorchScript.
        yield _MANGLED.sub("", getattr(layer, "code", ""))
        if not _AS_EARLIER.get():
            yield from script_constants(layer).values()
            yield from _script_state(layer._c)
        return
    yield type(layer)
    for name, value in sorted((vars(layer) if _AS_EARLIER.get() else _lasting(layer)).items()):
        if name.startswith("_") and "_hook" in name:
            # Hooks are keyed by a counter of the process, and only those of `forward` matter.
            if value and name.endswith(("forward_hooks", "forward_pre_hooks")):
                yield name, list(value.values())
        elif name not in _NOT_SETTINGS:
            yield name, value


def _script_state(compiled: Any) -> Iterator[Any]:
    """The other methods of a TorchScript layer, and the attributes that its code reads."""
    import torch

    for name in sorted(compiled._method_names()):
        code, constants = compiled._get_method(name).code_with_constants
        yield name, _MANGLED.sub("", code), list(constants.values())
    listed = torch._C._jit_debug_module_iterators(compiled)  # type: ignore[attr-defined]
    for name, value in listed["named_attributes"]:
        if name not in _NOT_SETTINGS and not isinstance(value, torch._C.ScriptModule):
            yield name, value


def script_constants(layer: Any) -> dict[str, Any]:
    """The tensors inside TorchScript's code. A frozen module has its weights there."""
    return dict(layer.code_with_constants[1].const_mapping) if hasattr(layer, "code") else {}


def _lasting(layer: Any) -> dict[str, Any]:
    """Its attributes, without a library's run-time state, but for what that adds to the answers."""
    own = dict(vars(layer))
    kinds = {kind.__name__ for kind in type(layer).__mro__ if _has_run_time(kind)}
    if "GraphModule" in kinds:  # Its code holds these by name alone.
        own["called"] = [n.target for n in layer.graph.nodes if isinstance(n.target, FunctionType)]
    if "LightningModule" in kinds and _reached(layer) & {"trainer", "current_epoch", "global_step"}:
        own["progress"] = layer.current_epoch, layer.global_step
    passing = [name for kind in kinds for name in _RUN_TIME[kind].split()]
    if "Metric" in kinds:
        passing += [name for name, is_saved in layer._persistent.items() if not is_saved]
    return {name: value for name, value in own.items() if name not in passing}


def _has_run_time(kind: type) -> bool:
    return kind.__name__ in _RUN_TIME and kind.__module__.partition(".")[0] in _THEIR_HOMES


def _reached(layer: Any) -> set[str]:
    """The names in `forward`, and in the layer's own methods and properties that it names."""
    own = [vars(kind) for kind in takewhile(lambda k: not _has_run_time(k), type(layer).__mro__)]
    found, waiting = set[str](), {"forward"}
    while waiting:
        found.add(name := waiting.pop())
        for member in (members[name] for members in own if name in members):
            if isinstance(function := unwrap(getattr(member, "fget", member)), FunctionType):
                waiting |= set(_names(function.__code__)) - found
    return found


def _state(value: Any) -> list[Any]:
    """What pickle would store."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        return [vars(value)]
    if isinstance(reduced, str):
        return [reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]


def _function_parts(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # The variable is not assigned yet.
            yield None
    code = function.__code__
    yield from (code, function.__defaults__, function.__kwdefaults__)
    if _is_installed(code.co_filename):  # A library's globals hold caches and registries.
        return
    names = sorted(set(_names(code)))
    used = _among(function.__globals__, names)
    yield used
    for module in used.values():
        if isinstance(module, ModuleType) and not _is_installed(vars(module).get("__file__")):
            yield _among(vars(module), names)


def _class_parts(kind: type) -> Iterator[Any]:
    yield kind.__qualname__
    for base in kind.__mro__:
        # PyG writes generated methods into its classes as they are first used.
        if base.__module__.partition(".")[0] in ("torch", "torch_geometric"):
            continue
        members = vars(base)
        methods = [member for member in members.values() if isinstance(member, FunctionType)]
        # "<string>" marks the methods that dataclasses generate, for libraries too.
        files = {method.__code__.co_filename for method in methods} - {"<string>"}
        files = files or {getattr(sys.modules.get(base.__module__), "__file__", None) or "<frozen"}
        is_layer = hasattr(base, "named_modules")
        if is_layer or base.__module__ == "__main__" or not all(map(_is_installed, files)):
            yield {k: v for k, v in members.items() if not k.startswith("__") or callable(v)}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _among(namespace: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace and name[:2] != "__"}


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "graphcert"


def is_users_class(kind: type) -> bool:
    """Whether it comes from the user's own code, and not from a library."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ != "builtins" and (file is None or not _is_installed(file))


def _is_installed(file: str | None) -> bool:
    return (
        file is None
        or file.startswith(_LIBRARIES)
        or "site-packages" in file
        or "dist-packages" in file
    )
