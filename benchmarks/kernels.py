"""The built-in kernel models against the paper's pipeline."""

from collections.abc import Iterator
from pathlib import Path

import grakel

from benchmarks.measure import Row, certify_rate, speed_row
from benchmarks.paper_pipeline import kernel_rate
from graphcert import Noise, Smoothed, datasets, load, models


def rows(data: Path) -> Iterator[Row]:
    task = datasets.motifs(validation=0)
    noise = task.noise()
    yield speed_row(
        "VertexHistogram, synthetic",
        certify_rate(Smoothed(models.VertexHistogram().fit(task.train), noise), task.test),
        kernel_rate(grakel.VertexHistogram(normalize=True), task.train, task.test, noise),
        ">= 2000",
    )
    train, test = load(data / "MUTAG").split()
    noise = Noise.uniform(flip=0.02)
    yield speed_row(
        "WL (3 rounds), MUTAG, flip=0.02",
        certify_rate(Smoothed(models.WL(rounds=3).fit(train, noise=noise), noise), test),
        kernel_rate(grakel.WeisfeilerLehman(n_iter=3, normalize=True), train, test, noise),
        ">= 1000",
    )
