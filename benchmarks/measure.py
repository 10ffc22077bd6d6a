"""Timing, and the rows that every suite reports."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from graphcert import Smoothed


class Row(NamedTuple):
    name: str
    ours: str
    baseline: str
    ratio: float
    target: str = ""
    # The share of a limit of this machine, and which limit.
    limit: str = ""


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def in_turns(*works: Callable[[], object], turns: int = 3) -> list[float]:
    """The least seconds of each, so that a busy moment of the machine hits none alone."""
    rounds = [[seconds(work, 1) for work in works] for _ in range(turns)]
    return [min(times) for times in zip(*rounds, strict=True)]


def rate(work: Callable[[int], object], *, start: int = 1, least: float = 1.0) -> float:
    """Items per second, after a warm-up, from runs that take about `least` seconds or more."""
    work(start)
    count = start
    while (taken := seconds(lambda: work(count), 1)) < least:  # noqa: B023
        count = int(count * min(20, 1.3 * least / taken)) + 1
    return count / min(taken, seconds(lambda: work(count), 2))


def certify_rate(smoothed: Smoothed, graphs: Any, samples: int = 100_000, **options: Any) -> float:
    """Samples per second through `certify`, with all its overheads, after compilation."""
    smoothed.certify(graphs[:1], samples=256, seed=0, **options)
    taken = seconds(lambda: smoothed.certify(graphs, samples=samples, seed=0, **options))
    return len(graphs) * samples / taken


def speed_row(name: str, ours: float, baseline: float, target: str = "", limit: str = "") -> Row:
    return Row(name, f"{ours:,.0f}/s", f"{baseline:,.0f}/s", ours / baseline, target, limit)
