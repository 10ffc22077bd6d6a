"""The least and the greatest of a model's outputs over all of a graph's variants."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from threading import Event

import numpy as np

from graphcert._bounds.allowances import Mix
from graphcert._engine.jobs import Request
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import Answer
from graphcert._methods.verification.evaluator import Evaluator, refuse_moved, slack_of
from graphcert._methods.verification.search import Search, SearchOutcome, SearchProblem
from graphcert._methods.verification.variants import Block, Variants
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.pairs.extent import FlipCounts
from graphcert._types import Array
from graphcert.models._classifier import NAN, TWO_VALUES, Classifier, ValueReader


class RangeEvaluator(Evaluator):
    """It finds no counterexample, but widens `ends`, which is a row of lows over a row of highs."""

    _classifier: ValueReader
    ends: Array
    has_bound = False

    def _meet_graph(self) -> Array | None:
        self.prediction, self.is_floor = 0, False
        if self.shortcuts is None:
            own = self.answer(self._graph).scores
        else:
            own = self._classifier.picked(self.shortcuts.scores[None])[0].astype(float)
        if own is None or np.isnan(own).any():
            raise GraphCertError(NAN)
        repeats = self._classifier.model.batching() == "exact"
        if not (repeats or np.array_equal(own, self.answer(self._graph).scores)):  # type: ignore[arg-type]
            raise GraphCertError(f"{TWO_VALUES}.")
        self.own = own
        return own

    @contextmanager
    def turned_to(self, graph: Graph, edits: Sequence[NodeEdit]) -> Iterator[Evaluator | None]:
        if self.answer(graph).scores is None:
            self.met_nan = True
            yield None
            return
        with super().turned_to(graph, edits) as other:
            assert isinstance(other, RangeEvaluator)
            other.ends = self.ends
            yield other

    def _worst_output(self, variants: Variants, block: Block, scores: Array) -> None:
        self._widen(scores)

    def worst_row(self, scores: Array) -> int:
        """Of the model's own columns, as its shortcuts give them."""
        self._widen(self._classifier.picked(scores))
        return -1

    def differs(self, answer: Answer) -> bool:
        self._widen(np.full((1, 1), np.nan) if answer.scores is None else answer.scores[None])
        return False

    def _close_calls(self, variants: Variants, block: Block, scores: Array) -> None:
        """Ask again, alone, about each variant that rounding could carry past an end."""
        slack, asked = slack_of(scores), set[int]()

        def ask(row: int) -> None:
            asked.add(row)
            self.differs(alone := self._again(variants, block, row))
            refuse_moved(scores[row], alone, slack[row] if self.tolerance else 0)

        # How far each could reach beyond each end, with the lows mirrored.
        reach = np.hstack([-scores, scores]) + slack[:, None]
        reach[np.isnan(reach)] = np.inf
        ask(len(scores) - 1)  # In any case, to test the batch.
        for side in range(reach.shape[1]):
            end, column = divmod(side, scores.shape[1])
            for row in np.argsort(-reach[:, side], kind="stable").tolist():
                bound = self.ends[end, column] if end else -self.ends[end, column]
                if self._stop.is_set() or (reach[row, side] <= bound < np.inf):
                    break
                if row not in asked:
                    ask(row)

    def _widen(self, rows: Array) -> None:
        if np.isnan(rows).any():
            self.met_nan = True
        elif len(rows):
            np.minimum(self.ends[0], rows.min(axis=0), out=self.ends[0])
            np.maximum(self.ends[1], rows.max(axis=0), out=self.ends[1])


@dataclass
class OutputRange(Request[tuple[SearchOutcome, list[float], dict[FlipCounts, list[list[float]]]]]):
    question: SearchProblem

    def ask(
        self, classifier: Classifier, blocks: range, stop: Event
    ) -> tuple[SearchOutcome, list[float], dict[FlipCounts, list[list[float]]]]:
        done = _RangeSearch.made(classifier, self.question, stop)
        ranges = {split: ends.T.tolist() for split, ends in done.ranges.items()}
        return done.found, done.evaluator.own.tolist(), ranges


class _RangeSearch(Search):
    """No variant ends it, and no bound stands in for one."""

    evaluator: RangeEvaluator
    evaluator_kind = RangeEvaluator

    @cached_property
    def ranges(self) -> dict[FlipCounts, Array]:
        return {}

    def _keeps_answer(self, split: FlipCounts, mixes: list[Mix]) -> bool:
        self.ranges[split] = self.evaluator.ends = np.array([self.evaluator.own] * 2)
        return super()._keeps_answer(split, mixes)
