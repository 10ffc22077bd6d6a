"""The logistic layer of many wide rows is found in their span."""

import numpy as np
from scipy import sparse

from graphcert.models._learning import linear


def test_wide_rows_give_the_layer_that_they_would_as_they_are(monkeypatch):
    random, targets = np.random.default_rng(0), np.arange(30) % 3
    rows = sparse.csr_array((random.random((30, 90)) + (np.arange(90) == targets[:, None])) / 5)
    plain = linear.logistic_layer(rows, targets, fold := linear.dealt(targets, 2))
    monkeypatch.setattr(linear, "_MANY_ROWS", 30)
    assert linear._row_space(rows).shape == (90, 30)
    narrow = linear.logistic_layer(rows, targets, fold)
    assert np.allclose(narrow.layer.weight, plain.layer.weight, atol=0.02)
    assert np.allclose(narrow.held_out, plain.held_out, atol=0.05)
    assert np.abs(plain.layer.weight).max() > 0.3
