"""Swapped atoms and added nodes: python -m experiments.node_attacks --data FOLDER

Each figure is a mean over the splits. Every setting that was tried has a row, and none is chosen.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

from experiments.nodes import show
from graphcert import (
    Dataset,
    Graph,
    NodeRegion,
    Noise,
    Partitioned,
    Run,
    Smoothed,
    Verified,
    load,
    models,
)
from graphcert._results.figures import ACCURACY

ADDED = (1, 2, 5)
DROPS, PARTS = (0.7, 0.85, 0.95), (5, 15)
# Carbon, nitrogen, oxygen and sulphur, as each set spells them.
ATOMS = {"BBBP.csv": ["C", "N", "O", "S"], "Mutagenicity.zip": [0, 4, 1, 7]}


def swaps(graphs: Dataset, labels: list[object], trained: bool, seed: int) -> list[float]:
    train, test = graphs.split(test=0.2, seed=seed)
    regions, budget = [NodeRegion("atoms", labels=labels)], {"atoms.label": 1}
    against = {"budget": budget, "regions": regions} if trained else {}
    model = models.WL().fit(train, seed=seed, **against)
    run = Verified(model, regions).certify(test, budget=budget, baselines=train)
    floors = [run.baselines["majority"], ACCURACY.edge_blind(run, budget)]
    return [run.accuracy, run.certified_accuracy(budget), *floors]


def added(run: Run) -> list[float]:
    """Accuracy, certified accuracy, the edge-blind model's, and the majority class."""
    budgets = [{"nodes.add": count} for count in ADDED]
    floors = [ACCURACY.edge_blind(run, budget) or 0 for budget in budgets]
    return [run.accuracy, *map(run.certified_accuracy, budgets), *floors, run.baselines["majority"]]


def on_graphs(graphs: Dataset, drop: float | None, parts: int | None, seed: int) -> list[float]:
    train, test = graphs.split(test=0.2, seed=seed)
    noise = Noise([NodeRegion("nodes", drop=drop or 0)])
    if parts:
        vote = Partitioned(models.WL(), noise, parts=parts, by="nodes").fit(train, seed=seed)
        return added(vote.certify(test, baselines=train))
    smoothed = Smoothed(models.WL().fit(train, noise=noise, seed=seed), noise)
    return added(smoothed.certify(test, samples=10_000, seed=seed, baselines=train))


def on_nodes(graph: Graph, drop: float | None, parts: int | None, seed: int) -> list[float]:
    train, _, test = graph.split_nodes(per_class=20, seed=seed)
    noise = Noise([NodeRegion("nodes", drop=drop or 0)])
    if parts:
        vote = Partitioned(models.SGC(), noise, parts=parts, by="nodes")
        vote.fit_nodes(graph, train, hidden=test, seed=seed)
        return added(vote.certify_nodes(graph, test, baselines=train))
    smoothed = Smoothed(models.SGC().fit_nodes(graph, train, hidden=test, noise=noise), noise)
    return added(smoothed.certify_nodes(graph, test, samples=30_000, seed=seed, baselines=train))


def with_ids(graph: Graph) -> Graph:
    return graph.replace(node_ids=range(graph.num_nodes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", choices=["swaps", "PROTEINS", "Cora-ML"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    data, seeds = arguments.data, range(arguments.splits)
    for name, labels in ATOMS.items() if arguments.only in (None, "swaps") else ():
        for trained in (True, False):
            title = f"{name}, {'for one swap' if trained else 'as usual'}"
            show(title, partial(swaps, load(data / name), labels, trained), seeds)
    sets = {
        "PROTEINS": partial(on_graphs, Dataset(map(with_ids, load(data / "PROTEINS.zip")))),
        "Cora-ML": partial(on_nodes, with_ids(load(data / "cora_ml.npz", directed=False)[0])),
    }
    for name in [each for each in sets if arguments.only in (None, each)]:
        for drop in DROPS:
            show(f"{name}, drop={drop}", partial(sets[name], drop, None), seeds)
        for parts in PARTS:
            show(f"{name}, {parts} parts", partial(sets[name], None, parts), seeds)


if __name__ == "__main__":
    main()
