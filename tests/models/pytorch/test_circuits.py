"""A circuit's balls hold the module's own scores, for every traced operation."""

import numpy as np
import pytest
import torch
from torch.nn import Linear, Module

from graphcert import Graph, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert._threats.pairs.flips import flipped
from graphcert.models._circuits.adjacency import Adjacency
from graphcert.models._circuits.balls import Ball
from graphcert.models._circuits.gates import Affine
from graphcert.models._circuits.variant_rows import GraphRows, VariantRows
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
