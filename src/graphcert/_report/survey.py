"""All that the report says about one run's budgets, worked out in a bounded time."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np

from graphcert._results.budgets import region_keys, useful_keys
from graphcert._results.results import Results
from graphcert._results.tally import Clock, OutOfTimeError, Table, Tally

# Processor seconds for single keys, and again for mixed budgets. Most runs need far less.
SECONDS = 2.0
_MOST_MIXED_KEYS = 4
# A coarse table first, so that one is there if the finer ones cost too much.
_CELLS = (16, 128, 640)


class Survey:
    def __init__(self, run: Results, seconds: float = SECONDS) -> None:
        self.run, self.tally = run, Tally(run)
        self.keys = useful_keys(run, self.tally)
        self.main = region_keys(run, self.tally)[:_MOST_MIXED_KEYS]
        keys = list(dict.fromkeys(["any", *self.keys, *self.main]))
        clock = Clock(seconds)
        # A key may take more than its even share, since most leave theirs unused. All that is left
        # goes to `any`, which is the dearest and the most asked for.
        others = {
            key: self.tally.radii(key, clock.part(2 / (len(keys) - i + 3)))
            for i, key in enumerate(keys[1:])
        }
        self.radii = {"any": self.tally.radii("any", clock), **others}
        # The two keys with the most levels come first, in finer steps than all together can have.
        groups = [sorted(self.main, key=lambda key: -len(self.radii[key].counts))[:2]]
        groups += [self.main] * (len(self.main) > 2)
        broad = [key for key in self.tally.threat.broad_keys[1:] if key not in self.main]
        groups += [broad] * (bool(broad) and self.tally.method.shown_keys(run) is None)
        clock = Clock(seconds)
        tables = (self._mixed(keys, clock.part(0.6)) for keys in groups)
        self.mixed = list({table.keys: table for table in tables if table}.values())
        clock = Clock(seconds / 2)
        for i, key in enumerate(self.keys):
            self.tally.sharpen(self.radii[key], clock.part(1 / (len(self.keys) - i)))

    @property
    def exact(self) -> bool:
        return all(self.radii[key].exact for key in self.keys)

    def tables(self) -> list[Table]:
        """The budgets that a reader can pick from: mixed ones, then each key alone."""
        singles = [
            Table((key,), (tuple(radii.counts),), np.array(list(radii.counts.values())))
            for key, radii in self.radii.items()
            if len(radii.counts) > 1 or key == self.keys[0]
        ]
        return self.mixed + singles

    def _mixed(self, keys: Sequence[str], clock: Clock) -> Table | None:
        main = [self.radii[key] for key in keys if len(self.radii[key].counts) > 1]
        # Beyond the two that a heat map needs, keys that certify nothing would only add zeros.
        main = sorted(main, key=lambda radii: not (radii.low[self.tally.counted] > 0).any())
        main = main[:2] + [r for r in main[2:] if (r.low[self.tally.counted] > 0).any()]
        main.sort(key=lambda radii: list(self.radii).index(radii.key))
        # Keys that were asked about together go no further together than they were asked.
        asked = self.tally.asked or {}
        levels = {r.key: [n for n in r.counts if n <= asked.get(r.key, math.inf)] for r in main}
        table = None
        with suppress(OutOfTimeError):
            for cells in _CELLS if len(main) > 1 else ():
                table = self.tally.table(levels_within(levels, cells), clock)
        return table


def levels_within(
    levels: Mapping[str, Collection[float]], cells: int, side: int = 1 << 30
) -> dict[str, list[float]]:
    """Each key's levels, thinned to `side` at most, and to `cells` combinations."""
    sizes = [min(side, len(each)) for each in levels.values()]
    while math.prod(sizes) > cells and max(sizes) > 2:
        sizes[sizes.index(max(sizes))] -= 1
    return {key: _thinned(list(levels[key]), n) for key, n in zip(levels, sizes, strict=True)}


def _thinned(levels: Sequence[float], most: int) -> list[float]:
    """No more than `most` of the levels: the ends, one flip if there is room, and round numbers."""
    if len(levels) <= most:
        return list(levels)
    if most == 2:
        return list(levels[:2])
    kept = list(levels)

    def gap(i: int) -> float:
        """The hole that dropping a level leaves; holes at round numbers seem larger."""
        roundness = {"1": 1.5, "2": 1.2, "5": 1.3}.get(str(kept[i]).rstrip("0"), 1.0)
        return roundness * math.log((kept[i + 1] + 2) / (kept[i - 1] + 2))

    while len(kept) > most:
        del kept[min(range(2, len(kept) - 1), key=gap)]
    return kept
