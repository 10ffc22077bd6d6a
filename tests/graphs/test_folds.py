"""Folds, and groups by name."""

import gzip
import pickle
import sys
from collections import Counter

import numpy as np
import pytest

from graphcert import Dataset, Graph, GraphCertError, GraphCertWarning, Noise, Region, load, pairs
from graphcert._graphs.node_set import NodeSet
from graphcert._results.fingerprints import data_fingerprint, graph_attrs_fingerprint
from tests.builders import communities
from tests.readers.writers import write

# Each family shares a scaffold, however its members are spelt.
FAMILIES = [
    ["Oc1ccccc1", "C1=CC=CC=C1N", "[2H]c1ccccc1C"],
    ["c1ccncc1", "Cc1ccccn1"],
    ["C1CCCCC1O", "[H]C1CCCCC1"],
    ["CCO", "CC(=O)N"],
    ["C1CC[C@H]2CCCC[C@@H]2C1", "C1CC[C@H]2CCCC[C@H]2C1C"],
    ["c1ccccc1Cc1ccccc1", "Oc1ccccc1C(C)c1ccccc1"],
]


def numbered(ys):
    return Dataset(Graph(1, [], y=y, name=str(i)) for i, y in enumerate(ys))


def names(graphs):
    return [graph.name for graph in graphs]


@pytest.fixture
def molecules(tmp_path):
    pytest.importorskip("rdkit")
    rows = [(i, smiles) for i, family in enumerate(FAMILIES) for smiles in family]
    lines = [f"{i}-{n},{smiles},{n % 2},lab {n % 4}" for n, (i, smiles) in enumerate(rows)]
    return load(write(tmp_path / "m.csv", "\n".join(["name,smiles,y,Lab", *lines])))


@pytest.mark.parametrize("k", [2, 5, 10, 103])
def test_folds_cover_the_graphs_once_and_are_stratified(k):
    data = numbered(["a"] * 70 + ["b"] * 23 + [None] * 10)
    folds = list(data.folds(k, seed=1))
    assert sorted(name for _, test in folds for name in names(test)) == sorted(names(data))
    for train, test in folds:
        assert sorted(names(train) + names(test)) == sorted(names(data))
        assert abs(len(test) - 103 / k) < 1.5
        assert abs(test.classes.get("b", 0) - 23 / k) < 1
    assert [names(t) for _, t in data.folds(k, seed=1)] == [names(t) for _, t in folds]
    assert [names(t) for _, t in data.folds(k, seed=2)] != [names(t) for _, t in folds]


def test_values_are_spread_by_quantile():
    values = np.random.default_rng(0).lognormal(size=200)
    for _, test in numbered([*values, *[None] * 5]).folds(5):
        known = [graph.y for graph in test if graph.y is not None]
        assert np.histogram(known, np.quantile(values, [0, 0.1, 0.9, 1]))[0].tolist() == [4, 32, 4]


@pytest.mark.parametrize("as_rows", [False, True])
def test_every_fold_gets_the_rare_class_of_every_task(as_rows):
    rows = [(int(i < 5), None if i % 2 else int(i >= 90), i / 7) for i in range(100)]
    data = Dataset(
        Graph(1, [], y=row) if as_rows else Graph(1, [], targets=dict(zip("abc", row, strict=True)))
        for row in rows
    )
    for _, test in data.folds(5):
        assert [test.task(name).classes[1] for name in data.tasks[:2]] == [1, 1]


def test_released_splits_of_classes_are_unchanged():
    groups = np.arange(12) // 2
    assert names(numbered([0, 1, 1] * 4).split(test=0.3, groups=groups, seed=3)[1]) == [
        "11",
        "6",
        "10",
        "7",
    ]


def test_no_scaffold_is_on_both_sides(molecules):
    def families(graphs):
        return {name[0] for name in names(graphs)}

    assert [len(families(t)) for _, t in molecules.folds(6, groups="scaffold")] == [1] * 6
    for seed in range(5):
        split = molecules.split(test=0.3, groups="scaffold", seed=seed)
        for train, test in [split, *molecules.folds(3, groups="scaffold", seed=seed)]:
            assert not families(train) & families(test)


def test_no_value_of_a_column_is_on_both_sides(molecules):
    again = load(Dataset(graph.replace(y=0) for graph in molecules))
    for data in (molecules, again):
        for _, test in data.folds(4, groups="lab"):
            assert len({int(name[2:]) % 4 for name in names(test)}) == 1


@pytest.mark.filterwarnings("ignore:No graph has any edge")
def test_columns_of_edge_tables_label_tables_and_graph_files(tmp_path):
    edges = [f"g{i},{u},{u + 1},{'' if u else f'p{i // 2}'}" for i in range(6) for u in (0, 1)]
    source = write(tmp_path / "e.csv", "\n".join(["graph_id,source,target,patient", *edges]))
    rows = [f"g{i},{i % 2},{i // 2}" for i in reversed(range(6))]
    labels = write(tmp_path / "l.csv", "\n".join(["graph_id,label,site", *rows]))
    line = '{"graph": {"name": "g%d", "ward": %d}, "nodes": [{"id": 0}], "links": []}'
    lines = write(tmp_path / "g.jsonl", "\n".join(line % (i, i // 2) for i in range(6)))
    joined = load(source, labels=labels)
    for data, column in ((joined, "patient"), (joined, "site"), (load(lines), "ward")):
        tests = sorted(sorted(names(test)) for _, test in data.folds(3, groups=column))
        assert tests == [["g0", "g1"], ["g2", "g3"], ["g4", "g5"]]


def test_sdf_and_pyg_molecules_have_the_scaffolds_of_their_smiles(molecules, tmp_path):
    from rdkit import Chem

    pytest.importorskip("torch_geometric")
    smiles = [each for family in FAMILIES for each in family]
    blocks = [Chem.MolToMolBlock(Chem.AddHs(Chem.MolFromSmiles(each))) for each in smiles]
    sdf = load(write(tmp_path / "m.sdf", "$$$$\n".join(blocks)))
    items = [g.to_pyg().update({"smiles": s}) for g, s in zip(molecules, smiles, strict=True)]
    for data in (sdf, pyg := Dataset(items)):
        sizes = [len(test) for _, test in data.folds(6, groups="scaffold")]
        assert sorted(sizes) == sorted(map(len, FAMILIES))
    assert not pyg[0].nodes._graph_attrs.was_read


def test_ogb_has_its_own_split_and_its_scaffolds(data):
    murcko = pytest.importorskip("rdkit.Chem.Scaffolds.MurckoScaffold")
    folder = data / "ogbg_molbace"
    rows = gzip.decompress((folder / "mapping/mol.csv.gz").read_bytes()).decode().split()[1:151]
    whole = load(folder, targets="*")
    assert [len(whole.task("Class").splits[key]) for key in ("train", "test")] == [1210, 152]
    scaffolds = [murcko.MurckoScaffoldSmiles(row.split(",")[1]) for row in rows]
    folds = whole.task("Class")[:150].folds(3, groups="scaffold")
    seen = Counter(s for _, test in folds for s in {scaffolds[int(g.name[1:])] for g in test})
    assert set(seen.values()) == {1}


def test_nodes_are_grouped_by_an_attribute():
    graph = communities(30, node_attrs={"site": np.arange(30) // 10})
    folds = NodeSet.of(graph, range(30)).folds(3, groups="site")
    assert [len(set(test.nodes // 10)) for _, test in folds] == [1, 1, 1]


def test_refusals_name_the_remedy(molecules, tmp_path, monkeypatch):
    gaps = load(write(tmp_path / "gaps.csv", "smiles,y,lab\nCC,0,a\nCO,1,\n"))
    for data, k, groups, message in [
        (numbered([0, 1]), 1, None, "2 or more"),
        (numbered([0, 1]), 3, None, "2 graphs are too few for 3 folds"),
        (numbered([0, 1]), 2, 7, "a value for each graph"),
        (numbered([0, 1]), 2, "scaffold", "not read from one. Load SMILES"),
        (numbered([0, 1]), 2, "site", "no column 'site'.*--labels"),
        (molecules, 7, "scaffold", "in 6 groups are too few"),
        (molecules, 2, "scafold", "Did you mean 'scaffold'"),
        (gaps, 2, "lab", r"graph 1 \('CO'\): lab is empty"),
    ]:
        with pytest.raises(GraphCertError, match=message):
            data.folds(k, groups=groups)
    with pytest.warns(GraphCertWarning, match="One group holds 8 of the 10"):
        numbered([0] * 10).folds(3, groups=[0] * 8 + [1, 2])
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(GraphCertError, match=r'pip install "graphcert\[chem\]"'):
        molecules.split(groups="scaffold")


def test_neither_models_nor_rules_nor_fingerprints_see_the_table(tmp_path):
    pytest.importorskip("rdkit")
    pytest.importorskip("torch_geometric")

    table = "name,smiles,secret,lab\na,NCCO,123.25,north\n"
    (graph,) = load(write(tmp_path / "m.csv", table), targets=["secret", "lab"])
    bare = Graph(4, graph.edges, name="a", node_labels=graph.node_labels)
    bare = bare.replace(edge_features=graph.edge_features)
    assert data_fingerprint([graph]) == data_fingerprint([bare])
    assert graph_attrs_fingerprint([graph]) is None

    seen = []
    rule = pairs.anchored(lambda given: seen.append(given) or given.edges)
    samples = Noise([Region("all", rule, delete=0.5)]).sample(graph, 2, seed=0)
    handed = [seen[0], samples, samples.pyg(), samples.networkx(), graph.to_pyg()]
    for word in (b"NCCO", b"secret", b"north"):
        assert word in pickle.dumps(graph)
        assert word not in pickle.dumps([*handed, graph.to_networkx()])
