"""Progress on standard error. A step inside another gets a line below it, and its setting."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from graphcert._estimates import Pace, Timing

if TYPE_CHECKING:
    from rich.progress import Progress


class _Step(NamedTuple):
    # False if it has no bar.
    display: "Progress | Literal[False]"
    # None if nobody is told of its time.
    timing: Timing | None


_enclosing: ContextVar[_Step | None] = ContextVar("step", default=None)


@contextmanager
def progress_bar(
    title: str, total: float | None, show: bool | None, pace: Pace | None = None
) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances the bar. With `show=None` the bar shows on a terminal alone,
    and the estimate of a long step anywhere.

    Any thread may advance it, and one that runs in a copy of this context may open steps in it.
    """
    outer, timed = _enclosing.get() or (None, None)
    is_hidden = show is False or (outer is False and show is None)
    with ExitStack() as stack:
        display = not is_hidden and (outer or _opened(stack, bool(show) and total is not None))
        timing = None
        if timed is not None:
            timing = Timing(title, total, pace or Pace(), show is False)
            stack.enter_context(timing.inside(timed))
        elif not is_hidden:
            timing = Timing(title, total, pace or Pace(), False)
            stack.enter_context(timing.watched(partial(_say, display)))
        stack.callback(_enclosing.reset, _enclosing.set(_Step(display, timing)))
        if display:
            task = display.add_task(title, total=total)
            if display is outer:
                stack.callback(display.remove_task, task)

        def advance(amount: float) -> None:
            if timing is not None:
                timing.advance(amount)
            if display:
                display.advance(task, amount)

        yield advance


@contextmanager
def step(title: str, show: bool | None = None) -> Iterator[None]:
    """Work of unknown length, which shows the time taken so far."""
    with progress_bar(title, None, show):
        yield


@contextmanager
def repeated(
    title: str, times: int, show: bool | None, remedy: str = ""
) -> Iterator[Callable[[float], None]]:
    """The same steps, so many times over. Once needs no bar of its own."""
    if times > 1:
        with progress_bar(title, times, show, Pace(remedy, repeats=True)) as advance:
            yield advance
    else:
        with hidden_if(show is False):
            yield lambda _: None


def hidden_if(is_hidden: bool) -> AbstractContextManager[object]:
    """For a call that has no bar of its own."""
    return step("", False) if is_hidden else nullcontext()


def _say(display: "Progress | Literal[False]", line: str) -> None:
    with suppress(OSError, ValueError):  # The work matters more than a stream that is gone.
        if display and display.console.is_terminal:
            display.console.out(line, highlight=False)
        elif sys.stderr is not None:
            print(line, file=sys.stderr, flush=True)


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
    return display
