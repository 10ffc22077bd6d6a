"""Independent work on several threads, and limits on the threads of BLAS and OpenMP."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

_Result = TypeVar("_Result")


class _Cores(NamedTuple):
    size: int
    free: threading.Semaphore
    # Whether this thread holds one.
    is_held: bool = False
    # One for each enclosing call of `started`, which is set once nobody waits for its results.
    ended: tuple[threading.Event, ...] = ()


_cores: ContextVar[_Cores | None] = ContextVar("cores", default=None)


@contextmanager
def on_cores(workers: int | None) -> Iterator[None]:
    """Within it, the work of `started` shares so many cores, however it nests. None means all."""
    import joblib

    size = workers or joblib.cpu_count()
    token = _cores.set(_Cores(size, threading.Semaphore(size)) if size > 1 else None)
    try:
        yield
    finally:
        _cores.reset(token)


@contextmanager
def started(
    works: Sequence[Callable[[], _Result]], *, in_order: bool = False
) -> Iterator[Iterable[tuple[int, Callable[[], _Result]]]]:
    """Each work's position as it finishes, or `in_order`, with a function that gives its result.
    Without `on_cores`, that is the work itself."""
    if (cores := _cores.get()) is None or len(works) < 2:
        yield enumerate(works)
        return
    ended = threading.Event()

    def run(work: Callable[[], _Result]) -> _Result:
        _cores.set(cores._replace(is_held=True, ended=(*cores.ended, ended)))
        with cores.free:
            stop_if_cancelled()
            return work()

    with ExitStack() as stack:
        if cores.is_held:  # The caller lends its core, or nested work could wait for ever.
            cores.free.release()
            stack.callback(cores.free.acquire)
        else:  # Threads can restore each other's filters.
            stack.enter_context(warnings.catch_warnings())
        pool = stack.enter_context(ThreadPoolExecutor(cores.size, thread_name_prefix="graphcert"))
        stack.callback(ended.set)
        futures = {pool.submit(copy_context().run, run, work): i for i, work in enumerate(works)}
        yield ((futures[f], f.result) for f in (futures if in_order else as_completed(futures)))


def side_by_side(works: Sequence[Callable[[], _Result]]) -> list[_Result]:
    with started(works, in_order=True) as results:
        return [result() for _, result in results]


def stop_if_cancelled() -> None:
    """Long work calls this now and then, so that Ctrl-C or a failure need not wait for it."""
    if (cores := _cores.get()) and any(event.is_set() for event in cores.ended):
        raise CancelledError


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


def limit_openmp(threads: int) -> ExitStack:
    """For the calling thread alone, until it ends or the result is closed."""
    restore = ExitStack()
    for library in _above("openmp", threads):
        restore.callback(library.set_num_threads, library.num_threads)
        library.set_num_threads(threads)
    return restore


def _above(api: str, threads: int) -> list[Any]:
    libraries = _libraries(len(sys.modules))
    return [each for each in libraries if each.user_api == api and each.num_threads > threads]


@lru_cache(maxsize=1)
def _libraries(modules: int) -> list[Any]:
    """The search takes longer than a small graph does, and only an import can change its result."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().lib_controllers)
