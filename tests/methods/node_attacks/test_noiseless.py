import numpy as np
import pytest

import graphcert
from graphcert import Graph, NodeRegion, Partitioned, Region, Verified, models, pairs
from graphcert._threats.nodes.edits import edited
from graphcert._threats.nodes.moves import Moves
from tests.builders import random_graph, sparse_or_dense
from tests.methods.node_attacks.world import CHEATS, Tiny, as_model, attacks

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

THEM = NodeRegion("them", {"trusted": False}, labels=["C", "N"])
ATOMS = NodeRegion("atoms", labels=[0, 1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("cheat", CHEATS)
@pytest.mark.parametrize(("n", "parts"), [(4, 7), (6, 11)])
def test_no_attack_within_a_partitions_certificate_changes_the_answer(cheat, n, parts):
    tiny = Tiny.random(n, n, trusted=n - 2)
    vote = Partitioned(as_model(CHEATS[cheat]), [THEM], parts=parts, by="nodes", classes=[1, 0])
    (certificate,) = vote.certify(tiny.graph())
    budgets = [{"them": 1}, {"them.add": 1}, {"them.delete": 2}, {"them.label": 1, "any": 1}]
    for budget in filter(certificate.certifies, budgets):
        graphs = [each.graph() for each in attacks(tiny, budget, new_ids=range(8 - n))]
        assert set(vote.predict(graphs)) == {certificate.prediction}
    assert certificate.certifies({"them": 1}) or certificate.votes[1] < parts / 2 + 1


def test_each_attacked_node_costs_one_vote_and_an_erased_one_none():
    graph = Graph(
        60, [], node_ids=range(60), node_labels=["C"] * 60, node_attrs={"new": np.arange(60) > 49}
    )
    regions = [NodeRegion("new", {"new": True}, drop=1), NodeRegion("old")]
    vote = Partitioned(
        lambda s: [int(s.nodes["new"].any())] * len(s), regions, parts=7, by="nodes", classes=[0, 1]
    )
    (certificate,) = vote.certify(graph)
    assert certificate.votes == {0: 7}
    assert [certificate.radius(key) for key in ("old", "old.add", "old.delete", "any")] == [3] * 4
    assert certificate.certifies({"new": 10, "new.add": float("inf"), "old": 3})
    assert not certificate.certifies({"old": 2, "any": 1, "old.add": 1})


@pytest.mark.slow
def test_a_targets_parts_survive_every_attack_on_the_other_nodes():
    def model(samples):
        return (samples.dense().sum(axis=2) + samples.num_nodes < 4).astype(int)

    tiny = Tiny.random(4, 2)
    vote = Partitioned(model, [THEM], parts=5, by="nodes", classes=[0, 1])
    (certificate,) = vote.certify_nodes(tiny.graph(), [2])
    for budget in [{"them": 1}, {"them.add": 1}, {"them.delete": 1}]:
        assert certificate.certifies(budget)
        for each in attacks(tiny, budget, spared=[12]):
            graph = each.graph()
            assert vote.predict_nodes(graph, graph.node_ids == 12) == [certificate.prediction]


BUDGETS = [
    {"them.label": 1},
    {"them.label": 2},
    {"them.delete": 1},
    {"them.delete": 2, "them.label": 1},
    {"them.label": 1, "any": 1},
    {"them.delete": 1, "any": 1},
]


@pytest.mark.parametrize("budget", BUDGETS, ids=str)
def test_enumeration_meets_every_variant_and_no_other(budget):
    """A model that gives way on one graph alone is broken if and only if that is within reach."""
    tiny, seen = Tiny.random(5, 1, trusted=1), set()
    graph = tiny.graph()
    graph = graph.replace(node_attrs={**graph.node_attrs, "who": graph.node_ids})

    def record(labels, edges, ids):
        seen.add((labels, edges, ids))
        return 0

    verified = Verified(as_model(record, "who"), [THEM], classes=[0, 1])
    verified.certify(graph, budget={"them.label": 0}, workers=1)
    probes = set(seen)
    assert verified.certify(graph, budget=budget, workers=1)[0].certifies(budget)
    wanted = {
        (tuple(n.label for n in a.nodes), tuple(a.pairs()), tuple(n.id for n in a.nodes))
        for a in attacks(tiny, budget)
    }
    assert seen | wanted == seen == wanted | probes
    for weak in sorted(wanted - probes)[::23]:
        verified = Verified(
            as_model(lambda *each, weak=weak: int(each == weak), "who"), [THEM], classes=[0, 1]
        )
        check = verified.certify(graph, budget=budget)[0].check(budget)
        assert check.verdict == "broken"
        assert verified.predict(check.counterexample) == [1]


@pytest.mark.slow
@pytest.mark.parametrize("cheat", CHEATS)
@pytest.mark.parametrize("ids", [False, True])
def test_verdicts_are_those_of_trying_every_attack(cheat, ids):
    tiny, verified = (
        Tiny.random(6, 4, trusted=2),
        Verified(as_model(CHEATS[cheat]), [THEM], classes=[0, 1]),
    )
    for budget in BUDGETS:
        (certificate,) = verified.certify(tiny.graph(ids), budget=budget)
        answers = set(verified.predict([each.graph(ids) for each in attacks(tiny, budget)]))
        assert certificate.check(budget).verdict == ("proven" if len(answers) == 1 else "broken")
        assert not certificate.certifies({"them": 1})
        assert not certificate.certifies({"them.add": 1})


def test_a_model_that_fails_without_nodes_leaves_their_removal_open():
    verified = Verified(as_model(lambda *_: 0), [THEM], classes=[0, 1])
    (certificate,) = verified.certify(Tiny.random(2, 0).graph(), budget={"them.delete": 2})
    assert certificate.certifies({"them.delete": 1})
    assert "without any" in certificate.check({"them.delete": 2}).reason


@pytest.fixture(scope="module")
def trained():
    graphs = sparse_or_dense(30)
    return {
        "swaps": models.WL().fit(
            graphs, budget={"atoms.label": 1, "atoms.delete": 1}, regions=[ATOMS]
        ),
        "flips": models.WL().fit(graphs, budget=1),
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["swaps", "flips"])
@pytest.mark.parametrize("directed", [False, True])
def test_incremental_scores_equal_those_of_the_edited_graph(trained, name, directed):
    model, graph = trained[name], random_graph(7, 0.3, seed=5, directed=directed)
    graph, threat = graph.replace(edges=[*graph.edges, (1, 1)]), graphcert.Noise([ATOMS])._threat
    moves = Moves.of(threat, graph, threat.reach("atoms.label+atoms.delete"))
    rows = moves.possible(np.random.default_rng(0).integers(len(moves.nodes), size=(80, 3)))
    none = graphcert.Noise.uniform()
    full = [model(none.sample(edited(graph, moves.edits(row)), 1))[0] for row in rows]
    assert model._head.reads_edges
    assert np.array_equal(model.shortcuts(graph).scores_after_moves(moves, rows), full)


@pytest.mark.slow
def test_a_proof_about_flips_says_nothing_of_nodes(trained):
    floor = trained["flips"]._head.floor
    (certificate,) = Verified(floor, [ATOMS]).certify(random_graph(6), budget=1)
    assert certificate.certifies(50)
    assert not any(certificate.certifies({key: 1}) for key in ("atoms", "atoms.add", "atoms.label"))


def test_the_edge_blind_model_is_broken_by_swaps_as_trying_them_all_shows():
    graphs = [random_graph(6, seed=i) for i in range(40)]
    graphs = [g.replace(y=int((g.node_labels == 0).sum() > 2)) for g in graphs]
    model, budget = models.EdgeBlind().fit(graphs), {"atoms.label": 1, "any": 1}
    run = Verified(model, [ATOMS]).certify(graphs[:12], budget=budget)
    for graph, certificate in zip(graphs, run, strict=False):
        swaps = [
            np.where(np.arange(6) == i, k, graph.node_labels) for i in range(6) for k in range(3)
        ]
        answers = set(model.predict([graph.replace(node_labels=each) for each in swaps]))
        assert certificate.certifies(budget) == (len(answers) == 1)
    assert 0 < run.certified_accuracy(budget) < run.accuracy


def test_training_against_swaps_is_what_proves_them(tmp_path):
    """The labels tell the class at one node, and the edges tell it everywhere."""
    graphs = [
        random_graph(8, (0.1, 0.9)[i % 2], seed=i, y=i % 2).replace(node_labels=[i % 2] + [2] * 7)
        for i in range(80)
    ]
    atoms, budget = [NodeRegion("atoms", labels=[0, 1])], {"atoms.label": 1}
    models.WL(rounds=1).fit(graphs[:60], budget=budget, regions=atoms).save(tmp_path / "wl")
    verified = Verified(models.load(tmp_path / "wl"), atoms)
    run = verified.certify(graphs[60:], budget=budget, baselines=graphs[:60])
    assert run.certified_accuracy(budget) >= 0.9
    assert run.baselines == {"majority": 0.5, "edge_blind": 1, "edge_blind at atoms.label=1": 0}
    assert "below the floor" not in str(run)


def test_a_one_hot_x_follows_the_label_that_it_codes():
    data = Graph(3, [(0, 1)], node_features=np.eye(3)[[0, 0, 1]]).to_pyg()
    verified = Verified(
        lambda s: [int(s.nodes.features[:, 2].any())] * len(s), [ATOMS], classes=[0, 1]
    )
    check = verified.certify(data, budget={"atoms.label": 1})[0].check({"atoms.label": 1})
    assert [(edit.kind, edit.label) for edit in check.edits] == [("label", 2)]
    assert verified.predict(check.counterexample.to_pyg()) == [1]


def test_swaps_go_with_anchored_regions_and_keep_their_labels_beside_an_anchor():
    graph = Tiny.random(5, 0).graph().replace(node_labels=["C"] * 5)
    regions = [Region("rings", pairs.ring_edges()), NodeRegion("atoms", labels=["C", "Cl"])]
    verified = Verified(as_model(lambda x, *_: int("Cl" in x)), regions, classes=[0, 1])
    budget = {"rings": 1, "atoms.label": 1}
    check = verified.certify(graph, budget=budget)[0].check(budget)
    assert verified.predict([graph, check.counterexample], anchors=graph) == [0, 1]
