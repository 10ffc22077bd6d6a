"""The built-in graph neural networks."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from graphcert._errors import GraphCertError, choices, probability, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._types import Array
from graphcert.models._builtin import BuiltIn, LearnsNodes
from graphcert.models._learning import gaps
from graphcert.models._learning.targets import TrainingTargets
from graphcert.models._model import Batching, Model
from graphcert.models._nodes.head import Convolutions, NodeHead
from graphcert.models._nodes.training_data import TrainingNodes
from graphcert.models._saving import is_built_in
from graphcert.models._torch.batches import Pooling
from graphcert.models._torch.encoding import Encoding
from graphcert.models._torch.objectives import ClassLoss, ColumnLoss, Objective
from graphcert.models._torch.program import Program, Runner
from graphcert.models._torch.runtime import checked_device, full_precision, one_thread_each
from graphcert.models._torch.sharing.runner import fastest_runner
from graphcert.models._torch.steps import Convolve, Readout, Rows, Value, concatenate, linear
from graphcert.models._torch.training import Weights, checked_rates, train_on_graphs, train_on_nodes
from graphcert.models._vocabulary import NodeData, label_key

# For each linear layer, what follows it in training alone.
Norms = Sequence[Callable[[Tensor], Tensor] | None]


@dataclass(kw_only=True, eq=False, repr=False)
class Network(BuiltIn):
    """A subclass gives the shapes of its linear layers, and the program that joins them."""

    hidden: int = 64
    layers: int = 1
    pooling: Pooling = "max"
    epochs: int = 500
    batch_size: int = 16
    learning_rate: float = 1e-3
    halve_every: int = 50
    weight_decay: float = 1e-3
    consistency: float = 0.0
    validation: float = 0.1
    patience: int = 50
    task: str = "class"
    _encoding: Encoding = field(init=False)
    _weights: Weights = field(init=False)
    _runner: Runner = field(init=False)

    def __post_init__(self) -> None:
        self._set_task(self.task)
        if (pooling := self.pooling) not in (known := get_args(Pooling)):
            raise GraphCertError(f"There is no pooling {pooling!r}. {choices(pooling, known)}")
        self.learning_rate, self.consistency = checked_rates(self.learning_rate, self.consistency)
        for name in ("hidden", "layers", "epochs", "batch_size", "halve_every", "patience"):
            setattr(self, name, whole_number(getattr(self, name), name, 1))
        for name in ("weight_decay", "validation"):
            setattr(self, name, probability(getattr(self, name), name))

    @abstractmethod
    def _shapes(self, classes: int) -> list[tuple[int, int, bool]]:
        """Each linear layer's inputs and outputs, and whether training normalises it."""

    @abstractmethod
    def _program(self, weights: Weights, norms: Norms = ()) -> Program: ...

    def _fit(
        self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int, balanced: bool
    ) -> None:
        self._train(graphs, ClassLoss(targets, balanced), noise, seed)

    def _fit_columns(
        self, graphs: Dataset, targets: TrainingTargets, noise: Noise | None, seed: int
    ) -> None:
        self._train(graphs, ColumnLoss(targets), noise, seed)

    def _train(self, graphs: Dataset, objective: Objective, noise: Noise | None, seed: int) -> None:
        # A failure must not leave a trained model with another data set's encoding.
        draft = copy.copy(self)
        draft._encoding = Encoding.of(graphs)
        with one_thread_each(), torch.inference_mode(False), torch.enable_grad():
            self._keep(draft._encoding, train_on_graphs(draft, graphs, objective, noise, seed))

    def _keep(self, encoding: Encoding, weights: Weights) -> None:
        self._encoding, self._weights = encoding, weights
        self._runner = Runner(self._program(weights))

    def _state(self) -> dict[str, Array]:
        state = gaps.stored(self._encoding)
        for i, (weight, bias) in enumerate(self._weights):
            state[f"weight.{i}"], state[f"bias.{i}"] = weight.numpy(), bias.numpy()
        return state

    def _restore(self, state: dict[str, Array]) -> None:
        self._check_layers(state)
        self._encoding = gaps.from_stored(Encoding, state).checked()
        weights = []
        for i, (inputs, outputs, _) in enumerate(self._shapes(self._outputs())):
            weight, bias = (state[f"{part}.{i}"].astype(np.float32) for part in ("weight", "bias"))
            if weight.shape != (outputs, inputs) or bias.shape != (outputs,):
                raise ValueError(f"layer {i} does not have the shape that its settings give")
            weights.append((torch.from_numpy(weight), torch.from_numpy(bias)))
        self._keep(self._encoding, weights)

    def _check_layers(self, state: dict[str, Array]) -> None:
        """Before a list of so many is made."""
        if self.layers > len(state):
            raise ValueError(f"it lacks the weights of its {self.layers:,} layers")

    def _scores(self, samples: Samples) -> Array:
        x, own = self._encoding(samples._fixed_nodes), self._encoding.of_each(samples)
        return self._runner.scores(x, samples) if own is None else self._runner.each(own, samples)

    def _joined_scores(self, joined: Joined) -> Array:
        return self._runner.joined(self._encoding.of_joined(joined), joined)

    def batching(self) -> Batching:
        return "rounded" if is_built_in(self) else "unknown"

    def _node_data(self) -> NodeData:
        has_features = bool(len(self._encoding.mean))
        return NodeData(not has_features, [label_key(None)] if has_features else [])

    def most_samples_per_call(self, samples: Samples) -> int:
        if self.classes is None:
            return len(samples)
        x = self._encoding(samples._fixed_nodes)
        if isinstance(samples, FlippedFeatures):
            return self._runner.most_for_each(x, samples)
        return self._runner.most_per_call(x, samples)

    @contextmanager
    def prepared_to_vote(self, probes: Sequence[Samples], device: str | None) -> Iterator[Model]:
        running, chosen = copy.copy(self), checked_device(device)
        if self.classes is not None:
            running._runner = fastest_runner(self._runner.program, chosen)
        with one_thread_each(), full_precision():
            yield running


@dataclass(kw_only=True, eq=False, repr=False)
class GCN(Network, LearnsNodes):
    """Graph convolutions (Kipf and Welling, 2017) with ReLUs, then pooling and a linear layer.

    It needs the `torch` extra, and trains on the CPU. The defaults are those of the paper's MUTAG
    experiment. One normalised layer with max pooling cannot count nodes or edges, and under heavy
    noise it may learn no more than the majority class. For whole graphs, `GIN` is the stronger
    choice.

    **For graphs** it reads the node features, or else the 1,024 commonest node labels, or else a
    constant. Each epoch sees a fresh noisy copy of every graph.

    **For nodes** one more convolution takes the place of pooling and the linear layer. So the
    default has two convolutions, and `layers=2` makes three. It reads the nodes' data and their
    arcs as [`SGC`][graphcert.models.SGC] does. An epoch has a step for each `batch_size` training
    nodes, and 16 steps at most. Each step trains on all of those nodes, with dropout.

    Args:
        hidden: The units in each layer.
        layers: The rounds of message passing.
        pooling: How the nodes' rows become one for the graph: `"max"`, `"sum"` or `"mean"`.
        epochs: The most passes over the training data.
        batch_size: The graphs in each step of training.
        learning_rate: AdamW's rate at the start.
        halve_every: The epochs after which that rate is halved.
        weight_decay: AdamW's weight decay, from 0 to 1.
        consistency: The weight of a loss for answering differently on two noisy copies of a graph.
            It makes the votes more nearly unanimous, and so the certificates larger, at some cost
            in accuracy.
        validation: The share of the training data that is held out. The weights with the least
            loss there are kept. With 0, those of the last epoch are kept.
        patience: Training stops after so many epochs without a lower loss on the held-out data.
        task: `"class"`, or `"value"` for a regression on graphs.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range. Training raises it if the loss diverges:
            lower `learning_rate`.
    """

    def _head_for(self, train: TrainingNodes) -> NodeHead:
        encoding = train.encodings()[0]
        with one_thread_each(), torch.inference_mode(False), torch.enable_grad():
            return Convolutions.trained(train, encoding, train_on_nodes(self, train, encoding), 1)

    def _head_from(self, state: dict[str, Array], classes: int) -> NodeHead:
        self._check_layers(state)
        return Convolutions.from_state(state, [*[self.hidden] * self.layers, classes], 1)

    def _shapes(self, classes: int) -> list[tuple[int, int, bool]]:
        widths = [self._encoding.width, *[self.hidden] * self.layers, classes]
        return [(widths[i], widths[i + 1], False) for i in range(self.layers + 1)]

    def _program(self, weights: Weights, norms: Norms = ()) -> Program:
        program, x = Program(), Value(0)
        for weight, bias in weights[:-1]:
            x = program.add(Convolve(x, "gcn", weight, bias))
            x = program.add(Rows(torch.relu, (x,)))
        x = program.add(Readout(x, self.pooling))
        program.add(Rows(linear, (x, *weights[-1])))
        return program


@dataclass(kw_only=True, eq=False, repr=False)
class GIN(Network):
    """A graph isomorphism network (Xu et al., 2019), for whole graphs.

    Each layer sums over a node and its neighbours, then applies two linear layers with batch
    normalisation and ReLUs. Every layer is pooled, and a head with one hidden layer reads them all.

    It reads the nodes and is trained as [`GCN`][graphcert.models.GCN] is on graphs, with other
    defaults. It needs the `torch` extra.

    Args:
        hidden: The units in each layer.
        layers: The rounds of message passing.
        pooling: How the nodes' rows become one for the graph: `"sum"`, `"max"` or `"mean"`.
        epochs: The most passes over the training graphs.
        batch_size: The graphs in each step of training.
        learning_rate: AdamW's rate at the start.
        halve_every: The epochs after which that rate is halved.
        weight_decay: AdamW's weight decay, from 0 to 1.
        consistency: The weight of a loss for answering differently on two noisy copies of a graph.
            It makes the certificates larger, at some cost in accuracy.
        validation: The share of the training graphs that is held out. The weights with the least
            loss there are kept. With 0, those of the last epoch are kept.
        patience: Training stops after so many epochs without a lower loss on the held-out graphs.
        task: `"class"`, or `"value"` for a regression.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: The noise that it was trained with, or `None`.

    Raises:
        GraphCertError: If an argument is out of range. Training raises it if the loss diverges:
            lower `learning_rate`.
    """

    hidden: int = 32
    layers: int = 3
    pooling: Pooling = "sum"
    epochs: int = 60
    batch_size: int = 64
    learning_rate: float = 1e-2
    halve_every: int = 12
    weight_decay: float = 1e-2
    consistency: float = 5.0
    patience: int = 20

    def _shapes(self, classes: int) -> list[tuple[int, int, bool]]:
        inputs = [self._encoding.width, *[self.hidden] * (2 * self.layers - 1)]
        hidden = [(width, self.hidden, True) for width in (*inputs, self.layers * self.hidden)]
        return [*hidden, (self.hidden, classes, False)]

    def _program(self, weights: Weights, norms: Norms = ()) -> Program:
        program = Program()

        def dense(x: Value, layer: int) -> Value:
            x = program.add(Rows(linear, (x, *weights[layer])))
            if norms and (norm := norms[layer]):
                x = program.add(Rows(norm, (x,)))
            return program.add(Rows(torch.relu, (x,)))

        x, pooled = Value(0), []
        for layer in range(self.layers):
            x = program.add(Convolve(x, "sum", own=1.0))
            x = dense(dense(x, 2 * layer), 2 * layer + 1)
            pooled.append(program.add(Readout(x, self.pooling)))
        x = dense(program.add(Rows(concatenate, tuple(pooled))), -2)
        program.add(Rows(linear, (x, *weights[-1])))
        return program
