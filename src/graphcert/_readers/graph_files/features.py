"""Rows of features, from the lists that nodes or edges carry."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphcert._readers.tables.values import Blame, as_float, is_number
from graphcert._types import Array
from graphcert._wording import quoted


def feature_rows(values: Sequence[Any], name: str, blame: Blame) -> Array | None:
    """None if no value is a list with a number. Otherwise all must be, and numbers may be text."""
    try:
        array = np.array(values if values and isinstance(values[0], list) else None)
        if array.ndim == 2 and array.dtype.kind in "biuf":
            return array
    except ValueError:
        pass  # The rows differ, and the odd one is named below.
    lists = [value for value in values if isinstance(value, list)]
    if all(_number(cell) is None for row in lists for cell in row):
        return None
    width = Counter(len(row) for row in lists if row).most_common(1)[0][0]
    rows = []
    for i, value in enumerate(values):
        if not isinstance(value, list) or len(value) != width:
            cause = f"has no {name} of {width} numbers, as others do. Give that to all or none."
            raise blame(i, cause)
        rows.append(list(map(_number, value)))
        if None in rows[-1]:
            odd = value[rows[-1].index(None)]
            shown = "null" if odd is None else quoted(odd)
            raise blame(i, f"has {shown} in its {name}, which is not a number. Correct it.")
    return np.array(rows, float)


def _number(cell: Any) -> float | None:
    if isinstance(cell, str):
        return as_float(cell) if is_number(cell.strip()) and "," not in cell else None
    if isinstance(cell, int) and cell.bit_length() > 1000:
        return math.inf
    return float(cell) if isinstance(cell, int | float) else None
