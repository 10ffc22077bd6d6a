"""Verification on receptive fields, against brute force through the module's own forward."""

import itertools
import os

import numpy as np
import pytest
import torch
from torch_geometric.nn import SAGEConv

from graphcert import Graph, NodeRegion, Region, Verified, load_run, models, pairs, verify
from graphcert._methods.verification import node_searches
from graphcert._noise.samples import unperturbed
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._results.storage.writing import Store
from graphcert._threats.nodes.edits import NodeEdit, position_after
from graphcert._threats.pairs.flips import flipped
from tests.models.pytorch.node_modules import (
    WITH_BOUNDS,
    WITHOUT_BOUNDS,
    Stack,
    attacks,
    logits_under,
    most_at_a_node,
    random_graph,
    random_module,
    with_worst_margins,
)

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

SEEDS = range(*map(int, os.environ.get("GRAPHCERT_TEST_SEEDS", "33").split(":")))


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


class OfLabels(torch.nn.Module):
    def __init__(self, kinds):
        super().__init__()
        self.stack, self.embed = Stack(kinds), torch.nn.Linear(3, 7)

    def forward(self, x, edge_index):
        return self.stack(self.embed(x) * torch.tensor([3.0] * 4 + [0] * 3), edge_index)


@pytest.mark.parametrize(
    "kinds", [("gcn", "gcn"), ("sum", "mean"), ("gat", "max"), ("back", "back")]
)
@pytest.mark.parametrize("fast", [True, False])
def test_removed_nodes_and_swapped_labels_get_the_verdicts_of_brute_force(kinds, fast):
    random, module = np.random.default_rng(len(kinds[1])), OfLabels(kinds).eval()
    graph = random_graph(random, 6, 7)
    graph = Graph(6, graph.edges, directed=graph.directed, node_labels=[0, 1, 2, 0, 1, 2])
    regions = [Region("all"), NodeRegion("nodes", labels=[0, 1, 2])]
    verified = Verified(models.PyG(module, fast=fast, node_labels=[0, 1, 2]), regions)
    removals = [[NodeEdit("delete", node)] for node in range(6)]
    swaps = [[NodeEdit("label", node, (node + by) % 3)] for node in range(6) for by in (1, 2)]
    deletions = [(edge,) for edge in map(tuple, graph.edges.tolist()) if edge[0] != edge[1]]
    budgets = [
        ({"nodes.delete": 2}, [((), a + b) for a in removals for b in [[], *removals]]),
        (
            {"nodes.label": 1, "nodes.delete": 1},
            [((), a + b) for a in [[], *swaps] for b in [[], *removals]],
        ),
        (
            {"nodes.delete": 1, "delete": 1},
            [(d, e) for d in [(), *deletions] for e in [[], *removals]],
        ),
    ]
    verdicts = set()
    for budget, variants in budgets:
        run = verified.certify_nodes(graph, range(6), budget=budget, workers=1)
        broken = set()
        for flips, edits in variants:
            attacked = {edit.node for edit in edits}
            if len(attacked) == len(edits):
                found = Counterexample(flips, (), None, (), tuple(edits))
                changed = found.applied_to(graph)
                x = torch.eye(3)[changed.node_labels.tolist()]
                labels = module(x, changed.to_pyg().edge_index).argmax(1)
                spared = set(range(6)) - attacked
                broken |= {
                    v for v in spared if labels[position_after(edits, v)] != run[v].prediction
                }
        for node, certificate in enumerate(run):
            verdicts.add(verdict := certificate.check(budget).verdict)
            assert verdict == ("broken" if node in broken else "proven")
            assert (certificate._proof.way == "local enumeration") == fast
    assert "broken" in verdicts


def community_graph(nodes=60, seed=0):
    random = np.random.default_rng(seed)
    y = np.arange(nodes) % 3
    chances = np.where(y[:, None] == y, 6 / nodes, 1 / nodes)
    edges = np.argwhere(np.triu(random.random((nodes, nodes)) < chances, 1))
    x = np.eye(7, dtype=np.float32)[y] + random.standard_normal((nodes, 7), np.float32)
    return Graph(nodes, edges, node_features=x, node_y=y)


@pytest.mark.parametrize("model", [models.SGC(), models.SGC(hops=1), models.GCN(epochs=20)])
def test_built_ins_get_the_verdicts_of_their_own_predictions(model):
    graph = community_graph(12)
    verified = Verified(model).fit_nodes(graph, range(12))
    run = verified.certify_nodes(graph, range(12), budget={"delete": 2})
    variants = attacks(graph, lambda added, deleted: not added and len(deleted) <= 2)
    changed = (flipped(graph, np.array(d).reshape(-1, 2)) for _, d in variants)
    head, nodes = verified.model.for_nodes().by_itself(), np.arange(12)
    labels = np.array([head.rows(unperturbed(each), nodes)[0].argmax(axis=1) for each in changed])
    assert [c.certifies({"delete": 2}) for c in run] == (labels == labels[0]).all(axis=0).tolist()
    assert {c._proof.way for c in run} == {"bounds"}


class OneColumn(torch.nn.Module):
    def __init__(self, squashed):
        super().__init__()
        self.stack, self.squashed = Stack(("gcn", "mean")), squashed

    def forward(self, x, edge_index):
        score = self.stack(x, edge_index)[:, 0]
        return score.sigmoid() if self.squashed else score


@pytest.mark.parametrize(("squashed", "threshold"), [(False, 0.3), (True, 0.4)])
def test_one_column_is_held_to_its_threshold(squashed, threshold):
    graph, module = random_graph(np.random.default_rng(3), 12, 14), OneColumn(squashed).eval()
    variants = attacks(graph, lambda added, deleted: not added and len(deleted) <= 1)
    module.stack.layers[-1].lin_l.bias.data[0] -= logits_under(module.stack, graph, variants)[
        :, :, 0
    ].mean()
    scores = logits_under(module.stack, graph, variants)[:, :, 0]
    labels = (1 / (1 + np.exp(-scores)) if squashed else scores) > threshold
    run = Verified(models.PyG(module, threshold=threshold)).certify_nodes(
        graph, range(12), budget={"delete": 1}
    )
    assert [c.prediction for c in run] == labels[0].tolist()
    assert [c.certifies({"delete": 1}) for c in run] == (labels == labels[0]).all(axis=0).tolist()
    assert len({c.certifies({"delete": 1}) for c in run}) == 2


class Cancelling(torch.nn.Module):
    """In real numbers the first class leads by 1. In float32 that is lost beside two neighbours."""

    def __init__(self):
        super().__init__()
        self.conv = SAGEConv(2, 1, "sum", bias=False)
        self.conv.lin_l.weight.data[:] = torch.tensor([1.0, 0])
        self.conv.lin_r.weight.data[:] = torch.tensor([0.0, 1])
        self.head = torch.nn.Linear(1, 2)
        self.head.weight.data[:], self.head.bias.data[:] = (
            torch.tensor([[1.0], [0]]),
            torch.tensor([0, 0.5]),
        )

    def forward(self, x, edge_index):
        return self.head(self.conv(x, edge_index))


def test_a_break_that_only_rounding_makes_is_found():
    x = np.float32([[0, 0], [2**25, 0], [1, 0], [-(2**25), 0], [1, 0]])
    graph = Graph(5, [(1, 0), (2, 0), (3, 0), (4, 0)], directed=True, node_features=x)
    regions = [Region("last", pairs.listed([(4, 0)])), Region("other")]
    run = Verified(Cancelling(), regions).certify_nodes(graph, [0], budget={"last": 1})
    assert run[0].prediction == 0
    assert run[0].check({"last": 1}).flips == ((4, 0),)


class Normed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stack = Stack(("gcn", "gcn"))

    def forward(self, x, edge_index):
        return torch.nn.functional.layer_norm(self.stack(x, edge_index), [3])


def test_an_operation_without_a_bound_is_assumed_to_round_little_and_the_run_says_so():
    graph, verified = community_graph(12), Verified(Normed())
    local = verified.certify_nodes(graph, range(12), budget={"delete": 1})
    alone = verified.certify_nodes(graph, range(12), budget={"delete": 1}, batched=False)
    assert [c.certifies({"delete": 1}) for c in local] == [
        c.certifies({"delete": 1}) for c in alone
    ]
    assert "assuming" in repr(local[0]) and "assuming" not in repr(alone[0])
    assert (local[0]._proof.way, alone[0]._proof.way) == ("local enumeration", "enumeration")


@pytest.mark.parametrize("kinds", [("mean", "mean", "mean"), ("gat", "gat")])
def test_the_limit_and_the_time_leave_nodes_open_and_claim_nothing_false(kinds):
    graph, verified, budget = community_graph(), Verified(Stack(kinds)), {"delete": 3}
    full = verified.certify_nodes(graph, range(60), budget=budget)
    assert "assuming" not in repr(full[0])
    for options, obstacle in ({"limit": 30}, "limit"), ({"seconds": 1e-9}, "seconds"):
        short = verified.certify_nodes(graph, range(60), budget=budget, **options)
        assert {c._proof.obstacle for c in short} - {None} == {obstacle}
        assert all(
            a.radius("delete") <= b.radius("delete") for a, b in zip(short, full, strict=True)
        )
        assert max(c._proof.tried for c in short) <= options.get("limit", np.inf)


def findings(run):
    return [(c.prediction, c._proof.enumerated, c._proof.breaks, c._proof.tried) for c in run]


@pytest.mark.parametrize("kinds", [("gcn", "gcn"), ("gat", "max")])
def test_an_interrupted_run_keeps_its_nodes_and_resumes_to_the_same(kinds, tmp_path, monkeypatch):
    graph, verified, add = community_graph(), Verified(Stack(kinds)), Store.add
    whole = verified.certify_nodes(graph, range(60), budget=1, workers=1)

    def interrupting(store, index, certificate):
        add(store, index, certificate)
        if len(store.done) == 7:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "add", interrupting)
        verified.certify_nodes(graph, range(60), budget=1, out=tmp_path)
    assert len((tmp_path / "certificates.jsonl").read_text().splitlines()) == 7
    monkeypatch.setattr(node_searches, "_SECONDS", 0)
    resumed = verified.certify_nodes(graph, range(60), budget=1, out=tmp_path, workers=2)
    assert findings(resumed) == findings(load_run(tmp_path)) == findings(whole)
    audit = verify(tmp_path, data=graph, model=verified)
    assert audit and audit._counts["replayed"] == audit._counts["broken"] > 0


def test_a_cluster_finds_the_same(client):
    graph, verified = community_graph(), Verified(Stack(("mean", "gcn")))
    here = verified.certify_nodes(graph, range(60), budget={"delete": 3})
    there = verified.certify_nodes(graph, range(60), budget={"delete": 3}, executor=client)
    assert findings(here) == findings(there)


class Branched(torch.nn.Module):
    """The last layer reads the first and the third, and only the target has a second."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = (SAGEConv(4, 5) for _ in range(3))
        self.last, self.head = SAGEConv(5, 3), torch.nn.Linear(5, 3)

    def logits(self, x, edge_index):
        a, b, c = (
            each(x[:, :4], edge_index).relu() for each in (self.first, self.second, self.third)
        )
        return self.last(a + c, edge_index) + self.head(b) + x[:, 4:]

    def forward(self, x, edge_index):
        return self.logits(x, edge_index)


def test_no_proof_rests_on_memory_that_was_never_written(monkeypatch):
    graph, module = random_graph(np.random.default_rng(1), 12, 20), Branched().eval()
    variants = attacks(graph, lambda added, deleted: not added and len(deleted) <= 3)
    graph, logits = with_worst_margins(graph, logits_under(module, graph, variants), [-0.01, 1])
    verified, labels, empty = Verified(module), logits.argmax(axis=2), np.empty
    # The first run compiles, for which Numba needs the real function.
    verified.certify_nodes(graph, range(12), budget={"delete": 3})

    def spoilt(*args, **kwargs):
        found = empty(*args, **kwargs)
        if found.dtype == float:
            found.fill(np.nan)
        return found

    monkeypatch.setattr(np, "empty", spoilt)
    run = verified.certify_nodes(graph, range(12), budget={"delete": 3})
    expected = np.where((labels == labels[0]).all(axis=0), "proven", "broken")
    assert run.to_frame()["verdict"].tolist() == expected.tolist()


def test_many_additions_at_the_target_are_decided_as_a_sort_does():
    module, budget = Stack(("sum",)), {"add": 70}
    x = np.random.default_rng(0).standard_normal((200, 7)).astype(np.float32)
    messages = x[1:, :4] @ module.layers[0].lin_l.weight.detach().numpy().T
    harm = np.sort(messages[:, :1] - messages[:, 1:], axis=0)[:70].clip(max=0).sum(axis=0)
    x[0, 4:] = 0
    scores = module(torch.tensor(x), torch.empty(2, 0, dtype=torch.long))[0].detach().numpy()
    x[0, 5:] = scores[0] - scores[1:] + harm - 0.1
    run = Verified(module).certify_nodes(Graph(200, [], node_features=x), [0], budget=budget)
    assert run[0].certifies(budget)
