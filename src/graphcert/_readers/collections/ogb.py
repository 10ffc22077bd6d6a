"""OGB sets.

Give a folder or an archive of the Open Graph Benchmark, with `raw/num-node-list.csv.gz`.
`raw/data.npz` is read too, and is directed unless each edge is listed both ways. Heterogeneous sets
are refused.

The splits are `train`, `valid` and `test`. `split_dict.pt` is a pickle, so write its parts beside
it as `train.csv` and so on. In sets of molecules, the node label is the element.

A set with `raw/node-label.csv.gz` is one graph with classes of nodes, and its splits are in
`graph.node_splits`. Several columns of classes are refused, unless `node_y=` gives the number of
one. Files such as `node_year.csv.gz` become node attributes.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.molecules.features import (
    ELEMENTS,
    OGB_ATOM_COLUMNS,
    OGB_BOND_COLUMNS,
    OGB_BONDS,
)
from graphcert._graphs.targets import numbered
from graphcert._readers.collections.ogb_parts import (
    is_array,
    is_packed_set,
    numbers_in,
    parts_of,
    rows_in,
    text_of,
)
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.formats import FORMATS, CollectionFormat
from graphcert._readers.graph_files.molecules import describe_atoms
from graphcert._readers.limits import check_limit
from graphcert._readers.node_classes import numbered_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import GraphSheet, label_column, labels_in
from graphcert._readers.tables.number_files import Numbers, check_rows
from graphcert._readers.tables.table import Table
from graphcert._types import Array, Label
from graphcert._wording import option, some

_HETEROGENEOUS = ("num-node-dict.csv", "num_nodes_dict.npz")
_READ = ("edge", "edge-feat", "node-feat", "num-node-list", "num-edge-list")


def ogb_folders(files: Sequence[File]) -> list[str]:
    """The raw/ folder of each OGB set among the files."""
    counts = ("num-node-list.csv", *_HETEROGENEOUS)
    found = (f for f in files if f.unpacked.name.lower() in counts or is_packed_set(f))
    return list(dict.fromkeys(str(file.path.parent) for file in found))


def is_part(file: File, beside: Path) -> bool:
    return is_packed_set(file) or (file.stem == "edge" and any(beside.glob("num-node-list.csv*")))


def read_ogb(files: Sequence[File], folder: str, reading: Reading) -> tuple[list[Draft], str]:
    raw = PurePosixPath(folder)
    inside = [file for file in files if file.path.parent == raw]
    for file in inside:
        if file.unpacked.name.lower() in _HETEROGENEOUS:
            raise GraphCertError(
                f"{file.where} belongs to a heterogeneous OGB set, and several types of node or "
                "edge are not read. Build a Graph of one type in Python."
            )
    parts = parts_of(inside)
    for part in ("edge", "num-node-list", "num-edge-list"):
        if part not in parts:
            raise GraphCertError(
                f"This OGB data set lacks {raw / part}.csv.gz, or its array in data.npz. Add it."
            )
    # OGB takes arrays of edges as they are, so an undirected set has both directions there.
    as_stored = is_array(parts["edge"])
    nodes = _counts(parts["num-node-list"], "nodes in one graph")
    counts = _counts(parts["num-edge-list"], "edges")
    check_rows(parts["num-edge-list"], len(counts), len(nodes))
    listed = numbers_in(parts["edge"], whole=True)
    check_rows(parts["edge"], len(listed.values), int(counts.sum()))
    edges = listed.edges()
    outside = (edges < 0) | (edges >= np.repeat(nodes, counts)[:, None])
    listed.refuse(outside.any(axis=1), "this edge names a node that its graph does not have.")
    features = rows_in(parts["node-feat"], int(nodes.sum())) if "node-feat" in parts else None
    bonds = rows_in(parts["edge-feat"], len(edges)) if "edge-feat" in parts else None
    splits = _split_files(files, raw.parent / "split", reading)
    if "node-label" in parts and len(nodes) == 1:
        draft = Draft(int(nodes[0]), edges, node_features=features, edge_features=bonds)
        draft.from_matrix = as_stored
        _describe_nodes(draft, parts, reading)
        draft.node_splits = _splits(splits, draft.num_nodes, "node")
        return [draft], raw.parent.name
    if "node-label" in parts:
        reading.note(f"Ignored {parts['node-label'].path}, since the set has several graphs.")
    # Such as the depths in ogbg-code2's trees, which would show a model the edges.
    _note_ignored(parts, ("graph-label", "node-label"), reading)
    mapping = next((f for f in files if f.unpacked == raw.parent / "mapping/mol.csv"), None)
    molecules = _molecule_table(mapping, len(nodes), reading)
    tasks = _task_table(parts.get("graph-label"), mapping, len(nodes), reading)
    labels = [None] * len(nodes) if tasks is None else _labels(tasks)
    sheets = [] if tasks is None else [GraphSheet(tasks, range(tasks.width))]
    if molecules is not None:
        own = [c for c, name in enumerate(molecules.names) if not tasks or name not in tasks.names]
        sheets.append(GraphSheet(molecules, (), own))
    # Of OGB's sets only the syntax trees of ogbg-code2 are directed.
    directed = True if "node_is_attributed" in parts else None
    molecular = _holds_atoms(features, bonds, mapping, parts["edge"].where)
    if molecular and not reading.bond_derived:
        reading.note(
            "Left out the atom features, which derive from the bonds. "
            f"{option('bond_derived', True)} keeps them, and makes certificates anchored."
        )
    drafts: list[Draft] = []
    for y, own_nodes, own_edges in zip(labels, _spans(nodes), _spans(counts), strict=True):
        draft = Draft(own_nodes.stop - own_nodes.start, edges[own_edges], directed, y)
        draft.from_matrix = as_stored and directed is None
        draft.edge_features = None if bonds is None else bonds[own_edges]
        if features is not None and molecular:
            atoms = features[own_nodes]
            draft.node_labels = ELEMENTS[(atoms[:, 0] + 1) % len(ELEMENTS)]
            draft.mark(Derived.EDGE_DATA)
            if bonds is not None and bonds.shape[1] == OGB_BOND_COLUMNS:
                draft.with_vocabulary(OGB_BONDS)
            describe_atoms(draft, atoms, reading)
        elif features is not None:
            draft.node_features = features[own_nodes]
        draft.sheets = tuple((sheet, len(drafts)) for sheet in sheets)
        drafts.append(draft)
    for name, rows in _splits(splits, len(drafts), "graph").items():
        for row in rows.tolist():
            drafts[row].split = name
    return drafts, raw.parent.name


def _note_ignored(parts: dict[str, File], read: Sequence[str], reading: Reading) -> None:
    if ignored := [file.path for name, file in parts.items() if name not in (*_READ, *read)]:
        reading.note(f"Ignored {some(ignored)}.")


def _holds_atoms(
    features: Array | None, bonds: Array | None, mapping: File | None, where: str
) -> bool:
    if features is None or features.shape[1] != OGB_ATOM_COLUMNS or features.dtype.kind != "i":
        return False
    if not ((features[:, 0] >= 0) & (features[:, 0] < len(ELEMENTS))).all():
        return False
    if mapping is not None or "mol" in PurePosixPath(where).parent.parent.name.lower():
        return True
    if bonds is not None and not len(bonds):
        raise GraphCertError(
            f"{where} is empty, and only bonds would tell whether the nodes are atoms. Add "
            "mapping/mol.csv.gz if they are, and else remove edge-feat.csv.gz."
        )
    return bonds is not None and bonds.shape[1] == OGB_BOND_COLUMNS


def _counts(file: File, what: str) -> Array:
    counts = numbers_in(file, whole=True)
    wrong = (counts.values[:, 0] < 0) | (counts.values.shape[1] > 1)
    counts.refuse(wrong, "a row must hold one count.")
    check_limit(what, int(counts.values.max(initial=0)), file.where)
    check_limit("graphs", len(counts.values), file.where)
    return counts.values[:, 0]


def _spans(counts: Array) -> list[slice]:
    return [slice(*ends) for ends in pairwise([0, *np.cumsum(counts).tolist()])]


def _molecule_table(file: File | None, count: int, reading: Reading) -> Table | None:
    """mapping/mol.csv, which has the SMILES. The graphs do not depend on it."""
    if file is None:
        return None
    with suppress(GraphCertError):
        table = Table.parse(file.text(), file.where, reading, ",")
        if len(table.rows) == count + 1:
            return table.headed(0)
    reading.note(f"Ignored the rows of {file.path}, which do not fit the graphs.")
    return None


def _task_table(
    file: File | None, mapping: File | None, count: int, reading: Reading
) -> Table | None:
    if file is None or reading.labels is not None:
        return None
    lines = text_of(file).removesuffix("\n").split("\n")
    if len(lines) != count:  # Otherwise an empty row is a missing label.
        lines = [line for line in lines if line.strip()]
    check_rows(file, len(lines), count)
    mark = ";" if lines and ";" in lines[0] else ","
    rows = [tuple(cell.strip(' \t"') for cell in line.split(mark)) for line in lines]
    table = Table(file.where, reading, rows, list(range(1, count + 1)))
    tasks = mapping.text().partition("\n")[0] if mapping and table.width else ""
    names = next(iter(Table.parse(tasks, file.where, reading, ",").rows), ())
    if len(names) >= table.width:
        table.names = names[: table.width]
    elif table.width:
        table.names = numbered("y", table.width)
    return table


def _labels(table: Table) -> list[Label]:
    if table.width <= 1 and table.reading.label_column is None:
        return labels_in(table, 0)
    column = label_column(table, range(table.width))
    return [None] * len(table.rows) if column is None else labels_in(table, column)


def _split_files(files: Sequence[File], folder: PurePosixPath, reading: Reading) -> list[File]:
    listed = [file for file in files if file.path.parent.parent == folder]
    found = [file for file in listed if file.suffix == ".csv"]
    if pickles := [file.path for file in listed if file.suffix == ".pt"]:
        (reading.note if found else reading.warn)(
            f"Ignored {some(pickles)}: a pickle could run code. If you trust it, load it in "
            "Python, and write each part beside it with a number on each line, as in "
            "np.savetxt('train.csv', split['train'], '%d')."
        )
    if others := [file.path for file in listed if file.suffix not in (".csv", ".pt")]:
        reading.note(f"Ignored {some(others)}.")
    schemes = sorted({file.path.parent.name for file in found})
    if len(schemes) > 1:
        reading.note(f"Took the split {schemes[0]}, and ignored {', '.join(schemes[1:])}.")
    return [file for file in found if file.path.parent.name == schemes[0]]


def _splits(files: list[File], count: int, item: str) -> dict[str, Array]:
    """The positions in each part, with the test part last."""
    parts, taken = {}, np.zeros(count, bool)
    for file in sorted(files, key=lambda file: file.stem.lower() == "test"):
        listed = Numbers.of(file, whole=True)
        rows = listed.values[:, 0]
        if item == "node" and listed.values.shape[1] > 1:
            raise listed.error(0, "a row must hold one node number. Remove the other columns.")
        first = np.unique(rows, return_index=True)[1]
        first = first[(rows[first] >= 0) & (rows[first] < count)]
        wrong = np.ones(len(rows), bool)
        wrong[first] = taken[rows[first]]
        cause = "does not exist, or is listed twice. Correct or delete that row."
        if wrong.any():
            raise listed.error(int(wrong.argmax()), f"{item} {rows[wrong][0]} {cause}")
        taken[rows] = True
        parts[file.stem.lower()] = rows
    return parts


_NEEDS = "raw/num-node-list.csv.gz"
FORMATS.add("ogb", CollectionFormat(read_ogb, ogb_folders, _NEEDS, is_part=is_part, rank=150))


_EMPTY_ROW = re.compile(r'^[ \t]*("")?[ \t]*$', re.M)


def _describe_nodes(draft: Draft, parts: dict[str, File], reading: Reading) -> None:
    """`parts` are the files of raw/. Those like node_year.csv.gz are attributes."""
    draft.node_y = _node_classes(parts["node-label"], draft.num_nodes, reading)
    for name, file in parts.items():
        if name.startswith("node_") and name != file.path.name:
            values = rows_in(file, draft.num_nodes)
            draft.node_attrs[name] = values[:, 0] if values.shape[1] == 1 else values
    _note_ignored(parts, ("node-label", *draft.node_attrs), reading)
    if reading.directed is None and not draft.from_matrix:
        reading.note(
            "OGB's files do not say whether edges are directed, so they are not. "
            f"{option('directed', True)} keeps their directions."
        )


def _node_classes(file: File, count: int, reading: Reading) -> Array | None:
    text = text_of(file).removesuffix("\n")
    if text.count("\n") + 1 == count:  # Then an empty row is an unknown class.
        text = _EMPTY_ROW.sub("nan", text)
    values = Numbers(text, file.where, reading).values
    check_rows(file, len(values), count)
    width, chosen = values.shape[1], reading.node_y
    if chosen is None and width == 1:
        return numbered_classes(values[:, 0], reading)
    if chosen is not None and (reading.nodes is not None or not str(chosen).isdecimal()):
        reading.note(f"Ignored {file.path}, for {option('node_y', chosen)}.")
        return None
    if not 1 <= int(chosen or 0) <= width:
        columns = f"{width:,} columns" if width > 1 else f"{width} column"
        raise GraphCertError(
            f"{file.where} has {columns} of labels, and a node has one class. "
            f"Choose a column by its number, as with {option('node_y', 1)}."
        )
    reading.used.add("node_y")
    return numbered_classes(values[:, int(chosen or 0) - 1], reading)
