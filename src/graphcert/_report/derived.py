"""The files of a stored run that are made from its certificates."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from graphcert._errors import GraphCertError, UnwrittenWarning, warn
from graphcert._files import spare_users_page, write_atomically
from graphcert._progress import step
from graphcert._report.comparing import distinct
from graphcert._report.folds_page import folds_page
from graphcert._report.page import write_page, write_report
from graphcert._report.spreadsheet import summary_csv, tasks_csv
from graphcert._report.values.page import values_page
from graphcert._results.evaluation import Evaluation
from graphcert._results.figures import NO_ATTACK, target_of
from graphcert._results.results import Results
from graphcert._results.storage.header import REPORT, SUMMARY, TASKS
from graphcert._results.tasks import Tasks
from graphcert._threats.budget import Budget


def write_derived_of_tasks(runs: Mapping[str, Results], folder: Path) -> None:
    tasks = Tasks([runs], folder)

    def report(path: Path) -> Path:
        return write_page(values_page([(folder.name, tasks)]), path)

    _write_missing(folder, partial(tasks_csv, tasks), report)


def write_derived(run: Results) -> None:
    assert run.folder is not None
    if target_of(run) is not None and (run.folder.parent / TASKS).exists():
        return  # Tasks share theirs, which takes far less time than a page for each.
    _write_missing(run.folder, partial(summary_csv, run), partial(write_report, [run]))


def _write_missing(
    folder: Path, summary: Callable[[], bytes], report: Callable[[Path], Path]
) -> None:
    try:
        if not (folder / SUMMARY).exists():
            write_atomically(folder / SUMMARY, summary())
        if not (folder / REPORT).exists():
            report(folder / REPORT)
    except GraphCertError as error:
        warn(
            f"The certificates are stored in {folder}, but not their report. {error}",
            UnwrittenWarning,
        )


def write_report_of_folds(evaluation: Evaluation, budgets: Sequence[Budget] = ()) -> None:
    folder = evaluation.folder
    assert folder is not None
    try:
        spare_users_page(folder / REPORT)
        with step("Making the report"):
            shown = distinct([NO_ATTACK, *budgets]) if budgets else None
            write_page(folds_page([(folder.name, evaluation._old)], shown), folder / REPORT)
    except GraphCertError as error:
        warn(f"The folds are stored in {folder}, but not their report. {error}", UnwrittenWarning)
