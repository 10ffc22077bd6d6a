"""The same graph, in the form that a schema has. Whatever would lose something stays as it is."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import as_csr, dense, frozen, is_one_hot, is_sparse, widened
from graphcert._graphs.schema import fields
from graphcert._graphs.schema.fields import EDGE_FEATURES, FEATURES, LABELS, ONE_HOT, Type
from graphcert._graphs.schema.schema import Schema
from graphcert._types import Array


def converted(
    graphs: Sequence[Graph], schema: Schema, *, exact: bool, own_labels: bool = False
) -> list[Graph]:
    """`exact` also gives arrays the schema's dtypes, which a user's model can tell apart. With
    `own_labels`, labels that were given as data of their own stay so, and follow no one-hot x."""
    converter, found = _Converter(schema, exact, own_labels), []
    fitting: set[Hashable] = set()
    for graph in graphs:
        known = (layout := fields.layout(graph)) in fitting
        found.append(graph if known else converter.graph(graph))
        if not known and found[-1] is graph and schema.has_types_of(graph, exact):
            fitting.add(layout)
    return found


def one_hot_columns(labels: range | None, width: int) -> range | None:
    """The label of each column of a one-hot code that is so wide, if that is certain."""
    if labels is not None and labels.start == 0 and len(labels) <= width:
        return range(width)
    return labels if labels is not None and len(labels) == width else None


def one_hot(labels: Array, columns: range) -> Array | None:
    """None unless each label has a column."""
    if labels.ndim != 1 or labels.dtype.kind not in "biuf":
        return None
    hot = np.equal.outer(labels, np.arange(columns.start, columns.stop))
    return hot.astype(np.float32) if hot.any(axis=1).all() else None


class _Converter:
    def __init__(self, schema: Schema, exact: bool, own_labels: bool) -> None:
        self._schema, self._exact, self._own_labels = schema, exact, own_labels
        self._attrs = [name for name in schema.types if name.startswith(fields.ATTRS)]
        self._hot = next((t.shape[0] for t in schema.types_of(LABELS) if t.kind == ONE_HOT), None)
        on_edges = [each for each in schema.types_of(EDGE_FEATURES) if each.dtype]
        self._on_edges = on_edges[0] if len(on_edges) == 1 and len(on_edges[0].shape) == 1 else None

    def graph(self, graph: Graph) -> Graph:
        given = dict(fields.arrays_of(graph))
        arrays = self._in_order(given)
        names = self._align_features(graph, arrays)
        coded = self._recode_nodes(graph, arrays) if graph.num_nodes else graph._origin.coded
        columns = graph._origin.columns
        if coded and self._own_labels and not graph._origin.coded:
            coded, columns = False, self._hot
        self._recode_edges(graph, arrays)
        if self._exact:
            arrays = {name: _cast(a, self._schema.types_of(name)) for name, a in arrays.items()}
        form = self._schema.form if self._exact else graph.nodes._form
        origin = graph._origin
        same = [(name, id(a)) for name, a in arrays.items()] == [
            (name, id(a)) for name, a in given.items()
        ]
        if same and (form, coded, columns) == (graph.nodes._form, origin.coded, origin.columns):
            return graph
        nodes = graph.nodes._copied()
        nodes._form = form
        if graph.num_nodes:
            nodes.labels, nodes.features = arrays.get(LABELS), arrays.get(FEATURES)
            nodes._attrs = type(nodes._attrs)(
                (name.removeprefix(fields.ATTRS), values)
                for name, values in arrays.items()
                if name.startswith(fields.ATTRS)
            )
        changed = graph._with_nodes(nodes)
        changed = changed._with_edges(graph.edges, arrays.get(EDGE_FEATURES, graph.edge_features))
        # Its reader's labels may be others than those that it has now.
        vocabulary = graph._origin.vocabulary
        if _shapes(arrays) != _shapes(given) and len(graph.edges):
            vocabulary = self._schema.vocabulary
        return changed._from(
            changed._origin._replace(
                coded=coded, columns=columns, vocabulary=vocabulary, feature_names=names
            )
        )

    def _in_order(self, arrays: dict[str, Any]) -> dict[str, Any]:
        """The attributes in the schema's order and letter case."""
        own = [name for name in arrays if name.startswith(fields.ATTRS)]
        if own == self._attrs or not own:
            return dict(arrays)
        spare = [name for name in own if name not in self._schema.types]
        found = {name: arrays[name] for name in (LABELS, FEATURES) if name in arrays}
        left = {name: values for name, values in arrays.items() if name not in found}
        for name in self._attrs:
            alike = [name] if name in left else [n for n in spare if n.lower() == name.lower()]
            if len(alike) == 1 and alike[0] in left:
                found[name] = left.pop(alike[0])
        return found | left

    def _align_features(self, graph: Graph, arrays: dict[str, Any]) -> tuple[str, ...] | None:
        """Columns go by their headings, which it gives. Lists of indices may lack the last ones."""
        names, wanted = graph._origin.feature_names, self._schema.feature_names
        if (x := arrays.get(FEATURES)) is None:
            return names
        if names and wanted and names != wanted and not is_sparse(x):
            place = {name: i for i, name in enumerate(fields.folded_names(names))}
            order = [place.get(name, -1) for name in fields.folded_names(wanted)]
            if sorted(order) == list(range(x.shape[1])):
                arrays[FEATURES], names = frozen(x[:, order]), wanted
        widths = {each.shape for each in self._schema.types_of(FEATURES) if each.dtype}
        if (
            graph._origin.open_ended
            and is_sparse(x)
            and len(widths) == 1
            and x.shape[1:] < min(widths)
        ):
            arrays[FEATURES] = widened(x, *min(widths))
        return names

    def _recode_nodes(self, graph: Graph, arrays: dict[str, Any]) -> bool:
        """Between a file's labels and PyG's one-hot x. Gives whether the labels are its columns."""
        labels, x, coded = arrays.get(LABELS), arrays.get(FEATURES), graph._origin.coded
        if labels is None or graph._origin.columns:
            return coded
        if self._hot is not None:
            own = one_hot_columns(graph._origin.vocabulary.node_labels, self._hot)
            if x is not None and x.shape[1] == self._hot:
                return coded or _is_code_of(x, labels)
            # PyG's TUDataset leaves a set's attributes out.
            if own and not coded and (hot := one_hot(labels, own)) is not None:
                arrays[LABELS], arrays[FEATURES] = frozen(hot.argmax(axis=1)), frozen(hot)
                return True
            return coded
        if LABELS not in self._schema.types:
            if coded:
                del arrays[LABELS]
            return False
        known = self._schema.vocabulary.node_labels
        if x is None:
            columns = known if coded else None
        elif any(each.shape == x.shape[1:] for each in self._schema.types_of(FEATURES)):
            columns = None
        else:
            columns = one_hot_columns(known, x.shape[1])
        # `to_pyg` and `to_networkx` write the numbers of the columns as labels.
        if columns is None or not (coded or _is_code_of(x, labels)):
            return coded
        arrays[LABELS] = frozen(labels + columns.start)
        arrays.pop(FEATURES, None)
        return False

    def _recode_edges(self, graph: Graph, arrays: dict[str, Any]) -> None:
        """The same for the labels of edges. A graph without edges cannot show its columns."""
        if (wanted := self._on_edges) is None:
            return
        (width,), own = wanted.shape, graph.edge_features
        if not len(graph.edges):
            if own is None or own.shape[1] != width:
                arrays[EDGE_FEATURES] = frozen(np.empty((0, width), wanted.dtype))
        elif own is not None and width == 1 < own.shape[1] and is_one_hot(own):
            if columns := one_hot_columns(self._schema.vocabulary.edge_labels, own.shape[1]):
                arrays[EDGE_FEATURES] = frozen(own.argmax(axis=1)[:, None] + columns.start)
        elif own is not None and own.shape[1] == 1 < width:
            columns = one_hot_columns(graph._origin.vocabulary.edge_labels, width)
            if columns and (hot := one_hot(own[:, 0], columns)) is not None:
                arrays[EDGE_FEATURES] = frozen(hot)


def _is_code_of(x: Any, labels: Array) -> bool:
    hot = None if is_sparse(x) else one_hot(labels, range(x.shape[1]))
    return hot is not None and np.array_equal(hot, x)


def _shapes(arrays: dict[str, Any]) -> dict[str, Any]:
    return {name: arrays[name].shape for name in (FEATURES, EDGE_FEATURES) if name in arrays}


def _cast(values: Any, types: Sequence[Type]) -> Any:
    """Floats may get another precision. Any other number must stay what it is."""
    wanted = [each for each in types if each.dtype and each.shape == values.shape[1:]]
    if not wanted or values.dtype.kind not in "biuf":
        return values
    dtype, sparse = np.dtype(str(wanted[0].dtype)), wanted[0].sparse
    if dtype == values.dtype and sparse == is_sparse(values):
        return values
    # A flag is no number, unless among features.
    kinds = {each.kind for each in wanted}
    if (values.dtype.kind == "b") != (dtype.kind == "b") and values.ndim == 1 and len(kinds) < 2:
        return values
    with np.errstate(invalid="ignore", over="ignore"):
        cast = values.astype(dtype)
    before, after = (each.data if is_sparse(each) else each for each in (values, cast))
    if not (dtype.kind == values.dtype.kind == "f" or np.array_equal(before, after)):
        return values
    return as_csr(cast) if sparse and values.ndim == 2 else frozen(dense(cast))
