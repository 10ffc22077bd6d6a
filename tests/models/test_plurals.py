"""A refusal that counts one thing names it in the singular."""

import numpy as np
import pytest

from graphcert import Graph, GraphCertError, models
from graphcert.models._classifier import as_rows


def test_one_sample():
    with pytest.raises(GraphCertError, match=r"For 1 sample the .* Return 1 label, or"):
        as_rows(np.zeros(2), 1)
    with pytest.raises(GraphCertError, match=r"For 2 samples the .* Return 2 labels, or"):
        as_rows(np.zeros(1), 2)


@pytest.mark.parametrize(
    ("ys", "start"), [([0, 1, None], "1 .* has"), ([0, None, None], "2 .* have")]
)
def test_graphs_without_a_label(ys, start):
    with pytest.raises(GraphCertError, match=f"{start} no label"):
        models.WL().fit([Graph(2, [], y=y) for y in ys])
