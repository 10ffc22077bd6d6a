"""Tables with a graph in each row: a triangle of its matrix, flattened."""

import re
from collections import Counter
from dataclasses import replace

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TableFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.arrays import TRIANGLES, from_triangles
from graphcert._readers.side_tables.labels import KEY_NAMES
from graphcert._readers.tables.labelling import LABEL_NAMES, own_labels
from graphcert._readers.tables.sheets import Sheet
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import is_entry, is_missing

_OF_SUBJECTS = ("group", "diagnosis", "dx", "sex", "gender", "age", "site")


def read_triangles(table: Table) -> list[Draft]:
    reading, table = table.reading, _headed(table)
    if not table.rows:
        raise GraphCertError(f"{table.where} has no rows of numbers. Check the file.")
    check_limit("graphs", len(table.rows), table.where)
    name = table.find("name", KEY_NAMES)
    if name is None and not any(map(is_entry, table.cells(0))) and all(table.cells(0)):
        name = 0 if folded(table.name(0)) not in LABEL_NAMES else None
    chosen = [c for c in (reading.label_column, *reading.named_targets) if c is not None]
    others = {table.position(column, required=False) for column in chosen}
    about = [c for c in range(table.width) if c in others or folded(table.name(c)) in LABEL_NAMES]
    columns = [c for c in range(table.has_row_numbers, table.width) if c not in (name, *about)]
    about += (described := _of_subjects(table, columns))
    columns = [c for c in columns if c not in described]
    places = [f"{table.where}, line {line}" for line in table.lines]
    drafts = from_triangles(table.numbers(columns), places, reading)
    sheet, names = Sheet(table, about, about), None if name is None else table.filled(name)
    for row, (draft, y) in enumerate(zip(drafts, own_labels(table, about), strict=True)):
        draft.y, draft.sheets, draft.name = y, ((sheet, row),), names[row] if names else None
    return drafts


def _of_subjects(table: Table, columns: list[int]) -> list[int]:
    """Those whose headings stand out from the numbered ones, or are usual for data of subjects."""
    if not table.names or not columns:
        return []
    shapes = {c: re.sub(r"\d+", "0", table.names[c]) for c in columns}
    usual, count = Counter(shapes.values()).most_common(1)[0]
    if count > 2 and 2 * count >= len(columns):
        return [c for c in columns if shapes[c] != usual]
    return [c for c in columns if folded(table.names[c]) in _OF_SUBJECTS]


def _headed(table: Table) -> Table:
    def is_data(row: tuple[str, ...]) -> bool:
        cells = row[1:] or row  # The first may be a name.
        return sum(map(is_entry, cells)) > sum(not (is_entry(c) or is_missing(c)) for c in cells)

    first = next((i for i, row in enumerate(table.rows[:TOP]) if is_data(row)), 0)
    titles = sum(len(row) < table.usual_width - 1 for row in table.rows[:first])
    table = table.below(titles if first > titles else first)
    header, top = table.reading.header, table.rows[0]
    # pandas numbers the columns.
    counting = [cell for cell in top if cell.isdecimal()]
    counted = len(counting) > 2 and counting == [str(i) for i in range(len(counting))]
    if header or (header is None and (first > titles or counted)):
        prose = first > titles and len(top) != table.usual_width and not table.quoted_starts
        return table.below(1) if prose and not header else table.headed(0)
    return replace(table, names=())


FORMATS.add(TRIANGLES, TableFormat(read_triangles, lambda _: False, turn=5, rank=25))
