"""Models that ignore the edges. They are perfectly robust, so a certificate must beat them."""

from collections.abc import Sequence

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.targets import Column, scored_label
from graphcert._types import Array, Label
from graphcert.models._builtin import training_targets
from graphcert.models._floor.candidates import guesses
from graphcert.models._floor.node_summary import NodeSummary
from graphcert.models._floor.scoring import AUC, ERROR, ByFigure, scored_baselines
from graphcert.models._learning.targets import TrainingTargets, as_numbers


def baselines_by_figure(train: Dataset, test: Dataset) -> ByFigure:
    """`majority`: the commonest training class. `edge_blind`: of the models that `EdgeBlind`
    chooses among, the best on the test graphs, which errs against the certificates."""
    classes, targets = training_targets(train)
    labelled = [graph for graph in test if scored_label(graph) is not None]
    if not labelled:
        return {}
    known, unknown = summarised(train, labelled)
    chances = guesses(known, targets, unknown)
    return scored_baselines(classes, targets, [graph.y for graph in labelled], chances)


def summarised(train: Sequence[Graph], test: Sequence[Graph]) -> tuple[Array, Array]:
    nodes = [graph.nodes for graph in (*train, *test)]
    summary = NodeSummary.of(nodes, len(train))
    rows = np.array([summary(each) for each in nodes])
    return rows[: len(train)], rows[len(train) :]


def value_baselines(train: Dataset, test: Dataset, classes: tuple[Label, ...]) -> ByFigure:
    """The same for a value, or for the score of the second of two `classes`. `majority` is the best
    constant for the training graphs."""
    known = [graph for graph in train if graph.y is not None]
    scored = [graph for graph in test if scored_label(graph) is not None]
    if not (known and scored):
        return {}
    given = (*summarised(known, scored), [g.y for g in known], [g.y for g in scored])
    return _of_scores(*given, classes) if classes else _of_values(*given)


def _of_values(known: Array, unknown: Array, seen: list[Label], ys: list[Label]) -> ByFigure:
    targets, truth = TrainingTargets.encoded((Column(None),), [seen]), as_numbers(Column(None), ys)
    (scale, shift), values = targets.units[:, 0], targets.values[:, 0]
    found = [each * scale + shift for each in guesses(known, values, unknown)] if scale else [shift]
    median = np.median(as_numbers(Column(None), seen))
    majority, *errors = (float(np.abs(guess - truth).mean()) for guess in (median, *found))
    return {ERROR: {"majority": majority, "edge_blind": min(errors)}}


def _of_scores(
    known: Array, unknown: Array, seen: list[Label], ys: list[Label], classes: tuple[Label, ...]
) -> ByFigure:
    from sklearn.metrics import roc_auc_score

    targets, truth = (np.array([y == classes[1] for y in each], int) for each in (seen, ys))
    if np.ptp(targets):
        chances = guesses(known, targets, unknown)
        figures = scored_baselines(classes, targets, ys, chances)
    else:
        chances = [np.ones((len(ys), 1))]
        figures = scored_baselines(seen[:1], np.zeros_like(targets), ys, chances)
    if not np.ptp(truth):
        return figures
    best = max(float(roc_auc_score(truth, each[:, -1])) for each in chances)
    return {AUC: {"majority": 0.5, "edge_blind": best}, **figures}
