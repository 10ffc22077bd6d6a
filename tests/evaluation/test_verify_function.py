"""`verify` in the library. tests/cli/test_verify.py has what it finds in damaged files."""

import json

import numpy as np
import pytest

from graphcert import (
    Dataset,
    GraphCertError,
    Noise,
    Smoothed,
    Verified,
    evaluate,
    load_defence,
    models,
    verify,
)
from graphcert._wording import counted
from tests.builders import random_graph

GRAPHS = Dataset(
    random_graph(6, (0.3, 0.5)[i % 2], seed=i, labels=2, y=i % 2).replace(name=f"g{i}")
    for i in range(24)
)


def has_many_edges(samples):
    return (np.diff(samples.offsets) > 6).astype(int)


def has_very_many_edges(samples):
    return (np.diff(samples.offsets) > 9).astype(int)


def is_busy(samples):
    degrees = np.zeros((len(samples), samples.num_nodes), int)
    owners = np.repeat(np.arange(len(samples)), np.diff(samples.offsets))
    for ends in samples.edges.T:
        np.add.at(degrees, (owners, ends), 1)
    return (degrees > 2).astype(int)


def broken(*runs):
    count = sum(c.check(1).verdict == "broken" for run in runs for c in run)
    assert count
    return count


def says(lines, text):
    return any(text in line for line in lines)


def test_it_says_what_the_command_does(tmp_path, cli):
    Smoothed(has_many_edges, Noise.uniform(flip=0.1)).certify(GRAPHS[:4], samples=200, out=tmp_path)
    audit = verify(tmp_path)
    assert audit and not audit.problems
    assert says(audit.checked, "4 of 4") and audit.not_checked
    assert cli("verify", tmp_path).out.split() == str(audit).split()
    assert says(verify(tmp_path, data=GRAPHS[:4], model=has_many_edges).checked, "fingerprints")
    with pytest.raises(GraphCertError, match="same graphs"):
        verify(tmp_path, data=GRAPHS[4:8], model=has_many_edges)
    with pytest.raises(GraphCertError, match="another model"):
        verify(tmp_path, data=GRAPHS[:4], model=has_very_many_edges)
    (tmp_path / "certificates.jsonl").write_text("")
    failed = verify(tmp_path)
    assert not failed and not failed.checked
    assert says(failed.problems, "4 of 4 graphs have no line")


def test_it_counts_one_graph_in_the_singular(tmp_path):
    graph = random_graph(6, 0.5, seed=0)

    def lost_an_edge(samples):
        return (np.diff(samples.offsets) < graph.num_edges).astype(int)

    run = Verified(lost_an_edge).certify(graph, budget=1, out=tmp_path)
    assert repr(run).startswith("Run(1 graph,")
    assert says(verify(tmp_path).not_checked, "1 broken graph was not put")
    assert says(verify(tmp_path, data=graph, model=lost_an_edge).checked, "1 broken graph changed")
    (tmp_path / "certificates.jsonl").write_text("")
    assert says(verify(tmp_path).problems, "1 of 1 graph has no line")


def test_it_replays_counterexamples_on_a_users_model(tmp_path):
    classifier = Verified(has_many_edges)
    count = broken(classifier.certify(GRAPHS, budget=1, out=tmp_path))
    assert says(verify(tmp_path).not_checked, f"{count} broken graphs were not put to the model")
    for model in (has_many_edges, classifier):
        audit = verify(tmp_path, data=GRAPHS, model=model)
        assert says(audit.checked, f"{count} broken graphs changed the model's answer again")
        assert not says(audit.not_checked, "were not put")
    with pytest.raises(GraphCertError, match="another model"):
        verify(tmp_path, data=GRAPHS, model=has_very_many_edges)


def test_without_fingerprints_the_counterexamples_alone_tell_the_model(tmp_path):
    def scores(samples):
        return np.eye(2)[has_many_edges(samples)]

    classifier = Verified(scores, classes=[1, 0])
    (run := classifier.certify(GRAPHS, budget=1)).save(tmp_path)
    audit = verify(tmp_path, data=GRAPHS, model=classifier)
    assert audit and says(audit.not_checked, "no fingerprints")
    assert len(verify(tmp_path, data=GRAPHS, model=has_very_many_edges).problems) == broken(run)


@pytest.mark.slow
@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize(
    "proof", [Verified, lambda model: Smoothed(model, Noise.uniform(flip=0.1))]
)
def test_it_knows_the_data_of_values_and_of_several_targets(proof, targets, tmp_path):
    def valued(graph):
        size = graph.num_edges + 0.5
        return graph.replace(y=size if targets == 1 else (size, -size))

    graphs, model = Dataset(map(valued, GRAPHS)), models.WL(rounds=1, task="value")
    options = {} if proof is Verified else {"samples": 200}
    evaluate(proof(model), graphs, folds=2, seed=0, out=tmp_path, workers=1, **options)
    assert says(verify(tmp_path, data=graphs).checked, "fingerprints")
    with pytest.raises(GraphCertError, match="same graphs"):
        verify(tmp_path, data=graphs[::-1])


def test_it_replays_with_the_names_of_the_classes(tmp_path):
    def scores(samples):
        return np.eye(2)[has_many_edges(samples)]

    graphs = Dataset(graph.replace(y=("sparse", "dense")[graph.y]) for graph in GRAPHS)
    run = Verified(scores, classes=["sparse", "dense"]).certify(graphs, budget=1, out=tmp_path)
    assert says(verify(tmp_path, data=graphs, model=scores).checked, f"{broken(run)} broken")


@pytest.mark.slow
def test_it_finds_the_graphs_and_the_model_of_each_fold(tmp_path):
    model = models.WL(rounds=1)
    result = evaluate(Verified(model), GRAPHS, budget={"any": 2}, folds=2, seed=0, out=tmp_path)
    for given in (None, model):
        audit = verify(tmp_path, data=GRAPHS, model=given)
        assert [part.folder.name for part in audit.parts] == ["fold-1", "fold-2"]
        for part, run in zip(audit.parts, result.runs, strict=True):
            count = sum(c.check(2).verdict == "broken" for c in run)
            assert says(part.checked, f"{counted(count, 'broken graph')} changed") == bool(count)
    assert says(audit.checked, "changed the model's answer")
    own = load_defence(tmp_path / "fold-1/model.safetensors")
    assert verify(tmp_path / "fold-1", data=GRAPHS, model=own)


def test_it_replays_nodes_and_finds_a_counterexample_that_is_none(tmp_path):
    graph, nodes = random_graph(12, 0.25, seed=1, labels=2), [7, 0, 3, 4, 9]
    count = broken(Verified(is_busy).certify_nodes(graph, nodes, budget=1, out=tmp_path))
    assert says(verify(tmp_path, data=graph, model=is_busy).checked, f"{count} broken nodes")
    path = tmp_path / "certificates.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    line = next(line for line in lines if line["breaks"])
    # The same kind of flip, but far from the target.
    edges, target = set(map(tuple, graph.edges.tolist())), line["node"]["position"]
    is_edge = tuple(line["breaks"][0]["flips"][0]) in edges
    pairs = ((u, v) for v in range(12) for u in range(v) if target not in (u, v))
    far = next(pair for pair in pairs if (pair in edges) == is_edge)
    line["breaks"][0] |= {"flips": [far], "ids": [[node, node] for node in far]}
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))
    assert verify(tmp_path)
    assert verify(tmp_path, data=graph, model=is_busy).problems == [
        f"node {line['index']}: this model does not give the answers of its counterexample"
    ]


def test_it_refuses_to_replay_without_the_runs_data_and_model(tmp_path):
    Verified(has_many_edges).certify(GRAPHS, budget=1, out=tmp_path)
    for given, cause in [
        ({"model": has_many_edges}, "as data="),
        ({"data": GRAPHS}, "as model="),
        ({"data": GRAPHS[::-1], "model": has_many_edges}, "same graphs in the same order"),
        ({"data": GRAPHS[:20], "model": has_many_edges}, "same graphs in the same order"),
    ]:
        with pytest.raises(GraphCertError, match=cause):
            verify(tmp_path, **given)
