"""What attacks found beside a stored run: the upper bound that goes with the certified one."""

import math
from functools import partial

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from graphcert._errors import GraphCertError
from graphcert._report import charts, style
from graphcert._report.brackets import Bracket, brackets
from graphcert._report.html import Plot, figure
from graphcert._report.words import budget_words
from graphcert._results.results import Results

_MOST_PLOTS = 4


class Findings:
    def __init__(self, run: Results) -> None:
        self._anchored, self._threat = run.anchored, run._method.threat
        self._noun = run._noun
        self.adjective, self.has_noise = run._method.adjective, run._method.noise is not None
        # Verification is about the model itself, so there is no undefended one beside it.
        self.has_undefended = run._method.name != "verification"
        self.brackets: list[Bracket] = []
        self.cautions: list[str] = []
        try:
            self.brackets = brackets(run)
        except GraphCertError as error:
            self.cautions.append(f"The findings of attacks are left out. {error}")

    def alarms(self) -> list[str]:
        """A sentence for each budget at which a certificate was broken."""
        return [
            f"With {budget_words(b.budget, self._threat)}, a confirmed attack changed the answer "
            f"on {b.violations:,} of {b.graphs:,} {self._noun}s, inside a certified budget. "
            + (
                f"Alpha allows for {b.allowed:.3g} such events on average."
                if self.has_noise
                else "That cannot be chance."
            )
            for b in self.brackets
            if b.violations
        ]

    def plots(self) -> list[Plot]:
        """A plot for each key that was attacked alone at several radii."""
        by_key: dict[str, dict[float, Bracket]] = {}
        for bracket in self.brackets:
            for key, flips in bracket.budget.items():
                if len(bracket.budget) == 1 and flips < math.inf:
                    by_key.setdefault(key, {})[flips] = bracket
        curves = [(key, dict(sorted(at.items()))) for key, at in by_key.items() if len(at) > 1]
        draw = partial(_draw, adjective=self.adjective, anchored=self._anchored)
        return [
            Plot(
                figure(partial(draw, label=self._threat.words(key), at=at)),
                f"Against {self._threat.words(key)}",
                f"The {self.adjective} classifier's robust accuracy lies in the band.",
            )
            for key, at in curves[:_MOST_PLOTS]
        ]


def _draw(
    ax: Axes, *, label: str, at: dict[float, Bracket], adjective: str, anchored: bool
) -> None:
    series = {
        "certified": "certified",
        "attacked": f"{adjective}, under attack",
        "undefended": "undefended, under attack",
    }
    entries: list[tuple[Artist, str]] = []
    for i, (field, name) in enumerate(series.items()):
        points = {r: share for r, b in at.items() if (share := getattr(b, field)) is not None}
        if points:
            (line,) = ax.plot(list(points), list(points.values()), clip_on=False, **style.series(i))
            entries.append((line, name))
    band = [(r, b.certified, b.attacked) for r, b in at.items()]
    band = [each for each in band if None not in each]
    if band:
        flips, below, above = zip(*band, strict=True)
        sound = [(low or 0) <= (high or 0) for _, low, high in band]
        ax.fill_between(
            flips, below, above, where=sound, color=style.COLOURS[0], alpha=0.15, linewidth=0
        )
    charts.flips_axis(ax, max(at))
    charts.share_axis(ax)
    style.label_axes(ax, label, "accuracy")
    style.legend(ax, entries)
    style.mark(ax, anchored)
