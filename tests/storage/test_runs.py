import csv
import datetime
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from graphcert import Certificate, GraphCertError, Noise, Region, Run, load_run, pairs
from tests.runs import (
    NOISE,
    certify,
    contents,
    edit_header,
    growing,
    in_full,
    is_dense,
    lines,
    no_report,  # noqa: F401
    write_lines,
)

pytestmark = pytest.mark.usefixtures("no_report")


def answers(run):
    keys = ["any", "add", "delete", *run.noise._threat.default_keys]
    fields = "name y prediction votes p_lower p_upper anchored capped".split()  # noqa: SIM905
    return [
        (
            [repr(getattr(c, field)) for field in fields],
            [c.radius(key) for key in keys],
            [c.check(b) for b in (1, {"add": 1, "delete": 2}, {"delete": math.inf})],
            c.front(keys[3:5]),
            c._capacity.sizes,
            c._capacity.edge_features,
        )
        for c in run
    ]


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def even(nodes, u, v):
    return (u + v) % 2 == 0


def two_regions(rule):
    return Noise([Region("a", rule, flip=0.2), Region("b", add=0.05, delete=0.4)])


CASES = {
    "fixed": {},
    "until": {"until": {"delete": 1}},
    "until all": {"until": {"delete": math.inf}},
    "exact": {"noise": Noise.uniform(delete=1.0)},
    "no rest": {"noise": Noise([Region("a", pairs.within(id=range(4)), flip=0.3)])},
    "function": {"noise": two_regions(~pairs.where(even) & pairs.touching(label=[0, 1]))},
    "anchored": {"noise": two_regions(pairs.anchored(lambda g: g.edges[:3]) | pairs.same("label"))},
    "odd values": {"noise": two_regions(pairs.within(label=[0, (1, 2), math.inf, None, b"x"]))},
    "dates": {"noise": two_regions(pairs.within(label=[0, datetime.date(2020, 1, 1)]))},
    "anchored graphs": {"graphs": [graph.replace(anchored=True) for graph in growing(2)]},
    "edge features": {
        "noise": Noise.uniform(delete=0.4),
        "graphs": [g.replace(edge_features=np.ones(g.num_edges)) for g in growing(4)],
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_stored_run_answers_as_the_live_one_does(case, tmp_path, cli):
    options = {"graphs": growing(4), **CASES[case]}
    live = certify(**options)
    assert live.folder is None
    stored = certify(tmp_path / "out", **options)
    live.save(tmp_path / "saved")
    load_run(tmp_path / "out").save(tmp_path / "again")
    assert (stored.folder, live.folder) == (tmp_path / "out", tmp_path / "saved")
    for name in ("out", "saved", "again"):
        loaded = load_run(tmp_path / name)
        assert answers(loaded) == answers(live)
        assert replace(loaded.settings, fingerprints={}) == live.settings
        assert loaded.noise.anchored == live.noise.anchored
        assert strict((tmp_path / name / "run.json").read_text())["format_version"] == 3
    assert answers(certify(tmp_path / "out", **options)) == answers(live)
    assert cli("verify", tmp_path / "out").status == 0


def test_a_rule_that_was_a_function_cannot_be_applied_after_loading(tmp_path):
    certify(tmp_path, noise=two_regions(pairs.where(even)))
    with pytest.raises(GraphCertError, match="only the name of the rule 'even'"):
        load_run(tmp_path).noise.sample(growing(1)[0], 1)


@pytest.mark.parametrize(
    "labels",
    [(-1, 1), ("1", 1), ("safe", "tóxic"), (False, True), ((0, "a"), (1, "b")), (b"a", math.inf)],
)
def test_labels_come_back_as_they_were_spelt(labels, tmp_path):
    def model(samples):
        return np.fromiter((labels[i] for i in is_dense(samples)), object)

    live = certify(tmp_path, model=model, graphs=growing(4, labels))
    loaded = load_run(tmp_path)
    assert answers(loaded) == answers(live)
    assert [repr(c.y) for c in loaded[:2]] == [repr(label) for label in labels]
    assert loaded.accuracy > 0.5
    assert all(map(strict, (tmp_path / "certificates.jsonl").read_text().splitlines()))


def test_labels_that_cannot_be_stored_are_refused_before_voting(tmp_path):
    graphs = growing(2, [datetime.date(2020, 1, day) for day in (1, 2)])
    with pytest.raises(GraphCertError, match="cannot be stored"):
        certify(tmp_path, model=lambda samples: pytest.fail("it voted"), graphs=graphs)


def test_classes_that_appear_in_mid_run_are_kept(tmp_path):
    def model(samples):
        return [f"{20 - samples.num_nodes}-{dense}" for dense in is_dense(samples)]

    graphs = [graph.replace(y=None) for graph in growing()]
    certify(tmp_path, model=model, graphs=graphs)
    assert answers(load_run(tmp_path)) == answers(certify(model=model, graphs=graphs))
    classes = json.loads((tmp_path / "run.json").read_text())["classes"]
    assert {len(line["votes"]) for line in lines(tmp_path)} == {len(classes)}


def test_certificates_from_other_tools_are_saved(tmp_path, cli):
    three = {"pilot": {"a": 9, "b": 2, "c": 1}, "votes": {"a": 700, "b": 200, "c": 100}}
    run = Run(
        [
            Certificate.from_votes(NOISE, pilot={0: 9}, votes={0: 999, 1: 0}, alpha=0.05, y=0),
            Certificate.from_votes(NOISE, **three, alpha=0.001, graph=growing(1)[0]),
            Certificate.from_bounds(NOISE, p_lower=0.9, p_upper=0.01, prediction="a"),
            Certificate.from_bounds(NOISE, p_lower=0.3),
        ]
    )
    run.save(tmp_path)
    assert answers(load_run(tmp_path)) == answers(run)
    assert "2 bounds were given without votes" in cli("verify", tmp_path).out


def test_saving_overwrites_nothing(tmp_path):
    run = certify(tmp_path / "run")
    before = contents(tmp_path / "run")
    with pytest.raises(GraphCertError, match="already holds a run"):
        run[:2].save(tmp_path / "run")
    assert contents(tmp_path / "run") == before
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(GraphCertError, match="would overwrite"):
        run.save(tmp_path)
    with pytest.raises(GraphCertError, match="Cannot write"):
        run.save(tmp_path / "summary.csv")
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_an_unfinished_or_missing_run_is_not_loaded(tmp_path):
    with pytest.raises(GraphCertError, match="no stored run"):
        load_run(tmp_path)
    certify(tmp_path)
    write_lines(tmp_path, lines(tmp_path)[:-1])
    with pytest.raises(GraphCertError, match="unfinished: it holds 7 of 8"):
        load_run(tmp_path)


def test_a_bound_that_drifted_upward_is_not_handed_out(tmp_path):
    honest = certify(tmp_path)[1].p_lower
    records = lines(tmp_path)
    records[1]["p_lower"] = math.nextafter(honest, 1)
    write_lines(tmp_path, records)
    assert load_run(tmp_path)[1].p_lower == honest


def test_any_field_of_the_wrong_type_is_an_error_that_users_can_read(tmp_path):
    certify(tmp_path, graphs=growing(1))
    header, [line] = json.loads((tmp_path / "run.json").read_text()), lines(tmp_path)
    for wrong in ({"x": [1]}, [[{}]]):
        for key in line:
            write_lines(tmp_path, [{**line, key: wrong}])
            with pytest.raises(GraphCertError, match="line 1"):
                load_run(tmp_path)
    write_lines(tmp_path, [line])
    for key in header:
        edit_header(tmp_path, **{**header, key: [[{}]]})
        with pytest.raises(GraphCertError, match="damaged"):
            load_run(tmp_path)


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", " @SUM(A1)", "+x", "-x", "a;=1+1", 'a,"b"\n=c', "\t=1", "\x1b[2J", "é"]
    graphs = [g.replace(name=name, y=-1) for g, name in zip(growing(9), names, strict=True)]
    run = certify(tmp_path, graphs=graphs)
    with (tmp_path / "summary.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == [
        *("'=1+1", "' @SUM(A1)", "'+x", "'-x", "a;'=1+1"),
        *('a,"b"\\n=c', "\\t=1", "\\x1b[2J", "é"),
    ]
    assert {row["y"] for row in rows} == {"-1"}
    assert [float(row["p_lower"]) for row in rows] == [c.p_lower for c in run]
    assert [c.name for c in load_run(tmp_path)] == names


def test_a_run_prints_its_figures_and_guarantee():
    run = certify()
    text = in_full(Run(run, settings=replace(run.settings, data="a\x1b[2J\nb")))
    assert "8 graphs of a\\x1b[2J\\nb" in text
    for words in (f"{run.certified_accuracy(1):.3f}", "at any=1", "at least 0.99", "seed 1"):
        assert words in text
    assert "None" not in str(Run([Certificate.from_bounds(NOISE, p_lower=0.9)]))
    assert str(Run([])) == repr(Run([]))
