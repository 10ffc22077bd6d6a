"""What all ways to a certificate share when some nodes of one graph get the answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, Generic, NamedTuple

import numpy as np

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job, Ledger, Result
from graphcert._engine.streams import Streams
from graphcert._errors import warn
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.neighbours import Neighbours, piece_around
from graphcert._graphs.node_set import NodeSet, chosen_nodes
from graphcert._results.storage.votes import Checkpoint
from graphcert._tasks.task import MOST_SKETCHED, Sketch, Unit
from graphcert._text import one_line
from graphcert._threats.pairs.layout import Layout
from graphcert._types import Array, Label
from graphcert.models._model import Model

# Nodes at these quantiles of the degrees are sketched.
_SKETCHED, _PIECE = (0.25, 0.6, 0.95), 2_000

# A label, and whether the model read the graph-level attributes.
Answer = tuple[Label, bool]
# A label, and what it rests on of all that derives from the graph's edges.
Marked = tuple[Label, Derived]


class Targets(NamedTuple, Generic[Result]):
    nodes: Array
    # Indices into `nodes`: those that have their results, and where one goes.
    done: Collection[int]
    settle: Callable[[int, Result], None]
    streams: Streams
    checkpoint: Checkpoint

    def groups(self, size: int) -> list[range]:
        """Those with work left. They are the same however often a run is resumed."""
        every = range(len(self.nodes))
        groups = (every[first : first + size] for first in every[::size])
        return [group for group in groups if not all(index in self.done for index in group)]


class NodeWork(ABC, Generic[Result]):
    # What its requests need of the graph. They find it on the classifier.
    cargo: Any

    @abstractmethod
    def jobs(self, model: Model, targets: Targets[Result]) -> Sequence[Job[None]]:
        """Together they settle every target. `model` is only there to be looked at."""


def run_work(
    title: str,
    work: NodeWork[Any],
    subject: Subject,
    nodes: NodeSet,
    engine: Engine,
    ledger: Ledger[Any],
    seed: int,
    finish: Callable[[Model, int, Any], Any],
) -> None:
    """`finish` makes what the ledger takes of a target's result."""

    def jobs(model: Model) -> Sequence[Job[None]]:
        def settle(index: int, result: Any) -> None:
            if index not in ledger.done:
                ledger.add(index, finish(model, index, result))

        targets = Targets(nodes.nodes, ledger.done, settle, Streams(seed, 0), ledger.checkpoint)
        return work.jobs(model, targets) if len(ledger.done) < len(nodes) else []

    if len(ledger.done) < len(nodes) or ledger.needs_model:
        try:
            engine.run_on_nodes(title, subject, nodes, work.cargo, jobs, ledger)
        finally:
            ledger.checkpoint.save()


def predicted(
    work: NodeWork[Result],
    subject: Subject,
    nodes: NodeSet,
    engine: Engine,
    finish: Callable[[Model, Result], Marked],
    seed: int = 0,
) -> list[Marked]:
    ledger: Ledger[Marked] = Ledger()
    run_work("Predicting", work, subject, nodes, engine, ledger, seed, lambda m, _, a: finish(m, a))
    return ledger.results()


def training_nodes(targets: NodeSet, baselines: Any) -> NodeSet:
    train = targets.at(chosen_nodes(targets.graph, baselines, "baselines"))
    if shared := np.count_nonzero(np.isin(train.nodes, targets.nodes)):
        warn(
            f"{shared:,} of the nodes to certify are also among the baselines' training nodes, "
            "which flatters the floor. Give the training nodes alone."
        )
    return train


def with_sketches(units: Sequence[Unit], layout: Layout) -> list[Unit]:
    """A few targets of low and high degree get their surroundings."""
    spots = {i: unit.spot for i, unit in enumerate(units) if unit.spot and unit.spot.degree}
    ranked, units = sorted(spots, key=lambda i: spots[i].degree), list(units)
    targets = {unit.spot.position for unit in units if unit.spot}
    for i in {ranked[int(share * len(ranked))] for share in _SKETCHED if ranked}:
        sketch = _sketch(units[i].graph, spots[i].position, layout, targets)
        units[i] = units[i]._replace(spot=spots[i]._replace(sketch=sketch))
    return units


def _sketch(graph: Graph, node: int, layout: Layout, targets: Collection[int]) -> Sketch:
    """A run names its targets, and no other node."""
    piece, members = piece_around(graph, np.array([node]), _PIECE, hops=2)
    neighbours = Neighbours(piece.num_nodes, piece.edges)
    shown = neighbours.near(np.searchsorted(members, [node]), 2, MOST_SKETCHED)
    edges = piece.edges[neighbours.edges_among(shown)]
    edges = edges[edges[:, 0] != edges[:, 1]]
    regions = layout.region_of(layout.keys(members[edges]))
    ends = (edges[:, :, None] == shown).argmax(axis=2)
    named = zip(members[shown].tolist(), graph.node_ids[members[shown]], strict=True)
    ids = tuple(one_line(plain(each), 40) if at in targets else "" for at, each in named)
    rows = zip(*ends.T.tolist(), regions.tolist(), strict=True)
    return Sketch(ids, tuple(rows), graph.directed)
