"""Names for the types that the whole package shares."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from numpy.typing import NDArray

if TYPE_CHECKING:
    import distributed
    import networkx
    from torch_geometric.data import Data

    from graphcert._graphs.dataset import Dataset
    from graphcert._graphs.graph import Graph
    from graphcert._noise.samples import Samples
    from graphcert.models._model import Model

Array: TypeAlias = NDArray[Any]
# A class or node label as the data spells it: any hashable value.
Label: TypeAlias = Any
PathLike: TypeAlias = str | os.PathLike[str]

GraphLike: TypeAlias = Union["Graph", "networkx.Graph", "Data"]
# One graph or many, such as a `Dataset` or one of PyG's.
GraphsLike: TypeAlias = GraphLike | Iterable[GraphLike]
# Positions, a mask, or the name of one of a graph's `node_splits`.
NodesLike: TypeAlias = Union[Iterable[int], str, "Dataset"]
ExecutorLike: TypeAlias = Union[Executor, "distributed.Client"]


# One of `graphcert.models`, or a function from `Samples` to labels, scores or values.
ModelLike: TypeAlias = Union["Model", Callable[["Samples"], Any]]
