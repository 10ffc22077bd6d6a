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
    """Counts of Weisfeiler-Lehman colours (Shervashidze et al., 2011), with a linear model on top.

    A node's first colour is its label; without labels all nodes start alike. Each round gives a
    node a new colour, which stands for its own colour and those of its neighbours. In a directed
    graph, incoming and outgoing neighbours are told apart.

    It suits all three proofs, and is the first built-in to try on graphs with node labels.

    ```python
    from graphcert import Noise, Smoothed, datasets, models

    task = datasets.motifs(train=40, validation=2, test=4)
    noise = Noise.uniform(delete=0.2)
    model = models.WL(rounds=2).fit(task.train, noise=noise)
    run = Smoothed(model, noise).certify(task.test, samples=200, seed=0)
    ```

    Args:
        rounds: How often the colours are refined, which is how many hops a colour sees. It may be 0
            to 10,000, and at most 63 in training against flips or attacks on nodes.
        task: `"class"`, or `"value"` for a regression.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range.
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
        """Train on labelled graphs: for a `budget` to be verified, or under `noise` to be smoothed.

        **Against flips of edges,** the scores are those of the floor, `EdgeBlind`, plus a weight
        for each node's colours. They are whole numbers, so they are exact, and verification only
        recomputes the colours near a flip. If the weights do worse than the floor on the training
        graphs, the model becomes the floor.

        The weights learn from each graph's worst variant. Each epoch searches a sixth of the single
        flips, and recalls the worst of the others. Further flips, up to 16, are found greedily. On
        a large graph (for one flip of a molecule, above about 90 atoms) random pairs are tried.

        Held-out graphs choose the floor's weight and a bonus for the floor's class, so that the
        edges overrule the floor only where they clearly disagree. Those two settings are kept only
        for a gain of two standard errors.

        **For a value or several targets,** each output is the floor's plus what the edges add. The
        addition is kept only if it improves the certified error or AUC of held-out graphs by two
        standard errors. Otherwise the output is exactly the floor's, as is usual on molecules
        against flips anywhere.

        **Against swaps of labels and removals of nodes,** the worst variant is found in the same
        way. Those attacks would move the floor too, so a constant takes its place.

        **Against edits of molecules,** it learns as [`Morgan`][graphcert.models.Morgan.fit] does.

        Args:
            graphs: The training graphs. Each has a class or a value as its `y`, or has several
                `targets`.
            budget: The attack to train against: a number of flips, a dict with the keys `"any"`,
                `"add"` and `"delete"`, `{"edits": 1}` for molecules, or keys of `regions`. By
                default it is trained against none.
            regions: The regions that the budget names, as for `Verified`. In training, the flips of
                a region count as flips anywhere.
            noise: The noise that the model will be smoothed with. By default there is none.
            balanced: Let each class count alike, however few graphs it has.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If both `budget` and `noise` are given, or `regions` without a `budget`;
                if the budget has a share of the edges or a limit for each node; if it flips
                features, or adds or changes nodes, for which you must train under noise; or if
                labels are missing, or do not vary.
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
