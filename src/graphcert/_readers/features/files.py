"""A file with the features of each node: a table, an array, a sparse matrix, or JSON by id."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import column, key
from graphcert._graphs.nodes import is_sparse
from graphcert._readers.features.columns import chosen_columns, features_in
from graphcert._readers.features.lists import is_list, read_lists
from graphcert._readers.features.rows import FeatureRows
from graphcert._readers.files import File
from graphcert._readers.formats import as_table
from graphcert._readers.matrices import matlab, matrix_market, networks, numpy_files
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.common import as_file
from graphcert._readers.side_tables.nodes import ID_NAMES, describing_columns
from graphcert._readers.tables.table import TOP, Table, folded
from graphcert._readers.tables.values import is_entry, is_number
from graphcert._wording import option, quoted, refusal, some


def read_features(reading: Reading) -> tuple[FeatureRows, str] | None:
    """With its name in messages. None if `features=` names columns, or turns out to."""
    source, where = reading.features, option("features")
    if isinstance(source, str) and not is_path(source):
        source = reading.features = (source,)
    if source is None or isinstance(source, tuple):
        return None
    rows: FeatureRows | None
    if (file := as_file(source, "features", reading)) is not None:
        rows, where = _read(file), file.where
    elif isinstance(source, Mapping):
        rows = _by_id(
            {key(node): str(column(x).tolist()) for node, x in source.items()}, where, reading
        )
    else:
        rows = FeatureRows(source if is_sparse(source) else column(source))
    if rows is None:
        return None
    reading.used.add("features")
    return rows._replace(values=networks.checked_features(rows.values, where)), where


def is_path(text: str) -> bool:
    """A file or a folder without an extension must not hide a column of its name."""
    return bool({".", "/"} & set(text)) and os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def _read(file: File) -> FeatureRows | None:
    where, reading = file.where, file.reading
    if file.suffix == ".npy":
        return FeatureRows(numpy_files.read_array(file))
    if file.suffix in (".npz", ".mat"):
        arrays = (numpy_files if file.suffix == ".npz" else matlab).read_arrays(file)
        values, ids = networks.features_among(arrays, where, reading)
        return FeatureRows(values, ids=None if ids is None else list(map(key, ids)))
    text = (table := as_table(file, "features")).text()
    if file.suffix in (".mtx", ".mm"):
        return FeatureRows(matrix_market.read_matrix(text, where, reading)[0])
    if file.suffix == ".json":
        lists = _lists_in_json(text, where)
        del text
        return _by_id(lists, where, reading)
    return _from_table(Table.parse(text, table.where, reading, None), file)


def _lists_in_json(text: str, where: str) -> dict[str, Any]:
    """Each list stays text, since as Python's numbers they would take ten times the memory."""

    def as_text(at: tuple[str, int], _: Any) -> tuple[str, int]:
        end = text.find("]", at[1]) + 1 or len(text)
        return text[at[1] - 1 : end], end

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for node, value in pairs:
            if found.setdefault(key(node.strip()), value) != value:
                raise refusal(where, None, f"the node {quoted(node)} is there twice. Keep one.")
        return found

    decoder: Any = json.JSONDecoder(object_pairs_hook=members)
    decoder.parse_array = as_text
    decoder.scan_once = py_make_scanner(decoder)
    remedy = 'Write a list for each id, as in {"7": [0, 3], "8": [2]}.'
    try:
        found = decoder.decode(text)
    except (ValueError, RecursionError) as error:
        cause = f"this is not JSON with features ({getattr(error, 'msg', 'it is nested')})"
        raise refusal(where, getattr(error, "lineno", None), f"{cause}. {remedy}") from None
    finally:
        decoder.parse_array = decoder.scan_once = None  # They would keep the text alive.
        text = ""
    if not isinstance(found, dict) or not found:
        raise refusal(where, None, f"it has no features by id. {remedy}")
    return found


def _by_id(lists: dict[str, Any], where: str, reading: Reading) -> FeatureRows:
    ids = list(lists)

    def error_at(row: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{where}, node {quoted(ids[row])}: {cause}")

    if not ids:
        raise GraphCertError(f"{where} is empty. Give a list for each node.")
    cells = ["" if value is None else str(value) for value in lists.values()]
    return read_lists(cells, ".", error_at, reading)._replace(ids=ids)


def _from_table(table: Table, file: File) -> FeatureRows | None:
    reading = table.reading
    table.refuse_empty()
    table = _headed(table)
    table.refuse_empty()
    others = describing_columns(table)
    if others and reading.nodes is None:  # It is a node table, with classes or splits.
        reading.nodes, reading.features = file, ("*",)
        return None
    ids = _id_column(table)
    free = [c for c in range(table.has_row_numbers, table.width) if c != ids and c not in others]
    if table.names:
        every = replace(table, reading=replace(reading, features=("*",), notes={}))
        numeric = chosen_columns(every, free, ())
        if left := [table.name(c) for c in sorted({*others, *free} - set(numeric))]:
            reading.warn(
                f"Left {some(left)} of {table.where} out of the features, as text, classes or "
                f"splits. {option('nodes')} reads such columns."
            )
        free = numeric
    if not free:
        raise refusal(
            table.where, None, "it has no column of features. Check that it is the right file."
        )
    found = features_in(table, free)
    return found._replace(ids=None if ids is None else list(map(key, table.filled(ids))))


def _headed(table: Table) -> Table:
    """Without its title, and with its header if it has one."""
    top = table.rows[:TOP]
    first = next((i for i, row in enumerate(top) if _is_data(row, table)), None)
    if first is None:
        raise table.error(0, f"no row has numbers. Check the file, or give {option('decimal')}.")
    row, body = top[first], top[first + 1 :]
    counting = any(
        list(row[skip:]) == [str(start + i) for i in range(len(row) - skip)]
        for skip, start in ((0, 0), (not is_number(row[0]), 0), (not is_number(row[0]), 1))
    )
    unlike = not is_number(row[0]) and bool(body) and all(is_number(each[0]) for each in body)
    if folded(row[0]) in ID_NAMES or (counting and (unlike or not row[0])):
        return table.headed(first)
    has_header = first > 0 and len(top[first - 1]) >= max(table.usual_width - 1, min(len(row), 2))
    if has_header:
        return table.headed(first - 1)
    if counting and row[0] == "0" and len(row) > 1:  # As pandas heads the columns of an array.
        if len(row) > 3 and not (body and body[0][0] == "1" and body[-1][0] == str(len(body))):
            return table.headed(first)
        raise table.error(
            first,
            f"{quoted(' '.join(row))} may be a header or a node. Head the columns with words.",
        )
    named = len(table.comment) == len(row) > 1 and folded(table.comment[0]) in ID_NAMES
    return table.headed(-1) if named and not first else table.below(first)


def _is_data(row: tuple[str, ...], table: Table) -> bool:
    """A title may hold a year, but it is no full row."""
    numbers = sum(is_entry(cell) or (is_list(cell) and cell != "e") for cell in row)
    full = len(row) == table.usual_width and not any(cell.isalpha() for cell in row[1:])
    return numbers >= max(1, len(row) - 1) or (numbers > 0 and full) or 2 * numbers > len(row)


def _id_column(table: Table) -> int | None:
    """By its name, or else the first if it is like ids. The edges have no say in it."""
    named = table.find("node", ID_NAMES) if table.names else None
    if named is not None or table.width < 2:
        return named
    if table.has_row_numbers or (table.names and folded(table.name(0)).endswith("id")):
        return 0
    cells = list(map(key, table.cells(0)))
    distinct = set(cells)
    fractions = any(is_number(cell) and not cell.lstrip("-").isdecimal() for cell in distinct)
    flags = len(cells) > 2 and distinct <= {"0", "1", ""}
    return None if fractions or flags or 2 * len(distinct) <= len(cells) else 0
