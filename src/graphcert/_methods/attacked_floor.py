"""The edge-blind model under attacks on nodes, which move it too."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.targets import scored_label
from graphcert._noise.noise import Noise
from graphcert._results.floor import attacked_key
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import each_candidate
from graphcert.models._nodes import floor as node_floor

if TYPE_CHECKING:
    from graphcert._methods.certifier import Certifier

# Beyond so many nodes, the figure for this many stands in, which errs against us.
_MOST_NODES = 20


def attacked_baselines(certifier: "Certifier", train: Dataset, test: Dataset) -> dict[str, float]:
    """For each key on nodes: its certified accuracy at 1 node, and wherever that falls further."""
    method, regions = certifier.method, certifier.method.pair_regions()
    keys = [key for key in method.threat.default_keys if method.threat.edits({key: 1})]
    keys = [key for key in keys if method.covers({key: 1}) and not method.is_hopeless(key)]
    if regions is None or not keys:
        return {}
    if isinstance(train, NodeSet) and isinstance(test, NodeSet):
        # The linear model reads the target alone, which is not attacked.
        found = node_floor.baseline_accuracies(train, test, Noise(regions._without_noise()._nodes))
        return {attacked_key(key, 1): found["edge_blind"] for key in keys if found}
    labelled = [graph for graph in test if scored_label(graph) is not None]
    best = np.zeros((len(keys), _MOST_NODES))
    for model in each_candidate(*certifier.floor_lessons(train)) if labelled else ():
        answers = (certifier.floor_radii(Classifier(model), graph, keys) for graph in labelled)
        radii = np.array(
            [
                own if label == g.y else [0] * len(keys)
                for (label, own), g in zip(answers, labelled, strict=True)
            ]
        )
        best = np.maximum(best, (radii[:, :, None] > np.arange(_MOST_NODES)).mean(axis=0))
    return dict(_steps(dict(zip(keys, best.tolist(), strict=True)))) if labelled else {}


def _steps(shares: Mapping[str, list[float]]) -> Iterable[tuple[str, float]]:
    for key, row in shares.items():
        for count, share in enumerate(row, 1):
            if count == 1 or share < row[count - 2]:
                yield attacked_key(key, count), share
