import numpy as np
import pandas as pd
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from tests.readers.writers import write


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: load(write(tmp_path / "g.txt", text), **options)


def pairs(graph):
    return {frozenset(pair) for pair in graph.node_ids[graph.edges].tolist()}


def expected(*edges):
    return set(map(frozenset, edges))


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 30\n",
        "1 2\n2 1\n2 30\n1 2\n",
        "1\t2\n2 30  # the last\n",
        "#1 9\n1 2\n2 30\n",
        "1 2 {}\n2 30 {'weight': 2, 'colour': 'light blue'}\n",
        "1.000000000000000000e+00 2.000000000000000000e+00\n2 3.000000000000000000e+01\n",
        "left,right\n1,2\n2,30\n",
        ",from,to\n0,1,2\n1,2,30\n",
        '"from" "to"\n"1" 1 2\n"2" 2 30\n',
        "weight,Target,Source\n5,2,1\n7,30,2\n",
        "# weight,from,to\n5,1,2\n7,2,30\n",
        "source,target\n1,2\nsource,target\n2,30\n",
        "source,target,w\n1,2,4\n2,30,5\nTotal,,9\n",
        "Exported on Monday\n1 2\n2 30\n",
    ],
)
def test_ways_to_write_two_edges(read, text):
    (graph,) = read(text)
    assert (pairs(graph), graph.num_nodes) == (expected((1, 2), (2, 30)), 3)


@pytest.mark.parametrize(
    "edges",
    [
        [("a", "b"), ("c", "d")],
        [("node1", "node2"), ("node3", "node4")],
        [("start", "end"), ("end", "middle")],
        [("007", "7"), ("7", "08")],
        [("NA", "ZA"), ("ZA", "None")],
        [("u", "v"), ("v", "w")],
    ],
)
def test_a_first_edge_is_not_taken_for_a_header_and_names_keep_their_spelling(read, edges):
    assert pairs(read("".join(f"{u},{v}\n" for u, v in edges))[0]) == expected(*edges)


@pytest.mark.parametrize(
    ("text", "cause", "option", "edges"),
    [
        ("ann,bob\ncyd,dee\n", "line 1.*--header", {"header": False}, 2),
        ("boss,worker\ncyd,dee\n", "line 1.*--header", {"header": True}, 1),
        ("Network 1\n1 2\n2 3\n", "line 1.*--header", {"header": True}, 2),
        ("subject,verb,object\n1,5,2\n", "--columns", {"columns": {"source": 1, "target": 3}}, 1),
        ("0 1 2\n3 0 4\n5 6 0\n", "matrix or an edge list", {"format": "edges"}, 3),
        ("a likes b\nb likes c\n", "--columns", {"columns": {"source": 1, "target": 3}}, 2),
        ("p,q,r\n1,2,3\n4,5,6\n", "--columns", {"columns": {"source": "p", "target": "R"}}, 2),
        ("1 2 3 4\n2 3\n3 4\n", "line 1.*--columns", {"columns": {"source": 1, "target": 2}}, 3),
        ("3\n0 1\n1 2\n0 2\n", "--format edges", {"format": "edges"}, 3),
        ("id,u,v\n0,1,2\n0,2,3\n1,1,4\n", "tells graphs apart", {"columns": {"graph": "id"}}, 2),
        ("id,u,v\n0,1,2\n0,2,3\n1,1,4\n", "one graph", {"columns": {"source": 2, "target": 3}}, 3),
        ("4 3\n1 2\n2 3\n3 4\n", "line 1.*count the nodes", {"header": True}, 3),
        ("Source,Target,Type\na,b,Directed\nb,a,directed\n", "line 2", {"directed": True}, 2),
        ("u,v\na,b\nb,c\n", "line 1.*--header", {"header": True}, 2),
        ("b,a,3\n3,1,1\na,1,2\n", "matrix or an edge list", {"format": "edges"}, 3),
        ("x,1\n1,2\n2,3\n", "line 1.*--no-header", {"header": False}, 3),
        ("1 2\n2 3\n3 4\nThe end\n", "line 4.*--format edges", {"format": "edges"}, 4),
        ("1 0\n0 1\n", "matrix or an edge list", {"format": "edges"}, 1),
        ("0 1 1\n1 0 1\n1 1 1\n", "matrix or an edge list", {"format": "edges"}, 1),
        ("a 1 5 7\nb 2 1 3\nc 1 2 9\n", "matrix or an edge list", {"format": "edges"}, 3),
        ("target,source\nsource,a\na,target\n", "names two nodes", {"header": False}, 3),
        ("a b 1\na c 0\na d 0\nb c 1\nb d 0\nc d 1\n", "every pair", {"threshold": 0}, 3),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(read, text, cause, option, edges):
    with pytest.raises(GraphCertError, match=cause):
        read(text)
    assert read(text, **option)[0].num_edges == edges


def test_a_comma_that_may_mark_thousands(read):
    text = "1\t2\t1,500\n2\t3\t2,250\n"
    with pytest.raises(GraphCertError, match=r"line 1.*--decimal"):
        read(text, threshold=2)
    assert [read(text, threshold=2, decimal=mark)[0].num_edges for mark in ",."] == [1, 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n2 3\n4\n", r"g\.txt, line 3"),
        ("1,2\n2,3\nNA,3\n", "line 3"),
        ("source,target\nLee, Ann,Bob\n", "line 2.*quotes"),
        ('source,target\na,b\n"c,d\ne,f\n', "line 3.*quotes"),
        ("source,target\n", "no edges"),
        ("source,target\nsource,a\nsource,target\na,target\n", "line 3: this row repeats"),
        ("0 1 0 1 0\n1 0 1 0 1\n0 1 0 1 0\n", "not square"),
        ("0 1 0\n1 0 1\n", "not square"),
        ("p edge 2 1\ne 1 2\n", "DIMACS"),
        ("", "empty"),
        ('""', "no rows"),
    ],
)
def test_broken_tables(read, text, cause):
    with pytest.raises(GraphCertError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Bob,cy\ncy,BOB\n", "look alike"),
        ("1 2 0\n2 3 1\n", "weight 0"),
    ],
)
def test_doubts_are_warnings(read, text, warning):
    with pytest.warns(GraphCertWarning, match=warning):
        assert any(warning in line for line in read(text).notes)


def test_what_is_merged_or_ignored_is_reported(read):
    data = read("1 2 5\n2 1 5\n2 2 1\n2 3 4\n")
    assert data[0].edges.tolist() == [[0, 1], [1, 1], [1, 2]]
    for words in ("Merged 4 edge rows into 3", "1 self loop", "Ignored the edge weights"):
        assert any(words in line for line in data.notes)
    assert read("1 2\n2 1\n2 3\n", directed=True)[0].num_edges == 3


@pytest.mark.parametrize(
    "option", [{"threshold": 1}, {"hydrogens": True}, {"columns": {"node": 1}}]
)
def test_an_option_that_does_not_apply_is_refused(read, option):
    with pytest.raises(GraphCertError, match="Leave it out"):
        read("1 2\n", **option)


def test_a_graph_column_with_labels(read):
    data = read("graph,u,v,class\nb,1,2,toxic\na,1,2,safe\nb,2,3,toxic\n")
    assert [(g.name, g.y, g.num_edges) for g in data] == [("b", "toxic", 2), ("a", "safe", 1)]
    with pytest.raises(GraphCertError, match=r"line 3.*another label"):
        read("graph,u,v,k\nb,1,2,0\nb,2,3,1\n", label_column="k")


def test_labels_by_position_meet_numbered_graphs_in_order(read):
    data = read("graph,u,v\n1,1,2\n0,1,2\n0,2,3\n", labels=["two", "one"])
    assert [(graph.y, graph.num_edges) for graph in data] == [("two", 2), ("one", 1)]


def test_a_node_table_adds_isolated_nodes_and_goes_by_id(read, tmp_path):
    table = write(tmp_path / "n.csv", "Id,Label,Team\nc,C,red\nz,N,red\na,C,blue\nb,O,\n")
    (graph,) = read("a b\nb c\n", nodes=table)
    assert pairs(graph) == expected("ab", "bc")
    teams = dict(zip(graph.node_ids, graph.nodes["team"], strict=True))
    assert teams == {"a": "blue", "b": None, "c": "red", "z": "red"}
    assert graph.node_labels.tolist() == ["C", "N", "C", "O"]
    with pytest.raises(GraphCertError, match="no row for the nodes 'q'"):
        read("a b\nb q\n", nodes=table)


def test_nodes_numbered_through_all_graphs_stay_in_their_own(read):
    nodes = pd.DataFrame({"id": [1, 2, 3, 4], "label": list("CNOS")})
    data = read("graph_id,source,target\n0,1,2\n1,3,4\n", nodes=nodes)
    assert [graph.node_labels.tolist() for graph in data] == [["C", "N"], ["O", "S"]]


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("names", [None, list("abc"), [10, 20, 30]])
def test_matrices_as_pandas_writes_them(read, index, names):
    frame = pd.DataFrame(np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]]), names, names)
    unclear = names == [10, 20, 30] and not index
    (graph,) = read(frame.to_csv(index=index), header=unclear or None)
    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert graph.node_ids.tolist() == (names or [0, 1, 2])


def test_a_column_of_classes_is_not_taken_for_a_missing_end(read):
    with pytest.raises(GraphCertError, match="unclear which of the columns"):
        read("graph_id,target,weight,label\n1,Bob,0.9,a\n2,Cy,0.2,b\n")
