"""Sequential and fixed-size tests. Each asks for votes, gets their counts, and concludes."""

from collections import Counter
from collections.abc import Generator
from typing import NamedTuple, TypeAlias

from graphcert._bounds import confidence, decide
from graphcert._bounds.splits import Problem
from graphcert._engine.jobs import Result
from graphcert._noise.tiles import LANES
from graphcert._results.proofs.smoothing.proof import Evidence
from graphcert._types import Label

# A phase keys the random streams, so no two requests of a graph share any.
_PILOT, _PREDICTION, _FIRST_LOOK = range(3)
# One graph's votes come in about this many blocks or more, so that workers can share them.
_LEAST_BLOCKS = 8
_SMALLEST_BLOCK = 256


class Look(NamedTuple):
    phase: int
    votes: int

    def block_size(self, most: int) -> int:
        """It depends on nothing but the number of votes, and the sampler's largest block."""
        even = -(-self.votes // (_LEAST_BLOCKS * LANES)) * LANES
        return min(most, max(_SMALLEST_BLOCK, even))


Procedure: TypeAlias = Generator[Look, Counter[Label], Result]


def pilot_request(samples: int) -> Look:
    return Look(_PILOT, min(256, max(64, samples // 10)))


def first_look(samples: int) -> Look:
    return Look(_FIRST_LOOK, samples)


def fixed(samples: int, alpha: float) -> Procedure[Evidence]:
    """A pilot picks the class, and fresh votes bound its probability."""
    pilot = yield pilot_request(samples)
    votes = yield first_look(samples)
    return Evidence.of(pilot, votes, alpha)


def sequential(samples: int, alpha: float, goal: Problem) -> Procedure[Evidence]:
    """Like `fixed`, but stops at the first look where the goal is certified or out of reach."""
    pilot = yield pilot_request(samples)
    votes: Counter[Label] = Counter()
    for phase, total in enumerate(confidence.look_schedule(samples, alpha), _FIRST_LOOK):
        votes = votes + (yield Look(phase, total - votes.total()))
        evidence = Evidence.of(pilot, votes, alpha, "sequential", samples)
        if decide.certified(goal, evidence.bounds()):
            break
        if not decide.certified(goal, evidence.optimistic_bounds()):
            break
    return evidence


def exact(alpha: float) -> Procedure[Evidence]:
    """Neither noise nor model is random. The pilot is there to catch a model that is after all."""
    pilot = yield Look(_PILOT, 1)
    votes = yield first_look(1)
    return Evidence.of(pilot, votes, alpha, "exact")


def prediction(samples: int, alpha: float, certain: bool) -> Procedure[Label]:
    """The top class if a two-sided binomial test separates it from the second; else None."""
    votes = yield Look(_PREDICTION, 1 if certain else samples)
    del votes[None]  # Samples that dropped the node.
    if not votes:
        return None
    clear = certain or confidence.clear_winner(list(votes.values()), alpha)
    return votes.most_common(1)[0][0] if clear else None
