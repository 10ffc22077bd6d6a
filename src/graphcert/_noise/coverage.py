"""How much of a data set each region covers."""

from collections.abc import Sequence
from typing import NamedTuple

from graphcert._errors import warn
from graphcert._noise.noise import Noise
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.axes import by_region


class Coverage(NamedTuple):
    """Totals over all graphs. The pairs in no region have the name None."""

    name: str | None
    pairs: int
    edges: int
    expected_added: float
    expected_deleted: float


def coverage(noise: Noise, sizes: Sequence[Sizes]) -> list[Coverage]:
    totals = tuple(sum(size[axis] for size in sizes) for axis in noise._threat.reach("any"))
    rows = [*((r.name, r.add, r.delete) for r in noise.regions), (None, 0.0, 0.0)]
    return [
        Coverage(name, int(absent + edges), int(edges), add * absent, delete * edges)
        for (name, add, delete), (absent, edges) in zip(rows, by_region(totals), strict=True)
    ]


def warn_of_empty_regions(noise: Noise, sizes: Sequence[Sizes]) -> None:
    empty = [repr(row.name) for row in coverage(noise, sizes) if row.name and not row.pairs]
    if empty:
        names = ", ".join(empty[:8]) + (f" and {len(empty) - 8} more" if len(empty) > 8 else "")
        warn(
            f"No pair of any graph is in region {names}, so budgets there mean nothing. Check the "
            "rule against `graphcert inspect`; a pair goes to the first region that matches it."
        )
