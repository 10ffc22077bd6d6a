"""Write a graph, certify it, change the file within the certified budget, load it, and predict as
the docs say: with the trusted graph as the anchor if the certificate is anchored, and else without.

The models answer with a digest of all that they can see besides the edges. So every vote agrees,
much is certified, and the least trace of the change in anything else gives another answer.
"""

import gzip
import hashlib
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from graphcert import Graph, Noise, Smoothed, load
from graphcert._readers.formats import FORMATS
from tests.builders import all_pairs, write_tu
from tests.readers.writers import WRITERS, adjacency, csr_parts, hub_rows, lines, ogb, write

NOISES = [Noise.uniform(delete=0.9), Noise.uniform(delete=1), Noise.uniform(flip=0.4)]
NAMES = ["ann", "bob", "cyd", "dee", "eve", "fay"]


def bond(u, v):
    return 10 * (min(u, v) + 1) + max(u, v)


def sees_all(noise, trusted):
    """It also checks that each edge that was there before has the features that it had."""
    features = trusted.edge_features
    rows = [] if features is None else features.tolist()
    known = dict(zip(map(tuple, trusted.edges.tolist()), rows, strict=False))

    def model(samples):
        nodes = samples.nodes
        data = [nodes.ids, nodes.labels, nodes._dense_features(), *nodes.attrs.values()]
        view = [samples.num_nodes, samples.directed, list(nodes.attrs)]
        view += [None if values is None else values.tolist() for values in data]
        odd = np.zeros(len(samples), int)
        if not noise.regions[0].add:
            shown = samples.edge_features
            view.append(None if shown is None else shown.shape[1])
            rows = zip(
                samples.edges.tolist(), [] if shown is None else shown.tolist(), strict=False
            )
            owner = np.repeat(np.arange(len(samples)), np.diff(samples.offsets))
            odd[owner[[i for i, (e, r) in enumerate(rows) if known.get(tuple(e), r) != r]]] = 1
        return 2 * int(hashlib.sha256(repr(view).encode()).hexdigest()[:12], 16) + odd

    return model


def edge_list(names, suffix=".csv", table=False):
    def writer(folder, graphs):
        rows = [(names[u], names[v]) for u, v in graphs[0].edges.tolist()]
        assume(rows and ("x" not in rows[0] or len(rows) == 1))  # Empty, or under a title.
        labels = dict(zip(names, graphs[0].node_labels.tolist(), strict=False))
        options = {"nodes": {"id": list(labels), "label": list(labels.values())}} if table else {}
        path = write(folder / f"graph{suffix}", lines(rows, "," if suffix == ".csv" else " "))
        return path, {"format": "edges", "header": False, "directed": graphs[0].directed, **options}

    return writer


def json_with_features(folder, graphs):
    graph = graphs[0]
    nodes = [{"id": name, "x": [0.5 * i, 7]} for i, name in enumerate(NAMES[: graph.num_nodes])]
    links = [
        {"source": NAMES[u], "target": NAMES[v], "edge_attr": [bond(u, v)]}
        for u, v in graph.edges.tolist()
    ]
    document = {"directed": graph.directed, "nodes": nodes, "links": links}
    return write(folder / "graph.json", json.dumps(document)), {}


def tu_with_features(folder, graphs):
    graph = graphs[0]
    write(folder / "TOY_node_attributes.txt", lines([0.5 * i, 7] for i in range(graph.num_nodes)))
    both_ways = [[bond(u, v)] for u, v in graph.edges.tolist() for _ in range(2)]
    write(folder / "TOY_edge_labels.txt", lines(both_ways))
    return write_tu(folder, graphs), {}


def ogb_with_features(folder, graphs):
    graph = graphs[0]
    parts = {
        "node-feat": [[0.5 * i, 7] for i in range(graph.num_nodes)],
        "edge-feat": [[bond(u, v), 1] for u, v in graph.edges.tolist()],
    }
    for name, rows in parts.items():
        write(folder / f"raw/{name}.csv.gz", gzip.compress(lines(rows).encode()))
    return ogb(folder, graphs)


def ogb_nodes(folder, graphs):
    classes = lines([y] for y in graphs[0].node_labels)
    write(folder / "raw/node-label.csv.gz", gzip.compress(classes.encode()))
    return ogb_with_features(folder, graphs)


def attributed_npz(folder, graphs):
    graph = graphs[0]
    words = [[0.5 * i, 7] for i in range(graph.num_nodes)]
    edges = csr_parts("adj_", adjacency(graph))
    np.savez(folder / "graph.npz", **edges, attr_matrix=words, labels=graph.node_labels)
    return folder / "graph.npz", {}


def citations(folder, graphs):
    graph = graphs[0]
    papers = [[NAMES[i], y] for i, y in enumerate(graph.node_labels)]
    write(folder / "toy.content", lines(papers, "\t"))
    write(folder / "toy.cites", lines([[NAMES[v], NAMES[u]] for u, v in graph.edges], "\t"))
    return folder, {"directed": graph.directed}


def named_matrix(folder, graphs):
    names = NAMES[: graphs[0].num_nodes]
    rows = [[name, *row] for name, row in zip(names, adjacency(graphs[0]), strict=True)]
    return write(folder / "graph.csv", lines([["", *names], *rows])), {}


def digraph6(folder, graphs):
    bits = np.append(adjacency(graphs[0]).ravel(), [0] * (-(graphs[0].num_nodes ** 2) % 6))
    codes = [graphs[0].num_nodes, *bits.reshape(-1, 6) @ [32, 16, 8, 4, 2, 1]]
    return write(folder / "graph.d6", b"&" + bytes(63 + int(code) for code in codes)), {}


def triangles(folder, graphs):
    row = adjacency(graphs[0])[np.triu_indices(graphs[0].num_nodes, 1)]
    return write(folder / "graphs.csv", lines([row])), {"format": "triangles", "order": "upper"}


def by_edges_alone(suffix, spell):
    """The file names a node only where it has an edge."""

    def writer(folder, graphs):
        pairs = [[NAMES[u], NAMES[v]] for u, v in graphs[0].edges.tolist()]
        assume(pairs)
        options = {"directed": graphs[0].directed, "header": False}
        return write(folder / f"graph{suffix}", spell(pairs)), options

    return writer


def dot_of_edges(pairs):
    # In a subgraph at an edge's end, a node looks declared.
    return "digraph {" + "".join(f"{{{u}}} -> {{{v}}};" for u, v in pairs) + "}"


def pajek_with_both_headings(folder, graphs):
    rows = lines(graphs[0].edges + 1, " ")
    links = f"*Arcs\n{rows}*Edges\n" if graphs[0].directed else f"*Arcs\n*Edges\n{rows}"
    return write(folder / "graph.net", f"*Vertices {graphs[0].num_nodes}\n{links}"), {}


def hub_row_with_features(folder, graphs):
    [row] = hub_rows(graphs)
    row["node_feat"] = [[0.5 * i, 7] for i in range(row.pop("num_nodes"))]
    row["edge_attr"] = [[bond(u, v)] for u, v in zip(*row["edge_index"], strict=True)]
    return write(folder / "graph.jsonl", json.dumps(row)), {}


def beside_edges(name, save):
    """An edge list, and a file with a row of features for each node."""

    def writer(folder, graphs):
        graph = graphs[0]
        assume(graph.num_edges)
        write(folder / "edges.csv", lines([["source", "target"], *graph.edges]))
        save(folder / name, [[0.5 * i, 7] for i in range(graph.num_nodes)])
        return folder, {}

    return writer


def edge_array(folder, graphs):
    assume(len(graphs[0].edges) != 2)  # Those may be rows or columns, and are refused.
    np.savez(folder / "graph.npz", edges=graphs[0].edges, y=graphs[0].node_labels)
    return folder / "graph.npz", {"directed": graphs[0].directed}


def pubmed(folder, graphs):
    assume(graphs[0].num_edges)
    rows = [[0, f"paper:{u}", "|", f"paper:{v}"] for u, v in graphs[0].edges]
    papers = [[i, f"label={y}"] for i, y in enumerate(graphs[0].node_labels)]
    write(folder / "a.DIRECTED.cites.tab", "DIRECTED\tcites\nNO_FEATURES\n" + lines(rows, "\t"))
    write(folder / "a.NODE.paper.tab", "NODE\tpaper\ncat=10,11:label\n" + lines(papers, "\t"))
    return folder, {"directed": graphs[0].directed}


def pubmed_edges(pairs):
    return "DIRECTED\tcites\nNO_FEATURES\n" + lines(([0, u, "|", v] for u, v in pairs), "\t")


def in_memory(convert):
    return lambda folder, graphs: (convert(graphs[0]), {})


def pyg_without_a_count(graph):
    data = pytest.importorskip("torch_geometric.data")
    assume(graph.num_edges)
    return data.Data(edge_index=graph.to_pyg().edge_index)


SOURCES = {
    **WRITERS,
    "edges by name": edge_list(NAMES),
    "edges by number": edge_list([30, 10, 50, 20, 60, 40], ".edges"),
    "edges by both": edge_list([3, "x", 5, 2, 1, 4]),
    "edges with nodes": edge_list(NAMES, table=True),
    "json with features": json_with_features,
    "tu with features": tu_with_features,
    "ogb with features": ogb_with_features,
    "ogb nodes with features": ogb_nodes,
    "attributed npz": attributed_npz,
    "cites": citations,
    "pubmed": pubmed,
    "edges by pubmed-cites": by_edges_alone(".tab", pubmed_edges),
    "edge array": edge_array,
    "a table of features": beside_edges(
        "x.csv", lambda p, x: write(p, lines([i, *r] for i, r in enumerate(x)))
    ),
    "matrix with names": named_matrix,
    "digraph6": digraph6,
    "triangles": triangles,
    "edges by pairs": by_edges_alone(".json", lambda pairs: json.dumps({"edges": pairs})),
    "edges by dot": by_edges_alone(".dot", dot_of_edges),
    "edges by adjlist": by_edges_alone(".adjlist", lines),
    "pajek with both headings": pajek_with_both_headings,
    "hub row with features": hub_row_with_features,
    "array": in_memory(adjacency),
    "networkx": in_memory(Graph.to_networkx),
    "pyg": in_memory(lambda graph: pytest.importorskip("torch_geometric") and graph.to_pyg()),
    "pyg without a count": in_memory(pyg_without_a_count),
}
UNDIRECTED = ("tu", "ogb", "gin", "edges", "graph6", "sparse6", "tu with", "ogb with", "mtx array")
UNDIRECTED += ("triangles", "xlsx", "parquet", "edge pairs", "sif", "adjlist")
MOLECULES = ["c1ccccc1", "Cc1ccncc1", "C=CC=CO", "C1CC1N", "c1ccoc1"]


def test_every_format_is_tried():
    assert set(FORMATS) <= {
        *(name.removeprefix("edges by ") for name in SOURCES),
        "smiles",
        "cxsmiles",
        "sdf",
    }


def flipped(graph, flips):
    edges = set(map(tuple, graph.edges.tolist())) ^ set(flips)
    return sorted(edges)


def check(trusted, graph, change, data):
    """`change` takes flips of `graph`'s pairs to the graph that is deployed on."""
    noise = data.draw(st.sampled_from(NOISES))
    model = sees_all(noise, trusted)
    certificate = Smoothed(model, noise).certify(trusted, samples=200, seed=0, workers=1)[0]
    pairs = all_pairs(graph.num_nodes, graph.directed)
    edges = [pair for pair in map(tuple, graph.edges.tolist()) if pair in pairs]
    # Deletions are what makes nodes and features vanish.
    flips = data.draw(st.sets(st.sampled_from(pairs + 3 * edges), min_size=1, max_size=3))
    assert certificate.certifies(len(flips))
    anchors = trusted if certificate.anchored else None
    answers = Smoothed(model, noise).predict(change(flips), anchors=anchors, samples=64, workers=1)
    assert answers == [certificate.prediction]


@pytest.mark.parametrize("source", SOURCES)
@settings(max_examples=25)
@given(data=st.data())
def test_no_change_of_a_file_within_the_budget_changes_the_answer(source, data):
    n = data.draw(st.integers(3, 6))
    directed = source not in UNDIRECTED and not source.endswith("features")
    directed = directed and data.draw(st.booleans())
    edges = data.draw(st.sets(st.sampled_from(all_pairs(n, directed)), min_size=1, max_size=6))
    graph = Graph(n, sorted(edges), directed=directed, y=1, node_labels=np.arange(n) % 2 + 10)

    def through_file(graph):
        with tempfile.TemporaryDirectory() as folder:
            path, options = SOURCES[source](Path(folder), [graph])
            return load(path, **options)[0]

    def change(flips):
        assume(
            source not in ("edges", "xlsx", "parquet") or flipped(graph, flips)
        )  # An empty table is refused.
        changed = through_file(graph.replace(edges=flipped(graph, flips)))
        # The docs call for directed= where arcs that happen to be symmetric read as edges.
        assume(trusted.directed or not changed.directed)
        if source.startswith(("edges by", "pyg without")):
            # A node that only a new edge brings is refused, and no certificate covers it.
            assume(all(graph.edges.max() >= max(pair) for pair in flips))
            assume(source.startswith("pyg") or set(np.ravel(list(flips))) <= set(graph.edges.flat))
        return changed

    with warnings.catch_warnings(action="ignore"):
        trusted = through_file(graph)
        check(trusted, graph, change, data)


@pytest.mark.parametrize("options", [{}, {"hydrogens": True}, {"bond_derived": True}], ids=str)
@pytest.mark.parametrize("suffix", [".smi", ".sdf"])
@settings(max_examples=15)
@given(data=st.data())
def test_no_change_of_a_loaded_molecule_within_the_budget_changes_the_answer(suffix, options, data):
    chem = pytest.importorskip("rdkit.Chem")
    smiles = data.draw(st.sampled_from(MOLECULES))
    text = smiles if suffix == ".smi" else chem.MolToMolBlock(chem.MolFromSmiles(smiles))
    with tempfile.TemporaryDirectory() as folder:
        molecule = load(write(Path(folder) / f"molecule{suffix}", text + "\n"), **options)[0]

    def change(flips):
        """As if the ring were no longer aromatic: every bond becomes a single one."""
        edges = flipped(molecule, flips)
        single = np.zeros((len(edges), molecule.edge_features.shape[1]), int)
        return molecule.replace(edges=edges, edge_features=single)

    with warnings.catch_warnings(action="ignore"):
        check(molecule, molecule, change, data)
