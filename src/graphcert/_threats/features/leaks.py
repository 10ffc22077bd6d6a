"""Notices node data that repeats features which an attacker may flip. No noise would hide it."""

from collections.abc import Sequence

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize
from graphcert._graphs.sparse import as_csr
from graphcert._threats.features.cells import Cells
from graphcert._threats.features.region import FeatureRegion
from graphcert._types import Array

# All graphs decide together, since the data of a small one may match by chance.
_MOST_GRAPHS = 256


def refuse_repeated_features(regions: Sequence[FeatureRegion], graphs: Sequence[Graph]) -> None:
    """Finding nothing proves nothing."""
    if not regions:
        return
    from scipy.sparse import csr_array, vstack

    graphs = [graph for graph in graphs if graph.num_nodes]
    graphs = graphs[:: len(graphs) // _MOST_GRAPHS + 1]
    cells = [Cells(regions, graph.nodes) for graph in graphs]
    graphs = [g for g, own in zip(graphs, cells, strict=True) if own.width == cells[0].width]
    if not graphs:
        return
    flippable = np.any(
        [(c.owner < len(regions)).any(axis=0) for c in cells if c.width == cells[0].width], axis=0
    )
    on = (vstack([as_csr(graph.node_features) for graph in graphs]) != 0).astype(np.int64)
    sizes = np.asarray(on.sum(axis=0)).ravel()
    for name in graphs[0].nodes.keys()[1:]:
        if not all(name in graph.nodes for graph in graphs):
            continue
        codes = _codes([graph.nodes[name] for graph in graphs])
        rows = np.arange(len(codes))
        shared = (csr_array((np.ones_like(rows), (codes, rows))) @ on).tocoo()
        # The columns that are 1 on just the nodes with one value.
        same = (shared.data == sizes[shared.col]) & (shared.data == np.bincount(codes)[shared.row])
        coded, values = len(np.unique(shared.row[same])), shared.shape[0]
        is_code = coded == values or (values, coded) == (2, 1)
        if is_code and flippable[shared.col[same]].any() and (values > 1 or name == "label"):
            _refuse(name)


def _codes(columns: Sequence[Array]) -> Array:
    alike = len({(each.dtype.kind, each.shape[1:]) for each in columns}) == 1
    rows = (row for each in columns for row in each)
    return factorize(np.concatenate(columns) if alike else np.fromiter(rows, object))[0]


def _refuse(name: str) -> None:
    what, remedy = f"node attribute {name!r} repeats", "Leave it out of node_attrs"
    if name == "label":
        what, remedy = "node labels repeat", "Drop them with graph.replace(node_labels=None)"
    raise GraphCertError(
        f"The {what} features that an attacker may flip, as with a one-hot code. A rule or a model "
        f"would see the clean features there, and the certificate would be false. {remedy}, or "
        "keep those columns out of the FeatureRegion with columns=."
    )
