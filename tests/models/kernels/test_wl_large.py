"""WL's ways through a large graph, against each sample coloured alone in plain NumPy."""

import numpy as np
import pytest

from graphcert import Graph, Noise, models
from graphcert.models._kernels import wl
from graphcert.models._vocabulary import label_keys
from tests.builders import from_edge_lists


def sparse_graph(n, directed):
    """With self loops and isolated nodes."""
    random = np.random.default_rng(n)
    ends = np.vstack([random.integers(n, size=(n, 2)), [(0, 0), (n - 1, n - 1)]])
    edges = np.unique(ends if directed else np.sort(ends), axis=0)
    return Graph(n, edges, directed=directed, node_labels=random.integers(3, size=n))


def with_flips(graph, flips):
    """A sample for each list of pairs."""
    edges = set(map(tuple, graph.edges.tolist()))
    lists = [np.array(sorted(edges ^ set(pairs)), np.int64).reshape(-1, 2) for pairs in flips]
    return from_edge_lists(graph, np.vstack(lists), np.cumsum([0, *map(len, lists)]))


def plain_colours(samples, index, rounds):
    u, v = samples.edges[samples.offsets[index] : samples.offsets[index + 1]].T
    colours = [label_keys(samples.nodes)]
    for _ in range(rounds):
        sums = colours[-1] * np.uint64(0x9E3779B97F4A7C15)
        np.add.at(sums, v, colours[-1][u])
        np.add.at(
            sums, u, colours[-1][v] * np.uint64(0xD1B54A32D192ED03 if samples.directed else 1)
        )
        sums = (sums ^ sums >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
        colours.append(sums ^ sums >> np.uint64(32))
    return np.concatenate(colours)[samples.num_nodes :]


def assert_exact(samples, rounds=3):
    """Most colours have a weight, and the order of a sum shows in its last bits."""
    colours = np.array([plain_colours(samples, i, rounds) for i in range(len(samples))])
    keys, which = np.unique(colours, return_inverse=True)
    random = np.random.default_rng(0)
    known = random.random(len(keys)) < 0.8
    weights = random.normal(size=(2, len(keys))).astype(np.float32) * known
    model = models.WL(rounds=rounds)
    model.classes = (0, 1, 2)
    model._set_head(keys[known], weights[:, known], np.array([0.5, -3]))
    bias = np.broadcast_to(model._bias[:, None, None], (2, len(samples), 1))
    terms = np.concatenate([bias, weights[:, which.reshape(colours.shape)]], axis=2)
    assert np.array_equal(model(samples)[:, 1:].T, terms.cumsum(axis=2)[:, :, -1])


@pytest.fixture
def followed(monkeypatch):
    """Every graph counts as large. Lists, for each tile, whether its flips were followed."""
    answers, add_by_flips = [], wl.add_by_flips

    def recorded(*arguments):
        answers.append(add_by_flips(*arguments))
        return answers[-1]

    monkeypatch.setattr(wl, "_MANY_NODES", 1)
    monkeypatch.setattr(wl, "add_by_flips", recorded)
    return answers


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("count", [8, 21, 64, 131])
def test_heavy_noise_goes_by_strips(followed, count, directed):
    noise = Noise.uniform(add=0.03, delete=0.4)
    assert_exact(noise.sample(sparse_graph(70, directed), count, seed=0))
    assert followed == [False] * -(-count // 64)


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("count", [8, 21, 64, 131])
def test_light_noise_goes_by_flips(followed, count, directed):
    noise = Noise.uniform(add=1e-6, delete=1e-3)
    assert_exact(noise.sample(sparse_graph(900, directed), count, seed=0))
    assert followed == [True] * -(-count // 64)


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("rounds", [0, 1, 2, 4])
def test_flips_may_meet_and_be_loops_and_split_the_tile_evenly(followed, rounds, directed):
    graph = sparse_graph(2000, directed)
    pairs = [(0, 0), (1, 1), (0, 1), tuple(graph.edges[2].tolist())]
    subsets = [[pair for bit, pair in enumerate(pairs) if i >> bit & 1] for i in range(16)]
    assert_exact(with_flips(graph, subsets), rounds)
    assert followed == [rounds >= 2]


def test_flips_at_a_hub_are_given_up_halfway(followed):
    star = Graph(400, [(0, leaf) for leaf in range(1, 400)])
    assert_exact(with_flips(star, [[(0, leaf)] for leaf in range(1, 65)]))
    assert followed == [False]


@pytest.mark.parametrize("rounds", [0, 3])
def test_samples_without_edges(followed, rounds):
    assert_exact(with_flips(Graph(5, []), [[]] * 9), rounds)


@pytest.mark.parametrize("delete", [1e-4, 0.5])
def test_a_graph_of_several_bands(delete):
    noise = Noise.uniform(add=delete / 20_000, delete=delete)
    assert_exact(noise.sample(sparse_graph(17_000, directed=True), 9, seed=0), rounds=2)


def test_a_base_serves_only_the_tiles_that_have_it(followed):
    graph = sparse_graph(2000, directed=False)
    edges, flips = graph.edges.tolist(), [[(0, 1)]] + [[]] * 8
    moved = sorted([*edges[:-2], [1998, 1998], edges[-1]])
    for other in (
        graph,
        graph.replace(edges=edges[:-1]),
        graph.replace(edges=moved),
        graph.replace(node_labels=graph.node_labels[::-1]),
        Graph(2000, edges, directed=True, node_labels=graph.node_labels),
    ):
        for each, rounds in ((graph, 2), (graph, 3), (other, 3), (graph, 3)):
            assert_exact(with_flips(each, flips), rounds)
    assert all(followed)
