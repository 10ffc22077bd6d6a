"""What a module's attribute may have held before training filled it."""

import copy
import dis
import inspect
from collections.abc import Iterator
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


def blanks(value: Any, depth: int, *, varies: bool) -> Iterator[Any]:
    """Nothing, an empty one, or a copy whose parts are so. `varies` says that a call may set it.

    No other number or flag is changed: a tolerance of 0 could keep a loop from ending.
    """
    if not (varies or any(map(_is_data, within(value, DEPTH)))):
        return
    yield from (None, ABSENT)
    if isinstance(value, np.ndarray):
        yield np.full_like(value, None if value.dtype == object else 0)
    elif isinstance(value, Tensor) and (varies or value.ndim):
        yield torch.zeros_like(value)
    elif isinstance(value, int | float) and varies:
        yield not value if isinstance(value, bool) else type(value)(0)
    elif is_pyg_data(value):
        yield import_extra("torch_geometric.data", "torch").Data()
    elif isinstance(inner := contents(value), list | dict):
        if inner is value:
            (empty := copy.copy(value)).clear()
            yield empty
        if depth:
            yield from _with_blank_parts(value, inner, depth - 1)


def _with_blank_parts(value: Any, inner: list[Any] | dict[Any, Any], depth: int) -> Iterator[Any]:
    names, is_list = assigned(value), isinstance(inner, list)

    def blanks_at(key: Any) -> Iterator[Any]:
        varies = isinstance(inner[key], float) if is_list else key in names
        return blanks(inner[key], depth, varies=varies)

    keys = inner if isinstance(inner, dict) else range(len(inner))
    held = [key for key in keys if any(True for _ in blanks_at(key))]
    most = _MOST_NAMED if all(isinstance(key, str) for key in held) else _MOST_OTHERS
    for group in [held, *([key] for key in held)] if 1 < len(held) <= most else [held]:
        for parts in zip(*map(blanks_at, group), strict=False):
            own = contents(changed := copy.copy(value))
            for key, part in reversed(list(zip(group, parts, strict=True))):
                put(own, key, part)
            yield changed


def put(holder: Any, key: Any, blank: Any) -> None:
    holder[key] = blank
    if blank is ABSENT:
        del holder[key]


def assigned(value: Any) -> frozenset[str]:
    """The attributes that the methods of a user's class set, other than its constructor."""
    return _assigned(value.__class__)


@lru_cache(1024)
def _assigned(kind: type) -> frozenset[str]:
    members = (each for own in filter(is_users_class, kind.__mro__) for each in vars(own).items())
    methods = (inspect.unwrap(m) for n, m in members if inspect.isfunction(m) and n != "__init__")
    steps = (s for m in methods if inspect.isfunction(m) for s in dis.get_instructions(m))
    return frozenset(step.argval for step in steps if step.opname == "STORE_ATTR")


def _is_data(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray | float) or hasattr(value, "nnz")
