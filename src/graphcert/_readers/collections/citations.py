"""NAME.content and NAME.cites, as Cora, CiteSeer and WebKB come from LINQS."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.collections.papers import read_papers
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.formats import FORMATS, CollectionFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.node_classes import written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import labels_in
from graphcert._readers.tables.table import TOP, Table
from graphcert._readers.tables.values import identifiers, is_number
from graphcert._types import Array
from graphcert._wording import option, quoted, some

_CONTENT, _CITES = ".content", ".cites"


def _place(file: File) -> str:
    return str(file.path.with_name(file.stem))


def citation_sets(files: Sequence[File]) -> list[str]:
    """The path without the extension, for each pair of files. A .cites alone is an edge list."""
    cited = {_place(file).lower() for file in files if file.suffix == _CITES}
    places = [_place(file) for file in files if file.suffix == _CONTENT]
    return [place for place in places if place.lower() in cited or len(files) == 1]


def read_citations(files: Sequence[File], place: str, reading: Reading) -> tuple[list[Draft], str]:
    own = (
        f for f in files if f.suffix in (_CONTENT, _CITES) and _place(f).lower() == place.lower()
    )
    parts = {file.suffix: file for file in own}
    if _CITES not in parts:
        raise GraphCertError(f"{parts[_CONTENT].where} has no {place}{_CITES} beside it. Add it.")
    read = {file.path for file in parts.values()}
    if others := [f.path for f in files if f.path not in read and "readme" not in f.stem.lower()]:
        reading.note(f"Ignored {some(others)}.")
    papers, features = read_papers(parts[_CONTENT])
    position: dict[str, int] = {}
    for row, name in enumerate(papers.filled(0)):
        if position.setdefault(key(name), row) != row:
            raise papers.error(row, f"the paper {quoted(name)} has two rows. Keep one.")
    ids = identifiers(list(position))
    draft = Draft(len(ids), _edges(parts[_CITES], position, papers.where), node_features=features)
    draft.node_ids = papers.cells(0) if isinstance(ids[0], str) else ids
    draft.node_y = written_classes(labels_in(papers, 1))
    draft.name = parts[_CONTENT].stem
    return [draft], draft.name


def _edges(file: File, position: dict[str, int], content: str) -> Array:
    reading = file.reading
    table = Table.parse(file.text(), file.where, reading, reading.separator)
    check_limit("edges", len(table.rows), file.where)

    def is_title(row: Sequence[str]) -> bool:
        # Under a wrong separator, a citation is one cell.
        cited = len(row) == 1 and all(key(word) in position for word in row[0].split())
        return not cited and not any(key(cell) in position or is_number(cell) for cell in row[:2])

    widths = [len(row) for row in takewhile(is_title, table.rows[:TOP])]
    # Only the first pair of unknown names can be a header.
    table = table.below(widths.index(2) + 1 if 2 in widths else len(widths))
    for i, row in enumerate(table.rows):
        if len(row) != 2 or not row[0]:
            cause = "a row must hold two papers, the cited and the citing one"
            raise table.error(i, f"{cause}. Correct it, or give {option('separator')}.")
    if not table.rows:
        reading.warn(f"{file.where} lists no citations, so the graph has no edges.")
    cells = [cell for row in table.rows for cell in row]
    code = {cell: position.get(key(cell), -1) for cell in dict.fromkeys(cells)}
    ends = np.fromiter(map(code.__getitem__, cells), np.int64, len(cells)).reshape(-1, 2)
    if (loose := (ends < 0).any(axis=1)).any():
        absent = some((quoted(cell) for cell, at in code.items() if at < 0), 3)
        if (ends < 0).all():
            cause = f"none of its papers, such as {absent}, is in {content}"
            raise table.error(0, f"{cause}. Check that the files belong together.")
        reading.warn(
            f"{file.where}, from line {table.lines[loose.argmax()]}: dropped {loose.sum():,} of "
            f"{len(ends):,} citations, whose papers {absent} are not in {content}. Rows there "
            "would keep them."
        )
    # An arc runs from the citing paper, which stands second.
    return ends[~loose, ::-1]


_FORMAT = CollectionFormat(
    read_citations, citation_sets, f"NAME{_CONTENT}", (_CONTENT, _CITES), rank=160
)
FORMATS.add("cites", _FORMAT)
