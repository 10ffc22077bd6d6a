"""Finds state that one call of a module stores and a later call reads, such as a cached graph."""

import copy
import dis
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product
from operator import is_not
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
    version,
    within,
)
from graphcert.models._torch.ordinary import Forward, path_on, repeated


class State:
    """All that a module holds, so that it can be put back."""

    def __init__(self, module: Module) -> None:
        self._layers = [(n, a) for n, a in module.named_modules() if not has_lazy_weights(a)]
        self._holders: dict[int, tuple[Any, Any]] = {}
        for _, layer in self._layers:
            for own in (vars(layer), layer._modules, layer._parameters):
                if isinstance(own, dict):  # TorchScript has other kinds.
                    self._holders[id(own)] = own, dict(own)
        self._values = {(name, id(value)): value for name, value in self._walk()}
        for value in self._values.values():
            if (inner := contents(value)) is not None and not isinstance(inner, tuple):
                items = dict(inner) if isinstance(inner, dict) else list(inner)
                self._holders[id(value)] = inner, items
        tensors = (value for value in self._values.values() if isinstance(value, Tensor))
        self._tensors = {id(each): (each, version(each), each.detach().clone()) for each in tensors}
        arrays = (a for a in self._values.values() if isinstance(a, np.ndarray))
        self._arrays = {id(each): (each, each.copy()) for each in arrays if each.flags.writeable}
        weights = (w for _, layer in self._layers for w in layer.parameters(recurse=False))
        self._weights = [(w, w.data, w.data.clone()) for w in weights if w.layout == torch.strided]

    def _walk(self) -> Iterator[tuple[str, Any]]:
        for prefix, layer in self._layers:
            yield "_buffers", layer._buffers
            for key, value in attributes(layer).items():
                name = f"{prefix}.{key}" if prefix else key
                yield from ((name, each) for each in within(value, DEPTH))

    def written(self) -> list[tuple[str, Any]]:
        """The values that are new or were changed, each with the attribute that holds it."""
        return [(name, value) for name, value in self._walk() if self._is_new(name, value)]

    def _is_new(self, name: str, value: Any) -> bool:
        if (kept := self._tensors.get(id(value))) is not None:
            return version(value) != kept[1]
        if (array := self._arrays.get(id(value))) is not None:
            return bool(value.tobytes() != array[1].tobytes())
        return (name, id(value)) not in self._values

    def restore(self) -> None:
        for holder, before in self._holders.values():
            if isinstance(holder, dict):
                for key in holder.keys() - before.keys():
                    del holder[key]
                for key, value in before.items():
                    if key not in holder or holder[key] is not value:
                        holder[key] = value
            elif len(holder) != len(before) or any(map(is_not, holder, before)):
                holder.clear()
                holder.update(before) if isinstance(holder, set) else holder.extend(before)
        for key, (tensor, then, content) in self._tensors.items():
            if version(tensor) != then:
                with torch.no_grad():
                    tensor.resize_as_(content).copy_(content)
                self._tensors[key] = tensor, version(tensor), content
        for array, numbers in self._arrays.values():
            if array.tobytes() != numbers.tobytes():
                np.copyto(array, numbers)
        # A layer may set its weights from the first graph, and `.data` counts no versions.
        for weight, data, content in self._weights:
            if not torch.equal(weight, content):
                weight.data = data.copy_(content)

    def _users_attributes(self) -> list[tuple[Module, str, Any]]:
        layers = (layer for _, layer in self._layers if is_users_class(type(layer)))
        return [(layer, *each) for layer in layers for each in attributes(layer).items()]

    def left_by_calls(self) -> dict[str, list[Tensor]]:
        """By attribute. What is saved with the weights is the same in deployment."""
        found: dict[str, list[Tensor]] = {}
        for layer, key, value in self._users_attributes():
            if not _is_saved(layer, key) and (left := left_by_calls(layer, key, value)):
                found.setdefault(key, []).extend(left)
        return found

    def emptied(self, answers: Callable[[], bool]) -> Iterator[None]:
        """Each time, one attribute is blank, and such that a call fills it: training may have
        filled a cache, which is empty again wherever the weights are loaded."""
        self.restore()
        for layer, key, value in self._users_attributes():
            if holds_data(value):
                yield from self._emptied(layer, key, value, answers)

    def _emptied(
        self, layer: Module, key: str, value: Any, answers: Callable[[], bool]
    ) -> Iterator[None]:
        holder: dict[str, Any] = layer._buffers if key in layer._buffers else vars(layer)
        depth = 0
        if contents(value) is not None:
            # The parts of what no call reads, such as a history of losses, need no look.
            holder[key] = useless = object()
            depth = 0 if answers() and holder.get(key) is useless else DEPTH
            self.restore()
        # The first call may fill the blank, so the check proper gets a twin.
        for blank, twin in zip(blanks(value, depth), blanks(value, depth), strict=False):
            if _is_saved(layer, key) and isinstance(blank, Tensor):
                continue
            put(holder, key, blank)
            snapshot = Snapshot(layer, key)
            is_filled = answers() and snapshot.module_changed()
            self.restore()
            if is_filled:
                put(holder, key, twin)
                yield
                self.restore()


def cached_state(state: State, forward: Forward, probes: Sequence[Samples]) -> str | None:
    """The problem, if there is one. `state` is from before the first call, and is left so."""
    module, first = forward.module, repeated(probes[0], 1)
    try:
        state.restore()
        found = _read_later(state, forward, first, probes)
        emptied = state.emptied(lambda: _answer(forward, first) is not None)
        later = (_read_later(State(module), forward, first, probes) for _ in emptied)
        found = found or next(filter(None, later), None) or _read_as_left(state, forward, first)
    finally:
        state.restore()
    return found and (
        f"{type(module).__name__} stores {found!r} in one call and reads it in later ones, so it "
        "would answer by the first graph that it met, and otherwise in deployment. Compute it in "
        "every call; or, if no graph affects it, in __init__; or, if training learns it, "
        "keep it with register_buffer. If it is only logged, do that only while self.training."
    )


def _read_as_left(state: State, forward: Forward, first: Samples) -> str | None:
    """A cache that training has filled, and that a flag or a size keeps from being filled again."""
    state.restore()
    for name, left in state.left_by_calls().items():
        with suppress(GraphCertError):
            if forward.followed(first, left)[1].reads_marked:
                return name
        state.restore()
    return None


def _read_later(
    state: State, forward: Forward, first: Samples, probes: Sequence[Samples]
) -> str | None:
    """From the state that the module has now."""
    snapshot = Snapshot(forward.module)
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
    # Plain numbers leave no trail. A cache may be keyed by the number of nodes, or of edges too.
    alike = [path_on(first), path_on(first, star=True), path_on(first, step=2)]
    graphs = [*alike, repeated(probes[-1], 1)]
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


def _is_saved(layer: Module, key: str) -> bool:
    return key in layer._buffers and key not in layer._non_persistent_buffers_set


ABSENT = object()
# The most parts that are blanked one at a time, with names and without.
_MOST_NAMED, _MOST_OTHERS = 64, 4


def blanks(value: Any, depth: int) -> Iterator[Any]:
    """Nothing, an empty one, or a copy whose parts are so.

    Flags and numbers get no other value: that could run the user's set-up again, or a loop forever.
    """
    if holds_data(value):
        yield from (None, ABSENT)
        with suppress(Exception):  # What cannot be copied or changed is no cache.
            yield from _empty_ones(value, depth)


def _empty_ones(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, np.ndarray) and value.dtype == object:
        yield np.full_like(value, None)
    elif isinstance(value, Tensor | np.ndarray):
        if (value == 0).any():  # The slots of a table that are still free.
            yield torch.zeros_like(value) if isinstance(value, Tensor) else np.zeros_like(value)
    elif is_pyg_data(value):
        yield import_extra("torch_geometric.data", "torch").Data()
    elif isinstance(inner := contents(value), list | dict):
        if contents(empty := copy.copy(value)) is inner:  # An enum, for one, is its own copy.
            return
        if inner is value:
            empty.clear()
            yield empty
            yield dict.fromkeys(value) if isinstance(value, dict) else [None] * len(value)
        if depth:
            yield from _with_blank_parts(value, inner, depth - 1)


def _with_blank_parts(value: Any, inner: list[Any] | dict[Any, Any], depth: int) -> Iterator[Any]:
    keys = inner if isinstance(inner, dict) else range(len(inner))
    held = [key for key in keys if holds_data(inner[key])]
    most = _MOST_NAMED if all(isinstance(key, str) for key in held) else _MOST_OTHERS
    for group in [held, *([key] for key in held)] if 1 < len(held) <= most else [held]:
        for parts in zip(*(blanks(inner[key], depth) for key in group), strict=False):
            own = contents(changed := copy.copy(value))
            for key, part in reversed(list(zip(group, parts, strict=True))):
                put(own, key, part)
            yield changed


def put(holder: Any, key: Any, blank: Any) -> None:
    holder[key] = blank
    if blank is ABSENT:
        del holder[key]


def holds_data(value: Any) -> bool:
    return any(
        isinstance(each, Tensor | np.ndarray | float) or hasattr(type(each), "nnz")
        for each in within(value, DEPTH)
    )


def left_by_calls(layer: Any, key: str, value: Any) -> list[Tensor]:
    """The tensors in this attribute that the code of a call assigns, if only behind a flag."""
    names = _assigned(layer.__class__, "forward")
    parts = [value] if key in names else []
    for helper in within(value, DEPTH):
        if isinstance(inner := contents(helper), dict) and inner is not helper:
            own = names | _assigned(
                helper.__class__, "__call__", *_used(layer.__class__, "forward")
            )
            parts += [inner[name] for name in own & inner.keys()]
    return [each for part in parts for each in within(part, DEPTH) if isinstance(each, Tensor)]


@lru_cache(1024)
def _assigned(kind: type, *methods: str) -> frozenset[str]:
    """Not those that are made of themselves, as in `self.w = self.w.to(device)`."""
    names, loaded = set[str](), set[str]()
    for step in _steps(kind, methods):
        loaded.add(_loaded(step))
        if step.opname == "STORE_ATTR" and step.argval not in loaded:
            names.add(step.argval)
        if step.opname.startswith(("STORE", "POP", "RETURN")):  # A statement or a condition ends.
            loaded.clear()
    return frozenset(names)


@lru_cache(1024)
def _used(kind: type, method: str) -> frozenset[str]:
    return frozenset(filter(None, map(_loaded, _steps(kind, (method,)))))


def _steps(kind: type, methods: tuple[str, ...]) -> Iterator[dis.Instruction]:
    """Of these methods of a user's class, and of the others that they name."""
    classes = [vars(each) for each in kind.__mro__ if is_users_class(each)]
    waiting, seen = list(methods), {"", "__init__", *methods}
    while waiting:
        name = waiting.pop()
        for method in filter(inspect.isfunction, (own.get(name) for own in classes)):
            for step in dis.get_instructions(getattr(inspect.unwrap(method), "__code__", method)):
                yield step
                if (other := _loaded(step)) not in seen:
                    seen.add(other)
                    waiting.append(other)


def _loaded(step: dis.Instruction) -> str:
    return step.argval if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else ""
