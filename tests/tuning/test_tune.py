import json
import math

import numpy as np
import pytest
from matplotlib.figure import Figure

from experiments import choosing
from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Region,
    Smoothed,
    datasets,
    load,
    models,
    pairs,
    tune,
)
from graphcert._tuning import validation
from graphcert._tuning.proposals import propose
from tests.builders import all_pairs, sparse_or_dense, write_tu

QUICK = {"samples": 300, "workers": 1}
PARTS = [Region("signal", pairs.within(label=1)), Region("clutter")]


def planted(count=60, *, directed=False, **options):
    """Four nodes of label 1 are a clique in class 1 and apart in class 0. The rest is clutter."""
    graphs = []
    for i in range(count):
        random = np.random.default_rng(i)
        labels = random.permutation([1] * 4 + [0] * (7 + i % 3))
        chance = {0: 0.5, 1: 0.1, 2: i % 2}
        candidates = all_pairs(len(labels), directed)
        edges = [(u, v) for u, v in candidates if random.random() < chance[labels[u] + labels[v]]]
        graphs.append(
            Graph(len(labels), edges, node_labels=labels, y=i % 2, directed=directed, **options)
        )
    return Dataset(graphs)


def signal_edges(samples):
    ones = samples.nodes["label"] == 1
    return samples.dense()[:, ones][:, :, ones].sum(axis=(1, 2)) / 2


def fixed(samples):
    return (signal_edges(samples) > 3).astype(int)


def noisy_pairs(rule, graph):
    return Noise([Region("r", rule, add=1)]).sample(graph.replace(edges=[]), 1).dense()[0]


@pytest.mark.parametrize("directed", [False, True])
def test_proposals_leave_out_the_pairs_that_tell_the_class(directed):
    graphs = planted(directed=directed)
    for noise in propose(graphs, 0.5):
        held, ones = noisy_pairs(noise.regions[0].pairs, graphs[0]), graphs[0].node_labels == 1
        assert not noise.anchored
        assert np.array_equal(held, held.T)
        assert not held[ones][:, ones].any()
        inside = sum(noisy_pairs(noise.regions[0].pairs, g)[*g.edges.T].sum() for g in graphs)
        assert inside >= 0.5 * sum(g.num_edges for g in graphs)


def test_proposals_use_positions_where_graphs_share_their_nodes():
    graphs = datasets.motifs(train=200, validation=0, test=0).train
    held = noisy_pairs(propose(graphs, 0.4)[0].regions[0].pairs, graphs[0])
    assert held[10:, 10:].sum() == 90
    assert not held[:7].any()


def test_without_node_data_one_region_holds_all_pairs():
    graphs = Dataset(graph.replace(node_labels=None) for graph in sparse_or_dense())
    with pytest.warns(GraphCertWarning, match="holds all pairs"):
        assert propose(graphs, 0.5) == [Noise([Region("robust")])]


@pytest.mark.slow
def test_proposed_regions_certify_unseen_graphs_and_are_saved(tmp_path):
    train, test = planted().split()
    model = models.WL(rounds=1)
    tuned = tune(train, model, **QUICK)
    assert model.classes is None
    assert tuned.smoothed.certify(test, **QUICK).certified_accuracy({"robust": math.inf}) == 1
    assert f"holds {tuned.edge_shares['robust']:.0%} of the edges" in str(tuned)
    assert "any number of flips" in str(tuned)
    assert "12 validation graphs" in str(tuned)
    ax = tuned.plot(ax=Figure().subplots())
    assert ax.collections[1].get_offsets()[0, 0] == tuned.validation_score
    assert ax.lines[1].get_xdata()[0] == max(tuned._baselines.values())

    tuned.save(tmp_path / "new")
    loaded = Smoothed.load(tmp_path / "new/model.safetensors")
    assert loaded.noise == Noise.load(tmp_path / "new/noise.toml") == tuned.noise
    assert loaded.model.rounds == 1
    assert (tmp_path / "new/tuning.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_it_finds_better_noise_than_the_paper():
    task = datasets.motifs(train=80, validation=0, test=20)
    budget = {"motif": 5, "random": 45}
    tuned = tune(task.train, models.VertexHistogram(), regions=task.noise(), budget=budget)
    assert tuned.trials[0][:2] == (task.noise(), "unreachable")
    assert tuned.smoothed.certify(task.test, seed=0).certified_accuracy(budget) >= 0.95


@pytest.mark.slow
def test_unreachable_candidates_draw_nothing_and_poor_ones_stop_early(monkeypatch):
    monkeypatch.setattr(validation, "_FIRST_STAGE", 12)
    certify, certified = Smoothed._certify, {}

    def counting(self, task, graphs, **options):
        certified[self.noise] = certified.get(self.noise, 0) + len(graphs)
        return certify(self, task, graphs, **options)

    monkeypatch.setattr(Smoothed, "_certify", counting)
    graphs = [*planted(29), planted(1)[0].replace(y=1)]  # No noise is perfect.
    good = [Region("signal", pairs.within(label=1), flip=0.1), Region("clutter")]
    tuned = tune(graphs, fixed, regions=good, budget={"signal": 1}, trials=10, samples=2_000)
    sizes = {"unreachable": {0}, "dropped": {12, 24}, "complete": {30}}
    assert {trial.state for trial in tuned.trials} == sizes.keys()
    assert all(certified.get(t.noise, 0) in sizes[t.state] for t in tuned.trials)
    assert len(certified) == 10
    assert tuned.validation_score == pytest.approx(29 / 30)
    assert tuned.model.function is fixed


@pytest.mark.parametrize("goal", ["area", "score"])
def test_goals_are_what_a_run_gives(goal):
    graphs, budget = planted(8), {"signal": 2, "clutter": 2}
    options = {"regions": PARTS, "budget": budget, "goal": goal, "flip_only": True, "trials": 4}
    tuned = tune(graphs, fixed, **options, samples=2_000)
    assert all(r.flip is not None for trial in tuned.trials for r in trial.noise.regions)
    run = tuned.smoothed.certify(graphs, samples=2_000, seed=1)
    table = np.array(
        [[run.certified_accuracy({"signal": a, "clutter": b}) for b in range(3)] for a in range(3)]
    )
    expected = (table > 0.5).sum() if goal == "score" else table.diagonal()[1:].mean()
    assert tuned.validation_score == pytest.approx(expected, abs=0.13)
    again = tune(graphs, fixed, **options, samples=2_000)
    assert [t[:2] for t in again.trials] == [t[:2] for t in tuned.trials]


def test_a_network_is_trained_with_its_settings_for_each_candidate():
    tuned = tune(planted(20), models.GCN(hidden=4, epochs=2), trials=2, **QUICK)
    assert (tuned.model.hidden, tuned.model.noise) == (4, tuned.noise)


def test_a_time_limit_lets_one_candidate_finish():
    tuned = tune(planted(8), fixed, regions=PARTS, budget=1, seconds=1e-6, **QUICK)
    assert [trial.state for trial in tuned.trials] == ["complete"]
    assert "ignores the edges" in str(tuned)


def test_a_model_that_reads_edge_features_gets_no_added_edges():
    def reader(samples):
        assert samples.edge_features is not None
        return fixed(samples)

    graphs = [g.replace(edge_features=np.ones(g.num_edges)) for g in planted(8)]
    tuned = tune(graphs, reader, regions=PARTS, budget={"signal": 1}, trials=4, **QUICK)
    assert "refused" in {trial.state for trial in tuned.trials}
    assert not any(region.add for region in tuned.noise.regions)


def test_anchored_graphs_slivers_and_function_rules_are_told(tmp_path):
    regions = [Region("tiny", pairs.where(lambda nodes, u, v: v == 1))]
    graphs = planted(8, anchored=True)
    tuned = tune(graphs, fixed, regions=regions, budget={"tiny": 1}, trials=1, **QUICK)
    assert all(words in str(tuned) for words in ("anchored", "almost no edges", "No region takes"))
    Noise.uniform().save(tmp_path / "noise.toml")
    with pytest.warns(GraphCertWarning, match="Python function"):
        tuned.save(tmp_path)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["tuning.png", "tuning.txt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "speed"}, "no goal"),
        ({"budget": {"robost": 1}}, "Did you mean 'robust'"),
        ({"budget": 0}, "no flips"),
        ({"regions": PARTS}, "signal=3"),
        ({"budget": math.inf, "goal": "area"}, "finite"),
        ({"budget": 10**6, "goal": "score"}, "Lower the budget"),
        ({"seconds": -1}, "seconds"),
        ({"trials": 0}, "trials"),
        ({"cover": 1.5}, "cover"),
        ({"validation": []}, "label"),
        ({"regions": PARTS[:1], "budget": 1}, "takes the rest"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(GraphCertError, match=message):
        tune(planted(8), fixed, **options)


@pytest.mark.slow
def test_the_command_holds_out_graphs_and_keeps_earlier_results(cli, tmp_path, monkeypatch):
    pytest.importorskip("optuna")
    folder, out = write_tu(tmp_path / "TOY", planted()), tmp_path / "out"
    certify, seen = Smoothed._certify, []
    monkeypatch.setattr(
        Smoothed, "_certify", lambda s, t, g, **k: seen.append(set(g)) or certify(s, t, g, **k)
    )
    command = ("tune", folder, "--out", out, "--samples", 300, "--seed", 3)
    document = json.loads(cli(*command, "--json").out)
    assert document["test"]["certified_accuracy"] == {"robust=5": 1}
    assert seen[-1] == set(load(folder).split(seed=3)[1])
    assert not seen[-1] & set().union(*seen[:-1])
    assert (
        Smoothed.load(out / "model.safetensors").model.count_training_graphs(Dataset(seen[-1])) == 0
    )

    again = cli(*command)
    assert (again.status, "already holds" in again.err) == (2, True)
    uniform = ("--regions", "uniform", "--budget", "1", "--trials", 1, "--test", 0)
    saved = cli("tune", folder, "--out", out / "b", "--model", out / "model.safetensors", *uniform)
    assert (saved.status, "Region all (all pairs)" in saved.out) == (0, True)


def test_the_guides_figures_can_be_repeated(data, capsys, tmp_path):
    arguments = ["--data", str(data), "--small", "--cache", str(tmp_path)]
    choosing.main(arguments)
    tables = capsys.readouterr().out
    assert tables.count("| MUTAG | structure-aware | 0.") == 2
    choosing.main(arguments)
    assert capsys.readouterr().out == tables
