"""The task of giving a class to some nodes of one graph."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import cast

import numpy as np

from graphcert._errors import GraphCertError, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.edges import Neighbours, degrees, piece_around
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize, plain
from graphcert._graphs.node_classes import class_counts
from graphcert._graphs.node_set import NodeSet, chosen_nodes
from graphcert._noise.noise import Noise
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.task import (
    MOST_SKETCHED,
    AttackedFloor,
    NodeLocation,
    Preflight,
    Sketch,
    Task,
    Unit,
    warn_of_other_spellings,
)
from graphcert._text import one_line
from graphcert._threats.nodes.refusals import STABLE_IDS
from graphcert._threats.pairs.layout import Layout
from graphcert._types import Array, GraphsLike, Label, NodesLike
from graphcert._wording import option
from graphcert.models._builtin import knows_nodes_by_id
from graphcert.models._checks.preflight import ready_for_nodes
from graphcert.models._checks.references import GetReferences
from graphcert.models._classifier import Classifier
from graphcert.models._floor.scoring import ByFigure
from graphcert.models._model import Model
from graphcert.models._nodes import floor as node_floor
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._vocabulary import NodeData

# With fewer nodes, data may match the classes by chance.
_LEAST_FOR_A_LEAK = 30

# Nodes at these quantiles of the degrees are sketched.
_SKETCHED, _PIECE = (0.25, 0.6, 0.95), 2_000


@dataclass(frozen=True)
class NodeClass(Task):
    """Its data sets are `NodeSet`s."""

    name, noun, shares_graph = "node", "node", True
    # A graph of thousands of nodes would drown in the edges that the usual noise adds.
    default_model, default_noise = "SGC", "add=0.0001,delete=0.4"

    def everything(self, graphs: Dataset, per_class: int | None, seed: int) -> Dataset:
        if len(graphs) != 1:
            raise GraphCertError(
                f"{option('task', self.name)} takes one graph, and the data has {len(graphs):,}."
            )
        every = NodeSet.of(graphs, range(graphs[0].num_nodes))
        splits = dict(every.graph.node_splits)
        if per_class is not None:
            parts = every.graph.split_nodes(per_class=per_class, seed=seed)
            splits = dict(zip(("train", "valid", "test"), parts, strict=True))
        test = splits.get("test")
        every.splits = {
            name: every.at(nodes, hiding=None if name == "test" else test)
            for name, nodes in splits.items()
        }
        return every

    def random_split(self, data: Dataset, share: float, seed: int) -> tuple[Dataset, Dataset]:
        assert isinstance(data, NodeSet)
        train, _, test = data.graph.split_nodes(test=share, validation=0, seed=seed)
        return data.at(train, hiding=test), data.at(test)

    def with_validation(
        self, train: Dataset, validation: GraphsLike | NodesLike
    ) -> tuple[Dataset, Dataset]:
        assert isinstance(train, NodeSet)
        held = train.at(chosen_nodes(train.graph, cast(NodesLike, validation), "validation"))
        return train.at(train.nodes, hiding=held.nodes), held

    def among(self, graphs: Dataset, nodes: NodesLike | None) -> Dataset:
        return NodeSet.of(graphs, cast(NodesLike, nodes))

    def training_data(self, graphs: Dataset, baselines: GraphsLike | NodesLike) -> Dataset:
        assert isinstance(graphs, NodeSet)
        train = graphs.at(chosen_nodes(graphs.graph, cast(NodesLike, baselines), "baselines"))
        if shared := np.count_nonzero(np.isin(train.nodes, graphs.nodes)):
            warn(
                f"{shared:,} of the nodes to certify {'is' if shared == 1 else 'are'} also among "
                "the baselines' training nodes, which flatters the floor. Give the training nodes "
                "alone."
            )
        return train

    def units(self, graphs: Dataset, regions: Noise | None) -> list[Unit]:
        assert isinstance(graphs, NodeSet)
        graph, nodes = graphs.graph, graphs.nodes
        locations = map(NodeLocation, nodes.tolist(), degrees(graph)[nodes].tolist())
        names = (str(plain(node)) for node in graph.node_ids[nodes].tolist())
        units = [
            Unit(graph, *each) for each in zip(names, graphs.ys.tolist(), locations, strict=True)
        ]
        return units if regions is None else _with_sketches(units, regions._threat.layout(graph))

    def positions(self, graphs: Dataset) -> list[int | None]:
        return list(cast(NodeSet, graphs).nodes.tolist())

    def fingerprinted(self, graphs: Iterable[Graph]) -> Iterable[object]:
        assert isinstance(graphs, NodeSet)
        return [graphs.graph, graphs.nodes]

    def labels(self, graphs: Dataset) -> list[Label]:
        return list(class_counts(graphs[0].node_y))

    def reader(
        self, model: Model, graphs: Dataset, how: Preflight
    ) -> AbstractContextManager[tuple[Classifier, GetReferences]]:
        assert isinstance(graphs, NodeSet)
        attacks_nodes = how.hides_ids or how.probing._drops
        if attacks_nodes and knows_nodes_by_id(model) and not graphs.graph.nodes._named:
            raise GraphCertError(f"{model!r} knows its training nodes by their ids. {STABLE_IDS}")
        checks = how.probing, how.deterministic, how.device, how.hides_ids
        return ready_for_nodes(model, how.classes, graphs, *checks)

    def baselines(self, train: Dataset, test: Dataset, noise: Noise | None = None) -> ByFigure:
        assert isinstance(train, NodeSet) and isinstance(test, NodeSet)
        return node_floor.baselines_by_figure(train, test, noise)

    def floor_data(self, train: Dataset, test: Dataset) -> NodeData:
        return NodeEncoding.of(test._whole[0].nodes, everything=True).node_data()

    def attacked_floor(
        self,
        train: Dataset,
        test: Dataset,
        regions: Noise,
        keys: Sequence[str],
        certified: Callable[[], AttackedFloor],
    ) -> AttackedFloor:
        """The linear model reads the target alone, which is not attacked."""
        found = self.baselines(train, test, Noise(regions._without_noise()._nodes))
        return {figure: {key: [own["edge_blind"]] for key in keys} for figure, own in found.items()}

    def review(self, predictions: Sequence[Label], graphs: Dataset) -> None:
        assert isinstance(graphs, NodeSet)
        warn_of_other_spellings(predictions, self.labels(graphs), "nodes")
        if name := _repeats_the_classes(graphs.graph, graphs.nodes):
            warn(
                f"The nodes' {name!r} gives their classes away, and models can read it, so the "
                "accuracies may mean nothing. Keep the classes in node_y alone."
            )


def task_of(data: object) -> Task:
    """Classes: of nodes if the data is some nodes of a graph, and else of graphs."""
    return NodeClass() if isinstance(data, NodeSet) else GraphClass()


def _repeats_the_classes(graph: Graph, nodes: Array) -> str | None:
    if graph.node_y is None or len(nodes) < _LEAST_FOR_A_LEAK:
        return None
    classes, labels = factorize(graph.node_y[nodes])
    for name in graph.nodes.keys()[1:] if len(labels) > 1 else ():
        codes, values = factorize(graph.nodes[name][nodes])
        if len(np.unique(codes * len(labels) + classes)) == len(values) == len(labels):
            return name
    return None


def _with_sketches(units: Sequence[Unit], layout: Layout) -> list[Unit]:
    """A few targets of low and high degree get their neighbourhoods."""
    locations = {
        i: unit.location for i, unit in enumerate(units) if unit.location and unit.location.degree
    }
    ranked, units = sorted(locations, key=lambda i: locations[i].degree), list(units)
    targets = {unit.location.position for unit in units if unit.location}
    for i in {ranked[int(share * len(ranked))] for share in _SKETCHED if ranked}:
        sketch = _sketch(units[i].graph, locations[i].position, layout, targets)
        units[i] = units[i]._replace(location=locations[i]._replace(sketch=sketch))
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
