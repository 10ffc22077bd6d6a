"""Files as their tools write them."""

import gzip
import io
import json
import shutil
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from graphcert import Graph, GraphCertError, GraphCertWarning, load
from graphcert._readers.limits import LIMITS
from tests.builders import random_graph
from tests.readers.writers import WRITERS, adjacency, lines, write

YED = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
<key for="node" id="d0" yfiles.type="nodegraphics"/>
<key for="node" id="d1" attr.name="size" attr.type="int"><default>3</default></key>
<graph edgedefault="directed">
<node id="n0"><data key="d0"><y:ShapeNode><y:NodeLabel>C<y:Model/></y:NodeLabel></y:ShapeNode></data></node>
<node id="n1"><data key="d1">5</data></node>
<edge source="n1" target="n0"/><edge source="n1" target="n0"/>
</graph></graphml>"""  # noqa: E501


def test_graphml_from_yed(tmp_path):
    (graph,) = load(write(tmp_path / "g.xml", YED))
    assert (graph.directed, graph.edges.tolist()) == (True, [[1, 0]])
    assert (graph.node_labels.tolist(), graph.nodes["size"].tolist()) == (["C", None], [3, 5])


def test_graphml_without_a_namespace_and_with_several_graphs(tmp_path):
    graph = '<graph><data key="y">{}</data><node id="a"/><node id="b"/>{}</graph>'
    text = graph.format("sick", '<edge source="a" target="b"/>') + graph.format("well", "")
    data = load(write(tmp_path / "g.graphml", f"<graphml>{text}</graphml>"))
    assert [(g.y, g.num_edges) for g in data] == [("sick", 1), ("well", 0)]


def test_mixed_directions_need_the_option(tmp_path):
    text = """<gexf><graph><nodes><node id="0"/><node id="1"/><node id="2"/></nodes><edges>
    <edge source="0" target="1"/><edge source="2" target="1" type="directed"/>
    </edges></graph></gexf>"""
    path = write(tmp_path / "g.gexf", text)
    with pytest.raises(GraphCertError, match="--directed"):
        load(path)
    assert load(path, directed=True)[0].edges.tolist() == [[0, 1], [1, 0], [2, 1]]


def test_gml_with_repeated_edges_and_labels(tmp_path):
    text = """Creator "x [y]" graph [ # a comment
    node [ id 5 label "C" graphics [ x 1.0 ] ] node [ id 9 label "C" name "Jos&#233;" ]
    edge [ source 5 target 9 ] edge [ source 9 target 5 ] ]"""
    data = load(write(tmp_path / "g.gml", text))
    attrs = {"name": [None, "José"]}
    assert data[0] == Graph(
        2, [(0, 1)], name="g", node_ids=[5, 9], node_labels="CC", node_attrs=attrs
    )
    assert "Merged 2 edge rows into 1" in data.notes[0]


@pytest.mark.parametrize("key", ["links", "edges"])
@pytest.mark.parametrize(
    ("nodes", "ends"),
    [
        ([{"id": "a"}, {"id": "b"}, {"id": "c"}], ("c", "a")),
        ([{"id": 2}, {"id": 0}, {"id": 1}], (1, 2)),
        ([{"id": "a"}, {"id": "b"}, {"id": "c"}], (0, 2)),
        ([{"name": "a"}, {"name": "b"}, {"name": "c"}], (0, 2)),
        ([{"name": "a"}, {"name": "b"}, {"name": "c"}], ("a", "c")),
        ([{"id": [0, 0]}, {"id": [0, 1]}, {"id": [1, 1]}], ([0, 0], [1, 1])),
    ],
)
def test_json(tmp_path, key, nodes, ends):
    document = {"nodes": nodes, key: [{"source": ends[0], "target": ends[1]}]}
    assert load(write(tmp_path / "g.json", json.dumps(document)))[0].edges.tolist() == [[0, 2]]


def test_digraph6_as_its_definition_shows_it(tmp_path):
    (graph,) = load(write(tmp_path / "g.d6", "&DI?AO?\n"))
    assert (graph.directed, graph.edges.tolist()) == (True, [[0, 2], [0, 4], [3, 1], [3, 4]])


@pytest.mark.parametrize("encode", [nx.to_graph6_bytes, nx.to_sparse6_bytes])
def test_graph6_beyond_62_nodes(tmp_path, encode):
    graph = random_graph(70, 0.1, labels=0, name="g")
    assert load(write(tmp_path / "g.g6", encode(graph.to_networkx())))[0] == graph


@pytest.fixture
def connectomes():
    return np.array([np.corrcoef(np.random.default_rng(i).normal(size=(5, 8))) for i in range(3)])


def test_a_stack_with_one_node_table(tmp_path, connectomes):
    np.save(tmp_path / "s.npy", connectomes)
    with pytest.raises(GraphCertError, match="--threshold"):
        load(tmp_path / "s.npy")
    rows = [("id", "network"), *[(i, "default" if i < 3 else "visual") for i in (5, 4, 3, 2, 1)]]
    nodes = write(tmp_path / "atlas.csv", lines(rows))
    labels = write(tmp_path / "y.txt", "diagnosis\nvery ill\nwell\nwell\n")
    data = load(tmp_path / "s.npy", threshold=0.2, nodes=nodes, labels=labels)
    assert [graph.y for graph in data] == ["very ill", "well", "well"]
    for graph, matrix in zip(data, connectomes, strict=True):
        assert graph.edges.tolist() == np.argwhere(np.triu(matrix, 1) > 0.2).tolist()
        assert graph.nodes["network"].tolist() == ["default"] * 2 + ["visual"] * 3
    last = load(np.moveaxis(connectomes, 0, 2), threshold=0.2)
    assert [g.edges.tolist() for g in last] == [g.edges.tolist() for g in data]


@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n0\n",
        "label\n1\n0\n0\n",
        "id,y\n3,0\n1,1\n2,0\n",
        "2,0\n0,1\n1,0\n",
        ",y\n0,1\n1,0\n2,0\n",
    ],
)
def test_label_tables_of_a_stack(tmp_path, connectomes, text):
    data = load(connectomes, threshold=0, labels=write(tmp_path / "y.csv", text))
    assert [graph.y for graph in data] == [1, 0, 0]


@pytest.mark.parametrize("text", ["1\n0\n", "1\n0\n1\n0\n", "a\nb\na\nb\n", "label\n1\n0\n"])
def test_a_wrong_number_of_labels_is_refused(tmp_path, connectomes, text):
    with pytest.raises(GraphCertError, match="labels for 3 graphs"):
        load(connectomes, threshold=0, labels=write(tmp_path / "y.csv", text))


def test_an_atlas_may_repeat_its_names():
    (graph,) = load(1 - np.eye(2), nodes={"name": ["V1", "V1"], "side": ["L", "R"]})
    assert (graph.node_ids.tolist(), graph.nodes["name"].tolist()) == ([0, 1], ["V1", "V1"])


def test_a_triangular_matrix_is_directed_with_a_warning():
    with pytest.warns(GraphCertWarning, match="triangular"):
        assert load(np.triu(np.ones((3, 3)), 1)).directed


def test_objects_in_memory():
    graph = random_graph(6, 0.8, labels=0)
    matrix = adjacency(graph)
    rows = pd.DataFrame(graph.edges, columns=["source", "target"])
    sparse = scipy.sparse.csr_matrix(matrix)
    for source in (matrix, [matrix], matrix.tolist(), sparse, graph.to_networkx(), graph, rows):
        assert list(load(source)) == [graph]
    assert load({"a": sparse, "b": matrix}, labels={"b": 0, "a": 1})[0].y == 1
    assert load([matrix] * 2, labels=pd.Series(["x", "y"]))[1].y == "y"
    weighted = nx.Graph([("a", "b", {"weight": 0.1}), ("b", "c", {"weight": 0.9})])
    assert load(weighted, threshold=0.5)[0] == Graph(3, [(1, 2)], node_ids="abc")


def test_pyg_data():
    pytest.importorskip("torch_geometric")
    graphs = [random_graph(5, 0.5, seed=i, y=i) for i in range(2)]
    assert list(load([graph.to_pyg() for graph in graphs])) == graphs


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_a_folder_per_class_with_splits_and_litter(tmp_path, kind):
    root = tmp_path / "top"
    for name in ("train/-1/g10", "train/-1/g2", "train/1/g2", "val/1/g3"):
        write(root / f"outer/set/{name}.edges", "1 2\n")
    for name in ("__MACOSX/set/._g2.edges", "outer/.DS_Store", "outer/README.txt"):
        write(root / name, b"\0\5")
    data = load(shutil.make_archive(tmp_path / "set", kind, root) if kind else root)
    expected = [("train/1/g2", 1), ("train/-1/g2", -1), ("train/-1/g10", -1)]
    assert [(g.name, g.y) for g in data.splits["train"]] == expected
    assert len(data.splits["valid"]) == 1


@pytest.mark.parametrize("name", ["labels.csv", "outcomes.csv"])
def test_a_label_table_among_the_graphs(tmp_path, name):
    for i in range(3):
        write(tmp_path / f"graphs/g{i}.csv", "1,2\n")
    table = write(tmp_path / name, "name,outcome\ng2,b\ng0,a\ng1,a\n")
    assert [g.y for g in load(tmp_path)] == [g.y for g in load(tmp_path, labels=table)] == [*"aab"]
    write(table, "name,outcome\ng2,b\ng0,a\ng7,a\n")
    with pytest.raises(GraphCertError, match=r"no row for the graphs g1.*'g7'"):
        load(tmp_path)


def test_one_file_of_a_tu_set_is_not_an_edge_list(tmp_path):
    WRITERS["tu"](tmp_path, [random_graph(4, y=0)])
    with pytest.raises(GraphCertError, match="Give its folder"):
        load(tmp_path / "TOY_A.txt")


def pickled():
    stream = io.BytesIO()
    np.save(stream, np.array([{}, {}]), allow_pickle=True)
    return stream.getvalue()


def huge_array():
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6,) * 2}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


MARKET = "%%MatrixMarket matrix coordinate pattern general\n"
REFUSED = {
    "entity.graphml": ('<!DOCTYPE g [<!ENTITY a "b">]><graphml>&a;</graphml>', "entities"),
    "deep.graphml": ("<graphml>" + "<a>" * 5000, "nesting"),
    "deep.gml": ("a [ " * 5000, "nesting"),
    "deep.json": ("[" * 50_000, "nesting"),
    "objects.npy": (pickled(), "pickled"),
    "g.pkl": (b"\x80\x04", "pickle"),
    "huge.npy": (huge_array(), "not a whole"),
    "huge.mtx": (f"{MARKET}{10**12} {10**12} 0\n", "limit"),
    "huge.s6": (":~~~~~~~~\n", "limit"),
    "huge.txt": (f"1\n{10**12} 0\n0 0\n", "ends before"),
    "short.mtx": (f"{MARKET}3 3 2\n1 2\n", "line 2"),
    "outside.mtx": (f"{MARKET}% note\n3 3 2\n1 2\n1 4\n", "line 5"),
    "stray.gml": ("graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ]\n]", "line 3"),
    "twice.graphml": (
        '<graphml><graph>\n<node id="a"/>\n<node id="a"/></graph></graphml>',
        "line 3",
    ),
    "cut.csv.gz": (gzip.compress(b"1,2\n" * 99)[:-9], "new copy"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(GraphCertError, match=f"{name}.*{cause}"):
        load(write(tmp_path / name, content))


def test_unpacked_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes in one unpacked file", 1000)
    with zipfile.ZipFile(tmp_path / "g.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("g.csv", "1,2\n" * 1000)
    for path in (tmp_path / "g.zip", write(tmp_path / "g.csv.gz", gzip.compress(b"1,2\n" * 1000))):
        with pytest.raises(GraphCertError, match="limit of 1,000 bytes"):
            load(path)
