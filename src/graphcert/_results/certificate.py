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
from graphcert._wording import counted

_MOST_CELLS = 50_000_000


class Certificate:
    """What is proven about the answer for one graph, or for one node.

    A `Run` holds one for each graph or node. The classifier answers `prediction` on this graph, and
    on every graph that an attacker can make within a certified budget. Ask about as many budgets as
    you like: the answers rest on what is stored, so they call no model and spend no more alpha.

    ```python
    import numpy as np

    from graphcert import Graph, Verified


    def has_three_edges(samples):
        return (np.diff(samples.offsets) >= 3).astype(int)


    ring = Graph(5, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)])
    certificate = Verified(has_three_edges).certify(ring, budget={"delete": 3})[0]
    assert certificate.certifies({"delete": 2})
    assert certificate.radius("delete") == 2
    assert certificate.check({"delete": 3}).verdict == "broken"
    ```

    The graph's self loops and its directedness stay fixed. So do its nodes, their order and their
    data, unless the budget attacks them.

    A certificate from `certify_values` is about a real value, which an attack moves. Ask it for its
    `interval`.

    Attributes:
        y: The true class or value, or None if it is unknown. A graph without nodes would pass any
            budget, so it has no `y` here and counts towards no figure.
        name: The graph's name, or the node's id as text.
        anchored: Whether the proof rests on regions, nodes or data that derive from this graph's
            edges. It then holds only for the classifier that takes those from the trusted graph,
            which is `predict(changed, anchors=trusted)`.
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
        """Make a certificate of smoothing from votes that another tool has counted.

        The pilot and the votes must be separate draws from exactly this noise, and their numbers
        must have been fixed beforehand. `Run([certificate, ...])` collects several certificates for
        their figures and a report.

        ```python
        from graphcert import Certificate, Noise

        certificate = Certificate.from_votes(
            Noise.uniform(delete=0.8), pilot={1: 98, 0: 2}, votes={1: 9_950, 0: 50}, alpha=0.01
        )
        assert certificate.certifies({"delete": 2})
        ```

        Args:
            noise: The noise that the votes were drawn under.
            pilot: Each label's count in a first, small draw, which picks the class.
            votes: Each label's count in the second draw, which bounds the probabilities.
            alpha: The largest chance that the certificate is false, strictly between 0 and 1.
            graph: The graph that was voted on. The attacker is then limited to the edges and
                non-edges that it has. Without it there is no such limit, and a budget cannot be a
                share of the edges.
            y: The true class. By default that of `graph`.

        Returns:
            The certificate. It abstains if the votes are too close.

        Raises:
            GraphCertError: If the counts are not whole numbers by label, either draw has no vote,
                `alpha` is out of range, or `graph` holds several graphs.
        """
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
        """Make a certificate of smoothing from bounds on the probabilities of the classes.

        The bounds are taken on trust.

        Args:
            noise: The noise under which the bounds hold.
            p_lower: A lower bound on the probability of `prediction`.
            p_upper: An upper bound on the probability of any other class. By default, and at most,
                `1 - p_lower`.
            graph: As for `from_votes`.
            prediction: The class that `p_lower` is about.

        Returns:
            The certificate. It abstains unless `p_lower` is above `p_upper`.

        Raises:
            GraphCertError: If a bound is not a probability, or `graph` holds several graphs.
        """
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
        """The proof, which says what classifier the certificate is about.

        - `"verification"`: the model itself, as `Verified.predict` answers.
        - `"partition"`: the vote of the graph's parts, as `Partitioned.predict` answers.
        - `"smoothing"`: the likeliest answer under noise, as `Smoothed.predict` answers. Only this
          kind can be false by chance, with probability at most alpha.
        """
        return self._method.name

    @property
    def noise(self) -> Noise:
        """The noise of a certificate by smoothing. Any other raises `GraphCertError`."""
        return self._method.drawn_noise()

    @property
    def prediction(self) -> Label:
        """The classifier's label, or the real value that `certify_values` bounds.

        It is None for an abstention: the votes were too close, or the model returned NaN on the
        graph. An abstention certifies nothing.
        """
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
        """A lower bound on the prediction's probability under noise. None for other proofs."""
        return self._proof.p_lower

    @property
    def p_upper(self) -> float | None:
        """An upper bound on any other class's probability under noise. None for other proofs."""
        return self._proof.p_upper

    @property
    def votes(self) -> dict[Label, int]:
        """The number of votes for each label: of the noisy samples, or of a partition's parts.

        The pilot, which picks the class under smoothing, is not counted. Verification has no votes.
        """
        return {label: self._proof.votes[label] for label in ordered(self._proof.votes)}

    @property
    def samples(self) -> int:
        """The number of votes that were drawn, without the pilot."""
        return self._proof.samples

    @property
    def capped(self) -> bool:
        """Whether every noisy sample voted alike, so that their number limits the radius.

        N unanimous votes give `p_lower = alpha ** (1 / N)`, and no model can do better. If many
        certificates are capped, a better model will not raise their radii, but more samples or
        stronger noise will. `Noise.required_samples` and `graphcert plan` say how many samples a
        budget needs, before any is drawn.
        """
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
        """The real output, from `certify_values` or `certify_tasks`.

        Under smoothing it is an estimate of the median. A certificate about a class has none, and
        raises `GraphCertError`.
        """
        return self._intervals.value

    def interval(self, budget: Budget) -> tuple[float, float]:
        """Give the ends between which `value` stays under any attack within the budget.

        Args:
            budget: As for `certifies`.

        Returns:
            The low and the high end, both included. An end is infinite where nothing is proven: the
            samples or parts are too few for the budget, or not all variants were tried.

        Raises:
            GraphCertError: If the certificate is about a class, or the budget is not valid.
        """
        return self._intervals.interval(budget)

    def extremes(self, budget: Budget) -> tuple[Extreme, Extreme] | None:
        """Give the edited molecules that have the least and the greatest value.

        Args:
            budget: A budget of edits, such as `{"edits": 1}`.

        Returns:
            The two ends of `interval`, or None if it is unbounded. Each end has its `value`, the
            `smiles` of the molecule with that value, and the `edits` that make the molecule. An end
            without edits is the certified molecule itself.

        Raises:
            GraphCertError: Unless a value was verified against `MoleculeEdits`.
        """
        return self._intervals.extremes(budget)

    def certifies(self, budget: Budget) -> bool:
        """Say whether the prediction is proven to survive every attack within a budget.

        Args:
            budget: A number of flips anywhere, such as `3`; a share of the edges, such as `"1%"`;
                or a dict from keys to those, such as `{"skeleton": 3, "other.delete": 1}`. The keys
                are `any`, `add` and `delete`, and a region's `NAME`, `NAME.add` and `NAME.delete`.
                Keys that are joined by `+` share one allowance, and `math.inf` allows every step.
                The attacker may spend all allowances at once, and whatever the budget does not name
                stays fixed.

        Returns:
            True if the budget is certified, and with it every smaller one. False means that it is
            not proven: an attack may or may not exist. For a real value, True means that no attack
            moves it at all.

        Raises:
            GraphCertError: If the budget is malformed, or has a key that the regions lack.

        **Pairs in no region.** Smoothing gives them no noise, and a partition by pairs puts them in
        every part, so neither certifies a flip of them. On a graph that has such a pair, `any`
        stays at 0. Name the regions instead.

        **A share of the edges** is worked out for each graph, from all its edges but self loops,
        whichever key it stands under. It is rounded down: `"10%"` is one flip on 19 edges, and none
        on 9. Only keys of edge flips take a share.

        A graph on which the budget comes to no flip counts as it does without an attack, and tables
        and reports say how many such graphs there are. A run, a fold or a figure is refused if a
        share comes to no flip on all of its graphs.

        **A limit for each node.** With `add/node`, `delete/node` or `any/node`, no node is an end
        of more than that many added, deleted or flipped pairs. Both ends of a directed edge count.

        - `{"delete": 10, "any/node": 1}` is 10 deletions that share no node. A limit narrows the
          keys beside it.
        - `{"delete/node": 1}` is any number of deletions that share no node. Where no other key
          reaches its kind of flip, a limit pays for all the flips that it allows.
        - `{"add": 2, "delete/node": 1}` is those deletions, and 2 additions.
        - `{"delete": 3, "any/node": 0}` is refused, since the limit cancels the total.

        Smoothing and partitions prove the total wherever its flips fall, and that total is at most
        half the limit times the number of nodes. Verification and `attack` try only the variants
        that respect the limits. So a run that was verified under limits says nothing of attacks
        that exceed them. Its table, curves and report are under those limits, and name them.

        **Where shares and limits are taken.** Every `certify` method takes both, as do `until=`,
        `evaluate`, `attack`, `defend`, `Verified.fit`, the figures and tables. `graphcert plan` and
        the bounds of a `Noise` have no graph, so they refuse a share and ignore limits. `tune`
        refuses both, and so does a model's own `fit`, except that of `Neighbours`.
        """
        return self._proof.holds(budget) and self.prediction is not None

    def check(self, budget: Budget) -> Check:
        """Give the verdict on a budget, with a counterexample if one was found.

        Args:
            budget: As for `certifies`.

        Returns:
            A `Check`, which is true if the budget is certified. Only verification finds
            counterexamples, so the verdict of the other proofs is `"proven"` or `"open"`.

        Raises:
            GraphCertError: If the budget is not valid.
        """
        return self._proof.check(budget)

    def radius(self, key: str = "any", *, limits: Budget | None = None) -> float | None:
        """Give the largest number of steps that is certified under one key.

        Radii do not combine: a radius of 3 for `add` and of 9 for `delete` does not certify both at
        once. `front` lists the combinations that are certified. A verification looks no further
        than the budget that it was given, so its true radius may be larger.

        Args:
            key: A key of a budget, such as `"delete"`, `"skeleton"` or `"skeleton+other.add"`.
            limits: Limits for each node, such as `{"delete/node": 1}`. By default all flips may
                meet at one node. You may give a whole budget, such as the one that was verified:
                only its limits are read.

        Returns:
            The radius. It is `math.inf` if all the steps that the graph has room for are certified,
            and None for an abstention.

        Raises:
            GraphCertError: If the key is unknown, or `limits` has no limit for each node.
        """
        self._capacity.threat.reach(key)
        if not (per_node := limits_in(limits or {})) and limits:
            raise GraphCertError(
                f'limits are those for each node, such as {{"delete/node": 1}}; got {limits!r}.'
            )
        self._capacity.threat.check_budget(limits or {})
        return self._proof.radius(key, per_node) if self._proof.stands else None

    def front(self, keys: Iterable[str] | None = None) -> list[dict[str, float]]:
        """List the largest certified budgets over several keys.

        Every budget within one of them is certified too. All flips may meet at one node.

        Args:
            keys: The keys to combine, such as `["add", "delete"]`. By default each region is a key,
                or its additions and its deletions are two keys where their noise differs.

        Returns:
            The budgets, as dicts. No count exceeds what the graph has room for. An abstention gives
            an empty list.

        Raises:
            GraphCertError: If a key is unknown, or the front is too large to list. Then name fewer
                keys, join some with `+`, or ask `certifies` about the budgets that matter.
        """
        keys = self._capacity.threat.default_keys if keys is None else keys
        keys = [keys] if isinstance(keys, str) else list(keys)
        limits = {key: self._capacity.most_steps(key, keys) for key in keys}
        if not self._proof.stands:
            return []
        return [dict(zip(limits, p, strict=True)) for p in self._proof.front(limits)]

    def grid(self, limits: Mapping[str, int]) -> Array:
        """Say of every budget up to some counts whether it is certified.

        Args:
            limits: The largest count for each key, such as `{"add": 3, "delete": 5}`. All flips may
                meet at one node.

        Returns:
            A boolean array with an axis for each key, from 0 to its count: here `grid[2, 4]` is
            about 2 additions with 4 deletions. It is all False for an abstention.

        Raises:
            GraphCertError: If a key is unknown, a count is not a whole number, or the grid would
                have over 50 million cells or over 32 axes.
        """
        if not isinstance(limits, dict | Mapping) or not limits:
            raise GraphCertError(f'grid takes limits such as {{"add": 3}}; got {limits!r}.')
        for key in limits:
            self._capacity.threat.reach(key)
        whole = {key: whole_number(limit, f"The limit of {key!r}") for key, limit in limits.items()}
        shape = [limit + 1 for limit in whole.values()]
        if (cells := math.prod(shape)) > _MOST_CELLS or len(shape) > 32:
            raise too_large(f"A grid over {counted(len(limits), 'key')} with {cells:.3g} cells")
        return self._proof.grid(whole) if self._proof.stands else np.zeros(shape, bool)

    def _repr_html_(self) -> str:
        from graphcert._report.notebook_certificate import certificate_html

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
