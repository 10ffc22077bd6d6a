"""The sweep, on tasks whose fragile part is planted."""

import json
import math

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Noise, Smoothed, models, sweep
from tests.builders import communities, write_npz, write_tu
from tests.tuning.test_tune import fixed, planted


def without(graph, is_erased):
    return graph.replace(edges=[edge for edge in graph.edges if not is_erased(*edge)])


@pytest.mark.slow
def test_a_built_in_is_trained_without_each_region_and_the_planted_one_costs_most():
    train, held = planted()[:40], planted()[40:]
    found = sweep(train, validation=held, workers=1)
    assert (found[0].description, len(found), found.anchored) == ("between 1 and 1", 3, False)
    assert found[0].cost > max(0.25, 2 * found[0].error)
    assert max(abs(part.cost) for part in found[1:]) < 0.11
    assert sum(part.edge_share for part in found) == pytest.approx(1)

    cheap = found[-1]
    smoothed = Smoothed(models.WL().fit(train, noise=cheap.noise, seed=0), cheap.noise)
    run = smoothed.certify(held, samples=100, workers=1)
    assert run.certified_accuracy({cheap.noise.regions[0].name: math.inf}) == cheap.accuracy


@pytest.mark.parametrize("directed", [False, True])
def test_the_figures_of_a_fixed_model_are_those_of_graphs_without_the_edges(directed):
    graphs = planted(20, directed=directed)
    found = sweep(graphs, fixed, workers=1)
    assert (found.accuracy, len(found)) == (1, 3 + directed)
    for part in found:
        a, b = (int(word) for word in part.description.split()[1::2])
        ends = {(a, b)} if directed else {(a, b), (b, a)}
        cut = [
            without(g, lambda *e, g=g, ends=ends: tuple(g.node_labels[list(e)]) in ends)
            for g in graphs
        ]
        wrong = [fixed(Noise.uniform().sample(g, 1))[0] != g.y for g in cut]
        kept = sum(g.num_edges for g in cut) / sum(g.num_edges for g in graphs)
        expected = np.mean(wrong), np.std(wrong, ddof=1) / 20**0.5, 1 - kept
        assert (part.cost, part.error, part.edge_share) == pytest.approx(expected)
    assert found[0].cost == 0.5


def test_each_value_of_an_attribute():
    def with_sides(graph):
        sides = np.array(["a b", "A/B", None])[np.arange(graph.num_nodes) % 3]
        return graph.replace(node_attrs={"side": np.where(graph.node_labels == 1, "\x1b", sides)})

    graphs = Dataset(map(with_sides, planted(20, anchored=True)))
    found = sweep(graphs, fixed, by="side", workers=1)
    assert [part.cost for part in found] == [0.5, 0, 0]
    assert len({part.noise.regions[0].name.lower() for part in found}) == 3
    assert "touching side \\x1b" in str(found)
    assert "anchored" in str(found)
    assert "not tried: 2" in str(sweep(graphs, fixed, by="side", trials=1, workers=1))


@pytest.mark.filterwarnings("error")
def test_its_own_empty_regions_bring_no_warning():
    alike = [g.replace(node_labels=[1] * g.num_nodes) for g in planted(6)]
    (only,) = sweep(alike, fixed, workers=1)
    assert [region.name for region in only.noise.regions] == ["label-1-1"]
    assert Smoothed(fixed, only.noise).certify(alike, workers=1).accuracy == only.accuracy

    found = sweep(planted(6), fixed, validation=alike, workers=1)
    assert "no validation graph has an edge: between 0 and" in str(found)
    assert {len(part.noise.regions) for part in found} == {2}


def test_refusals():
    graphs = [g.replace(node_attrs={"mass": np.full(g.num_nodes, 0.5)}) for g in planted(8)]
    for data, by, message in [
        (graphs, "bond", "Choose from: id, label, mass. Edge data"),
        (graphs, "mass", "real values"),
        (graphs, ["label"], "names a node attribute"),
        ([Graph(2, [], y=0, node_labels=[0, 1])], "label", "No edge"),
    ]:
        with pytest.raises(GraphCertError, match=message):
            sweep(data, fixed, by=by)


@pytest.mark.slow
def test_the_command(tmp_path, cli):
    command = ("tune", write_tu(tmp_path / "TOY", planted()), "--seed", 0, "--workers", 1)
    status, out, _ = cli(*command, "--sweep", "labels", "--out", tmp_path / "out", "--json")
    assert (status, json.loads(out)["parts"][0]["description"]) == (0, "between 1 and 1")
    assert "12 validation graphs" in (tmp_path / "out/sweep.txt").read_text()
    assert Noise.load(tmp_path / "out/label-1-1.toml").regions[0].erased
    for extra, message in [((), "--out"), (("--sweep", "labels", "--budget", 1), "--budget")]:
        status, _, err = cli(*command, *extra)
        assert (status, message in err) == (2, True)


def test_the_command_on_nodes(tmp_path, cli):
    write_npz(tmp_path / "g.npz", communities(90))
    options = ("--undirected", "--task", "node", "--sweep", "id", "--trials", 1, "--workers", 1)
    status, out, _ = cli("tune", tmp_path / "g.npz", *options)
    assert (status, "validation nodes" in out, "touching id" in out) == (0, True, True)
