"""Python's garbage collector, on or off for a while."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector(*, running: bool) -> Iterator[None]:
    restore = gc.enable if gc.isenabled() else gc.disable
    (gc.enable if running else gc.disable)()
    try:
        yield
    finally:
        restore()
