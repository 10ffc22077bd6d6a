"""What is proven about one graph, or about one node."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, cast

import numpy as np

from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._errors import GraphCertError, probability, whole_number
from graphcert._graphs.dataset import as_dataset
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import known, ordered, plain
from graphcert._noise.noise import Noise, checked_noise, shows_edge_features
from graphcert._results.intervals import Extreme, IntervalProof
from graphcert._results.method import Method
from graphcert._results.proof import Check, Proof, too_large
from graphcert._results.proofs.smoothing import Smoothing
from graphcert._results.proofs.smoothing.proof import Evidence, VoteBounds
from graphcert._tasks.task import NodeLocation
from graphcert._threats.budget import Budget, limits_in
from graphcert._threats.threat import Capacity
from graphcert._types import Array, GraphLike, Label

_MOST_CELLS = 50_000_000


class Certificate:
    """The classifier answers `prediction` on this graph, and on every graph that a certified budget
    of flips can reach. `method` says which classifier that is:

    - "smoothing": the smoothed one, with probability at least 1 - alpha over the votes.
    - "verification": the model itself, with no alpha.
    - "partition": the vote of the graph's parts, with no alpha.

    Self loops and directedness stay fixed, and so do the nodes and their data unless the budget
    attacks them. If `anchored`, so do the regions, nodes and data that derive from this graph's
    edges: the classifier is then `predict(changed, anchors=trusted)`. A graph without nodes has no
    `y` here, and so counts towards no accuracy.

    From `certify_nodes`, `prediction` is that of one node, and `name` is its id as text. From
    `certify_values` it is a real value, which an attack moves: ask for its `interval`.
    """

    def __init__(
        self,
        method: Method,
        proof: Proof,
        *,
        y: Label = None,
        name: str | None = None,
        anchored: bool = False,
        derived: Derived = Derived.NOTHING,
        location: NodeLocation | None = None,
    ) -> None:
        """Made by `certify`, `from_votes` and `from_bounds`."""
        self._method, self._proof, self._capacity = method, proof, proof.capacity
        self.y, self.name, self._derived, self._location = known(y), name, derived, location
        self.anchored = anchored or method.threat.anchored or bool(derived)

    @classmethod
    def from_votes(
        cls,
        noise: Noise,
        *,
        pilot: Mapping[Label, int],
        votes: Mapping[Label, int],
        alpha: float,
        graph: GraphLike | None = None,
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
        graph: GraphLike | None = None,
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
        cls,
        noise: Noise,
        graph: GraphLike,
        y: Label,
        bounds: Bounds,
        leader: Label,
        why: Evidence | None,
    ) -> "Certificate":
        method = Smoothing(checked_noise(noise))
        if graph is None:
            capacity = Capacity(method.threat, method.threat.unlimited)
            return cls(method, VoteBounds(capacity, bounds, leader, why), y=plain(y))
        graphs = as_dataset(graph)
        if len(graphs) != 1:
            raise GraphCertError(f"A certificate is about one graph; got {len(graphs)}.")
        graph = graphs[0]
        capacity = Capacity(
            method.threat, method.threat.sizes(graph), shows_edge_features(noise, graph)
        )
        proof, y = VoteBounds(capacity, bounds, leader, why), graph.y if y is None else y
        return cls(method, proof, y=y, name=graph.name)._about(graph)

    def _about(self, graph: Graph, *, read_graph_attrs: bool = False) -> "Certificate":
        """Takes on what the graph implies. For a certificate that nobody has seen yet."""
        derived = seen_by_model(graph, self._capacity.edge_features, read_graph_attrs)
        if self._capacity.edge_features and Derived.EDGE_COLUMNS in graph._origin.derived:
            # A proof under limits for each node may still cover the loss of all edges.
            limits = limits_in(self._method.budget_asked() or {})
            every = self._capacity.threat.narrowed({"delete": math.inf}, limits)
            most = self._capacity.allowances(every)[0].flips
            if most >= self._capacity.scale.edges and self._proof.claims(every):
                derived |= Derived.EDGE_COLUMNS
        if derived and not self._method.threat.of_molecules:
            self._derived |= derived
            self.anchored = True
        self.y = self.y if graph.num_nodes else None
        self._proof.attach(graph)
        return self

    @property
    def method(self) -> str:
        return self._method.name

    @property
    def noise(self) -> Noise:
        return self._method.drawn_noise()

    @property
    def prediction(self) -> Label:
        """The classifier's label, or None for an abstention."""
        return self._proof.prediction

    @property
    def _right(self) -> bool:
        return self._method.task.is_right(self.prediction, self.y)

    @property
    def _place(self) -> dict[str, int]:
        """Of a node, for tables."""
        return (
            {"position": self._location.position, "degree": self._location.degree}
            if self._location
            else {}
        )

    @property
    def p_lower(self) -> float | None:
        return self._proof.p_lower

    @property
    def p_upper(self) -> float | None:
        return self._proof.p_upper

    @property
    def votes(self) -> dict[Label, int]:
        return {label: self._proof.votes[label] for label in ordered(self._proof.votes)}

    @property
    def samples(self) -> int:
        """The number of votes drawn, without the pilot."""
        return self._proof.samples

    @property
    def capped(self) -> bool:
        """Whether every vote agreed, so that only more samples could certify more."""
        return self._proof.capped

    @property
    def _intervals(self) -> IntervalProof:
        if not self._method.task.has_intervals:
            raise GraphCertError(
                "This certificate is about a class, and bounds no value. Use certify_values or "
                "certify_tasks (--task value)."
            )
        return cast(IntervalProof, self._proof)

    @property
    def value(self) -> float:
        """From `certify_values` and `certify_tasks`: the real output. Under noise, an estimate."""
        return self._intervals.value

    def interval(self, budget: Budget) -> tuple[float, float]:
        """Ends between which that value stays, whichever way the budget is spent. Both are
        included, and infinite where nothing is proven."""
        return self._intervals.interval(budget)

    def extremes(self, budget: Budget) -> tuple[Extreme, Extreme] | None:
        """Against edits of molecules: the two ends of `interval`, each with its `value`, the
        `smiles` that has it and the `edits` that make that. None if the interval is unbounded."""
        return self._intervals.extremes(budget)

    def certifies(self, budget: Budget) -> bool:
        """Whether no way of spending the budget changes the prediction."""
        return self._proof.holds(budget) and self.prediction is not None

    def check(self, budget: Budget) -> Check:
        """`certifies`, with the verdict, the margin, and a counterexample if one was found."""
        return self._proof.check(budget)

    def radius(self, key: str = "any", *, limits: Budget | None = None) -> float | None:
        """The most flips certified for one key: None for an abstention, `math.inf` for all.

        They may all meet at one node, unless `limits` says otherwise, as `{"delete/node": 1}` does.
        Of a whole budget, such as the one that was verified, it takes those keys alone.
        """
        self._capacity.threat.reach(key)
        if not (per_node := limits_in(limits or {})) and limits:
            raise GraphCertError(
                f'limits are those for each node, such as {{"delete/node": 1}}; got {limits!r}.'
            )
        self._capacity.threat.check_budget(limits or {})
        return self._proof.radius(key, per_node) if self._proof.stands else None

    def front(self, keys: Iterable[str] | None = None) -> list[dict[str, float]]:
        """The largest certified budgets over `keys`; every budget below one of them is certified.

        By default each region is a key, or each of its directions where their noise differs. No
        count exceeds what the graph holds. An abstention has an empty front.
        """
        keys = self._capacity.threat.default_keys if keys is None else keys
        keys = [keys] if isinstance(keys, str) else list(keys)
        limits = {key: self._capacity.most_steps(key, keys) for key in keys}
        if not self._proof.stands:
            return []
        return [dict(zip(limits, p, strict=True)) for p in self._proof.front(limits)]

    def grid(self, limits: Mapping[str, int]) -> Array:
        """Whether each budget up to `limits` (included) is certified, with an axis per key."""
        if not isinstance(limits, dict | Mapping) or not limits:
            raise GraphCertError(f'grid takes limits such as {{"add": 3}}; got {limits!r}.')
        for key in limits:
            self._capacity.threat.reach(key)
        whole = {key: whole_number(limit, f"The limit of {key!r}") for key, limit in limits.items()}
        shape = [limit + 1 for limit in whole.values()]
        if (cells := math.prod(shape)) > _MOST_CELLS or len(shape) > 32:
            raise too_large(f"A grid over {len(limits)} keys with {cells:.3g} cells")
        return self._proof.grid(whole) if self._proof.stands else np.zeros(shape, bool)

    def _repr_html_(self) -> str:
        from graphcert._report.notebook import certificate_html

        return certificate_html(self)

    def __repr__(self) -> str:
        answer = "abstains" if self.prediction is None else f"prediction={self.prediction!r}"
        parts = [answer, self._proof.remark(), "anchored" if self.anchored else ""]
        return f"Certificate({', '.join(filter(None, parts))})"


def _counts(counts: Any, name: str) -> dict[Label, int]:
    if not isinstance(counts, Mapping) or None in counts:
        raise GraphCertError(
            f"{name} maps labels to counts, as in {{0: 98, 1: 2}}; got {counts!r}."
        )
    checked = {plain(k): whole_number(n, f"{name}[{k!r}]") for k, n in counts.items()}
    if not any(checked.values()):
        raise GraphCertError(f"{name} counts no vote. Draw at least one.")
    return checked
