"""A column that says which graphs or nodes are for training, validation and testing.

`Dataset.splits` holds the split that came with the files. It may come from folders or files named
`train`, `val` and `test`. It may also come from a column: one that is headed `split` or `set`, or
that holds nothing but train, valid and test. To draw a split of your own, use
[`Dataset.split`][graphcert.Dataset.split] or [`Dataset.folds`][graphcert.Dataset.folds].
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_missing
from graphcert._wording import option, quoted, some

# Splits take the names that OGB gives them.
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_HEADINGS = ("split", "set")


def _usual(cell: str) -> str | None:
    return SPLITS.get(folded(cell).removesuffix("set"))


def split_key(cell: str) -> str:
    """The same for Train and training."""
    return _usual(cell) or cell


def may_hold_splits(table: Table, column: int) -> bool:
    """A quick look, by the heading and the first value."""
    cells = (row[column] for row in table.rows if column < len(row))
    first = next((cell for cell in cells if not is_missing(cell)), "")
    return folded(table.name(column)) in _HEADINGS or _usual(first) is not None


def holds_splits(table: Table, column: int) -> bool:
    return may_hold_splits(table, column) and are_splits(
        table.name(column), table.cells(column), table.reading
    )


def are_splits(heading: str, cells: Sequence[str], reading: Reading) -> bool:
    """Under an unusual heading, only if it has several splits and nothing else."""
    if folded(heading) in map(folded, (reading.label_column or "", *reading.named_targets)):
        return False
    names = {_usual(cell) for cell in set(cells) if not is_missing(cell)}
    if folded(heading) in _HEADINGS:
        return any(names)
    return len(names) > 1 and all(names)


def split_names(
    columns: Mapping[str, Sequence[str]], noun: str, where: str, reading: Reading
) -> list[str | None] | None:
    """Each row's split, if there is a column of splits among these.

    `noun` is what the rows are, such as "graphs".
    """
    found = [name for name, cells in columns.items() if are_splits(name, cells, reading)]
    if not found:
        for name in (name for name in columns if folded(name) == "split"):
            reading.note(f"The column {name} gave no splits, which are train, valid and test.")
        return None
    chosen = [name for name in found if folded(name) == "split"] or found
    if len(chosen) > 1:
        reading.warn(
            f"{where} has several columns of splits, so none is used: {some(chosen)}. "
            "Head one of them `split`."
        )
        return None
    [heading] = chosen
    spelt = {c: None if is_missing(c) else split_key(c) for c in set(columns[heading])}
    names = [spelt[cell] for cell in columns[heading]]
    sizes = Counter(names)
    if unplaced := sizes.pop(None, 0):
        reading.warn(f"{heading} is empty for {unplaced:,} of the {noun}, which are in no split.")
    if others := [quoted(name) for name in sizes if name not in SPLITS]:
        reading.warn(
            f"Besides train, valid and test, {heading} has {some(others)}. Those {noun} are used "
            f"only if {option('split')} names them. If that is a slip, correct it."
        )
    listed = some(f"{name} {size:,}" for name, size in sizes.items())
    rest = some(name for name in found if name != heading)
    reading.note(f"Took the splits from {heading}: {listed}.{rest and f' Ignored {rest}.'}")
    return names
