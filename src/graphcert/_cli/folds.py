"""Showing the summary of folds."""

from collections.abc import Sequence
from typing import Any

from graphcert._cli import results
from graphcert._cli.output import note, say
from graphcert._errors import GraphCertError, UnwrittenWarning, warn
from graphcert._files import spare_users_page
from graphcert._progress import step
from graphcert._report import over_folds
from graphcert._report.comparing import distinct
from graphcert._report.over_folds import OverFolds
from graphcert._results.figures import BALANCED, NO_ATTACK, Figure, figures_of
from graphcert._results.folds import CONFIDENCE, Folds, Spread
from graphcert._results.storage.header import REPORT
from graphcert._threats.budget import Budget, format_budget


def print_folds(folds: Folds, budgets: Sequence[Budget], balanced: bool) -> None:
    """The leading figure, and plain accuracy too where that is not it."""
    figures = _figures(folds, balanced)
    shown = [figure for figure in figures if figure != BALANCED or figure == figures[0]]
    say(over_folds.folds_text(folds, shown, distinct([NO_ATTACK, *budgets])))


def about(folds: Folds) -> dict[str, Any]:
    return {
        "folds": len(folds.runs),
        "seed": folds.runs[0].seed,
        "folder": folds.folder,
        "anchored": folds.anchored,
        "interval": {"method": "Nadeau-Bengio corrected t", "confidence": CONFIDENCE},
    }


def folds_document(folds: Folds, budgets: Sequence[Budget], balanced: bool) -> dict[str, Any]:
    shown = distinct([NO_ATTACK, *budgets])
    return {
        **about(folds),
        "figures": {
            figure.key: readings(OverFolds(folds, figure, shown))
            for figure in _figures(folds, balanced)
        },
        "guarantees": over_folds.guarantees(folds),
        "warnings": over_folds.cautions(folds),
        "runs": [results.run_document(run, budgets) for run in folds.runs],
    }


def write_report(folds: Folds, budgets: Sequence[Budget]) -> None:
    """If the folds are stored."""
    from graphcert._report.folds_page import folds_page
    from graphcert._report.page import write_page

    if (folder := folds.folder) is not None:
        note(f"The folds are stored in {folder}.")
        try:
            spare_users_page(folder / REPORT)
            with step("Making the report"):
                page = folds_page([(folder.name, folds)], distinct([NO_ATTACK, *budgets]))
            note(f"Report: {write_page(page, folder / REPORT)}")
        except GraphCertError as error:
            warn(f"Their report is not. {error}", UnwrittenWarning)


def _figures(folds: Folds, balanced: bool) -> list[Figure]:
    return sorted(figures_of(*folds.runs), key=lambda figure: not (balanced and figure == BALANCED))


def numbers(spread: Spread | None) -> dict[str, Any] | None:
    if spread is None:
        return None
    return {"mean": spread.mean, "sd": spread.sd, "folds": spread.each}


def readings(table: OverFolds) -> dict[str, Any]:
    return {
        format_budget(each.budget): {
            "value": numbers(each.value),
            "floor": numbers(each.floor),
            "difference": numbers(each.difference),
            "interval": each.interval,
            "below_floor": each.is_below_floor(table.figure),
        }
        for each in table.readings
    }
