"""The synthetic task: the headline, the sweep, the three kernels and the sample sizes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from experiments.paper.common import Scale, certified_grid, save_heatmaps
from graphcert import Noise, Region, Run, Smoothed, datasets, models

LIMITS = {"random": 45, "motif": 3}
CORNERS = ((0, 45), (1, 0), (1, 45), (2, 0))


class Synthetic:
    """Models are trained on clean graphs, as in the paper, unless their title says otherwise."""

    def __init__(self, scale: Scale, out: Path) -> None:
        self.scale, self.out = scale, out
        self.task = datasets.motifs(train=scale.train, validation=0, test=scale.test)
        self.histogram = models.VertexHistogram().fit(self.task.train)

    def certify(self, noise: Noise, samples: int = 100_000, model: object = None) -> Run:
        smoothed = Smoothed(model or self.histogram, noise)
        samples = min(samples, self.scale.most_samples)
        return smoothed.certify(self.task.test, samples=samples, seed=0, workers=self.scale.workers)

    def headline(self) -> Iterator[str]:
        runs = {f"p = ({p}, 0.45)": self.certify(self.task.noise(motif=p)) for p in (0.02, 0.01)}
        isotropic = self.certify(Noise.uniform(flip=0.02))
        runs["isotropic, p = 0.02"] = self.certify(self._isotropic_by_region(0.02))
        yield from self._corners("headline", runs)
        shares = (f"{isotropic.certified_accuracy(n):.0%} at {n}" for n in (1, 2, 3))
        yield f"isotropic, p = 0.02, flips anywhere: {', '.join(shares)}"

    def sweep(self) -> Iterator[str]:
        motif = np.round(np.arange(1, 11) * 0.02, 2)[:: self.scale.sweep_step].tolist()
        random = np.round(np.arange(1, 10) * 0.05, 2)[:: self.scale.sweep_step].tolist()
        accuracy, score = np.zeros((2, len(motif), len(random)))
        for i, j in np.ndindex(score.shape):
            run = self.certify(self.task.noise(motif=motif[i], random=random[j]))
            accuracy[i, j] = run.accuracy
            score[i, j] = np.sum(certified_grid(run, {"motif": 7, "random": 7}) > 0.5)
        for p, row, scores in zip(motif, accuracy, score.astype(int).tolist(), strict=True):
            yield f"p_motif = {p}: accuracy {row.min():.2f} to {row.max():.2f}, scores {scores}"
        best = [(motif[i], random[j]) for i, j in np.argwhere(score == score.max())]
        yield f"best score {score.max():.0f}, at {best}"

        figure = Figure(figsize=(10, 4.2), layout="constrained")
        for ax, name, values in zip(
            figure.subplots(1, 2), ("accuracy", "score"), (accuracy, score), strict=True
        ):
            figure.colorbar(ax.pcolormesh(random, motif, values, cmap="Blues"))
            ax.set(title=name, xlabel="p_random", ylabel="p_motif", xticks=random, yticks=motif)
        figure.savefig(self.out / "sweep.png", dpi=110)

    def kernels(self) -> Iterator[str]:
        kinds = (
            models.VertexHistogram(),
            models.NSPD(radius=3, distance=4, degrees=True),
            models.NSPD(radius=3, distance=4),
            models.Graphlet(),
        )
        fitted = [model.fit(self.task.train) for model in kinds]
        runs = {repr(model): self.certify(self.task.noise(), 10_000, model) for model in fitted}
        noisy = models.NSPD(radius=3, distance=4, degrees=True)
        noisy.fit(self.task.train, noise=self.task.noise())
        runs[f"{noisy!r}, trained with noise"] = self.certify(self.task.noise(), 10_000, noisy)
        yield from self._corners("kernels", runs)

    def sample_sizes(self) -> Iterator[str]:
        sizes = [n for n in (10, 100, 1_000, 10_000, 100_000) if n <= self.scale.most_samples]
        runs = {f"N = {n:,}": self.certify(self.task.noise(), n) for n in sizes}
        yield from self._corners("sample-sizes", runs)

    def _isotropic_by_region(self, flip: float) -> Noise:
        """Isotropic noise with the task's regions named, so that it takes the same budgets."""
        return Noise(
            [*self.task.noise(motif=flip, random=flip).regions, Region("other", flip=flip)]
        )

    def _corners(self, name: str, runs: dict[str, Run]) -> Iterator[str]:
        save_heatmaps(self.out / f"{name}.png", {title: (r, LIMITS) for title, r in runs.items()})
        for title, run in runs.items():
            grid = certified_grid(run, LIMITS)
            shares = (f"{grid[r, m]:.0%} at ({m}, {r})" for m, r in CORNERS)
            yield f"{title}: accuracy {run.accuracy:.0%}; {', '.join(shares)}"
