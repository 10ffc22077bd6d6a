"""Verification as a stored run has it. The verdicts of a line are checked against each other."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self, get_args

import numpy as np

from graphcert._bounds.allowances import VariantCount, overlapping
from graphcert._errors import GraphCertError, probability
from graphcert._noise.noise import Noise
from graphcert._results.description import Description
from graphcert._results.journal import Record
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification.description import VerificationDescription
from graphcert._results.proofs.verification.proof import (
    Counterexample,
    EdgeValue,
    Obstacle,
    Verdicts,
    Way,
    is_within,
    search_of,
)
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.storage.graphs import graph_from
from graphcert._results.storage.values import (
    count_from,
    decoded,
    edits_from,
    flips_from,
    label_from,
    typed,
)
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, NodeLimits, Quotas, format_budget, pays_for
from graphcert._threats.features import Cells, FeatureFlip, cells_of
from graphcert._threats.pairs.extent import add_delete_mixes, busiest, is_under, respects, split_of
from graphcert._threats.regions import RegionThreat
from graphcert._threats.threat import ENDLESS, Capacity, Scale, Threat
from graphcert._types import Label

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

# Whether one budget lies within another takes a test for each subset of overlapping keys.
_MOST_OVERLAPPING_KEYS = 10


@dataclass(frozen=True)
class Verification(Method):
    # A noise that draws nothing.
    regions: Noise
    budget: Quotas
    limit: int
    # Whether variants are scored in batches where that moves the scores; None for where it is safe.
    batched: bool | None = None
    # All the features that an added edge can have, if they are known.
    edge_values: tuple[EdgeValue, ...] | None = None
    # The most time for one graph or node.
    seconds: float | None = None
    task: Task = Method.task

    name, adjective = "verification", "verified"
    description: ClassVar[type[Description]] = VerificationDescription

    def __post_init__(self) -> None:
        self.threat.check_budget(self.budget)
        support.require(support.VERIFICATION, self.task, self.threat, self.budget)
        if (seconds := self.seconds) is not None:
            is_number = isinstance(seconds, numbers.Real) and not isinstance(seconds, bool)
            if not (is_number and seconds > 0):
                raise GraphCertError(f"seconds must be a number above 0; got {seconds!r}.")
            object.__setattr__(self, "seconds", float(seconds) if seconds < 1e18 else None)
        groups = overlapping(self.threat.allowances(self.budget, Scale(ENDLESS)))
        if max(map(len, groups), default=0) > _MOST_OVERLAPPING_KEYS:
            raise GraphCertError(
                f"More than {_MOST_OVERLAPPING_KEYS} keys of this budget overlap. Join some, as in "
                "'a+b', or leave out those that span several regions."
            )

    @property
    def threat(self) -> Threat:
        return self.regions._threat

    def all_regions(self) -> Noise:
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
            "seconds": self.seconds,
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
            document.get("seconds"),
        )

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        proof = verdicts_from(line, capacity, self.budget, self.limit)
        proof.stores_graph, proof.on_trust = not self.task.shares_graph, bool(self.batched)
        return proof

    def is_outdated(self, stored: Iterable["Certificate"], batching: str) -> bool:
        trusted = any(search_of(certificate).tolerance for certificate in stored)
        return trusted and self.batched is None and batching != "rounded"

    def budget_asked(self) -> Quotas:
        return self.budget

    def covers(self, budget: Budget, capacity: Capacity | None = None) -> bool:
        if capacity is not None:
            return is_within(budget, self.budget, capacity)
        # A share is less than any number on a small graph, and more on a large one.
        endless = Capacity(self.threat, self.threat.unlimited)
        return all(is_within(budget, self.budget, endless, Scale(n)) for n in (0, 10**14))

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
            "seconds": f"the seconds allowed (stored: {stored.seconds}; now: {self.seconds})",
        }
        return [names[key] for key, now in self.stored().items() if stored.stored()[key] != now]

    def where(self) -> str:
        """Its regions, as the end of a phrase."""
        names = [region.name for region in self.regions.regions]
        return "" if names == ["all"] else f" over the regions {', '.join(names)}"

    def __str__(self) -> str:
        return f"verification at {format_budget(self.budget)}{self.where()}"


# No search walks more mixes than this.
MOST_MIXES = 100_000
# Most lines of a run ask the same.
_pays_for = lru_cache(maxsize=1 << 10)(pays_for)


def verdicts_from(line: Record, capacity: Capacity, budget: Quotas, limit: int) -> Verdicts:
    if capacity.threat.of_molecules:
        raise ValueError("its proof is not one against edits")
    if capacity.sizes == capacity.threat.unlimited:
        raise ValueError("a verified graph has sizes")
    count, tolerance = line["count"], line["tolerance"]
    proof = Verdicts(
        capacity,
        label_from(line["prediction"]),
        budget,
        bounded=[(flips_from(a), flips_from(d)) for a, d in line["bounded"]],
        enumerated=[(count_from(a), count_from(d)) for a, d in line["enumerated"]],
        breaks=[_break_from(record) for record in line["breaks"]],
        way=line.get("way", "enumeration"),
        tried=count_from(line["tried"]),
        obstacle=line["obstacle"],
        count=count and VariantCount(count_from(count["variants"]), typed(count, "whole", bool)),
        tolerance=None if tolerance is None else probability(tolerance, "tolerance"),
        graph=line["graph"] and graph_from(line["graph"]),
        ignores_features="ignores_features" in line and typed(line, "ignores_features", bool),
    )
    proof.read_graph_attrs = "graph_data" in line.get("derived", ())
    if proof.graph is not None:  # Resuming attaches the whole graph, and must show no more of it.
        proof.shown_graph = proof.graph
    if proof.obstacle not in (None, *get_args(Obstacle)):
        raise ValueError(f"obstacle cannot be {proof.obstacle!r}")
    if proof.way not in get_args(Way):
        raise ValueError(f"way cannot be {proof.way!r}")
    if proof.tried > limit:
        raise ValueError(f"it tried {proof.tried:,} variants, but run.json allows {limit:,}")
    if proof.way == "enumeration":
        _check_count(proof)
    for found in proof.breaks:
        _check_break(proof, found)
    if proof.graph is not None:
        proof.attach(proof.graph)
    return proof


def _break_from(record: Mapping[str, Any]) -> Counterexample:
    return Counterexample(
        tuple((count_from(u), count_from(v)) for u, v in record["flips"]),
        tuple(map(count_from, record["spent"])),
        label_from(record["answer"]),
        tuple(row and tuple(map(float, decoded(row))) for row in record["features"]),
        edits_from(record.get("edits", [])),
        tuple(record.get("deleted", ())),
        tuple((count_from(node), label_from(name)) for node, name in record.get("ids", ())),
        switched=tuple(_feature_flip_from(*each) for each in record.get("switched", ())),
    )


def _feature_flip_from(node: Any, column: Any, on: Any) -> FeatureFlip:
    if not isinstance(on, bool) or max(count_from(node), count_from(column)) >= ENDLESS:
        raise ValueError("a flipped feature is not a node, a column and true or false")
    return FeatureFlip(count_from(node), count_from(column), on)


def _check_count(proof: Verdicts) -> None:
    """What is proven by enumeration has so many variants, and all must have been tried.

    Where a limit for each node can bind, only the graph tells their number, and none is counted.
    """
    mixes = add_delete_mixes(proof.capacity.allowances(proof.budget), proof.felt.finite_sizes)
    needed, limits = 0, NodeLimits.of(proof.budget)
    deepest = min(max(map(sum, proof.enumerated), default=0), limits.tightened().any)
    for mix in islice(mixes, MOST_MIXES):
        if sum(mix) > deepest:
            break
        split = split_of(mixes, mix)
        if is_under(split, proof.enumerated) and not is_under(split, proof.bounded):
            needed += 0 if limits.can_bind(*split) else mixes.variants(mix)
        if needed > proof.tried:
            raise ValueError(f"it claims more variants than the {proof.tried:,} that it tried")


def _check_break(proof: Verdicts, found: Counterexample) -> None:
    spent, sizes, pairs = found.spent, proof.sizes, len(proof.capacity.threat.reach("any"))
    threat = proof.capacity.threat
    on_nodes = pairs + threat.changes.count(support.FEATURE_FLIP)
    if not (
        0 < len(found.flips) + len(found.switched) + len(found.node_edits) == sum(spent)
        and len(found.node_edits) == len(found.edits)
        and len(found.flips) == sum(spent[:pairs])
        and len(spent) == len(sizes)
        and len({flip[:2] for flip in found.switched}) == len(found.switched)
        and sum(flip.on for flip in found.switched) == sum(spent[pairs:on_nodes:2])
        and len(found.switched) == sum(spent[pairs:on_nodes])
        and all(flips <= size for flips, size in zip(spent, sizes, strict=True))
        and len(found.features) in (0, len(found.flips))
        and found.answer not in (None, proof.prediction)
    ):
        raise ValueError("a counterexample's flips or answer do not fit the rest")
    limits = NodeLimits.of(proof.budget)
    most = limits.tightened(sum(spent[:pairs:2]), sum(spent[1:pairs:2])).any
    allowances = tuple(proof.capacity.allowances(proof.budget))
    if not _pays_for(allowances, spent) or busiest(found.flips) > most:
        raise ValueError("a counterexample lies outside the budget")
    if (found.ids or found.deleted) and not (
        [node for node, _ in found.ids] == sorted({*found.nodes()})
        and [*map(type, found.deleted)] == [bool] * len(found.flips)
        and sum(found.deleted) == sum(spent[1:pairs:2])
        and respects(limits, found.flips, found.deleted)
    ):
        raise ValueError("a counterexample's ids or deletions do not fit its flips")
    if is_under((sum(spent[::2]), sum(spent[1::2])), proof.bounded + proof.enumerated):
        raise ValueError("a counterexample breaks a budget that it calls proven")
    if (graph := proof.graph) is not None:
        last = np.max(found.flips, initial=0)
        if graph.num_pairs != sum(proof.capacity.sizes[:pairs]) or last >= graph.num_nodes:
            raise ValueError("its graph does not fit its sizes and flips")
        if found.switched and not (
            isinstance(threat, RegionThreat)
            and found.switches_as_it_says(graph)
            and Cells(threat.features, graph.nodes).spending(cells_of(found.switched))
            == list(spent[pairs:on_nodes])
        ):
            raise ValueError("a counterexample flips other features than it says")
        grown = found._replace(edits=()).applied_to(graph).num_edges - graph.num_edges
        if grown != sum(spent[:pairs:2]) - sum(spent[1:pairs:2]):
            raise ValueError("a counterexample adds and deletes other edges than it says")
        if not found.respects(limits, graph):
            raise ValueError("a counterexample lies outside the budget")
        if isinstance(threat, RegionThreat) and threat.nodes:
            found.applied_to(graph)
            if threat.spending(graph, found.node_edits)[on_nodes:] != list(spent[on_nodes:]):
                raise ValueError("a counterexample attacks other nodes than it says")
