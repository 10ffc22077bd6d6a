"""A graph's parts. Which part a pair, node or feature goes to depends on ids and the salt alone."""

import numpy as np

from graphcert._graphs.graph import Graph
from graphcert._graphs.ids import id_words
from graphcert._graphs.nodes import Nodes
from graphcert._noise.samples import Compacted, Samples, one_sample
from graphcert._noise.tiles import LANES, Tiles
from graphcert._results.proofs.partition import Partition
from graphcert._threats.features import without_erased
from graphcert._threats.nodes.threat import drop_rates
from graphcert._threats.pairs.layout import PairIndex
from graphcert._types import Array


def parts_of(method: Partition, places: PairIndex) -> Samples:
    """Their nodes keep one record of whether graph-level attributes get read."""
    graph, nodes = places.graph, shown_nodes(method, places.graph)
    copies = edge_copies(method, places)
    if method.by == "nodes":
        return _by_nodes(graph, nodes, node_parts(method, graph), copies, method)
    first, second = node_hashes(graph, method.salt)[graph.edges.T]
    part = pair_parts(first, second, graph.directed, method.parts)
    return _by_pairs(graph, nodes, part, copies, method.parts)


def shown_nodes(method: Partition, graph: Graph) -> Nodes:
    return without_erased(method.regions._features, graph.nodes._watched())


def edge_copies(method: Partition, places: PairIndex) -> Array:
    """How many parts each edge may go to. Self loops are never attacked, and go to all."""
    u, v = places.graph.edges.T
    copies = np.full(len(u), method.parts)
    copies[u != v] = np.array(method.copies)[places.region_of(places.edges)]
    return copies


def node_parts(method: Partition, graph: Graph) -> Array:
    """-1 for the nodes of an erased region, which are in none."""
    parts = (node_hashes(graph, method.salt) % method.parts).astype(np.int64)
    return np.where(drop_rates(method.regions._nodes, graph.nodes) == 1, -1, parts)


def node_hashes(graph: Graph, salt: int) -> Array:
    return _scrambled(_scrambled(id_words(graph.node_ids)) + np.uint64(salt))


def pair_parts(first: Array, second: Array, directed: bool, parts: int) -> Array:
    """From the hashes of the pairs' ends."""
    if not directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    return np.asarray(_scrambled(_scrambled(first) + second) % np.uint64(parts), np.int64)


def column_parts(hashes: Array, columns: Array, parts: int) -> Array:
    """Of the features of a node that is in every part, from its hash."""
    return pair_parts(hashes, _scrambled(columns.astype(np.uint64)), True, parts)


def _scrambled(words: Array) -> Array:
    """SplitMix64 (Steele, Lea and Flood, 2014). Saved classifiers depend on every constant."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> np.uint64(31))


def _by_pairs(graph: Graph, nodes: Nodes, part: Array, copies: Array, parts: int) -> Samples:
    rows, lanes = [], []
    for first in range(0, parts, LANES):
        every = np.uint64((1 << min(LANES, parts - first)) - 1)
        here = (copies > 0) & (part // LANES == first // LANES)
        words = np.where(copies == parts, every, here.astype("u8") << (part % LANES).astype("u8"))
        rows.append(np.flatnonzero(words))
        lanes.append(words[rows[-1]])
    starts, entries = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    u, v = np.ascontiguousarray(graph.edges[entries].T, np.uint32)
    features = None if graph.edge_features is None else graph.edge_features[entries]
    tiles = Tiles(starts, u, v, np.concatenate(lanes))
    return Samples(nodes, graph.directed, parts, tiles, features)


def _by_nodes(graph: Graph, nodes: Nodes, part: Array, copies: Array, method: Partition) -> Samples:
    u, v = graph.edges.T
    home = np.where((part[u] == part[v]) & (copies > 0), part[u], -1)
    members = ((part == number, home == number) for number in range(method.parts))
    parts = (induced(method, graph, nodes, *map(np.flatnonzero, each)) for each in members)
    return Compacted(list(parts))


def induced(method: Partition, graph: Graph, nodes: Nodes, members: Array, rows: Array) -> Samples:
    """One sample of these sorted nodes alone, with those rows of the graph's edges."""
    own = nodes._alone(members) if method.regions._nodes else nodes._taken(members)
    features = None if graph.edge_features is None else graph.edge_features[rows]
    return one_sample(own, graph.directed, np.searchsorted(members, graph.edges[rows]), features)
