"""One bad cell never takes a column with it."""

import json

import networkx as nx
import pytest

from graphcert import Graph, GraphCertError, GraphCertWarning, load
from tests.builders import random_graph, write_tu
from tests.readers.writers import write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")


def edge_table(*cells, name="label"):
    """A graph for each text, with an edge for each of its words; _ is an empty cell."""
    rows = [
        f"g{i},{at},{at + 1},{cell.strip('_')}\n"
        for i, own in enumerate(cells)
        for at, cell in enumerate(own.split())
    ]
    return f"graph_id,source,target,{name}\n{''.join(rows)}"


def node_link(*xs, links=({"source": 0, "target": 1},), **about):
    nodes = [{"id": i} | ({} if x is None else {"x": x}) for i, x in enumerate(xs)]
    return {"nodes": nodes, "links": links, **about}


def weighted(*weights):
    return node_link(1, 1, links=[{"source": 0, "target": 1, "weight": w} for w in weights])


def saved(folder, content):
    if isinstance(content, str):
        return write(folder / "data.csv", content)
    return write(folder / "data.json", json.dumps(content))


@pytest.mark.parametrize("options", [{}, {"label_column": "label"}, {"targets": ["label"]}])
@pytest.mark.parametrize("cells", [("_ a _", "b b", "_ NA a"), ("a", "b _", "a _ a")])
def test_a_class_may_stand_on_any_row_of_its_graph(tmp_path, cells, options):
    assert [g.y for g in load(saved(tmp_path, edge_table(*cells)), **options)] == list("aba")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (edge_table("a a", "b c"), {}, "line 5: graph g1 has 'c'.*'b'"),
        (edge_table("a", "b c"), {}, "line 4: graph g1.*describes edges, rename"),
        (edge_table("a b", "b c"), {"label_column": 4}, "line 3: graph g0"),
        (edge_table("1 1", "2 3", name="mass"), {"targets": "*"}, "line 5: graph g1"),
        (edge_table("1 2", "2 3", name="mass"), {"targets": "mass"}, "line 3: graph g0"),
        ("1 2 0.5\n2 3 O.7\n3 4 0.1\n4 5 1\n", {"threshold": 0.2}, "line 2: .*O.7"),
        ("from,to,sim\na,b,0.5\nb,c,O.7\nc,d,1\n", {"threshold": 0.2}, "line 3: 'O.7'"),
        ("from,to,weight\na,b,0.5\nb,c,\n", {"threshold": 0.2}, "line 3: threshold"),
        ("s1,1,0,x\ns2,1,0,1\n", {"format": "triangles"}, "line 1: 'x'"),
        (",V1,V2,V3,note\n1,0,1,1,a\n2,1,0,0,b\n3,1,0,0,c\n", {}, "If it is a matrix"),
        (",V1,V2,V3\n1,0,1,\n2,1,0,\n3,1,0,\n", {}, "If it is a matrix"),
        ("0,1,1,\n1,0,0,\n1,0,0,\n,,,\n", {}, "an empty row and column"),
        (weighted(1, "much"), {"threshold": 0.2}, "from 0 to 1 has no number"),
        (node_link([1, 2], [3], [4, 5]), {}, "node 1 has no x of 2 numbers"),
        (node_link([1, 2], None), {}, "node 1 has no x of 2 numbers"),
        (node_link(7, [1, 2]), {}, "node 0 has no x of 2 numbers"),
        (node_link([1, 2], [3, "4,5"]), {}, "node 1 has '4,5' in its x"),
        (node_link([1, None], [3, None]), {}, "node 0 has null"),
        (
            node_link(1, 1, links=[{"source": 0, "target": 1, "edge_attr": [1, None]}]),
            {},
            "the edge from 0 to 1 has null in its edge_attr",
        ),
        ({"edge_index": [[], []], "node_feat": [[1], [None]]}, {}, "node 1 has null"),
        ({"edge_index": [[0], [2]], "num_nodes": 2}, {}, "an edge ends at 2"),
        ({"edge_index": [[0], [1]], "edge_attr": [1, 2]}, {}, "1 edges.*a row for each"),
        ({"edges": [[0, 2]], "labels": {"0": "a", "1": "b"}}, {}, "ends at '2'"),
        ({"edges": [], "features": {"0": [1], "1": ["?"]}}, {}, r"node '1' has '\?'"),
    ],
)
def test_a_bad_cell_is_refused_with_its_place(tmp_path, content, options, message):
    with pytest.raises(GraphCertError, match=message):
        load(saved(tmp_path, content), **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (edge_table("a b", "b c", "a a"), "line 3: .*that column gave no classes"),
        (edge_table("a", "A", "a").replace("g2", "G1").replace(",A", ",a"), "'g1', 'G1'"),
        ("source,target\n7,1.200\n1200,9\n", "'1.200', '1200'"),
        ([node_link([1], [2]), node_link(None, None)], "no node features: #1"),
        ([node_link(1, 1, y="ill"), node_link(1, 1, y="NA")], "Read 'NA' as a class"),
        (node_link(["red"], ["blue"]), "x is no row of numbers"),
        (node_link(1, 1, labels=["a", "b"]), "Ignored the graph data labels"),
        ({"graphs": [node_link(1, 1)], "labels": [1]}, "ignored labels"),
    ],
)
def test_what_is_in_doubt_is_a_warning(tmp_path, content, message):
    with pytest.warns(GraphCertWarning, match=message):
        load(saved(tmp_path, content))


def test_what_only_resembles_another_format(tmp_path):
    subjects = "subject,group,iq,age,e1,e2,e3\ns1,0,1,30,1,0,1\ns2,1,1,40,1,0,1\n"
    data = load(saved(tmp_path, subjects), format="triangles", order="upper", label_column="group")
    assert [(graph.num_nodes, graph.y) for graph in data] == [(3, 0), (3, 1)]
    bonds = "molecule,atom1,atom2\nCCO,0,1\nCCO,1,2\nCCN,0,1\n"
    assert [graph.num_edges for graph in load(saved(tmp_path, bonds))] == [2, 1]
    [graph] = load(saved(tmp_path, node_link(1, 1, edge_index=[[0], [1]], target=7)))
    assert (graph.directed, graph.y) == (False, 7)


def test_a_networkx_node_without_features_is_named():
    graph = nx.Graph([("a", "b")])
    graph.nodes["a"]["x"] = [1, 2]
    with pytest.raises(GraphCertError, match="Node 'b' has no row of features"):
        Graph.from_networkx(graph)


def test_slips_in_a_tu_set(tmp_path):
    folder = write_tu(tmp_path, [random_graph(4, 0.9, seed=i, y=i) for i in range(3)])
    write(folder / "TOY_graph_labels.txt", "0\nl\n2\n")
    with pytest.raises(GraphCertError, match="line 2: 'l' stands among the numbers"):
        load(folder)
    write(folder / "TOY_graph_labels.txt", "0\n1\n2\n")
    write(folder / "TOY_graph_attributes.txt", "0.5\n1.5x\n2\n")
    with pytest.raises(GraphCertError, match=r"attributes\.txt, line 2: '1.5x'"):
        load(folder)
    write(folder / "TOY_graph_indicator.txt", "1\n1\n2\n2\n2\n")
    write(folder / "TOY_A.txt", "1, 2\n1, 2\n2, 3\n")
    with pytest.raises(GraphCertError, match=r"line 3: .*two different graphs.*start again"):
        load(folder)
