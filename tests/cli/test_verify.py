import ast
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from graphcert import Certificate, GraphCertError, Noise, Region, load_run, pairs
from graphcert._bounds import decide
from graphcert._results.proofs.smoothing import rational
from graphcert._results.proofs.smoothing.proof import Evidence
from tests.builders import random_graph
from tests.runs import (
    certify,
    edit_header,
    is_dense,
    lines,
    no_report,  # noqa: F401
    write_lines,
)

pytestmark = pytest.mark.usefixtures("no_report")


def three_classes(samples):
    return np.where(np.diff(samples.offsets) % 7 == 0, 2, is_dense(samples))


@pytest.mark.parametrize("options", [{}, {"until": {"delete": 1}}, {"model": three_classes}])
def test_honest_runs_pass(options, tmp_path, cli):
    run = certify(tmp_path, **options)
    assert ("until" in options) == any(c.samples < 600 for c in run)
    status, out, _ = cli("verify", tmp_path)
    assert (status, "cannot check that the votes came from the model" in out) == (0, True)
    result = json.loads(cli("verify", tmp_path, "--json").out)
    assert (result["passed"], result["derived"], result["problems"]) == (True, 8, [])
    assert result["confirmed"] > 0


def rederived(line, **changes):
    """An edit whose bounds do follow from its votes."""
    line = {**line, **changes}
    counts = (dict(enumerate(line[key])) for key in ("pilot", "votes"))
    evidence = Evidence(*counts, line["alpha"], line["method"], line["planned"])
    return {**line, **evidence.bounds()._asdict()}


EDITS = {
    "p_lower up": lambda line: {**line, "p_lower": line["p_lower"] + 1e-9},
    "p_lower down": lambda line: {**line, "p_lower": 0.6},
    "p_upper": lambda line: {**line, "p_upper": 0.0},
    "nan": lambda line: {**line, "p_lower": float("nan")},
    "a vote moved": lambda line: {**line, "votes": [line["votes"][0] + 1, line["votes"][1] - 1]},
    "negative": lambda line: {**line, "votes": [-1, 601]},
    "pilot swapped": lambda line: {**line, "pilot": line["pilot"][::-1]},
    "pilot grown": lambda line: {**line, "pilot": [0, 999]},
    "prediction": lambda line: {**line, "prediction": 0},
    "abstention": lambda line: {**line, "prediction": None},
    "size": lambda line: {**line, "sizes": [0, *line["sizes"][1:]]},
    "index": lambda line: {**line, "index": 0},
    "more votes": lambda line: rederived(line, votes=[0, 6000]),
    "alpha": lambda line: rederived(line, alpha=0.3),
    "exact": lambda line: rederived(line, method="exact", pilot=[0, 1], votes=[0, 1]),
    "given": lambda line: {**line, "method": "given", "pilot": None, "votes": None},
}


@pytest.mark.slow
@pytest.mark.parametrize("until", [None, 1])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_line_fails_and_is_not_loaded(edit, until, tmp_path, cli):
    certify(tmp_path, until=until)
    records = lines(tmp_path)
    try:
        records[3] = EDITS[edit](records[3])
    except GraphCertError:  # No look has that many votes.
        records[3]["votes"] = [0, 6000]
    write_lines(tmp_path, records)
    status, out, _ = cli("verify", tmp_path)
    assert (status, "line 4" in out) == (1, True)
    with pytest.raises(GraphCertError, match="line 4"):
        load_run(tmp_path)


def test_an_early_stop_cannot_pass_for_a_fixed_number_of_votes(tmp_path, cli):
    certify(tmp_path, until={"delete": 1})
    write_lines(tmp_path, [rederived(line, method="fixed") for line in lines(tmp_path)])
    assert cli("verify", tmp_path).status == 1
    edit_header(tmp_path, until=None, method="fixed")
    assert "the number of votes is 64" in cli("verify", tmp_path).out


def test_exact_lines_need_certain_noise_and_a_deterministic_model(tmp_path, cli):
    certify(tmp_path, noise=Noise.uniform(delete=1.0))
    assert cli("verify", tmp_path).status == 0
    for unsettled in ({}, {"samples": None, "method": None}):
        edit_header(tmp_path, deterministic=False, **unsettled)
        assert cli("verify", tmp_path).status == 1
    edit_header(tmp_path, deterministic=True, regions=[{"name": "all", "flip": 0.1}])
    assert "only 0s and 1s" in cli("verify", tmp_path).out


def test_missing_and_broken_lines_fail_and_a_missing_run_is_bad_input(tmp_path, cli):
    assert cli("verify", tmp_path).status == 2
    certify(tmp_path)
    path = tmp_path / "certificates.jsonl"
    whole = path.read_text().splitlines(keepends=True)
    for kept, said in [
        (whole[:2] + whole[3:], "starting with graph 2"),
        ([*whole[:-1], whole[-1][:50]], "starting with graph 7"),
        ([whole[0][:50], *whole[1:]], "Line 1"),
        ([*whole, whole[0]], "used twice"),
    ]:
        path.write_text("".join(kept))
        status, out, _ = cli("verify", tmp_path)
        assert (status, said in out) == (1, True)


def test_a_bug_in_the_bounds_is_caught(tmp_path, cli, monkeypatch):
    certify(tmp_path)
    required = decide._required
    monkeypatch.setattr(decide, "_required", lambda split: required(split) - 0.05)
    status, out, _ = cli("verify", tmp_path)
    assert (status, "exact arithmetic refutes it" in out) == (1, True)


def test_the_exact_check_imports_nothing_from_graphcert():
    tree = ast.parse(Path(rational.__file__).read_text())
    imports = [ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports
    assert not [line for line in imports if "graphcert" in line or "from ." in line]


def test_the_exact_check_matches_a_case_worked_by_hand():
    # One flip under flip = 1/4: the worst case is 1/4 + 3 (p - 3/4), which is 1/2 at p = 5/6.
    part, edge = rational.RegionPart("a", 0.25, 0.25, 5, 5), float(Fraction(5, 6))
    verdicts = [rational.holds([part], {"a": 1}, p, 1) for p in (edge - 1e-15, edge + 1e-15)]
    assert verdicts == [False, True]


def test_the_exact_check_and_the_bounds_agree_in_both_directions():
    random, verdicts = np.random.default_rng(0), []
    for seed in range(150):
        chances = random.choice([0, 0.1, 0.3, 0.45, 0.7, 1], (2, 2))
        graph = random_graph(5, 0.4, seed=seed)
        if seed % 3 == 0:
            graph, chances[:, 0] = graph.replace(edge_features=np.ones(graph.num_edges)), 0
        rules = {"a": pairs.same("label"), "b": pairs.rest() if seed % 4 else pairs.touching(id=0)}
        noise = Noise(
            Region(name, rule, add=add, delete=delete)
            for (name, rule), (add, delete) in zip(rules.items(), chances, strict=True)
        )
        p_lower, p_upper = random.uniform(0.6, 1) ** 0.3, random.uniform(0, 0.1)
        certificate = Certificate.from_bounds(noise, p_lower=p_lower, p_upper=p_upper, graph=graph)
        keys = random.choice(["any", "add", "delete", "a", "b.delete", "a.add+b"], 2, False)
        budget = {str(key): int(random.integers(3)) for key in keys}
        verdict, checked = certificate._proof.recheck(budget)
        check = certificate.check(checked)
        assert verdict == check.certified or (verdict and not check.tight), (noise, budget)
        verdicts.append(verdict)
    assert 30 < sum(verdicts) < 120
