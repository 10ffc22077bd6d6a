"""The command line. Commands import the library when they run, so that `--help` is instant."""

import sys
import traceback
import warnings
from typing import Annotated

import typer

from graphcert._cli import (
    attack,
    certify,
    defend,
    demo,
    inspect,
    plan,
    predict,
    report,
    train,
    tune,
    verify,
)
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, GraphCertWarning
from graphcert._version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo.demo,
    defend.defend,
    certify.certify,
    inspect.inspect,
    train.train,
    predict.predict,
    plan.plan,
    tune.tune,
    attack.attack,
    report.report,
    verify.verify,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"graphcert {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Certify graph classifiers against changes to a graph's edges."""


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0; 1 for a failed check; 2 for bad input; 3 for a bug."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", GraphCertWarning)
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            app(arguments, prog_name="graphcert")
    except GraphCertError as error:
        note(f"Error: {error}")
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        note("This is a bug in graphcert. Please report it, with the lines above.")
        sys.exit(3)
