"""A list of numbers in each cell: a node's features, or the indices of those that are 1.

Lists that all have one length are the features' values. Lists of whole numbers that differ in
length are the indices of the features that are 1, counted from 0, and give sparse features. Where
both readings fit, `lists="values"` or `lists="indices"` chooses.
"""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from graphcert._readers.features.rows import FeatureRows, narrowed
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._readers.tables.values import MISSING, TRUTH, ErrorAt, is_missing, is_numeral
from graphcert._types import Array
from graphcert._wording import counted, option, quoted

_LIST = re.compile(r"[\[({]\s*[\])}]|[\[({]?\s*(?=\S)([-+.,;|\s\de]|nan?|null|true|false)+[\])}]?")
# As accountants write a negative one, or with marks between its thousands.
_ONE_NUMBER = re.compile(r"\([\d.]+\)|-?[1-9]\d{0,2}([ ,]\d{3})+([.,]\d+)?")
_BRACKETS = "[](){}"
# Only spaces stand between two numbers, so that a comma would mark decimals.
_SPACED = re.compile(r"\d\s+[-+.\d]")
_WORD = re.compile(r"(?<![\d.])[a-z<][a-z/>]*")
_SPELT = {**dict.fromkeys(MISSING, "nan"), **{word: str(n) for word, n in TRUTH.items()}}
_SAMPLE, _ROWS = 200, 4_096


def is_list(cell: str) -> bool:
    return _LIST.fullmatch(cell.lower()) is not None


def are_lists(cells: Sequence[str], decimal: str | None) -> bool:
    """A few odd cells among numbers are slips, and make no lists of the others."""
    given = [cell for cell in cells if not is_missing(cell) and not _ONE_NUMBER.fullmatch(cell)]
    longer = [cell for cell in given if not is_numeral(cell, decimal)]
    several = [cell for cell in longer if is_list(cell) and re.search(r"[\[({,;|\s]", cell)]
    return 2 * len(several) > len(longer) and 4 * len(several) >= len(given)


def read_lists(
    cells: Sequence[str], decimal: str | None, error_at: ErrorAt, reading: Reading
) -> FeatureRows:
    """An empty cell is a row of gaps among values, and a node without ones among indices."""
    from scipy.sparse import csr_array

    reading.used.add("lists")
    mark = _mark(cells, decimal, error_at)
    parts, lengths, repeating = [], [], 0
    for first in range(0, len(cells), _ROWS):
        own = cells[first : first + _ROWS]
        if (found := _parsed(own, mark)) is None:
            row = first + next(i for i, cell in enumerate(own) if _parsed([cell], mark) is None)
            raise error_at(row, f"{quoted(cells[row])} is not a list of numbers. Correct it.")
        parts.append(narrowed(found[0]))
        lengths.append(found[1])
        repeating += _rows_with_repeats(*found)
    values, counts = np.concatenate(parts), np.concatenate(lengths)
    parts.clear()
    if not _are_indices(values, counts, repeating, cells, error_at, reading):
        return FeatureRows(_as_rows(values, counts, error_at))
    width = int(values.max(initial=0)) + 1
    check_limit("feature columns", width, "A list of indices")
    indices, starts = values.astype(np.int32), np.append(0, counts.cumsum()).astype(np.int32)
    del values
    ones = csr_array((np.ones(len(indices), np.float32), indices, starts), (len(cells), width))
    ones.sum_duplicates()
    ones.data[:] = 1
    reading.note(f"Read the lists as the indices of ones, among {counted(width, 'feature')}.")
    return FeatureRows(ones, open_ended=True)


def _mark(cells: Sequence[str], decimal: str | None, error_at: ErrorAt) -> str:
    """What stands between the numbers."""
    sample = range(0, len(cells), len(cells) // _SAMPLE + 1)
    text = "x".join(cells[i] for i in sample)
    mark = next((each for each in ";|" if each in text), " " if _SPACED.search(text) else ",")
    if mark != "," and "," in text and decimal in (None, "."):
        row = next(i for i in sample if "," in cells[i])
        raise error_at(
            row,
            f"the commas in {quoted(cells[row])} may mark decimals, or part numbers. Give "
            f"{option('decimal', ',')}, or part all numbers in the same way.",
        )
    return mark


def _parsed(cells: Sequence[str], mark: str) -> tuple[Array, Array] | None:
    """All the numbers, and how many each cell has. None if one is no list of finite numbers."""
    bare = (cell.removesuffix(",)").strip(_BRACKETS).strip() for cell in cells)
    # Infinity ends each row, so that compiled code parses them all at once.
    text = "".join(f"{'' if is_missing(cell) else cell} inf " for cell in bare).lower()
    if mark != " " and re.search(rf"[{mark}]\s*([{mark}]|inf)|(^|inf)\s*[{mark}]", text):
        return None
    text = text.replace(mark, " ").replace(",", ".").replace("\u2212", "-")
    if any(letter in text for letter in "aorul"):
        text = _WORD.sub(lambda word: _SPELT.get(word[0], word[0]), text)
    try:
        with warnings.catch_warnings(action="error"):
            values = np.fromstring(text, sep=" ")
    except (ValueError, Warning):
        return None
    ends = np.flatnonzero(np.isinf(values))
    if len(ends) != len(cells):
        return None
    return np.delete(values, ends), np.diff(ends, prepend=-1) - 1


def _rows_with_repeats(values: Array, counts: Array) -> int:
    """Or with anything else that no index is."""
    rows = np.repeat(np.arange(len(counts)), counts)
    odd = ~_may_be_index(values)
    keys = np.sort(rows << 32 | np.where(odd, 0, values).astype(np.int64))
    return len(np.union1d(keys[1:][keys[1:] == keys[:-1]] >> 32, rows[odd]))


def _may_be_index(values: Array) -> Array:
    return np.asarray((values >= 0) & (values < 2**31) & (values == np.floor(values)))


def _are_indices(
    values: Array,
    counts: Array,
    repeating: int,
    cells: Sequence[str],
    error_at: ErrorAt,
    reading: Reading,
) -> bool:
    """Values come in rows of one length, and indices seldom repeat within a row."""
    filled = counts[counts > 0]
    if reading.lists == "values" or (reading.lists is None and 2 * repeating > len(filled)):
        return False
    odd = ~_may_be_index(values) if repeating else np.zeros(1, bool)
    if reading.lists is None and len(filled) and not np.ptp(filled):
        if odd.any() or values.max() < filled[0] > 1:
            return False
        row = int(counts.argmax())
        raise error_at(
            row,
            f"{quoted(cells[row])} may be the values of the features, or the indices of those "
            f"that are 1. Give {option('lists', 'values')} or {option('lists', 'indices')}.",
        )
    if odd.any():
        row = int(np.searchsorted(counts.cumsum(), odd.argmax(), "right"))
        raise error_at(
            row,
            f"{values[odd.argmax()]:g} is no index, and only lists of indices may differ in "
            "length. Correct it.",
        )
    return True


def _as_rows(values: Array, counts: Array, error_at: ErrorAt) -> Array:
    width = int(np.bincount(counts[counts > 0], minlength=1).argmax())
    if (odd := (counts != width) & (counts > 0)).any():
        raise error_at(
            int(odd.argmax()),
            f"this list has {counts[odd][0]:,} numbers, and most have {width:,}. Correct it, or "
            f"give {option('lists', 'indices')} if they are the indices of ones.",
        )
    check_limit("cells", (counts == 0).sum() * width, "A column of lists")
    rows = np.full((len(counts), width), np.nan, values.dtype)
    rows[counts > 0] = values.reshape(-1, width or 1)[:, :width]
    return rows
