"""A run as a table or as JSON."""

from collections.abc import Sequence
from typing import Any

from graphcert._cli.output import note, say
from graphcert._report import summary
from graphcert._report.terminal import run_text
from graphcert._results.run import Run
from graphcert._threats.budget import Budget, format_budget
from graphcert._threats.pairs.toml import spelling

_SETTINGS = ("model", "data", "samples", "alpha", "seed", "until", "baselines")


def print_run(run: Run, budgets: Sequence[Budget]) -> None:
    say(run_text(run, budgets))


def print_cautions(run: Run) -> None:
    for caution in summary.cautions(run):
        note(f"Note: {caution}")


def run_document(run: Run, budgets: Sequence[Budget]) -> dict[str, Any]:
    labelled = summary.is_labelled(run)
    measure = "certified_accuracy" if labelled else "certified"
    fields = ("name", "y", "prediction", "votes", "samples", "p_lower", "p_upper")
    shares = {format_budget(b): summary.certified_share(run, b) for b in budgets}
    return {
        **{key: getattr(run.settings, key) for key in _SETTINGS},
        "graphs": len(run),
        "noise": [spelling(region) for region in run.noise.regions],
        "anchored": run.anchored,
        "accuracy": run.accuracy if labelled else None,
        "abstentions": run.abstentions,
        measure: shares,
        "below_floor": [
            budget for budget, share in shares.items() if share < summary.floor_of(run)
        ],
        "guarantee": summary.guarantee(run),
        "warnings": summary.cautions(run),
        "certificates": [{field: getattr(c, field) for field in fields} for c in run],
    }
