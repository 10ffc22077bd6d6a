"""The sampler draws the stated law. Each statistical check has a false-alarm rate below 1e-6."""

import numpy as np
import pytest
from scipy import stats

from graphcert import Graph, GraphCertError, Noise, Region, Smoothed, pairs
from graphcert._compiled import kernel
from graphcert._noise import sampler
from graphcert._noise.draws import next_word
from graphcert._noise.samples import chunks
from tests.builders import all_pairs, from_edge_lists, random_graph

LEVEL = 1e-6
NOISE = Noise(
    [
        Region("listed", pairs.listed([(0, 1), (5, 2), (3, 7)]), add=0.3, delete=0.9),
        Region("certain", pairs.touching(id=8), add=1, delete=1),
        Region("erased", pairs.within(label=0), add=0.25, delete=0.75),
        Region("rare", pairs.same("label"), add=0.003, delete=0.2),
        Region("common", pairs.touching(label=1), flip=0.1),
    ]
)


def stated_rate(graph, u, v):
    a, b = graph.node_labels[[u, v]]
    listed = {(0, 1), (5, 2), (3, 7)} | (set() if graph.directed else {(2, 5)})
    holds = [(u, v) in listed, 8 in (u, v), a == b == 0, a == b, 1 in (a, b)]
    region = next((r for r, held in zip(NOISE.regions, holds, strict=True) if held), Region("none"))
    return 1 - region.delete if [u, v] in graph.edges.tolist() else region.add


def assert_rates(counts, total, rates):
    tails = np.minimum(
        stats.binom.cdf(counts, total, rates), stats.binom.sf(counts - 1, total, rates)
    )
    assert tails.min() > LEVEL / 2 / tails.size


@pytest.fixture(params=[0, 0.3, 64], ids=["tossed", "mixed", "skipped"])
def every_path(request, monkeypatch):
    monkeypatch.setattr(sampler, "_HITS_PER_BERNOULLI", request.param)


@pytest.mark.parametrize("directed", [False, True])
def test_rates_and_independence_of_pairs_and_samples(every_path, directed):
    graph = random_graph(10, 0.4, seed=1, directed=directed)
    u, v = np.array(all_pairs(10, directed)).T
    rates = np.array(
        [stated_rate(graph, *pair) for pair in zip(u.tolist(), v.tolist(), strict=True)]
    )
    bits = NOISE.sample(graph, 100_003, seed=0).dense()[:, u, v]
    joint = np.outer(rates, rates)
    np.fill_diagonal(joint, rates)
    assert_rates(bits.T @ bits, len(bits), joint)
    for lag in (1, 32, 64):  # Neighbouring lanes, the halves of a word, neighbouring tiles.
        first = np.flatnonzero(np.arange(len(bits) - lag) // lag % 2 == 0)
        assert_rates(bits[first].T @ bits[first + lag], len(first), np.outer(rates, rates))
    for lane in (0, 63):
        assert_rates(bits[lane::64].sum(axis=0), len(bits[lane::64]), rates)


def test_blocks_phases_and_graphs_are_independent(every_path, monkeypatch):
    # The preflight repeats its own samples on purpose, and none of them is a vote.
    monkeypatch.setattr("graphcert.models._checks.preflight._Preflight.run", lambda *_: None)
    blocks = []

    def record(samples):
        blocks.append(samples.dense()[:64, *np.triu_indices(12, 1)].ravel())
        return np.zeros(len(samples), int)

    Smoothed(record, Noise.uniform(flip=0.3)).certify([Graph(12, [])] * 2, samples=4096, seed=0)
    blocks = np.array(blocks)
    assert len(blocks) >= 18
    overlaps = (blocks @ blocks.T)[np.triu_indices(len(blocks), 1)]
    assert_rates(overlaps, blocks.shape[1], 0.3**2)


@pytest.mark.slow
def test_single_samples_follow_the_law():
    graph, noise = Graph(4, [(0, 1), (2, 3)]), Noise.uniform(add=0.2, delete=0.3)
    total = sum(noise.sample(graph, 1, seed=seed).dense()[0] for seed in range(2000))
    assert_rates(total[np.triu_indices(4, 1)], 2000, np.array([0.7, 0.2, 0.2, 0.2, 0.2, 0.7]))


def test_generator_is_numpys_sfc64():
    @kernel
    def words(seed, out):
        state = (seed[0], seed[1], seed[2], seed[3])
        for i in range(len(out)):
            out[i], state = next_word(state)

    reference, ours = np.random.SFC64(7), np.empty(1000, np.uint64)
    words(reference.state["state"]["state"], ours)
    assert np.array_equal(ours, reference.random_raw(1000))


@pytest.mark.parametrize("add", [0, 0.001, 0.1, 0.5, 1])
def test_an_erased_region_never_looks_at_the_edges(add):
    noise = Noise.uniform(add=add, delete=1 - add)
    a, b = (noise.sample(random_graph(12, seed=seed), 300, seed=5) for seed in (0, 1))
    assert np.array_equal(a.dense(), b.dense())


def test_a_large_sparse_graph_needs_no_square():
    n = 200_000
    edges = np.column_stack([np.arange(n - 1), np.arange(1, n)])
    graph = Graph(n, edges, node_labels=np.arange(n) % 2, node_attrs={"team": np.arange(n) // 10})
    noise = Noise(
        [
            Region("team", pairs.same("team"), add=0.01, delete=1),
            Region("odd", pairs.within(label=1), add=1e-6),
        ]
    )
    u, v = noise.sample(graph, 2, seed=0).edges.T
    in_team, odd = u // 10 == v // 10, (u % 2 == 1) & (v % 2 == 1)
    assert_rates(np.array([in_team.sum()]), 2 * 20_000 * 36, 0.01)
    assert_rates(np.array([(odd & ~in_team).sum()]), 100_000 * 99_999 - 2 * 200_000, 1e-6)
    assert (~odd & ~in_team).sum() == 2 * 19_999


@pytest.mark.parametrize("directed", [False, True])
def test_all_views_agree_and_self_loops_stay(every_path, directed):
    graph = Graph(5, [(1, 1), (3, 0), (1, 2)], directed=directed, node_ids=list("abcde"))
    samples = Noise.uniform(flip=0.4).sample(graph, 70, seed=0)
    views = zip(samples.dense(), samples.sparse(), samples.networkx(), samples.pyg(), strict=True)
    for i, (dense, sparse, network, data) in enumerate(views):
        edges = samples.edges[samples.offsets[i] : samples.offsets[i + 1]].tolist()
        assert edges == np.argwhere(dense if directed else np.triu(dense)).tolist()
        assert np.diag(dense).tolist() == [0, 1, 0, 0, 0]
        assert np.array_equal(sparse.toarray(), dense)
        assert Graph.from_networkx(network) == graph.replace(edges=edges)
        assert data.edge_index.T.tolist() == np.argwhere(dense).tolist()
    packed = from_edge_lists(graph, samples.edges, samples.offsets)
    assert np.array_equal(packed.dense(), samples.dense())


@pytest.mark.parametrize("most", [1, 5, 64, 150])
def test_chunks_keep_every_sample_in_order(most):
    graph = random_graph(6)
    graph = graph.replace(edge_features=np.arange(graph.num_edges))
    samples = Noise.uniform(delete=0.5).sample(graph, 200, seed=0)
    parts = list(chunks(samples, most))
    assert max(map(len, parts)) <= most
    assert np.array_equal(np.concatenate([part.dense() for part in parts]), samples.dense())
    features = np.concatenate([part.edge_features for part in parts])[:, 0]
    assert np.array_equal(graph.edges[features], samples.edges)


def test_edge_features_are_refused_when_noise_adds_edges():
    graph = Graph(3, [(0, 1)], edge_features=[[1.0]], y=1)
    samples = Noise.uniform(flip=0.1).sample(graph, 4, seed=0)
    with pytest.raises(GraphCertError, match="which edges are original"):
        _ = samples.edge_features
    assert all(data.edge_attr is None and data.y is None for data in samples.pyg())


@pytest.mark.parametrize(("nodes", "count"), [(0, 3), (1, 3), (4, 0)])
def test_nothing_to_draw(nodes, count):
    samples = Noise.uniform(flip=0.5).sample(Graph(nodes, []), count, seed=0)
    assert samples.dense().shape == (count, nodes, nodes)
    assert samples.offsets.tolist() == [0] * (count + 1)


def plain_draws(chances, count, stream):
    """Whether each draw succeeds in each sample, a word at a time from NumPy's own generator."""
    generator = np.random.SFC64()
    generator.state |= {"state": {"state": stream.generate_state(8, np.uint64)[4:]}}
    succeeds = np.zeros((count, len(chances)), bool)
    for first in range(0, count, 64):
        for pair, chance in enumerate(chances):
            bits, tied = f"{int(chance * 2**64):064b}", np.arange(first, min(count, first + 64))
            for index, bit in enumerate(bits if chance else ""):
                if index >= 8 and not (len(tied) and "1" in bits[index:]):
                    break
                drawn = 1 - (generator.random_raw() >> (tied - first).astype(np.uint64) & 1)
                succeeds[tied[drawn < int(bit)], pair] = True
                tied = tied[drawn == int(bit)]
    return succeeds


@pytest.mark.parametrize("counts", [[70], [64, 64, 1], [3, 200, 128, 65, 640, 17]])
def test_blocks_drawn_together_each_read_their_own_stream(counts):
    chances = [0.3, 0.5, 0, 2**-9, 0.02, 0.999, 1e-9]
    edges = [(0, leaf + 1) for leaf in range(len(chances))]
    noise = Noise(Region(f"r{v}", pairs.listed([(u, v)]), delete=chances[v - 1]) for u, v in edges)
    blocks = list(zip(counts, np.random.SeedSequence(0).spawn(len(counts)), strict=True))
    drawn = noise._sampler(Graph(len(edges) + 1, edges), 640).draw_each(blocks)
    for block, samples in zip(blocks, list(drawn), strict=True):
        assert np.array_equal(samples.dense()[:, 0, 1:] == 0, plain_draws(chances, *block))


def test_blocks_drawn_together_are_those_drawn_alone(every_path):
    planned = NOISE._sampler(random_graph(10, 0.4, seed=1), 500)
    blocks = list(zip([500, 1, 64, 300, 130], np.random.SeedSequence(0).spawn(5), strict=True))
    for block, samples in zip(blocks, list(planned.draw_each(blocks)), strict=True):
        assert samples._digest() == planned.draw(*block)._digest()


def test_an_attribute_may_have_the_empty_name():
    graph = Graph(4, [], node_attrs={"": [0, 0, 1, 1]})
    noise = Noise([Region("kept", pairs.same("")), Region("rest", add=1)])
    assert noise.sample(graph, 1, seed=0).edges.tolist() == [[0, 2], [0, 3], [1, 2], [1, 3]]
