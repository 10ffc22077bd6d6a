"""Votes for many nodes from the same samples. Each has its own test, and so its own alpha."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._engine.jobs import Job, Request, Result
from graphcert._engine.streams import Streams
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import Prediction, blaming_model
from graphcert._methods.certifier import NodeTargets, NodeWork
from graphcert._methods.smoothing import procedures
from graphcert._noise.noise import shows_edge_features
from graphcert._noise.sampler import Sampler
from graphcert._results.proof import Proof
from graphcert._results.storage.votes import Checkpoint, Counted
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import NodeClassifier, NodeVotes, added, of_each_node

if TYPE_CHECKING:
    from graphcert._methods.smoothing.voting import Voting


class _NodeVoting(NodeWork[Result]):
    def __init__(self, voting: "Voting", graph: Graph, anchor: Graph) -> None:
        self._voting, self._graph = voting, graph
        self.layout = voting.noise._threat.layout(anchor)
        self.worker_state: Sampler = voting.noise._sampler(graph, voting.samples, self.layout)

    def _tested(
        self,
        targets: NodeTargets[Result],
        procedure: Callable[[], procedures.Procedure[Any]],
        finish: Callable[[Any, bool], Result],
    ) -> Job[None]:
        """All procedures that are still open ask for the same votes."""
        active = {index: procedure() for index in range(len(targets.nodes))}
        (asked,), read = set(map(next, active.values())), False
        while active:
            nodes = targets.nodes[list(active)]
            counted = yield from self._counted(targets, nodes, asked)
            read |= counted.read_graph_attrs
            for index, votes in zip(list(active), of_each_node(counted.votes), strict=True):
                try:
                    asked = active[index].send(votes)
                except StopIteration as stop:
                    del active[index]
                    targets.settle(index, finish(stop.value, read))

    def _counted(
        self, targets: NodeTargets[Result], nodes: Array, asked: procedures.Look
    ) -> Job[Counted]:
        size, checkpoint = asked.block_size(self.worker_state.block_size), targets.checkpoint
        before = checkpoint.get(asked.phase)
        rows, drawn = list(before.votes.values()), min(asked.votes, before.blocks * size)
        if {len(row) for row in rows} - {len(nodes)} or np.any(sum(rows) != drawn):
            raise checkpoint.damaged("its votes are not those of this run")
        if drawn == asked.votes:
            return before
        request = _Votes(nodes, targets.streams, asked, size, before.blocks, checkpoint)
        request.share = (asked.votes - drawn) / self._voting.samples
        return _sum(before, (yield request))


class NodeProofs(_NodeVoting[Proof]):
    def jobs(self, model: Model, targets: NodeTargets[Proof]) -> list[Job[None]]:
        voting = self._voting
        capacity = voting.capacity(model, self._graph, self.layout)
        return [
            self._tested(targets, voting.procedure(capacity), lambda *a: voting.proof(capacity, *a))
        ]


class NodeLabels(_NodeVoting[Prediction]):
    def jobs(self, model: Model, targets: NodeTargets[Prediction]) -> list[Job[None]]:
        shown = shows_edge_features(self._voting.noise, self._graph)
        return [
            self._tested(
                targets,
                self._voting.prediction_procedure,
                partial(Prediction, read_edge_features=shown),
            )
        ]


class _Votes(Request[Counted]):
    """The blocks of a phase from `first` on."""

    combines_early = True

    def __init__(
        self,
        nodes: Array,
        streams: Streams,
        asked: procedures.Look,
        size: int,
        first: int,
        checkpoint: Checkpoint,
    ) -> None:
        self._nodes, self._streams, self._asked = nodes, streams, asked
        self._size, self._first = size, first
        self._checkpoint, self._before = checkpoint, checkpoint.get(asked.phase)
        self.variants = asked.votes - first * size
        self.blocks = -(-self.variants // size)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_checkpoint": None, "_before": None}

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Counted:
        assert isinstance(classifier, NodeClassifier)
        sampler, (phase, total), votes = classifier.worker_state, self._asked, NodeVotes()
        for block in range(self._first + blocks.start, self._first + blocks.stop):
            count = min(self._size, total - block * self._size)
            samples = sampler.draw(count, self._streams.voting(phase, block))
            with blaming_model():
                for more in classifier.votes_on(samples, self._nodes):
                    votes = added(votes, more)
                    if stop.is_set():
                        return Counted(0, {}, False)
        return Counted(len(blocks), votes, sampler.nodes._graph_attrs.was_read)

    def combine(self, answers: Sequence[Counted]) -> Counted:
        return _sum(*answers)

    def combined_so_far(self, answer: Counted) -> None:
        self._checkpoint.put(self._asked.phase, _sum(self._before, answer))


def _sum(first: Counted, *others: Counted) -> Counted:
    for other in others:
        read = first.read_graph_attrs or other.read_graph_attrs
        first = Counted(first.blocks + other.blocks, added(first.votes, other.votes), read)
    return first
