"""How a built-in is trained to be verified: against the budget, if it knows how."""

from statistics import median_low
from typing import cast

from graphcert._graphs.dataset import Dataset
from graphcert._methods.base import Training
from graphcert._noise.noise import Noise
from graphcert._tasks.node_class import task_of
from graphcert._threats.budget import Budget
from graphcert._threats.threat import Scale
from graphcert.models._builtin import BuiltIn
from graphcert.models._kernels.morgan import Morgan
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._robust.for_budget import ForBudget, anywhere


def train(model: BuiltIn, graphs: Dataset, regions: Noise, how: Training) -> None:
    budget, _, balanced, seed = how
    if (against := trains_against(model, graphs, regions, budget)) is None:
        model.fit(graphs, balanced=balanced, seed=seed)
    elif isinstance(model, WL | Morgan):
        model.fit(graphs, budget=against, regions=regions, balanced=balanced, seed=seed)
    else:
        cast(ForBudget, model)._fit_for(graphs, against, seed, balanced)


def trains_against(
    model: Model, graphs: Dataset, regions: Noise, budget: Budget | None
) -> Budget | None:
    """But for Morgan, that is for the classes of graphs. Only WL knows of nodes and edits."""
    threat = regions._threat
    if isinstance(model, Morgan):
        return budget
    if budget is None or not isinstance(model, ForBudget):
        return None
    if model.task != "class" or not graphs.classes or task_of(graphs).shares_graph:
        return None
    if threat.of_molecules:
        return budget if isinstance(model, WL) else None
    counts = threat.typical(budget, median_low(map(Scale.of, graphs)))
    if isinstance(model, WL) and threat.edits(budget):
        return counts
    return anywhere(counts, threat)
