"""What the engine asks of any work: requests for the workers, and a ledger for the results."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from threading import Event
from typing import Any, Generic, TypeAlias, TypeVar

from graphcert._results.storage.votes import Checkpoint
from graphcert.models._checks.references import GetReferences
from graphcert.models._classifier import Classifier

Answer = TypeVar("Answer")
Result = TypeVar("Result")


class Request(ABC, Generic[Answer]):
    """Questions for the model, in blocks that any worker can take. It travels by cloudpickle."""

    blocks = 1
    # So many blocks are cheaper in one piece, even if that takes a little long.
    together = 1
    # About how many variants the model will see, and what part of its job that is.
    variants = 1
    share = 1.0
    # Whether answers are combined as they come in, and `combined_so_far` is told.
    combines_early = False

    @abstractmethod
    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Answer:
        """Runs on a worker. The answer must not depend on which one, or on how blocks are grouped.

        Once `stop` is set, nobody reads the answer.
        """

    def share_of(self, answer: Answer) -> float:
        """For a request that may answer only a part of what it was asked."""
        return self.share

    def combine(self, answers: Sequence[Answer]) -> Answer:
        """The answers of all blocks, in their order, as one."""
        (answer,) = answers
        return answer

    def combined_so_far(self, answer: Answer) -> None:
        """Gets the answer of the first blocks, in the process that runs the job."""


# One graph's work. It yields requests, is sent their answers, and returns its result.
Job: TypeAlias = Generator[Request[Any], Any, Result]


class Ledger(Generic[Result]):
    """Where results go as they finish. A subclass that stores them starts with some `done`."""

    # Whether results outlive a failure, so that jobs under way are worth finishing.
    keeps = False
    # Whether `begin` must be called even if no job is left.
    needs_model = False

    def __init__(self) -> None:
        self.done: dict[int, Result] = {}
        # For work that no result holds yet.
        self.checkpoint = Checkpoint()

    def begin(self, classifier: Classifier, get_references: GetReferences | None) -> None:
        """Called before the first job, with the model as it will run."""

    def add(self, index: int, result: Result) -> None:
        self.done[index] = result

    def results(self) -> list[Result]:
        return [self.done[index] for index in sorted(self.done)]
