"""The noise that hides an attack, as smoothing and partitions need it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from graphcert._noise.noise import Noise
from graphcert._threats.budget import Sizes
from graphcert._threats.features import FeatureRegion
from graphcert._threats.nodes.threat import KINDS, NodeRegion, key_of
from graphcert._threats.pairs.region import Region, axis_of, by_region, unused_name
from graphcert._threats.regions import RegionThreat


@dataclass(frozen=True)
class Noises:
    regions: Noise
    budget: Mapping[str, float]
    # Those of the pairs of some graphs.
    sizes: list[Sizes]

    def deleting(self, rate: float) -> Noise:
        """Regions that the budget has whole are erased, and those out of its reach left alone."""
        regions: list[tuple[Region | FeatureRegion | NodeRegion, float]]
        regions = [*self._of_pairs(), *self._of_features(), *self._of_nodes()]
        return Noise(r._with(delete={0: 0, math.inf: 1}.get(n, rate)) for r, n in regions)

    def hiding(self, share: float) -> Noise:
        """In so large a share of its samples, no step of an attack shows."""
        return self.deleting(round(share ** (1 / (self.steps or 1)), 6))

    def keeping_targets(self, share: float) -> Noise:
        """As `deleting(1)`, but nodes are only hidden: one that is never kept has no votes."""
        erased = self.deleting(1)
        return Noise([*erased._pairs, *erased._features, *self.hiding(share)._nodes])

    @property
    def spares_some_data(self) -> bool:
        """Whether the attacker has only some nodes or features, so that they can be given up."""
        erased = self.deleting(1)
        return all(r.nodes for r in erased._nodes if r.drop) and all(
            r.nodes or r.columns for r in erased._features if r.delete
        )

    @cached_property
    def steps(self) -> int:
        """Those in the regions that are not erased."""
        if self._threat.changes_nodes(self.budget):
            return int(sum(count for count in self.budget.values() if count < math.inf))
        kept = [i for i in range(len(self._threat.regions) + 1) if self._flips_in(i) < math.inf]
        return int(self._steps_on({axis_of(i, side) for i in kept for side in (False, True)}))

    @property
    def _threat(self) -> RegionThreat:
        return self.regions._threat

    def _of_pairs(self) -> list[tuple[Region, float]]:
        """Each with the most flips in it. The pairs in none get one, if they can be flipped."""
        regions = list(self._threat.regions)
        if self._flips_in(len(regions)) and any(any(by_region(s)[-1]) for s in self.sizes):
            regions.append(Region(unused_name(self.regions.regions)))
        return [(region, self._flips_in(index)) for index, region in enumerate(regions)]

    def _of_features(self) -> list[tuple[FeatureRegion, float]]:
        return [(r, self._steps_on({*self._threat.reach(r.name)})) for r in self._threat.features]

    def _of_nodes(self) -> list[tuple[NodeRegion, float]]:
        """A node that can pick its region by its label must meet the same noise in all."""
        if not (edits := self._threat.edits(self.budget)):
            return []
        nodes, reach = list(self._threat.nodes), self._threat.reach
        steps = [self._steps_on({reach(key_of(r, kind))[0] for kind in KINDS}) for r in nodes]
        if edits != {"delete"} and any(region._reads("label") for region in nodes):
            if all(region.nodes for region in nodes):
                names = ["rest", *(region.name for region in self.regions.regions)]
                nodes.append(NodeRegion("_".join(names)))
            steps = [max(steps)] * len(nodes)
        return list(zip(nodes, steps, strict=True))

    def _steps_on(self, axes: set[int]) -> float:
        allowances = self._threat.allowances(self.budget)
        return sum(steps for steps, reach in allowances if not axes.isdisjoint(reach))

    def _flips_in(self, region: int) -> float:
        return self._steps_on({axis_of(region, False), axis_of(region, True)})
