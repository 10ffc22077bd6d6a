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
    """Derive a stored run's proofs again as far as its files allow, and say what is left."""
    from graphcert._report.summary import ANCHORED
    from graphcert._results.audit import audit

    found = audit(run)
    if json:
        counts = {key: value for key, value in vars(found).items() if key not in ("method", "noun")}
        # A run whose header is damaged has no graphs, and no known method.
        method = found.method.name if found.graphs else None
        about = {"passed": not found.problems, "method": method}
        print_json({**about, **counts, "not_checked": found.method.unchecked})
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
        if found.replayed:
            say(f"  {found.replayed:,} broken graphs changed the stored model's answer again.")
        if left := found.broken - found.replayed:
            say(
                f"  {left:,} broken {found.noun}s were not put to the model again, as the run does "
                "not keep it or them."
            )
        say(found.method.unchecked)
        if found.anchored:
            say(ANCHORED)
    if found.problems:
        raise Exit(1)
