"""An operation joins the fast path by registering itself, with no edit elsewhere."""

from dataclasses import dataclass

import pytest
import torch
from torch_geometric import nn

from graphcert import models
from graphcert._registry import Registry
from graphcert.models._torch import ops, tracer
from graphcert.models._torch.steps import Op, Value
from graphcert.models._torch.trace import EDGE_INDEX, Declined
from tests.models.pytorch.modules import NOISE, Net, close, graph, own_scores, scores


class Contrast(nn.MessagePassing):
    """How far each node is from the mean of its neighbours."""

    def __init__(self):
        super().__init__(aggr="mean")
        self.gain = torch.nn.Parameter(torch.rand(8))

    def forward(self, x, edge_index):
        return self.gain * (self.propagate(edge_index, x=x) - x).asinh()


@dataclass(frozen=True)
class ContrastStep(Op):
    x: Value
    gain: torch.Tensor
    reach = "neighbours"

    def run(self, graphs, x):
        return self.gain * graphs.aggregate(x, "mean", -1.0).asinh()


def read_contrast(trace, layer, x, edge_index):
    if trace.known(edge_index) != EDGE_INDEX:
        raise Declined("other edges")
    step = ContrastStep(trace.on_nodes(x), layer.gain)
    return trace.stand_in(trace.add(step), x, *x.shape)


def unit_rows(x):
    return x / (1 + x.median(dim=1, keepdim=True).values)


def contrasting():
    def body(m, data):
        return m.read(m.conv(m.conv(m.embed(data.x), data.edge_index), data.edge_index), data)

    return Net(Contrast(), body=body, embed=torch.nn.Linear(3, 8))


def applying(function):
    return lambda: Net(body=lambda m, data: m.read(function(m.hidden(data)), data))


TOYS = {
    "layer": (contrasting, Contrast, read_contrast),
    "call": (applying(torch.atan), torch.atan, lambda trace, x: trace.rows(torch.atan, x)),
    "frame": (applying(unit_rows), unit_rows, lambda trace, x: trace.rows(unit_rows, x)),
}


@pytest.fixture
def own_registry(monkeypatch):
    """So that other tests meet no toy."""
    registry = Registry()
    for name, entry in ops.OPS.items():
        registry.add(name, entry)
    for module in (ops, tracer):
        monkeypatch.setattr(module, "OPS", registry)


@pytest.mark.parametrize("seen", TOYS)
def test_a_registered_toy_takes_the_fast_path(seen, own_registry):
    make, target, reader = TOYS[seen]
    module, samples = make(), NOISE.sample(graph(), 70, seed=0)
    assert "ordinary path: it " in scores(models.PyG(module, batch_size=70), samples)[1]
    ops.traces("toy", seen, target)(reader)
    found, path = scores(models.PyG(module), samples)
    assert path == "PyG(Net, fast path)"
    assert close(found, own_scores(module, samples))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: torch.add(x, x, out=torch.zeros_like(x)), "add with out= or generator="),
        (lambda x: torch.cat(tensors=[x], dim=1), "cat"),
        (lambda x: x.view(torch.int32).float() * 0, "view"),
    ],
)
def test_arguments_that_no_reader_takes_are_refused(function, name):
    model = models.PyG(applying(function)(), batch_size=8)
    assert f"it calls {name})" in scores(model, NOISE.sample(graph(), 8, seed=0))[1]
