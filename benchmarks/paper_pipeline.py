"""The baseline: a dense NumPy draw per sample, a networkx graph, GraKeL's kernel, an SVC."""

from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np
from grakel import graph_from_networkx
from sklearn.svm import SVC

from benchmarks.measure import rate
from graphcert import Dataset, Graph, Noise, Region

BATCH = 200


def adjacency(graph: Graph) -> np.ndarray:
    matrix = np.zeros((graph.num_nodes, graph.num_nodes), bool)
    matrix[*graph.edges.T] = matrix[*graph.edges.T[::-1]] = True
    return matrix


def dense_draws(graph: Graph, noise: Noise) -> Callable[[], np.ndarray]:
    """A function that draws one noisy adjacency matrix. The set-up is not timed."""
    clean, chance = adjacency(graph), np.zeros((graph.num_nodes, graph.num_nodes))
    empty = graph.replace(edges=[], edge_features=None)
    for region in reversed(noise.regions):
        mask = Noise([Region("mask", region.pairs, add=1)]).sample(empty, 1).dense(bool)[0]
        chance[mask] = np.where(clean, region.delete, region.add)[mask]
    random = np.random.default_rng(0)

    def draw() -> np.ndarray:
        flips = np.triu(random.random(chance.shape) < chance, 1)
        return clean ^ flips ^ flips.T

    return draw


def to_grakel(matrix: np.ndarray, graph: Graph) -> Any:
    """Without labels of their own, nodes are labelled by their degree, as in the paper."""
    network = nx.from_numpy_array(matrix.astype(int))
    labels = network.degree if graph.node_labels is None else enumerate(graph.node_labels.tolist())
    nx.set_node_attributes(network, dict(labels), "label")
    return next(graph_from_networkx([network], node_labels_tag="label"))


def kernel_rate(
    kernel: Any, train: Dataset, test: Dataset, noise: Noise, convert: Any = to_grakel
) -> float:
    """Samples per second, over a few test graphs in turn."""
    gram = kernel.fit_transform([convert(adjacency(graph), graph) for graph in train])
    svm = SVC(kernel="precomputed").fit(gram, [graph.y for graph in train])
    draws = [(dense_draws(graph, noise), graph) for graph in test[:10]]

    def vote(count: int) -> None:
        for first in range(0, count, BATCH):
            turns = (draws[i % len(draws)] for i in range(first, min(count, first + BATCH)))
            svm.predict(kernel.transform([convert(draw(), graph) for draw, graph in turns]))

    return rate(vote, start=10)
