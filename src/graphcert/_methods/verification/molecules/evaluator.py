"""A model's answers on the variants of one molecule."""

from collections.abc import Sequence
from threading import Event

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._methods.answers import Answer, answer_of, answers_on
from graphcert._methods.verification.evaluator import (
    TWO_ANSWERS,
    batch_policy,
    refuse_moved,
    refuse_other_label,
    slack_of,
)
from graphcert._noise.molecules import Molecules
from graphcert._threats.molecules.variants import Variant
from graphcert.models._classifier import Classifier


class EditEvaluator:
    """The truth about a molecule is what the model answers on it alone. Batches stand in for that
    where `Evaluator` lets them. Each has the certified molecule too, whose answer alone is known.
    """

    def __init__(
        self, classifier: Classifier, start: Variant, batched: bool | None, stop: Event
    ) -> None:
        self._classifier, self._start, self._stop = classifier, start, stop
        self.own = self._alone(start.smiles)
        # Equal molecules are asked about once.
        self.known = {start.smiles: self.own}
        self._from_batches: set[str] = set()
        batching = classifier.model.batching()
        self._exact = batching == "exact"
        self._takes_batches, self.tolerance = batch_policy(
            batching, batched, has_scores=self.own.scores is not None
        )
        self.trusted_batches = False

    def ask(self, variants: Sequence[Variant]) -> None:
        """About new ones. If it is stopped, some stay unknown."""
        if not self._takes_batches:
            for variant in variants:
                if not self._stop.is_set():
                    (self.known[variant.smiles],) = self._together([variant])
            return
        if self._exact:
            found = self._together(variants)
        else:
            own, *found = self._together([self._start, *variants])
            self._refuse_moved(own, self.own)
            self._from_batches.update(variant.smiles for variant in variants)
            self.trusted_batches = True
        self.known.update(zip((variant.smiles for variant in variants), found, strict=True))

    def settled(self, smiles: str) -> Answer:
        """Its answer alone."""
        if smiles in self._from_batches:
            self._from_batches.remove(smiles)
            alone = self._alone(smiles)
            self._refuse_moved(self.known[smiles], alone)
            self.known[smiles] = alone
        return self.known[smiles]

    def confirm(self, smiles: str) -> Answer:
        """As `settled`, and never from the first call alone, which may have been chance."""
        if (
            smiles not in self._from_batches
            and self._alone(smiles).label != self.known[smiles].label
        ):
            raise GraphCertError(TWO_ANSWERS)
        return self.settled(smiles)

    def _refuse_moved(self, batch: Answer, alone: Answer) -> None:
        if batch.scores is None or alone.scores is None:
            refuse_other_label(batch.label, alone)
        else:
            slack = slack_of(batch.scores[None])[0] if self.tolerance else 0
            refuse_moved(batch.scores, alone, slack)

    def _alone(self, smiles: str) -> Answer:
        return answer_of(self._classifier, Molecules([smiles]))

    def _together(self, variants: Sequence[Variant]) -> list[Answer]:
        with np.errstate(all="ignore"):
            return answers_on(self._classifier, Molecules.of(variants))
