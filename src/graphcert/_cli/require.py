"""The --require option: certified accuracy as a gate."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Annotated, Any, NamedTuple

from typer import Option

import graphcert
from graphcert._errors import GraphCertError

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

    def verdict(self, run: "graphcert.Run") -> dict[str, Any]:
        from graphcert._threats.budget import format_budget

        reached = run.certified_accuracy(self.budget)
        return {
            "budget": format_budget(self.budget),
            "required": self.accuracy,
            "certified_accuracy": reached,
            "met": reached >= self.accuracy,
        }


def check_labels(graphs: Iterable["graphcert.Graph"]) -> None:
    from graphcert._graphs.targets import scored_label

    if all(scored_label(graph) is None for graph in graphs):
        raise GraphCertError(
            "--require is about accuracy, and these graphs have no labels. Give labelled data."
        )


def sentence(verdict: dict[str, Any]) -> str:
    return (
        f"Requirement {'met' if verdict['met'] else 'FAILED'}: certified accuracy at "
        f"{verdict['budget']} is {verdict['certified_accuracy']:.6g}, and must be at least "
        f"{verdict['required']:.6g}."
    )
