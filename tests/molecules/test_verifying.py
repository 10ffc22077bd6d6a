"""Verdicts and intervals against edits, beside brute force through the user's own pipeline."""

import math
import os
import time

import numpy as np
import pandas
import pytest
from sklearn.ensemble import RandomForestClassifier

import graphcert
from graphcert import (
    GraphCertError,
    GraphCertWarning,
    MoleculeEdits,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    load,
    models,
)
from graphcert._engine import workers
from tests.builders import random_graph
from tests.molecules import plain
from tests.molecules.world import (
    ONE,
    SMILES,
    TWO,
    chance,
    fingerprints,
    is_polar,
    molecules,
    parsed,
    polarity,
    write,
)

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
SMALL = ["CCO", "c1ccoc1", "CC(=O)N", "C[C@H](F)O"]
FEW = ("C", "N", "O")


def by_chance(share):
    return models.Molecular(chance, smiles=True, threshold=share)


def test_a_forest_is_verified_as_its_owner_runs_it(data, tmp_path):
    table = pandas.read_csv(data / "BBBP.csv")
    table[table.smiles.str.len() < 36][::4].to_csv(tmp_path / "some.csv", index=False)
    train, test = load(tmp_path / "some.csv").split(test=0.07)
    rows, ys = fingerprints(parsed(graph.smiles for graph in train)), [g.y for g in train]
    forest = RandomForestClassifier(10, random_state=0).fit(rows, ys)

    def own(smiles):
        return forest.predict_proba(fingerprints(parsed(smiles)))

    verified = Verified(models.Molecular(lambda given: forest.predict_proba(fingerprints(given))))
    run = verified.certify(test, budget=ONE, workers=1)
    answers = own(graph.smiles for graph in test).argmax(axis=1).tolist()
    assert verified.predict(test) == [c.prediction for c in run] == answers
    assert {c.check(ONE).verdict for c in run} == {"proven", "broken"} and not run.anchored
    for graph, certificate in zip(test, run, strict=True):
        check, variants = certificate.check(ONE), plain.variants(graph.smiles)
        leads = own(variants)[:, certificate.prediction]
        assert bool(check) == (own(variants).argmax(axis=1) == certificate.prediction).all()
        if not check:
            before, after = own([graph.smiles, check.counterexample.smiles])
            assert check.counterexample.smiles in variants
            assert after.argmax() != certificate.prediction
            assert np.array_equal(check.scores, [before, after])
            assert after[certificate.prediction] == leads.min()


@pytest.mark.parametrize(
    ("options", "budget", "steps"),
    [
        ({}, TWO, [2]),
        ({"keep": "[OX2]", "kinds": ["swap", "attach", "detach", "bond"]}, TWO, [2]),
        ({"within": "[CH3]"}, TWO, [2]),
        (
            {},
            {"edits.swap": 1, "edits.attach": 1},
            [[["swap"], ["attach"]], [["attach"], ["swap"]]],
        ),
    ],
)
def test_two_edits_agree_with_brute_force(options, budget, steps, tmp_path):
    asked, graphs = [], molecules(tmp_path, SMALL)
    region = MoleculeEdits(elements=FEW, **options)

    def model(smiles):
        asked.extend(smiles)
        return chance(smiles)

    for graph in graphs:
        found = [plain.variants(graph.smiles, each, elements=FEW, **options) for each in steps]
        values, asked[:] = chance([graph.smiles, *set().union(*found)]), []
        verified = Verified(models.Molecular(model, smiles=True), [region])
        (certificate,) = verified.certify_values(graph, budget=budget)
        # The preflight asks about single edits of any kind.
        every, singles = {graph.smiles}.union(*found), plain.variants(graph.smiles, **options)
        assert every <= set(asked) <= every | singles
        assert certificate.interval(budget) == (values.min(), values.max())
        for share in (values.max(), np.nextafter(values.max(), 0)):
            check = (
                Verified(by_chance(share), [region]).certify(graph, budget=budget)[0].check(budget)
            )
            assert check.verdict == ("proven" if np.ptp(1 * (values > share)) == 0 else "broken")


def test_a_run_answers_the_budgets_within_its_own(tmp_path):
    (graph,) = molecules(tmp_path, ["CC(C)(C)C"])
    verified = Verified(models.Molecular(polarity, threshold=1.5), [MoleculeEdits(elements=FEW)])
    (certificate,) = verified.certify(graph, budget=ONE)
    verdicts = {
        k: certificate.check({f"edits.{k}": 1}).verdict for k in ("swap", "attach", "detach")
    }
    assert verdicts == {"swap": "broken", "attach": "broken", "detach": "proven"}
    assert not certificate.certifies({"edits.detach": 2}) and not certificate.certifies(1)
    (edit,) = certificate.check({"edits.attach": 1}).edits
    assert (edit.kind, edit.label, str(edit)) == (
        "attach",
        "O",
        f"attach O to atom {edit.node} (C)",
    )

    (certificate,) = Verified(models.Molecular(is_polar)).certify(graph, budget={"edits": 3})
    assert certificate.radius("edits") == 1 and len(certificate.check(TWO).edits) == 2
    with pytest.raises(GraphCertError, match="counts flips of edges"):
        verified.certify(graph, budget=1)
    with pytest.raises(GraphCertError, match="Add 'bond' to its kinds"):
        verified.certify(graph, budget={"edits.bond": 1})


def test_regions_have_budgets_of_their_own(tmp_path):
    regions = [MoleculeEdits("ring", within="[R]"), MoleculeEdits("tail", within="[!R]")]
    verified = Verified(models.Molecular(polarity), regions)
    budget = {"ring.swap": 1, "tail.attach": 2}
    (certificate,) = verified.certify_values(molecules(tmp_path, ["CC1CC1"]), budget=budget)
    assert [certificate.interval(b)[1] for b in (budget, {"ring.swap": 1}, {"tail": 0})] == [
        6,
        2,
        0,
    ]


def test_both_ends_of_an_interval_have_their_molecules(tmp_path):
    graphs = molecules(tmp_path, SMALL)
    run = Verified(models.Molecular(chance, smiles=True)).certify_values(graphs, budget=ONE)
    for graph, certificate, (_, row) in zip(graphs, run, run.to_frame().iterrows(), strict=True):
        low, high = certificate.extremes(ONE)
        assert (low.value, high.value) == certificate.interval(ONE)
        assert [low.value, high.value] == list(chance([low.smiles, high.smiles]))
        assert {low.smiles, high.smiles} <= plain.variants(graph.smiles)
        assert (row["low smiles at edits=1"], row["high edits at edits=1"]) == (
            low.smiles,
            str(*high.edits),
        )
        assert certificate.extremes(TWO) is None


def test_several_tasks_share_their_variants(tmp_path):
    graphs = load(write(tmp_path / "t.csv", SMALL, a=[0, 1, 1, ""], b=[1, 0, 0, 1]), targets="*")
    model = models.Molecular(lambda s: np.column_stack([chance(s), 0.1 * chance(s)]), smiles=True)
    verified = Verified(model)
    runs = verified.certify_tasks(graphs, budget=ONE, threshold=0.5)
    assert verified.predict_tasks(graphs) == {k: [c.prediction for c in r] for k, r in runs.items()}
    assert all(certificate.certifies(ONE) for certificate in runs["b"])
    for certificate in runs["a"]:
        check = certificate.check(ONE)
        assert (chance([check.counterexample.smiles])[0] > 0.5) != certificate.prediction


def test_tasks_are_judged_as_their_owner_judges_one_molecule(tmp_path):
    graphs = load(write(tmp_path / "t.csv", ["CCCCO", "CCCC"], a=[0, 1], b=[1, 0]), targets="*")

    def model(smiles):
        """The first ties with the threshold in its own precision. The second moves in a batch."""
        rows = [[0.3, len(smiles) > 20 and each == "CCCCCl"] for each in smiles]
        return np.array(rows, np.float32)

    verified = Verified(models.Molecular(model, smiles=True))
    verified.certify_tasks(graphs, budget=ONE, threshold=0.3, out=tmp_path / "run")
    for run in graphcert.load_tasks(tmp_path / "run").values():
        assert [(c.prediction, c.certifies(ONE)) for c in run] == [(0, True)] * 2


def test_an_end_that_is_nan_alone_bounds_nothing(tmp_path):
    def model(smiles):
        high = 1.0 if len(smiles) > 1 else np.nan
        return np.array([high if each == "CCCCCl" else 0.0 for each in smiles])

    verified = Verified(models.Molecular(model, smiles=True))
    verified.certify_values(molecules(tmp_path, ["CCCC"]), budget=ONE, out=tmp_path / "run")
    assert graphcert.load_run(tmp_path / "run")[0].interval(ONE) == (-math.inf, math.inf)


def test_endless_edits_among_few_molecules_end(tmp_path):
    budget, region = {"edits.swap": math.inf}, MoleculeEdits(elements=FEW)
    run = Verified(by_chance(2), [region]).certify(molecules(tmp_path, ["CO"]), budget=budget)
    assert run[0].certifies(budget) and run.to_frame().variants[0] == 5


def test_without_shading_the_first_break_ends_the_search(tmp_path):
    graphs, verified = molecules(tmp_path, ["CCCCC(C)CCC(CC)CCCCCCCCN"]), Verified(by_chance(0.5))
    every, first = (
        verified.certify(graphs, budget=ONE, shading=s).to_frame() for s in (True, False)
    )
    assert first.variants[0] < every.variants[0] == len(plain.variants(graphs[0].smiles))
    assert first.verdict[0] == every.verdict[0] == "broken"


def test_what_is_not_tried_is_open(tmp_path):
    graphs, verified = molecules(tmp_path, ["CCCC"]), Verified(by_chance(2))
    count = len(plain.variants("CCCC"))
    assert verified.certify(graphs, budget=ONE, limit=count)[0].certifies(ONE)
    assert "its limit" in verified.certify(graphs, budget=ONE, limit=count - 1)[0].check(ONE).reason
    (certificate,) = verified.certify(graphs, budget={"edits": math.inf}, limit=200)
    assert 1 <= certificate.radius("edits") <= 2
    assert "of time" in verified.certify(graphs, budget=ONE, seconds=1e-9)[0].check(ONE).reason

    def fails(smiles):
        return np.array([np.nan if each == "CCCCCl" else 0.0 for each in smiles])

    verified = Verified(models.Molecular(fails, smiles=True, threshold=1))
    assert "NaN" in verified.certify(graphs, budget=ONE)[0].check(ONE).reason
    assert verified.certify_values(graphs, budget=ONE)[0].interval(ONE) == (-math.inf, math.inf)


def test_molecules_without_a_variant_are_counted_apart(tmp_path):
    verified = Verified(by_chance(2), [MoleculeEdits(within=["Cl", "C1=CC=CC=C1"])])
    with pytest.warns(GraphCertWarning) as warned:
        run = verified.certify(molecules(tmp_path, ["CCl", "CCO", "c1ccccc1"]), budget=ONE)
    said = " ".join(str(each.message) for each in warned)
    assert "no edit of 2 of the 3 molecules" in said and "'C1=CC=CC=C1' matches none" in said
    assert "1 proven, 0 broken, 0 open, 2 without a variant" in str(run)


def test_a_rule_that_makes_nothing_gets_a_warning(tmp_path):
    verified = Verified(by_chance(2), [MoleculeEdits(rules=["[O-:1]>>[O:1]C", "[Br:1]>>[I:1]"])])
    with pytest.warns(GraphCertWarning) as warned:
        verified.certify(molecules(tmp_path, ["CC(=O)[O-]"]), budget={"edits.rule": 1})
    said = " ".join(str(each.message) for each in warned)
    assert "C' matches, but makes no other valid" in said and "[I:1]' matches none" in said


def test_a_model_that_edits_its_molecules_gets_fresh_ones(tmp_path):
    def vandal(given):
        scores = is_polar(given)
        for molecule in given:
            molecule.GetAtomWithIdx(0).SetAtomicNum(8)
        return scores

    graphs = molecules(tmp_path, SMALL)
    ours, clean = (
        Verified(models.Molecular(f)).certify(graphs, budget=ONE) for f in (vandal, is_polar)
    )
    assert ours.to_frame().equals(clean.to_frame())


def test_batches_are_used_only_where_they_are_safe(tmp_path):
    graphs, sizes = molecules(tmp_path, ["CCCC"]), []

    def remark(function, **options):
        def model(given):
            sizes.append(len(given))
            return function(given)

        sizes.clear()
        return repr(Verified(models.Molecular(model)).certify(graphs, budget=ONE, **options)[0])

    assert "assuming exact batches" in remark(is_polar) and max(sizes) > 20
    assert "assuming" not in remark(is_polar, batched=False) and max(sizes) < 20
    assert (
        "assuming" not in remark(lambda given: is_polar(given).argmax(axis=1)) and max(sizes) < 20
    )
    assert "assuming" not in remark(lambda given: is_polar(given) + 1e-9 * len(given))
    # The preflight's batches are too small to show this.
    assert "assuming" not in remark(lambda given: is_polar(given) + (len(given) > 20))
    assert "on the user's word" in remark(lambda m: is_polar(m) + 1e-9 * len(m), batched=True)
    with pytest.raises(GraphCertError, match="depends on the others in its call"):
        remark(lambda given: is_polar(given) - is_polar(given).mean(axis=0))
    with pytest.raises(GraphCertError, match="two answers for one molecule"):
        remark(lambda given, random=np.random.default_rng(0): random.random((len(given), 2)))  # noqa: B008


@pytest.mark.parametrize("options", [{}, {"hydrogens": True}, {"bond_derived": True}])
def test_a_model_of_graphs_gets_each_variant_as_load_makes_it(options, tmp_path):
    def model(samples):
        return chance(str([*g.nodes(data=True), *g.edges(data=True)]) for g in samples.networkx())

    graphs = molecules(tmp_path, ["OC(C)=O"], **options)
    verified = Verified(model, [MoleculeEdits()])
    (certificate,) = verified.certify_values(graphs, budget=ONE)
    variants = molecules(tmp_path, [graphs[0].smiles, *plain.variants("CC(=O)O")], **options)
    values = Verified(model).predict_values(variants, trusted=True)
    assert verified.predict_values(variants) == values and not certificate.anchored
    assert (certificate.value, *certificate.interval(ONE)) == (values[0], min(values), max(values))


def test_data_that_an_edit_cannot_make_is_refused(tmp_path):
    (graph,) = molecules(tmp_path, ["CCO"])
    charged = graph.replace(node_attrs={"charge": [0.1, 0.2, -0.3]})
    with pytest.raises(GraphCertError, match=r"'charge'.*featurize="):
        Verified(lambda s: np.zeros(len(s), int), [MoleculeEdits()]).certify(charged, budget=ONE)


def test_other_graphs_proofs_and_threats_are_refused(tmp_path):
    graphs, model, edits = molecules(tmp_path, SMALL), by_chance(0.5), [MoleculeEdits()]
    with pytest.raises(GraphCertError, match="from SMILES, from an SDF file, or from an OGB set"):
        Verified(model).certify(random_graph(4), budget=ONE)
    with pytest.raises(GraphCertError, match="not those of the SMILES"):
        Verified(model).predict(graphs[0].replace(node_labels=["C", "C", "N"]))
    for make in (Smoothed, Partitioned):
        with pytest.raises(GraphCertError, match=r"only verification.*Use Verified\.certify"):
            make(models.WL(), edits)
    for refused in (
        lambda: Verified(model, [Region("all")]),
        lambda: Smoothed(model, Noise.uniform(delete=0.5)).certify(graphs),
        lambda: Partitioned(model).predict(graphs),
        lambda: models.Morgan().fit(graphs, noise=Noise.uniform(delete=0.5)),
        lambda: graphcert.defend(graphs, model=model, regions=[Region("all")]),
    ):
        with pytest.raises(GraphCertError, match="Its one threat is MoleculeEdits"):
            refused()
    with pytest.raises(GraphCertError, match=r"Verified\(model, \[MoleculeEdits\(\)\]\)"):
        Verified(models.WL().fit(graphs)).certify(graphs, budget=ONE)
    with pytest.raises(GraphCertError, match=r"threshold=0\.5.*certify_values"):
        Verified(models.Molecular(chance, smiles=True)).certify(graphs, budget=ONE)


def test_attack_is_exact_where_it_can_be_and_else_greedy(tmp_path):
    graphs = molecules(tmp_path, SMALL)
    verified = Verified(models.Molecular(is_polar))
    run = verified.certify(graphs, budget=ONE)
    findings = graphcert.attack(verified, graphs, ONE, run=run)
    assert [f.status == "robust" for f in findings] == [c.certifies(ONE) for c in run]
    assert findings.broken and not findings.violations

    graphs, four = molecules(tmp_path, ["CCCCCCCC"]), {"edits": 4}
    model = models.Molecular(polarity, threshold=7.5)
    (found,) = findings = graphcert.attack(model, graphs, four, queries=400)
    assert (found.status, found.method, len(found.edits)) == ("broken", "heuristic", 4)
    assert found.scores == ((0,), (8,)) and found.counterexample.smiles.count("O") == 4
    assert findings.to_frame().counterexample[0] == found.counterexample.smiles
    for budget, method in ((four, "random"), ({"edits": 3}, "auto")):
        (found,) = graphcert.attack(model, graphs, budget, queries=400, method=method, seed=0)
        assert found.status == "not found" and found.queries <= 400


@pytest.mark.slow
def test_processes_start_only_when_they_pay(tmp_path, monkeypatch):
    def slow(given):
        (tmp_path / f"{os.getpid()}.pid").touch()
        time.sleep(0.005)
        return np.array([[1, molecule.GetNumAtoms() / 5] for molecule in given])

    graphs, verified = molecules(tmp_path, SMILES[:16]), Verified(models.Molecular(slow))
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    here = verified.certify(graphs, budget=ONE)
    assert len(list(tmp_path.glob("*.pid"))) == 1
    monkeypatch.setattr(workers, "_WORTH_PROCESSES", 0.01)
    assert verified.certify(graphs, budget=ONE).to_frame().equals(here.to_frame())
    assert len(list(tmp_path.glob("*.pid"))) > 1
