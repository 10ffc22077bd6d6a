"""`defend`."""

import time
from collections.abc import Iterable

from numpy.typing import ArrayLike

from graphcert._defending.problem import Problem
from graphcert._errors import optional_seconds, warn
from graphcert._methods.defence import Defence
from graphcert._methods.noiseless import Regions
from graphcert._threats.budget import Budget
from graphcert._types import GraphsLike, Label, ModelLike, NodesLike


def defend(
    graphs: GraphsLike,
    *,
    budget: Budget | None = None,
    regions: Regions = None,
    model: ModelLike | None = None,
    classes: Iterable[Label] | None = None,
    balanced: bool | None = None,
    seconds: float | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool | None = None,
    fine_tune: int | bool = False,
    task: str | None = None,
    nodes: NodesLike | None = None,
    hidden: NodesLike | None = None,
    shared: Budget | None = None,
    groups: str | Iterable[Label] | None = None,
    edge_values: ArrayLike | None = None,
    threshold: float | None = None,
) -> Defence:
    """Find the classifier with the best certified figure at `budget`, for any task and threat.

    It tries the floor, built-in models that are trained to be verified, a partition and smoothing,
    each on folds of the data that it was not trained on. The figure that leads for the task
    decides: accuracy, balanced accuracy, AUC or error. A candidate must gain over the floor, or
    else the floor is returned, with a warning. Each of several targets gets its own choice. The
    winner is then trained on all the data.

    Args:
        graphs: Labelled graphs, without the test graphs; or, with `nodes`, one graph.
        budget: The attack on each answer. By default one flip, or with `shared` a few of its kinds.
        regions: Name the parts of the budget, as for `Verified`.
        model: Takes the place of the built-ins. A copy of an untrained one is trained for each
            proof, and any other model is used as it is.
        classes: The labels of that model's columns, as for `Smoothed`.
        balanced: Whether each class counts alike, in training and in the choice. By default it
            does if one class has over 80% of the graphs, as in a report.
        seconds: Leave out the candidates that would overrun. The floor is always trained. Without
            it, the result depends on the seed alone.
        seed: Decides the folds, the training and the votes.
        workers: As for `certify`.
        progress: As for `certify`.
        fine_tune: `True`, or a number of epochs: `models.fine_tune` trains a copy of a PyTorch
            module for each noise and partition.
        task: "class", "node" or "value"; by default what the model and the labels allow. Of two
            classes, "value" chooses by AUC.
        nodes: The nodes whose classes it learns from and validates on.
        hidden: Nodes whose classes and edges it must not see, such as the test nodes.
        shared: For nodes: a budget for one attack on them all. `shared_accuracy` then decides.
        groups: As for `evaluate`. Give those of the test's split, so that validation is as hard.
        edge_values: As for `Verified.certify`. The defence keeps them.
        threshold: As for `certify_tasks`, for a model of your own.
    """
    deadline = time.monotonic() + optional_seconds(seconds)
    problem = Problem(
        graphs,
        budget=budget,
        regions=regions,
        model=model,
        classes=classes,
        balanced=balanced,
        seed=seed,
        workers=workers,
        fine_tune=fine_tune,
        task=task,
        nodes=nodes,
        hidden=hidden,
        shared=shared,
        groups=groups,
        edge_values=edge_values,
        threshold=threshold,
    )
    defence = problem.solved(deadline, progress)
    if problem.is_floor(defence):
        warn(defence._conclusion)
    return defence
