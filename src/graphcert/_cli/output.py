"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from graphcert._text import one_line, printable

SCHEMA_VERSION = 1


def say(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, left: int = 1) -> None:
    """Plain columns: the first `left` of them aligned left, and the others right."""
    cells = [[one_line(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in [cells[0], ["-" * width for width in widths], *cells[1:]]:
        padded = [
            cell.ljust(width) if i < left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        print("  ".join(padded).rstrip())


def print_json(document: Mapping[str, Any]) -> None:
    print(json.dumps(_strict({"schema_version": SCHEMA_VERSION, **document}), indent=2))


def _strict(value: Any) -> Any:
    """JSON has no infinity, and its keys are text."""
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
