"""What a network is trained to minimise."""

import math
from abc import ABC, abstractmethod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from graphcert._types import Array
from graphcert.models._learning.targets import TrainingTargets, class_weights


class Objective(ABC):
    """Scores have a row for each of `rows`, which are positions among the training graphs."""

    outputs: int

    @abstractmethod
    def split(self, share: float, random: np.random.Generator) -> tuple[Array, Array]:
        """Training and validation rows."""

    @abstractmethod
    def loss(self, scores: Tensor, rows: Array, copies: int, consistency: float) -> Tensor:
        """The rows hold each copy of their graphs in turn."""

    def total(self, scores: Tensor, rows: Array) -> float:
        """The sum of the rows' losses."""
        return len(rows) * float(self.loss(scores, rows, 1, 0))


class ClassLoss(Objective):
    def __init__(self, targets: Array, balanced: bool) -> None:
        self._targets, self._by_class = targets, loss_weights(targets, balanced)
        self.outputs = int(targets.max()) + 1

    def split(self, share: float, random: np.random.Generator) -> tuple[Array, Array]:
        return split(self._targets, share, random)

    def loss(self, scores: Tensor, rows: Array, copies: int, consistency: float) -> Tensor:
        y = torch.from_numpy(self._targets[rows])
        return loss(scores.log_softmax(1), y, copies, consistency, self._by_class)

    def total(self, scores: Tensor, rows: Array) -> float:
        y = torch.from_numpy(self._targets[rows])
        return float(functional.cross_entropy(scores, y, self._by_class, reduction="sum"))


class ColumnLoss(Objective):
    """The squared error of each known value, or the log loss of each known class."""

    def __init__(self, targets: TrainingTargets) -> None:
        self._targets, self.outputs = targets, len(targets.columns)
        self._y, self._weights = (torch.from_numpy(a).float() for a in targets[:2])

    def split(self, share: float, random: np.random.Generator) -> tuple[Array, Array]:
        graphs, owners = np.unique(self._targets.owners, return_inverse=True)
        held = np.isin(owners, split(np.zeros(len(graphs)), share, random)[1])
        return np.flatnonzero(~held), np.flatnonzero(held)

    def loss(self, scores: Tensor, rows: Array, copies: int, consistency: float) -> Tensor:
        y, weights, each = self._y[rows], self._weights[rows], scores.reshape(copies, -1)
        if self._targets.are_classes:
            wrong = functional.binary_cross_entropy_with_logits(scores, y, weights)
            apart = _disagreement(functional.logsigmoid(torch.stack([-each, each], 2)))
        else:  # The same two terms, for normal distributions of variance 1.
            wrong = (weights * (scores - y).square()).mean() / 2
            apart = (each - each.mean(0)).square().mean() / 2
        return wrong if copies == 1 else wrong + consistency * apart


def loss_weights(targets: Array, balanced: bool) -> Tensor | None:
    return torch.from_numpy(class_weights(targets)).float() if balanced else None


def loss(
    logs: Tensor, y: Tensor, copies: int, consistency: float, by_class: Tensor | None = None
) -> Tensor:
    """`logs` are log-probabilities, for each copy of the graphs in turn."""
    if by_class is None:
        wrong = functional.nll_loss(logs, y)
    else:  # PyTorch's own weights are scaled by each batch's, which cancels them in a small one.
        wrong = (by_class[y] * functional.nll_loss(logs, y, reduction="none")).mean()
    if copies == 1:
        return wrong
    return wrong + consistency * _disagreement(logs.unflatten(0, (copies, -1)))


def _disagreement(logs: Tensor) -> Tensor:
    """The divergence of each copy's answer from the copies' mean (Jeong and Shin, 2020)."""
    mean = logs.logsumexp(0) - math.log(len(logs))
    return (mean.exp() * (mean - logs.mean(0))).sum(1).mean()


def split(targets: Array, share: float, random: np.random.Generator) -> tuple[Array, Array]:
    """Training and validation rows, by class. Every class keeps a graph to train on."""
    held = np.zeros(len(targets), bool)
    for label in np.unique(targets):
        rows = random.permutation(np.flatnonzero(targets == label))
        held[rows[: min(len(rows) - 1, round(share * len(rows)))]] = True
    return np.flatnonzero(~held), np.flatnonzero(held)
