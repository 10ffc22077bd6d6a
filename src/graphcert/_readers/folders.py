"""Folders and archives: one collection, or many files with a label table or class folders.

A folder, or a zip or tar archive, may hold many graph files.

- The classes come from a label table, or from a folder for each class.
- Folders or files named `train`, `val` and `test` are splits.
- `labels.csv` and `nodes.csv` are found by name.
- Files in the formats `adjlist`, `sif`, `xlsx`, `parquet`, `pajek`, `dot` and `mat` are often
  copies. Beside other graph files they are skipped, with a warning.

Archives are read in place, and an archive inside another is not opened.
"""

import os
import posixpath
import re
from collections import Counter
from pathlib import PurePosixPath

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.formats import (
    FORMATS,
    TABLES,
    CollectionFormat,
    binary_format,
    by_extension,
    formats_of,
    read_file,
    refuse_foreign,
    refuse_planetoid,
)
from graphcert._readers.network_folders import read_network
from graphcert._readers.reading import Reading
from graphcert._readers.splits import SPLITS
from graphcert._readers.tables.parts import with_parts_joined
from graphcert._readers.tables.table import folded
from graphcert._readers.tables.values import identifiers
from graphcert._wording import option, some

_DOCUMENTATION = re.compile(
    r"read[ _-]?me|licen[cs]e|copying|citation(?!s)|changelog|notes?$|dataset_infos?$"
)
_TABLE_NAMES = {
    "labels": re.compile(r"(graph|class)?labels?|classes|targets|y|metadata|participants"),
    "nodes": re.compile(r"nodes|node(table|list|data|attributes|attrs|labels)|atlas|rois"),
}


def read_folder(files: list[File], where: str, reading: Reading) -> tuple[list[Draft], str | None]:
    """The graphs, and the data set's name if its files give one."""
    files = sorted(with_parts_joined(files), key=lambda file: _natural(str(file.path)))
    files = _without_given_tables(files, reading)
    kinds = formats_of(CollectionFormat)
    allowed = [kind for name, kind in kinds.items() if reading.format in (None, name)]
    found = [(kind, place) for kind in allowed for place in kind.find(files)]
    if len(found) > 1:
        places = some(place for _, place in found)
        raise GraphCertError(f"{where} holds several data sets: {places}. Give one.")
    for kind, place in found:
        return kind.read(files, place, reading)
    if reading.format in kinds:
        needed = kinds[reading.format].needs
        raise GraphCertError(f"{where} has no {needed}. Give the folder that holds the data set.")
    for file in files:
        refuse_planetoid(file)
    files = [file for file in files if not is_documentation(file)]
    if network := read_network(files, where, reading):
        return network, None
    files = _graph_files(files, where, reading)
    if len(files) == 1:
        drafts = read_file(files[0])
        if len(drafts) > 1 or drafts[0:1] == [] or drafts[0].keys:
            return drafts, None
        return _named(drafts, files[0], PurePosixPath(files[0].path.name)), None
    paths = _relative([file.path for file in files])
    parts = [_named(read_file(file), file, path) for file, path in zip(files, paths, strict=True)]
    _classes_and_splits(parts, paths, where, reading)
    return [draft for drafts in parts for draft in drafts], None


def is_side_table(file: File) -> bool:
    """Whether its name is that of a table of labels or nodes."""
    return any(pattern.fullmatch(folded(file.stem)) for pattern in _TABLE_NAMES.values())


def is_documentation(file: File) -> bool:
    return _DOCUMENTATION.match(file.stem.lower()) is not None


def _natural(text: str) -> list[tuple[int, str]]:
    """g2 comes before g10."""
    return [(len(p) if p.isdecimal() else 0, p) for p in re.split(r"(\d+)", text)]


def _without_given_tables(files: list[File], reading: Reading) -> list[File]:
    """A table that the user names may lie among the graphs, in an archive too."""
    for role in (*_TABLE_NAMES, "features"):
        given = getattr(reading, role)
        if not isinstance(given, str | os.PathLike):
            continue
        path = os.path.realpath(os.path.expanduser(given))  # noqa: PTH111
        if os.path.exists(path):  # noqa: PTH110
            name = PurePosixPath(path).name
            inside = [f for f in files if f.path.name == name and os.path.realpath(f.where) == path]
        else:
            inside = [f for f in files if f"/{f.path}".endswith(f"/{given}")][:1]
            setattr(reading, role, inside[0] if inside else given)
        files = [file for file in files if file not in inside]
    return files


def _graph_files(files: list[File], where: str, reading: Reading) -> list[File]:
    for role, pattern in _TABLE_NAMES.items():
        kinds = (*TABLES, ".npy") if role == "labels" else TABLES
        named = [file for file in files if pattern.fullmatch(folded(file.stem))]
        found = [file for file in named if file.suffix in kinds]
        found = found or [
            f for f in named if folded(f.stem) == role and (kind := binary_format(f)) and kind.table
        ]
        files = [file for file in files if file not in found]
        if found and getattr(reading, role) is not None:
            reading.note(f"Ignored {some(file.path for file in found)}.")
        elif len(found) > 1:
            raise GraphCertError(
                f"{where} has several tables of {role}: {some(f.path for f in found)}. "
                f"Choose one with {option(role)}."
            )
        elif found:
            setattr(reading, role, found[0])
            reading.note(f"Took the {role} from {found[0].path}.")
    extensions = by_extension()
    readable = (*extensions, *TABLES, ".xml")
    graphs = [file for file in files if file.suffix in readable]
    copies = {suffix for suffix, name in extensions.items() if FORMATS[name].secondary}
    if primary := [file for file in graphs if file.suffix not in copies]:
        # A lone table beside such files is more likely to describe them.
        lone = len(primary) == 1 and primary[0].suffix in TABLES and len(graphs) > 2
        graphs = graphs if lone and _lists(primary[0], graphs) else primary
    if reading.format is not None and files:
        usual = Counter(file.suffix for file in files).most_common(1)[0][0]
        graphs = [
            f for f in files if f.suffix == usual or extensions.get(f.suffix) == reading.format
        ]
    if not graphs:
        for file in files:
            refuse_foreign(file)
        held = f" It holds {some(file.path for file in files)}." if files else ""
        raise GraphCertError(
            f"{where} has no graph files.{held} Unpack inner archives, or give {option('format')}."
        )
    if len(graphs) < len(files):
        kept = {file.path for file in graphs}
        skipped = some(file.path for file in files if file.path not in kept)
        reading.warn(f"Skipped files that are not read as graphs: {skipped}.")
    return _without_label_table(graphs, reading)


def _without_label_table(files: list[File], reading: Reading) -> list[File]:
    """A table under any name that lists the other files is no graph."""
    places = Counter((file.path.parent, file.suffix) for file in files)
    for file in files if len(files) > 2 else ():
        alone = places[file.path.parent, file.suffix] == 1 and len(places) < 50
        if file.suffix in TABLES and (alone or re.search("label|class", file.stem.lower())):
            others = [other for other in files if other is not file]
            if _lists(file, files) and not (others[0].stem.isdecimal() and len(places) > 2):
                reading.note(f"Took {file.path} for a table of labels.")
                reading.labels = file if reading.labels is None else reading.labels
                return others
    return files


def _lists(table: File, files: list[File]) -> bool:
    """Whether it names most of the other files."""
    words = set(re.split(r'[\s,;"/\\]+', table.text()))
    others = [file for file in files if file is not table]
    listed = sum(
        file.path.name in words
        or (file.stem in words and (file.suffix != table.suffix or len(file.stem) > 1))
        for file in others
    )
    return 2 * listed > len(others)


def _relative(paths: list[PurePosixPath]) -> list[PurePosixPath]:
    """Without the folders that all are in."""
    depth = len(PurePosixPath(posixpath.commonpath([path.parent for path in paths])).parts)
    return [PurePosixPath(*path.parts[depth:]) for path in paths]


def _named(drafts: list[Draft], file: File, path: PurePosixPath) -> list[Draft]:
    short = str(path.with_name(file.stem))
    for i, draft in enumerate(drafts, 1):
        if len(drafts) == 1:
            draft.name = short
            paths = (str(file.path), str(path), short)
            draft.keys = (*paths, path.name, file.unpacked.name, file.stem)
        else:
            draft.name = draft.name or f"{short}-{i}"
            draft.keys = (draft.name, f"{short}-{i}")
    return drafts


def _classes_and_splits(
    parts: list[list[Draft]], paths: list[PurePosixPath], where: str, reading: Reading
) -> None:
    folders = [path.parent.parts for path in paths]
    # The hub has train.jsonl, or train-00000-of-00001.parquet.
    stems = [re.split(r"-\d+-of-|\.", path.name.lower())[0] for path in paths]
    if all(stem in SPLITS for stem in stems):
        folders = [(stem, *inside) for stem, inside in zip(stems, folders, strict=True)]
    elif {"train", "full"} <= set(stems):
        raise GraphCertError(
            f"{where} has a file `full` beside its splits, so each graph would be read twice. "
            "Give that file alone, or move it away."
        )
    for level in (0, 1):
        if all(len(inside) > level and inside[level].lower() in SPLITS for inside in folders):
            for drafts, inside in zip(parts, folders, strict=True):
                for draft in drafts:
                    draft.split = SPLITS[inside[level].lower()]
            folders = [inside[:level] + inside[level + 1 :] for inside in folders]
            break
    if reading.labels is not None or reading.label_column is not None or not any(folders):
        return
    if not all(folders):
        raise GraphCertError(
            f"In {where}, {paths[folders.index(())]} lies outside the folders of the classes. "
            f"Move it, or give {option('labels')}."
        )
    classes = identifiers([inside[0] for inside in folders])
    spelt = {str(y): str(y) for y in classes}
    for drafts, y, path in zip(parts, classes, paths, strict=True):
        for draft in drafts:
            # Files may spell the classes in another way, but must not sort the graphs in another.
            own = str(y if draft.y is None else draft.y)
            if spelt.setdefault(own, str(y)) != str(y):
                raise GraphCertError(
                    f"In {where}, {path} has the label {own}, which belongs to the folder "
                    f"{spelt[own]}. Move it, or give {option('label_column')} or "
                    f"{option('labels')}."
                )
            draft.y = y
    reading.note(f"Took the classes from the folders {some(dict.fromkeys(classes))}.")
