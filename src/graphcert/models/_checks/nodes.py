"""Gets a model of nodes ready to vote. On a large graph, a piece of it may serve for the checks."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.neighbours import degrees, piece_around
from graphcert._graphs.node_classes import class_counts
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.noise import Noise, adds_edges
from graphcert._threats.pairs.region import Region
from graphcert._types import Array, Label
from graphcert.models._checks.preflight import ready
from graphcert.models._checks.probes import ForVariants
from graphcert.models._checks.witness import Testify, witness
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import NodeClassifier
from graphcert.models._saving import is_built_in

_WATCHED = 32
# In nodes and edges, and in cells of features.
_LARGE, _MANY_CELLS = 1 << 17, 1 << 26
_PIECE = 1_000


@contextmanager
def ready_for_nodes(
    model: Model,
    classes: Sequence[Label] | None,
    targets: NodeSet,
    noise: Noise,
    deterministic: bool,
    device: str | None,
) -> Iterator[tuple[NodeClassifier, Testify]]:
    graph, nodes = targets.graph, targets.nodes
    known, own = class_counts(graph.node_y), model.for_nodes()

    @contextmanager
    def on(
        tried: Graph, watched: Array, probing: Noise
    ) -> Iterator[tuple[NodeClassifier, Testify]]:
        def classifier(running: Model) -> NodeClassifier:
            return NodeClassifier(running, classes, known, watched)

        graphs, trusted = Dataset([tried]), is_built_in(model)
        with ready(own, classifier, graphs, probing, deterministic, device, trusted) as found:
            yield found, witness(found, graphs, probing)

    watched, found = _watched(graph, nodes), None
    with ExitStack() as stack:
        if _is_large(graph) and own.may_be_local(graph):
            piece, members = piece_around(graph, watched, _PIECE)
            with suppress(GraphCertError), ExitStack() as attempt:
                inside = np.searchsorted(members, watched)
                first = attempt.enter_context(on(piece, inside, _on_a_piece(noise)))
                # Only then is it known to do the same on any graph.
                if is_built_in(model) or first[0].model.reach() is not None:
                    found = first
                    stack.enter_context(attempt.pop_all())
        yield found or stack.enter_context(on(graph, watched, noise))


def _watched(graph: Graph, nodes: Array) -> Array:
    """Targets of all degrees; and other nodes, if those are few."""
    counts, found = degrees(graph), nodes[:0]
    for some in (nodes, np.delete(np.arange(graph.num_nodes), nodes)):
        if len(some) and (left := _WATCHED - len(found)):
            ranked = some[np.argsort(-counts[some], kind="stable")]
            found = np.append(found, ranked[:: -(-len(ranked) // left)])
    return found


def _is_large(graph: Graph) -> bool:
    width = 0 if graph.node_features is None else graph.node_features.shape[1]
    return graph.num_nodes + len(graph.edges) > _LARGE or graph.num_nodes * width > _MANY_CELLS


def _on_a_piece(noise: Noise) -> Noise:
    """Rules may name nodes by their positions in the whole graph."""
    name = "_".join(["all", *(region.name for region in noise._features)])
    pairs = Region(name, add=adds_edges(noise) / _PIECE, delete=0.3)
    return (ForVariants if isinstance(noise, ForVariants) else Noise)([pairs, *noise._features])
