"""Attacks on values and on several targets, against brute force."""

import json
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from graphcert import (
    FeatureRegion,
    Graph,
    GraphCertError,
    GraphCertWarning,
    MoleculeEdits,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    attack,
    load,
    load_tasks,
    models,
)
from graphcert._graphs.molecules.graphs import MoleculeForm
from tests.builders import all_pairs, random_graph, write_tu

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

QUIET = {"workers": 1, "progress": False}
QUERIES = {"verified": 100, "partitioned": 30}
EDGES = Region("edges", delete=0.5)
REGIONS = {
    "edges": [EDGES],
    "features": [EDGES, FeatureRegion(delete=0.5)],
    "nodes.delete": [EDGES, NodeRegion("nodes", drop=0.5)],
}


def tiny(seed, **options):
    features = np.random.default_rng(seed).integers(2, size=(5, 2)).astype(float)
    return random_graph(5, 0.5, seed=seed, node_ids=range(5), node_features=features, **options)


def value(samples):
    """It rises and falls with edges, features and nodes, so no greedy step is safe."""
    weights = 1 + samples.nodes.labels + samples.nodes.features @ [3, 5]
    each = np.split(samples.edges, samples.offsets[1:-1])
    return np.array([(weights[e].prod(axis=1).sum() + weights.sum()) % 23 for e in each]) / 2


def targets(samples):
    return np.column_stack([value(samples), value(samples) - 6.25])


def one_step(graph, key):
    n, edges, x = graph.num_nodes, {*map(tuple, graph.edges.tolist())}, graph.node_features

    def made(edges=edges, x=x, kept=range(n)):
        at = {node: place for place, node in enumerate(kept)}
        pairs = [(at[u], at[v]) for u, v in sorted(edges) if u in at and v in at]
        data = {"node_ids": graph.node_ids, "node_labels": graph.node_labels, "node_features": x}
        return Graph(len(at), pairs, **{name: each[list(kept)] for name, each in data.items()})

    if key == "edges":
        return [made(edges ^ {pair}) for pair in all_pairs(n)]
    if key == "features":
        return [made(x=np.abs(x - cell.reshape(x.shape))) for cell in np.eye(x.size)]
    return [made(kept=kept) for kept in combinations(range(n), n - 1)]


def variants(graph, key, steps):
    found = [graph]
    for _ in range(steps):
        found += [after for each in found for after in one_step(each, key)]
    return found


def classifier_of(kind, model, key):
    if kind == "verified":
        return Verified(model, REGIONS[key])
    return Partitioned(model, REGIONS[key], parts=3, by="pairs" if key == "edges" else "nodes")


@pytest.mark.parametrize("key", REGIONS)
@pytest.mark.parametrize("kind", ["verified", "partitioned"])
def test_an_attack_reaches_the_extremes_and_stays_inside_the_certificate(kind, key):
    graphs = [tiny(0, y=1.5), tiny(1, y=9.5), tiny(2)]
    classifier, steps = classifier_of(kind, value, key), 2 if kind == "verified" else 1
    options = {"budget": {key: steps}} if kind == "verified" else {}
    run = classifier.certify_values(graphs, **options, **QUIET)
    findings = attack(
        classifier, graphs, {key: steps}, run=run, queries=QUERIES[kind], seed=0, **QUIET
    )
    assert findings.broken and not findings.violations
    for graph, finding, certificate in zip(graphs, findings, run, strict=True):
        values = classifier.predict_values(variants(graph, key, steps), **QUIET)
        assert finding.reached == (min(values), max(values))
        low, high = certificate.interval({key: steps})
        assert low <= min(values) and max(values) <= high
        if finding.status == "broken":
            assert classifier.predict_values([finding.counterexample]) == [finding.answer]
            truth = values[0] if graph.y is None else graph.y
            moved = [abs(end - truth) for end in finding.reached if end != values[0]]
            assert abs(finding.answer - truth) == max(moved)
    assert findings.error <= findings.attacked_error <= run.certified_error({key: steps})


@pytest.mark.parametrize("key", REGIONS)
@pytest.mark.parametrize("kind", ["verified", "partitioned"])
def test_each_target_is_attacked_by_itself(kind, key):
    graphs = [tiny(seed, y=(seed + 0.5, seed % 2)) for seed in range(4)]
    classifier = classifier_of(kind, targets, key)
    findings = attack(
        classifier, graphs, {key: 1}, threshold=0, queries=QUERIES[kind], seed=0, **QUIET
    )
    assert len(findings) == 8 and findings.attacked_accuracy <= findings.accuracy
    real, binary = dict.fromkeys(finding.target for finding in findings)
    for graph, moved, flipped in zip(graphs, findings[real], findings[binary], strict=True):
        each = [other.replace(y=graph.y) for other in variants(graph, key, 1)]
        answers = classifier.predict_tasks([*each, *graphs], threshold=0, **QUIET)
        values, classes = (answers[name][: len(each)] for name in (real, binary))
        assert moved.reached == (min(values), max(values))
        assert (flipped.prediction, flipped.status == "broken") == (classes[0], len({*classes}) > 1)


@pytest.mark.parametrize("method", ["auto", "random"])
def test_a_limited_search_pushes_both_ways(method):
    def edges(samples):
        return np.diff(samples.offsets) + 0.5

    graph = random_graph(12, 0.5)
    (found,) = attack(edges, [graph], 3, task="value", queries=400, method=method, seed=0, **QUIET)
    assert found.method != "enumeration" and found.queries <= 400
    assert found.reached == (found.prediction - 3, found.prediction + 3)


def test_built_ins_and_rankings():
    train = [random_graph(7, (0.2, 0.6)[i % 2], seed=i, y=i % 2) for i in range(16)]
    verified = Verified(models.WL(rounds=1).fit(train))
    run = verified.certify_values(train[:6], budget=1, **QUIET)
    findings = attack(verified.model, train[:6], 1, run=run, **QUIET)
    assert [f.reached for f in findings] == [c.interval(1) for c in run]
    assert all(f.answer == f.reached[1 - f.graph.y] for f in findings)
    assert findings.attacked_auc == run.certified_auc(1) <= findings.auc
    with pytest.raises(GraphCertError, match="Use auc and attacked_auc"):
        _ = findings.accuracy


def test_the_median_under_noise_is_moved_and_confirmed():
    def edges(samples):
        return np.diff(samples.offsets).astype(float)

    graph = Graph(6, all_pairs(6)[:10], y=0.0)
    smoothed = Smoothed(edges, Noise.uniform(delete=0.5))
    run = smoothed.certify_values([graph], samples=2_000, seed=0, **QUIET)
    (found,) = attack(smoothed, [graph], 2, run=run, queries=200, samples=2_000, **QUIET)
    assert found.reached == tuple(stats.binom.median([8, 12], 0.5))
    assert len(found.added) == 2 and found.answer == 6 and not found.violation


def test_a_value_outside_its_certificate_is_a_violation_and_is_stored(tmp_path):
    class Fickle:
        """It ignores the edges while it is certified. No digest can see that."""

        def __call__(self, samples):
            return 0.5 + np.abs(np.diff(samples.offsets) - 3) * (tmp_path / "awake").exists()

    graphs, verified = [Graph(4, all_pairs(4)[:3], y=0.5)], Verified(Fickle())
    run = verified.certify_values(graphs, budget=1, out=tmp_path / "run", **QUIET)
    (tmp_path / "awake").touch()
    for _ in range(2):
        with pytest.warns(GraphCertWarning, match="CERTIFICATES BROKEN.*left their certified"):
            (found,) = attack(verified, graphs, 1, run=run, **QUIET)
        assert found.violation and found.reached == (0.5, 1.5)
    assert len((tmp_path / "run/attacks.jsonl").read_text().splitlines()) == 2
    assert "A certificate was broken" in (tmp_path / "run/report.html").read_text()


def test_edits_of_molecules():
    def weigh(molecules):
        mass = np.array([sum(atom.GetAtomicNum() for atom in m.GetAtoms()) for m in molecules])
        return np.column_stack([mass + 0.5, mass - 26.5])

    edits, form = MoleculeEdits(elements=["C", "O"]), MoleculeForm()
    graphs = [form.graph(s).replace(y=(1.5 + i, i)) for i, s in enumerate(["CC", "CCCO"])]
    verified = Verified(models.Molecular(weigh), [edits])
    runs = verified.certify_tasks(graphs, budget={"edits": 1}, threshold=0, **QUIET)
    findings = attack(verified, graphs, {"edits": 1}, run=runs, **QUIET)
    real, binary = runs
    for graph, finding in zip(graphs, findings[real], strict=True):
        values = verified.predict_tasks([graph, *edits.variants(graph), *graphs], **QUIET)[real]
        assert finding.reached == (min(values[:-2]), max(values[:-2]))
    assert [f.status for f in findings[binary]] == ["robust", "broken"]
    assert findings[binary][1].scores[0] == (-0.5,) and not findings.violations


@pytest.mark.slow
def test_the_command_on_stored_runs_of_values_and_tasks(cli, tmp_path):
    graphs = [random_graph(6, seed=i) for i in range(12)]
    data = write_tu(tmp_path / "TOY", [g.replace(y=g.num_edges + 0.5) for g in graphs])
    model = models.WL(rounds=1, task="value").fit(load(data))
    Verified(model).certify_values(load(data), budget=1, out=tmp_path / "run", **QUIET)
    (about,) = json.loads(cli("attack", data, "--run", tmp_path / "run", "--json").out)["budgets"]
    assert about["verified"]["attacked_error"] == about["certified"] > about["verified"]["error"]

    rows = [f"{'C' * i}O,{i + 0.5},{i % 2}" for i in range(1, 21)]
    (table := tmp_path / "table.csv").write_text("\n".join(["smiles,size,odd", *rows]))
    data = [table, "--targets", "size,odd", "--task", "value"]
    assert not cli("certify", *data, "--samples", 200, "--out", tmp_path / "tasks").status
    words = ["--run", tmp_path / "tasks", "--queries", 4, "--samples", 200]
    result = cli("attack", *data, *words)
    assert not result.status and "error" in result.out and "odd" in result.out
    assert all((r.folder / "attacks.jsonl").exists() for r in load_tasks(words[1]).values())


def test_what_does_not_fit_is_refused():
    graphs = [tiny(seed, y=(seed + 0.5, seed % 2)) for seed in range(2)]
    runs = Verified(targets).certify_tasks(graphs, budget=1, threshold=0, **QUIET)
    for options, words in [
        ({"target": "nothing", "threshold": 0}, "no target 'nothing'"),
        ({"run": runs, "threshold": 1}, "certified with the threshold 0"),
        ({"run": runs, "task": "class"}, "does not fit the run"),
        ({"run": {}}, "run must come from certify"),
    ]:
        with pytest.raises(GraphCertError, match=words):
            attack(targets, graphs, 1, **options, **QUIET)
    with pytest.raises(GraphCertError, match="are for several targets"):
        attack(value, [tiny(0, y=0.5)], 1, task="value", threshold=0, **QUIET)
