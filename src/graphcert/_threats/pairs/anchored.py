"""Rules that read a trusted graph's edges, once, and are then kept for every variant of it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._threats.pairs.rules import Listing, call_rule, function_name, matching_pairs
from graphcert._types import Array


@dataclass(frozen=True, repr=False)
class ExistingEdges(Listing):
    anchored = True

    def pairs(self, graph: Graph) -> Array:
        return graph.edges

    def spelling(self) -> dict[str, Any]:
        return {"existing_edges": True}


@dataclass(frozen=True, repr=False)
class RingEdges(Listing):
    anchored = True

    def pairs(self, graph: Graph) -> Array:
        import networkx as nx

        edges = graph.edges.tolist()
        if graph.directed:
            parts = nx.strongly_connected_components(nx.DiGraph(edges))
            part_of = {node: i for i, part in enumerate(parts) for node in part}
            on_ring = [part_of[u] == part_of[v] for u, v in edges]
        else:
            bridges = {frozenset(edge) for edge in nx.bridges(nx.Graph(edges))}
            on_ring = [frozenset(edge) not in bridges for edge in edges]
        return graph.edges.compress(on_ring, axis=0)

    def spelling(self) -> dict[str, Any]:
        return {"ring_edges": True}


@dataclass(frozen=True, repr=False)
class Anchored(Listing):
    function: Callable[..., Any]
    anchored = True

    def pairs(self, graph: Graph) -> Array:
        graph = graph.replace(y=None)
        parameters = inspect.signature(self.function).parameters.values()
        if sum(parameter.default is parameter.empty for parameter in parameters) == 3:
            return matching_pairs(graph, partial(self.function, graph), "pairs.anchored")
        answer = call_rule("pairs.anchored", self.function, graph)
        found = np.asarray(list(answer) if isinstance(answer, set) else answer)
        if found.size == 0:
            return np.empty((0, 2), np.int64)
        if (
            found.dtype.kind not in "iu"
            or found.shape[1:] != (2,)
            or not 0 <= found.min() <= found.max() < graph.num_nodes
        ):
            raise GraphCertError(
                "The function of pairs.anchored must return a (k, 2) array of node positions; "
                f"it returned {found.dtype} of shape {found.shape}."
            )
        return found.astype(np.int64)

    def spelling(self) -> dict[str, Any]:
        return {"function": function_name(self.function), "anchored": True}
