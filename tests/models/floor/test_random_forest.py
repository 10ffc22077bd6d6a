import numpy as np
import pytest
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from graphcert import Graph, models
from graphcert._threads import on_cores
from graphcert.models._floor import candidates
from graphcert.models._learning.random_forest import RandomForest, fit_forest

RANDOM = np.random.default_rng(0)
TABLE = np.column_stack([RANDOM.poisson(3, (900, 3)), RANDOM.normal(size=(900, 2)), np.ones(900)])
TABLE = TABLE.astype(np.float32)
VALUES = TABLE[:, 0] * (TABLE[:, 3] > 0) + TABLE[:, 1] + RANDOM.normal(size=900)
CLASSES = np.digitize(VALUES, [3, 6])


@pytest.mark.parametrize("least", [1, 4])
@pytest.mark.parametrize("kind", ["classes", "value", "values"])
def test_with_all_columns_a_tree_splits_as_scikit_learns(kind, least):
    targets = {"classes": CLASSES, "value": VALUES, "values": np.c_[VALUES, CLASSES]}[kind]
    peer = DecisionTreeClassifier if kind == "classes" else DecisionTreeRegressor
    for seed in range(10):
        table, y = TABLE[seed::10], targets[seed::10]
        ours = RandomForest(1, seed, share=1, least_leaf=least).fit(table, y)
        weights = np.bincount(np.random.default_rng([seed, 0]).integers(90, size=90), minlength=90)
        assert np.array_equal(weights > 0, ours._in_bag[0])
        theirs = peer(min_samples_leaf=least, max_depth=1).fit(table, y, sample_weight=weights)
        left = table[:, ours.forest.column[0]] <= ours.forest.threshold[0]
        assert np.array_equal(left, theirs.apply(table) == 1)


@pytest.mark.parametrize("extreme", [False, True])
@pytest.mark.parametrize("of_values", [False, True])
def test_it_errs_as_little_as_scikit_learns(extreme, of_values):
    name = ("ExtraTrees" if extreme else "RandomForest") + (
        "Regressor" if of_values else "Classifier"
    )
    peer = getattr(ensemble, name)(60, max_features="sqrt", random_state=0)
    y, errors = VALUES if of_values else CLASSES, []
    for each in (RandomForest(60, 0, extreme), peer):
        each.fit(TABLE[:450], y[:450])
        found = each.predict(TABLE[450:]) if of_values else each.predict_proba(TABLE[450:])
        errors.append(np.mean((found - (y if of_values else np.eye(3)[y])[450:]) ** 2))
    assert errors[0] == pytest.approx(errors[1], rel=0.06)


@pytest.mark.parametrize("classes", [3, 100])
def test_full_trees_know_their_rows_whatever_the_floats(classes):
    close = np.nextafter(np.float32(1), np.float32(2))
    levels = np.array([-1e30, -1e-40, 0, 1e-45, 1, close, np.nextafter(close, 2), 1e30], np.float32)
    table = np.array(np.meshgrid(levels, levels, levels[:3])).reshape(3, -1).T
    y = np.arange(len(table)) % classes
    fitted = RandomForest(5, 0, extreme=True).fit(table, y)
    fitted.forest.checked(classes)
    assert np.allclose(fitted.predict_proba(table), np.eye(classes)[y], atol=1e-6)


def test_with_many_classes_mixed_leaves_vote_by_their_shares():
    y = np.append(np.arange(40), [0] * 40)
    fitted = RandomForest(2_000, 0).fit(np.zeros((80, 1)), y)
    assert fitted.forest.values.shape == (40, 40)
    assert fitted.predict_proba(np.zeros((1, 1)))[0] == pytest.approx(np.bincount(y) / 80, abs=0.03)


def test_out_of_bag_votes_have_not_seen_their_row():
    coins = np.random.default_rng(1).integers(2, size=900)
    keys = np.arange(5, dtype=np.uint64)
    votes = fit_forest(keys, TABLE, coins, 0)[1]
    assert np.allclose(votes.sum(axis=1), 1)
    assert np.mean(votes.argmax(axis=1) == coins) == pytest.approx(0.5, abs=0.05)
    assert np.mean(fit_forest(keys, TABLE, CLASSES, 0)[1].argmax(axis=1) == CLASSES) > 0.7


def test_the_trees_do_not_depend_on_the_cores():
    alone = RandomForest(200, 3).fit(TABLE, CLASSES).forest
    with on_cores(3):
        shared = RandomForest(200, 3).fit(TABLE, CLASSES).forest
    assert all(map(np.array_equal, alone, shared))


def test_a_floor_is_chosen_once_for_the_same_data(monkeypatch):
    every, chosen = candidates.candidates, []
    monkeypatch.setattr(candidates, "candidates", lambda *a: chosen.append(1) or every(*a)[1:2])
    graphs = [Graph(2 + i % 7, [], y=i % 7 > 4) for i in range(30)]
    others = [
        ([graphs[0].replace(y=True), *graphs[1:]], {}),
        ([Graph(3, [], y=False), *graphs[1:]], {}),
        (graphs, {"seed": 1}),
        (graphs, {"balanced": True}),
    ]
    for count, (own, options) in enumerate([(graphs, {}), *others], 1):
        models.EdgeBlind().fit(own, **options)
        models.Additive().fit(list(own), **options)
        assert len(chosen) == count
