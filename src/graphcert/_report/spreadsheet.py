"""summary.csv: a row per graph, for a spreadsheet."""

import csv
import io
import numbers
from collections.abc import Mapping, Sequence

from graphcert._results.budgets import interval_budgets
from graphcert._results.results import Results
from graphcert._results.rows import rows_of
from graphcert._results.tasks import Tasks
from graphcert._text import printable


def summary_csv(run: Results) -> bytes:
    return _as_csv([{"index": index, **row} for index, row in enumerate(rows_of(run))])


def tasks_csv(tasks: Tasks) -> bytes:
    """A row for each task and graph, with the same budgets in all."""
    budgets = interval_budgets(tasks)
    return _as_csv(
        [
            {"task": name, "index": index, **row}
            for name, task in tasks.each.items()
            for index, row in enumerate(rows_of(task.runs[0], budgets))
        ]
    )


def _as_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    # A task of classes has columns that a task of values lacks.
    columns = max((list(row) for row in rows), key=len)
    table.writerow(map(inert, columns))
    table.writerows([inert(row.get(key)) for key in columns] for row in rows)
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
