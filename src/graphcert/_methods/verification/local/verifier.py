"""Decides nodes by the route that suits a circuit, and has the model confirm what breaks them."""

import threading
from collections.abc import Iterator
from functools import partial
from threading import Event

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.schema.fields import EDGE_FEATURES, fields_of
from graphcert._methods.answers import blaming_model
from graphcert._methods.verification.attacker import Attacker
from graphcert._methods.verification.evaluator import OTHER_ANSWER, TOLERANCE
from graphcert._methods.verification.local.by_bounds import ByBounds
from graphcert._methods.verification.local.by_enumeration import ByEnumeration, Edits
from graphcert._methods.verification.local.pieces import Pieces
from graphcert._methods.verification.local.route import Break, Findings, Route, Target
from graphcert._methods.verification.local.single_flips import SingleFlips
from graphcert._methods.verification.local.with_features import WithFeatures
from graphcert._methods.verification.search import Deadline, SearchOutcome, SearchProblem
from graphcert._noise.samples import unperturbed
from graphcert._results.proofs.verification.proof import Counterexample, Obstacle
from graphcert._threats.nodes.edits import position_after, relabelled
from graphcert._threats.nodes.moves import REMOVAL, Moves
from graphcert._threats.pairs.extent import Extent, is_under
from graphcert._types import Array, Label
from graphcert.models._circuits.adjacency import IN, Adjacency, arc_between
from graphcert.models._circuits.balls import Ball, leads
from graphcert.models._circuits.circuit import Circuit
from graphcert.models._circuits.network import folded
from graphcert.models._circuits.variant_rows import GraphRows
from graphcert.models._model import Model, is_trusted
from graphcert.models._nodes.classifier import NodeClassifier

# For one target, the variants that the model may be asked about on the whole graph: at least, and
# at most. In between, the limit decides, with each counted as the graph's nodes and edges.
_CLOSE_CALLS = 16, 1 << 11


def circuit_for(model: Model, problem: SearchProblem) -> Circuit | None:
    """The model's, if it can decide this problem."""
    if not is_trusted(model) or (circuit := model.circuit(problem.places.graph)) is None:
        return None
    if circuit.reads_edge_features and _extent(problem.without_features()).additions:
        return None
    if problem.flips_features and not SingleFlips.suits(circuit, problem.places.graph):
        return None
    trusted = model.batching() == "rounded" if problem.batched is None else problem.batched
    return circuit if circuit.is_rigorous or trusted else None


def _extent(problem: SearchProblem) -> Extent:
    return problem.extent(problem.edge_values)


class LocalVerifier:
    """For one graph and budget. Threads share it."""

    def __init__(self, classifier: NodeClassifier, problem: SearchProblem) -> None:
        if (circuit := circuit_for(classifier.model, problem)) is None:
            raise GraphCertError(
                "A worker's PyTorch may multiply with fewer bits than float32, and this process's "
                'does not. Call torch.set_float32_matmul_precision("highest") there.'
            )
        whole, problem = problem, problem.without_features()
        self._alone, self._circuit, self._problem = classifier.by_itself(), circuit, problem
        self._graph = graph = problem.places.graph
        self._extent, axes = _extent(problem), len(problem.places.sizes + problem.moves)
        self._adjacency = Adjacency.of(graph, circuit.both_ways)
        self._attacker = Attacker.of(problem.places, problem.allowances, axes, problem.per_node)
        self._moves, self._edits, self._nodes = _node_edits(problem)
        fixed = circuit.fixed_rows(self._nodes)
        self._bounded = self._as_bounds_see_it()
        arcs = self._adjacency if self._bounded is None else self._bounded[0]
        most_degree = int(np.diff(arcs.starts).max()) + self._extent.additions
        most_degree = min(most_degree, graph.num_nodes)
        folds = self._bounded is not None and (self._extent.total or not whole.flips_features)
        self._folded = folded(circuit, fixed, graph.num_nodes, most_degree) if folds else None
        reads = circuit.reads_edge_features and circuit.edge_data
        features = reads(graph) if reads else None
        self._rows = GraphRows(circuit, self._adjacency, {} if self._folded else fixed, features)
        self._read = [name for name in fields_of(graph) if classifier.model.reads(name)]
        self._classes = list(classifier.classes or range(circuit.gates[-1].width))
        self._of_thread, self._clean = threading.local(), list[Label]()
        calls = problem.limit // (graph.num_nodes + len(graph.edges))
        self._most_calls = min(max(calls, _CLOSE_CALLS[0]), _CLOSE_CALLS[1])
        self._lock, self._features = threading.Lock(), None
        if whole.flips_features:
            rows = self._rows._replace(fixed=fixed)
            self._features = WithFeatures(classifier, whole, rows, self._most_calls)

    def _as_bounds_see_it(self) -> tuple[Adjacency, Attacker] | None:
        if self._problem.nodes:
            return None
        if not (self._circuit.merges_arcs and self._graph.directed):
            return self._adjacency, self._attacker
        merged = self._attacker.merged()
        return None if merged is None else (Adjacency.merged(self._graph), merged)

    def decide(self, nodes: Array, stop: Event, enough: Event) -> list[SearchOutcome]:
        """The first of the nodes, and more of them until `enough` is set."""
        if self._features is None:
            return self._decide(nodes, stop, enough)
        stop = Deadline(stop, self._problem.seconds)
        (found,) = self._decide(nodes[:1], stop, enough)
        if found.prediction is None:
            return [found]
        own = self._classes.index(found.prediction)
        return [self._features.completed(int(nodes[0]), own, found, stop)]

    def _decide(self, nodes: Array, stop: Event, enough: Event) -> list[SearchOutcome]:
        route, pieces = self._tools()
        scores, found = route.scores(nodes), list[Findings | None]()
        winners = _sure_winners(scores)
        own, sure = self._columns(nodes, winners), winners >= 0
        for node, column, is_sure in zip(nodes.tolist(), own, sure, strict=True):
            found.append(None if column < 0 else self._search(route, node, column, is_sure, stop))
            if enough.is_set():
                break
        kept = [[] if each is None else _smallest(each.breaks) for each in found]
        # The first answer is checked too, against a fault in the circuit.
        asked = [(0, Break(np.empty(0, np.int64), (0, 0), scores.at(np.array([0]))))]
        asked += [(at, each) for at, breaks in enumerate(kept) for each in breaks]
        answers = iter(self._confirmed(pieces, [(int(nodes[at]), each) for at, each in asked]))
        next(answers)
        return [
            self._outcome(
                own[at], each, [self._counterexample(b.moves, next(answers)) for b in kept[at]]
            )
            for at, each in enumerate(found)
        ]

    def _search(self, route: Route, node: int, own: int, is_sure: bool, stop: Event) -> Findings:
        breaks = partial(self._close_call, node, own, {})
        deadline = Deadline(stop, self._problem.seconds)
        found = route.search(Target(node, own, deadline, breaks, self._most_calls))
        if not is_sure and breaks(np.empty(0, np.int64)):
            found.proven, found.obstacle = [], "rounding"
        return found

    def _tools(self) -> tuple[Route, Pieces]:
        if not hasattr(self._of_thread, "tools"):
            attacker, extent, limit = self._attacker, self._extent, self._problem.limit
            route: Route
            if self._folded and self._bounded:
                route = ByBounds(self._folded, *self._bounded, extent, limit)
            else:
                route = ByEnumeration(self._rows, attacker, self._edits, extent, limit)
            features = self._graph.edge_features
            self._of_thread.tools = (
                route,
                Pieces(self._circuit, self._adjacency, self._nodes, features),
            )
        return self._of_thread.tools  # type: ignore[no-any-return]

    def _columns(self, nodes: Array, winners: Array) -> list[int]:
        """Of the model's answers, which is asked where no winner is sure; -1 for NaN."""
        found = winners.copy()
        for at in np.flatnonzero(found < 0).tolist():
            with self._lock, blaming_model():
                every = np.arange(self._graph.num_nodes)
                self._clean = self._clean or self._alone.answers(unperturbed(self._graph), every)
            label = self._clean[nodes[at]]
            found[at] = -1 if label is None else self._classes.index(label)
        return list(found.tolist())

    def _on_whole_graph(self, node: int, moves: Array) -> Label:
        found = self._counterexample(moves, None)
        sample = unperturbed(found.applied_to(self._graph))
        position = position_after(found.node_edits, node)
        with blaming_model():
            return self._alone.answers(sample, np.array([position]))[0]

    def _close_call(
        self, node: int, own: int, known: dict[bytes, Label], moves: Array
    ) -> bool | Obstacle:
        if len(moves) and (key := moves.tobytes()) not in known:
            if len(known) == self._most_calls:
                return "rounding"
            known[key] = self._on_whole_graph(node, moves)
        label = known[key] if len(moves) else self._classes[own]
        if label != self._classes[own]:
            return "nan" if label is None else True
        # The variant also stands for those with more moves outside the field, or other far ends.
        is_alone = len(moves) == self._extent.total
        is_alone &= self._circuit.reads_outermost_data or not self._extent.additions
        same_rounding = self._circuit.computes_on_nodes and not self._problem.nodes
        return False if is_alone or same_rounding else "rounding"

    def _confirmed(self, pieces: Pieces, asked: list[tuple[int, Break]]) -> list[Label]:
        """The model's answers: on the fields, where rounding cannot decide them."""
        winners = [
            -1 if each.scores is None else _sure_winners(each.scores)[0] for _, each in asked
        ]
        sure = [
            (node, each.moves) for (node, each), at in zip(asked, winners, strict=True) if at >= 0
        ]
        on_fields, found = self._on_fields(pieces, sure), []
        for (node, each), winner in zip(asked, winners, strict=True):
            if winner >= 0:
                label = next(on_fields)
                agrees = label == self._classes[winner]
            elif len(each.moves):
                label = self._on_whole_graph(node, each.moves)
                agrees = label is not None
            else:  # The graph as it is: this answer came from the model already.
                label, agrees = None, True
            if not agrees:
                raise GraphCertError(OTHER_ANSWER)
            found.append(label)
        return found

    def _on_fields(self, pieces: Pieces, variants: list[tuple[int, Array]]) -> Iterator[Label]:
        for sample, places in pieces.of(variants):
            with blaming_model():
                labels = self._alone.answers(sample, places)
            yield from labels

    def _counterexample(self, moves: Array, answer: Label) -> Counterexample:
        places, attacker, n = self._problem.places, self._attacker, self._graph.num_nodes
        u, v = moves >> 32, moves & (1 << 32) - 1
        flips = tuple(zip(u[v < n].tolist(), v[v < n].tolist(), strict=True))
        deleted = np.array([arc_between(self._adjacency, IN, b, a) >= 0 for a, b in flips], bool)
        spent = np.zeros(attacker.counted.shape[1], np.int64)
        spent[: len(places.sizes)] = places.spent((u << places.shift | v)[v < n], deleted)
        edited = np.searchsorted(self._edits.moves, moves[v >= n])
        np.add.at(spent, self._edits.axes[edited], 1)
        return Counterexample(flips, tuple(spent.tolist()), answer, (), self._moves.edits(edited))

    def _outcome(
        self, own: int, found: Findings | None, breaks: list[Counterexample]
    ) -> SearchOutcome:
        reads_features = self._problem.edge_values is not None
        outcome = SearchOutcome(None if own < 0 else self._classes[own], reads_features)
        if found is None:
            outcome.way, outcome.obstacle = "local enumeration", "nan"
            return outcome
        if any(each.answer == outcome.prediction for each in breaks):
            raise GraphCertError(OTHER_ANSWER)
        outcome.way, outcome.enumerated, outcome.breaks = found.way, found.proven, breaks
        if not self._circuit.depth and found.obstacle != "rounding":
            outcome.bounded = [(np.inf, np.inf)]
        outcome.tried, outcome.tolerance = (
            found.tried,
            None if self._circuit.is_rigorous else TOLERANCE,
        )
        outcome.obstacle = None if self._extent.lies_under(found.proven) else found.obstacle
        outcome.read = [name for name in self._read if name != EDGE_FEATURES or reads_features]
        return outcome


def _sure_winners(scores: Ball) -> Array:
    """For each row its column, or -1 where rounding could decide."""
    best = scores.mid.argmax(axis=1)
    return np.where(leads(scores.mid, scores.radius(), best)[0] > 0, best, -1)


def _smallest(breaks: list[Break]) -> list[Break]:
    """Those whose split has no other under it, from few moves to many."""
    kept: list[Break] = []
    for each in sorted(breaks, key=lambda each: (len(each.moves), each.split)):
        if not any(is_under(other.split, [each.split]) for other in kept):
            kept.append(each)
    return kept


def _node_edits(problem: SearchProblem) -> tuple[Moves, Edits, Nodes]:
    """The removals and swaps that the budget pays for, in the order of their moves. Then the
    graph's nodes, followed by a copy of a node with its new label for each swap."""
    graph: Graph = problem.places.graph
    n, none = graph.num_nodes, np.empty(0, np.int64)
    if problem.nodes is None:
        return (
            Moves(none, none, none, ()),
            Edits(np.zeros(n + 1, np.int64), none, none),
            graph.nodes,
        )
    paid = {axis for flips, axes in problem.allowances if flips for axis in axes}
    found = Moves.of(
        problem.nodes[0], graph, sorted(a for a in paid if a >= len(problem.places.sizes))
    )
    order = np.lexsort((found.choices, found.nodes))
    found = Moves(found.nodes[order], found.choices[order], found.axes[order], found.labels)
    swaps = found.choices != REMOVAL
    moves = found.nodes << 32 | n + swaps * swaps.cumsum()
    nodes = graph.nodes._taken(np.append(np.arange(n), found.nodes[swaps]))
    if swaps.any():
        labels = {n + i: found.labels[c] for i, c in enumerate(found.choices[swaps].tolist())}
        nodes = relabelled(graph._with_nodes(nodes), labels)
    return found, Edits(np.searchsorted(found.nodes, np.arange(n + 1)), moves, found.axes), nodes
