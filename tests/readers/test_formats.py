"""The table of formats."""

import subprocess
import sys

import pytest

from graphcert import GraphCertError, load
from tests.readers.writers import write

TOY = """
import numpy as np

from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat


def read_ring(text, where, reading):
    nodes = np.arange(int(text.split()[-1]))
    return [Draft(len(nodes), np.column_stack([nodes, np.roll(nodes, 1)]))]


FORMATS.add("ring", TextFormat(read_ring, (".ring",), signature="^ring of"))
"""
USE = """
import sys

from graphcert import load
from graphcert._readers import graph_files

root = sys.argv[1]
graph_files.__path__.append(f"{root}/formats")
print("extension", load(f"{root}/a.ring")[0].num_edges)
print("sign", load(f"{root}/b.txt")[0].num_edges)
print("name", load(f"{root}/c.txt", format="ring")[0].num_edges)
print("folder", [(graph.y, graph.num_edges) for graph in load(f"{root}/set")])
load(f"{root}/a.ring", format="none")
"""


def test_a_format_is_one_new_file(tmp_path):
    write(tmp_path / "formats/ring.py", TOY)
    files = {"a.ring": "3", "b.txt": "Ring of 4", "c.txt": "5"}
    for name, text in {**files, "set/x/d.ring": "6", "set/y/e.ring": "7"}.items():
        write(tmp_path / name, text)
    done = subprocess.run([sys.executable, "-c", USE, tmp_path], capture_output=True, text=True)
    expected = ["extension 3", "sign 4", "name 5", "folder [('x', 6), ('y', 7)]"]
    assert done.stdout.splitlines() == expected, done.stderr
    assert done.stderr.rstrip().endswith("xlsx, parquet, ring.")


def test_formats_are_listed_in_a_fixed_order():
    listed = "edges, adjlist, matrix, triangles, graphml, gexf, dot, gml, json, pajek, sif, mtx"
    with pytest.raises(GraphCertError, match=f"Choose from: {listed}, graph6"):
        load("graph.txt", format="none")
