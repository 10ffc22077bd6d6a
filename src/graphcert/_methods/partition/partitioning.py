"""A partition as a certifier: the votes of each graph's subgraphs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from graphcert._engine.jobs import Job
from graphcert._engine.streams import Streams
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import Prediction
from graphcert._methods.certifier import Certifier, NodeWork, Thresholds
from graphcert._methods.partition.parts import column_parts, node_hashes, parts_of, shown_nodes
from graphcert._methods.partition.subgraph_votes import (
    AskSubgraphValues,
    AskSubgraphVotes,
    NodeSubgraphVotes,
    Votes,
    votes_on,
)
from graphcert._methods.partition.training import parts_to_learn
from graphcert._noise.noise import Noise
from graphcert._results.intervals import IntervalProof
from graphcert._results.proof import Proof
from graphcert._results.proofs.partition import Partition, PartVotes, winner
from graphcert._results.proofs.partition.values import PartitionedValues, PartValues
from graphcert._threats.features import Cells, with_values
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.threat import Capacity
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._nodes.floor import EdgeBlindHead


class Partitioning(Certifier):
    method: Partition
    has_floor_on_features = True

    def __init__(self, method: Partition) -> None:
        self.method, self.may_be_anchored = method, not method.regions._nodes

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        places = PairIndex(self.method.regions._pairs, graph)
        votes = yield AskSubgraphVotes(self.method, places)
        return self._proof(self.capacity(places, model), votes)

    def prove_values(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, thresholds: Thresholds
    ) -> Job[list[IntervalProof]]:
        places = PairIndex(self.method.regions._pairs, graph, anchor)
        values, read = yield AskSubgraphValues(self.method, places)
        capacity = self.capacity(places, model)
        proofs: list[IntervalProof] = []
        for parts, threshold in zip(np.sort(values, axis=0).T.tolist(), thresholds, strict=True):
            proofs.append(proof := PartValues(self.value_method, capacity, parts, threshold))
            proof.read_graph_attrs = read
        return proofs

    @cached_property
    def value_method(self) -> PartitionedValues:
        own = self.method
        return PartitionedValues(own.regions, own.parts, own.by, own.salt)

    def predict(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams
    ) -> Job[Prediction]:
        return _label(
            (
                yield AskSubgraphVotes(
                    self.method, PairIndex(self.method.regions._pairs, graph, anchor)
                )
            )
        )

    def predict_nodes(self, graph: Graph, anchor: Graph) -> NodeWork[Prediction]:
        places = PairIndex(self.method.regions._pairs, graph, anchor)
        return NodeSubgraphVotes(self.method, places, lambda _, votes: _label(votes))

    def prove_nodes(self, graph: Graph) -> NodeWork[Proof]:
        places = PairIndex(self.method.regions._pairs, graph)
        known: list[Capacity] = []  # Counting it may pass over all nodes, so they share one.

        def proof(model: Model, votes: Votes) -> Proof:
            known[:] = known or [self.capacity(places, model)]
            return self._proof(known[0], votes)

        return NodeSubgraphVotes(self.method, places, proof)

    def floor_training(self, train: Dataset) -> tuple[Dataset, Noise | None]:
        return Dataset(parts_to_learn(self.method, train, 0)), None

    def floor_radii(
        self, floor: Classifier, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        places = PairIndex(self.method.regions._pairs, graph)
        votes = votes_on(floor, parts_of(self.method, places))
        proof = self._proof(self.capacity(places, floor.model), votes)
        return proof.prediction, [proof.radius(key) for key in keys]

    def floor_radii_at(
        self, floor: EdgeBlindHead, graph: Graph, nodes: Array, keys: Sequence[str]
    ) -> tuple[Array, Array]:
        """Each part has a share of every target's own features, so all targets vote at once."""
        method, every = self.method, np.arange(len(nodes))
        data = shown_nodes(method, graph)._taken(nodes)
        ones = Cells(method.regions._features, shown_nodes(method, graph)).ones
        place = np.full(graph.num_nodes, -1)
        place[nodes] = every
        ones = ones[place[ones[:, 0]] >= 0]
        homes = column_parts(node_hashes(graph, method.salt)[ones[:, 0]], ones[:, 1], method.parts)
        tallies = np.zeros(floor.scores_of(data, every).shape, int)
        for number in range(method.parts):
            gone = np.column_stack([place[ones[:, 0]], ones[:, 1]])[homes != number]
            part = data._with_features(with_values(data.features, gone, np.zeros(len(gone))))
            tallies[every, floor.scores_of(part, every).argmax(axis=1)] += 1
        capacity = self.capacity(PairIndex(method.regions._pairs, graph), floor)
        distinct, same = np.unique(tallies, axis=0, return_inverse=True)
        proofs = (PartVotes(method, capacity, dict(enumerate(t)), True) for t in distinct.tolist())
        radii = np.array([[proof.radius(key) for key in keys] for proof in proofs])
        return tallies.argmax(axis=1), radii[same.ravel()]

    def capacity(self, places: PairIndex, model: Model) -> Capacity:
        reads = places.graph.edge_features is not None and may_read_edge_features(model)
        threat = self.method.regions._threat
        return Capacity(threat, threat.sizes_after(places.sizes, places.graph), reads)

    def _proof(self, capacity: Capacity, votes: Votes) -> Proof:
        tally, closed, read_graph_attrs = votes
        proof = PartVotes(self.method, capacity, tally, closed)
        proof.read_graph_attrs = read_graph_attrs
        return proof


def _label(votes: Votes) -> Prediction:
    return Prediction(winner(votes.tally), votes.read_graph_attrs)
