"""Pooled GINs on Mutagenicity under deletions: tables against trying every variant in batches."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Linear, Module, ModuleList, ReLU, Sequential, functional
from torch_geometric import nn
from torch_geometric.data import Batch, Data

from benchmarks.measure import Row, in_turns, speed_row
from graphcert import Dataset, Graph, Run, Verified, load
from graphcert._methods.verification.tables.by_tables import ByTables

UNITS, ELEMENTS = 32, 14
_EPOCHS, _BATCH = 25, 64
# At five deletions, batches take minutes for all the test molecules.
_AT_FIVE = 100


class GIN(Module):
    def __init__(self, *hidden: Module) -> None:
        super().__init__()
        self.layers = ModuleList(
            nn.GINConv(
                Sequential(Linear(width, UNITS), BatchNorm1d(UNITS), ReLU(), Linear(UNITS, UNITS))
            )
            for width in (ELEMENTS, UNITS, UNITS)
        )
        self.head = Sequential(*hidden, Linear(UNITS, 2))

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, edge_index).relu()
        return self.head(nn.global_add_pool(x, batch))


def _as_data(graph: Graph) -> Data:
    edges, atoms = (torch.tensor(each).long() for each in (graph.edges.T, graph.node_labels))
    arcs = torch.cat([edges, edges.flip(0)], dim=1)
    return Data(torch.eye(ELEMENTS)[atoms], arcs, y=torch.tensor([int(graph.y)]))


def trained(graphs: Dataset, *, hidden_head: bool) -> Module:
    torch.manual_seed(0)
    module = GIN(Linear(UNITS, UNITS), ReLU()) if hidden_head else GIN()
    data, optimiser = list(map(_as_data, graphs)), torch.optim.Adam(module.parameters(), 3e-3)
    batches = [Batch.from_data_list(data[at : at + _BATCH]) for at in range(0, len(data), _BATCH)]
    for _ in range(_EPOCHS):
        for batch in (batches[at] for at in torch.randperm(len(batches))):
            optimiser.zero_grad()
            scores = module(batch.x, batch.edge_index, batch.batch)
            functional.cross_entropy(scores, batch.y).backward()
            optimiser.step()
    return module.eval()


def _certify(verified: Verified, graphs: Dataset, deletions: int) -> Run:
    return verified.certify(graphs, budget={"delete": deletions}, workers=1)


def _in_batches(verified: Verified, graphs: Dataset, deletions: int) -> Run:
    with patch.object(ByTables, "suits", return_value=False):
        return _certify(verified, graphs, deletions)


def rows(data: Path) -> Iterator[Row]:
    train, test = load(data / "Mutagenicity.zip").split()
    for head, speed, decided in (("linear", ">= 4", ">= 98%"), ("hidden", ">= 1", "")):
        verified = Verified(trained(train, hidden_head=head == "hidden"))
        name, ways = f"Tables / batches, GIN with a {head} head", (_certify, _in_batches)
        ours, theirs = in_turns(*(partial(way, verified, test, 3) for way in ways), turns=2)
        yield speed_row(f"{name}, 3 deletions", len(test) / ours, len(test) / theirs, speed)
        ours, theirs = (
            fmean(each.check({"delete": 5}).verdict != "open" for each in run)
            for run in (way(verified, test[:_AT_FIVE], 5) for way in ways)
        )
        yield Row(f"{name}, decided at 5", f"{ours:.1%}", f"{theirs:.1%}", ours / theirs, decided)
