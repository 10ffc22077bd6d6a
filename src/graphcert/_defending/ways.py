"""The ways that `defend` tries: which suit the budget and the graphs, and how each is trained."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import LIMIT, Verified
from graphcert._noise.noise import Noise
from graphcert._results.proofs.partition import MOST_PARTS
from graphcert._threats.pairs.axes import axis_of, by_region
from graphcert._threats.pairs.extent import directed_mixes
from graphcert._threats.pairs.places import Places
from graphcert._threats.pairs.region import Region
from graphcert._types import Label
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._fine_tuner import FineTuner
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._robust.additive import Additive
from graphcert.models._robust.for_budget import Flips, ForBudget, anywhere
from graphcert.models._robust.prior import Prior

# The mean number of variants that is worth enumerating, incrementally and otherwise.
MOST_INCREMENTAL, MOST_PLAIN = 100_000, 10_000
SURVEYED_GRAPHS = 200
# Past this mean degree, a flip recolours most of a graph within three rounds.
_DENSE = 6
# The share of samples in which noise has deleted every flipped edge. It must be over half.
UNSEEN = (0.7, 0.9)
PARTS_PER_FLIP = (4, 2)


class Way(NamedTuple):
    name: str
    method: str
    # Trains it, if it needs that.
    build: Callable[[Prior], AnyClassifier]
    # Why it is not worth trying, if so.
    obstacle: str = ""


@dataclass(frozen=True)
class Setting:
    graphs: Dataset
    regions: Noise
    budget: Mapping[str, float]
    # None leaves the choice of built-ins open.
    model: Model | None
    classes: tuple[Label, ...] | None
    seed: int
    tuner: FineTuner | None = None

    floor_words = "the floor: a model that ignores the edges, and so survives any flips"

    def ways(self) -> Iterator[Way]:
        """The floor, then the cheapest first. Smoothing is last, and so loses exact ties."""
        yield Way("EdgeBlind(), the floor", "verification", self._floor)
        voter = self.model or WL()
        models = [self.model] if self.model else self._verifiable()
        yield from (self._verification(model) for model in models if isinstance(model, Additive))
        yield from self._partitions(voter)
        yield from (self._verification(m) for m in models if not isinstance(m, Additive))
        yield from self._smoothing(voter)

    def is_floor(self, classifier: AnyClassifier) -> bool:
        """Whether training has left it no better than that."""
        return isinstance(classifier.model, BuiltIn) and not classifier.model.reads_edges()

    def _floor(self, prior: Prior) -> Verified:
        return Verified(prior.floor, self.regions)

    def _verifiable(self) -> list[Model]:
        nodes = sum(graph.num_nodes for graph in self.graphs)
        dense = 2 * sum(len(graph.edges) for graph in self.graphs) > _DENSE * nodes
        return [Additive(), Additive(pooling="sum"), WL(rounds=1), WL(rounds=2 if dense else 3)]

    def _verification(self, model: Model) -> Way:
        def build(prior: Prior) -> Verified:
            if needs_training(model) and isinstance(model, ForBudget):
                trained: Model = copy.copy(model).fit_on(prior, self._flips, self.seed)
            else:
                trained = self._trained(model, prior, None)
            return Verified(trained, self.regions, classes=self.classes)

        if isinstance(model, Additive):
            obstacle = "no bound against endless flips" * (self._flips.total == math.inf)
        else:
            incremental = isinstance(model, WL) and (
                needs_training(model) or model.is_incremental()
            )
            many = self._mean_variants > (MOST_INCREMENTAL if incremental else MOST_PLAIN)
            obstacle = "too many variants" * many
        return Way(repr(model), "verification", build, obstacle)

    def _smoothing(self, model: Model) -> Iterator[Way]:
        def build(noise: Noise, prior: Prior) -> Smoothed:
            return Smoothed(self._trained(model, prior, noise), noise, classes=self.classes)

        flips = self._finite_flips or 1
        noises = [
            self._noise(round(unseen ** (1 / flips), 6)) for unseen in UNSEEN[: self._strengths]
        ]
        if any(region.add or region.delete for region in self.regions._pairs):
            noises.append(self.regions)
        for noise in dict.fromkeys(noises):
            yield Way(f"{self._name(model)}, {noise}", "smoothing", partial(build, noise))

    def _partitions(self, model: Model) -> Iterator[Way]:
        def build(parts: int, prior: Prior) -> Partitioned:
            trains = needs_training(model)
            own = copy.copy(model) if trains else model
            if self.tuner is not None:  # A part keeps one edge in `parts`.
                own = self.tuner(prior.graphs, self._noise(1 - 1 / parts))
            classifier = Partitioned(own, self._noise(0.5), parts=parts, classes=self.classes)
            return self._fitted(classifier, prior) if trains else classifier

        for per_flip in PARTS_PER_FLIP[: self._strengths] if self._finite_flips else ():
            parts = per_flip * self._finite_flips + 1
            obstacle = "too many parts" * (parts > MOST_PARTS)
            name = f"{self._name(model)}, {parts:,} parts"
            yield Way(name, "partition", partial(build, parts), obstacle)

    @property
    def _strengths(self) -> int:
        """How many to try of smoothing and of partitions: more, where there is one model."""
        return 2 if self.model else 1

    def _name(self, model: Model) -> str:
        return repr(model) if self.tuner is None else f"{model!r} fine-tuned"

    def _trained(self, model: Model, prior: Prior, noise: Noise | None) -> Model:
        if self.tuner is not None and noise is not None:
            return self.tuner(prior.graphs, noise)
        if isinstance(model, BuiltIn) and needs_training(model):
            own = copy.copy(model)
            return own.fit(prior.graphs, noise=noise, balanced=prior.balanced, seed=self.seed)
        return model

    def _fitted(self, classifier: Partitioned, prior: Prior) -> Partitioned:
        return classifier.fit(prior.graphs, balanced=prior.balanced, seed=self.seed)

    def _noise(self, delete: float) -> Noise:
        return Noise(self._noisy_pairs(delete))

    def _noisy_pairs(self, delete: float) -> list[Region]:
        """Regions that the budget has whole are erased, and those out of its reach left alone."""
        regions = list(self.regions._pairs)
        if self._flips_in(len(regions)) and any(any(by_region(s)[-1]) for s in self._sizes):
            taken = {region.name for region in self.regions.regions}
            regions.append(
                Region(next(n for i in range(99) if (n := "rest" + "_" * i) not in taken))
            )
        chances = [{0: 0, math.inf: 1}.get(self._flips_in(i), delete) for i in range(len(regions))]
        return [Region(r.name, r.pairs, delete=p) for r, p in zip(regions, chances, strict=True)]

    def _flips_on(self, axes: set[int]) -> float:
        allowances = self.regions._threat.allowances(self.budget)
        return sum(flips for flips, reach in allowances if not axes.isdisjoint(reach))

    def _flips_in(self, region: int) -> float:
        return self._flips_on({axis_of(region, False), axis_of(region, True)})

    @cached_property
    def _flips(self) -> Flips:
        return Flips.of(anywhere(self.budget, self.regions._threat))

    @cached_property
    def _finite_flips(self) -> int:
        """Those in the regions that are not erased."""
        kept = [i for i in range(len(self.regions._pairs) + 1) if self._flips_in(i) < math.inf]
        return int(self._flips_on({axis_of(i, side) for i in kept for side in (False, True)}))

    @cached_property
    def _sizes(self) -> list[tuple[float, ...]]:
        spread = self.graphs[:: len(self.graphs) // SURVEYED_GRAPHS + 1]
        return [Places(self.regions._pairs, graph).sizes for graph in spread]

    @cached_property
    def _mean_variants(self) -> float:
        allowances = self.regions._threat.allowances(self.budget)
        counts = [directed_mixes(allowances, sizes).count().variants for sizes in self._sizes]
        return float(np.mean([min(count, LIMIT) for count in counts]))
