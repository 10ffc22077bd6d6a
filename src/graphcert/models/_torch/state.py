"""Finds state that one call of a module stores and a later call reads, such as a cached graph."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.pyg import is_pyg_data
from graphcert._noise.samples import Samples
from graphcert.models._digest import is_users_class
from graphcert.models._torch.inspection import (
    DEPTH,
    Snapshot,
    attributes,
    contents,
    has_lazy_weights,
    items_of,
)
from graphcert.models._torch.ordinary import Forward, path_on, repeated

_ABSENT = object()


class State:
    """All that a module holds beside its weights, so that it can be put back."""

    def __init__(self, module: Module) -> None:
        self._layers = [(n, a) for n, a in module.named_modules() if not has_lazy_weights(a)]
        self._holders: dict[int, tuple[Any, Any]] = {}
        for _, layer in self._layers:
            self._holders[id(layer)] = vars(layer), dict(vars(layer))
        self._values = {(name, id(value)): value for name, value in self._walk()}
        for value in self._values.values():
            if (inner := contents(value)) is not None and not isinstance(inner, tuple):
                self._holders[id(value)] = inner, copy.copy(inner)
        tensors = (value for value in self._values.values() if isinstance(value, Tensor))
        self._tensors = {
            id(each): (each, _version(each), each.detach().clone()) for each in tensors
        }

    def _walk(self) -> Iterator[tuple[str, Any]]:
        for prefix, layer in self._layers:
            yield "_buffers", layer._buffers
            for key, value in attributes(layer).items():
                name = f"{prefix}.{key}" if prefix else key
                yield from ((name, each) for each in _within(value, DEPTH))

    def written(self) -> list[tuple[str, Any]]:
        """The values that are new or were changed, each with the attribute that holds it."""
        return [(name, value) for name, value in self._walk() if self._is_new(name, value)]

    def _is_new(self, name: str, value: Any) -> bool:
        if (kept := self._tensors.get(id(value))) is not None:
            return _version(value) != kept[1]
        return (name, id(value)) not in self._values

    def restore(self) -> None:
        for holder, before in self._holders.values():
            if isinstance(holder, dict):
                for key in holder.keys() - before.keys():
                    del holder[key]
                holder.update(before)
            else:
                holder.clear()
                holder.update(before) if isinstance(holder, set) else holder.extend(before)
        for key, (tensor, version, content) in self._tensors.items():
            if _version(tensor) != version:
                with torch.no_grad():
                    tensor.resize_as_(content).copy_(content)
                self._tensors[key] = tensor, _version(tensor), content

    def emptied(self) -> Iterator[None]:
        """Each time, one attribute is as it would be before a first call: training may have filled
        a cache, which is empty again wherever the weights are loaded."""
        for _, layer in self._layers:
            if not is_users_class(type(layer)):
                continue
            self.restore()
            for key, value in attributes(layer).items():
                holder = layer._buffers if key in layer._buffers else vars(layer)
                for blank in _blanks(value) if any(map(_is_data, _within(value, DEPTH))) else ():
                    self.restore()
                    holder[key] = blank
                    if blank is _ABSENT:
                        del holder[key]
                    yield


def cached_state(state: State, forward: Forward, probes: Sequence[Samples]) -> str | None:
    """The problem, if there is one. `state` is from before the first call, and is left so."""
    module, first = forward.module, repeated(probes[0], 1)
    try:
        state.restore()
        found = _read_later(forward, first, probes)
        for _ in state.emptied():
            found = found or _read_later(forward, first, probes)
    finally:
        state.restore()
    return found and (
        f"{type(module).__name__} stores {found!r} in one call and reads it in later ones, so it "
        "would answer by the first graph that it met, and otherwise in deployment. Compute it in "
        "every call; or, if no graph affects it, in __init__. If it is only logged, do that only "
        "while self.training."
    )


def _read_later(forward: Forward, first: Samples, probes: Sequence[Samples]) -> str | None:
    """From the state that the module has now."""
    state, snapshot = State(forward.module), Snapshot(forward.module)
    if _answer(forward, first) is None or not snapshot.module_changed():
        return None
    written = state.written()
    for name in dict.fromkeys(name for name, value in written if isinstance(value, Tensor)):
        state.restore()
        _answer(forward, first)
        left = [v for own, v in state.written() if own == name and isinstance(v, Tensor)]
        with suppress(GraphCertError):
            if not forward.followed(first, left)[1].reads_marked:
                continue
        return name
    if snapshot.drew_numbers():
        return None
    # Plain numbers leave no trail. The first two have the same size, which may key a cache.
    graphs = [path_on(first), path_on(first, star=True), repeated(probes[-1], 1)]
    for earlier, later in product((first, graphs[0]), graphs):
        state.restore()
        fresh = _answer(forward, later)
        state.restore()
        _answer(forward, earlier)
        after = _answer(forward, later)
        if fresh is not None and (after is None or not _same(fresh, after)):
            return written[0][0] if written else "state"
    return None


def _answer(forward: Forward, samples: Samples) -> Tensor | None:
    try:
        return forward.output(samples)
    except GraphCertError:
        return None


def _same(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and torch.equal(first.nan_to_num(), second.nan_to_num())


def _within(value: Any, depth: int) -> Iterator[Any]:
    yield value
    if depth and (inner := contents(value)) is not None:
        earlier, last = items_of(inner)
        yield from earlier
        for item in last:
            yield from _within(item, depth - 1)


def _is_data(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray | float) or hasattr(value, "nnz")


def _blanks(value: Any) -> list[Any]:
    if isinstance(value, list | dict):
        (empty := copy.copy(value)).clear()
        slots = dict.fromkeys(value) if isinstance(value, dict) else [None] * len(value)
        return [None, _ABSENT, empty, slots]
    if is_pyg_data(value):
        empty = import_extra("torch_geometric.data", "torch").Data()
    elif isinstance(inner := contents(value), dict):
        held = [key for key, each in inner.items() if any(map(_is_data, _within(each, 1)))]
        vars(empty := copy.copy(value)).update(dict.fromkeys(held))
    else:
        return [None, _ABSENT]
    return [None, _ABSENT, empty]


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)
