"""--task node."""

import json

import numpy as np
import pytest

from graphcert import load_run
from tests.builders import communities


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """An edge list, and a table of nodes with a column of classes."""
    folder, graph = tmp_path_factory.mktemp("town"), communities(150)
    np.savetxt(folder / "edges.csv", graph.edges, "%d", ",", header="source,target", comments="")
    columns = ["id", "topic", *(f"w{i}" for i in range(12))]
    rows = np.column_stack([graph.node_ids, graph.node_y, graph.node_features.astype(int)])
    np.savetxt(folder / "nodes.csv", rows, "%s", ",", header=",".join(columns), comments="")
    return [folder / "edges.csv", "--nodes", folder / "nodes.csv", "--node-y", "topic"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        ["--samples=500"],
        ["--method=partition", "--parts=3"],
        ["--method=verification", "--budget=delete=1"],
    ],
)
def test_certify_trains_stores_and_is_attacked(options, town, cli, tmp_path):
    command = ["certify", *town, "--task=node", "--per-class=10", "--seed=0", "--out", tmp_path]
    first = cli(*command, *options)
    assert first.status == 0, first.err
    assert "Training SGC" in first.err
    assert "30 nodes; 90 are held out" in first.err
    assert "share of nodes" in first.out
    assert "edge-blind model" in first.out
    again = json.loads(cli(*command, *options, "--json").out)
    assert (again["task"], again["accuracy"]) == ("node", load_run(tmp_path).accuracy)
    assert {"position", "degree"} <= again["certificates"][0].keys()
    attacked = cli(
        "attack", *town, "--run", tmp_path, "--budget=delete=1", "--limit=3", "--queries=40"
    )
    assert attacked.status == 0, attacked.err
    assert "3 nodes" in attacked.out
    assert cli("verify", tmp_path).status == 0


def test_a_trained_model_knows_its_task(town, cli, tmp_path):
    model = tmp_path / "model.safetensors"
    trained = cli("train", *town, "--task=node", "--out", model, "--seed=0")
    assert "30 held-out nodes" in trained.out, trained.err
    predicted = json.loads(cli("predict", *town, "--model", model, "--json").out)["predictions"]
    assert [row["name"] for row in predicted] == list(map(str, range(150)))
    assert np.mean([row["prediction"] == row["y"] for row in predicted]) > 0.8
    certified = cli("certify", *town, "--model", model, "--samples=100")
    assert "120 of these 150 nodes are among the model's training nodes" in certified.err


@pytest.mark.slow
def test_tune_searches_on_validation_nodes(town, cli, tmp_path):
    options = ["--task=node", "--per-class=10", "--budget=delete=2", "--trials=2", "--samples=1000"]
    tuned = cli("tune", *town, *options, "--out", tmp_path)
    assert "On 30 validation nodes" in tuned.out, tuned.err
    assert "90 nodes" in tuned.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task=nodes"], "Did you mean 'node'"),
        (["--task=node", "--model=WL"], "For nodes, use SGC, Neighbours, GCN or EdgeBlind"),
        (["--per-class=5"], "Give task='node' (--task node)"),
        ([], "To work on those, give task='node' (--task node)"),
    ],
)
def test_a_wrong_task_names_the_remedy(options, message, town, cli):
    outcome = cli("certify", *town, *options)
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
