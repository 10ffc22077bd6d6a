"""Votes, with all that it takes to derive their bounds again."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from graphcert._bounds import confidence, looks
from graphcert._bounds.confidence import Bounds
from graphcert._errors import GraphCertError
from graphcert._graphs.labels import ordered
from graphcert._types import Label

# fixed: one look, at all the votes.
# sequential: a stop at one of the looks that `looks.schedule` fixes.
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

    def bounds(self) -> Bounds:
        _, pilot, votes = self._counts()
        if not (any(pilot) and any(votes)):
            return Bounds(0.0, 1.0)
        if self.procedure == "exact":
            agree = votes[confidence.leader(pilot)] == sum(votes) > 0
            return Bounds(1.0, 0.0) if agree else Bounds(0.0, 1.0)
        return confidence.class_bounds(pilot, votes, self._level())

    def hopeful_bounds(self) -> Bounds:
        _, pilot, votes = self._counts()
        if not any(pilot):
            return Bounds(0.0, 1.0)
        return confidence.hopeful_bounds(pilot, votes, self._level())

    def _level(self) -> float:
        if self.procedure == "fixed":
            return self.alpha
        levels = looks.schedule(self.planned, self.alpha)
        drawn = sum(self.votes.values()) + self.dropped[1]
        if drawn not in levels:
            raise GraphCertError(f"{drawn:,} votes is not a point at which this run could stop.")
        return levels[drawn]

    def _counts(self) -> tuple[list[Label], list[int], list[int]]:
        labels = ordered([*self.pilot, *self.votes])
        pilot, votes = ([tally.get(k, 0) for k in labels] for tally in (self.pilot, self.votes))
        return labels, pilot, votes
