"""Smoothing as a certifier: tests, fed with the model's votes on blocks of samples."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from threading import Event

import numpy as np

from graphcert._bounds.confidence import Bounds, rate_lower
from graphcert._bounds.quantiles import median_rank, ranks_for
from graphcert._engine.jobs import Answer, Job, Request, Result
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError, probability, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import Prediction, blaming_model
from graphcert._methods.certifier import Certifier, NodeWork, Thresholds
from graphcert._methods.smoothing import procedures, sample_size
from graphcert._methods.smoothing.node_voting import NodeLabels, NodeProofs
from graphcert._noise.noise import Noise, checked_seed, shows_edge_features
from graphcert._noise.sampler import Sampler
from graphcert._noise.samples import Samples, chunks
from graphcert._results.intervals import IntervalProof
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.proofs.smoothing.proof import Evidence, VoteBounds
from graphcert._results.proofs.smoothing.values import Quantiles, SmoothedValues
from graphcert._results.settings import Settings
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.threat import Capacity, Scale
from graphcert._types import Array, Label
from graphcert._wording import option
from graphcert.models._classifier import TWO_VALUES, Classifier, ValueReader
from graphcert.models._model import SPOT_CHECKS, Model, may_read_edge_features

_FLOOR_VOTES = 1_024
# A sample's value in another batch differs by rounding, so the ends are moved outwards: by this
# share of the largest value, or by so many times the most that was seen on a few samples.
_ROUNDING, _SAFETY = 1e-4, 16


class Voting(Certifier):
    """`certain` says that neither noise nor model is random, so that one vote tells all."""

    def __init__(
        self,
        noise: Noise,
        certain: bool,
        samples: int,
        alpha: float,
        until: Budget | None = None,
        seed: int | None = None,
        deterministic: bool = True,
    ) -> None:
        self.method, self.noise, self.certain = Smoothing(noise), noise, certain
        self.may_be_anchored, self._deterministic = not noise._drops, deterministic
        self.samples = samples = whole_number(samples, "samples", 1)
        self.alpha = alpha = probability(alpha, "alpha", strict=True)
        goal = None if until is None else normalised(until)
        self.method.threat.check_budget(goal or {})
        pilot = 1 if certain else procedures.pilot_request(samples).votes
        seed = None if seed is None else checked_seed(seed)
        self.settings = Settings(samples=samples, alpha=alpha, seed=seed, until=goal, pilot=pilot)

    def preview(
        self,
        task: Task,
        graphs: Dataset,
        *,
        predicting: bool = False,
        budgets: Sequence[Budget] = (),
    ) -> None:
        until, asked = self.settings.until, (self.samples, self.alpha)
        self.method.threat.check_shares(until or {}, map(Scale.of, graphs._whole))
        if task.has_intervals and until is not None:
            raise GraphCertError(
                f"{option('until')} settles a class, and an interval needs all samples. Leave it "
                "out."
            )
        bound = sample_size.of_votes if until is None else sample_size.of_looks
        bound = sample_size.of_quantiles if task.has_intervals else bound
        # A value is always given, but the class of a score needs an interval.
        if self.certain or (predicting and not any(each.has_accuracy for each in task.targets)):
            return
        if predicting and not task.has_intervals:
            sample_size.warn_unless_enough(*asked, sample_size.of_two_sides, "give any label")
        else:
            budgets = [*budgets, until or {}]
            sample_size.warn_unless_enough_to_certify(
                *asked, bound, self.noise, budgets, graphs._whole
            )

    def settings_for(self, task: Task) -> Settings:
        """No pilot picks a value."""
        return replace(self.settings, pilot=None) if task.has_intervals else self.settings

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        layout = self.noise._threat.layout(graph)
        capacity = self.capacity(model, graph, layout)
        sampler = self.noise._sampler(graph, self.samples, layout)
        return self.proof(
            capacity, *(yield from self._answered(self.procedure(capacity)(), sampler, streams))
        )

    def prove_values(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, thresholds: Thresholds
    ) -> Job[list[IntervalProof]]:
        method, layout = self.value_method, self.noise._threat.layout(anchor)
        ranks = np.array((1,) if self.certain else method.ranks, int)
        count = 1 if self.certain else self.samples
        sampler = self.noise._sampler(graph, self.samples, layout)
        blocks, read = yield SampleValues(sampler, streams, procedures.first_look(count), count)
        ordered = np.concatenate(blocks).T.copy()
        if self.certain:
            (again,), _ = yield SampleValues(sampler, streams, procedures.first_look(1), 1)
            if not np.array_equal(again.T, ordered):
                raise GraphCertError(
                    f"{TWO_VALUES}, or declare it with Smoothed(..., deterministic=False)."
                )
        ordered.sort(axis=1)
        slack = np.zeros(len(ordered))
        if self._deterministic and not self.certain and model.batching() != "exact":
            (moved,), _ = yield BatchError(
                sampler, streams, procedures.first_look(SPOT_CHECKS), count
            )
            size = np.abs(np.nan_to_num(ordered, posinf=0, neginf=0)).max(axis=1)
            rounds = moved.any() or model.batching() == "rounded"
            slack = np.maximum(_SAFETY * moved, _ROUNDING * size if rounds else 0)
        capacity = self.capacity(model, graph, layout)
        settings = replace(self.settings, pilot=None, deterministic=self.certain)
        proofs: list[IntervalProof] = []
        for row, own, threshold in zip(ordered, slack, thresholds, strict=True):
            sides = row[count - ranks] - own, row[ranks - 1] + own
            value = float(row[median_rank(count) - 1])
            proofs.append(proof := Quantiles(method, settings, capacity, value, *sides, threshold))
            proof.read_graph_attrs = read
        return proofs

    @cached_property
    def value_method(self) -> SmoothedValues:
        ranks = () if self.certain else ranks_for(self.samples, self.alpha)
        return SmoothedValues(self.noise, ranks=ranks)

    def prove_nodes(self, graph: Graph) -> NodeWork[Proof]:
        return NodeProofs(self, graph, graph)

    def predict(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams
    ) -> Job[Prediction]:
        sampler = self.noise._sampler(graph, self.samples, self.noise._threat.layout(anchor))
        label, read = yield from self._answered(self.prediction_procedure(), sampler, streams)
        return Prediction(label, read, shows_edge_features(self.noise, graph))

    def predict_nodes(self, graph: Graph, anchor: Graph) -> NodeWork[Prediction]:
        return NodeLabels(self, graph, anchor)

    def floor_training(self, train: Dataset) -> tuple[Dataset, Noise | None]:
        return train, self.noise

    def floor_radii(
        self, floor: Classifier, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        """The shares of a few votes count as exact, up to what all samples could show."""
        noise, stream = self._on_nodes, np.random.SeedSequence(0)
        counts = floor.count(noise._sampler(graph, _FLOOR_VOTES).draw(_FLOOR_VOTES, stream))
        (label, first), (_, second) = [*counts.most_common(2), (None, 0)][:2]
        most = 1.0 if self.certain else rate_lower(self.samples, self.samples, self.alpha)
        bounds = Bounds(min(most, first / _FLOOR_VOTES), max(1 - most, second / _FLOOR_VOTES))
        proof = VoteBounds(Capacity(noise._threat, noise._threat.sizes(graph)), bounds, label)
        return proof.prediction, [proof.radius(key) for key in keys]

    @cached_property
    def _on_nodes(self) -> Noise:
        return Noise(self.noise._nodes)

    def capacity(self, model: Model, graph: Graph, layout: Layout) -> Capacity:
        threat = self.noise._threat
        reads = may_read_edge_features(model) and shows_edge_features(self.noise, graph)
        return Capacity(threat, threat.sizes_in(layout, graph), reads)

    def procedure(self, capacity: Capacity) -> Callable[[], procedures.Procedure[Evidence]]:
        if self.certain:
            return partial(procedures.exact, self.alpha)
        if (until := self.settings.until) is None:
            return partial(procedures.fixed, self.samples, self.alpha)
        return partial(procedures.sequential, self.samples, self.alpha, capacity.problem(until))

    def prediction_procedure(self) -> procedures.Procedure[Label]:
        return procedures.prediction(self.samples, self.alpha, self.certain)

    def proof(self, capacity: Capacity, evidence: Evidence, read_graph_attrs: bool) -> Proof:
        proof = VoteBounds(capacity, evidence.bounds(), evidence.leader, evidence)
        proof.read_graph_attrs = read_graph_attrs
        return proof

    def _answered(
        self, procedure: procedures.Procedure[Result], sampler: Sampler, streams: Streams
    ) -> Job[tuple[Result, bool]]:
        request, read = next(procedure), False
        while True:
            votes, now = yield SampleVotes(sampler, streams, request, self.samples)
            read |= now
            try:
                request = procedure.send(votes)
            except StopIteration as stop:
                return stop.value, read


class Draws(Request[tuple[Answer, bool]]):
    """It also tells whether the model read graph-level attributes: a worker has its own record."""

    def __init__(
        self, sampler: Sampler, streams: Streams, asked: procedures.Look, planned: int
    ) -> None:
        self._sampler, self._streams, self._phase = sampler, streams, asked.phase
        self._size = asked.block_size(sampler.block_size)
        self.variants, self.share = asked.votes, asked.votes / planned
        self.blocks, self.together = -(-asked.votes // self._size), sampler.together(self._size)

    @abstractmethod
    def answer(self, classifier: Classifier, samples: Samples) -> Answer: ...

    @abstractmethod
    def joined(self, answers: Sequence[Answer]) -> Answer: ...

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> tuple[Answer, bool]:
        counts = (min(self._size, self.variants - block * self._size) for block in blocks)
        streams = (self._streams.voting(self._phase, block) for block in blocks)
        answers = []
        with self._sampler.pool.in_use():
            for samples in self._sampler.draw_each(list(zip(counts, streams, strict=True))):
                with blaming_model():
                    answers.append(self.answer(classifier, samples))
        return self.joined(answers), self._sampler.nodes._graph_attrs.was_read

    def combine(self, answers: Sequence[tuple[Answer, bool]]) -> tuple[Answer, bool]:
        return self.joined([each for each, _ in answers]), any(read for _, read in answers)


class SampleVotes(Draws[Counter[Label]]):
    def answer(self, classifier: Classifier, samples: Samples) -> Counter[Label]:
        return classifier.count(samples)

    def joined(self, answers: Sequence[Counter[Label]]) -> Counter[Label]:
        return sum(answers, Counter())


class SampleValues(Draws[list[Array]]):
    def answer(self, classifier: Classifier, samples: Samples) -> list[Array]:
        assert isinstance(classifier, ValueReader)
        return [classifier.values(samples)]

    def joined(self, answers: Sequence[list[Array]]) -> list[Array]:
        return [block for blocks in answers for block in blocks]


class BatchError(SampleValues):
    """For each column, the most by which a sample's value in a batch differs from that alone."""

    def answer(self, classifier: Classifier, samples: Samples) -> list[Array]:
        assert isinstance(classifier, ValueReader)
        alone = classifier.by_itself()
        each = np.concatenate([alone.values(one) for one in chunks(samples, 1)])
        # Samples that drop nodes come back in any order.
        together, apart = (np.sort(rows, axis=0) for rows in (classifier.values(samples), each))
        with np.errstate(invalid="ignore"):
            return [np.nan_to_num(np.abs(together - apart)).max(axis=0).astype(float)]

    def joined(self, answers: Sequence[list[Array]]) -> list[Array]:
        return [np.max(super().joined(answers), axis=0)]
