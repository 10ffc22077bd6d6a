"""The command line. Commands import the library when they run, so that `--help` is instant."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import typer

from graphcert._cli import (
    attack,
    certify,
    defend,
    demo,
    inspect,
    output,
    plan,
    predict,
    report,
    train,
    tune,
    verify,
)
from graphcert._cli.exits import Commands, exiting, watch_for_interrupts
from graphcert._version import __version__

_is_program = False


def _with_results_apart(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        with output.results_apart(for_good=_is_program):
            command(**given)

    return wrapper


app = typer.Typer(
    cls=Commands,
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
    app.command()(_with_results_apart(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        output.write_results(f"graphcert {__version__}\n", flush=True)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Prove that a graph model's answer survives an attack on edges, nodes or features.

    Start with `graphcert demo`, or with `graphcert defend DATA` on your own graphs.

    Results go to standard output, and all else to standard error. The exit status is 0 when done, 1
    for a failed check, 2 for bad input or a fault of the machine, 3 for a bug in graphcert, and 130
    after Ctrl-C.
    """


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0; 1 for a failed check; 2 for bad input or a fault of the machine; 3 for a bug.

    Without `arguments` it is the whole program, and takes over the process's streams and Ctrl-C.
    """
    global _is_program
    _is_program = arguments is None
    try:
        with exiting():
            if _is_program:
                output.open_missing_streams()
                watch_for_interrupts()
            app(arguments, prog_name="graphcert")
    finally:
        if _is_program:
            output.discard_unwritable()
