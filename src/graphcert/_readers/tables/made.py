"""The rows of a table in another kind of file, as the CSV that a user would have saved."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

from graphcert._readers.files import File
from graphcert._readers.limits import FILE_BYTES, check_limit
from graphcert._readers.reading import Reading


def as_csv(
    rows: Iterable[Sequence[Any]], name: str, where: str, reading: Reading, separator: str = ","
) -> File:
    def spelt(value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", reading.decimal or ".")
        return "" if value is None else str(value).replace("\n", " ")

    text, cells = io.StringIO(), 0
    # Quotes keep a single column from being cut at its spaces.
    writer = csv.writer(text, delimiter=reading.separator or separator, quoting=csv.QUOTE_ALL)
    for row in rows:
        if not row:
            text.write("\n")  # So that messages count the rows as the file does.
            continue
        check_limit("cells", cells := cells + len(row), where)
        written = list(map(spelt, row))
        # Cells may share one long text, which a file stores once.
        check_limit(FILE_BYTES, text.tell() + sum(map(len, written)), where)
        writer.writerow(written)
    content = text.getvalue().encode("utf-8-sig", "replace")
    path = PurePosixPath(f"{name.replace('/', ' ')}.csv")
    return File(path, where, lambda: content, reading, made_table=True)
