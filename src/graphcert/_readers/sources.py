"""From whatever `load` was given to a data set."""

import os
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import Derived
from graphcert._readers import download
from graphcert._readers.drafts import Draft, finish
from graphcert._readers.files import File, is_archive, list_files, namesakes
from graphcert._readers.folders import read_folder
from graphcert._readers.formats import (
    FORMATS,
    BinaryFormat,
    CollectionFormat,
    Format,
    formats_of,
    read_file,
)
from graphcert._readers.node_classes import take_classes
from graphcert._readers.objects import read_objects
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.labels import join_labels
from graphcert._readers.side_tables.nodes import join_nodes
from graphcert._readers.targets import take_targets


def read(source: Any, reading: Reading) -> Dataset:
    if reading.format is not None and reading.format not in FORMATS:
        known = choices(reading.format, formats_of(Format), len(FORMATS))
        raise GraphCertError(f"There is no format {reading.format!r}. {known}")
    where = str(source) if isinstance(source, str | os.PathLike) else "The data"
    name: str | None
    try:
        if isinstance(source, str | os.PathLike):
            drafts, name = _read_path(_locate(source, reading), reading)
            if len(drafts) == 1 and drafts[0].edge_features is not None:
                drafts[0].mark(Derived.EDGE_COLUMNS)
        else:
            drafts = read_objects(source, reading)
            name = source.name if isinstance(source, Dataset) else None
        if drafts and reading.nodes is not None:
            join_nodes(drafts, reading)
        take_classes(drafts, where, reading)
        if all(draft.from_edge_list and str(draft.name).isdecimal() for draft in drafts):
            # Labels that go by position must meet numbered graphs in order, however rows came.
            drafts.sort(key=lambda draft: (len(str(draft.name)), draft.name))
        if drafts and reading.labels is not None:
            join_labels(drafts, reading)
        for error in reading.unless_headed.values():
            raise error
        take_targets(drafts, where, reading)
        dataset = finish(drafts, name, where, reading)
    except MemoryError:
        raise GraphCertError(f"{where} does not fit in memory. Read it in parts.") from None
    reading.check_used(where)
    return dataset


def _locate(source: str | os.PathLike[str], reading: Reading) -> Path:
    path = os.path.expanduser(source)  # noqa: PTH111 (pathlib raises for odd names)
    if os.path.exists(path):  # noqa: PTH110
        return Path(path)
    if download.is_name(source) and reading.format in (None, "tu"):
        return download.fetch(str(source))
    raise GraphCertError(f"{path!r} does not exist. Check the path.")


def _read_path(path: Path, reading: Reading) -> tuple[list[Draft], str]:
    file = File.at(path.resolve() if path.is_dir() else path, reading)
    zipped = [name for name, kind in formats_of(BinaryFormat).items() if kind.zipped]
    if path.is_dir() or (is_archive(path) and reading.format not in zipped):
        drafts, name = read_folder(list_files(path, reading), str(path), reading)
        return drafts, name or (file.path.name if path.is_dir() else file.stem)
    kinds = formats_of(CollectionFormat)
    for format, kind in kinds.items():
        if reading.format in (None, format) and file.suffix in kind.extensions:
            parts = [each for each in namesakes(path, reading) if each.suffix in kind.extensions]
            if reading.format or kind.find(parts):
                return read_folder(parts, str(path.parent), reading)[0], file.stem
    # One file of a collection may read as an edge list, of one graph that is not in the set.
    if reading.format in kinds or (
        reading.format is None and any(kind.is_part(file, path.parent) for kind in kinds.values())
    ):
        raise GraphCertError(f"{path} is one file of a data set. Give its folder or archive.")
    drafts = read_file(file)
    if len(drafts) == 1 and drafts[0].name is None:
        drafts[0].name = file.stem
    return drafts, file.stem
