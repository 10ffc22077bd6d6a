import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.loader import DenseDataLoader
from torch_geometric.transforms import RemoveIsolatedNodes, ToDense

from graphcert import Graph, GraphCertError, Noise, Smoothed, Verified, models
from tests.models.pytorch.dense_modules import Dense, DiffPool, Kipf, MeanOverPadding
from tests.models.pytorch.modules import DELETING, NOISE, close, graph, scores

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Sparse")


def certify(model, graphs=None, noise=NOISE):
    return Smoothed(model, noise).certify(graphs or [graph(), graph(2)], samples=50, seed=0)


def described(module, adj, **options):
    return models.PyG(module, arguments={"adj": adj}, **options)


@torch.no_grad()
def by_dense_loader(module, samples, size=None):
    (batch,) = DenseDataLoader([ToDense(size)(data) for data in samples.pyg()], len(samples))
    output = module(batch.x, batch.adj, *[batch.mask][: type(module) is not Dense])
    return (output[0] if isinstance(output, tuple) else output).numpy()


@torch.no_grad()
def one_by_one(module, samples, matrices):
    x = torch.tensor(samples.nodes.features, dtype=torch.float32)
    return torch.cat([module(x, torch.tensor(a, dtype=torch.float32)) for a in matrices]).numpy()


def normalised(adj):
    adj = adj + np.eye(len(adj))
    roots = np.diag(adj.sum(1) ** -0.5)
    return roots @ adj @ roots


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("build", [Dense, lambda: Dense(nn.DenseGraphConv), DiffPool])
def test_same_scores_as_pygs_dense_loader(build, directed):
    module, samples = build(), NOISE.sample(graph(directed=directed, loops=True), 70, seed=0)
    found, path = scores(models.PyG(module, batch_size=32), samples)
    assert close(found, by_dense_loader(module, samples))
    assert "ordinary path: it takes a stacked adj" in path


@pytest.mark.parametrize("build", [DiffPool, lambda: described(Kipf(), "gcn adj")])
def test_they_are_certified_and_verified(build):
    model = build()
    assert certify(model)[0].samples == 50
    assert len(Verified(model).certify([graph(4)], budget=1)) == 1


def test_a_graph_without_nodes_gets_an_answer():
    found = scores(models.PyG(DiffPool(), batch_size=4), NOISE.sample(graph(0), 3, seed=0))[0]
    assert found.shape == (3, 2) and np.isfinite(found).all()


@pytest.mark.parametrize("layout", ["", "sparse"])
@pytest.mark.parametrize("words", ["", "gcn", "transposed", "gcn transposed"])
def test_the_matrix_is_made_for_each_sample_as_described(words, layout):
    module, samples = Kipf(), NOISE.sample(graph(directed=True, loops=True), 9, seed=0)
    matrices = [a.T if "transposed" in words else a for a in samples.dense()]
    expected = one_by_one(
        module, samples, map(normalised, matrices) if "gcn" in words else matrices
    )
    for transform in (None, ToDense()):
        model = described(module, f"{words} {layout} adj", transform=transform)
        assert close(model(samples), expected)


def test_a_sparse_matrix_with_a_batch_vector_holds_many_graphs():
    class Joined(Kipf):
        def forward(self, x, adj, batch):
            hidden = torch.spmm(adj, torch.mm(x, self.first.weight.T)).relu()
            return self.head(nn.global_mean_pool(hidden, batch)).log_softmax(dim=1)

    module, reference, samples = Joined(), Kipf(), NOISE.sample(graph(), 9, seed=0)
    reference.load_state_dict(module.state_dict())
    expected = one_by_one(reference, samples, map(normalised, samples.dense()))
    for adj in ("gcn sparse adj", "gcn adj"):
        assert close(described(module, adj)(samples), expected)


def test_a_module_that_may_expect_normalisation_must_say():
    module, samples = Kipf(), NOISE.sample(graph(), 5, seed=0)
    with pytest.raises(GraphCertError, match="gcn adj"):
        models.PyG(module)(samples)
    plain = models.PyG(module, arguments={"adj": "adj"})
    assert close(plain(samples), one_by_one(module, samples, samples.dense()))


def test_padding_that_matters_must_be_named_and_comes_from_a_transform():
    module, samples = MeanOverPadding(), NOISE.sample(graph(), 5, seed=0)
    with pytest.raises(GraphCertError, match=r"ToDense\(n\)"):
        models.PyG(module)(samples)
    unpadded = models.PyG(module, arguments={"adj": "adj"})
    assert close(unpadded(samples), by_dense_loader(module, samples))
    padded = models.PyG(module, transform=ToDense(20))
    assert close(padded(samples), by_dense_loader(module, samples, 20))
    certify(padded)


def test_samples_that_a_transform_resizes_are_not_padded_to_each_other():
    module, samples = Dense(), Noise.uniform(delete=0.6).sample(graph(), 9, seed=0)
    each = [ToDense()(RemoveIsolatedNodes()(data)) for data in samples.pyg()]
    assert len({len(data.x) for data in each}) > 1
    expected = torch.cat([module(data.x, data.adj) for data in each]).detach().numpy()
    assert close(models.PyG(module, transform=RemoveIsolatedNodes())(samples), expected)


def test_weights_must_be_declared_and_count_as_edge_features():
    data, module = graph().to_pyg(), Dense()
    data.edge_attr = 1 + data.edge_index.sum(0) / 10
    with pytest.raises(GraphCertError, match="weighted adj"):
        certify(module, [data], DELETING)
    weighted, samples = described(module, "weighted adj"), DELETING.sample(data, 9, seed=0)
    assert close(weighted(samples), by_dense_loader(module, samples))
    assert weighted._reads_edge_features and not described(module, "adj")._reads_edge_features
    with pytest.raises(GraphCertError, match="which edges are original"):
        certify(weighted, [data])
    with pytest.raises(GraphCertError, match="one number on each edge"):
        certify(weighted, [graph(edge_features=True)], DELETING)


@pytest.mark.parametrize("noise", [NOISE, DELETING])
def test_one_column_of_edge_features_is_in_doubt_under_any_noise(noise):
    weighted = graph().replace(edge_features=np.ones((graph().num_edges, 1)))
    with pytest.raises(GraphCertError, match="weighted adj"):
        certify(Dense(), [weighted], noise)
    certify(described(Dense(), "adj"), [weighted], noise)
    certify(models.PyG(Dense(), edge_features=False), [weighted], noise)


def test_mistakes_with_to_dense_are_explained():
    with pytest.raises(GraphCertError, match=r"^On graph 0: The transform raised .* largest graph"):
        certify(models.PyG(DiffPool(), transform=ToDense(3)))
    padded = models.PyG(DiffPool(), transform=ToDense(20))
    with pytest.raises(GraphCertError, match="edge_features=False"):
        certify(padded, [graph(edge_features=True)], DELETING)


def test_a_module_that_gets_no_matrix_is_told_how_to_get_one():
    class FromData(Dense):
        def forward(self, data):
            return super().forward(data.x, data.adj)

    class Both(Dense):
        def forward(self, x, adj, edge_index=None):
            return super().forward(x, adj)

    with pytest.raises(GraphCertError, match=r"transform=ToDense\(\), batch_size=1"):
        certify(FromData())
    certify(models.PyG(FromData(), transform=ToDense(), batch_size=1))
    with pytest.raises(GraphCertError, match='"adj": "adj"'):
        certify(Both())
    certify(described(Both(), "adj"))


@pytest.mark.parametrize("transform", [None, lambda data: data])
def test_a_stored_matrix_is_compared_and_never_voted_on(transform):
    data, module = graph().to_pyg(), Kipf()
    data.adj = torch.tensor(normalised(ToDense()(data).adj.numpy()), dtype=torch.float32)
    with pytest.warns(UserWarning, match="anchored"):
        data = Graph.from_pyg(data)
    samples = NOISE.sample(data, 9, seed=0)
    expected = one_by_one(module, samples, map(normalised, samples.dense()))
    model = described(module, "gcn adj", transform=transform)
    assert close(model(samples), expected)
    certify(model, [data])
    with pytest.raises(GraphCertError, match="stored adj"):
        certify(described(module, "adj"), [data])


def test_graphs_that_hold_only_a_matrix_are_refused():
    with pytest.raises(GraphCertError, match="transform=ToDense"):
        certify(Dense(), [ToDense(12)(graph().to_pyg())])


def test_repeated_edges_that_would_add_up_are_refused():
    data = graph().to_pyg()
    data.edge_index = data.edge_index.repeat(1, 2)
    with pytest.raises(GraphCertError, match="coalesce"):
        certify(Dense(nn.DenseGraphConv), [data])


def test_a_layout_in_doubt_is_refused():
    class Either(Kipf):
        def forward(self, x, adj):
            return self.head((adj @ self.first(x)).softmax(dim=1).amax(-2))

    class Listed(Dense):
        def forward(self, x, adj):
            return self.head(self.conv(x, adj).mean(0))

    with pytest.raises(GraphCertError, match='"stacked adj"'):
        certify(Either())
    certify(described(Either(), "single adj"))
    with pytest.raises(GraphCertError, match='"adj": "edge_index"'):
        certify(Listed(nn.GCNConv))
    certify(described(Listed(nn.GCNConv), "edge_index"))


def test_statistics_of_the_stack_are_refused():
    class Centred(Dense):
        def forward(self, x, adj):
            hidden = self.conv(x, adj)
            return self.head((hidden - hidden.mean((0, 1))).relu().mean(1))

    with pytest.raises(GraphCertError, match="statistics of the batch"):
        certify(Centred())
    module = Dense()
    module.norm = torch.nn.BatchNorm1d(8, track_running_stats=False)
    with pytest.raises(GraphCertError, match="track_running_stats=True"):
        certify(module)


def test_large_graphs_come_few_at_a_time_or_are_refused():
    def path(n):
        edges = np.column_stack([np.arange(n - 1), np.arange(1, n)])
        return DELETING.sample(Graph(n, edges, node_features=np.ones((n, 3))), 8, seed=0)

    module, sizes = Dense(), []
    module.conv.register_forward_pre_hook(lambda _, given: sizes.append(len(given[1])))
    models.PyG(module)(path(600))
    assert max(sizes) <= 2
    with pytest.raises(GraphCertError, match="sparse adj"):
        models.PyG(Kipf())(path(20_000))
    assert described(Kipf(), "gcn sparse adj")(path(20_000)).shape == (8, 2)
