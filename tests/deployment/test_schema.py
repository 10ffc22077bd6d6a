"""`predict` holds every input to what training or certifying settled, and changes nothing."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphcert import (
    Dataset,
    Graph,
    GraphCertError,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Smoothed,
    Verified,
    defend,
    load,
    load_defence,
    load_run,
    models,
    pairs,
)
from tests.builders import random_graph
from tests.fixtures.write_v2 import V2

ONE = {"workers": 1}


def edges_of(samples):
    return np.diff(samples.offsets)


def training(count=24, **options):
    each = (random_graph(9, 0.2 + 0.4 * (i % 2), seed=i, y=i % 2, **options) for i in range(count))
    return Dataset(each)


def test_one_request_changes_no_later_answer(tmp_path):
    pytest.importorskip("torch_geometric")
    graphs = training()
    Partitioned(models.WL(), parts=5).fit(graphs).save(tmp_path / "model")
    deployed, data = load_defence(tmp_path / "model"), [graph.to_pyg() for graph in graphs]
    before, state = deployed.predict(data), pickle.dumps(deployed.classifier._schema)
    one_way = data[0].clone()
    one_way.edge_index = one_way.edge_index[:, one_way.edge_index[0] < one_way.edge_index[1]]
    refusal = pytest.raises(GraphCertError, match="are directed, and the classifier's are undir")
    with pytest.warns(UserWarning, match="read as directed"), refusal:
        deployed.predict(one_way)
    assert deployed.predict(data) == before
    assert pickle.dumps(deployed.classifier._schema) == state


@pytest.mark.filterwarnings("ignore:The model never reacted")
def test_deleting_the_last_edge_does_not_hide_that_edges_had_features():
    featured, emptied = Graph(3, [(0, 1)], edge_features=[[1.0]]), Graph(3, [])
    smoothed = Smoothed(
        lambda samples: np.full(len(samples), int(samples.edge_features is not None)),
        Noise.uniform(delete=0.1),
    )
    # A warning that is raised must not cost the schema.
    with warnings.catch_warnings(), pytest.raises(UserWarning):
        warnings.filterwarnings("error", "The model predicts")
        smoothed.certify([featured.replace(y=y) for y in (7, 8)], samples=100)
    assert smoothed.predict(emptied) == [1]
    with pytest.raises(GraphCertError, match=r"none for edge_features.*another classifier"):
        smoothed.certify(Graph(3, [(0, 1)]), samples=100)


def test_a_saved_classifier_knows_that_its_graphs_are_directed(tmp_path):
    pytest.importorskip("torch_geometric")
    Verified(models.WL().fit(training(directed=True))).save(tmp_path / "model")
    deployed = load_defence(tmp_path / "model")
    both_ways = Graph(3, [(0, 1), (1, 0)], directed=True, node_labels=[0, 1, 2])
    assert deployed.classifier._to_predict(both_ways.to_pyg(), None, False).graphs.directed
    with pytest.raises(GraphCertError, match=r"undirected.*directed=True"):
        deployed.predict(both_ways.replace(edges=[(0, 1)], directed=False))


def dummies(samples):
    columns = pd.get_dummies(pd.Series(samples.nodes["tier"]), prefix="tier")
    row = columns.reindex(columns=["tier_1", "tier_2"], fill_value=0).sum()
    return np.tile([row.tier_2 + 0.5, row.tier_1], (len(samples), 1))


def tiers(values):
    return Graph(len(values), [(0, 1)], node_ids=range(len(values)), node_attrs={"tier": values})


@pytest.mark.filterwarnings("ignore:The model never reacted")
@pytest.mark.parametrize("proof", ["partition", "smoothing"])
def test_one_added_node_cannot_change_the_type_of_the_others(proof):
    noise = Noise([NodeRegion("n", drop=0.8)])

    def fresh():
        if proof == "partition":
            return Partitioned(dummies, noise, parts=7, by="nodes", classes=[0, 1]), ONE
        return Smoothed(dummies, noise, classes=[0, 1]), {"samples": 40, "seed": 0, **ONE}

    classifier, options = fresh()
    assert classifier.certify(tiers([1] * 40), **options)[0].prediction == 1
    assert classifier.predict(tiers([1] * 40 + [2.0]), **options) == [1]
    for odd in (0.5, np.nan):
        with pytest.raises(GraphCertError, match=r"float64.*'tier'.*int64"):
            classifier.predict(tiers([1] * 40 + [odd]), **options)
        with pytest.raises(GraphCertError, match="mostly whole"):
            fresh()[0].predict(tiers([1] * 40 + [odd]), **options)


def test_graphs_of_one_run_get_one_type():
    seen = set()

    def model(samples):
        seen.add(samples.nodes["tier"].dtype.name)
        return edges_of(samples) % 2

    verified = Verified(model)
    verified.certify([tiers([1, 2]), tiers([1, 2.5])], budget=1, **ONE)
    verified.predict(tiers([3, 4]))
    assert seen == {"float64"}


def accounts(flags):
    random = np.random.default_rng(0)
    y = np.arange(len(flags)) % 2
    x = np.eye(2)[y] + random.normal(size=(len(y), 2)) / 2
    base = random_graph(len(flags), 0.1, labels=0)
    return base.replace(node_features=x, node_y=y, node_attrs={"verified": flags})


@pytest.mark.parametrize(
    ("trained", "named", "odd", "said"),
    [
        (
            [False, True],
            False,
            ["False", "True"],
            "text for the node attribute 'verified'.*booleans",
        ),
        ([False, True], False, [0, 1], "numbers.*booleans"),
        (["no", "yes"], "no", ["No", "yes"], "'No' for 'verified', and a region names 'no'"),
        (["no", "yes"], "no", ["no", " no"], "' no' for 'verified'"),
        (["no", "yes"], "no", ["false", "true"], "'false' for 'verified'"),
        ([0.1, 0.7], 0.1, list(np.float32([0.1, 0.7])), "0.10000000149.*names 0.1"),
        (["a7", "b"], "a7", ["\uff417", "b"], "a region names 'a7'"),
    ],
)
def test_a_value_that_a_rule_names_keeps_its_type_and_spelling(tmp_path, trained, named, odd, said):
    noise = Noise([Region("strangers", pairs.touching(verified=named), delete=1), Region("other")])
    graph = accounts(trained * 20)
    Smoothed(models.SGC().fit_nodes(graph, range(20), noise=noise), noise).save(tmp_path / "model")
    deployed = load_defence(tmp_path / "model").classifier
    expected = deployed.predict_nodes(graph, range(40))
    renamed = graph.replace(node_attrs={"unread": range(40), "Verified": trained * 20})
    assert deployed.predict_nodes(renamed, range(40)) == expected
    with pytest.raises(GraphCertError, match=said):
        deployed.predict_nodes(accounts(odd * 20), range(40))


@pytest.mark.parametrize("odd", [["False", "True"], ["N", "Y"]])
def test_without_a_schema_the_rule_fixes_the_type(odd):
    noise = Noise([Region("strangers", pairs.touching(verified=False), delete=1), Region("other")])
    smoothed = Smoothed(lambda samples: edges_of(samples) % 2, noise)
    for call in (smoothed.predict, smoothed.certify):
        with pytest.raises(GraphCertError, match="a region names False"):
            call(accounts(odd * 5))


def test_a_look_alike_that_was_certified_beside_the_named_value_is_another_value():
    noise = Noise([Region("cobalt", pairs.touching(label="Co"), delete=1), Region("other")])
    graph = Graph(3, [(0, 1), (1, 2)], node_labels=["Co", "CO", "N"])
    smoothed = Smoothed(lambda samples: edges_of(samples) % 2, noise)
    assert smoothed.certify(graph)[0].prediction == 1
    assert smoothed.predict(graph.replace(node_labels=["N", "CO", "N"])) == [0]
    with pytest.raises(GraphCertError, match="'co'"):
        smoothed.predict(graph.replace(node_labels=["co", "CO", "N"]))


def test_a_partition_refuses_positions_in_place_of_ids():
    graph = random_graph(9, node_ids=list("abcdefghi"))
    partitioned = Partitioned(models.WL().fit(training()), parts=5)
    partitioned.certify(graph, **ONE)
    with pytest.raises(GraphCertError, match=r"mere positions for node_ids.*ids of their own"):
        partitioned.predict(graph.replace(node_ids=None))


def test_one_graph_whose_ids_count_from_0_lets_no_positions_pass_for_the_others():
    shuffled, counted = random_graph(9, node_ids=range(9)[::-1]), random_graph(9, node_ids=range(9))
    partitioned = Partitioned(models.WL().fit(training()), parts=5)
    partitioned.certify([shuffled, counted], **ONE)
    with pytest.raises(GraphCertError, match="mere positions"):
        partitioned.predict(shuffled.replace(node_ids=None))


def test_networkx_may_list_the_same_ids_in_another_order():
    graph, other = random_graph(9).to_networkx(), nx.Graph()
    other.add_nodes_from(reversed(list(graph.nodes(data=True))))
    other.add_edges_from(graph.edges)
    partitioned = Partitioned(models.WL().fit(training()), parts=5)
    assert [partitioned.certify(graph, **ONE)[0].prediction] == partitioned.predict(other)


@pytest.mark.parametrize("as_attribute", [False, True])
def test_fractions_as_labels_keep_their_precision(as_attribute):
    def labelled(graph, *types):
        labels = graph.node_labels / 10
        for each in types:
            labels = labels.astype(each)
        if as_attribute:
            return graph.replace(node_labels=None, node_attrs={"Label": labels})
        return graph.replace(node_labels=labels)

    double, single = (
        models.WL().fit([labelled(g, each) for g in training()]) for each in (float, np.float32)
    )
    narrow, widened = (labelled(training()[0], np.float32, each) for each in (np.float32, float))
    assert single.predict(widened) == single.predict(narrow)
    for graph in (narrow, widened):
        with pytest.raises(GraphCertError, match=r"float32.*float64"):
            double.predict(graph)


@pytest.mark.parametrize(
    ("own", "other", "gap"),
    [(float, np.float32, True), (np.float32, np.float16, False), (np.float16, np.float32, False)],
)
def test_labels_beside_a_gap_and_in_half_precision_keep_theirs_too(own, other, gap):
    def labelled(graph, precision):
        labels = (graph.node_labels / 10).astype(precision)
        return graph.replace(node_labels=[None, *labels[1:]] if gap else labels)

    model = models.WL().fit([labelled(graph, own) for graph in training()])
    assert len(model.predict(labelled(training()[0], own))) == 1
    with pytest.raises(GraphCertError, match=f"fractions in {other.__name__}"):
        model.predict(labelled(training()[0], other))


@pytest.mark.slow
def test_flags_as_labels_are_defended(tmp_path):
    graphs = training(24)
    edges = [(i, f"n{u}", f"n{v}") for i, g in enumerate(graphs) for u, v in g.edges]
    nodes = [(i, f"n{u}", (u + i) % 3 == 0) for i in range(len(graphs)) for u in range(9)]
    pd.DataFrame(edges, columns=["graph", "source", "target"]).to_csv(
        tmp_path / "e.csv", index=False
    )
    pd.DataFrame(nodes, columns=["graph", "id", "label"]).to_csv(tmp_path / "n.csv", index=False)
    read = load(tmp_path / "e.csv", nodes=tmp_path / "n.csv")
    read = [graph.replace(y=i % 2) for i, graph in enumerate(read)]
    assert len(defend(read, budget=1, workers=1).predict(read[:3])) == 3


@pytest.mark.filterwarnings("ignore:.*give each node's degree")
def test_what_training_found_anchors_a_graph_that_cannot_show_it():
    def with_degrees(graph):
        return graph.replace(
            node_labels=np.bincount(graph.edges.ravel(), minlength=graph.num_nodes)
        )

    verified = Verified(models.WL().fit(list(map(with_degrees, training()))))
    ring = with_degrees(Graph(5, [(u, (u + 1) % 5) for u in range(5)]))
    assert verified.certify(ring, budget=1).anchored
    with pytest.raises(GraphCertError, match="anchors="):
        verified.predict(with_degrees(ring.replace(edges=ring.edges[1:])))


def test_the_floor_learns_from_labels_like_those_that_it_is_scored_on():
    as_text = [g.replace(node_labels=g.node_labels.astype(str)) for g in training()]
    with pytest.raises(GraphCertError, match="baselines have text"):
        Verified(models.WL().fit(training())).certify(training(4), budget=1, baselines=as_text)


def test_an_older_model_may_know_flags_as_text(tmp_path):
    (tmp_path / "e.csv").write_text("source,target\na,b\n")
    (tmp_path / "n.csv").write_text("id,label\na,True\nb,False\n")
    for read in (load_defence, models.load):
        with pytest.raises(GraphCertError, match="earlier release"):
            read(V2 / "verified-wl.safetensors").predict(
                load(tmp_path / "e.csv", nodes=tmp_path / "n.csv")
            )


def test_requests_with_anchors_are_read_once():
    graphs = training()
    verified = Verified(models.WL().fit(graphs))
    assert verified.predict(iter(graphs), anchors=graphs) == verified.predict(graphs)


def test_a_built_in_is_held_only_to_what_it_reads():
    graphs = training(node_attrs={"note": ["x"] * 9})
    verified = Verified(models.WL().fit(graphs))
    other = [g.replace(node_attrs={"size": range(9)}, node_ids=list("abcdefghi")) for g in graphs]
    assert verified.predict(other) == verified.predict(graphs)
    as_text = graphs[0].replace(node_labels=graphs[0].node_labels.astype(str))
    for call in (verified.predict, verified.model.predict, lambda g: verified.certify(g, budget=1)):
        with pytest.raises(GraphCertError, match=r"text for node_labels.*numbers"):
            call(as_text)


def test_training_again_starts_afresh():
    verified = Verified(models.WL().fit(training()))
    verified.certify(training(2), budget=1, **ONE)
    verified.model.fit(directed := training(directed=True))
    assert len(verified.certify(directed[:2], budget=1, **ONE)) == 2


def flags(samples):
    ends = zip(samples.offsets, samples.offsets[1:], strict=False)
    return [int(samples.edge_features[a:b].sum() > 3.5) for a, b in ends]


def test_edge_values_are_not_guessed_and_predict_keeps_to_them():
    graph = Graph(4, [(0, 1), (1, 2)], edge_features=[[1, 0], [0, 1]])
    both = Graph(4, [(0, 1), (1, 2), (2, 3)], edge_features=[[1, 0], [0, 1], [1, 1]])
    with pytest.warns(UserWarning, match="edge_values"):
        assert Verified(flags).certify(graph, budget=1, **ONE)[0].check(1).verdict == "open"
    verified = Verified(flags)
    assert verified.certify(graph, budget=1, edge_values=[[1, 0], [0, 1]], **ONE)[0].certifies(1)
    with pytest.raises(GraphCertError, match=r"edge_features \[1, 1\].*\[0.0, 1.0\], \[1.0, 0.0\]"):
        verified.predict(both)


def test_a_reader_knows_the_types_of_bonds(tmp_path):
    pytest.importorskip("rdkit")
    (tmp_path / "a.smi").write_text("CCO\n")
    run = Verified(flags).certify(load(tmp_path / "a.smi"), budget=1, **ONE)
    assert run[0].check(1).counterexample.edge_features.max() == 4


@pytest.mark.filterwarnings("ignore:The model never reacted")
def test_an_anchored_classifier_needs_anchors_or_the_users_word(tmp_path):
    (tmp_path / "t.csv").write_text("source,target\na,b\nb,c\nc,a\nc,d\n")
    (tmp_path / "u.csv").write_text("source,target\na,b\nb,c\nc,a\n")
    clean, changed = load(tmp_path / "t.csv"), load(tmp_path / "u.csv")
    verified = Verified(lambda samples: [int(samples.num_nodes > 3)] * len(samples))
    assert verified.certify(clean, budget=1, **ONE)[0].certifies(1)
    for request in (changed, changed[0].replace(anchored=False)):
        with pytest.raises(GraphCertError, match=r"anchors=.*trusted=True"):
            verified.predict(request)
    assert verified.predict(changed, anchors=clean) == verified.predict(clean, trusted=True) == [1]
    with pytest.raises(GraphCertError, match="Leave anchors out"):
        verified.predict(clean, anchors=clean, trusted=True)


def test_flips_that_make_data_look_derived_get_an_answer():
    graph = random_graph(12, seed=3, labels=0)
    target = graph.replace(edges=graph.edges[1:])
    degrees = np.bincount(target.edges.ravel(), minlength=12)
    graph, target = (each.replace(node_features=degrees) for each in (graph, target))
    others = [g.replace(node_features=np.arange(9) % 4) for g in training(labels=0)]
    verified = Verified(models.WL().fit(others))
    assert len(verified.predict(target)) == 1


def with_tasks(graphs):
    return Dataset(
        g.replace(y=None, targets={"a": g.y, "b": int(g.num_edges > 12) if i % 5 else None})
        for i, g in enumerate(graphs)
    )


@pytest.mark.slow
def test_the_file_of_a_run_holds_its_threshold_and_budget(tmp_path):
    graphs, budget = with_tasks(training()), {"delete": 1}
    verified = Verified(models.WL().fit(graphs))
    usual = verified.predict_tasks(graphs)["a"]
    run = verified.certify_tasks(graphs, budget=budget, threshold=50.0, out=tmp_path / "run")["a"]
    verified.save(tmp_path / "model")
    for path in (tmp_path / "model", tmp_path / "run/model.safetensors"):
        loaded = load_defence(path)
        assert loaded.classifier.predict_tasks(graphs)["a"] == [c.prediction for c in run] != usual
        assert loaded.budget == budget
    assert load_run(tmp_path / "run/task-1").settings.schema.task_thresholds == (50.0,)
    verified.certify_tasks(graphs, budget=budget, threshold=0)
    with pytest.raises(GraphCertError, match=r"thresholds \[50.0, 0.0\]"):
        verified.predict_tasks(graphs)
    assert verified.predict_tasks(graphs, threshold=0)["a"] == usual
