"""How a function's scores are read, batched and bounded."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Region,
    Smoothed,
    Verified,
    load_run,
    models,
)
from tests.builders import random_graph
from tests.runs import edit_header

GRAPHS = Dataset(random_graph(12, 0.2 + 0.2 * (i % 2), seed=i, y=i % 2) for i in range(12))


def edges(samples):
    return np.diff(samples.offsets) * 1.0


def test_two_logits_are_ranked_by_their_difference():
    def logits(samples):
        return np.column_stack([19.5 - 2 * edges(samples), -edges(samples)])

    run = Verified(logits).certify_values(GRAPHS, budget=1, workers=1)
    own = [graph.num_edges - 19.5 for graph in GRAPHS]
    assert [c.prediction for c in run] == own
    assert run.certified_auc(0) == pytest.approx(roc_auc_score([g.y for g in GRAPHS], own))


def test_a_functions_scores_are_not_taken_for_probabilities_by_their_values():
    def chances(samples):
        return np.column_stack([1 - edges(samples) / 64, edges(samples) / 64])

    run = Verified(chances).certify_values(GRAPHS, budget=1, workers=1)
    assert [c.prediction for c in run] == [graph.num_edges / 32 - 1 for graph in GRAPHS]


def test_a_functions_threshold_is_asked_for():
    graphs = Dataset(g.replace(y=None, targets={"a": g.y, "b": 1 - g.y}) for g in GRAPHS)
    verified = Verified(lambda s: np.column_stack([1 / (1 + np.exp(19.5 - edges(s)))] * 2))
    for call in (verified.predict_tasks, lambda g: verified.certify_tasks(g, budget=1)):
        with pytest.raises(GraphCertError, match=r"threshold=0\.5"):
            call(graphs)
    run = verified.certify_tasks(graphs, budget=1, threshold=0.5, workers=1)["a"]
    expected = [int(graph.num_edges > 19.5) for graph in graphs]
    assert [c.prediction for c in run] == verified.predict_tasks(graphs)["a"] == expected


class Counted:
    """Its scores move in their last bits with the size of the batch, if `wobble` is set."""

    def __init__(self, wobble):
        self.wobble, self.calls = wobble, []

    def __call__(self, samples):
        self.calls.append(len(samples))
        moved = self.wobble * (len(samples) > 1)
        return np.column_stack([np.full(len(samples), 100.0), edges(samples) + moved])


@pytest.mark.parametrize(
    ("wobble", "batched", "assumed", "batches"),
    [
        (0, None, "assuming exact batches", True),
        (1e-12, None, None, False),
        (0, False, None, False),
        (1e-12, True, "below 0.001 on the user's word", True),
    ],
)
def test_a_function_is_batched_while_it_is_exact(tmp_path, wobble, batched, assumed, batches):
    model = Counted(wobble)
    Verified(model).certify(GRAPHS[0], budget=2, batched=batched, workers=1, out=tmp_path)
    (certificate,) = load_run(tmp_path)
    assert certificate.certifies(2) and (model.calls.count(1) < 1_000) == batches
    assert assumed in str(certificate) if assumed else "assuming" not in str(certificate)


def test_a_run_that_gave_a_function_a_tolerance_unasked_is_not_resumed(tmp_path):
    verified = Verified(lambda s: np.column_stack([np.full(len(s), 100.0), edges(s)]))
    verified.certify(GRAPHS[0], budget=1, batched=True, out=tmp_path)
    edit_header(tmp_path, format_version=2)
    assert "below 0.001)" in str(load_run(tmp_path)[0])
    with pytest.raises(GraphCertError, match="trusted batches"):
        verified.certify(GRAPHS[0], budget=1, out=tmp_path)


def test_labels_go_in_batches_on_the_users_word_alone():
    graph, sizes = GRAPHS[0], []

    def labels(samples):
        sizes.append(len(samples))
        return (edges(samples) > graph.num_edges + 1).astype(int)

    for batched in (None, True):
        sizes.clear()
        (certificate,) = Verified(labels).certify(graph, budget=2, batched=batched, workers=1)
        assert [certificate.check(flips).verdict for flips in (1, 2)] == ["proven", "broken"]
        assert (max(sizes) > 64) == bool(batched)


@pytest.mark.slow
def test_values_stay_in_their_intervals_whatever_the_batch():
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.nn")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = pyg.GCNConv(3, 32), pyg.GATConv(32, 32)
            self.head = torch.nn.Linear(32, 1)

        def forward(self, x, edge_index, batch):
            hidden = self.second(self.first(x, edge_index).relu(), edge_index)
            return self.head(pyg.global_add_pool(hidden, batch))

    torch.manual_seed(0)
    smoothed = Smoothed(Net(), Noise.uniform(delete=0.005))
    graphs = [graph.replace(y=0.5 + i) for i, graph in enumerate(GRAPHS)]
    run = smoothed.certify_values(graphs, samples=2_000, seed=0, workers=1)
    values = smoothed.predict_values(graphs, samples=11, seed=0, workers=1)
    for certificate, value in zip(run, values, strict=True):
        low, high = certificate.interval(0)
        assert low < value < high < low + 1e-2


def test_more_swaps_than_a_graph_has_atoms_give_an_interval():
    regions = [NodeRegion("atoms", labels=[0, 1])]
    model = models.WL().fit(GRAPHS, budget={"atoms.label": 1}, regions=regions)
    graph, verified = (
        Graph(3, [(0, 1), (0, 2)], node_labels=[0, 2, 2], y=1),
        Verified(model, regions),
    )
    (certificate,) = verified.certify_values(graph, budget={"atoms.label": 2}, workers=1)
    values = verified.predict_values([graph, graph.replace(node_labels=[1, 2, 2])])
    assert certificate.interval({"atoms.label": 2}) == (min(values), max(values))


def test_a_budget_that_was_not_verified_has_no_figure():
    verified = Verified(lambda samples: (edges(samples) > 60).astype(int))
    run, values = (call(GRAPHS, budget=1) for call in (verified.certify, verified.certify_values))
    assert run.certified_accuracy({"delete": 1}) == 0.5
    for figure in (run.certified_accuracy, run.certified_by_class, values.certified_auc):
        with pytest.raises(GraphCertError, match="verified any=1, and knows nothing of any=2"):
            figure(2)


def test_a_noise_with_a_sampler_of_its_own_is_refused():
    class Own(Noise):
        def sample(self, *args, **options):
            raise AssertionError("never called")

    noise = Own([Region("all", flip=0.1)])
    for use in (lambda: Smoothed(edges, noise), lambda: models.WL().fit(GRAPHS, noise=noise)):
        with pytest.raises(GraphCertError, match="its own sample method"):
            use()
