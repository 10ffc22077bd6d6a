"""A classifier of a user's model is saved, and comes back with the code."""

import json
import pickle
import subprocess
import sys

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
    load,
    load_defence,
    models,
    verify,
)
from graphcert._noise.samples import unperturbed
from graphcert.models import _saving
from tests.builders import communities, random_graph, sparse_or_dense, write_tu

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

GRAPHS, CLASSES = Dataset(sparse_or_dense(8)), ["sparse", "dense"]
NOISE, ONE = Noise.uniform(flip=0.1), {"workers": 1}
CODE = """
import numpy as np, torch
from torch_geometric.nn import GraphConv, global_add_pool

def scores(samples):
    density = np.diff(samples.offsets) / samples.num_nodes
    return np.column_stack([1.7 - density, 0 * density])

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = GraphConv(3, 4), torch.nn.BatchNorm1d(4)
        self.out = torch.nn.Linear(4, 1)

    def forward(self, x, edge_index, batch):
        return self.out(global_add_pool(self.norm(self.conv(x, edge_index)).relu(), batch))
"""
FRESH = """
import json, sys, graphcert, mine
graphs = graphcert.load("TOY")
function = graphcert.load_defence("function", model=mine.scores)
module = graphcert.load_defence("module", model=mine.Net())
runs = function.certify(graphs, samples=100, seed=0, workers=1), module.certify(graphs, workers=1)
print(json.dumps([[[c.prediction, c.certifies(1)] for c in run] for run in runs]))
"""


def density(above=1.7):
    def scores(samples):
        found = np.diff(samples.offsets) / samples.num_nodes
        return np.column_stack([above - found, 0 * found])

    return scores


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.safetensors"


def saved(classifier, file, graphs=GRAPHS, **options):
    run = classifier.certify(graphs, **ONE, **options)
    classifier.save(file)
    return run


@pytest.mark.slow
def test_a_function_and_a_module_give_the_certified_answers_in_a_fresh_process(
    tmp_path, monkeypatch, cli
):
    torch = pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    (tmp_path / "mine.py").write_text(CODE)
    graphs = load(write_tu(tmp_path / "TOY", sparse_or_dense(6, labels=(3, 7))))
    mine = __import__("mine")
    del sys.modules["mine"]
    torch.manual_seed(0)
    net = mine.Net()
    values = Verified(net).predict_values(graphs, **ONE)
    module = models.PyG(net, threshold=float(np.median(values)))
    runs = [
        saved(
            Smoothed(mine.scores, NOISE, classes=[3, 7]), "function", graphs, samples=100, seed=0
        ),
        saved(Verified(module, classes=[3, 7]), "module", graphs, budget=1),
    ]
    fresh = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", FRESH], capture_output=True, text=True
    )
    assert not fresh.returncode, fresh.stderr
    assert json.loads(fresh.stdout) == [[[c.prediction, c.certifies(1)] for c in r] for r in runs]
    assert {c.prediction for c in runs[1]} == {3, 7}

    outcome = cli("predict", "TOY", "--model", "module", "--code", "mine.py:Net", "--json")
    rows = json.loads(outcome.out)["predictions"]
    assert [row["prediction"] for row in rows] == [c.prediction for c in runs[1]]
    assert "--code file.py:name" in cli("predict", "TOY", "--model", "module").err

    untrained = mine.Net()
    before = untrained.out.weight.clone()
    load_defence("module", model=untrained)
    assert torch.equal(untrained.out.weight, before)
    narrow, leaky = mine.Net(), mine.Net()
    narrow.out = torch.nn.Linear(3, 1)
    leaky.conv.aggr_module = type(leaky.conv)(3, 4, aggr="mean").aggr_module
    leaky.conv.fuse = False
    for other, why in [
        (narrow, "out.weight has the shape"),
        (mine.Net().double(), "is torch.float64"),
        (leaky, "answers the stored probes otherwise"),
        (models.PyG(mine.Net(), threshold=99), "its threshold is 99"),
        (mine.scores, "does not take the saved weights"),
    ]:
        with pytest.raises(GraphCertError, match=why):
            load_defence("module", model=other)


def test_the_file_needs_the_very_model(file):
    classifier = Partitioned(density(0.3), parts=5, classes=CLASSES)
    run = saved(classifier, file)
    again = load_defence(file, model=density(0.3))
    assert again.predict(GRAPHS, **ONE) == [c.prediction for c in run]
    assert (again.classifier.parts, again.classifier.classes) == (5, tuple(CLASSES))
    again.classifier.save(copy := file.with_name("copy"))
    assert copy.read_bytes() == file.read_bytes()
    with pytest.raises(GraphCertError, match="answers the stored probes otherwise"):
        load_defence(file, model=density(0.4))
    with pytest.raises(GraphCertError, match="fails on the stored probes"):
        load_defence(file, model=lambda samples: 1 / 0)
    with pytest.warns(GraphCertWarning, match="answers the stored probes alike"):
        load_defence(file, model=lambda samples: density(0.3)(samples))
    for read in (load_defence, Smoothed.load, models.load):
        with pytest.raises(GraphCertError, match=r"load_defence\(path, model=\)"):
            read(file)
    models.VertexHistogram().fit(GRAPHS).save(file)
    with pytest.raises(GraphCertError, match="needs no code"):
        load_defence(file, model=density())


def test_labels_cannot_show_that_other_code_is_the_saved_model(file):
    def above(edges):
        return lambda samples: (np.diff(samples.offsets) > edges).astype(int)

    saved(Partitioned(above(14), parts=1, classes=[0, 1]), file, [g.replace(y=0) for g in GRAPHS])
    assert {0, 1} <= set(_saving.read(file).model.about["answers"][0]["labels"])
    load_defence(file, model=above(14))
    with pytest.raises(GraphCertError, match="its code or values differ"):
        load_defence(file, model=above(14.5))


@pytest.mark.parametrize("fields, labels", [(1_000, [0]), (0, [[0] * 10_000])])
def test_an_edited_file_cannot_ask_for_endless_memory(file, fields, labels):
    saved(Partitioned(density(), parts=2, classes=CLASSES), file)
    header, state = _saving.unpack(file)
    types = header["schema"]["types"]
    types |= {f"node_attrs.{i}": types["node_labels"] for i in range(fields)}
    header["own"]["probes"]["outline"] |= {"sizes": [10**6], "labels": labels}
    file.write_bytes(_saving.pack(header, state))
    with pytest.raises(GraphCertError, match="too large to make up"):
        load_defence(file, model=density())


def test_the_file_holds_no_data_and_a_model_that_needs_it_goes_by_its_code(file):
    ids = [f"secret-id-{i}" for i in range(6)]
    graphs = [
        random_graph(6, seed=i, name="secret", node_ids=ids, node_attrs={"who": ["secret"] * 6})
        for i in range(6)
    ]
    graphs[0] = graphs[0].replace(node_labels=np.full(6, 424242))

    def looking_up(weight):
        table = dict.fromkeys(ids, weight)
        return lambda samples: density(table[samples.nodes.ids[0]])(samples)

    saved(Verified(looking_up(0.8)), file, graphs, budget=1)
    assert b"secret" not in file.read_bytes()
    assert 424242 not in _saving.read(file).model.about["probes"]["outline"]["labels"]
    load_defence(file, model=looking_up(0.8))
    with pytest.raises(GraphCertError, match="its code or values differ"):
        load_defence(file, model=looking_up(0.9))


def test_an_estimator_for_graphs_of_one_size_and_a_subclass(file):
    from sklearn.linear_model import LogisticRegression

    class Own(models.VertexHistogram): ...

    graphs = [random_graph(70, (0.05, 0.15)[i % 2], seed=i, y=i % 2) for i in range(6)]
    rows = [models.Sklearn.upper_triangle(unperturbed(g))[0] for g in graphs]
    ys = np.arange(6) % 2
    right, wrong = (models.Sklearn(LogisticRegression().fit(rows, y)) for y in (ys, 1 - ys))
    saved(Smoothed(right, Noise.uniform(delete=0.1)), file, graphs, samples=50)
    load_defence(file, model=pickle.loads(pickle.dumps(right)))
    weaker = models.Sklearn(LogisticRegression(C=0.1).fit(rows, ys))
    for other in (wrong, weaker):
        with pytest.raises(GraphCertError, match="answers the stored probes otherwise"):
            load_defence(file, model=other)

    run = saved(Smoothed(Own().fit(GRAPHS, noise=NOISE), NOISE), file, samples=200, seed=0)
    again = load_defence(file, model=Own()).certify(GRAPHS, samples=200, seed=0, until=None, **ONE)
    assert [c.votes for c in again] == [c.votes for c in run]


def test_a_run_keeps_its_classifier_with_the_task_and_the_names_of_the_columns(
    tmp_path, monkeypatch, cli
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    graph = communities(12, classes=(0, 1), width=2)
    (tmp_path / "own.py").write_text(
        "def f(samples): return samples.dense() @ samples.nodes.features + samples.nodes.features"
    )
    (tmp_path / "edges.csv").write_text(
        "source,target\n" + "".join(f"{u},{v}\n" for u, v in graph.edges)
    )
    for name, order, names in [("a", 1, "f,g"), ("b", -1, "g,f"), ("c", 1, "f,h")]:
        rows = (f"{i},{x[::order][0]},{x[::order][1]}\n" for i, x in enumerate(graph.node_features))
        (tmp_path / f"{name}.csv").write_text(f"id,{names}\n" + "".join(rows))

    def run(command, nodes, features, *more):
        data = "edges.csv", "--nodes", nodes, "--features", features
        return cli(command, *data, *more, "--workers", 1, "--json")

    how = "--model", "own.py:f", "--task", "node", "--method", "partition", "--parts", 2
    assert run("certify", "a.csv", "f,g", *how, "--out", "run").status == 0
    assert verify("run")
    kept = "--model", "run/model.safetensors", "--code", "own.py:f"
    answers = [run("predict", *data, *kept).out for data in [("a.csv", "f,g"), ("b.csv", "g,f")]]
    assert answers[0] == answers[1]
    assert len({row["prediction"] for row in json.loads(answers[0])["predictions"]}) == 2
    assert "node features lack g" in run("predict", "c.csv", "f,h", *kept).err


def test_a_function_of_molecules_comes_back_with_its_threshold(tmp_path, file):
    pytest.importorskip("rdkit")
    (tmp_path / "m.csv").write_text("smiles,y\nCCO,0\nCCCCCN,1\n")
    graphs = load(tmp_path / "m.csv")

    def length(smiles):
        return np.array([len(each) + 0.5 for each in smiles])

    model = models.Molecular(length, smiles=True, threshold=5)
    saved(Verified(model), file, graphs, budget={"edits": 1})
    assert load_defence(file, model=length).predict(graphs, **ONE) == [0, 1]
    with pytest.raises(GraphCertError, match="answers the stored probes otherwise"):
        load_defence(file, model=lambda smiles: length(smiles) + 1)


@pytest.mark.parametrize(
    "change",
    [
        {"probes": {"task": "edge", "outline": None}},
        {"probes": {"task": "class", "outline": {"sizes": [10**12]}}},
        {"answers": [{"scores": "x"}]},
        {"settings": 3},
        {"classes": [1, 1]},
        {"fingerprint": None},
    ],
)
def test_an_edited_file_is_refused(file, change):
    saved(Partitioned(density(), parts=2, classes=CLASSES), file)
    header, state = _saving.unpack(file)
    file.write_bytes(_saving.pack({**header, "own": header["own"] | change}, state))
    with pytest.raises(GraphCertError, match="damaged"):
        load_defence(file, model=density())


@pytest.mark.slow
def test_a_module_with_lazy_layers_loads_without_a_warning(file):
    torch = pytest.importorskip("torch")
    from torch_geometric.nn import GraphConv, global_add_pool

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.out = GraphConv(-1, 4), torch.nn.LazyLinear(2)

        def forward(self, x, edge_index, batch):
            return self.out(global_add_pool(self.conv(x, edge_index), batch))

    (net := Net())(torch.zeros(2, 3), torch.tensor([[0], [1]]), torch.tensor([0, 0]))
    model = models.PyG(net, node_labels=[0, 1, 2], fast=False)
    saved(Partitioned(model, parts=2, classes=CLASSES), file, GRAPHS[:2])
    load_defence(file, model=Net())


@pytest.mark.parametrize("kind", ["subclass", pytest.param("module", marks=pytest.mark.slow)])
def test_a_runs_folder_holds_no_weights(kind, tmp_path, file):
    class Own(models.VertexHistogram): ...

    def made():
        if kind == "subclass":
            return Own()
        exec(CODE, scope := {"__name__": "mine"})
        return models.PyG(scope["Net"](), node_labels=[0, 1, 2], threshold=0, fast=False)

    if kind == "module":
        pytest.importorskip("torch")
    model = made() if kind == "module" else made().fit(GRAPHS)
    run = Partitioned(model, parts=2, classes=model.classes or CLASSES).certify(
        GRAPHS[:2], out=tmp_path, **ONE
    )
    assert not _saving.unpack(file)[1]
    assert load_defence(file, model=model).predict(GRAPHS[:2], **ONE) == [c.prediction for c in run]
    with pytest.raises(GraphCertError, match="holds no weights"):
        load_defence(file, model=made())
