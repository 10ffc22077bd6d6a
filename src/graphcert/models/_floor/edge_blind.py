"""The floor: a good model that reads no edge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self, cast

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.nodes import Nodes
from graphcert._noise.dropped_nodes import DroppedNodes, Joined
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._threads import side_by_side
from graphcert._threats.budget import Budget, normalised
from graphcert._types import Array, GraphsLike
from graphcert.models._builtin import LearnsNodes, training_targets
from graphcert.models._floor.candidates import (
    Column,
    Scorer,
    as_arrays,
    as_constant,
    best_for_classes,
    best_for_column,
    each_fitted,
    floor_progress,
)
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._learning import gaps
from graphcert.models._learning.copies import noisy_copies
from graphcert.models._learning.forest import Forest, evaluate
from graphcert.models._learning.selection import dealt
from graphcert.models._learning.targets import TrainingTargets, class_weights
from graphcert.models._nodes import floor as node_floor
from graphcert.models._nodes.head import NodeHead
from graphcert.models._nodes.training_data import TrainingNodes
from graphcert.models._vocabulary import NodeData, label_key

_ROWS, _MOST_COPIES = 8_000, 32


class EdgeBlind(LearnsNodes):
    """The floor: a model of the node data alone, so that no flip of an edge changes its answer.

    A defence is worth its price only if its certified accuracy is above this model's accuracy.

    **For graphs** it reads the node count, and the counts of the 256 commonest node labels. It also
    reads the mean, spread, quartiles and extremes of each node feature and numeric attribute. It
    reads no text but the nodes' labels.

    Five-fold cross-validation on the training graphs chooses among a linear model, a random forest,
    extremely randomised trees and boosted trees. With several targets it chooses for each. With
    more than 32 classes, each leaf of a forest votes for one class, and boosting is left out if the
    classes have fewer than 20 graphs on average.

    **For nodes** it is a linear model. That reads a node's own data, the mean data of the 10 or 20
    most similar nodes, or a mix of both. Similar nodes are sought among 8,192 nodes at most, and
    not at all under noise on features or nodes. The data is the features, with or without the
    labels and numeric attributes. Sparse features stay sparse. They are also tried as binary and,
    above 256 columns, as TF-IDF. Cross-validation on the training nodes chooses among all these.

    Training on nodes takes time in proportion to the number of classes. A process does it once for
    the same node data, training nodes and classes, and remembers up to 256 MB of such floors.

    The floor beside a run's figures can be a little higher than this model's accuracy. It is the
    best of the same candidates on the test data, and for nodes it sees the data of all nodes.

    Args:
        task: `"class"`, or `"value"` for a regression on graphs.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If the task is unknown.
    """

    _summary: NodeSummary
    _linear: Array
    _forest: Forest
    _gives_chances: bool
    # In place of `_forest`: the trees of each value or target.
    _by_column: tuple[Forest, ...] = ()

    def __init__(self, *, task: str = "class") -> None:
        self._set_task(task)

    def fit(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget | None = None,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled graphs.

        Args:
            graphs: The training graphs. Each has a class or a value as its `y`, or has several
                `targets`.
            budget: Changes nothing. It is accepted so that the floor can stand in for a model that
                is trained for a budget.
            noise: The noise that the model will be smoothed with. Noise on edges changes nothing.
                Under noise that flips features or drops nodes, it learns from noisy copies.
            balanced: Divide each class's chance by its share of the graphs, and choose among the
                candidates by balanced accuracy.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If the budget is malformed; if labels are missing, or do not vary; or if
                `balanced` is given for values.
        """
        normalised(budget or 0)
        return super().fit(graphs, noise=noise, balanced=balanced, seed=seed)

    def _head_for(self, train: TrainingNodes) -> NodeHead:
        return max(node_floor.candidates(train), key=lambda each: each[1])[0]

    def _head_from(self, state: dict[str, Array], classes: int) -> NodeHead:
        return node_floor.EdgeBlindHead.from_state(state, classes)

    def _fit(
        self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int, balanced: bool
    ) -> None:
        self.choose(graphs, targets, dealt(graphs, targets, None, seed), seed, balanced, noise)

    def _fit_columns(
        self, graphs: Dataset, targets: TrainingTargets, noise: Noise | None, seed: int
    ) -> None:
        self.choose_columns(graphs, targets, dealt(graphs, None, None, seed), seed, noise)

    def choose(
        self,
        graphs: Dataset,
        targets: Array,
        fold: Array,
        seed: int,
        balanced: bool,
        noise: Noise | None = None,
    ) -> tuple[Array, list["Fold"]]:
        """Train. Returns the winner's cross-validation: each graph's chances, and the folds."""
        summary, rows, copies = _examples(graphs, noise, seed)
        targets, by_class = np.repeat(targets, copies), class_weights(targets, balanced)
        scorer, best = best_for_classes(rows, targets, by_class, fold, copies, seed)
        self._keep(summary, *scorer)
        folds = [Fold(held, EdgeBlind()._keep(summary, *arrays)) for held, arrays in best.folds]
        return best.chances, folds

    def choose_columns(
        self,
        graphs: Dataset,
        targets: TrainingTargets,
        fold: Array,
        seed: int,
        noise: Noise | None = None,
        *,
        validate: bool = False,
    ) -> tuple[Array, list["Fold"]]:
        """As `choose`, with scores for chances. Only with `validate` are there any."""
        summary, rows, copies = _examples(graphs, noise, seed)
        targets, fold = targets.repeated(copies), fold.repeat(copies)
        wanted = np.unique(fold).tolist() if validate and np.ptp(fold) else []

        def best(column: Column) -> list[Scorer]:
            scorers = best_for_column(column, wanted, seed)
            advance(1)
            return scorers

        with floor_progress(len(targets.columns)) as advance:
            by_column = side_by_side([partial(best, c) for c in _columns(rows, targets, fold)])
        *by_fold, whole = zip(*by_column, strict=True)
        self._keep_columns(summary, whole)
        scores, folds = np.zeros(targets.values.shape), []
        for number, columns in zip(wanted, by_fold, strict=True):
            floor = EdgeBlind(task=self.task)._keep_columns(summary, columns)
            folds.append(Fold(held := np.flatnonzero(fold == number), floor))
            scores[held] = floor._scores_of_rows(rows[held])
        return scores, folds

    def _keep_columns(self, summary: NodeSummary, columns: Sequence[Scorer]) -> Self:
        linear, self._by_column = zip(*columns, strict=True)
        self._summary, self._linear = summary, np.vstack(linear)
        vars(self).pop("_forest", None)
        return self

    def _node_data(self) -> NodeData:
        return self._summary.node_data()

    def _keep(self, summary: NodeSummary, linear: Array, forest: Forest) -> Self:
        self._summary, self._linear, self._forest = summary, linear, forest
        vars(self).pop("_by_column", None)
        # Only averaged trees have no linear term, and no score below 0.
        self._gives_chances = not linear.any() and forest.values.min(initial=0) >= 0
        self._gives_chances &= bool(forest.values.any())
        return self

    def scores_of(self, nodes: Nodes) -> Array:
        row = self._summary(nodes)
        return np.asarray(self._linear @ np.append(row, 1) + self._from_trees(row[None])[:, 0])

    def _from_trees(self, rows: Array) -> Array:
        return np.vstack([evaluate(forest, rows) for forest in self._by_column or [self._forest]])

    def chances(self, scores: Array) -> Array:
        odds = scores if self._gives_chances else np.exp(scores - scores.max())
        return np.asarray(odds / odds.sum())

    def _scores(self, samples: Samples) -> Array:
        return np.tile(self.scores_of(samples.nodes), (len(samples), 1))

    def _joined_scores(self, joined: Joined) -> Array | None:
        if isinstance(joined.masked, FlippedFeatures):
            return None
        return self._scores_of_rows(self._summary.of_joined(joined))

    def scores_of_counts(self, graphs: Sequence[Counter[str]]) -> Array:
        """For one that reads labels alone, from how many nodes of each graph have each."""
        labels, rows = self._summary.labels.tolist(), []
        for counts in graphs:
            by_key = {label_key(label): count for label, count in counts.items()}
            rows.append([counts.total(), *(by_key.get(key, 0) for key in labels)])
        return self._scores_of_rows(np.array(rows, np.float32))

    def _scores_of_rows(self, rows: Array) -> Array:
        linear = np.einsum("sc,kc->sk", rows, self._linear[:, :-1]) + self._linear[:, -1]
        return np.asarray(linear + self._from_trees(rows).T)

    def reads_edges(self) -> bool:
        return False

    def most_samples_per_call(self, samples: Samples) -> int:
        return len(samples)

    def _state(self) -> dict[str, Array]:
        forests = zip(
            _tree_names(len(self._by_column)), self._by_column or [self._forest], strict=True
        )
        trees = {f"{own}.{k}": v for own, forest in forests for k, v in forest._asdict().items()}
        return {**gaps.stored(self._summary), "linear": self._linear, **trees}

    def _restore(self, state: dict[str, Array]) -> None:
        summary = gaps.from_stored(NodeSummary, state).checked()
        names, outputs = _tree_names(len(self._columns or ())), self._outputs()
        forests = [Forest(*(state[f"{own}.{key}"] for key in Forest._fields)) for own in names]
        if not (
            state["linear"].shape == (outputs, summary.width + 1)
            and all(forest.keys.shape == (summary.width - 1,) for forest in forests)
        ):
            raise ValueError("its weights do not fit its features and classes")
        if self._columns is None:
            self._keep(summary, state["linear"], forests[0].checked(outputs))
        else:
            self._summary, self._linear = summary, state["linear"].astype(np.float64)
            self._by_column = tuple(forest.checked(1) for forest in forests)


def _tree_names(columns: int) -> list[str]:
    return [f"trees.{column}" for column in range(columns)] or ["trees"]


def constant(graphs: Dataset, task: str = "class") -> EdgeBlind:
    """One that reads nothing: the majority class, or the median."""
    model, nothing = EdgeBlind(task=task), np.empty(0, np.uint64)
    summary = NodeSummary(nothing, nothing, nothing)
    if (by_column := TrainingTargets.of(graphs, task, balanced=False)) is None:
        classes, targets = training_targets(graphs)
        model._keep(summary, *as_constant(np.log(np.bincount(targets) / len(targets)), 1))
    else:
        model._keep_columns(summary, [as_constant(c, 1) for c in by_column.constants()[:, None]])
        classes, model._columns, model._units = (), by_column.columns, by_column.units
    model.remember(graphs, classes)
    return model


def each_candidate(graphs: Dataset, noise: Noise | None) -> Iterator[tuple[EdgeBlind, EdgeBlind]]:
    """All the models that training chooses among, without and with `balanced`."""
    classes, targets = training_targets(graphs)
    summary, rows, copies = _examples(graphs, noise, 0)
    for fitted in each_fitted(rows, np.repeat(targets, copies)):
        plain = EdgeBlind()._keep(summary, *as_arrays(fitted))
        balanced = EdgeBlind()._keep(summary, *as_arrays(fitted, class_weights(targets)))
        plain.classes = balanced.classes = classes
        yield plain, balanced


def _examples(graphs: Dataset, noise: Noise | None, seed: int) -> tuple[NodeSummary, Array, int]:
    """So many rows for each graph in turn."""
    summary = NodeSummary.of([graph.nodes for graph in graphs])
    if noise is None or not (noise._drops or any(r.add or r.delete for r in noise._features)):
        return summary, np.array([summary(graph.nodes) for graph in graphs]), 1
    copies = min(_MOST_COPIES, max(2, _ROWS // len(graphs)))
    drawn = noisy_copies(graphs, Noise([*noise._features, *noise._nodes]), copies, seed, cells=True)
    if noise._features:
        ones = (
            one for each in cast(Iterator[FlippedFeatures | DroppedNodes], drawn) for one in each
        )
        return summary, np.array([summary(one.nodes) for one in ones]), copies
    joined = (each.joined() for each in cast(Iterator[DroppedNodes], drawn))
    return summary, np.concatenate([summary.of_joined(each) for each in joined]), copies


def _columns(rows: Array, targets: TrainingTargets, fold: Array) -> Iterator[Column]:
    for y, importance in zip(targets.values.T, targets.weights.T, strict=True):
        known = np.flatnonzero(importance)
        own = y[known].astype(int if targets.are_classes else float)
        graphs = len(np.unique(targets.owners[known]))
        yield Column(rows[known], own, importance[known], fold[known], graphs)


class Fold(NamedTuple):
    """The positions of some graphs, and a floor that was trained on the others."""

    held: Array
    floor: EdgeBlind
