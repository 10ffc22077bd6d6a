"""An attacker who deletes a graph's last edge cannot hide that its edges had features."""

import copy
import warnings

import numpy as np
import pytest

from graphcert import Graph, GraphCertWarning, Noise, Smoothed

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
FEATURED, EMPTIED = Graph(3, [(0, 1)], edge_features=[[1.0]]), Graph(3, [])


def smoothed():
    return Smoothed(
        lambda samples: np.full(len(samples), int(samples.edge_features is not None)),
        Noise.uniform(delete=0.1),
    )


def test_a_copy_has_a_memory_of_its_own():
    original = smoothed()
    assert original.predict(EMPTIED) == [0]
    original.certify(FEATURED, samples=100)
    copy.copy(original).certify(Graph(3, [(0, 1)]), samples=100)
    assert original.predict(EMPTIED) == [1]


def test_a_warning_that_is_raised_does_not_cost_the_memory():
    classifier = smoothed()
    with warnings.catch_warnings(), pytest.raises(GraphCertWarning):
        warnings.filterwarnings("error", "The model predicts")
        classifier.certify([FEATURED.replace(y=y) for y in (7, 8)], samples=100)
    assert classifier.predict(EMPTIED) == [1]
