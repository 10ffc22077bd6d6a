"""The floor: a good model that reads no edge."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.nodes import Nodes
from graphcert._noise.dropped_nodes import DroppedNodes, Joined
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._threats.budget import Budget, normalised
from graphcert._types import Array, GraphsLike
from graphcert.models._builtin import LearnsNodes, training_targets
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._learning import gaps
from graphcert.models._learning.copies import noisy_copies
from graphcert.models._learning.forest import (
    Forest,
    evaluate,
    fewest_to_split,
    from_boosted_trees,
    from_trees,
)
from graphcert.models._learning.selection import FOLDS, dealt, enough_folds, quietly_on_one_thread
from graphcert.models._learning.targets import TrainingTargets, class_weights
from graphcert.models._nodes import floor as node_floor
from graphcert.models._nodes.head import NodeHead
from graphcert.models._nodes.training_data import TrainingNodes
from graphcert.models._vocabulary import NodeData, label_key

_TREES, _BOOSTING_ROUNDS = 200, 100
_ROWS, _MOST_COPIES = 8_000, 32


class EdgeBlind(LearnsNodes):
    """A model of the node data alone, so that no flip changes its answer.

    It reads the node count, the count of each node label, and the mean, spread, quartiles and
    extremes of each node feature and numeric attribute. Cross-validation on the training graphs
    chooses among a linear model, a random forest, extremely randomised trees and boosted trees.
    With several targets it chooses for each. For nodes, it chooses between a linear model, and the
    same on a graph that joins each node to those with the most similar features.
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
        """Train on labelled graphs. Returns the model, which is the same for every `budget` of
        flips, and for every `noise` on edges alone.

        With `balanced` each class's chance is divided by its share of the graphs, and balanced
        accuracy makes the choice.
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
        with quietly_on_one_thread():
            validated = (
                _cross_validated(each, rows, targets, by_class, fold, copies, seed)
                for each in candidates(len(rows), seed)
            )
            best = max(validated, key=lambda each: each.hits)
            self._keep(summary, *as_arrays(best.estimator.fit(rows, targets), by_class))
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
        among = candidates(len(rows), seed, not targets.are_classes)
        wanted = np.unique(fold).tolist() if validate and np.ptp(fold) else []
        with quietly_on_one_thread():
            by_column = [
                _Column(rows, targets, column, fold).best(among, wanted)
                for column in range(len(targets.columns))
            ]
        *by_fold, whole = zip(*by_column, strict=True)
        self._keep_columns(summary, whole)
        scores, folds = np.zeros(targets.values.shape), []
        for number, columns in zip(wanted, by_fold, strict=True):
            floor = EdgeBlind(task=self.task)._keep_columns(summary, columns)
            folds.append(Fold(held := np.flatnonzero(fold == number), floor))
            scores[held] = floor._scores_of_rows(rows[held])
        return scores, folds

    def _keep_columns(self, summary: NodeSummary, columns: Sequence[tuple[Array, Forest]]) -> Self:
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
        model._keep(summary, *_as_constant(np.log(np.bincount(targets) / len(targets)), 1))
    else:
        model._keep_columns(summary, [_as_constant(c, 1) for c in by_column.constants()[:, None]])
        classes, model._columns, model._units = (), by_column.columns, by_column.units
    model.remember(graphs, classes)
    return model


def _as_constant(scores: Array, width: int) -> tuple[Array, Forest]:
    """As `as_arrays`, for rows of that width."""
    linear = np.column_stack([np.zeros((len(scores), width)), scores])
    return linear, from_boosted_trees(np.arange(width - 1, dtype=np.uint64), [], len(scores))


def each_candidate(graphs: Dataset, noise: Noise | None) -> Iterator[tuple[EdgeBlind, EdgeBlind]]:
    """All the models that training chooses among, without and with `balanced`."""
    classes, targets = training_targets(graphs)
    summary, rows, copies = _examples(graphs, noise, 0)
    for estimator in candidates(len(rows), 0):
        with quietly_on_one_thread():
            fitted = estimator.fit(rows, np.repeat(targets, copies))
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


def candidates(graphs: int, seed: int, of_values: bool = False) -> list[Any]:
    """Unfitted estimators for so many training graphs, the simplest first."""
    from sklearn import ensemble
    from sklearn.linear_model import LogisticRegression, RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    seed %= 2**32
    forest = {"min_samples_split": fewest_to_split(graphs), "random_state": seed}
    leaf = min(20, 1 + graphs // 30)
    boosting = {"max_iter": _BOOSTING_ROUNDS, "min_samples_leaf": leaf, "random_state": seed}
    if of_values:
        return [
            make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 8))),
            ensemble.RandomForestRegressor(_TREES, max_features=0.5, **forest),
            ensemble.ExtraTreesRegressor(_TREES, max_features=0.5, **forest),
            ensemble.HistGradientBoostingRegressor(early_stopping=False, **boosting),
        ]
    return [
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=2_000)),
        ensemble.RandomForestClassifier(_TREES, **forest),
        ensemble.ExtraTreesClassifier(_TREES, **forest),
        ensemble.HistGradientBoostingClassifier(early_stopping=False, **boosting),
    ]


class Fold(NamedTuple):
    """The positions of some graphs, and a floor that was trained on the others."""

    held: Array
    floor: EdgeBlind


class _CrossValidation(NamedTuple):
    estimator: Any
    hits: float
    chances: Array
    # Those whose training graphs have every class.
    folds: list[tuple[Array, tuple[Array, Forest]]]


def _cross_validated(
    estimator: Any,
    rows: Array,
    targets: Array,
    by_class: Array,
    fold: Array,
    copies: int,
    seed: int,
) -> _CrossValidation:
    """Answers on held-out folds."""
    own = targets[::copies]
    order = np.lexsort([np.random.default_rng(seed).random(len(own)), own])
    fold, order = fold[order], order[:, None] * copies + np.arange(copies)
    shares = np.bincount(targets) * by_class / len(targets)
    hits, chances, folds = 0.0, np.tile(shares, (len(rows), 1)), []
    for number in range(FOLDS):
        held = order[fold == number].ravel()
        rest = np.setdiff1d(order, held)
        if len(held) and len(seen := np.unique(targets[rest])) > 1:
            found = estimator.fit(rows[rest], targets[rest]).predict_proba(rows[held])
            if np.ptp(by_class):
                found = found * by_class[seen] / (found @ by_class[seen])[:, None]
            hits += (seen[found.argmax(axis=1)] == targets[held]) @ by_class[targets[held]]
            chances[held] = 0
            chances[np.ix_(held, seen)] = found
            if len(seen) == len(shares):
                folds.append((held, as_arrays(estimator, by_class)))
    return _CrossValidation(estimator, hits, chances, folds)


def as_arrays(fitted: Any, by_class: Array | float = 1.0) -> tuple[Array, Forest]:
    """Any candidate's scores as a linear function, with the bias last, plus a sum over trees.

    `by_class` multiplies the classes' chances. Weights on the rows would hardly move a forest,
    whose leaves are nearly pure.
    """
    classes, width = len(getattr(fitted, "classes_", [None])), fitted.n_features_in_
    keys, linear = np.arange(width - 1, dtype=np.uint64), np.zeros((classes, width + 1))
    if hasattr(fitted, "estimators_"):
        forest = from_trees(keys, fitted.estimators_)
        return linear, forest._replace(values=(forest.values * by_class).astype(np.float32))
    linear[:, -1] = np.log(by_class)
    if hasattr(fitted, "steps"):
        scaler, head = fitted
        weights = np.atleast_2d(head.coef_) / scaler.scale_
        # With two classes there is one row, that of the second.
        bias = head.intercept_ - weights @ scaler.mean_
        linear[-len(weights) :] += np.column_stack([weights, bias])
        return linear, from_boosted_trees(keys, [], classes)
    start = fitted._baseline_prediction.ravel()
    linear[-len(start) :, -1] += start
    return linear, from_boosted_trees(keys, fitted._predictors, classes)


class _Column:
    """The rows for which one target is known. Its floors are `as_arrays` with one output, which for
    two classes is the second's score less the first's."""

    def __init__(self, rows: Array, targets: TrainingTargets, column: int, fold: Array) -> None:
        known = np.flatnonzero(targets.weights[:, column])
        self.rows, self.y, self.fold = rows[known], targets.values[known, column], fold[known]
        self.importance, self.of_values = targets.weights[known, column], not targets.are_classes
        self.graphs = len(np.unique(targets.owners[known]))

    def best(self, candidates: list[Any], wanted: list[int]) -> list[tuple[Array, Forest]]:
        """The candidate with the least squared error on held-out graphs: trained without each of
        the `wanted` folds, and then on all."""
        telling = [k for k in np.unique(self.fold).tolist() if len(set(self.y[self.fold != k])) > 1]
        telling = telling and telling[: enough_folds(self.graphs)]
        tried = ((each, *self._validated(each, telling)) for each in candidates)
        best, _, floors = min(tried, key=lambda each: each[1])
        return [floors.get(k) or self._without(k, best) for k in [*wanted, FOLDS]]

    def _validated(
        self, estimator: Any, folds: list[int]
    ) -> tuple[float, dict[int, tuple[Array, Forest]]]:
        loss, floors = 0.0, {}
        for k in folds:
            floors[k], asked = self._without(k, estimator), self.rows[held := self.fold == k]
            guess = (
                estimator.predict(asked) if self.of_values else estimator.predict_proba(asked)[:, 1]
            )
            loss += np.sum((guess - self.y[held]) ** 2)
        return loss, floors

    def _without(self, fold: int, estimator: Any) -> tuple[Array, Forest]:
        rest, width = self.fold != fold, self.rows.shape[1]
        if len(seen := np.unique(self.y[rest])) < 2:
            scores = seen if self.of_values else 2 * seen - 1
            return _as_constant(scores.sum(keepdims=True), width)
        estimator.fit(self.rows[rest], self.y[rest])
        if self.of_values:
            return as_arrays(estimator)
        linear, forest = as_arrays(estimator, self.importance[[self.y.argmin(), self.y.argmax()]])
        return np.diff(linear, axis=0), forest._replace(values=np.diff(forest.values))
