import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, Noise, Region, Smoothed, load, models, pairs
from graphcert._noise.samples import chunks
from graphcert.models._learning.copies import noisy_copies
from tests.builders import random_graph

ERASED = Noise([Region("zeros", pairs.within(label=0), delete=1)])
HEAVY = Noise.uniform(add=0.01, delete=0.7)


def band(count=150):
    """The class is whether the share of label 1 is middling, which no linear head can tell."""
    return Dataset(
        Graph(9, [], node_labels=[1] * (i % 9) + [0] * (9 - i % 9), y=3 <= i % 9 <= 5)
        for i in range(count)
    )


@pytest.mark.parametrize(
    ("noise", "solved"), [(ERASED, True), (HEAVY, True), (Noise.uniform(flip=0.001), False)]
)
def test_heavy_noise_gets_trees_and_light_noise_stays_linear(noise, solved):
    graphs = band()
    model = models.WL(rounds=1).fit(graphs, noise=noise)
    assert (model.predict(graphs[:9]) == [graph.y for graph in graphs[:9]]) == solved


@pytest.mark.parametrize("noise", [ERASED, HEAVY])
def test_trees_survive_a_file_and_ignore_batch_mates(noise, tmp_path):
    graphs = [random_graph(8, 0.1 + i % 3 / 4, seed=i, y=i % 3) for i in range(45)]
    model = models.WL().fit(graphs, noise=noise)
    model.save(tmp_path / "model")
    samples = HEAVY.sample(graphs[2], 70, seed=0)
    alone = [models.load(tmp_path / "model")(next(chunks(samples, 1)))]
    alone += [model(one) for one in chunks(samples, 1)][1:]
    assert np.array_equal(model(samples), np.concatenate(alone))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("right", 10**6),
        ("right", 1),
        ("right", -1),
        ("column", 10**6),
        ("column", -1),
        ("roots", 10**6),
    ],
)
def test_damaged_trees_are_refused(name, value, tmp_path):
    model = models.WL().fit(band(40), noise=ERASED)
    forest = model._forests["feature_trees"]
    damaged = getattr(forest, name).copy()
    damaged[-1] = value
    model._forests = {"feature_trees": forest._replace(**{name: damaged})}
    model.save(tmp_path / "model")
    with pytest.raises(GraphCertError, match="damaged"):
        models.load(tmp_path / "model")


@pytest.mark.parametrize("directed", [False, True])
def test_graphs_sampled_side_by_side_get_their_own_noise(directed):
    graphs = Dataset(random_graph(i % 7, seed=i, directed=directed) for i in range(140))
    first = Region("a", pairs.between({"label": 0}, {"id": range(3)}), add=1)
    certain = Noise([first, Region("b", ~pairs.touching(label=2), flip=1)])
    for graph, copies in zip(graphs, noisy_copies(graphs, certain, 3, 0), strict=True):
        assert np.array_equal(copies.dense(), certain.sample(graph, 3).dense())

    copies = noisy_copies(graphs, Noise.uniform(add=0.1, delete=0.4), 32, 0)
    expected = sum(0.6 * g.num_edges + 0.1 * (g.num_pairs - g.num_edges) for g in graphs)
    assert sum(len(each.edges) for each in copies) / 32 == pytest.approx(expected, rel=0.03)


def test_a_solver_that_stops_early_does_not_turn_the_forest_against_the_class(data):
    """On this split the dual solver's last weights get 0.64, and the floor gets 0.73."""
    train, test = load(data / "Mutagenicity.zip").split(test=0.2, seed=4)
    noise = Noise([Region("skeleton", pairs.within(label=[0, 3]), delete=1)])
    model = models.WL().fit(train, noise=noise, seed=4)
    assert Smoothed(model, noise).certify(test, workers=1).accuracy > 0.77
