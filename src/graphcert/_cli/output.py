"""Results go to standard output, and everything else to standard error."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from graphcert._cli.streams import write_results
from graphcert._text import aligned, printable

SCHEMA_VERSION = 1


def say(text: str = "") -> None:
    write_results(f"{printable(text)}\n")


def note(text: str) -> None:
    write_results("", flush=True)
    print(printable(text), file=sys.stderr)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, left: int = 1) -> None:
    """Plain columns: the first `left` of them aligned left, and the others right."""
    write_results("\n".join(aligned(header, rows, left)) + "\n")


def print_json(document: Mapping[str, Any]) -> None:
    write_results(
        json.dumps(_strict({"schema_version": SCHEMA_VERSION, **document}), indent=2) + "\n"
    )


def _strict(value: Any) -> Any:
    """JSON has no infinity, and its keys are text."""
    if isinstance(value, Mapping):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if value is None or isinstance(value, str | int | float) else str(value)
