"""Certify a PyTorch Geometric model as it stands: python examples/certify_pyg_model.py"""

import torch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphConv, global_mean_pool
from torch_geometric.transforms import Constant

from graphcert import Noise, Smoothed, datasets


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = GraphConv(1, 16)
        self.head = torch.nn.Linear(16, 2)

    def forward(self, x, edge_index, batch):
        return self.head(global_mean_pool(self.conv(x, edge_index).relu(), batch))


def pyg_data():
    """Stands for your data: lists of PyG `Data`. Each graph holds a cycle or a clique."""
    task = datasets.motifs(train=100, validation=0, test=10)
    return ([Constant()(graph.to_pyg()) for graph in part] for part in (task.train, task.test))


def train_one_epoch(module, optimiser, graphs):
    for batch in DataLoader(graphs, batch_size=25, shuffle=True):
        optimiser.zero_grad()
        scores = module(batch.x, batch.edge_index, batch.batch)
        torch.nn.functional.cross_entropy(scores, batch.y).backward()
        optimiser.step()


def trained_module(train):
    """Stands for your model, trained on clean graphs."""
    torch.manual_seed(0)
    module = Net()
    optimiser = torch.optim.Adam(module.parameters(), lr=0.02)
    for _ in range(20):
        train_one_epoch(module, optimiser, train)
    return module


if __name__ == "__main__":
    train, test = pyg_data()
    module = trained_module(train)

    noise = Noise.uniform(add=0.001, delete=0.1)
    run = Smoothed(module, noise).certify(test, samples=10_000, seed=0)
    print(run)
    print("Certified against one deleted edge:", run.certified_accuracy({"delete": 1}))
