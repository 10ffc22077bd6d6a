"""Turns what a model returns for all nodes into the labels of some."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import column
from graphcert._noise.dropped_nodes import DroppedNodes
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import spans
from graphcert._threats.nodes.edits import NodeEdit, position_after
from graphcert._types import Array, Label
from graphcert._wording import counted
from graphcert.models._classifier import Classifier, answered
from graphcert.models._model import Batching, Model, may_read_edge_features

# Answers for so many pairs of a sample and a node are held at once.
_MOST_ROWS = 1 << 20

# For each label, its votes at each node.
NodeVotes = dict[Label, Array]


class NodeClassifier(Classifier):
    """Its `outputs` join the answers at a few `watched` nodes, so that the checks of a model of
    graphs apply. `worker_state` reaches each worker with it, once, and so is in no request."""

    worker_state: Any = None

    def __init__(
        self, model: Model, classes: Sequence[Label] | None, known: Iterable[Label], watched: Array
    ) -> None:
        super().__init__(model, classes, known)
        self._watched = watched

    def by_itself(self) -> "NodeClassifier":
        own = NodeClassifier(self.model.by_itself(), self.classes, self.known, self._watched)
        own.hides_ids = self.hides_ids
        return own

    def rows(self, samples: Samples, nodes: Array) -> Iterator[Array]:
        """Labels of shape (samples, nodes), or scores with a further axis, a call at a time."""
        self._hide_ids(samples)
        for part in chunks(samples, max(1, _MOST_ROWS // len(nodes))):
            yield from answered(self.model, part, lambda each: _rows(self.model, each, nodes))

    def votes(self, rows: Array) -> NodeVotes:
        columns = np.tile(np.arange(rows.shape[1]), len(rows))
        return self._tallied(rows.reshape(-1, *rows.shape[2:]), columns, rows.shape[1])

    def votes_on(self, samples: Samples, nodes: Array) -> Iterator[NodeVotes]:
        """A call at a time. The label None counts the samples that drop a node."""
        if not isinstance(samples, DroppedNodes):
            yield from map(self.votes, self.rows(samples, nodes))
            return
        column_of = np.full(samples._whole.num_nodes, -1)
        column_of[nodes] = np.arange(len(nodes))
        for first, count in spans(len(samples), max(1, _MOST_ROWS // len(column_of))):
            part = samples._cut(first, count)
            starts, members = part.members()
            asked = column_of[members] >= 0
            columns = column_of[members[asked]]
            if (dropped := count - np.bincount(columns, minlength=len(nodes))).any():
                yield {None: dropped}
            if not len(columns):
                continue
            if self.model.reach() is None:
                each = zip(part, np.split(asked, starts[1:-1]), strict=True)
                found = [
                    self._copied(one, np.flatnonzero(own))[0] for one, own in each if own.any()
                ]
                rows = np.concatenate(found)
            else:  # Without its edges, a dropped node is out of every other node's reach.
                owners = np.repeat(np.arange(count), np.diff(starts))
                rows = self._copied(part.masked(), nodes)[owners[asked], columns]
            yield self._tallied(rows, columns, len(nodes))

    def _copied(self, samples: Samples, nodes: Array) -> Array:
        """The model may reuse its array. Joining labels of different types would change them."""
        return np.concatenate(
            [
                np.array(rows, object if rows.ndim == 2 else None)
                for rows in self.rows(samples, nodes)
            ]
        )

    def _tallied(self, rows: Array, columns: Array, count: int) -> NodeVotes:
        """Each of the rows is an answer at one of so many nodes."""
        codes, labels = super().decode(rows)
        table = np.bincount(codes * count + columns, minlength=len(labels) * count)
        by_label = zip(labels, table.reshape(-1, count), strict=True)
        return {label: row for label, row in by_label if row.any()}

    def answers(self, sample: Samples, nodes: Array) -> list[Label]:
        """On one sample; None where the model returns NaN."""
        ((rows,),) = self.rows(sample, nodes)
        known = np.ones(len(nodes), bool)
        if rows.dtype.kind == "f":
            known = ~np.isnan(rows).reshape(len(nodes), -1).any(axis=1)
        codes, labels = super().decode(rows[known])
        found = iter(codes.tolist())
        return [labels[next(found)] if each else None for each in known.tolist()]

    def outputs(self, samples: Samples) -> Iterator[Array]:
        for rows in self.rows(samples, self._watched):
            if rows.ndim == 3:
                yield rows.reshape(len(rows), -1)
            else:
                yield np.fromiter(map(tuple, rows.tolist()), object, len(rows))

    def decode(self, output: Array) -> tuple[Array, Sequence[Label]]:
        """Checks the answers at all watched nodes, and gives those at the first."""
        if output.ndim == 1:
            rows = column([label for labels in output for label in labels])
        else:
            rows = output.reshape(len(output) * len(self._watched), -1)
        codes, labels = super().decode(rows)
        return codes[:: len(self._watched)], labels


def added(first: NodeVotes, second: NodeVotes) -> NodeVotes:
    return first | {label: votes + first.get(label, 0) for label, votes in second.items()}


def of_each_node(votes: NodeVotes) -> Iterator[Counter[Label]]:
    """Without the labels that a node never got."""
    for row in zip(*(counts.tolist() for counts in votes.values()), strict=True):
        yield Counter({label: n for label, n in zip(votes, row, strict=True) if n})


def _rows(model: Model, samples: Samples, nodes: Array) -> Array:
    if (own := model.rows(samples, nodes)) is not None:
        return own
    return np.asarray(by_node(model(samples), len(samples), samples.num_nodes)[:, nodes])


def by_node(output: Any, count: int, nodes: int) -> Array:
    """With an axis for the samples and one for the nodes, which the model may have joined."""
    try:
        listed = not hasattr(output, "__array__") and any(np.ndim(row) for row in output)
        rows = np.array([column(row) for row in output]) if listed else column(output)
    except (TypeError, ValueError):
        rows = np.array(None)
    if rows.shape[:2] == (count, nodes) and rows.ndim <= 3:
        return rows
    if rows.ndim in (1, 2) and len(rows) == count * nodes:
        return rows.reshape(count, nodes, *rows.shape[1:])
    raise GraphCertError(
        f"For {counted(count, 'sample')} of {counted(nodes, 'node')} the model returned a "
        f"{type(output).__name__} of shape {rows.shape}. Return labels of shape ({count}, "
        f"{nodes}), or scores of shape ({count}, {nodes}, classes). A model of whole graphs goes "
        "to certify."
    )


_MOST_BYTES = 1 << 28


class SharedAnswers:
    """A model's rows at some nodes. With `remember`, nodes that ask about the same variants of a
    graph share the calls."""

    def __init__(self, classifier: NodeClassifier, nodes: Array, *, remember: bool) -> None:
        self.classifier, self.nodes = classifier, nodes
        self._known: dict[bytes, Array] = {}
        self._bytes_left = _MOST_BYTES if remember else 0
        self._alone: SharedAnswers | None = None

    def alone(self) -> "SharedAnswers":
        if self._alone is None:
            self._alone = SharedAnswers(
                self.classifier.by_itself(), self.nodes, remember=self._bytes_left > 0
            )
        return self._alone

    def on(self, samples: Samples) -> Array:
        key = _digest(samples) if self._known or self._bytes_left > 0 else b""
        if (rows := self._known.get(key)) is None:
            rows = np.concatenate([np.array(a) for a in self.classifier.rows(samples, self.nodes)])
            if self._bytes_left > 0:
                self._known[key], self._bytes_left = rows, self._bytes_left - rows.nbytes
        return rows


def _digest(samples: Samples) -> bytes:
    digest = hashlib.sha256(np.array([len(samples), len(samples._tiles.u)]).data)
    for part in samples._tiles:
        digest.update(np.ascontiguousarray(part).data)
    return digest.digest()


class AtNode(Model):
    """A model of nodes, as a model of graphs that answers for one of them."""

    def __init__(self, answers: SharedAnswers, column: int) -> None:
        self._answers, self._column, self._whole = answers, column, answers.classifier.model
        self.node, self.classes = int(answers.nodes[column]), self._whole.classes
        self._reads_edge_features = may_read_edge_features(self._whole)

    def __call__(self, samples: Samples) -> Array:
        return np.asarray(self._answers.on(samples)[:, self._column])

    def batching(self) -> Batching:
        return self._whole.batching()

    def reads(self, field: str) -> bool:
        return self._whole.reads(field)

    def by_itself(self) -> Model:
        return AtNode(self._answers.alone(), self._column)

    def unwrapped(self) -> Model:
        return self._whole

    def most_samples_per_call(self, samples: Samples) -> int:
        return self._whole.most_samples_per_call(samples)

    def __repr__(self) -> str:
        return repr(self._whole)


def at_node(whole: NodeClassifier, node: int) -> Classifier:
    answers = SharedAnswers(whole, np.array([node]), remember=False)
    return Classifier(AtNode(answers, 0), whole.classes, whole.known)


def after_edits(classifier: Classifier, edits: Sequence[NodeEdit]) -> Classifier:
    """For the graph that they make. If it answers for a node, that may have moved."""
    if not edits or not isinstance(model := classifier.model, AtNode):
        return classifier
    return at_node(model._answers.classifier, position_after(edits, model.node))
