"""What all built-in models share: training, prediction and saving."""

import hashlib
import inspect
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.derived.detect import examined
from graphcert._graphs.derived.marks import ON_NODES, Derived, union
from graphcert._graphs.examined_once import ExaminedOnce
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.nodes import is_sparse, sparse_parts
from graphcert._graphs.schema import Schema, converted
from graphcert._graphs.schema.fields import NAMING, NODE_IDS
from graphcert._graphs.targets import Column, refuse_values_as_classes
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._noise.samples import Samples, unperturbed
from graphcert._progress import step
from graphcert._threats.features import without_coded_labels
from graphcert._threats.named_values import NamedValues
from graphcert._types import Array, GraphLike, GraphsLike, Label, NodesLike, PathLike
from graphcert._wording import counted
from graphcert.models import _saving
from graphcert.models._classifier import Classifier
from graphcert.models._failures import finding_the_graph
from graphcert.models._learning.targets import TrainingTargets, class_weights
from graphcert.models._model import Batching, Function, Model, Shortcuts, not_a_classifier
from graphcert.models._vocabulary import NodeData

if TYPE_CHECKING:
    from graphcert.models._nodes.head import NodeHead
    from graphcert.models._nodes.training_data import TrainingNodes

_TASKS = ("class", "value")
_NO_VALUES_OF_NODES = 'Of nodes, only classes are learnt. Leave task="value" out.'


class BuiltIn(Model):
    """A model that graphcert trains. Its constructor's arguments are its attributes."""

    # Whether it learns classes or real values.
    task: str = "class"
    # The noise that the model was trained with.
    noise: Noise | None = None
    _reads_edge_features = False
    # A digest of each training graph, to notice when accuracy is measured on them.
    _trained_on: Array = np.empty(0, np.uint64)
    # What it has learnt, if that is about nodes.
    _node_head: "NodeHead | None" = None
    # What its outputs are about, if it has learnt values or several targets. `classes` is then ().
    _columns: tuple[Column, ...] | None = None
    _units: Array

    def _set_task(self, task: str) -> None:
        if not isinstance(task, str) or task not in _TASKS:
            raise GraphCertError(f"A model has no task {task!r}. {choices(task, _TASKS)}")
        if task == "value" and type(self)._fit_columns is BuiltIn._fit_columns:
            raise one_class_only(type(self).__name__)
        self.task = task

    def fit(
        self,
        graphs: GraphsLike,
        *,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled graphs, and with `noise` on noisy copies of them.

        `SGC` and `Neighbours` refuse whole graphs: train them with `fit_nodes`.

        Args:
            graphs: The training graphs. Each has a class or a value as its `y`, or has several
                `targets`, as the introduction to `graphcert.models` describes.
            noise: The noise that the model will be smoothed with. By default the model is trained
                on the graphs as they are.
            balanced: Let each class count alike, however few graphs it has. By default each graph
                counts alike.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If a graph has no label, or there are fewer than two classes; if the
                labels look like real values and the task is `"class"`; if no target varies; or if
                `balanced` is given for values.

        Warns:
            GraphCertWarning: If one of several targets is unknown, or the same, in all graphs.
        """
        graphs = as_dataset(graphs)
        noise = None if noise is None else checked_noise(noise)
        if noise is not None and (noise._features or noise._drops):
            graphs = graphs._like(map(without_coded_labels, graphs._whole))
        with self._training():
            if isinstance(graphs, NodeSet):
                if self.task == "value":
                    raise GraphCertError(_NO_VALUES_OF_NODES)
                return self._learn_nodes(graphs, noise, checked_seed(seed), balanced)
            if (targets := TrainingTargets.of(graphs, self.task, balanced)) is not None:
                return self._learn_columns(graphs, targets, noise, checked_seed(seed))
            return self._learn_classes(graphs, noise, checked_seed(seed), balanced)

    def _training(self) -> AbstractContextManager[None]:
        return step(f"Training {type(self).__name__}")

    def _learn_classes(
        self, graphs: Dataset, noise: Noise | None, seed: int, balanced: bool
    ) -> Self:
        classes, targets = training_targets(graphs)
        with finding_the_graph(graphs, lambda i: noise and noise._threat.sizes(graphs[i])):
            self._fit(graphs, targets, noise, seed, balanced)
        self.remember(graphs, classes, noise)
        return self

    def _learn_nodes(self, nodes: NodeSet, noise: Noise | None, seed: int, balanced: bool) -> Self:
        from graphcert.models._nodes.training_data import TrainingNodes

        train = TrainingNodes(nodes, noise, seed)
        head = self._head_for(train)
        if balanced:
            head = head.weighted(class_weights(train.targets))
        return self.with_head(head, nodes, train.classes, noise)

    def with_head(
        self,
        head: "NodeHead",
        nodes: NodeSet,
        classes: tuple[Label, ...],
        noise: Noise | None = None,
    ) -> Self:
        """The end of training on nodes."""
        self.remember(nodes, classes, noise)
        self._node_head = head
        return self

    def _learn_columns(
        self, graphs: Dataset, targets: TrainingTargets, noise: Noise | None, seed: int
    ) -> Self:
        useful = np.flatnonzero(targets.weights.any(axis=1))
        with finding_the_graph(graphs, lambda i: noise and noise._threat.sizes(graphs[i])):
            self._fit_columns(graphs[useful], targets.taken(useful), noise, seed)
        self._columns, self._units = targets.columns, targets.units
        self.remember(graphs, (), noise)
        return self

    def _fit_columns(
        self, graphs: Dataset, targets: TrainingTargets, noise: Noise | None, seed: int
    ) -> None:
        """Learn `_scores` that are the targets' values, or rise with them and pass 0 between two
        classes. A column without a known target may be any finite number."""
        raise one_class_only(type(self).__name__)

    def remember(
        self, graphs: Dataset, classes: tuple[Label, ...], noise: Noise | None = None
    ) -> None:
        """The end of training."""
        self.classes, self.noise = classes, noise
        for name in ("_node_head", *(("_columns", "_units") if classes else ())):
            vars(self).pop(name, None)
        self._trained_on, whole = np.unique(_digests(graphs)), graphs._whole
        spellings = {} if noise is None else NamedValues(noise._threat).spellings_in(whole)
        self._schema = replace(_schema_of(graphs), spellings=spellings)

    def reads(self, field: str) -> bool:
        if not _saving.is_built_in(self) or self.classes is None:
            return super().reads(field)
        head = self._node_head
        if head is not None and head.reads_ids and field in (NODE_IDS, NAMING):
            return True
        return (self._node_data() if head is None else head.encoding.node_data()).has(field)

    def _node_data(self) -> NodeData:
        """What it reads of the nodes, once it is trained on graphs."""
        return NodeData(labels=True)

    def cutoff(self) -> float | None:
        return 0.0

    def _fitting(self, graphs: GraphsLike) -> Sequence[Graph]:
        """As it was trained to read them."""
        if (schema := self._schema) is None:
            self.refuse_flags_as_labels(given := as_dataset(graphs))
            return given
        fitting = converted(as_dataset(graphs, directed=schema.directed), schema, exact=False)
        schema.check(fitting, self.reads, exact=False)
        return fitting

    def _as_sample(self, graph: Graph) -> Samples:
        return unperturbed(graph)

    def _head_for(self, train: "TrainingNodes") -> "NodeHead":
        raise self._not_of_nodes()

    def _head_from(self, state: dict[str, Array], classes: int) -> "NodeHead":
        """As `_restore`."""
        raise self._not_of_nodes()

    def _not_of_nodes(self) -> GraphCertError:
        return GraphCertError(
            f"{type(self).__name__} is a model of whole graphs. For nodes, use SGC, Neighbours, "
            "GCN or EdgeBlind."
        )

    def for_graphs(self) -> Model:
        if self._columns is not None:
            raise not_a_classifier(type(self).__name__, self._columns[0].name is not None)
        return self.for_values()

    def columns(self) -> tuple[Column, ...] | None:
        return self._columns

    def for_values(self) -> Model:
        if self._node_head is not None:
            raise GraphCertError(
                f"This {type(self).__name__} was trained on nodes. Use certify_nodes or "
                "predict_nodes (--task node)."
            )
        return self

    def for_nodes(self) -> Model:
        if self._node_head is None:
            raise self._not_of_nodes()
        own: Model = Function(self)
        if _saving.is_built_in(self):
            own = head = self._node_head.fresh()
            head.title = repr(self)
        own.classes = self.classes
        return own

    def predict(self, graphs: GraphsLike) -> list[Any]:
        """The model's own answers for the graphs as they are. Nothing certifies these.

        A certificate is about the answers of its classifier, such as `Smoothed.predict`. For a
        model that was trained on nodes, use the classifier's `predict_nodes`.

        Args:
            graphs: One graph or many. They need no labels.

        Returns:
            For each graph a label, a value, or a dict with one of those for each target.

        Raises:
            GraphCertError: If the model is not trained, or was trained on nodes; or if the graphs
                differ from the training graphs in directedness or in the data that it reads.
        """
        if (columns := self._columns) is not None:
            rows = (self(self._as_sample(graph))[0].tolist() for graph in self._fitting(graphs))
            return [_answer(columns, row) for row in rows]
        classifier = Classifier(self.for_graphs())
        return [classifier.labels(self._as_sample(graph))[0] for graph in self._fitting(graphs)]

    def save(self, path: PathLike) -> None:
        """Write the trained model to a file, which [`models.load`][graphcert.models.load] reads.

        Args:
            path: The file, such as `"model.safetensors"`. An earlier file there is replaced, and
                stays whole if writing fails.

        Raises:
            GraphCertError: If the model is not trained; if a class is not a number, text or a tuple
                of those; or if the model is a subclass of yours: save its classifier instead.

        Warns:
            GraphCertWarning: If a rule of the training noise is a Python function. The file then
                holds no noise, so give the noise again on loading.
        """
        _saving.save(self, path, None, self._schema)

    def __call__(self, samples: Samples) -> Array:
        """Scores, with a column for each of `classes`, or else for its value or each target. If it
        was trained on nodes, their shape is (samples, nodes, classes)."""
        if self._node_head is not None:
            return self._node_head.fresh()(samples)
        if self.classes is None:
            raise GraphCertError(f"This {type(self).__name__} is not trained. Call fit first.")
        return self._in_units(self._scores(samples))

    def _in_units(self, scores: Array) -> Array:
        return scores if self._columns is None else scores * self._units[0] + self._units[1]

    def _outputs(self) -> int:
        return len(self._columns or self.classes or ())

    def scores_of_joined(self, joined: Joined) -> Array | None:
        is_ready = _saving.is_built_in(self) and self.classes is not None
        scores = self._joined_scores(joined) if is_ready else None
        return None if scores is None else self._in_units(scores)

    def _joined_scores(self, joined: Joined) -> Array | None:
        """With a row for every sample."""
        return None

    @abstractmethod
    def _fit(
        self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int, balanced: bool
    ) -> None:
        """Learn each graph's target, which is its label's position among the classes."""

    @abstractmethod
    def _scores(self, samples: Samples) -> Array:
        """A row for each sample, which no other sample, earlier call or random number affects."""

    @abstractmethod
    def _state(self) -> dict[str, Array]:
        """All that training learnt."""

    @abstractmethod
    def _restore(self, state: dict[str, Array]) -> None:
        """Take `_state` from a file, which is anyone's: raise ValueError unless it fits."""

    def batching(self) -> Batching:
        return "exact" if _saving.is_built_in(self) else "unknown"

    def reads_edges(self) -> bool:
        """False only if its scores are the same for all graphs on the same nodes."""
        return True

    def shortcuts(self, graph: Graph) -> Shortcuts | None:
        """None if variants must be scored as samples."""
        return None

    def count_training_graphs(self, graphs: Dataset) -> int:
        """How many of the graphs it was trained on."""
        return int(self._was_trained_on(graphs).sum())

    def _was_trained_within(self, graphs: Dataset) -> bool:
        """Whether all its training graphs are among these."""
        return bool(np.isin(self._trained_on, _digests(graphs)).all())

    def _was_trained_on(self, graphs: Dataset) -> Array:
        return np.isin(_digests(graphs), self._trained_on)

    def content_digest(self) -> str | None:
        try:
            return _saving.fingerprint(self)
        except GraphCertError:  # It has no file, as with labels that a file cannot hold.
            return None

    def fingerprinted(self) -> dict[str, Any]:
        """For a user's subclass, which has no file."""
        if self.classes is None:
            return {}
        return {"learnt arrays": _saving.learnt(self), "learnt columns": self._columns}

    def constructor_settings(self) -> dict[str, Any]:
        """The arguments that make an untrained model like this one."""
        names = inspect.signature(type(self)).parameters
        settings = {name: getattr(self, name) for name in names}
        return {key: value for key, value in settings.items() if (key, value) != ("task", "class")}

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}={value!r}" for name, value in self.constructor_settings().items()
        )
        return f"{type(self).__name__}({settings})"


class LearnsNodes(BuiltIn):
    """A built-in that can be trained on nodes. It supplies `_head_for` and `_head_from`."""

    def fit_nodes(
        self,
        graph: GraphLike,
        nodes: NodesLike,
        *,
        hidden: NodesLike | None = None,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on the classes of some nodes of one graph, and with `noise` on noisy copies of it.

        A model that has seen the test nodes' edges may have memorised them, which flatters its
        certificates. So give the test nodes as `hidden`.

        Args:
            graph: One graph, whose `node_y` holds the classes.
            nodes: The training nodes: positions, a mask, or the name of one of `graph.node_splits`.
            hidden: Nodes to remove during training, given in the same way. By default none is.
            noise: The noise that the model will be smoothed with. By default the model is trained
                on the graph as it is.
            balanced: Let each class count alike, however few nodes it has. The chance of each class
                is then divided by its share of the training nodes.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If a training node has no class, or is also hidden; if there are fewer
                than two classes; or if the model has `task="value"`.
        """
        return self.fit(NodeSet.of(graph, nodes, hidden), noise=noise, balanced=balanced, seed=seed)

    def _not_of_nodes(self) -> GraphCertError:
        return GraphCertError(
            f"This {type(self).__name__} is not trained on nodes. Call fit_nodes first."
        )


def needs_training(model: object) -> bool:
    return isinstance(model, BuiltIn) and model.classes is None


def knows_nodes_by_id(model: object) -> bool:
    head = model._node_head if isinstance(model, BuiltIn) else None
    return head is not None and head.reads_ids


def one_class_only(what: str) -> GraphCertError:
    return GraphCertError(
        f"{what} learns one class for each answer, and neither values nor several targets. For "
        "those, train WL or GIN. Or take one target of classes with dataset.task(name)."
    )


def _answer(columns: tuple[Column, ...], row: list[float]) -> Any:
    answers = {
        name: classes[value > 0] if classes else value
        for (name, classes), value in zip(columns, row, strict=True)
    }
    return answers.get(None, answers)


_schemas = ExaminedOnce[Schema]()


def _schema_of(graphs: Dataset) -> Schema:
    """Many models are trained on the same graphs, which are examined once."""
    whole = graphs._whole

    def find() -> Schema:
        derived = union(graph._origin.derived for graph in examined(whole))
        return replace(Schema.of(whole), derived=derived & (ON_NODES | Derived.WEIGHTS))

    return _schemas.get(graphs.graph if isinstance(graphs, NodeSet) else graphs, whole, find)


def _digests(graphs: Dataset) -> Array:
    if isinstance(graphs, NodeSet):
        return _node_digests(graphs.graph, graphs.nodes)
    digests = []
    for graph in graphs:
        digest = hashlib.blake2b(graph.edges.tobytes(), digest_size=8)
        labels = None if graph.node_labels is None else graph.node_labels.tolist()
        digest.update(repr((graph.num_nodes, labels)).encode())
        if (x := graph.node_features) is not None:
            for part in sparse_parts(x) if is_sparse(x) else [x]:
                digest.update(part.tobytes())
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u8")


def _node_digests(graph: Graph, nodes: Array) -> Array:
    """Ids that are positions mean the same only in a graph of the same size."""
    names = (repr((graph.num_nodes, plain(node))).encode() for node in graph.node_ids[nodes])
    digests = (hashlib.blake2b(name, digest_size=8).digest() for name in names)
    return np.frombuffer(b"".join(digests), "<u8")


def training_targets(graphs: Dataset) -> tuple[tuple[Label, ...], Array]:
    """The classes, and each graph's position among them."""
    if unlabelled := sum(graph.y is None for graph in graphs):
        remedy = " Take one of their targets with dataset.task(name)." if graphs.tasks else ""
        have = "has" if unlabelled == 1 else "have"
        raise GraphCertError(
            f"{unlabelled} of {counted(len(graphs), 'graph')} {have} "
            f"no label y to train on.{remedy}"
        )
    position = {label: i for i, label in enumerate(graphs.classes)}
    if len(position) < 2:
        raise GraphCertError(f"Training needs two classes or more; these have {list(position)}.")
    refuse_values_as_classes(position, len(graphs))
    return tuple(position), np.array([position[graph.y] for graph in graphs])
