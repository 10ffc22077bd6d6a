"""A file with the features of each node: a table, an array, a sparse matrix, or JSON by id."""

import json
import os
from collections.abc import Mapping
from json.scanner import py_make_scanner  # type: ignore[attr-defined]
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import column, key
from graphcert._graphs.nodes import is_sparse
from graphcert._readers.features.lists import read_lists
from graphcert._readers.features.rows import FeatureRows
from graphcert._readers.features.tables import read_table
from graphcert._readers.files import File
from graphcert._readers.formats import as_table
from graphcert._readers.matrices import matlab, matrix_market, networks, numpy_files
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.common import as_file
from graphcert._readers.tables.parquet import PARQUET_SUFFIXES
from graphcert._wording import option, quoted, refusal


def read_features(reading: Reading) -> tuple[FeatureRows, str] | None:
    """With its name in messages. None if `features=` names columns, or turns out to."""
    source, where = reading.features, option("features")
    if isinstance(source, str) and not is_path(source):
        source = reading.features = (source,)
    if source is None or isinstance(source, tuple) or "features" in reading.used:
        return None
    rows: FeatureRows | None
    if hasattr(source, "to_csv"):
        source = _headed_frame(source)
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


def _headed_frame(frame: Any) -> Any:
    """With words for headings. An index that does not merely count the rows is kept."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    frame = frame.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
    counts = frame.index.name is None and list(frame.index) == list(range(len(frame)))
    return frame if counts else frame.set_axis(frame.index.astype(object))


def _read(file: File) -> FeatureRows | None:
    where, reading = file.where, file.reading
    if file.suffix == ".npy":
        return FeatureRows(numpy_files.read_array(file))
    if file.suffix in (".npz", ".mat"):
        arrays = (numpy_files if file.suffix == ".npz" else matlab).read_arrays(file)
        values, ids = networks.features_among(arrays, where, reading)
        return FeatureRows(values, ids=None if ids is None else list(map(key, ids)))
    is_headed = file.suffix in PARQUET_SUFFIXES
    text = (file := as_table(file, "features")).text()
    if file.suffix in (".mtx", ".mm"):
        return FeatureRows(matrix_market.read_matrix(text, where, reading)[0])
    if file.suffix == ".json":
        lists = _lists_in_json(text, where)
        del text
        return _by_id(lists, where, reading)
    return read_table(text, file, is_headed=is_headed)


def _lists_in_json(text: str, where: str) -> dict[str, Any]:
    """Each list stays text, since as Python's numbers they would take ten times the memory."""

    def as_text(at: tuple[str, int], *_: Any) -> tuple[str, int]:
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
