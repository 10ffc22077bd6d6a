"""Models that ignore the edges. They are perfectly robust, so a certificate must beat them."""

from collections import Counter

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._types import Array
from graphcert.models._builtin import training_targets

_MOST_LABELS = 256


def baseline_accuracies(train: Dataset, test: Dataset) -> dict[str, float]:
    """`majority`: the commonest training class. `edge_blind`: the better of boosted trees and a
    linear model on node-label counts and, where nodes have features, their means."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    classes, targets = training_targets(train)
    labelled = [graph for graph in test if graph.y is not None]
    if not labelled:
        return {}
    truth = np.array([classes.index(g.y) if g.y in classes else -1 for g in labelled])
    rows = _node_summaries([*train, *labelled])
    candidates = [
        HistGradientBoostingClassifier(
            min_samples_leaf=min(20, 1 + len(train) // 30), early_stopping=False, random_state=0
        ),
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=2_000)),
    ]
    # These tables are small: more threads would only wait for each other.
    with threadpool_limits(1):
        fitted = [model.fit(rows[: len(train)], targets) for model in candidates]
        edge_blind = max(model.score(rows[len(train) :], truth) for model in fitted)
    majority = np.mean(truth == np.bincount(targets).argmax())
    return {"majority": float(majority), "edge_blind": float(edge_blind)}


def _node_summaries(graphs: list[Graph]) -> Array:
    counts = [_label_counts(graph) for graph in graphs]
    in_graphs = Counter(label for count in counts for label in count)
    labels = [label for label, _ in in_graphs.most_common(_MOST_LABELS)]
    columns = [[[graph.num_nodes] for graph in graphs], [[c[k] for k in labels] for c in counts]]
    features = [graph.node_features for graph in graphs if graph.node_features is not None]
    if len(features) == len(graphs) and len({x.shape[1] for x in features}) == 1:
        columns.append([np.nan_to_num(x).sum(axis=0) / max(1, len(x)) for x in features])
    return np.hstack([np.array(column, float) for column in columns])


def _label_counts(graph: Graph) -> Counter[object]:
    if "label" not in graph.nodes:
        return Counter()
    codes, labels = graph.nodes._codes("label")
    return Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))
