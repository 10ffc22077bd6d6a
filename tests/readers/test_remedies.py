"""What a reader's refusal suggests must work, as the message spells it."""

import json
import pickle

import numpy as np
import pytest

from graphcert import GraphCertError, load
from tests.readers.remedies import change, give, refused, remedied
from tests.readers.remedies_for_nodes import NODE_DATA
from tests.readers.writers import cell_array, write

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
ARC = np.array([[0, 1, 0], [0, 0, 0], [0, 0, 0]])
ENDS = "--columns source=1,target=2"
TWO = {"d/a.edges": "1 2\n", "d/b.edges": "1 3\n"}
GRAPHS = "graph,source,target,{}\ng,1,2,{}\ng,2,3,{}\nh,1,2,{}\nh,1,3,{}\n".format
UNTABLED = {"d/a.g6": "A_\n", "d/b.g6": "A_\n"}
JSON = '{{"edges": [[0, 1]], "y": {}}}'.format
GML = "graph [ directed {} node [ id 0 ] node [ id 1 ] edge [ source 1 target 0 ] ]".format
WEIGHTED = (
    "graph [ node [ id 0 ] node [ id 1 ] edge [ source 0 target 1 r 2 ]"
    " node [ id 2 ] edge [ source 1 target 2 r 0 ] ]"
)
INDEX, WEIGHTS = {"edge_index": [[0, 1, 2], [1, 2, 0]]}, {"edge_weight": [2, 0, 0]}
UNNAMED = '{{"nodes": [{{"{0}": 1}}, {{"{0}": 0}}, {{"{0}": 2}}], "links": [[0, 2]]}}'.format
TU = {"d/T_A.txt": "1,2\n2,1\n3,4\n4,3\n", "d/T_graph_indicator.txt": "1\n1\n2\n2\n"}
OGB = {"d/raw/num-node-list.csv.gz": "2\n", "d/raw/num-edge-list.csv.gz": "0\n"}
OGB |= {"d/raw/edge.csv.gz": "", "d/raw/node-feat.csv.gz": "5,0,0,0,0,0,0,0,0\n" * 2}

EDGE_TABLES = [
    *refused("Name two different columns", {"g.csv": "p,q,r\n1,2,x\n"},
        give(ENDS, edges="1-2"), columns={"source": 1}),
    *refused("an edge needs two nodes", {"g.txt": "a:b\nb:c\n"},
        give("--separator", ":", edges="b-c"), header=True),
    *refused("unclear which of the columns", {"g.csv": "name,friend\nann,bob\nbob,cy\nbob,di\n"},
        give(ENDS, edges="ann-bob bob-cy bob-di"),
        give("--format", "adjlist", also={"header": True}, edges="ann-bob bob-cy bob-di"),
        header=True),
    *refused("is not two nodes and numbers", {"g.txt": "Bo Cy\nCy Bo\nAnn Lee Bo\n"},
        change("need quotes", {"g.txt": 'Bo Cy\nCy Bo\n"Ann Lee" Bo\n'}, edges="Ann Lee-Bo Bo-Cy"),
        change("or commas", {"g.txt": "Bo,Cy\nCy,Bo\nAnn Lee,Bo\n"}, edges="Ann Lee-Bo Bo-Cy")),
    *refused("the nodes 0 and 1 alone", {"g.txt": "0 1 5\n1 0 5\n"},
        give("--format edges", edges="0-1"),
        change("make it square", {"g.txt": "0 1 5\n1 0 5\n5 5 0\n"}, edges="0-1 0-2 1-2")),
    *refused("an odd name for a node", {"g.txt": "1.1 1.2\n1.2 2.1\n2.1 2.2\n"},
        give("--format edges", edges="1.1-1.2 1.2-2.1 2.1-2.2")),
    *refused("count the nodes and edges", {"g.txt": "4 3\n1 2\n2 3\n3 1\n"},
        give("--no-header", edges="1-2 1-3 2-3 3-4")),
    *refused("is marked Directed", {"g.csv": "Source,Target,Type\nb,a,Directed\n"},
        give("--undirected", edges="a-b")),
    *refused("may be a comment", {"g.txt": "1 2\n2 3\n#a 4\n4 5\n"},
        give("--comments", edges="1-2 2-3 4-5"),
        give("--no-comments", edges="#a-4 1-2 2-3 4-5")),
    *refused("'//3' may start a comment", {"g.txt": "1 2\n2 3\n//3 4\n4 5\n"},
        change("Delete the comment", {"g.txt": "1 2\n2 3\n4 5\n"}, edges="1-2 2-3 4-5"),
        give("--no-comments", edges="//3-4 1-2 2-3 4-5")),
    *refused("'#4' may start a comment", {"g.txt": "1 2\n2 3\n3 #4\n"},
        give("--no-comments", edges="#4-3 1-2 2-3")),
    *refused("may be a comment", {"g.csv": "a,b\n# c,a\nb,a\n"},
        give("--comments", edges="a-b"),
        give("--no-comments", edges="# c-a a-b")),
    *refused("and the header 2", {"g.csv": "source,target\nLee, Ann,Bob\n"},
        change("Put quotes", {"g.csv": 'source,target\n"Lee, Ann",Bob\n'}, edges="Bob-Lee, Ann"),
        change("missing heading", {"g.csv": "source,target,by\nLee, Ann,Bob\n"}, edges="Ann-Lee")),
    *refused("this row is malformed", {"g.csv": 'source:target\n"a":b,c\n'},
        give("--separator", ":", edges="a-b,c")),
    *refused("repeats the header", {"g.csv": "source,target\nsource,a\nsource,target\na,target\n"},
        change("rename the columns", {"g.csv": "from,to\nsource,a\nsource,target\na,target\n"},
            edges="a-source a-target source-target")),
    *refused("has thousands marks", {"g.csv": "from;to;weight\na;b;1,200.5\nb;c;900.5\n"},
        give("--decimal", ".", edges="a-b"), threshold=1000),
    *refused("the point in '1.500'", {"g.csv": "from;to;weight\na;b;1.500\nb;c;2.250\n"},
        give("--decimal ,", edges="a-b b-c"),
        give("--decimal .", edges="b-c"), threshold=2),
    *refused("lacks some or all", {"g.csv": "from,to,r,p\na,b,2,0\nb,c,0,2\n"},
        give("--columns weight=NAME", "r", edges="a-b"),
        change("Leave it out", also={"threshold": None}, edges="a-b b-c"), threshold=1),
    *refused("If the column describes edges", {"g.csv": GRAPHS("label", *"abcc")},
        change("rename it", {"g.csv": GRAPHS("kind", *"abcc")}, y=[None, None]),
        give("--labels", "y.csv", {"y.csv": "graph,y\nh,0\ng,1\n"}, y=[1, 0])),
    *refused("A graph is in one split", {"g.csv": GRAPHS("split", "train", "test", "test", "test")},
        change("delete it", {"g.csv": GRAPHS(*[""] * 5)}, sizes=[3, 3], splits={})),
    *refused("had another label", {"g.csv": GRAPHS("p,q", "1,5", "1,6", "2,7", "2,7")},
        change("name the targets one by one", also={"targets": ["p"]}, y=[1, 2]), targets="*"),
]  # fmt: skip

MATRICES = [
    *refused("not square", {"g.txt": "1 2 7 8 9\n2 3 7 8 9\n"},
        give("--format edges", edges="1-2 2-3")),
    *refused("If each row is a triangle", {"g.txt": "1 0 0 0 0 1\n0 0 1 0 0 0\n"},
        give("--format triangles", also={"order": "upper"}, edges="0-1 2-3 | 0-3"),
        give("--order", "lower", also={"format": "triangles"}, edges="0-1 2-3 | 1-2")),
    *refused("a matrix or an edge list", {"g.txt": "0 1 2\n3 0 4\n5 0 0\n"},
        give("--format matrix", edges="0>1 0>2 1>0 1>2 2>0")),
    *refused("an empty row and column", {"g.csv": "0,1,1,\n1,0,0,\n1,0,0,\n,,,\n"},
        change("write NaN", {"g.csv": "0,1,1,NaN\n1,0,0,NaN\n1,0,0,NaN\nNaN,NaN,NaN,NaN\n"},
            sizes=[4], edges="0-1 0-2"),
        change("delete the row", {"g.csv": "0,1,1,\n1,0,0,\n1,0,0,\n"}, sizes=[3],
            edges="0-1 0-2")),
    *refused("negative weights", {"g.npy": PATH - 0.5},
        give("--threshold", 0, edges="0-1 1-2")),
    *refused("has 5 values", {"g.csv": "7,1,1,0,0\n8,0,0,0,1\n"},
        change("Remove the other columns", {"g.csv": "1,0,0\n0,0,1\n"}, edges="0-1 | 1-2"),
        change("head them id and label", {"g.csv": "id,label,a,b,c\n7,1,1,0,0\n8,0,0,0,1\n"},
            edges="0-1 | 1-2", y=[1, 0]), format="triangles", order="upper"),
    *refused("For an array of edges", {"g.npy": [[0, 1], [1, 2], [2, 3]]},
        change("name it edges in a .npz file", {"g.npz": {"edges": [[0, 1], [1, 2], [2, 3]]}},
            {"source": "g.npz"}, edges="0-1 1-2 2-3")),
    *refused("must hold one stack", {"g.npz": {"rest": [PATH] * 2, "task": [ARC] * 2}},
        give("--columns matrix=NAME", "task", edges="0>1 | 0>1")),
    *refused("must hold one stack", {"g.mat": {"p": cell_array([PATH]), "q": cell_array([ARC])}},
        give("--columns matrix=NAME", "q", edges="0>1")),
    *refused("3 values in 'y' for 2 graphs", {"g.npz": {"adj": [PATH] * 2, "y": [0, 1, 2]}},
        give("--labels", "y.npy", {"y.npy": [5, 6]}, y=[5, 6])),
    *refused("no field am or al", {"g.mat": {"G": np.array([(PATH,)] * 2, [("links", "O")])}},
        change("matrix in am", {"g.mat": {"G": np.array([(PATH,)] * 2, [("am", "O")])}},
            sizes=[3, 3]), columns={"matrix": "G"}),
    *refused("al and am differ", {"g.mat": {"G": {"am": PATH, "al": cell_array([[2], [1], []])}}},
        give("--threshold 0", edges="0-1 1-2"),
        change("Remove one", {"g.mat": {"G": {"al": cell_array([[2], [1], []])}}}, edges="0-1")),
]  # fmt: skip

GRAPH_FILES = [
    *refused("If this is not the GIN format", {"g.txt": "2\n2 0\n0 1 1\n0 1 0\n"},
        give("--format edges", edges="0-1 0-2")),
    *refused('the nodes have no "id"', {"g.json": UNNAMED("name")},
        give("--columns node=name", ids=[1, 0, 2], edges="0-2"),
        change('Give each node an "id"', {"g.json": UNNAMED("id")}, ids=[1, 0, 2], edges="0-2")),
    *refused("needs a weight on every edge", {"g.gml": WEIGHTED},
        give("--columns weight=NAME", "r", edges="0-1"), threshold=1),
    *refused("needs a weight on every edge", {"g.net": "*Vertices 3\n*Edges\n1 2 5\n2 3 NA\n"},
        change("a number after each pair", {"g.net": "*Vertices 3\n*Edges\n1 2 5\n2 3 0\n"},
            edges="1-2"), threshold=1),
    *refused("needs a weight on every edge", {"g.json": json.dumps(INDEX)},
        change("in edge_weight", {"g.json": json.dumps(INDEX | WEIGHTS)}, edges="0>1"),
        threshold=1),
    *refused("needs a weight on every edge", {"g.npz": INDEX},
        change("in edge_weight", {"g.npz": INDEX | WEIGHTS}, edges="0>1"), threshold=1),
    *refused("has no weights for", {"g.g6": "A_\n"},
        change("Leave it out", also={"threshold": None}, edges="0-1"), threshold=1),
    *refused("may be a header, a title or an edge", {"g.adjlist": "Our club\na b c\nb c\n"},
        give("--header", edges="a-b a-c b-c"),
        give("--no-header", edges="Our-club a-b a-c b-c")),
    *refused("has no edges", {"g.adjlist": "a b c;\nb c;\n"},
        give("--separator", "space", edges="a-b a-c; b-c;"), header=False),
    *refused("a row is a node alone", {"g.sif": "Bo pp Cy\nAnn Lee\nCy pp Bo\n"},
        change("need tabs", {"g.sif": "Bo\tpp\tCy\nAnn Lee\nCy\tpp\tBo\n"},
            ids=["Bo", "Cy", "Ann Lee"])),
    *refused("no line *Vertices", {"g.net": "1 2\n2 3\n"},
        give("--format", "edges", edges="1-2 2-3")),
    *refused("starts with *Vertices", {"g.net": "*Edges\n1 2\n"},
        change("Add that line", {"g.net": "*Vertices 2\n*Edges\n1 2\n"}, sizes=[2])),
    *refused("were given before", {"g.net": "*Vertices 2\n*Edges\n1 2\n*Vertices 3\n"},
        change("with *Network", {"g.net": "*Vertices 2\n*Edges\n1 2\n*Network\n*Vertices 3\n"},
            sizes=[2, 3])),
    *refused("both arcs and edges", {"g.net": "*Vertices 3\n*Arcs\n2 1\n*Edges\n2 3\n"},
        give("--directed", edges="2>1 2>3 3>2"),
        give("--undirected", edges="1-2 2-3")),
    *refused("is not read as DOT", {"g.dot": "Our club\ngraph { a -- b }"},
        change("needs // in front", {"g.dot": "// Our club\ngraph { a -- b }"}, edges="a-b")),
    *refused("without a byte-order mark", {"g.csv": "from,to\né,b\n".encode("utf-16-le")},
        give("--encoding", "utf-16-le", edges="b-é")),
]  # fmt: skip

FOLDERS = [
    *refused("mixes directed and undirected graphs", {"d/a.gml": GML(0), "d/b.gml": GML(1)},
        give("--directed", edges="0>1 1>0 | 1>0"),
        give("--undirected", edges="0-1 | 0-1")),
    *refused("has no graph files", {"d/a.ties": "1 2\n", "d/b.ties": "1 3\n"},
        give("--format", "edges", edges="1-2 | 1-3")),
    *refused("has no graph files", {"d/inner.zip": TWO},
        change("Unpack inner archives", TWO, edges="1-2 | 1-3")),
    *refused("several tables of labels",
        TWO | {"d/labels.csv": "file,y\na,0\nb,1\n", "d/classes.csv": "file,y\na,5\nb,6\n"},
        give("--labels", "d/classes.csv", y=[5, 6]),
        give("--labels", "labels.csv", y=[0, 1])),
    *refused("outside the folders of the classes", {"d/ill/a.edges": "1 2\n", "d/b.edges": "1 3\n"},
        change("Move it", {"d/b.edges": None, "d/well/b.edges": "1 3\n"}, y=["ill", "well"]),
        give("--labels", "y.csv", {"y.csv": "file,y\na,0\nb,1\n"}, y=[1, 0])),
    *refused("belongs to the folder", {"d/ill/a.json": JSON(1), "d/well/b.json": JSON(1)},
        give("--labels", "y.csv", {"y.csv": "file,y\na,0\nb,1\n"}, y=[0, 1])),
    *refused("read twice", {f"d/{name}.json": JSON(1) for name in ("train", "test", "full")},
        change("Give that file alone", also={"source": "d/full.json"}, y=[1]),
        change("move it away", {"d/full.json": None}, splits={"train": 1, "test": 1})),
    *refused("several data sets",
        TU | {name.replace("/", "/e/"): text for name, text in TU.items()},
        change("Give one", also={"source": "d/e"}, sizes=[2, 2])),
    *refused("is one file of a data set", TU,
        change("Give its folder", also={"source": "d"}, sizes=[2, 2]),
        change("or archive", {"d.zip": TU}, {"source": "d.zip"}, sizes=[2, 2]), source="d/T_A.txt"),
    *refused("2 columns of labels", TU | {"d/T_graph_labels.txt": "0, 5\n1, 6\n"},
        give("--targets '*'", tasks=["label_0", "label_1"])),
    *refused("start again", TU | {"d/T_A.txt": "1,2\n2,1\n1,2\n2,1\n"},
        change("Number the nodes on", TU, edges="0-1 | 0-1")),
    *refused("whether the nodes are atoms", OGB | {"d/raw/edge-feat.csv.gz": ""},
        change("Add mapping/mol.csv.gz", {"d/mapping/mol.csv.gz": "smiles\nC.C\n"},
            labels=["C", "C"]),
        change("remove edge-feat.csv.gz", {"d/raw/edge-feat.csv.gz": None}, x=[[5] + [0] * 8] * 2)),
]  # fmt: skip

LABELS = [
    *refused("which graph has which label", TWO | {"y.csv": "label\n0\n1\n"},
        change("Add their names", {"y.csv": "name,label\nb,0\na,1\n"}, y=[1, 0]), labels="y.csv"),
    *refused("no column of classes", TWO | {"y.csv": "file,size\na,0.5\nb,1.5\n"},
        give("--label-column", "size", y=[0.5, 1.5]),
        change("Add one", {"y.csv": "file,size,class\na,0.5,p\nb,1.5,q\n"}, y=["p", "q"]),
        labels="y.csv"),
    *refused("no row for the graphs b", TWO | {"y.csv": "file,label\na,1\n"},
        change("with an empty label", {"y.csv": "file,label\na,1\nb,\n"}, y=[1, None]),
        labels="y.csv"),
    *refused("fits several graphs",
        {"d/p/a.edges": "1 2\n", "d/q/a.edges": "1 3\n", "y.csv": "file,label\na,1\n"},
        change("its own name", {"y.csv": "file,label\nq/a,1\np/a,0\n"}, y=[0, 1]), labels="y.csv"),
    *refused("could be the label", TWO | {"y.csv": "file,p,q\na,0,1\nb,1,1\n"},
        give("--targets '*'", tasks=["p", "q"]), labels="y.csv"),
    *refused("and the header", UNTABLED | {"y.csv": "file:class, in full\na:p,q,r\nb:s,t\n"},
        give("--separator", ":", y=["p,q,r", "s,t"]), labels="y.csv"),
    *refused("this row is malformed", UNTABLED | {"y.csv": 'file:label\n"a":p,q\n"b":s,t\n'},
        give("--separator", ":", y=["p,q", "s,t"]), labels="y.csv"),
    *refused("has no target 'size'", TWO,
        give("--labels", "y.csv", {"y.csv": "file,size\na,0.5\nb,2\n"}, y=[0.5, 2]),
        targets="size"),
    *refused("to take for a target", {"g.csv": GRAPHS("remark", *"aabb")},
        give("--targets", "remark", y=["a", "b"]),
        give("--labels", "y.csv", {"y.csv": "graph,size\ng,0.5\nh,2\n"}, y=[0.5, 2]), targets="*"),
    *refused("stands among the numbers of q",
        {"g.csv": GRAPHS("p,q", "1,5", "1,5", "2,6", "2,6") + "i,1,2,3,>10\n"},
        give("--targets", "p", y=[1, 2, 3]), targets="*"),
]  # fmt: skip

MOLECULES = [
    *refused("in another column", {"m.csv": "smiles,formula,y\nyes,CCO,0\nyes,CC,1\n"},
        give("--columns smiles=NAME", "formula", sizes=[3, 2])),
    *refused("seems to hold molecules", {"m.csv": "CCO,CC(=O)O\nCC(=O)O,c1ccccc1\nc1ccccc1,CCO\n"},
        give("--format edges", sizes=[3])),
    *refused("holds reactions", {"m.csv": "smiles,y\nCCO>>CC=O,1\nCO>>C=O,0\n"},
        give("--columns smiles=NAME", "product",
            {"m.csv": "smiles,y,product\nCCO>>CC=O,1,CC=O\nCO>>C=O,0,C=O\n"}, sizes=[3, 2],
        y=[1, 0])),
    *refused("cut at a separator", {"m.csv": "C[C@H](N)[C@H](C)O |&1:1,3|,1\nCC,0\nCCC,1\n"},
        change("Put quotes", {"m.csv": '"C[C@H](N)[C@H](C)O |&1:1,3|",1\nCC,0\nCCC,1\n'},
            sizes=[6, 2, 3], y=[1, 0, 1]), format="smiles"),
]  # fmt: skip

TABLE = EDGE_TABLES + MATRICES + GRAPH_FILES + FOLDERS + LABELS + MOLECULES + NODE_DATA


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
@pytest.mark.parametrize(("cause", "files", "options", "remedy"), TABLE)
def test_the_remedy_works(tmp_path, monkeypatch, cause, files, options, remedy):
    monkeypatch.chdir(tmp_path)
    for facts in remedied(cause, files, options, remedy):
        assert facts == remedy.facts


@pytest.mark.parametrize("separator", [";", "space"])
def test_the_separator_of_the_graphs_does_not_hide_a_fault_in_the_labels(tmp_path, separator):
    edges = write(tmp_path / "g.txt", "1;2\n" if separator == ";" else "1 2\n")
    labels = write(tmp_path / "y.csv", "file name,label\ng,very ill, at times\n")
    with pytest.raises(GraphCertError, match=r"y\.csv, line 2: this row has 3 cells"):
        load(edges, labels=labels, separator=separator)


@pytest.mark.slow
def test_pyg_reads_planetoid_from_the_place_that_is_named(tmp_path, monkeypatch):
    datasets = pytest.importorskip("torch_geometric.datasets")
    monkeypatch.setattr(datasets.Planetoid, "download", lambda _: pytest.fail("It downloads."))
    # PyG takes the 500 nodes after those for training to validate.
    rows = np.eye(2)[np.arange(504) % 2]
    parts = {"": rows[:2], "all": rows[:502], "t": rows[502:]}
    pickled = {part + kind: values for part, values in parts.items() for kind in "xy"}
    raw = tmp_path / "Cora/raw"
    for part, value in (pickled | {"graph": {0: [1], 1: [0, 503], 503: [1]}}).items():
        write(raw / f"ind.cora.{part}", pickle.dumps(value))
    write(raw / "ind.cora.test.index", "502\n503\n")
    with pytest.raises(GraphCertError, match=r"Planetoid\(root, name\)\), with .* root/name/raw"):
        load(raw)
    (graph,) = load(datasets.Planetoid(tmp_path, "Cora"))
    assert (graph.edges.tolist(), graph.node_y.tolist()) == ([[0, 1], [1, 503]], [0, 1] * 252)
    sizes = {name: len(nodes) for name, nodes in graph.node_splits.items()}
    assert sizes == {"train": 2, "valid": 500, "test": 2}
