"""A table that holds nothing but features: its header and its ids, if it has any."""

from itertools import chain

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.features.columns import features_in, is_text
from graphcert._readers.features.lists import is_list
from graphcert._readers.features.rows import FeatureRows
from graphcert._readers.files import File
from graphcert._readers.side_tables.common import positions, read_beside
from graphcert._readers.side_tables.node_columns import (
    ID_NAMES,
    ROW_NUMBERS,
    class_columns,
    is_id_heading,
    numbers_the_rows,
)
from graphcert._readers.side_tables.node_splits import split_columns
from graphcert._readers.tables.cells import TextRow, split_lines
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import is_entry, is_missing, is_number
from graphcert._wording import option, quoted, refusal, some

_PLAIN_IDS = ("id", "nodeid", "node")


def read_table(text: str, file: File, *, is_headed: bool) -> FeatureRows | None:
    """None if it is a node table, with classes or splits. It is then read as one."""
    reading, where = file.reading, file.where
    table = read_beside(text, file, (lambda own: own.headed(0)) if is_headed else _headed)
    table.refuse_empty()
    for row, cells in enumerate(table.rows if table.separator == " " else ()):
        if len(cells) != table.width:
            raise table.error(
                row,
                f"this row has {len(cells):,} cells, and others {table.width:,}. Write NA for a "
                "gap; or put a comma after each id, and its list of indices in quotes.",
            )
    others = [*(classes := class_columns(table)), *split_columns(table)]
    ids = _id_column(table)
    ids = None if ids in others else ids
    free = [c for c in range(table.width) if c != ids and c not in others]
    free = [c for c in free if not numbers_the_rows(table, c)]
    named = ids is not None and (not table.names or ids == table.find("node", _PLAIN_IDS))
    if not named:
        _refuse_other_ids(table, free)
    if others and reading.nodes is None:
        if ids is None:
            cause = f"it has {table.name(others[0])} beside the features, and no ids"
            raise refusal(where, None, f"{cause}. Put a column headed id first.")
        reading.columns = {**reading.columns, "node": table.names[ids] or ids + 1}
        reading.nodes, reading.features, reading.nodes_hold_classes = file, ("*",), bool(classes)
        return None
    if table.names:
        numeric = [c for c in free if not is_text(table, c)]
        if left := [table.name(c) for c in sorted({*others, *free} - set(numeric))]:
            reading.warn(
                f"Left {some(left)} of {where} out of the features, as text, classes or splits. "
                f"{option('nodes')} reads such columns."
            )
        free = numeric
    if not free:
        raise refusal(where, None, "it has no column of features. Check that it is the right file.")
    found = features_in(table, free)
    if ids is None:
        return found._replace(doubt=_empty_row(table, split_lines(text)))
    reading.note(f"Took {table.name(ids)} of {where} for the nodes' ids.")
    sure = named or is_id_heading(table.names[ids] or "id")
    return found._replace(ids=_ids(table, ids), guessed=None if sure else table.name(ids))


def _headed(table: Table) -> Table:
    """Without its title, and with its header if it has one."""
    table.refuse_empty()
    top = table.rows[:TOP]
    first = next((i for i, row in enumerate(top) if _is_data(row, table)), None)
    if first is None:
        raise table.error(0, f"no row has numbers. Check the file, or give {option('separator')}.")
    row, body = top[first], top[first + 1 :]
    # pandas heads the columns of an array with their numbers.
    skip = not is_number(row[0])
    counting = len(row) > 1 and any(
        list(row[skip:]) == [str(start + i) for i in range(len(row) - skip)]
        for start in range(1 + skip)
    )
    unlike = skip and bool(body) and all(is_number(each[0]) for each in body)
    if folded(row[0]) in ID_NAMES or (counting and not row[0]):
        return table.headed(first)
    above = top[first - 1] if first else ()
    fits = len(above) == len(row) or table.separator != " "
    if first and fits and len(above) >= max(table.usual_width - 1, min(len(row), 2)):
        return table.headed(first - 1)
    if unlike and row[0] and not is_missing(row[0]) and _are_like_ids([each[0] for each in body]):
        return table.headed(first)
    # Years, or the numbers of the columns.
    whole = all(map(str.isdecimal, row)) and np.all(np.diff(np.array(row, float)) == 1)
    if counting or (whole and any("." in cell for cell in chain(*body))):
        numbered = body and body[0][0] == "1" and body[-1][0] == str(len(body))
        if counting and len(row) > 3 + skip and not numbered:
            return table.headed(first)
        cause = f"{quoted(' '.join(row))} may be a header or a node"
        raise table.error(first, f"{cause}. Head the columns with words.")
    named = len(table.comment) == len(row) > 1 and folded(table.comment[0]) in ID_NAMES
    return table.headed(-1) if named and not first else table.below(first)


def _is_data(row: TextRow, table: Table) -> bool:
    """A title may hold a year, but it is no full row."""
    if table.separator == " " and len(row) != table.usual_width and not is_number(row[0]):
        return False
    numbers = sum(is_entry(cell) or (is_list(cell) and cell != "e") for cell in row)
    full = len(row) == table.usual_width and not any(cell.isalpha() for cell in row[1:])
    return numbers >= max(1, len(row) - 1) or (numbers > 0 and full) or 2 * numbers > len(row)


def _id_column(table: Table) -> int | None:
    """By its heading, or else the first if it is like ids. The edges have no say in it."""
    if not table.names:
        return 0 if table.width > 1 and _are_like_ids(table.cells(0)) else None
    usual = table.find("node", [name for name in ID_NAMES if name not in ROW_NUMBERS])
    if usual is not None and (
        "node" in table.reading.columns or folded(table.name(usual)) != "name"
    ):
        return usual
    headed = [c for c, name in enumerate(table.names[:3]) if is_id_heading(name)]
    for column in sorted(headed, key=lambda c: folded(table.names[c]) in ROW_NUMBERS):
        if _are_like_ids(table.cells(column)):
            return column
    return (
        0 if table.width > 1 and (table.has_row_numbers or _are_like_ids(table.cells(0))) else usual
    )


def _are_like_ids(cells: list[str]) -> bool:
    distinct = set(map(key, cells))
    fractions = any(is_number(cell) and not cell.lstrip("-").isdecimal() for cell in distinct)
    flags = len(cells) > 2 and distinct <= {"0", "1", ""}
    return not (fractions or flags or 2 * len(distinct) <= len(cells) or _is_several(cells[0]))


def _is_several(cell: str) -> bool:
    return is_list(cell) and not is_number(cell) and not cell.isalnum()


def _ids(table: Table, column: int) -> list[str]:
    cells = table.filled(column)
    words = [row for row, cell in enumerate(cells) if not is_number(cell)]
    for row in (row for row in words if 2 * len(words) < len(cells) and is_missing(cells[row])):
        raise table.error(row, f"{quoted(cells[row])} is no id. Correct or delete this row.")
    return list(map(key, cells))


def _refuse_other_ids(table: Table, columns: list[int]) -> None:
    for column in columns if len(table.rows) > 3 else ():
        first = key("".join(table.rows[0][column : column + 1]))
        if first.isdecimal() and positions(table.cells(column), len(table.rows)):
            raise GraphCertError(
                f"In {table.where}, {table.name(column)} numbers the rows. If it holds the nodes' "
                "ids, head it id. If it is a feature, put a column headed id before it."
            )


def _empty_row(table: Table, lines: list[str]) -> GraphCertError | None:
    """The first below any header which may be a node with nothing but gaps, or without ones."""
    marks = f' "{table.separator}'
    above = max((i for i in range(1, table.lines[0]) if lines[i - 1].strip(marks)), default=0)
    for number, line in enumerate(lines[above:], above + 1):
        may_be_node = line.strip(" ") or (table.width == 1 and number < table.lines[-1])
        if may_be_node and not line.strip(marks):
            cause = (
                "this empty row may be a node. Delete it if not; or put a column headed id first."
            )
            return refusal(table.where, number, cause)
    return None
