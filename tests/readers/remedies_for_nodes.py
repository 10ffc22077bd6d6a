"""Refusals of node data, and what they suggest. test_remedies.py tries each."""

import numpy as np

from tests.readers.remedies import change, give, refused

NAMED = {"g.csv": "from,to\na,b\nb,c\n"}
NUMBERED = {"g.csv": "from,to\n0,1\n1,2\n"}
PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
INDEX = [[0, 0, 2], [1, 2, 1]]
X = [[0.5, 1], [1.5, 2], [2.5, 3]]
BY_ID = "id,p,q\n{},0.5,1\n{},1.5,2\n{},2.5,3\n".format
LISTS = 'id,words\na,"{}"\nb,"{}"\nc,"{}"\n'.format
HEADED_ID = "a table whose first column is headed id"
CITES = {"d/p.cites": "1\t2\n"}
CONTENT = {"d/p.content": "1\t0\t1\ta\n2\t1\t0\tb\n"}
OGB = {"d/raw/num-node-list.csv.gz": "2\n", "d/raw/num-edge-list.csv.gz": "1\n"}
OGB |= {"d/raw/edge.csv.gz": "0,1\n", "d/raw/node-label.csv.gz": "0\n1\n"}
SHUFFLED = {"g.gml": "graph [ node [ id 1 ] node [ id 0 ] node [ id 2 ] ]"}
AS_TABLE = {"features": "x.csv"}

NODE_TABLES = [
    *refused("needs a header", NAMED | {"n.csv": "a,1,2\nb,3,4\nc,5,6\n"},
        change("Add one", {"n.csv": "id,label,q\na,1,2\nb,3,4\nc,5,6\n"}, labels=[1, 3, 5]),
        nodes="n.csv"),
    *refused("may be the header", NAMED | {"n.csv": "who\nann\na\nb\nc\n"},
        change("Head the column of nodes `id`", {"n.csv": "id\nann\na\nb\nc\n"}, sizes=[4]),
        nodes="n.csv"),
    *refused("may be a comment", NAMED | {"n.csv": 'id\na\n"# d"\nb\nc\n'},
        give("--comments", ids=[*"abc"]),
        give("--no-comments", ids=["a", "# d", "b", "c"]), nodes="n.csv"),
    *refused("holds the nodes' ids", NAMED | {"n.csv": "who,label\nA,1\nB,2\nC,3\n"},
        change("Add one", {"n.csv": "who,label,id\nA,1,a\nB,2,b\nC,3,c\n"}, labels=[1, 2, 3]),
        nodes="n.csv"),
    *refused("id holds ids", NAMED | {"n.csv": "id,team\na,p\nb,q\nc,p\n"},
        give("--node-y", "team", node_y=[*"pqp"]), nodes="n.csv", node_y="id"),
    *refused("has no node data 'team'", NAMED,
        give("--nodes", "n.csv", {"n.csv": "id,team\na,p\nb,q\nc,p\n"}, node_y=[*"pqp"]),
        node_y="team"),
    *refused("-1 may mean", NAMED | {"n.csv": "id,team\na,1\nb,-1\nc,2\n"},
        give("--unknown -1", node_y=[1, None, 2]),
        give("--unknown ''", node_y=[1, -1, 2]), nodes="n.csv", node_y="team"),
    *refused("two columns differ",
        NAMED | {"n.csv": "id,split,train_mask\na,train,1\nb,test,1\nc,test,0\n"},
        change("Keep one", {"n.csv": "id,train_mask\na,1\nb,1\nc,0\n"}, train=[0, 1]),
        nodes="n.csv"),
    *refused("several tables of nodes",
        {"d/g.edges": "a b\n", "d/nodes.csv": "id\na\nb\n", "d/atlas.csv": "id\na\nb\nc\n"},
        give("--nodes", "d/atlas.csv", ids=[*"abc"])),
    *refused("several files of features",
        {"d/edges.csv": NAMED["g.csv"], "d/feat.csv": BY_ID(*"cba"), "d/x.csv": BY_ID(*"abc")},
        give("--features", "d/x.csv", ids=[*"abc"], x=X)),
    *refused("several files of nodes",
        {"d/edges.csv": NAMED["g.csv"], "d/feat.csv": BY_ID(*"abc")}
        | {"d/target.csv": "id,team\na,p\nb,q\nc,p\n", "d/nodes.csv": "id\na\nb\nc\n"},
        give("--nodes", "d/nodes.csv", ids=[*"abc"], x=X),
        give("--nodes", "d/target.csv", node_y=[*"pqp"], x=X)),
    *refused("holds the nodes' ids", NAMED | {"n.csv": "subject,label\na,1\nb,2\nc,3\n"},
        give("--columns node=NAME", "subject", labels=[1, 2, 3]), nodes="n.csv"),
    *refused("no row has numbers", SHUFFLED | {"x.csv": BY_ID(1, 0, 2).replace(",", ":")},
        give("--separator", ":", x=X), **AS_TABLE),
    *refused("may be the numbers of the rows",
        NUMBERED | {"n.csv": ",user,label\n0,2,7\n1,0,8\n2,1,9"},
        give("--columns node=user", ids=[2, 0, 1]),
        give("--columns node=1", ids=[0, 1, 2]), nodes="n.csv"),
    *refused("empty row may be a node", NUMBERED | {"x.csv": "p,q\n0.5,1\n,\n1.5,2\n2.5,3\n"},
        change("Delete it", {"x.csv": "p,q\n0.5,1\n1.5,2\n2.5,3\n"}, x=X),
        change("headed id", {"x.csv": BY_ID(0, 1, 2) + "3,,\n"}, sizes=[4]), **AS_TABLE),
    *refused("rank may be a feature", {"g.npy": PATH, "x.csv": "rank,q\n2,0.5\n1,1.5\n3,2.5\n"},
        change("Head it id", {"x.csv": "id,q\n2,0.5\n1,1.5\n3,2.5\n"}, x=[[1.5], [0.5], [2.5]]),
        **AS_TABLE),
]  # fmt: skip

FEATURE_COLUMNS = [
    *refused("Columns need a table", NAMED,
        give("--nodes", "n.csv", {"n.csv": BY_ID(*"abc")}, x=[[1], [2], [3]]), features="q"),
    *refused("a list of indices does not show",
        NAMED | {"n.csv": "id,w,p\na,0 1,5\nb,1,6\nc,0,7\n"},
        give("--features", ["p", "w"], x=[[5, 1, 1], [6, 0, 1], [7, 1, 0]]),
        nodes="n.csv", features=["w", "p"]),
    *refused("may be one number or several", NAMED | {"n.csv": LISTS("0,2", "1,2", "0,1")},
        give("--decimal ,", x=[[0.2], [1.2], [0.1]]),
        give("--lists values", x=[[0, 2], [1, 2], [0, 1]]),
        give("--lists indices", x=[[1, 0, 1], [0, 1, 1], [1, 1, 0]]), nodes="n.csv",
        features="words"),
    *refused("may mark decimals, or part numbers",
        NAMED | {"n.csv": LISTS("0,5 1", "1,5 2", "2,5 3")},
        give("--decimal ,", x=X),
        change("in the same way", {"n.csv": LISTS("0 5 5", "1 2 2", "2 3 3")},
            x=[[0, 5, 5], [1, 2, 2], [2, 3, 3]]), nodes="n.csv"),
    *refused("or the indices of those", NAMED | {"n.csv": LISTS("0 2", "1 2", "0 1")},
        give("--lists values", x=[[0, 2], [1, 2], [0, 1]]),
        give("--lists indices", x=[[1, 0, 1], [0, 1, 1], [1, 1, 0]]), nodes="n.csv"),
    *refused("this list has 3 numbers", NAMED | {"n.csv": LISTS("0 0", "1 1", "0 1 1")},
        give("--lists indices", x=[[1, 0], [0, 1], [1, 1]]), nodes="n.csv"),
    *refused("is infinite", NAMED | {"n.csv": "id,p\na,1\nb,inf\nc,2\n"},
        change("leave the cell empty", {"n.csv": "id,p\na,1\nb,\nc,2\n"}, sizes=[3]),
        nodes="n.csv", features="p"),
]  # fmt: skip

FEATURE_FILES = [
    *refused("the features of one graph", {"g.csv": "graph,from,to\ng,a,b\nh,a,b\n", "x.npy": X},
        give("--nodes", "n.csv", {"n.csv": "graph,id,p\ng,a,1\ng,b,2\nh,a,3\nh,b,4\n"},
            {"features": "p"}, sizes=[2, 2], x=[[1], [2]]), features="x.npy"),
    *refused("or by the node table's order", NUMBERED | {"n.csv": "id\n2\n0\n1\n", "x.npy": X},
        change("sort that table by id", {"n.csv": "id\n0\n1\n2\n"}, ids=[0, 1, 2], x=X),
        change(HEADED_ID, {"x.csv": BY_ID(2, 0, 1)}, AS_TABLE, ids=[2, 0, 1], x=X),
        nodes="n.csv", features="x.npy"),
    *refused("from 0 or from 1", {"g.csv": "from,to\n1,2\n", "x.npy": X},
        change(HEADED_ID, {"x.csv": BY_ID(1, 2, 3)}, AS_TABLE, ids=[1, 2, 3], x=X),
        features="x.npy"),
    *refused("rows without ids", NAMED | {"x.npy": X},
        change(HEADED_ID, {"x.csv": BY_ID(*"cab")}, AS_TABLE, ids=[*"cab"], x=X),
        give("--nodes", "n.csv", {"n.csv": "id\nc\na\nb\n"}, ids=[*"cab"], x=X), features="x.npy"),
    *refused("or by their order", SHUFFLED | {"x.npy": X},
        change(HEADED_ID, {"x.csv": BY_ID(1, 0, 2)}, AS_TABLE, ids=[1, 0, 2], x=X),
        features="x.npy"),
    *refused("two rows for the node '7'", NUMBERED | {"x.csv": "p,q\n7,1\n7,2\n8,3\n"},
        change("put a column headed id before it", {"x.csv": "id,p,q\n0,7,1\n1,7,2\n2,8,3\n"},
            x=[[7, 1], [7, 2], [8, 3]]), **AS_TABLE),
    *refused("no row for the nodes", NUMBERED | {"x.csv": "p,q\n7,1\n8,2\n9,3\n"},
        change("put a column headed id before it", {"x.csv": "id,p,q\n0,7,1\n1,8,2\n2,9,3\n"},
            x=[[7, 1], [8, 2], [9, 3]]), **AS_TABLE),
    *refused("do not number the graph's", {"g.npy": PATH, "x.csv": BY_ID(7, 8, 9)},
        change("counts them from 0", {"x.csv": BY_ID(0, 1, 2)}, x=X),
        change("or 1", {"x.csv": BY_ID(3, 2, 1)}, x=X[::-1]), **AS_TABLE),
    *refused("may be a header or a node", NUMBERED | {"x.csv": "0,1,2\n1,5,6\n2,7,8\n"},
        change("Head the columns with words", {"x.csv": "who,p,q\n0,1,2\n1,5,6\n2,7,8\n"},
            x=[[1, 2], [5, 6], [7, 8]]), **AS_TABLE),
    *refused("not JSON with features", NUMBERED | {"x.json": "[[0, 3], [2], [1]]"},
        change('as in {"7": [0, 3], "8": [2]}',
            {"x.json": '{"7": [0, 3], "8": [2]}', "g.csv": "from,to\n7,8\n"},
            x=[[1, 0, 0, 1], [0, 0, 1, 0]]), features="x.json"),
    *refused("one matrix of features", NUMBERED | {"x.npz": {"p": X, "q": PATH}},
        change("Name it x", {"x.npz": {"x": X, "q": PATH}}, x=X), features="x.npz"),
]  # fmt: skip

NETWORKS = [
    *refused("has edges in both", {"g.npz": {"adj": PATH, "edge_index": INDEX, "x": X}},
        give("--columns matrix=NAME", "adj", edges="0-1 1-2", x=X),
        give("--columns matrix=NAME", "edge_index", edges="0>1 0>2 2>1", x=X)),
    *refused("edges in each of", {"g.npz": {"edges": [[0, 1]], "edge_index": INDEX, "x": X}},
        give("--columns matrix=NAME", "edges", edges="0-1", x=X),
        give("--columns matrix=NAME", "edge_index", edges="0>1 0>2 2>1", x=X)),
    *refused("edges in each of", {"g.npz": {"pap": PATH, "psp": 1 - np.eye(3), "x": X}},
        give("--columns matrix=NAME", "pap", edges="0-1 1-2", x=X)),
    *refused("its rows or its columns", {"g.npz": {"edges": [[0, 1], [2, 2]], "x": X}},
        give("--undirected", None, {"g.npz": {"edge_index": [[0, 1], [2, 2]], "x": X}},
            edges="0-2 1-2")),
    *refused("ids, or their positions", {"g.npz": {"edges": [[1, 2]], "ids": [1, 2, 3], "x": X}},
        change("as edge_index", {"g.npz": {"edge_index": [[0, 1], [1, 0]], "ids": [1, 2, 3]}},
            ids=[1, 2, 3], edges="1-2")),
    *refused("classes in each of", {"g.npz": {"adj": PATH, "y": [0, 1, 0], "group": [5, 5, 6]}},
        give("--node-y", "group", node_y=[5, 5, 6])),
    *refused("several labels for a node", {"g.npz": {"adj": PATH, "y": [[1, 1], [0, 1], [1, 0]]}},
        change("one column", {"g.npz": {"adj": PATH, "y": [[1], [1], [0]]}}, node_y=[1, 1, 0]),
        change("one-hot rows", {"g.npz": {"adj": PATH, "y": np.eye(2)[[1, 1, 0]]}},
            node_y=[1, 1, 0])),
    *refused("may count from 0 or from 1", {"g.mat": {"edges": [[1, 2], [2, 1], [1, 2]], "x": X}},
        change("save edges as edge_index", {"g.mat": {"edge_index": [[1, 2], [2, 1]], "x": X}},
            edges="1-2")),
    *refused("may count from 0 or from 1", {"g.mat": {"adj": PATH, "x": X, "train": [1, 2]}},
        change("splits as masks", {"g.mat": {"adj": PATH, "x": X, "train": [0, 1, 1]}},
            train=[1, 2])),
    *refused("must hold two papers",
        {"d/p.cites": "a b\nc;1 a\n", "d/p.content": "a 1 p\nb 0 q\nc;1 1 p\n"},
        give("--separator", "space", edges="a-b a-c;1")),
    *refused("no rows of an id", {"d/p.cites": "1:2\n", "d/p.content": "1:0:1:a\n2:1:0:b\n"},
        give("--separator", ":", edges="1-2", node_y=["a", "b"])),
    *refused("ends in an empty cell", CITES | {"d/p.content": "1\t0\t1\t\n2\t1\t0\t\n"},
        change("remove the separators", {"d/p.content": "1\t0\t1\n2\t1\t0\n"}, node_y=[1, 0]),
        change("fill in one class", {"d/p.content": "1\t0\t1\ta\n2\t1\t0\t\n"}, node_y=["a", None]),
        change("fill in one class", {"d/p.content": "1\t0\t1\t7\n2\t1\t0\t\n"}, node_y=[7, None])),
    *refused("one node number", OGB | {"d/split/s/train.csv.gz": "1,0\n"},
        change("Remove the other columns", {"d/split/s/train.csv.gz": "1\n"}, train=[1])),
]  # fmt: skip

NODE_DATA = NODE_TABLES + FEATURE_COLUMNS + FEATURE_FILES + NETWORKS
