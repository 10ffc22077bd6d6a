"""`evaluate`, against the loop that a user would write, and against the command."""

import json
import logging
import shutil

import numpy as np
import pytest

from graphcert import (
    Dataset,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Smoothed,
    Verified,
    evaluate,
    load,
    load_defence,
    load_run,
    models,
    table,
)
from graphcert._methods.defence import Defence
from graphcert._results.settings import DataSplit
from tests.builders import communities, sparse_or_dense, write_tu
from tests.runs import contents, edit_header, lines, write_lines
from tests.skewed import small_forests  # noqa: F401

GRAPHS = Dataset(g.replace(name=f"g{i}") for i, g in enumerate(sparse_or_dense(24, labels=(0, 1))))
NOISE = Noise.uniform(delete=0.3)
PROOFS = {
    "smoothing": (lambda model: Smoothed(model, NOISE), {"samples": 200}),
    "verification": (Verified, {}),
    "partition": (lambda model: Partitioned(model, parts=3), {}),
}
each_proof = pytest.mark.parametrize("proof", PROOFS)


@pytest.fixture(autouse=True)
def no_report_of_each_run(monkeypatch):
    monkeypatch.setattr("graphcert._report.derived.write_derived", lambda *_: None)


def evaluated(proof="partition", model=None, data=GRAPHS, **given):
    wrap, options = PROOFS[proof]
    options = {"seed": 0, "workers": 1, **options, **given}
    return evaluate(wrap(model or models.VertexHistogram()), data, **options)


def answers(runs):
    return [[(c.name, c.prediction, c.certifies({"delete": 1})) for c in run] for run in runs]


def has_many_edges(samples):
    return (np.diff(samples.offsets) > 12).astype(int)


@each_proof
def test_it_gives_what_a_loop_over_the_folds_does(proof):
    (wrap, options), model, budget = PROOFS[proof], models.WL(rounds=1), {"delete": 1}
    found = evaluated(proof, model, folds=2, budget=budget, balanced=True)
    assert model.classes is None

    own = {"smoothing": {**options, "seed": 0}, "verification": {"budget": budget}}.get(proof, {})
    runs = [
        wrap(models.WL(rounds=1))
        .fit(train, budget=budget, balanced=True, seed=0)
        .certify(test, baselines=train, **own)
        for train, test in GRAPHS.folds(2, seed=0)
    ]
    assert answers(found.runs) == answers(runs)
    assert [run.baselines for run in found.runs] == [run.baselines for run in runs]
    mean = np.mean([run.certified_accuracy(budget) for run in runs])
    assert found.certified_accuracy(budget) == pytest.approx(mean)
    assert f"{mean:.3f}" in table(found, budgets=[budget])


@pytest.mark.slow
@each_proof
def test_it_finds_the_task_in_the_model_or_the_data(proof):
    sized = [graph.replace(y=graph.num_edges / 2) for graph in GRAPHS]
    model, budget = models.WL(rounds=1), {"delete": 1}
    values = evaluated(proof, model, sized, task="value", budget=budget)
    assert (model.task, values.certified_error(budget) >= 0) == ("class", True)

    several = [g.replace(y=None, targets={"odd": g.num_edges % 2, "dense": g.y}) for g in GRAPHS]
    tasks = evaluated(proof, model, several, folds=2, budget=budget, threshold=0.25)
    assert (list(tasks.targets), len(tasks.runs)) == (["odd", "dense"], 4)

    nodes = evaluated(proof, models.SGC(), communities(30), per_class=3, first=4, budget=budget)
    (run,) = nodes.runs
    assert (len(run), run.settings.split, bool(run.baselines)) == (4, DataSplit(per_class=3), True)


def test_it_resumes_with_its_seed_and_trains_no_model_twice(tmp_path, caplog):
    caplog.set_level(logging.INFO, "graphcert")
    whole = evaluated(folds=3, seed=None, out=tmp_path, balanced=True)
    assert caplog.text.count("Training") == 3
    assert (tmp_path / "report.html").exists()
    stored = load_run(tmp_path / "fold-2").settings
    assert (stored.split, stored.balanced, stored.command) == (DataSplit(3, 2), True, None)

    shutil.rmtree(tmp_path / "fold-1")
    write_lines(tmp_path / "fold-2", lines(tmp_path / "fold-2")[:3])
    for other, named in [
        ({"balanced": False}, "balanced="),
        ({"model": models.EdgeBlind()}, "the model"),
        ({"proof": "verification"}, "the method"),
        ({"first": 2}, "the number of graphs"),
        ({"folds": 2}, "folds="),
        ({"data": GRAPHS[1:]}, "the data"),
    ]:
        with pytest.raises(GraphCertError, match=f"These differ.*{named}"):
            evaluated(**{"folds": 3, "seed": None, "out": tmp_path, "balanced": True, **other})
    with pytest.raises(GraphCertError, match="Give folds=3"):
        evaluated(out=tmp_path)
    assert not (tmp_path / "fold-1").exists()
    again = evaluated(folds=3, seed=None, out=tmp_path, balanced=True)
    assert (answers(again.runs), caplog.text.count("Training")) == (answers(whole.runs), 4)


def test_it_says_when_a_trained_model_may_meet_its_training_graphs(caplog):
    caplog.set_level(logging.INFO, "graphcert")
    with pytest.raises(GraphCertError, match="positions below 24"):
        Dataset(GRAPHS, splits={"train": GRAPHS[:16]})
    held_out = Dataset(GRAPHS, splits={"train": range(16), "test": range(16, 24)})
    assert evaluated(model=has_many_edges, data=held_out, split="test").baselines
    assert "comes trained" not in caplog.text
    assert not evaluated(model=has_many_edges).baselines
    assert "so every graph is certified, and there is no floor" in caplog.text


def test_folds_that_changed_places_are_refused(tmp_path):
    evaluated(folds=2, out=tmp_path)
    for old, new in (("fold-1", "aside"), ("fold-2", "fold-1"), ("aside", "fold-2")):
        (tmp_path / old).rename(tmp_path / new)
    with pytest.raises(GraphCertError, match="fold-1 was made as fold 2"):
        table(tmp_path)


def test_a_start_that_failed_binds_nobody(tmp_path):
    with pytest.raises(GraphCertError, match=r"In fold 1.*two classes"):
        evaluated(data=[graph.replace(y=0) for graph in GRAPHS], folds=2, out=tmp_path)
    evaluated(out=tmp_path)
    assert (len(load_run(tmp_path)), (tmp_path / "folds.json").exists()) == (5, False)


def test_the_command_resumes_it_and_attacks_its_split(cli, tmp_path):
    data, out = write_tu(tmp_path / "TOY", GRAPHS), tmp_path / "out"
    found = evaluated(data=load(data), folds=2, seed=5, out=out)
    before = contents(out / "fold-2")
    words = ("--model=VertexHistogram", "--method=partition", "--parts=3", "--folds=2", "--json")
    status, text, err = cli("certify", data, *words, "--budget=1", "--out", out)
    assert (status, "Training" in err, contents(out / "fold-2")) == (0, False, before)
    mean = json.loads(text)["figures"]["accuracy"]["any=1"]["value"]["mean"]
    assert mean == pytest.approx(found.certified_accuracy(1))
    attack = cli("attack", data, "--run", out / "fold-2", "--queries=2", "--limit=1")
    assert (attack.status, "on 12 graphs" in attack.err) == (0, True), attack.err


def test_an_older_run_has_its_split_in_its_command(tmp_path):
    evaluated(out=tmp_path)
    command = "graphcert certify 'my data' --groups 'a site' --folds 5 --balanced --seed 0"
    edit_header(tmp_path, command=command)
    assert load_run(tmp_path).settings.split == DataSplit()
    header = json.loads((tmp_path / "run.json").read_text())
    del header["split"], header["balanced"]
    (tmp_path / "run.json").write_text(json.dumps(header))
    settings = load_run(tmp_path).settings
    assert (settings.split, settings.balanced) == (DataSplit(folds=5, groups="a site"), True)


def test_listed_groups_stay_together_where_graphs_lack_labels():
    graphs = [graph.replace(y=None) if i % 5 == 0 else graph for i, graph in enumerate(GRAPHS)]
    found = evaluated(data=graphs, folds=3, groups=[i // 8 for i in range(24)])
    sites = [{int(c.name[1:]) // 8 for c in run} for run in found.runs]
    assert (sorted(map(list, sites)), sum(map(len, found.runs))) == ([[0], [1], [2]], 19)


def test_a_trained_model_meets_all_graphs_or_the_split_that_is_named():
    (run,) = evaluated(model=has_many_edges).runs
    assert (len(run), run.baselines) == (24, {})
    assert evaluated(model=has_many_edges, baselines=GRAPHS).baselines["majority"] == 0.5
    data = Dataset(GRAPHS, splits={"train": range(16), "test": range(16, 24)})
    (run,) = evaluated(model=has_many_edges, data=data, split="test").runs
    assert (len(run), run.settings.split.name, bool(run.baselines)) == (8, "test", True)


def test_a_defence_has_its_own_budget(tmp_path):
    Verified(models.VertexHistogram()).fit(GRAPHS[:16], budget={"delete": 2}).save(tmp_path / "m")
    (run,) = evaluate(load_defence(tmp_path / "m"), GRAPHS[16:], workers=1).runs
    assert run._method.budget_asked() == {"delete": 2}


def test_what_would_flatter_a_trained_model_is_refused_or_said():
    model = models.VertexHistogram().fit(GRAPHS)
    data = Dataset(GRAPHS, splits={"train": range(16), "test": range(16, 24)})
    for options, remedy in [
        ({"folds": 2}, "Give an untrained built-in"),
        ({"balanced": True}, r"balanced= \(--balanced\) changes how"),
        ({"groups": range(24), "seed": None}, r"Give the seed= \(--seed\) of that split"),
        ({"split": "train"}, "Give test, and not train"),
        ({"split": "test"}, "was trained on 8 of the 8 graphs"),
    ]:
        with pytest.raises(GraphCertError, match=remedy):
            evaluated(model=model, data=data, **options)
    with pytest.warns(GraphCertWarning, match="24 of these 24 graphs"):
        evaluated(model=model)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"folds": 1}, "folds must be"),
        ({"first": 0}, "first must be"),
        ({"task": "nodes"}, "Did you mean 'node'"),
        ({"per_class": 2}, "counts nodes"),
        ({"budget": {"core": 1}}, "'core' is not a region"),
        ({"samples": 10}, "no option samples"),
        ({"threshold": 0.5}, "no option threshold"),
        ({"baselines": GRAPHS}, "Leave baselines out"),
        ({"device": "cuda"}, "CPU alone"),
        ({"folds": 2, "groups": [0, 1]}, "2 values for 24"),
        ({"data": [graph.replace(y=None) for graph in GRAPHS]}, "no labels to train"),
        ({"proof": "verification", "budget": [{"add": 1}, {"delete": 1}]}, "holds them all"),
    ],
)
def test_a_bad_option_is_refused_before_training(options, cause, monkeypatch):
    monkeypatch.setattr(models.VertexHistogram, "_fit", None)
    with pytest.raises(GraphCertError, match=cause):
        evaluated(**options)


def test_a_bare_model_is_no_classifier():
    with pytest.raises(GraphCertError, match=r"Verified\(model\)"):
        evaluate(models.WL(), GRAPHS)


def test_no_option_reaches_what_a_run_records():
    smoothed = Smoothed(has_many_edges, NOISE)
    with pytest.raises(GraphCertError, match="no option record"):
        smoothed.certify_values(GRAPHS, alpha=0.4, record={"alpha": 1e-9})
    with pytest.raises(GraphCertError, match="no option nodes"):
        smoothed.predict_values(GRAPHS, nodes=[0])


def test_a_defence_has_the_methods_of_its_classifier():
    def degrees(samples):
        return (samples.dense().sum(axis=2) > 3).astype(int)

    def size(samples):
        return np.diff(samples.offsets) + 0.5

    graph, budget = communities(30), {"delete": 1}
    own = Verified(degrees)
    run = Defence(own, budget).certify_nodes(graph, [0, 1, 2])
    assert answers([run]) == answers([own.certify_nodes(graph, [0, 1, 2], budget=budget)])
    assert Defence(own, budget).predict_nodes(graph, [0, 1, 2]) == [c.prediction for c in run]
    of_values, value = Defence(Verified(size), budget), GRAPHS[1].num_edges + 0.5
    assert of_values.certify_values(GRAPHS[1:2])[0].interval(budget) == (value - 1, value)
    assert of_values.predict_values(GRAPHS[1:2]) == [value]


def test_a_run_knows_the_budgets_that_were_asked_and_stores_none(tmp_path):
    first = evaluated(budget=[1, {"delete": 2}], out=tmp_path).runs[0]
    assert first.settings._budgets == ({"any": 1}, {"delete": 2})
    stored = contents(tmp_path)
    assert evaluated(budget=3, out=tmp_path).runs[0].settings._budgets == ({"any": 3},)
    assert contents(tmp_path) == stored and load_run(tmp_path).settings._budgets == ()

    defence = load_defence(tmp_path / "model.safetensors")
    assert defence.certify(GRAPHS[:2]).settings._budgets == ({"any": 1},)
    assert defence.certify(GRAPHS[:2], budget=2).settings._budgets == ({"any": 2},)
