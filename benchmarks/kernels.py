"""The built-in kernel models against the paper's pipeline."""

from collections.abc import Iterator
from pathlib import Path

import grakel
import numpy as np

from benchmarks.limits import random_share
from benchmarks.measure import Row, certify_rate, rate, speed_row
from benchmarks.paper_pipeline import dense_draws, kernel_rate
from graphcert import Noise, Smoothed, datasets, load, models

_TARGET = " (target: 15%)"


def rows(data: Path) -> Iterator[Row]:
    task = datasets.motifs(validation=0)
    noise = task.noise()
    ours = certify_rate(Smoothed(models.VertexHistogram().fit(task.train), noise), task.test)
    theirs = kernel_rate(grakel.VertexHistogram(normalize=True), task.train, task.test, noise)
    share = random_share(ours, noise, task.test) + _TARGET
    yield speed_row("VertexHistogram, synthetic", ours, theirs, ">= 2000", share)

    train, test = load(data / "MUTAG").split()
    noise = Noise.uniform(flip=0.02)
    ours = certify_rate(Smoothed(models.WL(rounds=3).fit(train, noise=noise), noise), test)
    theirs = kernel_rate(grakel.WeisfeilerLehman(n_iter=3, normalize=True), train, test, noise)
    share = random_share(ours, noise, test) + _TARGET
    yield speed_row("WL (3 rounds), MUTAG, flip=0.02", ours, theirs, ">= 1000", share)

    ours = certify_rate(Smoothed(lambda samples: np.zeros(len(samples), bool), noise), test)
    draws = [dense_draws(graph, noise) for graph in test]
    theirs = len(draws) * rate(lambda count: [draw() for draw in draws * count])
    share = random_share(ours, noise, test)
    yield speed_row("Sampling alone, MUTAG, flip=0.02", ours, theirs, limit=share)
