"""`load(targets=)`, and the tasks of a data set."""

import csv
import gzip
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from graphcert import Dataset, Graph, GraphCertError, GraphCertWarning, load
from tests.builders import random_graph, write_tu
from tests.readers.writers import WRITERS, write

TASKS = "smiles,liver,kidney\nCCO,0,\nCCN,1,0\nc1ccccc1,,1\nCC(=O)O,0,0\n"
GRAPHS = [random_graph(4, 0.7, seed=i, y=i % 2) for i in range(3)]


def table(data):
    return {name: [graph.targets[name] for graph in data] for name in data.tasks}


@pytest.fixture
def molecules(tmp_path):
    pytest.importorskip("rdkit")
    return lambda text, name="m.csv", **options: load(write(tmp_path / name, text), **options)


def test_a_graph_keeps_its_targets():
    graph = Graph(1, [], targets={"a": np.int64(1), "b": np.nan})
    assert graph.targets == {"a": 1, "b": None} == graph.replace(y=3).targets
    assert graph == pickle.loads(pickle.dumps(graph)) != graph.replace(targets=None)
    with pytest.raises(TypeError):
        graph.targets["a"] = 0
    for wrong in ([1, 2], {0: 1}, {"a": [1, 2]}):
        with pytest.raises(GraphCertError, match="name"):
            Graph(1, [], targets=wrong)


def test_a_task_leaves_out_unknown_targets_and_keeps_names_and_splits():
    graphs = [Graph(1, [], targets={"a": a}, name=n) for a, n in ((None, "p"), (0, "q"), (1, None))]
    task = Dataset(graphs, name="set", splits={"train": [0, 2], "test": [1]}).task("a")
    assert [(graph.name, graph.y) for graph in task] == [("q", 0), ("#2", 1)]
    assert (task.name, task.splits["train"].classes, len(task.splits["test"])) == ("set", {1: 1}, 1)
    with pytest.raises(GraphCertError, match="Choose from: a"):
        task.task("b")
    with pytest.raises(GraphCertError, match="--targets"):
        Dataset(GRAPHS).task("a")


def test_tasks_with_gaps(molecules):
    data = molecules(TASKS, targets="*")
    assert table(data) == {"liver": [0, 1, None, 0], "kidney": [None, 0, 1, 0]}
    assert (data.classes, data.task("kidney").classes) == ({}, {0: 2, 1: 1})
    assert molecules(TASKS, targets=["Kidney", 2]).tasks == ["kidney", "liver"]
    assert load(data, targets=["liver", "kidney"])[1] == data[1]
    with pytest.warns(GraphCertWarning, match="no label"):
        assert [graph.y for graph in molecules(TASKS, targets="liver")] == [0, 1, None, 0]
    with pytest.warns(GraphCertWarning, match="no label"):
        assert molecules(TASKS, targets="*", label_column="kidney").classes == {0: 2, 1: 1}
    with pytest.raises(GraphCertError, match="--targets"):
        molecules(TASKS)


def test_all_targets_are_measurements_or_classes_and_the_rest_is_named(molecules):
    text = (
        "num;iupac;smiles;pubchem_cid;expt;effect;fold\n"
        "1;ethanol;CCO;702;-5,5;none;0\n2;ethane;CC;6324;NA;mild;1\n"
        "3;methane;C;297;2;n/a;0\n4;water;O;962;1;mild;1\n"
    )
    data = molecules(text, targets="*")
    assert table(data) == {"expt": [-5.5, None, 2, 1], "effect": ["none", "mild", None, "mild"]}
    assert "Left out num, iupac, smiles, pubchem_cid, fold" in data.notes[0]


def test_refusals(molecules):
    stray = "smiles,ic50,y\nC,1.5,0\nCC,>10,1\nCCC,2,1\n"
    assert molecules(stray, targets=["y"]).tasks == ["y"]
    for text, targets, message in [
        (stray, "*", "line 3: '>10' stands among the numbers of ic50.*name the other columns"),
        (stray, ["ic50"], "line 3: '>10'"),
        ("smiles,a\nC,(1.5)\nCC,2.5\nCO,(3)\n", "a", r"line 2: '\(1.5\)'"),
        (TASKS, ["livre"], "Did you mean 'liver'"),
        (TASKS, [], "takes the names"),
        (TASKS, [0.5, 1.5], "takes the names"),
        ("smiles,a,a\nC,0,1\n", "*", "two columns are named 'a'"),
        ("smiles,name\nC,methane\n", "*", "no column of numbers or classes"),
    ]:
        with pytest.raises(GraphCertError, match=message):
            molecules(text, targets=targets)


def test_sdf_properties_stay_with_their_molecule(molecules):
    from rdkit import Chem

    block = Chem.MolToMolBlock(Chem.MolFromSmiles("CO"))
    records = [f"{block}> <logp>\n0.5\n\n", "bad\n> <logp>\n9\n\n", f"{block}> <active>\n1\n\n"]
    with pytest.warns(GraphCertWarning, match="rejected 1"):
        data = molecules("$$$$\n".join(records), "m.sdf", targets="*")
    assert table(data) == {"logp": [0.5, None], "active": [None, 1]}


@pytest.mark.parametrize("targets", ["*", ["mass", "toxic"]])
@pytest.mark.parametrize(
    "text",
    [
        "name,mass,toxic\nTOY-3,3.5,0\nTOY-1,1.5,1\nTOY-2,2.5,\n",
        "which,mass,toxic\n2,3.5,0\n0,1.5,1\n1,2.5,\n",
        "mass,toxic\n1.5,1\n2.5,\n3.5,0\n",
    ],
)
def test_a_label_table_by_name_number_or_order(tmp_path, text, targets):
    source, labels = write_tu(tmp_path / "TOY", GRAPHS), write(tmp_path / "t.csv", text)
    for given in (labels, pd.read_csv(labels)):
        data = load(source, labels=given, targets=targets)
        assert table(data) == {"mass": [1.5, 2.5, 3.5], "toxic": [1, None, 0]}


def test_a_graph_with_two_rows_of_targets_is_refused(tmp_path):
    labels = write(tmp_path / "t.csv", "name,a,b\nTOY-1,1,0\nTOY-2,1,0\nTOY-3,1,0\nTOY-1,1,1\n")
    with pytest.raises(GraphCertError, match="line 5"):
        load(write_tu(tmp_path / "TOY", GRAPHS), labels=labels, targets="*")


def test_columns_of_an_edge_table(tmp_path):
    text = "graph_id,source,target,kind,a,b\ng,0,1,x,1,0.5\ng,1,2,y,1,\nh,0,1,x,0,2.5\n"
    data = load(write(tmp_path / "e.csv", text), targets="*")
    assert table(data) == {"a": [1, 0], "b": [0.5, 2.5]}


def test_tu_graph_attributes(tmp_path):
    write(write_tu(tmp_path, GRAPHS) / "TOY_graph_attributes.txt", "-1.25\n0.5\nnan\n")
    values = [-1.25, 0.5, None]
    assert (table(load(tmp_path)), load(tmp_path).classes) == ({"attribute": values}, {0: 2, 1: 1})
    assert table(load(tmp_path, targets="*")) == {"label": [0, 1, 0], "attribute": values}
    with pytest.warns(GraphCertWarning, match="no label"):
        assert [graph.y for graph in load(tmp_path, targets=["attribute"])] == values
    write(tmp_path / "TOY_graph_attributes.txt", "1\n")
    with pytest.warns(GraphCertWarning, match="Ignored the graph attributes"):
        assert load(tmp_path).tasks == []


def test_ogb_tasks_with_gaps(tmp_path):
    source, _ = WRITERS["ogb"](tmp_path, GRAPHS)
    labels = next(tmp_path.rglob("graph-label.csv.gz"))
    labels.write_bytes(gzip.compress(b"1.0,\n,\n0.0,1.0\n"))
    assert table(load(source, targets="*")) == {"y_0": [1, None, 0], "y_1": [None, None, 1]}
    mapping = "a,b,smiles,mol_id\n1.0,,C,m1\n,,CC,m2\n0.0,1.0,CO,m3\n"
    write(labels.parents[1] / "mapping/mol.csv.gz", gzip.compress(mapping.encode()))
    assert table(load(source, targets="*")) == {"a": [1, None, 0], "b": [None, None, 1]}


def test_rows_of_pyg_data():
    torch = pytest.importorskip("torch")
    pytest.importorskip("torch_geometric")
    rows = [[1.0, np.nan], [0.0, 0.5], [np.nan, np.nan]]
    items = [g.to_pyg().update({"y": torch.tensor([y])}) for g, y in zip(GRAPHS, rows, strict=True)]
    for data in (Dataset(items), load(items, targets="*")):
        assert table(data) == {"y_0": [1, 0, None], "y_1": [None, 0.5, None]}
        assert list(map(type, data.task("y_0").classes)) == [int, int]
    assert data[0].y is None


@pytest.mark.filterwarnings("ignore:RDKit rejected")
@pytest.mark.parametrize(
    ("name", "tasks"), [("FreeSolv", slice(2, 4)), ("BBBP", slice(2, 3)), ("tox21", slice(12))]
)
def test_moleculenet(data, molecules, name, tasks):
    lines = (data / f"{name}.csv").read_text().splitlines()[:50]
    header, *rows = csv.reader(lines)
    found = molecules("\n".join(lines), targets="*")
    assert found.tasks == header[tasks]
    expected = [[float(cell) if cell else None for cell in row[tasks]] for row in rows]
    assert [list(graph.targets.values()) for graph in found] == expected


def test_the_flag_and_inspect(tmp_path, cli):
    pytest.importorskip("rdkit")
    path = write(tmp_path / "m.csv", 'smiles,"a, b",c\nC,0,0.5\nCC,1,1.5\nCO,,2.25\n')
    status, out, _ = cli("inspect", path, "--targets", '"a, b", c', "--json")
    assert (status, json.loads(out)["targets"]) == (
        0,
        [
            {"name": "a, b", "known": 2, "classes": {"0": 1, "1": 1}, "span": None},
            {"name": "c", "known": 3, "classes": None, "span": [0.5, 2.25]},
        ],
    )
    assert "0.5 to 2.25" in cli("inspect", path, "--targets", "*").out
    assert cli("inspect", path, "--targets", "").status == 2
