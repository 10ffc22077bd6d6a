"""Modules that take an adjacency matrix, as their authors write them."""

import torch
from torch_geometric import nn


class Dense(torch.nn.Module):
    def __init__(self, conv=nn.DenseGCNConv):
        super().__init__()
        self.conv, self.head = conv(3, 8), torch.nn.Linear(8, 2)

    def forward(self, x, adj):
        return self.head(self.conv(x, adj).relu().mean(dim=1))


class MeanOverPadding(Dense):
    def forward(self, x, adj, mask):
        return self.head(self.conv(x, adj, mask).relu().mean(dim=1))


class DiffPool(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.assign, self.embed = nn.DenseSAGEConv(3, 4), nn.DenseSAGEConv(3, 8)
        self.coarse, self.head = nn.DenseSAGEConv(8, 8), torch.nn.Linear(8, 2)

    def forward(self, x, adj, mask=None):
        s, x = self.assign(x, adj, mask), self.embed(x, adj, mask).relu()
        x, adj, link, entropy = nn.dense_diff_pool(x, adj, s, mask)
        return self.head(self.coarse(x, adj).mean(dim=1)).log_softmax(-1), link, entropy


class Kipf(torch.nn.Module):
    """DeepRobust's style: one graph, whose adj is normalised outside."""

    def __init__(self):
        super().__init__()
        self.first, self.head = torch.nn.Linear(3, 8), torch.nn.Linear(8, 2)

    def forward(self, x, adj):
        hidden = torch.spmm(adj, torch.mm(x, self.first.weight.T)).relu()
        return self.head(hidden.mean(0, keepdim=True)).log_softmax(dim=1)
