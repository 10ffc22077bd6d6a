"""What is proven about one graph."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from graphcert._bounds import decide
from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._errors import GraphCertError, probability, whole_number
from graphcert._graphs.dataset import as_dataset
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import known, ordered, plain
from graphcert._noise.noise import Noise, adds_edges, checked_noise
from graphcert._results.proofs.smoothing.evidence import Evidence
from graphcert._results.room import Room
from graphcert._threats.budget import Budget
from graphcert._threats.pairs.layout import Layout
from graphcert._types import Array, Label


@dataclass(frozen=True)
class Check:
    """The verdict on one budget. It is true when the budget is certified."""

    certified: bool
    # The prediction's worst case less a rival's best case, rounded down.
    margin: float
    # False where a looser bound stood in for one that was too costly to compute.
    tight: bool

    def __bool__(self) -> bool:
        return self.certified


class Certificate:
    """With probability at least 1 - alpha over the votes, the smoothed classifier answers
    `prediction` on this graph, and on every graph that a certified budget of flips can reach.

    The nodes, their order and data, self loops and directedness stay fixed. If `anchored`, so do
    the regions, nodes and data that derive from this graph's edges: the classifier is then
    `predict(changed, anchors=trusted)`. A graph without nodes has no `y` here, and so counts
    towards no accuracy.
    """

    def __init__(
        self,
        noise: Noise,
        room: Room,
        bounds: Bounds,
        leader: Label,
        *,
        evidence: Evidence | None = None,
        y: Label = None,
        name: str | None = None,
        anchored: bool = False,
        derived: Derived = Derived.NOTHING,
    ) -> None:
        """Made by `Smoothed.certify`, `from_votes` and `from_bounds`."""
        self.noise, self.y, self.name = noise, known(y), name
        self.anchored, self._derived = anchored or noise.anchored or bool(derived), derived
        self._room, self._bounds, self._leader, self._evidence = room, bounds, leader, evidence

    @classmethod
    def from_votes(
        cls,
        noise: Noise,
        *,
        pilot: Mapping[Label, int],
        votes: Mapping[Label, int],
        alpha: float,
        graph: Any = None,
        y: Label = None,
    ) -> "Certificate":
        """From counts (label -> count) of two independent draws: the pilot picks the class, and the
        votes bound it. Their number must have been fixed beforehand."""
        alpha = probability(alpha, "alpha", strict=True)
        evidence = Evidence(_counts(pilot, "pilot"), _counts(votes, "votes"), alpha)
        return cls._on(noise, graph, y, evidence.bounds(), evidence.leader, evidence)

    @classmethod
    def from_bounds(
        cls,
        noise: Noise,
        *,
        p_lower: float,
        p_upper: float | None = None,
        graph: Any = None,
        prediction: Label = 0,
    ) -> "Certificate":
        """From a lower bound on the probability of `prediction`, and an upper bound on that of any
        other class, which is 1 - p_lower by default."""
        p_lower = probability(p_lower, "p_lower")
        p_upper = min(
            one_minus_up(p_lower), probability(1 if p_upper is None else p_upper, "p_upper")
        )
        return cls._on(noise, graph, None, Bounds(p_lower, p_upper), plain(prediction), None)

    @classmethod
    def _on(
        cls, noise: Noise, graph: Any, y: Label, bounds: Bounds, leader: Label, why: Evidence | None
    ) -> "Certificate":
        axes = checked_noise(noise)._axes
        if graph is None:
            return cls(noise, Room(axes, axes.unlimited), bounds, leader, evidence=why, y=plain(y))
        graphs = as_dataset(graph)
        if len(graphs) != 1:
            raise GraphCertError(f"A certificate is about one graph; got {len(graphs)}.")
        graph = graphs[0]
        sizes = Layout(noise.regions, graph).sizes(graph)
        room = room_of(noise, graph, sizes, reads_edge_features=True)
        y = graph.y if y is None else y
        return cls(noise, room, bounds, leader, evidence=why, y=y, name=graph.name)._about(graph)

    def _about(self, graph: Graph, *, read_graph_attrs: bool = False) -> "Certificate":
        """Takes on what the graph implies. For a certificate that nobody has seen yet."""
        derived = seen_by_model(graph, self._room.edge_features, read_graph_attrs)
        if Derived.EDGE_COLUMNS in graph._origin.derived and self._room.edge_features:  # noqa: SIM102
            if self.certifies({"delete": math.inf}):
                derived |= Derived.EDGE_COLUMNS
        self._derived |= derived
        self.anchored |= bool(derived)
        self.y = self.y if graph.num_nodes else None
        return self

    @property
    def prediction(self) -> Label:
        """The smoothed classifier's label, or None for an abstention."""
        return self._leader if self.p_lower > self.p_upper else None

    @property
    def p_lower(self) -> float:
        return self._bounds.p_lower

    @property
    def p_upper(self) -> float:
        return self._bounds.p_upper

    @property
    def votes(self) -> dict[Label, int]:
        votes = self._evidence.votes if self._evidence else {}
        return {label: votes[label] for label in ordered(votes)}

    @property
    def samples(self) -> int:
        """The number of votes drawn, without the pilot."""
        return sum(self.votes.values())

    @property
    def capped(self) -> bool:
        """Whether every vote agreed, so that only more samples could certify more."""
        if self._evidence is None or self.p_lower == 1:
            return False
        drawn_all = self.samples >= self._evidence.planned
        return drawn_all and self._evidence.votes.get(self._leader) == self.samples

    def certifies(self, budget: Budget) -> bool:
        """Whether no way of spending the budget changes the prediction."""
        return self._room.certified(self._bounds, budget) and self.prediction is not None

    def check(self, budget: Budget) -> Check:
        """`certifies`, with the margin and whether the bound is tight."""
        problem = self._room.problem(budget)
        # The room for changed edge features is counted generously, which shows only where it binds.
        plain_room = Room(self._room.axes, self._room.sizes)
        tight = decide.tight(problem) and problem == plain_room.problem(budget)
        return Check(self.certifies(budget), decide.margin_down(problem, self._bounds), tight)

    def radius(self, key: str = "any") -> float | None:
        """The most flips certified for one key: None for an abstention, `math.inf` for all."""
        self._room.axes.reach(key)
        return None if self.prediction is None else self._room.radius(self._bounds, key)

    def front(self, keys: Iterable[str] | None = None) -> list[dict[str, float]]:
        """The largest certified budgets over `keys`; every budget below one of them is certified.

        By default each region is a key, or each of its directions where their noise differs. No
        count exceeds what the graph holds. An abstention has an empty front.
        """
        keys = self._room.axes.default_keys if keys is None else keys
        keys = [keys] if isinstance(keys, str) else list(keys)
        limits = {key: self._room.capacity(key, keys) for key in keys}
        if self.prediction is None:
            return []
        return [dict(zip(limits, p, strict=True)) for p in self._room.front(self._bounds, limits)]

    def grid(self, limits: Mapping[str, int]) -> Array:
        """Whether each budget up to `limits` (included) is certified, with an axis per key."""
        if not isinstance(limits, dict | Mapping) or not limits:
            raise GraphCertError(f'grid takes limits such as {{"add": 3}}; got {limits!r}.')
        for key in limits:
            self._room.axes.reach(key)
        whole = {key: whole_number(limit, f"The limit of {key!r}") for key, limit in limits.items()}
        return self._room.grid(self._bounds, whole)

    def _repr_html_(self) -> str:
        from graphcert._report.notebook import certificate_html

        return certificate_html(self)

    def __repr__(self) -> str:
        answer = "abstains" if self.prediction is None else f"prediction={self.prediction!r}"
        bounds = f"p_lower={self.p_lower:.6g}, p_upper={self.p_upper:.6g}"
        return f"Certificate({answer}, {bounds}{', anchored' * self.anchored})"


def room_of(noise: Noise, graph: Any, sizes: tuple[float, ...], reads_edge_features: bool) -> Room:
    return Room(noise._axes, sizes, shows_edge_features(noise, graph) and reads_edge_features)


def shows_edge_features(noise: Noise, graph: Graph) -> bool:
    """Samples carry edge features only under noise that adds no edges."""
    return graph.edge_features is not None and not adds_edges(noise)


def _counts(counts: Any, name: str) -> dict[Label, int]:
    if not isinstance(counts, Mapping) or None in counts:
        raise GraphCertError(
            f"{name} maps labels to counts, as in {{0: 98, 1: 2}}; got {counts!r}."
        )
    checked = {plain(k): whole_number(n, f"{name}[{k!r}]") for k, n in counts.items()}
    if not any(checked.values()):
        raise GraphCertError(f"{name} counts no vote. Draw at least one.")
    return checked
