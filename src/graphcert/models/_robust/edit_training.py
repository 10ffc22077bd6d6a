"""Training a linear model of counts on each molecule's worst edit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import expit

from graphcert._compiled import kernel
from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import Noise, checked_seed
from graphcert._threats.budget import Budget
from graphcert._types import Array, Label
from graphcert.models._builtin import training_targets
from graphcert.models._kernels.kernel_model import KernelModel
from graphcert.models._learning.linear import SUM
from graphcert.models._learning.selection import inner_folds
from graphcert.models._learning.targets import TrainingTargets, class_weights, learns_one_class
from graphcert.models._robust.edit_table import EditTable, EditTables, Features
from graphcert.models._vocabulary import places

_STEPS, _RATE = 200, 0.02
# The loss of a class is softplus(_HIGH - margin) - softplus(_LOW - margin). It is bounded, so that
# a molecule that cannot be made robust does not pull the weights to zero.
_LOW, _HIGH = -1.5, 0.5
# In its first steps a bounded loss would give up the rarer class.
_UNBOUNDED_SHARE = 0.2
# With fewer molecules, the full penalties would leave a constant.
_FEW = 300


class ForEdits(KernelModel):
    """A built-in whose scores are sums of the weights of a molecule's features."""

    @abstractmethod
    def _features(self, graphs: Dataset) -> Features:
        """What it counts in molecules like these."""

    def fit_on_table(self, graphs: Dataset, table: EditTable, balanced: bool, seed: int) -> Self:
        """`fit`, for those who share one table among several folds."""
        if (targets := TrainingTargets.of(graphs, self.task, balanced)) is None:
            classes, weights, bias = fit_classes(graphs, table, balanced, seed)
        else:
            classes, (weights, bias) = (), fit_columns(targets, table, seed)
        self._set_head(table.keys[used := weights.any(axis=0)], weights[:, used], bias)
        if targets is not None:
            self._pooling = np.full(len(targets.columns), SUM, np.int32)
            self._columns, self._units = targets.columns, targets.units
        self.remember(graphs, classes)
        return self

    def _check_targets(self, graphs: Dataset) -> None:
        """Before the variants are made."""
        if learns_one_class(graphs, self.task):
            training_targets(graphs)

    def _fit_against_edits(
        self, graphs: Dataset, regions: Noise, budget: Budget, balanced: bool, seed: int | None
    ) -> Self:
        seed = checked_seed(seed)
        self._check_targets(graphs)
        table = EditTables(regions, budget, [self._features(graphs)]).of(graphs)
        with self._training():
            return self.fit_on_table(graphs, table, balanced, seed)

    def survives(self, table: EditTable) -> tuple[list[Label], Array]:
        """Its answers, and whether the worst edit of the table leaves each. It is no proof."""
        own = self._weights[:, places(self._table, table.keys)]
        weights, bias = np.vstack([np.zeros(len(table.keys)), own]).T, np.append(0, self._bias)
        answers = (table.counts @ weights + bias).argmax(axis=1)
        margins = _worst_margins(table, weights, bias, answers)[0]
        return [(self.classes or ())[answer] for answer in answers], margins > 0


class _Objective(ABC):
    """What is learnt of the molecules at `rows`. `table` has those alone."""

    # The bias to start from, with an entry for each output.
    start: Array
    # On the squares of the weights. Held-out molecules choose among them.
    penalties: tuple[float, ...] = (3.0, 10.0, 30.0, 100.0)
    # Edits hurt new molecules more than those that were learnt, so training overrates them.
    caution = 1.0

    @abstractmethod
    def pulls(
        self, table: EditTable, rows: Array, weights: Array, bias: Array, done: float
    ) -> tuple[Array, Array]:
        """For each molecule: the slope of its loss in each output, and the variant that has that
        loss. So large a share of the steps is `done`."""

    @abstractmethod
    def merit(self, table: EditTable, rows: Array, weights: Array, bias: Array) -> float: ...


class _Classes(_Objective):
    penalties, caution = (10.0, 30.0), 1.5

    def __init__(self, targets: Array, balanced: bool) -> None:
        self._targets, self._importance = targets, class_weights(targets, balanced)[targets]
        self.totals = np.bincount(targets, self._importance)
        self.start = np.log(self.totals / len(targets))

    def pulls(
        self, table: EditTable, rows: Array, weights: Array, bias: Array, done: float
    ) -> tuple[Array, Array]:
        margins, rivals, worst = _worst_margins(table, weights, bias, self._targets[rows])
        slope = expit(_HIGH - margins) - (expit(_LOW - margins) if done > _UNBOUNDED_SHARE else 0)
        pulls, each = np.zeros((len(rows), len(bias))), np.arange(len(rows))
        pulls[each, rivals], pulls[each, self._targets[rows]] = slope, -slope
        return pulls * self._importance[rows, None], worst

    def merit(self, table: EditTable, rows: Array, weights: Array, bias: Array) -> float:
        margins = _worst_margins(table, weights, bias, self._targets[rows])[0]
        return float(self._importance[rows] @ (margins > 0))


class _Column(_Objective):
    """A value's loss is its certified error, and a score's the logistic loss of its worse end."""

    start = np.zeros(1)

    def __init__(self, targets: TrainingTargets, column: int) -> None:
        self._y, self._importance = targets.values[:, column], targets.weights[:, column]
        self._is_score = targets.are_classes

    def pulls(
        self, table: EditTable, rows: Array, weights: Array, bias: Array, done: float
    ) -> tuple[Array, Array]:
        _, slope, worst = self._losses(table, rows, weights, bias)
        return (slope * self._importance[rows])[:, None], worst

    def merit(self, table: EditTable, rows: Array, weights: Array, bias: Array) -> float:
        return -float(self._importance[rows] @ self._losses(table, rows, weights, bias)[0])

    def _losses(
        self, table: EditTable, rows: Array, weights: Array, bias: Array
    ) -> tuple[Array, Array, Array]:
        """Each molecule's at its worse end, the slope there, and the variant."""
        # The value is the lead of a second class over a first whose score is 0.
        both, y = (np.hstack([0 * weights, weights]), np.append(0, bias)), self._y[rows]
        (low, _, lowest), (high, _, highest) = (
            _worst_margins(table, *both, np.full(len(rows), side)) for side in (1, 0)
        )
        scores = np.array([low, -high])
        if self._is_score:
            loss, slope = np.logaddexp(0, scores) - y * scores, expit(scores) - y
        else:
            loss, slope = np.abs(scores - y), np.sign(scores - y)
        worse = loss.argmax(axis=0), np.arange(len(rows))
        return loss[worse], slope[worse], np.array([lowest, highest])[worse]


def fit_classes(
    graphs: Dataset, table: EditTable, balanced: bool, seed: int
) -> tuple[tuple[Label, ...], Array, Array]:
    """The classes; and for each but the first, its weights and bias against the first."""
    classes, targets = training_targets(graphs)
    goal, every = _Classes(targets, balanced), np.arange(len(targets))
    weights, bias = _validated(goal, table, every, targets, seed)
    # A bounded loss can give up a whole class, and do worse than a constant.
    if goal.merit(table, every, weights, bias) <= goal.totals.max():
        weights, bias = np.zeros_like(weights), goal.start
    return classes, (weights[:, 1:] - weights[:, :1]).T, bias[1:] - bias[0]


def fit_columns(targets: TrainingTargets, table: EditTable, seed: int) -> tuple[Array, Array]:
    """A row of weights, and a bias, for each value or yes-or-no target."""
    weights, bias = (
        np.zeros((len(targets.columns), len(table.keys))),
        np.zeros(len(targets.columns)),
    )
    for column in np.flatnonzero(targets.weights.any(axis=0)).tolist():
        known = np.flatnonzero(targets.weights[:, column])
        y = targets.values[known, column]
        own, (bias[column],) = _validated(_Column(targets, column), table, known, y, seed)
        weights[column] = own[:, 0]
    return weights, bias


def _validated(
    goal: _Objective, table: EditTable, rows: Array, y: Array, seed: int
) -> tuple[Array, Array]:
    """Trained on these rows, with the penalty that has the most merit on held-out ones."""
    penalties = [penalty * min(1, len(rows) / _FEW) for penalty in goal.penalties]
    merits = np.zeros(len(penalties))
    for held in inner_folds(rows, y, seed):
        unseen = table.taken(rows[held])
        each = _trained(goal, table, rows[~held], penalties)
        merits += [goal.merit(unseen, rows[held], *state) for state in each]
    return _trained(goal, table, rows, [penalties[merits.argmax()]])[0]


def _trained(
    goal: _Objective, table: EditTable, rows: Array, penalties: Sequence[float]
) -> list[tuple[Array, Array]]:
    """The weights and the bias for each penalty."""
    part, found = table.taken(rows).of_shared_features(), []
    part = part._replace(edits=goal.caution * part.edits)
    for penalty in penalties:
        weights = np.zeros((len(table.keys), len(goal.start)))
        weights[np.searchsorted(table.keys, part.keys)], bias = _descended(
            goal, part, rows, penalty
        )
        found.append((weights, bias))
    return found


def _descended(
    goal: _Objective, table: EditTable, rows: Array, penalty: float
) -> tuple[Array, Array]:
    """Adam, averaged over its second half: the worst edit changes from step to step."""
    state = np.vstack([np.zeros((len(table.keys), len(goal.start))), goal.start])
    mean, drift, squares = np.zeros((3, *state.shape))
    for step in range(1, _STEPS + 1):
        pulls, worst = goal.pulls(table, rows, state[:-1], state[-1], step / _STEPS)
        slope = table.counts.T @ pulls + table.edits * (table.changes[worst].T @ pulls)
        slope = np.vstack([slope + penalty * state[:-1], pulls.sum(axis=0)])
        drift += 0.1 * (slope - drift)
        squares += 0.01 * (slope**2 - squares)
        size = np.sqrt(squares / (1 - 0.99**step)) + 1e-8
        state -= _RATE * drift / (1 - 0.9**step) / size
        if step > _STEPS // 2:
            mean += state / (_STEPS - _STEPS // 2)
    return mean[:-1], mean[-1]


def _worst_margins(
    table: EditTable, weights: Array, bias: Array, targets: Array
) -> tuple[Array, Array, Array]:
    """For each molecule: its target's least lead, the rival then, and the variant."""
    moves = table.changes @ (table.edits * (weights[:, 1:] - weights[:, :1])).astype(np.float32)
    return _least_leads(table.counts @ weights + bias, moves, table.starts, targets)


@kernel
def _least_leads(
    clean: Array, moves: Array, starts: Array, targets: Array
) -> tuple[Array, Array, Array]:
    """`moves` has what each variant adds to each class but the first."""
    margins = np.full(len(clean), np.inf)
    rivals, worst = np.zeros(len(clean), np.int64), starts[:-1].copy()
    for i, target in enumerate(targets):
        for rival in range(clean.shape[1]):
            for variant in range(starts[i], starts[i + 1] if rival != target else 0):
                lead = clean[i, target] - clean[i, rival]
                lead += moves[variant, target - 1] if target else 0
                lead -= moves[variant, rival - 1] if rival else 0
                if lead < margins[i]:
                    margins[i], rivals[i], worst[i] = lead, rival, variant
    return margins, rivals, worst
