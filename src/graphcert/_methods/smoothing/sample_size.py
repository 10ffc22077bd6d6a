"""Says before the work that the samples are too few, even if all of them agree."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from statistics import median_low

from graphcert._bounds import confidence, decide
from graphcert._bounds.confidence import rate_lower, unanimous_samples
from graphcert._bounds.quantiles import MOST_LEVELS, levels_of, ranks_for
from graphcert._errors import FewSamplesWarning, GraphCertError, warn
from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise
from graphcert._threats.budget import Budget, format_budget, normalised
from graphcert._threats.threat import Capacity
from graphcert._wording import option

_SURVEYED_GRAPHS = 9
_BEYOND_ANY_MACHINE = 10**12

# The lower bound that so many unanimous samples give, at an alpha.
UnanimousBound = Callable[[int, float], float]


def of_votes(samples: int, alpha: float) -> float:
    return rate_lower(samples, samples, alpha)


def of_looks(samples: int, alpha: float) -> float:
    return of_votes(samples, confidence.look_schedule(samples, alpha)[samples])


def of_two_sides(samples: int, alpha: float) -> float:
    return of_votes(samples, alpha / 2)


def of_quantiles(samples: int, alpha: float) -> float:
    return max(levels_of(ranks_for(samples, alpha), samples, alpha), default=0.0)


def warn_unless_enough(samples: int, alpha: float, bound: UnanimousBound, goal: str) -> None:
    """For any answer, whatever the budget. `goal` completes "too few to"."""
    if bound(samples, alpha) <= 0.5:
        _warn(samples, alpha, goal, "That takes", _fewest(bound, 0.5, alpha))


def warn_unless_enough_to_tune(samples: int, alpha: float) -> None:
    warn_unless_enough(samples, alpha, of_votes, "certify anything under random noise")


def warn_unless_enough_to_certify(
    samples: int,
    alpha: float,
    bound: UnanimousBound,
    noise: Noise,
    budgets: Iterable[Budget],
    graphs: Sequence[Graph],
) -> None:
    goal = "bound any median" if bound is of_quantiles else "certify anything"
    warn_unless_enough(samples, alpha, bound, goal)
    best = bound(samples, alpha)
    for name, budget in {format_budget(each): normalised(each) for each in budgets}.items():
        if not any(budget.values()):
            continue
        required = _required_on(graphs, noise, budget)
        if required <= 0.5 or best > required:
            continue
        if (needed := _fewest(bound, required, alpha)) < math.inf:
            _warn(samples, alpha, f"certify {name}", "On most of these graphs that takes", needed)
        else:
            warn(
                f"Under this noise no number of samples can certify {name} on most of these "
                "graphs. `graphcert plan` suggests a noise that can.",
                FewSamplesWarning,
            )


def _required_on(graphs: Sequence[Graph], noise: Noise, budget: Budget) -> float:
    """A graph with little room for flips needs less than the noise alone would tell, and a budget
    beyond that capacity would be slow to bound."""
    threat, surveyed = noise._threat, range(0, len(graphs), len(graphs) // _SURVEYED_GRAPHS + 1)
    shares = []
    for index in surveyed:
        # A graph that the rules refuse is named when its turn comes.
        with suppress(GraphCertError):
            capacity = Capacity(threat, threat.sizes(graphs[index]))
            shares.append(decide.required_up(capacity.problem(budget)))
    return median_low(shares or [0.5])


def _fewest(bound: UnanimousBound, required: float, alpha: float) -> float:
    """No procedure does with fewer than plain votes, or spends less of alpha on a bound than a
    quantile does."""
    least, most = (unanimous_samples(required, a) for a in (alpha, alpha / (4 * MOST_LEVELS)))
    if most > _BEYOND_ANY_MACHINE or bound is of_votes:
        return least
    counts = range(int(least), int(most))
    return counts.start + bisect_left(counts, True, key=lambda n: bound(n, alpha) > required)


def _warn(samples: int, alpha: float, goal: str, lead: str, needed: float) -> None:
    warn(
        f"{samples:,} {'sample is' if samples == 1 else 'samples are'} too few to {goal} at alpha "
        f"{alpha:g}. {lead} {needed:,} if all agree, and more if not. Raise {option('samples')}.",
        FewSamplesWarning,
    )
