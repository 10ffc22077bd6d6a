"""Verification, as a stored run has it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from graphcert._bounds.allowances import lies_within, overlapping
from graphcert._errors import GraphCertError
from graphcert._noise.noise import Noise
from graphcert._results.description import Description
from graphcert._results.journal import Record
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification.description import VerificationDescription
from graphcert._results.proofs.verification.lines import verdicts_from
from graphcert._results.proofs.verification.proof import (
    EdgeValue,
    search_of,
)
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, Sizes, format_budget
from graphcert._threats.threat import ENDLESS, Room, Threat
from graphcert._types import Label

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

# Whether one budget lies within another takes a test for each subset of overlapping keys.
_MOST_OVERLAPPING_KEYS = 10


@dataclass(frozen=True)
class Verification(Method):
    # A noise that draws nothing.
    regions: Noise
    budget: Mapping[str, float]
    limit: int
    # Whether variants are scored in batches where that moves the scores; None for where it is safe.
    batched: bool | None = None
    # All the features that an added edge can have, if they are known.
    edge_values: tuple[EdgeValue, ...] | None = None
    task: Task = Method.task

    name, adjective = "verification", "verified"
    description: ClassVar[type[Description]] = VerificationDescription

    def __post_init__(self) -> None:
        self.threat.check_budget(self.budget)
        support.require(support.VERIFICATION, self.task, self.threat, self.budget)
        groups = overlapping(self.threat.allowances(self.budget))
        if max(map(len, groups), default=0) > _MOST_OVERLAPPING_KEYS:
            raise GraphCertError(
                f"More than {_MOST_OVERLAPPING_KEYS} keys of this budget overlap. Join some, as in "
                "'a+b', or leave out those that span several regions."
            )

    @property
    def threat(self) -> Threat:
        return self.regions._threat

    def pair_regions(self) -> Noise:
        return self.regions

    def classifier(self) -> Record:
        return {"method": self.name, "regions": values.encoded_noise(self.regions)}

    def stored(self) -> Record:
        return {
            "regions": values.encoded_noise(self.regions),
            "budget": values.encoded_budget(self.budget),
            "limit": self.limit,
            "batched": self.batched,
            "edge_values": values.encoded(self.edge_values),
        }

    @classmethod
    def from_stored(cls, document: Record) -> Self:
        rows, batched = document["edge_values"], values.typed(document, "batched", bool | None)
        return cls(
            values.noise_from(document["regions"]),
            values.budget_from(document["budget"]),
            values.count_from(document["limit"]),
            batched,
            rows and tuple(tuple(map(float, row)) for row in rows),
        )

    def proof_from(
        self, line: Record, room: Room, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        proof = verdicts_from(line, room, self.budget, self.limit)
        proof.stores_graph, proof.on_trust = not self.task.shares_graph, bool(self.batched)
        return proof

    def is_outdated(self, stored: Iterable["Certificate"], batching: str) -> bool:
        trusted = any(search_of(certificate).tolerance for certificate in stored)
        return trusted and self.batched is None and batching != "rounded"

    def budget_asked(self) -> Mapping[str, float]:
        return self.budget

    def covers(self, budget: Budget, sizes: Sizes | None = None) -> bool:
        finite = [min(size, ENDLESS) for size in sizes or self.threat.unlimited]
        allowances = self.threat.allowances
        return lies_within(allowances(budget), allowances(self.budget), finite)

    def differences(self, stored: Method) -> list[str]:
        found = super().differences(stored)
        if not found or not isinstance(stored, Verification) or str(stored) != str(self):
            return found
        names = {
            "regions": "the regions' rules",
            "budget": "the budget",
            "limit": f"the limit on variants (stored: {stored.limit:,}; now: {self.limit:,})",
            "batched": "whether variants are batched",
            "edge_values": "the features of added edges",
        }
        return [names[key] for key, now in self.stored().items() if stored.stored()[key] != now]

    def where(self) -> str:
        """Its regions, as the end of a phrase."""
        names = [region.name for region in self.regions.regions]
        return "" if names == ["all"] else f" over the regions {', '.join(names)}"

    def __str__(self) -> str:
        return f"verification at {format_budget(self.budget)}{self.where()}"
