"""Citation networks.

Cora, CiteSeer and WebKB come from LINQS as `NAME.content` and `NAME.cites`. Give either file, or
their folder or archive. A row of the first has a paper's id, a number for each word, and the
paper's class. The result is one graph with ids, sparse features and classes of nodes.

With `directed=True`, an arc runs from the citing paper to the cited one. Citations of papers that
`.content` lacks are dropped, with a warning. A `.cites` file alone is an edge list.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from statistics import mode

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._graphs.nodes import Features
from graphcert._readers.drafts import Draft
from graphcert._readers.features.rows import narrowed
from graphcert._readers.files import File
from graphcert._readers.formats import FORMATS, CollectionFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.node_classes import written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import is_comment, split_lines
from graphcert._readers.tables.labelling import LABEL_NAMES, labels_in
from graphcert._readers.tables.table import TOP, Table, folded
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
    papers, features = _read_papers(parts[_CONTENT])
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


_NAMES = ("the id", "the class")
_ID_NAMES = ("id", "paperid", "paper", "nodeid", "node")
# No more rows than these are dense at one time.
_ROWS = 256


def _read_papers(file: File) -> tuple[Table, Features | None]:
    """A table of ids and classes, and sparse features. Clean files are parsed by compiled code."""
    text = file.text()
    table, features = _parse_fast(text, file) or _parse_table(text, file)
    if features is not None:
        features.data = narrowed(features.data)
    return table, features


def _is_header(first: str, last: str) -> bool:
    return (folded(last) in LABEL_NAMES and not is_number(first)) or folded(first) in _ID_NAMES


def _parse_fast(text: str, file: File) -> tuple[Table, Features] | None:
    from scipy.sparse import csr_array, vstack

    lines = split_lines(text.rstrip("\n"))
    mark = "\t" if "\t" in lines[0] else " "
    if '"' in text or file.reading.separator not in (None, mark) or file.reading.decimal == ",":
        return None
    check_limit("nodes in one graph", len(lines), file.where)
    rows, blocks = [], []
    try:
        for start in range(0, len(lines), _ROWS):
            words = []
            for line in lines[start : start + _ROWS]:
                name, rest = line.split(mark, 1)
                numbers, y = rest.rsplit(mark, 1)
                rows.append((name.strip(), y.strip()))
                words.append(numbers)
            with warnings.catch_warnings(action="error"):
                blocks.append(csr_array(np.loadtxt(words, comments=None, delimiter=mark, ndmin=2)))
        features = vstack(blocks, format="csr")
    except (ValueError, Warning):
        return None
    odd = _is_header(*rows[0]) or any(
        not name or is_comment(name, file.reading.comments) for name, _ in rows
    )
    # If every row ends in the mark, the last of the numbers may be the class.
    if odd or not any(y for _, y in rows) or features.shape[0] != len(rows):
        return None
    table = Table(file.where, file.reading, [*rows], [*range(1, len(rows) + 1)], names=_NAMES)
    return (table, features) if np.isfinite(features.data).all() else None


def _parse_table(text: str, file: File) -> tuple[Table, Features | None]:
    from scipy.sparse import csr_array

    table = Table.parse(text, file.where, file.reading, file.reading.separator)
    usual = table.usual_width

    def is_title(row: Sequence[str]) -> bool:
        if _is_header(row[0], row[-1]):
            return True
        if is_number(row[0]) or (usual <= 2 and len(row) == 2):
            return False
        # A paper may have a name for an id, and a slip among its numbers.
        numbers = row[1:-1] if abs(len(row) - usual) <= 1 and usual > 2 else row[1:2]
        return not any(map(is_number, numbers))

    table = table.below(len(list(takewhile(is_title, table.rows[:TOP]))))
    if not table.rows or table.width < 2:
        raise GraphCertError(
            f"{file.where} has no rows of an id, numbers and a class. Check that it is the right "
            f"file, or give {option('separator')}."
        )
    check_limit("nodes in one graph", len(table.rows), file.where)
    last = _class_column(table, split_lines(text))
    values = table.numbers(range(1, last))
    if (gaps := ~np.isfinite(values).all(axis=1)).any():
        raise table.error(int(gaps.argmax()), "a feature is missing or infinite. Write 0 for none.")
    rows = list(zip(table.cells(0), table.cells(last), strict=True))
    return replace(table, rows=[*rows], names=_NAMES), csr_array(values) if last > 1 else None


def _refuse_feature_as_class(table: Table) -> None:
    """Every row ends in an empty cell, which may be an unknown class or a stray separator."""
    last = {row[-1] for row in table.rows}
    if last <= {cell for row in table.rows for cell in row[1:-1]} or not all(
        map(str.isdecimal, last)
    ):
        raise GraphCertError(
            f"Every row of {table.where} ends in an empty cell. If the number before it is the "
            "class, remove the separators after it; if it is a feature, fill in one class."
        )
    table.reading.warn(
        f"Every row of {table.where} ends in an empty cell, and the number before it, which is "
        "unlike the features, was taken for the class."
    )


def _class_column(table: Table, lines: list[str]) -> int:
    """A row that is short of a feature must not have its class read as one."""
    worded = [len(row) for row in table.rows if not is_number(row[-1])]
    width = mode(worded) if worded else table.width
    ends_empty = [lines[n - 1].rstrip(' "').endswith((table.separator, "\t")) for n in table.lines]
    if all(ends_empty) and not worded:
        _refuse_feature_as_class(table)
    for i, (row, empty_class) in enumerate(zip(table.rows, ends_empty, strict=True)):
        unknown = len(row) == width - 1 and is_number(row[-1]) and (worded or empty_class)
        if len(row) != width and not unknown:
            raise table.error(
                i,
                f"this row has {len(row):,} cells, and others have {width:,}. Give each paper an "
                "id, a number for each word, and a class, which may be empty.",
            )
    return width - 1
