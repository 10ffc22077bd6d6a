"""What `graphcert certify` prints once the work is done."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from typer import Exit

from graphcert._cli import folds, intervals, results
from graphcert._cli.output import note, print_json, say
from graphcert._cli.require import Requirement, sentence
from graphcert._progress import step
from graphcert._report import over_folds
from graphcert._report.comparing import usual_budgets
from graphcert._report.summary import cautions, useful_budgets
from graphcert._report.values import notes
from graphcert._report.values.sheet import Sheet
from graphcert._report.values.text import sheet_text
from graphcert._results.evaluation import Evaluation
from graphcert._results.folds import Folds
from graphcert._results.run import Run
from graphcert._results.tasks import Tasks, gathered
from graphcert._threats.budget import Budget

# A run, or one for each task.
Outcome: TypeAlias = Run | dict[str, Run]


def show(
    outcomes: Sequence[Outcome],
    out: Path | None,
    budgets: list[dict[str, float]],
    usual: list[dict[str, float]],
    requirements: list[Requirement],
    balanced: bool,
    json: bool,
) -> None:
    """One outcome, or one for each fold."""
    done = gathered(outcomes, out)
    with step("Tallying"):
        budgets = budgets or _default_budgets(done) + usual
        budgets = [*budgets, *(each.budget for each in requirements)]
        verdicts = [requirement.verdict(done, balanced) for requirement in requirements]
    if json:
        print_json({**_document(done, budgets, balanced), "requirements": verdicts})
    else:
        _print(done, budgets, balanced)
    for verdict in verdicts:
        (note if json else say)(sentence(verdict, done, balanced))
    finish(done, budgets)
    if not all(verdict["met"] for verdict in verdicts):
        raise Exit(1)


def _default_budgets(done: Folds) -> list[dict[str, float]]:
    alone = len(done.runs) == 1 and not done.has_values
    return useful_budgets(done.runs[0]) if alone else usual_budgets([done])


def _document(done: Folds, budgets: Sequence[Budget], balanced: bool) -> dict[str, Any]:
    if done.has_values:
        return intervals.document(Sheet(done, budgets))
    if len(done.runs) > 1:
        return folds.folds_document(done, budgets, balanced)
    return results.run_document(done.runs[0], budgets)


def _print(done: Folds, budgets: Sequence[Budget], balanced: bool) -> None:
    if done.has_values:
        say(sheet_text(Sheet(done, budgets)))
    elif len(done.runs) > 1:
        folds.print_folds(done, budgets, balanced)
    else:
        results.print_run(done.runs[0], budgets, balanced)


def finish(done: Folds, budgets: Sequence[Budget]) -> None:
    """The cautions, and where it is stored."""
    has_folds = len(done.runs) > 1
    if done.has_values:
        said = notes.cautions(Sheet(done, budgets))
    else:
        said = over_folds.cautions(done) if has_folds else cautions(done.runs[0])
    for caution in said:
        note(f"Note: {caution}")
    if has_folds:
        folds.write_report(done, budgets)
    elif done.folder is not None:
        note(f"The {'tasks are' if isinstance(done, Tasks) else 'run is'} stored in {done.folder}.")


def print_evaluation(
    evaluation: Evaluation,
    budgets: Sequence[Budget] = (),
    *,
    usual: Sequence[Budget] = (),
    requirements: Sequence[Requirement] | None = None,
    balanced: bool = False,
    json: bool = False,
    within: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> None:
    done = evaluation._old
    with step("Tallying"):
        budgets = budgets or [*_default_budgets(done), *usual]
        budgets = [*budgets, *(each.budget for each in requirements or ())]
        verdicts = [each.verdict(done, balanced) for each in requirements or ()]
    if json:
        gates = {} if requirements is None else {"requirements": verdicts}
        print_json(within(_document(done, budgets, balanced) | gates))
    else:
        _print(done, budgets, balanced)
    for verdict in verdicts:
        (note if json else say)(sentence(verdict, done, balanced))
    finish(done, budgets)
    if not all(verdict["met"] for verdict in verdicts):
        raise Exit(1)
