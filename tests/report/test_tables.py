"""Tables to paste, read back by other parsers."""

import csv
import html
import io
import re
import shutil
import statistics
import subprocess
import warnings
from dataclasses import replace

import pytest
from scipy import stats

from graphcert import GraphCertError, GraphCertWarning, Noise, Region, Run, Verified, table
from graphcert._report import latex
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import ACCURACY, Figure, FigureAtBudget, Spread
from tests.report.runs import BASELINES, MARKUP, voted
from tests.runs import certify, growing, is_dense

NAMES = [MARKUP, "=1+1", "@x;-2", "a|b\\|c", "*a* _b_ `c` [d](e) ![f](g) &amp; ~~h~~", "[1] 5% #2^"]


def read(runs, **options):
    return list(csv.reader(io.StringIO(table(runs, "csv", **options))))


def with_floor(run, edge_blind):
    baselines = {**BASELINES, "edge_blind": edge_blind}
    return Run(run, settings=replace(run.settings, baselines=baselines))


def test_runs_stand_side_by_side_with_their_floor():
    one, other, budgets = voted(), voted("isotropic"), [0, 1, {"core": 2}]
    top, *rows = read({"one": one, "other": other}, budgets=budgets)
    assert top == ["certified accuracy", "one", "floor of one", "other", "floor of other"]
    assert [row[0] for row in rows] == ["no attack", "any=1", "core=2"]
    assert [float(row[1]) for row in rows] == [one.certified_accuracy(b) for b in budgets]
    assert (float(rows[0][3]), rows[0][4]) == (other.accuracy, "0.625")
    assert rows[2][3:] == ["", ""], "it has no such region"
    assert read({"a": one, "b": other}, budgets=[1])[0][1:] == ["a", "b", "floor"]
    turned = read({"one": one, "other": other}, budgets=budgets, budgets_as="columns")
    assert [list(row) for row in zip(*turned, strict=True)] == [top, *rows]


def test_folds_are_a_mean_and_a_spread():
    folds = [with_floor(voted()[i::4], 0.6 + i / 10) for i in range(4)]
    top, row = read({"WL": folds, "alone": voted()}, budgets=[1])
    assert top[1:6] == ["WL", "WL sd", "floor of WL", "floor of WL sd", "alone"]
    each = [fold.certified_accuracy(1) for fold in folds]
    expected = [statistics.mean(each), statistics.stdev(each), 0.75]
    assert list(map(float, row[1:4])) == pytest.approx(expected)
    assert f"{expected[0]:.3f} ± {expected[1]:.3f}" in table([folds], budgets=[1])
    assert rf"{expected[0]:.3f} $\pm$ {expected[1]:.3f}" in table([folds], "latex", budgets=[1])


def test_the_interval_is_the_plain_one_widened_as_nadeau_and_bengio_say():
    values, floors = (0.8, 0.74, 0.77, 0.83, 0.71), (0.7, 0.72, 0.69, 0.75, 0.73)
    low, high = FigureAtBudget({}, Spread(values), Spread(floors)).interval
    plain = stats.ttest_rel(values, floors).confidence_interval(0.95)
    assert low + high == pytest.approx(plain.low + plain.high)
    # 20 graphs are tested for every 80 that are trained on.
    assert (high - low) / (plain.high - plain.low) == pytest.approx((1 + 5 * 20 / 80) ** 0.5)


def test_for_an_error_the_floor_is_the_least():
    run = voted()
    run = Run(run, settings=replace(run.settings, other_baselines={"error": BASELINES}))
    error = Figure("error", "error", lambda *a: 1 - ACCURACY.value(*a), higher_is_better=False)
    assert Evaluation([run])._reading(error, 1).floor.mean == 0.5
    assert error.is_worse(0.6, 0.5)


def test_classes_figures_and_marks():
    run = voted("anchored")
    top, row = read({"r": run}, budgets=[0], by_class=True, figure="balanced_accuracy")
    assert top[:3] == ["balanced certified accuracy", "(anchored) r", "(anchored) r, class a"]
    shares = [run.certified_accuracy(0, balanced=True), *run.certified_by_class(0).values()]
    assert list(map(float, row[1:])) == shares
    assert read(voted(labelled=False))[0][0] == "share certified"


@pytest.mark.filterwarnings("ignore:A graph's search")
def test_a_budget_that_was_not_verified_is_blank():
    run = Verified(is_dense).certify(growing(2), budget=1)
    assert [row[0] for row in read(run)[1:]] == ["no attack", "any=1"]
    assert read(run, budgets=[2])[1] == ["any=2", ""]


def test_a_run_that_stopped_early_is_pointed_out():
    run = certify(graphs=growing(2), until={"delete": 1})
    with pytest.warns(GraphCertWarning, match="once delete=1 was settled"):
        table(run, budgets=[{"delete": 2}])


def test_no_cell_of_the_csv_is_a_formula():
    runs = dict.fromkeys(NAMES, voted(labels=("=a", "+b", "c;=d")))
    for side in ("rows", "columns"):
        text = table(runs, "csv", by_class=True, budgets_as=side)
        for delimiter in ",;":
            cells = [
                cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row
            ]
            assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_markdown_shows_names_as_they_are():
    parser = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    runs = {**dict.fromkeys(NAMES, voted()), "two\nlines": voted()}
    page = parser.render(table(runs, budgets=[1], budgets_as="columns"))
    assert set(re.findall(r"<(\w+)", page)) == {"table", "thead", "tbody", "tr", "th", "td"}
    assert [html.unescape(cell) for cell in re.findall("<td>(.*)</td>", page)] == [
        *NAMES,
        "two\\nlines",
        "floor",
    ]


def test_latex_has_no_command_or_column_of_the_users():
    run = certify(noise=Noise([Region("my_part", flip=0.1)]), graphs=growing(2))
    text = table(dict.fromkeys(NAMES, run), "latex", budgets=[{"my_part": 1}], budgets_as="columns")
    assert r"my\_part=1" in text
    for line in text.splitlines()[4:-2]:
        assert not line.startswith(("[", "*"))
        bare = re.sub(r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[][*]\}|\\texttt\{\\char34\}", "", line)
        assert re.findall(r"[\\&%$#_{}~^<>|]", bare) == ["&", "\\", "\\"]


def in_latex(*names):
    return table(dict.fromkeys(names, voted()), "latex", budgets=[1], budgets_as="columns")


@pytest.mark.filterwarnings("error::graphcert.GraphCertWarning")
def test_latex_spells_greek_letters_and_signs():
    text = in_latex("\N{GREEK SMALL LETTER ALPHA}x ≤ \N{MINUS SIGN}1 $β$", "CO₂ cafe\u0301")
    assert r"$\alpha$x $\leq$ $-$1 \$$\beta$\$" in text
    assert "CO${}_{2}$ café" in text


@pytest.mark.parametrize(
    ("name", "need"),
    [("граф", "LuaLaTeX"), ("图", "LuaLaTeX"), ("γράφος", "LuaLaTeX"), ("Dąb", "T1.{fontenc}")],
)
def test_latex_says_what_other_scripts_need(name, need):
    with pytest.warns(GraphCertWarning, match=need):
        text = in_latex(name)
    assert re.match(f"% .*{need}.*\n.begin", text)
    assert name in text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_pdflatex_sets_every_character_for_which_nothing_else_is_asked(preamble, tmp_path):
    def is_promised(char):
        need = latex.needs(latex.escaped(char))
        return need is None or (preamble and preamble in need)

    every = "".join(filter(is_promised, filter(str.isprintable, map(chr, range(0x2400)))))
    with warnings.catch_warnings(action="ignore" if preamble else "error"):
        text = in_latex(*NAMES, *(every[i : i + 20] for i in range(0, len(every), 20)))
    start = rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}\begin{{document}}"
    (tmp_path / "t.tex").write_text(f"{start}\n{text}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-draftmode", "-no-shell-escape", "-interaction=nonstopmode", "t.tex"]
    status = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=100).returncode
    log = (tmp_path / "t.log").read_text("latin-1")
    assert (status, re.findall("(?m)^(?:!|Missing character).*", log)) == (0, [])


@pytest.mark.parametrize(
    ("runs", "options", "cause"),
    [
        (voted(), {"format": "tex"}, "Did you mean 'latex'"),
        (voted(), {"budgets_as": "row"}, "Did you mean 'rows'"),
        (voted(), {"figure": "balanced"}, "balanced_accuracy"),
        (voted(), {"budgets": 1}, "a list of budgets"),
        (voted(), {"budgets": []}, "a budget at least"),
        (voted(), {"budgets": [{"cor": 1}]}, "core"),
        (voted(labelled=False), {"by_class": True}, "no classes"),
        ([voted(), voted(labelled=False)], {}, "no figure in common"),
        *((runs, {}, "Expected one or more Runs") for runs in ([], {}, None, [[]], [3], Run([]))),
    ],
)
def test_bad_input_is_refused(runs, options, cause):
    with pytest.raises(GraphCertError, match=cause):
        table(runs, **options)
