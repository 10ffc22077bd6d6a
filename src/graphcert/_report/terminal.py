"""A run as text for a terminal."""

from collections.abc import Sequence

from graphcert._errors import GraphCertError
from graphcert._report import summary
from graphcert._results.run import Run
from graphcert._text import printable
from graphcert._threats.budget import Budget, format_budget


def overview(run: Run) -> str:
    """What `print(run)` shows: the figures, the guarantee, and what qualifies them."""
    try:
        text = run_text(run, summary.useful_budgets(run))
    except GraphCertError:  # It is empty, or has no single noise.
        return repr(run)
    return "\n".join([text, *(f"Note: {caution}" for caution in summary.cautions(run))])


def run_text(run: Run, budgets: Sequence[Budget]) -> str:
    lines = [*_settings(run), "", *_figures(run, budgets), "", summary.guarantee(run)]
    return "\n".join(printable(line).replace("\n", "\\n") for line in lines)


def _settings(run: Run) -> list[str]:
    settings = run.settings
    drawn = sum(certificate.samples for certificate in run) / len(run)
    chance = [f"{k} {v}" for k in ("alpha", "seed") if (v := getattr(settings, k)) is not None]
    facts = {
        "Data:": f"{len(run):,} graphs" + (f" of {settings.data}" if settings.data else ""),
        "Model:": settings.model,
        "Noise:": str(run.noise),
        "Votes:": drawn and ", ".join([f"{drawn:,.0f} per graph", *chance]),
    }
    return [f"{name:8}{fact}" for name, fact in facts.items() if fact]


def _figures(run: Run, budgets: Sequence[Budget]) -> list[str]:
    labelled = summary.is_labelled(run)
    measure = "certified accuracy" if labelled else "certified"
    certified = {
        f"{measure} at {format_budget(b)}": summary.certified_share(run, b) for b in budgets
    }
    shares = {
        **({"smoothed accuracy": run.accuracy} if labelled else {}),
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
