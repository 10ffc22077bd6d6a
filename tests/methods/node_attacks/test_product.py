import json

import numpy as np
import pytest

import graphcert
from graphcert import (
    FeatureRegion,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    models,
    plots,
)
from graphcert._graphs.graph import Graph
from graphcert._results.floor import edge_blind_at
from tests.builders import communities, random_graph, write_tu
from tests.methods.node_attacks.world import Tiny, as_model

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

THEM = NodeRegion("them", {"trusted": False}, drop=0.75, labels=["C", "N"])
GRAPHS = [random_graph(20, (0.05, 0.8)[i % 2], seed=i, y=i % 2) for i in range(30)]
ATOMS = '[[region]]\nname = "atoms"\nkind = "nodes"\nlabels = [0, 1, 2]\n'


def test_regions_of_nodes_survive_a_file(tmp_path):
    noise = Noise([THEM, Region("all", flip=0.1), FeatureRegion(delete=0.5), NodeRegion("rest")])
    noise.save(tmp_path / "noise.toml")
    assert Noise.load(tmp_path / "noise.toml") == noise
    for text, words in [
        ('name = "a"\ndrop = 0.5', 'kind = "nodes"'),
        ('kind = "nodes"\nname = "a"\nflip = 0.5', "no 'flip'"),
    ]:
        (tmp_path / "bad.toml").write_text(f"[[region]]\n{text}\n")
        with pytest.raises(graphcert.GraphCertError, match=words):
            Noise.load(tmp_path / "bad.toml")


def has_nitrogen(labels, edges, ids):
    return int("N" in labels)


CARBONS = Tiny.random(6, 0, trusted=2).graph().replace(node_labels=["C"] * 5 + ["N"], y=0)


@pytest.mark.slow
@pytest.mark.parametrize("key", ["them", "them.add", "them.label"])
@pytest.mark.parametrize("proof", ["verification", "partition", "smoothing"])
def test_attacks_on_nodes_are_found_confirmed_and_never_inside_a_certificate(key, proof, tmp_path):
    model = as_model(lambda labels, *_: int(labels.count("N") > (proof == "verification")))
    victim = {
        "verification": Verified(model, [THEM], classes=[0, 1]),
        "partition": Partitioned(model, [THEM], by="nodes", parts=3, classes=[0, 1]),
        "smoothing": Smoothed(model, Noise([THEM]), classes=[0, 1]),
    }[proof]
    options = {
        "verification": {"budget": {"them.delete": 1}},
        "smoothing": {"samples": 1_000, "seed": 0},
    }
    run = victim.certify(CARBONS, out=tmp_path, **options.get(proof, {}))
    attack = {"budget": {key: 3, "any": 1}, "run": run, "samples": 1_500, "queries": 48}
    (finding,) = graphcert.attack(victim, CARBONS, **attack)
    assert (finding.status, finding.answer, finding.violation) == ("broken", 1, False)
    assert {edit.kind for edit in finding.edits} == {key.partition(".")[2] or "change"}
    assert finding.counterexample.node_attrs["trusted"].sum() == 2
    sure = {"samples": 3_000, "seed": 0} if proof == "smoothing" else {}
    assert victim.predict(finding.counterexample, **sure) == [1]
    assert graphcert.attack(victim, CARBONS, **attack)[0].counterexample == finding.counterexample
    marks = {"added": finding.added, "deleted": finding.deleted, "edits": finding.edits}
    legend = plots.graph(CARBONS, **marks).get_legend().get_texts()
    assert {text.get_text() for text in legend} & {"added node", "swapped", "changed"}


def test_an_attack_calls_a_graph_robust_only_after_all_swaps():
    model, regions = as_model(lambda labels, *_: int(labels.count("N") > 2)), Noise([THEM])
    statuses = [
        graphcert.attack(model, CARBONS, budget, noise=regions, classes=[0, 1], queries=50)[
            0
        ].status
        for budget in ({"them.label": 1}, {"them.label": 2}, {"them.add": 1})
    ]
    assert statuses == ["robust", "broken", "not found"]


@pytest.mark.parametrize("proof", ["model", "partition", "smoothing"])
def test_added_nodes_turn_a_target(proof):
    graph, nodes = communities(45, node_ids=range(45)), NodeRegion("nodes", drop=0.3)
    model = models.SGC().fit_nodes(graph, np.arange(24))
    victim, options = {
        "model": (model, {"noise": Noise([nodes])}),
        "partition": (Partitioned(model, [nodes], by="nodes", parts=3), {}),
        "smoothing": (Smoothed(model, Noise([nodes])), {"samples": 1_000}),
    }[proof]
    budget = {"nodes.add": 12, "nodes.delete": 6}
    (finding,) = graphcert.attack(victim, graph, budget, nodes=[40], queries=200, seed=0, **options)
    changed, asked = finding.counterexample, Verified(model) if proof == "model" else victim
    assert (
        asked.predict_nodes(changed, changed.node_ids == 40)
        == [finding.answer]
        != [finding.prediction]
    )


@pytest.mark.slow
def test_the_floor_of_a_partition_is_the_edge_blind_model_under_that_partition():
    graphs = [Graph(20, g.edges, y=g.y, node_labels=[g.y] * 20, node_ids=range(20)) for g in GRAPHS]
    regions = [NodeRegion("nodes")]
    own = Partitioned(models.EdgeBlind(), regions, parts=5, by="nodes").fit(graphs[:20])
    run = own.certify(graphs[20:], baselines=graphs[:20])
    assert run.certified_accuracy({"nodes.add": 1}) == 1 > run.certified_accuracy({"nodes.add": 3})
    for added in (1, 3):
        budget = {"nodes.add": added}
        floor = edge_blind_at(run.baselines, run._method.threat, budget)
        assert floor == run.certified_accuracy(budget)


def test_the_floor_of_nodes_reads_the_target_alone():
    graph, noise = communities(60), Noise([NodeRegion("nodes", drop=0.8)])
    smoothed = Smoothed(models.SGC().fit_nodes(graph, np.arange(30), noise=noise), noise)
    run = smoothed.certify_nodes(graph, np.arange(30, 60), samples=300, baselines=np.arange(30))
    assert (
        run.baselines["majority"]
        < run.baselines["edge_blind at nodes.add=1"]
        <= run.baselines["edge_blind"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("budget", "method"), [({"n.add": 1}, "partition"), ({"n.label": 1}, "verification")]
)
def test_defend_takes_budgets_on_nodes(budget, method, tmp_path):
    graphs = [g.replace(node_ids=range(g.num_nodes)) for g in GRAPHS]
    defence = graphcert.defend(
        graphs[:10],
        budget=budget,
        regions=[NodeRegion("n", labels=[0, 1])],
        model=models.WL(rounds=1),
    )
    table = defence.candidates
    assert table.name[0] == "the majority class, the floor"
    assert table.certified_accuracy[0] == 0.5
    assert {method, "smoothing"} <= set(table.method[table.graphs > 0])
    defence.save(tmp_path / "defence")
    run = graphcert.load_defence(tmp_path / "defence").certify(graphs[20:])
    assert run.certified_accuracy(budget) >= 0.5


@pytest.mark.slow
def test_the_command_line_smooths_by_dropping_nodes(cli, tmp_path):
    write_tu(tmp_path / "TOY", GRAPHS)
    noise, out = ["--noise", "nodes.drop=0.8"], tmp_path / "run"
    assert "0.625" in cli("plan", *noise, "--budget", "nodes.add=1").out
    assert "region nodes: drop=0.9" in cli("plan", *noise, "--budget", "nodes.add=6").out
    assert "expected dropped" in cli("inspect", tmp_path / "TOY", *noise).out
    done = cli("certify", tmp_path / "TOY", *noise, "--samples", 500, "--seed", 0, "--out", out)
    assert "edge-blind model at nodes.add=1" in done.out
    assert cli("verify", out).status == 0
    found = cli(
        "attack",
        tmp_path / "TOY",
        "--run",
        out,
        "--budget",
        "nodes.add=9",
        "--queries",
        27,
        "--samples",
        500,
    )
    assert "add a node" in found.out
    assert "added node" in (out / "report.html").read_text()


@pytest.mark.slow
def test_the_command_line_verifies_swaps_and_notices_a_forged_one(cli, tmp_path):
    graphs = [g.replace(y=int(g.node_labels[:5].sum() > 4)) for g in GRAPHS]
    write_tu(tmp_path / "TOY", graphs)
    (regions := tmp_path / "atoms.toml").write_text(ATOMS)
    options = ["--method", "verification", "--regions", regions, "--budget", "atoms.label=2"]
    done = cli("certify", tmp_path / "TOY", *options, "--seed", 0, "--out", tmp_path / "run")
    assert "swap node" in done.out
    assert "swapped labels" in (tmp_path / "run/report.html").read_text()
    assert cli("verify", tmp_path / "run").status == 0

    path = tmp_path / "run/certificates.jsonl"
    lines = list(map(json.loads, path.read_text().splitlines()))
    next(line for line in lines if line["breaks"])["breaks"][0]["edits"][0]["label"] = 7
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert "may not be swapped" in str(cli("verify", tmp_path / "run"))
