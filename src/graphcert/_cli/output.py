"""Results go to standard output, and all else to standard error, whoever prints it."""

import json
import math
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from graphcert._errors import GraphCertError, remedy_for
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


_OUT, _ERR = 1, 2

_results: TextIO | None = None


def write_results(text: str, *, flush: bool = False) -> None:
    try:
        print(text, end="", file=_results, flush=flush)
    except OSError as error:
        raise GraphCertError(
            f"Cannot write to standard output: {error.strerror or error}. {remedy_for(error)}"
        ) from error


@contextmanager
def results_apart(for_good: bool) -> Iterator[None]:
    """All but `write_results` goes to standard error, even from C and from child processes.

    C empties its buffers only as the process ends, so a program keeps the diversion `for_good`.
    """
    global _results
    given = sys.stdout
    given.flush()
    with ExitStack() as stack:
        _results = given
        if _is_standard_output(given):
            _results = os.fdopen(os.dup(_OUT), "w", encoding=given.encoding, errors=given.errors)
            stack.callback(_close, _results)
            if not for_good:
                stack.callback(os.dup2, _results.fileno(), _OUT)
                stack.callback(given.flush)
            os.dup2(_ERR, _OUT)
        try:
            with redirect_stdout(sys.stderr):
                yield
        finally:
            try:
                write_results("", flush=True)
            finally:
                _results = None


def open_missing_streams() -> None:
    """Python prints to standard output where there is no standard error, as after `2>&-`."""
    for name, number in (("stdout", _OUT), ("stderr", _ERR)):
        if getattr(sys, name) is None:
            _discard(number)
            setattr(sys, name, os.fdopen(number, "w"))


def discard_unwritable() -> None:
    """Python would try it again as it ends, and then exit with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            _discard(stream.fileno())


def _discard(number: int) -> None:
    if (nowhere := os.open(os.devnull, os.O_WRONLY)) != number:
        os.dup2(nowhere, number)
        os.close(nowhere)


def _is_standard_output(stream: TextIO) -> bool:
    try:
        return stream.fileno() == _OUT
    except (OSError, ValueError):
        return False


def _close(stream: TextIO) -> None:
    with suppress(OSError):  # A failure to flush it has been raised already.
        stream.close()
