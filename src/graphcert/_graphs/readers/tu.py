"""The TU format: NAME_A.txt, NAME_graph_indicator.txt, and optional labels and attributes."""

import io
from typing import Any

import numpy as np
import pandas as pd

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.edges import distinct
from graphcert._graphs.graph import Graph
from graphcert._graphs.readers.files import Files
from graphcert._types import Array


def read_tu(files: Files, source: str, *, directed: bool) -> Dataset:
    found = [path for path in files if path.name.endswith("_A.txt")]
    if len(found) != 1:
        raise GraphCertError(
            f"{source} holds {len(found)} files named NAME_A.txt. Give exactly one TU data set."
        )
    name = found[0].name.removesuffix("_A.txt")

    def table(part: str, rows: int | None = None, kinds: str = "iuf") -> Array | None:
        path = found[0].with_name(f"{name}_{part}.txt")
        return _table(files[path](), path.name, rows, kinds) if path in files else None

    indicator, arcs = table("graph_indicator", kinds="iu"), table("A", kinds="iu")
    if indicator is None or arcs is None or indicator.shape[1] != 1 or not len(indicator):
        raise GraphCertError(f"{source} needs {name}_graph_indicator.txt, with a number per node.")
    if len(arcs) and arcs.shape[1] != 2:
        raise GraphCertError(f"{name}_A.txt has {arcs.shape[1]} columns. It needs two.")
    owner, arcs = indicator[:, 0].astype(np.int64) - 1, arcs.reshape(-1, 2).astype(np.int64) - 1
    _check(name, owner, arcs)
    count = int(owner.max()) + 1
    labels = table("graph_labels", count, "iufO")
    node_labels = table("node_labels", len(owner), "iufO")
    node_features = table("node_attributes", len(owner))
    edge_parts = [table("edge_labels", len(arcs)), table("edge_attributes", len(arcs))]
    edge_columns = [part for part in edge_parts if part is not None]
    edge_features = np.hstack(edge_columns) if edge_columns else None

    node_order = np.argsort(owner, kind="stable")
    node_starts = np.concatenate([[0], np.cumsum(np.bincount(owner))])
    position = np.empty_like(owner)
    position[node_order] = np.arange(len(owner)) - node_starts[owner[node_order]]
    rows = distinct(arcs, len(owner), directed)
    rows = rows[np.argsort(owner[arcs[rows, 0]], kind="stable")]
    edge_starts = np.searchsorted(owner[arcs[rows, 0]], np.arange(count + 1))

    def graph(i: int) -> Graph:
        nodes = node_order[node_starts[i] : node_starts[i + 1]]
        edges = rows[edge_starts[i] : edge_starts[i + 1]]
        columns = [] if node_labels is None else list(node_labels[nodes].T)
        return Graph(
            len(nodes),
            position[arcs[edges]],
            directed=directed,
            y=None if labels is None else labels[i, 0],
            name=f"{name}-{i + 1}",
            node_labels=columns[0] if columns else None,
            node_attrs={f"label_{k}": values for k, values in enumerate(columns) if k},
            node_features=None if node_features is None else node_features[nodes],
            edge_features=None if edge_features is None else edge_features[edges],
        )

    notes = []
    if len(rows) < len(arcs):
        notes.append(f"Merged {len(arcs):,} edge rows into {len(rows):,} edges.")
    if labels is not None and labels.shape[1] > 1:
        notes.append(f"Took the first of {labels.shape[1]} graph label columns.")
    return Dataset([graph(i) for i in range(count)], name=name, notes=notes)


def _table(content: bytes, name: str, rows: int | None, kinds: str) -> Array:
    values: Any = np.empty((0, 1), np.int64)
    if content.strip():
        try:
            frame = pd.read_csv(io.BytesIO(content), header=None, skipinitialspace=True)
        except ValueError as error:
            raise GraphCertError(f"{name} is not a table of numbers: {error}".strip()) from error
        values = frame.to_numpy()
        if values.dtype.kind not in kinds or frame.isna().any(axis=None):
            numbers = frame.apply(pd.to_numeric, errors="coerce")
            wrong = numbers.isna() | (numbers % 1 != 0) if "f" not in kinds else numbers.isna()
            line = int(wrong.any(axis=1).argmax()) + 1
            raise GraphCertError(f"{name}, line {line}: a value is missing or is the wrong kind.")
    if rows is not None and len(values) != rows:
        raise GraphCertError(f"{name} has {len(values):,} rows; the other files call for {rows:,}.")
    return np.asarray(values)


def _check(name: str, owner: Array, arcs: Array) -> None:
    def refuse(wrong: Any, part: str, cause: str) -> None:
        if wrong.any():
            raise GraphCertError(f"{name}_{part}.txt, line {int(wrong.argmax()) + 1}: {cause}.")

    refuse((owner < 0) | (owner >= len(owner)), "graph_indicator", "graphs are numbered 1, 2, ...")
    outside = ((arcs < 0) | (arcs >= len(owner))).any(axis=1)
    refuse(outside, "A", f"nodes are numbered from 1 to {len(owner):,}")
    refuse(owner[arcs[:, 0]] != owner[arcs[:, 1]], "A", "this edge joins two different graphs")
