"""Memory for the blocks of a large graph, each of which needs about the arrays that the last did.

`malloc` hands arrays of this size back to the system, and fresh pages cost a tenth of a vote.
"""

import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any

import numpy as np

from graphcert._types import Array

# `malloc` recycles smaller arrays itself, and larger ones are too much to keep idle.
_FEWEST_BYTES, _MOST_BYTES = 1 << 22, 1 << 28
# The blocks' sizes vary by less than this share.
_SLACK = 1 / 64


class Pool:
    """A buffer comes back only once no array shows any of it. A copy of a pool is empty."""

    def __init__(self) -> None:
        self._idle: list[Array] = []
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """For `empty`, in this thread."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def lend(self, size: int) -> Array:
        with self._lock:  # Buffers may come back meanwhile, but only at the end of the list.
            fits = (
                i for i, b in enumerate(self._idle) if size <= len(b) <= size * (1 + 2 * _SLACK)
            )
            index = next(fits, None)
            buffer = None if index is None else self._idle.pop(index)
        if buffer is None:
            buffer = np.empty(int(size * (1 + _SLACK)), np.uint8)
        # Through a memoryview, so that views of `lent` keep it alive, and not just the buffer.
        lent = np.frombuffer(buffer.data, np.uint8, size)
        weakref.finalize(lent, self._idle.append, buffer).atexit = False
        return lent


_current: ContextVar[Pool | None] = ContextVar("pool", default=None)


def empty(shape: tuple[int, ...], dtype: type[np.generic]) -> Array:
    """As `np.empty`, which asks for the huge pages that a large graph needs; Numba's does not."""
    pool = _current.get()
    size = 0 if pool is None else math.prod(shape) * np.dtype(dtype).itemsize
    if pool is None or not _FEWEST_BYTES <= size <= _MOST_BYTES:
        return np.empty(shape, dtype)
    return pool.lend(size).view(dtype).reshape(shape)
