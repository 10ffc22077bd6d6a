"""A run as text for a terminal."""

from collections.abc import Sequence

from graphcert._errors import GraphCertError
from graphcert._report import summary
from graphcert._results.results import Results
from graphcert._text import printable
from graphcert._threats.budget import Budget, format_budget


def overview(run: Results) -> str:
    """What `print(run)` shows: the figures, the guarantee, and what qualifies them."""
    try:
        text = run_text(run, summary.useful_budgets(run))
    except GraphCertError:  # It is empty, or has no single noise.
        return repr(run)
    return "\n".join([text, *(f"Note: {caution}" for caution in summary.cautions(run))])


def run_text(run: Results, budgets: Sequence[Budget]) -> str:
    lines = [*_settings(run), "", *_figures(run, budgets), "", summary.guarantee(run)]
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


def _settings(run: Results) -> list[str]:
    data = f"{len(run):,} graphs" + (f" of {run.settings.data}" if run.settings.data else "")
    facts = {"Data": data, "Model": run.settings.model, **run._method.facts(run)}
    return [f"{name + ':':8}{fact}" for name, fact in facts.items() if fact]


def _figures(run: Results, budgets: Sequence[Budget]) -> list[str]:
    labelled = summary.is_labelled(run)
    measure = "certified accuracy" if labelled else "certified"
    certified = {
        f"{measure} at {format_budget(b)}": summary.certified_share(run, b) for b in budgets
    }
    shares = {
        **({f"{run._method.adjective} accuracy": run.accuracy} if labelled else {}),
        "abstentions": run.abstentions / len(run),
        **certified,
        **{f"{summary.BASELINES[key]} (any budget)": share for key, share in run.baselines.items()},
    }
    floor = summary.floor_of(run)
    below = {name: f"  {summary.BELOW_FLOOR}" for name, share in certified.items() if share < floor}
    width, title = max(map(len, shares)), "share of graphs"
    return [
        f"{'anchored' * run.anchored:{width}}  {title}",
        f"{'-' * width}  {'-' * len(title)}",
        *(
            f"{name:{width}}  {_rounded(share):>{len(title)}}{below.get(name, '')}"
            for name, share in shares.items()
        ),
        *(["", summary.floor_in_words(run)] if below else []),
    ]


def _rounded(share: float) -> str:
    """1.000 means every graph."""
    return f"{min(share, 0.999) if share < 1 else share:.3f}"
