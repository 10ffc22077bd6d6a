"""What all proofs of a run share: how they are stored, read, decided together and described."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from graphcert._noise.noise import Noise
from graphcert._registry import Registry
from graphcert._results.journal import Record
from graphcert._results.proof import Proof
from graphcert._results.settings import Settings
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, Sizes
from graphcert._threats.threat import Room, Threat
from graphcert._types import Array, Label

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.results import Results
    from graphcert._results.tally import Radii

METHODS: Registry[type["Method"]] = Registry("graphcert._results.proofs")


class Decider:
    """Decides a budget for many proofs at once."""

    def __init__(self, proofs: Sequence[Proof]) -> None:
        self._proofs = proofs

    def __call__(
        self, budget: Mapping[str, float], asked: Array, check_time: Callable[[], None]
    ) -> tuple[Array, Array]:
        """Which of the asked proofs hold, and which fail at every larger budget too."""
        holds = np.zeros(len(asked), bool)
        for index in np.flatnonzero(asked).tolist():
            check_time()
            holds[index] = self._proofs[index].holds(budget)
        return holds, asked & ~holds


class Method(ABC):
    """A way to prove, with its settings and without a model. Equal ones can share a run.

    Defining a subclass registers its `name`, under which stored runs find it.
    """

    name: ClassVar[str]
    # The one that is written, and the newest that is read.
    format_version: ClassVar[int] = 3
    task: Task = GraphClass()
    noise: Noise | None = None
    decider: ClassVar[type[Decider]] = Decider
    # For readers: "the ... classifier"; what certificates are about; what to do below the floor;
    # and what `verify` derives, how `Proof.recheck` works, and what is left.
    adjective: ClassVar[str]
    scope: ClassVar[str] = ""
    remedy: ClassVar[str] = "Try another method."
    derivation: ClassVar[str] = "proofs were derived again from what is stored"
    rechecking: ClassVar[str | None] = None
    refuter: ClassVar[str] = "exact arithmetic"
    unchecked: ClassVar[str] = (
        "verify cannot check that what is stored came from the model and the data. Only repeating "
        "the run shows that."
    )

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            METHODS.add(cls.name, cls)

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
        self, line: Record, room: Room, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        """Derive a proof again from its line. Raise ValueError where the line claims too much."""

    def is_outdated(self, stored: Iterable["Certificate"], batching: str) -> bool:
        """Whether stored proofs assume what is no longer assumed of a model that batches so."""
        return False

    def pair_regions(self) -> Noise | None:
        """The regions that its budgets name, whether or not their noise is drawn."""
        return self.noise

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

    def free_axes(self) -> Collection[int]:
        """Where no flip reaches the classifier."""
        return ()

    def is_hopeless(self, key: str) -> bool:
        """Whether no model could have one flip under the key certified."""
        return False

    def budget_asked(self) -> Mapping[str, float] | None:
        """The one budget that its proofs set out to decide, if they do not answer all."""
        return None

    def covers(self, budget: Budget, sizes: Sizes | None = None) -> bool:
        """Whether the budget lies within `budget_asked`, on graphs of at most these sizes."""
        return True

    def ignores_edges(self, run: "Results") -> bool:
        """Whether the model is known to, which proves every budget."""
        return False

    def shown_keys(self, run: "Results") -> list[str] | None:
        """The keys to show beside `any`, where the threat's default ones would mislead."""
        return None

    @property
    def accuracy_name(self) -> str:
        return f"{self.adjective} accuracy"

    def region_roles(self) -> list[str] | None:
        """What it does with each of `pair_regions`, where that is not to draw its noise."""
        return None

    def options(self) -> dict[str, str]:
        """Its settings, for readers."""
        return {}

    def alpha(self, run: "Results") -> float | None:
        """The largest chance that one of the certificates is false, if there is one."""
        return run.settings.alpha

    def certainty(self, run: "Results") -> str:
        """How the guarantee starts."""
        return "With certainty"

    def facts(self, run: "Results") -> dict[str, str]:
        """For the head of the table."""
        return {"Method": str(self)}

    def cautions(self, run: "Results", any_radii: "Radii | None") -> list[str]:
        """What a reader must know before quoting the figures."""
        return []
