"""Several tasks from one set of samples, read as one: each figure is the mean over them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from graphcert._results.figures import (
    UNCERTIFIED,
    Figure,
    classes_of,
    figures_of,
    has_values,
    target_of,
)
from graphcert._results.folds import Folds, Reading, Spread
from graphcert._results.results import Results
from graphcert._threats.budget import Budget, normalised


class Tasks(Folds):
    """Its `runs` are the first task's, whose graphs, model and proof all the others share."""

    def __init__(self, folds: Sequence[Mapping[str, Results]], folder: Path | None = None) -> None:
        self.each = {name: Folds([fold[name] for fold in folds]) for name in folds[0]}
        super().__init__(next(iter(self.each.values())).runs, folder)

    @property
    def anchored(self) -> bool:
        return any(task.anchored for task in self.each.values())

    @cached_property
    def figures(self) -> list[Figure]:
        return list(dict.fromkeys(figure for figures, _ in self._kinds for figure in figures))

    @property
    def leads(self) -> list[Figure]:
        return [figures[0] for figures, _ in self._kinds]

    def lead_of(self, name: str) -> Figure:
        return next(figures[0] for figures, names in self._kinds if name in names)

    def figures_with(self, lead: Figure) -> list[Figure]:
        return next(figures for figures, _ in self._kinds if figures[0] == lead)

    def having(self, figure: Figure) -> dict[str, Folds]:
        """The tasks of the kind that has the figure, even those whose targets give it no value."""
        return {
            name: self.each[name]
            for figures, names in self._kinds
            if figure in (*figures, *UNCERTIFIED.get(figures[0], ()))
            for name in names
        }

    def count(self, figure: Figure) -> int:
        """The tasks that its mean is over."""
        return sum(task.has(figure) for task in self.having(figure).values())

    def _read(self, figure: Figure, budget: Budget) -> Reading:
        """In each fold, the figure and its floor are means over the same tasks."""
        own = [task.reading(figure, budget) for task in self.having(figure).values()]
        values = [each.value for each in own if each.value]
        counted = [each for each in own if each.value is None or each.value.known]
        floors = [each.floor for each in counted if each.floor]
        value = _mean(values) if len(values) == len(own) else None
        floor = _mean(floors) if floors and len(floors) == len(counted) else None
        return Reading(normalised(budget), value, floor)

    @cached_property
    def _kinds(self) -> list[tuple[list[Figure], list[str]]]:
        """The figures and the names of the tasks that have classes, and of those that have none."""
        kinds: dict[bool, list[str]] = {}
        for name, task in self.each.items():
            kinds.setdefault(bool(classes_of(task.runs[0])), []).append(name)
        return [
            (figures_of(*(run for name in names for run in self.each[name].runs)), names)
            for names in kinds.values()
        ]


def _mean(spreads: Sequence[Spread]) -> Spread:
    by_fold = zip(*(spread.each for spread in spreads), strict=True)
    return Spread(tuple(Spread(tasks).mean for tasks in by_fold))


def are_tasks(given: Any) -> bool:
    """Whether it is a dict that `certify_tasks` returned, or a part of one."""
    if not isinstance(given, Mapping) or not all(
        isinstance(run, Results) and has_values(run) and target_of(run) == name
        for name, run in given.items()
    ):
        return False
    made = [
        (len(run), run.settings.model, run.settings.alpha, run._method.stored())
        for run in given.values()
    ]
    return bool(made) and all(each == made[0] for each in made)


def gathered(
    outcomes: Sequence[Results | Mapping[str, Results]], folder: Path | None = None
) -> Folds:
    """From a run for each fold, or the tasks of each."""
    tasks = [each for each in outcomes if isinstance(each, Mapping)]
    runs = [each for each in outcomes if isinstance(each, Results)]
    assert not (tasks and runs)
    return Tasks(tasks, folder) if tasks else Folds(runs, folder)


def tasks_of(entry: Folds) -> list[Folds]:
    """A run that is no task of several is its own."""
    return list(entry.each.values()) if isinstance(entry, Tasks) else [entry]
