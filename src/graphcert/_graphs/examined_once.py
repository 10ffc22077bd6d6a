"""What was found in some graphs, kept for as long as they live and cannot change."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from graphcert._graphs.nodes import is_sparse

if TYPE_CHECKING:
    from graphcert._graphs.graph import Graph

_Found = TypeVar("_Found")


class ExaminedOnce(Generic[_Found]):
    def __init__(self) -> None:
        self.by_id: dict[int, _Found] = {}

    def get(self, owner: object, graphs: Iterable[Graph], find: Callable[[], _Found]) -> _Found:
        """`owner` holds the `graphs`, which are all that `find` reads."""
        if not all(map(_is_read_only, graphs)):
            return find()
        if (key := id(owner)) not in self.by_id:
            self.by_id[key] = find()
            weakref.finalize(owner, self.by_id.pop, key, None)
        return self.by_id[key]


def _is_read_only(graph: Graph) -> bool:
    """NumPy lets the arrays of a deep copy, or of an unpickled graph, be written to."""
    stored = (graph.edges, graph.node_features, graph.node_labels, *graph.node_attrs.values())
    arrays: list[Any] = [each for each in stored if each is not None]
    return not any((each.data if is_sparse(each) else each).flags.writeable for each in arrays)
