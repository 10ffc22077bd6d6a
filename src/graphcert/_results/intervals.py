"""What all proofs about a real output share."""

import math
from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._results.journal import Record
from graphcert._results.proof import Proof
from graphcert._results.storage import values
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget
from graphcert._threats.molecules.edit import MoleculeEdit
from graphcert._threats.threat import Capacity
from graphcert._types import Label

Interval = tuple[float, float]
# A model of molecules has its threshold in that of its scores.
_PRECISIONS = (np.float64, np.float32, np.float16)
UNBOUNDED = (-math.inf, math.inf)


class Threshold(NamedTuple):
    """Makes a score a class: the second, above this `score`."""

    score: float
    classes: tuple[Label, ...]


class Extreme(NamedTuple):
    """An end of an interval, and the molecule that has this value. Without edits it is the
    certified one, whose SMILES is None if it has no variant."""

    value: float
    smiles: str | None
    edits: tuple[MoleculeEdit, ...]


class IntervalProof(Proof):
    """Its prediction is the `value`, or with a `threshold` the class of that."""

    def __init__(self, capacity: Capacity, value: float, threshold: Threshold | None) -> None:
        """To be called last, when `interval` works."""
        self.capacity, self.value, self._threshold = capacity, value, threshold
        self.prediction, self.threshold = value, threshold and threshold.score
        if threshold is not None:
            self.prediction = threshold.classes[value > threshold.score] if self.holds({}) else None

    @abstractmethod
    def interval(self, budget: Budget) -> Interval:
        """It holds the classifier's value on every graph within the budget."""

    @abstractmethod
    def _evidence(self) -> Record: ...

    def extremes(self, budget: Budget) -> tuple[Extreme, Extreme] | None:
        raise GraphCertError(
            "Only verification against MoleculeEdits keeps what gives the ends. Use interval."
        )

    def _sharpest(self, budget: Budget) -> Interval:
        return self.interval(budget)

    def holds(self, budget: Budget) -> bool:
        low, high = self._sharpest(budget)
        if self._threshold is None:
            return low == high
        return low > self._threshold.score or high <= self._threshold.score

    @property
    def stands(self) -> bool:
        return self.holds({})

    def claims(self, budget: Budget) -> bool:
        return self._sharpest(budget) != UNBOUNDED

    def labels(self) -> Collection[Label]:
        return ()

    def remark(self) -> str:
        return "" if self._threshold is None else f"score={self.value:.6g}"

    def stored(self, classes: Sequence[Label]) -> Record:
        own = {} if self._threshold is None else {"threshold": self._threshold.score}
        return {"value": values.encoded(self.value), **own, **self._evidence()}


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


def threshold_from(line: Record, task: Task) -> Threshold | None:
    if not task.has_accuracy:
        return None
    threshold, given = number_from(line["threshold"]), task.threshold
    with np.errstate(over="ignore"):
        is_own = given is None or threshold in [float(kind(given)) for kind in _PRECISIONS]
    if not is_own:
        raise ValueError("its threshold is not the run's")
    return Threshold(threshold, task.classes)
