"""The report in real Chromium, which opens nothing but the file under test."""

import base64
import os
import re
import shutil
import statistics
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from graphcert import (
    GraphCertWarning,
    Noise,
    Region,
    Run,
    Smoothed,
    Verified,
    load,
    load_run,
    models,
    pairs,
)
from graphcert._report.page import write_report
from graphcert._report.tables import entries
from graphcert._text import percent
from graphcert._threats.budget import parse_budget
from tests.builders import communities
from tests.molecules.world import ONE, is_polar, molecules, polarity
from tests.report.kinds import KINDS
from tests.report.runs import MARKUP, NOISES, attacked, bounded, no_plots, voted  # noqa: F401
from tests.report.valued import FORMULA, auc_by_hand, error_by_hand, graphs, tasks, valued

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("GRAPHCERT_TEST_CHROMIUM") or shutil.which("chromium")
    if not program:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs Chromium: put chromium on PATH, or point GRAPHCERT_TEST_CHROMIUM at it")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of some runs. Any console message, dialog or request fails the test."""
    page, events = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: events.append(request.url))
    path = tmp_path / "report.html"

    def open_report(runs):
        page.goto(write_report(dict(entries(runs)), path).as_uri())
        return page

    yield open_report
    page.close()
    assert [e for e in events if not str(e).startswith("data:image/")] == [path.as_uri()]


def rows(page, table=".graphs"):
    return page.locator(f"{table} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("kinds", [*KINDS, "smoothed nodes below_the_floor"])
def test_each_kind_opens_with_its_sentence_wide_and_narrow(show, kinds):
    made = {kind: KINDS[kind]() for kind in kinds.split()}
    page = show({kind: shown for kind, (shown, _) in made.items()})
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        openings = page.locator(".opening").all()
        assert openings[0].locator(".claim").evaluate("p => p.getBoundingClientRect().bottom") < 500
        for opening, (_, sentence) in zip(openings, made.values(), strict=True):
            said = opening.locator(".claim, .proviso").all_inner_texts()
            assert " ".join(said) == sentence
            conditions = opening.locator(".conditions p").first
            assert not conditions.is_visible()
            opening.locator("summary").click()
            assert re.match("(With|If) .* under any ", conditions.inner_text())
            assert page.evaluate("document.documentElement.scrollWidth") == width
            opening.locator("summary").click()
        tracks = page.locator(".track div").evaluate_all("all => all.map(bar => bar.offsetWidth)")
        assert min(tracks, default=width) > 150
    page.emulate_media(media="print")
    assert conditions.evaluate("p => p.checkVisibility()")


@pytest.mark.usefixtures("no_plots")
def test_a_broken_certificate_is_announced_above_the_opening_sentence(show, tmp_path):
    with pytest.warns(GraphCertWarning, match="BROKEN"):
        page = show([attacked(tmp_path / "run", honest=False)])
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 800})
        alarm, claim = (page.locator(part).bounding_box()["y"] for part in (".alarm", ".claim"))
        assert alarm < claim
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.usefixtures("no_plots")
def test_the_budget_control_starts_at_the_opening_and_shows_the_floor_of_each_attack(show):
    run, _ = KINDS["features"]()
    page = show([run])
    budget = parse_budget(page.locator(".answer code").text_content())
    assert {key: n for key, n in budget.items() if n} == {"features.delete": 1}
    assert page.locator(".answer .floor").text_content() == "floor 30.0%"
    assert rows(page, ".card")[1][2:] == [percent(run.certified_accuracy(budget)), "floor 30.0%"]
    for slider in page.locator("input[type=range]").all():
        slider.fill("0")
    assert page.locator(".answer .floor").text_content() == "floor 40.0%"


def test_the_budget_control_shows_certified_accuracy(show):
    run, random = voted(), np.random.default_rng(0)
    page, seen = show([run]), {}
    for option in range(page.locator("option").count()):
        page.locator("select").select_option(index=option)
        sliders = page.locator("input[type=range]").all()
        for _ in range(6 if len(sliders) > 1 else 2):
            for slider in sliders:
                slider.fill(str(int(random.random() ** 3 * (int(slider.get_attribute("max")) + 1))))
            share, _, _, count, budget = page.locator(".answer > *").all_text_contents()
            seen[budget] = run.certified_accuracy(parse_budget(budget))
            assert share == percent(seen[budget])
            below = seen[budget] < max(run.baselines.values())
            assert page.locator(".remark").text_content() == "below the floor" * below
            assert page.locator(".answer .floor").text_content() == "floor 62.5%"
            assert count == f"{round(seen[budget] * len(run))} of {len(run)} graphs"
    assert len({share for budget, share in seen.items() if "," in budget}) > 3
    assert {"any", "core", "rest.delete"} <= {budget.rpartition("=")[0] for budget in seen}


def test_markup_shows_as_text(show):
    run = voted("isotropic", labels=(MARKUP, "<i>", "\ud800\x1b"))
    run = Run(run, settings=replace(run.settings, data=MARKUP, model=MARKUP, command=MARKUP))
    page = show({MARKUP: run, "other": voted("anchored", 2)})
    assert rows(page)[1][1] == rows(page)[0][2] == MARKUP
    for place in ("h1", ".card h2", ".about", "dd", "pre"):
        assert MARKUP in page.locator(place).first.text_content()
    assert page.locator("img:not([src^='data:'])").count() == 0
    assert page.locator("img").evaluate_all("all => all.length && all.every(i => i.naturalWidth)")
    assert [card.locator(".tag").count() for card in page.locator(".card").all()] == [0, 1]


def test_ten_thousand_graphs_sort_filter_and_page(show):
    run = bounded(NOISES["sparse"], 1 - np.random.default_rng(0).random(10_000) ** 4)
    page = show([run])
    header = page.locator(".graphs th").last.locator("button")
    header.click()
    header.click()
    assert int(rows(page)[0][0]) == max(range(len(run)), key=lambda i: run[i].radius("delete") or 0)
    page.get_by_role("button", name="Next").click()
    assert page.locator(".range").text_content() == "16\N{EN DASH}30 of 10,000"
    assert [int(row[-1]) for row in rows(page)] == [
        run[int(row[0])].radius("delete") for row in rows(page)
    ]
    page.get_by_role("searchbox").fill("abstains")
    assert page.locator(".range").text_content().endswith(f"of {run.abstentions:,}")


def test_it_fits_a_phone_and_prints(show):
    page = show([voted()])
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.set_viewport_size({"width": 690, "height": 700})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 690
    assert not page.get_by_role("button", name="Next").first.is_visible()
    assert re.match(r"[\d.]+%", page.locator("output").first.inner_text())


def test_a_run_of_nodes_shows_degrees_and_neighbourhoods(show, tmp_path):
    graph = communities(node_ids=[f"{MARKUP}{i}" for i in range(120)])
    noise = Noise.uniform(add=0.002, delete=0.5)
    smoothed = Smoothed(models.SGC().fit_nodes(graph, range(30), noise=noise), noise)
    smoothed.certify_nodes(
        graph, range(30, 120), samples=300, baselines=range(30), out=tmp_path / "run"
    )
    run = load_run(tmp_path / "run")
    page = show([run])
    assert page.locator("form .count").text_content().endswith("of 90 nodes")
    titles = page.locator("figcaption b").all_text_contents()
    assert "By degree" in titles
    assert sum(title.startswith("Node ") for title in titles) == 3
    assert page.locator("figure img").evaluate_all("all => all.every(img => img.naturalWidth > 0)")
    assert page.locator(".graphs th").all_text_contents()[1:3] == ["Node", "Degree"]
    assert rows(page)[0][1:3] == [run[0].name, str(run.to_frame()["degree"][0])]
    assert "graphs" not in page.locator("main").inner_text()


def test_a_skewed_run_leads_with_balanced_figures_and_shows_its_classes(show):
    whole = voted(count=48, labels=("a", MARKUP, "c"))
    kept = [c for c in whole if c.y == "a"] + [c for c in whole if c.y == MARKUP][:3]
    floors = {"balanced_accuracy": {"majority": 0.5, "edge_blind": 0.99}}
    run = Run(kept, settings=replace(whole.settings, other_baselines=floors))
    page = show([run])
    clean, first, *_, edge_blind, majority = rows(page, ".card")
    assert clean[0].startswith("Smoothed accuracy, balanced")
    assert clean[2] == percent(run.certified_accuracy(0, balanced=True))
    assert first[0].endswith("below the floor")
    assert (edge_blind[2], majority[2]) == ("99.0%", "50.0%")
    table = {name: cells for name, _, *cells in rows(page, ".classes")}
    for label, share in run.certified_by_class(0).items():
        assert table[label][0] == percent(share)
    assert (table["Balanced"][1], table["Balanced floor"][0]) == (first[2], "99.0%")
    assert (table["All graphs"][0], table["Floor"][0]) == (percent(run.accuracy), "62.5%")


def test_folds_show_their_mean_beside_a_run(show):
    whole = voted(labels=(MARKUP, "b", "c"))
    folds = [Run(whole[i::4], settings=replace(whole.settings, data=MARKUP)) for i in range(4)]
    page = show({MARKUP: folds, "alone": voted("anchored")})
    each = [fold.accuracy for fold in folds]
    spread = f"{statistics.mean(each):.3f} ± {statistics.stdev(each):.3f}"
    assert rows(page, "main > section")[0][:2] == ["no attack", spread]
    assert rows(page, "article")[0][:3] == ["no attack", spread, "0.625 ± 0.000"]
    assert MARKUP in page.locator("main > section th").all_text_contents()
    assert "Nadeau and Bengio" in page.locator("article .legend").inner_text()
    assert page.locator("img:not([src^='data:'])").count() == 0
    assert page.locator(".card h2").all_text_contents() == ["alone"]
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_stored_run_of_molecules_shows_them(show, tmp_path):
    pytest.importorskip("rdkit.Chem.Draw.rdMolDraw2D")
    source = tmp_path / "m.csv"
    source.write_text("name,smiles,y\n<b>&,O=[N+]([O-])c1ccccc1,1\nsalt,CC(=O)[O-].[Na+],1\n")
    regions = Noise([Region("carbon", pairs.within(label="C")), Region("other")])
    verified = Verified(lambda samples: np.diff(samples.offsets) % 2, regions)
    verified.certify(load(source), budget={"delete": 1}, workers=1, out=tmp_path / "run")
    source.unlink()
    page = show([load_run(tmp_path / "run")])
    figure = page.locator("figure", has_text="Graph 0 (<b>&)")
    svg = base64.b64decode(figure.locator("img").get_attribute("src").partition(",")[2]).decode()
    assert all(text in svg for text in ("atom-0", ">deleted bond<", ">region carbon<"))
    assert page.locator("figure img").evaluate_all("all => all.every(img => img.naturalWidth > 0)")


def drawing(page, title):
    source = page.locator("figure", has_text=title).first.locator("img").get_attribute("src")
    return base64.b64decode(source.partition(",")[2]).decode()


def test_values_show_their_error_their_plots_and_each_interval(show):
    page = show([valued()])
    name, error, floor, _ = rows(page, ".by-budget")[2]
    assert (name, floor) == (
        "delete=2" + " worse than the floor" * bool(float(error) > 2.5),
        "2.500",
    )
    assert 0 <= float(error) - error_by_hand(2) < 0.001
    assert ">true value<" in drawing(page, "Intervals against the truth")
    assert ">floor: 2.500<" in drawing(page, "Certified error by budget")
    assert page.locator("img").evaluate_all("all => all.map(i => i.naturalWidth > 0)") == [True] * 2
    size = len(graphs()[1].edges)
    assert (rows(page)[1][1], rows(page)[1][-1]) == (MARKUP, f"{size - 2}.000 to {size}.000")
    page.get_by_role("button", name="Truth").click()
    assert [int(row[0]) for row in rows(page)] == np.argsort([g.y for g in graphs()])[:15].tolist()
    page.get_by_role("searchbox").fill("g15")
    assert len(rows(page)) == 1
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_one_page_shows_tasks_apart_and_their_classes(show):
    page = show(tasks())
    first, second, rare, mean = rows(page, ".by-task")
    assert (first[0][:30], second[:2]) == (MARKUP[:30], ["=1+1\\x1b[2J", "12"])
    assert rare[0] == "rare no AUC: one class"
    each = [auc_by_hand(name, 2) for name in (MARKUP, FORMULA)]
    assert 0 <= statistics.mean(each) - float(mean[-2].lstrip("*")) < 0.001
    assert first[-2].startswith("*") == (each[0] < 0.8)
    task = page.locator(".task").first
    assert task.locator("summary b").text_content() == MARKUP
    titles = task.locator("table").last.locator("th").all_text_contents()
    assert titles[1:] == ["class <i>no (8 graphs)", "class yes$^$ (8 graphs)"]
    sparse = [len(graph.edges) <= 8 for graph in graphs()[::2]]
    assert rows(page, ".task:first-of-type section:last-of-type")[0][1] == f"{np.mean(sparse):.3f}"
    assert ">class yes$^$<" in drawing(page, "Intervals by class")
    assert page.locator("img:not([src^='data:'])").count() == 0
    other = page.locator(".task").nth(1)
    assert not other.locator("img").is_visible()
    other.locator("summary").click()
    assert other.locator("img").is_visible()
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_folds_of_values_stand_beside_a_run_of_them(show):
    listed = {MARKUP: [valued(), valued(first=16)], "alone": valued("partition")}
    page, each = show(listed), [error_by_hand(0, first) for first in (0, 16)]
    mean, sd = map(float, rows(page, "main > section")[0][1].split(" ± "))
    assert (mean, sd) == pytest.approx((statistics.mean(each), statistics.stdev(each)), abs=0.001)
    assert list(map(float, rows(page, ".details")[0][1:])) == pytest.approx(each, abs=0.001)
    assert page.locator("h2.run").all_text_contents() == [MARKUP, "alone"]
    assert len(rows(page)) == 15


@pytest.mark.parametrize("of_values", [False, True])
def test_a_reader_pages_through_every_edited_molecule(of_values, show, tmp_path):
    names = [f"{MARKUP} {i}" for i in range(12)]
    graphs = [g.replace(name=name) for g, name in zip(molecules(tmp_path), names, strict=False)]
    if of_values:
        run = Verified(models.Molecular(polarity)).certify_values(graphs, budget=ONE)
        twins = [end.smiles for c in run for end in c.extremes(ONE) if end.edits]
    else:
        run = Verified(models.Molecular(is_polar)).certify(graphs, budget=ONE)
        twins = [c.check(ONE).counterexample.smiles for c in run if not c.certifies(ONE)]
    page, seen = show([run]), []
    gallery = page.locator(".gallery")
    while True:
        seen += gallery.locator("figure + figure code").all_text_contents()
        for image in gallery.locator("img").all():
            expect(image).to_have_js_property("naturalWidth", 480)
        if gallery.locator(".next").is_disabled():
            break
        gallery.locator(".next").click()
    assert sorted(seen) == sorted(twins) and len(seen) > 3
    # Orange for the harm at an atom, and blue for the change.
    pictures = [unquote(image.get_attribute("src")) for image in gallery.locator("img").all()]
    assert "#F99933" in pictures[0] and "#8CCCF9" in pictures[1]
    gallery.locator("input").fill(twins[0])
    cards = gallery.locator(".card").all_text_contents()
    assert cards and all(twins[0].lower() in card.lower() for card in cards)
    counts = [int(row[1]) for row in rows(page, ".ranking")]
    assert counts and counts == sorted(counts, reverse=True)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
