import math

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert.models import _saving
from graphcert.models._robust.additive_table import WeightTable
from graphcert.models._robust.additive_training import _attacker
from graphcert.models._robust.for_budget import Flips, Prior
from tests.builders import random_graph, sparse_or_dense


def by_density(count, directed=False, first=0):
    """Three classes, and nothing for the floor to go by."""
    return [
        random_graph(14, (0.1, 0.5, 0.9)[i % 3], seed=i, y=i % 3, directed=directed)
        for i in range(first, first + count)
    ]


@pytest.fixture(scope="module")
def prior():
    return Prior.of(Dataset(by_density(45)), 0)


@pytest.fixture(scope="module")
def model(prior):
    return models.Additive().fit_on(prior, Flips.of(2), 0)


def share_proven(model, graphs, budget):
    return np.mean(
        [
            answer == graph.y
            and all(model.shortcuts(graph).survives(a, budget - a) for a in range(budget + 1))
            for graph, answer in zip(graphs, model.predict(graphs), strict=True)
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["sum", "sqrt", "mean"])
def test_it_proves_new_graphs_at_the_budget_it_was_trained_for(prior, pooling):
    model = models.Additive(pooling=pooling).fit_on(prior, Flips.of(2), 0)
    assert model.reads_edges()
    assert share_proven(model, by_density(30, first=99), 2) >= 0.9


@pytest.mark.slow
def test_it_tells_in_degrees_from_out_degrees():
    graphs = [
        Graph(n, [(0, v) if y else (v, 0) for v in range(1, n)], directed=True, y=y)
        for n in range(8, 20)
        for y in (0, 1)
    ]
    assert share_proven(models.Additive().fit(graphs), graphs, 1) == 1


@pytest.mark.slow
def test_the_seed_decides_the_model(prior, model):
    again, other = (models.Additive().fit_on(prior, Flips.of(2), seed) for seed in (0, 1))
    assert again.content_digest() == model.content_digest() != other.content_digest()


@pytest.mark.slow
@pytest.mark.parametrize("budget", [{"delete": 500}, math.inf])
def test_it_is_the_floor_where_the_budget_leaves_the_edges_no_use(prior, budget):
    model, graphs = models.Additive().fit_on(prior, Flips.of(budget), 0), by_density(9, first=99)
    assert not model.reads_edges()
    assert model.predict(graphs) == prior.floor.predict(graphs)
    assert all(model.shortcuts(graph).survives(10**9, 10**9) for graph in graphs)


@pytest.mark.slow
def test_it_is_the_floor_where_the_floor_is_right():
    graphs = [random_graph(5 + 9 * (i % 2), seed=i, y=i % 2) for i in range(20)]
    assert not models.Additive().fit(graphs, budget=0).reads_edges()


def test_it_trains_on_graphs_without_pairs():
    graphs = [Graph(n, [], y=n) for n in (0, 1)]
    assert models.Additive().fit(graphs).predict(graphs) == [0, 1]


@pytest.mark.slow
def test_with_noise_it_learns_from_noisy_copies():
    graphs, noise = sparse_or_dense(), Noise.uniform(add=1, delete=1)
    model = models.Additive().fit(graphs, noise=noise)
    answers = [model.classes[model(noise.sample(g, 1, seed=0)).argmax()] for g in graphs]
    assert np.mean([answer == g.y for answer, g in zip(answers, graphs, strict=True)]) > 0.9
    assert model.noise == noise


@pytest.mark.parametrize(
    ("budget", "splits", "stretch"),
    [
        (0, [[0, 0]], 1),
        (2, [[0, 2], [1, 1], [2, 0]], 1),
        ({"any": 1, "delete": 2}, [[0, 3], [1, 2]], 1),
        ({"add": 30}, [[10, 0]], 3),
    ],
)
def test_training_meets_every_split_of_the_budget(budget, splits, stretch):
    attacker = _attacker(Flips.of(budget))
    assert (attacker.splits.tolist(), attacker.stretch) == (splits, stretch)


@pytest.mark.parametrize(
    "settings",
    [{"bins_per_doubling": 0}, {"bins_per_doubling": 99}, {"pooling": "max"}, {"pooling": []}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(GraphCertError, match=next(iter(settings))):
        models.Additive(**settings)


def test_it_comes_back_from_its_file(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, graph = models.load(tmp_path / "model"), random_graph(40, labels=5)
    assert _saving.unpack(tmp_path / "model")[0]["format_version"] == 3
    assert loaded.content_digest() == model.content_digest()
    assert np.array_equal(loaded(unperturbed(graph)), model(unperturbed(graph)))


@pytest.mark.parametrize("name", WeightTable._fields)
def test_a_damaged_table_is_refused_even_with_the_right_checksum(model, tmp_path, name):
    file = tmp_path / "model"
    model.save(file)
    header, state = _saving.unpack(file)
    values = state.pop(name)
    edits = [values[:0], values[..., None], values.astype(np.float32), np.repeat(values, 3, axis=0)]
    if values.dtype == np.float64:
        edits += [np.full_like(values, bad) for bad in (np.inf, -1e300, np.nan)]
    else:
        edits += [values[::-1].copy(), np.zeros_like(values)]
    if name == "knots":
        edits += [values - 1, values + 1, values << 40]
    for edited in [state, *({**state, name: edit} for edit in edits)]:
        file.write_bytes(_saving.pack(header, edited))
        with pytest.raises(GraphCertError, match="damaged"):
            models.load(file)
