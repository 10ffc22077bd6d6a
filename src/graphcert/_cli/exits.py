"""How the program ends: its status, and the last words."""

import logging
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from typer.core import TyperGroup

from graphcert._cli.interrupts import ending_if_interrupted
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, GraphCertWarning, UnwrittenWarning, machine_fault
from graphcert._evaluation import log
from graphcert._text import printable

_FAULT, _BUG = 2, 3


class Commands(TyperGroup):
    """Click ends with 1 on a closed pipe or an EOFError, and here that means a failed check."""

    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _hidden_from_click():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with ending_if_interrupted(), _hidden_from_click():
            return super().invoke(ctx)


@contextmanager
def _hidden_from_click() -> Iterator[None]:
    try:
        yield
    except (BrokenPipeError, EOFError) as error:
        raise RuntimeError(repr(error)) from error


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def _printing_steps() -> Iterator[None]:
    handler, level, propagates = _Notes(), log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # The user's code may print all that is logged.
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagates


@contextmanager
def exiting() -> Iterator[None]:
    """Shows steps and warnings, and turns errors into a message and a status."""
    unwritten = False

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        nonlocal unwritten
        unwritten |= isinstance(message, UnwrittenWarning)
        note(f"Warning: {message}")

    try:
        with warnings.catch_warnings(), _printing_steps():
            warnings.simplefilter("default", GraphCertWarning)
            warnings.showwarning = show
            yield
    except SystemExit as stop:
        if unwritten and not stop.code:
            _end(_FAULT, "Error: A report is missing; see the warning above.")
        raise
    except GraphCertError as error:
        _end(_FAULT, f"Error: {error}")
    except Exception as error:
        if fault := machine_fault(error):
            _end(_FAULT, f"Error: {fault}")
        plea = "This is a bug in graphcert. Please report it, with the lines above."
        _end(_BUG, traceback.format_exc() + plea)


def _end(status: int, words: str) -> NoReturn:
    with suppress(OSError):  # Standard error may be what failed.
        print(printable(words), file=sys.stderr)
    sys.exit(status)
