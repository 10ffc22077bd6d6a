"""A classifier as workers use it: shared between threads, or copied once to each process."""

import threading
import uuid
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import cloudpickle
from cachetools import LRUCache, cached

from graphcert._errors import MODEL_FAILURES, GraphCertError, model_raised
from graphcert._methods.smoothing.voting import Tally, Task, count_votes
from graphcert.models._checks.witness import Testify
from graphcert.models._classifier import Classifier

REPLAY_REFUSAL = (
    "A model with deterministic=False cannot be copied to other processes: each copy would replay "
    "the same random numbers, and the votes would not be independent. Run it on this machine's "
    "threads, without an executor; if it needs processes, with workers=1."
)
_OTHER_MODEL = (
    "A worker holds another model: it answers the same samples differently. Workers import the "
    "model's modules afresh, and read their own files. Keep settings in the model object and not "
    "in a module's globals, and give workers the same files and packages; or use no executor."
)


class Voter:
    def __init__(self, classifier: Classifier, testify: Testify | None) -> None:
        """A copy must repeat what `testify` gives. A random model has none, and is not copied."""
        self._classifier, self._testify = classifier, testify
        self._turn: AbstractContextManager[Any] = (
            threading.Lock() if classifier.model.holds_the_gil else nullcontext()
        )
        self._parcel: tuple[str, bytes] | None = None

    def __call__(self, task: Task) -> Tally:
        with self._turn:
            return count_votes(self._classifier, task)

    def parcel(self) -> tuple[str, bytes]:
        """A name that no other voter has, and the bytes that `unpacked` takes."""
        if self._testify is None:
            raise GraphCertError(REPLAY_REFUSAL)
        if self._parcel is None:
            content = self._classifier, self._testify()
            try:
                self._parcel = f"graphcert-{uuid.uuid4().hex}", cloudpickle.dumps(content)
            except Exception as error:
                raise GraphCertError(
                    f"The model cannot be sent to other processes ({error}). Make it picklable, "
                    "or use workers=1 and no executor."
                ) from error
        return self._parcel

    def __reduce__(self) -> tuple[Any, ...]:
        """An executor of unknown kind shows only here that it runs other processes."""
        return _Posted, self.parcel()


class _Posted:
    """Unpacks when called, so that a failure is that of a task and does not break the pool."""

    def __init__(self, name: str, content: bytes) -> None:
        self._parcel = name, content

    def __call__(self, task: Task) -> Tally:
        return unpacked(*self._parcel)(task)


_unpacking = threading.Lock()


def unpacked(name: str, content: bytes) -> Voter:
    """This process's one copy."""
    with _unpacking:
        return _load(name, content)


@cached(LRUCache(2), key=lambda name, content: name)
def _load(name: str, content: bytes) -> Voter:
    try:
        classifier, testimonies = cloudpickle.loads(content)
    except MODEL_FAILURES as error:
        raise GraphCertError(
            f"A worker could not load the model ({type(error).__name__}: {error}). Workers need "
            "the same packages as this process, and the modules that define the model."
        ) from error
    try:
        same = all(testimony.is_repeated_by(classifier) for testimony in testimonies)
    except MODEL_FAILURES as error:
        raise GraphCertError(f"In a worker alone: {model_raised(error)}") from error
    if not same:
        raise GraphCertError(_OTHER_MODEL)
    return Voter(classifier, None)
