"""Built-ins and baselines for a value and for several targets."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from graphcert import (
    FeatureRegion,
    Graph,
    GraphCertError,
    GraphCertWarning,
    NodeRegion,
    Noise,
    Partitioned,
    load,
    models,
)
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import Column
from graphcert._noise.samples import chunks, unperturbed
from graphcert.models import _saving
from graphcert.models._builtin import needs_training
from graphcert.models._floor import baselines, candidates
from graphcert.models._floor.baselines import baselines_by_figure
from graphcert.models._kernels import kernel_model
from graphcert.models._learning import remembering
from graphcert.models._learning.selection import inner_folds
from tests.builders import communities, random_graph

KERNELS = ["WL", "VertexHistogram", "Graphlet", "NSPD"]
KINDS = [*KERNELS, "EdgeBlind", "GCN", "GIN"]
LIGHT, HEAVY = Noise.uniform(flip=0.05), Noise.uniform(add=0.1, delete=0.6)
DROPS = Noise([NodeRegion("all", drop=0.4)])

PLAIN = [random_graph(4 + i % 7, (0.2, 0.4, 0.6)[i % 3], seed=i) for i in range(100)]
VALUES = Dataset(g.replace(y=1e4 + 50 * g.num_nodes) for g in PLAIN)
# Each task is unknown in a third of the graphs, which would be noise if it were taken for a class.
TASKS = Dataset(
    g.replace(
        targets={
            "large": int(g.num_nodes > 7) if i % 3 else None,
            "size": ("small" if g.num_nodes < 6 else "big") if i % 3 != 1 else None,
        }
    )
    for i, g in enumerate(PLAIN)
)


@pytest.fixture(autouse=True)
def less_work(monkeypatch):
    monkeypatch.setattr(candidates, "_TREES", 5)
    every = candidates.candidates
    monkeypatch.setattr(candidates, "candidates", lambda *given: every(*given)[:2])
    monkeypatch.setattr(kernel_model, "_MOST_DRAWS", 4)
    monkeypatch.setattr("graphcert.models._learning.selection._ENOUGH_HELD_OUT", 20)


def quick(kind, **options):
    if kind in ("GCN", "GIN"):
        pytest.importorskip("torch")
        options |= {
            "epochs": 40 if kind == "GCN" else 15,
            "learning_rate": 0.05,
            "halve_every": 50,
            "pooling": "sum",
            "batch_size": 20,
            "hidden": 16,
        }
    return getattr(models, kind)(**options)


def outputs(model, graphs):
    return np.vstack([model(unperturbed(graph)) for graph in graphs])


def assert_reloads(model, path):
    model.save(path)
    loaded, samples = models.load(path), HEAVY.sample(PLAIN[5], 9, seed=0)
    assert (repr(loaded), loaded.columns()) == (repr(model), model.columns())
    assert loaded.content_digest() == model.content_digest()
    assert np.array_equal(loaded(samples), model(samples))
    assert np.array_equal(pickle.loads(pickle.dumps(loaded))(samples), model(samples))


@pytest.mark.parametrize("kind", KINDS)
def test_a_value_is_learnt_in_its_own_units(kind, tmp_path):
    model = quick(kind, task="value").fit([*VALUES[:80], PLAIN[0]])
    errors = np.array(model.predict(VALUES[80:])) - [graph.y for graph in VALUES[80:]]
    assert np.abs(errors).mean() < 30  # The median's is 86.
    assert (model.columns(), model.for_values(), model.cutoff()) == ((Column(None),), model, 0)
    assert not needs_training(model)
    with pytest.raises(GraphCertError, match="certify_values"):
        model.for_graphs()
    assert_reloads(model, tmp_path / "model")


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_each_task_is_learnt_from_its_known_targets(kind, tmp_path):
    model = quick(kind).fit(TASKS[:80], balanced=True)
    assert model.columns() == (Column("large", (0, 1)), Column("size", ("big", "small")))
    sizes = np.array([graph.num_nodes for graph in PLAIN[80:]])
    truth = np.column_stack([sizes > 7, sizes < 6])
    scores = outputs(model, PLAIN[80:])
    assert ((scores > 0) == truth).mean() >= 0.85
    expected = [{"large": int(a), "size": "small" if b else "big"} for a, b in scores > 0]
    assert model.predict(PLAIN[80:]) == expected
    with pytest.raises(GraphCertError, match="certify_tasks"):
        model.for_graphs()
    assert_reloads(model, tmp_path / "model")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "noise"),
    [
        *itertools.product([*KERNELS, "EdgeBlind"], [DROPS]),
        ("WL", HEAVY),
        ("WL", Noise.uniform(delete=1)),
        ("GIN", DROPS),
    ],
)
def test_outputs_depend_on_the_sample_alone(kind, noise, tmp_path):
    model = quick(kind).fit(TASKS[:30], noise=noise)
    same = (
        np.array_equal if model.batching() == "exact" else lambda a, b: np.allclose(a, b, atol=1e-4)
    )
    samples = HEAVY.sample(PLAIN[6], 70, seed=0)
    assert same(model(samples), np.vstack([model(one) for one in chunks(samples, 1)]))
    dropped = DROPS.sample(PLAIN[1], 70, seed=0)
    together = model.scores_of_joined(dropped.joined())
    assert same(
        together, np.vstack([model.scores_of_joined(s.joined()) for s in chunks(dropped, 1)])
    )
    assert np.isfinite(together).all()
    for row, one in zip(together, dropped, strict=True):
        assert not one.num_nodes or np.allclose(row, model(one)[0], atol=1e-4)
    assert_reloads(model, tmp_path / "model")


def test_a_network_reads_each_samples_flipped_features():
    graphs = [
        g.replace(node_features=np.eye(3)[g.node_labels], node_labels=None) for g in VALUES[:20]
    ]
    noise = Noise([FeatureRegion(add=0.1, delete=0.3)])
    model, samples = (
        quick("GIN", task="value").fit(graphs, noise=noise),
        noise.sample(graphs[3], 6, seed=0),
    )
    alone = np.vstack([model(one) for one in samples])
    assert np.ptp(alone) > 1
    assert np.allclose(model(samples), alone, atol=0.01)


def test_sums_and_means_are_both_learnt_whatever_their_units():
    def targets(graph):
        count = (graph.node_labels == 0).sum()
        return {"sum": 1e12 * count, "mean": 1e-12 * count / graph.num_nodes}

    graphs = [graph.replace(targets=targets(graph)) for graph in PLAIN]
    larger = random_graph(40, 0.1, seed=1)
    (found,) = models.NSPD(radius=0, distance=0, task="value").fit(graphs).predict(larger)
    assert found == pytest.approx(targets(larger), rel=0.02, abs=0)


@pytest.mark.parametrize("kind", ["WL", "EdgeBlind", "GCN"])
def test_a_task_without_two_classes_gets_a_constant(kind):
    rows = ({"a": 1 if g.num_nodes > 7 else -1, "ones": 1, "none": None} for g in PLAIN)
    graphs = [graph.replace(targets=row) for graph, row in zip(PLAIN[:20], rows, strict=False)]
    with pytest.warns(GraphCertWarning, match="constant for 'ones'.*'none'"):
        model = quick(kind).fit(graphs)
    assert {column.classes for column in model.columns()} == {(-1, 1)}
    assert (outputs(model, PLAIN[20:30])[:, 1:] == [1, -1]).all()


def test_balanced_training_weighs_the_classes_of_each_task():
    random = np.random.default_rng(0)
    graphs = [g.replace(targets={k: int(random.random() < 0.1) for k in "ab"}) for g in PLAIN]
    plain, balanced = (
        outputs(models.VertexHistogram().fit(graphs, balanced=b), PLAIN) for b in (False, True)
    )
    # At the optimum of a logistic loss, the weighted means of the chances and the classes agree.
    for task, (before, after) in enumerate(zip(expit(plain.T), expit(balanced.T), strict=True)):
        rare = np.array([graph.targets["ab"[task]] for graph in graphs], bool)
        assert before.mean() == pytest.approx(rare.mean(), abs=0.01)
        assert after[rare].mean() + after[~rare].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_rows_of_y_are_targets_with_or_without_gaps():
    rows = [g.replace(y=(int(g.num_nodes > 7), int(g.num_nodes < 6))) for g in PLAIN[:20]]
    model = models.WL().fit([*rows, PLAIN[0].replace(y=(0.0, np.nan))])
    assert [column.name for column in model.columns()] == ["y_0", "y_1"]
    assert model.fit(rows).classes == ()
    assert [column.name for column in model.columns()] == ["y_0", "y_1"]
    assert model.content_digest() == models.WL().fit(rows).content_digest()
    rows, targets = [g.replace(y=g.y[0]) for g in rows], rows
    assert (model.fit(rows).classes, model.columns()) == ((0, 1), None)
    assert model.content_digest() == models.WL().fit(rows).content_digest()
    assert len(models.WL(task="value").fit(targets).columns()) == 2


@pytest.mark.parametrize("by", ["pairs", "nodes"])
def test_parts_are_learnt_and_stay_together(by, monkeypatch):
    groups = []

    def watched(owners, y, seed):
        folds = inner_folds(owners, y, seed)
        assert all(not set(owners[held]) & set(owners[~held]) for held in folds)
        groups.append((len(set(owners)), len(owners)))
        return folds

    monkeypatch.setattr("graphcert.models._learning.linear.inner_folds", watched)
    classifier = Partitioned(models.WL(task="value"), parts=2, by=by).fit(VALUES[:80])
    model = classifier.model
    assert groups[0][0] == 80 < groups[0][1]
    assert (model.noise, model.count_training_graphs(VALUES)) == (None, 80)
    parts = map(classifier.subgraphs, VALUES[80:])
    found = [np.mean(model(p) if by == "pairs" else [model(one) for one in p]) for p in parts]
    assert np.corrcoef(found, [graph.y for graph in VALUES[80:]])[0, 1] > 0.7


@pytest.mark.parametrize("kind", [*KINDS, "Additive", "SGC"])
def test_the_default_task_leaves_no_trace(kind):
    model = quick(kind, task="class")
    assert "task" not in model.constructor_settings()
    assert "task" not in repr(model)


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: models.WL(task="values"), "no task 'values'"),
        (lambda: models.SGC(task="value"), "neither values nor"),
        (lambda: models.Additive(task="value"), "neither values nor"),
        (lambda: models.Additive().fit(TASKS, noise=LIGHT), "dataset.task"),
        (lambda: models.Additive().fit(TASKS, budget=1), "neither values nor"),
        (lambda: models.WL(task="value").fit(VALUES, budget=1, balanced=True), "values have none"),
        (lambda: models.EdgeBlind(task="value").fit_nodes(communities(12), [0, 1]), "Of nodes"),
        (lambda: models.WL(task="value").fit(VALUES, balanced=True), "values have none"),
        (lambda: models.WL(task="value").fit(TASKS), "'size' holds 'small'"),
        (lambda: models.WL(task="value").fit([Graph(1, [], y=np.inf)]), "finite"),
        (lambda: models.WL(task="value").fit(PLAIN), "nothing to learn"),
        (
            lambda: models.WL().fit([g.replace(targets={"n": g.num_nodes}) for g in PLAIN]),
            "task=.value",
        ),
    ],
)
def test_misuse_is_explained(use, cause):
    with pytest.raises(GraphCertError, match=cause):
        use()


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        {"columns": []},
        {"columns": [["large", [0, 1]]]},
        {"columns": [["a", [0, 1]], ["a", [0, 1]]]},
        {"columns": [["a", [0, 1]], [None, [0, 1]]]},
        {"columns": [["a", [0, 1]], ["b", [1, 1]]]},
        {"columns": [["a", [0, 1]], ["b", []]]},
        {"settings": {"task": "value"}},
        {"task": None},
        {"task": None, "classes": [0, 1, 2]},
        {"classes": [0, 1]},
        {"pooling": np.array([0, 3], np.int32)},
        {"graphcert.units": np.ones((2, 1))},
        {"graphcert.units": np.full((2, 2), np.inf)},
    ],
)
def test_an_edited_file_is_refused(edit, tmp_path):
    models.VertexHistogram().fit(TASKS[:12]).save(path := tmp_path / "model")
    header, state = _saving.unpack(path)
    # A version that knows no columns stops at either of the last two.
    assert (header["format_version"], header["task"], header["classes"]) == (3, "columns", [])
    for key, value in edit.items():
        (state if key in state else header)[key] = value
    path.write_bytes(_saving.pack(header, state))
    with pytest.raises(GraphCertError, match="damaged"):
        models.load(path)


@pytest.mark.parametrize("task", ["value", "class"])
def test_the_floors_arrays_answer_as_each_estimator_does(task, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(candidates, "_TREES", 5)
    monkeypatch.setattr(candidates, "enough_folds", lambda _: 0)
    graphs = [g.replace(targets={"a": int(g.num_edges > 6)}) for g in PLAIN[:40]]
    y = np.array([graph.targets["a"] for graph in graphs])
    for estimator in candidates.candidates(y * 1.0 if task == "value" else y, 0):
        remembering._results.clear()
        monkeypatch.setattr(candidates, "candidates", lambda *_, only=estimator: [only])
        model = models.EdgeBlind(task=task).fit(graphs)
        known, rows = np.split(np.array([model._summary(graph.nodes) for graph in PLAIN]), [40])
        estimator.fit(known, (y - y.mean()) / y.std() if task == "value" else y)
        if task == "value":
            expected = estimator.predict(rows) * y.std() + y.mean()
        elif hasattr(estimator, "decision_function"):
            expected = estimator.decision_function(rows)
        else:
            expected = 2 * estimator.predict_proba(rows)[:, 1] - 1
        assert np.allclose(outputs(model, PLAIN[40:])[:, 0], expected, atol=1e-4)


def test_the_baselines_of_a_value():
    train, test = VALUES[:80], VALUES[80:]
    others = [PLAIN[0], Graph(0, [], y=0.0)]
    found = baselines.value_baselines(
        train._with(Dataset(others[:1])), test._with(Dataset(others)), ()
    )
    median = np.median([graph.y for graph in train])
    assert found["error"]["majority"] == np.mean([abs(graph.y - median) for graph in test])
    assert found["error"]["edge_blind"] < 1
    assert baselines.value_baselines(train, Dataset(others), ()) == {}
    constant = baselines.value_baselines(train[:1], test, ())["error"]
    assert constant["majority"] == constant["edge_blind"]


def test_the_baselines_of_two_classes():
    graphs = Dataset(g.replace(y="ab"[g.num_edges < 8]) for g in PLAIN)
    train, test = graphs[:60], graphs[60:]
    found = baselines.value_baselines(train, test, ("a", "b"))
    by_size = roc_auc_score([g.y == "b" for g in test], [-g.num_nodes for g in test])
    assert found.pop("auc") == {"majority": 0.5, "edge_blind": pytest.approx(by_size, abs=0.05)}
    assert found == baselines_by_figure(train, test)
    only_b = Dataset(graph for graph in train if graph.y == "b")
    assert "auc" not in baselines.value_baselines(train, only_b, ("a", "b"))
    blind = baselines.value_baselines(only_b, test, ("a", "b"))
    assert blind["auc"]["edge_blind"] == blind["balanced_accuracy"]["edge_blind"] == 0.5
    assert blind["accuracy"]["majority"] == test.classes["b"] / len(test)


def test_wl_predicts_hydration_energies(data, monkeypatch):
    monkeypatch.undo()
    pytest.importorskip("rdkit")
    errors = []
    for train, test in load(data / "FreeSolv.csv", targets=["expt"]).folds(10, seed=0):
        found = np.array(models.WL(task="value").fit(train).predict(test))
        errors.append(np.sqrt(np.mean((found - [graph.y for graph in test]) ** 2)))
    assert np.mean(errors) <= 1.35
