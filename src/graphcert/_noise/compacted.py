"""Samples that each keep only some of a graph's nodes, and show no trace of the others."""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._noise.samples import Samples
from graphcert._types import Array


class Compacted(Samples):
    """Each sample numbers its own nodes from 0. Iterating gives them one by one, as models get
    them."""

    def __init__(self, each_alone: Sequence[Samples]) -> None:
        self._each_alone, self._count = each_alone, len(each_alone)
        self.directed = each_alone[0].directed

    def __iter__(self) -> Iterator[Samples]:
        return iter(self._each_alone)

    @property
    def nodes(self) -> NoReturn:  # type: ignore[override]
        raise GraphCertError("These samples differ in their nodes. Loop over them, one at a time.")

    @property
    def offsets(self) -> Array:
        return np.cumsum([0, *(len(sample.edges) for sample in self)])

    @property
    def edges(self) -> Array:
        return np.concatenate([np.empty((0, 2), np.int64), *(sample.edges for sample in self)])

    @property
    def edge_features(self) -> Array | None:
        rows = [each for sample in self if (each := sample.edge_features) is not None]
        return np.concatenate(rows) if rows else None

    def sparse(self) -> list[Any]:
        return [sample.sparse()[0] for sample in self]

    def networkx(self) -> list[Any]:
        return [sample.networkx()[0] for sample in self]

    def pyg(self) -> list[Any]:
        return [sample.pyg()[0] for sample in self]

    def __repr__(self) -> str:
        return f"Samples({len(self)} graphs, each with its own nodes)"
