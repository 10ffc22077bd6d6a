"""Training a built-in model to be verified, or to vote on parts."""

from typing import TYPE_CHECKING

from graphcert._cli import model as choosing
from graphcert._cli.output import note

if TYPE_CHECKING:
    from graphcert import Dataset, Partitioned, Verified


def train_for_proof(
    classifier: "Verified | Partitioned",
    split: "tuple[Dataset, Dataset]",
    budget: dict[str, float],
    seed: int,
    device: str | None,
    balanced: bool,
) -> None:
    from graphcert import Partitioned
    from graphcert._threats.budget import format_budget
    from graphcert.models._builtin import BuiltIn
    from graphcert.models._kernels.wl import WL
    from graphcert.models._robust.for_budget import ForBudget, anywhere

    model, (train, test) = classifier.model, split
    assert isinstance(model, BuiltIn)
    choosing.check_training(model, train, device)

    def announce(how: str) -> None:
        sizes = f"{len(train):,} {train._noun}s; {len(test):,} are held out"
        note(f"Training {type(model).__name__} {how} {sizes}. Seed {seed}.")

    if isinstance(classifier, Partitioned):
        announce("on the parts of")
        classifier.fit(train, balanced=balanced, seed=seed)
    elif model.task == "value" or not train.classes or not isinstance(model, ForBudget):
        announce("on")  # Training for a budget is for one task's classes.
        model.fit(train, balanced=balanced, seed=seed)
    elif isinstance(model, WL) and classifier._regions._threat.edits(budget):
        announce(f"for {format_budget(budget)} on")
        model.fit(train, budget=budget, regions=classifier._regions, balanced=balanced, seed=seed)
    else:
        relaxed = anywhere(budget, classifier._regions._threat)
        announce(f"for {format_budget(relaxed)} on")
        model._fit_for(train, relaxed, seed, balanced)
