"""A few noisy copies of each of many graphs.

Planning a sampler costs more than drawing a few samples, so small graphs are put side by side and
sampled as one.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._noise.dropped_nodes import DroppingSampler
from graphcert._noise.flipped_features import FeatureSampler
from graphcert._noise.noise import Noise
from graphcert._noise.sampler import Sampler
from graphcert._noise.samples import Samples, unperturbed
from graphcert._noise.tiles import LANES, Tiles
from graphcert._threats.features import Cells
from graphcert._threats.nodes.threat import drop_rates
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Between, Rest, Same
from graphcert._types import Array

_GROUP = 128
_MEMBER = "graphcert.member"
# Voting keys its streams by three numbers. These keys have four, so the two never meet.
_ALONE_STREAM, _GROUP_STREAM = (0, 0, 0), (0, 1, 0)


def noisy_copies(
    graphs: Dataset, noise: Noise | None, draws: int, seed: int, *, cells: bool = False
) -> Iterator[Samples]:
    """For each graph, `draws` copies, perhaps without edge features; without noise, itself. Node
    features are flipped only with `cells`."""
    if noise is None:
        yield from map(unperturbed, graphs)
        return
    flipped = noise._features if cells else ()
    if flipped or noise._drops or draws > LANES or (keys := _keys_read(noise, graphs)) is None:
        for index, graph in enumerate(graphs):
            stream = np.random.SeedSequence(seed, spawn_key=(*_ALONE_STREAM, index))
            layout = Layout(noise._pairs, graph)
            sampler = (
                FeatureSampler(layout, Cells(flipped, graph.nodes), graph, draws)
                if flipped
                else Sampler(layout, graph, draws)
            )
            if noise._drops:
                sampler = DroppingSampler(sampler, drop_rates(noise._nodes, graph.nodes))
            yield sampler.draw(draws, stream)
        return
    apart = [
        Region(r.name, r.pairs & Same(_MEMBER), add=r.add, delete=r.delete) for r in noise._pairs
    ]
    for first in range(0, len(graphs), _GROUP):
        group = graphs[first : first + _GROUP]
        starts = np.cumsum([0, *(graph.num_nodes for graph in group)])
        union = _union(group, starts, keys)
        stream = np.random.SeedSequence(seed, spawn_key=(*_GROUP_STREAM, first))
        _, u, v, lanes = Sampler(Layout(apart, union), union, draws).draw(draws, stream)._tiles
        cuts = np.searchsorted(u, starts)
        for graph, start, a, b in zip(group, starts.tolist(), cuts, cuts[1:], strict=False):
            tiles = Tiles(np.array([0, b - a]), u[a:b] - start, v[a:b] - start, lanes[a:b])
            yield Samples(graph.nodes, graph.directed, draws, tiles, None)


def _keys_read(noise: Noise, graphs: Dataset) -> set[str] | None:
    """The node attributes that the rules read; None if the rules need each graph on its own."""
    keys: set[str] = set()
    for rule in (rule for region in noise._pairs for rule in region.pairs.leaves()):
        if isinstance(rule, Between):
            keys |= {key for t in (rule.first, rule.second) if t for key, _ in t.conditions}
        elif not isinstance(rule, Rest):
            return None
    # Joining columns of different kinds would change their values.
    kinds = ({(g.nodes[key].dtype.kind, g.nodes[key].ndim) for g in graphs} for key in keys)
    return keys if all(len(kind) == 1 and kind.pop()[1] == 1 for kind in kinds) else None


def _union(graphs: Sequence[Graph], starts: Array, keys: set[str]) -> Graph:
    attrs = {key: np.concatenate([graph.nodes[key] for graph in graphs]) for key in keys}
    attrs[_MEMBER] = np.repeat(np.arange(len(graphs)), np.diff(starts))
    edges = np.concatenate([g.edges + start for g, start in zip(graphs, starts, strict=False)])
    return Graph(starts[-1], edges, directed=graphs[0].directed, node_attrs=attrs)
