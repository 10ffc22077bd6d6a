"""What every classifier does to its graphs when an attacker may reach their nodes."""

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._noise.noise import Noise
from graphcert._threats.features.leaks import without_coded_labels
from graphcert._threats.nodes.edits import relabelled
from graphcert._threats.nodes.kinds import refuse_mixed_kinds
from graphcert._threats.nodes.refusals import (
    reader_of_ids,
    refuse_anchored_graphs,
    refuse_positions_as_ids,
)
from graphcert._types import Array


def refuse_unsteady_data(regions: Noise, graphs: Dataset) -> None:
    """Both when certifying and when predicting, since either graph may be the mixed one."""
    refuse_positions_as_ids(regions._threat, graphs._whole)
    refuse_mixed_kinds(graphs._whole, with_ids=bool(reader_of_ids(regions._threat)))


def without_traces(graphs: Dataset) -> Dataset:
    """One node could make or unmake a one-hot `x`, and so the labels of all the others."""
    if not any(graph._origin.coded for graph in graphs._whole):
        return graphs
    warn(
        "A one-hot x also gives node labels, but only while no attacked node spoils it. Models and "
        "rules get no labels here. To keep them, give them as data of their own, with "
        "graph.replace(node_labels=graph.node_labels)."
    )
    return graphs._like(map(without_coded_labels, graphs._whole))


def refuse_unsafe_attacks(regions: Noise, graphs: Dataset) -> None:
    """For a certificate against any change of a node."""
    refuse_anchored_graphs(graphs)
    refuse_unsteady_data(regions, graphs)


def with_swapped_labels(anchor: Graph, graph: Graph, places: Array) -> Graph:
    """The anchor, with the labels of the graph, whose node i is the anchor's `places[i]`."""
    if graph.node_labels is None or anchor.node_labels is None:
        return anchor
    labels = dict(zip(places.tolist(), map(plain, graph.node_labels), strict=True))
    return anchor._with_nodes(relabelled(anchor, labels))
