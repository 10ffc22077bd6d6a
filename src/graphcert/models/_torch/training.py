"""Trains a built-in network on fresh noisy copies: of graphs in every epoch, or of a graph's
nodes in every step. Fine-tuning shares the copies and the optimiser."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adamw import adamw

from graphcert._errors import GraphCertError
from graphcert._estimates import Pace
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.edges import both_ways
from graphcert._graphs.nodes import Features
from graphcert._noise.dropped_nodes import DroppedNodes, Joined
from graphcert._noise.noise import Noise, is_certain
from graphcert._noise.samples import Samples
from graphcert._progress import progress_bar
from graphcert._types import Array
from graphcert.models._nodes.encoding import NodeEncoding
from graphcert.models._nodes.head import Layers
from graphcert.models._nodes.training_data import TrainingNodes
from graphcert.models._torch import objectives
from graphcert.models._torch.batches import Graphs
from graphcert.models._torch.encoding import Encoding
from graphcert.models._torch.objectives import Objective
from graphcert.models._torch.program import Program

if TYPE_CHECKING:
    from graphcert.models._torch.networks import Network

# Voting keys its streams by three numbers. These keys have four, so the two never meet.
_STREAM = (0, 1)
# One call of a sampler draws the copies for this many epochs.
_EPOCHS_PER_DRAW = 16
# A small validation set is drawn several times, so that its loss is steady.
_VALIDATION_ROWS = 512
_EPSILON = 1e-5

# A weight and a bias for each linear layer.
Weights = list[tuple[Tensor, Tensor]]
Batch = tuple[Tensor, Graphs, Array]


def train_on_graphs(
    network: "Network", graphs: Dataset, objective: Objective, noise: Noise | None, seed: int
) -> Weights:
    """The weights of the epoch with the least validation loss."""
    random = np.random.default_rng(seed)
    training, validation = objective.split(network.validation, random)
    epochs = _noisy_graphs(network._encoding, graphs, noise, seed)
    copies = copies_for(noise, network.consistency)

    def batches(rows: Array, size: int, copies: int = 1) -> Iterator[Batch]:
        """One pass over the rows. A batch holds each copy of its graphs in turn."""
        drawn = [next(epochs) for _ in range(copies)]
        for part in np.array_split(rows, -(-len(rows) // size)):
            features, edges = zip(*(copy[i] for copy in drawn for i in part), strict=True)
            x, joined = _join(features, edges, graphs.directed)
            yield x, joined, np.tile(part, copies)

    draws = min(_EPOCHS_PER_DRAW, -(-_VALIDATION_ROWS // len(validation))) if len(validation) else 0
    held_out = [b for _ in range(draws) for b in batches(validation, 256)]
    layers = [Layer(*shape, random) for shape in network._shapes(objective.outputs)]
    program = network._program([(a.weight, a.bias) for a in layers], [a.norm for a in layers])
    parameters = [parameter for layer in layers for parameter in layer.parameters]
    update = optimiser(parameters, network.weight_decay)

    def epoch(rate: float) -> tuple[Weights, float | None]:
        for x, joined, rows in batches(random.permutation(training), network.batch_size, copies):
            loss = objective.loss(program.run(x, joined), rows, copies, network.consistency)
            update(torch.autograd.grad(loss, parameters), rate)
        with torch.no_grad():
            weights = [layer.folded() for layer in layers]
            if not held_out:
                return weights, None
            return weights, _held_out_loss(network._program(weights), held_out, objective)

    return best_epoch(network, epoch)


def checked_rates(learning_rate: float, consistency: float) -> tuple[float, float]:
    if not (isinstance(learning_rate, numbers.Real) and 0 < learning_rate < math.inf):
        raise GraphCertError(f"learning_rate must be a number above 0; got {learning_rate!r}.")
    if not (isinstance(consistency, numbers.Real) and 0 <= consistency < math.inf):
        raise GraphCertError(f"consistency must be a number, 0 or more; got {consistency!r}.")
    return float(learning_rate), float(consistency)


def best_epoch(
    network: "Network", epoch: Callable[[float], tuple[Weights, float | None]]
) -> Weights:
    """`epoch` trains at a rate, and gives the weights with their validation loss, if any."""
    best, least, waited = None, math.inf, 0
    pace = Pace("lower epochs= (in graphcert train, --set epochs=)", ends_early=True)
    with progress_bar("Training", network.epochs, None, pace) as advance:
        for number in range(network.epochs):
            weights, score = epoch(network.learning_rate / 2 ** (number // network.halve_every))
            advance(1)
            if score is None or score < least:
                best, least, waited = weights, least if score is None else score, 0
            elif (waited := waited + 1) >= network.patience:
                break
    if best is None or not all(weight.isfinite().all() for weight, _ in best):
        raise GraphCertError("Training diverged: the loss is not finite. Lower learning_rate.")
    return best


class Layer:
    """A linear layer, perhaps with a batch normalisation that is folded into it afterwards."""

    def __init__(
        self, inputs: int, outputs: int, normalised: bool, random: np.random.Generator
    ) -> None:
        bound = math.sqrt(6 / (inputs + outputs))
        initial = random.uniform(-bound, bound, (outputs, inputs)).astype(np.float32)
        self.weight, self._batches = torch.from_numpy(initial), 0
        # In the type of the weight, whatever PyTorch's default is.
        self.bias, self._shift, self._mean = (self.weight.new_zeros(outputs) for _ in range(3))
        self._gain, self._variance = (self.weight.new_ones(outputs) for _ in range(2))
        self.norm = self._normalise if normalised else None
        learnt = [self._gain, self._shift] if normalised else [self.bias]
        self.parameters = [p.requires_grad_() for p in (self.weight, *learnt)]

    def _normalise(self, x: Tensor) -> Tensor:
        self._batches += 1
        state = (self._mean, self._variance, self._gain, self._shift)
        return functional.batch_norm(x, *state, len(x) > 1, max(0.1, 1 / self._batches), _EPSILON)

    def folded(self) -> tuple[Tensor, Tensor]:
        if self.norm is None:
            return self.weight.clone(), self.bias.clone()
        scale = self._gain / (self._variance + _EPSILON).sqrt()
        return self.weight * scale[:, None], self._shift - self._mean * scale


def optimiser(parameters: list[Tensor], decay: float) -> Callable[[Sequence[Tensor], float], None]:
    """AdamW as a function. Its class would import PyTorch's compiler, which takes seconds."""
    means, squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    steps = [torch.zeros((), dtype=torch.float32) for _ in parameters]

    @torch.no_grad()
    def update(gradients: Sequence[Tensor], rate: float) -> None:
        adamw(
            parameters,
            [gradient.contiguous() for gradient in gradients],
            means,
            squares,
            [],
            steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=decay,
            eps=1e-8,
            maximize=False,
        )

    return update


def copies_for(noise: Noise | None, consistency: float) -> int:
    """How many noisy copies of a graph a step takes."""
    return 2 if consistency and noise is not None and not is_certain(noise) else 1


def _held_out_loss(program: Program, batches: Sequence[Batch], objective: Objective) -> float:
    return sum(objective.total(program.run(x, graphs), rows) for x, graphs, rows in batches)


def noisy_blocks(graphs: Dataset, noise: Noise, seed: int) -> Iterator[Iterator[Samples]]:
    """Without end, a block of fresh samples of each graph."""
    samplers = [noise._sampler(graph, _EPOCHS_PER_DRAW) for graph in graphs]

    def blocks(turn: int) -> Iterator[Samples]:
        for index, sampler in enumerate(samplers):
            stream = np.random.SeedSequence(seed, spawn_key=(*_STREAM, turn, index))
            yield sampler.draw(_EPOCHS_PER_DRAW, stream)

    return map(blocks, itertools.count())


def _noisy_graphs(
    encoding: Encoding, graphs: Dataset, noise: Noise | None, seed: int
) -> Iterator[list[tuple[Array, Array]]]:
    """Without end, the features and an edge list for each graph."""
    clean = [(encoding(graph.nodes), graph.edges) for graph in graphs]
    if noise is None:
        yield from itertools.repeat(clean)
        return
    for blocks in noisy_blocks(graphs, noise, seed):
        if noise._drops:
            each = (_taken_apart(encoding, cast(DroppedNodes, s).joined()) for s in blocks)
            yield from map(list, zip(*each, strict=True))
            continue
        drawn = [
            (encoding.of_each(s), s.edges.astype(np.int32), s.offsets.tolist()) for s in blocks
        ]
        for i in range(_EPOCHS_PER_DRAW):
            yield [
                (x if own is None else own[i], edges[offsets[i] : offsets[i + 1]])
                for (x, _), (own, edges, offsets) in zip(clean, drawn, strict=True)
            ]


def _taken_apart(encoding: Encoding, joined: Joined) -> list[tuple[Array, Array]]:
    x, ends = encoding.of_joined(joined), joined.sizes.cumsum().tolist()
    nodes, rows = pairwise([0, *ends]), pairwise(joined.masked.offsets.tolist())
    return [(x[a:b], joined.edges[c:d] - a) for (a, b), (c, d) in zip(nodes, rows, strict=True)]


def _join(
    features: Sequence[Array], edges: Sequence[Array], directed: bool
) -> tuple[Tensor, Graphs]:
    sizes = np.array([len(x) for x in features])
    first = np.repeat(np.cumsum(sizes) - sizes, [len(each) for each in edges])
    index = np.concatenate(edges).T + first
    if not directed:
        index = np.concatenate([index, index[::-1, index[0] != index[1]]], axis=1)
    return torch.from_numpy(np.concatenate(features)), Graphs(np.ascontiguousarray(index), sizes)


_MOST_STEPS, _VALIDATION_COPIES = 16, 4
_DROPOUT = 0.5
# Where the training nodes' classes are the data, a step hides and asks for some of them.
_ONE_ASKED_IN = 4

Copy = tuple[Features, Graphs]


def train_on_nodes(network: "Network", train: TrainingNodes, encoding: NodeEncoding) -> Layers:
    """The layers of the epoch with the least validation loss."""
    random = np.random.default_rng(train.seed)
    members = train.within(network.layers + 2)
    rows, y = np.searchsorted(members, train.nodes), torch.from_numpy(train.targets)
    taught, held = objectives.split(train.targets, network.validation, random)
    copies, each = _node_copies(train, members, encoding), 1
    if train.varies:
        each = copies_for(train.noise, network.consistency)
    held_out = list(islice(copies, _VALIDATION_COPIES if train.varies else 1))
    widths = [encoding.width, *[network.hidden] * network.layers, len(train.classes)]
    layers = [Layer(a, b, False, random) for a, b in pairwise(widths)]
    # Known nodes are rarer once the hidden ones are back, and a bias would drown them.
    knows = encoding.known is not None
    parameters = [each for layer in layers for each in layer.parameters[: 1 if knows else None]]
    update = optimiser(parameters, network.weight_decay)

    def scores(copy: Copy, nodes: Any, dropout: float = 0) -> Tensor:
        features, graph = copy
        if knows:  # No node is told its own class, nor that of one that is held out.
            features = features.copy()
            features[rows[np.append(nodes, held)]] = 0
        times: Any = _Times.apply
        x: Tensor = times(layers[0].weight, features)
        for number, layer in enumerate(layers):
            if number:
                kept = torch.from_numpy(random.random(x.shape, np.float32) >= dropout)
                x = functional.linear(x.relu() * kept / (1 - dropout), layer.weight)
            x = graph.aggregate(x, "gcn", 0) + layer.bias
        return x[rows[nodes]]

    def epoch(rate: float) -> tuple[Weights, float | None]:
        for _ in range(min(_MOST_STEPS, math.ceil(len(taught) / network.batch_size))):
            asked = random.permutation(taught)[::_ONE_ASKED_IN] if knows else taught
            logs = torch.cat([scores(next(copies), asked, _DROPOUT) for _ in range(each)])
            loss = objectives.loss(
                logs.log_softmax(1), y[asked].repeat(each), each, network.consistency
            )
            update(torch.autograd.grad(loss, parameters), rate)
        with torch.no_grad():
            losses = (functional.cross_entropy(scores(copy, held), y[held]) for copy in held_out)
            return [layer.folded() for layer in layers], float(sum(losses)) if len(held) else None

    return [(w.numpy().T, b.numpy()) for w, b in best_epoch(network, epoch)]


def _node_copies(train: TrainingNodes, members: Any, encoding: NodeEncoding) -> Iterator[Copy]:
    clean, count = encoding(train.data(members)), len(members)
    for nodes, edges in train.copies(members):
        index = np.ascontiguousarray(both_ways(edges, count)[0].T)
        copy = clean if nodes is None else encoding(nodes), Graphs(index, np.array([count]))
        yield copy
        while not train.varies:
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
