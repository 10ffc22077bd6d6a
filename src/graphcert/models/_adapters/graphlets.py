"""A fitted GraphletSampling holds graphs that neither pickle nor deepcopy can rebuild."""

import copy
import gc
import io
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from graphcert._errors import import_extra


def graphlets(value: Any) -> list[Any]:
    """Those that a deep copy of the value would meet."""
    kind, seen, left = _graphlet_class(), {}, [value]
    while left:
        item = left.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen[id(item)] = item
            left += filter(gc.is_tracked, gc.get_referents(item))
    return [item for item in seen.values() if type(item) is kind]


def copied(value: Any) -> Any:
    return copy.deepcopy(value, {id(each): _built(*_described(each)) for each in graphlets(value)})


def pickled(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is _graphlet_class():
            return _built, _described(value)
        return super().reducer_override(value)


def _graphlet_class() -> Any:
    return import_extra("grakel.kernels._isomorphism", "grakel").Graph


def _described(graph: Any) -> tuple[dict[int, int], list[tuple[int, int]]]:
    vertices = graph._vertices.values()
    edges = [(vertex.name, other.name) for vertex in vertices for other in vertex.edges]
    return {vertex.name: vertex.color for vertex in vertices}, edges


def _built(colours: dict[int, int], edges: list[tuple[int, int]]) -> Any:
    graph = _graphlet_class()()
    for vertex, colour in colours.items():
        graph.add_vertex(vertex, colour)
    for edge in edges:
        graph.add_edge(*edge)
    return graph
