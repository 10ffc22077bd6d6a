"""What `load` says of a file is true, and counts one thing in the singular."""

import pytest

from graphcert import GraphCertWarning, Noise, load
from tests.readers.writers import write


def test_a_column_that_can_group_a_split_is_not_called_ignored(tmp_path):
    edges = "".join(f"g{i},a,b\n" for i in range(8))
    labels = "".join(f"g{i},{i % 2},lab{i // 2}\n" for i in range(8))
    data = load(
        write(tmp_path / "edges.csv", f"graph_id,source,target\n{edges}"),
        labels=write(tmp_path / "labels.csv", f"graph_id,label,site\n{labels}"),
    )
    assert data.notes == ("Took the labels from label, and not from site.",)
    _, test = data.split(test=0.25, groups="site")
    assert len({int(graph.name[1]) // 2 for graph in test}) == 1


def test_one_of_a_thing_is_singular(tmp_path):
    rows = "graph_id,source,target,weight\ng,a,b,1\ng,b,a,1\ng,b,b,1\ng,b,c,0.1\n"
    with pytest.warns(GraphCertWarning, match="1 row of the labels has no graph"):
        data = load(write(tmp_path / "g.csv", rows), threshold=0.5, labels={"g": 1, "h": 0})
    notes = " ".join(data.notes)
    assert "Kept 1 self loop." in notes
    assert "Dropped 1 entry " in notes
    assert "1 graph," in repr(data)
    assert repr(data[0]).startswith("Graph(3 nodes, 1 edge,")
    assert repr(Noise.uniform().sample(data[0], 1)) == "Samples(1 graph of 3 nodes)"
