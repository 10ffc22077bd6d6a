"""A run as text for a terminal."""

from collections.abc import Collection, Mapping, Sequence

from graphcert._errors import GraphCertError
from graphcert._report import summary, verdicts
from graphcert._report.facts import settings_lines
from graphcert._report.grids import rounded
from graphcert._report.values import text as of_values
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    CERTIFIED,
    Figure,
    figures_of,
    has_values,
    is_labelled,
)
from graphcert._results.folds import Folds
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._text import aligned, one_line, printable
from graphcert._threats.budget import Budget, format_budget

_EXAMPLES = 3


def overview(run: Results) -> str:
    """What `print(run)` shows: the figures, the guarantee, and what qualifies them."""
    try:
        if has_values(run):
            return of_values.overview(Folds([run]))
        text = run_text(run, summary.useful_budgets(run))
    except GraphCertError:  # It is empty, or has no single noise.
        return repr(run)
    return "\n".join([text, *(f"Note: {caution}" for caution in summary.cautions(run))])


def run_text(run: Results, budgets: Sequence[Budget], balanced: bool = False) -> str:
    """`balanced` leads with that figure even where no class dominates."""
    lines = [*settings_lines(run), "", *_figures(run, budgets, balanced), *_examples(run)]
    lines += ["", summary.guarantee(run)]
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


def _figures(run: Results, budgets: Sequence[Budget], balanced: bool) -> list[str]:
    labelled, tally = is_labelled(run), Tally(run)
    measure = "certified accuracy" if labelled else "certified"
    named = {f"{measure} at {format_budget(budget)}": budget for budget in budgets}
    known = {name: budget for name, budget in named.items() if tally.knows(budget)}
    lead = BALANCED if balanced and labelled else figures_of(run)[0]
    titles = {BALANCED: "balanced"} if lead == BALANCED else {}
    titles[ACCURACY if labelled else CERTIFIED] = f"share of {run._noun}s"
    columns = {title: _column(run, figure, named, known) for figure, title in titles.items()}
    *_, names = columns.values()

    leading = columns[titles[lead]]
    below = [n for n, b in known.items() if lead.is_worse(leading[n] or 0, lead.floor(run, b))]
    remarks = {name: f"  {summary.BELOW_FLOOR}" * (name in below) for name in names}
    after = summary.dominance_in_words(run) + [summary.floor_in_words(run, lead)] * bool(below)
    if tally.asked is not None:
        left = {name: verdicts.counts(run, budget)["open"] for name, budget in known.items()}
        for name, count in left.items():
            remarks[name] += f"  ({count:,} open)" * bool(count)
        after.append(summary.horizon_in_words(tally.asked))
        after += [verdicts.ENDED] * any(
            verdicts.ended_early(run, budget) for budget in known.values()
        )
    header = ["anchored" * run.anchored, *columns]
    rows = [[n, *(_cell(own[n]) if n in own else "" for own in columns.values())] for n in names]
    lines = zip(aligned(header, rows), ["", "", *remarks.values()], strict=True)
    return [*(line + remark for line, remark in lines), *(["", *after] if after else [])]


def _column(
    run: Results, figure: Figure, named: Mapping[str, Budget], known: Collection[str]
) -> dict[str, float | None]:
    """None at the budgets that the run was not asked about."""
    method, shares = run._method, dict[str, float | None]()
    if figure != CERTIFIED:
        shares[method.accuracy_name] = summary.clean_share(run, figure)
    if figure != BALANCED and (method.noise or run.abstentions):
        shares["abstentions"] = run.abstentions / len(run)
    for name, budget in named.items():
        shares[name] = figure.value(run, budget) if name in known else None
    for key, share in figure.baselines(run).items():
        if key in summary.BASELINES:
            shares[f"{summary.BASELINES[key]} ({summary.reach_of(run, key)})"] = share
    for budget, share in summary.attacked_floors(run, named.values(), figure):
        shares[f"{summary.BASELINES['edge_blind']} at {format_budget(budget)}"] = share
    return shares


def _examples(run: Results) -> list[str]:
    if not (broken := verdicts.broken(run)):
        return []
    lines = [
        f"  {each.title}: {one_line(each.proof.cells()['flips'], 120)}, and {each.change}"
        for each in broken[:_EXAMPLES]
    ]
    return ["", f"Counterexamples ({len(lines)} of {len(broken):,}):", *lines]


def _cell(share: float | None) -> str:
    return summary.UNASKED if share is None else rounded(share)
