import json

import pytest

from tests.readers.writers import write

TOTALS = {
    "MUTAG": (188, 3_371, 3_721, 2),
    "Mutagenicity.zip": (4_337, 131_488, 133_447, 2),
    "NCI1.zip": (4_110, 122_747, 132_753, 2),
    "PROTEINS.zip": (1_113, 43_471, 81_044, 2),
    "IMDB-BINARY.zip": (1_000, 19_773, 96_531, 2),
    "ENZYMES.zip": (600, 19_580, 37_282, 6),
    "Letter-high.zip": (2_250, 10_507, 10_125, 15),
    "BBBP.csv": (2_039, 49_068, 52_921, 2),
    "ogbg_molbace": (1_513, 51_577, 55_768, 2),
    "cora_ml.npz": (1, 2_995, 8_416, 0),
    "single/solubility.test.sdf": (257, 3_346, 3_448, 3),
    "single/sr251256.g6": (15, 375, 2_250, 0),
    "single/CA-GrQc.txt": (1, 5_242, 14_484, 0),
    "single/LesMiserables.gexf": (1, 77, 254, 0),
    "single/polbooks.gml": (1, 105, 441, 0),
    "single/karate_igraph.graphml": (1, 34, 78, 0),
    "single/karate_links.json": (1, 34, 78, 0),
    "single/quaker-edges.csv": (1, 96, 162, 0),
    "single/soc-dolphins.mtx": (1, 62, 159, 0),
}


@pytest.mark.parametrize("name", TOTALS)
def test_public_files_have_their_published_totals(cli, data, name):
    if name.endswith(("BBBP.csv", ".sdf")):
        pytest.importorskip("rdkit")
    found = json.loads(cli("inspect", data / name, "--json").out)
    assert (found["graphs"], found["nodes"], found["edges"], len(found["classes"])) == TOTALS[name]


@pytest.mark.parametrize("name", ["BBBP.csv", "ogbg_molbace"])
def test_molecules_are_certified_by_element(cli, data, tmp_path, name):
    pytest.importorskip("rdkit")
    text = '[[region]]\nname = "skeleton"\nwithin = { label = ["C", "H"] }\ndelete = 0.8\n'
    options = ["--model", "vertex-histogram", "--samples", 200, "--limit", 2, "--workers", 1]
    status, out, _ = cli(
        "certify", data / name, "--noise", write(tmp_path / "n.toml", text), *options
    )
    assert status == 0
    assert "skeleton" in out


@pytest.fixture
def inspect(cli, tmp_path):
    edges = write(tmp_path / "e.csv", "p,q,r\na,b,1\nb,c,1\nc,d,0\n")
    nodes = write(tmp_path / "n.csv", "id,team,age\na,red,1\nb,red,2\nc,red,\nd,blue,2\n")
    reading = ["--nodes", nodes, "--columns", "source=p,target=q,weight=r"]
    return lambda *more: cli("inspect", edges, *reading, *more)


def test_attributes_are_shown_as_rules_spell_them(inspect):
    status, out, err = inspect()
    assert status == 0
    assert "1 graph, 4 nodes, 3 edges (undirected)" in out
    assert '"red" (3), "blue" (1)' in out
    assert "2 (2), 1 (1), missing (1)" in out
    assert err.count("Warning: Edges of weight 0") == err.count("weight 0") == 1


def test_classes_of_nodes_are_counted_and_are_no_attribute(inspect):
    out = inspect("--node-y", "age").out
    assert "Classes of nodes: 1 (1), 2 (2); 1 unknown" in out
    assert "graphcert certify DATA --task node" in out
    assert "Classes: none" not in out
    found = json.loads(inspect("--node-y", "team", "--json").out)
    assert (found["node_classes"], found["unknown_node_classes"]) == ({"blue": 1, "red": 3}, 0)
    assert [attribute["name"] for attribute in found["attributes"]] == ["id", "age"]
    assert "--task node" not in inspect().out
    status, _, err = inspect("--node-y", "teem")
    assert status != 0
    assert "Choose from: team, age" in err


def test_splits_of_nodes_and_sparse_features(cli, tmp_path):
    write(tmp_path / "a/p.content", "a\t1\t0\tx\nb\t1\t1\ty\n")
    write(tmp_path / "a/p.cites", "a\tb\n")
    assert "2 (sparse, 3 entries other than 0, binary)" in cli("inspect", tmp_path / "a").out
    found = json.loads(cli("inspect", tmp_path / "a", "--json").out)
    assert found["sparse_node_features"] == {"nonzero": 3, "binary": True}
    parts = {"edge": "0,1", "num-node-list": "3", "num-edge-list": "1", "node-label": "0\n1\n1"}
    for name, text in {**parts, "../split/s/train": "0\n2", "../split/s/test": "1"}.items():
        write((tmp_path / f"b/raw/{name}.csv").resolve(), text)
    assert "Splits of nodes: train (2), test (1)" in cli("inspect", tmp_path / "b").out
    found = json.loads(cli("inspect", tmp_path / "b", "--json").out)
    assert (found["node_splits"], found["sparse_node_features"]) == ({"train": 2, "test": 1}, None)


def test_regions_and_swamping(inspect):
    _, out, err = inspect("--threshold", 0, "--noise", "add=0.6,delete=0.25", "--json")
    expected = {
        "name": "all",
        "pairs": 6,
        "edges": 2,
        "expected_added": 2.4,
        "expected_deleted": 0.5,
    }
    assert json.loads(out)["regions"] == [expected]
    assert "swamp" in err
    assert "swamp" not in inspect("--noise", "add=0.01,delete=0.6").err
