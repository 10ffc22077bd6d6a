"""`defend` for each task and threat: it gains where it can, and its file answers as certified."""

import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from graphcert import (
    FeatureRegion,
    GraphCertError,
    NodeRegion,
    defend,
    load_defence,
    load_run,
    models,
)
from graphcert._defending import candidates, selection
from tests.builders import (
    communities,
    random_graph,
    shrink_forests,
    sparse_or_dense,
    write_npz,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")]

GRAPHS = sparse_or_dense(60, labels=(0, 1))
VALUES = [graph.replace(y=10.5 * graph.y + i / 100) for i, graph in enumerate(GRAPHS)]
# The edges tell one target, and the nodes the other.
TASKS = [
    g.replace(y=None, targets={"dense": g.y if i % 7 else None, "large": int(g.num_nodes > 9)})
    for i, g in enumerate(GRAPHS)
]
# Every node tells the class, so that one flipped feature need not.
FEATURES = [
    random_graph(
        8, seed=i, y=i % 2, labels=0, node_features=np.eye(2)[[i % 2] * 8], node_ids=range(8)
    )
    for i in range(40)
]
NETWORK = communities(150)
TRAIN, TEST = np.arange(105), np.arange(105, 150)
BLIND = {"model": models.EdgeBlind(), "workers": 1}
ONE_ROUND = {"model": models.WL(rounds=1), "workers": 1}

# For each: the graphs, the ending of the methods' names, and the options of defend.
CASES = {
    "classes": (GRAPHS, "", ONE_ROUND),
    "values": (VALUES, "_values", ONE_ROUND),
    "tasks": (TASKS, "_tasks", ONE_ROUND),
    "features": (FEATURES, "", {"budget": {"features": 1}, "regions": [FeatureRegion()], **BLIND}),
    "nodes": (NETWORK, "_nodes", {"nodes": TRAIN, "hidden": TEST, "model": models.Neighbours()}),
}


def arguments(name):
    graphs = CASES[name][0]
    return (graphs, TEST) if name == "nodes" else (graphs[-12:],)


def answers(found):
    if isinstance(found, dict):
        return {target: answers(run) for target, run in found.items()}
    return [certificate.prediction for certificate in found]


@pytest.fixture(scope="module")
def defended():
    """By name, the defence and what it certifies."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        shrink_forests(patch)
        patch.setattr(selection, "_ENOUGH_GRAPHS", 30)  # Three folds, and one strength of noise.
        patch.setattr(candidates.Candidates, "_strengths", 1)
        for name, (graphs, ending, options) in CASES.items():
            defence = defend(graphs if name == "nodes" else graphs[:-12], **options)
            found[name] = defence, getattr(defence, f"certify{ending}")(*arguments(name))
    return found


def test_each_task_gains_and_answers_from_its_file_in_a_fresh_process(defended, tmp_path):
    (values, errors), (tasks, by_target) = defended["values"], defended["tasks"]
    assert errors.certified_error(1) < 0.7 * errors.baselines["edge_blind"]
    assert {"error", "certified_error"} < set(values.candidates)

    chosen = tasks.candidates.query("chosen").set_index("target").name
    assert ("floor" in chosen["dense"], "floor" in chosen["large"]) == (False, True)
    assert [run.certified_auc(1) for run in by_target.values()] == [1, 1]
    assert "on 1 of the 2 targets" in str(tasks)

    assert defended["features"][1].certified_accuracy({"features": 1}) == 1
    for name in ("classes", "nodes"):
        run = defended[name][1]
        assert run.certified_accuracy(1) > run.baselines["edge_blind"]

    for name, (defence, _) in defended.items():
        defence.save(tmp_path / name)
        again = load_defence(tmp_path / name)
        assert (str(again), again.candidates.equals(defence.candidates)) == (str(defence), True)
    requests = {name: (CASES[name][1], arguments(name)) for name in CASES}
    program = """
import json, pickle, sys
from graphcert import load_defence
print(json.dumps({
    name: getattr(load_defence(name), f"predict{ending}")(*given, workers=1)
    for name, (ending, given) in pickle.load(sys.stdin.buffer).items()
}))
"""
    command = [sys.executable, "-c", program]
    printed = subprocess.check_output(command, input=pickle.dumps(requests), cwd=tmp_path)
    given = json.loads(printed)
    # A median under noise is an estimate.
    for value, certificate in zip(given.pop("values"), errors, strict=True):
        assert value == pytest.approx(certificate.value, abs=0.5)
    assert given == {name: answers(defended[name][1]) for name in CASES.keys() - {"values"}}


def test_hidden_nodes_have_no_say():
    hidden = np.isin(np.arange(150), TEST)
    edges = NETWORK.edges[~hidden[NETWORK.edges].any(axis=1)].tolist()
    other = NETWORK.replace(
        edges=edges + [(0, node) for node in TEST], node_y=np.where(hidden, "a", NETWORK.node_y)
    )
    options = {"nodes": TRAIN, "hidden": TEST, "shared": {"add": "0.5%"}, "workers": 1}
    first, second = (
        defend(graph, model=models.Neighbours(), **options) for graph in (NETWORK, other)
    )
    assert first.candidates.equals(second.candidates)
    assert first.predict_nodes(NETWORK, TEST) == second.predict_nodes(NETWORK, TEST)
    run = first.certify_nodes(NETWORK, TEST)
    assert first.shared == {"add": "0.5%"}
    assert run.baselines["edge_blind"] < run.shared_accuracy <= run.accuracy


def test_against_attacks_on_nodes_the_floor_reads_the_target_alone():
    options = {"nodes": TRAIN, "hidden": TEST, "regions": [NodeRegion("n")], "seconds": 1e-6}
    run = defend(NETWORK, budget={"n": 1}, **options).certify_nodes(NETWORK, TEST, samples=500)
    assert run.certified_accuracy({"n": 1}) == run.accuracy > 0.7
    with pytest.raises(GraphCertError, match="hides the target too"):
        defend(NETWORK, budget={"n.add": math.inf}, **options)


def test_validation_keeps_the_groups_whole():
    """The labels tell the group, and nothing tells the class of a new one."""
    graphs = [random_graph(4, seed=i, y=i % 2).replace(node_labels=[i % 20] * 4) for i in range(80)]
    mixed, whole = (
        defend(graphs, groups=groups, seconds=1e-6).candidates.accuracy[0]
        for groups in (None, [i % 20 for i in range(80)])
    )
    assert whole < 0.7 < mixed


def test_a_share_is_defended_though_a_fold_has_small_graphs_alone():
    graphs = [random_graph(12 if i == 0 else 4, 0.5, seed=i, y=i % 2) for i in range(10)]
    defence = defend(graphs, budget="10%", seconds=1e-6)
    assert (defence.budget, defence.candidates.graphs[0] > 0) == ({"any": "10%"}, True)


def test_a_dominant_class_makes_the_choice_balanced():
    graphs = GRAPHS[::2] + GRAPHS[1:10:2]
    options = {"seconds": 1e-6}
    assert "balanced" in str(defend(graphs, **options))
    assert "balanced" not in str(defend(graphs, balanced=False, **options))


def test_the_command_defends_nodes_and_says_once_that_it_is_the_floor(cli, tmp_path):
    plain = NETWORK.replace(node_features=np.eye(3)[np.arange(150) % 3], node_y=np.arange(150) % 3)
    write_npz(data := tmp_path / "network.npz", plain)
    out, model = tmp_path / "out", "--model=Neighbours"
    done = cli("defend", data, "--undirected", model, "--per-class=5", "--seed=0", "--out", out)
    said = " ".join((done.out + done.err).split())
    assert (done.status, said.count("the defence is the floor")) == (0, 1)
    assert "below the floor" not in said
    assert "Choosing on 30 nodes" in said
    assert load_run(out).certified_accuracy(1) == 1
    assert cli("verify", out).status == 0


def first_column(samples):
    return np.tile([samples.nodes.features[0, 0], 0.5], (len(samples), 1))


def test_stored_defences_answer_as_they_did():
    folder = Path(__file__).parents[1] / "fixtures/v3-defences"
    expected = json.loads((folder / "expected.json").read_text())
    nodes, tasks = (load_defence(folder / f"{name}.safetensors") for name in expected)
    assert (nodes.shared, nodes.predict_nodes(NETWORK, TEST)) == ({"any": 1}, expected["nodes"])
    assert "ByTarget" in repr(tasks) and tasks.predict_tasks(TASKS[-12:]) == expected["tasks"]
    switched = [c.check({"features": 1}).switched for c in load_run(folder / "features")]
    assert np.array(switched).tolist() == [[[0, 0, 0]], [[0, 0, 1]]]  # Node, column, new value.
    with pytest.raises(GraphCertError, match="model="):
        load_defence(folder / "features/model.safetensors")
