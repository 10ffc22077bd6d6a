"""How a built-in is trained to be verified: against the budget, if it knows how."""

from statistics import median_low
from typing import cast

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.base import Training
from graphcert._noise.noise import Noise
from graphcert._tasks.node_class import task_of
from graphcert._threats import support
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Scale
from graphcert.models._builtin import BuiltIn
from graphcert.models._kernels.morgan import Morgan
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._nodes.neighbours import Neighbours
from graphcert.models._robust.for_budget import ForBudget, anywhere


def train(model: BuiltIn, graphs: Dataset, regions: Noise, how: Training) -> None:
    budget, shared, balanced, seed = how
    if isinstance(model, Neighbours) and isinstance(graphs, NodeSet):
        support.require(support.TRAINING, task_of(graphs), regions._threat, budget)
        model._fit_for(graphs, budget, shared, seed, balanced, regions)
    elif (against := trains_against(model, graphs, regions, budget)) is None:
        model.fit(graphs, balanced=balanced, seed=seed)
    elif isinstance(model, WL | Morgan):
        model.fit(graphs, budget=against, regions=regions, balanced=balanced, seed=seed)
    else:
        cast(ForBudget, model)._fit_for(graphs, against, seed, balanced)


def trains_against(
    model: Model, graphs: Dataset, regions: Noise, budget: Budget | None
) -> Budget | None:
    """None if it is trained as usual. `Additive` knows only classes, and flips of edges."""
    threat = regions._threat
    if isinstance(model, Morgan | Neighbours):
        return budget
    if budget is None or not isinstance(model, ForBudget):
        return None
    if task_of(graphs).shares_graph or not (isinstance(model, WL) or graphs.classes):
        return None
    if support.FEATURE_FLIP in threat.changes_within(budget):
        return None  # Training for flips of edges would add the floor, which reads the features.
    if threat.of_molecules:
        return budget if isinstance(model, WL) else None
    counts = threat.typical(budget, median_low(map(Scale.of, graphs)))
    if isinstance(model, WL) and threat.edits(budget):
        return counts
    return anywhere(counts, threat)
