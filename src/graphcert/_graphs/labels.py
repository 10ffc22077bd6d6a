"""Labels of graphs and nodes, kept as the data spells them."""

import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._types import Array, Label

_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})[.,]0{1,2}|-?[0-9](\.[0-9]+)?[eE]\+[01][0-9]")


def plain(value: Any) -> Label:
    """A hashable Python value in place of a NumPy or torch scalar, a list or an array."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return plain(value[0]) if len(value) == 1 else tuple(map(plain, value))
    try:
        hash(value)
    except TypeError:
        raise GraphCertError(f"{value!r} cannot be a label. Use numbers or text.") from None
    return value


def known(value: Any) -> Label:
    """A graph's label, or None for NaN or pandas' NA, which is how tables spell an unknown one."""
    label = plain(value)
    missing = label != label if isinstance(label, float) else type(label).__name__ == "NAType"
    return None if missing else label


def ordered(labels: Iterable[Label]) -> list[Label]:
    """The distinct labels: numbers by value, then the rest as text."""
    return sorted(
        set(labels), key=lambda x: (0, x, "") if isinstance(x, numbers.Real) else (1, 0, str(x))
    )


def column(values: Any) -> Array:
    """An array with a row per item, without turning numbers that stand among text into text."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    if hasattr(values, "__array__"):
        return np.array(values)
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    items = list(values)
    if all(isinstance(item, str) for item in items) or all(
        isinstance(item, numbers.Number) for item in items
    ):
        array = np.array(items)
        # Floats would round whole numbers that fit no one integer type.
        if array.dtype.kind != "f" or not any(
            isinstance(item, int) and abs(item) > 2**53 for item in items
        ):
            return array
    return np.fromiter(items, dtype=object, count=len(items))


def factorize(values: Array) -> tuple[Array, list[Label]]:
    """A code for each row, and the distinct values that the codes stand for."""
    if values.ndim == 1 and values.dtype != object:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct.tolist()
    seen: dict[Label, int] = {}
    codes = np.array([seen.setdefault(plain(v), len(seen)) for v in values], dtype=np.int64)
    return codes, list(seen)


def key(value: Any) -> str:
    """An id as tables are joined on it: 7, "7" and "7.0" are the same, and "007" is not."""
    text = str(value)
    if whole := _WHOLE.fullmatch(text):
        if whole[1]:
            return whole[1]
        if float(text).is_integer():
            return str(int(float(text)))
    return text
