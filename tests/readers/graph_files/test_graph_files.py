"""Graph files as their tools write them."""

import json

import networkx as nx
import pytest

from graphcert import Graph, GraphCertError, load
from tests.builders import random_graph
from tests.readers.writers import write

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


def test_the_hexadecimal_floats_of_graph_tool(tmp_path):
    text = """<graphml><key id="k" for="all" attr.name="weight" attr.type="float"/>
    <graph edgedefault="undirected">
    <node id="a"><data key="k">-0x1.999999999999ap-4</data></node>
    <node id="b"><data key="k">10</data></node><node id="c"><data key="k">0xcp-2</data></node>
    <edge source="a" target="b"><data key="k">0x1p-1</data></edge>
    <edge source="b" target="c"><data key="k">0x1.8p+1</data></edge></graph></graphml>"""
    (graph,) = load(write(tmp_path / "g.graphml", text), threshold=1)
    assert (graph.nodes["weight"].tolist(), graph.edges.tolist()) == ([-0.1, 10, 3], [[1, 2]])
    with pytest.raises(GraphCertError, match="not of type float"):
        load(write(tmp_path / "g.graphml", text.replace("p-2", "p+9999")))


def test_the_mixed_graphs_of_gephi(tmp_path):
    text = """<gexf><graph defaultedgetype="mixed">
    <nodes><node id="a"/><node id="b"/><node id="c"/></nodes>
    <edges><edge source="a" target="b"/><edge source="c" target="b" type="directed"/></edges>
    </graph></gexf>"""
    path = write(tmp_path / "g.gexf", text)
    with pytest.raises(GraphCertError, match="mixes directed and undirected"):
        load(path)
    assert load(path, directed=True)[0].edges.tolist() == [[0, 1], [1, 0], [2, 1]]
    assert not load(write(path, text.replace(' type="directed"', "")))[0].directed
