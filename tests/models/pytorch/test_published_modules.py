"""Modules as their libraries leave them: with sequences, frozen, exported, or from a trainer."""

import warnings

import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.loader import DataLoader

from graphcert import Graph, GraphCertError, Smoothed, Verified, models
from graphcert._noise.samples import chunks
from tests.models.pytorch.modules import DELETING, NOISE, Net, close, graph, own_scores, scores


def certify(module, graphs, **options):
    model = models.PyG(module, fast=False, batch_size=8)
    return Smoothed(model, DELETING).certify(graphs, samples=20, seed=0, workers=1, **options)


def by_target(data):
    return data.sort(sort_by_row=False)


def one_by_one(module, samples, call=None):
    each = chunks(samples, 1)
    return np.concatenate([own_scores(module, one, call, by_target) for one in each])


class Weighted(nn.MessagePassing):
    def __init__(self, **options):
        super().__init__(nn.GRUAggregation(5, 8), **options)

    def forward(self, x, edge_index, edge_attr):
        return self.propagate(edge_index, x=x, edge_attr=edge_attr)

    def message(self, x_j, edge_attr):
        return torch.cat([x_j, edge_attr], 1)


@pytest.mark.parametrize("transform", [None, lambda data: data])
def test_a_sequence_of_messages_is_sorted_by_target_and_padded_by_no_other_sample(transform):
    def body(net, data):
        return net.read(net.conv(data.x, data.edge_index, data.edge_attr), data)

    module = Net(Weighted(), body=body)
    samples = DELETING.sample(graph(edge_features=True), 5, seed=0)
    found, path = scores(models.PyG(module, transform=transform), samples)
    assert "one sample at a time" in path and close(found, one_by_one(module, samples))
    assert not close(found, own_scores(module, samples, transform=by_target))


def test_an_lstm_is_verified_as_it_predicts_whatever_the_order_of_the_edges():
    module, clean = Net(nn.SAGEConv(3, 8, aggr="lstm"), nn.global_add_pool), graph(8)
    with torch.no_grad():  # Near a tie, so that one flip decides.
        module.head.bias -= module(by_target(clean.to_pyg()))[0] - torch.tensor([1e-2, 0])
    (certificate,) = Verified(module).certify([clean], budget={"delete": 1}, workers=1)
    less = [
        clean.replace(edges=np.delete(clean.edges, i, 0)[::-1]) for i in range(len(clean.edges))
    ]
    own = [int(module(by_target(each.to_pyg())).argmax()) for each in less]
    assert Verified(module).predict(less, workers=1) == own and 1 in own
    assert certificate.prediction == 0 and not certificate.certifies({"delete": 1})


def test_data_that_lists_neighbours_in_another_order_is_refused():
    module = Net(nn.SAGEConv(3, 8, aggr="lstm"), nn.global_add_pool)
    data = [by_target(graph(seed=seed).to_pyg()) for seed in range(8)]
    index = data[6].edge_index.flip(1)
    data[6].edge_index = index[:, index[1].argsort(stable=True)]
    with pytest.raises(GraphCertError, match=r"graph 6.*neighbours in order"):
        certify(module, data)


def test_the_remedy_for_an_lstm_without_edges_works():
    def body(net, data):
        if not data.edge_index.numel():
            data.edge_index = data.edge_index.new_zeros(2, 1)
        return net.read(net.hidden(data), data)

    samples, conv = NOISE.sample(graph(1), 1, seed=0), nn.SAGEConv(3, 8, aggr="lstm")
    with pytest.raises(GraphCertError, match=r"edge_index.new_zeros\(2, 1\)"):
        models.PyG(Net(conv))(samples)
    assert models.PyG(Net(conv, body=body))(samples).shape == (1, 2)


def apart(net, data):
    data.x = 2 * data.x
    rows = (
        net.conv(one.x, one.edge_index, one.edge_weight).sum(0) * one.heat + one.num_nodes
        for one in data.to_data_list()
    )
    return net.head(torch.stack(list(rows)))


def heated(n=9):
    data = graph(n).to_pyg()
    data.heat, data.edge_weight = torch.tensor([3.0]), data.edge_index.sum(0) / 9
    return Graph.from_pyg(data)


@pytest.mark.parametrize("transform", [None, lambda data: data])
def test_a_module_may_take_its_batch_apart(transform):
    module, samples = Net(body=apart), DELETING.sample(heated(), 4, seed=0)
    found, path = scores(models.PyG(module, transform=transform, batch_size=4), samples)
    assert "ordinary" in path and close(found, own_scores(module, samples))
    with pytest.raises(GraphCertError, match="edge_features=False"):
        scores(models.PyG(module, transform=transform), NOISE.sample(heated(), 4, seed=0))


def test_a_batch_of_graphs_without_nodes_comes_apart():
    def body(net, data):
        return torch.stack([net.head.bias + one.x.sum() for one in data.to_data_list()])

    empty = Graph(0, [], node_features=np.zeros((0, 3)))
    assert models.PyG(Net(body=body))(NOISE.sample(empty, 2, seed=0)).shape == (2, 2)


def test_the_size_of_one_graph_in_a_batch_cannot_steer_a_trace():
    def body(net, data):
        return net.read(net.hidden(data), data) * (1 if data[0].num_nodes < 20 else -1)

    _, path = scores(models.PyG(Net(body=body), batch_size=2), NOISE.sample(graph(), 2, seed=0))
    assert "it takes the batch apart" in path


class Summing(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head, self.drop = torch.nn.Linear(3, 2), torch.nn.Dropout()

    def forward(self, x, edge_index):
        return self.drop(self.head(x[edge_index[0]].tanh())).sum(0, keepdim=True)


def around(part):
    return Net(body=lambda net, data: net.part(data.x, edge_index=data.edge_index), part=part)


def call_of(module):
    return lambda data: module(data.x, data.edge_index)


@pytest.mark.filterwarnings("ignore:.*torch.jit.*")
def test_a_frozen_module_is_certified_and_known_by_its_weights(tmp_path):
    def frozen(module):
        return torch.jit.freeze(torch.jit.script(module.eval()))

    module, samples = Summing(), NOISE.sample(graph(), 3, seed=0)
    own, cold = one_by_one(module, samples, call_of(module)), frozen(module)
    assert close(models.PyG(around(cold), batch_size=1)(samples), own)
    certify(cold, [graph()], out=tmp_path)
    certify(frozen(module), [graph()], out=tmp_path)
    assert not hasattr(cold, "training")
    assert models.PyG(cold).content_digest() != models.PyG(frozen(Summing())).content_digest()
    assert close(models.PyG(frozen(module.double()))(samples), own)
    with pytest.raises(GraphCertError, match=r"before torch\.jit\.freeze"):
        models.fine_tune(cold, [graph(), graph(y=1)], NOISE)


def test_an_exported_module_is_certified_unless_its_mode_or_sizes_are_fixed_wrongly(tmp_path):
    data, free = graph(6).to_pyg(), ({0: torch.export.Dim("nodes")}, {1: torch.export.Dim("arcs")})

    def exported(module, shapes=free):
        given = {"edge_index": data.edge_index}
        return torch.export.export(module, (data.x,), given, dynamic_shapes=shapes).module()

    module, samples = Summing().eval(), DELETING.sample(graph(), 3, seed=0)
    own, first = one_by_one(module, samples, call_of(module)), exported(module)
    assert close(models.PyG(around(first), batch_size=1)(samples), own)
    certify(first, [graph()], out=tmp_path)
    certify(exported(module), [graph()], out=tmp_path)
    with pytest.raises(NotImplementedError):
        first.eval()
    with pytest.raises(GraphCertError, match=r"(?s)exported in training mode.*dynamic_shapes="):
        certify(exported(module.train(), None), [graph()])


@pytest.fixture
def doubles():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_built_in_networks_learn_the_same_under_a_default_of_float64(request):
    def learnt():
        model = models.GIN(epochs=1, layers=1, hidden=4)
        return model.fit([graph(seed=i, y=i % 2) for i in range(4)], balanced=True)(samples)

    samples = NOISE.sample(graph(), 2, seed=0)
    usual = learnt()
    request.getfixturevalue("doubles")
    assert np.array_equal(learnt(), usual)


def test_a_module_in_float64_gets_its_graphs_and_its_threshold_in_full(doubles):
    module, samples = Net(outputs=1), NOISE.sample(graph(), 2, seed=0)
    found = models.PyG(module, threshold=0.3)(samples)
    assert (found[:, 0] == 0.3).all()
    assert np.allclose(found[:, 1:], own_scores(module, samples), rtol=0, atol=1e-12)


def test_a_lightning_module_resumes_from_its_checkpoint(tmp_path):
    lightning, metrics = pytest.importorskip("lightning"), pytest.importorskip("torchmetrics")

    class Lit(lightning.LightningModule):
        def __init__(self, scale=1):
            super().__init__()
            self.save_hyperparameters()
            kinds = (metrics.AUROC, metrics.Precision, metrics.Recall)
            self.net, self.seen = Net(), metrics.MetricCollection([k(task="binary") for k in kinds])

        def forward(self, data):
            return self.net(data) * self.hparams.scale

        def training_step(self, data):
            self.seen.update(self(data)[:, 1].sigmoid(), data.y)
            return self(data).sum() / (1 + self.current_epoch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    class WarmingUp(Lit):
        def forward(self, data):
            return self.net(data) * self.warmth

        @property
        def warmth(self):
            return 1 + self.current_epoch

    def trained(kind):
        module, path = kind(), tmp_path / "last.ckpt"
        trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", barebones=True)
        trainer.fit(module, DataLoader([graph().to_pyg()]))
        trainer.save_checkpoint(path)
        return module, kind.load_from_checkpoint(path), kind.load_from_checkpoint(path, scale=2)

    with warnings.catch_warnings(action="ignore"):
        (module, loaded, other), (warm, cold, _) = trained(Lit), trained(WarmingUp)
    certify(module, [graph()], out=tmp_path / "run")
    certify(loaded, [graph()], out=tmp_path / "run")
    for first, second in ((loaded, other), (warm, cold)):
        assert models.PyG(first).content_digest() != models.PyG(second).content_digest()


def switches():
    backends = torch.backends
    newer = (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
    return [each.fp32_precision for each in newer]


def test_tf32_is_off_while_a_module_runs_and_back_afterwards():
    def older():
        return torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32

    def body(net, data):
        seen.add(older())
        return net.read(net.hidden(data), data)

    seen = set()
    torch.set_float32_matmul_precision("high")
    try:
        certify(Net(body=body), [graph()])
        assert seen == {(False, False)} and older() == (True, True)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="PyTorch before 2.9")
def test_the_newer_switches_of_tf32_are_restored_too():
    before, matmul = switches(), torch.backends.cuda.matmul
    matmul.fp32_precision = "tf32"
    try:
        with models.GCN().prepared_to_vote([], None):
            assert switches() == ["ieee"] * 3
        assert switches() == ["tf32", *before[1:]]
    finally:
        matmul.fp32_precision = before[0]


class Capped(torch.nn.Module):
    def __init__(self, cap):
        super().__init__()
        self.cap = cap

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor):
        return x.clamp(max=self.cap)


def test_a_scripted_module_is_known_by_its_attributes():
    first, same, other = (models.PyG(torch.jit.script(Capped(cap))) for cap in (3.0, 3.0, 9.0))
    assert first.content_digest() == same.content_digest() != other.content_digest()
