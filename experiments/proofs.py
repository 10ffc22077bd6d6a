"""`defend` beside smoothing and partitions: python -m experiments.proofs --data FOLDER

Each figure is a mean over stratified splits with 20% held out. `defend` sees the other 80% alone.
"""

import argparse
import json
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import mean
from typing import Any

from graphcert import Dataset, Noise, Partitioned, Smoothed, defend, load, models
from graphcert.models._floor.baselines import baselines_by_figure

BUDGETS = {
    "NCI1": (1,),
    "Mutagenicity": (1,),
    "IMDB-BINARY": (1, 3),
    "REDDIT-BINARY": (1, 10),
    "PROTEINS": (1,),
    "MUTAG": (1,),
    "ENZYMES": (1,),
}
# The share of samples in which every flipped edge is deleted, as in the noise that defend tries.
UNSEEN = 0.7
VOTES = 10_000

Figures = dict[str, Any]


def floor(train: Dataset, test: Dataset, budget: int, seed: int) -> Figures:
    chosen = models.EdgeBlind().fit(train, seed=seed).predict(test)
    return {
        "floor": baselines_by_figure(train, test)["accuracy"]["edge_blind"],
        "EdgeBlind": mean(label == graph.y for label, graph in zip(chosen, test, strict=True)),
    }


def defended(train: Dataset, test: Dataset, budget: int, seed: int) -> Figures:
    defence = defend(train, budget=budget, seed=seed)
    run = defence.certify(test, baselines=None)
    name, method = defence.candidates.query("chosen")[["name", "method"]].iloc[0]
    kind = name.partition("(")[0] if method == "verification" else method
    return {"clean": run.accuracy, "certified": run.certified_accuracy(budget), "chose": kind}


def smoothed(train: Dataset, test: Dataset, budget: int, seed: int) -> Figures:
    noise = Noise.uniform(delete=round(UNSEEN ** (1 / budget), 6))
    classifier = Smoothed(models.WL().fit(train, noise=noise, seed=seed), noise)
    run = classifier.certify(test, samples=VOTES, until=budget, seed=seed)
    return {"smoothing": run.certified_accuracy(budget)}


def partitioned(train: Dataset, test: Dataset, budget: int, seed: int) -> Figures:
    run = Partitioned(models.WL()).fit(train, seed=seed).certify(test)
    return {"partition": [run.certified_accuracy(flips) for flips in range(11)]}


def kept(path: Path | None, measure: Callable[..., Figures], *arguments: Any) -> Figures:
    """One measurement, kept on disk so that an interrupted run loses little."""
    if path is None:
        return measure(*arguments)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(measure(*arguments)))
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())


def on_splits(graphs: Dataset, budget: int, splits: int, cache: Path | None) -> list[Figures]:
    found = []
    for seed in range(splits):
        figures: Figures = {}
        for measure in (floor, defended, smoothed, partitioned):
            flips = budget if measure in (defended, smoothed) else 0
            path = cache and cache / f"{graphs.name}_{measure.__name__}_{flips}_{seed}.json"
            figures |= kept(path, measure, *graphs.split(test=0.2, seed=seed), flips, seed)
        found.append(figures)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BUDGETS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="A folder that keeps each measurement.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    columns = ("floor", "EdgeBlind", "certified", "clean", "smoothing")
    print(f"| data | flips | {' | '.join(columns)} | chose | partition at 0, k, 5, 10 |")
    for name in arguments.names:
        graphs = load(next(arguments.data.glob(f"{name}*")))
        for budget in BUDGETS[name]:
            found = on_splits(graphs, budget, arguments.splits, arguments.cache)
            cells = [f"{mean(each[column] for each in found):.3f}" for column in columns]
            chose = Counter(each["chose"] for each in found).most_common()
            votes = [mean(each["partition"][k] for each in found) for k in (0, budget, 5, 10)]
            cells.append(", ".join(f"{kind} {count}" for kind, count in chose))
            cells.append(", ".join(f"{share:.3f}" for share in votes))
            print(f"| {name} | {budget} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
