import re

import numpy as np
import pytest

import graphcert
from graphcert import (
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    models,
    pairs,
)
from tests.builders import random_graph

THEM = NodeRegion("them", drop=0.8, labels=[0, 1, 2])
GRAPH = random_graph(8, 0.4)
NAMED = GRAPH.replace(node_ids=range(8))


def model(samples):
    return np.diff(samples.offsets) > 1


def smoothed(*regions):
    return Smoothed(model, Noise([*regions, THEM]))


def by_nodes(*regions):
    return Partitioned(model, [*regions, THEM._with()], by="nodes", parts=3)


def swaps(graph):
    return Verified(model, [THEM]).certify(graph, budget={"them.label": 1})


WHERE = Region("near", pairs.where(lambda nodes, u, v: v - u < len(nodes) / 2), flip=0.1)
BONDS = GRAPH.replace(edge_features=np.ones(len(GRAPH.edges)))._marked(
    graphcert._graphs.derived.marks.Derived.EDGE_DATA
)
LARGE = random_graph(60)
CASES = {
    "within, between": lambda: smoothed(WHERE),
    "could move other pairs": lambda: smoothed(Region("old", pairs.existing_edges(), flip=0.1)),
    "'near' can read other nodes": lambda: by_nodes(WHERE),
    "'low' goes by node ids": lambda: smoothed(Region("low", pairs.within(id=range(3)))).certify(
        GRAPH
    ),
    "'one' goes by node ids": lambda: smoothed(Region("one", pairs.listed([(0, 1)]))).certify(
        GRAPH
    ),
    "'few' goes by node ids": lambda: smoothed(NodeRegion("few", {"id": 1})).certify(GRAPH),
    "mere positions": lambda: by_nodes().certify(GRAPH),
    'by="nodes"': lambda: Partitioned(model, [Region("all", delete=0.5), THEM]),
    "no end of variants": lambda: Verified(model, [THEM]).certify(GRAPH, budget={"them.add": 1}),
    "Use Smoothed.certify": lambda: Verified(model, [THEM]).certify(GRAPH, budget={"them": 1}),
    "anchored=False": lambda: smoothed().certify(GRAPH.replace(anchored=True)),
    "no budget counts": lambda: by_nodes().certify(NAMED.replace(anchored=True)),
    "node data. An attacked": lambda: Verified(model, [THEM]).certify(
        GRAPH.replace(anchored=True), budget={"them.delete": 1}
    ),
    "edge_features=None": lambda: smoothed().certify(BONDS, samples=10),
    "Leave anchors out": lambda: smoothed().predict(GRAPH, anchors=GRAPH),
    "features repeat the labels": lambda: swaps(
        GRAPH.replace(node_features=np.eye(3)[GRAPH.node_labels])
    ),
    "'mass' repeats the labels": lambda: swaps(
        LARGE.replace(node_attrs={"mass": 12 + 2 * LARGE.node_labels})
    ),
    "a graph has none": lambda: swaps(GRAPH.replace(node_labels=None)),
    "needs the labels": lambda: Noise([NodeRegion("a", drop=0.5)]).worst_case(1, {"a.label": 1}),
    "No node can be in 'b.add'": lambda: Noise([THEM, NodeRegion("b")]).worst_case(1, {"b.add": 1}),
    "list 2 to": lambda: NodeRegion("a", labels="C"),
    "drop in region": lambda: NodeRegion("a", drop=1.5),
    "takes regions=": lambda: models.WL().fit([GRAPH], budget={"them.label": 1}),
    "that drops nodes": lambda: models.WL().fit([GRAPH], budget={"them.add": 1}, regions=[THEM]),
}


@pytest.mark.parametrize("words", CASES)
def test_what_no_true_certificate_covers_is_refused_with_its_remedy(words):
    with pytest.raises(GraphCertError, match=re.escape(words)):
        CASES[words]()


@pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")
def test_ids_that_were_given_count_as_stable_even_if_they_count_from_zero():
    assert by_nodes().certify(NAMED.replace(y=1))[0].votes
    assert smoothed(Region("low", pairs.within(id=range(3)))).certify(NAMED, samples=10)[0].votes


def test_labels_from_a_one_hot_x_are_withheld_since_one_node_could_unmake_them():
    def unlabelled(samples):
        assert samples.nodes.labels is None
        return model(samples)

    data = Graph(3, [(0, 1), (1, 2)], node_features=np.eye(3)).to_pyg()
    with pytest.warns(graphcert.GraphCertWarning, match="get no labels"):
        assert Smoothed(unlabelled, Noise([NodeRegion("n", drop=0.1)])).predict(data, seed=0) == [1]


def test_labels_that_no_node_has_are_pointed_out():
    def certify(labels):
        Verified(model, [NodeRegion("atoms", labels=labels)]).certify(
            GRAPH, budget={"atoms.label": 1}
        )

    with pytest.warns(graphcert.GraphCertWarning, match="swaps mean nothing"):
        certify([8, 9])
    with pytest.raises(graphcert.GraphCertError, match="a region names 'C', 'N'"):
        certify(["C", "N"])
