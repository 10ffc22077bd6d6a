"""Parquet.

A file may hold any of the tables above, or rows of the Hugging Face hub's graph sets. This format
needs the `parquet` extra.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from graphcert._errors import GraphCertError, import_extra
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, parsed_by_library
from graphcert._readers.formats import FORMATS, BinaryFormat, read_file
from graphcert._readers.graph_files.json_graphs import from_hub_row
from graphcert._readers.limits import FILE_BYTES, check_limit
from graphcert._readers.tables.made import as_csv
from graphcert._wording import some

PARQUET_SUFFIXES = (".parquet", ".pq")
_BATCH = 1024
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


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


def _batches(source: Any, file: File) -> Iterator[Any]:
    size, batches = 0, None
    while True:
        with parsed_by_library(file.where, "Parquet"):
            batches = batches or source.iter_batches(_BATCH, use_threads=False)
            if (batch := next(batches, None)) is None:
                return
            check_limit(FILE_BYTES, size := size + batch.nbytes, file.where)
            batch.validate(full=True)
        yield batch


def _parquet_rows(source: Any, names: list[str], file: File) -> Iterator[tuple[Any, ...]]:
    for batch in _batches(source, file):
        with parsed_by_library(file.where, "Parquet"):
            columns = [_as_written(batch.column(name)).to_pylist() for name in names]
        yield from zip(*columns, strict=True)


def _as_written(column: Any) -> Any:
    """Merely widened, a float32 0.3 would exceed a threshold of 0.3."""
    return column.cast("string").cast("float64") if column.type == "float32" else column


def _as_table(source: Any, names: list[str], file: File) -> File:
    header = ["" if name.startswith(_UNNAMED_INDEX) else name for name in names]
    rows = _parquet_rows(source, names, file)
    for name, numbers in _ranges(source, file):
        header, rows = [name, *header], ((n, *row) for n, row in zip(numbers, rows, strict=False))
    return as_csv(chain([header], rows), file.stem, file.where, file.reading)


def _ranges(source: Any, file: File) -> list[tuple[str, range]]:
    """pandas stores an index that is a range by its ends alone. It may be the nodes' ids."""
    with parsed_by_library(file.where, "Parquet"):
        index = (source.schema_arrow.pandas_metadata or {}).get("index_columns", ())
        stored = (each for each in index[:1] if isinstance(each, dict))
        found = [(e["name"] or "", range(e["start"], e["stop"], e["step"])) for e in stored]
        whole = range(source.metadata.num_rows)
        return [(str(n), own) for n, own in found if len(own) == len(whole) and (n or own != whole)]


def joined_parquet(parts: Sequence[tuple[File, Mapping[str, str | None]]], where: str) -> bytes:
    """One file of these parts, each with the values that its folders give to further columns."""
    arrow, tables, size = import_extra("pyarrow", "parquet"), [], 0
    for file, keys in parts:
        source = _opened_parquet(file)
        _column_names(source, file)
        with parsed_by_library(file.where, "Parquet"):
            table = arrow.Table.from_batches(_batches(source, file), source.schema_arrow)
            for name in (name for name in keys if name not in table.column_names):
                table = table.append_column(name, arrow.array([keys[name]] * len(table), "string"))
            # Beside a part in double precision, single precision would be merely widened.
            for at, name in enumerate(table.column_names):
                table = table.set_column(at, name, _as_written(table[name]))
        check_limit(FILE_BYTES, size := size + table.nbytes, where)
        tables.append(table)
        if odd := set(table.column_names) ^ set(tables[0].column_names):
            raise GraphCertError(
                f"{file.where} and {parts[0][0].path.name} differ in the columns "
                f"{some(sorted(odd))}. Give each table a folder of its own."
            )
    try:
        whole = arrow.concat_tables(tables, promote_options="permissive")
    except arrow.ArrowException as error:
        raise GraphCertError(
            f"The parts of {where} differ in their types ({error}). Write them with one schema."
        ) from None
    with parsed_by_library(where, "Parquet"):
        import_extra("pyarrow.parquet", "parquet").write_table(whole, content := io.BytesIO())
    return content.getvalue()


def parquet_table(file: File, _: str) -> File:
    source = _opened_parquet(file)
    return _as_table(source, _column_names(source, file), file)


_PARQUET = BinaryFormat(
    read_parquet, PARQUET_SUFFIXES, table=parquet_table, rank=180, secondary=True
)
FORMATS.add("parquet", _PARQUET)
