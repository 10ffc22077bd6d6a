"""Cells of text as the numbers, labels and ids that they spell."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._types import Array, Label
from graphcert._wording import option, quoted

# Makes the error for a row, given its cause.
Blame = Callable[[int, str], GraphCertError]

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
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[0-9]{1,3}(,[0-9]{3})+(\.[0-9]+)?"),
    ",": re.compile(r"[-+]?[0-9]{1,3}(\.[0-9]{3})+(,[0-9]+)?"),
}
_MARKED_WHOLE = re.compile(r"-?[1-9][0-9]{0,2}([,.' ][0-9]{3})+")
# Leading zeros and very many digits mark a code, which must keep its spelling.
_CODE = re.compile(r"0[0-9]+|-?[0-9]{19,}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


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


def identifiers(cells: Sequence[str]) -> list[Label]:
    """Integers if all are spelt as such, and else the text."""
    return list(map(int, cells)) if all(map(_INTEGER.fullmatch, cells)) else list(cells)


def numbers(cells: Sequence[str], decimal: str | None, blame: Blame) -> Array:
    """Floats, with NaN for what is missing."""
    parsed = _parsed(cells, decimal, blame)
    for cell, value in parsed.items():
        if value is None:
            hint = f" If it has thousands marks, give {option('decimal')}." * bool(
                re.search(r"[0-9][.,][0-9]", cell)
            )
            raise blame(cells.index(cell), f"{quoted(cell)} is not a number. Correct it.{hint}")
    return np.fromiter(map(parsed.__getitem__, cells), float, len(cells))


def typed(cells: Sequence[str], decimal: str | None, blame: Blame) -> list[Label]:
    """Numbers if all that is there are numbers, and else text. What is missing is None."""
    given = {cell for cell in set(cells) if not is_missing(cell)}
    numeric = given and all(
        (is_number(cell) or (decimal and _GROUPED[decimal].fullmatch(cell)))
        and not _CODE.fullmatch(cell)
        for cell in given
    )
    if not numeric:
        return [cell or None for cell in cells]
    parsed: dict[str, Any] = _parsed(cells, decimal, blame)
    if any(parsed[cell] is None for cell in given):
        numbers(cells, decimal, blame)
    if all(parsed[cell].is_integer() and abs(parsed[cell]) < 1e18 for cell in given):
        parsed = {cell: int(cell if _INTEGER.fullmatch(cell) else parsed[cell]) for cell in given}
    return [parsed[cell] if cell in given else None for cell in cells]


def _parsed(cells: Sequence[str], decimal: str | None, blame: Blame) -> dict[str, float | None]:
    distinct = dict.fromkeys(cells)
    commas = [cell for cell in distinct if "," in cell and is_number(cell)]
    points = any("." in cell for cell in distinct)
    if commas and not decimal and (points or all(map(_THOUSANDS.fullmatch, commas))):
        raise blame(
            cells.index(commas[0]),
            f"the comma in {commas[0]!r} may mark decimals or thousands. "
            f"Give {option('decimal', ',')} or {option('decimal', '.')}.",
        )

    def parse(cell: str) -> float | None:
        if decimal and _GROUPED[decimal].fullmatch(cell):
            cell = cell.replace("," if decimal == "." else ".", "")
        if is_number(cell) and not (decimal == "." and "," in cell):
            return as_float(cell)
        return np.nan if is_missing(cell) else TRUTH.get(cell.lower())

    return {cell: parse(cell) for cell in distinct}
