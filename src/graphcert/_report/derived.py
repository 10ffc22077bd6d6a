"""A row for each certificate, and the files of a stored run that are made from its certificates."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from graphcert._errors import GraphCertError, UnwrittenWarning, warn
from graphcert._files import spare_users_page, write_atomically
from graphcert._progress import step
from graphcert._report.budgets import default_budgets, own_radii
from graphcert._report.grids import inert
from graphcert._report.page import write_report
from graphcert._report.summary import Summary
from graphcert._results.description import AtRisk
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import NO_ATTACK
from graphcert._results.results import Results
from graphcert._results.storage.manifests import AT_RISK, REPORT, SUMMARY, TASKS
from graphcert._threats.budget import Budget, format_budget
from graphcert._threats.support import FEATURE_FLIP

if TYPE_CHECKING:
    import pandas as pd

    from graphcert._results.certificate import Certificate

_FIRST_COLUMNS = ("name", "y", "prediction")
_AT_RISK_COLUMNS = (
    *(*_FIRST_COLUMNS, "verdict", "radius_in_budget", "steps", "answer"),
    *("added", "deleted", "edits", "obstacle"),
)


def write_derived(run: Results) -> None:
    assert run.folder is not None
    if run._task.target is not None and (run.folder.parent / TASKS).exists():
        return  # Targets share theirs, which takes far less time than a page for each.
    _write_missing(Evaluation([run]), run.folder)


def write_derived_of_tasks(runs: Mapping[str, Results], folder: Path) -> None:
    _write_missing(Evaluation([runs]), folder)


def _write_missing(evaluation: Evaluation, folder: Path) -> None:
    try:
        if not (folder / SUMMARY).exists():
            write_atomically(folder / SUMMARY, summary_csv(evaluation))
        run = evaluation.runs[0]
        lacks_risks = run._task.shares_graph and not (folder / AT_RISK).exists()
        if lacks_risks and (risks := run._description.at_risk()) is not None:
            write_atomically(folder / AT_RISK, _at_risk_csv(run, risks))
        if not (folder / REPORT).exists():
            write_report(evaluation, folder / REPORT)
    except GraphCertError as error:
        _warn_unwritten(folder, error)


def write_report_of_folds(
    evaluation: Evaluation, budgets: Sequence[Budget] = (), *, balanced: bool = False
) -> None:
    """It replaces an earlier one, which may have shown other budgets."""
    assert evaluation.folder is not None
    try:
        spare_users_page(page := evaluation.folder / REPORT)
        with step("Making the report"):
            write_report(Summary(evaluation, budgets, balanced=balanced), page)
    except GraphCertError as error:
        _warn_unwritten(evaluation.folder, error)


def _warn_unwritten(folder: Path, error: GraphCertError) -> None:
    warn(
        f"The certificates are stored in {folder}, but not their report. {error}", UnwrittenWarning
    )


def summary_csv(evaluation: Evaluation) -> bytes:
    """Of one fold: a row for each target and graph, with the same budgets in all."""
    budgets, rows = _interval_budgets(evaluation), list[dict[str, Any]]()
    for run in evaluation.runs:
        target = {"task": run._task.target} if evaluation.targets else {}
        rows += [{**target, "index": i, **row} for i, row in enumerate(_rows(run, budgets))]
    # A target of classes has columns that a target of values lacks.
    return _csv(max((list(row) for row in rows), key=len), rows)


def _csv(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> bytes:
    table = csv.writer(text := io.StringIO())
    table.writerow(map(inert, columns))
    table.writerows([inert(row.get(key)) for key in columns] for row in rows)
    return text.getvalue().encode()


def frame_of(run: Results) -> "pd.DataFrame":
    import pandas as pd

    budgets = _interval_budgets(Evaluation([run])) if run else {}
    rows = _rows(run, budgets)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    columns = columns or [*_FIRST_COLUMNS, "anchored", "radius"]
    cells = [[row.get(key) for key in columns] for row in rows]
    frame = pd.DataFrame(cells, columns=columns, dtype=object)
    # Labels stay objects, or one abstention would turn whole numbers into floats.
    figures = [key for key in columns if key not in (*_FIRST_COLUMNS, "answer")]
    frame[figures] = frame[figures].infer_objects()
    if "radius" in columns:
        frame["radius"] = np.array([row["radius"] for row in rows], float)
    if run and not run._task.has_accuracy:
        real = ["prediction"] if run._task.classes else ["y", "prediction"]
        frame[real] = frame[real].astype(float)
    return frame.rename_axis("index")


def frame_at_risk(run: Results) -> "pd.DataFrame":
    import pandas as pd

    if (risks := run._description.at_risk()) is None:
        raise GraphCertError(
            "Only the verification of classes finds the attacks that break an answer. Use "
            "to_frame() for this run's radii, and attack to search for flips."
        )
    index = pd.Index([each.place for each in risks], int, name="index")
    rows = [list(_risk_row(each).values()) for each in risks]
    frame = pd.DataFrame(rows, index, list(_risk_row(AtRisk(0, run[0], None, None))), object)
    return frame.astype(dict.fromkeys(["radius_in_budget", "steps", *run[0]._place], "Int64"))


def _at_risk_csv(run: Results, risks: Iterable[AtRisk]) -> bytes:
    """Lists are in JSON, which keeps ids whole whatever they hold."""

    def cell(value: object) -> object:
        is_list = isinstance(value, list)
        return json.dumps(value, ensure_ascii=False, default=str) if is_list else value

    rows = ({"index": r.place} | {k: cell(v) for k, v in _risk_row(r).items()} for r in risks)
    return _csv(["index", *_risk_row(AtRisk(0, run[0], None, None))], rows)


def _risk_row(risk: AtRisk) -> dict[str, Any]:
    certificate, found = risk.certificate, risk.counterexample
    row: dict[str, Any] = dict.fromkeys(_AT_RISK_COLUMNS)
    row |= {key: getattr(certificate, key) for key in _FIRST_COLUMNS}
    row |= {"verdict": "open", "radius_in_budget": risk.radius, "obstacle": risk.obstacle}
    if found:
        row |= {"verdict": "broken", "steps": found.steps, "answer": found.answer}
    if found and found.ids:  # A line of format version 2 has none without its graph.
        ids = dict(found.ids)
        row["added"], row["deleted"] = found.by_ids()
        row["edits"] = [(edit.kind, ids[edit.node], edit.label) for edit in found.node_edits]
    if FEATURE_FLIP in certificate._method.threat.changes:
        row["switched"] = found.switched_by_ids() if found and found.ids else None
    if own := certificate._method.description.risk_cells(certificate):
        row = {key: cell for key, cell in row.items() if key not in ("added", "deleted")} | own
    return row | certificate._place


def _interval_budgets(evaluation: Evaluation) -> dict[str, Budget]:
    """By name, those at which intervals are given: the ones that it prints."""
    if not evaluation._task.has_intervals:
        return {}
    return {format_budget(budget): budget for budget in [NO_ATTACK, *default_budgets(evaluation)]}


def _rows(run: Results, budgets: Mapping[str, Budget]) -> list[dict[str, Any]]:
    return [_row(c, budgets) | own for c, own in zip(run, own_radii(run), strict=True)]


def _row(certificate: "Certificate", budgets: Mapping[str, Budget]) -> dict[str, Any]:
    """Its keys are the same for all certificates of one method."""
    row = {key: getattr(certificate, key) for key in _FIRST_COLUMNS}
    method = certificate._method
    if not method.task.has_intervals:
        return row | method.description.row(certificate) | certificate._place
    if method.task.has_accuracy:
        row |= {"score": certificate.value, "anchored": certificate.anchored}
        row["radius"] = certificate.radius(method.threat.main_key)
    else:
        row["anchored"] = certificate.anchored
    for name, budget in budgets.items():
        row[f"low at {name}"], row[f"high at {name}"] = certificate.interval(budget)
        ends = method.description.end_cells(certificate, budget) if budget != NO_ATTACK else {}
        row |= {f"{key} at {name}": cell for key, cell in ends.items()}
    return row
