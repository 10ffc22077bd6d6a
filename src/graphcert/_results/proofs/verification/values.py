"""The least and the greatest value that a model gives on a graph's variants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphcert._results.intervals import (
    UNBOUNDED,
    Interval,
    IntervalProof,
    Threshold,
    number_from,
    threshold_from,
)
from graphcert._results.journal import Record
from graphcert._results.proof import Check
from graphcert._results.proofs.verification.description import VerificationDescription
from graphcert._results.proofs.verification.method import Verification, verdicts_from
from graphcert._results.proofs.verification.proof import Verdicts
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._threats.budget import Budget
from graphcert._threats.pairs.extent import Extent, FlipCounts, is_under
from graphcert._threats.threat import Capacity
from graphcert._types import Label
from graphcert._wording import counted

# To a search for values, all variants have the one class 0.
_UNBROKEN: Record = {"prediction": 0, "breaks": [], "graph": None}
_CROSSES = (
    "A variant's score may lie across the threshold. For a counterexample, certify this task by "
    "itself."
)


class RangeDescription(VerificationDescription):
    remedy = "Try smoothing, or a partition."
    derivation = "lines were checked against the run's budget"
    unchecked = (
        "verify cannot check that the variants gave these values, or that the targets and region "
        "sizes are those of the data. Only repeating the run shows that."
    )

    def verdicts(self, budget: Budget) -> None:
        return None

    def at_risk(self) -> None:
        return None

    def _outcome(self) -> str:
        done = sum(search.holds(self.method.budget) for search in self.searches)
        return f"all variants were tried on {done:,} of {counted(len(self.run), 'graph')}"


@dataclass(frozen=True)
class VerifiedValues(Verification, of_values=True):
    description = RangeDescription

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> "Extremes":
        search = verdicts_from(line | _UNBROKEN, capacity, self.budget, self.limit)
        search.on_trust, value = bool(self.batched), number_from(line["value"])
        ranges: dict[FlipCounts, Interval] = {
            (values.count_from(a), values.count_from(d)): (number_from(low), number_from(high))
            for a, d, low, high in line["ranges"]
        }
        if not all(low <= value <= high for low, high in ranges.values()):
            raise ValueError("its value lies outside a range")
        if search.bounded not in ([], [(math.inf, math.inf)]) or not all(
            (a, d) in ranges and {(max(0, a - 1), d), (a, max(0, d - 1))} <= {(0, 0), *ranges}
            for a, d in {*search.enumerated, *ranges} - {(0, 0)}
        ):
            raise ValueError("it lacks the range of variants that it claims")
        return Extremes(search, value, ranges, threshold_from(line, self.task))


class Extremes(IntervalProof):
    """`search` holds for the budgets whose variants were all tried, and `ranges` are by their
    numbers of additions and deletions."""

    def __init__(
        self,
        search: Verdicts,
        value: float,
        ranges: Mapping[FlipCounts, Sequence[float]],
        threshold: Threshold | None,
    ) -> None:
        self.search, self.read_graph_attrs = search, search.read_graph_attrs
        every = {(a, d) for x, y in search.enumerated for a, d in _below(x, y)} - {(0, 0)}
        self._ranges = {split: ranges.get(split, (value, value)) for split in sorted(every)}
        super().__init__(search.capacity, value, threshold)

    @property
    def ignores_edges(self) -> bool:
        return self.search.ignores_edges

    def interval(self, budget: Budget) -> Interval:
        if not self.search.holds(budget):
            return UNBOUNDED
        extent = Extent.of(self.capacity.allowances(budget), self.search.sizes)
        ends = [
            end
            for split, both in self._ranges.items()
            if is_under(split, [extent[:2]]) and sum(split) <= extent.total
            for end in both
        ]
        return min([self.value, *ends]), max([self.value, *ends])

    def was_asked(self, budget: Budget) -> bool:
        return self.search.was_asked(budget)

    def check(self, budget: Budget) -> Check:
        if found := super().check(budget):
            return found
        why = self.search.check(budget).reason or (
            _CROSSES if self._threshold else "The value moves."
        )
        return Check(False, math.nan, False, reason=why)

    def remark(self) -> str:
        return ", ".join(filter(None, [super().remark(), *self.search.assumptions()]))

    def is_last(self, key: str, radius: float, limits: Mapping[str, float] = {}) -> bool:
        narrowed = self.capacity.threat.narrowed
        return radius == math.inf or self.search.holds(narrowed({key: int(radius) + 1}, limits))

    def _evidence(self) -> Record:
        kept = {k: v for k, v in self.search.stored(()).items() if k not in _UNBROKEN}
        ranges = [[*split, *ends] for split, ends in self._ranges.items()]
        return kept | {"ranges": values.encoded(ranges)}


def _below(additions: float, deletions: float) -> list[FlipCounts]:
    return [(a, d) for a in range(int(additions) + 1) for d in range(int(deletions) + 1)]
