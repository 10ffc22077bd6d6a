"""graphcert report"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import graphcert
from graphcert._cli.output import say
from graphcert._errors import GraphCertError

Runs = Annotated[list[Path], Argument(metavar="RUN...", help="Folders that certify --out wrote.")]
_OUT_HELP = "By default RUN/report.html for one run, and comparison.html for several."
Out = Annotated[Path | None, Option("--out", metavar="FILE", help=_OUT_HELP)]


def report(runs: Runs, out: Out = None) -> None:
    """Write the HTML report of a stored run, or of several side by side."""
    from graphcert._report.page import write_report

    if out and not out.is_dir() and out.suffix.lower() not in (".html", ".htm"):
        # A slip of the hand must not replace a run's own files.
        raise GraphCertError(f"--out names the page to write, such as report.html; got {out}.")
    loaded = [graphcert.load_run(folder) for folder in runs]
    default = runs[0] if len(runs) == 1 else "comparison.html"
    say(f"Report: {write_report(loaded, out or default)}")
