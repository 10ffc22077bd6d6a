from collections import Counter

import networkx as nx
import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Noise, models
from graphcert._noise.samples import chunks, unperturbed
from graphcert.models._vocabulary import build_table, places
from tests.builders import random_graph, sparse_or_dense

KINDS = [models.WL, models.VertexHistogram]


def features(model, samples):
    found = [Counter() for _ in range(len(samples))]
    for row, key, count in zip(*model._occurrences(samples), strict=True):
        found[row][key] += count
    return found


def gram(counts):
    return [[sum(a[key] * b[key] for key in a) for b in counts] for a in counts]


def test_wl_features_give_grakels_kernel():
    from grakel import WeisfeilerLehman

    graphs = [random_graph(8, 0.25, seed=seed, labels=2) for seed in range(15)]
    inputs = [[unperturbed(g).dense()[0], dict(enumerate(g.node_labels.tolist()))] for g in graphs]
    ours = gram([features(models.WL(rounds=3), unperturbed(graph))[0] for graph in graphs])
    assert np.array_equal(ours, WeisfeilerLehman(n_iter=3).fit_transform(inputs))


def test_vertex_histogram_counts_the_degrees_of_the_sample():
    samples = Noise.uniform(flip=0.2).sample(random_graph(9), 10, seed=0)
    degrees = [Counter(dict(nx.degree(graph)).values()) for graph in samples.networkx()]
    assert gram(features(models.VertexHistogram(), samples)) == gram(degrees)


def test_wl_tells_directions_apart():
    inward, outward = ([(1, 0), (2, 0)], [(0, 1), (0, 2)])
    a, b = (
        features(models.WL(), unperturbed(Graph(3, e, directed=True))) for e in (inward, outward)
    )
    assert a != b


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_compiled_scores_are_the_features_times_the_weights(kind, directed):
    noise = Noise.uniform(flip=0.03)
    graphs = [
        random_graph(7, 0.1 + i % 3 / 4, seed=i, y=i % 3, directed=directed) for i in range(30)
    ]
    model = kind().fit(graphs, noise=noise)
    samples = noise.sample(graphs[1].replace(edges=[*graphs[1].edges, (2, 2)]), 150, seed=0)
    weight = dict(zip(model._keys, model._weights[:, model._places].T, strict=True))
    expected = [
        model._bias + sum(n * weight.get(key, 0) for key, n in counts.items())
        for counts in features(model, samples)
    ]
    scores = model(samples)
    np.testing.assert_allclose(scores[:, 1:], expected, atol=1e-3)
    assert np.array_equal(scores, np.concatenate([model(one) for one in chunks(samples, 1)]))


@pytest.mark.parametrize("noise", [None, Noise.uniform(flip=0.05)])
@pytest.mark.parametrize("kind", KINDS)
def test_training_learns_and_repeats(kind, noise):
    train, test = Dataset(g.replace(node_labels=None) for g in sparse_or_dense(80)).split()
    model = kind().fit(train, noise=noise, seed=1)
    assert np.mean([a == g.y for a, g in zip(model.predict(test), test, strict=True)]) > 0.9
    assert np.array_equal(model._weights, kind().fit(train, noise=noise, seed=1)._weights)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 22, 99, 13_100])
def test_the_table_finds_its_keys_and_no_others(count):
    for seed in range(10):
        keys = np.random.default_rng(seed).integers(2**64, size=count + 999, dtype=np.uint64)
        keys[: min(count, seed % 2)] = 0
        table, found = build_table(keys[:count])
        assert np.array_equal(table.keys[found], keys[:count])
        assert len(set(found)) == count
        assert set(places(table, keys[count:])) == {len(table.keys)}


def test_the_table_refuses_keys_that_are_not_scrambled():
    with pytest.raises(ValueError, match="not scrambled"):
        build_table(np.arange(1, 100, dtype=np.uint64) << np.uint64(12))


def test_untrained_and_untrainable():
    with pytest.raises(GraphCertError, match="not trained"):
        models.WL().predict(random_graph(3))
    with pytest.raises(GraphCertError, match="no label"):
        models.WL().fit([random_graph(3)])
    with pytest.raises(GraphCertError, match="two classes"):
        models.WL().fit([random_graph(3, y=0)])
