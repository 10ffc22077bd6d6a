"""The one seam between work and whatever runs it."""

import signal
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from graphcert._engine.worker import Piece, Timed, Worker, unpacked
from graphcert._errors import GraphCertError
from graphcert._threads import limit_openmp, limited_blas

# An idle worker process leaves after this long, so none outlives a parent that was killed.
_IDLE_SECONDS = 60
# In seconds of work. A process takes two to five to import a model's libraries.
_WORTH_PROCESSES = 8
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Workers(NamedTuple):
    submit: Callable[[Piece], "Future[Timed]"]
    # How many pieces can run at once. A cluster may grow or shrink.
    size: Callable[[], int]
    # Long enough to hide the cost of scheduling, short enough for Ctrl-C and a progress bar.
    piece_seconds: float = 0.05
    # The errors that mean that workers are gone.
    losses: tuple[type[BaseException], ...] = (BrokenExecutor, CancelledError)


def local_workers(
    worker: Worker, size: int | None, executor: Any
) -> AbstractContextManager[Workers]:
    """The user's executor; or else threads, or processes where threads won't do."""
    import joblib

    cores = joblib.cpu_count()
    size = size or (1 if executor is None and worker.alone and worker.random else cores)
    if executor is None:
        if worker.alone and size > 1:
            return _processes(worker.parcel(), size, max(1, cores // size))
        return _threads(worker, size, max(1, cores // size))
    if not hasattr(executor, "submit"):
        raise GraphCertError(
            "executor must be a Dask Client, or have submit() as a ThreadPoolExecutor does; "
            f"got {executor!r}."
        )
    if isinstance(executor, ProcessPoolExecutor):
        worker.parcel()  # Any refusal comes now, and not from the first piece.
    losses = (RuntimeError, CancelledError)  # One that was shut down raises the first.
    return nullcontext(Workers(partial(executor.submit, worker), lambda: size, losses=losses))


@contextmanager
def processes_once_they_pay(worker: Worker, jobs: int) -> Iterator[Workers]:
    """For jobs of one piece each. One thread starts on them, and shows how long they take."""
    import joblib

    cores, taken = joblib.cpu_count(), list[float]()
    with ExitStack() as stack:
        pool = stack.enter_context(_threads(worker, 1, cores))
        is_settled = cores == 1

        def note(future: "Future[Timed]") -> None:
            if not future.cancelled() and future.exception() is None:
                taken.append(future.result()[1])

        def submit(piece: Piece) -> "Future[Timed]":
            nonlocal pool, is_settled
            # The first piece may have compiled something.
            later = [] if is_settled else taken[1:]
            if later and fmean(later) * (jobs - len(taken)) > _WORTH_PROCESSES:
                is_settled, size = True, min(cores, jobs - len(taken))
                with suppress(GraphCertError):  # A model that cannot be sent stays here.
                    parcel = worker.parcel()
                    pool = stack.enter_context(_processes(parcel, size, cores // size))
            future = pool.submit(piece)
            if not is_settled:
                future.add_done_callback(note)
            return future

        yield Workers(submit, lambda: pool.size())


@contextmanager
def _threads(worker: Worker, size: int, cores_each: int) -> Iterator[Workers]:
    shared = size > 1
    start = partial(limit_openmp, cores_each) if shared else None
    with limited_blas(cores_each) if shared else nullcontext():
        threads = ThreadPoolExecutor(size, thread_name_prefix="graphcert", initializer=start)
        try:
            yield Workers(lambda piece: threads.submit(worker, piece), lambda: size)
        finally:
            threads.shutdown(cancel_futures=True)


@contextmanager
def _processes(parcel: tuple[str, bytes], size: int, cores_each: int) -> Iterator[Workers]:
    from joblib.externals import loky

    processes = loky.ProcessPoolExecutor(
        size,
        timeout=_IDLE_SECONDS,
        initializer=_receive,
        initargs=parcel,
        env=dict.fromkeys(_THREAD_VARIABLES, str(cores_each)),
    )
    with processes:
        try:
            yield Workers(partial(processes.submit, _ask), lambda: size, piece_seconds=0.2)
        except BaseException:  # A piece can be long, and nobody will read its answer.
            processes.shutdown(kill_workers=True)
            raise


_received: tuple[str, bytes]


def _receive(name: str, content: bytes) -> None:
    global _received
    _received = name, content
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.


def _ask(piece: Piece) -> Timed:
    return unpacked(*_received)(piece)
