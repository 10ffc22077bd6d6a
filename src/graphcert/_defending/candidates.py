"""The classifiers that `defend` tries: which suit the budget and the graphs, and their training."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from graphcert._engine.streams import validation_seed
from graphcert._graphs.dataset import Dataset
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import LIMIT, Verified
from graphcert._noise.noise import Noise
from graphcert._results.proofs.partition import MOST_PARTS
from graphcert._threats import support
from graphcert._threats.budget import Sizes
from graphcert._threats.nodes.threat import KINDS, NodeRegion, key_of
from graphcert._threats.pairs.extent import add_delete_mixes
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import Region, axis_of, by_region, unused_name
from graphcert._threats.regions import RegionThreat
from graphcert._types import Label
from graphcert.models._adapters.users_model import FineTuner
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._floor.edge_blind import EdgeBlind, majority_class
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._robust.additive import Additive
from graphcert.models._robust.for_budget import Flips, ForBudget, Prior, anywhere

# The mean number of variants that is worth enumerating: incrementally, in batches, and where each
# is an edited graph that the model meets by itself.
_MOST_INCREMENTAL, _MOST_BATCHED, _MOST_EDITED = 100_000, 10_000, 1_000
_SURVEYED_GRAPHS = 200
# Past this mean degree, a flip recolours most of a graph within three rounds.
_DENSE = 6
# The share of samples in which noise has hidden every step of an attack. It must be over half.
_UNSEEN = (0.7, 0.9)
_PARTS_PER_STEP = (4, 2)
_SMOOTHING_VOTES = 10_000


class CandidateClassifier(NamedTuple):
    name: str
    method: str
    # Trains it, if it needs that.
    build: Callable[[Prior], AnyClassifier]
    # Why it is not worth trying, if so.
    obstacle: str = ""
    # For `certify`, on validation graphs.
    options: Mapping[str, int] = {}
    # In place of that, where it is quicker: its answers on them, and whether each survives.
    survives: Callable[[Any, Dataset], tuple[Sequence[Label], Sequence[bool]]] | None = None


@dataclass(frozen=True)
class Candidates:
    """If the budget edits nodes, the edge-blind model is one more candidate for each proof, and
    the floor is the majority class."""

    graphs: Dataset
    regions: Noise
    budget: Mapping[str, float]
    # None leaves the choice of built-ins open.
    model: Model | None
    classes: tuple[Label, ...] | None
    seed: int
    tuner: FineTuner | None = None

    def __iter__(self) -> Iterator[CandidateClassifier]:
        """The floor, then the cheapest first. Smoothing is last, and so loses exact ties."""
        yield self._floor()
        verifiable, voters = self._verifiable(), self._voters()
        cheap = [model for model in verifiable if self._edits or isinstance(model, Additive)]
        costly = [model for model in verifiable if model not in cheap]
        yield from map(self._verification, cheap)
        yield from (each for voter in voters for each in self._partitions(voter))
        yield from map(self._verification, costly)
        yield from (each for voter in voters for each in self._smoothing(voter))

    @property
    def floor_in_words(self) -> str:
        if self._edits:
            return "the floor: the majority class, which no attack moves"
        return "the floor: a model that ignores the edges, and so survives any flips"

    @property
    def remark(self) -> str:
        """What follows the conclusion."""
        return ""

    def is_floor(self, classifier: AnyClassifier) -> bool:
        """Whether training has left it no better than that."""
        model = classifier.model
        return not self._edits and isinstance(model, BuiltIn) and not model.reads_edges()

    def _floor(self) -> CandidateClassifier:
        if not self._edits:
            return self._verified("EdgeBlind(), the floor", lambda prior: prior.floor)

        def majority(prior: Prior) -> Model:
            return majority_class(prior.graphs)

        name = "the majority class, the floor"
        # Only swaps can be certified on anchored graphs, and only by verification.
        anchored = self.regions.anchored or any(graph.anchored for graph in self.graphs)
        if anchored and self._edits == {"label"}:
            return self._verified(name, majority)
        return self._smoothed(name, lambda prior: Smoothed(majority(prior), self._noise(1)))

    def _verified(self, name: str, train: Callable[[Prior], Model]) -> CandidateClassifier:
        return CandidateClassifier(
            name, "verification", lambda prior: Verified(train(prior), self.regions)
        )

    def _smoothed(self, name: str, build: Callable[[Prior], Smoothed]) -> CandidateClassifier:
        votes = {"samples": _SMOOTHING_VOTES, "seed": validation_seed(self.seed, 0)}
        return CandidateClassifier(name, "smoothing", build, options=votes)

    def _verifiable(self) -> list[Model]:
        if not support.allows(support.VERIFICATION, None, self._threat, self.budget):
            return []
        if self.model:
            return [self.model]
        if self._edits:
            return [EdgeBlind(), WL(rounds=1), WL()]
        nodes = sum(graph.num_nodes for graph in self.graphs)
        dense = 2 * sum(len(graph.edges) for graph in self.graphs) > _DENSE * nodes
        return [Additive(), Additive(pooling="sum"), WL(rounds=1), WL(rounds=2 if dense else 3)]

    def _voters(self) -> list[Model]:
        if self.model:
            return [self.model]
        return [WL(), EdgeBlind()] if self._edits else [WL()]

    def _verification(self, model: Model) -> CandidateClassifier:
        def build(prior: Prior) -> Verified:
            trained = self._trained_for_budget(model, prior) if needs_training(model) else model
            return Verified(trained, self.regions, classes=self.classes)

        return CandidateClassifier(repr(model), "verification", build, self._unverifiable(model))

    def _unverifiable(self, model: Model) -> str:
        if isinstance(model, Additive) and not self._edits:
            return "no bound against endless flips" if self._flips.total == math.inf else ""
        if isinstance(model, WL) and (needs_training(model) or model.is_incremental()):
            most = _MOST_INCREMENTAL
        else:
            most = _MOST_EDITED if self._edits else _MOST_BATCHED
        return "too many variants" if self._mean_variants > most else ""

    def _smoothing(self, model: Model) -> Iterator[CandidateClassifier]:
        def build(noise: Noise, prior: Prior) -> Smoothed:
            return Smoothed(self._trained(model, prior, noise), noise, classes=self.classes)

        rates = [
            round(share ** (1 / (self._steps or 1)), 6) for share in _UNSEEN[: self._strengths]
        ]
        # Where the attacker has only some nodes, it may be best to give those up.
        if self._edits and all(region.nodes for region in self._noise(1)._nodes if region.drop):
            rates.append(1)
        noises = [self._noise(rate) for rate in rates]
        given = self._threat.nodes if self._edits else self._threat.regions
        if any(region.add or region.delete for region in given):
            noises.append(self.regions)
        for noise in dict.fromkeys(noises):
            yield self._smoothed(f"{self._name(model)}, {noise}", partial(build, noise))

    def _partitions(self, model: Model) -> Iterator[CandidateClassifier]:
        def build(parts: int, prior: Prior) -> Partitioned:
            trains = needs_training(model)
            own = copy.copy(model) if trains else model
            if self.tuner is not None:  # A part keeps one edge, or one node, in `parts`.
                rate = 1 - 1 / parts
                like = Noise([NodeRegion("nodes", drop=rate)]) if self._edits else self._noise(rate)
                own = self.tuner(prior.graphs, like)
            by = "nodes" if self._edits else "pairs"
            voting = Partitioned(own, self._noise(0.5), parts=parts, by=by, classes=self.classes)
            if trains:
                voting.fit(prior.graphs, balanced=prior.balanced, seed=self.seed)
            return voting

        if not self._steps:
            return
        lacks_ids = self._edits and any(g.num_nodes and not g.nodes._named for g in self.graphs)
        for per_step in _PARTS_PER_STEP[: 1 if lacks_ids else self._strengths]:
            parts = per_step * self._steps + 1
            name = f"{self._name(model)}, {parts:,} parts" + (" by nodes" if self._edits else "")
            obstacle = (
                "too many parts" if parts > MOST_PARTS else "no node ids" if lacks_ids else ""
            )
            yield CandidateClassifier(name, "partition", partial(build, parts), obstacle)

    @property
    def _strengths(self) -> int:
        """How many to try of smoothing and of partitions: more, where less can be verified."""
        return 2 if self.model or self._edits else 1

    def _name(self, model: Model) -> str:
        return repr(model) if self.tuner is None else f"{model!r} fine-tuned"

    def _trained_for_budget(self, model: Model, prior: Prior) -> Model:
        if not self._edits and isinstance(model, ForBudget):
            return copy.copy(model).fit_on(prior, self._flips, self.seed)
        if isinstance(model, WL):
            return copy.copy(model).fit(
                prior.graphs,
                budget=self.budget,
                regions=self.regions,
                balanced=prior.balanced,
                seed=self.seed,
            )
        if self._edits and type(model) is EdgeBlind:
            return prior.floor
        return self._trained(model, prior, None)

    def _trained(self, model: Model, prior: Prior, noise: Noise | None) -> Model:
        if self.tuner is not None and noise is not None:
            return self.tuner(prior.graphs, noise)
        if isinstance(model, BuiltIn) and needs_training(model):
            own = copy.copy(model)
            return own.fit(prior.graphs, noise=noise, balanced=prior.balanced, seed=self.seed)
        return model

    def _noise(self, delete: float) -> Noise:
        """Regions that the budget has whole are erased, and those out of its reach left alone."""
        regions: list[tuple[Region | NodeRegion, float]]
        regions = [*self._regions_of_pairs(), *self._regions_of_nodes()]
        return Noise(r._with(delete={0: 0, math.inf: 1}.get(n, delete)) for r, n in regions)

    def _regions_of_pairs(self) -> list[tuple[Region, float]]:
        """Each with the most flips in it. The pairs in none get one, if they can be flipped."""
        regions = list(self._threat.regions)
        if self._flips_in(len(regions)) and any(any(by_region(s)[-1]) for s in self._sizes):
            regions.append(Region(unused_name(self.regions.regions)))
        return [(region, self._flips_in(index)) for index, region in enumerate(regions)]

    def _regions_of_nodes(self) -> list[tuple[NodeRegion, float]]:
        """A node that can pick its region by its label must meet the same noise in all."""
        if not self._edits:
            return []
        nodes, reach = list(self._threat.nodes), self._threat.reach
        steps = [self._steps_on({reach(key_of(r, kind))[0] for kind in KINDS}) for r in nodes]
        if self._edits != {"delete"} and any(region._reads("label") for region in nodes):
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

    @property
    def _threat(self) -> RegionThreat:
        return self.regions._threat

    @cached_property
    def _edits(self) -> set[str]:
        return self._threat.edits(self.budget)

    @cached_property
    def _flips(self) -> Flips:
        return Flips.of(anywhere(self.budget, self._threat))

    @cached_property
    def _steps(self) -> int:
        """Those in the regions that are not erased."""
        if self._edits:
            return int(sum(count for count in self.budget.values() if count < math.inf))
        kept = [i for i in range(len(self._threat.regions) + 1) if self._flips_in(i) < math.inf]
        return int(self._steps_on({axis_of(i, side) for i in kept for side in (False, True)}))

    @cached_property
    def _surveyed(self) -> Dataset:
        return self.graphs[:: len(self.graphs) // _SURVEYED_GRAPHS + 1]

    @cached_property
    def _sizes(self) -> list[Sizes]:
        return [PairIndex(self._threat.regions, graph).sizes for graph in self._surveyed]

    @cached_property
    def _mean_variants(self) -> float:
        allowances, nodes, counts = (
            self._threat.allowances(self.budget),
            self._threat.node_attacks,
            [],
        )
        for graph, sizes in zip(self._surveyed, self._sizes, strict=True):
            moves = nodes.move_counts(nodes.sizes(graph)) if self._edits else ()
            counts.append(min(add_delete_mixes(allowances, sizes, moves).count().variants, LIMIT))
        return float(np.mean(counts))
