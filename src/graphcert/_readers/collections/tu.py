"""TU sets.

Give a folder or an archive with `NAME_A.txt` and `NAME_graph_indicator.txt`, or a name such as
`MUTAG` to [download](#downloads). The optional labels and attributes are read too. Graph attributes
become [targets](#targets).

Further columns of node labels become the attributes `label_1`, `label_2` and so on.
`columns={"node_label": 2}` takes one column alone, such as the first of labels that change over
time.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Vocabulary
from graphcert._graphs.targets import EVERY_TARGET, numbered
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.formats import FORMATS, CollectionFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import labels_in, node_data_in
from graphcert._readers.tables.number_files import Numbers, check_rows, rows_for
from graphcert._readers.tables.table import Table
from graphcert._types import Array, Label
from graphcert._wording import option, some

_EDGES, _OWNERS = "_a.txt", "_graph_indicator.txt"
_MOST_COLUMNS = 100_000
_RESTART = (
    "The node ids seem to start again in each graph. Number the nodes on through the whole set, "
    "as the lines of the graph indicator do."
)
_Read = Callable[[Table, int], list[Label]]


def tu_names(files: Sequence[File]) -> list[str]:
    """The path up to the last part, for each TU set among the files."""
    paths = [str(file.unpacked) for file in files]
    return [path[: -len(_OWNERS)] for path in paths if path.lower().endswith(_OWNERS)] or [
        path[: -len(_EDGES)] for path in paths if path.endswith("_A.txt") and len(paths) < 6
    ]


def is_part(file: File, beside: Path) -> bool:
    return file.unpacked.name.lower().endswith(_EDGES) and any(
        other.name.lower().startswith(f"{file.stem[:-2].lower()}_graph_indicator")
        for other in beside.iterdir()
    )


def read_tu(files: Sequence[File], prefix: str, reading: Reading) -> tuple[list[Draft], str]:
    name, start = prefix.rpartition("/")[2], f"{prefix.lower()}_"
    parts = {
        file.stem.lower()[len(name) + 1 :]: file
        for file in files
        if str(file.path).lower().startswith(start) and file.suffix == ".txt"
    }
    for part in ("A", "graph_indicator"):
        if part.lower() not in parts:
            raise GraphCertError(f"This TU data set lacks {prefix}_{part}.txt. Add that file.")
    owner, arcs = _structure(parts.pop("graph_indicator"), parts.pop("a"))
    count = int(owner.max()) + 1

    def numbers(part: str, rows: int) -> Array | None:
        return rows_for(parts.pop(part), rows) if part in parts else None

    label_file = parts.pop("graph_labels", None)
    labels = _graph_labels(label_file, count, reading)
    targets = _graph_attributes(parts.pop("graph_attributes", None), count, reading)
    if label_file is not None and reading.targets is not None and reading.labels is None:
        targets = _named("label", _labels(label_file, count)) | targets
    node_labels = _node_labels(parts.pop("node_labels", None), len(owner))
    node_features = numbers("node_attributes", len(owner))
    edge_parts = [numbers("edge_labels", len(arcs)), numbers("edge_attributes", len(arcs))]
    edge_columns = [part for part in edge_parts if part is not None]
    edge_features = np.hstack(edge_columns) if edge_columns else None
    if unread := sorted(file.path.name for part, file in parts.items() if "readme" not in part):
        reading.note(f"Ignored {some(unread)}.")

    node_order = np.argsort(owner, kind="stable")
    node_starts = np.concatenate([[0], np.cumsum(np.bincount(owner))])
    position = np.empty_like(owner)
    position[node_order] = np.arange(len(owner)) - node_starts[owner[node_order]]
    rows = np.argsort(owner[arcs[:, 0]], kind="stable")
    edge_starts = np.searchsorted(owner[arcs[rows, 0]], np.arange(count + 1))
    edges = position[arcs[rows]]

    def draft(i: int) -> Draft:
        nodes = node_order[node_starts[i] : node_starts[i + 1]]
        span = slice(edge_starts[i], edge_starts[i + 1])
        return Draft(
            len(nodes),
            edges[span],
            y=labels[i],
            name=f"{name}-{i + 1}",
            node_labels=node_labels[0][nodes] if node_labels else None,
            node_attrs={f"label_{k}": column[nodes] for k, column in enumerate(node_labels) if k},
            node_features=None if node_features is None else node_features[nodes],
            edge_features=None if edge_features is None else edge_features[rows[span]],
            targets={key: values[i] for key, values in targets.items()},
        )

    vocabulary = _vocabulary(node_labels, *edge_parts)
    return [draft(i).with_vocabulary(vocabulary) for i in range(count)], name


def _vocabulary(nodes: list[Array], edges: Array | None, attributes: Array | None) -> Vocabulary:
    of_nodes = _columns(nodes[0]) if len(nodes) == 1 else None
    if edges is None or edges.shape[1] != 1 or attributes is not None:
        return Vocabulary(of_nodes)
    of_edges = _columns(edges)
    listed = of_edges and tuple((float(label),) for label in of_edges)
    return Vocabulary(of_nodes, of_edges, listed or None)


def _columns(labels: Array) -> range | None:
    """PyG starts at the smallest label of the data set, and leaves no number out."""
    if labels.dtype.kind not in "if" or not labels.size or not np.isfinite(labels).all():
        return None
    least, most = int(labels.min()), int(labels.max())
    return None if (labels % 1).any() or most - least >= _MOST_COLUMNS else range(least, most + 1)


def _structure(indicator: File, edges: File) -> tuple[Array, Array]:
    """The graph of each node, and the edges, counted from 0."""
    owners, arcs = Numbers.of(indicator, whole=True), Numbers.of(edges, whole=True)
    if owners.values.shape[1] != 1 or not len(owners.values):
        raise GraphCertError(f"{indicator.where} must hold one graph number per node.")
    owner, pairs = owners.values[:, 0] - 1, arcs.edges() - 1
    owners.refuse((owner < 0) | (owner >= len(owner)), "graphs are numbered 1, 2, ...")
    check_limit("graphs", int(owner.max()) + 1, indicator.where)
    outside = ((pairs < 0) | (pairs >= len(owner))).any(axis=1)
    arcs.refuse(outside, f"nodes are numbered from 1 to {len(owner):,}.")
    crossing = owner[pairs[:, 0]] != owner[pairs[:, 1]]
    restart = owner.any() and len(pairs) and pairs.max() < np.bincount(owner).max()
    cause = "this edge joins two different graphs."
    arcs.refuse(crossing, f"{cause} {_RESTART}" if restart else cause)
    if restart and not owner[pairs].any():
        doubt = f"{edges.where}: all edges fell to the first graph. {_RESTART}"
        # The other graphs may just have no edges, but then the first would not repeat its own.
        apart = pairs[pairs[:, 0] != pairs[:, 1]]
        if len(np.unique(apart, axis=0)) < len(apart):
            raise GraphCertError(doubt)
        edges.reading.warn(doubt)
    return owner, pairs


def _labels(file: File, count: int, read: _Read = labels_in) -> list[Array]:
    """The columns of a label file. They are integers as a rule, but text is accepted."""
    text = file.text()
    try:
        columns = list(Numbers(text, file.where, file.reading, whole=True).values.T)
    except GraphCertError:
        table = Table.parse(text, file.where, file.reading, file.reading.separator)
        if _changes_over_time(table):
            raise GraphCertError(
                f"{file.where}: the node labels change over time, since its rows are pairs of a "
                "time and a label. To take each node's first label, give "
                f"{option('columns', {'node_label': 2})}."
            ) from None
        columns = [_column(table, column, read) for column in range(table.width)]
    check_rows(file, len(columns[0]) if columns else 0, count)
    return columns


def _column(table: Table, column: int, read: _Read) -> Array:
    table.filled(column)
    return np.array(read(table, column))


def _changes_over_time(table: Table) -> bool:
    widths = set(map(len, table.rows))
    in_pairs = len(widths) > 1 and not any(width % 2 for width in widths)
    return in_pairs and "node_labels" in table.where.lower()


def _node_labels(file: File | None, count: int) -> list[Array]:
    if file is None:
        return []
    reading = file.reading
    if "node_label" not in reading.columns:
        return _labels(file, count, node_data_in)
    table = Table.parse(file.text(), file.where, reading, reading.separator)
    check_rows(file, len(table.rows), count)
    return [_column(table, table.find("node_label") or 0, node_data_in)]


def _graph_labels(file: File | None, count: int, reading: Reading) -> list[Label]:
    if file is None or reading.labels is not None:
        return [None] * count
    columns, chosen = _labels(file, count), reading.label_column
    if chosen is None and len(columns) > 1:
        if reading.targets is not None:
            return [None] * count
        raise GraphCertError(
            f"{file.where} has {len(columns)} columns of labels. Choose one by its number with "
            f"{option('label_column')}, or take them all with {EVERY_TARGET}."
        )
    if chosen is not None and str(chosen) not in map(str, range(1, len(columns) + 1)):
        raise GraphCertError(f"{file.where} has label columns 1 to {len(columns)}. Choose one.")
    reading.used.add("label_column")
    return list(columns[int(chosen or 1) - 1].tolist())


def _graph_attributes(file: File | None, count: int, reading: Reading) -> dict[str, list[Label]]:
    if file is None:
        return {}
    values = Numbers.of(file).values
    if len(values) != count and reading.targets is None:
        reading.warn(f"Ignored the graph attributes: {len(values):,} rows for {count:,} graphs.")
        return {}
    check_rows(file, len(values), count)
    targets = _named("attribute", list(values.T))
    if reading.targets is None:
        reading.note(f"Took the graph attributes for targets: {some(targets)}.")
    return targets


def _named(stem: str, columns: list[Array]) -> dict[str, list[Label]]:
    return dict(zip(numbered(stem, len(columns)), (c.tolist() for c in columns), strict=True))


FORMATS.add("tu", CollectionFormat(read_tu, tu_names, "NAME_A.txt", is_part=is_part, rank=140))
