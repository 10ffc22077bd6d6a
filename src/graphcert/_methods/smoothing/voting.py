"""Smoothing as a certifier: polls, answered by the model's votes on blocks of samples."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from graphcert._bounds.confidence import Bounds, rate_lower
from graphcert._engine.jobs import Job, Result
from graphcert._engine.streams import Streams
from graphcert._errors import (
    probability,
    whole_number,
)
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.graph import Graph
from graphcert._methods.certifier import Certifier
from graphcert._methods.nodes import Marked, NodeWork
from graphcert._methods.smoothing import enough, polls
from graphcert._methods.smoothing.draws import Draws
from graphcert._methods.smoothing.node_voting import NodeProofs
from graphcert._noise.noise import Noise, shows_edge_features
from graphcert._noise.sampler import Sampler
from graphcert._noise.samples import Samples
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.proofs.smoothing.evidence import Evidence
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._results.settings import Settings
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.threat import Room
from graphcert._types import Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model, may_read_edge_features

_FLOOR_VOTES = 1_024


class Voting(Certifier):
    """`certain` says that neither noise nor model is random, so that one vote tells all."""

    def __init__(
        self, noise: Noise, certain: bool, samples: int, alpha: float, until: Budget | None = None
    ) -> None:
        self.method, self.noise, self.certain = Smoothing(noise), noise, certain
        self.may_be_anchored = not noise._drops
        self.samples = samples = whole_number(samples, "samples", 1)
        self.alpha = alpha = probability(alpha, "alpha", strict=True)
        goal = None if until is None else normalised(until)
        self.method.threat.check_budget(goal or {})
        pilot = 1 if certain else polls.pilot_request(samples).votes
        self.settings = Settings(samples=samples, alpha=alpha, until=goal, pilot=pilot)

    def warn_unless_enough_to_certify(
        self, graphs: Dataset, budgets: Sequence[Budget] = (), *, values: bool = False
    ) -> None:
        until = self.settings.until
        bound = enough.of_votes if until is None else enough.of_looks
        if not self.certain:
            enough.warn_unless_enough_to_certify(
                self.samples,
                self.alpha,
                enough.of_quantiles if values else bound,
                self.noise,
                [*budgets, until or {}],
                graphs._whole,
            )

    def warn_unless_enough_to_predict(self) -> None:
        if not self.certain:
            enough.warn_unless_enough(
                self.samples, self.alpha, enough.of_two_sides, "give any label"
            )

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        layout = self.noise._threat.layout(graph)
        room = self.room(model, graph, layout)
        sampler = self.noise._sampler(graph, self.samples, layout)
        return self.proof(room, *(yield from self._answered(self.poll(room)(), sampler, streams)))

    def node_work(self, graph: Graph) -> NodeWork[Proof]:
        return NodeProofs(self, graph, graph)

    def floor_lessons(self, train: Dataset) -> tuple[Dataset, Noise | None]:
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
        proof = VoteBounds(Room(noise._threat, noise._threat.sizes(graph)), bounds, label)
        return proof.prediction, [proof.radius(key) for key in keys]

    @cached_property
    def _on_nodes(self) -> Noise:
        return Noise(self.noise._nodes)

    def predict(self, model: Model, graph: Graph, anchor: Graph, streams: Streams) -> Job[Marked]:
        sampler = self.noise._sampler(graph, self.samples, self.noise._threat.layout(anchor))
        answer = yield from self._answered(self.prediction_poll(), sampler, streams)
        return self.anchored(graph, model, answer)

    def room(self, model: Model, graph: Graph, layout: Layout) -> Room:
        threat = self.noise._threat
        return Room(threat, threat.sizes_in(layout, graph), self._sees_edge_features(model, graph))

    def poll(self, room: Room) -> Callable[[], polls.Poll[Evidence]]:
        if self.certain:
            return partial(polls.exact, self.alpha)
        if (until := self.settings.until) is None:
            return partial(polls.fixed, self.samples, self.alpha)
        return partial(polls.sequential, self.samples, self.alpha, room.problem(until))

    def prediction_poll(self) -> polls.Poll[Label]:
        return polls.prediction(self.samples, self.alpha, self.certain)

    def proof(self, room: Room, evidence: Evidence, read_graph_attrs: bool) -> Proof:
        proof = VoteBounds(room, evidence.bounds(), evidence.leader, evidence)
        proof.read_graph_attrs = read_graph_attrs
        return proof

    def anchored(self, graph: Graph, model: Model, answer: tuple[Label, bool]) -> Marked:
        """From the label, and whether the model read the graph-level attributes."""
        label, read = answer
        return label, seen_by_model(graph, self._sees_edge_features(model, graph), read)

    def _sees_edge_features(self, model: Model, graph: Graph) -> bool:
        return may_read_edge_features(model) and shows_edge_features(self.noise, graph)

    def _answered(
        self, poll: polls.Poll[Result], sampler: Sampler, streams: Streams
    ) -> Job[tuple[Result, bool]]:
        request, read = next(poll), False
        while True:
            votes, now = yield _Votes(sampler, streams, request, self.samples)
            read |= now
            try:
                request = poll.send(votes)
            except StopIteration as stop:
                return stop.value, read


class _Votes(Draws[Counter[Label]]):
    def answer(self, classifier: Classifier, samples: Samples) -> Counter[Label]:
        return classifier.count(samples)

    def joined(self, answers: Sequence[Counter[Label]]) -> Counter[Label]:
        return sum(answers, Counter())
