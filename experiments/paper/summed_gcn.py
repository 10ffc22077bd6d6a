"""The MUTAG network as the authors' code has it. The built-in GCN has no dropout."""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCNConv, global_add_pool

from graphcert import Dataset, Noise

# The paper leaves these open. They are the built-in GCN's, so that the two compare.
BATCH_SIZE, PATIENCE, VALIDATION_COPIES = 16, 50, 16


class SummedGCN(torch.nn.Module):
    def __init__(self, atoms: int, classes: int) -> None:
        super().__init__()
        self.conv = GCNConv(atoms, 64)
        self.dropout = torch.nn.Dropout(0.5)
        self.head = torch.nn.Linear(64, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        return self.head(self.dropout(global_add_pool(self.conv(x, edge_index).relu(), batch)))


def fit(graphs: Dataset, atoms: int, noise: Noise, epochs: int, seed: int) -> SummedGCN:
    """Train on fresh noisy copies, and keep the epoch with the least loss on a ninth of them."""
    random, classes = np.random.default_rng(seed), sorted(graphs.classes)
    train, validation = graphs.split(test=1 / 9, seed=seed)
    drawn = _noisy_copies(validation, classes, atoms, noise, random)
    held_out = Batch.from_data_list([d for _ in range(VALIDATION_COPIES) for d in next(drawn)])
    drawn = _noisy_copies(train, classes, atoms, noise, random)

    torch.manual_seed(seed)
    module = SummedGCN(atoms, len(classes))
    optimiser = torch.optim.AdamW(module.parameters(), lr=1e-3, weight_decay=1e-3)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, step_size=50, gamma=0.5)
    best, best_epoch, least = module, 0, math.inf
    for epoch, copies in enumerate(itertools.islice(drawn, epochs)):
        module.train()
        for batch in DataLoader(copies, BATCH_SIZE, shuffle=True):
            optimiser.zero_grad()
            _loss(module, batch).backward()
            optimiser.step()
        schedule.step()
        with torch.no_grad():
            loss = float(_loss(module.eval(), held_out))
        if loss < least:
            best, best_epoch, least = copy.deepcopy(module), epoch, loss
        elif epoch - best_epoch >= PATIENCE:
            break
    return best


def _loss(module: SummedGCN, batch: Batch) -> Tensor:
    return functional.cross_entropy(module(batch.x, batch.edge_index, batch.batch), batch.y)


def _noisy_copies(
    graphs: Dataset, classes: Sequence[int], atoms: int, noise: Noise, random: np.random.Generator
) -> Iterator[Sequence[Data]]:
    """Without end, a noisy copy of each graph."""
    while True:
        by_graph = []
        for graph in graphs:
            # Many at once, since a call of the sampler costs more than a sample.
            copies = noise.sample(graph, 32, seed=int(random.integers(2**32))).pyg()
            x = torch.eye(atoms)[graph.node_labels.tolist()]
            y = torch.tensor([classes.index(graph.y)])
            by_graph.append([Data(x, each.edge_index, y=y) for each in copies])
        yield from zip(*by_graph, strict=True)
