"""Tests that a model's votes are independent. They can show that a model is unsound, not sound."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from graphcert._graphs.labels import plain
from graphcert._types import Array
from graphcert.models._checks.probes import Probe
from graphcert.models._classifier import Classifier, ValueReader

# Scores may move by this share of their size; more if they are in half precision.
_ROUNDING, _COARSE_ROUNDING = 1e-3, 3e-2
# A value may move by these shares of its size, or of its spread over the probe, and no more.
_OF_SIZE, _OF_SPREAD = 3e-5, 1e-2
# With these, a sound random model is refused less often than once in a million runs.
_COPIES, _CALLS, _REPEATS = 16, 8, 20

RANDOM = (
    "It gave different answers for the same samples. If it draws random numbers (dropout, random "
    "features), switch that off, or declare it with Smoothed(..., deterministic=False). If it "
    "keeps state from call to call, remove that state."
)
CACHED = (
    "It repeated its earlier answers when given the samples in another order, so it caches a graph "
    "or answers by position. Switch caching off (cached=False); compute each row from its sample."
)
BATCH_MATES = (
    "Its answer for a sample changed with the other samples in the call, or with their order. Use "
    "no statistics of the batch: give normalisation layers `batch` or stored statistics, fit "
    "scalers beforehand, and keep nothing from one call for the next."
)
EARLIER_CALLS = (
    "Its answer for a sample changed after calls on other samples. Keep no state between calls: no "
    "caches, running statistics or growing vocabularies. If it draws random numbers, declare it "
    "with Smoothed(..., deterministic=False)."
)
SHARED_DRAW = (
    "It uses one random draw for all samples of a call, so its votes are not independent. Draw "
    "afresh for each sample."
)
RESEEDED = (
    "It repeats the same random draws in every call, so its votes are not independent. Do not seed "
    "its generator inside the call."
)


class BehaviourTest:
    """One model on one probe. Creating it makes the first call."""

    def __init__(self, classifier: Classifier, probe: Probe) -> None:
        self._classifier, self.probe = classifier, probe
        self._codes: dict[Any, int] = {}
        self._all = np.arange(len(probe))
        self._first = self._ask(self._all)

    @property
    def reacts(self) -> bool:
        return bool(differ(self._first, self._first[:1], 0.01).any())

    def deterministic_problems(self, one_vote: bool) -> Iterator[str]:
        """`one_vote`: a single vote will count as exact, so not even a tie may fall both ways."""
        first, again = self._first, self._ask(self._all)
        real = slice(self.probe.real)
        ties_move = one_vote and not np.array_equal(_votes(first[real]), _votes(again[real]))
        if self._differ(first, again).any() or ties_move:
            yield RANDOM
            yield from self._lasting_differences()
            return
        for order in (self._all[::-1], np.roll(self._all, 1)):
            if self._differ(moved := self._ask(order), first[order]).any():
                yield self._diagnosed(BATCH_MATES if self._differ(moved, first).any() else CACHED)
                return
        # Twins, since a function that squeezes its output may not be able to answer one sample.
        sizes = self.probe.by_size()
        twins = [np.zeros(1 if one_vote else 2, int), sizes[[0, 0]], sizes[[-1, -1]]]
        for part in (*self._halves(), *twins):
            if self._differ(self._ask(part), first[part]).any():
                yield self._diagnosed(BATCH_MATES)
                return
        if self._classifier.model.mixes_samples(self.probe.take(sizes[:: 1 + len(sizes) // 20])):
            yield BATCH_MATES

    def later_problems(self) -> Iterator[str]:
        """To be asked last, when the model has seen other graphs."""
        if self._differ(self._ask(self._all), self._first).any():
            yield EARLIER_CALLS

    def random_problems(self) -> Iterator[str]:
        calls = np.array([self._ask([0] * _COPIES) for _ in range(_CALLS)])
        if (calls == calls[:, :1]).all() and self._differ(calls[:, 0], calls[:1, 0]).any():
            yield SHARED_DRAW
        elif (calls == calls[:1]).all() and self._differ(calls[0], calls[0, :1]).any():
            yield RESEEDED
        else:
            yield from self._lasting_differences()

    def _lasting_differences(self) -> Iterator[str]:
        """For a random model: a sample whose answers in one company all lie above those in another.
        By chance that happens to one in C(40, 20) / 2, and a sound model leaves in a few rounds."""
        halves = self._halves()
        order = np.concatenate(halves)
        whole, apart = [], []
        for _ in range(_REPEATS):
            whole.append(self._ask(self._all)[order])
            apart.append(np.concatenate([self._ask(half) for half in halves]))
            low = np.minimum(np.max(whole, axis=0), np.max(apart, axis=0))
            high = np.maximum(np.min(whole, axis=0), np.min(apart, axis=0))
            if not (self._differ(low, high) & (low < high)).any():
                return
        yield BATCH_MATES

    def _differ(self, a: Array, b: Array) -> Array:
        """Values may have any unit and offset, so each column's spread limits its rounding."""
        apart = differ(a, b)
        if not isinstance(self._classifier, ValueReader) or _is_short(a):
            return apart
        first = np.nan_to_num(self._first, posinf=0, neginf=0)
        size = np.abs(first).max(axis=0).clip(1)
        allowed = np.maximum(_OF_SIZE * size, _OF_SPREAD * np.ptp(first, axis=0))
        return np.asarray(apart | (np.abs(a - b) > allowed))

    def _diagnosed(self, problem: str) -> str:
        """The problem, unless the first call cannot be repeated either."""
        return next(self.later_problems(), problem)

    def _halves(self) -> list[Array]:
        """The sparser and the denser graphs. Their statistics differ from the whole block's."""
        sizes = self.probe.by_size()
        return np.array_split(sizes, 2) if len(sizes) >= 4 else [sizes]

    def _ask(self, graphs: Sequence[int] | Array) -> Array:
        """A row of scores for each graph; or a column of numbers that stand for its labels."""
        rows = []
        for output in self._classifier.outputs(self.probe.take(graphs)):
            if output.ndim == 2:
                rows.append(output.astype(np.float64))  # A copy: the model may reuse its array.
                continue
            labels = (None if label != label else label for label in map(plain, output.tolist()))
            codes = [self._codes.setdefault(label, len(self._codes)) for label in labels]
            rows.append(np.array(codes)[:, None])
        return np.concatenate(rows)


def _votes(answers: Array) -> Array:
    return answers[:, 0] if answers.shape[1] == 1 else answers.argmax(axis=1)


def differ(a: Array, b: Array, strictness: float = 1.0) -> Array:
    """Where two answers are further apart than rounding explains."""
    if a.dtype.kind != "f" or a.shape[1] != b.shape[1]:
        return np.asarray(a != b) if a.shape[1] == b.shape[1] else np.ones(a.shape, bool)
    size = np.abs(np.nan_to_num(a, posinf=0, neginf=0))
    # A score near 0 is a difference of larger numbers, and has their rounding errors.
    scale = np.maximum(np.maximum(size, np.median(size, axis=1, keepdims=True)), np.median(size))
    allowed = strictness * (_COARSE_ROUNDING if _is_short(a) else _ROUNDING) * scale
    return np.asarray(~((a == b) | (np.abs(a - b) <= allowed) | (np.isnan(a) & np.isnan(b))))


def _is_short(scores: Array) -> bool:
    """Whether they look like numbers in half precision."""
    size = np.abs(np.nan_to_num(scores, posinf=0, neginf=0))
    return bool(
        not (size.astype(np.float32).view(np.uint32) & 0x1FFF).any() and (size % 0.25).any()
    )
