"""Pajek.

Edges, arcs, their lists and matrices are read, also of two modes. Relations are merged. The
vertices' names are the ids if they all differ. Partitions and vectors become node attributes. The
limit on nodes holds for the whole file.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.labels import column
from graphcert._readers.drafts import Draft, no_edges, strong_edges
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import from_dense, from_entries
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import node_data_in
from graphcert._readers.tables.table import Table
from graphcert._readers.tables.values import identifiers, numbers
from graphcert._types import Array
from graphcert._wording import option, quoted, refusal

_HEADING = re.compile(r'(?m)^[ \t]*"?\*([A-Za-z]+)(.*)')
_COUNT = re.compile(r'[0-9]{1,18}(?![^\s,;"])')
_MODES = re.compile(r'[0-9]+[\s,;"]+([0-9]{1,18})(?![^\s,;"])')
# The number of a relation, in front of an edge or after a heading.
_OWN_RELATION = re.compile(r'(?m)^[ \t]*"?([0-9]+)[ \t]*:"?[ \t,;]*')
_RELATION = re.compile(r":\s*([0-9]+)")
_LINKS = ("edges", "arcs", "edgeslist", "arcslist")
_NO_WEIGHT = re.compile(r"|(?!(?i:nan?|inf)$)[A-Za-z]{1,3}|\[.*")
_NODE_DATA = ("partition", "vector")
_IGNORED = ("cluster", "hierarchy", "permutation", "description", "vertices")


class _PajekSection(NamedTuple):
    kind: str
    # What follows the keyword.
    words: str
    line: int
    table: Table
    relations: set[str]

    def error(self, cause: str) -> GraphCertError:
        return refusal(self.table.where, self.line, cause)


# networkx's reader takes edges for arcs, merges namesakes and loses lists of arcs.
def read_pajek(text: str, where: str, reading: Reading) -> list[Draft]:
    networks: list[list[_PajekSection]] = []
    for section in _sections(re.sub(r"(?m)^[ \t]*%.*", "", text), where, reading):
        if section.kind == "network" or not networks:
            networks.append([])
        networks[-1].append(section)
    if not networks:
        raise GraphCertError(
            f"{where} has no line *Vertices. If it is no Pajek file, give {option('format')}."
        )
    # A short line may declare millions of vertices.
    counts = (
        _COUNT.match(next((s.words for s in own if s.kind == "vertices"), "")) for own in networks
    )
    check_limit("nodes in one graph", sum(int(count[0]) for count in counts if count), where)
    return [_network(sections, reading) for sections in networks]


def _sections(text: str, where: str, reading: Reading) -> Iterator[_PajekSection]:
    title, *parts = _HEADING.split(text)
    if title.strip() and parts:
        reading.note(f"Skipped the title {quoted(title.strip())}.")
    line = title.count("\n") + 1
    for kind, words, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        relations = set()
        if kind.lower() in _LINKS:
            relations = {*_RELATION.findall(words)[:1], *_OWN_RELATION.findall(body)}
            body = _OWN_RELATION.sub("", body)
        spaced = re.match(r"\s*[0-9]+ +[^\s,;]", body) is not None
        table = Table.parse(body, where, reading, reading.separator or (" " if spaced else None))
        table = replace(table, lines=[number + line - 1 for number in table.lines])
        yield _PajekSection(kind.lower(), words.strip(' \t,;"'), line, table, relations)
        line += body.count("\n")


def _network(sections: list[_PajekSection], reading: Reading) -> Draft:
    name = sections.pop(0).words if sections[0].kind == "network" and sections[1:] else None
    vertices, *rest = sections
    count = _COUNT.match(vertices.words)
    if vertices.kind != "vertices" or not count:
        raise vertices.error("a network starts with *Vertices and their number. Add that line.")
    size = int(count[0])
    links = [section for section in rest if section.kind in _LINKS]
    matrices = [section for section in rest if section.kind == "matrix"]
    if matrices and (matrices[1:] or any(section.table.rows for section in links)):
        raise matrices[0].error("a network has either one matrix, or edges and arcs. Keep one.")
    if len(relations := {each for section in links for each in section.relations}) > 1:
        reading.note(f"Merged the edges of {len(relations):,} relations.")
    first = _first_mode(vertices, size, reading)
    if matrices:
        draft = _from_matrix(matrices[0], size, first)
    else:
        draft = _from_links(links, size, reading)
    draft.name = name or None
    _name_nodes(draft, vertices.table)
    for before, section in zip(sections, rest, strict=False):
        if section.kind == "vertices" and before.kind in _NODE_DATA:
            if len(section.table.rows) != size or section.table.width > 1:
                raise section.error(f"{size:,} rows of one value should follow. Correct them.")
            key = before.words or before.kind
            if key in draft.node_attrs:
                key += f"_{len(draft.node_attrs)}"
            draft.node_attrs[key] = column(node_data_in(section.table, 0))
        elif section.kind == "vertices" and before.kind in (*_LINKS, "matrix", "vertices"):
            raise section.error("the vertices were given before. Start a graph with *Network.")
        elif section.kind not in (*_LINKS, "matrix", *_NODE_DATA, *_IGNORED):
            cause = f"*{section.kind} is no section of Pajek's, and may hold edges"
            raise section.error(f"{cause}. Correct its name, or delete it.")
        elif section.kind in _IGNORED or (section.kind in _NODE_DATA and section.table.rows):
            reading.warn(f"{section.error(f'ignored the section *{section.kind}.')}")
    return draft


def _node_numbers(table: Table, cells: list[str], rows: Array, size: int) -> Array:
    """From 0."""
    found = numbers(cells, None, lambda at, cause: table.error(rows[at], cause))
    if (wrong := ~((found >= 1) & (found <= size) & (found == np.floor(found)))).any():
        raise table.error(rows[wrong.argmax()], f"vertices are numbered from 1 to {size:,}.")
    return found.astype(np.int64) - 1


def _name_nodes(draft: Draft, table: Table) -> None:
    size = draft.num_nodes
    nodes = _node_numbers(table, table.cells(0), np.arange(len(table.rows)), size)
    names: dict[int, str] = {}
    for row, (node, name) in enumerate(zip(nodes.tolist(), table.cells(1), strict=True)):
        if names.setdefault(node, name) != name:
            raise table.error(row, "this vertex had another name before. Keep one.")
    if table.width > 2:
        table.reading.note("Ignored what follows the names of the vertices, such as their places.")
    draft.node_ids = np.arange(1, size + 1)
    if len(set(names.values()) - {""}) == size:
        ids = identifiers([names[node] for node in range(size)])
        draft.node_ids = None if ids == list(range(size)) else ids
    elif any(names.values()):
        table.reading.note("Names of vertices repeat or are missing, so they are an attribute.")
        draft.node_attrs["name"] = [names.get(node) or None for node in range(size)]


def _first_mode(vertices: _PajekSection, size: int, reading: Reading) -> int:
    """How many of the vertices are of the first kind. 0 if there is one kind."""
    first = int(found[1]) if (found := _MODES.match(vertices.words)) else 0
    if first > size:
        raise vertices.error(f"{first:,} of {size:,} vertices cannot be of one mode. Correct that.")
    if not 0 < first < size:
        return 0
    reading.note(f"Kept the vertices of both modes, but not their grouping: 1 to {first:,} is one.")
    return first


def _from_matrix(section: _PajekSection, size: int, first: int) -> Draft:
    """With two modes, it has a row for each vertex of the first and a column for the others."""
    table = section.table
    rows, width = (first, size - first) if first and len(table.rows) != size else (size, size)
    if len(table.rows) != rows or any(len(row) != width for row in table.rows):
        raise section.error(f"{rows:,} rows of {width:,} numbers should follow. Correct them.")
    matrix = table.numbers(range(width))
    if rows == size:
        return from_dense(matrix, table.where, table.reading)
    if (gaps := np.isnan(matrix).any(axis=1)).any():
        raise table.error(int(gaps.argmax()), "a number is missing. Write 0 for no edge.")
    pairs = np.argwhere(np.ones(matrix.shape, bool)) + np.array([0, first])
    draft = from_entries(size, pairs, matrix.ravel(), table.where, table.reading)
    return Draft(size, draft.edges, directed=False)


def _links(section: _PajekSection, size: int, reading: Reading) -> Array:
    """The edges or arcs of a section that are strong enough."""
    table = section.table
    if section.kind.endswith("list"):
        cells = [cell for row in table.rows for other in row[1:] for cell in (row[0], other)]
        rows = np.repeat(np.arange(len(table.rows)), [len(row) - 1 for row in table.rows] or 0)
        weights = np.ones(len(rows))
    else:
        cells = [cell for row in table.rows for cell in (*row, "")[:2]]
        rows = np.arange(len(table.rows))
        # A weight may be left out, also in front of a colour, a label or times.
        given = ["1" if _NO_WEIGHT.fullmatch(cell) else cell for cell in table.cells(2)]
        weights = numbers(given, table.decimal, table.error)
        if table.width > 3:
            reading.note("Ignored edge data: what follows the weights.")
    ends = _node_numbers(table, cells, rows.repeat(2), size)
    remedy = "write a number after each pair of vertices"
    return ends.reshape(-1, 2)[strong_edges(weights, len(rows), table.where, reading, remedy)]


def _from_links(sections: list[_PajekSection], size: int, reading: Reading) -> Draft:
    arcs, edges = (
        np.concatenate(
            [no_edges(), *(_links(s, size, reading) for s in sections if kind in s.kind)]
        )
        for kind in ("arcs", "edges")
    )
    headings = {"arcs" in section.kind for section in sections}
    if len(arcs) and len(edges) and reading.directed is None:
        raise sections[0].error(
            f"there are both arcs and edges. Give {option('directed', True)} or "
            f"{option('directed', False)}."
        )
    if not len(arcs) and headings != {True}:
        return Draft(size, edges, directed=False)
    draft = Draft(size, np.concatenate([arcs, edges, edges[:, ::-1]]), directed=True)
    if headings != {True}:
        # Pajek writes both headings, so without its arcs this file would be undirected.
        draft.mark(Derived.DIRECTION)
    return draft


_SIGNATURE = r"^\s*\*vertices[\s,;]+\d"
FORMATS.add("pajek", TextFormat(read_pajek, (".net", ".paj"), _SIGNATURE, rank=64, secondary=True))
