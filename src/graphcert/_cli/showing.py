"""What a command prints once its certificates are there."""

from collections.abc import Callable, Sequence
from typing import Any

from typer import Exit

from graphcert._cli.output import note, print_json, say
from graphcert._cli.require import Requirement, sentence
from graphcert._progress import step
from graphcert._report.document import document
from graphcert._report.summary import Summary
from graphcert._results.evaluation import Evaluation
from graphcert._results.storage.manifests import REPORT
from graphcert._threats.budget import Budget


def print_evaluation(
    evaluation: Evaluation,
    budgets: Sequence[Budget] = (),
    *,
    usual: Sequence[Budget] = (),
    requirements: Sequence[Requirement] | None = None,
    balanced: bool = False,
    json: bool = False,
    within: Callable[[dict[str, Any]], dict[str, Any]] | None = None,
    account: str = "",
    remarks: Sequence[str] = (),
) -> None:
    """The summary, the verdicts of --require, the cautions, and where it is stored.

    Without `budgets`, it shows the default ones and the `usual` ones. `within` puts the JSON into
    the document of a command that says itself where its one run is, and `account` and `remarks` are
    what such a command adds to the text. It exits with 1 if a requirement is not met.
    """
    with step("Tallying"):
        required = [requirement.budget for requirement in requirements or () if requirement.budget]
        extra = required if budgets else [*required, *usual]
        summary = Summary(evaluation, budgets, extra=extra, balanced=balanced)
        verdicts = [requirement.verdict(evaluation, balanced) for requirement in requirements or ()]
    if json:
        gates = {} if requirements is None else {"requirements": verdicts}
        found = document(summary) | gates
        print_json({"answer": found["answer"], **within(found)} if within else found)
    else:
        say(summary.text(account, remarks))
    for verdict in verdicts:
        (note if json else say)(sentence(verdict, evaluation, balanced))
    for caution in summary.cautions:
        note(f"Note: {caution}")
    if (folder := evaluation.folder) is not None and (summary.has_folds or not within):
        what = "folds are" if summary.has_folds else "tasks are" if evaluation.targets else "run is"
        note(f"The {what} stored in {folder}.")
        if summary.has_folds and (folder / REPORT).exists():
            note(f"Report: {folder / REPORT}")
    if not all(verdict["met"] for verdict in verdicts):
        raise Exit(1)
