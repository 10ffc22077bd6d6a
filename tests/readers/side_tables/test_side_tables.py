"""Label tables and node tables."""

import numpy as np
import pytest

from graphcert import GraphCertError, load
from tests.readers.writers import write


@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n0\n",
        "label\n1\n0\n0\n",
        "id,y\n3,0\n1,1\n2,0\n",
        "2,0\n0,1\n1,0\n",
        ",y\n0,1\n1,0\n2,0\n",
    ],
)
def test_label_tables_of_a_stack(tmp_path, connectomes, text):
    data = load(connectomes, threshold=0, labels=write(tmp_path / "y.csv", text))
    assert [graph.y for graph in data] == [1, 0, 0]


@pytest.mark.parametrize("text", ["1\n0\n", "1\n0\n1\n0\n", "a\nb\na\nb\n", "label\n1\n0\n"])
def test_a_wrong_number_of_labels_is_refused(tmp_path, connectomes, text):
    with pytest.raises(GraphCertError, match="labels for 3 graphs"):
        load(connectomes, threshold=0, labels=write(tmp_path / "y.csv", text))


def test_an_atlas_may_repeat_its_names():
    (graph,) = load(1 - np.eye(2), nodes={"name": ["V1", "V1"], "side": ["L", "R"]})
    assert (graph.node_ids.tolist(), graph.nodes["name"].tolist()) == ([0, 1], ["V1", "V1"])
