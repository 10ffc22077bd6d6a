"""Whether any of a block of variants gets another answer than the graph."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.schema.fields import (
    ATTRS,
    EDGE_FEATURES,
    NODE_IDS,
    fields_of,
    stripped,
    watched,
)
from graphcert._methods.answers import Answer, answer_of, blaming_model
from graphcert._methods.verification.variants import Block, Variants
from graphcert._noise.samples import Samples, WatchedSamples, chunks, unperturbed
from graphcert._noise.tiles import LANES
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._types import Array, Label
from graphcert.models._builtin import needs_training
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._model import Batching, Function, Shortcuts, is_trusted
from graphcert.models._nodes.classifier import AtNode, after_edits
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._saving import is_built_in

# A score in a batch is trusted to this share of its row's largest, or of 1.
TOLERANCE = 1e-3
# Of each batch of a function's, so many variants must get the very same scores alone.
_SPOT_CHECKS = 48
_BLOCK_BYTES, _ENTRY_BYTES, _MOST_PER_BLOCK = 1 << 21, 16, 1 << 12

_MOVES_IN_BATCHES = (
    "The model's scores for a variant are {batch} in a batch and {alone} alone, so its answer "
    "depends on its batch, and a proof from batches could be false. Use no statistics of the "
    "batch. If rounding explains it (half precision, a top-k), certify with batched=False."
)
TWO_ANSWERS = (
    "The model gave two answers for one graph, so nothing can be proven of it. Switch off whatever "
    "is random, and keep no state between calls."
)
OTHER_ANSWER = (
    "The model's answer is not the one that its traced operations give, so a proof from those "
    "could be false. Keep no state between calls, and compute in float32; or certify "
    "models.PyG(module, fast=False), which asks about each variant."
)


class ReadFeaturesError(Exception):
    """The model looked at edge features, which it was hoped not to."""


class MovesInBatchesError(GraphCertError):
    """The model can only be asked about one variant at a time."""


class Evaluator:
    """The truth about a variant is what the model answers on it alone. Batches stand in for that
    where they are exact; where the model is continuous, or `batched` is true, and a variant's lead
    is wider than the tolerance; and where they pass for exact in spot checks.

    With `watch`, it raises `ReadFeaturesError` if the model reads edge features.
    """

    def __init__(
        self,
        classifier: Classifier,
        graph: Graph,
        stop: Event,
        *,
        batched: bool | None,
        watch: bool,
    ) -> None:
        model: Any = classifier.model
        self._classifier, self._alone = classifier, classifier.by_itself()
        self._graph, self._stop, self._watch = graph, stop, watch
        self.nodes = graph.nodes._watched()
        trained = is_built_in(model) and not needs_training(model)
        self.shortcuts: Shortcuts | None = model.shortcuts(graph) if trained else None
        self.reads_edges: bool = not trained or model.reads_edges()
        self.reads_edges &= type(model.unwrapped()) is not EdgeBlindHead
        # The node that the answer is about, which no edit attacks.
        self.target = model.node if isinstance(model, AtNode) else None
        self.is_floor = type(model) is EdgeBlind
        # The fields that a user's code has asked for.
        self._read: set[str] | None = None if is_built_in(model) else set()
        scores = self._meet_graph()
        self.own_column = -1 if scores is None else int(scores.argmax())
        self._exact = model.batching() == "exact"
        self._asked, self._has_scores = batched, scores is not None
        self.takes_batches, self.tolerance = batch_policy(
            model.batching(), batched, has_scores=self._has_scores
        )
        # Whether a variant's scores were NaN, and whether any were taken from a batch on trust.
        self.met_nan = self.trusted_batches = False

    def _meet_graph(self) -> Array | None:
        """Sets `prediction`, and gives the graph's scores if the model has any."""
        if self.shortcuts is None:
            self.prediction, scores = self.answer(self._graph)
            return scores
        self.prediction = (self._classifier.model.classes or ())[self.shortcuts.scores.argmax()]
        return self.shortcuts.scores

    @property
    def has_bound(self) -> bool:
        return self.shortcuts is not None and self.shortcuts.has_bound

    @property
    def batches_features(self) -> bool:
        """Whether variants that differ in their node features go in batches too. A model that is
        exact on the same nodes need not be on others, and a function gets them one by one."""
        is_module = self._classifier.model.batching() in ("rounded", "jumps")
        is_plain = self.shortcuts is None and not (self._watch or self._classifier.hides_ids)
        return self.takes_batches and is_module and is_plain

    def circuit(self) -> Circuit | None:
        """That of the classes' scores. Only this package's models are trusted for one."""
        model = self._classifier.model
        trusted = type(self._classifier) is Classifier and type(self) is Evaluator
        return model.circuit(self._graph) if trusted and is_trusted(model) else None

    @contextmanager
    def turned_to(self, graph: Graph, edits: Sequence[NodeEdit]) -> Iterator["Evaluator | None"]:
        """An evaluator of a variant's own variants; None if it has not the graph's answer."""
        options: dict[str, Any] = {"batched": self._asked, "watch": self._watch}
        other = type(self)(after_edits(self._classifier, edits), graph, self._stop, **options)
        yield other if other.prediction == self.prediction else None
        self.met_nan |= other.met_nan or other.prediction != self.prediction
        self.trusted_batches |= other.trusted_batches
        if other.nodes._graph_attrs.was_read:
            self.nodes._graph_attrs.was_read = True

    def block_size(self, flips: int) -> int:
        if self.shortcuts is not None:
            return _MOST_PER_BLOCK
        entries = len(self._graph.edges) + LANES * flips + self._graph.num_nodes + 1
        return min(_MOST_PER_BLOCK, LANES * max(1, _BLOCK_BYTES // (_ENTRY_BYTES * entries)))

    def first_counterexample(self, variants: Variants, block: Block) -> Counterexample | None:
        if self.shortcuts is not None:
            scores = self.shortcuts.scores_after(*variants.places.ends(block.keys), block.rows)
            return self._worst(variants, block, scores)
        samples = variants.samples(self.nodes, block, not self._exact)
        too_few = not (self._exact or self.tolerance) and len(samples) <= _SPOT_CHECKS
        if too_few or not self.takes_batches:
            return self._one_by_one(variants, block, samples)
        scores = self._scores(samples)
        if self._exact:
            return self._worst_output(variants, block, scores)
        self.trusted_batches = True
        if not self._has_scores:
            return self._other_label(variants, block, scores)
        if not self.tolerance:
            self._check_spots(variants, block, scores)
        return self._close_calls(variants, block, scores.astype(float))

    def fields_read(self, breaks: Sequence[Counterexample], *, edge_features: bool) -> list[str]:
        """Those that the counterexamples need."""
        model, read = self._classifier.model, self._read
        on_nodes = (name for name in fields_of(self._graph) if name != EDGE_FEATURES)
        found = [name for name in on_nodes if (read is None or name in read) and model.reads(name)]
        found += [EDGE_FEATURES] if edge_features else []
        # `samples.networkx()` and `samples.pyg()` hand a function all that there is.
        if type(model.unwrapped()) is Function:
            for name in found:
                fewer = [other for other in found if other != name]
                if name.startswith((ATTRS, NODE_IDS)) and self._replays(breaks, fewer):
                    found = fewer
        return found

    def _replays(self, breaks: Sequence[Counterexample], kept: list[str]) -> bool:
        graph = stripped(self._graph, kept, [node for each in breaks for node in each.nodes()])
        graphs = (graph, ()), *((each.applied_to(graph), each.node_edits) for each in breaks)
        try:
            answers = [
                answer_of(after_edits(self._alone, edits), unperturbed(each)).label
                for each, edits in graphs
            ]
        except GraphCertError:
            return False
        return answers == [self.prediction, *(each.answer for each in breaks)]

    def _check_spots(self, variants: Variants, block: Block, scores: Array) -> None:
        for row in np.linspace(0, len(scores) - 1, _SPOT_CHECKS).astype(int).tolist():
            refuse_moved(scores[row].astype(float), self._again(variants, block, row), 0)

    def _other_label(
        self, variants: Variants, block: Block, output: Array
    ) -> Counterexample | None:
        with np.errstate(invalid="ignore"):
            rows = np.flatnonzero(output != self.prediction)
        for row in rows.tolist():
            if self.differs(alone := self._again(variants, block, row)):
                return self.surely(variants.as_counterexample(block, row))
            refuse_other_label(output[row], alone)
        return None

    def confirmed(self, found: Counterexample) -> Counterexample | None:
        """With the answer on the changed graph, built afresh, if that is another."""
        answer = self.answer(found.applied_to(self._graph), found.node_edits).label
        return None if answer in (None, self.prediction) else found._replace(answer=answer)

    def _worst(self, variants: Variants, block: Block, scores: Array) -> Counterexample | None:
        row = self.worst_row(scores)
        return None if row < 0 else self.surely(variants.as_counterexample(block, row))

    _worst_output = _worst

    def worst_row(self, scores: Array) -> int:
        """Of exact scores, the row that loses by most; -1 if all give the graph's answer."""
        own, best = self.own_column, scores.argmax(axis=1)
        lost = best != own
        if scores.dtype.kind == "f" and (unknown := np.isnan(scores)).any():
            self.met_nan = True
            lost &= ~unknown.any(axis=1)
        if not lost.any():
            return -1
        rows = np.flatnonzero(lost)
        with np.errstate(invalid="ignore", over="ignore"):
            return int(rows[(scores[rows, best[rows]] - scores[rows, own]).argmax()])

    def _one_by_one(
        self, variants: Variants, block: Block, samples: Samples
    ) -> Counterexample | None:
        for row, sample in enumerate(chunks(samples, 1)):
            if self._stop.is_set():
                break
            if self.differs(self._ask(sample)):
                return self.surely(variants.as_counterexample(block, row))
        return None

    def _close_calls(
        self, variants: Variants, block: Block, scores: Array
    ) -> Counterexample | None:
        """Ask again, alone, where rounding could matter; and at a few more, to test that."""
        with np.errstate(invalid="ignore"):
            leads = self._leads(scores)
        slack = slack_of(scores)
        close = np.flatnonzero(~(leads > 2 * slack))
        asked = np.append(close[np.argsort(leads[close])], [leads.argmin(), len(leads) - 1])
        for row in dict.fromkeys(asked.tolist()):
            if self._stop.is_set():
                break
            alone = self._again(variants, block, row)
            if self.differs(alone):
                return self.surely(variants.as_counterexample(block, row))
            refuse_moved(scores[row], alone, slack[row] if self.tolerance else 0)
        return None

    def _again(self, variants: Variants, block: Block, row: int) -> Answer:
        one = block._replace(rows=block.rows[row : row + 1])
        return self._ask(variants.samples(self.nodes, one, True))

    def differs(self, answer: Answer) -> bool:
        self.met_nan |= answer.label is None
        return answer.label not in (None, self.prediction)

    def surely(self, found: Counterexample) -> Counterexample:
        if confirmed := self.confirmed(found):
            return confirmed
        raise GraphCertError(TWO_ANSWERS)

    def _leads(self, scores: Array) -> Array:
        rivals = np.delete(scores, self.own_column, axis=1)
        return np.asarray(scores[:, self.own_column] - rivals.max(axis=1))

    def answer(self, graph: Graph, edits: Sequence[NodeEdit] = ()) -> Answer:
        """`edits` are those that made the graph."""
        sample = unperturbed(graph)
        read = self._read
        sample.nodes = copy.copy(graph.nodes) if read is None else watched(graph.nodes, read)
        sample.nodes._graph_attrs = self.nodes._graph_attrs
        return self._ask(sample, edits)

    def _ask(self, sample: Samples, edits: Sequence[NodeEdit] = ()) -> Answer:
        answer = answer_of(after_edits(self._alone, edits), given := self._given(sample))
        self._check(given)
        return answer

    def _scores(self, samples: Samples) -> Array:
        found: list[Array] = []
        for chunk in chunks(samples, self._classifier.model.most_samples_per_call(samples)):
            with blaming_model():
                # A copy, since the model may reuse its array.
                found += map(np.array, self._classifier.outputs(given := self._given(chunk)))
            self._check(given)
        return np.concatenate(found)

    def _given(self, samples: Samples) -> Samples:
        if not self._watch:
            return samples
        return WatchedSamples.of(samples)

    def _check(self, given: Samples) -> None:
        if isinstance(given, WatchedSamples) and given.was_read:
            raise ReadFeaturesError


def batch_policy(
    batching: Batching, batched: bool | None, *, has_scores: bool
) -> tuple[bool, float]:
    """Whether variants go in batches, and by how much those may move a score."""
    # A label has no lead to compare with a tolerance, and hides a score's last bit.
    is_safe = has_scores and batching != "jumps"
    takes_batches = batching == "exact" or (is_safe if batched is None else batched)
    return takes_batches, 0.0 if batched is None and batching == "unknown" else TOLERANCE


def refuse_other_label(batch: Label, alone: Answer) -> None:
    if alone.label not in (None, batch):
        raise MovesInBatchesError(_MOVES_IN_BATCHES.format(batch=batch, alone=alone.label))


def slack_of(scores: Array) -> Array:
    """How far each row of a batch may lie from the scores that its variant gets alone."""
    largest = np.abs(np.nan_to_num(scores, posinf=0, neginf=0)).max(axis=1)
    return np.asarray(TOLERANCE * largest.clip(1))


def refuse_moved(batch: Array, alone: Answer, slack: float) -> None:
    if alone.scores is not None and not np.allclose(batch, alone.scores, 0, slack):
        raise MovesInBatchesError(_MOVES_IN_BATCHES.format(batch=batch, alone=alone.scores))
