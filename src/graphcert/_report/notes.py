"""What a reader must know beside the figures: the guarantee, the floor, and cautions."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

import numpy as np

from graphcert._bounds.allowances import most_flips
from graphcert._errors import GraphCertError
from graphcert._graphs.derived import marks
from graphcert._graphs.schema.fields import ATTRS, FEATURES, LABELS
from graphcert._noise.noise import adds_edges
from graphcert._report.grids import real
from graphcert._results.figures import (
    ACCURACY,
    AUC,
    BALANCED,
    CERTIFIED,
    ERROR,
    NO_ATTACK,
    Figure,
    Spread,
    class_sizes,
    figures_of,
    is_labelled,
    labelled_count,
)
from graphcert._results.results import Results
from graphcert._results.shared import NOISE_ADDS, verified_too_little
from graphcert._results.tally import Radii
from graphcert._text import one_line, percent
from graphcert._threats.budget import Budget, format_budget, has_share, limits_in
from graphcert._wording import counted, listed, option, some
from graphcert.models._floor.scoring import balanced_share

if TYPE_CHECKING:
    from graphcert._results.evaluation import Evaluation

BASELINES = {"majority": "majority class", "edge_blind": "edge-blind model"}
BELOW_FLOOR = "below the floor"
UNASKED = "not verified"
SHARED = "shared"
# Before a target's figure that does not reach its floor.
STAR = "*"
STARRED = f"{STAR} marks a figure that is worse than its floor."

ANCHORED = (
    "The certificates are anchored: they hold only for the classifier that keeps what derives from "
    "each trusted graph's edges, as predict(changed, anchors=trusted) does, and not for one that "
    "derives it from its input."
)
_UNKNOWN_REACH = (
    "graphcert does not know how far the model reads, so any flip may matter to any node. Use SGC, "
    "GCN or a module on the fast path."
)
_NO_MOLECULES = (
    "These graphs are molecules, but one with a flipped bond need not be a valid molecule, and a "
    "valid edit may still change a certified answer. Verify those with MoleculeEdits "
    "(--budget edits=1)."
)
OVER_FOLDS = (
    "± is the standard deviation over the folds. The difference from the floor is paired by fold. "
    "Folds share training data, so its interval is the corrected t interval of Nadeau and Bengio."
)


# Guarantees.


def guarantee(run: Results) -> str:
    method, task, description = run._method, run._task, run._description
    certainty, promise = description.certainty(), method.threat.promise
    adjective = f"{method.adjective} and anchored" if run.anchored else method.adjective
    if task.has_intervals:
        if description.is_statistical and task.target is not None:
            certainty += " and task"
        promise = promise.replace("a certified budget", "that budget")
        text = (
            f"{certainty}, the {adjective} model's {'score' if task.classes else 'value'} stays "
            f"within a budget's interval under {promise}."
        )
    else:
        text = f"{certainty}, the {adjective} classifier keeps its answer under {promise}."
    if task.shares_graph:
        text += f" The attacker may spend the whole budget against each {task.noun} anew."
        if method.threat.edits(dict.fromkeys(method.threat.default_keys, 1)):
            text += f" A {task.noun}'s certificate covers no attack on that {task.noun} itself."
    if shared := run._shared:
        flips = f" of {counted(_shared_flips(run), 'flip')}" if has_share(shared[0]) else ""
        text += (
            f" The figure at {format_budget(shared[0])}, {SHARED}, is against one attack{flips} on "
            f"all the {task.noun}s together"
        )
        by_chance = description.is_statistical and any(c._proof.risk for c in run)
        text += ", and alpha is divided among them for it." if by_chance else "."
    return text


def anew(run: Results) -> str:
    """What follows a budget of nodes, so that nobody takes it for a shared one."""
    return f", on each {run._noun} anew" if run._task.shares_graph else ""


def shared_flips(evaluation: "Evaluation") -> int | None:
    """The most that the shared attack can make, unless the runs differ in that."""
    counts = set(map(_shared_flips, evaluation.runs))
    return counts.pop() if len(counts) == 1 else None


def _shared_flips(run: Results) -> int:
    own, budget = run[0]._capacity, run._shared[0] if run._shared else {}
    return int(most_flips(own.allowances(budget), own.finite_sizes, own.threat.reach("any")))


def guarantees(evaluation: "Evaluation") -> list[str]:
    """Folds may have chosen different proofs, and targets may be of two kinds."""
    targets = evaluation.targets.values() or [evaluation]
    found = [text for t in targets for text in by_fold([[guarantee(run)] for run in t.runs])]
    if evaluation._task.has_intervals:
        found += scopes(evaluation)
        if any(run[0]._proof.risk > 0 for run in evaluation._folds):
            found.append("The figures rest on many intervals, and alpha is not divided among them.")
    return list(dict.fromkeys(found))


def scopes(evaluation: "Evaluation") -> list[str]:
    return list(filter(None, (run._description.scope for run in evaluation._folds)))


def by_fold(said: Sequence[Sequence[str]], *, any_numbers: bool = False) -> list[str]:
    """Each sentence once, with its folds unless it holds for all. With `any_numbers`, the first
    of those that differ in their numbers alone stands for the others."""
    alike: dict[str, list[tuple[int, str]]] = {}
    for number, own in enumerate(said, 1):
        for text in own:
            key = re.sub(r"\d[\d.,]*", "", text) if any_numbers else text
            alike.setdefault(key, []).append((number, text))
    found = []
    for (first, text), *others in alike.values():
        if len(others) + 1 == len(said) and all(other == text for _, other in others):
            found.append(text)
        elif others:
            rest = ", ".join(str(number) for number, _ in others)
            found.append(f"Fold {first} (and likewise {rest}): {text}")
        else:
            found.append(f"Fold {first}: {text}")
    return found


def horizon_in_words(asked: Budget) -> str:
    text = f"Only {format_budget(asked)} was verified: the run says nothing of larger budgets"
    if limits := limits_in(asked):
        text += f", or of more flips at one node than {format_budget(limits)} allows"
    return f"{text}."


def hopeless_in_words(budgets: Sequence[Budget]) -> list[str]:
    names = [format_budget(budget) for budget in budgets]
    return [f"By its design, this classifier certifies nothing at {listed(names)}."] * bool(names)


def without_flips(folds: Sequence[Results], budget: Budget) -> int:
    """The graphs on which the budget's share comes to no flip."""
    return sum(sum(run._without_flips(budget)) for run in folds)


def shares_in_words(evaluation: "Evaluation", budgets: Iterable[Budget]) -> list[str]:
    known = filter(evaluation._can_answer, filter(has_share, budgets))
    lead = evaluation._leads[0] if len(evaluation.runs) == 1 else None
    return [text for budget in known for text in share_in_words(evaluation._folds, budget, lead)]


def share_in_words(folds: Sequence[Results], budget: Budget, lead: Figure | None) -> list[str]:
    """Graphs without a flip pass for nothing, so a single run gives its `lead` without them too."""
    if not (count := without_flips(folds, budget)):
        return []
    total, run = sum(map(len, folds)), folds[0]
    counts = "counts as it does" if count == 1 else "count as they do"
    text = (
        f"{format_budget(budget)} is rounded down to no flip on {count:,} of the "
        f"{counted(total, run._noun)}, which {counts} without an attack."
    )
    others = Results(c for c, idle in zip(run, run._without_flips(budget), strict=True) if not idle)
    if lead is not None and others and not math.isnan(value := lead.value(others, budget)):
        figure = real(value, like=1 if lead.higher_is_better else None)
        text += f" On the other {total - count:,} the {lead.name} is {figure}."
    return [text]


def dominance_in_words(*runs: Results) -> list[str]:
    """Why the balanced figure leads, if one class is the reason."""
    if figures_of(*runs)[0] != BALANCED:
        return []
    sizes = class_sizes(runs)
    label = max(sizes, key=sizes.__getitem__)
    return [
        f"Class {one_line(label, 40)} holds {percent(sizes[label] / sum(sizes.values()))} of the "
        f"{runs[0]._noun}s, so the balanced figures lead: each is the mean over the classes."
    ]


# Accuracies and their floor.


def certified_share(run: Results, budget: Budget) -> float:
    """Certified accuracy; without labels, the share of graphs that are certified."""
    return (ACCURACY if is_labelled(run) else CERTIFIED).value(run, budget)


def share_if_known(run: Results, budget: Budget) -> float | None:
    """None where the run says nothing of the budget."""
    try:
        run._check_shares(budget)
    except GraphCertError:  # These may be only the small graphs of a run.
        return None
    known = all(c._proof.was_asked(budget) for c in run)
    return certified_share(run, budget) if known else None


def clean_share(run: Results, figure: Figure) -> float:
    """Accuracy, or balanced accuracy, without an attack."""
    if figure == ACCURACY:
        return run.accuracy
    labelled = [certificate for certificate in run if certificate.y is not None]
    hits = np.array([certificate._right for certificate in labelled])
    return float(balanced_share([certificate.y for certificate in labelled], hits))


def floor_of(run: Results, budget: Budget | None = None, figure: Figure = ACCURACY) -> float:
    """The best certified accuracy of a baseline, by default against edge flips; 0 where none was
    measured."""
    return (figure.floor(run, budget or {}) or 0) if is_labelled(run) else 0


def short_of_floor(figure: Figure) -> str:
    return BELOW_FLOOR if figure.higher_is_better else "worse than the floor"


def attacked_floors(
    run: Results, budgets: Iterable[Budget], figure: Figure
) -> list[tuple[Budget, float]]:
    """The edge-blind model's figure at those of the budgets that attack nodes."""
    threat = run._method.threat
    moves = threat.changes_nodes if _is_attacked(figure.baselines(run)) else threat.edits
    found = ((b, figure.edge_blind(run, b)) for b in budgets if moves(b))
    return [(budget, share) for budget, share in found if share is not None]


def reach_of(run: Results, baseline: str) -> str:
    """The budgets that a baseline withstands."""
    if baseline == "edge_blind" and run._method.threat.of_molecules:
        return "no attack"
    return "any edge flips" if baseline == "edge_blind" and _attacks_nodes(run) else "any budget"


def _attacks_nodes(run: Results) -> bool:
    threat = run._method.threat
    return threat.changes_nodes(dict.fromkeys(threat.default_keys, 1))


def _on_nodes(run: Results) -> str:
    threat = run._method.threat
    if threat.of_molecules:
        return "Edits"
    has_edits = threat.edits(dict.fromkeys(threat.default_keys, 1))
    return "Attacks on nodes" if has_edits else "Flips of features"


def _is_attacked(baselines: Iterable[str]) -> bool:
    """Whether the edge-blind model was measured under attack too."""
    return any(name not in BASELINES for name in baselines)


def as_the_floor(every: Sequence[Results]) -> list[str]:
    """The one place that says so, of the runs of all folds and targets."""
    if not (runs := [run for run in every if run._is_floor]):
        return []
    where = ""
    if len(runs) < len(every) and runs[0]._task.target is not None:
        folds, floors = (Counter(run._task.target for run in each) for each in (every, runs))
        names = [
            one_line(name, 40) + ("" if n == folds[name] else f" ({n} of {folds[name]} folds)")
            for name, n in floors.items()
        ]
        where = f" for {some(names)}"
    elif len(runs) < len(every):
        where = f" in {len(runs)} of {len(every)} folds"
    proven = "no attack within the budget moves its answers"
    if all(run._ignores_edges for run in runs):
        proven = "any number of flips is proven"
    if not any(run.settings.baselines or run.settings.other_baselines for run in runs):
        return [f"The model ignores the edges{where}, so {proven}."]
    return [
        f"The model is the floor{where}: it ignores the edges, so {proven}. The floor that is "
        f"shown is the best of several such models on these very {runs[0]._noun}s, and so can be "
        "better than this one."
    ]


def floor_in_words(run: Results, figure: Figure = ACCURACY) -> str:
    floor = f"{floor_of(run, figure=figure):.3f}"
    threat = run._method.threat
    if threat.edits(dict.fromkeys(threat.default_keys, 1)) or _is_attacked(figure.baselines(run)):
        return (
            f"{_on_nodes(run)} move a model that ignores the edges too. Against them the floor is "
            "the better of the majority class, and that model under the same attack and proof."
        )
    if _attacks_nodes(run):
        return (
            f"The floor is {floor} against edge flips, which do not move a model that "
            "ignores the edges. Other flips do, so against those it is the majority class."
        )
    return (
        f"Where {figure.name} is {BELOW_FLOOR} ({floor}), a model that ignores "
        "the edges is the better defence: no flip changes its answers."
    )


def interval_legend(evaluation: "Evaluation", budgets: Sequence[Budget]) -> list[str]:
    """What the figures of intervals are, and their floor."""
    found = [lead.meaning for lead in evaluation._leads if lead.meaning]
    floored = [lead for lead in evaluation._leads if evaluation._reading(lead, NO_ATTACK).floor]
    is_moved = any(map(evaluation.runs[0]._method.threat.changes_nodes, budgets))
    if floored and evaluation.targets:
        found.append(
            f"A task's floor is the better of a constant and an edge-blind model. {STARRED}"
        )
    elif floored:
        constant, edge_blind = (_mean_baseline(evaluation, floored[0], key) for key in BASELINES)
        found.append(
            f"The floor is the better of a constant ({constant}) and an edge-blind model "
            f"({edge_blind}){'' if is_moved else ', which no edge flip moves'}."
        )
    if floored and is_moved:
        found.append(
            f"{_on_nodes(evaluation.runs[0])} move the edge-blind model too. The floor stays its "
            "unattacked figure, which errs against the certificates."
        )
    if len(evaluation._having(ERROR)) > 1:
        found.append("The mean of errors makes sense only if the targets have the same unit.")
    return found


def _mean_baseline(evaluation: "Evaluation", figure: Figure, key: str) -> str:
    each = tuple(figure.baselines(run).get(key, math.nan) for run in evaluation.runs)
    return real(Spread(each).mean, like=1 if figure.higher_is_better else None)


# Cautions.


def cautions(evaluation: "Evaluation", budgets: Sequence[Budget]) -> list[str]:
    """What a reader must know before trusting or quoting the figures."""
    anchored = next((each for each in evaluation.targets.values() if each.anchored), evaluation)
    found = by_fold([run_cautions(run) for run in anchored._folds], any_numbers=True)
    if not evaluation._task.has_intervals:
        return found + _missing_classes(evaluation)
    found += _unbounded(evaluation, budgets)
    for lead in evaluation._leads:
        found += _gaps(evaluation, lead)
        if evaluation._reading(lead, NO_ATTACK).is_below_floor(lead):
            name = f"mean {lead.name}" if evaluation.targets else lead.name
            first = evaluation.runs[0]
            advice = ", so a model that ignores the edges is the better defence. "
            advice += first._description.remedy
            if any(map(first._method.threat.changes_nodes, budgets)):
                advice = ", which this attack can move too."
            found.append(f"Even without an attack, the {name} is {short_of_floor(lead)}{advice}")
    return found


def run_cautions(run: Results, any_radii: Radii | None = None) -> list[str]:
    description = run._description
    found = [_anchored(run)] if run.anchored else []
    found += description.cautions(any_radii) + _weakly_shared(run)
    if run.settings.molecules and not run._method.threat.of_molecules:
        found.append(_NO_MOLECULES)
    found += _node_data(run)
    if run._is_floor or run._task.has_intervals or _attacks_nodes(run):
        return found
    figure = next((each for each in figures_of(run) if "edge_blind" in each.baselines(run)), None)
    if figure is not None and figure in (ACCURACY, BALANCED):
        clean, edge_blind = clean_share(run, figure), figure.baselines(run)["edge_blind"]
        if not figure.is_worse(edge_blind, clean):
            name = description.accuracy_name
            found.append(
                f"The {f'balanced {name}' if figure == BALANCED else name} ({clean:.3f}) is "
                f"no better than the edge-blind model's ({edge_blind:.3f}), which no edge flip can "
                f"change. {description.remedy}"
            )
    return found


def _node_data(run: Results) -> list[str]:
    """Which of it the model and the floor read, so that none is left out silently."""
    if (read := run.settings.node_data) is None:
        return []

    def named(fields: Iterable[str]) -> str:
        names = {FEATURES: "the features", LABELS: "the labels"}
        spelt = [names.get(each) or repr(one_line(each.removeprefix(ATTRS), 40)) for each in fields]
        return listed(spelt, 6) or "none"

    def use(fields: Sequence[str]) -> str:
        left = [each for each in read.present if each not in fields]
        return named(fields) + (f"{', and not' if fields else ' of'} {named(left)}" if left else "")

    if read.model == read.floor:
        return [f"Node data given to the model and to the floor: {use(read.model)}."]
    floor = "" if read.floor is None else f" To the floor: {use(read.floor)}."
    return [f"Node data given to the model: {use(read.model)}.{floor}"]


def _weakly_shared(run: Results) -> list[str]:
    """Why the figure of a shared attack is lower than another run would prove, if it is."""
    if (attack := run._attack) is None or run._ignores_edges:
        return []
    found, noise, name = [], run._method.noise, format_budget(attack.budget)
    if attack.hops is None:
        cause = NOISE_ADDS if noise is not None and adds_edges(noise) else _UNKNOWN_REACH
        found.append(f"Sharing {name} gains nothing: {cause}")
    if capped := verified_too_little(attack, run):
        flips, better = capped
        found.append(
            f"The figure of the shared {name} may be far too low: only "
            f"{format_budget(run._method.budget_asked() or {})} was verified, so "
            f"{counted(flips + 1, 'flip')} near a node can count as changing its answer. Verify "
            f"{option('budget', dict(better))}."
        )
    return found


def understated(runs: Iterable[Results], budgets: Sequence[Budget]) -> list[str]:
    return next(filter(None, (run._description.understated(budgets) for run in runs)), [])


def _anchored(run: Results) -> str:
    parts = marks.in_words(reduce(or_, (certificate._derived for certificate in run)))
    if run._method.threat.anchored:
        parts = ["regions", *parts]
    return f"{ANCHORED} Here that is: {'; '.join(parts)}." if parts else ANCHORED


def _missing_classes(evaluation: "Evaluation") -> list[str]:
    if BALANCED not in evaluation._figures:
        return []
    runs, every = evaluation.runs, len(class_sizes(evaluation.runs))
    if not (count := sum(len(class_sizes([run])) < every for run in runs)):
        return []
    return [
        f"The test {evaluation._task.noun}s of {count} of the {len(runs)} folds lack a class, "
        "so their balanced figures are means over the others. Fewer folds would have more of each "
        "class."
    ]


def unbounded_count(evaluation: "Evaluation", budget: Budget) -> int:
    """The graphs whose interval lacks an end."""
    return sum(any(map(math.isinf, c.interval(budget))) for run in evaluation._folds for c in run)


def _unbounded(evaluation: "Evaluation", budgets: Sequence[Budget]) -> list[str]:
    known = filter(evaluation._knows, budgets)
    counts = {format_budget(budget): unbounded_count(evaluation, budget) for budget in known}
    if not (where := [f"{count:,} at {name}" for name, count in counts.items() if count]):
        return []
    effects = "".join(f" {lead.if_unbounded}" for lead in evaluation._leads if lead.if_unbounded)
    return [
        f"Of the {counted(sum(map(len, evaluation._folds)), 'graph')}, some have no bounded "
        f"interval: {', '.join(where)}.{effects}"
    ]


def _gaps(evaluation: "Evaluation", lead: Figure) -> list[str]:
    """Where targets are unknown, or give the figure no value."""
    if not (targets := evaluation._having(lead).values()):
        found = [f"There is {why}."] if (why := why_missing(evaluation, lead)) else []
        known, total = sum(map(labelled_count, evaluation.runs)), sum(map(len, evaluation.runs))
        if 0 < known < total:
            left = total - known
            found.append(f"The {lead.name} leaves out the graphs without a target: {left:,}.")
        return found
    if not (count := sum(bool(why_missing(target, lead)) for target in targets)):
        return []
    text = (
        f"{count:,} of the {len(targets):,} tasks {'has' if count == 1 else 'have'} no {lead.name}"
    )
    if len(evaluation._folds) > 1:
        text += " in one fold or more. The mean of such a fold, and its floor, are over the others."
    else:
        text += ". The mean, and its floor, are over the others."
    if lead == AUC:
        text += " The means of the accuracies keep a task of one class."
    return [text]


def why_missing(target: "Evaluation", figure: Figure) -> str:
    """Why a target has no figure, or not in every fold; empty if it has."""
    value = target._reading(figure, NO_ATTACK).value
    if value is None or not (missing := len(value.each) - len(value.known)):
        return ""
    empty = sum(not is_labelled(run) for run in target.runs)
    causes = {"one class": missing > empty, "no known target": empty > 0}
    where = f" in {missing} of {len(target.runs)} folds" if len(target.runs) > 1 else ""
    return (
        f"no {figure.short_name}{where}: {' or '.join(c for c, holds in causes.items() if holds)}"
    )
