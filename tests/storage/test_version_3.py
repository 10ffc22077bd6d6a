"""The files in fixtures/v3 stand for the release that brought version 3, which added the schema.
Every later release must open them, and give the answers in expected.json."""

import json
import shutil

import pytest

from graphcert import GraphCertError, Verified, load_defence, load_run, models
from tests.fixtures import write_v3_molecules as molecules
from tests.fixtures.write_v2 import V2, graphs
from tests.fixtures.write_v3 import BUDGET, CLASSES, FOLDER, TASKS, answers

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_run_gives_the_same_answers(name, cli):
    run = load_run(FOLDER / name)
    assert answers(run) == EXPECTED[name]
    assert run.settings.schema.directed
    assert cli("verify", FOLDER / name).status == 0


@pytest.mark.parametrize("name", ["smoothing", "verification"])
def test_its_classifier_keeps_its_schema(name):
    defence = load_defence(FOLDER / name / "model.safetensors")
    options = {"seed": 0} if name == "smoothing" else {}
    assert defence.predict(CLASSES[:4], **options) == [label for label, _ in EXPECTED[name]]
    with pytest.raises(GraphCertError, match="'co' for 'role'"):
        defence.predict(CLASSES[0].replace(node_attrs={"role": ["co"] * 8}))
    with pytest.raises(GraphCertError, match="are undirected"):
        defence.predict(CLASSES[0].replace(directed=False))


def test_a_classifier_of_tasks_keeps_its_threshold_and_budget():
    defence = load_defence(FOLDER / "tasks/model.safetensors")
    assert (defence.classifier.predict_tasks(TASKS[:4])["dense"], defence.budget) == (
        [0] * 4,
        BUDGET,
    )
    assert defence.classifier.predict_tasks(TASKS[:4], threshold=0)["dense"] == [0, 1, 0, 1]


@pytest.mark.parametrize("name", ["classes", "values"])
def test_a_run_against_edits_and_its_model_give_the_same_answers(name, cli):
    folder = molecules.FOLDER / name
    expected = json.loads((folder.parent / "expected.json").read_text())[name]
    assert molecules.answers(load_run(folder)) == expected
    assert cli("verify", folder).status == 0
    verified = load_defence(folder / "model.safetensors").classifier
    assert verified.regions == (molecules.REGION,)
    graphs = molecules.CLASSES[2:6] if name == "classes" else molecules.VALUES[:2]
    assert verified.model.predict(graphs) == pytest.approx([row[0] for row in expected])


def test_a_verification_of_version_2_resumes(tmp_path):
    folder = shutil.copytree(V2 / "verification", tmp_path / "run")
    stored, lines = load_run(folder), (folder / "certificates.jsonl").read_text().splitlines(True)
    (folder / "certificates.jsonl").write_text("".join(lines[:-1]))
    verified = Verified(models.load(folder / "model.safetensors"))
    run = verified.certify(graphs(8, 100), budget=2, out=folder)
    assert [c.check(2).flips for c in run] == [c.check(2).flips for c in stored]
