"""A model of several targets, in which each has the built-in that `defend` chose for it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._noise.dropped_nodes import Joined
from graphcert._noise.samples import Samples
from graphcert._types import Array, GraphsLike
from graphcert.models._builtin import BuiltIn
from graphcert.models._catalogue import BUILT_INS, built_in
from graphcert.models._saving import is_built_in

_NEVER_FITTED = "defend chose this model's parts, target by target. Call defend again to train it."


class ByTarget(BuiltIn):
    """`kinds` has the name and the settings of each part. All parts have every target."""

    # For each target, the part that answers.
    _choice: Array

    def __init__(self, kinds: Sequence[Sequence[Any]]) -> None:
        if not kinds or any(name not in BUILT_INS for name, _ in kinds):
            raise ValueError("its parts are not built-in models")
        self.kinds = [[name, dict(settings)] for name, settings in kinds]
        self._parts = [built_in(name)(**settings) for name, settings in kinds]
        first = self._parts[0]
        if not all(map(can_be_part, self._parts)) or any(
            (part.task, part.takes_molecules) != (first.task, first.takes_molecules)
            for part in self._parts
        ):
            raise ValueError("its parts do not go together")
        self.task, self.takes_molecules = first.task, first.takes_molecules
        self.holds_the_gil = any(part.holds_the_gil for part in self._parts)

    @classmethod
    def of(cls, answering: Sequence[BuiltIn | float], graphs: Dataset) -> "ByTarget":
        """For each target a trained model, or else its constant."""
        parts = list(dict.fromkeys(each for each in answering if isinstance(each, BuiltIn)))
        model = cls([(type(part).__name__, part.constructor_settings()) for part in parts])
        model._parts, model._columns = parts, parts[0]._columns
        model._choice = np.array([parts.index(e) if e in parts else 0 for e in answering], np.int64)
        model._units = np.array([(1, 0) if e in parts else (0, e) for e in answering], float).T
        model.remember(graphs, (), parts[0].noise)
        return model

    def _scores(self, samples: Samples) -> Array:
        return self._chosen(part(samples) for part in self._parts)

    def _joined_scores(self, joined: Joined) -> Array | None:
        each = [part.scores_of_joined(joined) for part in self._parts]
        known = [scores for scores in each if scores is not None]
        return self._chosen(known) if len(known) == len(each) else None

    def _chosen(self, scores: Iterable[Array]) -> Array:
        return np.asarray(np.stack(list(scores), axis=2)[:, range(len(self._choice)), self._choice])

    def most_samples_per_call(self, samples: Samples) -> int:
        return min(part.most_samples_per_call(samples) for part in self._parts)

    def reads(self, field: str) -> bool:
        return any(part.reads(field) for part in self._parts)

    def reads_edges(self) -> bool:
        return any(part.reads_edges() for part in self._parts)

    def _fitting(self, graphs: GraphsLike) -> Sequence[Graph]:
        fitting = self._parts[0]._fitting if self.takes_molecules else super()._fitting
        return fitting(graphs)

    def _as_sample(self, graph: Graph) -> Samples:
        return self._parts[0]._as_sample(graph)

    def _fit(self, *_: Any, **__: Any) -> None:
        raise GraphCertError(_NEVER_FITTED)

    _fit_columns = _fit

    def _state(self) -> dict[str, Array]:
        state = {"choice": self._choice}
        for index, part in enumerate(self._parts):
            own = {**part._state(), "graphcert.units": part._units}
            state |= {f"{index}.{name}": values for name, values in own.items()}
        return state

    def _restore(self, state: dict[str, Array]) -> None:
        self._choice, count = state["choice"].astype(np.int64), len(self._columns or ())
        if self._choice.shape != (count,) or not set(self._choice) <= set(range(len(self._parts))):
            raise ValueError("its parts do not fit its targets")
        for index, part in enumerate(self._parts):
            prefix = f"{index}."
            own = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            part.classes, part._columns = (), self._columns
            part._units = own["graphcert.units"].astype(np.float64).reshape(2, count)
            part._restore(own)

    def __repr__(self) -> str:
        return f"ByTarget({', '.join(map(repr, self._parts))})"


def can_be_part(model: BuiltIn) -> bool:
    """Not a subclass, which no file can name; nor a network, whose batches round."""
    return is_built_in(model) and model.batching() == "exact"
