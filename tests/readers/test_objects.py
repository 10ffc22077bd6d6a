"""Graphs and matrices that are already in memory."""

import networkx as nx
import pandas as pd
import pytest
import scipy.sparse

from graphcert import Graph, load
from tests.builders import random_graph
from tests.readers.writers import adjacency


def test_objects_in_memory():
    graph = random_graph(6, 0.8, labels=0)
    matrix = adjacency(graph)
    rows = pd.DataFrame(graph.edges, columns=["source", "target"])
    sparse = scipy.sparse.csr_matrix(matrix)
    for source in (matrix, [matrix], matrix.tolist(), sparse, graph.to_networkx(), graph, rows):
        assert list(load(source)) == [graph]
    assert load({"a": sparse, "b": matrix}, labels={"b": 0, "a": 1})[0].y == 1
    assert load([matrix] * 2, labels=pd.Series(["x", "y"]))[1].y == "y"
    weighted = nx.Graph([("a", "b", {"weight": 0.1}), ("b", "c", {"weight": 0.9})])
    assert load(weighted, threshold=0.5)[0] == Graph(3, [(1, 2)], node_ids="abc")


def test_pyg_data():
    pytest.importorskip("torch_geometric")
    graphs = [random_graph(5, 0.5, seed=i, y=i) for i in range(2)]
    assert list(load([graph.to_pyg() for graph in graphs])) == graphs
