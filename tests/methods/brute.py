"""Every variant of a tiny graph within a budget, by code that shares nothing with the proofs."""

import hashlib
import math
from itertools import combinations, product

import numpy as np

from graphcert import Graph, Region, pairs
from tests.builders import all_pairs


def tiny_graph(seed, n=4, directed=False):
    """With self loops, and the labels 0 and 1."""
    random = np.random.default_rng(seed)
    edges = [pair for pair in all_pairs(n, directed) if random.random() < 0.45]
    loops = [(u, u) for u in range(n) if random.random() < 0.3]
    labels = [0, 0, 1, *random.integers(2, size=n)][:n]
    return Graph(n, edges + loops, directed=directed, node_labels=labels, y=seed % 3)


def regions(**noise):
    """Pairs of two 1s are in no region."""
    return [
        Region("in", pairs.within(label=0), **noise.get("in_", {})),
        Region("across", pairs.touching(label=0), **noise.get("across", {})),
    ]


def keys_that_pay(graph, pair, deletes):
    direction = "delete" if deletes else "add"
    region = ["in", "across", None][sum(graph.node_labels[list(pair)])]
    return {"any", direction, *([region, f"{region}.{direction}"] if region else [])}


def affordable(payers, budget):
    """Tries every way of handing the flips to the keys."""
    options = [[key for key in budget if not paid.isdisjoint(key.split("+"))] for paid in payers]
    return any(all(way.count(key) <= budget[key] for key in way) for way in product(*options))


def variants(graph, budget):
    budget = budget if isinstance(budget, dict) else {"any": budget}
    edges, every = set(map(tuple, graph.edges.tolist())), all_pairs(graph.num_nodes, graph.directed)
    for count in range(int(min(len(every), sum(budget.values()))) + 1):
        for flips in combinations(every, count):
            if affordable([keys_that_pay(graph, pair, pair in edges) for pair in flips], budget):
                yield graph.replace(edges=sorted(edges ^ set(flips)))


BUDGETS = [
    0,
    1,
    2,
    3,
    {"add": 1},
    {"delete": 2},
    {"add": 1, "delete": 1},
    {"in": 1},
    {"across": 2},
    {"in": math.inf, "across.delete": 1},
    {"any": 1, "across.add": 1},
    {"in+across.add": 2, "delete": 1},
]


def erratic(seed, chance=0.1, scores=True):
    """A model without any pattern: mostly class 1, else 0 or 2, and often by a tie."""
    usual, rare = [[0, 1, 1], [0, 2, 1]], [[1, 1, 0], [0, 0, 1], [0, 0, 0]]

    def row(edges):
        digest = hashlib.sha256(repr((seed, edges)).encode()).digest()
        rows = rare if digest[0] < 256 * chance else usual
        return rows[digest[1] % len(rows)]

    def model(samples):
        edges, ends = samples.edges.tolist(), samples.offsets
        rows = np.array([row(edges[ends[i] : ends[i + 1]]) for i in range(len(samples))], float)
        return rows if scores else rows.argmax(axis=1)

    return model


def hashed(thing, distinct):
    return int.from_bytes(hashlib.sha256(repr(thing).encode()).digest()[:4]) % distinct - 0.5


def patternless(distinct, columns=1):
    def model(samples):
        each = np.split(samples.edges, samples.offsets[1:-1])
        return [[hashed((e.tolist(), k), distinct) for k in range(columns)] for e in each]

    return model
