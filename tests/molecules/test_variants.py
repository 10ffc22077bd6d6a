"""The variants of a molecule, against a plain enumeration that shares no code."""

import pytest
from rdkit import Chem

from graphcert import Graph, GraphCertError, MoleculeEdits, NodeRegion, Noise, load
from graphcert._graphs.molecules.canonical import molecule_of
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._threats.molecules.variants import Editor
from tests.molecules import plain
from tests.molecules.world import molecules, parsed, smiles_in

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

EVERY_KIND = ("swap", "attach", "detach", "bond")
ODD = [
    "c1ccoc1",
    "c1ccc2[nH]ccc2c1",
    "c1ccn2cccc2c1",
    "O=c1ccc2ccccc2[nH]1",
    "C[N+](C)(C)CC(=O)[O-].Cl",
    "C[C@H](N)C(=O)O",
    "F[C@](Cl)(C)O",
    "C/C=C(/F)CO",
    "[H]/N=C(\\C)CO",
    "C[S@](=O)CC",
    "CS(=O)(=O)OP(=O)(O)F",
    "[2H]C([13CH3])[CH2]",
    "C[C@H]1CC[C@@H](O)CC1",
    "C1C2CC3CC1CC(C2)C3",
    "C",
    "CO.[Na+].[H+]",
]


def smiles_of(region, graph):
    return [variant.smiles for variant in region.variants(graph)]


def made(region, graph):
    """Quicker than graphs of them."""
    return list(Editor([region], molecule_of(graph), graph.num_nodes).single_edits())


@pytest.mark.parametrize("smiles", ODD)
def test_odd_molecules_have_the_plain_variants(smiles, tmp_path):
    (graph,) = molecules(tmp_path, [smiles])
    expected = sorted(plain.variants(smiles, kinds=EVERY_KIND))
    assert smiles_of(MoleculeEdits(kinds=EVERY_KIND), graph) == expected


@pytest.fixture(scope="module")
def drugs(data, tmp_path_factory):
    """200 small ones, of which many are salts, charged, chiral or fused."""
    listed = [each for name in ("BBBP", "tox21") for each in smiles_in(data / f"{name}.csv")]
    fused = Chem.MolFromSmarts("[aR2]")
    tests = [
        lambda smiles, _: "." in smiles,
        lambda smiles, _: "+]" in smiles,
        lambda smiles, _: "@" in smiles or "/" in smiles,
        lambda _, molecule: molecule.HasSubstructMatch(fused),
        lambda *_: True,
    ]
    short = [smiles for smiles in listed if len(smiles) < 45]
    small = {s: m for s, m in zip(short, parsed(short), strict=True) if m and m.GetNumAtoms() < 15}
    chosen = []
    for test in tests:
        fitting = [s for s, molecule in small.items() if s not in chosen and test(s, molecule)]
        chosen += fitting[:: len(fitting) // 40][:40]
    graphs = list(molecules(tmp_path_factory.mktemp("drugs"), chosen))
    assert len(graphs) == 200
    return graphs


def test_real_molecules_have_the_plain_variants_and_each_is_valid(drugs):
    for graph in drugs:
        found = {variant.smiles for variant in made(MoleculeEdits(), graph)}
        assert found == plain.variants(graph.smiles), graph.smiles
        assert all(parsed(found))


def test_ten_spellings_have_the_same_variants(drugs, tmp_path):
    """All but the atoms' numbers follows from the canonical SMILES, so few are enumerated."""
    spellings = [
        Chem.MolToRandomSmilesVect(molecule, 10, randomSeed=1, kekuleSmiles=False)
        for molecule in parsed(graph.smiles for graph in drugs)
    ]
    others = molecules(tmp_path, [each for own in spellings for each in own])
    assert [graph.smiles for graph in others] == [g.smiles for g in drugs for _ in range(10)]
    region = MoleculeEdits(keep="C=O", within=["a", "[CX4]", "O"])
    for index in range(0, len(drugs), 20):
        each = [drugs[index], *others[10 * index : 10 * index + 10]]
        assert len({frozenset(v.smiles for v in made(region, graph)) for graph in each}) == 1


@pytest.mark.parametrize("pattern", ["C(=O)[N,O]", "scaffold"])
@pytest.mark.parametrize("mark", ["keep", "within"])
def test_substructures_bound_the_edits(drugs, mark, pattern):
    region = MoleculeEdits(kinds=EVERY_KIND, elements=["C", "N", "O"], **{mark: pattern})
    for graph in drugs[::10]:
        found = made(region, graph)
        options = {"kinds": EVERY_KIND, "elements": region.elements, mark: pattern}
        assert {variant.smiles for variant in found} == plain.variants(graph.smiles, **options)
        inside = {
            molecule_of(graph).atoms[i] for i in plain.matches(*parsed([graph.smiles]), pattern)
        }
        for edit in (variant.edits[0] for variant in found):
            assert (
                inside.isdisjoint((edit.node, *edit.others))
                if mark == "keep"
                else edit.node in inside
            )


def test_atoms_are_numbered_as_in_the_graph(tmp_path):
    for hydrogens in (False, True):
        (graph,) = molecules(tmp_path, ["[H]OC(Cl)C(=O)N"], hydrogens=hydrogens)
        for variant in made(MoleculeEdits(), graph):
            (edit,) = variant.edits
            assert graph.node_labels[edit.node] == edit.was
            after = dict(zip(variant.atoms, parsed([variant.smiles])[0].GetAtoms(), strict=True))
            if edit.kind != "detach":
                assert after[(edit.node, *edit.others)[-1]].GetSymbol() == edit.label


@pytest.mark.parametrize(
    ("smiles", "among", "beyond"),
    [
        ("c1ccoc1", ["c1cc[nH]c1", "C1=CCC=C1"], []),
        ("CSC", ["COC", "CS"], ["C[SH2]C", "C[SH](C)C"]),
        ("CC(C)(C)C", ["CC(C)C"], ["CS(C)(C)C"]),
        # The new atom takes the hydrogen's place, and the hydrogen that of the atom that goes.
        ("[H][C@](N)(O)CC", ["F[C@](N)(O)CC"], ["F[C@@](N)(O)CC", "FC(N)(O)CC"]),
        ("F[C@](N)(O)CC", ["[H][C@](N)(O)CC"], ["[H][C@@](N)(O)CC"]),
        ("CC/C=C(/F)CO", ["CC/C=C\\CO"], ["CC/C=C/CO", "CCC=CCO"]),
        ("CCO", ["CC(N)O"], ["C[C@H](N)O", "C[C@@H](N)O"]),
        ("CO", ["CN"], ["C", "O"]),
    ],
)
def test_known_variants(smiles, among, beyond, tmp_path):
    found = set(smiles_of(MoleculeEdits(), molecules(tmp_path, [smiles])))
    assert found >= set(map(plain.canonical, among))
    assert found.isdisjoint(map(plain.canonical, beyond))


@pytest.mark.parametrize(
    ("options", "smiles", "expected"),
    [
        (
            {"rules": "[c:1][OH]>>[c:1]OC"},
            "Oc1ccc(O)cn1.Cl",
            ["COc1ccc(O)cn1.Cl", "COc1ccc(O)nc1.Cl"],
        ),
        # A cap on valences would leave this rule nothing to do, and call all proven.
        ({"rules": "[cH:1]>>[c:1]S(N)(=O)=O"}, "c1ccccc1", ["NS(=O)(=O)c1ccccc1"]),
        ({"rules": "[C:1][OH]>>[C:1]Br", "keep": "C(=O)O"}, "OCCC(=O)O", ["BrCCC(=O)O"]),
        ({"rules": "[C:1][OH]>>[C:1]Br", "within": "C(=O)O"}, "OCCC(=O)O", ["OCCC(=O)Br"]),
        ({"rules": "[C:1]Cl>>[C:1]", "within": "Cl"}, "ClCC[C@H](N)O", ["CC[C@H](N)O"]),
        ({"rules": "[C:1]>>[C:1](F)(F)(F)F"}, "CC", []),
        # RDKit by itself keeps the hydrogens of an atom in brackets, and gives a nitrogen none.
        ({"rules": "[CH:1][OH:2]>>[C:1]=[O:2]"}, "C[C@H](O)CF", ["CC(=O)CF"]),
        ({"rules": "[O-:1]>>[O+0:1]"}, "CC(=O)[O-]", ["CC(=O)O"]),
        ({"rules": "[n:1][CH3]>>[n:1]"}, "Cn1cccc1", ["c1cc[nH]c1"]),
        ({"rules": "[NH:1]>>[N:1]C"}, "[H]/N=C(/C)CF", ["C/N=C(/C)CF"]),
        (
            {"rules": "[#6:1][#6:2][O:3]>>[#6:1][#6:2][O:3]C", "keep": "a"},
            "Oc1ccco1",
            ["COc1ccco1"],
        ),
        (
            {"rules": "[c:1]1[c:2][c:3][c:4][o:5]1>>[C:1]1[C:2][C:3][C:4][O:5]1"},
            "c1ccoc1",
            ["C1CCOC1"],
        ),
        ({"rules": "[nX2:1][cH:2]>>[n:1][c:2]=O"}, "c1ccncc1", ["O=c1cccc[nH]1"]),
        ({"rules": "[n:1][c:2]=O>>[n:1][c:2]Cl"}, "O=c1cccc[nH]1", ["Clc1ccccn1"]),
        ({"rules": "[cH:1][cH:2][nH:3]>>[C:1][C:2][N:3]"}, "c1ccc2[nH]ccc2c1", ["c1ccc2NCCc2c1"]),
        ({"rules": "[cH:1]>>[C:1]F"}, "c1ccccc1", ["Fc1ccccc1"]),
        ({"rules": "[cH:1][cH:2]>>[C:1](F)[C:2]"}, "c1ccccc1", ["Fc1ccccc1", "FC1CC=CC=C1"]),
        ({"rules": "[o:1][cH:2][cH:3]>>[#8:1]-[#6:2]-[#6:3]"}, "c1ccc2occc2c1", ["c1ccc2OCCc2c1"]),
        # What both sides write alike stays, whatever it matches.
        ({"rules": "[c,C:1][n,N:3]>>[c,C:1][n,N:3]C"}, "CCN", ["CCNC"]),
        ({"rules": "[O:1]-,=[C:2][OH:3]>>[O:1]-,=[C:2][O:3]C"}, "CC(=O)O", ["COC(C)=O"]),
        ({"rules": "[C:1]!@[N;!H0:2]>>[C:1]!@[N;!H0:2]C"}, "CCN", ["CCNC"]),
        ({"rules": "[N,O;!H0:1]>>[N,O:1]C"}, "CCO", ["CCOC"]),
        (
            {"rules": "[C:1]/[C:2]=[C:3]/[C:4]O>>[C:1]/[C:2]=[C:3]/[C:4]F"},
            "C/C=C\\CO",
            ["C/C=C\\CF"],
        ),
        ({"rules": "[C:1](=[O:2])O>>[C:1](=[O:2])N"}, "C[C@@H]1CCC(=O)O1", ["CCCCC(N)=O"]),
        (
            {"rules": "[o:1]1[c:2][c:3][c:4][c:5]1>>[O:1]=[#6:2][#6:3]=[#6:4][#6:5]=O"},
            "c1ccoc1",
            ["O=CC=CC=O"],
        ),
        ({"rules": "[C:1]Cl>>[C:1][H]"}, "C/C=C/Cl", ["C=CC"]),
        ({"rules": "[C@:1][OH]>>[C@:1]"}, "C[C@](O)(F)CC", ["C[C@]([H])(F)CC"]),
        ({"rules": "[C:1]Cl>>[C:1]F"}, "C/C=C/Cl", ["C/C=C/F"]),
        ({"rules": "[C@:1]>>[C@@:1]"}, "C[C@H](O)CF", ["C[C@@H](O)CF"]),
        ({"rules": "[C@:1]>>[C@@:1]", "keep": "CO"}, "C[C@H](O)CF", []),
        ({"rules": "[C:1]/[C:2]=[C:3]/[C:4]>>[C:1]/[C:2]=[C:3]\\[C:4]"}, "C/C=C/C", ["C/C=C\\C"]),
        (
            {"rules": "[C:1]/[C:2]=[C:3]/[C:4]>>[C:1]/[C:2]=[C:3]\\[C:4]", "keep": "C=C"},
            "C/C=C/C",
            [],
        ),
    ],
)
def test_rules(options, smiles, expected, tmp_path):
    found = smiles_of(MoleculeEdits(kinds=[], **options), molecules(tmp_path, [smiles]))
    assert found == sorted(map(plain.canonical, expected))


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        ("[#6;!H0;+0:1]>>[#6:1]F", {"kinds": ["attach"], "elements": ["F"], "within": "[#6]"}),
        ("[#6:1][OH]>>[#6:1]F", {"kinds": ["swap"], "elements": "OF", "within": "[$([OH][#6])]"}),
        (
            "[#6+0:1][CH3]>>[#6:1]",
            {"kinds": ["detach"], "elements": "C", "within": "[$([CH3][#6])]"},
        ),
        ("[*:1][*:2]([*:3])[*:4]>>[*:4][*:2]([*:3])[*:1]", {"kinds": []}),
    ],
)
def test_a_rule_makes_what_the_plain_edit_does(rule, options, drugs):
    region = MoleculeEdits(kinds=[], rules=rule)
    for graph in [*drugs[40:160:3], *(MoleculeForm().graph(each) for each in ODD[5:9])]:
        found = {variant.smiles for variant in made(region, graph)}
        assert found == plain.variants(graph.smiles, **options), graph.smiles


def test_a_planar_element_costs_the_others_no_stereocentre(tmp_path):
    (graph,) = molecules(tmp_path, ["C[C@H](O)CF"])
    found = smiles_of(MoleculeEdits(kinds="swap", elements=["C", "N", "Si"]), graph)
    assert plain.canonical("C[Si@H](O)CF") in found


def test_a_substructure_counts_all_its_matches(tmp_path):
    (chain,) = molecules(tmp_path, ["C" * 60 + "O"])
    assert not made(MoleculeEdits(keep="[#6].[#6,#8]"), chain)  # It has 1,830 of them.
    (rings,) = molecules(tmp_path, ["c1ccc(cc1)" * 90 + "c1ccccc1"])
    assert not made(MoleculeEdits(keep="[$(c1ccccc1)]"), rings)


@pytest.mark.parametrize("options", [{}, {"hydrogens": True}, {"bond_derived": True}])
def test_a_variant_is_the_graph_that_load_makes(options, tmp_path):
    (graph,) = molecules(tmp_path, ["C[C@H](N)c1ccco1"], **options)
    variants = MoleculeEdits().variants(graph)
    loaded = molecules(tmp_path, [variant.smiles for variant in variants], **options)
    assert variants == [each.replace(y=graph.y, name=graph.name) for each in loaded]


def test_smiles_is_that_of_an_unchanged_molecule(tmp_path):
    (graph,) = molecules(tmp_path, ["O[C:7](=O)C"])
    assert graph.smiles == graph.replace(y=3, name="acid").smiles == "CC(=O)O"
    assert graph.replace(node_labels=["N", "C", "O", "C"]).smiles is None
    assert graph.replace(edges=graph.edges[1:], edge_features=None).smiles is None
    assert graph.replace(edge_features=0 * graph.edge_features).smiles is None
    assert Graph(2, [(0, 1)], node_labels=["C", "O"]).smiles is None


def test_sdf_and_ogb_sets_have_smiles(data):
    sdf = load(data / "single/solubility.test.sdf", label_column="SOL_classification")
    expected = Chem.SDMolSupplier(str(data / "single/solubility.test.sdf"))
    assert [graph.smiles for graph in sdf] == list(map(Chem.MolToSmiles, expected))
    assert all(graph.smiles for graph in load(data / "ogbg_molbace")[::5])


def test_toml(tmp_path):
    region = MoleculeEdits("side", kinds="bond", keep=["scaffold", "C=O"], rules="[F:1]>>[Br:1]")
    Noise([region]).save(path := tmp_path / "edits.toml")
    assert Noise.load(path).regions == (region,)
    path.write_text('[[region]]\nkind = "edits"\nwithin = "Cl"\n')
    assert Noise.load(path).regions == (MoleculeEdits(within="Cl"),)
    path.write_text('[[region]]\nname = "side"\nkeep = "Cl"\n')
    with pytest.raises(GraphCertError, match='Add kind = "edits"'):
        Noise.load(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["swop"]}, "Did you mean 'swap'"),
        ({"kinds": []}, "no edit to make"),
        ({"kinds": ["rule"]}, "reaction SMARTS as rules"),
        ({"elements": ["C", "H"]}, "'H' cannot be one of the elements"),
        ({"elements": "CNO"}, "'CNO' cannot be one of the elements"),
        ({"elements": ["C"]}, "2 or more elements"),
        ({"keep": "C(=O"}, "no SMARTS"),
        ({"keep": "C(=O)N c1ccccc1"}, "no SMARTS"),
        ({"keep": 3}, "must be text"),
        ({"within": []}, "nothing could be edited"),
        ({"rules": "C>>N"}, "share a mapped atom"),
        ({"rules": "[C:1].[N:2]>>[C:1][N:2]"}, "one connected reactant"),
        ({"rules": "[C:1][H]>>[C:1]F"}, "names a hydrogen"),
        ({"rules": "[cH:1][cH:2]>>[#6:1](O)[#6:2]O"}, "whether a ring stays aromatic"),
        ({"rules": "N[C@H:1]([C:2])CO>>N[C@H:1]([C:2])CF"}, "which becomes which"),
        ({"rules": "[O:1]>>[O:1][C,N]"}, "leaves open what to make"),
        ({"rules": "[O:1]>>[O:1]~C"}, "leaves open what to make"),
    ],
)
def test_bad_regions_are_refused(options, message):
    with pytest.raises(GraphCertError, match=message):
        MoleculeEdits(**options)


def test_edits_go_with_no_other_region():
    with pytest.raises(GraphCertError, match="no other kind of region"):
        Noise([MoleculeEdits(), NodeRegion("atoms")])
