"""The question that a model answers: what gets an answer, and how it is read and scored."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset, as_dataset, examined_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.schema import Schema
from graphcert._graphs.targets import scored_label
from graphcert._noise.noise import Noise
from graphcert._registry import Registry
from graphcert._types import GraphsLike, Label, NodesLike
from graphcert._wording import some
from graphcert.models._checks.references import GetReferences
from graphcert.models._classifier import Classifier
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._floor.scoring import ACCURACY, BALANCED, ByFigure
from graphcert.models._model import Model
from graphcert.models._vocabulary import NodeData

TASKS: Registry[type["Task"]] = Registry("graphcert._tasks")
MOST_SKETCHED = 30
# The figures that need no true answers.
CERTIFIED, WIDTH = "certified", "width"
# Where one class has more of the graphs than this, plain accuracy says little of the others.
_DOMINANT = 0.8

# For each figure: by key of a budget, the floor's score against 1, 2, ... attacked nodes.
AttackedFloor: TypeAlias = Mapping[str, Mapping[str, Sequence[float]]]


class Sketch(NamedTuple):
    """A few nodes around a target, which is the first, for a report to draw."""

    ids: tuple[str, ...]
    # The two ends, and the number of the region.
    edges: tuple[tuple[int, int, int], ...]
    directed: bool


class NodeLocation(NamedTuple):
    """Where a node lies in its graph."""

    position: int
    degree: int
    sketch: Sketch | None = None


class Unit(NamedTuple):
    """What gets one certificate, with its true answer if that is known."""

    graph: Graph
    name: str | None
    y: Label
    location: NodeLocation | None = None


class Preflight(NamedTuple):
    """How a model is checked before it is put to work."""

    classes: tuple[Label, ...] | None
    # Makes the changed graphs on which it is tried first.
    probing: Noise
    deterministic: bool
    device: str | None
    # Whether a model of graphs gets positions in place of the nodes' ids.
    hides_ids: bool
    # If the model is asked about molecules: how a graph is made of one. `probing` then edits them.
    molecules: MoleculeForm | None = None


class Task(ABC):
    """A call resolves its task once, and all else asks that. The defaults suit a class for a graph.

    Subclasses are frozen dataclasses. Defining one registers its `name`, for stored runs.
    """

    name: ClassVar[str]
    # What gets an answer, and whether all of those lie in one graph and share its variants.
    noun: ClassVar[str] = "graph"
    shares_graph: ClassVar[bool] = False
    # Whether a prediction is right or wrong, and not only near.
    has_accuracy: ClassVar[bool] = True
    # Whether a proof bounds the model's real outputs, in place of counting its votes.
    has_intervals: ClassVar[bool] = False
    # Its name, if it is one of several; the two classes that a score ranks; and above which score
    # the second wins, if that is not left to the model.
    target: str | None = None
    classes: tuple[Label, ...] = ()
    threshold: float | None = None
    # What the commands take unless they are told otherwise, as they spell it.
    default_model: ClassVar[str] = "WL"
    default_noise: ClassVar[str] = "add=0.002,delete=0.6"

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            TASKS.add(cls.name, cls)

    # What is asked.

    def resolved(
        self, model: Model, classes: tuple[Label, ...] | None, schema: Schema | None, *sets: Dataset
    ) -> "Task":
        """With what the model, its classifier's schema and the data tell of its outputs."""
        return self

    def to_predict(
        self, model: Model, classes: tuple[Label, ...] | None, schema: Schema | None, data: Dataset
    ) -> "Task":
        """As `resolved`, for requests."""
        return self.resolved(model, classes, schema, data)

    @property
    def targets(self) -> Sequence["Task"]:
        """Each gets a run of its own, from the same variants."""
        return (self,)

    @property
    def names(self) -> tuple[str, ...] | None:
        """Those of the `targets`, if they are several."""
        return None

    def settling(self, schema: Schema) -> Schema:
        """With what a classifier must remember to predict as it certified."""
        return schema

    def settings(self) -> Mapping[str, Any]:
        """What run.json keeps beside its name."""
        return {}

    @staticmethod
    def named(name: str, settings: Mapping[str, Any]) -> "Task":
        """From run.json, which is anyone's: it raises ValueError, KeyError or TypeError."""
        if name not in TASKS:
            raise ValueError(f"there is no task {name!r}")
        return TASKS[name].from_settings(settings)

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**settings)

    # What gets an answer.

    def everything(self, graphs: Dataset, per_class: int | None, seed: int) -> Dataset:
        """All that could, with the splits that came with it or that `per_class` asks for."""
        return graphs

    def random_split(self, data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
        """Of `everything`: what to train on, and the `share` to test."""
        train, test = data.split(test=share, seed=seed)
        return train, test

    def with_validation(
        self, train: Dataset, validation: GraphsLike | NodesLike
    ) -> tuple[Dataset, Dataset]:
        """What to train on beside the validation data that the user named, and that data."""
        return train, examined_dataset(validation)

    def among(self, graphs: Dataset, nodes: NodesLike | None) -> Dataset:
        """The part of a request that is to be answered."""
        return graphs

    def training_data(self, graphs: Dataset, baselines: GraphsLike | NodesLike) -> Dataset:
        """What the floor learns from, as the user named it."""
        return as_dataset(baselines, directed=graphs.directed)

    def with_answers(self, graphs: Dataset) -> Dataset:
        """With the true answers to this task as their `y`."""
        return graphs

    def units(self, graphs: Dataset, regions: Noise | None) -> Sequence[Unit]:
        """What gets a certificate, in the order of the run."""
        return [Unit(graph, graph.name, scored_label(graph)) for graph in graphs]

    def positions(self, graphs: Dataset) -> list[int | None]:
        """For each unit, the node that is answered for, if any."""
        return [None] * len(graphs)

    def fingerprinted(self, graphs: Iterable[Graph]) -> Iterable[object]:
        """What tells these units from any others."""
        return graphs

    def labels(self, graphs: Dataset) -> list[Label]:
        """The classes that the data has."""
        return list(graphs.classes)

    # How outputs are read.

    @abstractmethod
    def reader(
        self, model: Model, graphs: Dataset, how: Preflight
    ) -> AbstractContextManager[tuple[Classifier, GetReferences]]:
        """The model as it runs once it has passed the preflight, and its reference outputs."""

    def check(self, classifier: Classifier, graphs: Dataset, noise: Noise) -> None:  # noqa: B027
        """Before the long work: refuse a model that answers another question."""

    def cutoff(self, model: Model) -> float | None:
        """Above which a real output means the second of its `classes`, if it stands for one."""
        return None

    # How answers are scored.

    def fits(self, y: Label) -> bool:
        """Whether that can be a true answer."""
        return True

    def is_right(self, prediction: Label, y: Label) -> bool:
        """Whether an answer counts towards accuracy."""
        return bool(prediction == y)

    def figures(self, ys: Sequence[Sequence[Label]]) -> list[str]:
        """From the true answers of each fold: the keys of its figures, the leading one first."""
        if not all(map(is_labelled, ys)):
            return [CERTIFIED]
        is_even = dominant_class(y for fold in ys for y in fold) is None
        return [ACCURACY, BALANCED] if is_even else [BALANCED, ACCURACY]

    @abstractmethod
    def baselines(self, train: Dataset, test: Dataset) -> ByFigure:
        """The scores of models that ignore the edges, under the key of each figure."""

    def floor_data(self, train: Dataset, test: Dataset) -> NodeData:
        """What the floor of `baselines` reads."""
        return NodeSummary.unfilled([graph.nodes for graph in (*train, *test)]).node_data()

    def attacked_floor(
        self,
        train: Dataset,
        test: Dataset,
        regions: Noise,
        keys: Sequence[str],
        certified: Callable[[], AttackedFloor],
    ) -> AttackedFloor:
        """Attacks on nodes move the floor too. `certified` proves it as the run's model is."""
        return certified()

    @abstractmethod
    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        """After the work: warn of whatever makes the scores misleading."""


def is_labelled(ys: Iterable[Label]) -> bool:
    return any(y is not None for y in ys)


def dominant_class(ys: Iterable[Label]) -> tuple[Label, float] | None:
    """The class that has most of the known answers, but not all, and its share."""
    sizes = Counter(y for y in ys if y is not None)
    shares = ((label, size / sizes.total()) for label, size in sizes.items())
    return next(((label, share) for label, share in shares if _DOMINANT < share < 1), None)


def warn_of_other_spellings(
    predictions: Sequence[Label], known: Collection[Label], of: str
) -> None:
    predicted = set(predictions) - {None}
    if len(known) > 1 and predicted - set(known) and set(known) - predicted:
        ours, theirs = (some(sorted(map(repr, each))) for each in (predicted, known))
        warn(
            f"The model predicts {ours}, and the {of} are labelled {theirs}. Check that it spells "
            "labels as the data does."
        )
