"""The one seam between voting and whatever runs it."""

import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

from graphcert._engine.native_threads import limit_openmp, limited_blas
from graphcert._engine.worker import Voter, unpacked
from graphcert._errors import GraphCertError, whole_number
from graphcert._methods.smoothing.voting import Tally, Task
from graphcert.models._checks.witness import Testify
from graphcert.models._classifier import Classifier

# An idle worker process leaves after this long, so none outlives a parent that was killed.
_IDLE_SECONDS = 60
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Workers(NamedTuple):
    submit: Callable[[Task], "Future[Tally]"]
    # How many tasks can run at once. A cluster may grow or shrink.
    size: Callable[[], int]
    # Long enough to hide the cost of scheduling, short enough for Ctrl-C and a progress bar.
    task_seconds: float = 0.05
    # The errors that mean that workers are gone.
    losses: tuple[type[BaseException], ...] = (BrokenExecutor, CancelledError)


def open_workers(
    classifier: Classifier, workers: int | None, executor: Any, testify: Testify | None
) -> AbstractContextManager[Workers]:
    """The user's Dask client or executor; or else threads, or processes where threads won't do."""
    import joblib

    cores = joblib.cpu_count()
    size = cores if workers is None else whole_number(workers, "workers", 1)
    voter, alone = Voter(classifier, testify), classifier.model.holds_the_gil
    if executor is None:
        if alone and workers is None and testify is None:
            size = 1
        start = _processes if alone and size > 1 else _threads
        return start(voter, size, max(1, cores // size))
    dask = sys.modules.get("distributed")  # Whoever has a client has imported it.
    if dask is not None and isinstance(executor, dask.Client):
        from graphcert._engine.cluster import cluster_workers

        return cluster_workers(executor, voter)
    if not hasattr(executor, "submit"):
        raise GraphCertError(
            "executor must be a Dask Client, or have submit() as a ThreadPoolExecutor does; "
            f"got {executor!r}."
        )
    if isinstance(executor, ProcessPoolExecutor):
        voter.parcel()  # Any refusal comes now, and not from the first task.
    losses = (RuntimeError, CancelledError)  # One that was shut down raises the first.
    return nullcontext(Workers(partial(executor.submit, voter), lambda: size, losses=losses))


@contextmanager
def _threads(voter: Voter, size: int, cores_each: int) -> Iterator[Workers]:
    shared = size > 1
    start = partial(limit_openmp, cores_each) if shared else None
    with limited_blas(cores_each) if shared else nullcontext():
        threads = ThreadPoolExecutor(size, thread_name_prefix="graphcert", initializer=start)
        try:
            yield Workers(lambda task: threads.submit(voter, task), lambda: size)
        finally:
            threads.shutdown(cancel_futures=True)


@contextmanager
def _processes(voter: Voter, size: int, cores_each: int) -> Iterator[Workers]:
    from joblib.externals import loky

    processes = loky.ProcessPoolExecutor(
        size,
        timeout=_IDLE_SECONDS,
        initializer=_receive,
        initargs=voter.parcel(),
        env=dict.fromkeys(_THREAD_VARIABLES, str(cores_each)),
    )
    with processes:
        yield Workers(partial(processes.submit, _vote), lambda: size, task_seconds=0.2)


_received: tuple[str, bytes]


def _receive(name: str, content: bytes) -> None:
    global _received
    _received = name, content
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.


def _vote(task: Task) -> Tally:
    return unpacked(*_received)(task)
