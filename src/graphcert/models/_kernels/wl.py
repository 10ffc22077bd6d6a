"""Weisfeiler-Lehman subtree features (Shervashidze et al., 2011)."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import chem
from graphcert._graphs.molecules.features import bonds_of, elements_of
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.noise import Noise, checked_seed
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES
from graphcert._threats.budget import Budget, plain_counts
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.region import Region
from graphcert._types import Array, GraphsLike
from graphcert.models._kernels.kernel_model import (
    Occurrences,
    first_colours,
    joined_counts,
)
from graphcert.models._kernels.wl_flips import add_by_flips
from graphcert.models._kernels.wl_strips import STRIP, add_by_strips
from graphcert.models._kernels.wl_tiles import add_by_tiles, colours_of
from graphcert.models._model import Shortcuts
from graphcert.models._robust.edit_table import Features, regions_to_train
from graphcert.models._robust.edit_training import ForEdits
from graphcert.models._robust.for_budget import TRAINING, Edits, Flips, ForBudget, Prior, anywhere
from graphcert.models._robust.wl_colours import coloured
from graphcert.models._robust.wl_head import RobustHead, WLShortcuts
from graphcert.models._vocabulary import NodeData, label_key, label_keys, places

# From here on, waiting for the colours of a whole tile costs more than cutting it into strips.
_MANY_NODES = 1 << 12
_OF_THE_SVM = ("_keys", "_bias", "_forests", "_table", "_places", "_weights", "_pooling")
# Nothing can interrupt the compiled loop over them.
_MOST_ROUNDS = 10_000


class WL(ForEdits, ForBudget):
    """Counts of the nodes' colours over `rounds` refinements, with an SVM head.

    The first colours are the node labels; without labels all nodes start alike. In a directed
    graph a colour tells incoming from outgoing neighbours. Trained under heavy noise, the head
    also weighs the vote of a random forest.
    """

    _reads_labels = _learns_columns = True
    # In place of the SVM, if it was trained for a budget.
    _head: RobustHead | None = None

    def __init__(self, *, rounds: int = 3, task: str = "class") -> None:
        self._set_task(task)
        self.rounds = whole_number(rounds, "rounds")
        if self.rounds > _MOST_ROUNDS:
            raise GraphCertError(f"rounds may be {_MOST_ROUNDS:,} at most; got {rounds}.")

    def fit(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget | None = None,
        regions: Noise | Iterable[Region | NodeRegion | MoleculeEdits] | None = None,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled graphs, and with `noise` on noisy copies of them. Returns the model.

        With a `budget` of flips it is trained to be verified: its scores are those of `EdgeBlind`
        plus weights of the colours, which learn from each graph's worst variant. Each epoch
        searches a sixth of the single flips, and recalls the worst of the others; further flips,
        up to 16, are found greedily. On a large graph (for one flip of a molecule, about 90 atoms)
        random pairs are tried instead of all. Held-out graphs choose the floor's weight, and a
        bonus for its class. If the weights do not help on the training graphs, the model is the
        edge-blind one.

        `regions` are those that the budget names, as for `Verified`. Against swaps and removals of
        nodes, the worst is found in the same way, and the majority class takes the place of
        `EdgeBlind`, which they would move. Against `MoleculeEdits` it learns as `Morgan` does.

        With `balanced` each class counts alike, however few graphs it has. It also learns a value
        (`task="value"`) or several targets. With a budget, each keeps the floor's own output unless
        the weights clearly improve its worst error, or worst AUC, on held-out graphs.
        """
        if budget is None and regions is not None:
            raise GraphCertError("regions name the parts of a budget. Give budget= too.")
        if budget is None:
            return super().fit(graphs, noise=noise, balanced=balanced, seed=seed)
        if noise is not None:
            raise GraphCertError(
                "WL is trained for a budget or under noise, not both. Give budget= to verify the "
                "model itself, or noise= to smooth it."
            )
        named = regions if isinstance(regions, Noise | None) else Noise(regions)
        if of_molecules := regions_to_train(budget, named):
            given = as_dataset(graphs)
            return self._fit_against_edits(given, of_molecules, budget, balanced, seed)
        if named is None:
            return self._fit_for(graphs, budget, seed, balanced)
        threat = named._threat
        flips = anywhere(plain_counts(budget, TRAINING), threat)
        if (edits := Edits.of(budget, threat)) is None:
            return self._fit_for(graphs, flips, seed, balanced)
        seed = checked_seed(seed)
        prior = Prior.without_floor(as_dataset(graphs), seed, balanced, task=self.task)
        with self._training():
            self._fit_against(prior, Flips.of(flips), seed, edits)
        prior.finish(self)
        return self

    def _features(self, graphs: Dataset) -> Features:
        return partial(_colours_in, self.rounds, MoleculeForm.like(graphs[0]).hydrogens)

    def _node_data(self) -> NodeData:
        floor = self._head and self._head.floor
        return NodeData(True, floor._node_data().sources if floor else ())

    def _set_head(self, keys: Array, weights: Array, bias: Array) -> None:
        super()._set_head(keys, weights, bias)
        vars(self).pop("_head", None)

    def _fit_against(
        self, prior: Prior, flips: Flips, seed: int, edits: Edits | None = None
    ) -> None:
        head = RobustHead.trained(prior, flips, edits, self.rounds, seed)
        for name in _OF_THE_SVM:
            vars(self).pop(name, None)
        self._head = head

    def _scores(self, samples: Samples) -> Array:
        return super()._scores(samples) if self._head is None else self._head.scores(samples)

    def scores_of_joined(self, joined: Joined) -> Array | None:
        return super().scores_of_joined(joined) if self._head is None else None

    def shortcuts(self, graph: Graph) -> Shortcuts | None:
        # The SVM's weights are floats, whose sum depends on its order.
        return None if self._head is None else WLShortcuts(self._head, graph, self._in_units)

    def is_incremental(self) -> bool:
        return self._head is not None

    def reads_edges(self) -> bool:
        return self._head is None or self._head.reads_edges

    def _state(self) -> dict[str, Array]:
        return super()._state() if self._head is None else self._head.state()

    def _restore(self, state: dict[str, Array]) -> None:
        if "places" in state:
            self._head = RobustHead.restored(state, self, self.rounds)
        else:
            super()._restore(state)

    def _occurrences(self, samples: Samples) -> Occurrences:
        first = label_keys(samples.nodes)
        keys = colours_of(samples._tiles, len(samples), samples.directed, first, self.rounds)
        row = np.tile(np.arange(len(samples)), (self.rounds + 1) * len(first))
        return Occurrences(row, keys.ravel(), np.ones(len(row)))

    def _joined_occurrences(self, joined: Joined) -> Occurrences:
        found = coloured(joined.edges, joined.masked.directed, first_colours(joined), self.rounds)
        return joined_counts(joined, found.colours)

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        first = label_keys(samples.nodes)
        scores += self._weights[:, places(self._table, first)].sum(axis=1, keepdims=True)
        head = (self._table, self._weights)
        # All three ways add the same weights in the same order, so they agree to the last bit.
        if len(first) >= _MANY_NODES and len(samples) >= STRIP:
            for index, tile in enumerate(chunks(samples, LANES)):
                task = (tile._tiles, samples.directed, first, self.rounds, *head)
                lanes = slice(index * LANES, (index + 1) * LANES)
                out = scores[:, lanes].copy()  # Always contiguous, so that kernels compile once.
                if not add_by_flips(*task, out):
                    add_by_strips(*task, out)
                scores[:, lanes] = out
        else:
            add_by_tiles(samples._tiles, samples.directed, first, self.rounds, *head, scores)


def _colours_in(rounds: int, hydrogens: bool, molecules: list[Any]) -> Occurrences:
    keys = []
    for molecule in map(chem().AddHs, molecules) if hydrogens else molecules:
        first = np.array(list(map(label_key, elements_of(molecule).tolist())), np.uint64)
        edges = np.ascontiguousarray(bonds_of(molecule)[:, :2])
        keys.append(coloured(edges, False, first, rounds).colours.ravel())
    row = np.arange(len(keys)).repeat([len(each) for each in keys])
    return Occurrences(row, np.concatenate(keys), np.ones(len(row)))
