"""A folder with one network: a file of edges, a table of nodes or classes, and one of features.

A folder or an archive is one network if it has one file of edges, beside features, classes or both.
Words in the files' names tell them apart:

| file | its name has | or else it is |
|---|---|---|
| Edges | `edges`, `links` or `adj` | |
| Classes | `target`, `label` or `class` | |
| Features | `features` or `embeddings` | The only other `.json`, `.npy`, `.npz` or `.mtx` |
| A node table | `node` | The only other table beside features |

In the file of classes, they are the only column of data, or the column with such a name. For any
other column give `node_y=`.
"""

import os
import re
from pathlib import PurePath

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.formats import TABLES, as_table, binary_format, read_file
from graphcert._readers.reading import Reading
from graphcert._readers.tables.edge_header import named_ends
from graphcert._readers.tables.edge_lists import GRAPH_NAMES
from graphcert._readers.tables.table import TOP, folded
from graphcert._wording import option, some

# By the words of a file's name. The first that fits counts.
_ROLES = {
    role: re.compile(rf"\b({words})\b")
    for role, words in {
        "edge data": r"edges? (feat|attr|label|weight|type|class)\w*",
        "edges": r"edges?|edgelist|links?|adj|adjacency",
        "classes": r"targets?|labels?|class|classes|^y$",
        "features": r"(node)?feat(ure)?s?|embeddings?|^x$|^attr(ibute)?s?",
        "nodes": r"nodes?|nodelist|vertices",
    }.items()
}
_FEATURE_FILES = (".json", ".npy", ".npz", ".mtx")


def read_network(files: list[File], where: str, reading: Reading) -> list[Draft] | None:
    """None unless their names tell that the others describe the nodes of one file of edges."""
    roles: dict[str | None, list[File]] = {role: [] for role in (*_ROLES, None)}
    for file in files:
        roles[_role(file.stem)].append(file)
    if len(roles["edges"]) != 1 or len({file.path.parent for file in files}) > 1:
        return None
    tables = [file for file in (*roles["classes"], *roles["nodes"]) if _is_table(file)]
    features, unnamed = roles["features"], roles[None]
    if len(unnamed) == 1 and _is_table(unnamed[0]) and not tables:
        tables = unnamed if features or reading.node_y or reading.features is not None else []
    elif len(unnamed) == 1 and unnamed[0].suffix in _FEATURE_FILES and tables and not features:
        features = unnamed
    (edges,) = roles["edges"]
    if not (features or (len(files) == 2 and tables and _describes_nodes(tables[0], edges))):
        return None
    taken = [edges, *_take("features", features, where, reading)]
    taken += _take("nodes", tables, where, reading)
    given = reading.nodes.path if isinstance(reading.nodes, File) else reading.nodes
    if isinstance(given, str | os.PathLike):
        reading.nodes_hold_classes = _role(PurePath(given).stem) == "classes"
    if skipped := [file.path for file in files if file not in taken]:
        reading.warn(f"Skipped files that are not read: {some(skipped)}.")
    if len(drafts := read_file(edges)) == 1:
        drafts[0].name = drafts[0].name or edges.stem
    return drafts


def _role(stem: str) -> str | None:
    name = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", stem)).lower()
    return next((role for role, words in _ROLES.items() if words.search(name)), None)


def _is_table(file: File) -> bool:
    kind = binary_format(file)
    return file.suffix in TABLES or bool(kind and kind.table)


def _describes_nodes(table: File, edges: File) -> bool:
    """Or else it has the labels of graphs."""
    reading = table.reading
    of_graphs = reading.label_column or reading.targets or "graph" in reading.columns
    if of_graphs or not _is_table(edges):
        return False
    top = as_table(edges, "edges").text()[:2000]
    cells = [*re.split(r"[\n\t,;|]", top), *top.split()]
    has_graphs = not set(map(folded, cells)).isdisjoint(GRAPH_NAMES)
    rows = as_table(table, "nodes").text().strip().split("\n", TOP)[:TOP]
    lists_edges = any(named_ends(tuple(re.split(r"[\t,;|]", row))) for row in rows)
    return len(rows) > 2 and not (has_graphs or lists_edges)


def _take(role: str, found: list[File], where: str, reading: Reading) -> list[File]:
    if getattr(reading, role) is not None:
        return []
    if len(found) > 1:
        raise GraphCertError(
            f"{where} has several files of {role}: {some(file.path for file in found)}. Choose "
            f"one with {option(role)}."
        )
    for file in found:
        setattr(reading, role, file)
        reading.note(f"Took the {role} from {file.path}.")
    return found
