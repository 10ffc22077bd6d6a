"""Progress on standard error. A step inside another gets a line below it, and its setting."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from rich.progress import Progress

# That of the enclosing step: False if it is hidden, and None if there is no such step.
_display: "ContextVar[Progress | Literal[False] | None]" = ContextVar("display", default=None)


@contextmanager
def progress_bar(
    title: str, total: float | None, show: bool | None
) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances the bar. With `show=None` it shows on a terminal alone."""
    outer = _display.get()
    with ExitStack() as stack:
        if show is False or (outer is False and show is None):
            display: Progress | Literal[False] = False
        else:
            display = outer or _opened(stack, bool(show) and total is not None)
        stack.callback(_display.reset, _display.set(display))
        if not display:
            yield lambda _: None
            return
        task = display.add_task(title, total=total)
        if display is outer:
            stack.callback(display.remove_task, task)
        yield lambda amount: display.advance(task, amount)


@contextmanager
def step(title: str, show: bool | None = None) -> Iterator[None]:
    """Work of unknown length, which shows the time taken so far."""
    with progress_bar(title, None, show):
        yield


def _opened(stack: ExitStack, stays: bool) -> "Progress | Literal[False]":
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not (stays or console.is_terminal):
        return False
    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=not stays,
        redirect_stdout=sys.stdout is sys.stderr,
    )
    stack.enter_context(display)
    if "numba" in sys.modules:
        stack.enter_context(_showing_compilation(display))
    return display


def _showing_compilation(display: "Progress") -> AbstractContextManager[object]:
    """It can take a minute, in which no bar moves."""
    from numba.core import event

    task = display.add_task("Compiling, on first use only", total=None, visible=False)

    class Shown(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: object) -> None:
            self.depth += 1
            display.update(task, visible=True)

        def on_end(self, _: object) -> None:
            self.depth -= 1
            display.update(task, visible=self.depth > 0)

    return event.install_listener("numba:compile", Shown())  # type: ignore[no-any-return]
