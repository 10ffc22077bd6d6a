"""Training nodes with their floor, which the models that add to the floor share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import special

from graphcert._graphs.node_set import NodeSet
from graphcert._progress import step
from graphcert._types import Array, Label
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._learning.targets import class_weights
from graphcert.models._nodes.floor import EdgeBlindHead, chosen, fold_of
from graphcert.models._nodes.training_data import TrainingNodes


@dataclass(frozen=True)
class NodePrior:
    graphs: NodeSet
    classes: tuple[Label, ...]
    targets: Array
    floor: EdgeBlind
    # For each node, the chances of the classes from a floor that was trained without it.
    held_out: Array
    # Whether each class is to count alike, as it did for the floor.
    balanced: bool = False
    # Whether the floor was kept from the hidden nodes' data too, as from their classes and edges.
    hides_data: bool = True
    # For each fold, the rows that it holds, and the floor's head as trained on the others.
    _folds: tuple[tuple[Array, EdgeBlindHead], ...] = ()

    @property
    def head(self) -> EdgeBlindHead:
        return cast(EdgeBlindHead, self.floor._node_head)

    @property
    def importance(self) -> Array:
        """What each node counts for."""
        return np.asarray(class_weights(self.targets, self.balanced)[self.targets])

    @classmethod
    def of(
        cls,
        nodes: NodeSet,
        seed: int,
        balanced: bool = False,
        *,
        groups: Array | None = None,
        hides_data: bool = True,
    ) -> "NodePrior":
        """Nodes with the same number in `groups` share a fold."""
        train = TrainingNodes(
            nodes if hides_data else NodeSet(nodes.graph, nodes.nodes), None, seed
        )
        fold = fold_of(train, groups)
        with step("Training the edge-blind floor"):
            best = chosen(train, fold)
        weights = class_weights(train.targets, balanced)
        head, *heads = (each.weighted(weights) for each in (best.head, *best.folds))
        floor = EdgeBlind().with_head(head, nodes, train.classes)
        held_out = special.softmax(best.held_out + np.log(weights), axis=1)
        folds = tuple((np.flatnonzero(fold == k), each) for k, each in enumerate(heads))
        return cls(
            nodes, train.classes, train.targets, floor, held_out, balanced, hides_data, folds
        )

    def thinned(self, step: int) -> "NodePrior":
        """One node in `step` of each class."""
        rows = [np.flatnonzero(self.targets == k)[::step] for k in range(len(self.classes))]
        return self._part(np.concatenate(rows), self.floor)

    def folds(self) -> Iterator[tuple["NodePrior", NodeSet]]:
        """Parts of the nodes to train on, each with the nodes whose classes its floor never saw.
        A part that lacks a class is left out."""
        for held, head in self._folds:
            rest = np.delete(np.arange(len(self.targets)), held)
            if len(np.unique(self.targets[rest])) == len(self.classes):
                floor = EdgeBlind().with_head(head, self.graphs[rest], self.classes)
                yield self._part(rest, floor), self.graphs[held]

    def _part(self, rows: Array, floor: EdgeBlind) -> "NodePrior":
        nodes, targets, held_out = self.graphs[rows], self.targets[rows], self.held_out[rows]
        return NodePrior(
            nodes, self.classes, targets, floor, held_out, self.balanced, self.hides_data
        )
