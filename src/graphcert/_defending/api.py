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
    """Find and train the classifier with the best certified figure at a budget.

    It takes every task and threat. It tries models under each proof, validates them on data that
    they were not trained on, and trains the winner again on all the data. If nothing gains over the
    floor, it returns the floor and warns.

    - For classes of graphs, call `defend(graphs)` and then `certify`. Accuracy decides, or balanced
      accuracy if a class is rare.
    - For classes of nodes, call `defend(graph, nodes=labelled, hidden=test)` and then
      `certify_nodes`. With `shared`, the accuracy under one attack on all nodes decides.
    - For a value, call `defend(graphs)` and then `certify_values`. The error decides. Add
      `task="value"` if the values are whole numbers, or to choose by the AUC of two classes.
    - For several targets, call `defend(graphs)` and then `certify_tasks`. Each target's AUC or
      error decides for that target.

    Args:
        graphs: Labelled graphs, without the test graphs; or, with `nodes`, one graph.
        budget: The attack on each answer. By default one flip, or one edit of a molecule. With
            `shared`, the default is a few flips of the kinds that it allows.
        regions: What the budget may name, as for `Verified`. By default all pairs, or
            `MoleculeEdits()` for a budget of edits or a model of molecules. For smoothing and
            partitions, a region that the budget has whole is erased, and one that it does not reach
            is left alone. Any noise that the regions have is tried too.
        model: Takes the place of the built-ins. A copy of an untrained built-in is trained for each
            proof. Any other model is used as it is, so give graphs that it was not trained on. The
            account then says what it certifies as it is, and what the best alternative does.
        classes: The labels of the score columns of a model of your own.
        balanced: Whether each class counts alike, in training and in the choice. By default it does
            if one class has over 80% of the data, except for values and under `shared`.
        seconds: The time to aim for. Candidates that would overrun are left out, and the rest train
            one at a time. The floor is always trained, and a first use also compiles. By default
            there is no limit, and the result depends on the seed alone.
        seed: Decides the folds, the training and the votes. None draws a new seed.
        workers: The cores on which built-in candidates train side by side. By default all. No
            result depends on it.
        progress: Whether to show progress. By default only on a terminal.
        fine_tune: `True`, or a number of epochs. `models.fine_tune` then trains a copy of a PyTorch
            module for each noise and partition. Verification takes the module as it is.
        task: `"class"`, `"node"` or `"value"`. By default what the model and the labels allow.
        nodes: The nodes whose classes it learns from and validates on: positions, a mask, or the
            name of one of `graph.node_splits`.
        hidden: Nodes whose classes and edges it must not see, such as the test nodes. The floor may
            read their features, as the reported floor does.
        shared: For nodes, a budget of flips for one attack on them all.
        groups: As for `evaluate`. If your test data is split by groups, give the same here, or
            validation is easier than the test.
        edge_values: As for `Verified.certify`. The defence keeps them.
        threshold: As for `certify_tasks`, for a model of your own. The defence keeps it.

    Returns:
        A `Defence`. Print it for an account of the choice, and certify it on test data for figures
        to quote.

    Raises:
        GraphCertError: If the budget is not valid, or allows no step; if the data has nothing to
            learn, or is one graph with classes of nodes and `nodes` is missing; if an option does
            not suit the task or the model; if a built-in `model` was trained on this very data; or
            if every proof refuses `model`.

    Warns:
        GraphCertWarning: If it returns the floor, or a built-in `model` was trained on some of the
            data.

    ## What it tries

    - Against flips of edges in graphs: `WL` and, for classes, `Additive`, each trained for the
      budget and verified; and `WL` by a partition and by smoothing. The floor is `EdgeBlind`.
    - Against flips of edges around nodes: `Neighbours`, and `SGC` by each proof. The floor is
      `EdgeBlind`.
    - Against flips of features or attacks on nodes, in graphs: `EdgeBlind` and `WL`, by each proof
      that takes the budget. The floor is a constant answer.
    - Against those, for nodes: `SGC` in the same way, and against features `EdgeBlind` too. The
      floor is `EdgeBlind` without all that the attack can change.
    - Against edits of molecules: `Morgan` with the radii 1 and 2, trained for the budget, and for
      classes under one edit `EdgeBlind`. The floor is a constant answer. For more than one edit,
      classes are chosen by an estimate from the worst single edit. The certificates are exact all
      the same.

    It leaves out a verification whose variants are too many, and against attacks on nodes it tries
    a partition only if the nodes have ids.

    ## How it chooses

    Each candidate is trained on four fifths of the data and validated on the rest. That goes on
    fold after fold, until 1,000 graphs or nodes have been held out, or all of them, or one
    candidate is left. A candidate that falls three standard errors behind is dropped.

    1. A candidate must gain over the floor, which holds against any budget. Either its certified
       figure is better by one standard error, even without the one graph that helps it most. Or
       that figure is no worse, and its figure without an attack is better by two.
    2. Among those that gain, the certified figure decides. Those within two standard errors of the
       best tie, and then the figure without an attack decides.

    Several targets each get their own winner or the floor, within the one proof that does best on
    them all. A model of your own, `GCN` or `GIN` is chosen for all targets or for none.

    With `hidden` nodes some edges are missing, so the validation figures are estimates.
    `Neighbours` is judged on neighbourhoods that are filled up to the degrees which the number of
    hidden nodes implies. The other candidates are judged on the graph that is left. Against
    `shared`, those others meet on each fold the whole budget, divided by the square of the share of
    nodes that are not hidden. That errs towards the floor.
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
