"""The certificate engine against the paper's Algorithm 1, and early stopping against none."""

from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.stats import binom

from benchmarks.measure import Row, seconds
from graphcert import Certificate, Noise, Region, Smoothed, datasets, load, models, pairs
from graphcert._bounds.decide import clear_tables
from graphcert._threats.threat import _problem


def algorithm_1(flips: Sequence[float], radius: Sequence[int], p: float) -> bool:
    """One radius, in plain NumPy and SciPy: list the atoms, sort them, fill greedily."""
    agree = [np.arange(r + 1) for r in radius]
    each = list(zip(agree, radius, flips, strict=True))
    mass = reduce(np.multiply.outer, [binom.pmf(k, r, 1 - f) for k, r, f in each]).ravel()
    ratio = reduce(np.multiply.outer, [((1 - f) / f) ** (r - 2 * k) for k, r, f in each]).ravel()
    order = np.argsort(ratio)

    def filled(order: np.ndarray, share: float) -> float:
        masses = mass[order]
        return np.clip(share - (np.cumsum(masses) - masses), 0, masses) @ ratio[order]

    return filled(order, p) > filled(order[::-1], 1 - p)


def _cold() -> None:
    clear_tables()
    _problem.cache_clear()


def _grids() -> Row:
    task = datasets.motifs(train=0, validation=0, test=1_000)
    noise, limits = task.noise(motif=0.01, random=0.45), {"motif": 3, "random": 45}
    shares = 1 - 10 ** np.random.default_rng(0).uniform(-4.3, -1, len(task.test))
    certificates = [
        Certificate.from_bounds(noise, p_lower=p, graph=graph)
        for p, graph in zip(shares, task.test, strict=True)
    ]
    ours, theirs = [], []

    def all_grids() -> None:
        _cold()
        ours[:] = [certificate.grid(limits) for certificate in certificates]

    def plain() -> None:
        for p in shares:
            theirs.append([algorithm_1((0.01, 0.45), radius, p) for radius in np.ndindex(4, 46)])

    taken, baseline = seconds(all_grids), seconds(plain, 1)
    if not np.array_equal(np.ravel(ours), np.ravel(theirs)):
        raise AssertionError("The two sides disagree on a grid.")
    return _time_row("4 x 46 grids of 1,000 graphs", taken, baseline, baseline / taken, ">= 500")


def _many_regions() -> Row:
    flips = np.linspace(0.3, 0.49, 64)
    noise = Noise(Region(f"r{i}", pairs.within(id=i), flip=flip) for i, flip in enumerate(flips))

    def one_budget() -> None:
        _cold()
        noise.worst_case(0.9999, {region.name: 10 for region in noise.regions})

    taken = seconds(one_budget)
    baseline = seconds(lambda: algorithm_1(flips[::13], [10] * 5, 0.9999))
    return _time_row("64 regions / Algorithm 1 on 5", taken, baseline, taken / baseline, "<= 50")


def _time_row(name: str, ours: float, baseline: float, ratio: float, target: str) -> Row:
    return Row(name, f"{1000 * ours:,.0f} ms", f"{1000 * baseline:,.0f} ms", ratio, target)


def rows(data: Path) -> Iterator[Row]:
    yield _grids()
    yield _many_regions()
    train, test = load(data / "NCI1.zip").split()
    noise, budget = Noise.uniform(add=0.002, delete=0.6), {"delete": 3}
    smoothed = Smoothed(models.WL().fit(train, noise=noise), noise)
    runs = [smoothed.certify(test, seed=0, until=until) for until in (budget, None)]
    early, full = (np.mean([certificate.samples for certificate in run]) for run in runs)
    yield Row("Early stop, NCI1: votes", f"{early:,.0f}", f"{full:,.0f}", full / early, ">= 10")
    early, full = (run.certified_accuracy(budget) for run in runs)
    yield Row(
        "Early stop: certified accuracy", f"{early:.3f}", f"{full:.3f}", early / full, "-0.01"
    )
