"""Notices node data that repeats features which an attacker may flip. No noise would hide it."""

from collections.abc import Sequence

import numpy as np

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import Derived, union
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize
from graphcert._graphs.sparse import as_csr
from graphcert._threats.features.cells import Cells
from graphcert._threats.features.region import FeatureRegion
from graphcert._types import Array

# All graphs decide together, since the data of a small one may match by chance.
_MOST_GRAPHS = 256


def without_coded_labels(graph: Graph) -> Graph:
    """One flip could make or unmake a one-hot `x`, and so all labels that are read from one."""
    if not graph._origin.coded:
        return graph
    nodes = graph.nodes._copied()
    nodes.labels = None
    return graph._with_nodes(nodes)._from(graph._origin._replace(coded=False))


def safe_to_flip(regions: Sequence[FeatureRegion], graphs: Dataset) -> Dataset:
    """The graphs as a classifier with these regions must see them."""
    if not regions:
        return graphs
    whole = graphs._whole
    derived = union(graph._origin.derived for graph in whole)
    declared = Derived.DECLARED in derived and any(region.columns is None for region in regions)
    if declared or Derived.NODE_DATA in derived:
        raise GraphCertError(
            "Node data was computed from the edges, and features can be flipped. One edge flip "
            "would change those features too, which no budget counts. Leave that data out; or "
            "declare it with anchored=True, and name only the other columns in the FeatureRegion."
        )
    if any(graph._origin.coded for graph in whole):
        warn(
            "A one-hot x also gives node labels, which would show the features that can be "
            "flipped. Models and rules get no labels here."
        )
    return graphs._like(map(without_coded_labels, whole))


def refuse_repeated_features(regions: Sequence[FeatureRegion], graphs: Sequence[Graph]) -> None:
    """Finding nothing proves nothing."""
    if not regions:
        return
    graphs = [graph for graph in graphs if graph.num_nodes]
    graphs = graphs[:: len(graphs) // _MOST_GRAPHS + 1]
    cells = [Cells(regions, graph.nodes) for graph in graphs]
    graphs = [g for g, own in zip(graphs, cells, strict=True) if own.width == cells[0].width]
    if not graphs:
        return
    flippable = np.any(
        [(c.owner < len(regions)).any(axis=0) for c in cells if c.width == cells[0].width], axis=0
    )
    for name in dict.fromkeys(key for graph in graphs for key in graph.nodes.keys()[1:]):
        if repeats(name, [graph for graph in graphs if name in graph.nodes], flippable):
            _refuse_copy(name)


def repeats(name: str, graphs: Sequence[Graph], among: Array) -> bool:
    """Whether that data is a code or a copy of features, of which one is `among` these columns."""
    from scipy.sparse import csr_array, vstack

    on = (vstack([as_csr(graph.node_features) for graph in graphs]) != 0).astype(np.int64)
    sizes, data = np.asarray(on.sum(axis=0)).ravel(), [graph.nodes[name] for graph in graphs]
    is_table = {each.shape[1:] for each in data} == {data[0].shape[1:]} and data[0].ndim == 2
    if is_table := is_table and all(each.dtype.kind in "biuf" for each in data):
        own = csr_array(np.concatenate(data) != 0).T.astype(np.int64)
    else:
        codes = _codes(data)
        own = csr_array((np.ones(len(codes), np.int64), (codes, np.arange(len(codes)))))
    shared, counts = (own @ on).tocoo(), np.asarray(own.sum(axis=1)).ravel()
    # The columns that are 1 on just the nodes with one value, or where the table's are set.
    same = (shared.data == sizes[shared.col]) & (shared.data == counts[shared.row])
    coded, values = len(np.unique(shared.row[same])), int(np.count_nonzero(counts))
    if is_table:
        same &= shared.data < on.shape[0]
    is_code = coded == values or ((values, coded) == (2, 1) and not is_table)
    return bool(is_code and among[shared.col[same]].any() and (values > 1 or name == "label"))


def _codes(columns: Sequence[Array]) -> Array:
    alike = len({(each.dtype.kind, each.shape[1:]) for each in columns}) == 1
    rows = (row for each in columns for row in each)
    return factorize(np.concatenate(columns) if alike else np.fromiter(rows, object))[0]


def _refuse_copy(name: str) -> None:
    what, remedy = f"node attribute {name!r} repeats", "Leave it out of node_attrs"
    if name == "label":
        what, remedy = "node labels repeat", "Drop them with graph.replace(node_labels=None)"
    raise GraphCertError(
        f"The {what} features that an attacker may flip, as with a one-hot code. A rule or a model "
        f"would see the clean features there, and the certificate would be false. {remedy}, or "
        "keep those columns out of the FeatureRegion with columns=."
    )
