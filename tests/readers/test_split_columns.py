"""A column of splits gives `data.splits`."""

from pathlib import Path

import pytest

from graphcert import Graph, GraphCertError, GraphCertWarning, load
from graphcert._evaluation.splitting import pairs_of
from graphcert._results.settings import DataSplit
from graphcert._tasks.resolving import task_for
from tests.readers.writers import write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")
EDGES = "graph_id,source,target,label,{}\n1,a,b,x,{}\n1,b,c,,\n2,a,b,y,{}\n3,a,b,x,{}\n"
EXPECTED = {"train": ["1"], "valid": ["2"], "test": ["3"]}


def splits(data):
    return {name: [graph.name for graph in part] for name, part in data.splits.items()}


def test_molecules_are_evaluated_on_their_split():
    pytest.importorskip("rdkit")
    data = load(Path(__file__).parent / "cases/split.csv")
    assert splits(data) == {"train": ["CCO", "CCC"], "test": ["CCN"]}
    assert pairs_of(task_for(None), data, DataSplit(), 0) == [tuple(data.splits.values())]


@pytest.mark.parametrize("heading", ["split", "Set", "scaffold_split"])
def test_every_kind_of_table(tmp_path, heading):
    chem = pytest.importorskip("rdkit.Chem")
    rows = [("1", "CC", "Training set"), ("2", "N", "val"), ("3", "O", "TEST")]
    blocks = [
        f"{name}{chem.MolToMolBlock(chem.MolFromSmiles(text))}> <{heading}>\n{split}\n\n$$$$\n"
        for name, text, split in rows
    ]
    edges = write(tmp_path / "e.csv", EDGES.format(heading, *(row[2] for row in rows)))
    table = "\n".join([f"name,smiles,{heading}", *map(",".join, rows)])
    for path in (write(tmp_path / "m.csv", table), write(tmp_path / "m.sdf", "".join(blocks))):
        assert (splits(data := load(path)), data.classes) == (EXPECTED, {})
    assert splits(data := load(edges)) == EXPECTED
    assert not any("Ignored" in note for note in data.notes)
    labels = write(tmp_path / "y.csv", f"id,kind,{heading}\n3,x,test\n1,x,train\n2,y,dev\n")
    assert splits(load({name: Graph(2, [(0, 1)]) for name in "123"}, labels=labels)) == EXPECTED


def test_a_label_table_without_names_goes_by_order(tmp_path):
    labels = write(tmp_path / "y.csv", "split,label\ntrain,x\ntest,y\n")
    data = load([Graph(1, []), Graph(2, [(0, 1)])], labels=labels)
    assert [(graph.name, graph.y) for graph in data.splits["test"]] == [(None, "y")]


@pytest.mark.parametrize(
    ("cells", "warning", "expected"),
    [
        (("train", "", "test"), "empty for 1 of the graphs", {"train": ["1"], "test": ["3"]}),
        (("train", "ood", "ood"), "split has 'ood'", {"train": ["1"], "ood": ["2", "3"]}),
    ],
)
def test_gaps_and_other_names(tmp_path, cells, warning, expected):
    with pytest.warns(GraphCertWarning, match=warning):
        assert splits(load(write(tmp_path / "e.csv", EDGES.format("split", *cells)))) == expected


def test_numbers_and_chosen_labels_are_no_splits(tmp_path):
    data = load(write(tmp_path / "e.csv", EDGES.format("split", 0, 1, 2)))
    assert not data.splits
    assert "gave no splits" in data.notes[-1]
    path = write(tmp_path / "e.csv", EDGES.format("split", *EXPECTED))
    data = load(path, label_column="split")
    assert (data.splits, len(data.classes)) == ({}, 3)


def test_several_columns_need_one_called_split(tmp_path):
    text = EDGES.format("random,{}", "test,train", "train,valid", "train,test")
    with pytest.warns(GraphCertWarning, match="none is used: random, time. Head one"):
        assert not load(write(tmp_path / "e.csv", text.format("time"))).splits
    assert splits(load(write(tmp_path / "e.csv", text.format("split")))) == EXPECTED


def test_a_graph_is_in_one_split(tmp_path):
    text = "graph_id,source,target,split\n1,a,b,train\n1,b,c,Training\n2,a,b,test\n2,b,c,train\n"
    with pytest.raises(GraphCertError, match=r"line 5: graph 2.*in one split"):
        load(write(tmp_path / "e.csv", text))
    assert len(load(write(tmp_path / "e.csv", text.replace("c,train", "c,test"))).splits) == 2
    labels = write(tmp_path / "y.csv", "id,label,split\ng,x,train\ng,x,test\n")
    with pytest.raises(GraphCertError, match=r"line 3.*another split"):
        load({"g": Graph(1, [])}, labels=labels)


def test_a_column_takes_the_place_of_the_files(tmp_path):
    write(tmp_path / "train.csv", "graph_id,source,target,split\n1,a,b,train\n2,a,b,valid\n")
    write(tmp_path / "test.csv", "graph_id,source,target\n3,a,b\n4,a,b\n")
    with pytest.warns(GraphCertWarning, match="differs from the files"):
        assert splits(load(tmp_path)) == {**EXPECTED, "test": ["3", "4"]}
