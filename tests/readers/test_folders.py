"""Folders and archives of graph files."""

import shutil

import pytest

from graphcert import GraphCertError, load
from tests.builders import random_graph
from tests.readers.writers import WRITERS, write


@pytest.mark.parametrize("kind", [None, "zip", "gztar"])
def test_a_folder_per_class_with_splits_and_litter(tmp_path, kind):
    root = tmp_path / "top"
    for name in ("train/-1/g10", "train/-1/g2", "train/1/g2", "val/1/g3"):
        write(root / f"outer/set/{name}.edges", "1 2\n")
    for name in ("__MACOSX/set/._g2.edges", "outer/.DS_Store", "outer/README.txt"):
        write(root / name, b"\0\5")
    data = load(shutil.make_archive(tmp_path / "set", kind, root) if kind else root)
    expected = [("train/1/g2", 1), ("train/-1/g2", -1), ("train/-1/g10", -1)]
    assert [(g.name, g.y) for g in data.splits["train"]] == expected
    assert len(data.splits["valid"]) == 1


@pytest.mark.parametrize("name", ["labels.csv", "outcomes.csv"])
def test_a_label_table_among_the_graphs(tmp_path, name):
    for i in range(3):
        write(tmp_path / f"graphs/g{i}.csv", "1,2\n")
    table = write(tmp_path / name, "name,outcome\ng2,b\ng0,a\ng1,a\n")
    assert [g.y for g in load(tmp_path)] == [g.y for g in load(tmp_path, labels=table)] == [*"aab"]
    write(table, "name,outcome\ng2,b\ng0,a\ng7,a\n")
    with pytest.raises(GraphCertError, match=r"no row for the graphs g1.*'g7'"):
        load(tmp_path)


def test_one_file_of_a_tu_set_is_not_an_edge_list(tmp_path):
    WRITERS["tu"](tmp_path, [random_graph(4, y=0)])
    with pytest.raises(GraphCertError, match="Give its folder"):
        load(tmp_path / "TOY_A.txt")
