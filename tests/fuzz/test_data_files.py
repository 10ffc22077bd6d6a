"""Damaged data files of every format."""

import gzip
import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import strategies as st

from graphcert import load
from tests.builders import random_graph
from tests.fuzz.mutations import mutated_bytes, mutated_json, mutated_json_lines, one_of
from tests.readers.networks.test_published import PAPERS
from tests.readers.writers import (
    WRITERS,
    cell_array,
    csr_parts,
    kernel_structs,
    molecule_files,
    write,
)

GRAPHS = [random_graph(5, 0.5, seed=i, y=i) for i in range(2)]
CASES = Path(__file__).parents[1] / "readers/cases"
TOKENS = (b"TRUE", b"NA", b"1,200", b"*Arcs", b"*Matrix", b"*Vertices 3", b"->", b"subgraph", b"y")
# Some of these apply to few files, and are then refused.
OPTIONS = [
    *[{}] * 12,
    *({"threshold": value} for value in (0.5, 0, -1)),
    *({"directed": True}, {"header": True}, {"header": False}, {"decimal": ","}),
    *({"targets": "*"}, {"label_column": 1}, {"node_y": "label"}),
    *({"features": "*"}, {"lists": "indices"}, {"unknown": 0}),
    *({"format": "triangles", "order": order} for order in ("upper", "lower+diagonal")),
]


def zipped(parts):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def mutated_file(path):
    """Mostly within its packing, which would stop nearly every edit."""
    content = path.read_bytes()
    raw = mutated_bytes(content, TOKENS)
    if path.suffix in (".json", ".jsonl"):
        return (mutated_json if path.suffix == ".json" else mutated_json_lines)(content)
    if path.suffix == ".gz":
        inner = [mutated_bytes(gzip.decompress(content), TOKENS).map(gzip.compress)]
    elif path.suffix in (".xlsx", ".npz"):
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist() if "theme" not in name}
        inner = [
            mutated_bytes(part).map(lambda new, name=name: zipped({**parts, name: new}))
            for name, part in parts.items()
        ]
    else:
        return raw
    return st.one_of(*inner, raw)


@pytest.fixture
def fuzz_sources(fuzz):
    """Each source is what `load` takes, its options, and the folder or file to damage."""

    def run(sources, examples):
        files = [
            (source, options, path, mutated_file(path))
            for source, options, place in sources
            for path in ([place] if place.is_file() else sorted(place.rglob("*.*")))
        ]

        @st.composite
        def inputs(draw):
            source, options, path, contents = one_of(draw, files)
            return source, {**one_of(draw, OPTIONS), **options}, path, draw(contents)

        def read(drawn):
            source, options, path, content = drawn
            whole = path.read_bytes()
            path.write_bytes(content)
            try:
                load(source, **options)
            finally:
                path.write_bytes(whole)

        outcomes = fuzz(inputs(), read, examples=examples)
        assert outcomes["read"] and outcomes["refused"]

    return run


FAMILIES = {
    "collections": ("tu", "ogb", "gin", "edges", "graph6", "sparse6"),
    "records": ("graphml", "gexf", "gml", "json", "edge pairs", "hub rows"),
    "lists": ("dot", "pajek", "sif", "adjlist"),
    "matrices": ("npz", "npy", "scipy", "mtx", "mtx array", "matrix"),
    "matlab": ("mat", "mat lists", "mat cells"),
    "tables": ("xlsx", "parquet", "hub parquet"),
}


def test_every_writer_is_in_a_family():
    assert sorted(name for names in FAMILIES.values() for name in names) == sorted(WRITERS)


@pytest.mark.parametrize("family", FAMILIES)
def test_what_other_programs_write(fuzz_sources, tmp_path, family):
    sources = []
    for name in FAMILIES[family]:
        (folder := tmp_path / name).mkdir()
        sources.append((*WRITERS[name](folder, GRAPHS), folder))
    fuzz_sources(sources, 60 if family == "tables" else 150)


def test_what_people_write(fuzz_sources, tmp_path):
    folder = shutil.copytree(CASES, tmp_path / "cases")
    texts = {
        "edges.txt": "# from to\nann bob 0.5\nbob cy 0.7\n",
        "named.txt": ",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n",
        "commas.txt": "0;0,5;0\n0,5;0;1\n0;1;0\n",
        "parts.paj": "*Network\n*Vertices 2\n*Matrix\n0 1\n1 0\n*Partition p\n*Vertices 2\n1\n2\n",
        "arcs.net": "*Vertices 3\n1 a 0.1 0.2\n*Arcs\n1 2 0.5 c Red\n*Arcslist\n2 1 3\n",
        "nested.gv": 'graph { y=1; node [label=C]; a [x=1]; a:n -- {b "c"} [weight=2] }',
        "features.json": '{"a": {"edges": [[0, 1]], "features": [[1], [2]], "num_nodes": 2}}',
        "row.json": '{"edge_index": [[0], [1]], "edge_attr": [[1]], "edge_weight": [1], "y": []}',
    }
    for name, text in texts.items():
        write(folder / name, text)
    fuzz_sources([(path, {}, path) for path in sorted(folder.iterdir())], 400)


def test_arrays_with_data_beside_them(fuzz_sources, tmp_path):
    structs = kernel_structs(GRAPHS)
    single = {"am": np.ones((2, 2)), "el": {"values": [[1, 1, 0], [1, 2, 7], [2, 2, 1]]}, "y": "a"}
    scipy.io.savemat(tmp_path / "structs.mat", {"G": structs, "y": cell_array(["a", "b"])})
    scipy.io.savemat(tmp_path / "single.mat", {"G": single})
    scipy.io.savemat(tmp_path / "problem.mat", {"P": {"A": scipy.sparse.eye(3), "name": "x"}})
    parts = csr_parts("adj_", np.eye(3)) | csr_parts("attr_", np.ones((3, 2)))
    np.savez(tmp_path / "attributed.npz", **parts, labels=[0, 1, 0])
    sources = [(path, {}, path) for path in sorted(tmp_path.iterdir())]
    tables = {
        "labels": write(tmp_path / "side/labels.csv", "subject,label\ns1,a\ns2,b\n"),
        "nodes": write(tmp_path / "side/nodes.csv", "id,lobe,size\n0,l,0.5\n1,r,1\n"),
    }
    fuzz_sources([*sources, (np.ones((3, 2, 2))[1:], tables, tmp_path / "side")], 200)


def test_networks_with_their_features(fuzz_sources, tmp_path):
    folder = shutil.copytree(CASES.parent / "networks/cases", tmp_path / "cases")
    arrays = ("edge_array.npz", "network.mat", "edge_index.mat", "node_array.mat")
    names = (*arrays, "musae", "Toy.DIRECTED.cites.tab")
    sources = [(folder / name, {}, folder / name) for name in names]
    write(folder / "pubmed" / names[-1], (folder / names[-1]).read_bytes())
    write(folder / "pubmed/Toy.NODE.paper.tab", PAPERS)
    write(folder / "parts/k=1/part-0.csv", "source,target\n1,2\n")
    write(folder / "parts/k=2/part-0.csv", "source,target\n2,3\n")
    sources += [(folder / name, {}, folder / name) for name in ("pubmed", "parts")]
    x, edges = np.arange(6.0).reshape(3, 2) / 2, write(folder / "e.csv", "from,to\n0,1\n1,2\n")
    np.save(folder / "x.npy", x)
    np.savez(folder / "x.npz", x=x, ids=[2, 1, 0])
    scipy.sparse.save_npz(folder / "s.npz", scipy.sparse.csr_array(x))
    scipy.io.mmwrite(folder / "x.mtx", scipy.sparse.coo_array(x))
    np.savetxt(folder / "x.txt", x, "%g")
    write(folder / "x.csv", 'id,f,list\n0,,"[1, 2]"\n1,0.5,[]\n2,TRUE,[3]\n')
    for path in (*sorted(folder.glob("x.*")), folder / "s.npz"):
        sources.append((edges, {"features": path}, path))
    table = write(folder / "n.csv", "id,x,y,split\n0,1 0,-1,train\n1,0 0,1,test\n2,,2,val\n")
    sources.append((edges, {"nodes": table, "node_y": "y", "unknown": -1}, table))
    fuzz_sources(sources, 300)


def test_archives_and_molecules(fuzz_sources, tmp_path):
    WRITERS["tu"](tmp_path / "set", GRAPHS)
    kinds = ("zip", "gztar", "tar")
    paths = [
        Path(shutil.make_archive(tmp_path / "packed", kind, tmp_path / "set")) for kind in kinds
    ]
    paths += molecule_files(tmp_path, ["CCO", "c1ccccc1"])[1]
    fuzz_sources([(path, {}, path) for path in paths], 150)
