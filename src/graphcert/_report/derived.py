"""The files of a stored run that are made from its certificates."""

from collections.abc import Mapping
from pathlib import Path

from graphcert._errors import GraphCertError, warn
from graphcert._files import write_atomically
from graphcert._report.page import write_report
from graphcert._report.spreadsheet import summary_csv, tasks_csv
from graphcert._results.results import Results
from graphcert._results.storage.header import REPORT, SUMMARY
from graphcert._results.tasks import Tasks


def write_derived_of_tasks(runs: Mapping[str, Results], folder: Path) -> None:
    """Those that are missing."""
    try:
        if not (folder / SUMMARY).exists():
            write_atomically(folder / SUMMARY, tasks_csv(Tasks([runs], folder)))
    except GraphCertError as error:
        warn(f"The certificates are stored in {folder}, but not their report. {error}")


def write_derived(run: Results) -> None:
    """Those that are missing."""
    assert run.folder is not None
    try:
        if not (run.folder / SUMMARY).exists():
            write_atomically(run.folder / SUMMARY, summary_csv(run))
        if not (run.folder / REPORT).exists():
            write_report([run], run.folder / REPORT)
    except GraphCertError as error:
        warn(f"The certificates are stored in {run.folder}, but not their report. {error}")
