import gzip

import numpy as np
import pytest

from graphcert import GraphCertError, load
from tests.readers.writers import lines, write

FEATURES = np.random.default_rng(0).normal(size=(5, 3))
PARTS = {
    "raw/edge": "1,0\n1,2\n4,2\n",
    "raw/num-node-list": "5\n",
    "raw/num-edge-list": "3\n",
    "raw/node-feat": lines(FEATURES),
    "raw/node-label": "0\n1\n2\n1\n0\n",
    "raw/node_year": "2001\n2002\n2003\n2004\n2005\n",
    "split/time/train": "3\n0\n",
    "split/time/valid": "1\n",
    "split/time/test": "4\n",
}


@pytest.fixture
def ogbn(tmp_path):
    def make(changes=()):
        for name, text in {**PARTS, **dict(changes)}.items():
            write(tmp_path / f"{name}.csv.gz", gzip.compress(text.encode()))
        return tmp_path

    return make


def test_a_node_set_is_one_graph(ogbn):
    data = load(ogbn())
    (graph,) = data
    assert (graph.edges.tolist(), graph.anchored) == ([[0, 1], [1, 2], [2, 4]], False)
    assert np.array_equal(graph.node_features, FEATURES)
    assert graph.node_y.tolist() == [0, 1, 2, 1, 0]
    assert graph.nodes.keys() == ["id", "node_year"]
    splits = [(name, nodes.tolist()) for name, nodes in graph.node_splits.items()]
    assert splits == [("train", [3, 0]), ("valid", [1]), ("test", [4])]
    assert not data.splits
    assert load(ogbn(), directed=True)[0].edges.tolist() == [[1, 0], [1, 2], [4, 2]]


@pytest.mark.parametrize("unknown", ["", '""', "nan", "-1"])
def test_unknown_classes(ogbn, unknown):
    source = ogbn({"raw/node-label": f"{unknown}\n1.0\n2\n0\n{unknown}\n"})
    assert load(source)[0].node_y.tolist() == [None, 1, 2, 0, None]


def test_choosing_the_classes(ogbn):
    source = ogbn({"raw/node-label": "0,1\n1,1\n0,0\n1,0\n0,1\n"})
    with pytest.raises(GraphCertError, match=r"2 columns of labels.*--node-y 1"):
        load(source)
    assert load(source, node_y=2)[0].node_y.tolist() == [1, 1, 0, 0, 1]
    (graph,) = load(source, node_y="node_year")
    assert (graph.node_y[0], graph.nodes.keys()) == (2001, ["id"])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"raw/node-label": "0\n1\n"}, "node-label.csv.gz has 2 rows"),
        ({"raw/node-label": "0\n1\nx\n1\n0\n"}, "node-label.csv.gz, line 3"),
        ({"split/time/test": "4\n5\n"}, "test.csv.gz, line 2: node 5 does not exist"),
        ({"split/time/test": "4\n4\n"}, "test.csv.gz, line 2: node 4 .* twice"),
        ({"split/time/test": "0\n"}, "test.csv.gz, line 1: node 0 .* twice"),
    ],
)
def test_refusals(ogbn, changes, cause):
    with pytest.raises(GraphCertError, match=cause):
        load(ogbn(changes))


def test_heterogeneous_sets_are_refused(tmp_path):
    write(tmp_path / "raw/num-node-dict.csv.gz", gzip.compress(b"author,paper\n2,2\n"))
    for name in ("author___writes___paper", "paper___cites___paper"):
        write(tmp_path / f"raw/relations/{name}/edge.csv.gz", gzip.compress(b"0,1\n"))
    with pytest.raises(GraphCertError, match="heterogeneous"):
        load(tmp_path)
