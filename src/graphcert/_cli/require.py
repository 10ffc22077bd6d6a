"""The --require option: certified accuracy as a gate."""

from collections.abc import Iterable
from fractions import Fraction
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

import graphcert
from graphcert._errors import GraphCertError

if TYPE_CHECKING:
    from graphcert._results.results import Results

_HELP = "Exit with 1 below this certified accuracy, as in delete=3:0.8. May be repeated."
RequireOption = Annotated[
    list[str] | None, Option("--require", metavar="BUDGET:ACCURACY", help=_HELP)
]


class Requirement(NamedTuple):
    budget: dict[str, float]
    accuracy: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        from graphcert._threats.budget import parse_budget

        budget, _, share = (part.strip() for part in text.rpartition(":"))
        try:
            accuracy = Fraction(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
            if not budget or not 0 <= accuracy <= 1:
                raise ValueError
        except (ValueError, ZeroDivisionError):
            raise GraphCertError(
                f"{text!r} is not a requirement. Write a budget and an accuracy from 0 to 1, "
                "as in 3:0.8 or skeleton=3,other.delete=1:80%."
            ) from None
        return cls(parse_budget(budget), float(accuracy))

    def verdict(self, *runs: "Results") -> dict[str, Any]:
        """Of one run, or of the mean over folds."""
        from graphcert._results.figures import ACCURACY
        from graphcert._threats.budget import format_budget

        reached = fmean(ACCURACY.value(run, self.budget) for run in runs)
        return {
            "budget": format_budget(self.budget),
            "required": self.accuracy,
            "certified_accuracy": reached,
            "met": not ACCURACY.is_worse(reached, self.accuracy),
        }


def check_labels(graphs: Iterable["graphcert.Graph"]) -> None:
    from graphcert._graphs.targets import scored_label

    if all(scored_label(graph) is None for graph in graphs):
        raise GraphCertError(
            "--require is about accuracy, and these graphs have no labels. Give labelled data."
        )


def sentence(verdict: dict[str, Any], folds: int | None = None) -> str:
    return (
        f"Requirement {'met' if verdict['met'] else 'FAILED'}: "
        f"{f'over {folds} folds, the mean ' if folds else ''}certified accuracy at "
        f"{verdict['budget']} is {verdict['certified_accuracy']:.6g}, and must be at least "
        f"{verdict['required']:.6g}."
    )
