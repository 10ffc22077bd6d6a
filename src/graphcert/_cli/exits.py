"""How the program ends: its status, and the last words.

Ctrl-C ends it even inside compiled code, where Python does not see signals. Files are replaced
atomically and journals survive a kill, so ending abruptly loses nothing stored.
"""

import logging
import os
import signal
import socket
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from typer.core import TyperGroup

from graphcert._cli.output import note
from graphcert._errors import GraphCertError, GraphCertWarning, UnwrittenWarning, machine_fault
from graphcert._evaluation import log
from graphcert._text import printable

INTERRUPTED = 130
# The program has this long to end by itself.
_GRACE_SECONDS = 2
_SHOW_CURSOR = "\n\x1b[?25h"

_farewells = ["Interrupted."]
_interrupted = False


@contextmanager
def ending_if_interrupted() -> Iterator[None]:
    """Libraries turn a KeyboardInterrupt into other errors, or swallow it. NumPy makes a ValueError
    of one that comes while it parses a buffer's format, as it does all through boosting."""
    try:
        yield
    finally:
        if _interrupted:
            raise KeyboardInterrupt


@contextmanager
def saying_if_interrupted(words: str) -> Iterator[None]:
    _farewells.append(words)
    try:
        with ending_if_interrupted():
            yield
    except KeyboardInterrupt:
        note(words)
        raise
    finally:
        _farewells.pop()


def watch_for_interrupts() -> None:
    """For the rest of the process."""
    if threading.current_thread() is threading.main_thread():
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, _interrupt)
        heard, told = socket.socketpair()
        told.setblocking(False)
        signal.set_wakeup_fd(told.detach(), warn_on_full_buffer=False)
        threading.Thread(target=_watch, args=(heard,), daemon=True).start()


def _interrupt(*_: object) -> None:
    global _interrupted
    _interrupted = True
    raise KeyboardInterrupt


def _watch(heard: socket.socket) -> None:
    while signal.SIGINT not in (numbers := heard.recv(64)):
        if not numbers:
            return
    time.sleep(_GRACE_SECONDS)
    try:
        # Past `sys.stderr`, whose lock the stuck thread may hold.
        with suppress(OSError):
            cursor = _SHOW_CURSOR if os.isatty(2) else ""
            os.write(2, f"{cursor}{printable(_farewells[-1])}\n".encode())
        if processes := sys.modules.get("multiprocessing"):
            for child in processes.active_children():
                child.terminate()
    finally:
        os._exit(INTERRUPTED)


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
