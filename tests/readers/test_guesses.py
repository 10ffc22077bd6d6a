"""What the readers tell from a file comes out right, also after flips, or is refused."""

import gzip
import random
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from graphcert import GraphCertError, load
from graphcert._graphs.derived.anchors import paired
from tests.builders import random_graph, write_tu
from tests.readers.writers import hub_lines, lines, ogb, write

pytestmark = pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")

NAMES = [
    *("0", "1", "2", "3", "a", "b", "ann", "source", "target", "from", "to", "u", "v", "id"),
    *("sum", "#a", "#1", "%", "# x", "% y", "a;b", "a|b", "smiles", "name", "x y"),
]


def files_before_and_after_a_flip(rng):
    """The text of both, their edges, and the options for both."""
    mark = rng.choice(",; \t")
    pool = NAMES[: rng.choice([3, 4, 7])] + rng.sample(NAMES[7:], rng.choice([0, 1, 3]))
    nodes = [name for name in pool if mark not in name]
    directed = rng.random() < 0.5
    pairs = [(u, v) for u in nodes for v in nodes if u != v and (directed or u < v)]
    pairs = [pair[:: rng.choice([1, 1 if directed else -1])] for pair in pairs]
    rng.shuffle(pairs)
    before = pairs[: rng.randint(2, 6)]
    flip = rng.choice(before if rng.random() < 0.6 else pairs)
    after = [pair for pair in before if pair != flip]
    if flip not in before:
        after.insert(rng.randint(0, len(after)), flip)
    extra = rng.choice([0, 0, 1, 2])
    data = {pair: [rng.randint(1, 3) for _ in range(extra)] for pair in pairs}
    header = rng.choice([(), (), ("source", "target"), ("u", "v")])
    top = [(*header, *("weight", "time")[:extra])] if header else []
    options = {"directed": True} if directed else {}
    if rng.random() < 0.5:
        options["nodes"] = {"id": nodes, "team": "red"}
    texts = [lines([*top, *((*e, *data[e]) for e in own)], mark) for own in (before, after)]
    return texts, (before, after), options


def has_edges(graph, edges):
    kind = tuple if graph.directed else frozenset
    found = graph.node_ids.astype(str)[graph.edges].tolist()
    return set(map(kind, found)) == set(map(kind, edges))


def deployed(folder, texts, edges, options):
    """Whether the classifier gets at most the one flip. None if either file is refused."""
    with suppress(GraphCertError), warnings.catch_warnings(action="ignore"):
        [trusted] = load(write(folder / "g.txt", texts[0]), **options)
        if has_edges(trusted, edges[0]):
            changed = load(write(folder / "g.txt", texts[1]), **options)[0]
            if trusted.anchored:
                [(changed, _)] = paired([changed], [trusted])
            elif changed.anchored:
                return None  # No classifier answers for it without an anchor.
            same = changed.replace(edges=trusted.edges, name=trusted.name) == trusted
            return same and any(has_edges(changed, own) for own in edges)
    return None


@pytest.mark.slow
def test_no_flip_in_an_edge_list_has_the_rest_read_in_another_way(tmp_path):
    rng, read = random.Random(0), 0
    for _ in range(1500):
        case = files_before_and_after_a_flip(rng)
        outcome = deployed(tmp_path, *case)
        assert outcome is not False, case
        read += outcome is True
    assert read > 800


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("u,v\nx,1\n1,2\n2,3\n3,4\n4,5\n5,6\n6,7\n7,8\n8,9\n", 9),
        ("x,1\ny,2\n1,2\n2,3\n3,4\n4,5\n5,6\n6,7\n7,8\n8,9\n", 10),
        ("source,a\na,target\nsource,target\nb,a\n", 4),
        ("a b\nb c\nc d;e\n", 3),
    ],
)
def test_edges_that_look_like_titles(tmp_path, text, edges):
    with warnings.catch_warnings(action="ignore"):
        assert load(write(tmp_path / "g.txt", text))[0].num_edges == edges


def test_a_small_list_is_not_taken_for_a_matrix_after_a_flip(tmp_path):
    options = {"directed": True, "threshold": 1}
    assert load(write(tmp_path / "g.txt", "1 0 2\n0 1 3\n2 3 5\n"), **options)[0].num_nodes == 4
    with pytest.raises(GraphCertError, match="matrix or an edge list"):
        load(write(tmp_path / "g.txt", "1 0 2\n0 1 3\n2 3 1\n"), **options)


def test_no_arc_turns_a_cube_to_another_axis():
    cube = np.array([1 - np.eye(3), np.zeros((3, 3)), np.zeros((3, 3))]).T
    assert [graph.num_edges for graph in load(cube)] == [3, 0, 0]
    with pytest.raises(GraphCertError, match="must lie along the first"):
        load(cube, directed=True)
    cube[0, 1, 0] = 0
    for directed in (None, False):
        with pytest.raises(GraphCertError, match="either axis"):
            load(cube, directed=directed)
    assert [graph.num_edges for graph in load(cube.T, directed=True)] == [5, 0, 0]


def test_no_arc_moves_the_weight_of_another_across_the_threshold():
    matrix = np.array([[0, 0.5, 0.9], [0.5000001, 0, 0], [0.9, 0, 0]])
    assert load(matrix, threshold=0.5)[0].num_edges == 2
    assert load(matrix, threshold=0.5, directed=True)[0].num_edges == 3


def test_no_edge_in_graphml_sets_the_direction_of_the_others(tmp_path):
    nodes = "".join(f'<node id="{node}"/>' for node in "abc")
    for own, added in (("true", [[1, 2]]), ("false", [[1, 2], [2, 1]])):
        edges = f'<edge source="a" target="b"/><edge source="b" target="c" directed="{own}"/>'
        path = write(tmp_path / "g.graphml", f"<graphml><graph>{nodes}{edges}</graph></graphml>")
        assert load(path, directed=True)[0].edges.tolist() == [[0, 1], *added]


def test_citations_under_a_wrong_separator_are_no_titles(tmp_path):
    write(
        tmp_path / "p.content", lines([(name, 1, "x") for name in ("a", "b", "c;1", "d;2")], "\t")
    )
    with pytest.raises(GraphCertError, match="--separator"):
        load(write(tmp_path / "p.cites", "a b\nc;1 a\n"))


@pytest.mark.parametrize(
    "table",
    ["1,red\n2,blue\n3,blue\n", "who,team\n1,red\n2,b\n3,b\n", "who,team\nx,red\n2,red\n3,b\n"],
)
def test_a_first_node_without_edges_is_no_header(tmp_path, table):
    table = table.replace("2,", "y,").replace("3,", "z,") if "x" in table else table
    edges = write(tmp_path / "e.csv", "from,to\ny,z\n" if "x" in table else "from,to\n2,3\n")
    assert load(edges, nodes=write(tmp_path / "n.csv", table))[0].num_nodes == 3
    with pytest.raises(GraphCertError, match=r"line 2: 'ann' may be the header.*`id`"):
        names = write(tmp_path / "n.csv", "who\nann\ny\nz\n")
        load(write(edges, "from,to\ny,z\n"), nodes=names)


def test_the_path_of_an_ogb_set_does_not_make_atoms(tmp_path):
    folder, _ = ogb(tmp_path / "molly/set", [random_graph(3, 1, y=0)])
    write(folder / "raw/node-feat.csv.gz", gzip.compress(lines([[5] * 9] * 3).encode()))
    assert load(folder)[0].node_features.shape == (3, 9)
    ogb(folder, [random_graph(3, 0, y=0)])
    write(folder / "raw/edge-feat.csv.gz", gzip.compress(b""))
    with pytest.raises(GraphCertError, match="whether the nodes are atoms"):
        load(folder)


def test_several_columns_of_labels_in_a_tu_set(tmp_path):
    folder = write_tu(tmp_path, [random_graph(4, 1, y=0)] * 2)
    write(folder / "TOY_graph_labels.txt", "0, 5\n1, 6\n")
    with pytest.raises(GraphCertError, match=r"2 columns of labels.*--label-column"):
        load(folder)
    assert load(folder, label_column=2).classes == {5: 1, 6: 1}


def test_files_that_contradict_their_folders(tmp_path):
    def save(name, y):
        write(tmp_path / f"{name}.json", f'{{"edges": [[0, 1]], "y": {y}}}')

    for name, y in (("ill/a", 1), ("ill/b", 1), ("well/c", 0)):
        save(name, y)
    assert load(tmp_path).classes == {"ill": 2, "well": 1}
    save("well/d", 1)
    with pytest.raises(GraphCertError, match=r"well/d\.json has the label 1.*folder ill"):
        load(tmp_path)
    assert load(tmp_path, label_column="y").classes == {0: 1, 1: 3}


def test_a_whole_set_beside_its_splits(tmp_path):
    for name in ("train", "test", "full"):
        hub_lines(tmp_path, [random_graph(4, y=0)])[0].rename(tmp_path / f"{name}.jsonl")
    with pytest.raises(GraphCertError, match="read twice"):
        load(tmp_path)


def test_a_workbook_of_labels_with_several_sheets(tmp_path):
    def labels(*sheets):
        with pd.ExcelWriter(tmp_path / "y.xlsx") as book:
            for y, name in enumerate(sheets):
                pd.DataFrame({"label": [y]}).to_excel(book, sheet_name=name, index=False)
        return load(np.eye(2), labels=tmp_path / "y.xlsx")[0].y

    assert (labels("old", "Labels"), labels("Notes", "May"), labels("Notes")) == (1, 1, 0)
    with pytest.raises(GraphCertError, match="sheets May, June"):
        labels("May", "June")


def test_a_misspelt_section_of_pajek(tmp_path):
    with pytest.raises(GraphCertError, match=r"line 2: \*edge is no section"):
        load(write(tmp_path / "g.net", "*Vertices 2\n*Edge\n1 2\n"))


def test_a_molecule_whose_name_is_like_a_heading(tmp_path):
    pytest.importorskip("rdkit")
    assert len(load(write(tmp_path / "m.smi", "CCO smiles_1\nCCN smiles_2\n"))) == 2
