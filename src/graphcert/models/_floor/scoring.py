"""The figures that baselines are scored by."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from graphcert._graphs.labels import column, factorize
from graphcert._types import Array, Label
from graphcert.models._learning.targets import class_weights

ACCURACY, BALANCED = "accuracy", "balanced_accuracy"
AUC, ERROR = "auc", "error"

# For each figure, that of each baseline.
ByFigure: TypeAlias = dict[str, dict[str, float]]


def balanced_share(ys: Sequence[Label], hits: Array) -> Array:
    """Along the first axis: the mean, over the classes in `ys`, of each one's share of hits."""
    codes, labels = factorize(column(ys))
    return np.asarray(np.mean([hits[codes == k].mean(axis=0) for k in range(len(labels))], axis=0))


def scored_baselines(
    classes: Sequence[Label], targets: Array, ys: Sequence[Label], chances: Iterable[Array]
) -> ByFigure:
    """`targets` are the training graphs' positions among `classes`. Each edge-blind candidate has
    `chances` of those for the test graphs, whose classes are `ys`."""
    position = {label: i for i, label in enumerate(classes)}
    truth = np.array([position.get(y, -1) for y in ys])
    majority, plain, weighted = truth == np.bincount(targets).argmax(), [], []
    for each in chances:
        plain.append(each.argmax(axis=1) == truth)
        weighted.append((each * class_weights(targets)).argmax(axis=1) == truth)
    return {
        ACCURACY: {
            "majority": float(majority.mean()),
            "edge_blind": float(np.mean(plain, axis=1).max()),
        },
        BALANCED: {
            "majority": float(balanced_share(ys, majority)),
            "edge_blind": float(balanced_share(ys, np.transpose(plain + weighted)).max()),
        },
    }
