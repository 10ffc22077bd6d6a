"""What noise would put a budget within reach."""

from graphcert._bounds.confidence import rate_lower
from graphcert._noise.noise import Noise
from graphcert._threats.budget import Budget
from graphcert._threats.nodes.threat import KINDS, NodeRegion, key_of
from graphcert._threats.pairs.region import Region, region_of, unused_name
from graphcert._threats.pairs.rules import Rest
from graphcert._threats.regions import AnyRegion

# Shares of the way from the given noise to erasure.
_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, *(k / 10 for k in range(1, 10)), 0.95, 0.99, 1.0)


def noise_that_reaches(noise: Noise, budget: Budget, samples: int, alpha: float) -> Noise | None:
    """The noise, made stronger where the budget is spent, until unanimous votes would certify it.

    None if even erasure needs more samples. Pairs in no region get one if the budget reaches them.
    """
    axes, threat = noise._threat.reached(budget), noise._threat
    reached = {region_of(axis) for axis in axes if axis < threat.node_attacks.first}
    regions = list(noise._pairs)
    if len(regions) in reached and not any(isinstance(region.pairs, Rest) for region in regions):
        regions.append(Region(unused_name(noise.regions)))
    numbered: list[tuple[int, AnyRegion]] = list(enumerate(regions))
    numbered += enumerate(noise._features, len(noise._pairs) + 1)
    # A node may get to another region by its label, so then all of them need the noise.
    moves = threat.edits(budget) - {"delete"} and any(r._reads("label") for r in noise._nodes)
    for number, region in enumerate(noise._nodes, len(noise._pairs) + len(noise._features) + 1):
        numbered.append((number, region))
        if moves or any(axes.intersection(threat.reach(key_of(region, kind))) for kind in KINDS):
            reached.add(number)
    unanimous = rate_lower(samples, samples, alpha)
    for step in _STEPS:
        stronger = Noise([_towards_erasure(r, step) if i in reached else r for i, r in numbered])
        if stronger.required_probability(budget) < unanimous:
            return stronger
    return None


def _towards_erasure(region: AnyRegion, step: float) -> AnyRegion:
    if region.erased:
        return region
    if isinstance(region, NodeRegion):
        return region._with(delete=_short(region.drop + step * (1 - region.drop)))
    # Sparse noise stays sparse: most of what is missing goes to deletions.
    share = 0.5 if region.flip is not None else min(0.5, max(0.02, region.add))
    add = _short(region.add + step * (share - region.add))
    delete = 1 - add if step == 1 else _short(region.delete + step * (1 - share - region.delete))
    return region._with(add=add, delete=delete)


def _short(chance: float) -> float:
    return float(f"{chance:.3g}")
