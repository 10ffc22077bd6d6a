"""The logistic layer is scikit-learn's, on rows that it never forms."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from graphcert import Graph
from graphcert.models._nodes import layers, logistic, sgc
from graphcert.models._nodes.layers import Rows, dealt


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("scale", [1, 30])
@pytest.mark.parametrize("sizes", [(20, 20), (15, 15, 10), (20, 19, 1)])
def test_each_fold_gets_the_layer_of_scikit_learn(monkeypatch, sizes, scale, has_bias):
    for name, value in (("_TOLERANCE", 1e-7), ("_PENALTIES", (0.1,)), ("_COLUMNS", 6)):
        monkeypatch.setattr(logistic, name, value)
    monkeypatch.setattr(layers, "_SPARSE_COST", 0)
    random, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    step = sparse.csr_array(np.tile(np.eye(40), (2, 1)) + (random.random((80, 40)) < 0.05))
    x = sparse.csr_array(scale * (random.random((40, 9)) + (np.arange(9) == y[:, None]) / 2))
    fit = logistic.logistic_layer(Rows([step, x]), y, fold := dealt(y, 3), 2, has_bias)
    rows, y, fold = (step @ x).toarray(), np.tile(y, 2), np.tile(fold, 2)
    for number, (weight, bias) in enumerate([fit.layer, *fit.folds], -1):
        theirs = LogisticRegression(C=5, fit_intercept=has_bias, solver="newton-cg", tol=1e-8)
        theirs.fit(rows[fold != number], y[fold != number])
        scores = (rows @ weight + bias)[:, theirs.classes_]
        gaps = special.softmax(scores, axis=1) - theirs.predict_proba(rows)
        assert np.abs(gaps[fold != number]).max() < 0.02
        assert np.allclose(
            fit.held_out[fold == number], (rows @ weight + bias)[fold == number], atol=1e-3
        )
        assert (np.delete(bias, theirs.classes_) == logistic._UNSEEN).all()


@pytest.mark.parametrize("x", [np.zeros((6, 2)), np.ones((6, 2)), 1e4 * np.eye(6)])
def test_rows_that_tell_nothing_or_all_give_a_finite_layer(x):
    y = np.array([0, 0, 0, 0, 0, 1])
    fit = logistic.logistic_layer(Rows([x]), y, dealt(y, 3))
    assert all(np.isfinite(each).all() for layer in (fit.layer, *fit.folds) for each in layer)
    assert not (x @ fit.layer.weight + fit.layer.bias).argmax(axis=1)[:5].any()


@pytest.mark.parametrize("hops", [1, 3])
@pytest.mark.parametrize("shared", [True, False])
def test_the_factors_of_sgc_are_the_averages_of_each_copy(hops, shared):
    random, own = np.random.default_rng(0), np.array([7, 2, 11])
    steps = [sgc._averaging(30, random.integers(30, size=(25, 2))) for _ in range(3)]
    data = [random.random((30, 4))] * 3 if shared else list(random.random((3, 30, 4)))
    own_data = (None if shared else Graph(30, [], node_features=x).nodes for x in data)
    copies = [sgc._Copy.of(*each, hops, own) for each in zip(own_data, steps, strict=True)]
    factors = sgc._factors(copies, data[0], lambda nodes: nodes.features)
    powers = (np.linalg.matrix_power(step.toarray(), hops) for step in steps)
    wanted = np.vstack([(power @ x)[own] for power, x in zip(powers, data, strict=True)])
    assert np.allclose(Rows(factors).times(np.eye(4)), wanted, atol=1e-5)
