"""The sentence that every view of a result opens with, and what qualifies it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from graphcert._report import notes
from graphcert._report.attacker import attack_words
from graphcert._report.grids import (
    DOWN,
    NEAREST,
    against,
    capitalised,
    real,
    rounded_percent,
)
from graphcert._results.figures import (
    ACCURACY,
    BALANCED,
    CERTIFIED,
    WIDTH,
    Figure,
    FigureAtBudget,
    is_labelled,
    labelled_count,
)
from graphcert._threats.budget import Quotas
from graphcert._wording import counted, listed

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

_ANCHORED = (
    "The proofs are anchored: they hold only if all that derives from the edges is taken from a "
    "trusted graph."
)
_BLIND = "a model that ignores the edges"
_MOST_PLACES = 6


class Opening(NamedTuple):
    # A sentence for each leading figure, and what must follow for those to be true.
    claims: list[str]
    provisos: list[str]

    def __str__(self) -> str:
        return " ".join([*self.claims, *self.provisos])


def opening(evaluation: "Evaluation", leads: Sequence[Figure], budget: Quotas) -> Opening:
    """A shared attack takes the place of the budget."""
    if (shared := evaluation._shared) is not None:
        figure = ACCURACY if is_labelled(evaluation.runs[0]) else CERTIFIED
        found = [_sentence(evaluation, figure, shared, is_shared=True)]
    else:
        figures = (_with_a_value(evaluation, lead, budget) for lead in leads)
        found = [_sentence(evaluation, f, evaluation._reading(f, budget)) for f in figures]
    folds = zip(*(each.runs for each in evaluation.targets.values() or [evaluation]), strict=True)
    said = (dict.fromkeys(run._description.proviso() for run in runs) for runs in folds)
    provisos = [list(filter(None, own)) for own in said]
    return Opening(found, notes.by_fold(provisos) + [_ANCHORED] * evaluation.anchored)


def _with_a_value(evaluation: "Evaluation", lead: Figure, budget: Quotas) -> Figure:
    """Another figure stands in for one that the true answers leave undefined, such as an AUC."""
    others = next((figures for figures, _ in evaluation._groups if lead in figures), [])
    known = (f for f in (lead, *others) if not math.isnan(evaluation._reading(f, budget).mean))
    return next(known, WIDTH)


def _sentence(
    evaluation: "Evaluation", figure: Figure, reading: FigureAtBudget, *, is_shared: bool = False
) -> str:
    value, floor = _numbers(figure, reading)
    count, these = _these(evaluation, figure)
    attack = attack_words(reading.budget, evaluation.runs[0])
    if math.isinf(reading.mean):
        claim = f"no bound is proven on the {figure.short_name} of {these}"
    elif is_shared:  # Each attack may spare other nodes, so no one node is proven to survive.
        kept = "correct class" if figure == ACCURACY else "answer"
        claim = f"at least {value} of {these} keep their {kept}"
    elif figure.is_share and count == 1 and reading.mean in (0, 1):
        kept = "answer" if figure == CERTIFIED else "correct class"
        claim = f"{these} is {'' if reading.mean else 'not '}proven to keep its {kept}"
    else:
        claim = figure.claim.format(name=figure.name, value=value, these=these)
    attacker = "a single attack on all of them" if is_shared else "an attacker"
    text = f"{claim} if {attacker} {attack}" if attack else f"{claim} without an attack"
    means = ["the classes"] if figure == BALANCED else []
    if (tasks := evaluation._count(figure)) > 1:
        means.append(counted(tasks, "task"))
    if (folds := len(evaluation._folds)) > 1:
        means.append(counted(folds, "fold"))
    if tasks == 1 < len(evaluation.targets):
        text = f"in 1 of the {len(evaluation.targets):,} tasks, {text}"
    text = f"on average over {listed(means)}, {text}" if means else text
    return f"{capitalised(text)}{_floor_words(evaluation, figure, reading, floor)}."


def _these(evaluation: "Evaluation", figure: Figure) -> tuple[int, str]:
    """What the figure is a mean over: the labelled ones, if it needs labels."""
    folds = evaluation._folds
    count = total = sum(map(len, folds))
    noun = "molecule" if folds[0]._method.threat.of_molecules else evaluation._task.noun
    if figure not in (CERTIFIED, WIDTH):
        targets = [target for target in evaluation._having(figure).values() if target._has(figure)]
        if any(sum(map(labelled_count, target.runs)) < total for target in targets):
            return total, f"the labelled ones of these {counted(total, noun)}"
        if not evaluation.targets:
            count = sum(map(labelled_count, folds)) or total
    noun = noun if count == total else f"labelled {noun}"
    return count, f"this {noun}" if count == 1 else f"these {counted(count, noun)}"


def _numbers(figure: Figure, reading: FigureAtBudget) -> tuple[str, str | None]:
    """The figure, rounded against itself, and its floor. They have the digits that it takes to
    compare as the true numbers do."""
    value, floor = reading.mean, reading.floor.mean if reading.floor else math.nan

    def text(number: float, towards: int, digits: int) -> str:
        if figure.is_share:
            return rounded_percent(number, towards, digits)
        like = 1 if figure.higher_is_better else None
        return real(number, towards, like=like, places=3 + digits)

    towards = DOWN if figure.is_share else against(figure)
    # Tables round 82.98% to 83.0%, beside which 82% would look like another figure.
    least = int(figure.is_share and round(100 * value, 9) % 1 >= 0.95)
    if math.isnan(floor):
        return text(value, towards, least), None
    if not (figure.is_worse(value, floor) or figure.is_worse(floor, value)):
        return (text(value, towards, least),) * 2
    for digits in range(least, _MOST_PLACES):
        own, other = text(value, towards, digits), text(floor, NEAREST, digits)
        if math.isinf(value):
            break
        gap = float(own.removesuffix("%")) - float(other.removesuffix("%"))
        if gap * (value - floor) > 0:
            break
    return own, other


def _floor_words(
    evaluation: "Evaluation", figure: Figure, reading: FigureAtBudget, floor: str | None
) -> str:
    if evaluation._is_floor:
        is_best = floor is None or not figure.is_worse(
            reading.mean, reading.floor and reading.floor.mean
        )
        best = "" if is_best else f", and the best such model gets {floor}"
        return f"; this model ignores the edges{best}"
    if floor is None:
        return ""
    runs, budget = evaluation.runs, reading.budget
    threat = runs[0]._method.threat
    if not threat.changes_nodes(budget):
        baseline = f"{_BLIND} gets {floor}"
    elif evaluation._task.has_intervals:
        baseline = f"{_BLIND} gets {floor} without an attack"
    elif all(figure.floor(r, budget) == figure.baselines(r).get("majority") for r in runs):
        baseline = f"always answering the majority class gets {floor}"
    else:
        # The floor of a larger budget may be that of one of its parts.
        (key, steps), *others = threat.totals(budget).items()
        most = "" if steps == 1 and "+" not in key and not others else "up to "
        baseline = f"{_BLIND} gets {most}{floor} under the same attack"
    if reading.is_below_floor(figure):
        return f"; that is {notes.short_of_floor(figure)}: {baseline}"
    return f"; {baseline}"
