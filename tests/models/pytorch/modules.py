"""Users' modules and graphs, and PyG's own answers for them."""

import numpy as np
import torch
from torch_geometric import nn
from torch_geometric.loader import DataLoader

from graphcert import Graph, Noise
from graphcert._graphs.schema import Schema
from tests.builders import random_graph

NOISE = Noise.uniform(add=0.2, delete=0.3)
DELETING = Noise.uniform(delete=0.3)


def graph(n=9, *, seed=0, columns=3, directed=False, loops=False, edge_features=False, y=0):
    random = np.random.default_rng(seed)
    edges = random_graph(n, seed=seed, directed=directed).edges.tolist()
    edges += [(node, node) for node in range(0, n, 3)] * loops
    return Graph(
        n,
        edges,
        directed=directed,
        y=y,
        node_features=random.normal(size=(n, columns)),
        edge_features=random.normal(size=(len(edges), 2)) if edge_features else None,
    )


class Net(torch.nn.Module):
    """A convolution, a ReLU, pooling and a linear layer; or any `body` made of those parts."""

    def __init__(self, conv=None, pool=nn.global_max_pool, *, outputs=2, body=None, **extra):
        super().__init__()
        self.conv, self.pool, self.body = conv or nn.GCNConv(3, 8), pool, body
        self.head = torch.nn.Linear(8, outputs)
        for name, value in extra.items():
            setattr(self, name, value)

    def forward(self, data):
        return self.body(self, data) if self.body else self.read(self.hidden(data), data)

    def hidden(self, data):
        return self.conv(data.x, data.edge_index).relu()

    def read(self, hidden, data):
        return self.head(self.pool(hidden, data.batch))


def scrambled(module):
    """Biases and running statistics start as zeros and ones, which would hide mistakes."""
    with torch.no_grad():
        for name, tensor in module.state_dict().items():
            if name.endswith(("bias", "running_mean", "running_var")):
                tensor.add_(torch.rand_like(tensor) - 0.5)
    return module


def own_scores(module, samples, call=None, transform=lambda data: data):
    """What PyG's DataLoader gives."""
    module.eval()
    batches = DataLoader([transform(data) for data in samples.pyg()], batch_size=50)
    with torch.no_grad():
        return torch.cat([(call or module)(batch) for batch in batches]).numpy()


def vouched(model, graph):
    """As under batched=True, so that a comparison does not keep it from the tracer."""
    return model.settled(Schema.of([graph]), batched=True)


def scores(model, samples, probes=None, device=None):
    """The scores of the model as it votes, and the path that it took."""
    with model.prepared_to_vote(probes or [samples], device) as running:
        return running(samples), repr(running)


def close(found, expected):
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-4, atol=2e-5)
