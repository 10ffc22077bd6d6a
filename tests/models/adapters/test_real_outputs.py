"""The values and scores of scikit-learn's estimators, against the library used directly."""

import grakel
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier

from graphcert import GraphCertError, Noise, models
from graphcert._graphs.targets import Column
from graphcert._noise.samples import unperturbed
from tests.builders import random_graph

GRAPHS = [random_graph(6, 0.5, seed=i) for i in range(20)]
SAMPLES = Noise.uniform(flip=0.4).sample(GRAPHS[0], 12, seed=0)
X = np.vstack([models.Sklearn.upper_triangle(unperturbed(graph)) for graph in GRAPHS])
ROWS, BITS = models.Sklearn.upper_triangle(SAMPLES), X[:, :2].astype(int)


@pytest.mark.parametrize(
    ("y", "columns", "remedy"),
    [(X.sum(axis=1), 1, "certify_values"), (BITS, 2, "certify_tasks")],
)
def test_a_regressor_gives_values_and_no_votes(y, columns, remedy):
    estimator = make_pipeline(StandardScaler(), Ridge()).fit(X, y)
    model = models.Sklearn(estimator).for_values()
    assert np.array_equal(model(SAMPLES), estimator.predict(ROWS))
    assert (model.columns(), model.classes) == ((Column(None),) * columns, None)
    with pytest.raises(GraphCertError, match=remedy):
        model.for_graphs()


@pytest.mark.parametrize(("estimator", "cutoff"), [(LogisticRegression(), 0.5), (SVC(), 0)])
def test_the_second_of_two_classes_wins_above_the_cutoff(estimator, cutoff):
    votes = models.Sklearn(estimator.fit(X, np.array(["no", "yes"])[BITS[:, 0]]))
    model = votes.for_values()
    second = estimator.predict_proba(ROWS)[:, 1] if cutoff else estimator.decision_function(ROWS)
    assert (model.classes, model.cutoff()) == (("no", "yes"), cutoff)
    assert np.array_equal(model(SAMPLES)[:, 1], second)
    assert np.array_equal(votes(SAMPLES) == "yes", second > cutoff)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (DecisionTreeClassifier(), np.column_stack([BITS, np.zeros(20, int), np.ones(20, int)])),
        (OneVsRestClassifier(LogisticRegression()), BITS),
        (RidgeClassifier(), BITS),
    ],
)
def test_a_classifier_of_several_targets_has_a_column_for_each(estimator, y):
    model = models.Sklearn(estimator.fit(X, y)).for_values()
    assert model.classes is None
    assert np.array_equal(model(SAMPLES) > model.cutoff(), estimator.predict(ROWS))


@pytest.mark.parametrize("y", [BITS.sum(axis=1), BITS.cumsum(axis=1)])
def test_more_than_two_classes_have_no_one_score(y):
    with pytest.raises(GraphCertError, match="yes or no"):
        models.Sklearn(DecisionTreeClassifier().fit(X, y)).for_values()


def test_grakel_gives_values_and_scores():
    counts = np.array([np.bincount(graph.node_labels, minlength=3) for graph in GRAPHS])
    matrix = counts @ counts.T
    for kind, y in ((SVR, counts[:, 0] / 2), (SVC, counts[:, 0] > 1)):
        graphs = [graph.replace(y=own) for graph, own in zip(GRAPHS, y, strict=True)]
        model = models.GraKeL(grakel.VertexHistogram(), kind(kernel="precomputed")).fit(graphs)
        head = kind(kernel="precomputed").fit(matrix, y)
        expected = getattr(head, "decision_function", head.predict)(matrix[:1])
        assert np.allclose(model.for_values()(SAMPLES).reshape(12, -1)[:, -1], expected)
