"""What a proof must supply: which variants to ask a model about, and what its answers prove."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Generic, NamedTuple

from graphcert._engine.engine import ModelSetup
from graphcert._engine.jobs import Job, Result
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import Prediction
from graphcert._noise.coverage import warn_of_empty_regions
from graphcert._noise.noise import Noise
from graphcert._results.intervals import IntervalProof, Threshold
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.run import Run
from graphcert._results.settings import Settings
from graphcert._results.storage.votes import Checkpoint
from graphcert._tasks.task import Task
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._nodes.floor import EdgeBlindHead

# For each real output, what makes it a class, if it stands for one.
Thresholds = Sequence[Threshold | None]


class NodeTargets(NamedTuple, Generic[Result]):
    nodes: Array
    # Indices into `nodes`: those that have their results, and where one goes.
    done: Collection[int]
    settle: Callable[[int, Result], None]
    streams: Streams
    checkpoint: Checkpoint

    def groups(self, size: int) -> list[range]:
        """Those with work left. They are the same however often a run is resumed."""
        every = range(len(self.nodes))
        groups = (every[first : first + size] for first in every[::size])
        return [group for group in groups if not all(index in self.done for index in group)]


class NodeWork(ABC, Generic[Result]):
    # What its requests need of the graph. They find it on the classifier.
    worker_state: Any

    @abstractmethod
    def jobs(self, model: Model, targets: NodeTargets[Result]) -> Sequence[Job[None]]:
        """Together they settle every target. `model` is only there to be looked at."""


class Certifier(ABC):
    """`prove` reduces the votes on a graph's variants, and `prove_values` the real outputs.

    Each is a generator that yields requests for the model's answers. Random numbers come from
    `streams` alone, and `model` is only there to be looked at.
    """

    # How its proofs are stored and shown.
    method: Method
    # What it records. Where no result depends on the seed, a fixed one keeps stored runs the same.
    settings = Settings(seed=0)
    # What anchors the certificate of a graph without edge features, if the model may read some.
    without_edge_features = Derived.NOTHING
    # Not if nodes can come and go.
    may_be_anchored = True
    # Whether `floor_radii` takes keys of features, and `floor_radii_at` does too.
    has_floor_on_features = False

    @abstractmethod
    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        """The proof of a graph's class."""

    def prove_together(self, model: Model, graphs: Iterable[Graph]) -> Sequence[Proof | None]:
        """Where jobs would cost more than their work: the very proofs of `prove`, for as many of
        the first graphs as it likes. The rest, and those that get None, are left to that."""
        return ()

    def prove_values(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, thresholds: Thresholds
    ) -> Job[list[IntervalProof]]:
        """A proof for each of the model's outputs, all from the same variants."""
        raise self._cannot("certifies no values")

    @property
    def value_method(self) -> Method:
        """What `method` is for classes."""
        raise self._cannot("certifies no values")

    def prove_nodes(self, graph: Graph) -> NodeWork[Proof]:
        """As `prove`, for many nodes that share the variants."""
        raise self._cannot("certifies no nodes")

    def predict(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams
    ) -> Job[Prediction]:
        """The answer that `prove` is about."""
        raise self._cannot("predicts nothing")

    def predict_nodes(self, graph: Graph, anchor: Graph) -> NodeWork[Prediction]:
        raise self._cannot("predicts nothing of nodes")

    def _cannot(self, what: str) -> GraphCertError:
        return GraphCertError(f"A proof by {self.method.name} {what}. Use another.")

    def settings_for(self, task: Task) -> Settings:
        return self.settings

    def setup(self, setup: ModelSetup, graphs: Dataset) -> ModelSetup:
        """With what this proof's options settle."""
        return setup

    def floor_training(self, train: Dataset) -> tuple[Dataset, Noise | None]:
        """What the edge-blind model is trained on, to be this classifier's model."""
        return train, None

    def floor_radii(
        self, floor: Classifier, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        """Its answer then, and for each key on nodes at least the radius that it would get."""
        return None, [0] * len(keys)

    def floor_radii_at(
        self, floor: EdgeBlindHead, graph: Graph, nodes: Array, keys: Sequence[str]
    ) -> tuple[Array, Array]:
        """The same for nodes and keys of features: the columns of its answers, and a row of radii
        for each. It reads a node's own data alone."""
        raise self._cannot("has no floor against flips of features")

    def preview(self, task: Task, graphs: Dataset, *, predicting: bool = False) -> None:  # noqa: B027
        """Before the work: warn of whatever would leave it without a result."""

    def review(self, run: Run, graphs: Dataset) -> None:
        """After `certify`: warn of whatever makes the run worth less than it seems."""
        if regions := self.method.all_regions():
            warn_of_empty_regions(regions, [c._capacity.sizes for c in run[: len(graphs._whole)]])
        run._method.task.review([certificate.prediction for certificate in run], graphs)
