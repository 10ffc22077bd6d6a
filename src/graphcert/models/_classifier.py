"""Turns whatever a model returns into labels or real values, and refuses what cannot count."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from graphcert._compiled import kernel
from graphcert._errors import GraphCertError
from graphcert._graphs.labels import column, factorize, plain
from graphcert._graphs.nodes import FeaturesVaryError
from graphcert._graphs.targets import refuse_rows_as_classes
from graphcert._noise.dropped_nodes import DroppedNodes
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Compacted, Samples, chunks
from graphcert._types import Array, Label
from graphcert._wording import counted
from graphcert.models._model import Model
from graphcert.models._saving import is_built_in


def checked_classes(classes: Iterable[Label] | None, model: Model) -> tuple[Label, ...] | None:
    if classes is None:
        return model.classes
    named = tuple(map(plain, classes)) if isinstance(classes, Iterable) else ()
    if isinstance(classes, str) or len(set(named)) < max(2, len(named)):
        raise GraphCertError(f"classes must list two or more distinct labels; got {classes!r}.")
    if model.classes not in (None, named):
        raise GraphCertError(f"The model's own classes are {model.classes}. Leave classes out.")
    return named


class Classifier:
    """A model with the names of its classes. `known` are the labels that the data has."""

    hides_ids = False

    def __init__(
        self, model: Model, classes: Sequence[Label] | None = None, known: Iterable[Label] = ()
    ) -> None:
        self.model, self.known = model, list(known)
        self.classes = model.classes if classes is None else classes

    def by_itself(self) -> Self:
        own = copy.copy(self)
        own.model = self.model.by_itself()
        return own

    def picked(self, output: Array) -> Array:
        """What counts of an answer that the model gave by another way than a call."""
        return output

    def count(self, samples: Samples) -> Counter[Label]:
        """The votes for each label that got any."""
        votes: Counter[Label] = Counter()
        outputs = self._compacted if isinstance(samples, DroppedNodes) else self.outputs
        for codes, labels in map(self.decode, outputs(samples)):  # type: ignore[arg-type]
            votes.update({labels[i]: n for i, n in enumerate(_tally(codes, len(labels))) if n})
        # Skipping a sample without nodes would show how many were dropped.
        if empty := len(samples) - votes.total():
            votes[self._first_class(votes)] += empty
        return votes

    def _first_class(self, votes: Iterable[Label]) -> Label:
        if self.classes:
            return self.classes[0]
        if any(not isinstance(label, int | float) for label in (*self.known, *votes)):
            raise GraphCertError(
                "A sample without nodes votes for the first class, and the model's classes have "
                "no order. List them in classes= (--classes)."
            )
        return self._spelt([0])[0]

    def _compacted(self, samples: DroppedNodes) -> Iterator[Array]:
        """Only a built-in is asked about a sample without nodes."""
        for part in samples.parts():
            if (scores := self.model.scores_of_joined(part.joined())) is None:
                for one in part:
                    yield from self.outputs(one) if one.num_nodes else ()
            elif len(scores):
                yield self.picked(scores)

    def _spelt(self, labels: Iterable[Label]) -> list[Label]:
        """True and 1.0 equal 1; answer as the data spells it."""
        spelling = {label: label for label in self.classes or self.known}
        return [spelling.get(label, label) for label in labels]

    def labels(self, samples: Samples) -> list[Label]:
        answers = map(self.decode, self.outputs(samples))
        return [labels[code] for codes, labels in answers for code in codes.tolist()]

    def outputs(self, samples: Samples) -> Iterator[Array]:
        """The model's answers, a call at a time, each with a row per sample."""
        self._hide_ids(samples)
        return answered(self.model, samples, lambda part: as_rows(self.model(part), len(part)))

    def _hide_ids(self, samples: Samples) -> None:
        """A built-in that the user's model calls still finds its training nodes."""
        if self.hides_ids and not isinstance(samples, Compacted) and samples.nodes._named:
            nodes = samples.nodes = copy.copy(samples.nodes)
            nodes._ids_in_whole, nodes._ids, nodes._named = nodes._ids, None, False

    def decode(self, output: Array) -> tuple[Array, Sequence[Label]]:
        """For one of `outputs`: a code for each sample, and the labels that the codes stand for."""
        return self._from_labels(output) if output.ndim == 1 else self._from_scores(output)

    def _from_labels(self, output: Array) -> tuple[Array, Sequence[Label]]:
        codes, labels = factorize(output)
        for label in labels:
            if label is None or label != label:
                raise GraphCertError(f"The model returned {label}. {_ANSWER_ALWAYS}")
            if self.classes is not None and label not in self.classes:
                raise GraphCertError(
                    f"The model returned {label!r}, which is not among the classes "
                    f"{list(self.classes)}. Return labels as they are spelt there, or scores."
                )
            named = self.classes is not None or label in self.known
            if isinstance(label, float) and not label.is_integer() and not named:
                raise GraphCertError(
                    f"The model returned {label}, which looks like a score. Return a label per "
                    "sample, or a matrix with a column of scores per class."
                )
        return codes, self._spelt(labels)

    def _from_scores(self, output: Array) -> tuple[Array, Sequence[Label]]:
        columns = output.shape[1]
        if columns < 2 or output.dtype.kind not in "biuf":
            raise GraphCertError(
                f"The model returned {output.dtype} of shape {output.shape}. Scores need a column "
                "of numbers per class; turn one column into labels, as in `logits[:, 0] > 0`."
            )
        if self.classes is not None and len(self.classes) != columns:
            raise GraphCertError(
                f"The model returned {columns} columns of scores for the {len(self.classes)} "
                f"classes {list(self.classes)}. Name each column in classes=."
            )
        if self.classes is None and not all(label in range(columns) for label in self.known):
            refuse_rows_as_classes(self.known)
            raise GraphCertError(
                f"The model returned {columns} columns of scores, but the data's labels are "
                f"{self.known}. Say which label each column stands for with classes= (--classes)."
            )
        scores = output if output.dtype == np.float32 else output.astype(np.float64)
        if np.isnan(scores).any():
            raise GraphCertError(f"The model returned NaN among its scores. {_ANSWER_ALWAYS}")
        if columns == 2:  # Neither a copy nor a wait for compiling.
            codes = (scores[:, 1] > scores[:, 0]).astype(np.int64)
        else:
            codes = _winners(np.ascontiguousarray(scores))
        return codes, range(columns) if self.classes is None else self.classes


def answered(model: Model, samples: Samples, ask: Callable[[Samples], Array]) -> Iterator[Array]:
    """What `ask` gives, a call at a time. Samples with flipped features come one by one to a model
    that reads the features of a whole block."""
    done = 0
    try:
        for chunk in chunks(samples, model.most_samples_per_call(samples)):
            yield ask(chunk)
            done += len(chunk)
    except FeaturesVaryError:
        if not isinstance(samples, FlippedFeatures):
            raise
        # Copies, since the model may reuse its array.
        yield np.concatenate([np.array(ask(one)) for one in islice(samples, done, None)])


_ANSWER_ALWAYS = "Every sample must vote, so make it answer on any graph, edgeless ones too."


def as_rows(output: Any, count: int) -> Array:
    try:
        if isinstance(output, np.ndarray):
            rows = np.asarray(output)
        elif hasattr(output, "__array__") or all(np.ndim(row) == 0 for row in output):
            rows = column(output)
        else:
            rows = np.array([column(row) for row in output])
    except (TypeError, ValueError) as error:
        if hasattr(output, "dtype"):
            raise GraphCertError(
                f"NumPy cannot read the model's scores: {error}. Return dense ones as float32."
            ) from None
        rows = np.array(None)
    if rows.ndim not in (1, 2) or len(rows) != count or isinstance(output, str | dict | set):
        raise GraphCertError(
            f"For {counted(count, 'sample')} the model returned a {type(output).__name__} of shape "
            f"{rows.shape}. Return {counted(count, 'label')}, or scores of shape ({count}, "
            "classes)."
        )
    return rows


def _tally(codes: Array, kinds: int) -> list[int]:
    if kinds != 2:
        return list(np.bincount(codes).tolist())
    second = int(np.count_nonzero(codes))  # Far faster.
    return [len(codes) - second, second]


@kernel
def _winners(scores: Array) -> Array:
    """Each row's first highest column."""
    winners = np.empty(len(scores), np.int64)
    for row in range(len(scores)):
        best, highest = 0, scores[row, 0]
        for index in range(scores.shape[1]):
            score = scores[row, index]
            best = index if score > highest else best
            highest = max(highest, score)
        winners[row] = best
    return winners


NAN = "The model returned NaN. Every sample counts, so make it answer on any graph, edgeless too."
TWO_VALUES = (
    "The model gave two values for one graph, so no interval holds. Switch off whatever is random"
)


class RequiredOutputs(NamedTuple):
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


class ValueReader(Classifier):
    """To the checks and searches that are shared with classes, every answer is of one class."""

    def __init__(self, model: Model, wanted: RequiredOutputs) -> None:
        super().__init__(model)
        self.wanted, self._is_built_in = wanted, is_built_in(model.unwrapped())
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
            raise GraphCertError(
                f"The model returned {counted(rows.shape[1], 'column')}. {self._remedy()}"
            )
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
        if self.wanted.width == 1:
            return f"Return one, for the task {self.wanted.names[0]!r}."
        return (
            f"Return one for each of the {self.wanted.width} tasks, in the order "
            f"{list(self.wanted.names)}."
        )
