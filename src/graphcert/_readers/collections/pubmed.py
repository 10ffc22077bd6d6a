"""Pubmed.

Give a folder with `NAME.NODE.paper.tab` and `NAME.DIRECTED.cites.tab`, as they come from LINQS. The
result is as for other citation networks. The second file alone is the format `pubmed-cites`.

A row of the first file has a paper, its `label=`, and `word=weight` for each of its words. A row of
the second has a number, `paper:1`, `|` and `paper:2`. The files' second rows declare the fields.
"""

import re
from collections.abc import Iterator, Sequence

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key
from graphcert._readers.drafts import Draft, from_ends
from graphcert._readers.files import File
from graphcert._readers.formats import FORMATS, CollectionFormat, TextFormat
from graphcert._readers.node_classes import written_classes
from graphcert._readers.reading import Reading
from graphcert._readers.side_tables.nodes import list_nodes
from graphcert._readers.tables.values import identifiers, numbers, typed
from graphcert._wording import quoted, refusal, some

_CELL = re.compile(r'[^\s,;"]+')
_START = r'^"?{}"?[\t,; ]+"?\w+"?[\t,; ]*\n[\s,;"]*(NO_FEATURES|(cat|numeric|string)[:=])'
_EDGES, _NODES = _START.format("(UN)?DIRECTED"), _START.format("NODE")


def _rows(text: str, start: str, where: str) -> Iterator[tuple[int, str]]:
    """From the one that declares the fields."""
    if (found := re.search(start, text, re.I | re.M)) is None:
        cause = "it lacks the two rows that such a file starts with. Get a whole copy."
        raise refusal(where, None, cause)
    first = text.count("\n", 0, found.end())
    lines = enumerate(text.split("\n")[first:], first + 1)
    return ((number, line) for number, line in lines if _CELL.search(line))


def read_citations(text: str, where: str, reading: Reading) -> list[Draft]:
    if re.search(_NODES, text[:2000], re.I | re.M):
        raise GraphCertError(f"{where} holds the nodes of a data set. Give its folder or archive.")
    ends = []
    for number, line in list(_rows(text, _EDGES, where))[1:]:
        cells = _CELL.findall(line)
        if cells[2:3] != ["|"] or len(cells) < 4:
            cause = f"{quoted(line)} is not a number, a paper, | and a paper. Correct it."
            raise refusal(where, number, cause)
        ends += [key(cell.rpartition(":")[2]) for cell in cells[1:4:2]]
        if cells[4:]:
            reading.note("Ignored edge data.")
    if not ends:
        raise GraphCertError(f"{where} lists no edges. Check that it is the right file.")
    return [from_ends(identifiers(ends))]


def _sets(files: Sequence[File]) -> list[str]:
    return [
        str(file.path)
        for file in files
        if ".node." in file.path.name.lower() and _edges(files, file)
    ]


def _edges(files: Sequence[File], nodes: File) -> list[File]:
    name = re.escape(str(nodes.path).lower().partition(".node.")[0])
    return [f for f in files if re.match(rf"{name}\.(un)?directed\.", str(f.path).lower())]


def read_set(files: Sequence[File], place: str, reading: Reading) -> tuple[list[Draft], str]:
    papers = next(file for file in files if str(file.path) == place)
    cites = _edges(files, papers)[0]
    if others := [file.path for file in files if file not in (papers, cites)]:
        reading.note(f"Ignored {some(others)}.")
    (draft,) = read_citations(cites.text(), cites.where, reading)
    _describe(draft, papers)
    draft.name = papers.stem.partition(".")[0]
    return [draft], draft.name


def _describe(draft: Draft, file: File) -> None:
    from scipy.sparse import csr_array

    (_, declared), *rows = _rows(file.text(), _NODES, file.where)
    words = dict.fromkeys(re.findall(r"numeric:([^\s:]+)", declared.lower()))
    column_of = {word: i for i, word in enumerate(words)}
    ids, labels, owners, columns, weights = [], [], [], [], []
    for row, (number, line) in enumerate(rows):
        paper, *cells = re.findall(r'[^\s;"]+', line if "\t" in line else line.replace(",", " "))
        if not cells:
            raise refusal(file.where, number, f"{quoted(line)} has no fields. Give it a label=.")
        ids.append(key(paper))
        labels.append("")
        for cell in cells:
            name, _, value = cell.partition("=")
            if (name := name.lower()) == "summary":  # It lists the words again.
                break
            if name == "label":
                labels[-1] = value
            elif name in column_of:
                owners.append(row)
                columns.append(column_of[name])
                weights.append(value)
            else:
                cause = f"{quoted(cell)} is no field that the file declares. Correct it."
                raise refusal(file.where, number, cause)
    if len(set(ids)) < len(ids) or (absent := set(map(key, draft.node_ids)) - set(ids)):
        cause = "a paper has two rows" if len(set(ids)) < len(ids) else f"it lacks {some(absent)}"
        raise refusal(file.where, None, f"{cause}. Give a row for each paper.")

    def error_at(row: int, cause: str) -> GraphCertError:
        return refusal(file.where, rows[row][0], cause)

    values = numbers(weights, ".", lambda at, cause: error_at(owners[at], cause))
    list_nodes(draft, ids, fixed=True)
    draft.from_edge_list = False
    draft.node_features = csr_array((values, (owners, columns)), (len(ids), len(words)))
    draft.node_y = written_classes(typed(labels, ".", error_at))


FORMATS.add("pubmed-cites", TextFormat(read_citations, (), f"{_EDGES}|{_NODES}", rank=164))
FORMATS.add("pubmed", CollectionFormat(read_set, _sets, "NAME.NODE.paper.tab", rank=163))
