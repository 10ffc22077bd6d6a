"""A module is told what it wanted of a graph and did not get."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric import nn

from graphcert import Graph, GraphCertError, Smoothed, Verified, models
from tests.models.pytorch.modules import NOISE, Net, graph

ATTRS = {"age": np.arange(9) / 2, "city": list("abcdefghi")}


def answer(module, graph, *, nodes=False):
    model = module if isinstance(module, models.PyG) else models.PyG(module)
    return (model.for_nodes() if nodes else model)(NOISE.sample(graph, 2, seed=0))


def refusal(module, graph, **options):
    with pytest.raises(GraphCertError) as caught:
        answer(module, graph, **options)
    assert "NoneType" not in str(caught.value)
    return str(caught.value)


def reading(read):
    def body(net, data):
        read(data)
        return net.read(net.hidden(data), data)

    return Net(body=body)


NEEDING_X = {
    "data": lambda: (Net(), False),
    "names": lambda: (nn.GraphSAGE(3, 4, 2), True),
    "positions": lambda: (models.PyG(nn.GATConv(3, 2), arguments=["x", "edge_index"]), True),
    "adj_t": lambda: (models.PyG(nn.GCNConv(3, 2), arguments={"edge_index": "adj_t"}), True),
    "adj": lambda: (nn.DenseSAGEConv(3, 2), True),
    "transform": lambda: (models.PyG(Net(), transform=lambda d: d.update({"x": -d.x})), False),
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("kind", NEEDING_X)
def test_a_module_that_needs_x_is_told_how_to_load_features(kind):
    module, nodes = NEEDING_X[kind]()
    told = refusal(module, graph().replace(node_features=None, node_attrs=ATTRS), nodes=nodes)
    assert "needs x, and the graph has no node features" in told
    assert "attributes ('age'), but those are no features" in told and "(--features)" in told


def test_labels_that_fit_no_first_layer_lead_to_features_too():
    bare = graph().replace(node_features=None, node_attrs=ATTRS, node_labels=ATTRS["city"])
    assert all(words in refusal(Net(), bare) for words in ("('age')", "(--features)"))


@pytest.mark.parametrize(
    ("read", "told"),
    [
        (lambda data: data.y.view(-1), "needs y, which it never gets"),
        (lambda data: data.clone()["y"], "needs y, which it never gets"),
        (lambda data: (data.edge_weight, -data.pos), "needs 'pos', which the graph does not have"),
        (lambda data: data.edge_attr.float(), "needs edge_attr, and gets no edge features"),
        (lambda data: data.val_mask, "needs val_mask, which is no node attribute"),
        (lambda data: data.aged, "Did you mean 'age'"),
        (lambda data: data.city, "'city', which is not numbers"),
        (lambda data: (data.y, 1 / 0), "raised ZeroDivisionError"),
    ],
)
def test_what_a_module_reads_in_vain_is_named(read, told):
    found = refusal(reading(read), graph().replace(node_attrs=ATTRS))
    assert told in found and found.count(" needs ") <= 1


class WithTarget(nn.GCNConv):
    def forward(self, x, edge_index, y):
        return super().forward(x, edge_index)


def test_a_parameter_for_y_can_be_given_none():
    module = WithTarget(3, 2)
    assert 'arguments={"y": None}' in refusal(module, graph(), nodes=True)
    assert len(answer(models.PyG(module, arguments={"y": None}), graph(), nodes=True)) == 18


def test_so_is_a_module_that_reads_y_only_while_it_trains():
    module = Net(body=lambda net, d: net.read(net.hidden(d), d) + (net.training and d.y.sum()))
    with pytest.raises(GraphCertError, match="In training mode, Net needs y"):
        models.fine_tune(module, [graph(), graph(y=1)], NOISE, epochs=1)


def with_gaps(graph, form=np.array):
    x = graph.node_features.copy()
    x[-1, :2] = np.nan
    return graph.replace(node_features=form(x))


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_gaps_that_reach_the_scores_are_counted_also_on_the_fast_path(form):
    samples, clean = NOISE.sample(with_gaps(graph(), form), 2, seed=0), NOISE.sample(graph(), 2)
    for model in (models.PyG(Net()), models.PyG(nn.GCN(3, 2, 1)).for_nodes()):
        with model.prepared_to_vote([clean], None) as running:
            assert "fast path" in repr(running)
            with pytest.raises(
                GraphCertError, match=r"2 gaps in the node features.*replace\(node_f"
            ):
                running(samples)


def test_no_graph_with_such_gaps_is_certified():
    graphs = [graph(5, seed=seed) for seed in range(12)]
    graphs[7] = with_gaps(graphs[7])
    with pytest.raises(GraphCertError, match=r"graph 7.*2 gaps"):
        Verified(Net()).certify(graphs, budget={"delete": 1}, workers=1)


class Neighbours(torch.nn.Module):
    """Sure of its class, and without a weight for the columns that have gaps."""

    def __init__(self):
        super().__init__()
        self.conv = nn.SAGEConv(3, 2, root_weight=False)
        self.conv.lin_l.weight.data[:, :2], self.conv.lin_l.bias.data[0] = 0, 1e3

    def forward(self, x, edge_index):
        return self.conv(x, edge_index)


def test_no_bound_hides_a_gap_that_only_an_added_edge_reaches():
    x = np.random.default_rng(0).normal(size=(40, 3))
    network = with_gaps(Graph(40, [(0, 1), (1, 2)], node_features=x, node_y=np.arange(40) % 2))
    with pytest.raises(GraphCertError, match="2 gaps"):
        Verified(Neighbours()).certify_nodes(network, [0], budget={"add": 1}, workers=1)


def test_gaps_are_not_blamed_on_a_module_that_fills_them():
    def filling(factor):
        return Net(body=lambda n, d: n.read(n.conv(d.x.nan_to_num(), d.edge_index), d) * factor)

    assert np.isfinite(answer(filling(1), with_gaps(graph()))).all()
    with pytest.raises(GraphCertError, match="NaN among its scores"):
        Smoothed(filling(np.nan), NOISE).certify([with_gaps(graph())], samples=20, workers=1)


def test_only_the_attributes_that_a_module_reads_are_blamed():
    gaps = np.where(np.arange(9) < 3, np.nan, 1)
    module = Net(body=lambda net, d: net.read(net.hidden(d) * d.age[:, None], d))
    told = refusal(module, graph().replace(node_attrs={"age": gaps, "size": gaps}))
    assert "3 gaps in the node attribute 'age'. " in told and "size" not in told
