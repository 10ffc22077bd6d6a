"""Flips of features without noise, from training to a file: floors, refusals and commands."""

import numpy as np
import pytest

import graphcert
from graphcert import (
    FeatureRegion,
    Graph,
    GraphCertError,
    Noise,
    Partitioned,
    Region,
    Verified,
    models,
    pairs,
)
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.verification.floor_flips import radii_at_nodes, radius_on_graph
from graphcert._noise.samples import unperturbed
from graphcert._threats.features import Cells
from graphcert.models._floor.edge_blind import each_candidate
from graphcert.models._nodes.floor import candidates
from graphcert.models._nodes.training_data import TrainingNodes
from tests.builders import write_npz
from tests.methods.features import bits
from tests.methods.features.bits import QUIET, regions, tiny, variants

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

BUDGET = {"features": 1}
BOTH = {
    "verification": (lambda model, own: Verified(model, own), {"budget": BUDGET}),
    "partition": (lambda model, own: Partitioned(model, own, parts=3, by="nodes"), {}),
}
each_method = pytest.mark.parametrize("method", BOTH)


def by_column(seed):
    graph = tiny(seed, 5)
    return graph.replace(y=int(graph.node_features[:, 1].sum() > 2))


def network():
    graph = tiny(0, 24, 6, density=0.1)
    return graph.replace(node_y=(graph.node_features[:, :3].sum(axis=1) > 1).astype(int))


def test_the_floor_s_greedy_attack_is_exact_for_one_flip_of_a_graph():
    graphs = graphcert._graphs.dataset.Dataset(map(by_column, range(24)))
    own, seen = regions()[1:], set()
    floor, _ = next(each_candidate(graphs, None))
    for graph in graphs[8:16]:
        answers = {floor(unperturbed(each)).argmax() for each in variants(graph, BUDGET)}
        radius = radius_on_graph(floor, graph.nodes, Cells(own, graph.nodes), [2, 3], 1)
        assert (radius == 0) == (len(answers) > 1)
        seen.add(radius)
    assert len(seen) == 2


def test_the_floor_s_greedy_attack_on_nodes_finds_real_ones():
    graph, own = network(), regions(6)
    head = candidates(TrainingNodes(NodeSet(graph, np.arange(24)), Noise(own), 0))[0].head
    radii = radii_at_nodes(head, graph.nodes, np.arange(24), Cells(own[1:], graph.nodes), [2, 3], 1)
    labels = np.array(
        [head(unperturbed(each))[0].argmax(axis=1) for each in variants(graph, BUDGET)]
    )
    assert (radii == 0).tolist() == (labels != labels[0]).any(axis=0).tolist()


@pytest.mark.slow
@each_method
def test_nodes_are_trained_certified_resumed_saved_and_replayed(method, tmp_path):
    (make, options), graph, nodes = BOTH[method], network(), range(14, 24)
    classifier = make(models.SGC(1), regions(6)).fit_nodes(graph, range(14))
    options = {**options, "baselines": range(14), "out": tmp_path / "run", **QUIET}
    run = classifier.certify_nodes(graph, nodes, **options)
    assert run.baselines["edge_blind at features=1"] < run.baselines["edge_blind"]
    lines = (path := tmp_path / "run" / "certificates.jsonl").read_text().splitlines(True)
    path.write_text("".join(lines[:3]))
    again = classifier.certify_nodes(graph, nodes, **options)
    assert [c.check(BUDGET).verdict for c in again] == [c.check(BUDGET).verdict for c in run]
    assert graphcert.verify(tmp_path / "run", data=graph)
    classifier.save(tmp_path / "model.safetensors")
    loaded = graphcert.load_defence(tmp_path / "model.safetensors")
    assert loaded.predict_nodes(graph, nodes, **QUIET) == [c.prediction for c in run]


@pytest.mark.slow
@each_method
def test_graphs_have_a_floor_under_the_attack(method):
    (make, options), graphs = BOTH[method], [by_column(seed) for seed in range(24)]
    classifier = make(models.VertexHistogram(), regions()).fit(graphs[:16])
    run = classifier.certify(graphs[16:], baselines=graphs[:16], **options, **QUIET)
    assert run.baselines["edge_blind at features=1"] < run.baselines["edge_blind"]


@each_method
def test_what_would_show_the_clean_features_is_refused(method):
    (make, options), graph, model = BOTH[method], tiny(0), bits.of_graphs(0, 0)
    reading = pairs.where(lambda nodes, u, v: nodes.features[u, 0] == nodes.features[v, 0])
    with pytest.raises(GraphCertError, match="pair rule reads the node features"):
        own = [Region("alike", reading, delete=1), FeatureRegion(columns=[0])]
        make(model, own).certify(graph, **options, **QUIET)
    coded = Graph(3, [(0, 1)], node_labels=[0, 1, 1], node_features=np.eye(2)[[0, 1, 1]])
    with pytest.raises(GraphCertError, match="labels repeat features"):
        make(model, [FeatureRegion()]).certify(coded, **options, **QUIET)
    with pytest.raises(GraphCertError, match="computed from the edges"):
        make(model, [FeatureRegion()]).certify(coded.replace(anchored=True), **options, **QUIET)


@pytest.mark.slow
def test_an_attack_gets_no_labels_from_a_one_hot_x_either(tmp_path):
    pytest.importorskip("torch_geometric")
    hot, own = [Graph(3, [(0, 1)], node_features=np.eye(2)[[0, 1, 1]]).to_pyg()], [FeatureRegion()]
    for status in ("robust", "broken"):
        model = bits.one_by_one(
            lambda one, status=status: (
                one.nodes.features[0, 0] > 0 or ("label" in one.nodes) == (status == "broken")
            )
        )
        run = Verified(model, own).certify(hot, budget=BUDGET, out=tmp_path / status, **QUIET)
        for attacked, given in ((Verified(model, own), {}), (model, {"run": run})):
            (found,) = graphcert.attack(attacked, hot, BUDGET, **given, **QUIET)
            assert (found.status, found.violation) == (status, False)


@pytest.mark.slow
@each_method
def test_the_command_line(method, cli, tmp_path):
    graph = network()
    write_npz(data := tmp_path / "graph.npz", graph.replace(node_labels=None, node_attrs={}))
    Noise([FeatureRegion(columns=range(5))]).save(own := tmp_path / "regions.toml")
    words = ["--by", "nodes", "--parts", 3] if method == "partition" else []
    words += ["--seed", 0, "--task", "node", "--model", "SGC", "--method", method, "--regions", own]
    result = cli("certify", data, *words, "--budget", "features=1", "--out", tmp_path / "run")
    assert not result.status, result.err
    assert not cli("verify", tmp_path / "run").status
    if method == "verification":
        assert "switched" in (tmp_path / "run" / "at_risk.csv").read_text()
