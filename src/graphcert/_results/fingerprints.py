"""Digests that tell whether data, a model or a noise is still the one that a run began with."""

import hashlib
import io
import logging
import os
import random
import sysconfig
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise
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


def data_fingerprint(graphs: Iterable[Graph]) -> str:
    """Covers each graph's edges, node data, label and name, and the order of the graphs."""
    return _hash(_Walk().digest(graph) for graph in graphs).hex()


def model_fingerprint(model: Model) -> str:
    """The model's own fingerprint, or else a digest of the code and values that it can reach.

    It cannot see into files, services or installed libraries that the model calls.
    """
    return model._fingerprint() or _Walk().digest(model).hex()


def rules_fingerprint(noise: Noise) -> str | None:
    """Covers the rules that are Python functions, which a file records by name alone."""
    leaves = (rule for region in noise.regions for rule in region.pairs.leaves())
    functions = [rule.function for rule in leaves if hasattr(rule, "function")]
    return _Walk().digest(functions).hex() if functions else None


class _Walk:
    """Digests by value, so that another process gets the same. Pickles would differ with the order
    of sets, with file names and with which strings happen to be shared."""

    def __init__(self) -> None:
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any, depth: int = 0) -> bytes:
        if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
            value = value.item()
        if value is None or type(value) in (bool, int, float, complex, str):
            return _hash([repr(value).encode(errors="backslashreplace")])
        if isinstance(value, bytes | bytearray):
            return _hash([b"bytes", bytes(value)])
        if id(value) not in self._seen:
            kind = type(value).__name__.encode()
            self._seen[id(value)] = value, kind  # What a cycle finds.
            if isinstance(value, set | frozenset):
                parts = sorted(self.digest(item, depth + 1) for item in value)
            else:
                parts = [self.digest(part, depth + 1) for part in _readable(value, depth)]
            self._seen[id(value)] = value, _hash([kind, *parts])
        return self._seen[id(value)][1]


def _hash(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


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
        about = [value.directed, value.y, value.name, value.anchored]
        return [value.num_nodes, value.edges, value.edge_features, *nodes, *about]
    if isinstance(value, Function):
        return [value.function]
    if isinstance(value, Model) and (own := value._fingerprint()):
        return [own]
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
        return [(tensor.double() if tensor.is_floating_point() else tensor).numpy()]
    if hasattr(type(value), "state_dict") and hasattr(type(value), "modules"):  # A torch module.
        return [repr(value).split(" at 0x")[0], value.state_dict(), *map(_layer, value.modules())]
    if isinstance(value, staticmethod | classmethod) or hasattr(type(value), "cache_info"):
        return [value.__wrapped__]
    return [type(value), *_state(value)]


def _order(key: object) -> str:
    return repr(key) if isinstance(key, str | int | float | tuple | bytes) else ""


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.names:  # The padding between fields is arbitrary.
        return [array[name] for name in array.dtype.names]
    if array.dtype.kind in "OT":
        return [array.shape, array.tolist()]
    return [array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).digest()]


def _layer(layer: Any) -> list[Any]:
    settings = {
        name: value
        for name, value in vars(layer).items()
        if name != "training" and name[0] != "_" and isinstance(value, int | float | str)
    }
    return [type(layer), settings]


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
        members = vars(base)
        methods = [member for member in members.values() if isinstance(member, FunctionType)]
        # "<string>" marks the methods that dataclasses generate, for libraries too.
        files = {method.__code__.co_filename for method in methods} - {"<string>"}
        if base.__module__ == "__main__" or not all(map(_is_installed, files)):
            yield {k: v for k, v in members.items() if not k.startswith("__") or callable(v)}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _among(namespace: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace and name[:2] != "__"}


def _is_installed(file: str | None) -> bool:
    return (
        file is None
        or file.startswith(_LIBRARIES)
        or "site-packages" in file
        or "dist-packages" in file
    )
