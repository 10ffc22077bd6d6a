"""Work on a Dask cluster: the model goes to each worker once, and only answers come back."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
from cachetools import TTLCache, cached

from graphcert._engine.worker import Piece, Timed, Worker, unpacked
from graphcert._engine.workers import Workers
from graphcert._errors import GraphCertError, import_extra, warn

_RECOUNT_SECONDS = 2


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

    @cached(TTLCache(1, _RECOUNT_SECONDS))
    def threads() -> int:
        try:
            return sum(client.nthreads().values()) if client.status == "running" else 0
        except OSError:  # The tasks in flight will report it.
            return 0

    def submit(piece: Piece) -> Any:
        if client.status != "running":
            raise ConnectionError("the scheduler is gone")
        # As bytes, or Dask would search the task for keys of its own.
        return client.submit(_ask, name, cloudpickle.dumps(piece), pure=False)

    if client.status != "running":
        raise GraphCertError("This Dask client is not connected. Give one that is running.")
    if not threads():
        warn("The Dask cluster has no workers yet. Waiting for one; `dask worker` starts it.")
    client.register_plugin(Parcel(content), name=name)
    try:
        yield Workers(submit, lambda: max(1, threads()), 0.5, losses)
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.unregister_worker_plugin(name)


def _ask(name: str, piece: bytes) -> Timed:
    from distributed import get_worker

    plugin: Any = get_worker().plugins[name]
    return unpacked(name, plugin.content)(cloudpickle.loads(piece))
