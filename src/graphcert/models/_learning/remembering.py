"""Results of training that are asked for again, as by `defend`, `tune` and runs on one split."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import joblib
from cachetools import LRUCache, cached

_Function = TypeVar("_Function", bound=Callable[..., Any])

_MOST_BYTES = 1 << 26


def _bytes_in(result: Any) -> int:
    if isinstance(result, tuple | list):
        return sum(map(_bytes_in, result))
    return max(1 << 10, getattr(result, "nbytes", 0))


_results: LRUCache[str, Any] = LRUCache(_MOST_BYTES, _bytes_in)
_lock = threading.Lock()


def remembered(function: _Function) -> _Function:
    """For a function of arrays and plain values alone, whose arrays no caller changes."""
    key = partial(_key, f"{function.__module__}.{function.__qualname__}")
    return cast(_Function, cached(_results, key=key, lock=_lock)(function))


def _key(*given: Any, **named: Any) -> str:
    return str(joblib.hash((given, named), "sha1"))
