"""Verification, as a stored run and its readers see it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, cast

from graphcert._bounds.allowances import lies_within, overlapping
from graphcert._errors import GraphCertError
from graphcert._noise.noise import Noise
from graphcert._results.journal import Record
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification.lines import verdicts_from
from graphcert._results.proofs.verification.proof import (
    FAILS_ON_EMPTY,
    LARGER_BUDGETS,
    LOOSE_BOUND,
    UNKNOWN_FEATURES,
    EdgeValue,
    Verdicts,
)
from graphcert._results.results import Results
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.tally import Radii
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, Sizes, format_budget
from graphcert._threats.threat import ENDLESS, Room, Threat
from graphcert._types import Label

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

# Whether one budget lies within another takes a test for each subset of overlapping keys.
_MOST_OVERLAPPING_KEYS = 10
_BATCHES = {None: "", False: ", each alone", True: ", in batches on the user's word"}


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
    scope = "Certificates by verification are about the model itself, and need no alpha."
    remedy = "Unless `defend` chose this model, it may find a better one."
    derivation = "lines were checked against their counts of variants and their counterexamples"
    unchecked = (
        "verify has no data, so it cannot check that the variants of a proven graph kept their "
        "answer, that a bound holds, or that the labels and region sizes are those of the data. "
        "Only repeating the run shows that."
    )

    def __post_init__(self) -> None:
        self.threat.check_budget(self.budget)
        if self.threat.edits(self.budget) & {"add", "change"}:
            raise GraphCertError(
                "A node that is added, or changed at will, has no end of variants to try. Verify "
                'removals (.delete) and swaps (.label), or use Smoothed or Partitioned(by="nodes").'
            )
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
            # Before version 3, true was the default, and nobody's word.
            None if batched and document["format_version"] < 3 else batched,
            rows and tuple(tuple(map(float, row)) for row in rows),
        )

    def proof_from(
        self, line: Record, room: Room, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        proof = verdicts_from(line, room, self.budget, self.limit)
        proof.stores_graph, proof.on_trust = self.task.noun == "graph", bool(self.batched)
        return proof

    def searches(self, run: Results) -> list[Verdicts]:
        return [cast(Verdicts, certificate._proof) for certificate in run]

    def is_outdated(self, stored: Iterable["Certificate"], batching: str) -> bool:
        trusted = any(search.tolerance for search in self.searches(Results(stored)))
        return trusted and self.batched is None and batching != "rounded"

    def budget_asked(self) -> Mapping[str, float]:
        return self.budget

    def covers(self, budget: Budget, sizes: Sizes | None = None) -> bool:
        finite = [min(size, ENDLESS) for size in sizes or self.threat.unlimited]
        allowances = self.threat.allowances
        return lies_within(allowances(budget), allowances(self.budget), finite)

    def ignores_edges(self, run: Results) -> bool:
        return all((math.inf, math.inf) in proof.bounded for proof in self.searches(run))

    def shown_keys(self, run: Results) -> list[str]:
        return [] if self.ignores_edges(run) else [key for key, n in self.budget.items() if n]

    @property
    def accuracy_name(self) -> str:
        # "Verified accuracy" is what many papers call certified accuracy.
        return "clean accuracy"

    def options(self) -> dict[str, str]:
        return {
            "Budget": format_budget(self.budget),
            "Variants": f"up to {self.limit:,} a {self.task.noun}{_BATCHES[self.batched]}",
        }

    def certainty(self, run: Results) -> str:
        proofs, assumed = self.searches(run), []
        if tolerance := max(proof.tolerance or 0 for proof in proofs):
            assumed.append(
                f"a batch moves no score by more than {tolerance:g} of the largest (or of 1)"
                + (", which the user vouched for" if self.batched else "")
            )
        elif any(proof.tolerance is not None for proof in proofs):
            assumed.append("a batch moves no score, as in the spot checks")
        if self.edge_values and any(proof.room.edge_features for proof in proofs):
            assumed.append(f"an added edge has one of the {len(self.edge_values)} listed features")
        return f"If {' and '.join(assumed)}" if assumed else "With certainty"

    def facts(self, run: Results) -> dict[str, str]:
        verdicts = Counter(proof.verdict(self.budget) for proof in self.searches(run))
        counts = ", ".join(f"{verdicts[each]:,} {each}" for each in ("proven", "broken", "open"))
        return {
            "Method": f"verification of the model itself{self._where()}; it needs no alpha",
            "Budget": f"{format_budget(self.budget)} ({counts})",
        }

    def cautions(self, run: Results, any_radii: Radii | None) -> list[str]:
        left = [proof for proof in self.searches(run) if proof.obstacle and not proof.breaks]
        most = max((proof.count for proof in left if proof.count), default=None)
        causes = {
            "limit": f"It has up to {most} variants, and the limit is {self.limit:,}. "
            + LARGER_BUDGETS,
            "bound": LOOSE_BOUND,
            "nan": "The model returned NaN there.",
            "features": UNKNOWN_FEATURES,
            "empty": FAILS_ON_EMPTY,
        }
        return [
            f"On {graphs:,} of {len(run):,} {self.task.noun}s the budget is open. "
            + causes[str(obstacle)]
            for obstacle, graphs in Counter(proof.obstacle for proof in left).items()
        ]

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

    def _where(self) -> str:
        names = [region.name for region in self.regions.regions]
        return f" over the regions {', '.join(names)}" * (names != ["all"])

    def __str__(self) -> str:
        return f"verification at {format_budget(self.budget)}{self._where()}"
