"""The graphs that train a candidate, and those that judge it."""

import numbers
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, probability
from graphcert._graphs.dataset import Dataset, examined_dataset
from graphcert._graphs.node_set import NodeSet, chosen_nodes
from graphcert._graphs.targets import warn_of_empty_graphs


def judged_parts(
    graphs: Dataset, validation: Any, trains: bool, seed: int
) -> tuple[Dataset, Dataset]:
    """Training and validation graphs. The latter are shuffled, since trials may stop part way."""
    if isinstance(validation, numbers.Real):
        share = probability(validation, "validation", strict=True)
        train, held = graphs.split(test=share, seed=seed) if trains else (graphs[:0], graphs)
    elif isinstance(graphs, NodeSet):
        train, held = graphs, graphs.at(chosen_nodes(graphs.graph, validation, "validation"))
    else:
        train, held = graphs, examined_dataset(validation)
    if isinstance(train, NodeSet) and isinstance(held, NodeSet):
        train = train.at(train.nodes, hiding=held.nodes)
    warn_of_empty_graphs(held)
    held = held[[index for index, graph in enumerate(held) if graph.num_nodes]]
    if not held or any(graph.y is None for part in (train, held) for graph in part):
        raise GraphCertError(
            f"Tuning needs {held._noun}s that all have a label y. Leave out the others."
        )
    return train, held[np.random.default_rng(seed).permutation(len(held))]
