"""Turns whatever a model returns into real values, a column for each target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._noise.dropped_nodes import DroppedNodes
from graphcert._noise.samples import Samples
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._saving import is_built_in

NAN = "The model returned NaN. Every sample counts, so make it answer on any graph, edgeless too."
TWO_VALUES = (
    "The model gave two values for one graph, so no interval holds. Switch off whatever is random"
)


class Wanted(NamedTuple):
    """The outputs that a model must have."""

    # Those of the tasks; or None for one value.
    names: tuple[str, ...] | None
    # Whether that value may be read from the scores of two classes.
    of_two: bool = False
    # Whether a task needs the model's own threshold.
    needs_threshold: bool = False

    @property
    def width(self) -> int:
        return 1 if self.names is None else len(self.names)


class Valuer(Classifier):
    """To the checks and searches that are shared with classes, every answer is of one class."""

    def __init__(self, model: Model, wanted: Wanted) -> None:
        super().__init__(model)
        self.wanted, self._is_built_in = wanted, is_built_in(model)
        self._probabilities = wanted.of_two and model.gives_probabilities()
        if wanted.needs_threshold and model.cutoff() is None:
            raise GraphCertError(
                f"{model!r} may return logits or probabilities, so it is not known above which "
                "score a task gets its second class. Give threshold=0 for logits, or threshold=0.5 "
                "for probabilities (--score-threshold)."
            )

    def outputs(self, samples: Samples) -> Iterator[Array]:
        return map(self.picked, super().outputs(samples))

    def decode(self, output: Array) -> tuple[Array, Sequence[Label]]:
        if np.isnan(output).any():
            raise GraphCertError(NAN)
        return np.zeros(len(output), np.int64), [0]

    def values(self, samples: Samples) -> Array:
        """A row for each sample, in any order. One without nodes has zeros, unless a built-in is
        asked about it: to skip it would show how many nodes were dropped."""
        dropping = isinstance(samples, DroppedNodes)
        outputs = self._compacted(samples) if dropping else self.outputs(samples)  # type: ignore[arg-type]
        rows = [np.array(output) for output in outputs]  # The model may reuse its array.
        empty = np.zeros((len(samples) - sum(map(len, rows)), self.wanted.width), np.float32)
        self.decode(found := np.concatenate([*rows, empty]))
        return found

    def picked(self, output: Array) -> Array:
        if output.dtype.kind not in "biuf":
            raise GraphCertError(
                f"The model returned {output.dtype}, such as {output.flat[0]!r}. Values must be "
                "numbers: return scores, or certify its labels with certify."
            )
        rows = output if output.ndim == 2 else output[:, None]
        if self.wanted.of_two and rows.shape[1] == 2:
            rows = self._of_two(rows)
        if rows.shape[1] != self.wanted.width:
            raise GraphCertError(f"The model returned {rows.shape[1]} columns. {self._remedy()}")
        return rows if rows.dtype == np.float32 else rows.astype(np.float64, copy=False)

    def _of_two(self, rows: Array) -> Array:
        """The class follows the difference, which the second of two probabilities gives too."""
        if self._is_built_in:
            return np.asarray((rows[:, 1:] - rows[:, :1]) / 2)
        if self._probabilities:
            return rows[:, 1:]
        floats = rows if rows.dtype == np.float32 else rows.astype(np.float64)
        return np.asarray(floats[:, 1:] - floats[:, :1])

    def _remedy(self) -> str:
        if self.wanted.names is None:
            return (
                "certify_values takes one value, or the scores of two classes that the graphs "
                "have. For a column for each target, use certify_tasks (--targets)."
            )
        return (
            f"Return one for each of the {self.wanted.width} tasks, in the order "
            f"{list(self.wanted.names)}."
        )
