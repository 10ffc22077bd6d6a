"""Digests that tell whether data, a model or a noise is still the one that a run began with."""

import copy
import math
from collections.abc import Iterable, Sequence

from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.noise import Noise
from graphcert.models._digest import Walk, combined
from graphcert.models._model import Model


def data_fingerprint(graphs: Iterable[Graph]) -> str:
    """Covers each graph's edges, node data, label and name, and the order of the graphs."""
    parts = [graphs.graph, graphs.nodes] if isinstance(graphs, NodeSet) else graphs
    return combined(Walk().digest(part) for part in parts).hex()


def is_same_data(recorded: str | None, graphs: Sequence[Graph]) -> bool:
    """`recorded` is a fingerprint, or its start."""
    if not recorded or data_fingerprint(graphs).startswith(recorded):
        return bool(recorded)
    if isinstance(graphs, NodeSet):
        return False
    # Some stored runs were made when a label of NaN stayed NaN.
    as_then = [copy.copy(graph) for graph in graphs]
    for graph in as_then:
        vars(graph)["y"] = math.nan if graph.y is None else graph.y
    return data_fingerprint(as_then).startswith(recorded)


def graph_attrs_fingerprint(graphs: Iterable[Graph]) -> str | None:
    found = [graph.nodes._graph_attrs._values for graph in graphs]
    return combined(Walk().digest(each) for each in found).hex() if any(found) else None


def model_fingerprint(model: Model) -> str:
    """The model's own fingerprint, or else a digest of the code and values that it can reach.

    It cannot see into files, services or installed libraries that the model calls.
    """
    return model.content_digest() or Walk().digest(model).hex()


def rules_fingerprint(noise: Noise) -> str | None:
    """Covers the rules that are Python functions, which a file records by name alone."""
    leaves = (rule for region in noise._pairs for rule in region.pairs.leaves())
    functions = [rule.function for rule in leaves if hasattr(rule, "function")]
    return Walk().digest(functions).hex() if functions else None
