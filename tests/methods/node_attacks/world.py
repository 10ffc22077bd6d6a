"""Tiny graphs as plain tuples: every attack on them, and the exact law of their samples."""

from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from graphcert import Graph

LABELS = ("C", "N")


class Node(NamedTuple):
    id: int
    label: str
    trusted: bool = False


class Tiny(NamedTuple):
    nodes: tuple[Node, ...]
    # Pairs of ids.
    edges: frozenset[frozenset[int]]

    @classmethod
    def random(cls, n, seed, trusted=0):
        random = np.random.default_rng(seed)
        nodes = tuple(Node(10 + i, str(random.choice(LABELS)), i < trusted) for i in range(n))
        pairs = (frozenset((u.id, v.id)) for u, v in combinations(nodes, 2))
        return cls(nodes, frozenset(pair for pair in pairs if random.random() < 0.5))

    def pairs(self):
        at = {node.id: i for i, node in enumerate(self.nodes)}
        return sorted(tuple(sorted(at[end] for end in edge)) for edge in self.edges)

    def graph(self, ids=True):
        return Graph(
            len(self.nodes),
            self.pairs(),
            node_ids=[node.id for node in self.nodes] if ids else None,
            node_labels=np.array([node.label for node in self.nodes], str),
            node_attrs={"trusted": np.array([node.trusted for node in self.nodes], bool)},
        )

    def without(self, *ids):
        nodes = tuple(node for node in self.nodes if node.id not in ids)
        return Tiny(nodes, frozenset(edge for edge in self.edges if edge.isdisjoint(ids)))

    def with_node(self, place, node, neighbours):
        edges = self.edges | {frozenset((node.id, other.id)) for other in neighbours}
        return Tiny((*self.nodes[:place], node, *self.nodes[place:]), edges)


def subsets(items):
    return (each for size in range(len(items) + 1) for each in combinations(items, size))


def one_step(tiny, kind, spared=(), new_ids=(0,)):
    """Trusted and spared nodes are left alone. An added node goes first, or last."""
    attacked = [(i, n) for i, n in enumerate(tiny.nodes) if not n.trusted and n.id not in spared]
    if kind == "any":
        for u, v in combinations(tiny.nodes, 2):
            yield tiny._replace(edges=tiny.edges ^ {frozenset((u.id, v.id))})
    elif kind == "add":
        last = max(100, *(node.id for node in tiny.nodes), 0)
        for place, label, extra in product((0, len(tiny.nodes)), LABELS, new_ids):
            for neighbours in subsets(tiny.nodes):
                yield tiny.with_node(place, Node(last + 1 + extra, label), neighbours)
    for place, node in attacked:
        rest = tiny.without(node.id)
        if kind == "delete":
            yield rest
        for label in LABELS if kind in ("change", "label") else ():
            own = [n for n in rest.nodes if frozenset((n.id, node.id)) in tiny.edges]
            for neighbours in subsets(rest.nodes) if kind == "change" else [own]:
                yield rest.with_node(place, node._replace(label=label), neighbours)


def attacks(tiny, budget, **options):
    """`budget` maps `any` and the keys of the region `them` to counts."""
    found = {tiny}
    for key, count in budget.items():
        kind = {"them": "change"}.get(key, key.removeprefix("them."))
        for _ in range(count):
            found |= {after for each in found for after in one_step(each, kind, **options)}
    return found


def law(tiny, rate, delete=0, target=None):
    """The chance of each sample, as its labels and edges. Given that it keeps a `target`, with that
    node's position too."""
    chances = defaultdict(Fraction)
    for dropped in subsets([node for node in tiny.nodes if rate(node) and node.id != target]):
        chance, left = Fraction(1), tiny.without(*(node.id for node in dropped))
        for node in tiny.nodes:
            if node.id != target:
                chance *= Fraction(rate(node)) if node in dropped else 1 - Fraction(rate(node))
        labels, pairs = tuple(node.label for node in left.nodes), left.pairs()
        place = [i for i, node in enumerate(left.nodes) if node.id == target]
        for kept in subsets(pairs) if delete else [tuple(pairs)]:
            lost = Fraction(delete) ** (len(pairs) - len(kept))
            chances[labels, kept, *place] += chance * lost * (1 - Fraction(delete)) ** len(kept)
    return {sample: chance for sample, chance in chances.items() if chance}


def least_share(before, after, p):
    """Neyman and Pearson: the least that any classifier with `p` before has after."""
    left, total = Fraction(p), Fraction(0)
    for sample in sorted(before, key=lambda each: after.get(each, 0) / before[each]):
        taken = min(before[sample], left)
        left, total = left - taken, total + taken * after.get(sample, 0) / before[sample]
    return total


def as_model(rule, ids_from="id"):
    """`rule` gets a sample's labels, edges and ids. It is never asked about one without nodes."""
    rule = cache(rule)

    def model(samples):
        assert samples.num_nodes
        labels, ids = tuple(samples.nodes.labels.tolist()), tuple(samples.nodes[ids_from].tolist())
        each = np.split(samples.edges, samples.offsets[1:-1])
        return [rule(labels, tuple(map(tuple, edges.tolist())), ids) for edges in each]

    return model


CHEATS = {
    "count": lambda labels, edges, ids: int(len(labels) < 4),
    "parity": lambda labels, edges, ids: int((len(labels) + len(edges)) % 3 != 0),
    "position": lambda labels, edges, ids: int(labels[-1] == "C" or (0, 1) in edges),
    "ids": lambda labels, edges, ids: int(max(ids) < 100 and (ids[0] == 0 or len(edges) > 0)),
    "gaps": lambda labels, edges, ids: int(max(ids) - min(ids) < len(ids)),
}
