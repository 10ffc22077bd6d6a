import gzip

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from graphcert._graphs.molecules.features import ELEMENTS
from tests.readers.writers import write

Chem = pytest.importorskip("rdkit.Chem")


def test_elements_agree_with_rdkit():
    symbols = [Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(119)]
    assert ELEMENTS.tolist() == symbols


def test_rejected_rows_are_named_and_do_not_shift_labels(tmp_path):
    path = write(tmp_path / "m.csv", "name,smiles\na,CCO\nb,C1CC\nc,\nd,CC O\ne,CCé\nf,N\n")
    with pytest.warns(GraphCertWarning, match=r"rejected 4 of the 6.*line 3 \('b'\).*line 6"):
        data = load(path, labels=range(6))
    assert [(graph.name, graph.y) for graph in data] == [("a", 0), ("f", 5)]


def test_several_label_columns_with_gaps(tmp_path):
    path = write(tmp_path / "m.csv", "NR-AR,SR-p53,mol_id,smiles\n0,,a,CCO\n1,1.0,b,CC\n0,0,c,C\n")
    with pytest.raises(GraphCertError, match=r"NR-AR, SR-p53.*--label-column"):
        load(path)
    with pytest.warns(GraphCertWarning, match="no label: a"):
        assert [graph.y for graph in load(path, label_column="sr-p53")] == [None, 1, 0]


@pytest.mark.parametrize("header", ["", "input,outcome\n"])
def test_molecules_without_a_smiles_heading_are_not_an_edge_list(tmp_path, header):
    path = write(tmp_path / "m.csv", f"{header}CCO,1\nCC(=O)O,0\nc1ccccc1,1\n")
    with pytest.raises(GraphCertError, match="--columns smiles=1"):
        load(path)
    assert [graph.y for graph in load(path, columns={"smiles": 1})] == [1, 0, 1]


def test_bond_derived_data_is_left_out_or_anchors(tmp_path):
    path = write(tmp_path / "m.smi", "Oc1ccccc1 carbolic acid\n")
    (plain,), (kept,) = load(path), load(path, bond_derived=True)
    assert (plain.name, plain.nodes.keys()) == ("carbolic acid", ["id", "label"])
    assert (plain.node_features, plain.anchored, kept.anchored) == (None, False, True)
    # OGB's type, stereochemistry and conjugation: its BondEncoder takes whatever columns it gets.
    assert (plain.edge_features[0].tolist(), kept.edge_features[0].tolist()) == ([0], [0, 0, 1])
    assert kept.nodes["in_ring"].tolist() == [0] + [1] * 6
    assert load(path, hydrogens=True)[0].node_labels.tolist().count("H") == 6


def test_ogb_molecules_agree_with_their_smiles(data, tmp_path):
    folder = data / "ogbg_molbace"
    rows = gzip.decompress((folder / "mapping/mol.csv.gz").read_bytes()).splitlines(keepends=True)
    ours = load(write(tmp_path / "m.csv", b"".join(rows[:40])), bond_derived=True)
    for graph, theirs in zip(ours, load(folder, bond_derived=True), strict=False):
        assert (graph.y, theirs.anchored) == (theirs.y, True)
        assert np.array_equal(graph.edges, theirs.edges)
        assert np.array_equal(graph.edge_features, theirs.edge_features)
        assert np.array_equal(graph.node_labels, theirs.node_labels)
        assert np.array_equal(graph.node_features[:, 2:], theirs.node_features[:, 2:])
    plain = load(folder)
    assert (plain[0].node_features, plain[0].anchored) == (None, False)
    assert {k: len(v) for k, v in plain.splits.items()} == {
        "train": 1210,
        "valid": 151,
        "test": 152,
    }
