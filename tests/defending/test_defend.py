"""`defend`: what it chooses, what it never sees, and the files that it ends with."""

import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest

from graphcert import (
    GraphCertError,
    GraphCertWarning,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    defend,
    load_defence,
    load_run,
    models,
    pairs,
)
from graphcert.models._learning import remembering
from tests.builders import random_graph, shrink_forests, sparse_or_dense, write_tu

pytestmark = pytest.mark.slow

GRAPHS = sparse_or_dense(80)
TRAIN, TEST = GRAPHS[:60], GRAPHS[60:]


@pytest.fixture(scope="module")
def defence():
    with pytest.MonkeyPatch.context() as patch:
        shrink_forests(patch)
        return defend(TRAIN, budget=1)


def density(samples):
    pairs = max(1, samples.num_nodes * (samples.num_nodes - 1) // 2)
    return np.column_stack([[0.42] * len(samples), np.diff(samples.offsets) / pairs])


def test_it_beats_the_floor_where_edges_matter(defence):
    run, tried = defence.certify(TEST), defence.candidates
    assert run.certified_accuracy(1) >= 0.9 > 0.8 > run.baselines["edge_blind"]
    assert defence.predict(TEST) == [certificate.prediction for certificate in run]
    assert set(tried.method) == {"verification", "partition", "smoothing"}
    assert (tried.chosen.sum(), "floor" in tried.name[0]) == (1, True)
    assert "better than the floor's, beyond the noise" in str(defence)
    assert tried.equals(defend(TRAIN, budget=1, workers=1).candidates)


def test_it_returns_the_floor_and_says_so_where_edges_tell_nothing():
    graphs = [random_graph(8, seed=i, y=i % 3) for i in range(45)]
    graphs = [graph.replace(node_labels=[graph.y] * 8) for graph in graphs]
    with pytest.warns(GraphCertWarning, match="so the defence is the floor"):
        defence = defend(graphs, budget=2)
    assert isinstance(defence.classifier.model, models.EdgeBlind)
    assert defence.certify(graphs, baselines=None).certified_accuracy(math.inf) == 1


def test_candidates_are_judged_on_graphs_that_they_were_not_trained_on():
    """With random labels, a model that was judged on its own training graphs would shine."""
    graphs = [random_graph(9, seed=i, y=i % 2, labels=6) for i in range(100)]
    with pytest.warns(GraphCertWarning, match="the floor"):
        tried = defend(graphs, model=models.NSPD()).candidates
    assert tried.accuracy.max() < 0.7


def test_a_model_of_your_own_is_used_as_it_is():
    defence = defend(TRAIN, model=density, classes=["sparse", "dense"])
    assert isinstance(defence.classifier, Verified)
    assert defence.classifier.model.function is density
    own, *others = (f"{x:.3f}" for x in defence.candidates.certified_accuracy[[1, 0, 2, 3, 4, 5]])
    assert f"As it is, your model has a certified accuracy of {own} (" in str(defence)
    assert re.search(rf"The best alternative, .*, has {max(others)} \(", str(defence))
    random = np.random.default_rng(0)
    with pytest.raises(GraphCertError, match="different answers"):
        defend(TRAIN, model=lambda s: random.random((len(s), 2)), classes=["sparse", "dense"])


def test_a_region_that_the_budget_has_whole_is_erased():
    regions = [Region("zeros", pairs.touching(label=0)), Region("other")]
    defence = defend(TRAIN, budget={"zeros": math.inf}, regions=regions)
    assert isinstance(defence.classifier, Smoothed)
    assert [region.delete for region in defence.classifier.noise.regions] == [1, 0]
    assert defence.certify(TEST).certified_accuracy({"zeros": math.inf}) >= 0.8


def test_flips_outside_the_regions_are_defended_too():
    regions = Noise([Region("zeros", pairs.within(label=0))])
    tried = defend(TRAIN, budget=1, regions=regions).candidates
    assert (tried.certified_accuracy[1:] > 0.6).all()


def test_with_no_time_or_no_folds_it_is_the_floor():
    with pytest.warns(GraphCertWarning, match="No other candidate could be validated"):
        assert set(defend(TRAIN, seconds=1e-6).candidates.note[1:]) == {"no time"}
    with pytest.warns(GraphCertWarning, match="No other candidate could be validated"):
        assert len(defend(TRAIN[:2]).predict(TEST)) == len(TEST)


@pytest.mark.filterwarnings("ignore:No candidate gained")
@pytest.mark.parametrize("task", ["class", "value"])
def test_the_defence_does_not_depend_on_the_workers(task):
    found = []
    for workers in (1, 3):
        remembering._results.clear()
        defence = defend(TRAIN[:30], task=task, workers=workers)
        found.append((defence._candidates, defence.classifier.model.content_digest()))
    assert found[0] == found[1]


def test_a_saved_defence_is_the_same(defence, tmp_path):
    defence.save(tmp_path / "file")
    again = load_defence(tmp_path / "file")
    assert (str(again), again.budget) == (str(defence), {"any": 1})
    assert again.candidates.equals(defence.candidates)
    assert [c.check(1) for c in again.certify(TEST)] == [c.check(1) for c in defence.certify(TEST)]


def test_any_saved_classifier_loads_as_a_defence(tmp_path):
    noise, path = Noise([Region("zeros", pairs.within(label=0), delete=1)]), tmp_path / "file"
    model = models.WL().fit(TRAIN, noise=noise)
    for classifier in (
        Smoothed(model, noise),
        Verified(model, noise),
        Partitioned(model, noise, parts=3, by="nodes"),
    ):
        classifier.save(path)
        again = load_defence(path)
        assert repr(again.classifier) == repr(classifier)
        assert again.predict(TEST) == classifier.predict(TEST)
    with pytest.raises(GraphCertError, match="Use load_defence"):
        Smoothed.load(path)
    with pytest.raises(GraphCertError, match="function"):
        Verified(model, [Region("odd", pairs.where(lambda nodes, u, v: u > v))]).save(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 0}, "needs no defence"),
        ({"budget": {"core": 1}}, "not a region or budget key"),
        ({"seconds": -1}, "seconds must be"),
        ({"classes": [0, 1]}, "Leave classes out"),
        ({"model": "WL"}, "is not a model"),
        ({"shared": 1}, "one attack on many nodes"),
        ({"hidden": [0]}, "say whose classes may be learnt"),
        ({"nodes": [0]}, "within one graph"),
        ({"task": "regression"}, "cannot be 'regression'"),
        ({"threshold": 0.5}, "for a model of your own"),
        ({"budget": "1%"}, "comes to no flip"),
        ({"edge_values": [[1]]}, "edge_values must list"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(GraphCertError, match=message):
        defend(TRAIN, **options)


def test_the_command_ends_with_a_classifier_and_a_report(tmp_path, cli):
    data, out = write_tu(tmp_path / "TOY", sparse_or_dense(60, labels=(0, 1))), tmp_path / "out"
    done = cli("defend", data, "--out", out, "--seed", 0, "--json")
    document = json.loads(done.out)
    assert (done.status, sum(each["chosen"] for each in document["candidates"])) == (0, 1)
    assert document["test"]["certified_accuracy"]["any=1"] == load_run(out).certified_accuracy(1)
    assert (out / "report.html").exists()
    assert str(load_defence(document["classifier"])) + "\n" == (out / "defence.txt").read_text()
    assert cli("verify", out).status == 0
    again = cli("defend", data, "--out", out)
    assert (again.status, "Choosing" in again.err) == (0, False)
    _, gain, low, high = document["gain"].values()
    assert low < gain < high
    assert f"gains {gain:+.3f} over the floor" in " ".join(again.out.split())


def test_it_needs_no_extra():
    program = """
import sys
from graphcert import datasets, defend
from graphcert.models._floor import candidates
candidates._TREES = 10
task = datasets.motifs(train=30, validation=0, test=4)
run = defend(task.train).certify(task.test, baselines=None)
print(run.certified_accuracy(1), *{"torch", "optuna", "rdkit", "distributed"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1.0\n"


def test_the_run_of_the_command_can_be_attacked_but_not_with_another_model(tmp_path, cli):
    data, out = write_tu(tmp_path / "TOY", sparse_or_dense(40, labels=(0, 1))), tmp_path / "out"
    assert cli("defend", data, "--out", out, "--seed", 3, "--model", "Additive").status == 0
    assert load_run(out).settings.command.startswith("graphcert defend")
    done = cli("attack", data, "--run", out, "--budget", 1, "--budget", 2, "--json")
    known, unasked = (each["certified"] for each in json.loads(done.out)["budgets"])
    assert (done.status, known, unasked) == (0, load_run(out).certified_accuracy(1), None)
    (tmp_path / "own.py").write_text("def model(samples):\n    return [0] * len(samples)\n")
    other = cli("attack", data, "--run", out, "--model", f"{tmp_path / 'own.py'}:model")
    assert (other.status, "certified another model" in other.err) == (2, True)
