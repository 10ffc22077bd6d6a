"""The text file of GIN and DGCNN.

The first line counts the graphs. Each graph has a line `n label`, and then for each node a line
`tag m neighbours... features...`. The tags are the node labels.
"""

import re
from collections.abc import Iterator

import numpy as np

from graphcert._graphs.labels import key
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TableFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.tables.labelling import labels_in
from graphcert._readers.tables.table import TOP, Table
from graphcert._readers.tables.values import booleans, is_number, numbers
from graphcert._wording import option

_COUNT = re.compile(r"[0-9]{1,18}")


def is_gin(table: Table) -> bool:
    rows = table.rows[_title(table) :][:3]
    return [min(len(row), 3) for row in rows[:2]] == [1, 2] and all(
        _COUNT.fullmatch(key(row[0])) for row in rows[:2]
    )


def _title(table: Table) -> int:
    return next((i for i, row in enumerate(table.rows[:TOP]) if is_number(row[0])), 0)


def read_gin(table: Table) -> list[Draft]:
    table = table.below(_title(table))
    hint = f"If this is not the GIN format, give {option('format', 'edges')}."

    def count(row: int, column: int, what: str) -> int:
        if row >= len(table.rows):
            raise table.error(-1, f"the file ends before its counts are met. {hint}")
        cells = table.rows[row]
        if column >= len(cells) or not _COUNT.fullmatch(cell := key(cells[column])):
            raise table.error(row, f"expected {what}. {hint}")
        return int(cell)

    def graphs() -> Iterator[range]:
        """The rows of each graph's nodes."""
        check_limit("graphs", total := count(0, 0, "the number of graphs"), table.where)
        row = 1
        for _ in range(total):
            size = count(row, 0, "a graph's number of nodes")
            if len(table.rows[row]) != 2:
                raise table.error(row, f"expected a number of nodes and a label. {hint}")
            count(row + size, 0 if not size else 1, "a node's number of neighbours")
            yield range(row + 1, row + 1 + size)
            row += size + 1
        if row < len(table.rows):
            raise table.error(row, f"there is more than the {total} graphs announced. {hint}")

    spans, decimal = list(graphs()), table.decimal
    heads = table.keep([span.start - 1 for span in spans])
    nodes = [row for span in spans for row in span]
    tags = iter(booleans(table.keep(nodes).typed(0)))
    own_labels = labels_in(heads, 1) if table.reading.labels is None else heads.typed(1)
    drafts, width = [], None
    for span, y in zip(spans, own_labels, strict=True):
        edges, extras = [], list[str]()
        for node, row in enumerate(span):
            cells, end = table.rows[row], 2 + count(row, 1, "a node's number of neighbours")
            width = len(cells) - end if width is None else width
            if width < 0 or len(cells) != end + width:
                raise table.error(row, f"this row does not have {end - 2} neighbours. {hint}")
            ends = [count(row, column, "a neighbour's number") for column in range(2, end)]
            if ends and max(ends) >= len(span):
                raise table.error(row, f"this graph's nodes are 0 to {len(span) - 1}. {hint}")
            edges += [(node, other) for other in ends]
            extras += cells[end:]
        draft = Draft(len(span), np.array(edges, np.int64).reshape(-1, 2), y=y)
        draft.node_labels = [next(tags) for _ in span]
        if width:
            error_at = table.keep(np.repeat(span, width).tolist()).error
            draft.node_features = numbers(extras, decimal, error_at).reshape(-1, width)
        drafts.append(draft)
    return drafts


FORMATS.add("gin", TableFormat(read_gin, is_gin, precedence=3, rank=130))
