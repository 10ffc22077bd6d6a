"""summary.csv: a row per graph, for a spreadsheet."""

import csv
import io
import numbers

from graphcert._results.results import Results
from graphcert._results.rows import row_of
from graphcert._text import printable


def summary_csv(run: Results) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    rows = [row_of(certificate) for certificate in run]
    table.writerow(["index", *rows[0]])
    table.writerows([index, *map(inert, row.values())] for index, row in enumerate(rows))
    return text.getvalue().encode()


def inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; after an apostrophe it is text."""
    if value is None or isinstance(value, numbers.Real):
        return value
    text = printable(value).replace("\n", "\\n")
    # Where the list separator is a semicolon, each one starts a cell.
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
        for part in text.split(";")
    )
