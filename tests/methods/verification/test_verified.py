"""Verification against `predict` on every variant, and what it does where it cannot decide."""

import json
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pytest

from graphcert import Graph, GraphCertError, GraphCertWarning, Noise, Verified, load_run, models
from tests.builders import all_pairs, random_graph, sparse_or_dense
from tests.methods.brute import BUDGETS, erratic, regions, tiny_graph, variants

pytestmark = pytest.mark.filterwarnings("ignore:The model (never reacted|predicts)")
PATH = Graph(4, [(0, 1), (1, 2), (2, 3)], y=0)


def edge_counts(samples):
    return np.diff(samples.offsets)


def few_edges(most):
    return lambda samples: np.column_stack([[most + 0.5] * len(samples), edge_counts(samples)])


def assert_exact(classifier, graphs):
    """The asked budget is decided rightly, and no verdict on another is wrong."""
    answers = classifier.predict(graphs)
    within = [[list(variants(graph, budget)) for budget in BUDGETS] for graph in graphs]
    labels = dict.fromkeys(variant for each in within for group in each for variant in group)
    labels = dict(zip(labels, classifier.predict(list(labels)), strict=True))
    seen = set()
    for asked in BUDGETS:
        run = classifier.certify(graphs, budget=asked, workers=1)
        for certificate, answer, groups in zip(run, answers, within, strict=True):
            assert certificate.prediction == answer
            for budget, group in zip(BUDGETS, groups, strict=True):
                check, robust = certificate.check(budget), all(labels[v] == answer for v in group)
                right = "proven" if robust else "broken"
                assert check.verdict in ([right] if budget is asked else [right, "open"])
                assert bool(check) == certificate.certifies(budget) == (check.verdict == "proven")
                assert (check.counterexample is not None) == (check.verdict == "broken")
                if check.verdict == "broken":
                    assert check.counterexample in group
                    assert labels[check.counterexample] != answer
                seen.add((check.verdict, budget != 0))
    assert {("proven", True), ("broken", True)} <= seen


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("scores", [False, True])
def test_no_proof_is_false_and_enumeration_misses_nothing(directed, scores):
    graphs = [tiny_graph(seed, 3 + seed % 2, directed) for seed in range(8)]
    assert_exact(Verified(erratic(1, 0.07, scores), regions()), graphs)


@pytest.mark.slow
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (models.WL, {}),
        (models.VertexHistogram, {}),
        (models.WL, {"budget": 0}),
        (models.Additive, {"budget": 0}),
    ],
)
def test_built_ins_are_verified_exactly(kind, options, directed):
    graphs = [tiny_graph(seed, 4, directed) for seed in range(60)]
    graphs = [graph.replace(y=min(2, 3 * graph.num_edges // graph.num_pairs)) for graph in graphs]
    assert_exact(Verified(kind().fit(graphs, **options), regions()), graphs[:6])


def test_a_proven_budget_proves_all_within_it_and_no_more():
    graph = tiny_graph(0, 6)
    (certificate,) = Verified(few_edges(99), regions()).certify(graph, budget={"add": 1, "in": 1})
    assert all(map(certificate.certifies, [{"across.add": 1, "in.delete": 1}, {"in": 1}, 0]))
    assert not any(map(certificate.certifies, [{"across.delete": 1}, {"across.add": 2}, 1]))
    assert "not within the budget that was verified" in certificate.check(1).reason
    assert (certificate.method, certificate.p_lower, certificate.p_upper) == (
        "verification",
        None,
        None,
    )


def test_additions_and_deletions_get_verdicts_apart():
    (certificate,) = Verified(few_edges(3)).certify(PATH, budget=3)
    verdicts = [certificate.check({key: 1}).verdict for key in ("add", "delete")]
    assert (verdicts, certificate.radius(), certificate.check(3).verdict) == (
        ["broken", "proven"],
        0,
        "broken",
    )
    assert certificate._proof.tried == 6


@pytest.mark.slow
def test_a_budget_past_the_limit_is_open_with_its_count():
    graph, calls = random_graph(30, 0.07), []

    def model(samples):
        calls.append(len(samples))
        return few_edges(99)(samples)

    count = sum(math.comb(435, flips) for flips in (1, 2, 3, 4, 5))
    with pytest.warns(GraphCertWarning, match=f"up to {count:,} variants.*Additive, Partitioned"):
        (certificate,) = Verified(model).certify(graph, budget=5, limit=1_000)
    assert (certificate.check(5).verdict, certificate.radius()) == ("open", 1)
    assert f"{count:,} variants" in certificate.check(5).reason
    assert sum(calls) < 2_000
    with pytest.warns(GraphCertWarning, match="more than 1,000,000,000,000,000,000 variants"):
        Verified(model).certify(Graph(100_000, [(0, 1)]), budget=math.inf)


def test_deletions_alone_are_enumerated_on_a_large_graph():
    ring = Graph(5_000, [(u, u + 1) for u in range(20)])
    (certificate,) = Verified(few_edges(99)).certify(ring, budget={"delete": 2})
    assert certificate.certifies({"delete": 2})


def test_the_floor_is_proven_for_every_budget():
    graphs = sparse_or_dense(12)
    run = Verified(models.EdgeBlind().fit(graphs)).certify(graphs, budget=1)
    assert {certificate.radius() for certificate in run} == {math.inf}


def test_nan_is_open():
    def model(samples):
        scores = few_edges(9)(samples)
        scores[samples.dense().sum(axis=(1, 2)) == 8] = math.nan
        return scores

    square = PATH.replace(edges=[*PATH.edges, (0, 3)])
    graphs = [PATH, square, *[Graph(2, [])] * 8]
    with pytest.warns(GraphCertWarning, match="returned NaN"):
        path, unanswered, *_ = Verified(model).certify(graphs, budget=1)
    assert (path.check(1).verdict, path.check({"delete": 1}).verdict) == ("open", "proven")
    assert (unanswered.prediction, unanswered.certifies(0)) == (None, False)


def test_random_models_and_those_that_read_their_batch_are_refused():
    random = np.random.default_rng(0)
    with pytest.raises(GraphCertError, match="different answers for the same samples"):
        Verified(lambda samples: random.random((len(samples), 2))).certify(PATH, budget=1)

    def centred(samples):
        counts = edge_counts(samples)
        return np.column_stack([counts - counts.mean(), counts * 0])

    with pytest.raises(GraphCertError, match="other samples in the call"):
        Verified(centred).certify(PATH, budget=1)


def test_a_close_call_is_decided_alone():
    def model(samples):
        """Alone, a fourth edge wins by a hair. In a batch, rounding hides that."""
        return few_edges(3.5)(samples) + np.array([0, 1e-6 if len(samples) == 1 else -1e-6])

    (certificate,) = Verified(model).certify(PATH, budget=1)
    assert certificate.check(1).verdict == "broken"


def test_a_certificate_from_batches_says_what_it_assumes():
    batched, alone = (
        Verified(few_edges(9)).certify(PATH, budget=1, batched=flag) for flag in (True, False)
    )
    assert "assuming batch error below 0.001" in repr(batched[0])
    assert "If a batch moves no score by more than 0.001" in str(batched)
    assert repr(alone[0]) == "Certificate(prediction=0, verification: any=1 is proven)"
    assert "With certainty" in str(alone)
    assert "assume" in str(batched) and "assume" not in str(alone)


def test_a_jump_in_large_batches_is_refused_or_avoided():
    graph = random_graph(20, 0.1)

    def model(samples):
        return few_edges(99)(samples) + np.array([50 * (len(samples) > 64), 0])

    with pytest.raises(GraphCertError, match=r"depends on its batch.*batched=False"):
        Verified(model).certify(graph, budget=1, batched=True)
    for batched in (False, None):
        (certificate,) = Verified(model).certify(graph, budget=1, batched=batched)
        assert certificate.certifies(1) and "assuming" not in str(certificate)


def bonded(edges, bonds):
    return Graph(3, edges, edge_features=np.array(bonds, int).reshape(-1, 1))


def has_triple_bonds(least):
    def model(samples):
        triples = np.append(0, np.cumsum(samples.edge_features[:, 0] == 3))
        return np.eye(2)[(np.diff(triples[samples.offsets]) >= least).astype(int)]

    return model


def test_the_attacker_picks_the_features_of_added_edges():
    path, triangle = bonded([(0, 1), (1, 2)], [1, 2]), bonded(all_pairs(3), [1, 1, 2])
    classifier = Verified(has_triple_bonds(1))
    first, second = classifier.certify([path, triangle], budget=2, edge_values=[1, 2, 3])
    assert first.check(1).counterexample == bonded(all_pairs(3), [1, 3, 2])
    # A change of value is a deletion and an addition.
    assert (second.check(1).verdict, second.check(2).verdict) == ("proven", "broken")
    changed = second.check(2).counterexample
    assert (changed.num_edges, classifier.predict(changed)) == (3, [1])


@pytest.mark.parametrize("budget", [2, 3, {"add": 2, "delete": 1}, {"add": 1, "delete": 2}])
def test_every_choice_of_features_is_tried_once(budget):
    graph, seen = bonded([(0, 1), (1, 2)], [1, 2]), set()

    def model(samples):
        rows, ends = np.column_stack([samples.edges, samples.edge_features]), samples.offsets
        seen.update(rows[ends[i] : ends[i + 1]].tobytes() for i in range(len(samples)))
        return np.tile([1.0, 0], (len(samples), 1))

    assert Verified(model).certify(graph, budget=budget, edge_values=[1, 2, 3])[0].certifies(budget)
    limits = budget if isinstance(budget, dict) else {"any": budget}
    for bonds in product(range(4), repeat=3):
        changes = [(old, new) for old, new in zip([1, 0, 2], bonds, strict=True) if old != new]
        spent = {
            "delete": sum(old > 0 for old, _ in changes),
            "add": sum(n > 0 for _, n in changes),
        }
        spent["any"] = sum(spent.values())
        if all(spent[key] <= most for key, most in limits.items()):
            rows = [(*pair, bond) for pair, bond in zip(all_pairs(3), bonds, strict=True) if bond]
            assert np.array(rows, np.int64).tobytes() in seen


def test_additions_stay_open_without_a_list_of_features_unless_nothing_reads_them():
    graph = bonded([(0, 1), (1, 2)], [1, 2])
    with pytest.warns(GraphCertWarning, match="List the possible ones in edge_values"):
        (certificate,) = Verified(has_triple_bonds(1)).certify(graph, budget=1)
    assert (certificate.check(1).verdict, certificate.certifies({"delete": 1})) == ("open", True)
    assert Verified(few_edges(9)).certify(graph, budget=1)[0].certifies(1)
    for wrong in ([[1, 2]], [0.5], [], "single"):
        with pytest.raises(GraphCertError, match="edge_values must"):
            Verified(few_edges(9)).certify(graph, budget=1, edge_values=wrong)


@pytest.fixture
def stored(tmp_path):
    graphs = [tiny_graph(seed, 5).replace(node_ids=list("abcde")) for seed in range(12)]
    graphs = [g.replace(node_features=np.full((5, 2), 0.1, "f4")) for g in graphs]
    classifier = Verified(erratic(0, 0.03), Noise(regions(across={"flip": 0.2})))
    return classifier, graphs, classifier.certify(graphs, budget=2, out=tmp_path)


def test_a_stored_run_answers_alike_with_its_counterexamples(stored, tmp_path, cli):
    def shown(check):
        changed = check.counterexample
        return check.verdict, check.flips, check.reason, changed and changed.edges.tolist()

    classifier, graphs, run = stored
    assert json.loads((tmp_path / "run.json").read_text())["format_version"] == 3
    assert {certificate.check(2).verdict for certificate in run} == {"proven", "broken"}
    for again in (load_run(tmp_path), classifier.certify(graphs, budget=2, out=tmp_path)):
        for ours, theirs in zip(run, again, strict=True):
            assert [shown(ours.check(b)) for b in BUDGETS] == [
                shown(theirs.check(b)) for b in BUDGETS
            ]
    with pytest.raises(GraphCertError, match=r"stored: verification at any=2.*now: .* at any=1"):
        classifier.certify(graphs, budget=1, out=tmp_path)
    verified = cli("verify", tmp_path)
    assert (verified.status, "cannot check" in verified.out) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"enumerated": [[2, 2]], "tried": 54}, "more variants than"),
        ({"bounded": [[2, 2]]}, "calls proven"),
        ({"tried": 10**7}, "run.json allows"),
        ({"obstacle": "rain"}, "obstacle cannot be"),
    ],
)
def test_an_edited_line_is_noticed(stored, tmp_path, change, problem):
    path = tmp_path / "certificates.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    next(line for line in lines if line["breaks"]).update(change)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with pytest.raises(GraphCertError, match=problem):
        load_run(tmp_path)


def test_workers_change_nothing(client):
    graphs = [tiny_graph(seed, 5) for seed in range(6)]
    classifier = Verified(erratic(0, 0.03), regions())

    def checks(**where):
        return [c.check(2) for c in classifier.certify(graphs, budget=2, **where)]

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        assert checks(workers=1) == checks(executor=client) == checks(executor=processes)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Verified(len, "regions.toml"), "regions must be a Noise"),
        (lambda: Verified(len).certify(PATH, budget={"delet": 1}), "Did you mean 'delete'"),
        (lambda: Verified(len).certify(PATH, budget=1, limit=-1), "limit must be"),
        (lambda: Verified(models.WL()).certify(PATH, budget=1), "not trained"),
        (lambda: Verified(len).save("model.safetensors"), "certified nothing yet"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(GraphCertError, match=message):
        call()
