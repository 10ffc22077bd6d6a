"""Files that hold nothing but rows of numbers."""

import io
import warnings

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers import values
from graphcert._readers.cells import Row
from graphcert._readers.files import File
from graphcert._readers.tables import TOP, Table
from graphcert._types import Array


class Numbers:
    """Clean files are parsed by compiled code. Others, and errors, go through `Table`."""

    def __init__(self, file: File, *, whole: bool = False, text: str | None = None) -> None:
        self._file, self._text = file, file.text() if text is None else text
        self.values = self._clean(whole)
        if self.values.size == 0 and self._text.strip():
            self.values = self._untidy(whole)

    def error(self, row: int, cause: str) -> GraphCertError:
        return self.table().error(row, cause)

    def refuse(self, wrong: Array | np.bool_, cause: str) -> None:
        if wrong.any():
            raise self.error(int(wrong.argmax()), cause)

    def table(self) -> Table:
        reading = self._file.reading
        table = Table.parse(self._text, self._file.where, reading, reading.separator)
        width = table.usual_width

        def is_title(row: Row) -> bool:
            numeric = [values.is_number(cell) or values.is_missing(cell) for cell in row]
            return not numeric[0] and (len(row) != width or not any(numeric))

        return table.below(next((i for i, r in enumerate(table.rows[:TOP]) if not is_title(r)), 0))

    def _clean(self, whole: bool) -> Array:
        mark = "," if "," in self._text[:1000] else None
        for kind in (np.int64,) if whole else (np.int64, np.float64):
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("error")
                    stream = io.BytesIO(self._text.encode())
                    return np.loadtxt(stream, kind, comments=None, delimiter=mark, ndmin=2)
            except (ValueError, Warning):
                continue
        return np.empty((0, 1), np.int64)

    def _untidy(self, whole: bool) -> Array:
        table = self.table()
        width = table.usual_width
        for i, row in enumerate(table.rows):
            if len(row) != width:
                raise table.error(
                    i, f"this row has {len(row)} values, and most have another count."
                )
        found = table.numbers(range(table.width))
        exact = (np.abs(found) < 2**53) & (found == np.round(found))
        if whole:
            self.refuse(~exact.all(axis=1), "a value is missing or is not a whole number.")
        return found.astype(np.int64) if exact.all() else found
