"""The one seam between voting and whatever runs it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from graphcert._errors import GraphCertError, whole_number
from graphcert._smoothing.voting import Tally, Task, count_votes
from graphcert.models._classifier import Classifier


class Workers(NamedTuple):
    submit: Callable[[Task], "Future[Tally]"]
    size: int


@contextmanager
def open_workers(classifier: Classifier, workers: int | None, executor: Any) -> Iterator[Workers]:
    """The user's `concurrent.futures`-style executor, or else threads on all cores."""
    import joblib

    size = joblib.cpu_count() if workers is None else whole_number(workers, "workers", 1)
    if executor is not None:
        if not hasattr(executor, "submit"):
            raise GraphCertError("executor must have submit(), as a ThreadPoolExecutor does.")
        yield Workers(partial(executor.submit, count_votes, classifier), size)
        return
    threads = ThreadPoolExecutor(size, thread_name_prefix="graphcert")
    try:
        yield Workers(lambda task: threads.submit(count_votes, classifier, task), size)
    finally:
        threads.shutdown(cancel_futures=True)
