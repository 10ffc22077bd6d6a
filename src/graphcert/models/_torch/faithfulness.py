"""Checks that a module scores a graph in our batch as it does in PyG's own."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch
from torch_geometric.transforms import ToSparseTensor

from graphcert._errors import MODEL_FAILURES, on_graph
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import ATTRIBUTE, IDS
from graphcert._graphs.edges import as_arcs
from graphcert._graphs.graph import Graph
from graphcert._graphs.pyg import MASKS, edge_list
from graphcert._noise.samples import Samples, unperturbed
from graphcert._types import Array
from graphcert.models._checks.behaviour import EARLIER_CALLS, differ
from graphcert.models._checks.probes import graphs_to_try
from graphcert.models._checks.references import same_scores
from graphcert.models._failures import naming_graph
from graphcert.models._model import Model
from graphcert.models._torch.adjacency import Adjacency
from graphcert.models._torch.inputs import Inputs
from graphcert.models._torch.ordinary import Forward, SettledTies, repeated

_USUAL_GRAPHS = 3


def unfaithful(
    forward: Forward, voting: Model, graphs: Dataset, copies: int, probe: Samples
) -> Iterator[str]:
    """`copies` of a graph go into each batch; with two, the offsets between graphs show. The
    `probe` shows whether the module remembers the clean graphs afterwards."""
    before = forward.scores(probe)
    agree = partial(_same_values, before) if forward.as_values and before.ndim == 2 else _agree
    for index in _chosen(graphs, forward.inputs.by_target):
        graph = graphs[index]
        # A stored adj is that of one graph. The order of the edges can break a tie, by rounding.
        count = 1 if _stores_adj(graph, forward.inputs) else copies
        with SettledTies() if forward.ranks else nullcontext():
            try:
                theirs = _own_scores(forward, graph, count)
            except MODEL_FAILURES:  # It has no answer there that ours could contradict.
                continue
            with naming_graph(graphs, index):
                ours = voting(repeated(unperturbed(graph), count))
        if not agree(theirs, ours):
            difference = _difference(graph, forward.inputs, theirs, ours)
            yield f"{on_graph(index, graph.name)}: {difference}"
            return
    if not agree(before, forward.scores(probe)):
        yield EARLIER_CALLS


def _stores_adj(graph: Graph, inputs: Inputs) -> bool:
    data = None if inputs.transform else graph._origin.data
    return inputs.signature.adjacency is not None and data is not None and "adj" in data


def _own_scores(forward: Forward, graph: Graph, copies: int) -> Array:
    inputs = forward.inputs
    batch, adjacency = _own_batch(graph, inputs, copies), inputs.signature.adjacency
    if adjacency is not None and _stores_adj(graph, inputs):
        # It is what the user gives the module, so it is not normalised or transposed again.
        signature = copy.copy(inputs.signature)
        signature.adjacency = Adjacency(adjacency.layout)
        stored = replace(inputs, signature=signature)
        forward = Forward(forward.module, stored, forward.threshold, forward.as_values)
    return forward.scores_of(batch)


def _agree(first: Array, second: Array) -> bool:
    return same_scores(first, second) if first.ndim == 2 else np.array_equal(first, second)


def _same_values(usual: Array, first: Array, second: Array) -> bool:
    """Each column by itself, within the rounding of its `usual` values."""
    if first.shape != second.shape or first.shape[1:] != usual.shape[1:]:
        return False
    a, b = (np.vstack([each, usual]).astype(float).T[:, :, None] for each in (first, second))
    return not any(each.any() for each in map(differ, a, b))


def _chosen(graphs: Dataset, by_target: bool) -> list[int]:
    """A few graphs, one with each set of attributes, and all that lost something on reading."""
    chosen, kinds = dict.fromkeys(graphs_to_try(graphs)[:_USUAL_GRAPHS]), set()
    for index, graph in enumerate(graphs):
        if (data := graph._origin.data) is not None:
            kind = (type(data), frozenset(data.keys()))
            if kind not in kinds or any(losses(graph)) or (by_target and _loses_order(data)):
                chosen[index] = None
            kinds.add(kind)
    return [index for index in chosen if graphs[index].num_nodes]


def _loses_order(data: Any) -> bool:
    """Whether samples list the arcs otherwise, when they go by target."""
    index = edge_list(data).T
    return bool((np.diff(np.lexsort(index)) < 0).any())


def _own_batch(graph: Graph, inputs: Inputs, copies: int) -> Any:
    """The user's `Data` without its target, after the adapter's options, collated by PyG."""
    data = graph.to_pyg() if graph._origin.data is None else graph._origin.data.clone()
    if graph._origin.data is None:
        del data.name  # It may be a SMILES, which tells the clean edges.
    data.num_nodes = graph.num_nodes
    del data.y, data.node_y
    if "label" in data and graph.node_labels is None:
        del data.label
    if "labels" not in graph.node_attrs:
        del data.labels
    x, stored = inputs.x(graph.nodes), inputs.x_is_features
    if x is not None and (not stored or graph._origin.data is None):
        data.x = inputs.tensor(graph.nodes._form.x(x) if stored else x).clone()
    if inputs.signature.adjacency is not None and not _stores_adj(graph, inputs):
        del data.adj
    if data.edge_index is None:
        data.edge_index = torch.empty(2, 0, dtype=torch.long)
    if inputs.edge_features is not True:
        del data.edge_attr, data.edge_weight
    if callable(inputs.edge_features):
        key, features = inputs.computed(graph.nodes, *data.edge_index.numpy())
        data[key] = features
    if inputs.edge_labels is not None and data.edge_attr is not None:
        data.edge_attr = (data.edge_attr.view(-1, 1) == torch.tensor(inputs.edge_labels)).float()
    for key, value in data.to_dict().items():
        if isinstance(value, torch.Tensor) and key not in graph.nodes._graph_attrs:
            data[key] = value if value.is_sparse else inputs.typed(value)
    each = [data.clone() for _ in range(copies)]
    each = each if inputs.transform is None else list(map(inputs.transform, each))
    batch = Batch.from_data_list(each)
    if inputs.signature.takes_adj_t and "adj_t" not in batch and not callable(inputs.edge_features):
        batch = ToSparseTensor(remove_edge_index=False, layout=torch.sparse_csr)(batch)
        batch.adj_t = batch.adj_t.to(inputs.dtype)
    return batch.to(inputs.device)


def losses(graph: Graph) -> Iterator[str]:
    """How the graph differs from its `Data`, each with the remedy."""
    if (data := graph._origin.data) is None:
        return
    form, features = graph.nodes._form, graph.edge_features
    held = {"x", "y", "name", "label", "anchored", ATTRIBUTE, IDS, "edge_index", "num_nodes"}
    held |= {
        *MASKS.values(),
        "node_y",
        form.edge_vector or "edge_attr",
        *graph.nodes._graph_attrs.names(),
    }
    held |= {key for key, values in graph.node_attrs.items() if values.dtype.kind in "biuf"}
    if dropped := sorted(set(data.keys()) - held):
        yield (
            f"Samples do not carry {', '.join(dropped)}: put data on edges into edge_attr, and "
            "data on nodes into tensors."
        )
    arcs, rows = as_arcs(graph.edges, graph.num_nodes, graph.directed)
    if data.num_edges != len(arcs):
        yield "Repeated edges are one edge in a sample: coalesce them."
    elif features is not None and len(arcs):
        order = np.lexsort(data.edge_index.numpy()[::-1])
        own = data[form.edge_vector or "edge_attr"].numpy()[order].reshape(len(arcs), -1)
        if not np.allclose(own, features[rows], equal_nan=True):
            yield (
                "Both directions of an edge get the same features: compute them with transform=, "
                "or read the graphs as directed."
            )


def _difference(graph: Graph, inputs: Inputs, theirs: Array, ours: Array) -> str:
    shown = (np.array2string(scores[-1], precision=4, threshold=6) for scores in (theirs, ours))
    causes = " ".join(losses(graph)) or (
        "Samples list their edges sorted, and are batched as a plain Data is. Make the module "
        "independent of that order; for a Data that batches in its own way, give batch_size=1."
    )
    if inputs.by_target and (data := graph._origin.data) is not None and _loses_order(data):
        causes = (
            "Its aggregation reads a node's neighbours in order, and samples list them by their "
            "positions. Train it so, and give the graphs so: data.sort(sort_by_row=False)."
        )
    if _stores_adj(graph, inputs):
        causes = (
            "The graph's stored adj is not the one that is made from its edges. Describe it, as in "
            'arguments={"adj": "gcn adj"}, or give the transform that computes it.'
        )
    return (
        "It scores the clean graph {} in PyG's own Batch, and {} as a sample, so the certified "
        "classifier would not be yours. ".format(*shown)
    ) + causes
