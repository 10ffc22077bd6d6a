"""Verification of pooled modules by tables, against brute force through their own forward."""

import itertools
import os

import numpy as np
import pytest
import torch
from torch.nn import BatchNorm1d, Linear, ModuleList, ReLU, Sequential
from torch_geometric import nn

from graphcert import Graph, GraphCertError, Region, Verified, pairs, verify
from graphcert._methods.verification.tables import by_tables
from tests.models.pytorch.node_modules import (
    CLASSES,
    FEATURES,
    WITH_BOUNDS,
    WITHOUT_BOUNDS,
    attacks,
    most_at_a_node,
    random_graph,
)

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

SEEDS = range(*map(int, os.environ.get("GRAPHCERT_TEST_SEEDS", "30").split(":")))
WIDTH = 5
LAYERS = WITH_BOUNDS | WITHOUT_BOUNDS
LAYERS |= {"gine": lambda a, b: nn.GINEConv(Linear(a, b), edge_dim=2)}
POOLS = {"sum": nn.global_add_pool, "mean": nn.global_mean_pool, "max": nn.global_max_pool}


class Pooled(torch.nn.Module):
    """The last of its layers are pooled, one for each of `pools`."""

    def __init__(self, kinds, pools=("sum",), *, hidden=False, ending=None, classes=CLASSES):
        super().__init__()
        self.embed, self.pools, self.ending = Linear(FEATURES, WIDTH), pools, ending
        self.layers = ModuleList(LAYERS[kind](WIDTH, WIDTH) for kind in kinds)
        width = WIDTH * len(pools)
        between = [Linear(width, width), ReLU()] if hidden else [BatchNorm1d(width)]
        self.head = Sequential(*between, Linear(width, classes))
        for name, tensor in self.state_dict().items():
            if name.endswith(("bias", "running_mean", "weight")):
                tensor.normal_(0, 0.6)
        self.eval()

    def logits(self, x, edge_index, edge_attr, batch):
        rows = [self.embed(x)]
        for layer in self.layers:
            bonds = [edge_attr] if isinstance(layer, nn.GINEConv) else []
            rows.append(layer(rows[-1], edge_index, *bonds).relu())
        pooled = [POOLS[how](h, batch) for how, h in zip(self.pools, rows[::-1], strict=False)]
        return self.head(torch.cat(pooled, dim=1))

    def forward(self, x, edge_index, edge_attr, batch):
        scores = self.logits(x, edge_index, edge_attr, batch)
        return scores if self.ending is None else self.ending(scores)


def molecule(random, nodes, edges):
    """With few kinds of nodes and edges, so that many see the same."""
    graph = random_graph(random, nodes, edges)
    x = graph.node_features[random.integers(random.choice([2, nodes]), size=nodes), :FEATURES]
    bonds = np.eye(2, dtype=np.float32)[random.integers(2, size=len(graph.edges))]
    return graph.replace(node_features=x, edge_features=bonds)


def logits_under(module, graph, variants):
    n, ends = graph.num_nodes, graph.edges
    kept = [[tuple(edge) not in gone for edge in ends.tolist()] for gone in variants]
    owners, edges = np.nonzero(kept)
    arcs = ends[edges] + n * owners[:, None]
    if not graph.directed:
        back = arcs[:, 0] != arcs[:, 1]
        arcs, edges = np.vstack([arcs, arcs[back, ::-1]]), np.append(edges, edges[back])
    x = torch.tensor(graph.node_features).repeat(len(variants), 1)
    given = x, torch.tensor(arcs.T), torch.tensor(graph.edge_features[edges])
    with torch.no_grad():
        return module.logits(*given, torch.arange(len(x)) // n).double().numpy()


def deletions(graph, allows):
    return [gone for _, gone in attacks(graph, lambda added, gone: not added and allows(gone))]


def shifted(module, logits, margins):
    """The logits, once the first class's worst margins over the others are these."""
    shift = (logits[:, :1] - logits[:, 1:]).min(axis=0) - margins
    with torch.no_grad():
        module.head[-1].bias[1:] += torch.tensor(shift, dtype=torch.float32)
    return logits + np.append(0, shift)


def proof_of(module, graph, budget, regions=None, **options):
    run = Verified(module, regions).certify([graph], budget=budget, workers=1, **options)
    return run[0]._proof


def assert_exact(proof, budget, variants, labels):
    sizes = [len(gone) for gone, label in zip(variants, labels, strict=True) if label != labels[0]]
    assert (proof.way, proof.tolerance, proof.prediction) == ("tables", None, labels[0])
    assert proof.verdict(budget) == ("broken" if sizes else "proven")
    for found in proof.breaks:
        assert labels[[*map(set, variants)].index(set(found.flips))] == found.answer != labels[0]
        assert len(found.flips) == min(sizes) == proof.radius_in_budget + 1


def inside(graph, gone):
    return sum(all(graph.node_attrs["side"][list(edge)]) for edge in gone)


SIDES = [Region("in", pairs.within(side=1)), Region("out")]
# The nodes and edges, the regions, the budget, and that budget spelt out.
BUDGETS = [
    (11, 13, None, {"delete": 4}, lambda g, d: len(d) <= 4),
    (8, 9, None, {"delete": np.inf}, lambda g, d: True),
    (
        *(12, 15, None, {"delete": 5, "delete/node": 1}),
        lambda g, d: len(d) <= 5 and most_at_a_node(d) <= 1,
    ),
    (
        *(9, 13, SIDES, {"in.delete": 1, "out.delete": 2}),
        lambda g, d: inside(g, d) <= 1 and len(d) - inside(g, d) <= 2,
    ),
    (9, 11, None, {"delete/node": 2}, lambda g, d: most_at_a_node(d) <= 2),
    (9, 13, SIDES, {"out.delete": 3}, lambda g, d: not inside(g, d) and len(d) <= 3),
    (14, 16, None, {"delete": 3}, lambda g, d: len(d) <= 3),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_verdicts_and_radii_are_those_of_brute_force(seed, monkeypatch):
    random = np.random.default_rng(seed)
    torch.manual_seed(seed)
    nodes, edges, regions, budget, allows = BUDGETS[seed % len(BUDGETS)]
    kinds = [list(LAYERS)[seed % len(LAYERS)], *random.choice(list(LAYERS), random.integers(3))]
    pools = random.choice(list(POOLS)[: 2 + (seed % 5 == 0)], random.integers(1, len(kinds) + 2))
    ending = [None, torch.nn.Softmax(1), torch.nn.LogSoftmax(1)][random.integers(3)]
    module = Pooled(random.permutation(kinds), list(pools), hidden=seed % 4 == 3, ending=ending)
    graph = molecule(random, nodes, edges)
    variants = deletions(graph, lambda gone: allows(graph, gone))
    logits = logits_under(module, graph, variants)
    if seed % 2:  # Small graphs would never get the greedy attack.
        monkeypatch.setattr(by_tables, "_LARGE_LEVEL", 0)
    # Halfway, which few deletions break; barely negative against each rival; and barely positive.
    leads = logits[:, :1] - logits[:, 1:]
    barely = 1e-4 * max(1, abs(logits).max()) * np.array([[-1, 1], [1, -1], [1, 1]])
    for margins in ((leads.min(axis=0) - leads[0]) / 2 + barely[2], *barely):
        logits = shifted(module, logits, margins)
        proof = proof_of(module, graph, budget, regions, batched=False)
        assert_exact(proof, budget, variants, logits.argmax(axis=1))


def chain(nodes):
    x = np.eye(FEATURES, dtype=np.float32)[np.random.default_rng(0).integers(FEATURES, size=nodes)]
    edges = list(itertools.pairwise(range(nodes)))
    return Graph(nodes, edges, node_features=x, edge_features=np.ones((nodes - 1, 2), np.float32))


@pytest.fixture
def module():
    torch.manual_seed(0)
    return Pooled(["gin", "gin"])


def test_within_rounding_of_a_tie_the_forward_on_one_graph_decides(module):
    graph, budget = chain(9), {"delete": 2}
    variants = deletions(graph, lambda gone: len(gone) <= 2)
    logits = logits_under(module, graph, variants)
    verdicts, step = set(), float(np.spacing(np.float32(abs(logits).max())))
    for margin in (-8, -1, 0, 1, 8):
        logits = shifted(module, logits, [margin * step, 1])
        alone = [logits_under(module, graph, [gone]).argmax() for gone in variants]
        assert_exact(proof := proof_of(module, graph, budget), budget, variants, alone)
        verdicts.add(proof.verdict(budget))
    assert verdicts == {"broken", "proven"}


def test_one_column_is_held_against_its_threshold():
    torch.manual_seed(1)
    module, graph = Pooled(["gcn"], ending=torch.sigmoid, classes=1), chain(9)
    variants = deletions(graph, lambda gone: len(gone) <= 3)
    for margin in (1e-3, -1e-3):
        with torch.no_grad():
            module.head[-1].bias -= logits_under(module, graph, variants).min() - margin
        labels = (logits_under(module, graph, variants)[:, 0] > 0).astype(int)
        assert_exact(proof_of(module, graph, {"delete": 3}), {"delete": 3}, variants, labels)


def test_the_bound_proves_more_variants_than_the_limit_and_the_run_verifies(module, tmp_path):
    graph, budget = chain(60), {"delete": 6}
    with torch.no_grad():
        module.head[-1].bias[0] += 1e4
    Verified(module).certify([graph], budget=budget, limit=2_000, workers=1, out=tmp_path / "run")
    assert verify(tmp_path / "run")
    proof = proof_of(module, graph, budget, limit=2_000)
    assert (proof.way, proof.verdict(budget)) == ("tables", "proven")
    assert proof.tried <= 2_000


@pytest.mark.parametrize("hidden", [False, True])
def test_no_limit_leaves_more_open_than_enumeration_does(hidden, monkeypatch):
    torch.manual_seed(2)
    module, graph, budget = Pooled(["gin", "sum"], hidden=hidden), chain(12), {"delete": 5}
    variants = deletions(graph, lambda gone: len(gone) <= 5)
    labels = shifted(module, logits_under(module, graph, variants), [-1e-2, 1]).argmax(axis=1)
    limits = (0, 11, 66, 150, 231, 400, 700, 1_023)
    proofs = [proof_of(module, graph, budget, limit=limit) for limit in limits]
    monkeypatch.setattr(by_tables.ByTables, "pays", lambda self: False)
    for limit, proof in zip(limits, proofs, strict=True):
        listed = proof_of(module, graph, budget, limit=limit)
        assert proof.tried <= limit
        assert proof.radius_in_budget >= listed.radius_in_budget
        assert proof.breaks or not listed.breaks
        assert proof.breaks or proof.left_open_by == "limit"
        assert np.ptp(labels[[len(gone) <= proof.radius_in_budget for gone in variants]]) == 0


def test_a_greedy_attack_breaks_what_the_limit_leaves_open(module):
    graph = chain(60)
    some = np.random.default_rng(0).permuted(np.tile(np.arange(59), (50, 1)), axis=1)[:, :20]
    variants = [(), *([(u, u + 1) for u in each] for each in some.tolist())]
    shifted(module, logits_under(module, graph, variants), [-1e-2, 1e4])
    proof = proof_of(module, graph, {"delete": 20}, limit=2_000)
    assert (proof.way, proof.verdict({"delete": 20})) == ("tables", "broken")


def test_time_that_is_up_leaves_the_budget_open(module):
    proof = proof_of(module, chain(9), {"delete": 2}, seconds=1e-9)
    assert (proof.left_open_by, proof.radius_in_budget) == ("seconds", 0)


def test_additions_dense_graphs_and_values_are_enumerated(module):
    graph = chain(12)
    complete = list(itertools.combinations(range(12), 2))
    dense = graph.replace(edges=complete, edge_features=np.ones((len(complete), 2), np.float32))
    assert proof_of(module, graph, {"any": 1}).way == "enumeration"
    assert proof_of(module, dense, {"delete": 2}).way == "enumeration"
    values = Verified(Pooled(["gin"], classes=1)).certify_values([graph], budget={"delete": 1})
    assert values[0]._proof.search.way == "enumeration"


@pytest.mark.parametrize("in_head", [False, True])
def test_a_bound_on_rounding_that_hides_the_lead_leaves_the_variants_to_batches(module, in_head):
    """Terms that cancel widen the bound, and not the error."""
    with torch.no_grad():
        module.head[-1].bias[0] += 1e3
        first, *_, second = module.head if in_head else module.layers[-1].nn
        first.weight[:2], first.bias[:2] = 0, 2.0**24
        second.weight[:, 0], second.weight[:, 1] = 64, -64
    proof = proof_of(module, chain(20), {"delete": 1})
    assert (proof.way, proof.verdict({"delete": 1})) == ("enumeration", "proven")


def test_a_circuit_that_the_module_contradicts_proves_nothing(module, monkeypatch):
    head_of = by_tables.head_of
    monkeypatch.setattr(by_tables, "head_of", lambda c, own, n: head_of(c, (own + 1) % CLASSES, n))
    with pytest.raises(GraphCertError, match="traced operations"):
        proof_of(module, chain(9), {"delete": 1})
