"""Random data sets come back equal."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcert import Graph, load
from tests.readers.writers import UNDIRECTED_ONLY, WITH_NODE_LABELS, WRITERS, molecule_files

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")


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
