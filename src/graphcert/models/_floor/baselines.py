"""Models that ignore the edges. They are perfectly robust, so a certificate must beat them."""

from collections.abc import Sequence

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.targets import scored_label
from graphcert._types import Array
from graphcert.models._builtin import training_targets
from graphcert.models._floor.edge_blind import candidates
from graphcert.models._floor.node_summary import Summary
from graphcert.models._floor.scoring import ACCURACY, ByFigure, scored_baselines
from graphcert.models._learning.selection import quietly_on_one_thread
from graphcert.models._nodes import floor as node_floor


def baseline_accuracies(train: Dataset, test: Dataset) -> dict[str, float]:
    return baselines_by_figure(train, test).get(ACCURACY, {})


def baselines_by_figure(train: Dataset, test: Dataset) -> ByFigure:
    """`majority`: the commonest training class. `edge_blind`: of the models that `EdgeBlind`
    chooses among, the best on the test graphs, which errs against the certificates."""
    if isinstance(train, NodeSet) and isinstance(test, NodeSet):
        return node_floor.baselines_by_figure(train, test)
    classes, targets = training_targets(train)
    labelled = [graph for graph in test if scored_label(graph) is not None]
    if not labelled:
        return {}
    known, unknown = summarised(train, labelled)
    with quietly_on_one_thread():
        fitted = (each.fit(known, targets) for each in candidates(len(train), 0))
        chances = [each.predict_proba(unknown) for each in fitted]
    return scored_baselines(classes, targets, [graph.y for graph in labelled], chances)


def summarised(train: Sequence[Graph], test: Sequence[Graph]) -> tuple[Array, Array]:
    nodes = [graph.nodes for graph in (*train, *test)]
    summary = Summary.of(nodes)
    rows = np.array([summary(each) for each in nodes])
    return rows[: len(train)], rows[len(train) :]
