"""The median of a real output over a graph's parts. A changed part moves it by one rank."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphcert._bounds.quantiles import at_rank, median_rank
from graphcert._results.intervals import (
    Interval,
    IntervalProof,
    Threshold,
    number_from,
    rising_from,
    threshold_from,
)
from graphcert._results.journal import Record
from graphcert._results.proofs.partition.method import Partition, PartitionDescription
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Capacity
from graphcert._types import Label


class MedianDescription(PartitionDescription):
    scope = (
        "Certificates by partition are about the median over a graph's parts, never about the "
        "base model."
    )
    derivation, rechecking = "intervals were derived again from their parts' values", None
    unchecked = (
        "verify cannot check that the values came from the model on these parts, or that the "
        "targets and region sizes are those of the data. Only repeating the run shows that."
    )

    def facts(self) -> dict[str, str]:
        return {"Method": f"the median of {self.method}"}


@dataclass(frozen=True)
class PartitionedValues(Partition, of_values=True):
    description = MedianDescription

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> "PartValues":
        parts = rising_from(line["parts"])
        if len(parts) != self.parts or capacity.sizes == self.threat.unlimited:
            raise ValueError(f"it lacks its sizes, or a value for each of {self.parts:,} parts")
        proof = PartValues(self, capacity, parts, threshold_from(line, self.task))
        if proof.value != number_from(line["value"]):
            raise ValueError("its value is not the median of its parts")
        return proof


class PartValues(IntervalProof):
    def __init__(
        self, method: Partition, capacity: Capacity, parts: list[float], threshold: Threshold | None
    ) -> None:
        self._method, self._parts, self._middle = method, parts, median_rank(len(parts))
        super().__init__(capacity, parts[self._middle - 1], threshold)

    def interval(self, budget: Budget) -> Interval:
        """Of an even number of parts, it holds both middle values."""
        return self._between(self._middle, len(self._parts) // 2 + 1, budget)

    def _sharpest(self, budget: Budget) -> Interval:
        return self._between(self._middle, self._middle, budget)

    def _between(self, low: int, high: int, budget: Budget) -> Interval:
        changed = self._method.parts_changed(self.capacity, budget)
        return at_rank(self._parts, low - changed), at_rank(self._parts, high + changed)

    def _evidence(self) -> Record:
        return {"parts": values.encoded(self._parts)}
