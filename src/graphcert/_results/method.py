"""What all proofs of a run share: how they are stored, read and decided together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._noise.noise import Noise
from graphcert._registry import Registry
from graphcert._results.description import Description
from graphcert._results.journal import Record
from graphcert._results.proof import Proof
from graphcert._results.settings import Settings
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, Quotas
from graphcert._threats.threat import Capacity, Threat
from graphcert._types import Array, Label

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

# By name: the methods that certify a class, and those that bound a value.
METHODS: Registry[type["Method"]] = Registry("graphcert._results.proofs")
OF_VALUES: Registry[type["Method"]] = Registry("graphcert._results.proofs")


class Decider:
    """Decides a budget for many proofs at once."""

    def __init__(self, proofs: Sequence[Proof]) -> None:
        self._proofs = proofs

    def __call__(
        self, budget: Quotas, asked: Array, check_time: Callable[[], None]
    ) -> tuple[Array, Array]:
        """Which of the asked proofs hold, and which fail at every larger budget too."""
        holds = np.zeros(len(asked), bool)
        for index in np.flatnonzero(asked).tolist():
            check_time()
            holds[index] = self._proofs[index].holds(budget)
        return holds, asked & ~holds


class Method(ABC):
    """A way to prove, with its settings and without a model. Equal ones can share a run.

    A subclass supplies its `name`, under which stored runs find it, its `adjective`, and the four
    abstract members. All else has a default. What readers are told is in its `description`.
    """

    name: ClassVar[str]
    stored_as: ClassVar[str]
    # As in "the smoothed classifier".
    adjective: ClassVar[str]
    description: ClassVar[type[Description]] = Description
    decider: ClassVar[type[Decider]] = Decider
    task: Task = GraphClass()
    noise: Noise | None = None

    def __init_subclass__(cls, of_values: bool = False, stored_as: str | None = None) -> None:
        """A subclass `of_values` takes the place of its base for tasks that have intervals. One
        whose lines differ from its base's is `stored_as` another name."""
        if of_values:
            OF_VALUES.add(cls.stored_as, cls)
        elif stored_as or "name" in vars(cls):
            cls.stored_as = stored_as or cls.name
            METHODS.add(cls.stored_as, cls)

    @property
    @abstractmethod
    def threat(self) -> Threat:
        """What its proofs are against."""

    @abstractmethod
    def stored(self) -> Record:
        """Its part of run.json. A run resumes only where this is the same."""

    @classmethod
    @abstractmethod
    def from_stored(cls, document: Record) -> Self:
        """The file is anyone's: raise ValueError or KeyError for what `stored` never writes."""

    @abstractmethod
    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        """Derive a proof again from its line. Raise ValueError where the line claims too much."""

    # What it proves.

    def all_regions(self) -> Noise | None:
        """The regions that its budgets name, whether or not their noise is drawn."""
        return self.noise

    def drawn_noise(self) -> Noise:
        if self.noise is None:
            raise GraphCertError(f"A proof by {self.name} has no noise.")
        return self.noise

    def free_axes(self) -> Collection[int]:
        """Where no flip reaches the classifier."""
        return ()

    def is_hopeless(self, key: str) -> bool:
        """Whether no model could have one flip under the key certified."""
        return False

    def budget_asked(self) -> Quotas | None:
        """The one budget that its proofs set out to decide, if they do not answer all."""
        return None

    def covers(self, budget: Budget, capacity: Capacity | None = None) -> bool:
        """Whether the budget lies within `budget_asked`: on this graph, or else on any."""
        return True

    # How its runs are stored and resumed.

    def is_outdated(self, stored: Iterable["Certificate"], batching: str) -> bool:
        """Whether stored proofs assume what is no longer assumed of a model that batches so."""
        return False

    def classifier(self) -> Record | None:
        """What a model file holds, beside the model and any noise, to be this very classifier."""
        return None

    def procedure(self, settings: Settings) -> str | None:
        """What run.json calls the method."""
        return self.name

    def differences(self, stored: "Method") -> list[str]:
        """In words, what keeps it from continuing a run of `stored`."""
        same = (stored.name, stored.stored()) == (self.name, self.stored())
        return [] if same else [f"the method (stored: {stored}; now: {self})"]

    def completed(self, settings: Settings, proofs: Sequence[Proof]) -> Settings:
        """The settings with what these proofs imply, for a run that was put together by hand."""
        return settings
