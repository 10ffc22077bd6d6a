"""Random data sets come back equal, and damaged files load or raise GraphCertError."""

import gzip
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcert import Graph, GraphCertError, Noise, load
from tests.builders import random_graph
from tests.readers.writers import UNDIRECTED_ONLY, WITH_NODE_LABELS, WRITERS, write

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

MUTATIONS = int(os.environ.get("GRAPHCERT_TEST_MUTATIONS", 120))


@st.composite
def data_sets(draw, name):
    directed = name not in UNDIRECTED_ONLY and draw(st.booleans())
    graphs = []
    for i in range(draw(st.integers(1, 4))):
        n = draw(st.integers(1 if i else 2, 9))
        ends = st.tuples(st.integers(0, n - 1), st.integers(0, n - 1))
        pairs = draw(st.lists(ends, max_size=15)) + [(0, 1)] * (not i)
        edges = {
            p if directed else tuple(sorted(p)) for p in pairs if name != "graph6" or p[0] != p[1]
        }
        labels = draw(st.lists(st.integers(0, 5), min_size=n, max_size=n))
        y = draw(st.sampled_from([-1, 0, 1, 7]))
        graphs.append(Graph(n, sorted(edges), directed=directed, y=y, node_labels=labels))
    return graphs


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=20)
@given(data=st.data())
def test_random_data_sets_come_back_equal(name, data):
    graphs = data.draw(data_sets(name))
    with tempfile.TemporaryDirectory() as folder:
        source, options = WRITERS[name](Path(folder), graphs)
        found = list(load(source, directed=graphs[0].directed or None, **options))
    keep_labels = name in WITH_NODE_LABELS
    assert [
        g.replace(name=None, **({} if keep_labels else {"node_labels": None})) for g in found
    ] == [g if keep_labels else g.replace(node_labels=None) for g in graphs]


def molecule_files(folder, smiles):
    chem = pytest.importorskip("rdkit.Chem")
    molecules = [chem.MolFromSmiles(text) for text in smiles]
    with chem.SDWriter(str(folder / "set.sdf")) as writer:
        for i, molecule in enumerate(molecules):
            molecule.SetProp("label", str(i % 2))
            writer.write(molecule)
    write(
        folder / "set.csv", "smiles,y\n" + "".join(f"{s},{i % 2}\n" for i, s in enumerate(smiles))
    )
    write(
        folder / "set.smi",
        "SMILES label\n" + "".join(f"{s} {i % 2}\n" for i, s in enumerate(smiles)),
    )
    return molecules, [folder / f"set.{suffix}" for suffix in ("sdf", "csv", "smi")]


FRAGMENTS = st.sampled_from(["C", "N", "O", "S", "C(Cl)", "c1ccccc1", "C(=O)", "C#CC", "C.C"])


@settings(max_examples=15)
@given(st.lists(st.lists(FRAGMENTS, min_size=1, max_size=4).map("".join), min_size=1, max_size=4))
def test_random_molecules_come_back_as_rdkit_has_them(smiles):
    with tempfile.TemporaryDirectory() as folder:
        molecules, paths = molecule_files(Path(folder), smiles)
        for path in paths:
            for i, (graph, molecule) in enumerate(zip(load(path), molecules, strict=True)):
                bonds = [
                    sorted((b.GetBeginAtomIdx(), b.GetEndAtomIdx())) for b in molecule.GetBonds()
                ]
                assert graph.edges.tolist() == sorted(bonds)
                assert graph.node_labels.tolist() == [a.GetSymbol() for a in molecule.GetAtoms()]
                assert graph.y == i % 2


INSERTS = [
    *(
        b"\n",
        b",",
        b" ",
        b";",
        b"\t",
        b'"',
        b"-",
        b".",
        b"#",
        b"[",
        b"]",
        b"{",
        b"<",
        b"\0",
        b"\xff",
    ),
    *(b"9" * 11, b"9" * 30, b"1e999", b"nan", b"null", b"-1", b"0", b"x", "\u00b2".encode(), b"[]"),
]


def damaged(content, chance):
    for _ in range(chance.choice([1, 1, 2, 4])):
        at = chance.randrange(len(content) + 1)
        rows = content.split(b"\n")
        row = chance.randrange(len(rows))
        content = chance.choice(
            [
                content[:at],
                content[:at] + chance.choice(INSERTS) + content[at + chance.choice([0, 1, 3]) :],
                content[:at] + chance.randbytes(1) + content[at + 1 :],
                content[:at] + content[at + chance.randrange(1, 9) :],
                b"\n".join(rows[:row] + rows[row + 1 :]),
                b"\n".join(rows[: row + 1] + rows[row:]),
            ]
        )
    return content


def count_refusals(files, read):
    """Any other exception fails the test."""
    chance, refused = random.Random(0), 0
    for _ in range(MUTATIONS):
        file = chance.choice(files)
        whole = file.read_bytes()
        if file.suffix == ".gz" and chance.random() < 0.8:
            file.write_bytes(gzip.compress(damaged(gzip.decompress(whole), chance)))
        else:
            file.write_bytes(damaged(whole, chance))
        try:
            read()
        except GraphCertError:
            refused += 1
        file.write_bytes(whole)
    return refused


GRAPHS = [random_graph(5, 0.5, seed=i, y=i) for i in range(2)]


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_data_sets_raise_nothing_else(tmp_path, name):
    source, options = WRITERS[name](tmp_path, GRAPHS)
    files = sorted(file for file in tmp_path.rglob("*") if file.is_file())
    assert count_refusals(files, lambda: load(source, **options))


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_damaged_archives_raise_nothing_else(tmp_path, kind):
    WRITERS["tu"](tmp_path / "set", GRAPHS)
    archive = Path(shutil.make_archive(tmp_path / "packed", kind, tmp_path / "set"))
    assert count_refusals([archive], lambda: load(archive))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1 2\n2 3\n3 1\n", {}),
        ("# from to\nann bob 0.5\nbob cy 0.7\n", {"threshold": 0.6}),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", {}),
        ("0;0,5;0\n0,5;0;1\n0;1;0\n", {"threshold": 0.1}),
    ],
)
def test_damaged_tables_of_unknown_format_raise_nothing_else(tmp_path, text, options):
    path = write(tmp_path / "graph.txt", text)
    assert count_refusals([path], lambda: load(path, **options))


def test_damaged_side_tables_of_a_stack_raise_nothing_else(tmp_path):
    stack, _ = WRITERS["npz"](tmp_path, GRAPHS)
    labels = write(tmp_path / "labels.csv", "subject,label\ns1,a\ns2,b\n")
    nodes = write(
        tmp_path / "nodes.csv", "id,lobe,size\n" + "".join(f"{i},l,0.5\n" for i in range(5))
    )
    assert count_refusals([labels, nodes], lambda: load(stack, labels=labels, nodes=nodes))


def test_damaged_molecules_raise_nothing_else(tmp_path):
    for path in molecule_files(tmp_path, ["CCO", "c1ccccc1"])[1]:
        assert count_refusals([path], lambda path=path: load(path))


def test_damaged_noise_files_raise_nothing_else(tmp_path):
    text = '[[region]]\nname = "a"\nwithin = { label = ["C", 1] }\nadd = 0.1\ndelete = 0.5\n'
    path = write(tmp_path / "noise.toml", text)
    assert count_refusals([path], lambda: Noise.load(path))
