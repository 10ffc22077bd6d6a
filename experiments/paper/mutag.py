"""MUTAG with the paper's GCN: anchored regions against sparsity-aware noise."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.paper import summed_gcn
from experiments.paper.common import Scale, save_heatmaps
from graphcert import Certificate, Dataset, Noise, Region, Run, Smoothed, load, models, pairs

ADD = 0.2
ATOMS, CLASSES = 7, (-1, 1)


class Recipe(NamedTuple):
    """A network, and the probabilities of deletion that it is trained at and votes at."""

    network: str  # "authors", or a pooling of the built-in GCN
    trained_at: float
    votes_at: float

    def fit(self, graphs: Dataset, epochs: int, seed: int) -> Any:
        noise = Noise.uniform(add=ADD, delete=self.trained_at)
        if self.network == "authors":
            return summed_gcn.fit(graphs, ATOMS, noise, epochs, seed)
        model = models.GCN(pooling=self.network, epochs=epochs, validation=1 / 9)  # 80/10/10
        return model.fit(graphs, noise=noise, seed=seed)


RECIPES = {
    "authors' code": Recipe("authors", 0.4, 0.04),
    "max pooling": Recipe("max", 0.04, 0.04),
    "sum pooling": Recipe("sum", 0.04, 0.04),
    "max pooling at 0.4": Recipe("max", 0.4, 0.4),
}
DRAWN = ("authors' code", "max pooling")


def noises(delete: float) -> dict[str, tuple[Noise, str, str]]:
    """Each noise with its keys for additions and deletions. On a clean graph both draw alike."""
    regions = [Region("edges", pairs.existing_edges(), flip=delete), Region("non-edges", flip=ADD)]
    return {
        "regions": (Noise(regions), "non-edges", "edges"),
        "sparsity-aware": (Noise.uniform(add=ADD, delete=delete), "add", "delete"),
    }


def outline(noise: Noise, add: str, delete: str, samples: int) -> list[int]:
    """The most additions that unanimous votes certify at 0, 1, 2, ... deletions, up to 20."""
    best = Certificate.from_votes(noise, pilot={0: 1}, votes={0: samples}, alpha=0.01)
    return [int(row.sum()) - 1 for row in best.grid({delete: 20, add: 40}) if row.any()]


def experiment(data: Path, scale: Scale, out: Path) -> Iterator[str]:
    dataset, panels = load(data / "MUTAG"), {}
    splits = [dataset.split(test=0.1, seed=seed) for seed in range(scale.splits)]
    for title, recipe in RECIPES.items():
        variants = noises(recipe.votes_at)
        runs: dict[str, list[Run]] = {name: [] for name in variants}
        clean, edgeless = [], []
        for seed, (train, test) in enumerate(splits):
            model = recipe.fit(train, scale.epochs, seed)
            clean += _base_labels(model, test, delete=0)
            edgeless += _base_labels(model, test, delete=1)
            for name, (noise, _, _) in variants.items():
                run = Smoothed(model, noise, classes=CLASSES).certify(
                    test,
                    samples=scale.most_samples,
                    seed=seed,
                    # They depend on the split alone, so once is enough.
                    baselines=None if panels or name != "regions" else train,
                    workers=scale.workers,
                )
                runs[name].append(run)
        if not panels:
            floors = [run.baselines for run in runs["regions"]]
            yield ", ".join(f"{key} {np.mean([f[key] for f in floors]):.2f}" for key in floors[0])
        accuracy = np.mean(np.equal(clean, [graph.y for _, test in splits for graph in test]))
        yield (
            f"{title}: base accuracy {accuracy:.2f}; "
            f"the same answer without any edge on {np.mean(np.equal(clean, edgeless)):.2f}"
        )
        for name, (noise, add, delete) in variants.items():
            yield f"  {name}{' (anchored)' * noise.anchored}"
            most = outline(noise, add, delete, scale.most_samples)
            budgets = [{add: count, delete: deletions} for deletions, count in enumerate(most)]
            pooled = Run(certificate for run in runs[name] for certificate in run)
            by_split = ", ".join(_shares(run, budgets) for run in runs[name])
            correct = [c for c in pooled if c.prediction == c.y]
            yield f"    accuracy {pooled.accuracy:.2f}; most additions {most}"
            yield f"    on the outline {_shares(pooled, budgets)}; by split {by_split}"
            yield f"    correct and unanimous, by class: {_unanimous(correct)}"
            if title in DRAWN:
                panels[f"{title}, {name}"] = (pooled, {add: 10, delete: 5})
    save_heatmaps(out / "mutag.png", panels, among="correct")


def _base_labels(model: Any, graphs: Dataset, delete: int) -> list[int]:
    """Noise of 0 or 1 leaves one sample, so the vote is the base model's own answer."""
    smoothed = Smoothed(model, Noise.uniform(add=0, delete=delete), classes=CLASSES)
    return smoothed.predict(graphs, seed=0, workers=1)


def _shares(run: Run, budgets: list[dict[str, int]]) -> str:
    shares = [run.certified_accuracy(budget, among="correct") for budget in budgets]
    return f"{min(shares):.2f} to {max(shares):.2f}"


def _unanimous(certificates: list[Certificate]) -> str:
    classes = sorted({certificate.y for certificate in certificates})
    by_class = [[c.capped for c in certificates if c.y == y] for y in classes]
    return ", ".join(f"{y}: {sum(f)} of {len(f)}" for y, f in zip(classes, by_class, strict=True))
