"""A run as text for a terminal."""

from collections.abc import Sequence

from graphcert._errors import GraphCertError
from graphcert._report import summary, verdicts
from graphcert._results.results import Results
from graphcert._results.tally import Tally
from graphcert._text import one_line, printable
from graphcert._threats.budget import Budget, format_budget

_EXAMPLES = 3


def overview(run: Results) -> str:
    """What `print(run)` shows: the figures, the guarantee, and what qualifies them."""
    try:
        text = run_text(run, summary.useful_budgets(run))
    except GraphCertError:  # It is empty, or has no single noise.
        return repr(run)
    return "\n".join([text, *(f"Note: {caution}" for caution in summary.cautions(run))])


def run_text(run: Results, budgets: Sequence[Budget]) -> str:
    lines = [*_settings(run), "", *_figures(run, budgets), *_examples(run)]
    lines += ["", summary.guarantee(run)]
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


def _settings(run: Results) -> list[str]:
    data = f"{len(run):,} {run._noun}s" + (f" of {run.settings.data}" if run.settings.data else "")
    facts = {"Data": data, "Model": run.settings.model, **run._method.facts(run)}
    return [f"{name + ':':8}{fact}" for name, fact in facts.items() if fact]


def _figures(run: Results, budgets: Sequence[Budget]) -> list[str]:
    labelled = summary.is_labelled(run)
    measure = "certified accuracy" if labelled else "certified"
    method, tally = run._method, Tally(run)
    named = {f"{measure} at {format_budget(budget)}": budget for budget in budgets}
    certified = {
        name: summary.certified_share(run, budget) if tally.knows(budget) else None
        for name, budget in named.items()
    }
    shares = {
        **({method.accuracy_name: run.accuracy} if labelled else {}),
        **({"abstentions": run.abstentions / len(run)} if method.noise or run.abstentions else {}),
        **certified,
        **{
            f"{summary.BASELINES[key]} ({summary.reach_of(run, key)})": share
            for key, share in run.baselines.items()
            if key in summary.BASELINES
        },
        **{
            f"{summary.BASELINES['edge_blind']} at {format_budget(budget)}": share
            for budget, share in summary.attacked_floors(run, budgets)
        },
    }
    below = [
        name
        for name, share in certified.items()
        if share is not None and share < summary.floor_of(run, named[name])
    ]
    remarks = {name: f"  {summary.BELOW_FLOOR}" * (name in below) for name in shares}
    after = [summary.floor_in_words(run)] * bool(below)
    if tally.asked is not None:
        known = {name: budget for name, budget in named.items() if certified[name] is not None}
        left = {name: verdicts.counts(run, budget)["open"] for name, budget in known.items()}
        for name, count in left.items():
            remarks[name] += f"  ({count:,} open)" * bool(count)
        after.append(summary.horizon_in_words(tally.asked))
        after += [verdicts.ENDED] * any(
            verdicts.ended_early(run, budget) for budget in known.values()
        )
    width, title = max(map(len, shares)), f"share of {run._noun}s"
    return [
        f"{'anchored' * run.anchored:{width}}  {title}",
        f"{'-' * width}  {'-' * len(title)}",
        *(
            f"{name:{width}}  {_rounded(share):>{len(title)}}{remarks[name]}"
            for name, share in shares.items()
        ),
        *(["", *after] if after else []),
    ]


def _examples(run: Results) -> list[str]:
    if not (broken := verdicts.broken(run)):
        return []
    lines = [
        f"  {each.title}: {one_line(each.proof.cells()['flips'], 120)}, and {each.change}"
        for each in broken[:_EXAMPLES]
    ]
    return ["", f"Counterexamples ({len(lines)} of {len(broken):,}):", *lines]


def _rounded(share: float | None) -> str:
    """1.000 means every graph."""
    if share is None:
        return summary.UNASKED
    return f"{min(share, 0.999) if share < 1 else share:.3f}"
