"""A folder of parts, as Spark, Dask and pyarrow write a table, joined into one file.

Parquet or CSV parts from Spark, Dask or pyarrow are read as one table, also as `nodes` or `labels`.
A folder such as `graph_id=1` gives the rows in it a column. Delta tables are refused, since they
keep deleted rows.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import PurePath, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from graphcert._errors import GraphCertError
from graphcert._readers.files import File
from graphcert._readers.formats import TABLES
from graphcert._readers.reading import Reading
from graphcert._readers.splits import SPLITS
from graphcert._readers.tables.cells import TextRow, find_separator, rows_of, split_lines
from graphcert._readers.tables.edge_header import named_ends
from graphcert._readers.tables.made import as_csv
from graphcert._readers.tables.parquet import PARQUET_SUFFIXES, joined_parquet
from graphcert._readers.tables.table import TOP, folded
from graphcert._readers.tables.values import is_number
from graphcert._wording import counted, option, quoted, some

# Spark, Hadoop, pyarrow and Dask count their parts; pyarrow also gives them random names.
_PART = re.compile(r"part[-.](?:[mr]-)?([0-9]+)([-.].*)?|([0-9]+)\.part")
_RANDOM = re.compile(r"[0-9a-f]{32}-[0-9]+\..*")
_MARKER = re.compile(r"_(success|metadata|common_metadata|committed_.*|started_.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# Their folders also hold parts that are not, or no longer, rows of the table.
_NOT_PLAIN = {
    "_temporary": "is still being written, or its job failed. Write it again",
    "_delta_log": "is a Delta table, which keeps deleted rows. Export it as plain Parquet",
}
_HEADINGS = re.compile(r".*smiles|(node|graph)?id|label")


class _Part(NamedTuple):
    file: File
    # The columns that its folders give.
    keys: Mapping[str, str | None]


def with_parts_joined(files: Sequence[File]) -> list[File]:
    """With one file in place of each folder of parts among them."""
    tables = _tables(files)
    joined = {part.file.path for parts in tables.values() for part in parts}
    rest = [f for f in files if f.path not in joined and not _is_marker(f, tables)]
    for file in files if tables else ():
        for name in _NOT_PLAIN.keys() & file.path.parts:
            raise GraphCertError(f"{file.where.partition(name)[0][:-1]} {_NOT_PLAIN[name]}.")
    return [*rest, *(_joined(folder, parts) for folder, parts in tables.items())]


def table_of_parts(files: Sequence[File], where: str) -> File:
    """The one table that the files of a folder or an archive make, as CSV or as Parquet."""
    found = with_parts_joined(files)
    if len(found) != 1:
        held = f", but holds {some(file.where for file in found)}" if found else ""
        raise GraphCertError(
            f"{where} is not one table in parts, such as part-0.parquet{held}. Give one file, or "
            "the folder of one table."
        )
    return found[0]


def _root(file: File) -> PurePosixPath:
    """The folder of its table."""
    folder = file.path.parent
    while "=" in folder.name:
        folder = folder.parent
    return folder


def _keys(file: File) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in file.path.parent.relative_to(_root(file)).parts)
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, value in pairs}


def _place(file: File) -> PurePath:
    """The folder of its table, as messages name it."""
    return PurePath(file.where).parents[len(file.path.relative_to(_root(file)).parts) - 1]


def _is_marker(file: File, tables: Mapping[PurePosixPath, object]) -> bool:
    return _MARKER.fullmatch(file.path.name.lower()) is not None and _root(file) in tables


def _lies_like_part(file: File) -> bool:
    """In a folder that is named like a file, or in one with a key as DuckDB and Polars fill it."""
    keyed = "=" in file.path.parent.name and re.fullmatch(r"data_[0-9]+|[0-9]{8}", file.stem)
    return bool(keyed) or _place(file).suffix.lower() in (*PARQUET_SUFFIXES, ".csv")


def _tables(files: Sequence[File]) -> dict[PurePosixPath, list[_Part]]:
    found: dict[PurePosixPath, list[_Part]] = {}
    sure = set()
    for file in files:
        name, is_parquet = file.path.name.lower(), file.suffix in PARQUET_SUFFIXES
        if file.made_table or not (is_parquet or file.suffix in (*TABLES, "", ".part")):
            continue
        numbered, keyed = _PART.fullmatch(name), "=" in file.path.parent.name
        if not (numbered or _RANDOM.fullmatch(name) or (is_parquet and _lies_like_part(file))):
            continue
        # Files of graphs may be called part-1 and part-2. Programs count from 0.
        number = (numbered[1] or numbered[3]) if numbered else "0"
        certain = keyed or len(number) >= 5 or not number.strip("0") or _lies_like_part(file)
        found.setdefault(_root(file), []).append(_Part(file, _keys(file)))
        if certain:
            sure.add(_root(file))
    return {folder: parts for folder, parts in found.items() if folder in sure}


def _joined(folder: PurePosixPath, parts: list[_Part]) -> File:
    parts.sort(key=lambda part: re.sub(r"[0-9]+", lambda n: n[0].zfill(20), str(part.file.path)))
    first, place = parts[0], _place(parts[0].file)
    reading, where, is_parquet = (
        first.file.reading,
        str(place),
        first.file.suffix in PARQUET_SUFFIXES,
    )
    for file, keys in parts:
        if (file.suffix in PARQUET_SUFFIXES) != is_parquet or keys.keys() != first.keys.keys():
            raise GraphCertError(
                f"{file.where} and {first.file.path} are parts of different tables. Give each "
                "table a folder of its own."
            )
    name = f"{place.stem or 'parts'}{'.parquet' if is_parquet else '.csv'}"
    # A folder may name a class, and then stays above its table.
    stands_for_file = folder.suffix or folder.name.lower() in SPLITS
    path = (folder.parent if stands_for_file else folder) / name
    reading.note(f"Read {counted(len(parts), 'part')} in {where} as one table.")
    stored = partial(joined_parquet if is_parquet else _joined_text, parts, where)
    return File(path, where, cache(stored), reading, made_table=not is_parquet)


def _joined_text(parts: Sequence[_Part], where: str) -> bytes:
    reading = parts[0].file.reading
    lines = [split_lines(part.file.text()) for part in parts]
    separator = reading.separator or find_separator([line for own in lines for line in own[:TOP]])
    filled = [
        (part, rows)
        for part, own in zip(parts, lines, strict=True)
        if (rows := [row for _, row in rows_of(own, separator, part.file.where, comments=False)])
    ]
    if not filled:
        return b""
    return as_csv(_rows(filled, where, reading), "", where, reading, separator).stored()


def _is_header(row: TextRow) -> bool:
    named = named_ends(row, loosely=True) or any(_HEADINGS.fullmatch(folded(c)) for c in row)
    return bool(named) and (folded(row[0]) in ("id", "nodeid") or not any(map(is_number, row)))


def _top(tables: Sequence[list[TextRow]], where: str, reading: Reading) -> list[TextRow]:
    """The header of the first part, below its title if it has one. Spark writes none by default."""
    if reading.header is False:
        return []
    first = tables[0]
    repeated = len(tables) > 1 and all(rows[0] == first[0] for rows in tables)
    at = next((i for i, row in enumerate(first[:TOP]) if len(row) > 1), 0)
    for row in (at, 0):
        if _is_header(first[row]):
            return first[: row + 1]
    if repeated and not reading.header and any(map(is_number, first[0])):
        raise GraphCertError(
            f"Each part of {where} starts with {quoted(' '.join(first[0]))}, which may be a "
            f"header. Give {option('header', True)} or {option('header', False)}."
        )
    return first[:1] if reading.header or repeated else []


def _rows(
    parts: Sequence[tuple[_Part, list[TextRow]]], where: str, reading: Reading
) -> Iterator[Sequence[str | None]]:
    top = _top([rows for _, rows in parts], where, reading)
    header = top[-1] if top else ()
    added = [name for name in parts[0][0].keys if name not in header]
    if added and not header:
        raise GraphCertError(
            f"The folders of {where} give the column {added[0]}, so its parts need a header. "
            f"Write them with one, or give {option('header', True)} if they have it."
        )
    yield from top[:-1]
    if header:
        yield (*header, *added)
    for (file, keys), rows in parts:
        start = len(top) if rows[: len(top)] == top else int(rows[0] == header)
        odd = (r for r in rows[: len(top) + 1] if _is_header(r) or sorted(r) == sorted(header))
        if (
            not start
            and reading.header is not False
            and file is not parts[0][0].file
            and next(odd, None)
        ):
            raise GraphCertError(
                f"{file.where} has another header than {parts[0][0].file.path.name}. Write all "
                "parts with the same columns, in the same order."
            )
        values = [keys[name] for name in added]
        for row in rows[start:]:
            yield (*row, *[""] * (len(header) - len(row)), *values)
