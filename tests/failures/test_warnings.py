import pytest

from graphcert import GraphCertWarning, Noise, Smoothed
from tests.builders import random_graph


def test_a_warning_points_at_the_line_that_called_graphcert():
    blind = Smoothed(lambda samples: [0] * len(samples), Noise.uniform(flip=0.1))
    with pytest.warns(GraphCertWarning, match="never reacted") as caught:
        blind.certify(random_graph(6), samples=100, seed=0)
    assert {warning.filename for warning in caught} == {__file__}
