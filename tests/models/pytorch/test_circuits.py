"""A circuit's balls hold the module's own scores, for every traced operation."""

import numpy as np
import pytest
import torch
from torch.nn import Linear, Module
from torch_geometric.nn import SimpleConv

from graphcert import Graph, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert._threats.pairs.flips import flipped
from graphcert.models._circuits.adjacency import Adjacency
from graphcert.models._circuits.balls import Ball
from graphcert.models._circuits.gates import Affine
from graphcert.models._circuits.variant_rows import GraphRows, VariantRows
from graphcert.models._torch.as_circuit import as_circuit
from graphcert.models._torch.tracer import traced
from tests.models.pytorch.random_modules import LAYERS, ROWS, W

WITHOUT_A_BOUND = {"layer norm", "softmax", "gru"}


class Block(Module):
    def __init__(self, layer, rows):
        super().__init__()
        self.embed, self.head = Linear(3, W), Linear(W, 3)
        self.layer, self.rows, self.last = LAYERS[layer](), ROWS[rows](), LAYERS["sage"]()

    def forward(self, data):
        x = self.rows(self.layer(self.embed(data.x), data), data)
        return self.head(self.last(x, data))


def graph_for(random, directed):
    edges = [(u, v) for u in range(8) for v in range(0 if directed else u, 8)]
    edges = random.permutation(edges)[:12]
    graph = Graph(9, edges, directed=directed, node_features=random.standard_normal((9, 3)) * 5)
    return graph.replace(
        edge_features=random.random((len(graph.edges), 2)),
        node_attrs={"kind": random.integers(2, size=9)},
    )


def compared(module, directed):
    """The circuit, and its widest radius as a share of the largest score."""
    random = np.random.default_rng(directed)
    graph, nodes = graph_for(random, directed), np.arange(9)
    probe = Noise.uniform(delete=0.3).sample(graph, 4, seed=0)
    with models.PyG(module).for_nodes().prepared_to_vote([probe], None) as running:
        circuit, widest = running.circuit(graph), 0
        features = circuit.edge_data(graph) if circuit.reads_edge_features else None
        adjacency = Adjacency.of(graph, circuit.both_ways)
        rows = VariantRows(
            GraphRows(circuit, adjacency, circuit.fixed_rows(graph.nodes), features), 3
        )
        pairs = np.argwhere(~np.eye(9, dtype=bool) if directed else np.tri(9, k=-1).T)
        pairs = pairs if features is None else graph.edges[np.ptp(graph.edges, axis=1) > 0]
        for _ in range(8):
            flips = random.permutation(pairs)[:3]
            own = running.by_itself().rows(unperturbed(flipped(graph, flips)), nodes)[0]
            moves = np.tile(np.sort(flips[:, 0] << 32 | flips[:, 1]), (9, 1))
            ball = rows.of(len(circuit.gates) - 1, nodes, moves)
            slack = ball.radius() if circuit.is_rigorous else 1e-3 * abs(own).max()
            assert (abs(own - ball.mid) <= slack).all()
            widest = max(widest, ball.radius().max() / abs(own).max())
    return circuit, widest


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("directed", [False, True])
def test_each_layer_stays_within_a_narrow_ball(layer, directed):
    circuit, widest = compared(Block(layer, "relu"), directed)
    assert circuit.is_rigorous == (layer not in WITHOUT_A_BOUND)
    assert widest < 0.05


# A module that compares is not traced.
@pytest.mark.parametrize("rows", [name for name in ROWS if name != "where"])
def test_each_function_of_rows_stays_within_a_narrow_ball(rows):
    circuit, widest = compared(Block("gin", rows), False)
    assert circuit.is_rigorous == (rows not in WITHOUT_A_BOUND)
    assert widest < 0.05


def test_the_radius_of_a_sum_holds_in_any_order():
    random = np.random.default_rng(0)
    x = np.float32([2**24, *[1] * 200, *[0] * 2_000])
    gate = Affine((0,), 1, (np.ones((len(x), 1)),), np.zeros(1), np.zeros(1), 1)
    ball = gate.bound(Ball.exactly(x[None]))
    totals = [np.cumsum(order)[-1] for order in (x, x[::-1], random.permutation(x))]
    errors = abs(np.array(totals, float) - ball.mid[0, 0])
    # From the front, every 1 is lost. The zeros widen nothing.
    assert errors[0] == 200 and errors.max() <= ball.rad[0, 0] < 205


def test_fewer_bits_than_float32_leave_a_module_without_a_circuit():
    graph = graph_for(np.random.default_rng(0), False)
    probe = Noise.uniform(delete=0.3).sample(graph, 4, seed=0)
    with models.PyG(Block("gin", "relu")).for_nodes().prepared_to_vote([probe], None) as running:
        torch.set_float32_matmul_precision("medium")
        try:
            assert running.circuit(graph) is None
        finally:
            torch.set_float32_matmul_precision("highest")
        assert running.circuit(graph) is not None


def far_norm():
    norm = torch.nn.BatchNorm1d(3).eval()
    norm.running_mean[:], norm.running_var[:] = torch.tensor([[1e3, -3, 1.7e12], [1e-3, 0, 1e20]])
    return norm


# Of a node's features x, their sum h over its neighbours, and its whole number k.
EXTREMES = {
    "large bias": lambda m, x, h, k: h + 1e17,
    "far norm": lambda m, x, h, k: m.norm(h),
    "whole numbers": lambda m, x, h, k: h * 0 + (k + 1023.3) + (k - 2e7),
    "minus zero": lambda m, x, h, k: (1 / -h.relu()).clamp(-2, 2),
    "signed pole": lambda m, x, h, k: (x / (h.relu() * m.signs)).tanh(),
    "root": lambda m, x, h, k: h.abs().rsqrt().clamp(max=9),
    "product": lambda m, x, h, k: h * x - h.square(),
    "exponential": lambda m, x, h, k: h.exp() + torch.nn.functional.elu(x),
    "squashed": lambda m, x, h, k: torch.nn.functional.logsigmoid(h) + h.sigmoid(),
    "smooth": lambda m, x, h, k: torch.nn.functional.silu(h) + torch.nn.functional.gelu(h),
    "long numbers": lambda m, x, h, k: h * 0 + (k**6 + 1 - k**6),
    "rounded to compare": lambda m, x, h, k: h * 0 + (k + 1_700_000_000 > m.signs[:1] * 0 + 1.7e9),
    "high power": lambda m, x, h, k: h**40,
    "tiny factor of a norm": lambda m, x, h, k: torch.nn.functional.batch_norm(
        h, m.signs, m.signs**2 * 1e26, m.signs * 1e-30
    ),
    "tiny factor": lambda m, x, h, k: h * 1e-46,
    "huge factor": lambda m, x, h, k: h * 1e39,
}


class Extreme(Module):
    def __init__(self, name):
        super().__init__()
        self.name, self.sum, self.norm = name, SimpleConv("sum"), far_norm()
        self.signs = torch.nn.Parameter(torch.tensor([1.3, -0.7, 0.01]))

    def forward(self, data):
        return EXTREMES[self.name](self, data.x, self.sum(data.x, data.edge_index), data.k[:, None])


@pytest.mark.parametrize("name", EXTREMES)
def test_a_ball_holds_or_is_unknown_at_any_magnitude(name):
    random, n = np.random.default_rng(0), 600
    x = random.standard_normal((n, 3)) * 10.0 ** random.choice(
        [0, 0, 1, -8, -39, 4, 12, 19, 34], (n, 1)
    )
    x[random.random((n, 3)) < 0.1] *= 0
    edges, whole = np.unique(random.integers(n, size=(n, 2)), axis=0), random.integers(3000, size=n)
    graph = Graph(n, edges, directed=True, node_features=np.float32(x), node_attrs={"k": whole})
    sample, module = unperturbed(graph), Extreme(name).eval()
    with models.PyG(module).for_nodes().prepared_to_vote([], None) as running:
        inputs = running.forward.inputs
        circuit = as_circuit(traced(module, inputs, sample).program.steps, inputs, sample, None)
        own = running.forward.output(sample).double().numpy()
    assert circuit.is_rigorous == ("factor" not in name)
    rows = VariantRows(GraphRows(circuit, Adjacency.of(graph), circuit.fixed_rows(graph.nodes)), 1)
    ball = rows.of(len(circuit.gates) - 1, np.arange(n), np.empty((n, 0), np.int64))
    known = np.isfinite(ball.mid + ball.radius())
    assert known.any()
    assert not circuit.is_rigorous or (abs(own - ball.mid)[known] <= ball.radius()[known]).all()
