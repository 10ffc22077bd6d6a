"""What an attacker may change, and the room that one graph gives for it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from graphcert._bounds.atoms import Toss
from graphcert._bounds.splits import Allowance, Problem, reduce
from graphcert._errors import GraphCertError, choices
from graphcert._graphs.graph import Graph
from graphcert._threats.budget import Budget, Sizes, normalised

# More pairs or nodes than any graph has.
ENDLESS = 2**50


class Threat(ABC):
    """Changes, called flips, that are counted on numbered axes. A budget's keys name the axes."""

    # The axes that each key reaches. `any` reaches all that are about edges.
    keys: Mapping[str, tuple[int, ...]]
    # Keys that share no axis, and keys that each span several of those.
    default_keys: Sequence[str]
    broad_keys: Sequence[str] = ("any",)
    # The sizes when there is no graph.
    unlimited: Sizes
    # For smoothing: what a flip on each axis does to the noise; None where it leaves no trace.
    coins: Sequence[Toss | None] = ()
    # For a model that reads edge features: axis -> the axis whose flips make room on it.
    refills: Mapping[int, int] = {}
    # Whether the axes are laid out from a trusted graph's edges.
    anchored = False
    # For readers: how "keeps its answer under" ends, what one flip is, and what many are called.
    promise: str
    legend: str
    noun = "flips"

    @abstractmethod
    def sizes(self, graph: Graph) -> Sizes:
        """How many flips the graph has room for on each axis."""

    def check_sizes(self, sizes: Sizes) -> None:
        """Raise ValueError for stored sizes that no graph has."""
        if len(sizes) != len(self.unlimited):
            raise ValueError("its sizes do not fit the threat")

    def check_budget(self, budget: Budget) -> None:
        """Refuse a budget that means nothing on any graph."""
        self.allowances(budget)

    def changes_nodes(self, budget: Budget) -> bool:
        """Whether the budget can move a model that ignores the edges."""
        return False

    def edits(self, budget: Budget) -> set[str]:
        """The kinds of attack on nodes that the budget pays for."""
        return set()

    def words(self, key: str, *, plural: bool = True) -> str:
        """What a key counts."""
        return f"flip{'s' * plural} {'anywhere' if key == 'any' else f'in {key}'}"

    def sole_split(self, rooms: Sequence["Room"]) -> list[str] | None:
        """The keys of a mixed budget, where the default ones would make none."""
        return None

    def reach(self, key: str) -> tuple[int, ...]:
        if isinstance(key, str) and key in self.keys:
            return self.keys[key]
        parts = [part.strip() for part in key.split("+")] if isinstance(key, str) else [key]
        for part in parts:
            if part not in self.keys:
                raise GraphCertError(
                    f"{part!r} is not a region or budget key. {choices(part, self.keys)}"
                )
        return tuple(sorted({axis for part in parts for axis in self.keys[part]}))

    def allowances(self, budget: Budget) -> list[Allowance]:
        return [Allowance(flips, self.reach(key)) for key, flips in normalised(budget).items()]

    def on_all_axes(self, spent: tuple[int, ...]) -> tuple[int, ...]:
        """From counts on the first few."""
        return spent + (0,) * (len(self.unlimited) - len(spent))

    def reached(self, budget: Budget) -> set[int]:
        """The axes on which the budget can spend a flip."""
        return {axis for flips, axes in self.allowances(budget) if flips for axis in axes}


@dataclass(frozen=True)
class Room:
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

    def capacity(self, key: str, beside: Sequence[str] = ()) -> float:
        """The most flips that the key can spend, with the keys `beside` it spending too."""
        reach, refills = self.threat.reach(key), self.refills
        spent = {a for other in (key, *beside) for a in self.threat.reach(other)} if refills else ()
        freed = [refills[axis] for axis in reach if refills.get(axis) in spent]
        return sum(self.sizes[axis] for axis in (*reach, *freed))

    def problem(self, budget: Budget) -> Problem:
        """The budget as tosses of the threat's coins."""
        return _problem(self, tuple(normalised(budget).items()))


@lru_cache(maxsize=1 << 12)
def _problem(room: Room, budget: tuple[tuple[str, float], ...]) -> Problem:
    allowances, sizes = room.threat.allowances(dict(budget)), list(room.sizes)
    for axis, source in room.refills.items():
        sizes[axis] += min(sizes[source], sum(n for n, reach in allowances if source in reach))
    return reduce(room.threat.coins, sizes, allowances)
