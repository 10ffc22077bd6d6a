"""Where GraKeL's NSPD is not the built-in one, as docs/results.md says."""

import numpy as np
import pytest
from grakel import NeighborhoodSubgraphPairwiseDistance
from sklearn.svm import SVC

from graphcert import Graph, models
from graphcert._noise.samples import unperturbed


def path(nodes):
    return Graph(len(nodes), np.column_stack([nodes[:-1], nodes[1:]]), y=0)


def fitted(graphs, **settings):
    kernel = NeighborhoodSubgraphPairwiseDistance(normalize=True, **settings)
    graphs = [graph.replace(y=i) for i, graph in enumerate(graphs)]
    return models.GraKeL(kernel, SVC(kernel="precomputed"), node_labels="degree").fit(graphs)


def similarities(model, graph):
    return model.kernel.transform(model._inputs(unperturbed(graph)))[0]


def test_node_order_changes_its_features():
    graphs = [path([0, 1, 2, 3, 4]), path([2, 0, 4, 1, 3])]
    itself, renumbered = similarities(fitted(graphs, r=1, d=1), graphs[0])
    assert itself == pytest.approx(1)
    assert renumbered < 0.9
    own = [models.NSPD(degrees=True)._occurrences(unperturbed(graph)).key for graph in graphs]
    assert sorted(own[0]) == sorted(own[1])


def test_its_third_step_reaches_four_edges():
    kernel = fitted([path(range(5)), path(range(2))], r=1, d=3).kernel
    # Ordered pairs by distance: 4 are three edges apart, and the 2 that are four apart join them.
    assert [kernel.X[0, distance][0].sum() for distance in range(4)] == [5, 8, 6, 4 + 2]


def test_each_radius_and_distance_is_normalised_by_itself():
    graphs = [path(range(3)), path(range(6))]
    model = fitted(graphs, r=1, d=1)
    levels = [counts.toarray() for counts in model.kernel.X.values()]
    cosines = [a @ b / np.sqrt((a @ a) * (b @ b)) for a, b in levels]
    assert similarities(model, graphs[0])[1] == pytest.approx(np.mean(cosines))
