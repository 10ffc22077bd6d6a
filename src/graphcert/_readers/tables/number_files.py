"""Files that hold nothing but rows of numbers."""

import io
import warnings

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._readers.files import File
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import TextRow
from graphcert._readers.tables.table import TOP, Table
from graphcert._readers.tables.values import is_missing, is_number
from graphcert._types import Array


class Numbers:
    """Clean files are parsed by compiled code. Others, and errors, go through `Table`."""

    def __init__(self, text: str, where: str, reading: Reading, *, whole: bool = False) -> None:
        self._text, self._where, self._reading = text, where, reading
        self.values = self._parse_fast(whole)
        if self.values.size == 0 and self._text.strip():
            self.values = self._parse_table(whole)

    @classmethod
    def of(cls, file: File, *, whole: bool = False) -> "Numbers":
        return cls(file.text(), file.where, file.reading, whole=whole)

    def edges(self) -> Array:
        if len(self.values) and self.values.shape[1] != 2:
            raise self.error(0, "an edge is two node numbers.")
        return self.values.reshape(-1, 2)

    def error(self, row: int, cause: str) -> GraphCertError:
        return self.table().error(row, cause)

    def refuse(self, wrong: Array | np.bool_, cause: str) -> None:
        if wrong.any():
            raise self.error(int(wrong.argmax()), cause)

    def table(self) -> Table:
        table = Table.parse(self._text, self._where, self._reading, self._reading.separator)
        width = table.usual_width

        def is_title(row: TextRow) -> bool:
            numeric = [is_number(cell) or is_missing(cell) for cell in row]
            return not numeric[0] and (len(row) != width or not any(numeric))

        return table.below(next((i for i, r in enumerate(table.rows[:TOP]) if not is_title(r)), 0))

    def _parse_fast(self, whole: bool) -> Array:
        mark = "," if "," in self._text[:1000] else None
        for kind in (np.int64,) if whole else (np.int64, np.float64):
            try:
                with warnings.catch_warnings(action="error"):
                    stream = io.BytesIO(self._text.encode())
                    return np.loadtxt(stream, kind, comments=None, delimiter=mark, ndmin=2)
            except (ValueError, Warning):
                continue
        return np.empty((0, 1), np.int64)

    def _parse_table(self, whole: bool) -> Array:
        table = self.table()
        width = table.usual_width
        for i, row in enumerate(table.rows):
            if len(row) != width:
                raise table.error(
                    i, f"this row has {len(row)} values, and most have another count."
                )
        found = table.numbers(range(table.width or 1))
        exact = (np.abs(found) < 2**53) & (found == np.round(found))
        if whole:
            self.refuse(~exact.all(axis=1), "a value is missing or is not a whole number.")
        return found.astype(np.int64) if exact.all() else found


def rows_for(file: File, count: int) -> Array:
    values = Numbers.of(file).values
    check_rows(file, len(values), count)
    return values


def check_rows(file: File, found: int, count: int) -> None:
    if found != count:
        raise GraphCertError(
            f"{file.where} has {found:,} rows; the other files call for {count:,}. "
            "Check that the files are complete and belong together."
        )
