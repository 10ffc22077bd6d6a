"""Runs of values and of tasks, from models that count edges: their intervals are known."""

from dataclasses import replace
from functools import cache

import numpy as np

from graphcert import Noise, Partitioned, Run, Smoothed, Verified
from tests.builders import random_graph
from tests.report.runs import MARKUP

NOISE = Noise.uniform(add=0.05, delete=0.5)
FORMULA = "=1+1\x1b[2J"
TARGETS = (MARKUP, FORMULA, "rare")
FLOORS = {
    "error": {"majority": 4.0, "edge_blind": 2.5},
    "auc": {"majority": 0.5, "edge_blind": 0.8},
}


def edges(samples):
    return np.diff(samples.offsets) * 1.0


def three_scores(samples):
    return edges(samples)[:, None] * [1, -1, 1] + [-8, 8, -20]


def graphs(count=16, *, first=0):
    """With y near the number of edges. `rare` has one class, and FORMULA has gaps."""
    random, found = np.random.default_rng(first), []
    for i in range(first, first + count):
        density, name = (0.2, 0.45)[i % 2], MARKUP if i == 1 else f"g{i}"
        size = len(random_graph(7, density, seed=i).edges)
        classes = [("<i>no", "yes$^$")[i % 2], None if i % 5 == 0 else 1 - i % 2, 0]
        about = {"y": size + random.normal(), "targets": dict(zip(TARGETS, classes, strict=True))}
        found.append(random_graph(7, density, seed=i, name=name, **about))
    return found


def certified(proof, call, model, data, **options):
    classifier, own = {
        "verification": (Verified(model), {"budget": {"delete": 2}}),
        "partition": (Partitioned(model, parts=7), {}),
        "smoothing": (Smoothed(model, NOISE), {"samples": 400, "seed": 0}),
    }[proof]
    return getattr(classifier, f"certify_{call}")(data, workers=1, **own | options)


def with_floor(run, key):
    return Run(run, settings=replace(run.settings, data="toy", other_baselines={key: FLOORS[key]}))


@cache
def valued(proof="verification", first=0):
    return with_floor(certified(proof, "values", edges, graphs(first=first)), "error")


@cache
def tasks(proof="verification", first=0):
    runs = certified(proof, "tasks", three_scores, graphs(first=first), threshold=0)
    return {name: run if name == "rare" else with_floor(run, "auc") for name, run in runs.items()}


def error_by_hand(deletions, first=0):
    """So many deletions take the number of edges down by as many, and never up."""
    sizes = [(len(graph.edges), graph.y) for graph in graphs(first=first)]
    return np.mean([max(abs(y - n), abs(y - max(0, n - deletions))) for n, y in sizes])


def auc_by_hand(name, deletions, first=0):
    from sklearn.metrics import roc_auc_score

    known = [graph for graph in graphs(first=first) if graph.targets[name] is not None]
    second = np.array([graph.targets[name] in (1, "yes$^$") for graph in known])
    sizes, sign = np.array([len(graph.edges) for graph in known]), -1 if name == FORMULA else 1
    # The attacker deletes edges of the class that has more of them.
    moved = np.where(second == (sign > 0), np.maximum(0, sizes - deletions), sizes)
    return roc_auc_score(second, sign * moved)
