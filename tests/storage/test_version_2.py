"""The files in fixtures/v2 stand for the release that brought version 2. Every later release must
open them, and give the answers in expected.json."""

import json
import shutil

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    Noise,
    Partitioned,
    Verified,
    load_run,
    load_tasks,
    models,
    table,
)
from graphcert._methods.loading import load_defence
from graphcert._noise.samples import unperturbed
from tests.fixtures import write_v2_node_attacks as attacked
from tests.fixtures import write_v2_nodes as nodes
from tests.fixtures import write_v2_values as valued
from tests.fixtures.write_v2 import V2, answers
from tests.runs import edit_header

EXPECTED = json.loads((V2 / "expected.json").read_text())
GRAPHS = [Graph(**graph) for graph in EXPECTED["graphs"]]


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_saved_classifier_gives_its_scores_and_labels(name):
    defence, expected = load_defence(V2 / f"{name}.safetensors"), EXPECTED["models"][name]
    assert type(defence.classifier) is (Partitioned if name.startswith("by-") else Verified)
    assert defence.budget == {"any": 2 if name.startswith("defence") else 1}
    assert defence.predict(GRAPHS) == expected["labels"]
    for graph, scores in zip(GRAPHS, expected["scores"], strict=True):
        found = defence.classifier.model(unperturbed(graph))[0]
        assert found.tolist() == pytest.approx(scores, abs=1e-4)


@pytest.mark.parametrize("method", EXPECTED["runs"])
def test_a_run_gives_the_same_answers_and_so_does_its_classifier(method, cli):
    run = load_run(V2 / method)
    assert (run[0].method, answers(run)) == (method, EXPECTED["runs"][method])
    assert cli("verify", V2 / method).status == 0
    again = load_defence(V2 / method / "model.safetensors").certify(GRAPHS, budget=2)
    assert [(c.votes, c.radius()) for c in again] == [(c.votes, c.radius()) for c in run]


def test_stored_counterexamples_change_the_stored_models_answer():
    model = models.load(V2 / "verification/model.safetensors")
    broken = [c for c in load_run(V2 / "verification") if c.check(2).verdict == "broken"]
    assert broken
    assert all(model.predict(c.check(2).counterexample) != [c.prediction] for c in broken)


@pytest.mark.parametrize("method", EXPECTED["runs"])
def test_a_newer_run_is_refused(method, tmp_path):
    edit_header(folder := shutil.copytree(V2 / method, tmp_path / "run"), format_version=4)
    with pytest.raises(GraphCertError, match=r"version 4.*Upgrade"):
        load_run(folder)


def test_the_hash_is_the_one_in_the_docs():
    def mix(x):
        x = (x + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    parts = Partitioned(models.WL(), parts=3).subgraphs(GRAPHS[1])
    for number in range(3):
        for pair in parts.edges[parts.offsets[number] : parts.offsets[number + 1]].tolist():
            a, b = sorted(mix(mix(node)) for node in pair)
            assert mix((mix(a) + b) % 2**64) % 3 == number


OF_NODES = json.loads((nodes.FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("kind", OF_NODES["models"])
def test_a_model_of_nodes_gives_its_scores(kind):
    model = models.load(nodes.FOLDER / f"{kind}.safetensors")
    scores = model(unperturbed(Graph(**OF_NODES["graph"])))[0, nodes.TEST]
    assert np.allclose(scores, OF_NODES["models"][kind], atol=1e-4)


@pytest.mark.parametrize("method", OF_NODES["runs"])
def test_a_run_of_nodes_gives_the_same_answers_and_so_does_its_classifier(method, cli):
    run = load_run(nodes.FOLDER / method)
    assert nodes.answers(run) == OF_NODES["runs"][method]
    assert cli("verify", nodes.FOLDER / method).status == 0
    options = {"smoothing": {"samples": 500, "seed": 0}, "verification": {"budget": {"delete": 1}}}
    again = load_defence(nodes.FOLDER / method / "model.safetensors").classifier.certify_nodes(
        Graph(**OF_NODES["graph"]), nodes.TEST, **options.get(method, {})
    )
    assert nodes.answers(again) == OF_NODES["runs"][method]


@pytest.mark.parametrize("method", attacked.OPTIONS)
def test_a_run_against_attacks_on_nodes_gives_the_same_answers(method, cli, tmp_path):
    expected = json.loads((attacked.FOLDER / "expected.json").read_text())[method]
    run = load_run(folder := attacked.FOLDER / method)
    assert {"answers": attacked.answers(run), "baselines": run.baselines} == expected
    assert cli("verify", folder).status == 0
    classifier = load_defence(folder / "model.safetensors").classifier
    again = classifier.certify(attacked.TEST, **attacked.OPTIONS[method])
    assert attacked.answers(again) == expected["answers"]
    words = {"partition": "under attack", "verification": "swap node"}.get(method, "added node")
    run.report(page := tmp_path / "report.html")
    assert words in page.read_text()


def test_a_noise_with_a_region_of_nodes_is_the_same():
    assert Noise.load(attacked.FOLDER / "noise.toml") == attacked.NOISE


OF_VALUES = json.loads((valued.FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("method", valued.OPTIONS)
def test_runs_of_values_and_tasks_give_the_same_intervals_and_so_do_their_models(method, cli):
    value, tasks = (valued.FOLDER / f"{kind}-{method}" for kind in ("value", "tasks"))
    assert (cli("verify", value).status, cli("verify", tasks).status) == (0, 0)
    run, runs = load_run(value), load_tasks(tasks)
    assert valued.answers(run) == OF_VALUES["value"][method]
    assert {name: valued.answers(each) for name, each in runs.items()} == OF_VALUES["tasks"][method]

    one, several = (load_defence(each / "model.safetensors").classifier for each in (value, tasks))
    again = [one.certify_values(valued.VALUES[valued.TEST], **valued.OPTIONS[method])]
    again += several.certify_tasks(valued.TASKS[valued.TEST], **valued.OPTIONS[method]).values()
    for new, old in zip(again, [run, *runs.values()], strict=True):
        assert np.allclose([c.interval(1) for c in new], [c.interval(1) for c in old])


@pytest.mark.parametrize("kind", OF_VALUES["models"])
def test_a_model_of_values_or_tasks_gives_its_answers(kind):
    found = models.load(valued.FOLDER / f"{kind}.safetensors").predict(valued.VALUES[valued.TEST])
    assert found == [pytest.approx(each, abs=1e-4) for each in OF_VALUES["models"][kind]]


def test_a_folder_of_folds_still_opens(cli):
    assert cli("verify", valued.FOLDER / "folds").status == 0
    assert "basic" in table([valued.FOLDER / "folds"], "csv")
