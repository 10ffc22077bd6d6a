"""Votes, the bounds that they give on a graph's classes, and the budgets that those prove."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from graphcert._bounds import confidence, decide
from graphcert._bounds.confidence import Bounds
from graphcert._errors import GraphCertError
from graphcert._graphs.labels import ordered
from graphcert._results.journal import Record
from graphcert._results.method import Decider
from graphcert._results.proof import Check, Proof
from graphcert._results.proofs.smoothing import rational
from graphcert._threats.budget import Budget, Quotas, is_plain, plain_counts
from graphcert._threats.nodes.threat import KINDS, key_of
from graphcert._threats.pairs.region import by_axes, by_region
from graphcert._threats.regions import RegionThreat
from graphcert._threats.threat import Capacity
from graphcert._types import Array, Label

# fixed: one look, at all the votes.
# sequential: a stop at one of the looks that `confidence.look_schedule` fixes.
# exact: neither noise nor model is random, so one vote tells all.
Procedure = Literal["fixed", "sequential", "exact"]


@dataclass(frozen=True)
class Evidence:
    pilot: Mapping[Label, int]
    votes: Mapping[Label, int]
    alpha: float
    procedure: Procedure = "fixed"
    # The most votes that a sequential run would have drawn.
    planned: int = 0
    # For a node: how many samples of the pilot and of the others dropped it, and so cast no vote.
    dropped: tuple[int, int] = (0, 0)

    @classmethod
    def of(
        cls, pilot: Mapping[Label, int], votes: Mapping[Label, int], alpha: float, *rest: Any
    ) -> "Evidence":
        """From tallies in which None counts the samples that dropped the node."""
        cast = ({k: n for k, n in each.items() if k is not None} for each in (pilot, votes))
        dropped = pilot.get(None, 0), votes.get(None, 0)
        return replace(cls(next(cast), next(cast), alpha, *rest), dropped=dropped)

    @property
    def leader(self) -> Label:
        """The class that the pilot picked; in a tie, the first in sorted order."""
        labels, pilot, _ = self._counts()
        return labels[confidence.leader(pilot)] if labels else None

    def bounds(self, among: int = 1) -> Bounds:
        """At an even share of alpha `among` so many. The looks stay those of the whole alpha."""
        _, pilot, votes = self._counts()
        if not (any(pilot) and any(votes)):
            return Bounds(0.0, 1.0)
        if self.procedure == "exact":
            agree = votes[confidence.leader(pilot)] == sum(votes) > 0
            return Bounds(1.0, 0.0) if agree else Bounds(0.0, 1.0)
        return confidence.class_bounds(pilot, votes, self._level() / among)

    def optimistic_bounds(self) -> Bounds:
        _, pilot, votes = self._counts()
        if not any(pilot):
            return Bounds(0.0, 1.0)
        return confidence.optimistic_bounds(pilot, votes, self._level())

    def _level(self) -> float:
        if self.procedure == "fixed":
            return self.alpha
        levels = confidence.look_schedule(self.planned, self.alpha)
        drawn = sum(self.votes.values()) + self.dropped[1]
        if drawn not in levels:
            raise GraphCertError(f"{drawn:,} votes is not a point at which this run could stop.")
        return levels[drawn]

    def _counts(self) -> tuple[list[Label], list[int], list[int]]:
        labels = ordered([*self.pilot, *self.votes])
        pilot, votes = ([tally.get(k, 0) for k in labels] for tally in (self.pilot, self.votes))
        return labels, pilot, votes


# Up to here, one table of required probabilities is cheaper than a search for each graph.
_MOST_TABLE_CELLS = 512


class VoteBounds(Proof):
    def __init__(
        self, capacity: Capacity, bounds: Bounds, leader: Label, evidence: Evidence | None = None
    ) -> None:
        self.capacity, self.bounds, self.evidence = capacity, bounds, evidence
        self.p_lower, self.p_upper = bounds
        self.prediction = leader if bounds.p_lower > bounds.p_upper else None
        self.given = evidence is None
        if evidence is not None:
            self.votes, drawn = evidence.votes, sum(evidence.votes.values())
            self.risk = 0.0 if evidence.procedure == "exact" else evidence.alpha
            unanimous = self.votes.get(leader) == drawn >= evidence.planned - evidence.dropped[1]
            self.capped = unanimous and bounds.p_lower != 1

    def holds(self, budget: Budget) -> bool:
        return decide.certified(self.capacity.problem(budget), self.bounds)

    def among(self, count: int) -> Proof:
        if self.evidence is None:
            raise NotImplementedError("Bounds that were given cannot divide their risk.")
        return VoteBounds(self.capacity, self.evidence.bounds(count), self.prediction)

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
        problem = self.capacity.problem(budget)
        # The capacity for changed edge features is generous, which shows only where it binds.
        plain = Capacity(self.capacity.threat, self.capacity.sizes).problem(budget)
        tight = decide.tight(problem) and problem == plain
        return Check(
            super().check(budget).certified, decide.margin_down(problem, self.bounds), tight
        )

    def recheck(self, budget: dict[str, int]) -> tuple[bool, dict[str, int]]:
        capacity = self.capacity
        assert isinstance(capacity.threat, RegionThreat)
        regions = by_axes(capacity.threat.regions, capacity.threat.features)
        parts = [
            rational.RegionPart(*region, *sizes, of_pairs=index <= len(capacity.threat.regions))
            for index, (region, sizes) in enumerate(
                zip(
                    regions,
                    by_region(capacity.sizes[: capacity.threat.node_attacks.first]),
                    strict=True,
                )
            )
        ]
        while True:
            budget = {key: flips for key, flips in budget.items() if flips}
            try:
                holds = rational.holds(
                    parts,
                    budget,
                    *self.bounds,
                    edge_features=capacity.edge_features,
                    nodes=_nodes(capacity),
                )
                return holds, budget
            except rational.TooCostlyError:
                budget = {key: flips * 3 // 4 for key, flips in budget.items()}

    def remark(self) -> str:
        return f"p_lower={self.p_lower:.6g}, p_upper={self.p_upper:.6g}"

    def costs(self, key: str) -> bool:
        return self.capacity.edge_features or bool(self.capacity.problem({key: 1}).axes)

    def grid(self, limits: Mapping[str, int]) -> Array:
        small = math.prod(limit + 1 for limit in limits.values()) <= _MOST_TABLE_CELLS
        if small and decide.one_rival(self.bounds) and not self.capacity.edge_features:
            return self.bounds.p_lower > decide.required_table(self.capacity.problem(limits))
        return super().grid(limits)


def _nodes(capacity: Capacity) -> list[rational.NodePart]:
    if not isinstance(threat := capacity.threat, RegionThreat):
        return []
    return [
        rational.NodePart(
            key := key_of(region, kind),
            capacity.most_steps(key),
            Fraction(0) if kind == "add" else 1 - Fraction(region.drop),
            Fraction(0)
            if kind == "delete"
            else 1 - Fraction(threat.node_attacks.least_drop(index)),
        )
        for index, region in enumerate(threat.nodes)
        for kind in KINDS
    ]


# With fewer graphs on a problem, stopping at its first failing split beats its threshold.
_FEW = 4

_tight = lru_cache(maxsize=1 << 12)(decide.tight)


class PoolingDecider(Decider):
    """Graphs that pose the same problem share one decision."""

    def __init__(self, proofs: Sequence[VoteBounds]) -> None:
        super().__init__(proofs)
        self._threat, self._bounds = proofs[0].capacity.threat, [proof.bounds for proof in proofs]
        self._sizes = np.array([proof.capacity.sizes for proof in proofs], float)
        self._edge_features = np.array([proof.capacity.edge_features for proof in proofs])
        self._p_lower = np.array([bounds.p_lower for bounds in self._bounds])
        self._one_rival = np.array([decide.one_rival(bounds) for bounds in self._bounds])

    def __call__(
        self, budget: Quotas, asked: Array, check_time: Callable[[], None]
    ) -> tuple[Array, Array]:
        """Only a tight bound refutes: after a loose one, a larger budget may get a tight one."""
        if not is_plain(budget):  # It comes to other numbers on each graph.
            return super().__call__(budget, asked, check_time)[0], np.zeros(len(asked), bool)
        holds, refuted = np.zeros((2, len(asked)), bool)
        for group in self._alike(plain_counts(budget, "Pooling"), np.flatnonzero(asked)):
            check_time()
            problem, unsure = self._proofs[group[0]].capacity.problem(budget), group
            if len(group) >= _FEW:
                holds[group] = self._p_lower[group] > decide.required_up(problem)
                # Below the threshold there is hope with several rivals, or after a loose bound.
                hopeful = ~self._one_rival[group] | (not _tight(problem))
                unsure = group[~holds[group] & hopeful]
            for index in unsure.tolist():
                check_time()
                holds[index] = decide.certified(problem, self._bounds[index])
            if not holds[group].all() and _tight(problem):
                refuted[group] = ~holds[group]
        return holds, refuted

    def _alike(self, budget: Mapping[str, float], graphs: Array) -> Iterator[Array]:
        """The graphs in groups that differ only in capacity which the budget cannot use."""
        if not len(graphs):
            return
        spenders: dict[int, list[str]] = {}
        for key, flips in budget.items():
            for axis in self._threat.reach(key) if flips else ():
                spenders.setdefault(axis, []).append(key)
        # Edge features tie a region's two axes together, so that none can be pooled.
        apart = self._edge_features.any()
        pools: dict[object, list[int]] = {}
        for axis, keys in spenders.items():
            if law := self._threat.bernoulli[axis]:
                pools.setdefault(axis if apart else (law, *keys), []).append(axis)
        columns = [self._edge_features[graphs]]
        for axes in pools.values():
            most = sum(budget[key] for key in spenders[axes[0]])
            columns.append(np.minimum(self._sizes[graphs[:, None], axes].sum(axis=1), most))
        order = np.lexsort(columns)
        rows = np.column_stack(columns)[order]
        yield from np.split(graphs[order], np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1)
