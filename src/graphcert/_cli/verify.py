"""graphcert verify"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from graphcert._cli import options
from graphcert._cli.output import print_json, say
from graphcert._progress import step


def verify(
    run: Annotated[
        Path, Argument(metavar="RUN", help="The folder of a stored run, of tasks or of folds.")
    ],
    json: options.Json = False,
) -> None:
    """Derive a stored run's proofs again as far as its files allow, and say what is left."""
    from graphcert import _audit

    with step("Verifying"):
        found = _audit.verify(run)
    if json:
        print_json(found._document())
    else:
        say(str(found))
    if not found:
        raise Exit(1)
