"""Each graph knows its row, and the command `predict` answers under that number."""

import json

import pandas as pd
import pytest

from graphcert import Dataset, Graph, load
from tests.readers.writers import lines, write

pytest.importorskip("rdkit")
pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

# A molecule in row i has i + 1 atoms.
SMILES = ["C1", "CO", "CCO", "C1CC", "CCCCO", "CCCCCO", "C(("]
ROWS = [1, 2, 4, 5]
HEADER = ("smiles", "label", "mass", "heat")


def molecules(path, smiles=SMILES):
    rows = [(text, i % 2, i + 0.5, "" if i == 2 else i / 4) for i, text in enumerate(smiles)]
    return write(path, "Our screen\n\n# of May\n" + lines([HEADER, *rows]).replace("\n", "\n\n"))


def test_rows_survive_whatever_takes_or_changes_graphs(tmp_path):
    data = load(molecules(tmp_path / "m.csv"), targets=["mass", "heat"], label_column="label")
    assert data.rows == ROWS
    replaced = Dataset(graph.replace(name="x", edge_features=None) for graph in data)
    parts = [data[1:], data[[3, 0]], *data.split(test=0.5), *next(data.folds(2))]
    for part in [*parts, data.task("heat"), replaced, load(data[2:])]:
        assert part.rows == [graph.num_nodes - 1 for graph in part]
    assert Dataset([Graph(1, [])]).rows == [None]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_gap_in_a_lone_column_keeps_its_row(tmp_path, suffix):
    if suffix == "parquet":
        pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"smiles": [None, "CO", None, "CCCO"]})
    getattr(frame, f"to_{suffix}")(tmp_path / f"m.{suffix}", index=False)
    assert load(tmp_path / f"m.{suffix}").rows == load(frame).rows == [1, 3]


def test_rows_of_other_tables(tmp_path):
    edges = write(tmp_path / "e.csv", "graph,u,v\n1,a,b\n1,b,c\n0,a,b\n1,c,d\n")
    data = load(edges)
    assert ([graph.name for graph in data], data.rows) == (["0", "1"], [2, 0])
    triangles = write(tmp_path / "t.csv", "id,e1,e2,e3\na,1,0,1\nb,0,0,1\n")
    assert load(triangles, format="triangles", order="upper").rows == [0, 1]


@pytest.fixture
def predict(cli, tmp_path):
    code = "def size(samples): return [samples.num_nodes] * len(samples)\n"
    model = f"--model={write(tmp_path / 'sizes.py', code)}:size"
    data = molecules(tmp_path / "m.csv")
    return lambda *options: cli("predict", data, model, "--method=verification", *options)


def said(outcome, key="prediction"):
    rows = json.loads(outcome.out)["predictions"]
    assert [row["index"] for row in rows] == list(range(len(rows)))
    assert [row["index"] for row in rows if not row["rejected"]] == [
        row for row in ROWS if row < len(rows)
    ]
    return [row[key] for row in rows]


@pytest.mark.parametrize("task", [[], ["--task=value", "--targets=mass"]])
def test_predict_prints_every_row(predict, task):
    outcome = predict("--json", *task)
    assert said(outcome) == [None, 2, 3, None, 5, 6, None]
    counts = json.loads(outcome.out)
    assert (counts["graphs"], counts["rejected"], counts["abstentions"]) == (4, 3, 0)
    assert said(predict("--json", "--limit=2", *task)) == [None, 2, 3]
    shown = [line.split() for line in predict(*task).out.splitlines()[2:]]
    assert (shown[3], shown[4][0], shown[4][-1]) == (["3", "C1CC", "(rejected)"], "4", "5")


def test_predict_prints_every_row_of_tasks(cli, tmp_path):
    data, model = molecules(tmp_path / "m.csv"), tmp_path / "model.safetensors"
    trained = cli("train", data, "--targets=mass,heat", "--task=value", "--test=0", "--out", model)
    assert trained.status == 0, trained.err
    command = ("predict", data, "--targets=mass,heat", "--model", model, "--method=verification")
    answers = said(cli(*command, "--json"), "predictions")
    assert [i for i, own in enumerate(answers) if own != {"mass": None, "heat": None}] == ROWS
    assert cli(*command).out.splitlines()[5].split() == ["3", "C1CC", *["(rejected)"] * 2]


def test_anchors_go_row_by_row(predict, tmp_path):
    # Other spellings, so that no names match; and rows that only the changed file loses.
    trusted = ["C", "C(O)", "C(C)O", "CCCC", "C(C)CCO", "C(C)CCCO", "C(("]
    options = ("--json", "--anchors", molecules(tmp_path / "trusted.csv", trusted))
    assert said(predict(*options)) == [None, 2, 3, None, 5, 6, None]
    assert said(predict(*options, "--limit=3")) == [None, 2, 3, None, 5]
    molecules(tmp_path / "trusted.csv", [*trusted[:2], "C1", *trusted[3:]])
    assert "Row 2 has no anchor" in predict(*options).err
    molecules(tmp_path / "trusted.csv", trusted[:4])
    assert "4 anchors for 7 graphs" in predict(*options).err
