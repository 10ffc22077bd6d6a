"""The edge-blind model under attacks on nodes, which move it too."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import scored_label
from graphcert._methods.certifier import Certifier
from graphcert._results.floor import attacked_key
from graphcert._tasks.task import AttackedFloor, Task
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import EdgeBlind, each_candidate
from graphcert.models._floor.scoring import ACCURACY, BALANCED, ByFigure, balanced_share

# Beyond so many nodes, the figure for this many stands in, which errs against us.
_MOST_NODES = 20


def attacked_baselines(certifier: Certifier, task: Task, train: Dataset, test: Dataset) -> ByFigure:
    """For each key on nodes: its certified accuracy at 1 node, and wherever that falls further."""
    method, regions = certifier.method, certifier.method.all_regions()
    threat = method.threat
    named = threat.keys if threat.of_molecules else threat.default_keys
    keys = [key for key in named if threat.edits({key: 1})]
    if threat.of_molecules:  # Of the kinds of edit, some are switched off.
        keys = [key for key in keys if threat.unlimited[threat.reach(key)[0]]]
    keys = [key for key in keys if method.covers({key: 1}) and not method.is_hopeless(key)]
    if regions is None or not keys:
        return {}
    certified = partial(_certified, certifier, task, keys, train, test)
    found = task.attacked_floor(train, test, regions, keys, certified)
    return {figure: dict(_steps(shares)) for figure, shares in found.items()}


def _certified(
    certifier: Certifier, task: Task, keys: list[str], train: Dataset, test: Dataset
) -> AttackedFloor:
    if not (labelled := [graph for graph in test if scored_label(graph) is not None]):
        return {}

    def survives(model: EdgeBlind) -> Array:
        """By graph, key and number of nodes."""
        answers = (certifier.floor_radii(Classifier(model), graph, keys) for graph in labelled)
        radii = [
            own if task.is_right(label, graph.y) else [0] * len(keys)
            for (label, own), graph in zip(answers, labelled, strict=True)
        ]
        return np.asarray(np.array(radii)[:, :, None] > np.arange(_MOST_NODES))

    ys, even = [graph.y for graph in labelled], len(set(train.classes.values())) == 1
    best = np.zeros((2, len(keys), _MOST_NODES))
    for plain, weighted in each_candidate(*certifier.floor_training(train)):
        hits = survives(plain)
        best = np.maximum(best, [hits.mean(axis=0), balanced_share(ys, hits)])
        if not even:
            best[1] = np.maximum(best[1], balanced_share(ys, survives(weighted)))
    return {
        figure: dict(zip(keys, shares, strict=True))
        for figure, shares in zip((ACCURACY, BALANCED), best.tolist(), strict=True)
    }


def _steps(shares: Mapping[str, Sequence[float]]) -> Iterable[tuple[str, float]]:
    for key, row in shares.items():
        for count, share in enumerate(row, 1):
            if count == 1 or share < row[count - 2]:
                yield attacked_key(key, count), share
