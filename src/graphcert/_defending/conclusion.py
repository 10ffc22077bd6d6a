"""What `defend` says of its choice."""

from collections.abc import Sequence

from graphcert._defending.candidates import Candidates
from graphcert._defending.choice import NOISE, certifies_more
from graphcert._defending.goal import Goal
from graphcert._defending.scores import mean
from graphcert._defending.selection import Trial
from graphcert._results.figures import BALANCED


def figure_name(goal: Goal) -> str:
    name = "shared accuracy" if goal.shared else next(iter(goal.figures.values())).name
    return f"mean {name}" if len(goal.figures) > 1 else name


def of_choice(
    chosen: Sequence[Trial],
    trials: Sequence[Trial],
    fell_back: bool,
    candidates: Candidates,
    at: str,
) -> str:
    """`chosen` has a trial for each target. `fell_back`: their classifier is only the floor."""
    floor, words = trials[0], candidates.floor_in_words
    others = [each for each in chosen if each is not floor]
    if sum(bool(each.scores) for each in trials) < 2:
        said = f"No other candidate could be validated at {at}, so the defence is {words}."
    elif not others:
        said = f"No candidate gained over the floor at {at}, so the defence is {words}."
    elif fell_back:
        noun = candidates.task.noun
        said = f"Trained on all the {noun}s, {others[0].candidate.name} fell back to {words}."
    elif len(set(chosen)) > 1:
        said = (
            f"The defence, by {others[0].candidate.method}, gains over the floor on {len(others)} "
            f"of the {len(chosen)} targets."
        ) + (" On the others it is the floor." if floor in chosen else "")
    else:
        name, method, *_ = others[0].candidate
        said = f"The defence is {name}, by {method}. {_of_gain(others[0], floor)}"
    if candidates.comes_trained:
        said += f" {_of_own_model(trials, repr(candidates.model))}"
    if BALANCED in floor.goal.figures.values():
        said += " The figures are balanced: each class counts alike."
    return said + candidates.remark


def _of_gain(best: Trial, floor: Trial) -> str:
    own, other, name = mean(best.terms), mean(floor.terms), figure_name(best.goal)
    if own.lead(other).is_beyond(NOISE):
        return f"Its {name} is better than the floor's, beyond the noise."
    if certifies_more(own, other):
        return f"Its {name} is better than the floor's, though within the noise."
    return f"Its {name} ties with the floor's, and it is better without an attack."


def _of_own_model(trials: Sequence[Trial], name: str) -> str:
    def figures(trial: Trial) -> str:
        clean, certified = (abs(each.sum()) for each in mean(trial.terms)[:2])
        return f"{certified:.3f} ({clean:.3f} without an attack)"

    plain = next(
        (each for each in trials[1:] if each.candidate[:2] == (name, "verification")), None
    )
    others = [each for each in trials if each is not plain and each.scores]
    if plain is not None and plain.scores:
        said = f"As it is, your model has a {figure_name(plain.goal)} of {figures(plain)}."
    else:
        why = "no end of variants" if plain is None else plain.candidate.obstacle or plain.note
        said = f"As it is, your model could not be verified ({why or 'nothing was held out'})."
    # Those that were dropped early were judged on fewer graphs.
    if not (others := [each for each in others if not each.note]):
        return said
    best = max(others, key=lambda each: mean(each.terms).certified.sum())
    by = "" if best is trials[0] else f" by {best.candidate.method}"
    return f"{said} The best alternative, {best.candidate.name}{by}, has {figures(best)}."
