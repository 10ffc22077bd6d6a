"""One of a model's real outputs, as a search reads it: as a value, or as one of two classes."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphcert._methods.verification.evaluator import Evaluator
from graphcert._methods.verification.search import Search
from graphcert._methods.verification.variants import Block, Variants
from graphcert._noise.samples import Samples
from graphcert._results.intervals import Threshold
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._tasks.task import Task
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier, RequiredOutputs, ValueReader


class Output(NamedTuple):
    """What an attack is about: a task, and its place among the model's targets."""

    task: Task
    column: int = 0

    def read_by(self, classifier: Classifier) -> Classifier:
        if not isinstance(classifier, ValueReader):
            return classifier
        one, cutoff = OneValue(classifier, self.column), self.task.cutoff(classifier.model)
        return one if cutoff is None else TwoClasses(one, Threshold(cutoff, self.task.classes))


class OneValue(ValueReader):
    def __init__(self, reader: ValueReader, column: int) -> None:
        vars(self).update(vars(reader), wanted=RequiredOutputs(None))
        self._reader, self._column = reader, column

    def picked(self, output: Array) -> Array:
        return self._reader.picked(output)[:, [self._column]]


class TwoClasses(Classifier):
    """The threshold is the first class's score, and the value the second's. The median of a value
    lies above the threshold just if the second class has more votes, so every search for another
    class serves."""

    def __init__(self, reader: ValueReader, threshold: Threshold) -> None:
        super().__init__(reader.model)
        self.reader, self.hides_ids = reader, reader.hides_ids
        self._level, self.classes = threshold

    def outputs(self, samples: Samples) -> Iterator[Array]:
        return map(self.picked, super().outputs(samples))

    def picked(self, output: Array) -> Array:
        values = self.reader.picked(output).astype(np.float64)
        return np.hstack([np.full_like(values, self._level), values])

    def count(self, samples: Samples) -> Counter[Label]:
        """A sample without nodes has a value too."""
        return +Counter(self.tally(self.reader.values(samples)))

    def tally(self, values: Array) -> dict[Label, int]:
        above = int((values.astype(np.float64) > self._level).sum())
        return dict(zip(self.classes or (), (len(values) - above, above), strict=True))


class TwoClassEvaluator(Evaluator):
    """A built-in's shortcuts give its own columns, and their bounds are about its own classes."""

    has_bound = False

    def _meet_graph(self) -> Array | None:
        self.is_floor = False
        if self.shortcuts is None:
            return super()._meet_graph()
        scores = self._classifier.picked(self.shortcuts.scores[None])[0]
        self.prediction = (self._classifier.classes or ())[scores.argmax()]
        return np.asarray(scores)

    def worst_row(self, scores: Array) -> int:
        return super().worst_row(self._classifier.picked(scores))

    def _worst_output(
        self, variants: Variants, block: Block, scores: Array
    ) -> Counterexample | None:
        row = super().worst_row(scores)
        return None if row < 0 else self.surely(variants.as_counterexample(block, row))


class TwoClassSearch(Search):
    evaluator_kind = TwoClassEvaluator
