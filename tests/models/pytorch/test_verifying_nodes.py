"""Verification on receptive fields, against brute force through the module's own forward."""

import itertools
import os

import numpy as np
import pytest

from graphcert import Region, Verified, pairs
from tests.models.pytorch.node_modules import (
    WITH_BOUNDS,
    WITHOUT_BOUNDS,
    attacks,
    logits_under,
    most_at_a_node,
    random_graph,
    random_module,
    with_worst_margins,
)

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

SEEDS = range(*map(int, os.environ.get("GRAPHCERT_TEST_SEEDS", "48").split(":")))


def inside(graph, flips):
    side = graph.node_attrs["side"]
    return sum(bool(side[u] and side[v]) for u, v in flips)


def listed(flips):
    return sum(pair in ((0, 1), (0, 3), (1, 2)) for pair in flips)


SIDES = [Region("in", pairs.within(side=1)), Region("out")]
LISTED = [Region("some", pairs.listed([(0, 1), (0, 3), (1, 2)])), Region("out")]
# The nodes and edges, the regions, the budget, and that budget spelt out.
BUDGETS = [
    (8, 13, None, {"delete": 4}, lambda g, a, d: not a and len(d) <= 4),
    (7, 10, None, {"delete": np.inf}, lambda g, a, d: not a),
    (10, 12, None, {"add": 2}, lambda g, a, d: not d and len(a) <= 2),
    (6, 6, None, {"any": 3}, lambda g, a, d: len(a + d) <= 3),
    (8, 10, None, {"add": 1, "delete": 2}, lambda g, a, d: len(a) <= 1 and len(d) <= 2),
    (12, 14, None, {"any": 1}, lambda g, a, d: len(a + d) <= 1),
    (
        *(9, 16, None, {"delete": 4, "delete/node": 1}),
        lambda g, a, d: not a and len(d) <= 4 and most_at_a_node(d) <= 1,
    ),
    (
        *(7, 8, None, {"any": 3, "any/node": 1}),
        lambda g, a, d: len(a + d) <= 3 and most_at_a_node(a + d) <= 1,
    ),
    (
        *(7, 9, SIDES, {"in": 2, "out.delete": 1}),
        lambda g, a, d: (
            inside(g, a + d) <= 2 and inside(g, a) == len(a) and len(d) - inside(g, d) <= 1
        ),
    ),
    (
        *(7, 8, LISTED, {"some": 2, "add": 1}),
        lambda g, a, d: listed(d) == len(d) <= 2 and len(a) - listed(a) <= 1 and len(a + d) <= 3,
    ),
    (5, 4, None, {"add/node": 2}, lambda g, a, d: not d and most_at_a_node(a) <= 2),
]


def check(seed, kinds, way):
    random = np.random.default_rng([seed, len(kinds)])
    nodes, edges, regions, budget, allows = BUDGETS[seed % len(BUDGETS)]
    graph, module = random_graph(random, nodes, edges), random_module(random, kinds)
    variants = attacks(graph, lambda added, deleted: allows(graph, added, deleted))
    clean = logits_under(module, graph, variants)
    # Barely negative against one rival, then against the other, and then barely positive.
    barely = 2e-4 * np.abs(clean).max(axis=(0, 2)).clip(1)[:, None]
    for margins in (None, [-1, 1], [1, -1], [1, 1]):
        shifted, logits = graph, clean
        if margins:
            shifted, logits = with_worst_margins(graph, clean, barely * margins)
        run = Verified(module, regions).certify_nodes(
            shifted, range(nodes), budget=budget, workers=1
        )
        for node, certificate in enumerate(run):
            labels, found = logits[:, node].argmax(axis=1), certificate.check(budget)
            sizes = [
                len(a + d) for (a, d), y in zip(variants, labels, strict=True) if y != labels[0]
            ]
            assert certificate._proof.way == way
            assert certificate.prediction == labels[0]
            # Within rounding, the model answers for one variant. With arithmetic on arcs, that
            # tells nothing of the same flips beside others that are far away.
            tied = margins and certificate._proof.obstacle == "rounding"
            tied = tied and not {*WITH_BOUNDS} - {"own"} >= {*kinds}
            expected = ["broken" if sizes else "proven", *(["open"] if tied else [])]
            assert found.verdict in expected, (node, margins, found)
            if found.flips:
                at = [{*a, *d} for a, d in variants].index(set(found.flips))
                assert labels[at] == certificate._proof.breaks[0].answer != labels[0]
                assert tied or len(found.flips) == min(sizes)
            for split in certificate._proof.enumerated:
                under = [len(a) <= split[0] and len(d) <= split[1] for a, d in variants]
                assert (labels[under] == labels[0]).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_two_layers_get_the_verdicts_of_brute_force(seed):
    kinds = list(itertools.product(["gcn", "mean", "sum"], repeat=2))
    check(seed, ("gcn", "gcn") if seed % 3 == 0 else kinds[seed // 3 % 9], "bounds")


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_any_depth_gets_the_verdicts_of_brute_force(seed):
    random = np.random.default_rng(seed)
    check(seed, random.choice(list(WITH_BOUNDS), random.integers(1, 5)), "bounds")


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_layers_without_bounds_get_the_verdicts_of_brute_force(seed):
    random = np.random.default_rng(seed)
    kinds = [*random.choice([*WITH_BOUNDS, *WITHOUT_BOUNDS], random.integers(3))]
    kinds.insert(random.integers(len(kinds) + 1), list(WITHOUT_BOUNDS)[seed // 2 % 6])
    check(seed, kinds, "local enumeration")
