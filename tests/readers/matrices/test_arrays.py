"""Matrices, alone and in stacks."""

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from tests.readers.writers import lines, write


def test_a_stack_with_one_node_table(tmp_path, connectomes):
    np.save(tmp_path / "s.npy", connectomes)
    with pytest.raises(GraphCertError, match="--threshold"):
        load(tmp_path / "s.npy")
    rows = [("id", "network"), *[(i, "default" if i < 3 else "visual") for i in (5, 4, 3, 2, 1)]]
    nodes = write(tmp_path / "atlas.csv", lines(rows))
    labels = write(tmp_path / "y.txt", "diagnosis\nvery ill\nwell\nwell\n")
    data = load(tmp_path / "s.npy", threshold=0.2, nodes=nodes, labels=labels)
    assert [graph.y for graph in data] == ["very ill", "well", "well"]
    for graph, matrix in zip(data, connectomes, strict=True):
        assert graph.edges.tolist() == np.argwhere(np.triu(matrix, 1) > 0.2).tolist()
        assert graph.nodes["network"].tolist() == ["default"] * 2 + ["visual"] * 3
    last = load(np.moveaxis(connectomes, 0, 2), threshold=0.2)
    assert [g.edges.tolist() for g in last] == [g.edges.tolist() for g in data]


def test_a_triangular_matrix_is_directed_with_a_warning():
    with pytest.warns(GraphCertWarning, match="triangular"):
        assert load(np.triu(np.ones((3, 3)), 1)).directed
