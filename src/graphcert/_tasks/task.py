"""What the rest of the package needs to know of the question that a model answers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._types import Label
from graphcert.models._floor.scoring import ByFigure

if TYPE_CHECKING:  # Reading a stored run must not wait for Numba.
    from graphcert._noise.noise import Noise
    from graphcert.models._classifier import Classifier

MOST_SKETCHED = 30


class Sketch(NamedTuple):
    """A few nodes around a target, which is the first, for a report to draw."""

    ids: tuple[str, ...]
    # The two ends, and the number of the region.
    edges: tuple[tuple[int, int, int], ...]
    directed: bool


class Spot(NamedTuple):
    """Where a node lies in its graph."""

    position: int
    degree: int
    sketch: Sketch | None = None


class Unit(NamedTuple):
    """What gets one certificate, with its true answer if that is known."""

    graph: Graph
    name: str | None
    y: Label
    spot: Spot | None = None


class Task(ABC):
    # As --task and run.json have it, and what gets an answer.
    name: ClassVar[str]
    noun: ClassVar[str] = "graph"
    # Whether a prediction is right or wrong, and not only near.
    has_accuracy: ClassVar[bool] = True

    @abstractmethod
    def units(self, graphs: Dataset) -> Sequence[Unit]:
        """What gets an answer, in the order of the run."""

    @abstractmethod
    def labels(self, graphs: Dataset) -> list[Label]:
        """The classes that the data has."""

    def settings(self) -> Mapping[str, Any]:
        """What run.json keeps beside its name."""
        return {}

    def fits(self, y: Label) -> bool:
        """Whether that can be a true answer."""
        return True

    def is_right(self, prediction: Label, y: Label) -> bool:
        """Whether an answer counts towards accuracy."""
        return bool(prediction == y)

    def baselines(self, train: Dataset, test: Dataset) -> ByFigure:
        """The scores of models that no attack can move, under the key of each `Figure`."""
        from graphcert.models._floor.baselines import baselines_by_figure

        return baselines_by_figure(train, test)

    def check(self, classifier: "Classifier", graphs: Dataset, noise: "Noise") -> None:  # noqa: B027
        """Before the long work: refuse a model that answers another question."""

    @abstractmethod
    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        """After it: warn of whatever makes the scores misleading."""


def warn_of_other_spellings(
    predictions: Sequence[Label], known: Collection[Label], of: str
) -> None:
    predicted = set(predictions) - {None}
    if len(known) > 1 and predicted - set(known) and set(known) - predicted:
        warn(
            f"The model predicts {sorted(map(repr, predicted))}, and the {of} are labelled "
            f"{sorted(map(repr, known))}. Check that it spells labels as the data does."
        )
