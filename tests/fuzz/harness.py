"""What a parser owes any input: it is read, or refused with a GraphCertError, soon and in little
memory. Tests reach this through the fixture `fuzz`."""

import os
import resource
import signal
import time
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from hypothesis import Phase, given, settings

from graphcert import GraphCertError

# For all targets together. Without it each tries a few inputs, and always the same ones.
SECONDS = float(os.environ.get("GRAPHCERT_FUZZ_SECONDS") or 0)

_TICK_SECONDS = 0.1
# Longer than LLVM takes over any one function.
_STUCK_SECONDS = 60
_BATCH = 50
_SIZE = Path("/proc/self/statm")
_FIRST_USE = ("importlib._bootstrap", "_frozen_importlib", "numba.core.dispatcher")


class TooSlow(BaseException):
    """No `except Exception` can turn it into a refusal."""


@contextmanager
def read_or_refused(cpu_seconds=5.0, megabytes=1024):
    """Passes if the block ends or raises GraphCertError. Yields a list that then holds that error.

    Imports and Numba's compilation are not timed, but they do take memory: import a large library,
    such as torch, beforehand.
    """
    refusals = []
    try:
        with warnings.catch_warnings(), _time_cap(cpu_seconds), _memory_cap(megabytes):
            warnings.simplefilter("ignore")
            yield refusals
    except TooSlow as error:
        raise AssertionError(f"It took over {cpu_seconds} seconds of CPU time.") from error
    except GraphCertError as error:
        _check_refusal(error)
        refusals.append(error)


def try_inputs(inputs, read, *, examples, seconds, **caps):
    """Calls `read` on `examples` fixed inputs, or else on fresh ones for so many `seconds`. Counts
    those that were `read` and `refused`."""
    outcomes, deadline = Counter(), time.monotonic() + seconds

    # An input is a few edits from a valid one, so shrinking would gain little.
    @settings(
        max_examples=_BATCH if seconds else examples,
        derandomize=not seconds,
        phases=[Phase.generate],
    )
    @given(inputs)
    def attempt(drawn):
        with read_or_refused(**caps) as refusals:
            read(drawn)
        outcomes["refused" if refusals else "read"] += 1

    attempt()
    while time.monotonic() < deadline:
        attempt()
    return outcomes


def each_of(*uses):
    """Calls them all, so that the refusal of one does not spare the others. Raises it if all do."""
    refusals = []
    for use in uses:
        try:
            use()
        except GraphCertError as error:
            _check_refusal(error)
            refusals.append(error)
    if len(refusals) == len(uses):
        raise refusals[0]


def _check_refusal(error):
    if any(isinstance(cause, MemoryError) for cause in _causes(error)):
        raise AssertionError("It was refused only once memory had run out.") from error


def _causes(error):
    while error := error.__cause__ or error.__context__:
        yield error


@contextmanager
def _time_cap(seconds):
    """CPU time, which other work on the machine does not use up. Compiled code takes no notice of
    a signal, so where that is stuck, the system ends the process."""
    spent, last = 0.0, time.process_time()
    limits = resource.getrlimit(resource.RLIMIT_CPU)

    def extend_life():
        _lower(resource.RLIMIT_CPU, int(last + seconds + _STUCK_SECONDS), limits)

    def tick(_, frame):
        nonlocal spent, last
        before, last = last, time.process_time()
        extend_life()
        spent += 0 if _is_first_use(frame) else last - before
        if spent > seconds:
            spent = 0.0  # The block needs time to unwind.
            raise TooSlow

    extend_life()
    handler = signal.signal(signal.SIGPROF, tick)
    timer = signal.setitimer(signal.ITIMER_PROF, _TICK_SECONDS, _TICK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, *timer)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_CPU, limits)


def _lower(kind, cap, limits):
    soft, hard = limits
    resource.setrlimit(kind, (cap if soft == resource.RLIM_INFINITY else min(cap, soft), hard))


def _is_first_use(frame):
    while frame and frame.f_globals.get("__name__") not in _FIRST_USE:
        frame = frame.f_back
    return frame is not None


@contextmanager
def _memory_cap(megabytes):
    """Beyond what the process has now. Only Linux tells that, and enforces the cap."""
    if not _SIZE.exists():
        yield
        return
    limits = resource.getrlimit(resource.RLIMIT_AS)
    cap = int(_SIZE.read_text().split()[0]) * resource.getpagesize() + megabytes * 2**20
    _lower(resource.RLIMIT_AS, cap, limits)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
