"""What the node-property sets of the Open Graph Benchmark say of their nodes."""

import re

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.files import File
from graphcert._readers.node_classes import numbered_classes
from graphcert._readers.reading import Reading
from graphcert._readers.tables.number_files import Numbers, check_rows, rows_for
from graphcert._types import Array
from graphcert._wording import option, some

_READ = ("edge", "edge-feat", "node-feat", "node-label", "num-node-list", "num-edge-list")
_EMPTY_ROW = re.compile(r'^[ \t]*("")?[ \t]*$', re.M)


def describe_nodes(draft: Draft, parts: dict[str, File], reading: Reading) -> None:
    """`parts` are the files of raw/. Those like node_year.csv.gz are attributes."""
    draft.node_y = _classes(parts["node-label"], draft.num_nodes, reading)
    others = {name: file for name, file in parts.items() if name not in _READ}
    for name, file in others.items():
        if name.startswith("node_"):
            values = rows_for(file, draft.num_nodes)
            draft.node_attrs[name] = values[:, 0] if values.shape[1] == 1 else values
    if ignored := [file.path for name, file in others.items() if name not in draft.node_attrs]:
        reading.note(f"Ignored {some(ignored)}.")
    if reading.directed is None:
        reading.note(
            "OGB's files do not say whether edges are directed, so they are not. "
            f"{option('directed', True)} keeps their directions."
        )


def _classes(file: File, count: int, reading: Reading) -> Array | None:
    text = file.text().removesuffix("\n")
    if text.count("\n") + 1 == count:  # Then an empty row is an unknown class.
        text = _EMPTY_ROW.sub("nan", text)
    values = Numbers(text, file.where, reading).values
    check_rows(file, len(values), count)
    width, chosen = values.shape[1], reading.node_y
    if chosen is None and width == 1:
        return numbered_classes(values[:, 0], reading)
    if chosen is not None and (reading.nodes is not None or not str(chosen).isdecimal()):
        reading.note(f"Ignored {file.path}, for {option('node_y', chosen)}.")
        return None
    if not 1 <= int(chosen or 0) <= width:
        columns = f"{width:,} columns" if width > 1 else f"{width} column"
        raise GraphCertError(
            f"{file.where} has {columns} of labels, and a node has one class. "
            f"Choose a column by its number, as with {option('node_y', 1)}."
        )
    reading.used.add("node_y")
    return numbered_classes(values[:, int(chosen or 0) - 1], reading)
