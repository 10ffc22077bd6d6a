"""What fine-tuning under noise gains: python -m experiments.fine_tuning --data FOLDER

A GIN of PyG's layers is trained on clean graphs by a plain loop, and then fine-tuned. Each figure
is a mean over stratified splits with 20% held out. Nothing is chosen on either part.
"""

import argparse
import time
import warnings
from pathlib import Path
from statistics import mean

import torch
from torch_geometric import nn
from torch_geometric.loader import DataLoader

from experiments.proofs import Figures, kept
from graphcert import Dataset, Noise, Smoothed, Verified, load, models
from graphcert.models._floor.baselines import baselines_by_figure

# The noise that `defend` tries first against one flip.
NOISE = Noise.uniform(delete=0.7)
BUDGETS = ({"any": 1}, {"delete": 3})
HIDDEN, LAYERS = 64, 3
# NCI1's node labels.
ATOMS = range(1, 38)


class GIN(torch.nn.Module):
    def __init__(self, columns: int, classes: int) -> None:
        super().__init__()
        self.convs = torch.nn.ModuleList(
            nn.GINConv(nn.MLP([width, HIDDEN, HIDDEN], plain_last=False))
            for width in [columns, *[HIDDEN] * (LAYERS - 1)]
        )
        self.head = nn.MLP([HIDDEN, HIDDEN, classes])

    def forward(
        self, x: torch.Tensor, edge_index: torch.Tensor, batch: torch.Tensor
    ) -> torch.Tensor:
        for conv in self.convs:
            x = conv(x, edge_index)
        scores: torch.Tensor = self.head(nn.global_add_pool(x, batch))
        return scores


def trained_on_clean_graphs(train: Dataset, epochs: int, seed: int) -> models.PyG:
    data = [graph.to_pyg() for graph in train]
    for each in data:
        each.x = torch.eye(len(ATOMS))[each.label - ATOMS.start]
    torch.manual_seed(seed)
    module = GIN(len(ATOMS), len(train.classes))
    optimiser = torch.optim.Adam(module.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, max(1, epochs // 5), 0.5)
    for _ in range(epochs):
        for batch in DataLoader(data, batch_size=64, shuffle=True, drop_last=True):
            optimiser.zero_grad()
            scores = module(batch.x, batch.edge_index, batch.batch)
            torch.nn.functional.cross_entropy(scores, batch.y).backward()
            optimiser.step()
        schedule.step()
    return models.PyG(module, node_labels=ATOMS)


def measure(train: Dataset, test: Dataset, epochs: int, samples: int, seed: int) -> Figures:
    def smoothed(model: models.PyG) -> list[float]:
        run = Smoothed(model, NOISE).certify(test, samples=samples, seed=seed, workers=1)
        return [run.accuracy, *map(run.certified_accuracy, BUDGETS)]

    clean = trained_on_clean_graphs(train, epochs, seed)
    started = time.process_time()
    tuned = models.fine_tune(clean, train, NOISE, epochs=epochs, seed=seed)
    seconds = time.process_time() - started
    verified = Verified(clean).certify(test, budget=1, workers=1)
    return {
        "trained on clean graphs, verified": [verified.accuracy, verified.certified_accuracy(1)],
        "trained on clean graphs, smoothed": smoothed(clean),
        "fine-tuned, smoothed": smoothed(tuned),
        "the floor": [baselines_by_figure(train, test)["accuracy"]["edge_blind"]]
        * (1 + len(BUDGETS)),
        "CPU seconds of fine-tuning": [seconds],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--cache", type=Path, help="A folder that keeps each split's figures.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    graphs, sizes = load(arguments.data / "NCI1.zip"), (arguments.epochs, arguments.samples)
    found = []
    for seed in range(arguments.splits):
        path = arguments.cache and arguments.cache / f"NCI1_{sizes[0]}_{sizes[1]}_{seed}.json"
        found.append(kept(path, measure, *graphs.split(test=0.2, seed=seed), *sizes, seed))
    print("| GIN | accuracy | certified at 1 flip | at 3 deletions |")
    for row in found[0]:
        columns = zip(*(each[row] for each in found), strict=True)
        cells = (f"{mean(c):.3f} ({min(c):.3f} to {max(c):.3f})" for c in columns)
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
