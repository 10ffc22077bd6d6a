"""summary.csv: a row per graph, for a spreadsheet."""

import csv
import io
import numbers

from graphcert._results.results import COLUMNS, Results
from graphcert._text import printable


def summary_csv(run: Results) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["index", *COLUMNS, "radius"])
    for index, certificate in enumerate(run):
        row = [index, *(getattr(certificate, key) for key in COLUMNS), certificate.radius("any")]
        table.writerow(map(_cell, row))
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; after an apostrophe it is text."""
    if value is None or isinstance(value, numbers.Real):
        return value
    text = printable(value).replace("\n", "\\n")
    # Where the list separator is a semicolon, each one starts a cell.
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part
        for part in text.split(";")
    )
