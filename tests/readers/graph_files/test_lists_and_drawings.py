"""Adjacency lists, SIF, Pajek, DOT and plain JSON."""

import json
import warnings

import networkx as nx
import pytest

from graphcert import GraphCertError, GraphCertWarning, Noise, Smoothed, load
from graphcert._graphs.derived.marks import Derived
from tests.readers.test_saving import LAYOUTS
from tests.readers.writers import write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")


@pytest.fixture
def read(tmp_path):
    return lambda suffix, text, **options: load(write(tmp_path / f"g.{suffix}", text), **options)


def named_edges(graph):
    ids = graph.node_ids.tolist()
    return {(ids[u], ids[v]) for u, v in graph.edges.tolist()}


LISTS = {
    "numbers.adjlist": [(1, 2, 3), (2, 3, 4, 5), (3,), (4, 5), (5,), (6,), (7,)],
    "names.adjlist": [
        ("Ann Lee", "Bo", "Cy"),
        ("Bo", "Cy", "Di", "Ed"),
        ("Di", "Ed"),
        ("Flo",),
        ("Gus",),
    ],
    "genes.sif": [
        ("sp|A", "pp", "B 1", "C"),
        ("B 1", "pd", "C", "D", "E"),
        ("D", "pp", "E"),
        ("F",),
        ("G",),
    ],
    "club.net": [
        ("*Vertices", 7),
        (1, "Ann Lee"),
        ("*Edgeslist",),
        (1, 2, 3),
        (2, 3, 4, 5),
        ("*EDGES",),
        (4, 5, 0.5),
    ],
}


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("way", LAYOUTS)
def test_however_they_are_saved(read, name, way):
    text = LAYOUTS[way](LISTS[name])
    options = {}
    if "title" in way and name in ("names.adjlist", "genes.sif"):
        with pytest.raises(GraphCertError, match="may be a header, a title or an edge"):
            read(name, text)
        options = {"header": True}
    [graph] = read(name, text, **options)
    assert graph.num_nodes == 7
    assert graph.edges.tolist() == [[0, 1], [0, 2], [1, 2], [1, 3], [1, 4], [3, 4]]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("adjlist", "1: 2, 3\n2: 3\n"),
        ("adjlist", "1: 2 3\n2: 3\n"),
        ("adjlist", "#script.py\n# GMT\n1 2 3 # first\n2 3\n"),
        ("adjlist", "node,neighbour1,neighbour2\na,b,c\nb,c,\n"),
        ("adjlist", "a -> b c\nb -> c\n"),
        ("dot", "graph { 0 [name=a]; -1 -- 0 -- 2 [src=x]; 2--  -1 }"),
        ("json", '{"edges": [[0, 1], [1, 2], [2, 0]], "num_nodes": 3}'),
        ("sif", "source\tinteraction\ttarget\na\tpp\tb\nb\tpp\tc\nc\tpp\ta\n"),
        ("txt", "% by hand\n*vertices 3\n*arcs\n*edges\n1 2\n2\t3 1 c Red\n3 1 c Blue\n"),
        ("txt", '/* by hand */\nGraph G\n{\ngraph [rankdir=LR]\na -- b -- c:n -- "a"\n}'),
        ("json", '{"EDGES": [[5, 7], [7, 9, {"weight": 1}], ["9", 5]]}'),
    ],
)
def test_a_triangle(read, suffix, text):
    [graph] = read(suffix, text)
    assert (graph.num_nodes, graph.num_edges, graph.directed) == (3, 3, False)


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        ("sif", "a pp b\nb c\n", "line 2: a row is a node alone"),
        ("adjlist", "1 2\n2 {}\n3 {'weight': 2}\n", "line 2: .*data of edges"),
        ("adjlist", "1 2 3\n2 NA 4\n", "line 2: the node 'NA'"),
        ("sif", "a pp b\nb pp c 0.9\n", "line 2: '0.9' is a weight"),
        ("adjlist", "(0, 0) (0, 1)\n(0, 1)\n", "part of a name"),
        ("json", '{"a": [["b", 1]], "b": [["a", 1]]}', "not node-link"),
        ("json", '{"edges": [], "features": [[1]], "x": [[2]]}', "x under two names"),
        ("net", "*Network a\n*Vertices 9000000\n" * 2, "limit"),
        ("dot", "graph {" + "{" * 15 + "a" + "}" * 15 + "}", "limit of 8 levels"),
        ("net", "1 2\n2 3\n", "no line .Vertices"),
        ("net", "*Vertices 2\n\n*Edges\n1 2\n2 3\n", "line 5: vertices are numbered from 1 to 2"),
        ("net", "*Vertices 2\n*Edges\n1 2 O.5\n", "line 3: 'O.5' is not a number"),
        ("net", "*Vertices 3\n*Arcs\n1 2\n*Edges\n2 3\n", "both arcs and edges"),
        ("net", "*Vertices 3\n*Matrix\n0 1\n1 0\n", "line 2: 3 rows of 3"),
        ("net", f"*Vertices {10**12}\n", "limit"),
        ("dot", "graph { a -- b }\ngraph { c -- }", "line 2: .*is not read as DOT"),
        ("dot", "My graph\ngraph { a -- b }", "line 1: .*a title needs"),
        ("dot", "graph " + "{" * 40 + "a" + "}" * 40, "limit"),
        ("dot", "graph {" + "a -- b " * 200_000 + "}", "limit"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(read, suffix, text, cause):
    with pytest.raises(GraphCertError, match=cause):
        read(suffix, text)


@pytest.mark.parametrize(
    ("text", "nodes", "edges"),
    [
        ('*Vertices 3\n1 "Li"\n2 "Li"\n3 "Bo"\n*Edges\n1 3\n2 3\n', 3, {(0, 2), (1, 2)}),
        ("*Vertices 3\n1 a\n2 b\n3 c\n*Arcslist\n1 2 3\n", 3, {(0, 1), (0, 2)}),
    ],
    ids=["namesakes", "lists"],
)
def test_pajek_files_that_networkx_misreads(read, text, nodes, edges):
    [graph], theirs = read("net", text), nx.parse_pajek(text)
    assert (graph.num_nodes, set(map(tuple, graph.edges.tolist()))) == (nodes, edges)
    assert (len(theirs), theirs.number_of_edges()) != (nodes, len(edges))


def test_pajek_as_pajek_writes_it(read):
    head = '*Network club\n*Vertices 3\n1 "a" 0.1 0.2 0.5\n2 "b" 0.3 0.2 0.5\n3 "c" 0 0 0\n'
    edges = f"{head}*Arcs\n*Edges\n1 2 0.9\n2 3 0.1\n"
    assert nx.parse_pajek(edges).is_directed()
    [graph] = read("paj", f"{edges}*Partition side\n*Vertices 3\n1\n1\n2\n", threshold=0.5)
    assert (graph.name, graph.directed, named_edges(graph)) == ("club", False, {("a", "b")})
    assert {key: values.tolist() for key, values in graph.node_attrs.items()} == {"side": [1, 1, 2]}
    [twice] = read("paj", "*Vertices 1\n" + "*Vector\n*Vertices 1\n7\n" * 2)
    assert list(twice.node_attrs) == ["vector", "vector_1"]
    with pytest.raises(GraphCertError, match="needs a weight on every edge"):
        read("net", f"{edges}1 3 NA\n", threshold=0.5)
    [mixed] = read("net", f"{head}*Arcs\n1 2\n*Edges\n2 3\n", directed=True)
    assert named_edges(mixed) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert read("net", f"{head}*Matrix\n0 1 0\n1 0 1\n0 1 0\n{edges}").classes == {}
    with pytest.warns(GraphCertWarning, match=r"line 10: ignored the section \*cluster"):
        read("paj", f"{edges}*Cluster some\n1\n")


def test_dot_defaults_subgraphs_and_attributes(read):
    [graph] = read(
        "dot",
        r"""digraph "flow" { label="A caption"; y=1
        node [label=C]; edge [weight=2]
        a [pos="1,2", mass=1.5]; "say \"b\"" [label=N]
        subgraph cluster_0 { node [label=O]; c -> d [weight=0.1] }
        a:port -> {"say \"b\"" c} -> e  // The default is C again.
        }""",
        threshold=1,
    )
    b = 'say "b"'
    assert named_edges(graph) == {("a", b), ("a", "c"), (b, "e"), ("c", "e")}
    assert graph.node_labels.tolist() == list("COOCN")
    assert (graph.name, graph.y, list(graph.node_attrs)) == ("flow", 1, ["mass"])


@pytest.mark.parametrize("options", [{}, {"nodes": {"id": list("cba")}}], ids=str)
@pytest.mark.parametrize(
    ("before", "edge", "after"),
    [
        ("a [label=C]; c [label=O];", "a -- c;", "b [label=N]"),
        ("", "c -- b;", "node [label=X]; a; b; c"),
        ("", "b -- a;", "a [p=1]; b [q=2]; c"),
        ("a; b; c;", "{a [color=red]} -- b", ""),
        ("a; b;", "a -- c", ""),
    ],
)
def test_no_edge_in_dot_changes_the_nodes_unmarked(read, before, edge, after, options):
    warnings.simplefilter("ignore")
    with_it, without = (
        read("dot", f"graph {{{before}{e}{after}}}", **options)[0] for e in (edge, "")
    )
    same = with_it.replace(edges=[]) == without and with_it.nodes.keys() == without.nodes.keys()
    assert same or (not options and Derived.NODES in with_it._origin.derived)


def test_dot_in_the_order_of_graphviz(read):
    [graph] = read("dot", "graph { a [label=C]; c [label=O]; a -- c; b [label=N]; b -- c }")
    assert graph.node_labels.tolist() == list("CNO")


def test_whether_a_row_is_a_comment_does_not_depend_on_other_edges(read):
    text = "a\n#x b c\nb a\n"
    with pytest.raises(GraphCertError, match="line 2: '#x b c' may be a comment"):
        read("adjlist", text)
    assert [read("adjlist", text, comments=c)[0].num_edges for c in (False, True)] == [3, 1]


def test_degrees_that_json_spells_as_text_anchor_a_certificate(read):
    club = nx.karate_club_graph()
    degrees = {node: str(degree) for node, degree in club.degree}
    data = read("json", json.dumps({"edges": list(club.edges), "features": degrees}))
    smoothed = Smoothed(lambda samples: [0] * len(samples), Noise.uniform(delete=0.5))
    with pytest.warns(GraphCertWarning):
        assert smoothed.certify(data, samples=64).anchored


def test_rows_of_the_hub_may_declare_what_pyg_cannot(read):
    row = {"edge_index": [[0, 1], [1, 0]], "num_nodes": 3, "directed": True, "anchored": True}
    [graph] = read("jsonl", json.dumps(row))
    assert (graph.directed, graph.anchored, graph.num_edges) == (True, True, 2)


def test_edge_lists_by_name_meet_their_table_of_classes(read, tmp_path):
    labels = write(tmp_path / "target.csv", "id,target\n1,7\n0,5\n")
    data = read("json", json.dumps({"0": [[0, 1], [1, 2]], "1": [[4, 9]]}), labels=labels)
    assert [(g.y, g.node_ids.tolist()) for g in data] == [(5, [0, 1, 2]), (7, [4, 9])]


def test_a_matrix_of_two_modes(read):
    data = read("net", "*Vertices 5 2\n*Matrix\n1 0 3\n0 1 0\n")
    assert (data[0].directed, data[0].edges.tolist()) == (False, [[0, 2], [0, 4], [1, 3]])
    assert any("both modes" in note for note in data.notes)
    # The two modes' rows and columns have no diagonal to leave out.
    (strong,) = read("net", "*Vertices 4 2\n*Matrix\n3 1\n0 2\n", threshold=1)
    assert strong.edges.tolist() == [[0, 2], [1, 3]]
    with pytest.raises(GraphCertError, match="2 rows of 3 numbers"):
        read("net", "*Vertices 5 2\n*Matrix\n1 0\n0 1\n")
    with pytest.raises(GraphCertError, match="of one mode"):
        read("net", "*Vertices 2 5\n*Edges\n1 2\n")


@pytest.mark.parametrize(
    "arcs",
    [
        "*Arcs\n1: 1 2 1\n2: 3 2 1\n",
        "*Arcs\r\n 1:\t1\t2\r\n12:\t3\t2\r\n",
        '*Arcs :1 "likes"\n1 2\n2: 3 2\n',
        '*Arcs :1 "likes"\n1 2\n*Arcslist :2 "knows"\n3 2\n',
    ],
)
def test_pajeks_relations_are_merged_with_a_note(read, arcs):
    data = read("net", f"*Vertices 3\n{arcs}")
    assert data[0].edges.tolist() == [[0, 1], [2, 1]]
    assert "Merged the edges of 2 relations." in data.notes


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("subgraph s {b c} a -> subgraph s {}", "ab ac"),
        ('subgraph s {b} subgraph "s" {c} -> a', "ba ca"),
        ("subgraph s {b -> c {d}} a -> subgraph s {}", "ab ac ad bc"),
        ("a -> subgraph s {b} subgraph s {c}", "ab"),
        ("subgraph t {subgraph s {b}} a -> subgraph s {c}", "ac"),
        ("subgraph {b} a -> subgraph {c}", "ac"),
    ],
)
def test_a_subgraph_that_is_named_again_has_its_nodes(read, text, edges):
    """The edges are those that Graphviz finds."""
    (graph,) = read("dot", f"digraph {{{text}}}")
    found = {graph.node_ids[u] + graph.node_ids[v] for u, v in graph.edges}
    assert found == set(edges.split())


def test_a_subgraph_that_is_named_again_has_its_defaults(read):
    (graph,) = read("dot", "graph {subgraph s {node [k=1] a} node [k=2] b subgraph s {c}}")
    assert graph.nodes["k"].tolist() == [1, 2, 1]
