"""The votes of a graph's parts. A flip or an attacked node changes one part, and so one vote."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast, get_args

from graphcert._bounds.allowances import most_flips
from graphcert._errors import GraphCertError, choices, whole_number
from graphcert._noise.noise import Noise
from graphcert._results.description import Description
from graphcert._results.journal import Record
from graphcert._results.method import Method
from graphcert._results.proof import Check, Proof
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.tally import Radii
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget
from graphcert._threats.nodes.refusals import refuse_moving_regions
from graphcert._threats.pairs.flips import any_outside
from graphcert._threats.pairs.region import Region, region_of
from graphcert._threats.regions import AnyRegion
from graphcert._threats.threat import Capacity, Threat
from graphcert._types import Label
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

By = Literal["pairs", "nodes"]
MOST_PARTS = 10_000


class PartitionDescription(Description):
    method: "Partition"

    scope = (
        "Certificates by partition are about the vote of a graph's parts, never about the base "
        "model."
    )
    remedy = "Try another number of parts, and a model that was trained on them."
    derivation = "predictions and radii were derived again from their parts' votes"
    rechecking: ClassVar[str | None] = "by moving votes and counting again"
    refuter = "a recount"
    unchecked = (
        "verify cannot check that the votes came from the model on these parts, or that the labels "
        "and region sizes are those of the data. Only repeating the run shows that."
    )
    cell_kind, legend = "count", "Votes counts the parts that gave the prediction."

    def facts(self) -> dict[str, str]:
        return {"Method": f"the vote of {self.method}"}

    def settings(self) -> dict[str, object]:
        parts = f"{self.method.parts:,}, by {self.method.by}"
        return {"Method": self.method.name, "Parts": parts} | super().settings()

    def cautions(self, any_radii: Radii | None = None) -> list[str]:
        parts = self.method.parts
        trusted = self.method.axes_that_cost(parts) if parts > 1 else set()
        if not any(c._capacity.sizes[axis] for c in self.run for axis in trusted):
            return []
        return [
            "Trusted pairs go to every part, and no flip of those is certified, so `any` stays at "
            "0 on graphs that have them. Budgets that name the other regions leave them out."
        ]

    def cost(self, key: str, steps: int) -> float:
        changed = self.method.parts_changed(self.largest, {key: 1})
        return math.inf if changed > 1 else changed * steps

    def shown_keys(self) -> list[str]:
        """An addition costs what a deletion costs."""
        names, threat = [region.name for region in self.method.regions._pairs], self.method.threat
        shown = names if len(names) > 1 or any_outside([c._capacity for c in self.run]) else []
        shown += [region.name for region in self.method.regions._features]
        return shown + [key for key in threat.default_keys if threat.edits({key: 1})]

    def region_roles(self) -> list[str]:
        return self.method.region_roles()

    @classmethod
    def cells(cls, certificate: "Certificate") -> dict[str, Any]:
        votes = certificate._proof.votes.get(certificate.prediction, 0)
        return {"votes": votes, "parts": cast(Partition, certificate._method).parts}


@dataclass(frozen=True)
class Partition(Method):
    regions: Noise
    parts: int
    by: By
    salt: int = 0
    task: Task = Method.task

    name, adjective = "partition", "partitioned"
    description: ClassVar[type[Description]] = PartitionDescription

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", whole_number(self.parts, "parts", 1))
        if self.parts > MOST_PARTS:
            raise GraphCertError(f"parts may be {MOST_PARTS:,} at most; got {self.parts:,}.")
        if self.by not in get_args(By):
            raise GraphCertError(f"by cannot be {self.by!r}. {choices(self.by, get_args(By))}")
        support.require(support.PARTITION[self.by], self.task, self.threat)
        if self.regions._nodes:
            refuse_moving_regions(self.regions._pairs)

    @property
    def threat(self) -> Threat:
        return self.regions._threat

    @cached_property
    def copies(self) -> list[int]:
        """For each region, and then the pairs in none: the parts that one of its pairs goes to."""
        trusted = self.parts if self.by == "pairs" else 1
        regions = self.regions._pairs
        return [*(0 if r.erased else 1 if r.add or r.delete else trusted for r in regions), trusted]

    def axes_that_cost(self, votes: int) -> set[int]:
        every, bernoulli = self.threat.reach("any"), self.threat.bernoulli
        # A feature or an attacked node is in one part, or in none if it stays in erased regions.
        on_nodes = {a for a in range(len(every), len(bernoulli)) if bool(bernoulli[a]) == votes}
        return on_nodes | {axis for axis in every if self.copies[region_of(axis)] == votes}

    def parts_changed(self, capacity: Capacity, budget: Budget) -> float:
        allowances, sizes = capacity.allowances(budget), capacity.finite_sizes
        if most_flips(allowances, sizes, self.axes_that_cost(self.parts)):
            return self.parts
        return min(self.parts, most_flips(allowances, sizes, self.axes_that_cost(1)))

    def free_axes(self) -> set[int]:
        return self.axes_that_cost(0)

    def is_hopeless(self, key: str) -> bool:
        return not self.axes_that_cost(self.parts).isdisjoint(self.threat.reach(key))

    def all_regions(self) -> Noise:
        return self.regions

    def classifier(self) -> Record:
        return {"method": self.name, **self.stored()}

    def stored(self) -> Record:
        regions = values.encoded_noise(self.regions)
        return {"regions": regions, "parts": self.parts, "by": self.by, "salt": self.salt}

    @classmethod
    def from_stored(cls, document: Record) -> Self:
        parts, salt = (values.count_from(document[key]) for key in ("parts", "salt"))
        return cls(values.noise_from(document["regions"]), parts, document["by"], salt)

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        votes = {values.label_from(label): values.count_from(n) for label, n in line["tally"]}
        cast, closed = sum(votes.values()), values.typed(line, "closed", bool)
        if len(votes) < max(len(line["tally"]), 2 * closed) or None in votes:
            raise ValueError("its tally does not list distinct classes")
        if cast > self.parts or (cast < self.parts and self.by == "pairs"):
            raise ValueError(f"it counts {cast:,} votes of {self.parts:,} parts")
        if capacity.sizes == self.threat.unlimited:
            raise ValueError("a partitioned graph has sizes")
        return PartVotes(self, capacity, votes, closed)

    def region_roles(self) -> list[str]:
        roles = {0: "erased", self.parts: "trusted", 1: "split"}
        others = ["erased" if region.erased else "split" for region in self._on_nodes]
        return [roles[copies] for copies in self.copies[:-1]] + others

    @property
    def _on_nodes(self) -> list[AnyRegion]:
        return [region for region in self.regions.regions if not isinstance(region, Region)]

    def __str__(self) -> str:
        regions = zip((*self.regions._pairs, *self._on_nodes), self.region_roles(), strict=True)
        about = ", ".join(f"{region.name} {role}" for region, role in regions)
        parts = f"{counted(self.parts, 'part')} by {self.by}"
        return parts if about == "all split" else f"{parts} ({about})"


class PartVotes(Proof):
    """Ties are broken in the order of `tally`. Unless `closed`, other classes may exist."""

    def __init__(
        self, method: Partition, capacity: Capacity, tally: dict[Label, int], closed: bool
    ) -> None:
        self.capacity, self._method, self._tally, self._closed = capacity, method, tally, closed
        self.votes = {label: count for label, count in tally.items() if count}
        self.prediction = winner(tally)
        own = tally.get(self.prediction, 0)
        place = list(tally).index(self.prediction) if tally else 0
        # Each rival's distance, and whether it wins a tie.
        rivals = [(own - n, i < place) for i, n in enumerate(tally.values()) if i != place]
        if not closed:
            rivals.append((own, True))
        self._lead = min(distance for distance, _ in rivals)
        self._survives = min((distance - earlier) // 2 for distance, earlier in rivals)

    def _votes_changed(self, budget: Budget) -> float:
        return self._method.parts_changed(self.capacity, budget)

    def holds(self, budget: Budget) -> bool:
        return self._votes_changed(budget) <= self._survives

    def check(self, budget: Budget) -> Check:
        margin = (self._lead - 2 * self._votes_changed(budget)) / self._method.parts
        return Check(super().check(budget).certified, max(-1.0, margin), self._closed)

    def recheck(self, budget: dict[str, int]) -> tuple[bool, dict[str, int]]:
        """Hand each rival the winner's votes, and count again."""
        moved, unseen = self._votes_changed(budget), object()
        tally = self._tally if self._closed else {unseen: 0, **self._tally}
        recounts = (
            {**tally, self.prediction: tally[self.prediction] - moved, rival: votes + moved}
            for rival, votes in tally.items()
            if rival != self.prediction
        )
        kept = all(winner(recount) == self.prediction for recount in recounts)
        return kept, {key: flips for key, flips in budget.items() if flips}

    def remark(self) -> str:
        own = self.votes.get(self.prediction, 0)
        return f"partition: {own:,} of {counted(self._method.parts, 'vote')}"

    def stored(self, classes: Sequence[Label]) -> Record:
        return {"tally": values.encoded(list(self._tally.items())), "closed": self._closed}


def winner(tally: Mapping[Label, float]) -> Label:
    """The first class with the most votes."""
    return max(tally, key=tally.__getitem__, default=None)
