"""Bounds on the probabilities of a graph's classes under noise, and the budgets that they prove."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction

from graphcert._bounds import decide
from graphcert._bounds.confidence import Bounds
from graphcert._results.journal import Record
from graphcert._results.proof import Check, Proof
from graphcert._results.proofs.smoothing import rational
from graphcert._results.proofs.smoothing.evidence import Evidence
from graphcert._threats.budget import Budget
from graphcert._threats.nodes.threat import KINDS, NodeAttacks, key_of
from graphcert._threats.pairs.axes import by_region
from graphcert._threats.pairs.flips import PairFlips
from graphcert._threats.pairs.region import by_axes
from graphcert._threats.threat import Room
from graphcert._types import Array, Label

# Up to here, one table of required probabilities is cheaper than a search for each graph.
_MOST_TABLE_CELLS = 512


class VoteBounds(Proof):
    def __init__(
        self, room: Room, bounds: Bounds, leader: Label, evidence: Evidence | None = None
    ) -> None:
        self.room, self.bounds, self.evidence = room, bounds, evidence
        self.p_lower, self.p_upper = bounds
        self.prediction = leader if bounds.p_lower > bounds.p_upper else None
        self.given = evidence is None
        if evidence is not None:
            self.votes, drawn = evidence.votes, sum(evidence.votes.values())
            self.risk = 0.0 if evidence.procedure == "exact" else evidence.alpha
            unanimous = self.votes.get(leader) == drawn >= evidence.planned - evidence.dropped[1]
            self.capped = unanimous and bounds.p_lower != 1

    def holds(self, budget: Budget) -> bool:
        return decide.certified(self.room.problem(budget), self.bounds)

    def stored(self, classes: Sequence[Label]) -> Record:
        line = {"pilot": None, "votes": None, **self.bounds._asdict(), "method": "given"}
        if not (evidence := self.evidence):
            return line
        zeros = [i for i, label in enumerate(classes) if evidence.votes.get(label) == 0]
        return line | {
            "pilot": [evidence.pilot.get(label, 0) for label in classes],
            "votes": [evidence.votes.get(label, 0) for label in classes],
            "method": evidence.procedure,
            "alpha": evidence.alpha,
            "planned": evidence.planned,
            **({"zeros": zeros} if zeros else {}),
            **({"dropped": list(evidence.dropped)} if any(evidence.dropped) else {}),
        }

    def labels(self) -> list[Label]:
        return [*self.evidence.pilot, *self.votes] if self.evidence else []

    def check(self, budget: Budget) -> Check:
        problem = self.room.problem(budget)
        # The capacity for changed edge features is generous, which shows only where it binds.
        plain = Room(self.room.threat, self.room.sizes).problem(budget)
        tight = decide.tight(problem) and problem == plain
        return Check(
            super().check(budget).certified, decide.margin_down(problem, self.bounds), tight
        )

    def recheck(self, budget: dict[str, int]) -> tuple[bool, dict[str, int]]:
        room = self.room
        assert isinstance(room.threat, PairFlips)
        regions = by_axes(room.threat.regions, room.threat.features)
        parts = [
            rational.RegionPart(*region, *sizes, of_pairs=index <= len(room.threat.regions))
            for index, (region, sizes) in enumerate(
                zip(regions, by_region(room.sizes[: room.threat.flip_axes]), strict=True)
            )
        ]
        while True:
            budget = {key: flips for key, flips in budget.items() if flips}
            try:
                holds = rational.holds(
                    parts,
                    budget,
                    *self.bounds,
                    edge_features=room.edge_features,
                    nodes=_nodes(room),
                )
                return holds, budget
            except rational.TooCostlyError:
                budget = {key: flips * 3 // 4 for key, flips in budget.items()}

    def remark(self) -> str:
        return f"p_lower={self.p_lower:.6g}, p_upper={self.p_upper:.6g}"

    def costs(self, key: str) -> bool:
        return self.room.edge_features or bool(self.room.problem({key: 1}).axes)

    def grid(self, limits: Mapping[str, int]) -> Array:
        small = math.prod(limit + 1 for limit in limits.values()) <= _MOST_TABLE_CELLS
        if small and decide.one_rival(self.bounds) and not self.room.edge_features:
            return self.bounds.p_lower > decide.required_table(self.room.problem(limits))
        return super().grid(limits)


def _nodes(room: Room) -> list[rational.NodePart]:
    if not isinstance(threat := room.threat, NodeAttacks):
        return []
    return [
        rational.NodePart(
            key := key_of(region, kind),
            room.capacity(key),
            Fraction(0) if kind == "add" else 1 - Fraction(region.drop),
            Fraction(0) if kind == "delete" else 1 - Fraction(threat.least_drop(index)),
        )
        for index, region in enumerate(threat.nodes)
        for kind in KINDS
    ]
