"""The networks that people deploy on molecules: 3 layers of 64, with embedded atoms and bonds."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import Embedding, Linear, Module, ModuleList, ReLU, Sequential
from torch_geometric import nn

UNITS, LAYERS, ELEMENTS, BOND_TYPES = 64, 3, 119, 5


class Gated(nn.MessagePassing):
    """A layer of a user's own, with a gate on each bond and the largest message."""

    def __init__(self) -> None:
        super().__init__(aggr="max")
        self.gate, self.value = Linear(3 * UNITS, UNITS), Linear(UNITS, UNITS)
        self.own = Linear(UNITS, UNITS)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        return self.own(x) + self.propagate(edge_index, x=x, value=self.value(x), bond=edge_attr)

    def message(self, x_i: Tensor, x_j: Tensor, value_j: Tensor, bond: Tensor) -> Tensor:
        return self.gate(torch.cat([x_i, x_j, bond], dim=1)).sigmoid() * value_j


class Stack(Module):
    def __init__(self, layer: Callable[[], Module]) -> None:
        super().__init__()
        self.atoms, self.bonds = Embedding(ELEMENTS, UNITS), Embedding(BOND_TYPES, UNITS)
        self.layers = ModuleList(layer() for _ in range(LAYERS))
        self.norms = ModuleList(nn.BatchNorm(UNITS) for _ in range(LAYERS))
        self.head = Sequential(Linear(UNITS, UNITS), ReLU(), Linear(UNITS, 2))

    def scores(self, x: Tensor, batch: Tensor, *edges: Tensor) -> Tensor:
        x = self.atoms(x[:, 0])
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = norm(layer(x, *edges)).relu()
        return self.head(nn.global_mean_pool(x, batch))


class WithBonds(Stack):
    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor) -> Tensor:
        return self.scores(x, batch, edge_index, self.bonds(edge_attr[:, 0]))


class WithoutBonds(Stack):
    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        return self.scores(x, batch, edge_index)


class Attentive(Module):
    def __init__(self) -> None:
        super().__init__()
        self.atoms, self.bonds = Embedding(ELEMENTS, UNITS), Embedding(BOND_TYPES, UNITS)
        self.net = nn.AttentiveFP(UNITS, UNITS, 2, UNITS, LAYERS, num_timesteps=2)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor, batch: Tensor) -> Tensor:
        return self.net(self.atoms(x[:, 0]), edge_index, self.bonds(edge_attr[:, 0]), batch)


def _mlp() -> Module:
    return Sequential(Linear(UNITS, UNITS), ReLU(), Linear(UNITS, UNITS))


def _pna() -> Module:
    kinds = ["mean", "min", "max", "std"], ["identity", "amplification", "attenuation"]
    degrees = torch.tensor([0, 23, 43, 31, 3])
    return nn.PNAConv(UNITS, UNITS, *kinds, degrees, edge_dim=UNITS, towers=4, divide_input=True)


NETWORKS: dict[str, Callable[[], Module]] = {
    "GINE": lambda: WithBonds(lambda: nn.GINEConv(_mlp())),
    "GATv2": lambda: WithBonds(lambda: nn.GATv2Conv(UNITS, UNITS // 4, 4, edge_dim=UNITS)),
    "A gated layer with max": lambda: WithBonds(Gated),
    "AttentiveFP": Attentive,
    "PNA": lambda: WithBonds(_pna),
    "GIN": lambda: WithoutBonds(lambda: nn.GINConv(_mlp())),
    "GAT": lambda: WithoutBonds(lambda: nn.GATConv(UNITS, UNITS // 4, 4)),
}
