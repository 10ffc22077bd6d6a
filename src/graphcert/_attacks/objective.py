"""Which of the values that an attack reached is the worst."""

from collections.abc import Sequence
from typing import NamedTuple

from graphcert._results.attacks import Outcome
from graphcert._results.intervals import UNBOUNDED, Interval
from graphcert._tasks.task import Task
from graphcert._types import Label


class Objective(NamedTuple):
    task: Task
    y: Label
    # What the graph's certificate promises at the budget.
    certified: Interval = UNBOUNDED

    def harm(self, before: float, after: float) -> tuple[bool, float]:
        """A value outside the certificate comes first, so that no violation is lost."""
        is_outside = not self.certified[0] <= after <= self.certified[1]
        if self.y is not None and self.task.classes:
            return is_outside, -after if self.y == self.task.classes[1] else after
        return is_outside, abs(after - (before if self.y is None else self.y))

    def worst(self, unmoved: Outcome, finds: Sequence[Outcome]) -> Outcome:
        """`unmoved` tells how the search went, and stands if nothing was found."""
        before = unmoved.prediction
        values = [before, *(found.answer for found in finds)]
        worst = max(finds, key=lambda found: self.harm(before, found.answer), default=unmoved)
        reached = min(values), max(values)
        return worst._replace(method=unmoved.method, queries=unmoved.queries, reached=reached)
