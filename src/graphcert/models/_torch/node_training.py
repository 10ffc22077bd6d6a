"""Trains a GCN on the nodes of one graph, with a fresh noisy copy for every step."""

import math
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcert._graphs.edges import as_arcs
from graphcert._graphs.sparse import Features
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.head import Layers
from graphcert.models._nodes.lessons import Lessons
from graphcert.models._torch import objectives, training
from graphcert.models._torch.batches import Graphs

if TYPE_CHECKING:
    from graphcert.models._torch.networks import Network

_MOST_STEPS, _VALIDATION_COPIES = 16, 4
_DROPOUT = 0.5

Copy = tuple[Features, Graphs]


def train(network: "Network", lessons: Lessons, encoding: NodeEncoding) -> Layers:
    """The layers of the epoch with the least validation loss."""
    random = np.random.default_rng(lessons.seed)
    members = lessons.within(network.layers + 2)
    rows, y = np.searchsorted(members, lessons.nodes), torch.from_numpy(lessons.targets)
    taught, held = objectives.split(lessons.targets, network.validation, random)
    copies, each = _copies(lessons, members, encoding), 1
    if lessons.varies:
        each = training.copies_for(lessons.noise, network.consistency)
    held_out = list(islice(copies, _VALIDATION_COPIES if lessons.varies else 1))
    widths = [encoding.width, *[network.hidden] * network.layers, len(lessons.classes)]
    layers = [training.Layer(a, b, False, random) for a, b in pairwise(widths)]
    parameters = [parameter for layer in layers for parameter in layer.parameters]
    update = training.optimiser(parameters, network.weight_decay)

    def scores(copy: Copy, nodes: Any, dropout: float = 0) -> Tensor:
        features, graph = copy
        times: Any = _Times.apply
        x: Tensor = times(layers[0].weight, features)
        for number, layer in enumerate(layers):
            if number:
                kept = torch.from_numpy(random.random(x.shape, np.float32) >= dropout)
                x = functional.linear(x.relu() * kept / (1 - dropout), layer.weight)
            x = graph.aggregate(x, "gcn", 0) + layer.bias
        return x[rows[nodes]]

    def epoch(rate: float) -> tuple[training.Weights, float | None]:
        for _ in range(min(_MOST_STEPS, math.ceil(len(taught) / network.batch_size))):
            logs = torch.cat([scores(next(copies), taught, _DROPOUT) for _ in range(each)])
            loss = objectives.loss(
                logs.log_softmax(1), y[taught].repeat(each), each, network.consistency
            )
            update(torch.autograd.grad(loss, parameters), rate)
        with torch.no_grad():
            losses = (functional.cross_entropy(scores(copy, held), y[held]) for copy in held_out)
            return [layer.folded() for layer in layers], float(sum(losses)) if len(held) else None

    return [(w.numpy().T, b.numpy()) for w, b in training.best_epoch(network, epoch)]


def _copies(lessons: Lessons, members: Any, encoding: NodeEncoding) -> Iterator[Copy]:
    clean, count = encoding(lessons.data(members)), len(members)
    for nodes, edges in lessons.copies(members):
        index = np.ascontiguousarray(as_arcs(edges, count, lessons.graph.directed)[0].T)
        copy = clean if nodes is None else encoding(nodes), Graphs(index, np.array([count]))
        yield copy
        while not lessons.varies:
            yield copy


class _Times(torch.autograd.Function):
    """`features @ weight.T`, for features that may be a SciPy matrix."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, features: Features) -> Tensor:
        ctx.features = features
        return torch.from_numpy(features @ weight.detach().numpy().T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(ctx.features.T @ gradient.numpy()).T, None
