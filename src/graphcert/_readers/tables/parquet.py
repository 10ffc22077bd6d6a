"""Parquet, through PyArrow: a table, or the rows of the Hugging Face hub's graph sets."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

from graphcert._errors import GraphCertError, import_extra
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File, parsed_by_library
from graphcert._readers.formats import FORMATS, BinaryFormat, read_file
from graphcert._readers.graph_files.hub_rows import from_hub_row
from graphcert._readers.limits import FILE_BYTES, check_limit
from graphcert._readers.tables.made import made_table

_BATCH = 1024


def read_parquet(file: File) -> list[Draft]:
    source = _opened(file)
    names = _names(source, file)
    if "edge_index" not in map(str.lower, names):
        return read_file(_as_table(source, names, file))
    check_limit("graphs", source.metadata.num_rows, file.where)
    return [
        from_hub_row(dict(zip(names, row, strict=True)), f"{file.where}, graph {i}", file.reading)
        for i, row in enumerate(_rows(source, names, file), 1)
    ]


def _opened(file: File) -> Any:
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


def _names(source: Any, file: File) -> list[str]:
    """pandas stores its index last, and writes it first."""
    with parsed_by_library(file.where, "Parquet"):
        schema = source.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", ())
        if len(set(schema.names)) < len(schema.names):
            raise GraphCertError(f"{file.where} has two columns of one name. Rename one.")
        return sorted(schema.names, key=lambda name: name not in index)


def _rows(source: Any, names: list[str], file: File) -> Iterator[tuple[Any, ...]]:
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
    rows = chain([header], _rows(source, names, file))
    return made_table(rows, file.stem, file.where, file.reading)


def parquet_table(file: File, _: str) -> File:
    source = _opened(file)
    return _as_table(source, _names(source, file), file)


_FORMAT = BinaryFormat(
    read_parquet, (".parquet", ".pq"), table=parquet_table, rank=180, secondary=True
)
FORMATS.add("parquet", _FORMAT)
