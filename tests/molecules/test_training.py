"""Morgan and WL against the worst edit, `defend`, and the floor."""

import numpy as np
import pytest

from graphcert import MoleculeEdits, Verified, defend, load, load_defence, models
from graphcert.models._floor.edge_blind import each_candidate
from graphcert.models._robust import edit_table
from tests.molecules.world import ONE, SMILES, is_polar, molecules, parsed, polarity, write

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
CORES = ("C1CC1", "c1ccccc1", "CC(C)C", "c1ccsc1", "CC=C", "C(F)F")
# The second class has two marks: oxygen, which one edit makes or takes, and bromine.
MARKED = [left + core for core in CORES for left in ("CC", "CCC", "CC(C)", "OC(Br)", "OCC(Br)")]
REGION = MoleculeEdits(elements=("C", "N", "O"))


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    path = tmp_path_factory.mktemp("marked") / "marked.csv"
    return load(write(path, MARKED, label=[int("O" in smiles) for smiles in MARKED]))


@pytest.mark.parametrize("kind", [models.Morgan, models.WL])
def test_training_for_edits_proves_more_and_saves(kind, marked, tmp_path):
    verified = Verified(kind(), [REGION]).fit(marked, budget=ONE)
    run = verified.certify(marked[::3], budget=ONE)
    usual = Verified(kind().fit(marked), [REGION]).certify(marked[::3], budget=ONE)
    assert run.certified_accuracy(ONE) > usual.certified_accuracy(ONE)
    for graph, certificate in zip(marked[::3], run, strict=True):
        answers = set(verified.model.predict([graph, *REGION.variants(graph)]))
        assert certificate.certifies(ONE) == (answers == {certificate.prediction})
    verified.save(tmp_path / "model.safetensors")
    defence = load_defence(tmp_path / "model.safetensors")
    assert defence.classifier.regions == (REGION,)
    assert defence.certify(marked[::3]).to_frame().equals(run.to_frame())


def test_the_table_tells_what_verification_proves(marked):
    model = models.Morgan().fit(marked[::2])
    tables = edit_table.EditTables(
        Verified(model, [REGION])._regions, ONE, [model._features(marked)]
    )
    answers, kept = model.survives(tables.of(marked, keys=model._keys))
    run = Verified(model, [REGION]).certify(marked, budget=ONE)
    assert [(c.prediction, c.certifies(ONE)) for c in run] == list(zip(answers, kept, strict=True))
    assert 0 < kept.sum() < len(kept)


def test_morgan_learns_values_and_tasks(tmp_path):
    values = polarity(parsed(SMILES)) + 0.25
    graphs = load(write(tmp_path / "v.csv", value=values, large=1 * (values > 2)), targets="*")
    train = graphs.task("value")
    usual, robust = (models.Morgan(1, task="value").fit(train, budget=b) for b in (None, ONE))
    runs = [Verified(model).certify_values(train[::5], budget=ONE) for model in (usual, robust)]
    assert np.abs(np.array(usual.predict(train)) - values).mean() < 0.2
    assert runs[1].certified_error(ONE) < runs[0].certified_error(ONE)

    tasks = load(write(tmp_path / "t.csv", a=1 * (values > 2), b=1 * (values > 1)), targets="*")
    verified = Verified(models.Morgan(1)).fit(tasks, budget={"edits.detach": 1})
    runs = verified.certify_tasks(tasks[::5], budget={"edits.detach": 1})
    assert [run.certified_auc({"edits": 0}) > 0.9 for run in runs.values()] == [True, True]


def test_defend_makes_the_variants_once_and_beats_the_floor(marked, monkeypatch):
    made, piece = [], edit_table._piece

    def counting(given, *rest):
        made.extend(molecule.smiles for molecule, _ in given)
        return piece(given, *rest)

    monkeypatch.setattr(edit_table, "_piece", counting)
    defence = defend(marked, budget=ONE, regions=[REGION])
    assert sorted(made) == sorted({graph.smiles for graph in marked})
    run = defence.certify(marked[::2])
    assert run.certified_accuracy(ONE) > run.baselines["majority"]
    assert {"Morgan(radius=2)", "EdgeBlind()"} <= set(defence.candidates.name)


def test_defend_verifies_a_model_of_ones_own(marked):
    def has_bromine(smiles):
        return np.array([[0.5, "Br" in each] for each in smiles])

    model = models.Molecular(has_bromine, smiles=True)
    defence = defend(marked, budget={"edits.swap": 1}, model=model)
    assert defence.classifier.model.fn is has_bromine
    assert defence.candidates.certified_accuracy.tolist() == [0.6, 1]


def test_the_floor_is_the_edge_blind_model_under_the_same_edits(tmp_path):
    train, test = molecules(tmp_path).split(test=0.15)
    run = Verified(models.Molecular(is_polar), [REGION]).certify(test, budget=ONE, baselines=train)
    floors = [Verified(model, [REGION]) for model, _ in each_candidate(train, None)]
    for key in ("edits", "edits.detach"):
        shares = [f.certify(test, budget={key: 1}).certified_accuracy({key: 1}) for f in floors]
        assert run.baselines[f"edge_blind at {key}=1"] == pytest.approx(max(shares))
    assert run.baselines["edge_blind at edits=1"] < run.baselines["edge_blind"]
