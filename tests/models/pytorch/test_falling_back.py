"""Whatever could mix rows or graphs takes the ordinary path, which names the cause.

Each case is added to a sound module with a weight of 0, so no check of scores can give it away.
"""

import pytest
import torch
from torch.nn import functional
from torch_geometric import nn, utils

from graphcert import models
from tests.models.pytorch.modules import DELETING, Net, close, graph, own_scores, scores, vouched


def through_a_view(x, d):
    y = x.clone()
    y[:, :4].mul_(2)
    return y


def caught(x, d):
    try:
        return x.view(-1, 7)
    except RuntimeError:
        return x


def caught_whatever_it_is(x, d):
    try:
        return x - x.mean(0)
    except BaseException:
        return x


def in_inference_mode(x, d):
    with torch.inference_mode():
        return through_a_view(x, d)


def from_itself(x, d):
    y = x.clone()
    return y.sub_(y[:, :1])


def into_one_row(x, d):
    return torch.zeros(8).expand(x.size(0), 8).masked_fill_(x > 0, 1)


def virtual_node(x, d):
    return (x + nn.global_mean_pool(x, d.batch)[d.batch])[d.edge_index[0]]


def to_nodes(messages, x, d):
    return utils.scatter(messages, d.edge_index[1], 0, x.size(0))


MIXING = {
    "mean of all rows": (lambda x, d: x - x.mean(0), "it calls mean"),
    "mean of everything": (lambda x, d: x - x.mean(), "it calls mean"),
    "a dimension from the end": (lambda x, d: x.softmax(-2), "it calls softmax"),
    "both dimensions": (lambda x, d: x / (1 + x.sum((0, 1))), "it calls sum"),
    "no dimensions": (lambda x, d: x / (1 + x.sum(())), "it calls sum"),
    "unbiased, not a dimension": (lambda x, d: x * x.std(True), "it calls std"),
    "running sums": (lambda x, d: x.cumsum(0), "it calls cumsum"),
    "rolled": (lambda x, d: x.roll(1, 0), "it calls roll"),
    "flipped": (lambda x, d: x.flip(0), "it calls flip"),
    "the first row": (lambda x, d: x + x[0], "it calls __getitem__"),
    "the first rows": (lambda x, d: x + x[:1], "it calls __getitem__"),
    "a column's first row": (lambda x, d: x + x[:, 0][..., :1], "it calls __getitem__"),
    "rows by a value": (lambda x, d: x[(x[:, 0] > 9e9).long()], "it calls __getitem__"),
    "rows against rows": (lambda x, d: x + (x[:, 0] * x[:, :1]).mean(1, True), "it calls mul"),
    "attention over all": (lambda x, d: (x @ x.T).softmax(1) @ x, "it calls T"),
    "rows cut anew": (lambda x, d: x.reshape(-1, 4).softmax(1).view(-1, 8), "it calls reshape"),
    "rows as columns": (lambda x, d: x.reshape(8, -1).softmax(1).view(-1, 8), "it calls reshape"),
    "a norm of all": (lambda x, d: functional.layer_norm(x, x.shape), "it calls layer_norm"),
    "batch statistics": (
        lambda x, d: functional.batch_norm(x, None, None, training=True),
        "it calls batch_norm",
    ),
    "PyG's LayerNorm": (lambda x, d: nn.LayerNorm(8, affine=False)(x), "it calls mean"),
    "classes from the batch": (
        lambda x, d: x * functional.one_hot((0 * x[:, 0]).long()),
        "one_hot",
    ),
    "the number of rows": (lambda x, d: x / x.size(0), "it calls div"),
    "the number of arcs": (lambda x, d: x * (d.edge_index.shape[1] > 0), "it calls gt"),
    "two numbers of rows": (lambda x, d: x * (x.size(0) > d.num_edges), "it calls gt"),
    "the number of graphs": (lambda x, d: x * int(d.batch.max()), "it calls max"),
    "a node's position": (lambda x, d: x + torch.arange(x.size(0))[:, None], "it calls add"),
    "a graph's position": (lambda x, d: x + d.batch[:, None], "it calls add"),
    "offsets": (lambda x, d: x * d.ptr[0], "neither a weight nor"),
    "an arc's direction": (
        lambda x, d: to_nodes(
            x[d.edge_index[0]] * (d.edge_index[0] < d.edge_index[1])[:, None], x, d
        ),
        "it calls lt",
    ),
    "arcs of another list": (
        lambda x, d: to_nodes(x[torch.cat([d.edge_index[0][:0], d.edge_index[0]])], x, d),
        "it calls __getitem__",
    ),
    "no size for a scatter": (
        lambda x, d: x * utils.scatter(x[d.edge_index[0]], d.edge_index[1]).size(1),
        "it calls scatter",
    ),
    "a virtual node": (lambda x, d: to_nodes(virtual_node(x, d), x, d), "flows back"),
    "a write through a view": (through_a_view, "through a view"),
    "a caught error": (caught, "it calls view"),
    "a caught refusal": (caught_whatever_it_is, "it calls mean"),
    "a write in inference mode": (in_inference_mode, "inference_mode"),
    "a write to what is being read": (from_itself, "overlaps"),
    "a write to an expanded row": (into_one_row, "overlaps"),
    "a number of arcs in a set": (lambda x, d: x * (d.num_edges in {0, 1}), "it calls __int__"),
    "a number of graphs as a key": (lambda x, d: x * {1: 2}.get(d.num_graphs, 1), "__int__"),
    "degrees in half precision": (
        lambda x, d: x * utils.degree(d.edge_index[1], x.size(0), torch.bfloat16)[:, None],
        "bfloat16",
    ),
    "noise": (lambda x, d: x + torch.rand_like(x), "it calls rand_like"),
    "half precision": (lambda x, d: x.to(torch.bfloat16).float(), "bfloat16"),
}


@pytest.mark.filterwarnings("ignore:Use of masked_fill_ on expanded")
@pytest.mark.parametrize("kind", MIXING)
def test_what_could_mix_rows_falls_back(kind):
    function, reason = MIXING[kind]

    def body(m, data):
        hidden = m.hidden(data)
        return m.read(hidden + 0 * function(hidden, data), data)

    module, samples = Net(body=body), DELETING.sample(graph(), 8, seed=0)
    found, path = scores(vouched(models.PyG(module, batch_size=8), graph()), samples)
    assert "ordinary path: " in path and reason in path
    assert close(found, own_scores(module, samples))


def test_a_weight_with_a_row_for_each_node_of_the_trace_falls_back():
    def body(m, data):
        return m.read(m.hidden(data) + m.places, data)

    module = Net(body=body, places=torch.nn.Parameter(torch.zeros(18, 8)))
    path = scores(models.PyG(module, batch_size=2), DELETING.sample(graph(9), 2, seed=0))[1]
    assert "ordinary path: it calls add" in path


def test_a_torchscript_function_falls_back_and_still_works():
    unit = torch.jit.CompilationUnit("def no_arcs(index):\n    return index.size(1) == 0\n")

    def body(m, data):
        return m.read(m.hidden(data) + unit.no_arcs(data.edge_index), data)

    module, samples = Net(body=body), DELETING.sample(graph(), 8, seed=0)
    found, path = scores(models.PyG(module, batch_size=8), samples)
    assert "ordinary path: TorchScript" in path and close(found, own_scores(module, samples))


def test_a_write_to_no_rows_falls_back():
    def body(m, data):
        x = m.hidden(data)
        messages = x[data.edge_index[0]][:, :1]
        doubled = messages.contiguous().mul_(2)  # With rows, this leaves the messages alone.
        return m.read(x + to_nodes(messages + doubled, x, data), data)

    no_arcs = DELETING.sample(graph(1), 8, seed=0)
    path = scores(models.PyG(Net(body=body), batch_size=8), no_arcs)[1]
    assert "ordinary path: it writes to a tensor that is empty" in path


def test_a_users_aggregation_never_gets_the_number_of_graphs():
    class Odd(nn.SumAggregation):
        def forward(self, x, index, ptr, dim_size, dim):
            return super().forward(x, index) * (1 if dim_size < 999 else -1)

    path = scores(models.PyG(Net(pool=Odd())), DELETING.sample(graph(), 8, seed=0))[1]
    assert "ordinary path: it calls max" in path
