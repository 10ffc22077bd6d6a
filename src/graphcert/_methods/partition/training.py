"""Training a built-in model on the parts of graphs."""

from collections.abc import Iterator

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._methods.partition.parts import parts_of
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Compacted
from graphcert._results.proofs.partition import Partition
from graphcert._tasks.node_class import task_of
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import Region
from graphcert.models._builtin import BuiltIn, training_targets
from graphcert.models._learning.targets import TrainingTargets

# About so many parts by nodes are trained on.
_TRAINING_PARTS = 8_000


def train_on_parts(
    model: BuiltIn, method: Partition, graphs: Dataset, seed: int, balanced: bool
) -> None:
    if task_of(graphs).shares_graph:
        # By nodes too, a target keeps each of its edges in one part.
        model.fit(graphs, noise=_like_a_part(method), balanced=balanced, seed=seed).noise = None
        return
    if method.by == "pairs":
        model.fit(graphs, noise=_like_a_part(method), balanced=balanced, seed=seed)
    elif (targets := TrainingTargets.of(graphs, model.task, balanced)) is None:
        training_targets(graphs)  # Its refusals count graphs, not parts.
        model.fit(Dataset(parts_to_learn(method, graphs, seed)), balanced=balanced, seed=seed)
    else:
        owned = list(_owned_parts(method, graphs, seed))
        owners = np.array([owner for owner, _ in owned], int)
        model._learn_columns(Dataset(part for _, part in owned), targets.taken(owners), None, seed)
    model.remember(graphs, model.classes or ())


def _like_a_part(method: Partition) -> Noise:
    """Under a fresh salt, a part is a copy that keeps each edge with some chance."""
    rest, named = 1 - 1 / method.parts, method.regions
    name = "_".join(["rest", *(region.name for region in named.regions)])
    # A target keeps each of its own features in one part too.
    features = [r._with(delete=1 if r.erased else rest) for r in named._features]
    if named._nodes:
        nodes = [r._with(delete=1 if r.erased else rest) for r in named._nodes]
        erased = [r if r.erased else r._with() for r in named._pairs]
        return Noise([*erased, *features, *nodes, NodeRegion(name, drop=rest)])
    kept = zip(named._pairs, (copies / method.parts for copies in method.copies), strict=False)
    pairs = [Region(region.name, region.pairs, delete=1 - p) for region, p in kept]
    return Noise([*(pairs or [Region(name, delete=rest)]), *features])


def parts_to_learn(method: Partition, graphs: Dataset, seed: int) -> Iterator[Graph]:
    return (part for _, part in _owned_parts(method, graphs, seed))


def _owned_parts(method: Partition, graphs: Dataset, seed: int) -> Iterator[tuple[int, Graph]]:
    """Each with the position of its graph."""
    random, each = np.random.default_rng(seed), max(2, _TRAINING_PARTS // len(graphs))
    for owner, graph in enumerate(graphs):
        parts = parts_of(method, PairIndex(method.regions._pairs, graph))
        assert isinstance(parts, Compacted)
        filled = [part for part in parts if part.num_nodes]
        for part in (filled[i] for i in random.permutation(len(filled))[:each]):
            nodes = part.nodes
            yield (
                owner,
                Graph(
                    len(nodes),
                    part.edges,
                    directed=graph.directed,
                    y=graph.y,
                    node_labels=nodes.labels,
                    node_features=nodes.features,
                    node_attrs=nodes.attrs,
                ),
            )
