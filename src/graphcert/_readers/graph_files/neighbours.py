"""Adjacency lists and SIF.

Each row has a node and then its neighbours. In Cytoscape's SIF, the type of interaction stands
between them, and is ignored.
"""

import re
from bisect import bisect_right
from itertools import chain

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.derived.marks import Derived, Origin
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import TextRow, find_separator, is_comment, split_lines
from graphcert._readers.tables.edge_header import (
    check_tagged_rows,
    named_ends,
    shape,
    unclear_start,
)
from graphcert._readers.tables.edge_lists import numbered_nodes
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import is_number
from graphcert._wording import option, quoted

# As in `1: 2, 3` and `1 -> 2 3`.
_COLON = re.compile(r"(?m)^([^:>\n]+)(?::|->)(?!\S)")
_TAG = re.compile(r"[#%]\S")
_HEADINGS = re.compile(r"neighbou?rs?\d*|adjacen.*|interaction(type)?|relation(ship)?(type)?")


def read_adjacency_list(text: str, where: str, reading: Reading) -> list[Draft]:
    rows = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    if all(map(_COLON.match, rows[1:] or rows)):
        text = _COLON.sub(r"\1," if "," in text else r"\1 ", text)
    table = _table(text, where, reading)
    for i in (i for i, row in enumerate(table.rows) if row[1:] and row[1].startswith("{")):
        raise table.error(i, "this list has data of edges. Save it as an edge list or GraphML.")
    return [_draft(table, _title(table), 1)]


def read_sif(text: str, where: str, reading: Reading) -> list[Draft]:
    table = _table(text, where, reading)
    title = _title(table)
    for i, row in enumerate(table.rows[title:], title):
        if len(row) == 2 or not all(row[:2]):
            raise table.error(
                i,
                "a row is a node alone, or a node, a type of interaction and other nodes. Names "
                "with spaces need tabs between the cells.",
            )
    reading.note("Ignored edge data: the types of interaction.")
    return [_draft(table, title, 2)]


def _table(text: str, where: str, reading: Reading) -> Table:
    # networkx's first comment has no space after its mark.
    text = re.sub(r"\A\s*#.*(?=\s+# GMT)", "", text)
    table = Table.parse(text, where, reading, reading.separator or _separator(text))
    table.refuse_empty()
    return table


def _separator(text: str) -> str:
    """Rows differ in length, and some are a node alone, so no count of cells can tell."""
    lines = [re.sub(r'"[^"]*"', "x", line).strip(" ") for line in split_lines(text)[:1000]]
    lines = [line for line in lines if line.strip() and not is_comment(line)]
    # The first may be a title.
    body = [line for line in lines[1:] if re.search(r"[\s;,|]", line)] or lines
    if any("\t" in line for line in body):
        return " " if all(map(is_number, " ".join(body).split())) else "\t"
    for mark in ";,|":
        if any(mark in line for line in body) and not any(
            " " in re.sub(rf" *\{mark} *", "", line) for line in body
        ):
            return mark
    # Names of proteins have bars in them.
    return find_separator(body).replace("|", " ")


def _title(table: Table) -> int:
    """The number of rows above the data."""
    rows, wanted = table.rows, table.reading.header
    if wanted is False or len(rows) == 1:
        return int(bool(wanted))
    first = next((i for i, row in enumerate(rows[:TOP]) if is_number(row[0])), 0)
    if first and all(is_number(row[0]) for row in rows[first:]):
        later = {cell for row in rows[first:] for cell in row}
        if not any(row[0] in later for row in rows[:first]):
            return first
    title = int(bool(wanted))
    while title < len(rows) - 1 and _is_unlike_data(rows[title], rows[title + 1 :]):
        row = rows[title]
        headed = named_ends(row) or any(_HEADINGS.fullmatch(folded(cell)) for cell in row[1:])
        if not headed and not wanted:
            raise unclear_start(table.keep([title]))
        if not headed:
            table.reading.warn(f"{table.where}, line {table.lines[title]}, was read as data.")
            break
        title += 1
    return title


def _is_unlike_data(row: TextRow, later: list[TextRow]) -> bool:
    """Whether nothing in it comes up again, or is spelt like what does."""
    if not set(row).isdisjoint(chain.from_iterable(later)):
        return False
    return not set(map(shape, row)) <= set(map(shape, set(chain.from_iterable(later))))


def _draft(whole: Table, title: int, first_neighbour: int) -> Draft:
    table = whole.below(title)
    if not table.rows:
        raise GraphCertError(f"{table.where} lists no nodes. Check that it is the right file.")
    heads = table.filled(0)
    cells: list[str] = []
    starts = [0]
    for row in table.rows:
        cells += (row[0], *filter(None, row[first_neighbour:]))
        starts.append(len(cells))
    ids, codes = numbered_nodes(table, cells, lambda at: bisect_right(starts, at) - 1)
    for name in (node for node in ids if isinstance(node, str)):
        if re.fullmatch(r"-?[0-9]*\.[0-9]+|\([^)]*", name):
            raise table.error(
                bisect_right(starts, cells.index(name)) - 1,
                f"{quoted(name)} is a weight or part of a name. Save the graph as an edge list.",
            )
    check_tagged_rows(table, [i for i, head in enumerate(heads) if _TAG.match(head)])
    if title and len(whole.rows[title - 1]) > 1:
        table.has_header()
    sources = np.repeat(codes[starts[:-1]], np.diff(starts) - 1)
    edges = np.column_stack([sources, np.delete(codes, starts[:-1])])
    if not len(edges) and not table.reading.separator and any(" " in head for head in heads):
        raise GraphCertError(
            f"{table.where} has no edges. Check it, or give {option('separator')}."
        )
    guessed = [*whole.rows[bool(table.reading.header) : title], *whole.left_out]
    skipped = tuple((row[0], other) for row in guessed for other in row[first_neighbour:])
    # A node without edges need not have a row, so the nodes may depend on the edges.
    origin = Origin(Derived.NODES, skipped)
    return Draft(len(ids), edges, node_ids=ids, origin=origin, from_edge_list=True)


FORMATS.add("adjlist", TextFormat(read_adjacency_list, (".adjlist",), rank=15, secondary=True))
FORMATS.add("sif", TextFormat(read_sif, (".sif",), rank=66, secondary=True))
