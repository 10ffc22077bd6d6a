"""Graphlet and NSPD against the paper's pipeline on the synthetic task, with equal settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import grakel
import numpy as np
from sklearn.svm import SVC

from benchmarks.limits import random_share
from benchmarks.measure import Row, certify_rate, speed_row
from benchmarks.paper_pipeline import adjacency, kernel_rate
from graphcert import Graph, Smoothed, datasets, models

# GraKeL takes minutes to fit all 1,000. Fewer make its votes faster, never slower.
TRAINING_GRAPHS = 100


def to_grakel(matrix: np.ndarray, graph: Graph) -> list[Any]:
    """The task has no labels, so all nodes and all edges are alike, on both sides."""
    edges = dict.fromkeys(map(tuple, np.argwhere(matrix).tolist()), 0)
    return [matrix.astype(int), dict.fromkeys(range(len(matrix)), 0), edges]


def rows(data: Path) -> Iterator[Row]:
    task = datasets.motifs(train=TRAINING_GRAPHS, validation=0)
    noise, truth = task.noise(), np.array([graph.y for graph in task.test])
    known, unknown = (
        [to_grakel(adjacency(g), g) for g in part] for part in (task.train, task.test)
    )
    graphlet = partial(grakel.GraphletSampling, normalize=True)
    nspd = partial(grakel.NeighborhoodSubgraphPairwiseDistance, normalize=True)
    # The first of each has graphcert's default settings, and the second GraKeL's.
    for model, make_kernel, target in [
        (models.Graphlet(size=4), partial(graphlet, k=4), ">= 2000"),
        (models.Graphlet(size=5), partial(graphlet, k=5), ">= 2000"),
        (models.NSPD(radius=2, distance=3), partial(nspd, r=2, d=3), ">= 400"),
        (models.NSPD(radius=3, distance=4), partial(nspd, r=3, d=4), ">= 400"),
    ]:
        speed = certify_rate(Smoothed(model.fit(task.train), noise), task.test[:10], samples=10_000)
        yield speed_row(
            f"{model!r}, synthetic",
            speed,
            kernel_rate(make_kernel(), task.train, task.test, noise, to_grakel),
            target,
            random_share(speed, noise, task.test),
        )
        kernel = make_kernel()
        svm = SVC(kernel="precomputed").fit(kernel.fit_transform(known), [g.y for g in task.train])
        theirs = svm.score(kernel.transform(unknown), truth)
        ours = np.mean(model.predict(task.test) == truth)
        yield Row(f"{model!r} accuracy", f"{ours:.3f}", f"{theirs:.3f}", ours / theirs, "-2 points")
