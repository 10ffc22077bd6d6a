"""Generated tasks, with their regions."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphcert._errors import whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Between, Listed, NodeTest

__all__ = ["motifs"]

_SIDE = 10
_PAIRS = np.column_stack(np.triu_indices(_SIDE, 1))
_ON_CYCLE = np.isin(_PAIRS[:, 1] - _PAIRS[:, 0], (1, _SIDE - 1))


class MotifTask(NamedTuple):
    """What `datasets.motifs` returns: a named tuple of three data sets, with the task's noise.

    Attributes:
        train: The training graphs.
        validation: The validation graphs.
        test: The test graphs.
    """

    train: Dataset
    validation: Dataset
    test: Dataset

    @staticmethod
    def noise(*, motif: float = 0.01, random: float = 0.45) -> Noise:
        """Make the paper's noise, with the regions `motif` and `random`.

        Other pairs, such as the cycle's own edges, are in no region and get no noise.

        Args:
            motif: The probability of a flip on each of the cycle's 35 chords.
            random: The probability of a flip on each of the random part's 45 pairs.

        Returns:
            The noise.

        Raises:
            GraphCertError: A probability is not from 0 to 1.
        """
        chords = Listed(tuple((u, v) for u, v in _PAIRS[~_ON_CYCLE].tolist()))
        part = NodeTest.of({"id": range(_SIDE, 2 * _SIDE)})
        return Noise(
            [
                Region("motif", chords, flip=motif),
                Region("random", Between(part, part), flip=random),
            ]
        )


def motifs(
    *, train: int = 1_000, validation: int = 1_000, test: int = 100, seed: int = 0
) -> MotifTask:
    """Generate the synthetic task of Osselin, Kenlay and Dong (2023).

    Nodes 0 to 9 form a cycle (class 0) or a clique (class 1). One edge joins them to nodes 10 to
    19, a connected Erdős-Rényi graph with p = 0.5 that says nothing about the class. The classes
    alternate, so each set is balanced.

    Args:
        train: The number of training graphs.
        validation: The number of validation graphs.
        test: The number of test graphs.
        seed: The same seed gives the same graphs.

    Returns:
        The three data sets, with `noise()` for the task's regions.

    Raises:
        GraphCertError: A size or the seed is not a whole number, 0 or more.
    """
    sizes = {"train": train, "validation": validation, "test": test}
    streams = np.random.default_rng(whole_number(seed, "seed")).spawn(len(sizes))
    return MotifTask(
        *(
            Dataset(
                [_graph(i % 2, f"{part}-{i}", random) for i in range(whole_number(size, part))],
                name="motifs",
            )
            for (part, size), random in zip(sizes.items(), streams, strict=True)
        )
    )


def _graph(y: int, name: str, random: np.random.Generator) -> Graph:
    while True:
        adjacency = np.triu(random.random((_SIDE, _SIDE)) < 0.5, 1)
        if connected_components(adjacency, directed=False, return_labels=False) == 1:
            break
    motif = _PAIRS if y else _PAIRS[_ON_CYCLE]
    edges = np.concatenate([motif, [(_SIDE - 1, _SIDE)], np.argwhere(adjacency) + _SIDE])
    return Graph(2 * _SIDE, edges, y=y, name=name)
