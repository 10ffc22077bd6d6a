"""Keeps BLAS and OpenMP from starting a thread per core inside each of our threads."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

_lock = threading.Lock()
_restore = ExitStack()
_users = 0


@contextmanager
def limited_blas(threads: int) -> Iterator[None]:
    """The limit is the whole process's, so the last of overlapping calls lifts it."""
    global _users
    with _lock:
        for library in _above("blas", threads):
            _restore.callback(library.set_num_threads, library.num_threads)
            library.set_num_threads(threads)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


def limit_openmp(threads: int) -> None:
    """For the calling thread alone, and for as long as it lives."""
    for library in _above("openmp", threads):
        library.set_num_threads(threads)


def _above(api: str, threads: int) -> list[Any]:
    libraries = _libraries(len(sys.modules))
    return [each for each in libraries if each.user_api == api and each.num_threads > threads]


@lru_cache(maxsize=1)
def _libraries(modules: int) -> list[Any]:
    """The search takes longer than a small graph does, and only an import can change its result."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().lib_controllers)
