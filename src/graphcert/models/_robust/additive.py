"""A model whose answer can be proven for any number of flips, on a graph of any size."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from graphcert._errors import GraphCertError, choices, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._noise.samples import Samples
from graphcert._threats.budget import Budget
from graphcert._types import Array, GraphsLike
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._learning.copies import noisy_copies
from graphcert.models._robust.additive_shortcuts import AdditiveShortcuts
from graphcert.models._robust.additive_table import (
    DIVISORS,
    Terms,
    WeightTable,
    add_values,
    degrees_of,
)
from graphcert.models._robust.additive_training import TrainingGraph, trained_table
from graphcert.models._robust.for_budget import (
    Flips,
    ForBudget,
    Prior,
    floor_scores,
    floor_state,
    restored_floor,
)
from graphcert.models._robust.jump import Jump
from graphcert.models._vocabulary import NodeData

_MOST_BINS_PER_DOUBLING = 8
_NOISY_COPIES = 4


class Additive(ForBudget):
    """The floor's scores, plus a weight for each node that depends on its label and its degree.

    It is made to be verified. A flip moves two degrees by one, so a knapsack bounds what any number
    of flips can do, on a graph of any size. Where that bound fails, `Verified` tries the variants,
    or else the knapsack's own worst case. Use it where degrees tell the class, as in social
    networks.

    It reads all that `EdgeBlind` reads. Its weights tell the 16 commonest node labels apart, and
    rarer labels share one weight. Degrees leave out self loops. In a directed graph a node has one
    weight for its out-degree and one for its in-degree. The scores are whole numbers, and so exact.

    Args:
        bins_per_doubling: At how many degrees between d and 2d a weight is learnt, from 1 to 8.
            The weights of the degrees between those are interpolated.
        pooling: What the sum of the weights is divided by: nothing (`"sum"`), the root of the node
            count (`"sqrt"`), or the node count (`"mean"`).
        task: Must be `"class"`. It learns neither values nor several targets.

    Attributes:
        classes: The labels of the score columns, or `None` before training.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range.
    """

    _table: WeightTable
    _floor: EdgeBlind
    _jump: Jump = Jump()

    def __init__(
        self, *, bins_per_doubling: int = 2, pooling: str = "sqrt", task: str = "class"
    ) -> None:
        self._set_task(task)
        self.bins_per_doubling = whole_number(bins_per_doubling, "bins_per_doubling", 1)
        if self.bins_per_doubling > _MOST_BINS_PER_DOUBLING:
            raise GraphCertError(
                f"bins_per_doubling may be {_MOST_BINS_PER_DOUBLING} at most; "
                f"got {bins_per_doubling!r}."
            )
        if not isinstance(pooling, str) or pooling not in DIVISORS:
            raise GraphCertError(f"There is no pooling {pooling!r}. {choices(pooling, DIVISORS)}")
        self.pooling = pooling

    def fit(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget = 1,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled graphs, for proofs against `budget` flips anywhere.

        The weights learn from the knapsack's bound on each graph's worst case, and training also
        learns how far to trust the floor. Held-out graphs choose a bonus for the floor's class, so
        that the edges overrule the floor only where they clearly disagree. The bonus is kept only
        for a gain of two standard errors.

        If reading the edges proves no more training graphs than the floor gets right, the model
        becomes the floor. So it does for a budget of more than 10,000 flips.

        Args:
            graphs: The training graphs, each with a class as its `y`.
            budget: A number of flips, or a dict with the keys `"any"`, `"add"` and `"delete"`.
            noise: The noise that the model will be smoothed with. It then learns from four noisy
                copies of each graph. By default it learns from the graphs as they are.
            balanced: Let each class count alike, however few graphs it has.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If the budget names a region, or has a share of the edges or a limit for
                each node; if the graphs have values or several targets; or if a graph has no label,
                or there are fewer than two classes.
        """
        if noise is None:
            return self._fit_for(graphs, budget, seed, balanced)
        flips, noise, seed = Flips.of(budget), checked_noise(noise), checked_seed(seed)
        prior = Prior.of(self._learnable(graphs), seed, balanced)
        with self._training():
            self._fit_against(prior, flips, seed, noise)
        self.remember(prior.graphs, prior.classes, noise)
        return self

    def _fit(
        self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int, balanced: bool
    ) -> None:
        self.fit(graphs, noise=noise, balanced=balanced, seed=seed)

    def _fit_against(
        self, prior: Prior, flips: Flips, seed: int, noise: Noise | None = None
    ) -> None:
        graphs = list(_training_graphs(prior, noise, seed))
        self._table, self._jump = trained_table(
            graphs, flips, self.bins_per_doubling, self.pooling, seed
        )
        self._floor = prior.floor

    def _terms(self, nodes: Nodes, directed: bool) -> Terms:
        floor = self._jump.whole(floor_scores(self._floor, nodes))
        return self._table.terms(nodes, directed, floor, self.pooling)

    def _scores(self, samples: Samples) -> Array:
        start, rows, values = self._terms(samples.nodes, samples.directed)
        scores = np.tile(start, (len(samples), 1))
        add_values(samples._tiles, rows, values, scores)
        return scores

    def shortcuts(self, graph: Graph) -> AdditiveShortcuts:
        return AdditiveShortcuts(graph, self._terms(graph.nodes, graph.directed))

    def reads_edges(self) -> bool:
        return self.classes is None or bool(self._table.weights.any())

    def most_samples_per_call(self, samples: Samples) -> int:
        return len(samples)

    def _node_data(self) -> NodeData:
        return NodeData(True, self._floor._node_data().sources)

    def _state(self) -> dict[str, Array]:
        return {**self._table._asdict(), **self._jump.state(), **floor_state(self._floor)}

    def _restore(self, state: dict[str, Array]) -> None:
        table = WeightTable(*(state[name] for name in WeightTable._fields))
        self._table = table.checked(len(self.classes or ()))
        self._floor, self._jump = restored_floor(state, self), Jump.restored(state)


def _training_graphs(prior: Prior, noise: Noise | None, seed: int) -> Iterator[TrainingGraph]:
    """The training graphs, or some noisy copies of each."""
    lists: Iterator[list[Array]] = ([graph.edges] for graph in prior.graphs)
    if noise is not None:
        blocks = noisy_copies(prior.graphs, noise._without_drops(), _NOISY_COPIES, seed)
        lists = (np.split(block.edges, block.offsets[1:-1]) for block in blocks)
    importance = prior.importance
    for index, (graph, copies) in enumerate(zip(prior.graphs, lists, strict=True)):
        known = prior.targets[index], importance[index], prior.held_out[index]
        for edges in copies:
            degrees = degrees_of(edges, graph.num_nodes, graph.directed)
            yield TrainingGraph(index, graph.nodes, degrees, *known)
