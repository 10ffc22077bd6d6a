"""What trying a graph's variants, and bounding the model's scores, has proven and broken."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

import numpy as np

from graphcert._bounds import fronts
from graphcert._bounds.allowances import VariantCount, lies_within, most_flips
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.schema.fields import stripped
from graphcert._results.journal import Record
from graphcert._results.proof import Answerer, Check, Proof
from graphcert._results.storage import values
from graphcert._results.storage.graphs import encoded_graph
from graphcert._text import abridged
from graphcert._threats.budget import (
    Budget,
    NodeLimits,
    Quota,
    Quotas,
    Sizes,
    format_budget,
    normalised,
)
from graphcert._threats.features import FeatureFlip, are_ones, cells_of, switched
from graphcert._threats.nodes.edits import NodeEdit, position_after
from graphcert._threats.pairs.extent import Extent, FlipCounts, limits_kept, respects, with_refills
from graphcert._threats.pairs.flips import flipped, has_edge
from graphcert._threats.regions import Edit, after_edits
from graphcert._threats.support import FEATURE_FLIP
from graphcert._threats.threat import Capacity, Scale
from graphcert._types import Label

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

# What kept a variant within the budget from being evaluated.
Obstacle = Literal["limit", "bound", "nan", "features", "empty", "seconds", "rounding", "size"]
# Only the first tries every variant that it proves.
Way = Literal["enumeration", "local enumeration", "bounds", "tables"]
EdgeValue = tuple[float, ...]
Pairs = list[tuple[Label, Label]]

# The cause of each, and its remedy.
OBSTACLES: Mapping[Obstacle, str] = {
    "limit": "The search reached its limit. Raise limit (--max-variants), or use a proof that "
    "lists no variants: models.Additive, Partitioned or Smoothed.",
    "bound": "The model's bound does not prove it, and there are too many variants to try.",
    "nan": "The model returned NaN on a variant.",
    "features": "The model reads edge features, and an attacker chooses those of an added edge. "
    "List the possible ones in edge_values (--edge-value), or drop them with "
    "graph.replace(edge_features=None).",
    "empty": "The budget can remove every node, and the model fails on a graph without any.",
    "seconds": "The search ran out of time. Raise seconds (--seconds), or verify a smaller budget.",
    "rounding": "Too many variants lie within rounding of a tie between two classes. Raise limit "
    "(--max-variants), or verify a smaller budget.",
    "size": "The model must be asked about the whole graph for each flip of features, so on a "
    "graph of this size each counts as many variants. Raise limit (--max-variants), name fewer "
    'columns or nodes in the FeatureRegion, or use Partitioned(by="nodes") or Smoothed.',
}


class Counterexample(NamedTuple):
    """Flips of edges and features and then edits of nodes, or else edits of a molecule, that
    change the answer."""

    # Pairs of node positions, and their count by axis.
    flips: tuple[tuple[int, int], ...]
    spent: tuple[int, ...]
    answer: Label
    # Where the attacker chose them: for each flip, the features of the edge that it adds.
    features: tuple[EdgeValue | None, ...] = ()
    edits: tuple[Edit, ...] = ()
    # From `named`: for each flip whether it deletes, and the position and id of each node.
    deleted: tuple[bool, ...] = ()
    ids: tuple[tuple[int, Label], ...] = ()
    # Of an edited molecule: the model's scores, and the number of each atom of its SMILES.
    scores: tuple[float, ...] = ()
    atoms: tuple[int, ...] = ()
    switched: tuple[FeatureFlip, ...] = ()

    @property
    def node_edits(self) -> list[NodeEdit]:
        return [edit for edit in self.edits if isinstance(edit, NodeEdit)]

    @property
    def steps(self) -> int:
        return sum(self.spent)

    def applied_to(self, graph: Graph) -> Graph:
        chosen = {pair: row for pair, row in zip(self.flips, self.features, strict=False) if row}
        graph = flipped(graph, np.array(self.flips), chosen) if self.flips else graph
        return after_edits(switched(graph, cells_of(self.switched)), self.edits)

    def nodes(self) -> list[int]:
        on_nodes = [*(flip.node for flip in self.switched), *(edit.node for edit in self.edits)]
        return [*(end for pair in self.flips for end in pair), *on_nodes]

    def respects(self, limits: NodeLimits, graph: Graph) -> bool:
        return limits == NodeLimits() or respects(limits, self.flips, self._deletions(graph))

    def _deletions(self, graph: Graph) -> tuple[bool, ...]:
        """An edge whose features change is deleted by one flip, and added by another."""
        flips = zip_longest(self.flips, self.features)
        return tuple(not row and has_edge(graph, u, v) for (u, v), row in flips)

    def named(self, graph: Graph) -> "Counterexample":
        """With all that it takes to tell of it without the graph."""
        nodes = sorted(node for node in {*self.nodes()} if node < graph.num_nodes)
        ids = tuple((node, plain(graph.node_ids[node])) for node in nodes)
        return self._replace(deleted=self._deletions(graph), ids=ids)

    def switches_as_it_says(self, graph: Graph) -> bool:
        cells, features = cells_of(self.switched), graph.node_features
        if len(cells) and (features is None or (cells >= features.shape).any()):
            return False
        return all(are_ones(features, cells) != [flip.on for flip in self.switched])

    def stored(self, *, with_names: bool) -> Record:
        record = {key: getattr(self, key) for key in ("flips", "spent", "answer", "features")}
        if self.edits:
            record["edits"] = [edit._asdict() for edit in self.edits]
        if self.switched:
            record["switched"] = [list(flip) for flip in self.switched]
        if with_names and self.ids:
            record |= {"deleted": self.deleted, "ids": [(at, _storable(n)) for at, n in self.ids]}
        return values.encoded(record)  # type: ignore[no-any-return]

    def by_ids(self) -> tuple[Pairs, Pairs]:
        """Once it is `named`: the added and the deleted pairs."""
        ids, both = dict(self.ids), (Pairs(), Pairs())
        for (u, v), deleted in zip(self.flips, self.deleted, strict=True):
            both[deleted].append((ids[u], ids[v]))
        return both

    def switched_by_ids(self) -> list[tuple[Label, int]]:
        """Once it is `named`: the node and the column of each flipped feature."""
        return [(dict(self.ids)[flip.node], flip.column) for flip in self.switched]

    def in_words(self, graph: Graph | None = None, most: int | None = 30) -> str:
        """The graph adds the labels that edited nodes had. Each id is cut to `most` characters."""
        flips = {"flip positions": list(self.flips)}
        if self.ids:
            flips = dict(zip(("add", "delete"), self.by_ids(), strict=True))
        words = [
            f"{verb} " + ", ".join(f"({abridged(u, most)}, {abridged(v, most)})" for u, v in pairs)
            for verb, pairs in flips.items()
            if pairs
        ]
        words += [flip.in_words(dict(self.ids), most) for flip in self.switched]
        words += [edit.in_words(graph, dict(self.ids), most) for edit in self.edits]
        return "; ".join(words)


def _storable(node_id: Label) -> Label:
    """An id such as a date is kept as text, as a certificate's name is."""
    try:
        values.encoded(node_id)
    except GraphCertError:
        return str(node_id)
    return node_id


@dataclass(eq=False, kw_only=True)
class SearchResult:
    """What a search settles. It is plain data, and so can come back from another process."""

    # No variant with at most so many additions and deletions changes the answer: by a bound,
    # wherever they are; and among those within the budget, its regions and node limits included.
    bounded: list[FlipCounts] = field(default_factory=list)
    enumerated: list[FlipCounts] = field(default_factory=list)
    breaks: list[Counterexample] = field(default_factory=list)
    way: Way = "enumeration"
    # Variants, and the branches of a search by bounds.
    tried: int = 0
    obstacle: Obstacle | None = None
    # The variants within the budget, if they were too many. A search by branching has no count.
    count: VariantCount | None = None
    # If scores from batches were trusted: by how much of their size they may differ, if at all.
    tolerance: float | None = None
    # Whether the model is known to read no node features. All else here then leaves them out.
    ignores_features: bool = False


@lru_cache(maxsize=1 << 10)
def without_features(capacity: Capacity) -> Capacity:
    sizes = zip(capacity.sizes, capacity.threat.changes, strict=True)
    return replace(capacity, sizes=tuple(0 if of == FEATURE_FLIP else n for n, of in sizes))


def searched_sizes(capacity: Capacity) -> Sizes:
    sizes, pairs = capacity.finite_sizes, len(capacity.threat.reach("any"))
    return with_refills(sizes[:pairs]) + sizes[pairs:] if capacity.edge_features else sizes


def is_within(inner: Budget, outer: Budget, capacity: Capacity, scale: Scale | None = None) -> bool:
    """Whether every attack within `inner` is within `outer`, with its limits for each node."""
    sizes = searched_sizes(capacity)
    own, theirs = (capacity.threat.allowances(b, scale or capacity.sizes) for b in (inner, outer))
    if (limits := NodeLimits.of(outer)) != NodeLimits():
        # A node is an end of no more flips than there are.
        flips = (most_flips(own, sizes, capacity.threat.reach(kind)) for kind in limits._fields)
        if not NodeLimits.of(inner).tightened(*flips).lie_within(limits):
            return False
    return own == theirs or lies_within(own, theirs, sizes)


class Asked:
    """A budget on a graph that was verified up to `verified`. All nodes of the graph share it."""

    def __init__(self, budget: Quotas, verified: Quotas, capacity: Capacity) -> None:
        self._budget, self._verified, self._capacity = budget, verified, capacity
        self._allowances, sizes = capacity.allowances(budget), searched_sizes(capacity)
        self.extent, self.limits = Extent.of(self._allowances, sizes), NodeLimits.of(budget)
        on_nodes = range(len(capacity.threat.reach("any")), len(sizes))
        self.edits_nodes = bool(on_nodes and most_flips(self._allowances, sizes, on_nodes))
        self._paid: dict[tuple[int, ...], bool] = {}

    @property
    def axes(self) -> set[int]:
        """Those on which it can spend a step."""
        sizes = self._capacity.sizes
        return {axis for steps, own in self._allowances for axis in own if steps and sizes[axis]}

    @cached_property
    def is_covered(self) -> bool:
        budget, verified = self._budget, self._verified
        return budget == verified or is_within(budget, verified, self._capacity)

    def pays_for(self, found: Counterexample) -> bool:
        if (spent := found.spent) not in self._paid:
            self._paid[spent] = most_flips(self._allowances, spent, range(len(spent))) == sum(spent)
        if not self._paid[spent] or self.limits == NodeLimits():
            return self._paid[spent]
        spent = spent[: len(self._capacity.threat.reach("any"))]
        kept = limits_kept(found.flips, spent, NodeLimits.of(self._verified))
        return kept.lie_within(self.limits)


_Items = tuple[tuple[str, Quota], ...]


@lru_cache(maxsize=1 << 10)
def _asked(budget: _Items, verified: _Items, capacity: Capacity) -> Asked:
    return Asked(dict(budget), dict(verified), capacity)


@dataclass(eq=False)
class Verdicts(SearchResult, Proof):
    capacity: Capacity
    prediction: Label
    # What was asked.
    budget: Quotas
    graph: Graph | None = None
    # Not for a node, whose graph every line would repeat.
    stores_graph: bool = True
    # The fields of the graph that the model or a rule read.
    read: Collection[str] = ()
    # Whether the user vouched for batches.
    on_trust: bool = False

    @cached_property
    def shown_graph(self) -> Graph | None:
        """What runs store and reports draw: nothing that a counterexample does not need."""
        named = [node for found in self.breaks for node in found.nodes()]
        return self.graph and stripped(self.graph, self.read, named)

    @property
    def felt(self) -> Capacity:
        """Without the steps that the model is known not to see."""
        return without_features(self.capacity) if self.ignores_features else self.capacity

    @property
    def sizes(self) -> Sizes:
        return searched_sizes(self.felt)

    @property
    def search(self) -> "Verdicts":
        """A proof about a value has one too."""
        return self

    @property
    def ignores_edges(self) -> bool:
        return (math.inf, math.inf) in self.bounded

    @property
    def is_countable(self) -> bool:
        """Whether its line alone tells how many variants its enumerated budgets have."""
        limits = NodeLimits.of(self.budget)
        return self.way == "enumeration" and not any(limits.can_bind(*s) for s in self.enumerated)

    def _of(self, budget: Budget) -> Asked:
        budget = self.budget if budget is self.budget else normalised(budget)
        return _asked((*budget.items(),), (*self.budget.items(),), self.felt)

    def holds(self, budget: Budget) -> bool:
        asked = self._of(budget)
        return self._proves(asked, asked.extent)

    def _proves(self, asked: Asked, extent: Extent) -> bool:
        bounded = [] if asked.edits_nodes else self.bounded  # A bound is about flips alone.
        if extent.lies_under(bounded):
            return True
        return extent.lies_under(bounded + self.enumerated) and asked.is_covered

    @cached_property
    def radius_in_budget(self) -> int | None:
        """No attack within the run's budget that takes at most so many steps changes the answer."""
        if self.prediction is None:
            return None
        asked = self._of(self.budget)
        whole, own = asked.extent, (*self.budget.items(),)
        most = _asked(own, own, self.capacity).extent.total
        return int(fronts.largest(lambda n: self._proves(asked, whole.up_to(n)), 0, most))

    @property
    def left_open_by(self) -> Obstacle | None:
        """If the run's budget is open."""
        if self.breaks or self.verdict(self.budget) != "open":
            return None
        return "nan" if self.prediction is None else self.obstacle

    def covers(self, budget: Budget) -> bool:
        """Whether it lies within what was asked."""
        return self._of(budget).is_covered

    def was_asked(self, budget: Budget) -> bool:
        return self.covers(budget) or self.holds(budget) or self.break_within(budget) is not None

    def break_within(self, budget: Budget) -> Counterexample | None:
        return next(filter(self._of(budget).pays_for, self.breaks), None)

    def check(self, budget: Budget) -> Check:
        if self.holds(budget) and self.prediction is not None:
            return Check(True, math.nan, True)
        if found := self.break_within(budget):
            changed = None if self.graph is None else partial(found.applied_to, self.graph)
            steps: Record = {key: getattr(found, key) for key in ("flips", "switched", "edits")}
            return Check(False, math.nan, True, **steps, _changed=changed)
        return Check(False, math.nan, False, reason=self._why_open(budget))

    def verdict(self, budget: Budget) -> str:
        return "broken" if self.break_within(budget) else super().verdict(budget)

    def is_last(self, key: str, radius: float, limits: Mapping[str, float] = {}) -> bool:
        if radius == math.inf:
            return True
        more = self.capacity.threat.narrowed({key: int(radius) + 1}, limits)
        return self.break_within(more) is not None

    def replay(self, answer: Answerer, node: int | None = None) -> bool | None:
        if (graph := self.graph) is None or not self.breaks:
            return None

        def holds(found: Counterexample) -> bool:
            if found.named(graph).stored(with_names=True) != found.stored(with_names=True):
                return False
            if not found.switches_as_it_says(graph):
                return False
            if any(edit.kind == "delete" and edit.node == node for edit in found.edits):
                return False
            position = None if node is None else position_after(found.node_edits, node)
            return bool(answer(found.applied_to(graph), position) == found.answer)

        return bool(answer(graph, node) == self.prediction) and all(map(holds, self.breaks))

    def _why_open(self, budget: Budget) -> str:
        asked = format_budget(self.budget)
        if self.prediction is None:
            return "The model returned NaN on the graph itself."
        if not self.covers(budget):
            return f"It is not within the budget that was verified, {asked}. Certify with it."
        if self.obstacle is None:
            return f"The search ended when other flips broke {asked}. Certify with this budget."
        counted = f"{asked} has {self.count} variants. " if self.count else ""
        return counted + OBSTACLES[self.obstacle]

    def attach(self, graph: Graph) -> None:
        self.graph = graph if self.breaks else None
        self.breaks = [found if found.ids else found.named(graph) for found in self.breaks]

    def remark(self) -> str:
        if self.prediction is None:
            return ""
        verdict = f"verification: {format_budget(self.budget)} is {self.verdict(self.budget)}"
        return ", ".join([verdict, *self.assumptions()])

    def assumptions(self) -> list[str]:
        assumed = []
        if self.tolerance is not None:
            error = f"batch error below {self.tolerance:g}" if self.tolerance else "exact batches"
            assumed.append(f"assuming {error}" + (" on the user's word" if self.on_trust else ""))
        adds = self.capacity.edge_features and any(a for a, _ in self.enumerated)
        threat = self.capacity.threat
        adds = adds and not threat.reached(self.budget).isdisjoint(threat.reach("add"))
        if adds and self.verdict(self.budget) == "proven":
            assumed.append("for the run's list of added edges' features")
        return assumed

    def stored(self, classes: Sequence[Label]) -> Record:
        graph = self._stored_graph()
        return {
            "bounded": [list(map(values.encoded_flips, split)) for split in self.bounded],
            "enumerated": [list(map(values.encoded_flips, split)) for split in self.enumerated],
            "way": self.way,
            "tried": self.tried,
            "obstacle": self.obstacle,
            "count": self.count and self.count._asdict(),
            "tolerance": self.tolerance,
            "breaks": [found.stored(with_names=graph is None) for found in self.breaks],
            "graph": graph,
            **({"ignores_features": True} if self.ignores_features else {}),
        }

    def _stored_graph(self) -> Record | None:
        """Graph-level attributes are not stored, and a model that reads them needs them."""
        if (graph := self.graph) is None or not self.stores_graph:
            return None
        needs_more = self.read_graph_attrs and bool(graph.nodes._graph_attrs)
        return None if needs_more or not self.shown_graph else encoded_graph(self.shown_graph)


def search_of(certificate: "Certificate") -> Verdicts:
    return cast(Verdicts, certificate._proof).search
