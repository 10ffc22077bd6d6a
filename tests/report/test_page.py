import json
import re
from contextlib import nullcontext
from dataclasses import replace

import pytest

from graphcert import Certificate, GraphCertError, GraphCertWarning, Noise, Run, Smoothed
from graphcert._report import charts
from graphcert._results.storage.manifests import ATTACKS
from graphcert._text import percent
from tests.builders import random_graph, sparse_or_dense
from tests.report.runs import MARKUP, NOISES, attacked, bounded, page, section_of, voted, words

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")]


def stopped_early():
    def dense(samples):
        return (samples.dense().mean(axis=(1, 2)) > 0.4).astype(int)

    smoothed = Smoothed(dense, Noise.uniform(flip=0.2))
    return smoothed.certify(sparse_or_dense(4, labels=(0, 1)), samples=2000, until=1, seed=0)


def many_regions():
    noise = Noise.blocks("label", range(10), flip=0.3)
    votes = {"pilot": {0: 10}, "votes": {0: 10_000}, "alpha": 0.01, "y": 0}
    graphs = [random_graph(30, seed=seed, labels=10) for seed in range(5)]
    return Run(Certificate.from_votes(noise, graph=graph, **votes) for graph in graphs)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (
            voted,
            ["at least 0.99", "Edge-blind model", "62.5%", "Majority class", "caps the radius"],
        ),
        (lambda: voted("anchored"), ["smoothed and anchored", "certificates are anchored"]),
        (
            lambda: voted("erased and bare"),
            ["Some pairs get no noise", "any number of flips in gone"],
        ),
        (lambda: voted(labelled=False), ["no labels", "Share of graphs certified"]),
        (lambda: bounded(NOISES["sparse"], [0.2, 0.5]), ["If its bounds hold", "on every graph"]),
        (lambda: bounded(Noise.uniform(flip=0.49), [0.999]), ["5,000 flips anywhere"]),
        (lambda: bounded(Noise.uniform(flip=0.5), [0.9]), ["any number of flips anywhere 100%"]),
        (stopped_early, ["stopped early", "Until any=1"]),
        (many_regions, ["and 49 more", "9-9 flip=0.3"]),
    ],
)
def test_runs_of_every_shape_get_a_page(make, expected):
    text = words(page([make()]))
    for phrase in expected:
        assert phrase in text


def test_a_run_no_better_than_edge_blind_is_flagged():
    run = voted()
    assert "no better than" not in words(run._repr_html_())
    weak = Run(run, settings=replace(run.settings, baselines={"edge_blind": 0.9}))
    assert "no better than" in words(weak._repr_html_())


def test_without_time_the_page_says_what_it_left_open():
    section = section_of(voted(), seconds=0)
    assert any("lower bounds" in caution for caution in section.cautions())
    data = json.loads(json.dumps(section.data()))
    assert [budget["levels"] for budget in data["budgets"]] == [[[0]]]
    assert 4 in data["columns"][-1]["atLeast"]
    assert section.bars()[0].share == voted().accuracy


def test_a_failing_plot_does_not_cost_the_page(monkeypatch):
    monkeypatch.setattr(charts, "heatmap", None)
    with pytest.warns(GraphCertWarning, match="plot is missing"):
        assert page([voted()]).count("<figure>") == 1


@pytest.mark.parametrize("honest", [True, False])
def test_attacks_show_as_a_bracket_and_broken_certificates_as_an_alarm(tmp_path, honest):
    with nullcontext() if honest else pytest.warns(GraphCertWarning, match="BROKEN"):
        run = attacked(tmp_path, honest=honest)
    text = words((tmp_path / "report.html").read_text("utf-8"))
    certified = percent(run.certified_accuracy({"delete": 2}))
    # Two deletions empty four of the six graphs.
    assert f"2 deleted edges 6 {certified} 33.3% 33.3% {0 if honest else 4} " in text
    assert "Against deleted edges" in text
    assert ("on 4 of 6 graphs, inside a certified budget. Alpha allows for" in text) != honest

    findings = tmp_path / ATTACKS
    findings.write_text("broken\n" + findings.read_text())
    assert "findings of attacks are left out" in words(run._repr_html_())


def test_notebook_views_are_escaped_and_say_when_anchored():
    run = voted("anchored")
    shown = run[1]._repr_html_()
    assert "<img" not in shown
    assert f"Certificate of {MARKUP}, anchored" in words(shown)
    assert f"flips anywhere {run[8].radius():.0f} " in words(run[8]._repr_html_())
    assert "Prediction abstains" in words(run[7]._repr_html_())
    assert re.match(
        r"\d+% of these 24 graphs .*? The proofs are anchored", words(run._repr_html_())
    )
    assert "0 graphs" in words(Run([])._repr_html_())


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GraphCertError, match="Cannot write"):
        voted()[:1].report(tmp_path / "file" / "report.html")


def test_report_command_writes_one_run_or_compares_several(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voted("isotropic")[:6].save("first")
    voted("isotropic")[6:9].save("second")
    stored = tmp_path / "first/report.html"
    before = stored.read_text("utf-8")
    stored.unlink()
    assert cli("report", "first").status == 0
    assert stored.read_text("utf-8") == before
    first, second, last = cli("report", "first", "second").out.split("\n\n")
    assert re.match(r"first: \d+% of these 6 graphs", first)
    assert re.match(r"second: \d+% of these 3 graphs", second)
    assert last == "Report: comparison.html\n"
    assert re.search(
        "first .* second .* The runs compared",
        words((tmp_path / "comparison.html").read_text("utf-8")),
    )
    for arguments in (["missing"], ["first", "--out", "first/run.json"]):
        status, _, err = cli("report", *arguments)
        assert status == 2
        assert arguments[-1] in err


def test_the_demo_certifies_the_papers_headline_and_replaces_an_earlier_report(
    cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    report = tmp_path / "out/demo/report.html"
    report.parent.mkdir(parents=True)
    report.write_text("earlier")
    status, out, _ = cli("demo")
    assert status == 0
    assert out.startswith("100% of these 100 graphs are proven to keep their correct class if")
    assert re.search(r"\(motif 1, random 45\) +100% +0%, below the floor", out)
    assert re.search(r"^defend +100%", out, re.MULTILINE)
    assert "1 flip in motif and any number of flips in random 100%" in words(
        report.read_text("utf-8")
    )
