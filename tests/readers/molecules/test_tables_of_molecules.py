"""Extensions, several columns of molecules, reactions, ids and repeats."""

from pathlib import Path

import pytest

from graphcert import Dataset, GraphCertError, GraphCertWarning, load
from graphcert._graphs.node_set import NodeSet
from tests.readers.writers import write

Chem = pytest.importorskip("rdkit.Chem")
pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")
CASES = Path(__file__).parents[1] / "cases"
EXTENDED = ["C[C@H](N)[C@H](O)F |&1:1,3|", "[CH2]C |(0,0,;1,1,),^1:0|", "*C |$R 1;$|", "CCO"]


def test_names_follow_the_extension():
    data = load(CASES / "extended.smi")
    assert [(g.name, g.y) for g in data] == [("first", None), ("second", None), ("third", None)]
    assert "Stereo groups mark 3 molecules" in data.notes[-1]


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("m.smi", "", "{} m{}"),
        ("m.txt", "", "{} m{}"),
        ("m.smi", "smiles name\n", "{} m{}"),
        ("m.cxsmiles", "smiles\tid\n", "{}\tm{}"),
        ("m.csv", "CXSMILES,name\n", '"{}",m{}'),
        ("m.csv", "smiles;name\n", "{};m{}"),
    ],
)
def test_an_extension_stays_with_its_smiles(tmp_path, name, header, row):
    rows = [row.format(text, number) for number, text in enumerate(EXTENDED)]
    data = load(write(tmp_path / name, header + "\n".join(rows)))
    assert [graph._row.molecule for graph in data] == EXTENDED
    assert [graph.name for graph in data] == ["m0", "m1", "m2", "m3"]


def test_an_extension_after_a_tab_may_change_the_bonds(tmp_path):
    (graph,) = load(write(tmp_path / "m.smi", "CN[Pt]\t|C:1.1|\tdative\n"))
    assert (graph.name, graph.edge_features.tolist()) == ("dative", [[0], [4]])


def test_an_extension_that_was_cut_is_refused():
    with pytest.raises(GraphCertError, match=r"line 1: the extension.*--format cxsmiles"):
        load(CASES / "extended.smi", format="smiles")
    assert load(CASES / "extended.smi", format="cxsmiles")[0].name == "first"


def test_a_polymer_is_not_its_graph(tmp_path):
    with pytest.warns(GraphCertWarning, match="line 2: the extension makes a polymer"):
        load(write(tmp_path / "m.smi", "CC a\n*CC* |Sg:n:1,2::ht| b\n"))


@pytest.mark.parametrize("header", [None, "smiles,solvent,logS"])
def test_the_user_chooses_among_columns_of_molecules(tmp_path, header):
    first, *rows = (CASES / "two_smiles.csv").read_text().splitlines()
    path, names = write(tmp_path / "m.csv", "\n".join([header or first, *rows])), header or first
    with pytest.raises(GraphCertError, match=r"several columns of molecules.*--columns smiles="):
        load(path)
    for name, sizes in zip(names.split(","), ([3, 3, 3], [1, 6, 1]), strict=False):
        data = load(path, columns={"smiles": name})
        assert ([graph.num_nodes for graph in data], data.classes) == (sizes, {})
        assert f"Took the molecules from {name}, and not from s" in data.notes[0]


def test_spellings_of_one_molecule_and_scaffolds_need_no_choice(tmp_path):
    text = "CanonicalSMILES,IsomericSMILES,scaffold\nCC(N)C1CCC1,C1CCC1[C@H](C)N,C1CCC1\n"
    assert "not from IsomericSMILES" in load(write(tmp_path / "m.csv", text)).notes[0]


@pytest.mark.parametrize("header", ["smiles,ea\n", "rxn,ea\n", ""])
def test_reactions_are_named(tmp_path, header):
    rows = (CASES / "reactions.csv").read_text().partition("\n")[2]
    with pytest.raises(GraphCertError, match=r"holds reactions, such as.*--columns smiles=NAME"):
        load(write(tmp_path / "m.csv", header + rows))


def test_products_beside_reactions_and_a_reaction_among_molecules(tmp_path):
    path = write(tmp_path / "m.csv", "smiles,product\nCO>[Pt]>C=O,C=O\n")
    assert load(path, columns={"smiles": "product"})[0].num_nodes == 2
    with pytest.warns(GraphCertWarning, match=r"line 2 \(a reaction\)"):
        assert len(load(write(tmp_path / "m.smi", "CN->[Pt]\nCO>>C=O\nCC\n"))) == 2


def test_ids_are_no_targets(tmp_path):
    assert load(CASES / "vendor.csv", targets="*").tasks == ["logD"]
    text = (
        "smiles,Catalog No.,Batch code,ring number,lipid\nCC,7,1,0,1.5\nN,7,B-2,0,2\nO,Z/9,1,1,{}\n"
    )
    path = write(tmp_path / "m.csv", text.format(3))
    assert load(path, targets="*").tasks == ["ring number", "lipid"]
    with pytest.raises(GraphCertError, match="'>10' stands among the numbers of lipid"):
        load(write(path, text.format(">10")), targets="*")


def molecules(data):
    return {Chem.CanonSmiles(graph._row.molecule) for graph in data}


def test_equal_molecules_stay_on_one_side():
    data = load(CASES / "repeats.csv")
    assert "5 molecules more than once" in data.notes[0]
    assert "conflict for 2 of them: CCO = OCC" in data.notes[0]
    for seed in range(5):
        for parts in (data.split(validation=0.2, seed=seed), *data.folds(3, seed=seed)):
            assert sum(len(molecules(part)) for part in parts) == 5
    with pytest.raises(GraphCertError, match=r"10 graphs in 5 groups.*Equal molecules"):
        data.folds(6)
    assert len(list(data[::2].folds(5))) == 5


def test_equal_molecules_join_their_groups():
    data, labs = load(CASES / "repeats.csv"), list("abbccdeeff")
    lab = dict(zip(data.rows, labs, strict=True))
    with pytest.warns(GraphCertWarning, match="6 groups count as 3"):
        folds = list(data.folds(3, groups=labs))
    found = sorted("".join(sorted({lab[row] for row in test.rows})) for _, test in folds)
    assert found == ["abcd", "e", "f"]


def test_what_counts_as_equal(tmp_path):
    same = ["C[C@H](N)O", "C[C@@H](N)O", "[H]OC(N)[CH3:7]", "c1ccccc1", "C1=CC=CC=C1"]
    # Each pair has one hash of its atoms and edges.
    others = ["CC(=O)O", "CC(=O)[O-]", "C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1"]
    data = load(write(tmp_path / "m.smi", "\n".join(same + others)))
    block = Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles("OC(C)=O")))
    data = Dataset([*data, *load(write(tmp_path / "m.mol", block))])
    assert data._first_equals().tolist() == [0, 0, 0, 3, 3, 5, 6, 7, 8, 5]
    assert all(NodeSet.of(data[3], range(6)).split(test=0.5))


def test_conflicting_targets_and_splits_that_share_a_molecule(tmp_path):
    text = "smiles,a,b,split\nCO,1,,train\nOC,1,0,test\nCN,0,1,train\nNC,0,0,train\n"
    with pytest.warns(GraphCertWarning, match="share 1 molecule.*CO = OC"):
        data = load(write(tmp_path / "m.csv", text), targets="*")
    assert data.notes[-1].endswith("conflict for 1 of them: CN = NC.")
    assert (data.tasks, len(data.splits["train"])) == (["a", "b"], 3)
