"""Turns whatever a model returns into real values, a column for each target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, warn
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
_STEADY = 1e-3


class Wanted(NamedTuple):
    """The outputs that a model must have."""

    # Those of the tasks; or None for one value.
    names: tuple[str, ...] | None
    # Whether that value may be the second of two classes' scores.
    of_two: bool = False

    @property
    def width(self) -> int:
        return 1 if self.names is None else len(self.names)


class Valuer(Classifier):
    """To the checks and searches that are shared with classes, every answer is of one class."""

    def __init__(self, model: Model, wanted: Wanted) -> None:
        super().__init__(model)
        self.wanted, self._is_built_in = wanted, is_built_in(model)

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
        rows = output.reshape(len(output), -1)
        if self.wanted.of_two and rows.shape[1] == 2:
            # A built-in ranks by the difference, so its second score counts from their mean.
            rows = (rows[:, 1:] - rows[:, :1]) / 2 if self._is_built_in else rows[:, 1:]
        if rows.shape[1] != self.wanted.width:
            raise GraphCertError(f"The model returned {rows.shape[1]} columns. {self._remedy()}")
        return rows if rows.dtype == np.float32 else rows.astype(np.float64, copy=False)

    def review(self, samples: Samples) -> None:
        """Warn if the second of two scores does not settle the first, as a probability does."""
        if not self.wanted.of_two:
            return
        rows = np.concatenate([np.array(each, float) for each in super().outputs(samples)])
        if rows.shape[1:] == (2,):
            sums = rows.sum(axis=1), np.logaddexp(*rows.T), rows[:, 0]
            if all(np.ptp(each) > _STEADY for each in sums):
                warn(
                    "Intervals and AUC are of the model's second score alone, while its class "
                    "follows the difference of the two. To rank as it classifies, return "
                    "scores[:, 1] - scores[:, 0], or the second's probability."
                )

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
