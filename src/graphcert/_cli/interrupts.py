"""Ctrl-C ends the program even inside compiled code, where Python does not see signals.

Files are replaced atomically and journals survive a kill, so ending abruptly loses nothing stored.
"""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from graphcert._cli.output import note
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
