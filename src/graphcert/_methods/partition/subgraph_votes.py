"""The model's votes on a graph's subgraphs: for the graph, or for some of its nodes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from threading import Event
from typing import NamedTuple

import numpy as np

from graphcert._engine.jobs import Job, Request, Result
from graphcert._errors import GraphCertError
from graphcert._graphs.edges import Neighbours
from graphcert._graphs.labels import ordered
from graphcert._methods.answers import answer_of, blaming_model
from graphcert._methods.certifier import NodeTargets, NodeWork
from graphcert._methods.partition.parts import (
    column_parts,
    edge_copies,
    induced,
    node_hashes,
    node_parts,
    parts_of,
    shown_nodes,
)
from graphcert._noise.samples import Compacted, Samples, chunks
from graphcert._results.proofs.partition import Partition
from graphcert._threats.features import Cells, with_values
from graphcert._threats.pairs.layout import PairIndex
from graphcert._types import Array, Label
from graphcert.models._classifier import TWO_VALUES, Classifier, ValueReader
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import NodeClassifier, NodeVotes, added, of_each_node

# Under a partition by nodes each target has parts of its own, and so many share a request.
_GROUP = 64


NAN_ON_A_PART = (
    "The model returned NaN on a part. Every part must vote, so make it answer on any graph, "
    "edgeless ones too."
)


class Votes(NamedTuple):
    # In the order in which ties are broken; `closed` if there is no other class.
    tally: dict[Label, int]
    closed: bool
    read_graph_attrs: bool


class AskSubgraphVotes(Request[Votes]):
    def __init__(self, method: Partition, places: PairIndex) -> None:
        self._method, self._places, self.variants = method, places, method.parts

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Votes:
        return votes_on(classifier, parts_of(self._method, self._places))


def votes_on(classifier: Classifier, parts: Samples) -> Votes:
    """A part's vote must not depend on the others, so it is asked alone unless blocks are exact."""
    classes: Sequence[Label] | None = classifier.classes
    each = list(parts) if isinstance(parts, Compacted) else [parts]
    if not isinstance(parts, Compacted) and classifier.model.batching() == "exact":
        with blaming_model():
            votes = classifier.count(parts)
    else:
        votes, alone = Counter(), classifier.by_itself()
        for number, part in enumerate(one for block in each for one in chunks(block, 1)):
            if not part.num_nodes and isinstance(parts, Compacted):
                # Empty parts vote for the named classes in turn, so that they favour none.
                named = classifier.classes or ()
                votes.update(named[number % len(named) :][:1] if named else ())
                continue
            label, scores = answer_of(alone, part)
            if label is None:
                raise GraphCertError(NAN_ON_A_PART)
            votes[label] += 1
            classes = classes or (None if scores is None else range(len(scores)))
    tally = {label: votes[label] for label in classes or ordered(votes)}
    return Votes(tally, classes is not None, each[0].nodes._graph_attrs.was_read)


class AskSubgraphValues(Request[tuple[Array, bool]]):
    def __init__(self, method: Partition, places: PairIndex) -> None:
        self._method, self._places, self.variants = method, places, method.parts

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> tuple[Array, bool]:
        """A part's value must not depend on the others, so it is asked alone unless blocks are
        exact. One without nodes has zeros."""
        assert isinstance(classifier, ValueReader)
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


class NodeSubgraphVotes(NodeWork[Result]):
    def __init__(
        self, method: Partition, places: PairIndex, finish: Callable[[Model, Votes], Result]
    ) -> None:
        self._method, self._finish = method, finish
        self.worker_state = (
            parts_of(method, places) if method.by == "pairs" else TargetParts(method, places)
        )

    def jobs(self, model: Model, targets: NodeTargets[Result]) -> list[Job[None]]:
        def job(group: range) -> Job[None]:
            found = yield _AskNodeVotes(targets.nodes[group], self._method.parts)
            for index, votes in zip(group, found, strict=True):
                targets.settle(index, self._finish(model, votes))

        size = len(targets.nodes) if self._method.by == "pairs" else _GROUP
        return list(map(job, targets.groups(size)))


class TargetParts:
    """By nodes. A target is in every part, with its edges to that part's nodes. Each of its
    features that can be flipped is in one part, and is 0 in the others."""

    def __init__(self, method: Partition, places: PairIndex) -> None:
        self._method, self.graph, self.count = method, places.graph, method.parts
        self.nodes, self.home = shown_nodes(method, self.graph), node_parts(method, self.graph)
        regions = method.regions._features
        self._cells = Cells(regions, self.nodes) if regions else None
        self._hashes = node_hashes(self.graph, method.salt)
        self._rows = np.flatnonzero(edge_copies(method, places))
        edges, n = self.graph.edges[self._rows], self.graph.num_nodes
        self._all = Neighbours(n, edges)
        self._within = Neighbours(n, edges[self.home[edges[:, 0]] == self.home[edges[:, 1]]])

    def of(self, target: int, reach: int | None) -> Iterator[tuple[Samples, Array, int]]:
        """Each distinct part, the target's position in it, and how many parts are like it.

        A model with a `reach` gets only so many hops of a part, which gives the same answer.
        """
        own, others = np.array([target]), np.arange(self.graph.num_nodes if reach is None else 0)
        if reach:
            others = self._within.near(np.unique(self._all.of(own)), reach - 1)
        others = others[(others != target) & (self.home[others] >= 0)]
        parts = self.home[others]
        filled = np.union1d(parts, self._ones(target)[1]).tolist()
        # The others hold the target alone, as a part numbered -1 would.
        for number, times in [*((each, 1) for each in filled), (-1, self.count - len(filled))]:
            if times:
                part, held = self.holding(others[parts == number], target, number)
                yield part, np.searchsorted(held, own), times

    def holding(self, others: Array, target: int, number: int = -1) -> tuple[Samples, Array]:
        """Part `number` on these of its nodes and the target, and their sorted positions."""
        members = np.union1d(others, [target])
        rows = self._rows[self._all.edges_among(members)]
        part = induced(self._method, self.graph, self.nodes, members, rows)
        columns, homes = self._ones(target)
        if len(gone := columns[homes != number]):
            cells = np.column_stack([np.full(len(gone), np.searchsorted(members, target)), gone])
            left = with_values(part.nodes.features, cells, np.zeros(len(gone)))
            part.nodes = part.nodes._with_features(left)
        return part, members

    def _ones(self, target: int) -> tuple[Array, Array]:
        """The columns in which it has a 1 that can be flipped, and the part of each."""
        columns = np.empty(0, np.int64) if self._cells is None else self._cells.ones_of(target)
        return columns, column_parts(self._hashes[[target]], columns, self.count)


class _AskNodeVotes(Request[list[Votes]]):
    def __init__(self, nodes: Array, parts: int) -> None:
        self._nodes, self.variants = nodes, parts

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> list[Votes]:
        assert isinstance(classifier, NodeClassifier)
        parts, count = classifier.worker_state, VoteCounter(classifier)
        with blaming_model():
            if isinstance(parts, Samples):
                tallies = count.by_pairs(parts, self._nodes, stop)
            else:
                targets = (node for node in self._nodes.tolist() if not stop.is_set())
                tallies = [count.by_nodes(parts, node) for node in targets]
        closed, read = count.classes is not None, parts.nodes._graph_attrs.was_read
        return [Votes(count.in_order(tally), closed, read) for tally in tallies]


class VoteCounter:
    """A part's vote must not depend on the others, so it is asked alone unless blocks are exact."""

    def __init__(self, classifier: NodeClassifier) -> None:
        self._model, self._alone = classifier.model, classifier.by_itself()
        self.classes: Sequence[Label] | None = classifier.classes

    def in_order(self, tally: Counter[Label]) -> dict[Label, int]:
        """The one in which ties are broken."""
        return {label: tally[label] for label in self.classes or ordered(tally)}

    def by_pairs(self, parts: Samples, nodes: Array, stop: Event) -> list[Counter[Label]]:
        votes: NodeVotes = {}
        for some in chunks(parts, len(parts) if self._model.batching() == "exact" else 1):
            votes = added(votes, {} if stop.is_set() else self._votes(some, nodes))
        return list(of_each_node(votes))

    def by_nodes(self, parts: TargetParts, node: int) -> Counter[Label]:
        tally: Counter[Label] = Counter()
        for part, position, times in parts.of(node, self._model.reach()):
            tally.update(dict.fromkeys(self._votes(part, position), times))
        return tally

    def _votes(self, parts: Samples, nodes: Array) -> NodeVotes:
        votes: NodeVotes = {}
        for rows in self._alone.rows(parts, nodes):
            if rows.dtype.kind == "f" and np.isnan(rows).any():
                raise GraphCertError(NAN_ON_A_PART)
            votes = added(votes, self._alone.votes(rows))
            self.classes = self.classes or (range(rows.shape[2]) if rows.ndim == 3 else None)
        return votes
