"""Models that ignore the edges. They are perfectly robust, so a certificate must beat them."""

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.targets import scored_label
from graphcert.models._builtin import training_targets
from graphcert.models._floor.edge_blind import candidates
from graphcert.models._floor.node_summary import Summary
from graphcert.models._floor.quiet import quietly_on_one_thread
from graphcert.models._nodes import floor as node_floor


def baseline_accuracies(train: Dataset, test: Dataset) -> dict[str, float]:
    """`majority`: the commonest training class. `edge_blind`: of the models that `EdgeBlind`
    chooses among, the best on the test graphs, which errs against the certificates."""
    if isinstance(train, NodeSet) and isinstance(test, NodeSet):
        return node_floor.baseline_accuracies(train, test)
    classes, targets = training_targets(train)
    labelled = [graph for graph in test if scored_label(graph) is not None]
    if not labelled:
        return {}
    truth = np.array([classes.index(g.y) if g.y in classes else -1 for g in labelled])
    nodes = [graph.nodes for graph in (*train, *labelled)]
    summary = Summary.of(nodes)
    known, unknown = np.split(np.array([summary(each) for each in nodes]), [len(train)])
    with quietly_on_one_thread():
        fitted = (each.fit(known, targets) for each in candidates(len(train), 0))
        edge_blind = max(np.mean(each.predict(unknown) == truth) for each in fitted)
    majority = np.mean(truth == np.bincount(targets).argmax())
    return {"majority": float(majority), "edge_blind": float(edge_blind)}
