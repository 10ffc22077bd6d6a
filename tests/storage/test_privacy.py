"""A stored run holds the changes, their nodes' ids, and only what the model or a rule read."""

import numpy as np
import pytest

from graphcert import Graph, Region, Verified, load, load_run, models, pairs

NAMES = ["ann@x.org", "bob@x.org", "cy@x.org", "di@x.org"]
SECRETS = {
    "ssn": "078-05-1120",
    "salary": "987654",
    "team": "crimson",
    "label": "manager",
    "class": "diagnosis",
    "weight": "31337",
    "feature": "424242",
}
GRAPH = Graph(
    4,
    [(0, 1)],
    y=0,
    node_ids=NAMES,
    node_labels=["manager"] * 4,
    node_features=[[424242.0]] * 4,
    node_attrs={"ssn": ["078-05-1120", *"xyz"], "salary": [987654] * 4, "team": ["crimson"] * 4},
    node_y=["diagnosis", *"bcd"],
    edge_features=[[31337]],
)


def held(folder):
    text = "".join(path.read_text() for path in folder.iterdir() if path.suffix != ".safetensors")
    found = {name for name, secret in SECRETS.items() if secret in text}
    return found, [name for name in NAMES if name in text]


def more_edges(samples):
    return (np.diff(samples.offsets) > 1) * 1


def reading(read):
    return lambda samples: more_edges(samples) + 0 * len(read(samples))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "regions", "read"),
    [
        (more_edges, None, set()),
        (reading(lambda s: s.nodes["salary"]), None, {"salary"}),
        (reading(lambda s: s.nodes.labels), None, {"label"}),
        (reading(lambda s: s.nodes.features), None, {"feature"}),
        (more_edges, [Region("team", pairs.same("team"))], {"team"}),
        (more_edges, [Region("team", pairs.where(lambda n, u, v: n["team"][u] != ""))], {"team"}),
        (reading(lambda s: s.networkx()), None, {"label", "feature", "weight"}),
    ],
)
def test_a_function_and_its_rules(tmp_path, model, regions, read):
    verified = Verified(model, regions)
    run = verified.certify(GRAPH, budget=1, out=tmp_path / "a", workers=1)
    ((u, v),) = run[0].check(1).flips
    assert run[0].check(1).counterexample.node_attrs.keys() == GRAPH.node_attrs.keys()
    verified.certify(GRAPH, budget=1, workers=1).save(tmp_path / "b")
    (tmp_path / "a/report.html").unlink()
    verified.certify(GRAPH, budget=1, out=tmp_path / "a", workers=1)
    for folder in "ab":
        assert held(tmp_path / folder) == (read, [NAMES[u], NAMES[v]])
    stored = load_run(tmp_path / "a")[0].check(1).counterexample
    assert Verified(model).predict(stored) == [1]


def test_every_counterexample_keeps_what_it_needs(tmp_path):
    def model(samples):
        def is_odd(graph):
            vips = [node for node, data in graph.nodes(data=True) if data.get("vip")]
            return graph.number_of_edges() < 3 or graph.subgraph(vips).number_of_edges() > 0

        return [int(is_odd(graph)) for graph in samples.networkx()]

    graph = Graph(5, [(0, 1), (1, 2), (2, 3)], node_attrs={"vip": [1, 0, 0, 0, 1]})
    Verified(model).certify(graph, budget=1, out=tmp_path, workers=1)
    found = [load_run(tmp_path)[0].check({kind: 1}).counterexample for kind in ("add", "delete")]
    assert Verified(model).predict(found) == [1, 1]


def test_a_module_that_takes_the_whole_batch(tmp_path):
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")

    class Net(torch.nn.Module):
        def forward(self, data):
            arcs = torch.bincount(data.batch[data.edge_index[0]], minlength=data.num_graphs)
            return torch.stack([3 + 0 * pyg.global_add_pool(data.x, data.batch)[:, 0], arcs], 1)

    Verified(models.PyG(Net(), edge_features=False)).certify(GRAPH, budget=1, out=tmp_path)
    assert held(tmp_path)[0] == {"feature"}


def test_a_built_in_and_a_molecules_header(tmp_path):
    chem = pytest.importorskip("rdkit.Chem")
    blocks = [
        chem.MolToMolBlock(chem.MolFromSmiles("C" * n + "O")).split("\n", 3)[3] for n in (2, 3)
    ]
    records = (f"m{i}\n\n078-05-1120\n{block}$$$$\n" for i, block in enumerate(blocks))
    (tmp_path / "a.sdf").write_text("".join(records))
    chain = load(tmp_path / "a.sdf")[0].replace(y=0, node_attrs={"salary": [987654] * 3})
    ring = chain.replace(edges=[(0, 1), (1, 2), (0, 2)], edge_features=None, y=1)
    run = Verified(models.WL().fit([chain, ring] * 3)).certify(
        chain, budget=1, out=tmp_path / "run"
    )
    assert run[0].check(1).verdict == "broken" and held(tmp_path / "run")[0] == set()
    assert "V2000" in (tmp_path / "run/certificates.jsonl").read_text()


def test_a_run_of_nodes_is_saved_and_names_its_targets_alone(tmp_path):
    edges, classes = [(0, 1), (1, 2), (2, 3)], [0, 0, 1, 1]
    graph = Graph(4, edges, node_ids=NAMES, node_features=np.eye(4), node_y=classes)
    verified = Verified(models.SGC().fit_nodes(graph, [0, 3]))
    run = verified.certify_nodes(graph, [1], budget=0)
    run.save(tmp_path)
    assert [c.prediction for c in load_run(tmp_path)] == [c.prediction for c in run]
    assert held(tmp_path)[1] == [NAMES[1]]
