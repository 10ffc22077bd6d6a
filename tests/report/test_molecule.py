"""Pictures of molecules."""

import base64
import json
import sys
from xml.etree import ElementTree

import pytest

from graphcert import Graph, Noise, Region, load, pairs
from graphcert._report.examples import molecule_image
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._results.storage.graphs import encoded_graph, graph_from
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.pairs.rules.functions import stand_in
from tests.readers.writers import write
from tests.report.runs import MARKUP

Chem = pytest.importorskip("rdkit.Chem")
pytest.importorskip("rdkit.Chem.Draw.rdMolDraw2D")

from graphcert._report.molecule import structure  # noqa: E402

NITRO = "O=[N+]([O-])c1ccc2[nH]ccc2c1"
REGIONS = Noise([Region("carbon", pairs.within(label="C")), Region("other")])


@pytest.fixture
def read(tmp_path):
    return lambda smiles, **options: load(write(tmp_path / "m.smi", smiles), **options)[0]


def attack(*flips, features=(), edits=()):
    return Counterexample(flips, (), 1, features, edits)


def picture(*arguments):
    return ElementTree.fromstring(base64.b64decode(molecule_image(*arguments).partition(",")[2]))


def words(svg):
    return [text.text for text in svg.findall(".//{*}text")]


def stored(graph, *dropped):
    record = json.loads(json.dumps(encoded_graph(graph)))
    return graph_from({key: value for key, value in record.items() if key not in dropped})


@pytest.mark.parametrize("hydrogens", [False, True])
def test_a_stored_graph_is_the_molecule_with_its_charges(read, hydrogens):
    graph = read(NITRO, hydrogens=hydrogens).replace(edge_features=None, targets={"a": 1})
    drawn = Chem.MolToSmiles(structure(stored(graph)))
    assert Chem.CanonSmiles(drawn) == Chem.CanonSmiles(NITRO)


def test_without_its_own_smiles_a_graph_is_drawn_from_elements_and_bonds(read):
    graph = read("CC(=O)O")
    bare, changed = stored(graph, "molecule"), graph.replace(node_labels=[*"CCOS"])
    assert Chem.MolToSmiles(structure(bare)) == "CC(O)=O"
    assert Chem.MolToSmiles(structure(changed)) == "CC(=O)S"
    assert "deleted bond" in words(picture(stored(read(NITRO), "molecule"), attack((0, 1)), None))


def test_marks_lie_on_their_bonds_and_regions_have_colours(read):
    svg = picture(read(NITRO), attack((3, 4), (0, 8), features=(None, (1.0,))), REGIONS)
    legend = ["deleted bond", "added double bond", "region carbon", "region other"]
    assert words(svg) == ["3", "4", "0", "8", *legend]
    bond = next(
        p
        for p in svg.findall("{*}path")
        if "atom-3 atom-4" in p.get("class", "") and "fill:none" in p.get("style")
    )
    ends = [float(x) for x in bond.get("d").translate(str.maketrans("ML,", "   ")).split()]
    badge = svg.find("{*}circle")
    assert float(badge.get("cx")) == pytest.approx((ends[0] + ends[2]) / 2, abs=0.2)
    assert float(badge.get("cy")) == pytest.approx((ends[1] + ends[3]) / 2, abs=0.2)
    carbon = svg.findall("{*}rect")[1].get("fill").upper()
    tinted = {p.get("class") for p in svg.findall("{*}path") if carbon in p.get("style", "")}
    bonds = Chem.MolFromSmiles(NITRO).GetBonds()
    assert len(tinted) == sum(
        b.GetBeginAtom().GetSymbol() == b.GetEndAtom().GetSymbol() for b in bonds
    )


def test_what_is_no_valid_molecule_is_drawn_and_text_stays_text(read):
    graph = read("CC(C)(C)F.[Na+]").replace(node_ids=["</text>\x01", *"bcdef"])
    edits = (
        NodeEdit("label", 1, MARKUP),
        NodeEdit("delete", 2),
        NodeEdit("change", 3, "O", like=0, neighbours=(4,)),
        NodeEdit("add", 6, "no element", like=0, neighbours=(1, 4, 5)),
        NodeEdit("add", 7, like=4),
    )
    found = attack((0, 4), (0, 1), (0, 1), features=(None, None, (2.0,)), edits=edits)
    unknown_rule = Noise([Region("f", stand_in("f", anchored=False))])
    assert set(words(picture(graph, found, unknown_rule))) == {
        *("</text>\\x01", "b → </script><i…", *"cef", "d → O"),
        *("added bond", "deleted bond", "bond made triple"),
        *("swapped atom", "removed atom", "replaced atom", "added atom"),
    }
    assert picture(read("C"), attack(edits=(NodeEdit("delete", 0),)), None) is not None


def test_other_graphs_and_a_missing_rdkit_leave_the_plain_drawing(read, monkeypatch):
    letters = Graph(2, [(0, 1)], node_labels=["B", "C"], edge_features=[1])
    for graph in (letters, read("CO", directed=True)):
        assert molecule_image(graph, attack((0, 1)), None) is None
    graph = read("CO")
    monkeypatch.setitem(sys.modules, "rdkit", None)
    assert molecule_image(graph, attack((0, 1)), None) is None
