"""What the models that are trained for a budget share: it, and the floor as their first term."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.nodes import Nodes
from graphcert._noise.noise import checked_seed
from graphcert._progress import step
from graphcert._threats import support
from graphcert._threats.budget import Budget, plain_counts
from graphcert._threats.regions import RegionThreat
from graphcert._threats.threat import Threat
from graphcert._types import Array, GraphsLike, Label
from graphcert.models._builtin import BuiltIn, one_class_only, training_targets
from graphcert.models._floor.edge_blind import EdgeBlind, Fold
from graphcert.models._learning.selection import dealt, enough_folds
from graphcert.models._learning.targets import TrainingTargets, class_weights, learns_one_class

# Scores are whole multiples of 1 / UNIT, so that sums are exact in any order.
UNIT = 1 << 16
# The edges must be able to overrule even a floor that is sure.
_LEAST_CHANCE = 0.02


def log_chances(chances: Array) -> Array:
    return np.asarray(np.log(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)))


def floor_scores(floor: EdgeBlind, nodes: Nodes) -> Array:
    """A whole number for each class, in 1 / UNIT. The first greatest is the floor's answer."""
    scores = floor.scores_of(nodes)
    chances = np.fmax(floor.chances(scores), 0)  # An edited file can give NaN.
    whole = np.rint(UNIT * log_chances(chances)).astype(np.int64)
    whole[scores.argmax()] = whole.max() + 1  # Clipping and rounding can make ties.
    return np.asarray(whole)


@dataclass(frozen=True)
class Prior:
    """Training graphs with their floor."""

    graphs: Dataset
    # Empty for values or several targets.
    classes: tuple[Label, ...]
    # Each graph's position among the classes, or its row of `by_column.values`.
    targets: Array
    floor: EdgeBlind
    # For each graph, from a floor that was trained without it: the log chances of the classes, or
    # the scores of the columns.
    held_out: Array
    # The number of each graph's fold.
    fold: Array
    # Whether each class is to count alike, as it did for the floor.
    balanced: bool = False
    by_column: TrainingTargets | None = None
    _folds: tuple[Fold, ...] = ()

    @property
    def task(self) -> str:
        return "class" if self.by_column is None or self.by_column.are_classes else "value"

    @property
    def importance(self) -> Array:
        """What each of `targets` counts for."""
        if self.by_column is not None:
            return self.by_column.weights
        return np.asarray(class_weights(self.targets, self.balanced)[self.targets])

    @classmethod
    def of(
        cls,
        graphs: Dataset,
        seed: int,
        balanced: bool = False,
        *,
        task: str = "class",
        groups: Array | None = None,
    ) -> "Prior":
        """Graphs with the same number in `groups` share a fold."""
        floor, by_column = EdgeBlind(task=task), TrainingTargets.of(graphs, task, balanced)
        classes, targets = training_targets(graphs) if by_column is None else ((), by_column.values)
        with step("Training the edge-blind floor"):
            if by_column is None:
                fold = dealt(graphs, targets, groups, seed)
                chances, folds = floor.choose(graphs, targets, fold, seed, balanced)
                held_out = log_chances(chances)
            else:
                held_out, fold, folds = _validated(floor, graphs, by_column, groups, seed)
        prior = cls(graphs, classes, targets, floor, held_out, fold, balanced, by_column, (*folds,))
        prior.finish(floor)
        return prior

    @classmethod
    def without_floor(
        cls, graphs: Dataset, seed: int, balanced: bool = False, *, task: str = "class"
    ) -> "Prior":
        """The best constant takes the place of a floor, which stays untrained."""
        if (by_column := TrainingTargets.of(graphs, task, balanced)) is None:
            classes, targets = training_targets(graphs)
            shares = np.bincount(targets) * class_weights(targets, balanced) / len(targets)
            scores, fold = log_chances(shares), dealt(graphs, targets, None, seed)
        else:
            classes, targets = (), by_column.values
            scores, fold = by_column.constants(), dealt(graphs, None, None, seed)
        held_out = np.tile(scores, (len(graphs), 1))
        return cls(graphs, classes, targets, EdgeBlind(), held_out, fold, balanced, by_column)

    def held_out_folds(self, rows: Array) -> list[Array]:
        """Of these rows, enough to choose a setting by."""
        folds = [rows[self.fold[rows] == k] for k in np.unique(self.fold[rows])]
        return folds[: enough_folds(len(rows))] if len(folds) > 1 else []

    def finish(self, model: BuiltIn) -> None:
        """The end of a model's training on these graphs."""
        if self.by_column is not None:
            model._columns, model._units = self.by_column.columns, self.by_column.units
        model.remember(self.graphs, self.classes)

    def thinned(self, step: int) -> "Prior":
        """One graph in `step`, of each class if they have one."""
        kinds = self.targets if self.classes else np.zeros(len(self.graphs))
        rows = np.concatenate([np.flatnonzero(kinds == k)[::step] for k in set(kinds)])
        return self._part(rows, self.floor)

    def folds(self) -> Iterator[tuple["Prior", Dataset]]:
        """Parts of the graphs to train on, each with the graphs that its floor never saw."""
        for held, floor in self._folds:
            part = self._part(np.setdiff1d(np.arange(len(self.graphs)), held), floor)
            if floor.classes is None:
                part.finish(floor)
            yield part, self.graphs[held]

    def _part(self, rows: Array, floor: EdgeBlind) -> "Prior":
        return replace(
            self,
            graphs=self.graphs[rows],
            targets=self.targets[rows],
            floor=floor,
            held_out=self.held_out[rows],
            fold=self.fold[rows],
            by_column=self.by_column and self.by_column.taken(rows),
            _folds=(),
        )


def _validated(
    floor: EdgeBlind, graphs: Dataset, targets: TrainingTargets, groups: Array | None, seed: int
) -> tuple[Array, Array, list[Fold]]:
    """As in its own `fit`, the floor leaves out graphs without a known target."""
    useful = np.flatnonzero(targets.weights.any(axis=1))
    held_out, fold = np.zeros(targets.values.shape), np.full(len(graphs), -1)
    known, groups = graphs[useful], None if groups is None else np.asarray(groups)[useful]
    fold[useful] = dealt(known, None, groups, seed)
    held_out[useful], folds = floor.choose_columns(
        known, targets.taken(useful), fold[useful], seed, validate=True
    )
    return held_out, fold, [Fold(useful[held], own) for held, own in folds]


_FLOOR = "floor."


TRAINING = "Training for a budget"


class Flips(NamedTuple):
    """The most edges that an attacker adds, deletes, and flips in all. Each may be infinite."""

    additions: float
    deletions: float
    total: float

    @classmethod
    def of(cls, budget: Budget) -> "Flips":
        counts = plain_counts(budget, TRAINING)
        either, add, delete = (counts.pop(key, 0) for key in ("any", "add", "delete"))
        if counts:
            raise GraphCertError(
                f"A model is trained for flips anywhere, and knows no region {next(iter(counts))!r}"
                '. Give a number, or the keys "any", "add" and "delete". WL also takes regions=.'
            )
        return cls(either + add, either + delete, either + add + delete)


class Edits(NamedTuple):
    """The most labels that an attacker swaps, and nodes that it removes, on these axes."""

    swaps: float
    removals: float
    threat: RegionThreat
    axes: list[int]

    @classmethod
    def of(cls, budget: Budget, threat: Threat) -> "Edits | None":
        support.require(support.TRAINING, None, threat, budget)
        if not threat.edits(budget) or not isinstance(threat, RegionThreat):
            return None
        counts = plain_counts(budget, TRAINING)
        swaps, removals = (
            sum(n for key, n in counts.items() if kind in threat.edits({key: n}))
            for kind in ("label", "delete")
        )
        axes = sorted(axis for axis in threat.reached(budget) if axis >= threat.node_attacks.first)
        return cls(swaps, removals, threat, axes)


def anywhere(budget: Mapping[str, float], threat: Threat) -> dict[str, float]:
    """The same flips without their regions, of which training knows nothing."""
    relaxed: dict[str, float] = {}
    for key, flips in budget.items():
        if not (axes := set(threat.reach(key)) & set(threat.reach("any"))):
            continue
        kind = next(k for k in ("add", "delete", "any") if axes <= set(threat.reach(k)))
        relaxed[kind] = relaxed.get(kind, 0) + flips
    return relaxed


class ForBudget(BuiltIn):
    # Whether it also learns values and several targets.
    _learns_columns = False

    def fit_on(self, prior: Prior, flips: Flips, seed: int) -> Self:
        """`fit`, for those who share one floor among several models."""
        self._learnable(prior.graphs)
        if self.task != prior.task:
            raise GraphCertError(f"{self!r} cannot start from a floor with task={prior.task!r}.")
        with self._training():
            self._fit_against(prior, flips, seed)
        prior.finish(self)
        return self

    def is_incremental(self) -> bool:
        """Whether it is trained, and has `shortcuts`."""
        return self.classes is not None

    def _fit_for(
        self, graphs: GraphsLike, budget: Budget, seed: int | None, balanced: bool
    ) -> Self:
        flips, seed = Flips.of(budget), checked_seed(seed)
        prior = Prior.of(self._learnable(graphs), seed, balanced, task=self.task)
        return self.fit_on(prior, flips, seed)

    def _learnable(self, graphs: GraphsLike) -> Dataset:
        dataset = as_dataset(graphs)
        if not (self._learns_columns or learns_one_class(dataset, self.task)):
            raise one_class_only(type(self).__name__)
        return dataset

    @abstractmethod
    def _fit_against(self, prior: Prior, flips: Flips, seed: int) -> None:
        """Learn what to add to the floor's scores; nothing, if that does worse on these graphs."""


def floor_state(floor: EdgeBlind) -> dict[str, Array]:
    return {_FLOOR + name: values for name, values in floor._state().items()}


def restored_floor(state: dict[str, Array], model: BuiltIn) -> EdgeBlind:
    floor = EdgeBlind()
    floor.classes = model.classes
    if model._columns is not None:
        floor.task, floor._columns, floor._units = model.task, model._columns, model._units
    floor._restore({k.removeprefix(_FLOOR): v for k, v in state.items() if k.startswith(_FLOOR)})
    return floor
