"""How long steps will take, from the rate at which they advance, and the lines that say so."""

import importlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

COMPILING = "Compiling, on first use only. That can take a minute."

# All in seconds. A step is long from the first on, and worth a line while the second is left.
_LONG, _WORTH_TELLING = 60, 30
# A step's start pays for workers, tables and the like. After it, the rate is measured for so long.
_START, _MEASURED = 1, 2
# Work whose pieces are too large for that is judged by then.
_SLOW = 10
# Compiling is told of after the first, and the clock is read so often.
_MOMENT, _TICK = 2, 0.5
# Another line is due only if the last was wrong by this factor.
_WRONG = 3

clock: Callable[[], float] = time.monotonic
# Any thread may open a step, advance it, or compile.
_lock = threading.RLock()
if sys.platform != "win32":  # A forked worker that compiles must not find it held.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Pace(NamedTuple):
    """What a step knows of its time beforehand."""

    # What shortens it, as an order: "lower samples= (--samples)".
    remedy: str = ""
    # How many of its units are worked on at once.
    at_once: int = 1
    # Whether its units repeat the same steps, as folds do. The first then tells of all.
    repeats: bool = False
    # Whether it often ends before its total, and the seconds after which it ends anyway.
    ends_early: bool = False
    limit: float = math.inf


class _Estimate(NamedTuple):
    left: float
    wording: str = "about {}"
    remedies: tuple[str, ...] = ()
    # If not, it only extrapolates a wait in which next to nothing was finished.
    is_measured: bool = True


_OR_MORE, _UP_TO = "about {} or more", "up to {}"


class Timing:
    """Of one step. The outermost speaks for all that are inside it."""

    def __init__(self, title: str, total: float | None, pace: Pace, is_hidden: bool) -> None:
        """A hidden step still tells of the time of those around it."""
        self._title, self._total, self._pace, self._is_hidden = title, total, pace, is_hidden
        self._inner: list[Timing] = []
        self._started = self._advanced = _worked()
        self._done, self._advances = 0.0, 0
        # The time and those two, at the first advance after its start.
        self._first: tuple[float, float, int] | None = None
        # For the outermost: the seconds that it last told of, and whether they were measured.
        self._told: tuple[float, bool] | None = None

    def advance(self, amount: float) -> None:
        if amount > 0:
            with _lock:
                self._done, self._advanced = self._done + amount, _worked()
                self._advances += 1
                if self._first is None and self._advanced - self._started >= _START:
                    self._first = self._advanced, self._done, self._advances

    @contextmanager
    def inside(self, outer: "Timing") -> Iterator[None]:
        _compiler.listen()
        with _lock:
            outer._inner.append(self)
        try:
            yield
        finally:
            with _lock:
                outer._inner.remove(self)

    @contextmanager
    def watched(self, say: Callable[[str], None]) -> Iterator[None]:
        """By a thread of its own, since a step that is slow does not advance."""
        _compiler.listen()
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(_TICK):
                _compiler.listen()
                for line in self.news():
                    say(line)

        (watcher := threading.Thread(target=watch, name="graphcert-clock", daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()

    def news(self) -> list[str]:
        """The lines that are due now."""
        with _lock:
            lines, now = [COMPILING] * _compiler.is_news(), _worked()
            for step in self._spoken_of():
                if (found := step._estimate(now)) is None:
                    continue
                whole = now - step._started + found.left
                if self._is_due(whole, found):
                    self._told = whole, found.is_measured
                    lines.append(_line(step._title, whole, found))
            return lines

    def _spoken_of(self) -> list["Timing"]:
        """A step of unknown length leaves the word to those inside it."""
        if self._is_hidden:
            return []
        if self._total is not None or self._pace.remedy:
            return [self]
        return [step for inner in self._inner for step in inner._spoken_of()]

    def _is_due(self, whole: float, found: _Estimate) -> bool:
        is_long = whole > _LONG and found.left > _WORTH_TELLING
        if self._told is None:
            return is_long
        told, was_measured = self._told
        is_longer, is_shorter = whole > _WRONG * told, _WRONG * whole < told
        return found.is_measured and ((is_long and is_longer) or (is_shorter and not was_measured))

    def _estimate(self, now: float) -> _Estimate | None:
        pace = self._pace
        inner = max(filter(None, (each._estimate(now) for each in self._inner)), default=None)
        if pace.repeats:
            found = self._by_repeats(now, inner)
        else:
            least = inner and inner._replace(wording=_OR_MORE) if self._total else inner
            found = max(filter(None, (self._by_rate(now), least)), default=None)
        if found is None:
            return None
        if found.left > (most := pace.limit - (now - self._started)):
            found = _Estimate(most, _UP_TO)
        # The options of the steps inside are the user's to set only where they are repeated.
        theirs = inner.remedies if inner and (pace.repeats or not pace.remedy) else ()
        remedies = (*theirs, pace.remedy) if pace.remedy else theirs
        return found._replace(remedies=() if self._is_hidden else remedies)

    def _by_rate(self, now: float) -> _Estimate | None:
        if not self._total:
            return None
        pace, left = self._pace, self._total - self._done
        since, before, advances = self._first or (now, self._done, self._advances)
        if self._advances - advances >= 2 * pace.at_once and self._advanced - since >= _MEASURED:
            seconds = left * (self._advanced - since) / (self._done - before)
            seconds = max(0, seconds - (now - self._advanced))
            found = _Estimate(seconds)
        elif now - self._started >= _SLOW:
            # As if all that is under way were about to finish.
            near = pace.at_once * (self._done / self._advances if self._advances else 1)
            seconds = max(0, left - near) * (now - self._started) / (self._done + near)
            found = _Estimate(seconds, _OR_MORE, is_measured=False)
        else:
            return None
        return found._replace(wording=_UP_TO) if pace.ends_early and found.is_measured else found

    def _by_repeats(self, now: float, inner: _Estimate | None) -> _Estimate | None:
        spent, later = now - self._advanced, (self._total or 0) - self._done - 1
        current = spent + (inner.left if inner else 0)
        if self._done:
            # Those that an earlier call had finished took no time.
            each = max(current, (self._advanced - self._started) / self._done)
            return _Estimate(each - spent + later * each)
        if inner is None and spent < _SLOW:
            return None
        wording = "about {}" if inner and inner.wording == _UP_TO else _OR_MORE
        is_measured = inner is not None and inner.is_measured
        return _Estimate(current - spent + later * current, wording, is_measured=is_measured)


def _line(title: str, seconds: float, found: _Estimate) -> str:
    line = f"{title} will take {found.wording.format(_duration(seconds))}."
    is_to_shorten = found.remedies and seconds > _LONG
    return f"{line} To shorten it, {', or '.join(found.remedies)}." if is_to_shorten else line


def _duration(seconds: float) -> str:
    """In the largest unit of which there are two, to two figures."""
    units = {"days": 86_400, "hours": 3_600, "minutes": 60}
    name = next((name for name, size in units.items() if seconds >= 2 * size), "seconds")
    count = seconds / units.get(name, 1)
    rounded = float(f"{count:.2g}") if name in ("hours", "days") else round(count)
    return f"{rounded:,g} {name}"


class _Compiler:
    """Numba compiles under one lock, so the calls of all threads nest."""

    def __init__(self) -> None:
        self._depth, self._since, self._earlier = 0, 0.0, 0.0
        self._listens = self._has_told = False

    def listen(self) -> None:
        """Once Numba is there. A step that needs none should not wait for its import."""
        if self._listens or "numba.core.event" not in sys.modules:
            return
        event: Any = importlib.import_module("numba.core.event")
        methods = {"on_start": lambda *_: self.nest(1), "on_end": lambda *_: self.nest(-1)}
        with _lock:
            if not self._listens:
                event.register("numba:compile", type("Listener", (event.Listener,), methods)())
                self._listens = True

    def nest(self, change: int) -> None:
        with _lock:
            self._earlier, self._since = self.seconds(now := clock()), now
            self._depth = max(0, self._depth + change)  # It may have missed a start.

    def seconds(self, now: float) -> float:
        return self._earlier + (now - self._since if self._depth else 0)

    def is_news(self) -> bool:
        """True once in a process."""
        is_due = not self._has_told and self._depth > 0 and self.seconds(clock()) >= _MOMENT
        self._has_told |= is_due
        return is_due


_compiler = _Compiler()


def _worked() -> float:
    """A clock that stands still during compiling."""
    with _lock:
        return (now := clock()) - _compiler.seconds(now)
