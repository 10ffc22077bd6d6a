"""Ways in which a model or its input could make a proof without noise false."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Partitioned,
    Verified,
    load_run,
    models,
)
from tests.builders import random_graph
from tests.methods.brute import variants

pytestmark = pytest.mark.filterwarnings("ignore:The model (never reacted|predicts)")
PATH = Graph(3, [(0, 1), (1, 2)], node_features=np.ones((3, 1), "f4"))


def certified(classifier, graphs):
    return classifier.certify(graphs, **({"budget": 1} if isinstance(classifier, Verified) else {}))


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Verified, Partitioned])
def test_a_threshold_that_would_depend_on_the_graphs_of_the_call_is_refused(kind):
    torch = pytest.importorskip("torch")

    class SometimesSquashed(torch.nn.Module):
        def forward(self, x, edge_index):
            if not edge_index.numel():
                return torch.tensor([[0.3]])
            return torch.sigmoid(x[edge_index[0]].sum().view(1, 1) - 9)

    graph = PATH.replace(edges=[(0, 1)], node_labels=[0] * 3)
    with pytest.raises(GraphCertError, match=r"does not always end.*threshold=0\.5"):
        certified(kind(SometimesSquashed()), graph)
    classifier = kind(models.PyG(SometimesSquashed(), threshold=0.5))
    assert certified(classifier, graph)[0].certifies(1)
    assert {classifier.predict(variant)[0] for variant in variants(graph, 1)} == {0}


def test_a_list_of_edge_values_that_lacks_the_datas_own_gets_a_warning():
    classifier = Verified(lambda samples: [samples.edge_features.sum() < 0] * len(samples))
    with pytest.warns(GraphCertWarning, match=r"lacks \[0\]"):
        classifier.certify(PATH.replace(edge_features=[0, 1]), budget=1, edge_values=[1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("top_k", [False, True])
def test_a_module_is_verified_as_its_own_forward_answers(top_k):
    torch, nn = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.convolve, self.pool = nn.GraphConv(2, 3), nn.TopKPooling(3) if top_k else None

        def forward(self, x, edge_index, batch):
            x = self.convolve(x, edge_index)
            if self.pool:
                x, _, _, batch, *_ = self.pool(x, edge_index, batch=batch)
            return nn.global_add_pool(x, batch)

    def own(graph):
        data = graph.to_pyg()
        return int(module(data.x, data.edge_index, torch.zeros(5, dtype=torch.long)).argmax())

    torch.manual_seed(0)
    module, random = Network().eval(), np.random.default_rng(0)
    features = random.normal(size=(10, 5, 2)).astype("f4")
    graphs = [random_graph(5, seed=i, labels=2, node_features=x) for i, x in enumerate(features)]
    run = Verified(module).certify(graphs, budget=1)
    robust = [len(set(map(own, variants(graph, 1)))) == 1 for graph in graphs]
    assert [certificate.certifies(1) for certificate in run] == robust
    assert set(robust) == {True, False}
    assert ("With certainty" in str(run)) == top_k


@pytest.mark.parametrize("kind", [Verified, Partitioned])
def test_having_no_edge_features_anchors_where_a_changed_graph_may_have_some(kind):
    def model(samples):
        return [samples.edge_features is None] * len(samples)

    classifier = kind(model)
    bare, edge = Graph(2, []), Graph(2, [(0, 1)])
    bond = edge.replace(edge_features=[1.0])
    (certificate,) = certified(classifier, bare)
    assert certificate.anchored
    assert classifier.predict(bond, anchors=bare) == [certificate.prediction]
    assert not certified(classifier, [bare, edge]).anchored
    assert certified(kind(model), [edge, bond, bond])[0].anchored


@pytest.mark.slow
def test_a_partition_is_the_same_in_every_process():
    program = """
from itertools import combinations
from graphcert import Graph, Partitioned
ids = [frozenset([f"a{i}", f"b{i}", f"c{i}"]) for i in range(6)]
print(Partitioned(len).subgraphs(Graph(6, combinations(range(6), 2), node_ids=ids)).offsets)
"""
    environments = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "24")
    assert (
        len({subprocess.check_output([sys.executable, "-c", program], env=e) for e in environments})
        == 1
    )
    with pytest.raises(GraphCertError, match="no spelling"):
        Partitioned(len).subgraphs(Graph(2, [], node_ids=[object(), object()]))


def test_a_model_that_reads_its_batch_on_added_edges_is_refused_despite_edge_features():
    def model(samples):
        degrees = samples.dense().sum(axis=2)
        return np.column_stack([[0.4] * len(samples), degrees[:, 0] / max(2, degrees.max())])

    graph = Graph(6, [(1, 2), (1, 3), (4, 5)], edge_features=np.ones(3))
    with pytest.raises(GraphCertError, match="other samples in the call"):
        Verified(model).certify(graph, budget=1)


def test_nan_on_the_probes_is_open_and_no_refusal():
    def model(samples):
        return np.where(np.diff(samples.offsets)[:, None] == 1, math.nan, [1.0, 0])

    with pytest.warns(GraphCertWarning, match="returned NaN"):
        (certificate,) = Verified(model).certify(PATH, budget=1)
    assert (certificate.check(1).verdict, certificate.certifies({"add": 1})) == ("open", True)
    assert Verified(model).predict([PATH, PATH.replace(edges=[(0, 1)])]) == [0, None]


@pytest.mark.parametrize("values", [[{"x": 1}, {}, {}], [[1], [2, 3], []], ["a", 1, None]])
def test_a_stored_counterexample_is_whole_or_absent(values, tmp_path):
    graph = PATH.replace(node_attrs={"odd": values})
    run = Verified(lambda s: np.diff(s.offsets) >= len(s.nodes["odd"])).certify(
        graph, budget=1, out=tmp_path
    )
    stored = load_run(tmp_path)[0].check(1)
    assert (stored.verdict, stored.flips) == ("broken", ((0, 2),))
    whole = graph.replace(edges=[(0, 1), (0, 2), (1, 2)])
    assert run[0].check(1).counterexample == whole
    assert stored.counterexample == (whole.replace(node_features=None) if None in values else None)
