"""A request for a model's answers on samples of the noise, in blocks with their own streams."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from threading import Event

import numpy as np

from graphcert._engine.jobs import Answer, Request
from graphcert._engine.streams import Streams
from graphcert._methods.answers import blaming_model
from graphcert._methods.smoothing import polls
from graphcert._noise.sampler import Sampler
from graphcert._noise.samples import Samples, chunks
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._valuer import Valuer


class Draws(Request[tuple[Answer, bool]]):
    """It also tells whether the model read graph-level attributes: a worker has its own record."""

    def __init__(
        self, sampler: Sampler, streams: Streams, asked: polls.Request, planned: int
    ) -> None:
        self._sampler, self._streams, self._phase = sampler, streams, asked.phase
        self._size = asked.block_size(sampler.block_size)
        self.variants, self.share = asked.votes, asked.votes / planned
        self.blocks = -(-asked.votes // self._size)

    @abstractmethod
    def answer(self, classifier: Classifier, samples: Samples) -> Answer: ...

    @abstractmethod
    def joined(self, answers: Sequence[Answer]) -> Answer: ...

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> tuple[Answer, bool]:
        answers = []
        for block in blocks:
            count = min(self._size, self.variants - block * self._size)
            samples = self._sampler.draw(count, self._streams.voting(self._phase, block))
            with blaming_model():
                answers.append(self.answer(classifier, samples))
        return self.joined(answers), self._sampler.nodes._graph_attrs.was_read

    def combine(self, answers: Sequence[tuple[Answer, bool]]) -> tuple[Answer, bool]:
        return self.joined([each for each, _ in answers]), any(read for _, read in answers)


class SampleVotes(Draws[Counter[Label]]):
    def answer(self, classifier: Classifier, samples: Samples) -> Counter[Label]:
        return classifier.count(samples)

    def joined(self, answers: Sequence[Counter[Label]]) -> Counter[Label]:
        return sum(answers, Counter())


class SampleValues(Draws[list[Array]]):
    def answer(self, classifier: Classifier, samples: Samples) -> list[Array]:
        assert isinstance(classifier, Valuer)
        return [classifier.values(samples)]

    def joined(self, answers: Sequence[list[Array]]) -> list[Array]:
        return [block for blocks in answers for block in blocks]


class BatchError(SampleValues):
    """For each column, the most by which a sample's value in a batch differs from that alone."""

    def answer(self, classifier: Classifier, samples: Samples) -> list[Array]:
        assert isinstance(classifier, Valuer)
        alone = classifier.by_itself()
        each = np.concatenate([alone.values(one) for one in chunks(samples, 1)])
        # Samples that drop nodes come back in any order.
        together, apart = (np.sort(rows, axis=0) for rows in (classifier.values(samples), each))
        with np.errstate(invalid="ignore"):
            return [np.nan_to_num(np.abs(together - apart)).max(axis=0).astype(float)]

    def joined(self, answers: Sequence[list[Array]]) -> list[Array]:
        return [np.max(super().joined(answers), axis=0)]
