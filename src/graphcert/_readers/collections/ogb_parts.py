"""The parts of an OGB set's raw/ folder: CSV files, or the arrays that `DatasetSaver` packs."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers.files import File, parsed_by_library, zip_members
from graphcert._readers.limits import check_limit
from graphcert._readers.matrices.numpy_files import read_array
from graphcert._readers.tables.number_files import Numbers, check_rows
from graphcert._types import Array

_ARCHIVES = ("data.npz", "graph-label.npz", "node-label.npz")
# For the name of an array, that of its CSV file.
_NAMES = {
    "edge_index": "edge",
    "num_nodes_list": "num-node-list",
    "num_edges_list": "num-edge-list",
    "node_feat": "node-feat",
    "edge_feat": "edge-feat",
}


def is_packed_set(file: File) -> bool:
    """By its arrays, since many files are called data.npz."""
    if file.path.name.lower() != "data.npz":
        return False
    try:
        with parsed_by_library(file.where, "NumPy data"):
            return "num_nodes_list.npy" in zipfile.ZipFile(io.BytesIO(file.stored())).namelist()
    except GraphCertError:  # Whoever reads it will say what is wrong.
        return False


def is_array(file: File) -> bool:
    return file.suffix == ".npy"


def parts_of(files: Sequence[File]) -> dict[str, File]:
    """Each array or file, under the name that it has as CSV, or else under its own."""
    parts = {f.stem.lower() if f.suffix == ".csv" else f.path.name: f for f in files}
    for archive in (parts.pop(name) for name in _ARCHIVES if name in parts):
        members = zip_members(io.BytesIO(archive.content()), archive.where, archive.reading)
        for member in members:
            name = _NAMES.get(member.stem, member.stem)
            if archive.stem != "data" and member.stem == archive.stem.replace("-", "_"):
                name = archive.stem
            elif archive.stem != "data" or not is_array(member):
                name = f"{archive.path.name}/{member.path}"
            if name in parts:
                raise GraphCertError(
                    f"{member.where} and {parts[name].where} are the same part. Keep one."
                )
            parts[name] = replace(member, path=PurePosixPath(archive.path, member.path))
    return parts


class _ArrayNumbers(Numbers):
    def __init__(self, file: File, whole: bool) -> None:
        self._where, values = file.where, read_array(file)
        if values.ndim not in (1, 2) or values.dtype.kind not in ("iu" if whole else "biuf"):
            raise GraphCertError(
                f"{file.where} holds {values.dtype} in the shape {values.shape}. Save rows of "
                f"{'integers' if whole else 'numbers'}."
            )
        # An array without columns takes no bytes, however many rows it claims.
        check_limit("lines", max(values.shape), file.where)
        values = values if values.dtype.kind == "f" else values.astype(np.int64)
        values = values[:, None] if values.ndim == 1 else values
        self.values = values.T if file.stem == "edge_index" else values
        if not self.values.shape[1]:
            raise GraphCertError(f"{file.where} has no columns. Save it again, or leave it out.")

    def error(self, row: int, cause: str) -> GraphCertError:
        return GraphCertError(f"{self._where}, entry {row}: {cause}")


def numbers_in(file: File, *, whole: bool = False) -> Numbers:
    return _ArrayNumbers(file, whole) if is_array(file) else Numbers.of(file, whole=whole)


def rows_in(file: File, count: int) -> Array:
    values = numbers_in(file).values
    check_rows(file, len(values), count)
    return values


def text_of(file: File) -> str:
    """Labels as their CSV file would have them, so that both are read alike."""
    if not is_array(file):
        return file.text()
    values = numbers_in(file).values
    return "".join(",".join(row) + "\n" for row in values.astype(str).tolist())
