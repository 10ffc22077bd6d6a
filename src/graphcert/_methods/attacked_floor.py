"""The edge-blind model under attacks on nodes and their features, which move it too."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.targets import scored_label
from graphcert._methods.certifier import Certifier
from graphcert._noise.noise import Noise
from graphcert._results.floor import attacked_key
from graphcert._tasks.task import AttackedFloor, Task
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import EdgeBlind, each_candidate
from graphcert.models._floor.scoring import ACCURACY, BALANCED, ByFigure, balanced_share
from graphcert.models._learning.targets import class_weights
from graphcert.models._nodes.floor import EdgeBlindHead, candidates
from graphcert.models._nodes.training_data import TrainingNodes

# Beyond so many steps, the figure for this many stands in, which errs against us.
MOST_STEPS = 20

Floor = TypeVar("Floor")


def attacked_baselines(certifier: Certifier, task: Task, train: Dataset, test: Dataset) -> ByFigure:
    """For each key on nodes or features: its certified accuracy at 1 step, and wherever that falls
    further."""
    method, regions = certifier.method, certifier.method.all_regions()
    if regions is None:
        return {}
    threat = method.threat
    named = threat.keys if threat.of_molecules else threat.default_keys
    edits = [key for key in named if threat.edits({key: 1})]
    if threat.of_molecules:  # Of the kinds of edit, some are switched off.
        edits = [key for key in edits if threat.unlimited[threat.reach(key)[0]]]
    flips = list(regions._threat.feature_flips.keys) if certifier.has_floor_on_features else []
    edits, flips = (
        [key for key in keys if method.covers({key: 1}) and not method.is_hopeless(key)]
        for keys in (edits, flips)
    )
    found: list[AttackedFloor] = []
    if task.shares_graph and flips:  # A target's own features can be flipped, unlike its node.
        found.append(_at_nodes(certifier, task, regions, flips, train, test))
    if keys := edits if task.shares_graph else edits + flips:
        certified = partial(_on_graphs, certifier, task, keys, train, test)
        found.append(task.attacked_floor(train, test, regions, keys, certified))
    joined: ByFigure = {}
    for figure, shares in (item for each in found for item in each.items()):
        joined.setdefault(figure, {}).update(_steps(shares))
    return joined


def _on_graphs(
    certifier: Certifier, task: Task, keys: list[str], train: Dataset, test: Dataset
) -> AttackedFloor:
    if not (labelled := [graph for graph in test if scored_label(graph) is not None]):
        return {}

    def radii(model: EdgeBlind) -> Array:
        answers = (certifier.floor_radii(Classifier(model), graph, keys) for graph in labelled)
        return np.array(
            [
                own if task.is_right(label, graph.y) else [0] * len(keys)
                for (label, own), graph in zip(answers, labelled, strict=True)
            ]
        )

    floors = each_candidate(*certifier.floor_training(train))
    return _best(floors, radii, keys, train, [graph.y for graph in labelled])


def _at_nodes(
    certifier: Certifier, task: Task, regions: Noise, keys: list[str], train: Dataset, test: Dataset
) -> AttackedFloor:
    assert isinstance(train, NodeSet) and isinstance(test, NodeSet)
    if not (labelled := test.labelled()):
        return {}
    shown, ys = TrainingNodes(NodeSet(train.graph, train.nodes), regions, 0), labelled.ys.tolist()

    def radii(head: EdgeBlindHead) -> Array:
        columns, found = certifier.floor_radii_at(head, labelled.graph, labelled.nodes, keys)
        right = [task.is_right(shown.classes[at], y) for at, y in zip(columns, ys, strict=True)]
        return np.where(np.array(right)[:, None], found, 0)

    weights = class_weights(shown.targets)
    floors = ((each.head, each.head.weighted(weights)) for each in candidates(shown))
    return _best(floors, radii, keys, train, ys)


def _best(
    floors: Iterable[tuple[Floor, Floor]],
    radii: Callable[[Floor], Array],
    keys: list[str],
    train: Dataset,
    ys: Sequence[Label],
) -> AttackedFloor:
    """Each floor comes without and with `balanced`. `radii` are by answer and key."""

    def survives(floor: Floor) -> Array:
        return np.asarray(radii(floor)[:, :, None] > np.arange(MOST_STEPS))

    even, best = len(set(train.classes.values())) == 1, np.zeros((2, len(keys), MOST_STEPS))
    for plain, weighted in floors:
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
