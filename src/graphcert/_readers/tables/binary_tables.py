"""Excel workbooks and Parquet files, read as the CSV that a user would have saved.

Neither formulas nor macros are run. Parquet may also hold the Hugging Face hub's graph sets.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Any

from graphcert._errors import GraphCertError, choices, import_extra
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, parsed_by_library, zip_members
from graphcert._readers.folders import is_documentation, is_side_table, read_folder
from graphcert._readers.formats import FORMATS, BinaryFormat, read_file
from graphcert._readers.graph_files.json_graphs import from_hub_row
from graphcert._readers.limits import FILE_BYTES, check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._wording import option, refusal, some


def _as_csv(rows: Iterable[Sequence[Any]], name: str, where: str, reading: Reading) -> File:
    def spelt(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", reading.decimal or ".")
        return "" if value is None else str(value).replace("\n", " ")

    text, cells = io.StringIO(), 0
    # Quotes keep a single column from being cut at its spaces.
    writer = csv.writer(text, delimiter=reading.separator or ",", quoting=csv.QUOTE_ALL)
    for row in rows:
        if not row:
            text.write("\n")  # So that messages count the rows as the file does.
            continue
        check_limit("cells", cells := cells + len(row), where)
        written = list(map(spelt, row))
        # Cells may share one long text, which a file stores once.
        check_limit(FILE_BYTES, text.tell() + sum(map(len, written)), where)
        writer.writerow(written)
    content = text.getvalue().encode("utf-8-sig", "replace")
    path = PurePosixPath(f"{name.replace('/', ' ')}.csv")
    return File(path, where, lambda: content, reading, made_table=True)


_MOST_EXCEL_ROWS = 2**20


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
            table = _as_csv(rows, sheet.title, where, file.reading)
            if table.stored().strip(b'\xef\xbb\xbf", \r\n'):
                found[sheet.title] = table
    if not found:
        raise GraphCertError(f"{file.where} is empty. Check that it is the right file.")
    return found


def _sheet_rows(sheet: Any, formulas: Callable[[], Any], where: str) -> Iterator[list[Any]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    # The size that a sheet declares is often wrong.
    sheet.reset_dimensions()
    blank, cells = set[str](), 0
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
        yield [cell.value for cell in row[:end]]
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


_BATCH = 1024


def read_parquet(file: File) -> list[Draft]:
    source = _opened_parquet(file)
    names = _column_names(source, file)
    if "edge_index" not in map(str.lower, names):
        return read_file(_as_table(source, names, file))
    check_limit("graphs", source.metadata.num_rows, file.where)
    return [
        from_hub_row(dict(zip(names, row, strict=True)), f"{file.where}, graph {i}", file.reading)
        for i, row in enumerate(_parquet_rows(source, names, file), 1)
    ]


def _opened_parquet(file: File) -> Any:
    parquet, content = import_extra("pyarrow.parquet", "parquet"), file.content()
    with parsed_by_library(file.where, "Parquet"):
        source = parquet.ParquetFile(io.BytesIO(content))
        groups = list(map(source.metadata.row_group, range(source.num_row_groups)))
        check_limit("cells", sum(abs(g.num_rows) * g.num_columns for g in groups), file.where)
        size = sum(abs(group.total_byte_size) for group in groups)
        check_limit(FILE_BYTES, size, file.where)
        # This keeps nothing, and raises for damage on which `column` would abort Python.
        source.scan_contents()
        parts = [group.column(c) for group in groups for c in range(group.num_columns)]
        check_limit("cells", sum(abs(part.num_values) for part in parts), file.where)
    return source


def _column_names(source: Any, file: File) -> list[str]:
    """pandas stores its index last, and writes it first."""
    with parsed_by_library(file.where, "Parquet"):
        schema = source.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        if len(set(schema.names)) < len(schema.names):
            raise GraphCertError(f"{file.where} has two columns of one name. Rename one.")
        return sorted(schema.names, key=lambda name: name not in index)


def _parquet_rows(source: Any, names: list[str], file: File) -> Iterator[tuple[Any, ...]]:
    size, batches = 0, None
    while True:
        with parsed_by_library(file.where, "Parquet"):
            batches = batches or source.iter_batches(_BATCH, use_threads=False)
            if (batch := next(batches, None)) is None:
                return
            check_limit(FILE_BYTES, size := size + batch.nbytes, file.where)
            batch.validate(full=True)
            columns = [_as_written(batch.column(name)).to_pylist() for name in names]
        yield from zip(*columns, strict=True)


def _as_written(column: Any) -> Any:
    """Merely widened, a float32 0.3 would exceed a threshold of 0.3."""
    return column.cast("string").cast("float64") if column.type == "float32" else column


def _as_table(source: Any, names: list[str], file: File) -> File:
    header = ["" if name.startswith("__index_level_") else name for name in names]
    rows = chain([header], _parquet_rows(source, names, file))
    return _as_csv(rows, file.stem, file.where, file.reading)


def parquet_table(file: File, _: str) -> File:
    source = _opened_parquet(file)
    return _as_table(source, _column_names(source, file), file)


_PARQUET = BinaryFormat(
    read_parquet, (".parquet", ".pq"), table=parquet_table, rank=180, secondary=True
)
FORMATS.add("parquet", _PARQUET)
