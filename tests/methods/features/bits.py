"""Tiny graphs with binary features, and every attack on them by code that the proofs lack."""

import hashlib
from itertools import combinations
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from graphcert import FeatureRegion, Graph, NodeRegion, Region
from tests.builders import all_pairs
from tests.methods.brute import affordable

QUIET = {"workers": 1, "progress": False}
LABELS = ["C", "N"]


def tiny(seed, n=4, width=3, *, directed=False, is_sparse=False, density=0.5, **options):
    """Node 0 is trusted. The last column is no bit, and in no region."""
    random = np.random.default_rng(seed)
    edges = [pair for pair in all_pairs(n, directed) if random.random() < density]
    labels, trusted = random.integers(2, size=n), np.arange(n) == 0
    x = np.tile(labels[:, None], width).astype(np.float32)
    # A column that repeats other data would be refused.
    while any(len(set(column == data)) == 1 for column in x.T for data in (labels, trusted)):
        x = (random.random((n, width)) < 0.5).astype(np.float32)
    x[:, -1] = random.random(n)
    return Graph(
        n,
        edges,
        directed=directed,
        node_ids=range(10, 10 + n),
        node_features=sparse.csr_array(x) if is_sparse else x,
        node_labels=[LABELS[i] for i in labels],
        node_attrs={"trusted": trusted},
        **options,
    )


def regions(width=3, *, nodes=False, **first):
    """`first` is the noise of the region `own`."""
    return [
        Region("edges", delete=0.5),
        FeatureRegion("own", columns=[0], nodes={"trusted": False}, **first),
        FeatureRegion(columns=range(width - 1)),
        *([NodeRegion("nodes", labels=LABELS)] if nodes else []),
    ]


def matrix(features):
    return features.toarray() if sparse.issparse(features) else np.array(features)


def steps(graph, spared=None):
    """Each with the keys that pay for it."""
    edges, x = set(map(tuple, graph.edges.tolist())), matrix(graph.node_features)
    for pair in all_pairs(graph.num_nodes, graph.directed):
        way = "delete" if pair in edges else "add"
        yield ("pair", *pair), {"any", way, "edges", f"edges.{way}"}
    for node, column in np.ndindex(graph.num_nodes, x.shape[1] - 1):
        name = "own" if node and not column else "features"
        yield ("cell", node, column), {name, f"{name}.{'delete' if x[node, column] else 'add'}"}
    for node in set(range(graph.num_nodes)) - {spared}:
        yield ("swap", node, 0), {"nodes.label"}
        yield ("gone", node, 0), {"nodes.delete"}


def after(graph, made):
    edges, x = set(map(tuple, graph.edges.tolist())), matrix(graph.node_features)
    labels, kept = graph.node_labels.tolist(), list(range(graph.num_nodes))
    for kind, a, b in made:
        if kind == "pair":
            edges ^= {(a, b)}
        elif kind == "cell":
            x[a, b] = 1 - x[a, b]
        elif kind == "swap":
            labels[a] = LABELS[1 - LABELS.index(labels[a])]
        else:
            kept.remove(a)
    return Graph(
        len(kept),
        [(kept.index(u), kept.index(v)) for u, v in edges if u in kept and v in kept],
        directed=graph.directed,
        node_ids=graph.node_ids[kept],
        node_features=(sparse.csr_array if sparse.issparse(graph.node_features) else np.array)(
            x[kept]
        ),
        node_labels=[labels[node] for node in kept],
        node_attrs={"trusted": graph.nodes["trusted"][kept]},
    )


def attacks(graph, budget, spared=None):
    """The steps of each, the empty one first."""
    keys = {part for key in budget for part in key.split("+")}
    paid = [(step, payers) for step, payers in steps(graph, spared) if payers & keys]
    for count in range(sum(budget.values()) + 1):
        for chosen in combinations(paid, count):
            if affordable([payers for _, payers in chosen], budget):
                yield [step for step, _ in chosen]


def variants(graph, budget, spared=None):
    return [after(graph, made) for made in attacks(graph, budget, spared)]


def chance(seed, sample, *more):
    """From all that one sample shows, without any pattern."""
    nodes = sample.nodes
    shown = seed, more, sample.edges.tolist(), matrix(nodes.features).tolist(), [*nodes["label"]]
    return int.from_bytes(hashlib.sha256(repr(shown).encode()).digest()[:4]) / 2**32


def one_by_one(answer):
    def model(samples):
        each = np.split(samples.edges, samples.offsets[1:-1])
        return np.array([answer(SimpleNamespace(nodes=samples.nodes, edges=e)) for e in each])

    return model


def of_graphs(seed, rare):
    return one_by_one(lambda one: int(chance(seed, one) < rare))


def of_nodes(seed, rare):
    return one_by_one(lambda one: [int(chance(seed, one, i) < rare) for i in range(len(one.nodes))])


def of_values(seed):
    return one_by_one(lambda one: chance(seed, one))
