"""The search for an edit that changes a molecule's class."""

from collections.abc import Sequence
from threading import Event
from typing import NamedTuple

import numpy as np

from graphcert._methods.answers import Answer
from graphcert._methods.verification.evaluator import slack_of
from graphcert._methods.verification.molecules.search import (
    EditProblem,
    EditSearch,
    Extent,
    kind_of,
)
from graphcert._results.proofs.molecules.proof import Attacked
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._threats.molecules.variants import Variant
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier


class ClassOutcome(NamedTuple):
    prediction: Label
    extent: Extent
    # The worst first. These are the fields of `EditVerdicts`.
    breaks: list[Counterexample]
    safe: tuple[int, ...]
    molecule: Attacked | None


def search_class(classifier: Classifier, problem: EditProblem, stop: Event) -> ClassOutcome:
    return _ClassSearch.made(classifier, problem, stop).outcome


class _ClassSearch(EditSearch):
    outcome: ClassOutcome

    def __init__(self, classifier: Classifier, problem: EditProblem, stop: Event) -> None:
        super().__init__(classifier, problem, stop)
        self._own = self._evaluator.own
        # For each way to spend edits, the most harmful that changes the answer.
        self._worst: dict[tuple[int, ...], tuple[float, Variant]] = {}
        self._kinds: set[str] = set()

    @property
    def _is_broken(self) -> bool:
        return bool(self._worst)

    @property
    def _needs_all(self) -> bool:
        return self._problem.shading and not self._depth

    def _note(self, variants: Sequence[Variant]) -> Array:
        evaluator = self._evaluator
        leads, slack = self._leads([evaluator.known[variant.smiles] for variant in variants])
        # Ask again, alone, where rounding could matter to the verdict.
        lost = {variants[row].spent for row in np.flatnonzero(leads < -2 * slack).tolist()}
        for row in np.flatnonzero(~(np.abs(leads) > 2 * slack)).tolist():
            if variants[row].spent not in lost and not self._stop.is_set():
                evaluator.settled(variants[row].smiles)
        with np.errstate(invalid="ignore"):
            harm = self._leads([self._own])[0] - leads
        for variant, own in zip(variants, np.nan_to_num(harm).tolist(), strict=True):
            if (label := evaluator.known[variant.smiles].label) is None:
                self._obstacle = "nan"
            elif label != self._own.label:
                self._kinds.add(kind_of(variant))
                if (axes := variant.spent) not in self._worst or own > self._worst[axes][0]:
                    self._worst[axes] = own, variant
        return np.asarray(harm[:, None])

    def _leads(self, answers: Sequence[Answer]) -> tuple[Array, Array]:
        """Of the prediction over its best rival, and how far a batch may have moved each. Without
        scores it is a half or minus a half."""
        if (own := self._own.scores) is None:
            signs = [np.nan if a.label is None else a.label == self._own.label for a in answers]
            return np.array(signs, float) - 0.5, np.zeros(len(answers))
        scores = np.array([own * np.nan if a.scores is None else a.scores for a in answers])
        rivals = np.delete(scores, column := int(own.argmax()), axis=1)
        with np.errstate(invalid="ignore"):
            return scores[:, column] - rivals.max(axis=1), slack_of(scores)

    def _run(self) -> "_ClassSearch":
        super()._run()
        breaks = []
        for _, variant in sorted(self._worst.values(), key=lambda each: -each[0]):
            label, scores = self._evaluator.confirm(variant.smiles)
            if label in (None, self._own.label):
                self._obstacle = "nan"
            else:
                breaks.append(self._counterexample(variant, label, self._shown(scores)))
        is_whole = breaks and self._needs_all and not self._obstacle
        safe = [
            a + self._first for a in self._axes_after(()) if is_whole and (a,) not in self._worst
        ]
        molecule = (
            self._attacked(self._shown(self._own.scores), 0, [*self._kinds]) if breaks else None
        )
        self.outcome = ClassOutcome(self._own.label, self.extent, breaks, tuple(safe), molecule)
        return self

    def _shown(self, scores: Array | None) -> Array | None:
        return None if scores is None else self._model.own_scores(scores)
