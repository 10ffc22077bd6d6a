"""graphcert verify"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from graphcert._cli import options
from graphcert._cli.output import print_json, say

_MOST_SHOWN = 20


def verify(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder of a stored run.")],
    json: options.Json = False,
) -> None:
    """Derive a stored run's bounds again, and check certified budgets in exact arithmetic."""
    from graphcert._report.summary import ANCHORED
    from graphcert._results.audit import audit

    found = audit(run)
    if json:
        counts = {key: value for key, value in vars(found).items() if key != "method"}
        print_json({"passed": not found.problems, **counts, "not_checked": found.method.unchecked})
    elif found.problems:
        say(f"FAILED: {run}")
        for problem in found.problems[:_MOST_SHOWN]:
            say(f"  {problem}")
        if len(found.problems) > _MOST_SHOWN:
            say(f"  and {len(found.problems) - _MOST_SHOWN:,} more, which --json lists")
    else:
        say(f"Passed: {run}")
        say(f"  {found.derived:,} of {found.graphs:,} {found.method.derivation}.")
        if found.given:
            say(f"  {found.given:,} bounds were given without votes, and are taken on trust.")
        if how := found.method.rechecking:
            say(f"  {found.confirmed:,} certified budgets were confirmed {how}.")
        say(found.method.unchecked)
        if found.anchored:
            say(ANCHORED)
    if found.problems:
        raise Exit(1)
