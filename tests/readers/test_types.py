"""No one cell decides the type or the value of the others."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphcert import GraphCertError, GraphCertWarning, Noise, Region, load, pairs
from tests.builders import random_graph, write_tu
from tests.readers.test_node_y import SAVERS
from tests.readers.writers import csr_parts, lines, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

CLASSES = ["0", "1", "1.0", "oops", "0"]
STACK = np.array([1 - np.eye(2)] * 5)


def numbered(*header):
    return lines([header, *enumerate(CLASSES)])


def graphs_in_json(key="y", values=(0, 1, 1.0, "oops", 0)):
    return json.dumps([{"edges": [[0, 1]], key: y, "other": 1} for y in values])


@pytest.mark.parametrize(
    ("name", "text", "options", "place"),
    [
        ("m.csv", lines([("smiles", "label"), *(("C", y) for y in CLASSES)]), {}, "line 5"),
        ("m.csv", lines([("smiles", "p_np"), *(("C", y) for y in CLASSES)]), {}, "line 5"),
        ("m.csv", "smiles,y\nC,0\nC,oops\nC,oops\nC,oops\nC,1\n", {}, "line 3"),
        (
            "e.csv",
            "u,v,graph,y\n" + lines((0, 1, *row) for row in enumerate(CLASSES)),
            {},
            "line 5",
        ),
        ("g.txt", "5\n" + "".join(f"1 {y}\n0 0\n" for y in CLASSES), {}, "line 8"),
        ("t.csv", numbered("e1", "label"), {"format": "triangles", "order": "upper"}, "line 5"),
        ("g.json", graphs_in_json(), {}, "graph #3"),
        ("g.json", graphs_in_json(values=CLASSES), {}, "graph #3"),
        ("g.json", graphs_in_json("liver"), {"targets": ["liver", "other"]}, "graph #3"),
        (
            "g.dot",
            "".join(f"graph g{i} {{y={y}; a}}" for i, y in enumerate(CLASSES)),
            {},
            "graph g3",
        ),
    ],
)
def test_stray_text_among_the_classes_of_graphs(tmp_path, name, text, options, place):
    if "smiles" in text:
        pytest.importorskip("rdkit")
    with pytest.raises(GraphCertError, match=f"{place}: 'oops' stands among the numbers"):
        load(write(tmp_path / name, text), **options)


def test_stray_text_among_labels_that_are_given(tmp_path):
    np.savez(tmp_path / "s.npz", adj=STACK, y=CLASSES)
    for source, labels, place in [
        (STACK, write(tmp_path / "y.csv", numbered("id", "label")), r"y\.csv, line 5"),
        (STACK, CLASSES, "graph #3"),
        (STACK, [0, 1, 1, "1", 0], "graph #3"),
        (tmp_path / "s.npz", None, "graph #3"),
    ]:
        with pytest.raises(GraphCertError, match=f"{place}: '.*' stands among"):
            load(source, labels=labels)
    assert load(tmp_path / "s.npz", labels=[0] * 5).classes == {0: 5}


def test_stray_text_among_the_classes_of_nodes(tmp_path):
    table = write(tmp_path / "n.csv", numbered("id", "team"))
    write(tmp_path / "p.cites", "0 1\n")
    np.savez(tmp_path / "a.npz", **csr_parts("adj_", np.eye(5)), labels=CLASSES)
    graph = nx.path_graph(5)
    nx.set_node_attributes(graph, dict(enumerate([0, 1, 1, "oops", 0])), "team")
    SAVERS[".json"](graph, tmp_path / "g.json")
    for source, options, place in [
        (np.eye(5), {"nodes": table, "node_y": "team"}, "line 5"),
        (
            write(tmp_path / "p.content", lines((i, 1, y) for i, y in enumerate(CLASSES))),
            {},
            "line 4",
        ),
        (tmp_path / "a.npz", {}, "node 3"),
        (tmp_path / "g.json", {"node_y": "team"}, "node 3"),
        (graph, {"node_y": "team"}, "node 3"),
    ]:
        with pytest.raises(GraphCertError, match=f"{place}: 'oops' stands among the numbers"):
            load(source, **options)
    with pytest.warns(GraphCertWarning, match="all of team is read as text"):
        assert load(np.eye(5), nodes=table)[0].nodes["team"].tolist() == CLASSES


def test_gaps_among_numbers_are_unknown_and_a_number_among_words_is_a_class(tmp_path):
    with pytest.warns(GraphCertWarning, match="no label"):
        data = load(write(tmp_path / "g.json", graphs_in_json(values=[0, "NA", 1])))
    assert [graph.y for graph in data] == [0, None, 1]
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, {0: 1, 1: "n/a", 2: 0}, "team")
    assert load(graph, node_y="team")[0].node_y.tolist() == [1, None, 0]
    assert len(load(STACK, labels=["A", "B", "0", "A", "B"]).classes) == 3


FLAGS = ["True", "FALSE", "true", "fAlSe"]
TRUTHS = [True, False, True, False]


def is_boolean(values):
    return values.dtype == bool and values.tolist() == TRUTHS


@pytest.mark.parametrize("flags", [FLAGS, ["WAHR", "FALSCH"] * 2])
def test_booleans_in_node_tables(tmp_path, flags):
    frame = pd.DataFrame({"id": range(4), "ok": flags, "label": flags, "ill": flags})
    frame.to_csv(tmp_path / "n.csv", index=False)
    frame.assign(ok=TRUTHS).to_excel(tmp_path / "n.xlsx", index=False)
    for nodes in (tmp_path / "n.csv", tmp_path / "n.xlsx", frame, {**frame, "ok": TRUTHS}):
        with pytest.warns(GraphCertWarning, match="tells each node's class"):
            [graph] = load(1 - np.eye(4), nodes=nodes, node_y="ill")
        assert is_boolean(graph.nodes["ok"]) and is_boolean(graph.node_labels)
        assert graph.node_y.tolist() == TRUTHS
    erasing = Noise([Region("strangers", pairs.touching(ok=False), delete=1), Region("other")])
    assert erasing.sample(graph, 1).edges.tolist() == [[0, 2]]


def test_booleans_beside_gaps_words_and_ids(tmp_path, cli):
    text = "id,ok,answer\ntrue,TRUE,true\nfalse,NA,maybe\nx,,false\ny,false,true\n"
    options = {"nodes": write(tmp_path / "n.csv", text)}
    [graph] = load(edges := write(tmp_path / "e.csv", "source,target\ntrue,false\n"), **options)
    assert graph.nodes["ok"].tolist() == [True, None, None, False]
    assert graph.nodes["answer"].tolist() == ["true", "maybe", "false", "true"]
    assert graph.node_ids.tolist() == ["true", "false", "x", "y"]
    assert "true (1)" in cli("inspect", edges, "--nodes", options["nodes"]).out


@pytest.mark.parametrize("suffix", SAVERS)
def test_booleans_that_a_graph_file_spells_as_text(tmp_path, suffix):
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, dict(enumerate(FLAGS)), "ok")
    SAVERS[suffix](graph, tmp_path / f"g{suffix}")
    assert is_boolean(load(tmp_path / f"g{suffix}")[0].nodes["ok"])


def test_booleans_in_formats_without_types(tmp_path):
    dot = "graph {" + "".join(f"{i} [ok={flag}];" for i, flag in enumerate(FLAGS)) + "}"
    pajek = "*Vertices 4\n*Edges\n*Partition ok\n*Vertices 4\n" + "\n".join(FLAGS)
    for name, text in (("g.dot", dot), ("g.paj", pajek)):
        assert is_boolean(load(write(tmp_path / name, text))[0].nodes["ok"])
    folder = write_tu(tmp_path / "tu", [random_graph(4, y=0)])
    write(folder / "TOY_node_labels.txt", "\n".join(FLAGS))
    assert load(folder)[0].node_labels.tolist() == TRUTHS


def test_no_edge_turns_the_points_of_other_weights_into_thousands_marks(tmp_path):
    def strong(*weights, **options):
        rows = [("source", "target", "weight"), *((0, i, w) for i, w in enumerate(weights, 1))]
        return load(write(tmp_path / "e.csv", lines(rows, ";")), threshold=2, **options)[
            0
        ].num_edges

    assert strong("1.500", "1.250", "0.5") == strong("1,500", "0,5") == 0
    assert strong("1.500,5", "0,5") == 1
    for weights in [("1.500", "1.250", "0.5", "0,5"), ("1.500", "12")]:
        with pytest.raises(GraphCertError, match=r"line 2: the point in '1\.500'.*--decimal"):
            strong(*weights)
    assert (strong("1.500", "12", decimal=","), strong("1.500", "12", decimal=".")) == (2, 1)
