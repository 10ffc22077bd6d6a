"""Excel workbooks.

A sheet may hold any of the tables above, and is read with the values that Excel stored. A cell that
is merged downwards holds for each of its rows.

Sheets named `labels` and `nodes` are the label table and the node table. Among several sheets of
graphs, `columns={"sheet": NAME}` chooses one, and `columns={"sheet": "*"}` takes all.
"""

import io
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from graphcert._errors import GraphCertError, choices
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, parsed_by_library, zip_members
from graphcert._readers.folders import is_documentation, is_side_table, read_folder
from graphcert._readers.formats import FORMATS, BinaryFormat, read_file
from graphcert._readers.limits import check_limit
from graphcert._readers.tables.made import as_csv
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._wording import option, refusal, some

_MOST_EXCEL_ROWS = 2**20
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]+[0-9]+:[A-Z]+[0-9]+)")


def read_workbook(file: File) -> list[Draft]:
    """Like a folder: sheets may hold the graphs, their labels and their nodes."""
    reading, sheets = file.reading, _sheets(file)
    data = [
        name for name in sheets if not is_documentation(sheets[name]) and folded(name) != "metadata"
    ]
    graphs = [name for name in data if not is_side_table(sheets[name])] or list(sheets)
    if (chosen := reading.columns.get("sheet")) is not None:
        reading.used.add("sheet")
        graphs = graphs if chosen == "*" else [_chosen_sheet(str(chosen), list(sheets), file.where)]
    elif len(graphs) > 1 and len(tables := [g for g in graphs if _is_table(sheets[g])]) == 1:
        graphs = tables
    elif len(graphs) > 1:
        raise GraphCertError(
            f"{file.where} has the sheets {some(graphs)}. Choose one with "
            f"{option('columns', {'sheet': 'NAME'})}, or give * for graphs in each."
        )
    taken = [
        name for name in sheets if name in graphs or (name in data and is_side_table(sheets[name]))
    ]
    if ignored := [name for name in sheets if name not in taken]:
        reading.note(f"Ignored the sheets {some(ignored)}.")
    if len(graphs) == 1 and (
        taken == graphs or graphs[0] not in data or is_side_table(sheets[graphs[0]])
    ):
        return read_file(sheets[graphs[0]])
    return read_folder([sheets[name] for name in taken], file.where, reading)[0]


def _is_table(sheet: File) -> bool:
    """Remarks fill one column, and so may molecules."""
    table = Table.parse(sheet.text(), sheet.where, sheet.reading, sheet.reading.separator or ",")
    return table.width > 1 or len(table.rows) > TOP or "smiles" in folded(table.rows)


def _chosen_sheet(chosen: str, names: list[str], where: str) -> str:
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    spelt = numbered | {folded(name): name for name in names}
    if chosen not in names and folded(chosen) not in spelt:
        raise GraphCertError(f"{where} has no sheet {chosen!r}. {choices(chosen, names)}")
    return chosen if chosen in names else spelt[folded(chosen)]


def side_sheet(file: File, role: str) -> File:
    """The only one, the one that is named for its role, or the only one that is no remark."""
    sheets = _sheets(file)
    found = [sheet for name, sheet in sheets.items() if folded(name) == role]
    found = found or [sheet for sheet in sheets.values() if not is_documentation(sheet)]
    if len(sheets) > 1 and len(found) != 1:
        raise GraphCertError(
            f"{file.where} has the sheets {some(sheets)}. Call the one with the {role} `{role}`."
        )
    [sheet] = found or sheets.values()
    if len(sheets) > 1:
        file.reading.note(f"Took the {role} from {sheet.where}.")
    return sheet


def _sheets(file: File) -> dict[str, File]:
    """Those that hold something."""
    import openpyxl

    content, found = file.content(), {}
    zip_members(io.BytesIO(content), file.where, file.reading)  # For the limits.

    def opened(*, computed: bool) -> Any:
        return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=computed)

    # Opening reads every text, and only a cell without a value calls for the formulas.
    formulas = cache(lambda: opened(computed=False))
    with parsed_by_library(file.where, ".xlsx"):
        for sheet in opened(computed=True).worksheets:
            where = f"{file.where}, sheet {sheet.title}"
            rows = _sheet_rows(sheet, formulas, where)
            table = as_csv(rows, sheet.title, where, file.reading)
            if table.stored().strip(b'\xef\xbb\xbf", \r\n'):
                found[sheet.title] = table
    if not found:
        raise GraphCertError(f"{file.where} is empty. Check that it is the right file.")
    return found


def _merged_downwards(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first row, the column and last row of cells that are merged as for pandas' MultiIndex.

    Such a value holds for each of its rows. One that is merged sideways is a title.
    """
    from openpyxl.utils import range_boundaries

    # openpyxl gives them only if it builds every cell of the ranges, however many those are.
    with sheet._get_source() as source:
        ranges = _MERGED.findall(source.read())
    merged: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in (range_boundaries(each.decode()) for each in ranges):
        if bottom > top:
            merged.setdefault(top, []).append((left - 1, bottom))
    return merged


def _sheet_rows(sheet: Any, formulas: Callable[[], Any], where: str) -> Iterator[list[Any]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    blank, cells = set[str](), 0
    merged = _merged_downwards(sheet)
    # By column: the last row of a merged cell, and its value.
    held: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > _MOST_EXCEL_ROWS:
            raise refusal(where, None, "it has more rows than Excel allows. Save it again.")
        check_limit("cells", cells := cells + len(row), where)
        end = 0
        for cell in [cell for cell in row if cell is not EMPTY_CELL]:
            if cell.value is not None:
                end = cell.column
            elif cell.data_type == "n":
                blank.add(cell.coordinate)
        values = [cell.value for cell in row[:end]]
        for column, last in merged.get(number, ()):
            if column < end:
                held[column] = last, values[column]
        held = {column: each for column, each in held.items() if each[0] >= number}
        # A row with nothing of its own only makes the one above taller.
        if held and values:
            values += [None] * (max(held) + 1 - end)
            for column, (_, value) in held.items():
                values[column] = value
        yield values
    if not blank:
        return
    written = formulas()[sheet.title]
    written.reset_dimensions()
    for row in islice(written.iter_rows(), _MOST_EXCEL_ROWS):
        for cell in [
            c for c in row if c is not EMPTY_CELL and c.data_type == "f" and c.coordinate in blank
        ]:
            cause = f"the formula in {cell.coordinate} has no stored value"
            raise refusal(where, None, f"{cause}. Open the workbook in Excel, and save it.")


_XLSX = BinaryFormat(
    read_workbook, (".xlsx", ".xlsm"), zipped=True, table=side_sheet, rank=170, secondary=True
)
FORMATS.add("xlsx", _XLSX)
