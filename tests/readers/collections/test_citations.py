import gzip
import shutil

import numpy as np
import pytest

from graphcert import GraphCertError, GraphCertWarning, load
from tests.readers.writers import lines, write

CONTENT = "11\t1\t0\t0\tTheory\n12\t0\t1\t0\tTheory\n13\t0\t1\t1\t\n14\t1\t0\t1\tSystems\n"
CITES = "11\t12\n12\t13\n14\t11\n"
WORDS = [[1, 0, 0], [0, 1, 0], [0, 1, 1], [1, 0, 1]]


@pytest.fixture
def papers(tmp_path):
    def make(content=CONTENT, cites=CITES):
        write(tmp_path / "set/p.content", content)
        return write(tmp_path / "set/p.cites", cites).parent

    return make


def test_a_folder_an_archive_or_either_file(papers, tmp_path):
    folder = papers()
    archives = [shutil.make_archive(tmp_path / "a", kind, folder) for kind in ("zip", "gztar")]
    for source in (folder, *archives, folder / "p.cites", folder / "p.content"):
        (graph,) = load(source)
        assert (graph.name, graph.directed, graph.anchored) == ("p", False, False)
        assert graph.node_ids.tolist() == [11, 12, 13, 14]
        assert graph.edges.tolist() == [[0, 1], [0, 3], [1, 2]]
        assert graph.node_features.toarray().tolist() == WORDS
        assert graph.node_y.tolist() == ["Theory", "Theory", None, "Systems"]
        assert graph.nodes.keys() == ["id"]
    assert load(folder, directed=True)[0].edges.tolist() == [[0, 3], [1, 0], [2, 1]]


def test_many_rows_against_numpy(papers):
    random = np.random.default_rng(0)
    words, classes = random.random((600, 7)) * (random.random((600, 7)) < 0.3), np.arange(600) % 4
    content = lines([[f"p{i}", *words[i], classes[i]] for i in range(600)], "\t")
    for text in (content, f"# Papers\n{content}"):
        (graph,) = load(papers(gzip.compress(text.encode()), "p599\tp0\n"))
        assert np.array_equal(graph.node_features.toarray(), words)
        assert np.array_equal(graph.node_y, classes)
        assert graph.edges.tolist() == [[0, 599]]
    with pytest.warns(GraphCertWarning, match="ends in an empty cell"):
        assert load(papers(content.replace("\n", "\t\n"), "p599\tp0\n"))[0] == graph
    with pytest.raises(GraphCertError, match="if it is a feature, fill in one class"):
        load(papers("a\t0\t1\t\nb\t1\t0\t\n", "a\tb\n"))


@pytest.mark.parametrize(
    "content",
    [
        CONTENT.replace("\t", ","),
        CONTENT.replace("\t", "  "),
        CONTENT.replace("\n", "\r\n\r\n"),
        CONTENT.replace("Theory", '"Theory"'),
        f"Papers of 2003\n{CONTENT}",
        f"paper\tgraph\tnoise\tproof\ttopic\n{CONTENT}",
        f"id\t0\t1\t2\tlabel\n{CONTENT}",
    ],
)
def test_untidy_files(papers, content):
    assert load(papers())[0] == load(papers(content, f"cited citing\n{CITES}"))[0]


def test_citations_of_absent_papers_are_dropped_aloud(papers):
    with pytest.warns(GraphCertWarning, match="line 4: dropped 2 of 5 citations.*'ghani01', '99'"):
        (graph,) = load(papers(cites=f"{CITES}ghani01\t11\n12\t99\n"))
    assert (graph.num_nodes, graph.num_edges) == (4, 3)


def test_files_on_their_own(papers, tmp_path):
    folder = papers()
    assert load(folder / "p.cites", format="edges")[0].node_y is None
    assert load(write(tmp_path / "q.cites", CITES))[0].num_edges == 3
    with pytest.raises(GraphCertError, match=r"no r\.cites beside it"):
        load(write(tmp_path / "r.content", CONTENT))
    write(folder / "q.content", CONTENT)
    write(folder / "q.cites", "")
    with pytest.raises(GraphCertError, match="several data sets"):
        load(folder)
    with pytest.warns(GraphCertWarning, match="no citations"):
        assert load(folder / "q.cites")[0].num_edges == 0


@pytest.mark.parametrize(
    ("content", "cites", "cause"),
    [
        (f"{CONTENT}11\t0\t0\t0\tTheory\n", CITES, "content, line 5: the paper '11' has two"),
        (f"{CONTENT}15\t0\t0\tTheory\n", CITES, "content, line 5: this row has 4 cells"),
        (f"{CONTENT}15\t0\tx\t0\tTheory\n", CITES, "content, line 5: 'x' is not a number"),
        (f"a\tx\t0\t0\tTheory\n{CONTENT}", CITES, "content, line 1: 'x' is not a number"),
        (f"{CONTENT}15\t0\tnan\t0\tTheory\n", CITES, "content, line 5: a feature is missing"),
        ("1\t0\t1\t3\n2\t0\t3\n3\t1\t1\t4\n", "1\t2\n", "content, line 2: this row has 3 cells"),
        ("", CITES, "content has no rows"),
        (CONTENT, f"{CITES}11\n", "cites, line 4: a row must hold two"),
        (CONTENT, "1\t2\n", "cites, line 1: none of its papers"),
        (CONTENT, "a\tb\nc\td\n", "cites, line 2: none of its papers"),
    ],
)
def test_refusals(papers, content, cites, cause):
    with pytest.raises(GraphCertError, match=cause):
        load(papers(content, cites))
