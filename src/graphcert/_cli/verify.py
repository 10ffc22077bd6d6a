"""graphcert verify"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit

from graphcert._cli import options
from graphcert._cli.output import print_json, say

if TYPE_CHECKING:
    from graphcert._results.audit import Audit

_MOST_SHOWN = 20


def verify(
    run: Annotated[Path, Argument(metavar="RUN", help="The folder of a stored run, or of folds.")],
    json: options.Json = False,
) -> None:
    """Derive a stored run's proofs again as far as its files allow, and say what is left."""
    from graphcert._results.audit import audit
    from graphcert._results.folds_folder import holds_folds

    if holds_folds(run):
        passed = _verify_folds(run, json)
    else:
        found = audit(run)
        passed = not found.problems
        if json:
            print_json(_document(found))
        else:
            _show(found, run)
            for limit in _limits(found):
                say(limit)
    if not passed:
        raise Exit(1)


def _verify_folds(folder: Path, json: bool) -> bool:
    from graphcert._results.audit import audit
    from graphcert._results.folds_folder import fold_folders, misfits, read_manifest
    from graphcert._results.journal import DamagedError
    from graphcert._results.storage.header import HEADER

    audits: dict[Path, Audit] = {}
    try:
        folds = fold_folders(folder, read_manifest(folder).folds)
        audits = {fold: audit(fold) for fold in folds if (fold / HEADER).exists()}
        problems = misfits(folder)
    except DamagedError as error:
        problems = [str(error)]
    problems += [f"{fold.name} failed" for fold, found in audits.items() if found.problems]
    if json:
        each = [{"folder": fold, **_document(found)} for fold, found in audits.items()]
        print_json({"passed": not problems, "problems": problems, "folds": each})
        return not problems
    for fold, found in audits.items():
        _show(found, fold)
    if problems:
        _show_problems(problems, folder)
    else:
        say(f"Passed: all {len(audits)} folds of {folder}")
    for limit in dict.fromkeys(text for found in audits.values() for text in _limits(found)):
        say(limit)
    return not problems


def _document(found: "Audit") -> dict[str, Any]:
    counts = {key: value for key, value in vars(found).items() if key not in ("method", "noun")}
    # A run whose header is damaged has no graphs, and no known method.
    method = found.method.name if found.graphs else None
    about = {"passed": not found.problems, "method": method}
    return {**about, **counts, "not_checked": found.method.unchecked}


def _show(found: "Audit", run: Path) -> None:
    if found.problems:
        _show_problems(found.problems, run)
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


def _limits(found: "Audit") -> list[str]:
    """What passing does not show."""
    from graphcert._report.summary import ANCHORED

    return [] if found.problems else [found.method.unchecked, *[ANCHORED] * found.anchored]
