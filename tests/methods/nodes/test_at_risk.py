"""What a verification of nodes hands on: radii, the nodes at risk, and how each was decided."""

import csv
import json
from datetime import date

import numpy as np
import pytest

from graphcert import (
    Graph,
    GraphCertError,
    NodeRegion,
    Partitioned,
    Region,
    Verified,
    load_run,
    models,
    verify,
)
from graphcert._report.document import document
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert._threats.pairs.flips import flipped, has_edge
from tests.builders import all_pairs, communities, random_graph
from tests.methods.nodes.test_shared import Sums, World, paths
from tests.runs import in_full

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")


@pytest.mark.parametrize("directed", [False, True])
def test_an_edge_is_found_without_a_scan(directed):
    graph = random_graph(7, seed=1, directed=directed)
    found = [[u, v] for u, v in all_pairs(7, True) if has_edge(graph, u, v)]
    assert sorted(found) == sorted(
        [*graph.edges.tolist(), *graph.edges[:, ::-1].tolist() * (not directed)]
    )


@pytest.mark.parametrize(
    "budget", [{"delete": 3}, {"add": 1, "delete": 2}, {"delete": 3, "delete/node": 1}]
)
def test_radii_and_attacks_against_brute_force(budget):
    world, model = World(7, 3, False, degree=3.5), Sums(1)
    graph = world.graph.replace(node_ids=list("abcdefg"))
    states = world.attacks(budget)
    answers, flips = world.answers(model, states), (states ^ world.clean).sum(axis=1)
    fewest = np.where(answers != answers[0], flips[:, None], 4).min(axis=0)
    run = Verified(model).certify_nodes(graph, range(7), budget=budget)
    assert run.to_frame()["radius_in_budget"].tolist() == (fewest - 1).tolist()
    risks = run.at_risk()
    assert risks["steps"].tolist() == sorted(fewest[fewest < 4]) == fewest[risks.index].tolist()
    assert len(set(fewest)) > 1
    for row in risks.itertuples():
        added, deleted = (
            [["abcdefg".index(n) for n in p] for p in x] for x in (row.added, row.deleted)
        )
        changed = flipped(graph, np.array(added + deleted))
        assert changed.num_edges == graph.num_edges + len(added) - len(deleted)
        assert Verified(model).predict_nodes(changed, [row.position]) == [row.answer]
        assert row.answer != row.prediction


def star(ids):
    """Node 0 needs its edge to node 1, and nodes 2 and 3 are safe."""
    x = np.array([[-1.0], [5], [9], [9]])
    return Graph(4, [(0, 1), (2, 3)], node_ids=ids, node_features=x, node_y=[1] * 4)


@pytest.mark.slow
def test_a_stored_run_keeps_the_ids_as_text(tmp_path):
    ids = ["=cmd()", "<script>\x1b[2J", "target", "bystander"]
    options = {"budget": {"delete": 1}, "out": tmp_path}
    run = Verified(Sums(1)).certify_nodes(star(ids), [2, 0], **options)
    loaded = load_run(tmp_path)
    assert loaded.at_risk().equals(run.at_risk()) and loaded.to_frame().equals(run.to_frame())
    assert loaded.at_risk()["deleted"].tolist() == [[tuple(ids[:2])]]
    assert "Nodes at risk (1 of 1)" in in_full(loaded) and "\x1b" not in in_full(loaded)
    written = (tmp_path / "at_risk.csv").read_text()
    (row,) = csv.DictReader(written.splitlines())
    assert (row["index"], row["name"], json.loads(row["deleted"])) == ("1", "'=cmd()", [ids[:2]])
    page = (tmp_path / "report.html").read_text()
    assert "Nodes at risk" in page and "<script>\\" not in page
    assert "bystander" not in (tmp_path / "certificates.jsonl").read_text()
    (tmp_path / "at_risk.csv").unlink()
    Verified(Sums(1)).certify_nodes(star(ids), [2, 0], **options)
    assert (tmp_path / "at_risk.csv").read_text() == written

    assert verify(tmp_path, data=star(ids), model=Sums(1))._counts["replayed"] == 1
    lines = tmp_path / "certificates.jsonl"
    sound = lines.read_text()
    lines.write_text(sound.replace("<script>", "another"))
    assert not verify(tmp_path, data=star(ids), model=Sums(1))
    lines.write_text(sound.replace("[true]", "[false]"))
    with pytest.raises(GraphCertError, match="deletions do not fit"):
        load_run(tmp_path)


@pytest.mark.slow
def test_an_id_that_json_lacks_is_stored_as_text(tmp_path):
    graph = star([date(2020, 1, day) for day in range(1, 5)])
    Verified(Sums(1)).certify_nodes(graph, [0], budget={"delete": 1}).save(tmp_path)
    assert load_run(tmp_path).at_risk()["deleted"].tolist() == [[("2020-01-01", "2020-01-02")]]


def test_a_run_says_what_decided_each_node_and_what_left_it_open():
    run = Verified(Sums(1)).certify_nodes(star(list("abcd")), [2, 0], budget={"delete": 2}, limit=2)
    frame, found = run.to_frame(), document(Summary(Evaluation([run])))
    assert frame["verdict"].tolist() == ["open", "broken"]
    assert frame["obstacle"][0] == found["certificates"][0]["obstacle"] == "limit"
    assert frame["way"][1] == found["certificates"][1]["way"] == "enumeration"
    assert (found["ways"], found["obstacles"]) == ({"enumeration": 1}, {"limit": 1})
    assert "1 by enumeration; 1 open (limit)" in in_full(run)
    assert run.at_risk()[["name", "radius_in_budget"]].to_numpy().tolist() == [["a", 0], ["c", 1]]
    assert run[:0].to_frame().empty and run[:1].at_risk()["steps"].isna().all()


def test_only_verification_lists_them():
    graph = star(list("abcd"))
    assert Verified(Sums(1)).certify_nodes(graph, [2], budget={"delete": 1}).at_risk().empty
    with pytest.raises(GraphCertError, match="Only the verification"):
        Partitioned(Sums(1), parts=3).certify_nodes(graph, [0]).at_risk()


@pytest.mark.slow
def test_removed_nodes_are_named_and_replayed_where_the_target_has_moved(tmp_path):
    graph = communities(40, node_ids=[f"n{i}" for i in range(40)])
    model = models.SGC(hops=1).fit_nodes(graph, range(20))
    verified = Verified(model, [Region("edges"), NodeRegion("users")])
    verified.certify_nodes(graph, range(20, 40), budget={"users.delete": 2}, out=tmp_path)
    risks = load_run(tmp_path).at_risk()
    removed = [[int(node[1:]) for _, node, _ in edits] for edits in risks["edits"]]
    assert any(
        min(own) < position for own, position in zip(removed, risks["position"], strict=True)
    )
    assert "remove node n" in in_full(load_run(tmp_path))
    audit = verify(tmp_path, data=graph)
    assert audit and audit._counts["replayed"] == len(risks)


def test_wrong_answers_come_last():
    graph, nodes = paths(3, 2)
    graph = graph.replace(node_y=[0, 1, 1, 1, 1, 1])
    run = Verified(Sums(1)).certify_nodes(graph, nodes, budget={"delete": 1})
    assert run.at_risk()["position"].tolist() == [2, 4, 0]


@pytest.mark.slow
def test_the_report_holds_only_the_flips_that_it_shows_and_files_cut_no_id(tmp_path):
    ids = [f"https://example.org/a/very/long/path/to/node-{i}-" for i in range(80)]
    graph, nodes = paths(40, 2, node_ids=ids)
    run = Verified(Sums(1)).certify_nodes(graph, nodes, budget={"delete": 1}, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    # Ten rows at risk, and three neighbourhoods.
    assert page.count("delete (") == 10 <= sum(f"node-{i}-" in page for i in range(1, 80, 2)) <= 13
    assert "node-2-" in in_full(run) and "node-3-" in in_full(run)
    for name in ("summary.csv", "at_risk.csv"):
        assert all(each in (tmp_path / name).read_text() for each in ids)


@pytest.mark.slow
def test_verify_claims_only_the_counts_that_it_made(tmp_path):
    graph = communities(40)
    sgc = models.SGC(hops=1).fit_nodes(graph, range(20))
    for name, model, limits, counts in (
        ("listed", Sums(1), {}, True),
        ("limited", Sums(1), {"delete/node": 1}, False),
        ("local", sgc, {}, False),
    ):
        own = graph if model is sgc else star(list("abcd"))
        Verified(model).certify_nodes(own, [2], budget={"delete": 2, **limits}, out=tmp_path / name)
        said = str(verify(tmp_path / name))
        assert ("counts of variants" in said) == counts != ("were not counted" in said)
