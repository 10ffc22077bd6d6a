"""The ways that `defend` tries against attacks on nodes."""

import copy
import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from graphcert._defending.ways import (
    MOST_INCREMENTAL,
    MOST_PLAIN,
    PARTS_PER_FLIP,
    SURVEYED_GRAPHS,
    UNSEEN,
    Setting,
    Way,
)
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.node_edits import move_counts
from graphcert._methods.verification.verified import LIMIT, Verified
from graphcert._noise.noise import Noise
from graphcert._results.proofs.partition import MOST_PARTS
from graphcert._threats.nodes.region import NodeRegion
from graphcert._threats.nodes.threat import KINDS, NodeAttacks, key_of
from graphcert._threats.pairs.extent import directed_mixes
from graphcert.models._builtin import needs_training
from graphcert.models._floor.edge_blind import EdgeBlind, majority_class
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._robust.prior import Prior


class NodeSetting(Setting):
    """The edge-blind model is one more candidate here, and the floor is the majority class."""

    floor_words = "the floor: the majority class, which no attack moves"

    def ways(self) -> Iterator[Way]:
        yield Way("the majority class, the floor", self._floor_method, self._majority)
        voters = [self.model] if self.model else [WL(), EdgeBlind()]
        if self._threat.edits(self.budget) <= {"label", "delete"}:
            models = [self.model] if self.model else [EdgeBlind(), WL(rounds=1), WL()]
            yield from map(self._verification, models)
        for ways in (self._partitions, self._smoothing):
            yield from (way for voter in voters for way in ways(voter))

    def is_floor(self, classifier: AnyClassifier) -> bool:
        return False

    @property
    def _threat(self) -> NodeAttacks:
        assert isinstance(self.regions._threat, NodeAttacks)
        return self.regions._threat

    @property
    def _floor_method(self) -> str:
        """Only swaps can be certified on anchored graphs, and only by verification."""
        anchored = self.regions.anchored or any(graph.anchored for graph in self.graphs)
        return (
            "verification"
            if anchored and self._threat.edits(self.budget) == {"label"}
            else "smoothing"
        )

    def _majority(self, prior: Prior) -> AnyClassifier:
        model = majority_class(prior.graphs)
        if self._floor_method == "verification":
            return Verified(model, self.regions)
        return Smoothed(model, self._noise(1))

    def _verification(self, model: Model) -> Way:
        learns = isinstance(model, WL) and needs_training(model)

        def build(prior: Prior) -> Verified:
            if isinstance(model, WL) and learns:
                options = {"budget": self.budget, "regions": self.regions, "seed": self.seed}
                options["balanced"] = prior.balanced
                trained: Model = copy.copy(model).fit(prior.graphs, **options)  # type: ignore[arg-type]
            else:
                is_floor = type(model) is EdgeBlind and needs_training(model)
                trained = prior.floor if is_floor else self._trained(model, prior, None)
            return Verified(trained, self.regions, classes=self.classes)

        quick = learns or (isinstance(model, WL) and model.is_incremental())
        # Other models meet each edited graph by itself.
        many = self._mean_variants > (MOST_INCREMENTAL if quick else MOST_PLAIN / 10)
        return Way(repr(model), "verification", build, "too many variants" * many)

    def _smoothing(self, model: Model) -> Iterator[Way]:
        def build(noise: Noise, prior: Prior) -> Smoothed:
            return Smoothed(self._trained(model, prior, noise), noise, classes=self.classes)

        rates = [round(unseen ** (1 / (self._steps or 1)), 6) for unseen in UNSEEN]
        # Where the attacker has only some nodes, it may be best to give those up.
        rates += [1] * all(region.nodes for region in self._noise(1)._nodes if region.drop)
        given = [self.regions] * self.regions._drops
        for noise in dict.fromkeys([*map(self._noise, rates), *given]):
            yield Way(f"{self._name(model)}, {noise}", "smoothing", partial(build, noise))

    def _partitions(self, model: Model) -> Iterator[Way]:
        def build(parts: int, prior: Prior) -> Partitioned:
            trains = needs_training(model)
            own = copy.copy(model) if trains else model
            if self.tuner is not None:
                own = self.tuner(prior.graphs, Noise([NodeRegion("nodes", drop=1 - 1 / parts)]))
            shape = {"parts": parts, "by": "nodes", "classes": self.classes}
            classifier = Partitioned(own, self._noise(0.5), **shape)  # type: ignore[arg-type]
            return self._fitted(classifier, prior) if trains else classifier

        named = all(graph.nodes._named for graph in self.graphs if graph.num_nodes)
        for per_step in PARTS_PER_FLIP[: 2 if named else 1] if self._steps else ():
            parts = per_step * self._steps + 1
            obstacle = "too many parts" * (parts > MOST_PARTS) or "no node ids" * (not named)
            name = f"{self._name(model)}, {parts:,} parts by nodes"
            yield Way(name, "partition", partial(build, parts), obstacle)

    def _noise(self, delete: float) -> Noise:
        """A node that can pick its region by its label must meet the same noise in all."""
        nodes, threat = list(self._threat.nodes), self._threat
        steps = [self._flips_on({threat.reach(key_of(r, k))[0] for k in KINDS}) for r in nodes]
        if threat.edits(self.budget) != {"delete"} and any(r._reads("label") for r in nodes):
            if all(region.nodes for region in nodes):
                nodes.append(
                    NodeRegion("_".join(["rest", *(r.name for r in self.regions.regions)]))
                )
            steps = [max(steps)] * len(nodes)
        rates = ({0: 0, math.inf: 1}.get(count, delete) for count in steps)
        drops = [region._with(delete=rate) for region, rate in zip(nodes, rates, strict=True)]
        return Noise([*self._noisy_pairs(delete), *drops])

    @cached_property
    def _steps(self) -> int:
        return int(sum(count for count in self.budget.values() if count < math.inf))

    @cached_property
    def _mean_variants(self) -> float:
        threat, counts = self._threat, []
        for graph in self.graphs[:: len(self.graphs) // SURVEYED_GRAPHS + 1]:
            pairs, moves = (
                threat.layout(graph).sizes(graph),
                move_counts(threat, threat.node_sizes(graph)),
            )
            counts.append(directed_mixes(threat.allowances(self.budget), pairs, moves).count())
        return float(np.mean([min(count.variants, LIMIT) for count in counts]))
