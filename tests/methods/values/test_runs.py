"""Runs of values and of several tasks: what they share, how they are kept, what they refuse."""

import inspect
import json
import math
import warnings

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Partitioned,
    Run,
    Smoothed,
    Verified,
    load_run,
    load_tasks,
    models,
)
from graphcert._results.figures import ERROR
from tests.builders import random_graph
from tests.methods.brute import patternless
from tests.runs import NOISE, in_full, lines, no_report, write_lines  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_report")

PROOFS = {
    "smoothing": lambda model: (Smoothed(model, NOISE), {"samples": 400, "seed": 1}),
    "verification": lambda model: (Verified(model), {"budget": 1}),
    "partition": lambda model: (Partitioned(model, parts=5), {}),
}
each_proof = pytest.mark.parametrize("proof", PROOFS)


def with_targets(count=8):
    """Graph i has 6 + i % 8 nodes."""
    graphs = [random_graph(6 + i % 8, (0.15, 0.7)[i % 2], seed=i) for i in range(count)]
    return Dataset(
        graph.replace(
            targets={
                "dense": i % 2,
                "size": len(graph.edges) + 0.5,
                "rare": [None, "no", "yes"][i % 3],
            }
        )
        for i, graph in enumerate(graphs)
    )


GRAPHS = with_targets()
VALUES = GRAPHS.task("size")


def edges(samples):
    return np.diff(samples.offsets) * 1.0


def three_columns(samples):
    return np.column_stack([edges(samples) - 2.5, edges(samples), 1 - edges(samples)])


def tasks(proof, model=three_columns, graphs=GRAPHS, **more):
    classifier, options = PROOFS[proof](model)
    own = {"threshold": 0} if inspect.isfunction(model) else {}
    return classifier.certify_tasks(graphs, **options | own | more)


def values(proof, model=edges, graphs=VALUES, **more):
    classifier, options = PROOFS[proof](model)
    return classifier.certify_values(graphs, **options | more)


def answers(runs):
    if isinstance(runs, dict):
        return {name: answers(run) for name, run in runs.items()}
    return [(c.y, c.prediction, c.value, c.interval(0), c.interval({"delete": 1})) for c in runs]


@each_proof
def test_each_task_gets_the_intervals_that_it_would_get_alone_from_the_same_samples(proof):
    asked = []

    def counted(samples):
        asked.append(len(samples))
        return three_columns(samples)

    runs = tasks(proof, counted)
    assert list(runs) == ["dense", "size", "rare"]
    for column, run in enumerate(runs.values()):
        alone = values(proof, lambda s, column=column: three_columns(s)[:, column])
        assert [each[2:] for each in answers(run)] == [each[2:] for each in answers(alone)]
    together, asked[:] = sum(asked), []
    values(proof, lambda samples: counted(samples)[:, 1])
    assert together < 2 * sum(asked)


@each_proof
def test_unknown_targets_are_left_out_of_the_figures(proof):
    rare = tasks(proof)["rare"]
    assert [c.y for c in rare] == [None, "no", "yes"] * 2 + [None, "no"]
    right = [c.prediction == c.y for c in rare if c.y is not None]
    assert rare.certified_accuracy(0) == sum(right) / 5


def test_a_score_is_the_second_class_only_above_the_threshold():
    run = tasks("verification", threshold=1.5)["dense"]
    counts = np.array([len(graph.edges) for graph in GRAPHS])
    assert 4 in counts
    assert [c.prediction for c in run] == (counts > 4).tolist()
    assert [c.certifies(1) for c in run] == ((counts - 1 > 4) | (counts + 1 <= 4)).tolist()


def test_targets_that_are_all_1_are_of_no_certain_class():
    graphs = [graph.replace(targets=dict.fromkeys("abc", 1)) for graph in GRAPHS]
    with pytest.raises(GraphCertError, match="Every known target is 1"):
        tasks("partition", graphs=graphs)


@each_proof
def test_workers_and_a_cluster_give_the_same_intervals(proof, client):
    model = models.WL(task="value", rounds=1).fit(with_targets(24).task("size"))
    expected = answers(values(proof, model, workers=1))
    assert answers(values(proof, model, workers=2)) == expected
    assert answers(values(proof, model, executor=client)) == expected


@pytest.mark.slow
@each_proof
def test_stored_runs_come_back_whole(proof, tmp_path):
    runs = tasks(proof, out=tmp_path / "tasks", baselines=with_targets(40))
    run = values(proof, out=tmp_path / "value", baselines=with_targets(40).task("size"))
    run.save(tmp_path / "copy")
    loaded = load_tasks(tmp_path / "tasks")
    assert answers(loaded) == answers(runs) == answers(tasks(proof))
    assert answers(load_run(tmp_path / "value")) == answers(load_run(tmp_path / "copy"))
    assert load_run(tmp_path / "copy").certified_error(1) == run.certified_error(1)
    assert [each.settings.baselines for each in loaded.values()] == [
        each.settings.baselines for each in runs.values()
    ]


@each_proof
def test_tasks_resume_where_each_had_got_to(proof, tmp_path):
    whole = answers(tasks(proof, out=tmp_path, workers=1))
    for number, kept in enumerate([7, 6, 6], 1):
        write_lines(tmp_path / f"task-{number}", lines(tmp_path / f"task-{number}")[:kept])
    with pytest.raises(GraphCertError, match="unfinished"):
        load_tasks(tmp_path)
    before = lines(tmp_path / "task-1")
    assert answers(tasks(proof, out=tmp_path)) == whole
    assert lines(tmp_path / "task-1")[:7] == before
    assert [len(lines(tmp_path / f"task-{number}")) for number in (1, 2, 3)] == [8, 8, 8]


def test_a_folder_takes_no_other_tasks_settings_or_kind_of_run(tmp_path):
    tasks("smoothing", out=tmp_path)
    fewer = [graph.replace(targets={"a": 0, "b": 1, "c": 0}) for graph in GRAPHS]
    with pytest.raises(GraphCertError, match="holds other tasks"):
        tasks("smoothing", graphs=fewer, out=tmp_path)
    for other in ({"samples": 500}, {"seed": 2}, {"threshold": 1}):
        with pytest.raises(GraphCertError, match="another"):
            tasks("smoothing", out=tmp_path, **other)
    with pytest.raises(GraphCertError, match="tasks"):
        values("smoothing", out=tmp_path)
    with pytest.raises(GraphCertError, match="load_tasks"):
        load_run(tmp_path)
    assert answers(load_tasks(tmp_path)) == answers(tasks("smoothing"))


def test_tasks_that_changed_places_are_refused(tmp_path):
    tasks("partition", out=tmp_path)
    (tmp_path / "tasks.json").write_text(
        json.dumps({"format_version": 1, "tasks": ["rare", "size", "dense"]})
    )
    with pytest.raises(GraphCertError, match="not about the target 'rare'"):
        load_tasks(tmp_path)


@pytest.mark.parametrize(
    ("proof", "damage"),
    [
        ("smoothing", {"value": 1e9}),
        ("smoothing", {"lows": [], "highs": []}),
        ("partition", {"value": 1e9}),
        ("partition", {"parts": [0, 0, 0]}),
        ("verification", {"value": 1e9}),
        ("verification", {"ranges": []}),
    ],
    ids=str,
)
def test_a_line_that_contradicts_itself_is_refused(proof, damage, tmp_path):
    values(proof, out=tmp_path)
    first, *rest = lines(tmp_path)
    write_lines(tmp_path, [first | damage, *rest])
    with pytest.raises(GraphCertError, match="line 1"):
        load_run(tmp_path)


@each_proof
def test_infinite_outputs_are_kept_and_nan_is_refused(proof, tmp_path):
    values(proof, lambda samples: np.full(len(samples), np.inf), out=tmp_path)
    assert load_run(tmp_path)[0].interval(0) == (math.inf, math.inf)
    with pytest.raises(GraphCertError, match="NaN"):
        values(proof, lambda samples: np.full(len(samples), np.nan))


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
def test_nan_on_one_variant_leaves_verification_open():
    graph = VALUES[1]
    run = values(
        "verification", lambda s: np.where(edges(s) > len(graph.edges), np.nan, edges(s)), [graph]
    )
    assert run[0].interval(1) == (-math.inf, math.inf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: values("smoothing", three_columns), "3 columns.*certify_tasks"),
        (lambda: tasks("smoothing", edges), "one for each of the 3 tasks"),
        (lambda: tasks("smoothing", graphs=[random_graph(5)]), "no targets"),
        (lambda: tasks("smoothing", threshold="high"), "threshold must be a number"),
        (lambda: values("smoothing", lambda s: ["a"] * len(s)), "Values must be numbers"),
        (
            lambda: values("smoothing", until=1),
            "settles a class, and an interval needs all samples",
        ),
        (lambda: Verified(edges).certify_values(VALUES), "needs a budget"),
        (lambda: values("partition").certified_accuracy(0), "certified_error"),
        (lambda: values("partition").certified_auc(0), "certified_error"),
        (lambda: Partitioned(lambda s: [0] * len(s)).certify(GRAPHS)[0].interval(0), "values"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_remedy(call, message):
    with pytest.raises(GraphCertError, match=message):
        call()


def test_a_random_model_is_refused_where_one_answer_would_stand_for_all():
    random = np.random.default_rng(0)
    for classifier, options in [
        (Smoothed(lambda s: random.random(len(s)), Noise.uniform(flip=0)), {}),
        (Verified(lambda s: random.random(len(s))), {"budget": 1}),
        (Partitioned(lambda s: random.random(len(s))), {}),
    ]:
        with pytest.raises(GraphCertError, match="random"):
            classifier.certify_values(VALUES, **options)


def test_a_split_of_real_values_holds_out_the_share_asked_and_spreads_them():
    graphs = Dataset(random_graph(3, y=i / 7 + 0.01) for i in range(200))
    _, test = graphs.split(test=0.2)
    assert np.histogram([graph.y for graph in test], 5, (0, 200 / 7))[0].tolist() == [8] * 5


def test_an_interval_that_covers_the_edgeless_graph_is_anchored_by_its_edge_features():
    graph = Graph.from_networkx(Graph(3, [(0, 1)], edge_features=[[2.0]]).to_networkx())

    def model(samples):
        return edges(samples) + 100 * (samples.edge_features is None)

    (certificate,) = Verified(model).certify_values(graph, budget={"delete": 1})
    assert (certificate.interval({"delete": 1}), certificate.anchored) == ((0, 1), True)


@each_proof
def test_a_large_offset_or_a_large_neighbour_hides_no_unsound_column(proof):
    random = np.random.default_rng(0)
    with pytest.raises(GraphCertError, match="random"):
        values(proof, lambda s: edges(s) - 11_000 + random.normal(size=len(s)))
    with pytest.raises(GraphCertError, match="other samples"):
        tasks(proof, lambda s: np.c_[(edges(s) - edges(s).mean()) / 10, [[-11e3] * 2] * len(s)])


@pytest.mark.parametrize("proof", ["verification", "partition"])
def test_randomness_that_passes_for_rounding_is_refused_where_one_value_stands_for_all(proof):
    random = np.random.default_rng(0)
    with pytest.raises(GraphCertError, match="two values for one graph"):
        values(proof, lambda s: 1 + edges(s) + 1e-7 * random.normal(size=len(s)))


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
def test_a_class_that_the_graphs_lack_is_not_guessed_against_what_is_known():
    counts = np.arange(20.0)[:, None]
    forest = RandomForestClassifier(10, random_state=0).fit(counts, np.tile(1 + (counts > 10), 2))
    dense = random_graph(9, 0.7)
    for model, targets in [
        (models.Sklearn(forest, lambda s: edges(s)[:, None]), [1, 1]),
        (lambda s: np.c_[edges(s), edges(s)], [1, 2]),
    ]:
        graphs = [dense.replace(targets={"a": 1, "b": b}) for b in targets]
        run = tasks("verification", model, graphs)["a"]
        assert (run[0].prediction, run.certified_accuracy(1)) == (2, 0)


def test_two_scores_rank_as_a_built_in_classifies_and_so_do_a_users():
    graphs = with_targets(24).task("dense")
    model = models.GCN(epochs=2).fit(graphs)
    run = Verified(model).certify_values(graphs, budget=0)
    assert [c.value > 0 for c in run] == model.predict(graphs)
    run = values("verification", lambda s: np.c_[2 * edges(s), edges(s)], graphs)
    assert [c.value for c in run] == [-len(graph.edges) for graph in graphs]
    with warnings.catch_warnings(action="error"):
        values("verification", lambda s: np.c_[1 - edges(s) / 99, edges(s) / 99], graphs)


def test_predict_tasks_is_the_classifier_that_was_certified():
    verified = Verified(three_columns)
    runs = verified.certify_tasks(GRAPHS, budget=1, threshold=20)
    expected = {name: [c.prediction for c in run] for name, run in runs.items()}
    assert verified.predict_tasks([graph.replace(targets={}) for graph in GRAPHS]) == expected


def test_an_estimate_has_no_radius():
    smoothed = Smoothed(patternless(2**32), Noise.uniform(flip=0.3))
    (certificate,) = smoothed.certify_values(Graph(6, []), samples=200, seed=0)
    assert (certificate.radius("delete"), certificate.front()) == (None, [])
    assert not certificate.grid({"add": 1}).any()


def test_targets_in_two_orders_are_refused_unless_the_model_names_its_columns():
    graphs = [GRAPHS[0].replace(targets={"size": 1.5}), *GRAPHS[1:]]
    with pytest.raises(GraphCertError, match="all of them in one order"):
        tasks("partition", graphs=graphs)


def test_intervals_of_two_alphas_are_not_stored_as_one_run(tmp_path):
    joined = Run([*values("smoothing"), *values("smoothing", alpha=0.0101)])
    with pytest.raises(GraphCertError, match="Save the runs apart"):
        joined.save(tmp_path)


@pytest.mark.slow
def test_against_attacks_on_nodes_the_floor_is_no_weaker_than_without():
    smoothed = Smoothed(edges, Noise([NodeRegion("atoms", drop=0.7)]))
    run = smoothed.certify_values(VALUES, samples=100, baselines=with_targets(40).task("size"))
    assert ERROR.floor(run, {"atoms": 1}) == ERROR.floor(run, 0) < ERROR.baselines(run)["majority"]
    assert "The floor stays its unattacked figure" in in_full(run)
