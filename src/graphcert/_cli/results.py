"""A run as a table or as JSON."""

from collections.abc import Sequence
from typing import Any

from graphcert._cli.output import note, say, table
from graphcert._noise.budget import Budget, format_budget
from graphcert._noise.toml import spelling
from graphcert._results import summary
from graphcert._results.run import Run

_BASELINES = {"majority": "majority class", "edge_blind": "edge-blind model"}


def print_run(run: Run, budgets: Sequence[Budget]) -> None:
    settings, labelled = run.settings, summary.is_labelled(run)
    say(f"Data:   {len(run):,} graphs" + (f" of {settings.data}" if settings.data else ""))
    say(f"Model:  {settings.model}")
    say(f"Noise:  {run.noise}")
    drawn = sum(certificate.samples for certificate in run) / len(run)
    say(f"Votes:  {drawn:,.0f} per graph, alpha {settings.alpha}, seed {settings.seed}")
    say()
    rows = [["smoothed accuracy", f"{run.accuracy:.3f}"]] if labelled else []
    rows.append(["abstentions", f"{run.abstentions / len(run):.3f}"])
    measure = "certified accuracy" if labelled else "certified"
    rows += [
        [f"{measure} at {format_budget(budget)}", f"{summary.certified_share(run, budget):.3f}"]
        for budget in budgets
    ]
    rows += [[f"{_BASELINES[key]} (any budget)", f"{v:.3f}"] for key, v in run.baselines.items()]
    table(["anchored" if run.anchored else "", "share of graphs"], rows)
    say()
    say(summary.guarantee(run))


def print_cautions(run: Run) -> None:
    for caution in summary.cautions(run):
        note(f"Note: {caution}")


def run_document(run: Run, budgets: Sequence[Budget]) -> dict[str, Any]:
    labelled = summary.is_labelled(run)
    measure = "certified_accuracy" if labelled else "certified"
    fields = ("name", "y", "prediction", "votes", "samples", "p_lower", "p_upper")
    return {
        **vars(run.settings),
        "graphs": len(run),
        "noise": [spelling(region) for region in run.noise.regions],
        "anchored": run.anchored,
        "accuracy": run.accuracy if labelled else None,
        "abstentions": run.abstentions,
        measure: {format_budget(b): summary.certified_share(run, b) for b in budgets},
        "guarantee": summary.guarantee(run),
        "warnings": summary.cautions(run),
        "certificates": [{field: getattr(c, field) for field in fields} for c in run],
    }
