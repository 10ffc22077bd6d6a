"""The floor that the models for a budget start from, and its folds."""

import numpy as np
import pytest

from graphcert import Dataset, FeatureRegion, Graph, NodeRegion, Noise, models
from graphcert._noise.samples import unperturbed
from graphcert.models._floor import candidates
from graphcert.models._robust.for_budget import Prior

GROUPS = np.random.default_rng(0).integers(11, size=30) * 7


def path(i, kind):
    n = 3 + i % 7
    labels = [*"C" * (n - 1), f"x{i}"]
    graph = Graph(n, [(k, k + 1) for k in range(n - 1)], node_labels=labels)
    if kind != "targets":
        return graph.replace(y=n + i / 50 if kind == "value" else n % 2)
    # Some graphs have no target, and the second is 1 in a single graph.
    return graph.replace(
        targets={"a": n % 2 if i % 4 else None, "b": int(i == 1) if i % 8 else None}
    )


@pytest.fixture(autouse=True)
def linear_alone(monkeypatch):
    every = candidates.candidates
    monkeypatch.setattr(candidates, "candidates", lambda *given: every(*given)[:1])


@pytest.mark.parametrize("kind", ["class", "value", "targets"])
def test_folds_keep_groups_whole_and_their_floors_never_saw_them(kind, tmp_path):
    graphs = Dataset([path(i, kind) for i in range(30)])
    task = "value" if kind == "value" else "class"
    own = models.EdgeBlind(task=task).fit(graphs, seed=3)
    assert Prior.of(graphs, 3, task=task).floor.content_digest() == own.content_digest()

    prior, seen = Prior.of(graphs, 3, task=task, groups=GROUPS), []
    for part, held in prior.folds():
        rows = [int(graph.node_labels[-1][1:]) for graph in held]
        assert not set(GROUPS[rows]) & set(GROUPS[seen])
        seen += rows
        assert part.floor.count_training_graphs(held) == 0
        assert len(part.thinned(2).graphs) < len(part.graphs) == 30 - len(held)
        part.floor.save(tmp_path / "floor")
        assert models.load(tmp_path / "floor").predict(held) == part.floor.predict(held)
        if kind == "value":
            alone = models.EdgeBlind(task=task).fit(part.graphs)
            assert np.allclose(part.floor.predict(held), alone.predict(held), atol=1e-3)
        if kind != "class":
            scores = [part.floor._scores(unperturbed(graph))[0] for graph in held]
            assert np.allclose(scores, prior.held_out[rows], atol=1e-5)
    assert sorted(seen) == [i for i in range(30) if kind != "targets" or i % 8]


@pytest.mark.parametrize("drop", [0, 0.2])
def test_under_noise_the_floor_learns_from_flipped_features(drop):
    """The first column gives the class away, and noise erases it."""
    rows = [[y, y ^ (i % 5 == 0)] for i in range(10) for y in (0, 1)]
    graphs = [Graph(2, [], node_features=np.array([row] * 2), y=row[0]) for row in rows]
    noise = Noise([FeatureRegion("f", columns=[0], delete=1), NodeRegion("n", drop=drop)])
    erased = [Graph(2, [], node_features=np.array([[0, y]] * 2)) for y in (0, 1)]
    assert models.EdgeBlind().fit(graphs).predict(erased) == [0, 0]
    assert models.EdgeBlind().fit(graphs, noise=noise).predict(erased) == [0, 1]
