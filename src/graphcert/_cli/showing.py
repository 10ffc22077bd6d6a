"""What `graphcert certify` prints once the work is done."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from typer import Exit

from graphcert._cli import folds, results
from graphcert._cli.output import note, print_json, say
from graphcert._cli.require import Requirement, sentence
from graphcert._report.summary import useful_budgets
from graphcert._report.tables import usual_budgets
from graphcert._results.folds import Folds
from graphcert._results.run import Run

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
    done = Folds([each for each in outcomes if isinstance(each, Run)], out)
    run, count = done.runs[0], len(done.runs) if len(done.runs) > 1 else None
    if not budgets:
        budgets = (usual_budgets([done]) if count else useful_budgets(run)) + usual
    budgets = [*budgets, *(each.budget for each in requirements)]
    verdicts = [requirement.verdict(*done.runs) for requirement in requirements]
    if json and count:
        print_json({**folds.folds_document(done, budgets, balanced), "requirements": verdicts})
    elif json:
        print_json({**results.run_document(run, budgets), "requirements": verdicts})
    elif count:
        folds.print_folds(done, budgets, balanced)
    else:
        results.print_run(run, budgets, balanced)
    for verdict in verdicts:
        (note if json else say)(sentence(verdict, count))
    if count:
        folds.finish(done, budgets)
    else:
        results.print_cautions(run)
        if run.folder is not None:
            note(f"The run is stored in {run.folder}.")
    if not all(verdict["met"] for verdict in verdicts):
        raise Exit(1)
