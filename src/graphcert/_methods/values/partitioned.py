"""A partition's real outputs: the model's values on each of a graph's parts."""

from threading import Event

import numpy as np

from graphcert._engine.jobs import Job, Request
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import blaming_model
from graphcert._methods.partition.partitioning import Partitioning
from graphcert._methods.partition.parts import parts_of
from graphcert._methods.values.valuing import Cuts, Valuing
from graphcert._noise.compacted import Compacted
from graphcert._noise.samples import chunks
from graphcert._results.proofs.partition import Partition
from graphcert._results.proofs.values.medians import PartitionedValues, PartValues
from graphcert._results.proofs.values.proof import Ranged
from graphcert._threats.pairs.places import Places
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._valuer import TWO_VALUES, Valuer


class Splitting(Valuing):
    certifier: Partitioning
    method: PartitionedValues

    def __init__(self, partitioning: Partitioning, seed: int) -> None:
        self.certifier, self.seed, own = partitioning, seed, partitioning.method
        self.method = PartitionedValues(own.regions, own.parts, own.by, own.salt)

    def prove(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, cuts: Cuts
    ) -> Job[list[Ranged]]:
        places = Places(self.method.regions._pairs, graph, anchor)
        values, read = yield _OnParts(self.method, places)
        room = self.certifier.room(places, model)
        proofs: list[Ranged] = []
        for parts, cut in zip(np.sort(values, axis=0).T.tolist(), cuts, strict=True):
            proofs.append(proof := PartValues(self.method, room, parts, cut))
            proof.read_graph_attrs = read
        return proofs


class _OnParts(Request[tuple[Array, bool]]):
    def __init__(self, method: Partition, places: Places) -> None:
        self._method, self._places, self.variants = method, places, method.parts

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> tuple[Array, bool]:
        """A part's value must not depend on the others, so it is asked alone unless blocks are
        exact. One without nodes has zeros."""
        assert isinstance(classifier, Valuer)
        parts = parts_of(self._method, self._places)
        each = list(parts) if (by_nodes := isinstance(parts, Compacted)) else [parts]
        with blaming_model():
            if not by_nodes and classifier.model.batching() == "exact":
                rows = [classifier.values(parts)]
            else:
                alone, zeros = classifier.by_itself(), np.zeros((1, classifier.wanted.width))
                ones = [one for block in each for one in chunks(block, 1)]
                ones.append(ones[0])
                rows = [alone.values(p) if p.num_nodes or not by_nodes else zeros for p in ones]
                if not np.array_equal(rows[0], rows.pop()):
                    raise GraphCertError(f"{TWO_VALUES}.")
        return np.concatenate(rows), each[0].nodes._graph_attrs.was_read
