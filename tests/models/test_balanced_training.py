"""`balanced=True` wins back a rare class that plain training gives up."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.utils.class_weight import compute_class_weight

from graphcert import Graph, Noise, Partitioned, Verified, defend, load_defence, models
from graphcert._defending.choice import winner
from graphcert._defending.scores import Scores
from graphcert._results.figures import ACCURACY, BALANCED
from graphcert.models._floor.candidates import as_arrays, candidates
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._learning.targets import class_weights
from tests.skewed import skewed

TRAIN, TEST = skewed(100), skewed(40, seed=1)
NOISE = Noise.uniform(delete=0.1)
# Of a model that calls every marked graph rare.
BEST = (1 + 26 / 36) / 2

FITS = {
    "WL": lambda **o: models.WL(rounds=1).fit(TRAIN, **o),
    "WL under noise": lambda **o: models.WL(rounds=0).fit(TRAIN, noise=NOISE, **o),
    "WL for a budget": lambda **o: models.WL(rounds=1).fit(TRAIN, budget=1, **o),
    "VertexHistogram": lambda **o: models.VertexHistogram().fit(TRAIN, **o),
    "Additive": lambda **o: models.Additive().fit(TRAIN, **o),
    "EdgeBlind": lambda **o: models.EdgeBlind().fit(TRAIN, **o),
    "GCN": lambda **o: models.GCN(epochs=15, learning_rate=0.03, validation=0).fit(TRAIN, **o),
    "partition": lambda **o: Partitioned(models.EdgeBlind(), parts=3).fit(TRAIN, **o),
}


def score(answers):
    return balanced_accuracy_score([graph.y for graph in TEST], answers)


def test_the_weights_are_those_of_scikit_learn():
    y = np.array([0, 0, 0, 0, 1, 2, 2])
    assert class_weights(y) == pytest.approx(
        compute_class_weight("balanced", classes=np.arange(3), y=y)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", FITS)
def test_a_built_in_keeps_the_rare_class(name):
    if name == "GCN":
        pytest.importorskip("torch")
    assert score(FITS[name]().predict(TEST)) == 0.5
    assert score(FITS[name](balanced=True).predict(TEST)) == pytest.approx(BEST)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [models.WL, models.Additive])
def test_training_for_a_budget_weighs_the_edges_of_the_rare_class(kind):
    """The floor sees nothing here. A marked graph is complete, and the others are empty."""

    def blind(graph):
        marked = graph.node_labels[0]
        return Graph(8, [(u, v) for v in range(8 * marked) for u in range(v)], y=graph.y)

    train, test = list(map(blind, TRAIN)), list(map(blind, TEST))
    model = (kind(rounds=1) if kind is models.WL else kind()).fit(train, budget=1, balanced=True)
    run = Verified(model).certify(test, budget=1)
    assert run.certified_accuracy(1, balanced=True) == pytest.approx(BEST)


@pytest.mark.parametrize("place", range(4))
def test_each_candidate_of_the_floor_divides_its_chances_by_the_shares(place):
    summary = NodeSummary.of([graph.nodes for graph in TRAIN])
    rows = np.array([summary(graph.nodes) for graph in TRAIN])
    y = np.array([graph.y == "rare" for graph in TRAIN], int)
    fitted = candidates(y, 0)[place].fit(rows, y)
    model = models.EdgeBlind()._keep(summary, *as_arrays(fitted, class_weights(y)))
    odds = fitted.predict_proba(rows[:8]) / [0.9, 0.1]
    found = [model.chances(model.scores_of(graph.nodes)) for graph in TRAIN[:8]]
    assert np.array(found) == pytest.approx(odds / odds.sum(axis=1, keepdims=True), abs=1e-5)


def test_a_model_of_nodes_keeps_the_rare_class():
    marks = [graph.node_labels[0] for graph in TRAIN]
    graph = Graph(100, [], node_features=np.eye(2)[marks], node_y=[each.y for each in TRAIN])
    for balanced, rare in ((False, 0), (True, sum(marks))):
        model = models.SGC().fit_nodes(graph, range(100), balanced=balanced)
        assert Verified(model).predict_nodes(graph, range(100)).count("rare") == rare


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The model never reacted")
def test_fine_tuning_keeps_the_rare_class():
    torch = pytest.importorskip("torch")

    class Mean(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(3, 2))

        def forward(self, x, edge_index, batch):
            features = torch.cat([x[:, :2] - 1, torch.ones_like(x[:, :1])], 1)
            sums = features.new_zeros(int(batch.max()) + 1, 3).index_add(0, batch, features)
            return sums @ self.weight / sums[:, 2:]

    for balanced, reached in ((False, 0.5), (True, BEST)):
        options = {"epochs": 8, "learning_rate": 0.1, "balanced": balanced}
        tuned = models.fine_tune(Mean(), TRAIN, NOISE, **options)
        answers = Verified(tuned, classes=["common", "rare"]).predict(TEST)
        assert score(answers) == pytest.approx(reached)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*the floor")
def test_defend_trains_and_reports_by_the_balanced_figure(tmp_path):
    defence = defend(TRAIN, model=models.EdgeBlind(), balanced=True)
    assert defence.certify(TEST).certified_accuracy(1, balanced=True) == pytest.approx(BEST)
    assert defence.candidates["certified_accuracy"][0] > 0.8
    defence.save(tmp_path / "defence.safetensors")
    assert "balanced" in str(load_defence(tmp_path / "defence.safetensors"))


def test_the_balanced_figure_makes_the_choice():
    ys = [int(i < 40) for i in range(400)]
    majority, alert = [y == 0 for y in ys], [i < 300 for i in range(400)]
    for figure, expected in ((ACCURACY, 0), (BALANCED, 1)):
        terms = [Scores(ys, hits, hits).terms(figure) for hits in (majority, alert)]
        assert winner(terms) == expected
