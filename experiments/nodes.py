"""Certificates for the nodes of one graph: python -m experiments.nodes --data FOLDER

SGC gets Cora-ML as an undirected graph, with 20 training nodes of each class and the test nodes
hidden in training. Each figure is a mean over the splits. Nothing is chosen on test nodes.
"""

import argparse
import math
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphcert import (
    Graph,
    Noise,
    Partitioned,
    Region,
    Run,
    Smoothed,
    Verified,
    load,
    models,
    pairs,
)

SAMPLES, UNTRUSTED = 10_000, 0.1
FLIPS = (0, 1, 2, 5, 10, 20)
# The kind of flip, and the chances of adding and deleting.
NOISES = [
    *(("delete", 0, delete) for delete in (0.6, 0.8, 0.95)),
    *(("add", 0.0001, delete) for delete in (0.6, 0.8, 0.95)),
]
# For Neighbours: each file, and how its nodes are split. It trains on all but the test nodes.
NETWORKS: dict[str, dict[str, Any]] = {
    "polblogs.npz": {"test": 0.9, "validation": 0},
    "cora_ml.npz": {"per_class": 20, "validation": 30},
    "BlogCatalog.mat": {"test": 0.8, "validation": 0.1},
}
SHARED = "0.1%"


def neighbours(graph: Graph, split: dict[str, Any], hides: bool, seed: int) -> list[float]:
    """The floor, the accuracy of the model for one flip, and each budget's certified figure."""
    *parts, test = graph.split_nodes(**split, seed=seed)
    train, figures = np.concatenate(parts), list[float]()
    for budget, shared in ((1, None), (2, None), (None, SHARED)):
        verified = Verified(models.Neighbours()).fit_nodes(
            graph, train, hidden=test if hides else None, budget=budget, shared=shared, seed=seed
        )
        baselines = None if figures else train
        run = verified.certify_nodes(
            graph, test, budget=budget or shared, shared=shared, baselines=baselines
        )
        figures = figures or [run.baselines["edge_blind"], run.accuracy]
        figures.append(run.shared_accuracy if budget is None else run.certified_accuracy(budget))
    return figures


def against_strangers(cora: Graph, seed: int) -> list[float]:
    train, _, test = cora.split_nodes(per_class=20, seed=seed)
    trusted = np.random.default_rng([seed, 1]).random(cora.num_nodes) >= UNTRUSTED
    cora = cora.replace(node_attrs={"trusted": trusted})
    noise = Noise([Region("strangers", pairs.touching(trusted=False), delete=1), Region("other")])
    model = models.SGC().fit_nodes(cora, train, hidden=test, noise=noise, seed=seed)
    run = Smoothed(model, noise).certify_nodes(cora, test[trusted[test]], baselines=train)
    plain = Smoothed(models.SGC().fit_nodes(cora, train, hidden=test), Noise.uniform())
    undefended = plain.certify_nodes(cora, test[trusted[test]]).accuracy
    return [
        run.certified_accuracy({"strangers": math.inf}),
        run.baselines["edge_blind"],
        undefended,
    ]


def curve(run: Run, key: str) -> list[float]:
    return [run.certified_accuracy({key: flips}) for flips in FLIPS]


def smoothed(cora: Graph, key: str, noise: Noise, seed: int) -> list[float]:
    train, _, test = cora.split_nodes(per_class=20, seed=seed)
    model = models.SGC().fit_nodes(cora, train, hidden=test, noise=noise)
    return curve(Smoothed(model, noise).certify_nodes(cora, test, samples=SAMPLES, seed=seed), key)


def floor(cora: Graph, seed: int) -> list[float]:
    train, _, test = cora.split_nodes(per_class=20, seed=seed)
    verified = Verified(models.SGC().fit_nodes(cora, train, hidden=test))
    run = verified.certify_nodes(cora, test, budget=0, baselines=train)
    return [run.baselines["edge_blind"], run.accuracy]


def partitioned(cora: Graph, seed: int) -> list[float]:
    train, _, test = cora.split_nodes(per_class=20, seed=seed)
    classifier = Partitioned(models.SGC(), parts=50).fit_nodes(cora, train, hidden=test)
    return curve(classifier.certify_nodes(cora, test), "any")


def show(name: str, figures: Callable[[int], list[float]], seeds: Iterable[int]) -> None:
    rows = [figures(seed) for seed in seeds]
    print(f"| {name} | {' | '.join(f'{share:.3f}' for share in np.mean(rows, axis=0))} |")
    print(f"<!-- by split: {np.round(rows, 3).tolist()} -->", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cora, seeds = load(arguments.data / "cora_ml.npz", directed=False)[0], range(arguments.splits)
    print(f"| Neighbours | floor | clean | 1 flip | 2 flips | {SHARED}, shared |")
    for name, split in NETWORKS.items():
        graph = load(arguments.data / name, directed=False)[0]
        for hides in (False, True):
            title = f"{name} | {'hidden' if hides else 'shown'}"
            show(title, partial(neighbours, graph, split, hides), seeds)
    show("strangers: certified, floor, undefended", lambda s: against_strangers(cora, s), seeds)
    show("all test nodes: floor, undefended", partial(floor, cora), seeds)
    print(f"| flips | {' | '.join(map(str, FLIPS))} |")
    for key, add, delete in NOISES:
        noise = Noise.uniform(add=add, delete=delete)
        show(f"{key} | {noise}", partial(smoothed, cora, key, noise), seeds)
    show("either, by 50 parts", lambda seed: partitioned(cora, seed), seeds)


if __name__ == "__main__":
    main()
