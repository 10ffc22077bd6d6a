"""A row may start like a comment."""

import warnings

import numpy as np
import pandas as pd
import pytest

from graphcert import GraphCertError, load
from tests.readers.writers import lines, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

NAMES = ["# 1", "b", "% control", "// d"]
UNCLEAR = "may be a comment or a row of data.*--no-comments"


def ids(data):
    return data[0].node_ids.tolist()


def names(data):
    return [graph.name for graph in data]


def kinds(kind, path):
    """The names that are found, by the kind of table."""
    if kind == "molecules":
        pytest.importorskip("rdkit")
    if kind == "labels":
        return names(load(np.array([1 - np.eye(2)] * 4), labels=path))
    if kind == "nodes":
        return ids(load(np.eye(4), nodes=path))
    if kind == "triangles":
        return names(load(path, format="triangles", order="upper"))
    if kind == "edges":
        return [node for node in ids(load(path)) if node != "hub"]
    return (ids if kind == "matrix" else names)(load(path))


TABLES = {
    "molecules": [("name", "smiles", "label"), *((name, "CC", 1) for name in NAMES)],
    "edges": [("source", "target"), *((name, "hub") for name in NAMES)],
    "graphs": [("graph", "u", "v"), *((name, 1, 2) for name in NAMES)],
    "matrix": [("", *NAMES), *((name, 0, 0, 0, 0) for name in NAMES)],
    "triangles": [("id", "e1", "e2", "e3"), *((name, 1, 0, 1) for name in NAMES)],
    "labels": [("name", "label"), *((name, 1) for name in NAMES)],
    "nodes": [("id", "team"), *((name, "red") for name in NAMES)],
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("way", [",", ";", "\t", "quotes", "xlsx"])
def test_full_rows_below_a_header_are_data_and_comments_are_not(tmp_path, kind, way):
    header, *rows = TABLES[kind]
    if way == "xlsx":
        rows.insert(2, ("# a remark", *[None] * (len(header) - 1)))
        pd.DataFrame(rows, columns=header).to_excel(path := tmp_path / "t.xlsx", index=False)
    else:
        if way == "quotes":
            header, *rows = ([f'"{cell}"' for cell in row] for row in TABLES[kind])
        mark = " " if way == "quotes" else way
        remarks = f"# checked by Ann, Bob and Cy\n% more{mark * 2}\n###\n\t# so\n"
        text = remarks + lines([header, *rows[:2]], mark) + remarks + lines(rows[2:], mark)
        path = write(tmp_path / "t.csv", text)
    assert kinds(kind, path) == NAMES


@pytest.mark.parametrize(
    ("name", "text", "line", "edges"),
    [
        ("g.csv", "a,b\n# b,c\nb,d\n", 2, 2),
        ("g.csv", "# a,b\nb,c\nb,d\n", 1, 2),
        ("g.csv", "#a,b\nb,c\nb,d\n", 1, 2),
        ("g.csv", "source,target\n1,2\n# 2,3\n3,4\n", 3, 2),
        ("g.csv", "u,v\n1,2\n#2,3\n3,4\n", 3, 2),
        ("g.csv", "source, target\na, b\n# b, c\n", 3, 1),
        ("g.csv", "source,target,weight\na,b,1\n# b,c\n", 3, 1),
        ("g.txt", "source\ttarget\n1\t2\n# x\t2\n3\t4\n", 3, 2),
        ("g.txt", "1,2\n# x,2\n3,4\n", 2, 2),
        ("g.txt", "a of\n% of\nb a\n", 2, 2),
        ("g.txt", "a #\n# c\nb a\n", 2, 2),
        ("g.sif", "a\tpp\tb\n# b\tpp\tc\nb\tpp\td\n", 2, 2),
    ],
)
def test_what_may_be_either_is_refused_until_it_is_said(tmp_path, cli, name, text, line, edges):
    path = write(tmp_path / name, text)
    with pytest.raises(GraphCertError, match=f"line {line}: .*{UNCLEAR}"):
        load(path)
    assert load(path, comments=True)[0].num_edges == edges
    with warnings.catch_warnings(action="ignore"):
        [graph] = load(path, comments=False, header=text.startswith(("so", "u")))
    assert graph.num_edges == edges + 1
    assert f", {edges} edge" in cli("inspect", path, "--comments").out


def test_numbers_tell_a_row_from_prose_where_spaces_follow_the_commas(tmp_path):
    path = write(tmp_path / "g.csv", "source, target, weight\na, b, 1\n# c, b, 1\n")
    assert ids(load(path)) == ["a", "b", "# c"]


def test_other_tables_without_a_header(tmp_path):
    write(tmp_path / "p.cites", "a,b\n")
    papers = write(tmp_path / "p.content", "a,1,x\n# c,0,y\nb,0,y\n")
    for source, options in [
        (papers, {}),
        (np.eye(2), {"nodes": write(tmp_path / "n.csv", "id\na\n# c\nb\n")}),
        (write(tmp_path / "t.csv", "a,1\n# c,0\nb,1\n"), {"format": "triangles", "order": "upper"}),
    ]:
        with pytest.raises(GraphCertError, match=UNCLEAR):
            load(source, **options)
    assert ids(load(papers, comments=False)) == ["a", "# c", "b"]


@pytest.mark.parametrize(
    "text",
    [
        "1,2\n# 2,3\n3,4\n",
        "1 2 1\n# 2 3\n#2 3 1\n3 4 1\n",
        "# FromNodeId\tToNodeId\n1\t2\n3\t4\n",
        "# friends\na b\n# family\n# b c\nc d\n",
        "# boss,worker\na,b\nc,d\n",
        "source,target\na,b\n# by Ann, today\n# x,y,z\nc,d\n",
    ],
)
def test_comments_that_cannot_be_rows(tmp_path, text):
    data = load(write(tmp_path / "g.txt", text))
    assert (data[0].num_nodes, data[0].num_edges) == (4, 2)
    assert any("Skipped comments" in note for note in data.notes) == ("\n#" in text)


def test_hashtags_are_nodes_where_they_stand_at_either_end(tmp_path):
    assert ids(load(write(tmp_path / "g.txt", "#a #b\n#b c\n"))) == ["#a", "#b", "c"]
    tagged = write(tmp_path / "g.csv", "tag,user\n#a,1\n#b,1\n#c,1\n#d,1\n2020,1\n")
    assert load(tagged)[0].num_edges == 5


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ('"# a",b\nc,d\n', ["# a", "b", "c", "d"]),
        ("1,2\n#3,4\n", ["1", "2", "#3", "4"]),
        ("a,1\nb,2\nsum,3\n", ["a", "b", "sum", "1", "2", "3"]),
    ],
)
def test_a_row_that_names_two_known_nodes_is_never_skipped(tmp_path, text, nodes):
    """Other edges decide whether such a row passes for a comment or a total."""
    with pytest.raises(GraphCertError, match="names two nodes"):
        load(write(tmp_path / "g.csv", text), nodes={"id": nodes, "team": "red"}, header=False)
