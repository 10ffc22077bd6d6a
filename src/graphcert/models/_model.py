"""What the rest of the package needs of a base classifier."""

import copy
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, Self, cast

from graphcert import _migrations
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.fields import EDGE_FEATURES, LABELS
from graphcert._graphs.targets import Column
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.samples import Samples
from graphcert._threats.nodes.moves import Moves
from graphcert._threats.pairs.rules import function_name
from graphcert._types import Array, Label
from graphcert.models._circuits.circuit import Circuit

_CALL_BYTES = 1 << 24
# A block of so many samples is taken to show how a model's values round in any block.
SPOT_CHECKS = 16

# The same to the last bit; the same but for rounding; apart without limit, as after a top-k; or
# whatever code does that cannot be looked into.
Batching = Literal["exact", "rounded", "jumps", "unknown"]


class Model(ABC):
    """A function from `Samples` to labels (1-D) or scores (2-D), with a row per sample.

    A subclass supplies `__call__`. The other hooks have defaults that assume nothing of it.
    """

    # The names of the score columns, if the model knows them.
    classes: tuple[Label, ...] | None = None
    # Whether an attacker could gain by changing an edge's features. Ask `may_read_edge_features`.
    _reads_edge_features: bool = True
    # Whether calls cannot share threads, so that workers must be processes, each with a copy.
    holds_the_gil = False
    # That of its training graphs; or, from a file, that of the classifier which was saved.
    _schema: Schema | None = None
    # Whether it was read from a file that has none.
    _stored_without_schema: bool = False
    # Whether its samples are `Molecules`, so that their edits are its one threat.
    takes_molecules = False
    precision: type[Any] = float

    @abstractmethod
    def __call__(self, samples: Samples) -> Any:
        """Several threads may call it at once, unless it `holds_the_gil`."""

    @contextmanager
    def prepared_to_vote(self, probes: Sequence[Samples], device: str | None) -> Iterator["Model"]:
        """The model as it will vote on the device, tuned on real samples. Its repr says which path
        runs. On leaving, whatever was borrowed from the user is as it was."""
        if device not in (None, "cpu"):
            raise GraphCertError(f"{self!r} runs on the CPU alone. Leave the device out.")
        yield self

    def refuse_flags_as_labels(self, graphs: Dataset) -> None:
        if self._stored_without_schema and self.reads(LABELS):
            _migrations.refuse_flags_as_labels(graphs)

    def settled(self, schema: Schema, *, batched: bool = False) -> "Model":
        """The model for graphs that fit the schema. `batched` vouches for batches."""
        return self

    def reads(self, field: str) -> bool:
        """False only if that field of a graph never affects its answers."""
        return field != EDGE_FEATURES or may_read_edge_features(self)

    def findings(self) -> dict[str, Any]:
        """What the model as it runs adds to the schema."""
        return {}

    def batching(self) -> Batching:
        """How a sample's scores in a block relate to those that it gets alone."""
        return "unknown"

    def by_itself(self) -> "Model":
        """The model as it answers one graph: the function that a proof without noise is about."""
        return self

    def unsound_parts(self) -> list[str]:
        """What the model's make-up shows to be unsound, each with its remedy. Any refuses it."""
        return []

    def mixes_samples(self, samples: Samples) -> bool:
        """For a model that takes a block apart, which hides this from the preflight: whether what
        it wraps would let the samples affect each other."""
        return False

    def unfaithful_answers(self, graphs: Dataset, probe: Samples) -> list[str]:
        """Where it answers on a sample otherwise than on the same graph in its own framework.
        It is asked of the model that `prepared_to_vote` gave, and any answer refuses it."""
        return []

    def content_digest(self) -> str | None:
        """A digest of all that decides the answers, the same in every process; None if unknown."""
        return None

    def fingerprinted(self) -> dict[str, Any]:
        """Without a `content_digest`: what its fingerprint covers in place of its private
        attributes. Stored runs depend on the keys. If there are none, all attributes count."""
        return {}

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """For a user's model: its settings and weights, as far as they are data and not code."""
        return {}, {}

    def restored(self, settings: dict[str, Any], state: dict[str, Array]) -> "Model":
        """A copy with what was `stored`. Raises ValueError or KeyError if that does not fit."""
        if settings or state:
            raise ValueError("it does not take the saved weights and settings")
        return self

    def most_samples_per_call(self, samples: Samples) -> int:
        """How many samples one call may get. By default, so few that `dense()` stays small."""
        return max(1, _CALL_BYTES // (4 * samples.num_nodes**2 + 1))

    def scores_of_joined(self, joined: Joined) -> Array | None:
        """Answers for samples that differ in their nodes, perhaps without those that have none.
        Nothing of a dropped node may affect them. With None, it is called on each sample alone."""
        return None

    def unwrapped(self) -> "Model":
        """The model whose answers it hands on."""
        return self

    def for_graphs(self) -> "Model":
        """The model as it answers with a row for each sample."""
        return self

    def for_values(self) -> "Model":
        """The model as it answers with its real outputs: a number, or a row, for each sample."""
        return self.for_graphs()

    def columns(self) -> tuple[Column, ...] | None:
        """What those are about, if it was trained on values or on several targets."""
        return None

    def in_own_precision(self, threshold: float) -> float:
        """As `scores > threshold` rounds it, if the type of the scores has been seen."""
        return float(self.precision(threshold))

    def cutoff(self) -> float | None:
        """The score above which the second of two classes wins, if that is certain. Ask the model
        as it runs."""
        return None

    def own_scores(self, row: Array) -> Array:
        """One of its rows as its user knows it, without a column that only holds a threshold."""
        return row

    def gives_probabilities(self) -> bool:
        """Whether its scores are certain to be those of the classes. Ask the model as it runs."""
        return False

    def with_threshold(self, threshold: float) -> "Model | None":
        """A copy with that `cutoff`; None if it takes none."""
        return None

    def for_nodes(self) -> "Model":
        """The model as it answers with a row for each node of each sample."""
        return self

    def rows(self, samples: Samples, nodes: Array) -> Array | None:
        """For a model of nodes: its answers at these alone, with an axis for the samples and one
        for the nodes. With None, it is called and answers for all."""
        return None

    def reach(self) -> int | None:
        """For a model of nodes: the hops beyond which nothing affects one, if that is proven."""
        return None

    def reach_of_flips(self) -> int | None:
        """As `reach`, but of the edges alone: the data of any node may matter."""
        return self.reach()

    def reads_arcs_out(self) -> bool:
        """Whether its `reach` may follow arcs out of a node, and not only those into it."""
        return True

    def circuit(self, graph: Graph) -> Circuit | None:
        """For a model as it runs: its arithmetic on that graph's variants, if known."""
        return None

    def may_be_local(self, graph: Graph) -> bool:
        """Whether checks on a piece of the graph will do, if it turns out to have a `reach`."""
        return False


def is_trusted(model: Model) -> bool:
    """Whether its class is this package's. A user's subclass inherits claims that it may break."""
    return type(model).__module__.startswith("graphcert.")


def may_read_edge_features(model: Model) -> bool:
    """A user's subclass may, whatever the class that it inherits from says."""
    return model._reads_edge_features or not is_trusted(model)


class Thresholded(Model):
    """An adapter whose one column of scores is a class by its `threshold`, or else a value."""

    threshold: float | None
    _as_values = False

    def for_values(self) -> Model:
        own = copy.copy(self)
        own._as_values = True
        return own

    def cutoff(self) -> float | None:
        return self.threshold

    def with_threshold(self, threshold: float) -> Model:
        own = copy.copy(self)
        own.threshold = checked_threshold(threshold)
        return own

    def _with_saved_threshold(self, saved: float | None) -> Self:
        if self.threshold not in (None, saved):
            raise ValueError(f"its threshold is {self.threshold}, and the saved one {saved}")
        own = copy.copy(self)
        own.threshold = checked_threshold(saved)
        return own


def checked_threshold(threshold: Any) -> float | None:
    is_number = isinstance(threshold, numbers.Real) and math.isfinite(threshold)
    if threshold is not None and not is_number:
        raise GraphCertError(f"threshold must be a number, such as 0.5; got {threshold!r}.")
    return cast(float | None, threshold)


def not_a_classifier(kind: str, several: bool) -> GraphCertError:
    remedy = "certify_tasks (--targets)" if several else "certify_values (--task value)"
    answer = "an output for each target" if several else "a real value"
    return GraphCertError(f"This {kind} answers with {answer}, not with one class. Use {remedy}.")


class Function(Model):
    """A user's plain function."""

    def __init__(self, function: Callable[[Samples], Any]) -> None:
        self.function = function

    def __call__(self, samples: Samples) -> Any:
        return self.function(samples)

    def __repr__(self) -> str:
        return function_name(self.function)


class Shortcuts(ABC):
    """What a built-in can tell of a graph's variants without building them.

    For one graph and one thread. The answer is the first class with the greatest score."""

    # The model's scores for the graph as it is.
    scores: Array

    @abstractmethod
    def scores_after(self, u: Array, v: Array, rows: Array) -> Array:
        """Exactly the model's scores for each variant, with a column for each class.

        Variant r flips the pairs `(u[f], v[f])` for each f in `rows[r]` but -1. Those are distinct
        and no self loops; undirected ones have u < v. All three arrays are contiguous int64.
        """

    def scores_after_moves(self, moves: Moves, rows: Array) -> Array | None:
        """The same for variants that each make the moves of a row, on distinct nodes; or None."""
        return None

    @property
    def has_bound(self) -> bool:
        return type(self).survives is not Shortcuts.survives

    def survives(self, additions: int, deletions: int) -> bool:
        """True only if no graph with at most so many edges added and deleted gets another answer.

        False where a bound does not show that, or would take too long.
        """
        return False

    def worst_flips(self, additions: int, deletions: int) -> Iterable[Array]:
        """Guesses at pairs, within those numbers, whose flips together change the answer."""
        return ()
