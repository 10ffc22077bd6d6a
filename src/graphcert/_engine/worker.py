"""A classifier as workers use it: shared between threads, or copied once to each process."""

import threading
import time
import uuid
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import cloudpickle
from cachetools import LRUCache, cached

from graphcert._engine.jobs import Request
from graphcert._errors import MODEL_FAILURES, GraphCertError, model_raised
from graphcert.models._checks.references import GetReferences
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

# An answer, and the seconds that it took.
Timed = tuple[Any, float]


@dataclass(frozen=True)
class Piece:
    request: Request[Any]
    blocks: range

    def __reduce__(self) -> tuple[Any, ...]:
        """By cloudpickle, whatever the executor: a request may hold a user's lambda."""
        return _piece, (_pickled(self.request, "The work"), self.blocks)


def _piece(request: bytes, blocks: range) -> Piece:
    return Piece(cloudpickle.loads(request), blocks)


def _pickled(content: object, what: str) -> bytes:
    try:
        return bytes(cloudpickle.dumps(content))
    except Exception as error:
        raise GraphCertError(
            f"{what} cannot be sent to other processes ({error}). Make it picklable, "
            "or use workers=1 and no executor."
        ) from error


class Worker:
    def __init__(self, classifier: Classifier, get_references: GetReferences | None) -> None:
        """A copy must repeat the reference outputs. A random model has none, and is not copied."""
        self.classifier, self.get_references = classifier, get_references
        self.alone, self.random = classifier.model.holds_the_gil, get_references is None
        self.stop = threading.Event()
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.alone else nullcontext()
        self._parcel: tuple[str, bytes] | None = None

    def __call__(self, piece: Piece) -> Timed:
        with self._turn:
            started = time.perf_counter()
            answer = piece.request.ask(self.classifier, piece.blocks, self.stop)
            return answer, time.perf_counter() - started

    def parcel(self) -> tuple[str, bytes]:
        """A name that no other worker has, and the bytes that `unpacked` takes."""
        if self.get_references is None:
            raise GraphCertError(REPLAY_REFUSAL)
        if self._parcel is None:
            content = _pickled((self.classifier, self.get_references()), "The model")
            self._parcel = f"graphcert-{uuid.uuid4().hex}", content
        return self._parcel

    def __reduce__(self) -> tuple[Any, ...]:
        """An executor of unknown kind shows only here that it runs other processes."""
        return _Posted, self.parcel()


class _Posted:
    """Unpacks when called, so that a failure is that of a piece and does not break the pool."""

    def __init__(self, name: str, content: bytes) -> None:
        self._parcel = name, content

    def __call__(self, piece: Piece) -> Timed:
        return unpacked(*self._parcel)(piece)


_unpacking = threading.Lock()


def unpacked(name: str, content: bytes) -> Worker:
    """This process's one copy."""
    with _unpacking:
        return _load(name, content)


@cached(LRUCache(2), key=lambda name, content: name)
def _load(name: str, content: bytes) -> Worker:
    try:
        classifier, reference_outputs = cloudpickle.loads(content)
    except MODEL_FAILURES as error:
        raise GraphCertError(
            f"A worker could not load the model ({type(error).__name__}: {error}). Workers need "
            "the same packages as this process, and the modules that define the model."
        ) from error
    try:
        same = all(reference.is_repeated_by(classifier) for reference in reference_outputs)
    except MODEL_FAILURES as error:
        raise GraphCertError(f"In a worker alone: {model_raised(error)}") from error
    if not same:
        raise GraphCertError(_OTHER_MODEL)
    return Worker(classifier, None)
