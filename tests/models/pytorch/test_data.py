"""What becomes of a user's `Data` on its way to the module."""

import warnings

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import transforms
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_dense_adj

from graphcert import Dataset, Graph, GraphCertError, Noise, Smoothed, load, models
from graphcert._noise.samples import unperturbed
from tests.models.pytorch.modules import DELETING, NOISE, Net, close, graph, scores

ONE_WAY = Data(edge_index=torch.tensor([[0, 1, 1], [1, 0, 2]]), num_nodes=3)
ATTACKED = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=3)


def tells_directedness():
    return Smoothed(lambda samples: np.full(len(samples), int(samples.directed)), NOISE)


def quietly(function, *arguments):
    with warnings.catch_warnings(action="error"):
        return function(*arguments)


def test_an_attack_that_makes_arcs_symmetric_leaves_the_graph_directed():
    smoothed = tells_directedness()
    with pytest.warns(UserWarning, match=r"from_pyg\(data, directed=True\)"):
        smoothed.certify(ONE_WAY, samples=100)
    assert smoothed.predict(ATTACKED) == [1]


def test_anchors_settle_directedness():
    anchor = quietly(lambda: Graph.from_pyg(ONE_WAY, directed=True))
    assert tells_directedness().predict(ATTACKED, anchors=anchor) == [1]


def test_one_directed_request_does_not_undo_undirected_certificates():
    smoothed = tells_directedness()
    smoothed.certify(ATTACKED, samples=100)
    refusal = pytest.raises(GraphCertError, match="are directed, and the classifier's are undir")
    with pytest.warns(UserWarning, match="read as directed"), refusal:
        smoothed.predict(ONE_WAY)
    assert smoothed.predict(ATTACKED) == [0]


def with_adjacency(key):
    return lambda data: data.update({key: to_dense_adj(data.edge_index, max_num_nodes=9)[0]})


@pytest.mark.parametrize(
    "transform",
    [
        *map(with_adjacency, ["adj", "contacts", "x"]),
        transforms.AddRandomWalkPE(3),
        transforms.AddLaplacianEigenvectorPE(2),
    ],
)
def test_data_computed_from_edges_anchors_the_graph(transform):
    data = transform(graph().to_pyg())
    with pytest.warns(UserWarning, match="transform="):
        assert Graph.from_pyg(data).anchored
    data.anchored = True
    assert quietly(Dataset, Batch.from_data_list([data, data]))[1].anchored


def test_other_square_data_does_not_anchor():
    triangle = Graph(3, [(0, 1), (0, 2), (1, 2)], node_features=np.ones((3, 3))).to_pyg()
    data = graph().to_pyg().update({"distances": torch.rand(9, 9), "anchored": False})
    assert not any(each.anchored for each in quietly(Dataset, [triangle, data]))


def test_other_graphs_tell_edge_attributes_from_node_attributes():
    def path(n):
        data = Graph(n, [(0, 1), (1, 2)]).to_pyg()
        return data.update({"bond_type": torch.tensor([1, 1, 2, 2]), "charge": torch.ones(n)})

    assert [list(g.node_attrs) for g in quietly(Dataset, [path(4), path(5)])] == [["charge"]] * 2
    with pytest.warns(UserWarning, match="as many arcs as nodes"):
        Graph.from_pyg(path(4))


def weighted(key="edge_weight"):
    data = graph().to_pyg()
    return data.update({key: data.edge_index.sum(0).float() ** 2})


class Optional(Net):
    def forward(self, x, edge_index, batch, edge_weight=None, pos=None, label=None):
        assert label is None
        x = x if pos is None else x + pos
        return self.head(self.pool(self.conv(x, edge_index, edge_weight), batch))


def reading(key):
    return Net(body=lambda m, d: m.read(m.conv(d.x, d.edge_index, d[key]), d))


def same_scores(module, data, call=None, **options):
    expected = (call or module)(Batch.from_data_list([data])).detach().numpy()
    samples = Noise.uniform(delete=0).sample(Graph.from_pyg(data).replace(name="copy"), 2)
    return close(scores(models.PyG(module, batch_size=2, **options), samples)[0][:1], expected)


@pytest.mark.parametrize("transform", [None, lambda data: data])
@pytest.mark.parametrize("key", ["edge_weight", "edge_attr"])
def test_weights_reach_the_module_as_edge_features_do(key, transform):
    assert same_scores(reading(key), weighted(key), transform=transform)
    assert torch.equal(Graph.from_pyg(weighted(key)).to_pyg()[key], weighted(key)[key])
    with pytest.raises(GraphCertError, match="which edges are original"):
        Smoothed(models.PyG(reading(key), transform=transform), NOISE).predict(weighted(key))


def test_optional_parameters_get_weights_and_node_attributes():
    module = Optional()
    data = weighted().update({"pos": torch.rand(9, 3), "label": torch.arange(9)})
    assert same_scores(
        module, data, lambda b: module(b.x, b.edge_index, b.batch, b.edge_weight, b.pos)
    )
    assert Smoothed(module, DELETING).certify(data, samples=100)[0]._capacity.edge_features
    with pytest.raises(GraphCertError, match="which edges are original"):
        Smoothed(module, NOISE).predict(data)
    with pytest.raises(GraphCertError, match="Only some graphs"):
        scores(models.PyG(module), DELETING.sample(data, 2), [DELETING.sample(graph(), 2)])


def test_edge_data_that_is_lost_is_warned_of():
    with pytest.warns(UserWarning, match="edge_weight is dropped"):
        Graph.from_pyg(weighted().update({"edge_attr": weighted().edge_weight}))
    placed = graph().to_pyg().update({"pos": torch.rand(9, 2)})
    with pytest.warns(UserWarning, match="two directions"):
        Graph.from_pyg(transforms.Cartesian()(placed))
    assert quietly(Graph.from_pyg, transforms.Distance()(placed)).edge_features.shape[1] == 1


def test_load_keeps_edge_weights_as_weights():
    assert torch.equal(load([weighted()])[0].to_pyg().edge_weight, weighted().edge_weight)


@pytest.mark.parametrize("shape", [(9,), (9, 1)])
def test_x_keeps_its_shape(shape):
    def body(m, data):
        assert data.x.shape[1:] == shape[1:]
        return m.read(m.conv(m.embed(data.x).flatten(1), data.edge_index), data)

    data = graph().to_pyg().update({"x": torch.arange(9).reshape(shape)})
    assert same_scores(Net(body=body, embed=torch.nn.Embedding(9, 3)), data)


def test_whether_there_are_edge_features_does_not_depend_on_the_edges():
    featured, edgeless = nx.empty_graph(3), nx.empty_graph(3)
    featured.graph["anchored"] = edgeless.graph["anchored"] = False
    featured.add_edge(0, 1, edge_attr=[1.0, 2.0])
    assert unperturbed(Dataset([edgeless, featured])[0]).edge_features.shape == (0, 2)
    smoothed = Smoothed(lambda s: np.full(len(s), int(s.edge_features is None)), DELETING)
    assert smoothed.certify(featured, samples=100)[0].prediction == 0
    assert smoothed.predict(edgeless) == [0]
    featured.add_edge(1, 2)
    with pytest.raises(GraphCertError, match=r"\(1, 2\) has no edge_attr"):
        Graph.from_networkx(featured)
