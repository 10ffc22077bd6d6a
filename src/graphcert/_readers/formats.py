"""Which format a file is in, by the user's word, its extension or its content."""

import re

from graphcert._errors import GraphCertError
from graphcert._readers import edge_lists, gin, matrices, matrix_text, molecules
from graphcert._readers.drafts import Draft
from graphcert._readers.edge_header import edge_header
from graphcert._readers.files import File
from graphcert._readers.gml import read_gml
from graphcert._readers.graph6 import read_graph6
from graphcert._readers.node_link import read_json
from graphcert._readers.reading import option
from graphcert._readers.tables import Table
from graphcert._readers.xml_graphs import read_xml

EXTENSIONS = {
    "edges": (".edges", ".edgelist", ".edge", ".el", ".ncol"),
    "matrix": (".adj", ".matrix"),
    "graphml": (".graphml",),
    "gexf": (".gexf",),
    "gml": (".gml",),
    "json": (".json", ".jsonl", ".ndjson"),
    "mtx": (".mtx", ".mm"),
    "graph6": (".g6", ".graph6", ".s6", ".sparse6", ".d6"),
    "npy": (".npy",),
    "npz": (".npz",),
    "smiles": (".smi", ".smiles", ".ism"),
    "sdf": (".sdf", ".sd", ".mol"),
    "gin": (),
    "tu": (),
    "ogb": (),
}
TABLES = (".csv", ".tsv", ".txt", ".tab", ".dat")
BY_EXTENSION = {suffix: name for name, suffixes in EXTENSIONS.items() for suffix in suffixes}

_SIGNS = {
    "graphml": r"\A\s*<(\?xml|graphml|gexf|!--|!doctype)",
    "json": r'\A\s*(\[\s*)?\{\s*"',
    "mtx": r"\A\s*%+\s*matrixmarket",
    "gml": r"^\s*graph\s*\[",
    "graph6": r"\A>>(graph|sparse|digraph)6<<",
    "sdf": r"^[ \d]{6}.* V[23]000\s*$",
}
_FOREIGN_SIGNS = r"^(\*vertices\s+\d|p\s+(edge|col|sp)\s+\d|nodedef>|(strict )?(di)?graph\b.*\{)"
_FOREIGN = {
    "is a pickle, which could run code. Load it in Python, and pass the graphs to load": (
        *(".pkl", ".pickle", ".gpickle", ".pt", ".pth", ".joblib"),
    ),
    "is a spreadsheet. Save it as CSV": (".xlsx", ".xls", ".ods"),
    "is in a format that is not read. Export it as GraphML, an edge list or .npy": (
        *(".mat", ".h5", ".parquet", ".dot", ".gv", ".net", ".adjlist", ".sif", ".lgl", ".gxl"),
        *(".metis", ".tgf", ".rar", ".7z"),
    ),
}


def refuse_foreign(file: File) -> None:
    for cause, suffixes in _FOREIGN.items():
        if file.suffix in suffixes:
            raise GraphCertError(f"{file.where} {cause}.")


def read_file(file: File) -> list[Draft]:
    reading, where = file.reading, file.where
    kind = reading.format or BY_EXTENSION.get(file.suffix)
    if kind is None:
        refuse_foreign(file)
    if kind == "npy":
        return matrices.from_array(matrices.read_array(file), where, reading)
    if kind == "npz":
        return matrices.read_npz(file)
    text = file.text()
    if not text.strip():
        raise GraphCertError(f"{where} is empty. Check that it is the right file.")
    head = text[:2000]
    kind = kind or next((k for k, s in _SIGNS.items() if re.search(s, head, re.I | re.M)), None)
    match kind:
        case "graphml" | "gexf":
            return read_xml(text, where, reading)
        case "gml":
            return read_gml(text, where, reading)
        case "json":
            return read_json(text, where, reading)
        case "mtx":
            return matrix_text.read_matrix_market(file, text)
        case "graph6":
            return read_graph6(text, where)
        case "sdf":
            return molecules.read_sdf(text, where, reading)
    if kind is None and re.search(_FOREIGN_SIGNS, head, re.I | re.M):
        raise GraphCertError(f"{where} is Pajek, DIMACS, GDF or DOT. Export it as GraphML.")
    table = Table.parse(edge_lists.without_dictionaries(text), where, reading, reading.separator)
    if not table.rows:
        raise GraphCertError(f"{where} has no rows. Check that it is the right file.")
    readers = {
        "edges": edge_lists.read_edges,
        "matrix": matrix_text.read_matrix,
        "smiles": molecules.read_smiles,
        "gin": gin.read_gin,
    }
    return readers[kind or _kind_of(table)](table)


def _kind_of(table: Table) -> str:
    columns = table.reading.columns
    if "smiles" in columns:
        return "smiles"
    if "source" in columns or edge_header(table) is not None:
        return "edges"
    if molecules.smiles_header(table) is not None:
        return "smiles"
    if (column := molecules.column_like_smiles(table)) is not None:
        raise GraphCertError(
            f"{table.where} seems to hold molecules, but no column is named SMILES. Give "
            f"{option('columns', {'smiles': column + 1})}, or else {option('format', 'edges')}."
        )
    if gin.is_gin(table):
        return "gin"
    return "matrix" if matrix_text.is_matrix(table) else "edges"
