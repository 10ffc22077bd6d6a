"""What all proofs about a real output share."""

import math
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from graphcert._results.journal import Record
from graphcert._results.proof import Proof
from graphcert._results.storage import values
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Room
from graphcert._types import Label

Interval = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)


class Cut(NamedTuple):
    """Makes a score a class: the second, above the threshold."""

    threshold: float
    classes: tuple[Label, ...]


class Ranged(Proof):
    """Its prediction is the `value`, or with a `cut` the class of that."""

    def __init__(self, room: Room, value: float, cut: Cut | None) -> None:
        """To be called last, when `interval` works."""
        self.room, self.value, self._cut = room, value, cut
        self.prediction, self.threshold = value, cut and cut.threshold
        if cut is not None:
            self.prediction = cut.classes[value > cut.threshold] if self.holds({}) else None

    @abstractmethod
    def interval(self, budget: Budget) -> Interval:
        """It holds the classifier's value on every graph within the budget."""

    @abstractmethod
    def _evidence(self) -> Record: ...

    def _sharpest(self, budget: Budget) -> Interval:
        return self.interval(budget)

    def holds(self, budget: Budget) -> bool:
        low, high = self._sharpest(budget)
        if self._cut is None:
            return low == high
        return low > self._cut.threshold or high <= self._cut.threshold

    @property
    def stands(self) -> bool:
        return self.holds({})

    def claims(self, budget: Budget) -> bool:
        return self._sharpest(budget) != UNBOUNDED

    def labels(self) -> Collection[Label]:
        return ()

    def remark(self) -> str:
        return "" if self._cut is None else f"score={self.value:.6g}"

    def stored(self, classes: Sequence[Label]) -> Record:
        cut = {} if self._cut is None else {"threshold": self._cut.threshold}
        return {"value": values.encoded(self.value), **cut, **self._evidence()}


def number_from(stored: Any) -> float:
    number = values.decoded(stored)
    if type(number) not in (int, float) or number != number:
        raise ValueError(f"{stored!r} is not a number")
    return float(number)


def rising_from(stored: Sequence[Any]) -> list[float]:
    numbers = list(map(number_from, stored))
    if numbers != sorted(numbers):
        raise ValueError("its values are out of order")
    return numbers


def cut_from(line: Record, task: Task) -> Cut | None:
    if not task.has_accuracy:
        return None
    if task.threshold not in (None, threshold := number_from(line["threshold"])):
        raise ValueError("its threshold is not the run's")
    return Cut(threshold, task.classes)
