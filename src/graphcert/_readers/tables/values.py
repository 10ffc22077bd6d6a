"""Cells of text as the numbers, labels and ids that they spell.

Numbers may have decimal commas. Give `decimal` where that cannot be told, as for `1,500`, or for
`1.500` between semicolons. An empty cell, `NA`, `NaN` and the like are gaps.

Ids and labels keep their spelling. A column of whole numbers gives integers, but `007` stays text.
Node data that is all `true` and `false`, in any letter case, gives booleans in every text format.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._types import Array, Label
from graphcert._wording import option, quoted

# Makes the error for a row, given its cause.
ErrorAt = Callable[[int, str], GraphCertError]

MISSING = frozenset({"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "?", "-"})
# As R, pandas and spreadsheets in several languages write them.
TRUTH = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero"), 1.0),
    **dict.fromkeys(("false", "falsch", "faux", "falso"), 0.0),
}
# Among numbers these mark a gap, but among words they may be classes.
_WORDS = ("none", "-")

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_NUMBER = re.compile(r"[-+\u2212]?(([0-9]+([.,][0-9]+|\.)?|\.[0-9]+)(e[-+]?[0-9]+)?|inf)", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# In place of a decimal mark that was not given, for a table whose cells stand between semicolons.
SEMICOLONS = ";"
_GROUPED = {
    ".": re.compile(r"[-+]?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?"),
    ",": re.compile(r"[-+]?[0-9]{1,3}(\.[0-9]{3})+(,[0-9]+)?"),
    SEMICOLONS: re.compile(r"[-+]?[0-9]{1,3}(\.[0-9]{3})+,[0-9]+"),
}
_MARKED_WHOLE = re.compile(r"-?[1-9][0-9]{0,2}([,.' ][0-9]{3})+")
# Leading zeros and very many digits mark a code, which must keep its spelling.
_CODE = re.compile(r"0[0-9]+|-?[0-9]{19,}")
_CODES = re.compile(rf"^({_CODE.pattern})$", re.M)
_PLAIN = re.compile(r"[-+.0-9eE]*")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_numeral(cell: str, decimal: str | None) -> bool:
    """Where the decimal mark is known, a number may also have marks between its thousands."""
    return is_number(cell) or bool(decimal and _GROUPED[decimal].fullmatch(cell))


def is_entry(cell: str) -> bool:
    """What a matrix may hold."""
    return is_number(cell) or cell.lower() in TRUTH


def as_float(number: str) -> float:
    return float(number.replace(",", ".").replace("\u2212", "-"))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_gap(cell: str) -> bool:
    """Missing, even where the other cells are words."""
    return is_missing(cell) and cell.lower() not in _WORDS


def lookalikes(values: Iterable[Label]) -> list[str]:
    """Those that differ only in letter case, a full stop, thousands marks, or being in quotes."""

    def plain(value: Label) -> str:
        text = str(value).strip().casefold().rstrip(".")
        return re.sub("[,.' ]", "", text) if _MARKED_WHOLE.fullmatch(text) else text

    distinct = dict.fromkeys(value for value in values if isinstance(value, str | int))
    if len(set(map(plain, distinct))) == len(distinct):
        return []
    groups: dict[str, list[Label]] = {}
    for value in distinct:
        groups.setdefault(plain(value), []).append(value)
    return [quoted(value) for group in groups.values() if len(group) > 1 for value in group]


def first_non_number(values: Sequence[Label], decimal: str | None = None) -> int | None:
    """The first text, such as >10, among values that are mostly numbers."""
    counts = Counter(values)
    text = [value for value in counts if isinstance(value, str) and not is_missing(value)]
    numbers: list[Label] = [value for value in counts if isinstance(value, Real)]
    numerals = {value for value in text if is_numeral(value, decimal)}
    words = [value for value in text if value not in numerals]
    if not words:
        return values.index(text[0]) if text and numbers else None
    numbers += numerals
    rare = sum(map(counts.__getitem__, words)) < sum(map(counts.__getitem__, numbers))
    measured = any(is_number(str(n)) and as_float(str(n)) % 1 for n in numbers)
    return values.index(words[0]) if rare or measured or len(words) < len(numbers) else None


def non_number_cause(value: Label, what: str) -> str:
    return (
        f"{quoted(value)} stands among the numbers of {what}. Correct it, or leave it empty if it "
        "is unknown. If it is a class, spell the others as words too."
    )


def checked_classes(values: list[Label], what: str, error_at: ErrorAt) -> list[Label]:
    """Among numbers, text is refused, but for the marks of a gap, which become None."""
    if (at := first_non_number(values)) is not None:
        raise error_at(at, non_number_cause(values[at], what))
    gaps = {value for value in set(values) if isinstance(value, str) and is_missing(value)}
    rest = set(values) - gaps - {None}
    if rest and all(isinstance(value, Real) or is_number(str(value)) for value in rest):
        return [None if value in gaps else value for value in values]
    return values


def booleans(values: list[Label]) -> list[Label]:
    """As booleans, if all that is there spells true or false in any letter case."""
    truth: dict[Label, bool | None] = {}
    for value in values:
        if isinstance(value, str) and value not in truth:
            word = value.strip().lower()
            if word not in TRUTH and word not in MISSING:
                return values
            truth[value] = bool(TRUTH[word]) if word in TRUTH else None
        elif not isinstance(value, str | bool | None):
            return values
    found = [truth.get(value, value) for value in values]
    return values if all(value is None for value in found) else found


def identifiers(cells: Sequence[str]) -> list[Label]:
    """Integers if all are spelt as such, and else the text."""
    return list(map(int, cells)) if all(map(_INTEGER.fullmatch, cells)) else list(cells)


def numbers(cells: Sequence[str], decimal: str | None, error_at: ErrorAt) -> Array:
    """Floats, with NaN for what is missing."""
    if (plain := _plain_numbers(cells, decimal)) is not None:
        return plain
    parsed = _parsed(cells, decimal, error_at)
    for cell, value in parsed.items():
        if value is None:
            cause = f"{quoted(cell)} is not a number. Correct it."
            if re.search(r"[0-9][.,][0-9]", cell):
                cause += f" If it has thousands marks, give {option('decimal')}."
            raise error_at(cells.index(cell), cause)
    return np.fromiter(map(parsed.__getitem__, cells), float, len(cells))


def typed(cells: Sequence[str], decimal: str | None, error_at: ErrorAt) -> list[Label]:
    """Numbers if all that is there are numbers, and else text. What is missing is None."""
    plain = None if _CODES.search("\n".join(cells)) else _plain_numbers(cells, decimal)
    if plain is not None and (plain > np.floor(plain)).any():
        return [value if cell else None for cell, value in zip(cells, plain.tolist(), strict=True)]
    given = {cell for cell in set(cells) if not is_missing(cell)}
    numeric = given and all(is_numeral(c, decimal) and not _CODE.fullmatch(c) for c in given)
    if not numeric:
        return [cell or None for cell in cells]
    parsed: dict[str, Any] = _parsed(cells, decimal, error_at)
    if any(parsed[cell] is None for cell in given):
        numbers(cells, decimal, error_at)
    if all(parsed[cell].is_integer() and abs(parsed[cell]) < 1e18 for cell in given):
        parsed = {cell: int(cell if _INTEGER.fullmatch(cell) else parsed[cell]) for cell in given}
    return [parsed[cell] if cell in given else None for cell in cells]


def _plain_numbers(cells: Sequence[str], decimal: str | None) -> Array | None:
    """Compiled code reads a column of nothing but plain numbers and empty cells."""
    if decimal not in (None, ".") or not _PLAIN.fullmatch("".join(cells)):
        return None
    try:
        return np.array([cell or "nan" for cell in cells], float)
    except ValueError:
        return None


def _parsed(
    cells: Sequence[str], decimal: str | None, error_at: ErrorAt
) -> dict[str, float | None]:
    distinct = dict.fromkeys(cells)
    commas = [cell for cell in distinct if "," in cell and is_number(cell)]
    points = [cell for cell in distinct if "." in cell]
    unclear = []
    # One more cell may bring a refusal, but never another value for the others.
    if not decimal and (points or all(map(_THOUSANDS.fullmatch, commas))):
        unclear = commas
    elif decimal == SEMICOLONS:
        unclear = list(filter(_THOUSANDS.fullmatch, points))
        if len(unclear) < len(points) and not any("," in cell for cell in distinct):
            unclear = []
    if unclear:
        raise error_at(
            cells.index(unclear[0]),
            f"the {'point' if decimal else 'comma'} in {unclear[0]!r} may mark decimals or "
            "thousands. "
            f"Give {option('decimal', ',')} or {option('decimal', '.')}.",
        )

    def parse(cell: str) -> float | None:
        if decimal and _GROUPED[decimal].fullmatch(cell):
            cell = cell.replace("," if decimal == "." else ".", "")
        if is_number(cell) and not (decimal == "." and "," in cell):
            return as_float(cell)
        return np.nan if is_missing(cell) else TRUTH.get(cell.lower())

    return {cell: parse(cell) for cell in distinct}
