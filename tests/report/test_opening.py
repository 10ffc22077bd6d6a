"""The sentence that every view opens with, its budget, and the floor beside each figure."""

import json
import re

import pytest

from graphcert import (
    Certificate,
    Evaluation,
    FeatureRegion,
    GraphCertWarning,
    MoleculeEdits,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Run,
    Verified,
    evaluate,
    models,
    pairs,
    table,
)
from graphcert._report import page as pages
from graphcert._report.attacker import attack_words
from graphcert._report.document import document
from graphcert._report.summary import Summary
from graphcert._threats.budget import parse_budget
from tests.builders import sparse_or_dense, write_tu
from tests.report.kinds import KINDS, dense, floored, on_nodes, sized, with_settings
from tests.report.runs import NOISES, attacked, bounded, no_plots, page, voted, words  # noqa: F401
from tests.report.valued import certified, edges, graphs, tasks
from tests.runs import flat, in_full


def summary_of(shown, *budgets):
    return Summary(shown if isinstance(shown, Evaluation) else Evaluation([shown]), budgets)


def opening(shown, *budgets):
    return summary_of(shown, *budgets).opening.claims[0]


@pytest.mark.parametrize("kind", KINDS)
def test_every_view_opens_with_the_same_true_sentence(kind):
    shown, sentence = KINDS[kind]()
    assert document(summary_of(shown))["answer"] == sentence
    for text in (flat(shown), in_full(shown), words(shown._repr_html_())):
        assert text.startswith(f"{sentence} ")
    lines = str(shown).splitlines()
    assert max(map(len, lines)) < 100 or kind == "several_tasks"  # One has a long name.
    assert flat(shown).rpartition("Conditions: ")[2].startswith(("With", "If"))
    assert len(lines) <= (13 if kind in ("nodes", "the_floor", "balanced") else 26)


@pytest.mark.parametrize(
    ("right", "count", "floor", "expected"),
    [
        (249, 250, None, "99% of"),
        (1, 250, None, "0.4% of"),
        (29, 100, None, "29% of"),
        (39, 47, None, "82.9% of"),
        (7, 8, 7 / 8, "87% of .* gets 87%"),
        (7, 8, 0.872, "87.5% of .*; a model .* gets 87.2%"),
        (349, 400, 0.874, "87.2% of .* below the floor: .* gets 87.4%"),
        (1, 1, 0.996, "This graph is proven .* gets 99.6%"),
        (0, 1, None, "This graph is not proven"),
    ],
)
def test_rounding_never_flatters_and_keeps_the_order(right, count, floor, expected):
    good, bad = (
        Certificate.from_votes(NOISES["sparse"], pilot={y: 9}, votes={y: 999}, alpha=0.01, y=0)
        for y in (0, 1)
    )
    run = Run([good] * right + [bad] * (count - right))
    assert re.match(expected, opening(run if floor is None else floored(run, floor), 1))


def test_graphs_without_a_label_are_not_counted():
    some = [graph if i % 4 else graph.replace(y=None) for i, graph in enumerate(sized())]
    assert " of these 12 labelled graphs " in opening(Verified(dense).certify(some, budget=1))


def test_a_value_without_a_bound_and_a_score_without_an_auc_claim_none():
    run = certified("partition", "values", edges, graphs(4))
    assert opening(run, 4).startswith("No bound is proven on the error of these 4 graphs if")
    scores = certified("verification", "values", edges, sized(4))
    assert opening(scores[::2]).startswith("The values of these 2 graphs are proven to stay in")


REGIONS = [
    Region("core", pairs.within(label=0), flip=0.1),
    Region("rim", pairs.touching(label=0), flip=0.1),
    Region("rest", flip=0.1),
    FeatureRegion(columns=[0], flip=0.1),
    NodeRegion("nodes", {"label": 1}, drop=0.5),
]


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ("any=0", ""),
        ("add=1,delete=1000", "adds any one edge and deletes up to 1,000 edges"),
        ("core.add=2", "adds up to 2 edges in the region core"),
        ("core+rim=all", "adds or deletes any number of edges in the regions core and rim"),
        ("core+rim+rest=2", "adds or deletes up to 2 edges"),
        ("core.add+rim=1", "adds or deletes any one edge under core.add+rim"),
        ("add=1%", "adds edges, up to 1% as many as the graph has"),
        ("rim.delete=5%", "deletes edges in the region rim, up to 5% as many as the graph has"),
        ("add/node=2", "adds any number of edges (at most 2 added edges at each node)"),
        ("features=2", "flips up to 2 bits of the node features in the region features"),
        ("nodes.delete=1", "removes any one node in the region nodes"),
        ("nodes+core=2", "makes up to 2 steps in nodes+core"),
    ],
)
def test_an_attack_is_worded_with_all_that_limits_it(budget, expected):
    assert attack_words(parse_budget(budget), bounded(Noise(REGIONS), [0.9])) == expected


def test_no_attack_on_a_node_itself_is_claimed():
    run = on_nodes(Noise([NodeRegion("nodes", drop=0.5)]), samples=64, seed=0)
    assert "removes any one other node" in opening(run, {"nodes.delete": 1})
    assert "(sparing the certified node itself)" in opening(run, {"nodes+nodes.add": 1})
    assert "adds any one node;" in opening(run, {"nodes.add": 1})
    assert "covers no attack on that node itself" in flat(run)


def test_one_of_two_regions_of_edits_is_not_all_the_allowed_edits(tmp_path):
    pytest.importorskip("rdkit")
    from tests.molecules.world import ONE, SMILES, is_polar, molecules

    regions = [MoleculeEdits(), MoleculeEdits("bonds", kinds=["bond"])]
    verified = Verified(models.Molecular(is_polar), regions)
    run = verified.certify(molecules(tmp_path, SMILES[:2]), budget=ONE, workers=1)
    assert opening(run).endswith("any one of the allowed edits under edits.")
    assert attack_words({"edits+bonds": 2}, run) == "makes up to 2 of the allowed edits"


def test_no_fold_borrows_the_alpha_of_another():
    votes = {"pilot": {0: 9}, "votes": {0: 999}, "y": 0}
    folds = [Run([Certificate.from_votes(NOISES["sparse"], alpha=a, **votes)]) for a in (0.01, 0.2)]
    text = flat(Evaluation(folds))
    assert re.search("Fold 2: The proofs [^.]* at most 20%", text)
    assert "Fold 2: With probability at least 0.8 " in text


def test_no_task_borrows_the_certainty_of_another():
    exact, by_chance = (list(tasks(proof).values()) for proof in ("partition", "smoothing"))
    both = Evaluation([[exact[0], by_chance[1]]])
    assert "chance of being wrong" in str(summary_of(both, {"delete": 1}).opening)


@pytest.mark.usefixtures("no_plots")
def test_a_slice_on_which_the_share_comes_to_no_flip_is_shown():
    run = Verified(dense).certify(sized(6), budget={"delete": "15%"}, workers=1)
    at = min(range(6), key=lambda i: sized(6)[i].num_edges)
    small = run[at : at + 1]
    for text in (flat(small), words(small._repr_html_()), words(page([small]))):
        assert "proven to keep its correct class without an attack." in text


@pytest.mark.usefixtures("no_plots")
def test_a_broken_certificate_is_announced_before_the_sentence(cli, tmp_path):
    with pytest.warns(GraphCertWarning, match="BROKEN"):
        run = attacked(tmp_path, honest=False)
    twice = Evaluation([run, run])._repr_html_()
    for text in (flat(run), flat(cli("report", tmp_path).out), words(twice)):
        assert text.startswith("A certificate was broken. With ")


def test_the_budget_control_names_the_limits_that_its_figures_are_under():
    section = pages.Article("", summary_of(KINDS["below_the_floor"]()[0])).section
    assert [each["limits"] for each in section.data()["budgets"]] == [["delete/node=1"]]


@pytest.mark.parametrize(
    ("noise", "attack"),
    [
        (Noise.uniform(flip=0.1), "adds or deletes any one edge"),
        (Noise.uniform(delete=0.4), "deletes up to 3 edges"),
        (Noise.uniform(flip=0.5), "adds or deletes any number of edges"),
        (Noise([REGIONS[0]]), "adds or deletes any one edge in the region core"),
        (Noise([REGIONS[-1]]), "removes up to 5 nodes in the region nodes"),
        (
            Noise([REGIONS[0], Region("other", flip=0.5)]),
            "adds or deletes any number of edges in the region other and adds or deletes any one "
            "edge",
        ),
    ],
)
def test_without_a_budget_it_leads_with_what_the_noise_suits(noise, attack):
    assert opening(bounded(noise, [0.99, 0.99])) == (
        f"100% of these 2 graphs are proven to keep their answer if an attacker {attack}."
    )


@pytest.mark.usefixtures("no_plots")
def test_a_whole_region_shows_no_figure_of_a_budget_that_nobody_asked():
    run, _ = KINDS["whole_region"]()
    for text in (flat(run), in_full(run), words(page([run]))):
        assert "below the floor" not in text
    assert "certifies nothing at any=1 and other=1" in flat(run)
    assert document(summary_of(run))["certified_accuracy"]["any=1"] == 0
    assert opening(run, 1).startswith("0% of these 42 nodes")


@pytest.mark.usefixtures("no_plots")
def test_exact_smoothing_claims_no_chance():
    run, _ = KINDS["whole_region"]()
    views = page([run]), run._repr_html_(), run[0]._repr_html_()
    for text in (str(run), in_full(run), *map(words, views)):
        assert not re.search("probab|alpha|samples|chance|p_lower|pilot", text, re.I)
    found = document(summary_of(run))
    assert (found["alpha"], found["samples"]) == (None, None)


@pytest.mark.usefixtures("no_plots")
def test_evaluate_leads_with_its_first_budget_in_print_in_tables_and_in_the_stored_page(tmp_path):
    done = evaluate(Partitioned(dense, parts=9), sized(), budget=[4, 1], out=tmp_path)
    for text in (flat(done), flat(done.runs[0]), words((tmp_path / "report.html").read_text())):
        assert "if an attacker adds or deletes up to 4 edges" in text
    assert "any=4" in table(done)


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("asked", ["--budget=add=4", "--require=add=4:0", "--until=add=4"])
def test_a_stored_run_is_reported_again_at_the_budget_of_its_command(cli, tmp_path, asked):
    data, out = write_tu(tmp_path / "TOY", sparse_or_dense(10)), tmp_path / "run"
    command = "certify", data, "--model=VertexHistogram", "--samples=64", "--out", out, asked
    first = cli(*command).out.partition("\n\n")[0]
    assert "if an attacker adds up to 4 edges" in flat(first)
    assert flat(cli("report", out).out).startswith(flat(first))
    assert json.loads(cli(*command, "--json").out)["answer"] == flat(first)
    assert "deletes any one edge" in flat(cli("report", out, "--budget=delete=1").out)
    assert "deletes any one edge" in words((out / "report.html").read_text())


@pytest.mark.parametrize("command", ["certify", "attack --queries=2", "predict --budget=1 --json"])
def test_no_command_speaks_of_alpha_under_exact_noise(cli, tmp_path, command):
    data, model = write_tu(tmp_path / "TOY", sparse_or_dense(10)), tmp_path / "model"
    cli("train", data, "--model=VertexHistogram", "--noise=delete=1", "--out", model)
    status, out, err = cli(*command.split(), data, "--model", model)
    assert status == 0
    assert not re.search('alpha(?!": null)|probab|chance', out + err, re.I)
    assert "alpha" not in cli("plan", "--noise=delete=1").out


def test_a_command_that_is_no_command_names_no_budget():
    for command in ("x --budget 'open", "x --budget nowhere=1 --require", "x --require shared:1"):
        assert opening(with_settings(voted(), command=command)) == opening(voted())


@pytest.mark.usefixtures("no_plots")
def test_a_report_refuses_a_budget_that_was_not_verified(cli, tmp_path):
    Verified(dense).certify(sized(2), budget=1).save(tmp_path)
    status, _, err = cli("report", tmp_path, "--budget=2")
    assert (status, "any=2 was not verified" in err) == (2, True)


def test_each_figure_stands_beside_the_floor_of_its_own_attack():
    run, _ = KINDS["swaps"]()
    assert re.search(r"clean accuracy [\d.]+ 0.990 .* at atoms.label=1 [\d.]+ 0.350 ", flat(run))
    assert table(run, "csv").splitlines()[-1].endswith(",0.35")
    assert re.search(r"1 swapped label in atoms\) [\d.]+% 35.0%", words(run._repr_html_()))


def test_flips_of_edges_stand_in_for_no_attack_on_nodes_in_a_comparison(monkeypatch):
    monkeypatch.setattr(pages, "figure", lambda draw: len(draw.keywords["lines"]))
    runs = {"swaps": KINDS["swaps"]()[0], "flips": Verified(dense).certify(sized(8), budget=1)}
    sections = {name: pages.Article(name, summary_of(run)).section for name, run in runs.items()}
    lines = {plot.title: plot.image for plot in pages._compared_curves(sections)}
    assert lines == {"Against swapped labels in atoms": 1, "Against flips anywhere": 2}
