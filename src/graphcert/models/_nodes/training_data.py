"""What a model of nodes is trained on: the graph without its hidden nodes, and noisy copies."""

import itertools
from collections.abc import Iterator

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.edges import Neighbours, distinct
from graphcert._graphs.labels import factorize
from graphcert._graphs.node_classes import NO_CLASSES
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.nodes import Features, Nodes, is_sparse
from graphcert._graphs.targets import refuse_values_as_classes
from graphcert._noise.dropped_nodes import DroppedNodes
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.noise import Noise, adds_edges, is_certain
from graphcert._noise.samples import chunks
from graphcert._types import Array
from graphcert._wording import counted
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.known import KnownClasses

# Training on graphs keys its streams by (0, 1, turn, graph).
_STREAM = (0, 2)
_COPIES_PER_DRAW = 16


class TrainingNodes:
    """`nodes` have the classes at the positions `targets` of `classes`."""

    def __init__(self, train: NodeSet, noise: Noise | None, seed: int) -> None:
        self.graph = graph = train.graph
        self.nodes, self.noise, self.seed = train.nodes, noise, seed
        shown = np.ones(graph.num_nodes, bool)
        shown[train.hidden] = False
        if both := np.count_nonzero(~shown[self.nodes]):
            raise GraphCertError(
                f"{both:,} of the nodes to train on {'is' if both == 1 else 'are'} also hidden. "
                "Hide the test nodes alone."
            )
        if graph.node_y is None:
            raise GraphCertError(NO_CLASSES)
        codes, labels = factorize(train.ys)
        self.classes = tuple(train.classes)
        if None in labels:
            unknown = np.count_nonzero(codes == labels.index(None))
            have, them = ("has", "it") if unknown == 1 else ("have", "them")
            raise GraphCertError(
                f"{unknown:,} of the {counted(len(codes), 'node')} to train on {have} no class. "
                f"Leave {them} out, as split_nodes does."
            )
        if len(labels) < 2:
            raise GraphCertError(f"Training needs two classes or more; these nodes have {labels}.")
        refuse_values_as_classes(labels, len(codes), "nodes")
        self.targets: Array = np.array([self.classes.index(label) for label in labels])[codes]
        self.shown = np.flatnonzero(shown)
        kept = shown[graph.edges].all(axis=1)
        self._visible = graph._without_classes()._with_edges(graph.edges[kept], None)

    @property
    def varies(self) -> bool:
        return self.noise is not None and not is_certain(self.noise)

    def data(self, members: Array) -> Nodes:
        nodes = self.graph.nodes
        return nodes if len(members) == len(nodes) else nodes._taken(members)

    def encodings(self) -> list[NodeEncoding]:
        """Those for a model that reads the edges. Where the data tells no nodes apart, it reads the
        classes of the training nodes, unless an attack on nodes could renumber them."""
        data, noise = self.data(self.shown), self.noise
        own = NodeEncoding.of(data)
        shifts = noise is not None and noise._nodes and not self.graph.nodes._named
        if shifts or (noise is not None and noise._features) or _varies(own(data)):
            return own.variants(data)
        known = KnownClasses.of(self.graph.nodes, self.nodes, self.targets)
        return own.variants(data) if known is None else [NodeEncoding.by_classes(known)]

    def within(self, hops: int) -> Array:
        """The sorted nodes that can reach a training node in so many hops, in any copy."""
        if self.noise is not None and adds_edges(self.noise):
            return self.shown
        return np.sort(Neighbours(self.graph.num_nodes, self._visible.edges).near(self.nodes, hops))

    def copies(self, members: Array) -> Iterator[tuple[Nodes | None, Array]]:
        """Without end, the undirected edges among these nodes, numbered by their order; and before
        them the nodes' data, if the noise changes it."""
        number = np.full(self.graph.num_nodes, -1)
        number[members] = np.arange(len(members))

        def among(edges: Array) -> Array:
            edges = number[edges]
            edges = edges[(edges >= 0).all(axis=1)]
            rows = distinct(edges, len(members), False) if self.graph.directed else slice(None)
            return np.asarray(edges[rows])

        if self.noise is None:
            yield from itertools.repeat((None, among(self._visible.edges)))
            return
        sampler = self.noise._sampler(self._visible, _COPIES_PER_DRAW)
        for turn in itertools.count():
            stream = np.random.SeedSequence(self.seed, spawn_key=(*_STREAM, turn, 0))
            block = sampler.draw(min(_COPIES_PER_DRAW, sampler.block_size), stream)
            # A node votes only where it is kept.
            for one in chunks(
                block.masked(self.nodes) if isinstance(block, DroppedNodes) else block, 1
            ):
                first = np.ones(len(members), np.uint64)
                own = one._nodes_in(members, first) if isinstance(one, FlippedFeatures) else None
                yield own, among(one.edges)


def _varies(rows: Features) -> bool:
    differences = rows[1:] != rows[:-1]
    return bool(differences.nnz if is_sparse(differences) else differences.any())
