"""What attacks found beside a stored run: the upper bound that goes with the certified one."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

from matplotlib.axes import Axes

from graphcert._errors import GraphCertError
from graphcert._report import charts
from graphcert._report.grids import budget_words
from graphcert._report.html import Plot, figure
from graphcert._report.notes import share_if_known
from graphcert._results.attacks import Attack, Outcome, read_attacks
from graphcert._results.figures import ACCURACY
from graphcert._results.journal import read_journal
from graphcert._results.results import Results
from graphcert._results.storage.manifests import ATTACKS
from graphcert._threats.budget import PER_NODE, NodeLimits, Quotas, pays_for, size_of
from graphcert._wording import counted

_MOST_PLOTS = 4


class Bracket(NamedTuple):
    """Accuracies on the attacked graphs; without labels, the shares that keep their answer."""

    budget: Quotas
    graphs: int
    # None if the run verified another budget.
    certified: float | None
    # Under attack: the certified classifier, and a base model. None where it was not attacked.
    attacked: float | None
    undefended: float | None
    # Graphs that were broken inside a certified budget, and how many alpha allows for on average.
    violations: int
    allowed: float


def brackets(run: Results) -> list[Bracket]:
    """One for each budget that was attacked, by keys and then by size.

    A counterexample counts at every budget that pays for it, whichever attack found it. Of several
    base models, the last to be attacked is shown.
    """
    if run.folder is None:
        return []
    path = run.folder / ATTACKS
    attacks = [attack for attack in read_attacks(read_journal(path), path).values() if attack.done]
    axes = len(run._method.threat.unlimited)
    found = [(i, outcome) for attack in attacks for i, (outcome, _) in attack.done.items()]
    if any(i >= len(run) or len(outcome.spent) not in (0, axes) for i, outcome in found):
        raise GraphCertError(f"{path} belongs to another run. Delete it, and attack again.")
    defended = [attack for attack in attacks if attack.certified]
    base = [attack for attack in attacks if not attack.certified]
    base = [attack for attack in base if attack.model == base[-1].model]
    budgets = {tuple(sorted(attack.budget.items())): attack.budget for attack in defended + base}
    in_order = sorted(
        budgets, key=lambda items: (sorted(dict(items)), [size_of(dict([each])) for each in items])
    )
    return [_bracket(run, budgets[items], defended, base) for items in in_order]


def _bracket(
    run: Results, budget: Quotas, defended: Sequence[Attack], base: Sequence[Attack]
) -> Bracket:
    graphs = _attacked(defended, budget) or _attacked(base, budget)
    verdicts = [
        [attack.done[i][1] for attack in defended if attack.budget == budget and i in attack.done]
        for i in graphs
    ]
    certified = attacked = undefended = None  # Of values, a report shows the violations alone.
    if run._task.has_accuracy:
        certified = share_if_known(Results(run[i] for i in graphs), budget)
        attacked, undefended = (_accuracy(run, each, budget, graphs) for each in (defended, base))
    return Bracket(
        budget,
        len(graphs),
        certified,
        attacked,
        undefended,
        sum(any(verdict.violation for verdict in tries) for tries in verdicts),
        # A graph has one certificate, but every attack on it brings a confirmation of its own.
        math.fsum(
            tries[0].certificate_alpha + sum(verdict.confirmation_alpha for verdict in tries)
            for tries in verdicts
            if tries
        ),
    )


def _attacked(attacks: Sequence[Attack], budget: Quotas) -> list[int]:
    return sorted({i for attack in attacks if attack.budget == budget for i in attack.done})


def _accuracy(
    run: Results, attacks: Sequence[Attack], budget: Quotas, graphs: Sequence[int]
) -> float | None:
    if not set(graphs) <= set(_attacked(attacks, budget)):
        return None
    threat, limits, pays = run._method.threat, NodeLimits.of(budget), cache(pays_for)

    def is_within(index: int, outcome: Outcome, found_in: Quotas) -> bool:
        paid = pays(tuple(run[index]._capacity.allowances(budget)), outcome.spent)
        return paid and outcome.limits_kept(threat, found_in).lie_within(limits)

    lost = {
        i
        for attack in attacks
        for i, (outcome, _) in attack.done.items()
        if (outcome.spent and is_within(i, outcome, attack.budget))
        or outcome.prediction is None
        or run[i].y not in (None, outcome.prediction)
    }
    scored = [i for i in graphs if run[i].y is not None] or graphs
    return sum(i not in lost for i in scored) / len(scored)


class AttackResults:
    """A run's brackets, as the report shows them."""

    def __init__(self, run: Results) -> None:
        self._run, self._threat, self._noun = run, run._method.threat, run._noun
        self.adjective, self.description = run._method.adjective, run._description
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
            f"on {b.violations:,} of {counted(b.graphs, self._noun)}, inside a certified budget. "
            + (
                f"Alpha allows for {b.allowed:.3g} such events on average."
                if self.description.is_statistical
                else "That cannot be chance."
            )
            for b in self.brackets
            if b.violations
        ]

    def plots(self) -> list[Plot]:
        """A plot for each key that was attacked alone at several radii."""
        by_key: dict[str, dict[float, Bracket]] = {}
        for bracket in self.brackets:
            for key, flips in bracket.budget.items() if len(bracket.budget) == 1 else ():
                if not (isinstance(flips, str) or key in PER_NODE) and flips < math.inf:
                    by_key.setdefault(key, {})[flips] = bracket
        curves = [(key, dict(sorted(at.items()))) for key, at in by_key.items() if len(at) > 1]
        return [
            Plot(
                figure(partial(self._draw, key=key, at=at)),
                f"Against {self._threat.words(key)}",
                f"The {self.adjective} classifier's robust accuracy lies in the band.",
            )
            for key, at in curves[:_MOST_PLOTS]
        ]

    def _draw(self, ax: Axes, key: str, at: dict[float, Bracket]) -> None:
        fields = {
            "certified": "certified",
            "attacked": f"{self.adjective}, under attack",
            "undefended": "undefended, under attack",
        }
        shares = {
            name: {r: share for r, b in at.items() if (share := getattr(b, field)) is not None}
            for field, name in fields.items()
        }
        floors = {r: ACCURACY.floor(self._run, bracket.budget) for r, bracket in at.items()}
        x, anchored = self._threat.words(key), self._run.anchored
        charts.under_attack(ax, shares=shares, floors=floors, x=x, anchored=anchored)
