"""The classifiers that `defend` tries: which suit the task, the budget and the graphs, and their
training."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from graphcert._defending.noises import Noises
from graphcert._defending.scores import Scores
from graphcert._engine.streams import validation_seed
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.base import Training
from graphcert._methods.defence import AnyClassifier
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification import training
from graphcert._methods.verification.verified import LIMIT, Verified
from graphcert._noise.noise import Noise
from graphcert._results.proofs.partition import MOST_PARTS
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, Sizes
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.extent import add_delete_mixes
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.regions import RegionThreat
from graphcert._types import Label
from graphcert.models._adapters.users_model import FineTuner
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._floor.edge_blind import EdgeBlind, constant
from graphcert.models._kernels.kernel_model import KernelModel
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._nodes.neighbours import Neighbours
from graphcert.models._nodes.prior import NodePrior
from graphcert.models._nodes.sgc import SGC
from graphcert.models._robust.additive import Additive
from graphcert.models._robust.for_budget import Flips, ForBudget, Prior, anywhere
from graphcert.models._saving import is_built_in

AnyPrior: TypeAlias = Prior | NodePrior
_THREAD_SAFE = (KernelModel, Additive, EdgeBlind, SGC, Neighbours)

# The mean number of variants that is worth enumerating: incrementally, in batches, and where each
# is an edited graph that the model meets by itself.
_MOST_INCREMENTAL, _MOST_BATCHED, _MOST_EDITED = 100_000, 10_000, 1_000
_SURVEYED_GRAPHS = 200
# Past this mean degree, a flip recolours most of a graph within three rounds.
_DENSE = 6
# The share of samples in which noise has hidden every step of an attack. It must be over half.
_UNSEEN = (0.7, 0.9)
_PARTS_PER_STEP = (4, 2)
# Votes stop once the budget is settled, and the samples of a value never do.
_SMOOTHING_VOTES, _SMOOTHING_VALUES = 10_000, 1_000


class CandidateClassifier(NamedTuple):
    name: str
    method: str
    # Trains it, if it needs that.
    build: Callable[[AnyPrior], AnyClassifier]
    # Why it is not worth trying, if so.
    obstacle: str = ""
    # For `certify`, on validation graphs.
    options: Mapping[str, int] = {}
    # In place of that, from its model and those graphs.
    estimate: Callable[[Any, Dataset], Scores] | None = None
    # The noise or the number of parts. Candidates that share it and a method differ in the model.
    strength: Noise | int | None = None
    # Whether training leaves it the very floor if it then reads no edges.
    falls_back: bool = False


@dataclass(frozen=True)
class Candidates:
    """If the budget changes nodes or their features, the edge-blind model is one more candidate
    for each proof, and the floor is a model that reads nothing of those."""

    task: Task
    # What the built-ins learn: "class" or "value".
    learns: str
    graphs: Dataset
    regions: Noise
    # In numbers, on a typical graph.
    budget: Mapping[str, float]
    shared: Mapping[str, float] | None
    # None leaves the choice of built-ins open.
    model: Model | None
    classes: tuple[Label, ...] | None
    seed: int
    tuner: FineTuner | None = None
    workers: int | None = None

    def __iter__(self) -> Iterator[CandidateClassifier]:
        """The floor, then the cheapest first. Smoothing is last, and so loses exact ties."""
        yield self._floor()
        verifiable, voters = self._verifiable(), self._voters()
        costly = [m for m in verifiable if isinstance(m, WL | SGC) and not self.moves_floor]
        yield from (self._verification(model) for model in verifiable if model not in costly)
        yield from (each for voter in voters for each in self._partitions(voter))
        yield from map(self._verification, costly)
        yield from (each for voter in voters for each in self._smoothing(voter))

    @cached_property
    def moves_floor(self) -> bool:
        """Whether an attack can move a model that ignores the edges."""
        return self._threat.changes_nodes(self.budget)

    @property
    def comes_trained(self) -> bool:
        return self.model is not None and not needs_training(self.model)

    @property
    def train_at_once(self) -> bool:
        """Whether training is safe on threads. PyTorch has one random generator for them all, and a
        user's subclass may do anything."""
        own = self.model
        return own is None or (is_built_in(own) and isinstance(own, _THREAD_SAFE))

    @property
    def floor_in_words(self) -> str:
        if not self.moves_floor:
            return "the floor: a model that ignores the edges, and so survives any flips"
        if self.task.shares_graph:
            return "the floor: a model that reads nothing that the attack can change"
        return f"the floor: {self._constant}, which no attack moves"

    @property
    def remark(self) -> str:
        """What follows the conclusion."""
        return ""

    def is_floor(self, classifier: AnyClassifier) -> bool:
        """Whether training has left it no better than that."""
        model = classifier.model
        return not self.moves_floor and isinstance(model, BuiltIn) and not model.reads_edges()

    @property
    def _constant(self) -> str:
        return "a constant" if self.task.has_intervals else "the majority class"

    def _floor(self) -> CandidateClassifier:
        if not self.moves_floor:
            return self._verified("EdgeBlind(), the floor", lambda prior: prior.floor)
        name = f"{self._constant}, the floor"

        def unmoved(prior: AnyPrior) -> Model:
            return constant(prior.graphs, self.learns)

        if self._threat.of_molecules:
            return self._verified(name, unmoved)
        noise, train = self._noises.deleting(1), cast(Callable[[AnyPrior], Model], unmoved)
        if self.task.shares_graph:
            name, noise = "EdgeBlind(), the floor", self._noises.keeping_targets(_UNSEEN[0])
            train = partial(self._trained, EdgeBlind(), noise=noise)
        # Only swaps can be certified on anchored graphs, and only by verification.
        anchored = self.regions.anchored or any(graph.anchored for graph in self.graphs._whole)
        if anchored and self._edits == {"label"}:
            return self._verified(name, train)
        return self._smoothed(name, noise, train)

    def _verified(self, name: str, train: Callable[[AnyPrior], Model]) -> CandidateClassifier:
        def build(prior: AnyPrior) -> Verified:
            model = train(prior)
            return Verified(model, self.regions, classes=self._classes_of(model))

        return CandidateClassifier(name, "verification", build)

    def _smoothed(
        self, name: str, noise: Noise, train: Callable[[AnyPrior], Model]
    ) -> CandidateClassifier:
        def build(prior: AnyPrior) -> Smoothed:
            model = train(prior)
            return Smoothed(model, noise, classes=self._classes_of(model))

        samples = _SMOOTHING_VALUES if self.task.has_intervals else _SMOOTHING_VOTES
        votes = {"samples": samples, "seed": validation_seed(self.seed, 0)}
        return CandidateClassifier(name, "smoothing", build, options=votes, strength=noise)

    def _classes_of(self, model: Model) -> tuple[Label, ...] | None:
        return None if isinstance(model, BuiltIn) else self.classes

    def _verifiable(self) -> list[Model]:
        if not support.allows(support.VERIFICATION, self.task, self._threat, self.budget):
            return []
        if self.model:
            return [self.model]
        if self.task.shares_graph:
            return self._voters() if self.moves_floor else [Neighbours(), SGC()]
        wl = partial(WL, task=self.learns)
        if self.moves_floor:
            return [EdgeBlind(task=self.learns), wl(rounds=1), wl()]
        nodes = sum(graph.num_nodes for graph in self.graphs)
        dense = 2 * sum(len(graph.edges) for graph in self.graphs) > _DENSE * nodes
        of_classes = self.learns == "class" and self.task.names is None
        additive: list[Model] = [Additive(), Additive(pooling="sum")] if of_classes else []
        return [*additive, wl(rounds=1), wl(rounds=2 if dense else 3)]

    def _voters(self) -> list[Model]:
        if self.model:
            is_to_verify = isinstance(self.model, Neighbours) and needs_training(self.model)
            return [] if is_to_verify else [self.model]
        own = SGC() if self.task.shares_graph else WL(task=self.learns)
        # An attack on other nodes leaves a node's own data, so there the floor is the blind model.
        votes = self._flips_features if self.task.shares_graph else self.moves_floor
        return [own, EdgeBlind(task=self.learns)] if votes else [own]

    def _verification(self, model: Model) -> CandidateClassifier:
        candidate = self._verified(repr(model), partial(self._trained_for_budget, model))
        if isinstance(model, ForBudget) and self.model is None and not self.moves_floor:
            candidate = candidate._replace(falls_back=True)
        if isinstance(model, Neighbours) and needs_training(model) and not self.moves_floor:
            return candidate._replace(estimate=self._with_expected_degrees)
        if isinstance(model, Additive) and not self.moves_floor and not self.task.has_intervals:
            endless = self._flips.total == math.inf
            return candidate._replace(obstacle="no bound against endless flips" if endless else "")
        if self.task.shares_graph or self._flips_features:
            # Few of those variants may matter, which only the search can tell.
            most = _MOST_INCREMENTAL if self.task.shares_graph else _MOST_BATCHED
            return candidate._replace(options={"limit": most})
        if isinstance(model, WL) and (needs_training(model) or model.is_incremental()):
            most = _MOST_INCREMENTAL
        else:
            most = _MOST_EDITED if self._edits else _MOST_BATCHED
        too_many = self._mean_variants > most
        return candidate._replace(obstacle="too many variants" if too_many else "")

    def _with_expected_degrees(self, model: Neighbours, held: Dataset) -> Scores:
        right, certified = model.estimate(cast(NodeSet, held), *self._aim, self.regions, self.seed)
        return Scores([node.y for node in held], right.tolist(), certified.tolist())

    def _smoothing(self, model: Model) -> Iterator[CandidateClassifier]:
        noises = [self._noises.hiding(share) for share in _UNSEEN[: self._strengths]]
        if self.moves_floor and self._noises.spares_some_data:
            noises.append(self._noises.deleting(1))
        threat = self._threat
        given = [*threat.nodes, *threat.features] if self.moves_floor else threat.regions
        if any(region.add or region.delete for region in given):
            noises.append(self.regions)
        for noise in dict.fromkeys(noises):
            train = partial(self._trained, model, noise=noise)
            yield self._smoothed(f"{self._name(model)}, {noise}", noise, train)

    def _partitions(self, model: Model) -> Iterator[CandidateClassifier]:
        by, noises = "nodes" if self.moves_floor else "pairs", self._noises

        def build(parts: int, prior: AnyPrior) -> Partitioned:
            trains = needs_training(model)
            own = copy.copy(model) if trains else model
            if self.tuner is not None:  # A part keeps one edge, or one node, in `parts`.
                rate = 1 - 1 / parts
                like = [NodeRegion("nodes", drop=rate)] if by == "nodes" else None
                own = self.tuner(prior.graphs, Noise(like) if like else noises.deleting(rate))
            voting = Partitioned(
                own, noises.deleting(0.5), parts=parts, by=by, classes=self.classes
            )
            if trains:
                voting.fit(prior.graphs, balanced=prior.balanced, seed=self.seed)
            return voting

        if not noises.steps:
            return
        whole = self.graphs._whole
        lacks_ids = self._edits and any(g.num_nodes and not g.nodes._named for g in whole)
        for per_step in _PARTS_PER_STEP[: 1 if lacks_ids else self._strengths]:
            parts = per_step * noises.steps + 1
            name = f"{self._name(model)}, {parts:,} parts" + (" by nodes" if by == "nodes" else "")
            obstacle = (
                "too many parts" if parts > MOST_PARTS else "no node ids" if lacks_ids else ""
            )
            train = partial(build, parts)
            yield CandidateClassifier(name, "partition", train, obstacle, strength=parts)

    @property
    def _strengths(self) -> int:
        """How many to try of smoothing and of partitions: more, where less can be verified."""
        return 2 if self.model or self.moves_floor else 1

    def _name(self, model: Model) -> str:
        return repr(model) if self.tuner is None else f"{model!r} fine-tuned"

    def _trained_for_budget(self, model: Model, prior: AnyPrior) -> Model:
        if not needs_training(model):
            return model
        own = cast(BuiltIn, copy.copy(model))
        if type(own) is EdgeBlind and self.moves_floor and self.task.shares_graph:
            # Told of these regions, it reads no other node.
            return self._trained(own, prior, self.regions._without_noise())
        if type(own) is EdgeBlind:
            return prior.floor
        if not self.moves_floor and isinstance(prior, Prior) and isinstance(own, ForBudget):
            return own.fit_on(prior, self._flips, self.seed)
        if not self.moves_floor and isinstance(prior, NodePrior) and isinstance(own, Neighbours):
            return own.fit_on(prior, *self._aim, self.seed, self.regions)
        # The others would have the floor as their first term, which this attack moves.
        against = self.budget if isinstance(own, WL) else None
        training.train(
            own, prior.graphs, self.regions, Training(against, None, prior.balanced, self.seed)
        )
        return own

    def _trained(self, model: Model, prior: AnyPrior, noise: Noise | None) -> Model:
        if isinstance(model, BuiltIn) and needs_training(model):
            own = copy.copy(model)
            return own.fit(prior.graphs, noise=noise, balanced=prior.balanced, seed=self.seed)
        return model if self.tuner is None or noise is None else self.tuner(prior.graphs, noise)

    @property
    def _aim(self) -> tuple[Budget | None, Budget | None]:
        """The attacks on each node and on all, of which one decides."""
        return (self.budget, None) if self.shared is None else (None, self.shared)

    @property
    def _threat(self) -> RegionThreat:
        return self.regions._threat

    @cached_property
    def _edits(self) -> set[str]:
        return self._threat.edits(self.budget)

    @cached_property
    def _flips_features(self) -> bool:
        return support.FEATURE_FLIP in self._threat.changes_within(self.budget)

    @cached_property
    def _flips(self) -> Flips:
        return Flips.of(anywhere(self.budget, self._threat))

    @cached_property
    def _noises(self) -> Noises:
        return Noises(self.regions, self.budget, self._sizes)

    @cached_property
    def _surveyed(self) -> Dataset:
        whole = self.graphs._whole
        return whole[:: len(whole) // _SURVEYED_GRAPHS + 1]

    @cached_property
    def _sizes(self) -> list[Sizes]:
        return [PairIndex(self._threat.regions, graph).sizes for graph in self._surveyed]

    @cached_property
    def _mean_variants(self) -> float:
        allowances, nodes = self._threat.allowances(self.budget), self._threat.node_attacks
        features, counts = (0,) * len(self._threat.feature_flips.axes), []
        for graph, sizes in zip(self._surveyed, self._sizes, strict=True):
            moves = (*features, *nodes.move_counts(nodes.sizes(graph))) if self._edits else ()
            counts.append(min(add_delete_mixes(allowances, sizes, moves).count().variants, LIMIT))
        return float(np.mean(counts))
