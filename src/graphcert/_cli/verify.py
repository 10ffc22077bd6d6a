"""graphcert verify"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from graphcert._cli import options
from graphcert._cli.output import print_json, say
from graphcert._progress import step


def verify(
    run: Annotated[
        Path,
        Argument(metavar="RUN", help="The folder of a stored run, of several tasks or of folds."),
    ],
    json: options.Json = False,
) -> None:
    """Derive a stored run's proofs again as far as its files allow, and say what is left.

    It needs only the folder, and checks what `graphcert.verify` does without data or a model. It
    exits with 1 if a check fails, and --json lists every problem. To mend a run, delete the bad
    lines of certificates.jsonl, and repeat the command that started it.

    It cannot check that the votes or a proven verdict came from the model, or that the labels and
    region sizes are those of the data. A consistent forgery passes. To check those, repeat the
    `command` in run.json with a new --out, and compare the two certificates.jsonl.
    """
    from graphcert import _audit

    with step("Verifying"):
        found = _audit.verify(run)
    if json:
        print_json(found._document())
    else:
        say(str(found))
    if not found:
        raise Exit(1)
