"""A module's outputs as values, against its own `forward`."""

import numpy as np
import pytest
import torch
from torch_geometric import nn

from graphcert import GraphCertError, NodeRegion, Noise, models
from graphcert._graphs.dataset import Dataset
from tests.models.pytorch.modules import DELETING, NOISE, Net, close, graph, own_scores

SAMPLES = NOISE.sample(graph(), 70, seed=0)


def running(module, **options):
    return models.PyG(module, **options).for_values().prepared_to_vote([SAMPLES], None)


def then(function, outputs):
    return Net(outputs=outputs, body=lambda net, data: function(net.read(net.hidden(data), data)))


@pytest.mark.parametrize("outputs", [1, 12])
@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(("end", "cutoff"), [(lambda x: x - 2, 0), (torch.sigmoid, 0.5)])
def test_outputs_are_as_the_module_gives_them(outputs, fast, end, cutoff):
    module = then(end, outputs)
    expected = own_scores(module, SAMPLES)
    with running(module, fast=fast) as model:
        assert ("fast path" in repr(model), model.cutoff()) == (fast, cutoff)
        assert close(model(SAMPLES), expected)
        assert close(model.by_itself()(SAMPLES), expected)
        assert model.unfaithful_answers(Dataset([graph()]), SAMPLES) == []


def test_samples_with_dropped_nodes_have_the_same_columns():
    module = Net(outputs=1)
    dropped = Noise([NodeRegion("all", drop=0.3)]).sample(graph(), 5, seed=0)
    with running(module) as model:
        found = model.scores_of_joined(dropped.joined())
    assert close(found, np.vstack([own_scores(module, one) for one in dropped]))


def test_a_threshold_serves_every_column_and_a_doubtful_one_is_not_guessed():
    module = then(lambda x: x.clamp(0, 1), 3)
    with running(module, threshold=0.3) as model:
        assert model.cutoff() == 0.3
    with running(module) as model:
        assert model.cutoff() is None


def test_a_column_of_truths_stays_one_column():
    module = then(lambda x: x > x.new_tensor(-0.2), 1)
    with running(module) as model:
        assert np.array_equal(model(SAMPLES), own_scores(module, SAMPLES)[:, 0])


def test_large_values_do_not_hide_an_unfaithful_small_one():
    def body(net, data):
        first_arc = data.edge_index[0, :1].sum().float()
        scores = net.read(net.hidden(data), data)
        return scores * torch.tensor([1e6, 1e6, 1]) + torch.tensor([0, 0, 1]) * first_arc

    data = graph().to_pyg()
    data.edge_index = data.edge_index.flip(1)
    with running(Net(outputs=3, body=body)) as model:
        (problem,) = model.unfaithful_answers(Dataset([data]), SAMPLES)
    assert "would not be yours" in problem


def test_a_few_samples_show_the_rounding_of_a_whole_block():
    """Intervals rest on that. A batch norm cancels large features, and folded it rounds anew."""
    own = graph()
    own = own.replace(node_features=own.node_features + 30)
    embed = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8, momentum=1.0))
    embed(torch.tensor(own.node_features).float())

    def body(net, data):
        return net.read(net.conv(net.embed(data.x), data.edge_index), data)

    model = models.PyG(Net(nn.GATConv(8, 8), outputs=1, body=body, embed=embed)).for_values()
    few, block = (DELETING.sample(own, count, seed=0) for count in (16, 1_000))
    with model.prepared_to_vote([few], None) as ready:
        assert "fast path)" in repr(ready)
        seen, moved = (np.abs(ready(s) - ready.by_itself()(s)).max() for s in (few, block))
    assert 0 < moved <= 4 * seen


def test_fine_tuning_is_for_classes():
    values = [graph(y=i / 7) for i in range(8)]
    tasks = [graph(y=None).replace(targets={"a": i % 2, "b": 0}) for i in range(8)]
    for graphs in (values, tasks):
        with pytest.raises(GraphCertError, match="loss of your own"):
            models.fine_tune(Net(), graphs, NOISE)
