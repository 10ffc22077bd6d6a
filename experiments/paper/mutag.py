"""MUTAG with the paper's GCN: anchored regions against sparsity-aware noise."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from experiments.paper.common import Scale, save_heatmaps
from graphcert import Certificate, Noise, Region, Run, Smoothed, load, models, pairs

ADD = 0.2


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
    for delete in (0.04, 0.4):
        variants = noises(delete)
        runs: dict[str, list[Run]] = {name: [] for name in variants}
        clean = []
        for seed in range(scale.splits):
            train, test = dataset.split(test=0.1, seed=seed)
            model = models.GCN(epochs=scale.epochs, validation=1 / 9)  # 80/10/10
            model.fit(train, noise=variants["sparsity-aware"][0], seed=seed)
            clean += [label == g.y for label, g in zip(model.predict(test), test, strict=True)]
            for name, (noise, _, _) in variants.items():
                smoothed = Smoothed(model, noise)
                runs[name].append(
                    smoothed.certify(test, samples=scale.most_samples, seed=seed, baselines=train)
                )
        baselines = [run.baselines for run in runs["regions"]]
        means = (f"{key} {np.mean([b[key] for b in baselines]):.2f}" for key in baselines[0])
        yield f"p_delete = {delete}: base accuracy {np.mean(clean):.2f}, {', '.join(means)}"
        for name, (noise, add_key, delete_key) in variants.items():
            pooled = Run(certificate for run in runs[name] for certificate in run)
            most = outline(noise, add_key, delete_key, scale.most_samples)
            shares = [
                pooled.certified_accuracy(
                    {add_key: additions, delete_key: deletions}, among="correct"
                )
                for deletions, additions in enumerate(most)
            ]
            yield (
                f"  {name}{' (anchored)' * noise.anchored}: accuracy {pooled.accuracy:.2f}; "
                f"most additions {most}; on the outline {min(shares):.2f} to {max(shares):.2f}"
            )
            correct = [c for c in pooled if c.prediction == c.y]
            yield f"    correct and unanimous, by class: {_unanimous(correct)}"
            limits = {add_key: 10, delete_key: 5 if delete < 0.1 else 20}
            panels[f"p_delete = {delete}, {name}"] = (pooled, limits)
    save_heatmaps(out / "mutag.png", panels, among="correct")


def _unanimous(certificates: list[Certificate]) -> str:
    classes = sorted({certificate.y for certificate in certificates})
    by_class = [[c.capped for c in certificates if c.y == y] for y in classes]
    return ", ".join(f"{y}: {sum(f)} of {len(f)}" for y, f in zip(classes, by_class, strict=True))
