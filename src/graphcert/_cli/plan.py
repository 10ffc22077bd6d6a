"""graphcert plan"""

import math
from typing import TYPE_CHECKING, Any

from graphcert._cli import options
from graphcert._cli.method import noise_or_default
from graphcert._cli.output import note, print_json, say

if TYPE_CHECKING:
    from graphcert import Noise
    from graphcert._threats.budget import Quotas


def plan(
    noise: options.NoiseOption = None,
    budget: options.Budgets = None,
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    json: options.Json = False,
) -> None:
    """Say what vote share and how many samples a budget needs under a noise.

    It needs no data and no model. The number of samples is the least that certifies the budget if
    all votes agree, so a real model needs more. If --samples are too few, it suggests a noise under
    which they would do. The default budget is 1, and it must be numbers of flips, since a share
    needs a graph.
    """
    from graphcert._noise.noise import is_certain
    from graphcert._report.notes import ANCHORED
    from graphcert._tasks.resolving import task_for
    from graphcert._threats.budget import parse_budget

    smoothing = noise_or_default(noise, task_for(None))
    plans = [_plan(smoothing, parse_budget(text), samples, alpha) for text in budget or ["1"]]
    if json:
        print_json({"alpha": alpha, "anchored": smoothing.anchored, "plans": plans})
    else:
        say(f"Noise: {smoothing}")
        for each in plans:
            say()
            _print(each, samples, alpha, is_certain(smoothing))
    if smoothing.anchored:
        note(f"Note: {ANCHORED}")


def _plan(noise: "Noise", budget: "Quotas", samples: int, alpha: float) -> dict[str, Any]:
    from graphcert._noise.advice import noise_that_reaches
    from graphcert._noise.noise import is_certain
    from graphcert._threats.budget import format_budget
    from graphcert._threats.pairs.region import describe

    share = noise.required_probability(budget)
    one_vote = is_certain(noise) and share < math.inf
    needed = 1 if one_vote else noise.required_samples(budget, alpha=alpha)
    better = noise_that_reaches(noise, budget, samples, alpha) if needed > samples else None
    changed = [region for region in better.regions if region not in noise.regions] if better else []
    return {
        "budget": format_budget(budget),
        "required_probability": share,
        "required_samples": needed,
        "suggestion": {region.name: describe(region) for region in changed},
    }


def _print(plan: dict[str, Any], samples: int, alpha: float, is_exact: bool) -> None:
    say(f"Budget {plan['budget']}")
    if plan["required_samples"] == math.inf:
        say("  No number of samples can certify it under this noise, whatever the model.")
    elif is_exact:
        say("  This noise leaves nothing to chance, so one vote certifies a deterministic model.")
    else:
        say(f"  Vote share needed: above {plan['required_probability']:.12g}")
        say(f"  Samples needed:    {plan['required_samples']:,} if all agree, at alpha {alpha}")
    if plan["suggestion"]:
        say(f"  This noise would bring it within reach of {samples:,} samples:")
        for name, chances in plan["suggestion"].items():
            say(f"    region {name}: {chances}")
    elif plan["required_samples"] > samples:
        say(f"  No noise brings it within reach of {samples:,} samples. Draw more.")
