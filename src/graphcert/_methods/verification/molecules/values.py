"""The search for the edits that give the least and the greatest of each of a model's values."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from threading import Event
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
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
from graphcert._types import Array
from graphcert.models._classifier import NAN, Classifier

# For each output: above which it means the second class, if it stands for one.
Cutoffs = Sequence[float | None]
# The axes that are spent, the output, and -1 for the low end or 1 for the high.
_End = tuple[tuple[int, ...], int, int]


class ValueOutcome(NamedTuple):
    """Of one output."""

    value: float
    extent: Extent
    ends: list[Counterexample]
    molecule: Attacked | None


def search_values(
    classifier: Classifier, problem: EditProblem, stop: Event, cutoffs: Cutoffs
) -> list[ValueOutcome]:
    search = _ValueSearch.made(classifier, problem, stop, cutoffs)
    return [search.outcome(column) for column in range(len(cutoffs))]


class _ValueSearch(EditSearch):
    def __init__(
        self, classifier: Classifier, problem: EditProblem, stop: Event, cutoffs: Cutoffs
    ) -> None:
        super().__init__(classifier, problem, stop)
        if (own := self._evaluator.own.scores) is None:
            raise GraphCertError(NAN)
        self._own, self._cutoffs = own, np.array(cutoffs, float)
        self._ends: dict[_End, tuple[float, Variant]] = {}
        self._crossing: list[set[str]] = [set() for _ in cutoffs]

    def _run(self) -> "_ValueSearch":
        """What may be shown as a counterexample is asked again, alone."""
        super()._run()
        for key in [key for column in range(len(self._cutoffs)) for key in self._shown(column)]:
            if self._evaluator.settled(self._ends[key][1].smiles).scores is None:
                self._obstacle, self._depth = "nan", min(self._depth, len(key[0]) - 1)
        known = self._evaluator.known
        self._ends = {k: e for k, e in self._ends.items() if known[e[1].smiles].scores is not None}
        return self

    def _shown(self, column: int) -> list[_End]:
        """The ends that cross its threshold; without one, the farthest for each number of edits."""
        own = {key: value for key, (value, _) in self._ends.items() if key[1] == column}
        if not np.isnan(cutoff := self._cutoffs[column]):
            return [key for key in own if (own[key] > cutoff) != (self._own[column] > cutoff)]
        nearest_first = sorted(own, key=lambda key: key[2] * own[key])
        return list({(len(key[0]), key[2]): key for key in nearest_first}.values())

    def _note(self, variants: Sequence[Variant]) -> Array:
        for axes, same in groupby(sorted(variants, key=attrgetter("spent")), attrgetter("spent")):
            self._widen(axes, list(same))
        scores = self._scores(variants)
        if np.isnan(scores).any():
            self._obstacle = "nan"
        crosses = (scores > self._cutoffs) != (self._own > self._cutoffs)
        for row, column in np.argwhere(crosses & ~np.isnan(scores)).tolist():
            self._crossing[column].add(kind_of(variants[row]))
        with np.errstate(invalid="ignore"):
            moves = scores - self._own
        towards = np.where(self._own > self._cutoffs, -moves, moves)
        return np.where(np.isnan(self._cutoffs), np.abs(moves), towards)

    def _widen(self, axes: tuple[int, ...], variants: Sequence[Variant]) -> None:
        scores = self._scores(variants)
        if self._evaluator.trusted_batches and self._evaluator.tolerance:
            # Ask again, alone, about each that rounding could carry past an end.
            reach, slack = np.hstack([-scores, scores]), slack_of(scores)[:, None]
            surely = np.fmax.reduce(reach - slack, axis=0)
            for row in np.flatnonzero(~(reach + slack < surely).all(axis=1)).tolist():
                self._evaluator.settled(variants[row].smiles)
            scores = self._scores(variants)
        if not len(rows := np.flatnonzero(~np.isnan(scores).any(axis=1))):
            return
        for sign in (-1, 1):
            for column, row in enumerate(rows[(sign * scores[rows]).argmax(axis=0)].tolist()):
                value, key = float(scores[row, column]), (axes, column, sign)
                if key not in self._ends or sign * value > sign * self._ends[key][0]:
                    self._ends[key] = value, variants[row]._replace(molecule=None)

    def _scores(self, variants: Sequence[Variant]) -> Array:
        found = (self._evaluator.known[variant.smiles].scores for variant in variants)
        return np.array([np.full_like(self._own, np.nan) if s is None else s for s in found])

    def outcome(self, column: int) -> ValueOutcome:
        own, kinds = float(self._own[column]), [*self._crossing[column]]
        found = [
            end for (_, k, _), end in sorted(self._ends.items(), key=itemgetter(0)) if k == column
        ]
        ends = [self._counterexample(v, None, np.array([value])) for value, v in found]
        if found and np.isnan(self._cutoffs[column]):
            value, farthest = max(found, key=lambda end: abs(end[0] - own))
            kinds = [] if value == own else [kind_of(farthest)]
        molecule = self._attacked(self._own[[column]], column, kinds) if ends else None
        return ValueOutcome(own, self.extent, list(dict.fromkeys(ends)), molecule)
