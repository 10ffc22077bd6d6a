"""A deterministic model by itself, where the variants are too many for the exact search."""

from threading import Event

import numpy as np

from graphcert._attacks.pool import Pool
from graphcert._attacks.targets.target import (
    LARGEST_SCORE,
    Confirmed,
    Target,
    outputs_of,
    smallest_first,
)
from graphcert._graphs.graph import Graph
from graphcert._methods.verification.judge import Judge
from graphcert._noise.flipped_tiles import side_by_side
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._classifier import Classifier


class BaseTarget(Target):
    def __init__(self, classifier: Classifier, pool: Pool, stop: Event) -> None:
        super().__init__(classifier, pool)
        self._judge = Judge(classifier, self._graph, stop, batched=None, watch=False)
        self._shortcuts = None if pool.on_features.any() else self._judge.shortcuts
        self.prediction, self.block = self._judge.prediction, self._judge.block_size(pool.most)
        self._edges = self._graph.edges[:, 0] << self._shift | self._graph.edges[:, 1]
        self._ends = pool.layout.ends(pool.keys)

    def score(self, rows: Array) -> tuple[Array, Array]:
        if self._shortcuts is not None:
            output = self._shortcuts.scores_after(*self._ends, rows)
        else:
            output = np.concatenate(outputs_of(self._classifier, self._changed(rows)))
        margins, answers = np.full(len(rows), LARGEST_SCORE), np.zeros(len(rows), np.int64)
        # NaN, which differs from itself, is no answer and so no counterexample.
        answered = (output == output).reshape(len(rows), -1).all(axis=1)
        if answered.any():
            margins[answered], answers[answered], _ = self._read([output[answered]])
        return margins, smallest_first(rows, margins, answers)

    def _changed(self, rows: Array) -> Samples:
        pool, cells = self._pool, self._pool.cells
        tiles = side_by_side(self._edges, pool.keys, self._shift, pool.only(rows, features=False))
        if cells is None or not pool.on_features.any():
            return self._samples(len(rows), tiles)
        ones, flips = cells.keys(cells.ones), pool.only(rows, features=True)
        return self._samples(
            len(rows), tiles, bits=side_by_side(ones, pool.keys, cells.shift, flips)
        )

    def confirm(self, changed: Graph) -> Confirmed | None:
        before, after = (self._judge.answer(graph).label for graph in (self._graph, changed))
        return (
            Confirmed(after, {})
            if after is not None and before == self.prediction != after
            else None
        )
