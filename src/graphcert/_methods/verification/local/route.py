"""What the two searches on a receptive field share: their question, and their result."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple

from graphcert._results.proofs.verification.proof import Obstacle, Way
from graphcert._threats.pairs.extent import FlipCounts
from graphcert._types import Array
from graphcert.models._circuits.balls import Ball


class Break(NamedTuple):
    """A variant that changes the answer."""

    moves: Array
    split: tuple[int, int]
    # None if the model itself showed it.
    scores: Ball | None


@dataclass
class Findings:
    way: Way
    proven: list[FlipCounts] = field(default_factory=list)
    breaks: list[Break] = field(default_factory=list)
    tried: int = 0
    obstacle: Obstacle | None = None


class Target(NamedTuple):
    node: int
    # The column of its answer.
    own: int
    stop: Event
    # For a variant within rounding of a tie: whether it changes the answer, or why that is unknown.
    breaks: Callable[[Array], bool | Obstacle]
    # It answers for so many.
    most_calls: int


class Route(ABC):
    """For one thread."""

    @abstractmethod
    def scores(self, nodes: Array) -> Ball:
        """Those in the graph as it is."""

    @abstractmethod
    def search(self, target: Target) -> Findings: ...
