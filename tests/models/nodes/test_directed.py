"""SGC and GCN read a directed graph as the undirected one. Their proofs, against brute force."""

import os
from itertools import combinations, pairwise

import numpy as np
import pytest

from graphcert import Graph, NodeRegion, Region, Verified, models, pairs
from graphcert._graphs.node_set import NodeSet
from graphcert._noise.samples import unperturbed
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.head import Convolutions
from tests.builders import communities

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")]

N = 6
SIDE = np.arange(N) % 2
PAIRS = np.argwhere(~np.eye(N, dtype=bool))
ENDS = (PAIRS[:, :, None] == np.arange(N)).sum(axis=1)
INSIDE, ACROSS = SIDE[PAIRS].all(axis=1), (SIDE[PAIRS] == [0, 1]).all(axis=1)
UP = PAIRS[:, 0] < PAIRS[:, 1]
SIDES = [Region("in", pairs.within(side=1)), Region("out")]
ONE_WAY = [Region("in", pairs.listed(PAIRS[ACROSS].tolist())), Region("out")]
UPWARDS = [Region("in", pairs.listed(PAIRS[UP].tolist())), Region("out")]
# The regions, the budget, the route, and the budget spelt out on masks of additions and deletions.
BUDGETS = [
    (None, {"any": 1}, "bounds", lambda a, d: (a | d).sum(1) <= 1),
    (None, {"any": 3}, "bounds", lambda a, d: a.sum(1) >= 0),
    (None, {"delete": 3}, "bounds", lambda a, d: ~a.any(1)),
    (None, {"add": 1, "delete": 2}, "bounds", lambda a, d: (a.sum(1) <= 1) & (d.sum(1) <= 2)),
    (None, {"any": 3, "any/node": 1}, "bounds", lambda a, d: ((a | d) @ ENDS).max(1) <= 1),
    (None, {"any": 3, "any/node": 2}, "bounds", lambda a, d: ((a | d) @ ENDS).max(1) <= 2),
    (
        *(SIDES, {"in": 1, "out.delete": 2}, "bounds"),
        lambda a, d: ((a | d) @ (1 * INSIDE) <= 1) & ~(a @ ~INSIDE) & (d @ (1 - INSIDE) <= 2),
    ),
    # An arc and its reverse lie in different regions.
    (
        *(UPWARDS, {"in.delete": 2, "out.delete": 1}, "bounds"),
        lambda a, d: ~a.any(1) & (d[:, UP].sum(1) <= 2) & (d[:, ~UP].sum(1) <= 1),
    ),
    (
        *(ONE_WAY, {"in.add": 1, "delete": 2}, "local enumeration"),
        lambda a, d: (a.sum(1) <= 1) & ~a[:, ~ACROSS].any(1) & (d.sum(1) <= 2),
    ),
]
CHOSEN = [each for size in range(4) for each in combinations(range(len(PAIRS)), size)]
FLIPS = np.array([np.bincount(each, minlength=len(PAIRS)) for each in CHOSEN], bool)
SEEDS = range(*map(int, os.environ.get("GRAPHCERT_TEST_SEEDS", "18").split(":")))


def world(seed):
    """A graph in which many arcs have their reverse, and a model of random weights."""
    random = np.random.default_rng(seed)
    arcs = random.random((N, N)) < 0.22
    arcs |= arcs.T & (random.random((N, N)) < 0.6)
    x = random.standard_normal((N, 3), np.float32)
    about = {"node_features": x, "node_attrs": {"side": SIDE}, "node_y": np.arange(N) % 3}
    graph = Graph(N, np.argwhere(arcs), directed=True, **about)
    widths, steps = [([3, 3], 2), ([3, 5, 3], 1), ([3, 3], 1), ([3, 3], 3)][seed % 4]
    layers = [(random.normal(size=s), random.normal(size=s[1]) / 4) for s in pairwise(widths)]
    head = Convolutions(NodeEncoding.of(graph.nodes), layers, steps, merges_arcs=True)
    model = models.SGC().with_head(head, NodeSet(graph, np.arange(N)), (0, 1, 2))

    def answers(arcs):
        linked = arcs | arcs.swapaxes(1, 2) | np.eye(N, dtype=bool)
        roots = np.sqrt(linked.sum(axis=2, keepdims=True))
        step, x = linked / roots / roots.swapaxes(1, 2), head.encoding(graph.nodes)
        for number, (weight, bias) in enumerate(head.layers):
            x = np.linalg.matrix_power(step, steps) @ (x.clip(0) if number else x) @ weight + bias
        return x.argmax(axis=2)

    return graph, model, arcs, answers


def after(arcs, flips):
    changed = np.tile(arcs, (len(flips), 1, 1))
    changed[:, *PAIRS.T] ^= flips
    return changed


@pytest.mark.parametrize("seed", SEEDS)
def test_flips_get_the_verdicts_of_brute_force(seed):
    regions, budget, way, allows = BUDGETS[seed % len(BUDGETS)]
    graph, model, arcs, answers = world(seed)
    present = arcs[*PAIRS.T]
    flips = FLIPS[allows(FLIPS & ~present, FLIPS & present)]
    labels, variants = (
        answers(after(arcs, flips)),
        [set(map(tuple, PAIRS[f].tolist())) for f in flips],
    )
    shared = None if regions else budget
    run = Verified(model, regions).certify_nodes(
        graph.replace(node_y=labels[0]), range(N), budget=budget, shared=shared, workers=1
    )
    assert regions or run.shared_accuracy <= (labels == labels[0]).mean(axis=1).min()
    for own, certificate in zip(labels.T, run, strict=True):
        found = certificate.check(budget)
        assert certificate.prediction == own[0]
        assert certificate._proof.way == way or not graph.num_edges
        assert found.verdict == ("proven" if (own == own[0]).all() else "broken")
        if found.flips:
            assert own[variants.index(set(found.flips))] != own[0]
        for added, deleted in certificate._proof.enumerated:
            under = ((flips & ~present).sum(1) <= added) & ((flips & present).sum(1) <= deleted)
            assert (own[under] == own[0]).all()


@pytest.mark.parametrize("seed", SEEDS[:4])
def test_removed_nodes_get_the_verdicts_of_brute_force(seed):
    graph, model, arcs, answers = world(seed)
    budget, present = {"nodes.delete": 1, "delete": 1}, arcs[*PAIRS.T]
    flips = FLIPS[(FLIPS.sum(axis=1) <= 1) & ~(FLIPS & ~present).any(axis=1)]
    clean, broken = answers(arcs[None])[0], np.zeros(N, bool)
    for gone in range(-1, N):
        kept = np.arange(N) != gone
        broken |= (answers(after(arcs, flips) & kept & kept[:, None]) != clean).any(axis=0) & kept
    verified = Verified(model, [Region("all"), NodeRegion("nodes")])
    run = verified.certify_nodes(graph, range(N), budget=budget, workers=1)
    assert [c.check(budget).verdict for c in run] == np.where(broken, "broken", "proven").tolist()


@pytest.mark.parametrize("make", [models.SGC, lambda: models.GCN(epochs=2)])
def test_directions_change_nothing_and_earlier_files_read_one(make, tmp_path):
    directed = communities(30, directed=True)
    edges = np.unique(np.sort(directed.edges), axis=0)
    undirected = Graph(30, edges, node_features=directed.node_features, node_y=directed.node_y)
    model, twin = (make().fit_nodes(graph, range(30)) for graph in (directed, undirected))
    model.save(tmp_path / "model")
    scores = models.load(tmp_path / "model")(unperturbed(directed))
    assert np.allclose(scores, twin(unperturbed(undirected)), atol=1e-5)
    assert np.array_equal(
        scores, model(unperturbed(directed.replace(edges=directed.edges[:, ::-1])))
    )

    state = model._node_head.state()
    del state["merges_arcs"]
    earlier = model._head_from(state, 3)
    assert not earlier.reads_arcs_out()
    assert not np.allclose(earlier(unperturbed(directed)), scores, atol=1e-3)
