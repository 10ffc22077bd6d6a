"""The table of formats, and which one a file is in: by the user's word, extension or content.

A format is a module in one of the folders below that calls `FORMATS.add`.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.matrices.arrays import TRIANGLES
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import without_dictionaries
from graphcert._readers.tables.table import Table
from graphcert._registry import Registry

_FOLDERS = ("tables", "matrices", "graph_files", "collections")
TABLES = (".csv", ".tsv", ".txt", ".tab", ".dat")
_FOREIGN_SIGNATURES = r"^(p\s+(edge|col|sp)\s+\d|nodedef>)"
_PLANETOID = re.compile(r"(ind|trans)\.\w.*\.((all|t)?[xy]|graph|test\.index)")
_FOREIGN = {
    "is a pickle, which could run code. Load it in Python, and pass the graphs to load": (
        *(".pkl", ".pickle", ".gpickle", ".pt", ".pth", ".joblib"),
    ),
    "is a spreadsheet of a kind that is not read. Save it as .xlsx or CSV": (".xls", ".ods"),
    "is in a format that is not read. Export it as GraphML, an edge list or .npy": (
        *(".h5", ".arrow", ".lgl", ".gxl", ".metis", ".tgf", ".rar", ".7z"),
    ),
}


@dataclass
class Format:
    # Its place in lists of formats, and in the search for a signature.
    rank: int = field(default=1000, kw_only=True)
    # In a folder its files count only where there are no others, since they are often copies.
    secondary: bool = field(default=False, kw_only=True)


@dataclass
class BinaryFormat(Format):
    read: Callable[[File], list[Draft]]
    extensions: Sequence[str] = ()
    # Its files are zip files, and yet no archives of graph files.
    zipped: bool = False
    # If its files hold tables: the one to serve as the table of "labels" or "nodes", as CSV.
    table: Callable[[File, str], File] | None = None


@dataclass
class TextFormat(Format):
    # Takes the text, and the file's name for messages.
    read: Callable[[str, str, Reading], list[Draft]]
    extensions: Sequence[str] = ()
    # A pattern that gives it away near the top of a file, in any letter case.
    signature: str | None = None


@dataclass
class TableFormat(Format):
    read: Callable[[Table], list[Draft]]
    # Whether a table is in this format. It raises if only the user can tell.
    fits: Callable[[Table], bool]
    extensions: Sequence[str] = ()
    # Lower ones are asked first. A table that none fits is an edge list.
    precedence: int = 0


@dataclass
class CollectionFormat(Format):
    # The graphs and the name of the data set at a place that `find` gave.
    read: Callable[[Sequence[File], str, Reading], tuple[list[Draft], str]]
    # Where there are such data sets among the files of a folder or an archive.
    find: Callable[[Sequence[File]], list[str]]
    # The file to ask for when none is found.
    needs: str
    # A file with one of these stands for its set, whose other files differ in the extension alone.
    extensions: Sequence[str] = ()
    # Whether a file in that folder belongs to one, though it would read on its own.
    is_part: Callable[[File, Path], bool] = lambda _file, _folder: False


FileFormat = BinaryFormat | TextFormat | TableFormat
Kind = TypeVar("Kind", bound=Format)
FORMATS: Registry[Format] = Registry(*(f"graphcert._readers.{folder}" for folder in _FOLDERS))


def formats_of(kind: type[Kind]) -> dict[str, Kind]:
    found = [(name, each) for name, each in FORMATS.items() if isinstance(each, kind)]
    return dict(sorted(found, key=lambda item: item[1].rank))


def by_extension() -> dict[str, str]:
    single = {name: each for name, each in FORMATS.items() if isinstance(each, FileFormat)}
    return {suffix: name for name, each in single.items() for suffix in each.extensions}


def refuse_planetoid(file: File) -> None:
    if _PLANETOID.fullmatch(file.path.name.lower()):
        raise GraphCertError(
            f"{file.where} belongs to Planetoid, whose files are pickles, which could run code. If "
            "you trust them, let PyG read them: load(torch_geometric.datasets.Planetoid(root, "
            "name)), with the files in root/name/raw."
        )


def refuse_foreign(file: File) -> None:
    for cause, suffixes in _FOREIGN.items():
        if file.suffix in suffixes:
            raise GraphCertError(f"{file.where} {cause}.")


def binary_format(file: File) -> BinaryFormat | None:
    kind = FORMATS.get(by_extension().get(file.suffix, ""))
    return kind if isinstance(kind, BinaryFormat) else None


def as_table(file: File, role: str) -> File:
    """As text, if it is a workbook or the like."""
    refuse_foreign(file)
    kind = binary_format(file)
    return file if kind is None or kind.table is None else kind.table(file, role)


def read_file(file: File) -> list[Draft]:
    refuse_planetoid(file)
    reading, where = file.reading, file.where
    kind = FORMATS.get(reading.format or by_extension().get(file.suffix, ""))
    if isinstance(kind, TableFormat) and (binary := binary_format(file)):
        # The format may be that of the table or the array inside.
        kind = binary if binary.table or reading.format == TRIANGLES else kind
    elif isinstance(kind, BinaryFormat) and file.made_table:
        kind = None
    if kind is None:
        refuse_foreign(file)
    if isinstance(kind, BinaryFormat):
        return kind.read(file)
    text = file.text()
    if not text.strip():
        raise GraphCertError(f"{where} is empty. Check that it is the right file.")
    kind = kind or _by_signature(text[:2000], where)
    if isinstance(kind, TextFormat):
        return kind.read(text, where, reading)
    table = Table.parse(without_dictionaries(text), where, reading, reading.separator)
    table.refuse_empty()
    return (kind if isinstance(kind, TableFormat) else _by_cells(table)).read(table)


def _by_signature(head: str, where: str) -> TextFormat | None:
    for kind in formats_of(TextFormat).values():
        if kind.signature and re.search(kind.signature, head, re.I | re.M):
            return kind
    if re.search(_FOREIGN_SIGNATURES, head, re.I | re.M):
        raise GraphCertError(f"{where} is DIMACS or GDF. Export it as GraphML.")
    return None


def _by_cells(table: Table) -> TableFormat:
    kinds = formats_of(TableFormat)
    ordered = sorted(kinds.values(), key=lambda kind: kind.precedence)
    return next((kind for kind in ordered if kind.fits(table)), kinds["edges"])
