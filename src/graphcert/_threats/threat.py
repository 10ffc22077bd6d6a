"""What an attacker may change: components, a threat made of them, and one graph's capacity."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

from graphcert._bounds.atoms import FlipLaw
from graphcert._bounds.splits import Allowance, Problem, reduce
from graphcert._errors import GraphCertError, choices
from graphcert._graphs.graph import Graph
from graphcert._threats.budget import (
    PER_NODE,
    Budget,
    NodeLimits,
    Quota,
    Quotas,
    Sizes,
    flips_among,
    format_budget,
    has_share,
    limits_in,
    normalised,
)
from graphcert._threats.support import EDGE_FLIP, Change
from graphcert._wording import counted

# More pairs or nodes than any graph has.
ENDLESS = 2**50


class Scale(NamedTuple):
    """What shares, and limits for each node, need of a graph. Self loops are no edges here."""

    edges: float
    nodes: float = math.inf

    @classmethod
    def of(cls, graph: Graph) -> Self:
        return cls(int((graph.edges[:, 0] != graph.edges[:, 1]).sum()), graph.num_nodes)


class Component(ABC):
    """One sort of change, such as flips of edges. Its steps are counted on numbered axes, which
    follow those of the components before it. A budget's keys name the axes."""

    # The number of its first axis.
    first = 0
    # The axes that each key reaches.
    keys: Mapping[str, tuple[int, ...]]
    # Keys that share no axis, and keys that each span several of those.
    default_keys: Sequence[str]
    broad_keys: Sequence[str] = ()
    # For each axis: its row in the table of support, and its size when there is no graph.
    changes: Sequence[Change]
    unlimited: Sizes
    # For each axis, if it can be sampled: the Bernoulli parameters of the noise where a step was
    # made, before and after it; None where the step leaves no trace.
    bernoulli: Sequence[FlipLaw | None] = ()
    # For a model that reads edge features: axis -> the axis whose flips add to its capacity.
    refills: Mapping[int, int] = {}
    # Whether the axes are laid out from a trusted graph's edges.
    anchored = False
    # For readers: how "keeps its answer under" ends, what one step is, and what many are called.
    # A threat has those of its last component, so they must cover the earlier ones.
    promise: str
    legend: str
    noun = "flips"

    @property
    def axes(self) -> range:
        return range(self.first, self.first + len(self.unlimited))

    @abstractmethod
    def sizes(self, graph: Graph) -> Sizes:
        """How many steps the graph allows on each of its axes."""

    def check_sizes(self, sizes: Sizes) -> None:  # noqa: B027
        """Raise ValueError for stored sizes of its axes that no graph has."""

    def why_empty(self, key: str, axis: int) -> str:
        """The refusal of a key whose axes, from this one on, have the size 0 on every graph."""
        return f"Nothing can be in {key!r}, so that budget would pass for nothing."

    def words(self, key: str, plural: bool) -> str:
        """What a key counts."""
        return f"{inflected('flip', plural)} {'anywhere' if key == 'any' else f'in {key}'}"


def inflected(noun: str, plural: bool) -> str:
    return f"{noun}s" if plural else noun


class Threat:
    """Components side by side. Its attributes are theirs, joined in the order of the axes."""

    # Whether every variant is a molecule, of which all is computed afresh, so nothing is anchored.
    of_molecules = False
    # The key of a budget that nobody has named.
    main_key = "any"
    # What the report calls one step.
    step = "flip"

    def __init__(self, *components: Component) -> None:
        self.components = components
        self.keys = {key: axes for each in components for key, axes in each.keys.items()}
        self.default_keys = [key for each in components for key in each.default_keys]
        self.broad_keys = ("any", *(key for each in components for key in each.broad_keys))
        self.changes = [change for each in components for change in each.changes]
        self.unlimited = tuple(size for each in components for size in each.unlimited)
        self.bernoulli = [parameters for each in components for parameters in each.bernoulli]
        self.refills = {axis: by for each in components for axis, by in each.refills.items()}
        self.anchored = any(each.anchored for each in components)
        last = components[-1]
        self.promise, self.legend, self.noun = last.promise, last.legend, last.noun

    def sizes(self, graph: Graph) -> Sizes:
        """How many steps the graph allows on each axis."""
        return tuple(size for each in self.components for size in each.sizes(graph))

    def check_sizes(self, sizes: Sizes) -> None:
        """Raise ValueError for stored sizes that no graph has."""
        if len(sizes) != len(self.unlimited):
            raise ValueError("its sizes do not fit the regions")
        for each in self.components:
            each.check_sizes(sizes[each.first : each.axes.stop])

    def check_budget(self, budget: Budget) -> None:
        """Refuse a budget that means nothing on any graph."""
        for key, steps in self.totals(budget).items():
            axes = self.reach(key)
            if steps and not any(self.unlimited[axis] for axis in axes):
                owner = next(each for each in self.components if axes[0] in each.axes)
                raise GraphCertError(owner.why_empty(key, axes[0]))
        if zeros := {key: most for key, most in limits_in(budget).items() if not most}:
            quotas = normalised(budget)
            for key, flips in self.counts(budget, Scale(ENDLESS)).items():
                if quotas.get(key) and not flips:
                    raise GraphCertError(
                        f"{format_budget(zeros)} allows none of {key}={quotas[key]}, so that would "
                        f"pass for nothing. Raise the limit, or leave {key!r} out."
                    )

    def changes_within(self, budget: Budget) -> list[Change]:
        """Those that the budget pays for."""
        reached = self.reached(budget)
        return [change for axis, change in enumerate(self.changes) if axis in reached]

    def changes_nodes(self, budget: Budget) -> bool:
        """Whether the budget can move a model that ignores the edges."""
        return any(change.changes_nodes for change in self.changes_within(budget))

    def edits(self, budget: Budget) -> set[str]:
        """The kinds of attack on nodes or on a molecule that the budget pays for."""
        return {change.edit for change in self.changes_within(budget) if change.edit}

    def words(self, key: str, *, plural: bool = True) -> str:
        """What a key counts."""
        if "+" in key and any(change.edit for change in self.changes) and self.edits({key: 1}):
            return f"{inflected('edit' if self.of_molecules else 'step', plural)} in {key}"
        owner = next((each for each in self.components if key in each.keys), self.components[0])
        words = owner.words(key, plural)
        return f"edge {words}" if key == "any" and len(self.components) > 1 else words

    def sole_split(self, capacities: Sequence["Capacity"]) -> list[str] | None:
        """The keys of a mixed budget, where the default ones would make none."""
        return None

    def reach(self, key: str) -> tuple[int, ...]:
        if isinstance(key, str) and key in self.keys:
            return self.keys[key]
        parts = [part.strip() for part in key.split("+")] if isinstance(key, str) else [key]
        for part in parts:
            if part in PER_NODE:
                raise GraphCertError(
                    f"{part!r} limits each node, and counts no flips in all. It is a key of its "
                    f"own in a budget, or of a radius's limits. Here, use {PER_NODE[part]!r}."
                )
            is_edit = str(part).partition(".")[0] == "edits" and "edits" not in self.keys
            if is_edit and not self.of_molecules:
                raise GraphCertError(
                    f"{part!r} counts edits of molecules, which these regions do not allow. Verify "
                    "them with Verified(model, [MoleculeEdits()]), or --method verification."
                )
            if part not in self.keys:
                raise GraphCertError(
                    f"{part!r} is not a region or budget key. {choices(part, self.keys)}"
                )
        return tuple(sorted({axis for part in parts for axis in self.keys[part]}))

    def totals(self, budget: Budget) -> dict[str, Quota]:
        """The keys that pay for steps. A limit for each node pays for all flips of its kind, unless
        another key reaches some."""
        totals = normalised(budget)
        limited = [PER_NODE[key] for key in PER_NODE if totals.pop(key, None) is not None]
        for key, quota in totals.items():
            if isinstance(quota, str) and not self._are_flips(self.reach(key)):
                raise GraphCertError(
                    f"{quota} is a share of the edges, and {key!r} counts other steps than their "
                    "flips. Give it a number."
                )
        unpaid = [kind for kind in limited if not self._meets(totals, kind)]
        return totals | dict.fromkeys(["any"] if "any" in unpaid else unpaid, math.inf)

    def narrowed(self, budget: Quotas, limits: Mapping[str, float]) -> dict[str, Quota]:
        """With those of the limits that bear on it. The others would pay for flips of their own."""
        return {**budget, **{k: n for k, n in limits.items() if self._meets(budget, PER_NODE[k])}}

    def _meets(self, keys: Iterable[str], kind: str) -> bool:
        return any(not set(self.reach(key)).isdisjoint(self.reach(kind)) for key in keys)

    def _are_flips(self, axes: Iterable[int]) -> bool:
        return all(self.changes[axis] == EDGE_FLIP for axis in axes)

    def scale(self, sizes: Sizes) -> Scale:
        """From the sizes of a graph's pairs."""
        edges, pairs = (sum(sizes[axis] for axis in self.reach(key)) for key in ("delete", "any"))
        if pairs == math.inf:
            return Scale(math.inf)
        # There are n(n - 1)/2 pairs, or n(n - 1) ordered ones. If both fit, the larger n is safe.
        root = math.isqrt(square := 8 * int(pairs) + 1)
        return Scale(edges, (1 + (root if root**2 == square else math.isqrt(square // 2 + 1))) // 2)

    def counts(self, budget: Budget, scale: Scale) -> dict[str, float]:
        """The totals as numbers on one graph. None is more than the limits for each node allow."""
        totals = self.totals(budget)
        counts = {key: flips_among(quota, scale.edges) for key, quota in totals.items()}
        if limits_in(budget):
            limits = NodeLimits.of(budget).tightened()
            for kind, each in zip(limits._fields, limits, strict=True):
                # A flip has two ends.
                ends = each and scale.nodes and each * scale.nodes
                for key in counts if ends < math.inf else ():
                    if set(self.reach(key)) <= set(self.reach(kind)):
                        counts[key] = min(counts[key], ends // 2)
        return counts

    def typical(self, budget: Budget, scale: Scale) -> dict[str, float]:
        """To train for: the `counts` on a typical graph, and of a share one flip at least."""
        totals, counts = self.totals(budget), self.counts(budget, scale)
        return {k: max(n, 1) if isinstance(totals[k], str) else n for k, n in counts.items()}

    def allowances(self, budget: Budget, sizes: Sizes | Scale | None = None) -> list[Allowance]:
        """On a graph of these sizes. They pay for every attack within the budget, and also for some
        that break its limits for each node. Without a graph, a share is refused."""
        quotas = normalised(budget)
        numbers = [(k, n) for k, n in quotas.items() if not (isinstance(n, str) or k in PER_NODE)]
        if len(numbers) == len(quotas):
            return [Allowance(flips, self.reach(key)) for key, flips in numbers]
        scale = sizes if isinstance(sizes, Scale) else self.scale(sizes or self.unlimited)
        limits = limits_in(budget)
        barred = {axis for key in limits if not limits[key] for axis in self.reach(PER_NODE[key])}
        return [
            Allowance(flips, tuple(axis for axis in self.reach(key) if axis not in barred))
            for key, flips in self.counts(budget, scale).items()
        ]

    def rounds_to_nothing(self, budget: Budget, scale: Scale) -> bool:
        """Whether it has a share, and pays for no step on this graph."""
        return has_share(budget) and not any(self.counts(budget, scale).values())

    def check_shares(self, budget: Budget, scales: Iterable[Scale]) -> None:
        """Refuse a share that comes to no flip on any of these graphs."""
        if not has_share(budget):
            return
        most = max(scales, default=None)
        for key, quota in normalised(budget).items():
            if most is not None and isinstance(quota, str) and not flips_among(quota, most.edges):
                raise GraphCertError(
                    f"{key}={quota} comes to no flip on any of these graphs, so it would "
                    "pass for nothing: a share is rounded down, and no graph has over "
                    f"{counted(int(most.edges), 'edge')}. Give a larger share, or a number of "
                    "flips."
                )

    def on_all_axes(self, spent: tuple[int, ...]) -> tuple[int, ...]:
        """From counts on the first few."""
        return spent + (0,) * (len(self.unlimited) - len(spent))

    def reached(self, budget: Budget) -> set[int]:
        """The axes on which the budget can spend a flip."""
        totals = self.totals(budget).items()
        return {axis for key, quota in totals for axis in self.reach(key) if quota}


@dataclass(frozen=True)
class Capacity:
    """How many steps one graph allows on each axis of a threat."""

    threat: Threat
    sizes: Sizes
    # Whether the model may read edge features, which a deletion plus an addition can change.
    edge_features: bool = False

    @property
    def refills(self) -> Mapping[int, int]:
        return self.threat.refills if self.edge_features else {}

    @property
    def finite_sizes(self) -> Sizes:
        """Nodes can be added without limit."""
        return tuple(min(size, ENDLESS) for size in self.sizes)

    @property
    def scale(self) -> Scale:
        return self.threat.scale(self.sizes)

    def allowances(self, budget: Budget) -> list[Allowance]:
        return self.threat.allowances(budget, self.sizes)

    def rounds_to_nothing(self, budget: Budget) -> bool:
        return has_share(budget) and self.threat.rounds_to_nothing(budget, self.scale)

    def most_steps(self, key: str, beside: Sequence[str] = ()) -> float:
        """The most flips that the key can spend, with the keys `beside` it spending too."""
        reach, refills = self.threat.reach(key), self.refills
        spent = {a for other in (key, *beside) for a in self.threat.reach(other)} if refills else ()
        freed = [refills[axis] for axis in reach if refills.get(axis) in spent]
        return sum(self.sizes[axis] for axis in (*reach, *freed))

    def problem(self, budget: Budget) -> Problem:
        """The budget as Bernoulli trials of the threat's noise."""
        return _problem(self, tuple(normalised(budget).items()))


@lru_cache(maxsize=1 << 12)
def _problem(capacity: Capacity, budget: tuple[tuple[str, Quota], ...]) -> Problem:
    allowances, sizes = capacity.allowances(dict(budget)), list(capacity.sizes)
    for axis, source in capacity.refills.items():
        sizes[axis] += min(sizes[source], sum(n for n, reach in allowances if source in reach))
    return reduce(capacity.threat.bernoulli, sizes, allowances)
