"""What of a module's state training may have filled, and what it may have been before."""

import copy
import dis
import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphcert._errors import import_extra
from graphcert._graphs.pyg import is_pyg_data
from graphcert.models._digest import is_users_class
from graphcert.models._torch.inspection import DEPTH, contents, within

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
