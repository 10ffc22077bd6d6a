"""graphcert verify"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from graphcert._cli import options
from graphcert._cli.output import print_json, say
from graphcert._progress import step

if TYPE_CHECKING:
    from graphcert._results.audit import Audit
    from graphcert._results.group_audit import GroupAudit

_MOST_SHOWN = 20


def verify(
    run: Annotated[
        Path, Argument(metavar="RUN", help="The folder of a stored run, of tasks or of folds.")
    ],
    json: options.Json = False,
) -> None:
    """Derive a stored run's proofs again as far as its files allow, and say what is left."""
    from graphcert._results.group_audit import audit_folder

    with step("Verifying"):
        found = audit_folder(run)
    if json:
        print_json(_document(found))
    else:
        _show(found, run)
        for limit in _limits(found):
            say(limit)
    if found.problems:
        raise Exit(1)


def _document(found: "Audit | GroupAudit") -> dict[str, Any]:
    from graphcert._results.group_audit import GroupAudit

    if isinstance(found, GroupAudit):
        each = [{"folder": part, **_document(own)} for part, own in found.parts.items()]
        return {"passed": not found.problems, "problems": found.problems, found.kind: each}
    counts = {key: value for key, value in vars(found).items() if key not in ("method", "noun")}
    # A run whose header is damaged has no graphs, and no known method.
    method = found.method.name if found.graphs else None
    about = {"passed": not found.problems, "method": method}
    return {**about, **counts, "not_checked": found.method.unchecked}


def _show(found: "Audit | GroupAudit", run: Path) -> None:
    from graphcert._results.group_audit import GroupAudit

    for part, own in found.parts.items() if isinstance(found, GroupAudit) else ():
        _show(own, part)
    if found.problems:
        _show_problems(found.problems, run)
        return
    if isinstance(found, GroupAudit):
        say(f"Passed: all {len(found.parts)} {found.kind} of {run}")
        return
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


def _show_problems(problems: list[str], run: Path) -> None:
    say(f"FAILED: {run}")
    for problem in problems[:_MOST_SHOWN]:
        say(f"  {problem}")
    if len(problems) > _MOST_SHOWN:
        say(f"  and {len(problems) - _MOST_SHOWN:,} more, which --json lists")


def _limits(found: "Audit | GroupAudit") -> list[str]:
    """What passing does not show."""
    from graphcert._report.summary import ANCHORED
    from graphcert._results.group_audit import GroupAudit

    if isinstance(found, GroupAudit):
        return list(dict.fromkeys(text for own in found.parts.values() for text in _limits(own)))
    return [] if found.problems else [found.method.unchecked, *[ANCHORED] * found.anchored]
