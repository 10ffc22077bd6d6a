"""Noise by regions, by hand and tuned: python -m experiments.choosing --data FOLDER

Each figure is a mean over stratified splits with 20% held out. Tuning sees the other 80% alone.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from graphcert import Noise, Region, Smoothed, datasets, load, models, pairs, tune

DATA_SETS = ("MUTAG", "PROTEINS", "NCI1", "Mutagenicity")
RADII = (1, 3, 5)
MOST_TO_TUNE_ON = 1_600
FAMILIES = {
    "isotropic": {"regions": Noise.uniform(), "flip_only": True},
    "sparsity-aware": {"regions": Noise.uniform()},
    "structure-aware": {},
}
CARBON_AND_HYDROGEN = [0, 3]  # as Mutagenicity numbers them

Figures = dict[str, float]


@dataclass(frozen=True)
class Study:
    data: Path
    cache: Path | None
    splits: int
    trials: int
    samples: int
    graphs: int | None
    workers: int | None

    def split(self, name: str, seed: int) -> tuple:
        train, test = _split(self.data, name, seed)
        return train[: self.graphs], test[: self.graphs]

    def cell(self, measure: Callable[..., Figures], *arguments: object) -> Figures:
        """One measurement, kept on disk so that an interrupted run loses little."""
        if self.cache is None:
            return measure(self, *arguments)
        parts = (measure.__name__, *arguments, self.trials, self.samples, self.graphs)
        path = self.cache / f"{'_'.join(map(str, parts))}.json"
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(json.dumps(measure(self, *arguments)))
            path.with_suffix(".part").replace(path)
        return json.loads(path.read_text())

    def over_splits(self, measure: Callable[..., Figures], *arguments: object) -> list[Figures]:
        return [self.cell(measure, *arguments, seed) for seed in range(self.splits)]


@cache
def _read(folder: Path, name: str):
    return load(folder / name if (folder / name).is_dir() else folder / f"{name}.zip")


@cache
def _split(folder: Path, name: str, seed: int) -> tuple:
    return _read(folder, name).split(test=0.2, seed=seed)


def synthetic(study: Study, seed: int) -> Figures:
    task = datasets.motifs(train=study.graphs or 1_000, validation=0, seed=seed)
    budget = {"motif": 5, "random": 45}
    options = {"seed": seed, "workers": study.workers}
    model = models.VertexHistogram()
    tuned = tune(task.train, model, regions=task.noise(), budget=budget, **options)
    run = tuned.smoothed.certify(task.test[: study.graphs], samples=100_000, **options)
    return {"certified": run.certified_accuracy(budget)}


def by_hand(study: Study, seed: int) -> Figures:
    train, test = study.split("Mutagenicity", seed)
    noise = Noise([Region("skeleton", pairs.within(label=CARBON_AND_HYDROGEN), delete=1)])
    smoothed = Smoothed(models.WL().fit(train, noise=noise, seed=seed), noise)
    run = smoothed.certify(test, baselines=train, seed=seed, workers=study.workers)
    return _against_baselines(run, {"skeleton": 5})


def proposed(study: Study, seed: int) -> Figures:
    train, test = study.split("NCI1", seed)
    options = {"samples": study.samples, "seed": seed, "workers": study.workers}
    tuned = tune(train, trials=study.trials, **options)
    run = tuned.smoothed.certify(test, baselines=train, **options)
    return _against_baselines(run, tuned.budget) | {"edges": tuned.edge_shares["robust"]}


def _against_baselines(run, budget: dict[str, float]) -> Figures:
    certified = run.certified_accuracy(budget)
    gain = certified - run.baselines["edge_blind"]
    return {"certified": certified, **run.baselines, "gain": gain}


def anywhere(study: Study, name: str, family: str, key: str, seed: int) -> Figures:
    options = {"samples": study.samples, "seed": seed, "workers": study.workers}
    goal = {"budget": {key: max(RADII)}, "goal": "area", "trials": study.trials}
    noise = tune(
        study.split(name, seed)[0][:MOST_TO_TUNE_ON], **goal, **FAMILIES[family], **options
    ).noise
    # The baselines depend on the split alone, so one family fits them.
    return _certified_anywhere(study, name, seed, noise, family == "isotropic")


@cache
def _certified_anywhere(
    study: Study, name: str, seed: int, noise: Noise, baselines: bool
) -> Figures:
    train, test = study.split(name, seed)
    smoothed = Smoothed(models.WL().fit(train, noise=noise, seed=seed), noise)
    options = {"samples": study.samples, "seed": seed, "workers": study.workers}
    run = smoothed.certify(test, baselines=train if baselines else None, **options)
    found = {f"{k}={r}": run.certified_accuracy({k: r}) for k in ("any", "delete") for r in RADII}
    return found | run.baselines | {"erased": all(region.erased for region in noise.regions)}


def _tuned_for(family: str, key: str) -> str:
    """Under isotropic noise a deletion costs what any flip does, so one search serves both."""
    return "any" if family == "isotropic" else key


def spread(cells: list[Figures], figure: str) -> str:
    """The mean and the standard deviation."""
    values = [cell[figure] for cell in cells]
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=min(1, len(values) - 1)):.3f}"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_regions(study: Study) -> None:
    for title, measure in (
        ("Synthetic task, tuned for motif=5,random=45", synthetic),
        ("Mutagenicity, pairs among C and H erased, 5 flips there", by_hand),
        ("NCI1, regions proposed, 5 flips in the region robust", proposed),
    ):
        cells = study.over_splits(measure)
        print(f"{title}\n")
        print_table(list(cells[0]), [[spread(cells, figure) for figure in cells[0]]])


def print_anywhere(study: Study, names: tuple[str, ...]) -> None:
    for key, flips in (("any", "flips"), ("delete", "deletions")):
        rows = []
        for name in names:
            for family in FAMILIES:
                cells = study.over_splits(anywhere, name, family, _tuned_for(family, key))
                erased = f"{sum(cell['erased'] for cell in cells)} of {len(cells)}"
                rows.append([name, family, *(spread(cells, f"{key}={r}") for r in RADII), erased])
            cells = study.over_splits(anywhere, name, "isotropic", "any")
            for baseline in ("edge_blind", "majority"):
                figures = [spread(cells, baseline)] * len(RADII)
                rows.append([name, f"*{baseline.replace('_', '-')}*", *figures, ""])
        print(f"Certified accuracy at 1, 3 and 5 {flips} anywhere\n")
        print_table(["data", "noise", *map(str, RADII), "all pairs erased"], rows)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the TU data sets")
    parser.add_argument("--cache", type=Path, help="a folder that keeps finished measurements")
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--trials", type=int, default=4, help="candidates per search")
    parser.add_argument("--samples", type=int, default=2_000, help="votes per real graph")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--small", action="store_true", help="a quick check on a few graphs")
    given = parser.parse_args(arguments)
    size = (1, 2, 200, 40) if given.small else (given.splits, given.trials, given.samples, None)
    study = Study(given.data, given.cache, *size, given.workers)
    print_regions(study)
    print_anywhere(study, DATA_SETS[:1] if given.small else DATA_SETS)


if __name__ == "__main__":
    main()
