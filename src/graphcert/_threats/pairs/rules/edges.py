"""Rules that read a trusted graph's edges, once, and are then kept for every variant of it."""

from dataclasses import dataclass
from typing import Any

from graphcert._graphs.graph import Graph
from graphcert._threats.pairs.rules import RULES, Listing, Syntax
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


RULES.add("existing_edges", Syntax(lambda _: ExistingEdges(), bool, "true"))
RULES.add("ring_edges", Syntax(lambda _: RingEdges(), bool, "true"))
