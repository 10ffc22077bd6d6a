"""The --require option: a gate on the figure that leads the table."""

import math
import re
from collections.abc import Iterable
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

import graphcert
from graphcert._errors import GraphCertError
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation
    from graphcert._results.figures import Figure
    from graphcert._tasks.task import Task
    from graphcert._threats.budget import Quotas

_HELP = (
    "Exit with 1 unless this figure is certified at this budget, as in delete=3:0.8 or "
    "add=1,delete=1:60%. It may be repeated."
)
RequireOption = Annotated[
    list[str] | None, Option("--require", metavar="BUDGET:FIGURE", help=_HELP)
]
_SHARED = "shared"
_TWO_KINDS = (
    "--require gates one figure, and these tasks have two: some have classes, and some have "
    "values. Name targets of one kind with --targets."
)


class Requirement(NamedTuple):
    # Empty for the figure of the shared attack.
    budget: "Quotas"
    # The least share, or the most error.
    limit: float
    text: str

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        from graphcert._threats.budget import parse_budget

        budget, _, number = (part.strip() for part in text.rpartition(":"))
        try:
            # Fraction would work out a power of ten with any number of digits.
            if re.search(r"[eE][-+]?[\d_]{5}", number):
                raise ValueError
            limit = float(Fraction(number.removesuffix("%")) / (100 if number.endswith("%") else 1))
            if not budget or limit < 0:
                raise ValueError
        except (ValueError, ZeroDivisionError, OverflowError):
            raise _malformed(text) from None
        return cls({} if budget == _SHARED else parse_budget(budget), limit, text)

    def check(self, of_error: bool) -> None:
        if of_error and self.text.rstrip().endswith("%"):
            raise GraphCertError(
                f"{self.text!r} gives a share, and values are gated on their certified error. "
                "Write the most error, in the target's unit, as in 1:2.5."
            )
        if not of_error and self.limit > 1:
            raise _malformed(self.text)

    def verdict(self, done: "Evaluation", balanced: bool) -> dict[str, Any]:
        """Of one run, or of the mean over tasks and folds."""
        from graphcert._results.figures import ACCURACY, BALANCED
        from graphcert._threats.budget import format_budget

        figure = _gated(done, balanced) if self.budget else ACCURACY
        self.check(not figure.higher_is_better)
        reading = done._reading(figure, self.budget) if self.budget else done._shared
        assert reading is not None
        reached, name = reading.mean, format_budget(reading.budget)
        found = {"budget": name, "figure": figure.key, "required": self.limit}
        found[f"certified_{figure.key}"] = reached
        if done._task.shares_graph:
            found["spent"] = "on each node anew" if self.budget else _SHARED
        if figure == BALANCED:
            found["certified_accuracy"] = done._reading(ACCURACY, self.budget).mean
        return found | {"met": not (math.isnan(reached) or figure.is_worse(reached, self.limit))}


def _malformed(text: str) -> GraphCertError:
    return GraphCertError(
        f"{text!r} is not a requirement. Write a budget and an accuracy from 0 to 1, "
        "as in 3:0.8 or skeleton=3,other.delete=1:80%. An AUC is written alike, and the error of "
        "values in their unit."
    )


def _gated(done: "Evaluation", balanced: bool) -> "Figure":
    from graphcert._results.figures import AUC, BALANCED, ERROR

    if not done._task.has_intervals:
        return BALANCED if balanced else done._leads[0]
    if not (figures := [lead for lead in done._leads if lead in (AUC, ERROR)]):
        raise GraphCertError("--require needs known targets, and these graphs have none.")
    if len(figures) > 1:
        raise GraphCertError(_TWO_KINDS)
    return figures[0]


def check_requirements(
    requirements: Iterable[Requirement],
    task: "Task",
    dataset: "graphcert.Dataset",
    *,
    has_shared: bool = False,
) -> None:
    """Before the long work, as far as the data tells which figure will be gated."""
    from graphcert._graphs.targets import two_classes

    for requirement in requirements:
        if not (requirement.budget or has_shared):
            raise GraphCertError(
                f"--require {requirement.text} gates one attack on all the nodes, and there is "
                "none. Give its budget, with certify --task node --shared."
            )
        columns = [set(dataset.classes)] if task.has_intervals else []
        if task.names is not None:
            columns = [{g.targets.get(name) for g in dataset} - {None} for name in dataset.tasks]
        of_error = {not two_classes(known) for known in columns if known}
        if len(of_error) > 1:
            raise GraphCertError(_TWO_KINDS)
        if of_error or not task.has_intervals:
            requirement.check(True in of_error)


def check_labels(graphs: Iterable["graphcert.Graph"]) -> None:
    from graphcert._graphs.targets import scored_label

    if all(scored_label(graph) is None for graph in graphs):
        raise GraphCertError(
            "--require is about accuracy, and these graphs have no labels. Give labelled data."
        )


def sentence(verdict: dict[str, Any], done: "Evaluation", balanced: bool) -> str:
    from graphcert._report.grids import against, real
    from graphcert._results.figures import ACCURACY

    spent = verdict.get("spent")
    figure = ACCURACY if spent == _SHARED else _gated(done, balanced)
    reached = verdict[f"certified_{figure.key}"]
    if math.isnan(reached):
        shown = "not defined, since the graphs have one class"
    else:
        shown = (
            real(reached, against(figure), places=6)
            if done._task.has_intervals
            else f"{reached:.6g}"
        )
    over = [counted(done._count(figure), "task")] if done.targets else []
    if len(done._folds) > 1:
        over.append(counted(len(done._folds), "fold"))
    mean = f"over {' and '.join(over)}, the mean " if over else ""
    return (
        f"Requirement {'met' if verdict['met'] else 'FAILED'}: {mean}{figure.name} at "
        f"{verdict['budget']}{f', {spent},' if spent else ''} is {shown}, and must be at "
        f"{'least' if figure.higher_is_better else 'most'} {verdict['required']:.6g}."
    )
