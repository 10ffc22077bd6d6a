"""Work on a Dask cluster: the model goes to each worker once, and only answers come back."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle

from graphcert._engine.worker import Piece, Timed, Worker, unpacked
from graphcert._engine.workers import Workers
from graphcert._errors import GraphCertError, import_extra, warn

_RECOUNT_SECONDS = 1.0
# Dask's own setting, which by default lets it wait for ever.
_PATIENCE = "distributed.scheduler.no-workers-timeout"
_USUAL_PATIENCE = "10 minutes"
_PATIENCE_VARIABLE = "DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT"


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at an address; None without one."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    if not address.strip():
        raise GraphCertError("The scheduler's address is empty. Give the one that it printed.")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise GraphCertError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        yield client


@contextmanager
def cluster_workers(client: Any, worker: Worker) -> Iterator[Workers]:
    import distributed

    name, content = worker.parcel()
    # The last two come from a worker and a scheduler that cannot import a task.
    losses = (distributed.KilledWorker, CancelledError, OSError, ImportError, RuntimeError)

    # Unlike scattered data, a plugin also reaches workers that join or restart later.
    class Parcel(distributed.WorkerPlugin):
        def __init__(self, content: bytes) -> None:
            self.content = content

    def submit(piece: Piece) -> "Future[Timed]":
        if client.status != "running":
            raise ConnectionError("the scheduler is gone")
        # As bytes, or Dask would search the task for keys of its own.
        return watch.follow(client.submit(_ask, name, cloudpickle.dumps(piece), pure=False))

    if client.status != "running":
        raise GraphCertError("This Dask client is not connected. Give one that is running.")
    watch = _Watch(client)
    client.register_plugin(Parcel(content), name=name)
    try:
        with watch.running():
            yield Workers(submit, lambda: max(1, watch.threads), 0.5, losses)
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.unregister_worker_plugin(name)


class _Watch:
    """Counts the workers, and fails the tasks once there has been none for too long."""

    def __init__(self, client: Any) -> None:
        self.client, self.patience = client, _patience()
        self.threads = 0
        self._failure: Exception | None = None
        self._deadline: float | None = None
        self._pending: set[Future[Timed]] = set()
        self._stop = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._count("The Dask cluster has no workers yet.")
        threading.Thread(target=self._keep_counting, name="graphcert-watch", daemon=True).start()
        try:
            yield
        finally:
            self._stop.set()

    def follow(self, task: Any) -> "Future[Timed]":
        """A future that can be failed. Even a task that is done blocks if its worker then dies."""
        future: Future[Timed] = Future()

        def relay(_: Any) -> None:
            with suppress(InvalidStateError):
                try:
                    answer = task.result()
                except BaseException as error:
                    # The scheduler may have the setting too, and run out of patience first.
                    if type(error).__name__ == "NoWorkerError":
                        self._give_up(_deserted(getattr(error, "timeout", self.patience)))
                    future.set_exception(error)
                else:
                    future.set_result(answer)

        def forget(_: Any) -> None:
            self._pending.discard(future)
            if future.cancelled() or self._failure is not None:
                with suppress(OSError, RuntimeError):  # The scheduler may be gone as well.
                    task.cancel()

        self._pending.add(future)
        future.add_done_callback(forget)
        task.add_done_callback(relay)
        if self._failure is not None:
            self._give_up(self._failure)
        return future

    def _give_up(self, failure: Exception) -> None:
        self._failure = failure
        for future in self._pending.copy():
            with suppress(InvalidStateError):
                future.set_exception(failure)

    def _keep_counting(self) -> None:
        try:
            while not self._stop.wait(_RECOUNT_SECONDS):
                self._count("No Dask worker is left.")
        except Exception as error:  # Also a warning that the user has made an error.
            self._give_up(error)

    def _count(self, news: str) -> None:
        try:
            if self.client.status != "running":
                return
            self.threads = sum(self.client.nthreads().values())
        except OSError:  # The tasks in flight will report it.
            return
        if self.threads or self._stop.is_set():
            self._deadline = None
        elif self._deadline is None:
            self._deadline = time.monotonic() + self.patience
            # With the hour, for those who read a log later.
            warn(
                f"{news} Waiting for {_in_words(self.patience)} from {time.strftime('%X')}, and "
                "then giving up; `dask worker` starts one."
            )
        elif time.monotonic() >= self._deadline:
            raise _deserted(self.patience)


def _patience() -> float:
    import dask.config
    from dask.utils import parse_timedelta

    given = dask.config.get(_PATIENCE, None)
    try:
        return float(parse_timedelta(_USUAL_PATIENCE if given is None else given))
    except (KeyError, ValueError, TypeError, IndexError):
        raise GraphCertError(f"Dask's {_PATIENCE} is a time, such as 2h; got {given!r}.") from None


def _in_words(seconds: float) -> str:
    return f"{seconds / 60:g} minutes" if seconds >= 120 else f"{seconds:g} s"


def _deserted(patience: float) -> GraphCertError:
    return GraphCertError(
        f"The Dask cluster had no worker for {_in_words(patience)}. Their logs say why: often "
        f"memory or time ran out. Start some, or wait longer with {_PATIENCE_VARIABLE}=2h."
    )


def _ask(name: str, piece: bytes) -> Timed:
    from distributed import get_worker

    plugin: Any = get_worker().plugins[name]
    return unpacked(name, plugin.content)(cloudpickle.loads(piece))
