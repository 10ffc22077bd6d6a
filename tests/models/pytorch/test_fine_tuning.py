import copy
import random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch_geometric import nn
from torch_geometric.data import Batch
from torch_geometric.transforms import LocalDegreeProfile, ToDense

from graphcert import Graph, GraphCertError, Smoothed, defend, models, tune
from tests.builders import random_graph, write_tu
from tests.models.pytorch.dense_modules import Dense, DiffPool, Kipf
from tests.models.pytorch.modules import DELETING, NOISE, Net, graph


def task(labels=(0, 1), count=16):
    """Paths and cliques, whose nodes are all alike."""

    def one(i):
        n, clique = 6 + i % 3, i % 2
        edges = [(u, v) for v in range(n) for u in range(v) if clique or u == v - 1]
        return Graph(n, edges, y=labels[clique], node_features=np.ones((n, 3)))

    return [one(i) for i in range(count)]


def counting(ending=lambda scores: scores, outputs=2, columns=3):
    def body(m, data):
        return ending(m.read(m.hidden(data), data))

    return Net(nn.GraphConv(columns, 8), nn.global_mean_pool, outputs=outputs, body=body)


def accuracy(model, graphs, classes=None, noise=DELETING):
    return Smoothed(model, noise, classes=classes).certify(graphs, samples=50, seed=0).accuracy


def trained(model, graphs, noise=DELETING, **options):
    options = {"epochs": 20, "learning_rate": 0.05, "consistency": 1, **options}
    return models.fine_tune(model, graphs, noise, **options)


def same_weights(first, second):
    pairs = zip(first.state_dict().values(), second.state_dict().values(), strict=True)
    return all(torch.equal(a, b) for a, b in pairs)


class Starred(Net):
    def forward(self, *args):
        return self.head(self.conv(*args).relu().mean(0))


KINDS = {
    "logs": lambda: counting(lambda s: s.log_softmax(1)),
    "one logit": lambda: models.PyG(counting(torch.squeeze, 1), threshold=2),
    "one probability": lambda: counting(torch.sigmoid, 1),
    "transform": lambda: models.PyG(counting(columns=8), transform=LocalDegreeProfile()),
    "one graph": lambda: models.PyG(Starred(nn.GraphConv(3, 8)), arguments=["x", "edge_index"]),
    "stacked": lambda: Dense(nn.DenseGraphConv),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_learns_to_vote(kind):
    model, graphs = KINDS[kind](), task()
    tuned = trained(model, graphs)
    assert type(tuned) is type(model)
    assert accuracy(tuned, graphs[:6]) == 1


@pytest.mark.parametrize(
    "build",
    [
        lambda: models.PyG(DiffPool(), transform=ToDense(10)),
        lambda: models.PyG(Kipf(), arguments={"adj": "gcn sparse adj"}),
        lambda: models.PyG(Net(nn.SAGEConv(-1, 8)).double(), batch_size=3),
    ],
)
def test_other_modules_are_trained_and_still_vote(build):
    model = build()
    once, twice = (models.fine_tune(model, task(count=4), NOISE, epochs=k) for k in (1, 2))
    assert not same_weights(once.module, twice.module)
    accuracy(once, task(count=1))


@pytest.mark.parametrize(
    ("labels", "classes"), [((-1, 1), None), (("path", "clique"), ["path", "clique"])]
)
def test_columns_stand_for_the_classes_or_the_sorted_labels(labels, classes):
    tuned = trained(counting(), task(labels), classes=classes)
    assert accuracy(tuned, task(labels, 4), labels) == 1


@pytest.mark.parametrize("ending", [lambda s: s.softmax(1), lambda s: s.log_softmax(1).exp()])
def test_probabilities_train_as_their_logits_do(ending):
    logits, chances = counting(), counting(ending)
    chances.load_state_dict(logits.state_dict())
    first, second = (models.fine_tune(m, task(), NOISE, epochs=2) for m in (logits, chances))
    assert torch.allclose(first.head.weight, second.head.weight, atol=1e-5)


@pytest.mark.parametrize("batch_size", [None, 1])
def test_a_step_is_adamw_on_the_loss_of_the_samples_that_the_module_saw(batch_size):
    seen, graphs = [], [graph(5 + i, seed=i, y=i % 2) for i in range(4)]

    def body(m, data):
        if m.training:
            seen.append(data)
        return m.read(m.hidden(data), data)

    module = Net(body=body)
    tuned = models.fine_tune(models.PyG(module, batch_size=batch_size), graphs, NOISE, epochs=1)
    samples = sorted((d for b in seen for d in b.to_data_list()), key=lambda d: d.num_nodes)
    assert [data.num_nodes for data in samples] == [5, 5, 6, 6, 7, 7, 8, 8]
    assert not torch.equal(samples[-1].edge_index, samples[-2].edge_index)

    logs = module.eval()(Batch.from_data_list(samples)).log_softmax(1)
    mean = logs.exp().view(4, 2, 2).mean(1).repeat_interleave(2, 0)
    wrong = torch.nn.functional.nll_loss(logs, torch.tensor([0, 0, 1, 1] * 2))
    (wrong + 5 * (mean * (mean.log() - logs)).sum(1).mean()).backward()
    torch.optim.AdamW(module.parameters(), lr=3e-3).step()
    for ours, theirs in zip(tuned.module.parameters(), module.parameters(), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-5)


def test_edge_features_and_graph_attributes_reach_the_module():
    def body(m, d):
        return m.read(m.conv(d.x, d.edge_index, d.edge_attr).relu(), d) * d.sign[:, None]

    def data(i):
        made = random_graph(6, seed=i).replace(node_features=np.ones((6, 3))).to_pyg()
        made.edge_attr = torch.full((made.num_edges, 2), 4.0 * (i % 2) - 2)
        made.sign, made.y = torch.tensor([1.0 - i // 2 % 2 * 2]), torch.tensor([(i + i // 2) % 2])
        return made

    module = Net(nn.GINEConv(torch.nn.Linear(3, 8), edge_dim=2), body=body)
    graphs = [data(i) for i in range(16)]
    assert accuracy(trained(module, graphs), graphs[:4]) == 1
    with pytest.raises(GraphCertError, match="which edges are original"):
        trained(module, graphs, NOISE)


def test_graphs_with_other_data_get_calls_of_their_own():
    def body(m, data):
        if m.training:
            seen.append((data.num_graphs, data.edge_attr is None))
        return m.norm(m.read(m.hidden(data), data))

    seen, graphs = [], [graph(seed=i, y=i % 2, edge_features=i > 0) for i in range(6)]
    module = Net(body=body, norm=torch.nn.BatchNorm1d(2))
    tuned = models.fine_tune(module, graphs, DELETING, epochs=1, consistency=0)
    assert sorted(seen) == [(1, True), (5, False)] and tuned.norm.num_batches_tracked == 1


def test_it_repeats_with_a_seed_and_leaves_everything_else_alone():
    def body(m, data):
        m.kept = m.drop(m.norm(m.hidden(data)))
        return m.read(m.kept, data) * (1 + m.training * (random.random() + np.random.rand()))  # noqa: NPY002

    def generators():
        return random.getstate(), repr(np.random.get_state()), torch.get_rng_state().tolist()  # noqa: NPY002

    module = Net(body=body, norm=torch.nn.BatchNorm1d(8), drop=torch.nn.Dropout()).eval()
    module.head.bias.requires_grad_(False)
    before = copy.deepcopy(module)
    module(Batch.from_data_list([graph().to_pyg()]))
    state = generators()
    first, other = (models.fine_tune(module, task(), NOISE, epochs=2, seed=s) for s in (1, 2))
    assert generators() == state and same_weights(module, before)
    assert all(p.grad is None for p in module.parameters()) and not first.drop.training
    torch.rand(1), random.random()
    with torch.inference_mode():
        again = models.fine_tune(module, task(), NOISE, epochs=2, seed=1)
    assert same_weights(first, again) and not same_weights(first, other)
    assert first.norm.running_mean.any() and torch.equal(first.head.bias, module.head.bias)


@pytest.mark.parametrize(
    ("build", "options", "message"),
    [
        (models.WL, {}, "fit"),
        (lambda: Net(nn.GCNConv(3, 8, cached=True)), {}, "cached=False"),
        (lambda: counting(lambda s: s.argmax(1)), {}, "no gradient"),
        (lambda: counting(torch.detach), {}, "no gradient"),
        (lambda: counting().requires_grad_(False), {}, "no weights"),
        (lambda: counting(lambda s: s + (0 * s).sqrt()), {}, "diverged"),
        (counting, {"classes": "ab"}, "classes"),
        (counting, {"classes": [0, 2]}, "classes="),
        (counting, {"epochs": 0}, "epochs"),
        (counting, {"learning_rate": 0}, "learning_rate"),
        (counting, {"consistency": -1}, "consistency"),
    ],
)
def test_bad_input(build, options, message):
    with pytest.raises(GraphCertError, match=message):
        models.fine_tune(build(), task(count=4), DELETING, **options)


def test_tune_fine_tunes_a_copy_only_if_asked(tmp_path):
    pytest.importorskip("optuna")
    module, graphs = counting(), task()
    options = {"regions": DELETING, "budget": {"delete": 1}, "trials": 1, "samples": 100}
    assert tune(graphs, module, **options).model.module is module
    tuned = tune(graphs[:12], module, validation=graphs[12:], fine_tune=2, **options)
    assert tuned.model.module is not module and not same_weights(tuned.model.module, module)
    tuned.save(tmp_path)
    module.load_state_dict(load_file(tmp_path / "weights.safetensors"))
    assert same_weights(tuned.model.module, module)
    for choose in (lambda **o: tune(graphs, **options, **o), lambda **o: defend(graphs, **o)):
        with pytest.raises(GraphCertError, match="module of your own"):
            choose(fine_tune=True)


OWN = """
import torch
from torch_geometric import nn

def model():
    module = nn.Sequential("x, edge_index, batch", [
        (nn.GraphConv(1, 2), "x, edge_index -> x"), (nn.global_mean_pool, "x, batch -> x")])
    for weights in module.parameters():
        torch.nn.init.zeros_(weights)
    module[0].lin_rel.weight.data[1], module[0].lin_rel.bias.data[1] = 1, -3
    return module
"""


@pytest.mark.parametrize("command", ["tune", "defend"])
def test_the_commands_fine_tune_and_save_the_weights(command, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("graphcert._defending.candidates._SMOOTHING_VOTES", 100)
    pytest.importorskip("optuna")
    graphs = [
        g.replace(node_features=None, node_labels=[0] * g.num_nodes) for g in task((-1, 1), 24)
    ]
    data, own, out = write_tu(tmp_path / "TOY", graphs), tmp_path / "own.py", tmp_path / "out"
    own.write_text(OWN)
    more = ["--regions", "uniform", "--trials", 1, "--samples", 200] * (command == "tune")
    done = cli(command, data, "--model", f"{own}:model", "--classes", "-1,1", "--fine-tune", 1,
               "--budget", "delete=1", "--out", out, "--seed", 0, *more)  # fmt: skip
    assert done.status == 0, done.err
    zeros = load_file(out / "weights.safetensors")["module_0.lin_root.weight"]
    # In defend, the module as it is wins by verification.
    table = done.out.partition("On validation")[2].partition("\n\n")[0]
    assert zeros.any() if command == "tune" else table.count("fine-tuned") == 4
