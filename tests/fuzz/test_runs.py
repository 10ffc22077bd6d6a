import json
import os
import shutil
from itertools import cycle
from pathlib import Path

import pytest
from hypothesis import strategies as st

from graphcert import Smoothed, table, verify
from graphcert._cli.output import print_json
from graphcert._cli.report import _write_page
from graphcert._cli.showing import print_evaluation
from graphcert._report import derived
from graphcert._report.findings import brackets
from graphcert._results.storage.reading import load_folds
from tests.fuzz import fresh_runs
from tests.fuzz.mutations import mutated_json, mutated_json_lines, one_of, position
from tests.runs import NOISE, certify, growing

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
HEADS = ("run.json", "tasks.json", "folds.json")
TELLING = [
    *("(,)i", "U999999999", "edge_blind at any=" + "9" * 5000),
    *("smoothing", "verification", "partition", "fixed", "sequential", "exact", "given"),
    *("node", "value", "score", "nodes", "add", "delete", "change", "label", "limit", "broken"),
    *("object", "str", "bool", "float16", "uint8", "graph_data", "edge_blind at any=1"),
    *({"float": "inf"}, {"float": "nan"}, {"bytes": "ff"}, {"any": "inf"}, ["inf", "inf"]),
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Of copies, which may be damaged."""
    root = shutil.copytree(FIXTURES, tmp_path_factory.mktemp("fuzz") / "runs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(derived, "write_report", lambda runs, path: None)
        patch.setattr("graphcert._attacks.api.refresh_report", lambda run: None)
        fresh_runs.write(root / "fresh")
    return root


def outermost(path):
    """The folder that a user would name."""
    return [each for each in path.parents if any((each / head).exists() for head in HEADS)][-1]


def mutated_files(paths, uses):
    """A file, what it holds instead or None if it is gone, and what is done with its folder."""

    def mutated(path):
        strategy = mutated_json if path.suffix == ".json" else mutated_json_lines
        return strategy(path.read_bytes(), TELLING)

    contents = {path: mutated(path) for path in sorted(paths) if path.suffix != ".lock"}

    @st.composite
    def files(draw):
        path = one_of(draw, list(contents))
        return path, draw(contents[path]) if position(draw, 100) else None, one_of(draw, uses)

    return files()


def use_in_place(drawn):
    path, content, use = drawn
    folder, aside = outermost(path), path.rename(path.with_name(".valid"))
    try:
        if content is not None:
            path.write_bytes(content)
        use(folder)
    finally:
        path.unlink(missing_ok=True)
        aside.rename(path)


def audit(folder):
    print_json(verify(folder)._document())


def ask(folder):
    for run in load_folds(folder).runs:
        key = run._method.threat.main_key
        for certificate in run:
            assert repr(certificate) and certificate.check({key: 1}).verdict
            certificate.radius(key)
        run.to_frame()


def summarise(folder):
    done = load_folds(folder)
    print_evaluation(done, balanced=True)


def as_json(folder):
    done = load_folds(folder)
    print_evaluation(done, [{done.runs[0]._method.threat.main_key: 1}], json=True)


def tabulate(folder):
    table(folder).encode()


def bracket(folder):
    brackets(load_folds(folder).runs[0])


USES = [audit, ask, summarise, as_json, tabulate]


@pytest.fixture(autouse=True)
def output_is_dropped(monkeypatch):
    with Path(os.devnull).open("w") as nowhere:
        monkeypatch.setattr("sys.stdout", nowhere)
        monkeypatch.setattr("sys.stderr", nowhere)
        yield


def test_the_valid_runs_are_read(root):
    folders = sorted({outermost(path) for path in root.rglob("run.json")})
    for folder, use in zip(folders, cycle(USES)):
        assert load_folds(folder).runs
        use(folder)


@pytest.mark.parametrize(
    ("pattern", "examples"),
    [
        ("*/*/run.json", 80),
        ("*/*/certificates.jsonl", 80),
        ("*/*verification/certificates.jsonl", 40),
        ("v3-molecules/*/*.json*", 30),
        ("fresh/*/certificates.jsonl", 40),
        ("*/tasks-*/**/*.json*", 15),
        ("*/folds/**/*.json*", 10),
    ],
)
def test_stored_runs(fuzz, root, pattern, examples):
    fuzz(mutated_files(root.glob(pattern), USES), use_in_place, examples=examples)


def test_stored_attacks(fuzz, root):
    fuzz(mutated_files(root.rglob("attacks.jsonl"), [bracket]), use_in_place, examples=40)


def test_the_reports_of_stored_runs(fuzz, root, tmp_path):
    def report(folder):
        # A report needs no option to replace a report, so there is no command line.
        _write_page(None, [folder], tmp_path / "report.html")

    paths = (path for path in root.rglob("*.json*") if path.stem != "expected")
    fuzz(mutated_files(paths, [report]), use_in_place, examples=5, cpu_seconds=20)


def test_unfinished_runs(fuzz, tmp_path, monkeypatch):
    def resume_graphs(out):
        return certify(out, graphs=growing(3), samples=100, workers=1)

    def resume_nodes(out):
        smoothed = Smoothed(fresh_runs.has_neighbours, NOISE, deterministic=True)
        return smoothed.certify_nodes(
            fresh_runs.PATH, [0, 1], samples=100, workers=1, seed=0, out=out
        )

    monkeypatch.setattr(derived, "write_report", lambda runs, path: None)
    monkeypatch.setattr("os.fsync", lambda _: None)
    resumers = {"graphs": resume_graphs, "nodes": resume_nodes}
    for name, resume in resumers.items():
        pilot = resume(tmp_path / name).settings.pilot
        lines = tmp_path / name / "certificates.jsonl"
        lines.write_bytes(lines.read_bytes().splitlines(keepends=True)[0])
    votes = [[0, [1, 0]], [1, [pilot - 1, pilot]]]
    phase = {"phase": 0, "blocks": 1, "votes": votes, "read_graph_attrs": False}
    (tmp_path / "nodes/votes.json").write_text(json.dumps([phase]))
    (tmp_path / "nodes/certificates.jsonl").unlink()

    def resume_a_copy(folder):
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return resumers[folder.name](shutil.copytree(folder, tmp_path / "copy"))

    files = mutated_files(tmp_path.glob("*/*.json*"), [resume_a_copy])
    assert [len(resume_a_copy(tmp_path / name)) for name in resumers] == [3, 2]
    fuzz(files, use_in_place, examples=30)
