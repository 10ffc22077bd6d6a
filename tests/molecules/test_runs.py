"""Runs against edits: stored, resumed, verified, on a cluster, and from the command line."""

import csv
import json

import pytest

from graphcert import GraphCertError, Verified, evaluate, load, load_run, models, table, verify
from tests.molecules.world import ONE, SMILES, is_polar, molecules, parsed, polarity, write

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
SOME = ["C[C@H](N)CO", "CCCC", "OCC(O)CO", "c1ccccc1O"]
VERIFIED = Verified(models.Molecular(is_polar))


@pytest.fixture
def stored(tmp_path):
    graphs = molecules(tmp_path, SOME)
    return graphs, VERIFIED.certify(graphs, budget=ONE, out=tmp_path / "run"), tmp_path / "run"


def rewrite(folder, change):
    path = folder / "certificates.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    change(lines)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_run_is_stored_resumed_and_verified(stored, tmp_path):
    graphs, run, folder = stored
    assert load_run(folder).to_frame().equals(run.to_frame())
    own, again = (each[0].check(ONE) for each in (run, load_run(folder)))
    assert own == again and own.counterexample.smiles == again.counterexample.smiles
    assert "2 broken graphs changed" in str(verify(folder, data=graphs, model=VERIFIED))
    rewrite(folder, list.pop)
    assert VERIFIED.certify(graphs, budget=ONE, out=folder).to_frame().equals(run.to_frame())
    (row, *_) = csv.DictReader((folder / "summary.csv").read_text().splitlines())
    assert (row["counterexample"], row["edits"]) == (own.counterexample.smiles, str(*own.edits))
    assert tuple(tuple(json.loads(row[key])) for key in ("scores", "scores_after")) == own.scores
    assert list(run.at_risk().counterexample) == list(run.to_frame().counterexample.dropna())


def test_a_run_does_not_resume_on_another_isomer(tmp_path):
    def isomer(smiles):
        return load(write(tmp_path / "one.csv", [smiles], name=["drug"], label=[1]))

    VERIFIED.certify(isomer("C[C@H](N)O"), budget=ONE, out=tmp_path / "run")
    with pytest.raises(GraphCertError, match="their charges and stereochemistry"):
        VERIFIED.certify(isomer("C[C@@H](N)O"), budget=ONE, out=tmp_path / "run")


def test_a_run_keeps_no_structure_of_a_proven_molecule(tmp_path):
    graphs = load(write(tmp_path / "m.csv", ["BrCCCCBr", "ICCCO"], name=["a", "b"], label=[0, 0]))
    VERIFIED.certify(graphs, budget=ONE, out=tmp_path / "run")
    text = "".join(path.read_text("latin-1") for path in (tmp_path / "run").iterdir())
    assert "BrCCCCBr" not in text and "OCCCI" in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda line: line.update(breaks=[], molecule=None), "nothing in it kept the search"),
        (lambda line: line.update(depth=1), "a budget that it calls proven"),
        (lambda line: line.update(depth=2, breaks=[], molecule=None), "more than the run's budget"),
        (lambda line: line.update(safe=[2, 3, 4]), "a budget that it calls proven"),
        (lambda line: line["breaks"][0]["edits"][0].update(smiles="CCI"), "edits do not make CCI"),
    ],
)
def test_verify_finds_an_edited_line(change, message, stored):
    rewrite(folder := stored[2], lambda lines: change(lines[0]))
    assert message in str(audit := verify(folder)) and not audit


def test_verify_finds_a_counterexample_of_another_molecule(tmp_path):
    graphs, folder = molecules(tmp_path, ["C[C@H](N)CO", "OCC(O)CO"]), tmp_path / "run"
    VERIFIED.certify(graphs, budget=ONE, out=folder)
    keys = ("breaks", "molecule", "depth", "safe")
    rewrite(folder, lambda lines: lines[1].update({key: lines[0][key] for key in keys}))
    assert "graph 1: this model does not give" in str(verify(folder, data=graphs, model=VERIFIED))


def test_values_and_folds_are_stored(tmp_path):
    graphs = load(
        write(tmp_path / "v.csv", SMILES[:12], value=polarity(parsed(SMILES[:12])) + 0.5),
        label_column="value",
    )
    options = {"budget": ONE, "folds": 2, "seed": 0, "out": tmp_path / "folds"}
    result = evaluate(Verified(models.Morgan(task="value")), graphs, **options)
    again = load_run(result.runs[0].folder)
    assert [c.extremes(ONE) for c in again] == [c.extremes(ONE) for c in result.runs[0]]
    assert verify(tmp_path / "folds") and "edits=1" in table(result)


def test_dask_gives_the_same_run(stored, client, tmp_path):
    graphs, run, _ = stored
    again = VERIFIED.certify(graphs, budget=ONE, executor=client, out=tmp_path / "dask")
    assert again.to_frame().equals(run.to_frame())


MODEL = """
import numpy as np
def of_smiles(smiles):
    return np.array([each.count("O") for each in smiles]) / 4
"""


def test_commands_take_a_function_of_smiles(cli, tmp_path):
    (tmp_path / "own.py").write_text(MODEL)
    data, out = write(tmp_path / "m.csv", SOME), tmp_path / "run"
    model = [
        "--model",
        f"{tmp_path}/own.py:of_smiles",
        "--takes",
        "smiles",
        "--score-threshold",
        0.4,
    ]
    document = json.loads(cli("certify", data, *model, "--out", out, "--json").out)
    assert document["verdicts"] == {"edits=1": {"proven": 2, "broken": 2, "open": 0}}
    found = document["certificates"][0]
    assert (found["scores"], found["scores_after"], found["counterexample"].count("O")) == (
        0.25,
        0.5,
        2,
    )
    assert document["breaking_edits"]["attach O to C"] == 2
    rows = json.loads(cli("predict", data, *model, "--json").out)["predictions"]
    assert [row["prediction"] for row in rows] == [0, 0, 1, 0]
    attacked = cli("attack", data, *model, "--run", out)
    assert "Broken inside a certified budget at edits=1: 0" in attacked.out
    assert cli("verify", out).status == 0 and "counterexample" in attacked.out


def test_commands_need_no_file_for_edits_and_take_one(cli, tmp_path):
    data, saved = write(tmp_path / "m.csv", SMILES[:12]), tmp_path / "model.safetensors"
    (regions := tmp_path / "e.toml").write_text('[[region]]\nkind = "edits"\nkeep = "[O,N]"\n')
    assert (
        cli("train", data, "--budget", "edits=1", "--regions", regions, "--out", saved).status == 0
    )
    assert "keep: [O,N]" in cli("certify", data, "--model", saved, "--limit", 2).out
    assert "at edits=1" in cli("certify", data, "--budget", "edits=1", "--limit", 2).out
    defended = cli("defend", data, "--budget", "edits.detach=1", "--out", tmp_path / "defence")
    assert "Morgan(radius=2)" in defended.out and cli("verify", tmp_path / "defence").status == 0
    refused = cli("certify", data, "--budget", "edits=1", "--method", "smoothing")
    assert refused.status == 2 and "--method verification" in " ".join(refused.err.split())


def test_flips_of_bonds_name_this_threat(cli, tmp_path):
    data = write(tmp_path / "m.csv", SMILES[:24])
    flips = cli("certify", data, "--method", "verification", "--out", tmp_path / "run")
    assert "need not be a valid molecule" in " ".join(flips.err.split())
    assert "MoleculeEdits" in str(load_run(tmp_path / "run"))
    assert "need not" not in str(VERIFIED.certify(load(data)[:2], budget=ONE))
