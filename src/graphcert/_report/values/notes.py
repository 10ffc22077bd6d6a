"""What a reader must know beside the tables of values, scores or tasks."""

import math
from collections.abc import Sequence

from graphcert._report import over_folds, summary
from graphcert._report.rounding import real
from graphcert._report.values.sheet import STAR, Sheet, labelled_count, lack
from graphcert._results.figures import AUC, ERROR, NO_ATTACK, WIDTH, Figure
from graphcert._results.folds import Folds, Spread
from graphcert._results.tasks import Tasks, tasks_of
from graphcert._threats.budget import Budget, format_budget

_MEANINGS = {
    ERROR: "Certified error is the mean distance from the truth to the far end of each interval: "
    "no attack within the budget makes the MAE larger. Lower is better.",
    AUC: "Certified AUC is the ROC-AUC that is left when every score goes to the worse end of its "
    "interval.",
    WIDTH: "No target is known, so the figure is the mean width of the intervals. Lower is better.",
}


def legend(sheet: Sheet) -> list[str]:
    """How to read the tables."""
    entry = sheet.entry
    found = [_MEANINGS[lead] for lead in entry.leads if lead in _MEANINGS]
    floored = [lead for lead in entry.leads if entry.reading(lead, NO_ATTACK).floor]
    if floored and isinstance(entry, Tasks):
        found.append(
            "A task's floor is the better of a constant and an edge-blind model. "
            f"{STAR} marks a figure that is worse than its floor."
        )
    elif floored:
        found.append(_floor_in_words(entry, floored[0]))
    if floored and any(entry.runs[0]._method.threat.changes_nodes(b) for b in sheet.budgets):
        found.append(
            "Attacks on nodes move the edge-blind model too. The floor stays its unattacked "
            "figure, which errs against the certificates."
        )
    if ERROR in entry.leads and isinstance(entry, Tasks) and len(entry.having(ERROR)) > 1:
        found.append("The mean of errors makes sense only if the targets have the same unit.")
    if sheet.has_folds:
        found.append(over_folds.INTERVAL_IN_WORDS)
    asked = entry.runs[0]._method.budget_asked()
    if asked is not None and not entry.runs[0]._method.ignores_edges(entry.runs[0]):
        found.append(summary.horizon_in_words(asked))
    return found


def _floor_in_words(entry: Folds, lead: Figure) -> str:
    def mean(baseline: str) -> str:
        each = tuple(lead.baselines(run).get(baseline, math.nan) for run in entry.runs)
        return real(Spread(each).mean, like=1 if lead.higher_is_better else None)

    return (
        f"The floor is the better of a constant ({mean('majority')}) and an edge-blind model "
        f"({mean('edge_blind')}), which no edge flip moves."
    )


def guarantees(entry: Folds) -> list[str]:
    """Tasks of values and tasks of scores have a sentence each."""
    found = dict.fromkeys(text for task in tasks_of(entry) for text in over_folds.guarantees(task))
    rest = "The figures rest on many intervals, and alpha is not divided among them."
    scopes = dict.fromkeys(run._method.scope for run in entry.runs)
    return [*found, *scopes, *[rest] * any(run[0]._proof.risk > 0 for run in entry.runs)]


def cautions(sheet: Sheet) -> list[str]:
    entry = sheet.entry
    anchored = next((task for task in tasks_of(entry) if task.anchored), entry)
    found = over_folds.cautions(anchored) + _unbounded(entry, sheet.budgets)
    for lead in entry.leads:
        found += _gaps(entry, lead)
        if entry.reading(lead, NO_ATTACK).is_below_floor(lead):
            found.append(
                f"Even without an attack, the {'mean ' * isinstance(entry, Tasks)}{lead.name} is "
                f"{summary.short_of_floor(lead)}, so a model that ignores the edges is the better "
                f"defence. {entry.runs[0]._method.remedy}"
            )
    return found


def unbounded_count(entry: Folds, budget: Budget) -> int:
    """The graphs whose interval lacks an end."""
    return sum(any(map(math.isinf, c.interval(budget))) for run in entry.runs for c in run)


def _unbounded(entry: Folds, budgets: Sequence[Budget]) -> list[str]:
    counts = {format_budget(b): unbounded_count(entry, b) for b in budgets if entry.knows(b)}
    if not (where := [f"{count:,} at {name}" for name, count in counts.items() if count]):
        return []
    effects = {
        ERROR: " One such graph makes the error unbounded.",
        AUC: " Each of them loses all its pairs in the AUC.",
    }
    return [
        f"Of the {sum(map(len, entry.runs)):,} graphs, some have no bounded interval: "
        f"{', '.join(where)}.{''.join(effects.get(lead, '') for lead in entry.leads)}"
    ]


def _gaps(entry: Folds, lead: Figure) -> list[str]:
    if isinstance(entry, Tasks):
        tasks = entry.having(lead).values()
        count = sum(bool(lack(task, lead)) for task in tasks)
        where = (
            " in one fold or more. The mean of such a fold" if len(entry.runs) > 1 else ". The mean"
        )
        return [
            f"{count:,} of the {len(tasks):,} tasks {'has' if count == 1 else 'have'} no "
            f"{lead.name}{where}, and its floor, are over the others."
            + " The means of the accuracies keep a task of one class."
            * (lead == AUC)
        ] * bool(count)
    found = [f"There is {why}."] if (why := lack(entry, lead)) else []
    known, total = sum(map(labelled_count, entry.runs)), sum(map(len, entry.runs))
    if 0 < known < total:
        found.append(f"The {lead.name} leaves out the graphs without a target: {total - known:,}.")
    return found
