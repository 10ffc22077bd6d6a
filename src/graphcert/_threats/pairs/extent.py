"""A budget on one graph, as numbers of added and deleted edges, wherever they are."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from graphcert._bounds.allowances import Mix, Mixes, most_flips
from graphcert._bounds.splits import Allowance
from graphcert._threats.budget import NodeLimits, Sizes
from graphcert._threats.pairs.region import by_region, deletes

# At most so many additions, together with at most so many deletions.
FlipCounts = tuple[float, float]


class Extent(NamedTuple):
    """The most additions, deletions and flips in all that a budget can spend."""

    additions: int
    deletions: int
    total: int

    @classmethod
    def of(cls, allowances: Sequence[Allowance], sizes: Sizes) -> "Extent":
        every = range(len(sizes))
        parts = (every[::2], every[1::2], every)
        return cls(*(int(most_flips(allowances, sizes, axes)) for axes in parts))

    def up_to(self, flips: float) -> "Extent":
        return Extent(*(int(min(most, flips)) for most in self))

    def lies_under(self, corners: Iterable[FlipCounts]) -> bool:
        """Whether each of its largest splits is at most one of the corners."""
        uncovered = self.total - self.deletions
        for additions, deletions in sorted(corners):
            if additions >= uncovered and deletions >= self.total - uncovered:
                if additions >= self.additions:
                    return True
                uncovered = int(additions) + 1
        return not self.total


def busiest(pairs: Iterable[Iterable[int]]) -> int:
    """The most of these flips that one node is an end of."""
    return max(Counter(chain(*pairs)).values(), default=0)


def limits_kept(pairs: Iterable[Iterable[int]], spent: Sizes, known: NodeLimits) -> NodeLimits:
    """The tightest that these flips surely respect, if they respect the `known` ones.

    `spent` counts them on the axes of the pairs. It does not tell which of them are additions.
    """
    return known.tightened(sum(spent[::2]), sum(spent[1::2]), busiest(pairs))


def respects(limits: NodeLimits, pairs: Sequence[Iterable[int]], deleted: Iterable[bool]) -> bool:
    """Whether these flips do. It shares no code with the searches."""
    flips = list(zip(pairs, deleted, strict=True))
    add, delete = (busiest(pair for pair, gone in flips if gone == kind) for kind in (False, True))
    return NodeLimits(add, delete, busiest(pairs)).lie_within(limits)


def is_under(split: FlipCounts, corners: Iterable[FlipCounts]) -> bool:
    return any(split[0] <= additions and split[1] <= deletions for additions, deletions in corners)


def outermost(splits: Iterable[FlipCounts]) -> list[FlipCounts]:
    """Those that lie under no other, from few additions to many."""
    kept: list[FlipCounts] = []
    for split in sorted(splits, reverse=True):
        if not kept or split[1] > kept[-1][1]:
            kept.append(split)
    return kept[::-1]


def with_refills(sizes: Sizes) -> Sizes:
    """For a model that reads edge features: an edge that is deleted can be added again."""
    return tuple(size for absent, edges in by_region(sizes) for size in (absent + edges, edges))


def add_delete_mixes(allowances: Sequence[Allowance], sizes: Sizes, on_nodes: Sizes = ()) -> Mixes:
    """Mixes whose kinds each add or delete. Each axis of the nodes is a kind of its own."""
    traits = [*map(deletes, range(len(sizes))), *range(2, 2 + len(on_nodes))]
    return Mixes(allowances, sizes + on_nodes, traits)


def split_of(mixes: Mixes, mix: Mix) -> tuple[int, int]:
    deleted = sum(n for n, axes in zip(mix, mixes.kinds, strict=True) if deletes(axes[0]))
    return sum(mix) - deleted, deleted
