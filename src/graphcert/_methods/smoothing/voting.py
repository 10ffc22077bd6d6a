"""Smoothing as a certifier: polls, answered by the model's votes on blocks of samples."""

from collections import Counter
from collections.abc import Sequence
from threading import Event

from graphcert._engine.jobs import Job, Request, Result
from graphcert._engine.streams import Streams
from graphcert._errors import (
    probability,
    whole_number,
)
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import blaming_model
from graphcert._methods.certifier import Certifier
from graphcert._methods.smoothing import polls
from graphcert._noise.noise import Noise, shows_edge_features
from graphcert._noise.sampler import Sampler
from graphcert._noise.tiles import LANES
from graphcert._results.proof import Proof
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.proofs.smoothing.proof import VoteBounds
from graphcert._results.settings import Settings
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.threat import Room
from graphcert._types import Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model, may_read_edge_features

# One graph's votes come in about this many blocks or more, so that workers can share them.
_LEAST_BLOCKS = 8
_SMALLEST_BLOCK = 256

# The votes, and whether the model read the graph-level attributes: a worker has its own record.
_Tally = tuple[Counter[Label], bool]


class Voting(Certifier):
    """`certain` says that neither noise nor model is random, so that one vote tells all."""

    def __init__(
        self, noise: Noise, certain: bool, samples: int, alpha: float, until: Budget | None = None
    ) -> None:
        self.method, self._noise, self._certain = Smoothing(noise), noise, certain
        self._samples = samples = whole_number(samples, "samples", 1)
        self._alpha = alpha = probability(alpha, "alpha", strict=True)
        goal = None if until is None else normalised(until)
        self.method.threat.check_budget(goal or {})
        pilot = 1 if certain else polls.pilot_request(samples).votes
        self.settings = Settings(samples=samples, alpha=alpha, until=goal, pilot=pilot)

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        sampler, room = self._planned(model, graph)
        if self._certain:
            poll = polls.exact(self._alpha)
        elif self.settings.until is None:
            poll = polls.fixed(self._samples, self._alpha)
        else:
            poll = polls.sequential(self._samples, self._alpha, room.problem(self.settings.until))
        evidence, read_graph_attrs = yield from self._answered(poll, sampler, streams)
        proof = VoteBounds(room, evidence.bounds(), evidence.leader, evidence)
        proof.read_graph_attrs = read_graph_attrs
        return proof

    def predict(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams
    ) -> Job[tuple[Label, bool]]:
        """The label, and whether it rests on something that derives from the anchor's edges."""
        sampler = self._noise._sampler(graph, self._samples, self._noise._threat.layout(anchor))
        poll = polls.prediction(self._samples, self._alpha, self._certain)
        label, read_graph_attrs = yield from self._answered(poll, sampler, streams)
        return label, bool(
            seen_by_model(graph, self._sees_edge_features(model, graph), read_graph_attrs)
        )

    def _planned(self, model: Model, graph: Graph) -> tuple[Sampler, Room]:
        threat = self._noise._threat
        layout = threat.layout(graph)
        room = Room(threat, threat.sizes_in(layout, graph), self._sees_edge_features(model, graph))
        return self._noise._sampler(graph, self._samples, layout), room

    def _sees_edge_features(self, model: Model, graph: Graph) -> bool:
        return may_read_edge_features(model) and shows_edge_features(self._noise, graph)

    def _answered(
        self, poll: polls.Poll[Result], sampler: Sampler, streams: Streams
    ) -> Job[tuple[Result, bool]]:
        request, read = next(poll), False
        while True:
            votes, now = yield _Votes(self.method.task, sampler, streams, request, self._samples)
            read |= now
            try:
                request = poll.send(votes)
            except StopIteration as stop:
                return stop.value, read


class _Votes(Request[_Tally]):
    def __init__(
        self, task: Task, sampler: Sampler, streams: Streams, asked: polls.Request, planned: int
    ) -> None:
        self._task, self._sampler, self._streams, self._phase = task, sampler, streams, asked.phase
        # The size of a block depends on nothing but the graph, the noise and the number of votes.
        even = -(-asked.votes // (_LEAST_BLOCKS * LANES)) * LANES
        self._size = min(sampler.block_size, max(_SMALLEST_BLOCK, even))
        self.variants, self.share = asked.votes, asked.votes / planned
        self.blocks = -(-asked.votes // self._size)

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> _Tally:
        votes: Counter[Label] = Counter()
        for block in blocks:
            count = min(self._size, self.variants - block * self._size)
            samples = self._sampler.draw(count, self._streams.voting(self._phase, block))
            with blaming_model():
                votes.update(self._task.tally(classifier, samples))
        return votes, self._sampler.nodes._graph_attrs.was_read

    def combine(self, answers: Sequence[_Tally]) -> _Tally:
        return sum((votes for votes, _ in answers), Counter()), any(read for _, read in answers)
