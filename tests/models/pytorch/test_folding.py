"""A folded program, and the kernels that run it, against PyTorch's own operations."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from graphcert.models._torch.batches import NO_GRAPHS, Graphs
from graphcert.models._torch.folding import for_every_row
from graphcert.models._torch.program import Program
from graphcert.models._torch.reductions import Listed, sum_of_products
from graphcert.models._torch.steps import Readout, Rows, Value, linear

STARTS = np.array([0, 3, 3, 4, 11])


def same(found, expected):
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.parametrize("shape", [(5, 7), (6, 7), (23, 64), (9, 1), (9, 33, 7)])
@pytest.mark.parametrize("outputs", [2, 33])
@pytest.mark.parametrize("relu", [False, True])
def test_a_layer_is_its_parts(shape, outputs, relu):
    torch.manual_seed(0)
    x, weight = torch.randn(shape), torch.randn(outputs, shape[-1])
    x[1, 0] = torch.nan
    mean, variance, scale, shift = torch.rand(4, outputs if x.ndim == 2 else shape[1])
    steps = [
        Rows(linear, (Value(0), weight, torch.randn(outputs))),
        Rows(functional.batch_norm, (Value(1), mean, variance, scale, shift, False, 0.1, 0.01)),
        *[Rows(torch.relu, (Value(2),))] * relu,
    ]
    (layer,) = for_every_row(steps)
    same(layer.run(NO_GRAPHS, x), Program(steps).run(x, NO_GRAPHS))


@pytest.mark.parametrize("how", ["sum", "mean", "max"])
def test_a_bias_counts_for_each_node_that_is_pooled(how):
    torch.manual_seed(0)
    x, graphs = torch.randn(11, 4), Graphs(NO_GRAPHS.edge_index, np.diff(STARTS))
    steps = [Rows(linear, (Value(0), torch.randn(3, 4), torch.randn(3))), Readout(Value(1), how)]
    same(Program(for_every_row(steps)).run(x, graphs), Program(steps).run(x, graphs))


@pytest.mark.parametrize("columns", [1, 3, 7, 20, 70])
@pytest.mark.parametrize("weighs", [(1, 1), (2, 1), (1, None), (2, None)])
def test_a_sum_of_products_is_that_of_the_written_product(columns, weighs):
    torch.manual_seed(0)
    x, weights = torch.randn(5, 2, columns), torch.randn(4, weighs[0], weighs[1] or columns)
    of_x, of_weights, rows = np.random.default_rng(0).integers(4, size=(3, 11), dtype=np.int32)
    found = sum_of_products([Listed(x, of_x), Listed(weights, of_weights)], rows, STARTS)
    products = (x[of_x] * weights[of_weights])[rows].split(np.diff(STARTS).tolist())
    same(found, torch.stack([each.sum(0) for each in products]))


@pytest.mark.parametrize("rows", [3, 9])
def test_a_narrow_layer_takes_in_the_relu_before_it(rows):
    torch.manual_seed(0)
    x = torch.randn(rows, 70)
    x[1, 0] = torch.nan
    steps = [Rows(torch.relu, (Value(0),)), Rows(linear, (Value(1), torch.randn(2, 70)))]
    (layer,) = for_every_row(steps)
    same(layer.run(NO_GRAPHS, x), Program(steps).run(x.clone(), NO_GRAPHS))
