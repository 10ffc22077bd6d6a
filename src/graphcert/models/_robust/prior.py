"""The floor as the first term of another model's scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.nodes import Nodes
from graphcert._progress import step
from graphcert._types import Array, Label
from graphcert.models._builtin import training_targets
from graphcert.models._class_weights import class_weights
from graphcert.models._floor.edge_blind import EdgeBlind, Fold

# Scores are whole multiples of 1 / UNIT, so that sums are exact in any order.
UNIT = 1 << 16
# The edges must be able to overrule even a floor that is sure.
_LEAST_CHANCE = 0.02


def log_chances(chances: Array) -> Array:
    return np.asarray(np.log(np.clip(chances, _LEAST_CHANCE, 1 - _LEAST_CHANCE)))


def floor_scores(floor: EdgeBlind, nodes: Nodes) -> Array:
    """A whole number for each class, in 1 / UNIT. The first greatest is the floor's answer."""
    scores = floor.scores_of(nodes)
    chances = np.fmax(floor.chances(scores), 0)  # An edited file can give NaN.
    whole = np.rint(UNIT * log_chances(chances)).astype(np.int64)
    whole[scores.argmax()] = whole.max() + 1  # Clipping and rounding can make ties.
    return np.asarray(whole)


@dataclass(frozen=True)
class Prior:
    """Training graphs with their floor."""

    graphs: Dataset
    classes: tuple[Label, ...]
    targets: Array
    floor: EdgeBlind
    # For each graph, the log chances of the classes from a floor that was trained without it.
    held_out: Array
    # Whether each class is to count alike, as it did for the floor.
    balanced: bool = False
    _folds: tuple[Fold, ...] = ()

    @property
    def importance(self) -> Array:
        """What each graph counts for."""
        return np.asarray(class_weights(self.targets, self.balanced)[self.targets])

    @classmethod
    def of(cls, graphs: Dataset, seed: int, balanced: bool = False) -> "Prior":
        classes, targets = training_targets(graphs)
        floor = EdgeBlind()
        with step("Training the edge-blind floor"):
            held_out, folds = floor.choose(graphs, targets, seed, balanced)
        floor.remember(graphs, classes)
        return cls(graphs, classes, targets, floor, log_chances(held_out), balanced, tuple(folds))

    @classmethod
    def without_floor(cls, graphs: Dataset, balanced: bool) -> "Prior":
        """The shares of the classes take the place of a floor, which stays untrained."""
        classes, targets = training_targets(graphs)
        shares = np.bincount(targets) * class_weights(targets, balanced) / len(targets)
        held_out = np.tile(log_chances(shares), (len(graphs), 1))
        return cls(graphs, classes, targets, EdgeBlind(), held_out, balanced)

    def thinned(self, step: int) -> "Prior":
        """One graph in `step` of each class."""
        rows = np.concatenate(
            [np.flatnonzero(self.targets == k)[::step] for k in set(self.targets)]
        )
        return self._part(rows, self.floor)

    def folds(self) -> Iterator[tuple["Prior", Dataset]]:
        """Parts of the graphs to train on, each with the graphs that its floor never saw."""
        for held, floor in self._folds:
            rest = np.setdiff1d(np.arange(len(self.graphs)), held)
            floor.classes = self.classes
            yield self._part(rest, floor), self.graphs[held]

    def _part(self, rows: Array, floor: EdgeBlind) -> "Prior":
        graphs, targets, held_out = self.graphs[rows], self.targets[rows], self.held_out[rows]
        return Prior(graphs, self.classes, targets, floor, held_out, self.balanced)
