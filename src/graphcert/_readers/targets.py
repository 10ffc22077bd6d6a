r"""`targets=`: which of the columns that readers found become the graphs' targets.

A graph has one `y`, and any number of named `targets`. Each target is a class or a real value, or
None where it is unknown. No model or rule sees them.

```python
from pathlib import Path
from graphcert import load

Path("assays.csv").write_text("smiles,liver,kidney\nCCO,0,\nCCN,1,0\nCCC,,1\n")
assays = load("assays.csv", targets=["liver", "kidney"])

assert assays[0].targets == {"liver": 0, "kidney": None}
assert assays.task("kidney").classes == {0: 1, 1: 1}
```

A single target is also the `y`, so `targets=["expt"]` loads FreeSolv's values. Beside several
targets no column is guessed to be the `y`, though `label_column` may name one. An empty cell, `NA`,
`NaN` and the like are unknown. Text among numbers, such as `>10`, is refused with its line.

`targets="*"` takes every column of numbers, and every column of text with at most 20 values that
repeat. It leaves out molecules, names, ids, row numbers, splits and remarks. The notes list what
was taken and what was left out. Check them, since FreeSolv's `calc` and a column of laboratories
are taken too.

In a shell write `--targets '*'`, and `--targets '"a, b",c'` for a name with a comma.

| source | names of the targets |
|---|---|
| A table of molecules, a label table, SDF | The columns or data fields |
| An edge table of many graphs | The columns that have one value in each graph |
| GraphML, GEXF, GML, JSON, DOT, MATLAB structs, networkx | The graph attributes |
| OGB | The header of `mapping/mol.csv.gz`, or else `y_0`, `y_1`, ... |
| TU | `attribute`, or `attribute_0`, `attribute_1`, ... |
| PyG data and rows of the hub whose `y` is a row | `y_0`, `y_1`, ... |

The last two sources have their targets without the option too. With the option, a TU set's classes
are the target `label`.

A `y` that is a row of numbers is several targets, and never a class. If all such rows are one-hot,
`load` warns and `fit` refuses them. Make the position of the 1 the `y`, or give `targets="*"`.
"""

import re
from collections.abc import Sequence

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import known
from graphcert._graphs.targets import row_targets
from graphcert._readers.drafts import Draft, of_graphs
from graphcert._readers.reading import ALL_TARGETS, Reading
from graphcert._readers.splits import are_splits
from graphcert._readers.tables.labelling import (
    NOT_LABELS,
    GraphSheet,
    SheetColumns,
    labels_in,
    like_classes,
    non_number_error,
    sheet_columns,
)
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_gap, is_missing, is_number, is_numeral, lookalikes
from graphcert._types import Label
from graphcert._wording import option, some

_LIKE_ID = re.compile(r".*(ids?|identifier|index|number|no|nr|key|code|cas|casrn)")
# Such as 3100, EN3-97 and 50-00-0, and unlike >10.
_CODE = re.compile(r"\w[\w./:#-]*")
_MOST_NAMED = 30


def take_targets(drafts: Sequence[Draft], where: str, reading: Reading) -> None:
    drafts = [draft for draft in drafts if not draft.rejected]
    if reading.targets is None or not drafts:
        return
    columns = sheet_columns(draft.sheets for draft in drafts)
    given = [draft.targets or row_targets(known(draft.y)) for draft in drafts]
    if not any(given) and not any(_is_offered(places) for places in columns.values()):
        given = [{} if draft.y is None else {"y": draft.y} for draft in drafts]
    ready = dict.fromkeys(name for own in given for name in own)
    if reading.targets == ALL_TARGETS:
        names = _all_that_fit(list(ready), columns, where, reading)
    else:
        names = [_spelt(name, [*ready, *columns], columns, where) for name in reading.targets]
    found = {
        name: _values(drafts, columns[name], name)
        if name in columns
        else [own.get(name) for own in given]
        for name in names
    }
    found = {name: of_graphs(values, name, drafts, where) for name, values in found.items()}
    for name, values in found.items():
        if all(known(value) is None for value in values):
            reading.warn(f"The target {name} is unknown for every graph.")
        if alike := lookalikes(values):
            reading.warn(f"These classes of {name} look alike, but differ: {some(alike)}.")
    for row, draft in enumerate(drafts):
        draft.targets = {name: values[row] for name, values in found.items()}
        if row_targets(known(draft.y)):
            draft.y = None
        if reading.label_column is None and len(found) == 1:
            if draft.y not in (None, draft.targets[names[0]]):
                reading.note(f"The target {names[0]} takes the place of the graphs' labels.")
            draft.y = draft.targets[names[0]]


def _is_offered(places: SheetColumns) -> bool:
    return any(column in sheet.offered for sheet, column in places.items())


def _spelt(name: str, names: list[str], columns: dict[str, SheetColumns], where: str) -> str:
    """As the data spells a name. Columns also go by their number from 1."""
    alike = list(dict.fromkeys(other for other in names if folded(other) == folded(name)))
    if name in names or len(alike) == 1:
        return name if name in names else alike[0]
    for other, places in columns.items() if name.isdecimal() else ():
        if int(name) - 1 in places.values():
            return other
    remedy = choices(name, names) if names else f"Give a table of {option('labels')}."
    raise GraphCertError(f"{where} has no target {name!r}. {remedy}")


def _all_that_fit(
    ready: list[str], columns: dict[str, SheetColumns], where: str, reading: Reading
) -> list[str]:
    fitting = [name for name, places in columns.items() if _fits(name, places, reading)]
    names = list(dict.fromkeys([*ready, *fitting]))
    rest = some((name for name in columns if name not in names), _MOST_NAMED)
    if not names:
        remedy = f"Name some of {rest} in {option('targets')}, or give" if rest else "Give"
        raise GraphCertError(
            f"{where} has no column of numbers or classes to take for a target. {remedy} a table "
            f"of {option('labels')}."
        )
    left = f" Left out {rest}: no measurements or classes." if rest else ""
    reading.note(f"Took the targets {some(names, _MOST_NAMED)}.{left}")
    return names


def _fits(name: str, places: SheetColumns, reading: Reading) -> bool:
    if not _is_offered(places) or folded(name) in NOT_LABELS:
        return False
    cells = [c for sheet, at in places.items() for c in sheet.table.cells(at) if not is_gap(c)]
    distinct = set(cells)
    if _are_ids(name, cells) or are_splits(name, cells, reading):
        return False
    numeric = all(_is_numeric(sheet.table, column) for sheet, column in places.items())
    for sheet, column in places.items():
        if not numeric and (error := non_number_error(sheet.table, column)) is not None:
            if 2 * sum(map(is_number, cells)) > len(cells):
                raise GraphCertError(f"{error} Or name the other columns in {option('targets')}.")
            reading.warn(f"{error} Until then it is no target.")
            return False
    if numeric:
        return not all(map(is_missing, distinct))
    return len(distinct) > 1 and like_classes(cells, alone=False)


def _are_ids(name: str, cells: list[str]) -> bool:
    """A heading such as `lipid` or `ring number` does not tell, so the cells must be like ids."""
    distinct = set(cells)
    if not _LIKE_ID.fullmatch(folded(name)) or not all(map(_CODE.fullmatch, distinct)):
        return False
    text = [cell for cell in distinct if not is_number(cell)]
    if not all(cell.isdecimal() for cell in distinct.difference(text)):
        return False
    mixed = 0 < len(text) < len(distinct) and all(re.search("[0-9]", cell) for cell in text)
    return mixed or len(distinct) > max(2, 0.9 * len(cells))


def _is_numeric(table: Table, column: int) -> bool:
    return all(is_numeral(c, table.decimal) or is_missing(c) for c in set(table.cells(column)))


def _values(drafts: Sequence[Draft], places: SheetColumns, name: str) -> list[Label]:
    typed = {sheet: _typed(sheet, column, name) for sheet, column in places.items()}
    return [
        next((typed[sheet][row] for sheet, row in draft.sheets if sheet in typed), None)
        for draft in drafts
    ]


def _typed(sheet: GraphSheet, column: int, name: str) -> list[Label]:
    table = sheet.table
    if sheet.names.count(name) > 1:
        raise GraphCertError(f"{table.where}: two columns are named {name!r}. Rename one.")
    if all(map(is_missing, table.cells(column))):
        return [None] * len(table.rows)
    return [None if isinstance(x, str) and is_gap(x) else x for x in labels_in(table, column)]
