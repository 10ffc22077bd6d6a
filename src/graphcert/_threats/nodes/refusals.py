"""Rules and data under which an attacked node could move the others, or hide from the proof."""

import numbers
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import ALWAYS, Derived, in_words
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import column, factorize
from graphcert._graphs.nodes import dense, is_sparse
from graphcert._threats.features import repeats
from graphcert._threats.nodes.edits import x_is_the_labels
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Between, Listed, Listing, Same
from graphcert._threats.regions import RegionThreat
from graphcert._types import Array, Label

_MOST_GRAPHS = 256
# With fewer nodes that share a label, other data may follow the labels by chance.
_LEAST_REPEATS = 20
STABLE_IDS = (
    "These ids are mere positions, which shift when a node is added or removed. Give each node an "
    "id that it keeps under any attack, with node_ids= or the id column of a node table."
)
NO_ANCHORS = (
    "An anchor fixes a graph's nodes, so it does not go with attacks on them. Leave anchors out."
)


def refuse_moving_regions(regions: Sequence[Region]) -> None:
    for region in regions:
        if any(isinstance(r, Listing) and not isinstance(r, Listed) for r in region.pairs.leaves()):
            raise GraphCertError(
                f"The rule of region {region.name!r} can read other nodes than a pair's own, so an "
                "attacked node could move other pairs, and the certificate would be false. Use "
                "within, between, touching or same on node attributes."
            )


def refuse_positions_as_ids(threat: RegionThreat, graphs: Sequence[Graph]) -> None:
    """Where a rule reads ids."""
    name = reader_of_ids(threat)
    if name and not all(g.nodes._named or not g.num_nodes for g in graphs):
        raise GraphCertError(f"Region {name!r} goes by node ids. {STABLE_IDS}")


def reader_of_ids(threat: RegionThreat) -> str | None:
    return next(_readers_of_ids(threat), None)


def _readers_of_ids(threat: RegionThreat) -> Iterator[str]:
    for region in threat.regions:
        for rule in region.pairs.leaves():
            tests = (rule.first, rule.second) if isinstance(rule, Between) else ()
            by_id = isinstance(rule, Listed) or rule == Same("id")
            if by_id or any(test.reads("id") for test in tests if test):
                yield region.name
    yield from (r.name for r in threat.features if r.nodes and r.nodes.reads("id"))
    yield from (region.name for region in threat.nodes if region._reads("id"))


def refuse_anchored(derived: Derived) -> None:
    if not derived:
        return
    remedies = []
    if derived & (Derived.EDGE_DATA | Derived.EDGE_COLUMNS):
        remedies.append("Drop the edge features, with graph.replace(edge_features=None)")
    elif derived & ~(Derived.NODES | Derived.DIRECTION):
        remedies.append("Leave that data out")
    if derived & ALWAYS:
        remedies.append("If you keep it fixed yourself, say so with graph.replace(anchored=False)")
    raise GraphCertError(
        f"The classifier would rest on what derives from the clean graph: "
        f"{'; '.join(in_words(derived))}. An attacked node would change that for the other nodes "
        f"too, which no budget counts. {'. '.join(remedies)}."
    )


def refuse_anchored_graphs(graphs: Dataset) -> None:
    for graph in graphs._whole:
        if graph.anchored:
            refuse_anchored(graph._origin.derived & ALWAYS)


def refuse_labels_after_removals(graphs: Sequence[Graph], removals: float) -> None:
    """PyG data gets labels from an `x` that is one-hot, as it may become."""
    for graph in graphs:
        x = graph.node_features
        if graph.node_labels is None and isinstance(x, np.ndarray):
            hot = int(((x.sum(axis=1) == 1) & np.isin(x, (0, 1)).all(axis=1)).sum())
            if 0 < hot < len(x) <= hot + removals:
                raise GraphCertError(
                    f"Without {len(x) - hot:,} of its nodes, the features of {graph} are one-hot, "
                    "and would be read as labels of all the others. Give every graph labels of "
                    "its own, as node_labels or as PyG's data.label."
                )


def refuse_repeated_labels(regions: Sequence[NodeRegion], graphs: Sequence[Graph]) -> None:
    """A swap changes the label alone. Finding nothing proves nothing."""
    graphs = [g for g in graphs if g.num_nodes and g.node_labels is not None]
    graphs = graphs[:: len(graphs) // _MOST_GRAPHS + 1]
    columns: dict[tuple[str, tuple[int, ...]], list[tuple[Graph, Array]]] = {}
    for graph in graphs:
        data = {f"attribute {key!r} repeats": values for key, values in graph.node_attrs.items()}
        if graph.node_features is not None and not x_is_the_labels(graph):
            data["features repeat"] = graph.node_features
        for name, values in data.items():
            columns.setdefault((name, values.shape[1:]), []).append((graph, values))
    swapped = {label for region in regions for label in region.labels or ()}
    for (name, shape), found in columns.items():
        own = [graph for graph, _ in found]
        codes, labels = factorize(column([x for g in own for x in g.nodes["label"].tolist()]))
        rows = np.flatnonzero(np.array([label in swapped for label in labels])[codes])
        is_code = name == "features repeat" and repeats("label", own, np.ones(shape, bool))
        if (is_code and len(labels) > 1) or _follows(found, rows, codes[rows]):
            raise GraphCertError(
                f"The node {name} the labels. A swap changes the label alone, so a model would "
                "see the old one there, and the certificate would mean nothing. Leave that data "
                "out, and let the model read the labels: for a one-hot x, list them in "
                "models.PyG(module, node_labels=[...])."
            )


def _follows(found: Sequence[tuple[Graph, Array]], rows: Array, codes: Array) -> bool:
    """Whether a column is the same for each label, and not for all."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    if len(rows) - len(first) < _LEAST_REPEATS or any(is_sparse(values) for _, values in found):
        return False
    table = np.concatenate([dense(values) for _, values in found])[rows].reshape(len(rows), -1)
    by_label = table[first]
    return bool(((table == by_label[inverse]).all(0) & (by_label != by_label[0]).any(0)).any())


# What a table reads as a number. Leading zeros and very many digits mark a code.
_NUMBER = re.compile(
    r"(?!0[0-9]+$|-?[0-9]{19,}$)[-+\u2212]?([0-9][0-9.,]*|\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?inf", re.I
)


def refuse_mixed_kinds(graphs: Iterable[Graph], *, with_ids: bool) -> None:
    """A column has one type for all nodes. One "x" among numbers makes them all text, and the
    model would see that even where it does not see that node."""
    for graph in graphs:
        if not {"id", "id_attribute"}.isdisjoint(graph.node_attrs):
            raise GraphCertError(
                'A node attribute is called "id", as the ids are. Which of the two gets that name '
                "depends on the nodes that there are. Rename it, or give it as node_ids."
            )
        for name, values in _columns(graph, with_ids):
            kinds = _kinds(values, whole=name == "labels")
            if len(kinds) > 1:
                (first, one), (second, other) = list(kinds.items())[:2]
                raise GraphCertError(
                    f"The node {name} of {graph} mix {first} ({one!r}) with {second} ({other!r}). "
                    "One attacked node could then change how all the others are read. Give every "
                    "node a value of the same kind, or leave that data out."
                )


def refuse_unsettled_numbers(graphs: Iterable[Graph]) -> None:
    """Without a schema: one 0.5 or NaN turns a column of whole numbers into floats."""
    for graph in graphs:
        for name, values in _columns(graph, with_ids=False):
            is_float = values.dtype.kind == "f" and values.size
            if is_float and np.mean(values == values.round()) >= 0.5:
                raise GraphCertError(
                    f"The node {name} of {graph} are floats, but mostly whole, so one attacked "
                    "node may have changed their type. Certify a trusted graph with this "
                    "classifier first, which settles the types; or give whole numbers as integers."
                )


def _columns(graph: Graph, with_ids: bool) -> Iterator[tuple[str, Array]]:
    if with_ids:
        yield "ids", graph.node_ids
    if graph.node_labels is not None:
        yield "labels", graph.node_labels
    yield from ((f"attributes {key!r}", values) for key, values in graph.node_attrs.items())


def _kinds(values: Array, *, whole: bool) -> dict[str, Label]:
    """With an example of each. `whole` tells whole numbers from fractions."""
    if values.dtype.kind not in ("fUO" if whole else "UO") or values.ndim > 1:
        return {}
    distinct = values.tolist() if values.dtype == object else factorize(values)[1]
    return {_kind(value, whole): value for value in distinct}


def _kind(value: Label, whole: bool) -> str:
    if isinstance(value, str):
        return "numbers as text" if _NUMBER.fullmatch(value) else "text"
    if isinstance(value, numbers.Real):
        return "fractions" if whole and not float(value).is_integer() else "numbers"
    return "gaps" if value is None else "rows" if np.ndim(value) else "other values"
