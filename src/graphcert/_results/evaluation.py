"""Folds x targets of runs, read as one: each figure is a mean over the targets, then the folds."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from graphcert._errors import GraphCertError
from graphcert._results.figures import (
    ACCURACY,
    AUC,
    ERROR,
    NO_ATTACK,
    Figure,
    FigureAtBudget,
    Spread,
    class_sizes,
    figures_of,
)
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._threats.budget import Budget, format_budget, normalised
from graphcert._types import Label, PathLike
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.run import Run

Fold: TypeAlias = Results | Sequence[Results] | Mapping[str, Results]


class TargetGroup(NamedTuple):
    """Targets that have the same figures, of which the first leads."""

    figures: list[Figure]
    targets: dict[str, "Evaluation"]


class Evaluation:
    """A `Run` for each fold and target, as `evaluate` returns them.

    Each figure is that of a `Run`, as the mean over the targets and then over the folds. A run that
    cannot have the figure, such as an AUC where only one class occurs, is left out of the mean.
    Targets that are values and targets that are classes have separate means.

    Args:
        folds: To make one by hand, as from a loop of your own over `dataset.folds(k)`. Each fold is
            a `Run`, or a list or dict with a run for each target.
        folder: Where the runs are stored, if they are.

    Attributes:
        runs: All the runs, fold by fold.
        targets: An `Evaluation` for each of several targets, by name. Otherwise it is empty.
        folder: Where the runs are stored, or None.

    Raises:
        GraphCertError: If a fold is empty or is not made of runs, or the folds have different
            targets.

    **The spread over folds.** `print` and `report` show each mean with the folds' sample standard
    deviation. They also show the difference from the floor, paired by fold, with a 95% interval. If
    that interval holds 0, these folds do not tell the two apart.

    Folds share most of their training graphs, so a plain t interval would be too narrow. This is
    the corrected one of Nadeau and Bengio (2003). With K folds whose differences have the standard
    deviation s, it reaches `t * s * sqrt(1 / K + 1 / (K - 1))` to each side of the mean, where t
    has K - 1 degrees of freedom.
    """

    def __init__(self, folds: Iterable[Fold], folder: PathLike | None = None) -> None:
        by_target = _by_target(folds)
        self.folder = None if folder is None else Path(folder)
        self.runs = tuple(cast("Run", run) for fold in by_target for run in fold.values())
        names = [name for name in by_target[0] if name is not None]
        self.targets = {name: Evaluation(fold[name] for fold in by_target) for name in names}
        # A run for each fold: the first target's, whose graphs, model and proof the others share.
        self._folds: tuple[Results, ...] = self.runs[:: len(by_target[0])]
        self._task = self.runs[0]._task
        self._readings: dict[tuple[Figure, str], FigureAtBudget] = {}

    @property
    def anchored(self) -> bool:
        """Whether any of the certificates is anchored."""
        return any(run.anchored for run in self.runs)

    @property
    def accuracy(self) -> float:
        """The mean of the runs' accuracies without an attack."""
        return self._mean(ACCURACY, lambda run: run.accuracy)

    def certified_accuracy(
        self, budget: Budget, *, label: Label = None, among: str = "all", balanced: bool = False
    ) -> float:
        """Give the mean of `Run.certified_accuracy` over the runs.

        Args:
            budget: As for `Certificate.certifies`.
            label: Count only the graphs of this class, in the runs that have some.
            among: `"all"` labelled graphs, or only the `"correct"` ones.
            balanced: Give the mean over the classes.

        Returns:
            A share from 0 to 1.

        Raises:
            GraphCertError: As for `Run.certified_accuracy`.
        """

        def share(run: Results) -> float:
            return run.certified_accuracy(budget, label=label, among=among, balanced=balanced)

        return self._mean(ACCURACY, share, label)

    @property
    def shared_accuracy(self) -> float:
        """The mean of `Run.shared_accuracy`. All the runs must have the same shared budget."""
        mean = self._mean(ACCURACY, lambda run: run.shared_accuracy)
        if self._shared is None:
            raise GraphCertError("These runs have different shared budgets. Ask each of `runs`.")
        return mean

    def certified_by_class(self, budget: Budget) -> dict[Label, float]:
        """Give the mean certified accuracy within each class.

        Args:
            budget: As for `Certificate.certifies`.

        Returns:
            A share for each class, as the mean over the folds that have it.

        Raises:
            GraphCertError: As for `Run.certified_accuracy`; or if there are several targets, which
                do not share their classes. Then ask one of `targets`.
        """
        if self.targets:
            raise GraphCertError("Targets do not share their classes. Ask one of `targets`.")
        # Without any class, asking for the accuracy says why there is none.
        labels = class_sizes(self.runs) or [None]
        return {label: self.certified_accuracy(budget, label=label) for label in labels}

    def certified_error(self, budget: Budget) -> float:
        """Give the mean of `Run.certified_error` over the runs of values.

        Args:
            budget: As for `Certificate.certifies`.

        Returns:
            The error, which is `math.inf` if any interval is unbounded.

        Raises:
            GraphCertError: As for `Run.certified_error`.
        """
        return self._mean(ERROR, lambda run: run.certified_error(budget))

    def certified_auc(self, budget: Budget) -> float:
        """Give the mean of `Run.certified_auc` over the runs that have both classes.

        Args:
            budget: As for `Certificate.certifies`.

        Returns:
            The AUC, or NaN if no run has both classes.

        Raises:
            GraphCertError: As for `Run.certified_auc`.
        """
        return self._mean(AUC, lambda run: run.certified_auc(budget))

    @property
    def baselines(self) -> dict[str, float]:
        """The means of `Run.baselines`.

        Where some targets are classes and others values, only those of the first target's kind
        count.
        """
        return self._mean_baselines(lambda run: run.baselines)

    @property
    def balanced_baselines(self) -> dict[str, float]:
        """The means of `Run.balanced_baselines`."""
        return self._mean_baselines(lambda run: run.balanced_baselines)

    def report(self, path: PathLike) -> None:
        """Write all folds and targets as one HTML page that needs no network.

        Args:
            path: As for `Run.report`.

        Raises:
            GraphCertError: As for `Run.report`.
        """
        from graphcert._report.page import write_report

        write_report(self, path)

    def __str__(self) -> str:
        from graphcert._report.summary import Summary

        return Summary(self, brief=True).text()

    def _repr_html_(self) -> str:
        from graphcert._report.notebook import evaluation_html

        return evaluation_html(self)

    def __repr__(self) -> str:
        parts = [counted(sum(map(len, self._folds)), self._task.noun)]
        if len(self._folds) > 1:
            parts.append(counted(len(self._folds), "fold"))
        if self.targets:
            parts.append(counted(len(self.targets), "target"))
        if ACCURACY in self._figures:
            parts.append(f"accuracy={self.accuracy:.3f}")
        if self.anchored:
            parts.append("anchored")
        return f"Evaluation({', '.join(parts)})"

    def _mean(self, figure: Figure, of: Callable[[Results], float], label: Label = None) -> float:
        """Over the runs that know a `y`, or that `label`. If none does, a run says so."""

        def counts(run: Results) -> bool:
            return any(c.y is not None and label in (None, c.y) for c in run)

        targets = list(self._having(figure).values()) or [self]
        folds = list(zip(*(target._folds for target in targets), strict=True))
        if not any(counts(run) for fold in folds for run in fold):
            return of(folds[0][0])
        return _mean(_mean(map(of, filter(counts, fold))) for fold in folds)

    def _mean_baselines(self, of: Callable[[Results], dict[str, float]]) -> dict[str, float]:
        targets = list(self._groups[0].targets.values()) or [self]
        folds = [list(map(of, runs)) for runs in zip(*(t._folds for t in targets), strict=True)]
        keys = dict.fromkeys(key for fold in folds for own in fold for key in own)
        return {
            key: _mean(_mean(own.get(key, math.nan) for own in fold) for fold in folds)
            for key in keys
        }

    # What follows is how summaries, tables and gates read it.

    @cached_property
    def _groups(self) -> list[TargetGroup]:
        """Targets that have classes are apart from those that have none."""
        if not self.targets:
            return [TargetGroup(figures_of(*self.runs), {})]
        kinds: dict[bool, dict[str, Evaluation]] = {}
        for name, target in self.targets.items():
            kinds.setdefault(bool(target._task.classes), {})[name] = target
        return [
            TargetGroup(figures_of(*(run for each in own.values() for run in each.runs)), own)
            for own in kinds.values()
        ]

    @property
    def _figures(self) -> list[Figure]:
        return list(dict.fromkeys(figure for group in self._groups for figure in group.figures))

    @property
    def _leads(self) -> list[Figure]:
        """The figure that it is judged by, for each group."""
        return [group.figures[0] for group in self._groups]

    def _having(self, figure: Figure) -> dict[str, "Evaluation"]:
        """The targets of the groups that have the figure, even those that give it no value."""
        return {
            name: target
            for figures, targets in self._groups
            if figure in (*figures, *figures[0].uncertified)
            for name, target in targets.items()
        }

    def _has(self, figure: Figure) -> bool:
        """Whether the true answers of any fold give the figure a value."""
        value = self._reading(figure, NO_ATTACK).value
        return bool(value and value.known)

    def _count(self, figure: Figure) -> int:
        """The targets that its mean is over."""
        return sum(target._has(figure) for target in self._having(figure).values())

    @cached_property
    def _shared(self) -> FigureAtBudget | None:
        """The figure under one attack on all nodes, if every run has it for the same budget."""
        found = [shared for run in self.runs if (shared := run._shared)]
        if len(found) < len(self.runs) or any(budget != found[0][0] for budget, _ in found):
            return None
        floors = [ACCURACY.floor(run, NO_ATTACK) for run in self.runs]
        floor = None if None in floors else Spread(tuple(cast(list[float], floors)))
        return FigureAtBudget(
            found[0][0], Spread(tuple(share for _, share in found)), floor, self._is_floor
        )

    @cached_property
    def _tallies(self) -> list[Tally]:
        return [Tally(run) for run in self._folds]

    def _check_budget(self, budget: Budget) -> None:
        for run in self._folds:
            run._method.threat.check_budget(budget)
            run._check_shares(budget)

    def _knows(self, budget: Budget) -> bool:
        """Whether every fold set out to decide the budget."""
        return all(tally.knows(budget) for tally in self._tallies)

    def _takes(self, budget: Budget) -> bool:
        """On the small graphs of a slice, even the run's own share may come to no flip."""
        try:
            self._check_budget(budget)
        except GraphCertError:
            return False
        return True

    def _can_answer(self, budget: Budget) -> bool:
        """Folds that chose different proofs may not all have the same regions, or horizon."""
        return self._takes(budget) and self._knows(budget)

    def _reading(self, figure: Figure, budget: Budget) -> FigureAtBudget:
        if (key := (figure, format_budget(budget))) not in self._readings:
            self._check_budget(budget)
            read = self._read_targets if self.targets else self._read_runs
            value, floor = read(figure, budget)
            is_excused = bool(value and floor) and self._is_excused(figure, budget)
            self._readings[key] = FigureAtBudget(normalised(budget), value, floor, is_excused)
        return self._readings[key]

    @property
    def _is_floor(self) -> bool:
        return all(run._is_floor for run in self.runs)

    def _is_excused(self, figure: Figure, budget: Budget) -> bool:
        """Whether some runs are of the floor, and the others reach theirs on average."""
        if not any(run._is_floor for run in self.runs):
            return False
        having = self._having(figure).values() if self.targets else [self]
        others = (run for each in having for run in each.runs if not run._is_floor)
        pairs = [(figure.value(run, budget), figure.floor(run, budget)) for run in others]
        known = [(v, floor) for v, floor in pairs if floor is not None and not math.isnan(v)]
        return not (known and figure.is_worse(*map(_mean, zip(*known, strict=True))))

    def _read_runs(self, figure: Figure, budget: Budget) -> tuple[Spread | None, Spread | None]:
        value = None
        if self._knows(budget):
            value = Spread(tuple(figure.value(run, budget) for run in self.runs))
        floors = [figure.floor(run, budget) for run in self.runs]
        lacking = [run for run, floor in zip(self.runs, floors, strict=True) if floor is None]
        # A fold that has no figure, such as the AUC of one class, needs no floor.
        if len(lacking) == len(floors) or not all(
            math.isnan(figure.value(run, NO_ATTACK)) for run in lacking
        ):
            return value, None
        return value, Spread(tuple(math.nan if floor is None else floor for floor in floors))

    def _read_targets(self, figure: Figure, budget: Budget) -> tuple[Spread | None, Spread | None]:
        """In each fold, the figure and its floor are means over the same targets."""
        own = [target._reading(figure, budget) for target in self._having(figure).values()]
        floors = [each.floor for each in own if each.value is None or each.value.known]
        return _over_targets([each.value for each in own]), _over_targets(floors)


def _mean(values: Iterable[float]) -> float:
    return Spread(tuple(values)).mean


def _over_targets(spreads: Sequence[Spread | None]) -> Spread | None:
    """None unless every target has one."""
    each = [spread.each for spread in spreads if spread is not None]
    if not each or len(each) < len(spreads):
        return None
    return Spread(tuple(map(_mean, zip(*each, strict=True))))


def _by_target(folds: Iterable[Fold]) -> list[dict[str | None, Results]]:
    """The one run of a fold that has no others is under None."""
    found: list[dict[str | None, Results]] = []
    for fold in folds if isinstance(folds, Iterable) else ():
        given = fold.values() if isinstance(fold, Mapping) else fold
        if isinstance(given, Results) or not isinstance(given, Iterable):
            found.append({None: checked_runs([given])[0]})
            continue
        runs = checked_runs(given)
        found.append({run._task.target: run for run in runs})
        if len(found[-1]) < len(runs) or (len(runs) > 1 and None in found[-1]):
            raise GraphCertError("A fold has one run, or else one for each of several targets.")
    checked_runs(run for fold in found for run in fold.values())
    if any(list(fold) != list(found[0]) for fold in found):
        raise GraphCertError("These folds have different tasks. Give each the same targets.")
    tasks = [fold[None]._task for fold in found if None in fold]
    if len({(task.name, task.target, bool(task.classes)) for task in tasks}) > 1:
        raise GraphCertError(
            "These runs are about different targets, so they are not the folds of one entry. Give "
            "each as an entry of its own, or the dict of certify_tasks as it is."
        )
    return found


def checked_runs(given: Iterable[object]) -> list[Results]:
    listed = list(given)
    runs = [run for run in listed if isinstance(run, Results) and len(run)]
    if not runs or len(runs) < len(listed):
        raise GraphCertError(
            "Expected one or more Runs, each with a certificate at least. "
            "Get them from certify or load_run."
        )
    return runs


def are_targets(given: object) -> bool:
    """Whether it is a dict that `certify_tasks` returned, or a part of one."""
    if not isinstance(given, Mapping) or not all(
        isinstance(run, Results) and len(run) and name is not None and run._task.target == name
        for name, run in given.items()
    ):
        return False
    made = [
        (len(run), run.settings.model, run.settings.alpha, run._method.stored())
        for run in given.values()
    ]
    return bool(made) and all(each == made[0] for each in made)
