"""What the model's answers on one graph's variants prove."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from graphcert._bounds import fronts
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._results.journal import Record
from graphcert._threats.budget import Budget
from graphcert._threats.features import FeatureFlip
from graphcert._threats.regions import Edit
from graphcert._threats.threat import Capacity
from graphcert._types import Array, Label

# A model's answer on a graph, or at the node that has this position there.
Answerer = Callable[[Graph, int | None], Label]


@dataclass(frozen=True, repr=False)
class Check:
    """The verdict on one budget, from `Certificate.check`. It is true if that is certified.

    Attributes:
        certified: Whether the prediction is proven to survive the budget.
        verdict: `"proven"` if no attack within the budget changes the answer; `"broken"` if the
            changes below do; or `"open"` if neither is known. An open budget never counts as
            certified. Only verification can break one, and it has confirmed each counterexample as
            `predict` answers with `trusted=True`.
        reason: Why verification left the budget open, and what to do about it. Otherwise None.
        flips: The node pairs that a counterexample adds or deletes, as positions.
        switched: The features that it flips. Each has a `node` position, a `column`, and `on`,
            which is true if the feature becomes 1.
        edits: Its attacks on nodes, or its edits of a molecule. Each has a `kind`, a `node`
            position, and a new `label` or None. An edit of a molecule also has the `smiles` that it
            makes, and prints in words.
        scores: For edits of a molecule, the model's scores before them and after them, if the model
            returns scores. Otherwise None.
        margin: The prediction's least possible share of the votes under attack, less the greatest
            possible share of a rival class. It is NaN without votes.
        tight: False if the budget might be safe although a looser argument stood in: smoothing
            replaced a costly bound, a partition had to allow for unnamed classes, or verification
            left the budget open.
    """

    certified: bool
    margin: float = field(compare=False)
    tight: bool
    verdict: str = field(init=False)
    # What stands for the margin in comparisons, since NaN is not equal to itself.
    _margin: float | None = field(init=False)
    flips: tuple[tuple[int, int], ...] = field(default=(), kw_only=True)
    switched: tuple[FeatureFlip, ...] = field(default=(), kw_only=True)
    edits: tuple[Edit, ...] = field(default=(), kw_only=True)
    scores: tuple[tuple[float, ...], tuple[float, ...]] | None = field(default=None, kw_only=True)
    _changed: Callable[[], Graph] | None = field(default=None, kw_only=True, compare=False)
    reason: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        is_broken = self.flips or self.switched or self.edits
        verdict = "proven" if self.certified else "broken" if is_broken else "open"
        object.__setattr__(self, "verdict", verdict)
        object.__setattr__(self, "_margin", None if math.isnan(self.margin) else self.margin)

    @cached_property
    def counterexample(self) -> Graph | None:
        """The graph with the changes made, or None unless the verdict is `"broken"`.

        A run that was loaded has None here if it is a run of nodes, or if the graph was too large
        or too unusual to store. It still has the changes themselves.
        """
        return self._changed() if self._changed else None

    def __bool__(self) -> bool:
        return self.certified

    def __repr__(self) -> str:
        if not math.isnan(self.margin):
            return f"Check(certified={self.certified}, margin={self.margin!r}, tight={self.tight})"
        why = f", flips={self.flips}" if self.flips else f": {self.reason}" if self.reason else ""
        edits = "".join(f", {flip.in_words()}" for flip in self.switched)
        edits += "".join(f", {edit.in_words(None)}" for edit in self.edits)
        return f"Check({self.verdict}{why}{edits})"


class Proof(ABC):
    """It decides budgets without the graph or the model. `Method.proof_from` reads it back."""

    capacity: Capacity
    # None for an abstention.
    prediction: Label
    # The answers that were counted, and the bounds on their probabilities under noise.
    votes: Mapping[Label, int] = {}
    p_lower: float | None = None
    p_upper: float | None = None
    # The chance that it is false, and whether only more work could make it prove more.
    risk = 0.0
    capped = False
    # Whether it came without what it takes to derive it again.
    given = False
    # False only if the model was seen not to read the graph-level attributes.
    read_graph_attrs = True

    @property
    def samples(self) -> int:
        return sum(self.votes.values())

    @property
    def stands(self) -> bool:
        """Whether the prediction is proven without any attack."""
        return self.prediction is not None

    @property
    def ignores_edges(self) -> bool:
        """Whether the model is known to, which proves every budget."""
        return False

    @abstractmethod
    def holds(self, budget: Budget) -> bool:
        """Whether the prediction is proven to survive the budget, and so all that lie within it."""

    @abstractmethod
    def stored(self, classes: Sequence[Label]) -> Record:
        """Its part of a stored line, in strict JSON. `classes` lists `labels`, and only grows."""

    def labels(self) -> Collection[Label]:
        """The classes that `stored` refers to."""
        return self.votes

    def check(self, budget: Budget) -> Check:
        return Check(self.holds(budget) and self.prediction is not None, math.nan, True)

    def among(self, count: int) -> "Proof":
        """What it proves if its `risk` must cover so many proofs together."""
        if self.risk:
            raise NotImplementedError(f"{type(self).__name__} cannot divide its risk.")
        return self

    def was_asked(self, budget: Budget) -> bool:
        """False if it was made for another budget, and says nothing of this one."""
        return True

    def verdict(self, budget: Budget) -> str:
        """That of `check`, without the cost of a counterexample."""
        return "proven" if self.prediction is not None and self.holds(budget) else "open"

    def is_last(self, key: str, radius: float, limits: Mapping[str, float] = {}) -> bool:
        """False if the radius may end there only because no more flips were tried."""
        return True

    def replay(self, answer: Answerer, node: int | None = None) -> bool | None:
        """Whether the model gives its counterexamples' answers again; None without the graph."""
        return None

    def flaw(self) -> str | None:
        """What a check that is too slow for every reading finds wrong with it."""
        return None

    def recheck(self, budget: dict[str, int]) -> tuple[bool, dict[str, int]]:
        """The verdict of independent code, and the part of the budget that it could afford."""
        return True, {}

    def claims(self, budget: Budget) -> bool:
        """Whether it says anything of the budget."""
        return self.prediction is not None and self.holds(budget)

    def attach(self, graph: Graph) -> None:  # noqa: B027 (most proofs need none)
        """Offers the graph that it is about, before anyone has seen the proof."""

    def remark(self) -> str:
        """What a certificate's repr says of it."""
        return ""

    def costs(self, key: str) -> bool:
        """False if flips under the key can never matter, which saves a search."""
        return True

    def radius(self, key: str, limits: Mapping[str, float] = {}) -> float:
        """`limits` are a budget's keys for each node."""
        cap, narrowed = self.capacity.most_steps(key), self.capacity.threat.narrowed
        radius = fronts.largest(lambda flips: self.holds(narrowed({key: flips}, limits)), 0, cap)
        return math.inf if radius == cap else radius

    def front(self, limits: Mapping[str, float]) -> list[fronts.Point]:
        """The largest proven budgets within `limits`."""
        searched = [key for key in limits if self.costs(key)]

        def holds(point: fronts.Point) -> bool:
            return self.holds(dict(zip(searched, point, strict=True)))

        try:
            points = fronts.front(holds, [limits[key] for key in searched])
        except fronts.TooManyPointsError:
            raise too_large(f"The front over these {len(limits)} keys") from None
        return [tuple({**limits, **dict(zip(searched, p, strict=True))}.values()) for p in points]

    def grid(self, limits: Mapping[str, int]) -> Array:
        grid = np.zeros([limit + 1 for limit in limits.values()], bool)
        for point in self.front(limits):
            grid[tuple(slice(int(flips) + 1) for flips in point)] = True
        return grid


def too_large(what: str) -> GraphCertError:
    return GraphCertError(
        f"{what} is too large to list. Name fewer keys, join some as in 'a+b', "
        "or ask certifies() about the budgets that matter."
    )
