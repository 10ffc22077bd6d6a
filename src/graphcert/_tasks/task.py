"""What the rest of the package needs to know of the question that a model answers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._types import Label

if TYPE_CHECKING:  # Reading a stored run must not wait for Numba.
    from graphcert._noise.noise import Noise
    from graphcert._noise.samples import Samples
    from graphcert.models._classifier import Classifier


class Unit(NamedTuple):
    """What gets one certificate, with its true answer if that is known."""

    graph: Graph
    name: str | None
    y: Label


class Task(ABC):
    @abstractmethod
    def units(self, graphs: Dataset) -> Sequence[Unit]:
        """What gets an answer, in the order of the run."""

    @abstractmethod
    def tally(self, classifier: "Classifier", variants: "Samples") -> Counter[Label]:
        """The model's answers on some variants of a graph. Tallies add up."""

    @abstractmethod
    def is_right(self, prediction: Label, y: Label) -> bool:
        """Whether an answer counts towards accuracy."""

    @abstractmethod
    def baselines(self, train: Dataset, test: Dataset) -> dict[str, float]:
        """The scores of models that no attack can move."""

    @abstractmethod
    def check(self, classifier: "Classifier", graphs: Dataset, noise: "Noise") -> None:
        """Before the long work: refuse a model that answers another question."""

    @abstractmethod
    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        """After it: warn of whatever makes the scores misleading."""
