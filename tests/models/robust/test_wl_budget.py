"""Training WL for a budget, and its files."""

import math

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert.models import _saving
from graphcert.models._robust.for_budget import Flips, Prior, floor_scores
from tests.builders import all_pairs, sparse_or_dense


def shapes(directed=False):
    """Empty graphs, rings and cliques, which the floor cannot tell apart."""
    kinds = {
        "empty": lambda n: [],
        "ring": lambda n: [(i, (i + 1) % n) for i in range(n)],
        "clique": all_pairs,
    }
    sizes = [12, 13] * 8
    return Dataset([Graph(n, kinds[y](n), y=y, directed=directed) for n in sizes for y in kinds])


@pytest.fixture(scope="module")
def prior():
    return Prior.of(shapes(), 0)


def trained(prior, budget=1, seed=0, rounds=1):
    return models.WL(rounds=rounds).fit_on(prior, Flips.of(budget), seed)


def survives_a_flip(model, graph):
    u, v = np.array(all_pairs(graph.num_nodes, graph.directed)).T.copy()
    scores = model.shortcuts(graph).scores_after(u, v, np.arange(-1, len(u)).reshape(-1, 1))
    return (scores.argmax(axis=1) == model.classes.index(graph.y)).all()


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
def test_it_learns_three_classes_that_survive_a_flip(directed):
    graphs = shapes(directed)
    model = models.WL(rounds=1).fit(graphs, budget=1)
    assert model.reads_edges()
    assert all(survives_a_flip(model, graph) for graph in graphs[:6])
    assert model.count_training_graphs(graphs) == len(graphs)


@pytest.mark.slow
@pytest.mark.parametrize("budget", [0, 2, {"add": 1}, {"delete": math.inf}])
def test_other_budgets(prior, budget):
    assert trained(prior, budget).predict(prior.graphs[2:3]) == ["clique"]


@pytest.mark.slow
def test_the_seed_decides_the_model(prior):
    a, b, c = (trained(prior, seed=seed).content_digest() for seed in (1, 1, 2))
    assert a == b != c


@pytest.mark.slow
def test_it_falls_back_to_the_floor(tmp_path):
    """The labels give the class away, so the edges cannot help."""
    edges = {0: [], 1: [(0, 0)], 2: [(0, 1)]}
    graphs = [Graph(n, edges[n], y=y, node_labels=[y] * n) for n in (1, 2) * 4 for y in (0, 1)]
    # Held out alone, an empty graph is a tie for the floor, which rounding would decide.
    graphs += [Graph(0, [], y=0)] * 3
    models.WL().fit(graphs, budget=1).save(tmp_path / "model")
    model, floor = models.load(tmp_path / "model"), models.EdgeBlind().fit(graphs)
    assert not model.reads_edges()
    for graph in graphs:
        assert np.array_equal(model(unperturbed(graph))[0], floor_scores(floor, graph.nodes))


@pytest.mark.slow
def test_a_large_graph_is_attacked_on_some_of_its_pairs(prior):
    path = np.column_stack([np.arange(9_999), np.arange(1, 10_000)])
    graphs = Dataset([*prior.graphs, Graph(10_000, path, y="ring")])
    model = models.WL(rounds=1).fit(graphs, budget=1)  # All 50 million would take minutes.
    assert model.predict(graphs[:3]) == ["empty", "ring", "clique"]


def test_refitting_leaves_nothing_behind(prior):
    graphs, noise = sparse_or_dense(24), Noise.uniform(delete=0.6)
    plain, robust = models.WL(rounds=1).fit(graphs, noise=noise), trained(prior)
    assert (plain.is_incremental(), robust.is_incremental()) == (False, True)
    assert plain.shortcuts(graphs[0]) is None
    model = trained(prior).fit(graphs, noise=noise)
    assert (vars(model).keys(), model.content_digest()) == (
        vars(plain).keys(),
        plain.content_digest(),
    )
    model.fit_on(prior, Flips.of(1), 0)
    assert vars(model).keys() == vars(robust).keys()
    assert model.content_digest() == robust.content_digest()


def test_what_is_refused(prior):
    with pytest.raises(GraphCertError, match="not both"):
        models.WL().fit(prior.graphs, budget=0, noise=Noise.uniform(flip=0.1))
    with pytest.raises(GraphCertError, match="at most 63 rounds"):
        trained(prior, rounds=64)


@pytest.fixture
def file(prior, tmp_path):
    trained(prior).save(tmp_path / "model")
    return tmp_path / "model"


def test_a_reloaded_model_is_the_same(prior, file):
    model, loaded = trained(prior), models.load(file)
    samples = Noise.uniform(flip=0.1).sample(prior.graphs[1], 70, seed=0)
    assert np.array_equal(loaded(samples), model(samples))
    assert loaded.content_digest() == model.content_digest()
    assert loaded.reads_edges()
    assert _saving.unpack(file)[0]["format_version"] == 3
    assert file.stat().st_size < 100_000


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("places", lambda places: places[::-1].copy()),
        ("places", lambda places: places - np.int32(2**21)),
        ("places", lambda places: places + np.int32(2**21)),
        ("places", np.zeros_like),
        ("places", lambda places: places[:-1]),
        ("weights", lambda weights: np.full_like(weights, -(2**31))),
        ("weights", lambda weights: weights.astype(np.int64)),
        ("weights", lambda weights: weights[:, None]),
        ("weights", np.zeros_like),
        ("bias", lambda bias: np.full_like(bias, 2**30)),
        ("bias", lambda bias: bias[1:]),
        ("floor.linear", lambda linear: linear[1:]),
    ],
)
def test_edited_arrays_are_refused(file, name, edit):
    header, state = _saving.unpack(file)
    file.write_bytes(_saving.pack(header, {**state, name: edit(state[name])}))
    with pytest.raises(GraphCertError, match="damaged"):
        models.load(file)


@pytest.mark.parametrize(("rounds", "cause"), [(64, "too large"), (2**62, "10,000 at most")])
def test_a_file_with_too_many_rounds_is_refused(file, rounds, cause):
    header, state = _saving.unpack(file)
    file.write_bytes(_saving.pack({**header, "settings": {"rounds": rounds}}, state))
    with pytest.raises(GraphCertError, match=cause):
        models.load(file)


def test_a_floor_that_overflows_still_gives_small_scores(prior, file):
    header, state = _saving.unpack(file)
    linear = np.full_like(state["floor.linear"], np.inf)
    file.write_bytes(_saving.pack(header, {**state, "floor.linear": linear}))
    with np.errstate(invalid="ignore"):
        scores = models.load(file)(unperturbed(prior.graphs[0]))
    assert np.abs(scores.astype(float)).max() < 2**53
