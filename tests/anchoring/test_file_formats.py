"""What a format derives from its edges is marked, and comes from the anchor in deployment."""

import json
import warnings

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    GraphCertWarning,
    Noise,
    Region,
    Smoothed,
    load,
    load_run,
    models,
    pairs,
)
from tests.builders import random_graph
from tests.runs import no_report  # noqa: F401

pytestmark = [
    pytest.mark.filterwarnings("error::graphcert.GraphCertWarning"),
    pytest.mark.filterwarnings("ignore:The model never reacted"),
]

ERASE, DELETING = Noise.uniform(delete=1), Noise.uniform(delete=0.9)
TRIANGLE = "u,v\nv,w\nw,u\n"


@pytest.fixture
def read(tmp_path):
    def read(text, name="graph.csv", **options):
        (tmp_path / name).write_text(text)
        return load(tmp_path / name, **options)

    return read


def node_count(samples):
    return samples.num_nodes


def reading(value, noise=ERASE):
    """A classifier that answers with what `value` finds in the samples, as text."""
    return Smoothed(lambda samples: [str(value(samples))] * len(samples), noise)


@pytest.mark.usefixtures("no_report")
def test_an_edge_lists_nodes_are_anchored(read, tmp_path):
    trusted, smoothed = read(TRIANGLE + "w,leaf\n"), reading(node_count)
    run = smoothed.certify(trusted, out=tmp_path / "run")
    assert (run[0].prediction, run[0].radius(), run.anchored) == ("4", np.inf, True)
    assert "the nodes and their order" in str(load_run(tmp_path / "run"))
    assert smoothed.predict(read(TRIANGLE), anchors=trusted) == ["4"]
    with pytest.raises(GraphCertError, match="trusted=True"):
        smoothed.predict(read(TRIANGLE))
    assert smoothed.predict(read(TRIANGLE), trusted=True) == ["3"]
    with pytest.raises(GraphCertError, match="no node 'new'"):
        smoothed.predict(read(TRIANGLE + "w,new\n"), anchors=trusted)


def test_a_node_table_or_the_users_word_fixes_the_nodes(read):
    listed = read(TRIANGLE, nodes={"id": ["w", "v", "u", "leaf"]})
    vouched = read(TRIANGLE)[0].replace(anchored=False)
    assert not reading(node_count).certify([*listed, vouched]).anchored


def test_graphs_that_share_out_one_node_table_take_their_nodes_from_the_edges(read):
    text = "graph,source,target\ng,a,b\nh,c,d\n"
    assert reading(node_count).certify(read(text, nodes={"id": list("abcd")})).anchored


@pytest.mark.parametrize(
    "table",
    [
        "1,red\n2,blue\n3,blue\n",
        "person,team\n1,a\n2,b\n3,b\n",
        ",person,label\n0,3,a\n1,2,b\n2,1,b\n",
    ],
)
@pytest.mark.parametrize("changed", ["2,3\n", "1,2\n"])
def test_a_node_table_that_is_understood_through_the_edges_fixes_nothing(
    read, tmp_path, table, changed
):
    (tmp_path / "people.csv").write_text(table)
    options = {"nodes": tmp_path / "people.csv", "format": "edges", "header": False}
    trusted = read("1,2\n2,3\n", **options)
    smoothed = reading(lambda s: (s.nodes.ids, s.nodes.labels, dict(s.nodes.attrs)))
    certificate = smoothed.certify(trusted)[0]
    assert certificate.anchored
    if table.startswith(",") and "3" not in changed:  # Then the index fits the edges too.
        with pytest.raises(GraphCertError, match="numbers of the rows, or person"):
            read(changed, **options)
    else:
        again = read(changed, **options)
        assert smoothed.predict(again, anchors=trusted) == [certificate.prediction]


def test_a_shared_node_table_is_anchored_if_one_graph_could_come_apart(read):
    rows, nodes = "graph,source,target\ng,a,b\ng,b,c\nh,c,d\n", {"id": list("abcd")}
    assert reading(node_count).certify(read(rows, nodes=nodes)).anchored
    assert not reading(node_count).certify(read(rows + "h,a,b\n", nodes=nodes)).anchored


def test_positions_are_not_taken_for_an_anchors_ids():
    trusted = Graph(3, [(0, 1)], node_ids=[2, 0, 1], anchored=True)
    with pytest.raises(GraphCertError, match="only one has ids"):
        reading(node_count).predict(Graph(3, [(0, 1)]), anchors=trusted)


def test_ids_and_rounded_features_survive_pyg(read):
    pytest.importorskip("torch_geometric")
    trusted, changed = (read(rows)[0].to_pyg() for rows in ("a,b\nb,c\nb,d\n", "b,c\nb,d\n"))
    seen, untouched = [], Noise.uniform(delete=0)
    smoothed = Smoothed(lambda s: seen.append(s.edges.tolist()) or [0] * len(s), untouched)
    smoothed.predict(changed, anchors=trusted, workers=1)
    assert seen[-1] == [[1, 2], [1, 3]]
    precise = Graph(2, [(0, 1)], node_features=[0.1, 0.7])
    assert smoothed.predict(precise.to_pyg(), anchors=precise) == [0]


def test_with_a_header_further_rows_that_are_skipped_are_checked_too(read):
    rows = "step,next\na,b\nb,c\nstart,end\nc,d\n"
    trusted = read(rows + "start,a\n", header=True)
    with pytest.raises(GraphCertError, match="taken for a header"):
        reading(node_count).predict(read(rows, header=True), anchors=trusted)


def test_lengths_scaled_by_the_longest_are_found_beside_a_graph_of_one_edge():
    path = Graph(3, [(0, 1), (1, 2)], edge_features=[0.3, 1.0])
    graphs = [path, Graph(2, [(0, 1)], edge_features=[1.0])]
    assert reading(node_count, DELETING).certify(graphs, samples=64)[0].anchored


def test_codes_of_elements_in_one_molecule_are_not_degrees(data):
    assert not reading(node_count).certify(load(data / "Mutagenicity.zip")[106]).anchored


def test_nodes_are_matched_by_id_though_their_order_and_type_changed(read):
    def view(samples):
        return samples.nodes.ids.tolist(), samples.nodes.ids[samples.edges[:2]].tolist()

    with pytest.warns(GraphCertWarning, match="stands among numbers"):
        trusted = read("3,1\n1,x\n2,3\n", header=False)
    samples, untouched = [], Noise.uniform(delete=0)
    smoothed = Smoothed(lambda s: samples.append(view(s)) or np.zeros(len(s), int), untouched)
    smoothed.predict(read("2,3\n1,2\n", header=False), anchors=trusted, workers=1)
    assert samples[-1] == (["3", "1", "x", "2"], [["3", "2"], ["1", "2"]])


def test_anchors_go_by_name_when_rows_reorder_or_remove_graphs(read, cli, tmp_path):
    head = "graph,source,target\n"
    trusted = read(head + "g,a,b\nh,a,b\ng,b,c\nk,a,b\n", "trusted.csv")
    changed = read(head + "h,a,b\ng,b,c\n")
    assert reading(node_count).predict(changed, anchors=trusted) == ["2", "3"]
    (tmp_path / "m.py").write_text("def model(samples): return [samples.num_nodes] * len(samples)")
    options = ["--model", f"{tmp_path}/m.py:model", "--anchors", tmp_path / "trusted.csv"]
    out = cli("predict", tmp_path / "graph.csv", *options, "--limit=1", "--json").out
    assert json.loads(out)["predictions"][0]["prediction"] == 2


def test_an_edge_that_a_deletion_turns_into_a_header_is_refused(read):
    trusted = read("parent,child\nchild,toy\ntoy,box\n")
    changed = "parent,child\ntoy,box\n"
    with pytest.raises(GraphCertError, match=r"taken for a header.*header=False"):
        reading(node_count).predict(read(changed), anchors=trusted)
    with pytest.raises(GraphCertError, match="taken for a header"):
        read(changed, nodes={"id": ["parent", "child", "toy", "box"]})
    assert read(changed, header=False)[0].num_edges == 2


def test_an_edge_that_a_deletion_turns_into_a_title_is_refused(read):
    with pytest.warns(GraphCertWarning, match="stands among numbers"):
        trusted = read("x,9\n1,2\n2,3\n3,4\n3,x\n9,1\n", header=False)
    with pytest.raises(GraphCertError, match="put it last"):
        reading(node_count).predict(read("x,9\n1,2\n2,3\n", header=False), anchors=trusted)


def test_a_matrix_is_directed_by_its_edges_unless_that_is_said():
    one_way, symmetric = np.array([[0, 1, 1], [1, 0, 0], [0, 1, 0]]), 1 - np.eye(3, dtype=int)
    smoothed = reading(lambda s: s.directed)
    assert smoothed.certify(load(one_way)).anchored
    assert smoothed.predict(load(symmetric), anchors=load(one_way)) == ["True"]
    assert not smoothed.certify(load(one_way, directed=True)).anchored
    with pytest.raises(GraphCertError, match="are undirected"):
        smoothed.predict(load(symmetric))
    smoothed = reading(lambda s: s.directed)
    assert not smoothed.certify(load(symmetric)).anchored
    with pytest.raises(GraphCertError, match="one is directed"):
        smoothed.predict(load(one_way), anchors=load(symmetric))


def node_link(links, nodes=({"id": 0}, {"id": 1}, {"id": 2})):
    rows = [dict(zip(("source", "target", "edge_attr"), link, strict=False)) for link in links]
    return json.dumps({"nodes": nodes, "links": rows}), "graph.json"


def test_one_edge_without_features_does_not_take_away_the_others(read):
    with pytest.raises(GraphCertError, match="from 1 to 2 has no edge_attr of 1 numbers"):
        read(*node_link([(0, 1, [2.5]), (1, 2)]))


def test_a_file_that_could_lose_its_last_edge_could_lose_its_edge_features(read):
    trusted = read(*node_link([(0, 1, [2]), (1, 2, [3])]))
    smoothed = reading(lambda s: s.edge_features is None, DELETING)
    assert smoothed.certify(trusted, samples=200).anchored
    fresh = reading(lambda s: s.edge_features is None, DELETING)
    assert fresh.predict(read(*node_link([])), anchors=trusted) == ["False"]


def test_links_that_fit_both_names_and_positions_are_refused(read):
    named = [{"name": 1}, {"name": 2}, {"name": 3}]
    assert read(*node_link([(1, 2), (2, 3)], named))[0].node_ids.tolist() == [1, 2, 3]
    with pytest.raises(GraphCertError, match='whether "name" stands for it'):
        read(*node_link([(1, 2)], named))
    assert read(*node_link([(1, 2)], named), columns={"node": "name"})[0].edges.tolist() == [[0, 1]]
    labelled = [{"label": 1}, {"label": 2}, {"label": 3}]
    trusted = read(*node_link([(1, 2), (2, 3)], labelled))
    assert trusted[0].anchored
    with pytest.raises(GraphCertError, match="only one has ids"):
        reading(node_count).predict(read(*node_link([(1, 2)], labelled)), anchors=trusted)


@pytest.mark.parametrize(
    "other",
    [{"node_labels": [1, 1, 1]}, {"node_features": [0, 0, 1]}, {"node_attrs": {"age": [1, 2, 3]}}],
)
def test_an_anchor_with_other_node_data_is_refused_unless_that_is_anchored(other):
    trusted = Graph(3, [(0, 1)], node_labels=[0, 0, 1], node_features=[5, 6, 7])
    noise = Noise([Region("edges", pairs.existing_edges(), flip=0.1), Region("o", flip=0.1)])
    smoothed = reading(lambda s: (s.nodes.labels, s.nodes.features, s.nodes.attrs), noise)
    with pytest.raises(GraphCertError, match=r"differ in their node .*anchored=True"):
        smoothed.predict(trusted.replace(**other), anchors=trusted)
    declared = trusted.replace(anchored=True)
    expected = smoothed.certify(declared, samples=100)[0].prediction
    assert smoothed.predict(trusted.replace(**other), anchors=declared) == [expected]


def test_stored_degrees_or_adjacency_anchor_the_run_whatever_made_the_graph():
    graph = random_graph(12, seed=1)
    adjacency = Noise.uniform(flip=0).sample(graph, 1).dense()[0]
    for features in (adjacency.sum(axis=0), adjacency):
        with pytest.warns(GraphCertWarning, match="marked as anchored"):
            assert reading(node_count).certify(graph.replace(node_features=features)).anchored


def aromatic_bonds(samples):
    owner = np.repeat(np.arange(len(samples)), np.diff(samples.offsets))
    return np.bincount(owner, samples.edge_features[:, 0] != 3, len(samples)) == 0


def test_bond_types_anchor_a_model_that_can_read_them(read):
    pytest.importorskip("rdkit")
    molecules = read("smiles,y\nc1ccccc1,0\nC=CC=CC=C,1\n")
    benzene, opened = molecules
    smoothed = Smoothed(aromatic_bonds, Noise.uniform(delete=0.6))
    for graphs in (molecules, [Graph.from_networkx(g.to_networkx()) for g in molecules]):
        with warnings.catch_warnings(action="ignore"):
            assert all(c.anchored for c in smoothed.certify(graphs, samples=200))
    assert smoothed.predict(opened, anchors=benzene, seed=0) == [True]
    with pytest.raises(GraphCertError, match="trusted=True"):
        smoothed.predict(opened, seed=0)
    assert smoothed.predict(opened, trusted=True, seed=0) == [False]
    assert not Smoothed(models.WL().fit(molecules), DELETING).certify(molecules).anchored
    assert not reading(node_count, Noise.uniform(flip=0.5)).certify(benzene, samples=64).anchored


def test_hydrogens_as_nodes_anchor_every_model(read):
    pytest.importorskip("rdkit")
    ethane, ethene, methanol = read("smiles\nCC\nC=C\nCO\n", hydrogens=True)
    assert reading(node_count).certify(ethane).anchored
    with pytest.raises(GraphCertError, match="No certificate covers new nodes"):
        reading(node_count).predict(ethane, anchors=ethene)
    ethane, methanol = read("smiles\nCC\nCO\n", bond_derived=True)
    with pytest.raises(GraphCertError, match="differ in their node labels"):
        reading(node_count).predict(methanol, anchors=ethane)


def test_a_refusal_blames_the_request_if_the_classifier_is_not_anchored(read, tmp_path):
    def with_nodes(heading):
        (tmp_path / "nodes.csv").write_text(f"{heading},age\nu,30\nv,41\nw,25\n")
        return read(f"source,target\n{TRIANGLE}", nodes=tmp_path / "nodes.csv")

    classifier = Smoothed(lambda samples: [samples.num_nodes] * len(samples), ERASE)
    assert not classifier.certify(with_nodes("id")).anchored
    with pytest.raises(GraphCertError, match=r"These graphs are anchored, though .* headed id"):
        classifier.predict(with_nodes("page"))
    assert classifier.predict(with_nodes("id")) == [3]
