"""The sizes of the experiments, and their figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from graphcert import Run, plots


@dataclass(frozen=True)
class Scale:
    train: int = 1_000
    test: int = 100
    most_samples: int = 100_000
    # For NSPD: the samples of a class at each number of flips, and the votes of the slow models.
    per_stratum: int = 200
    slow_samples: int = 10_000
    # Take every so many of the sweep's probabilities.
    sweep_step: int = 1
    splits: int = 5
    epochs: int = 500
    # No result depends on it. None takes every core.
    workers: int | None = None


SMALL = Scale(
    train=40,
    test=4,
    most_samples=1_000,
    per_stratum=1,
    slow_samples=2,
    sweep_step=5,
    splits=1,
    epochs=3,
)


def certified_grid(run: Run, limits: Mapping[str, int]) -> np.ndarray:
    """The share of graphs that are correct and certified at each budget."""
    return np.mean([c.grid(limits) & (c.prediction == c.y) for c in run], axis=0)


def save_heatmaps(
    path: Path, panels: Mapping[str, tuple[Run, Mapping[str, int]]], among: str = "all"
) -> None:
    wide = any(max(limits.values()) > 20 for _, limits in panels.values())
    rows, columns = (len(panels), 1) if wide else (-(-len(panels) // 2), 2)
    figure = Figure(figsize=(10, (2.2 if wide else 3.6) * rows), layout="constrained")
    for i, (title, (run, limits)) in enumerate(panels.items(), 1):
        ax = plots.heatmap(run, limits, among=among, ax=figure.add_subplot(rows, columns, i))
        ax.set_title(title, loc="left")
    figure.savefig(path, dpi=110)
