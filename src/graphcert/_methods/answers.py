"""A model's answer on one graph by itself: the function that proofs without noise are about."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from graphcert._errors import MODEL_FAILURES, GraphCertError, model_raised
from graphcert._graphs.graph import Graph
from graphcert._noise.samples import Samples, WatchedSamples, unperturbed
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._model import Function, Model


class Answer(NamedTuple):
    # None if the model returned NaN.
    label: Label
    scores: Array | None


class Prediction(NamedTuple):
    """A prediction, with what the model may have read for it."""

    label: Label
    read_graph_attrs: bool
    read_edge_features: bool = True

    @classmethod
    def of(cls, label: Label, sample: WatchedSamples, model: Model) -> "Prediction":
        """Only a function is seen to leave the features alone, as in verification."""
        read = sample.was_read or type(model.unwrapped()) is not Function
        return cls(label, sample.nodes._graph_attrs.was_read, read)


def watched_sample(graph: Graph) -> WatchedSamples:
    sample = WatchedSamples.of(unperturbed(graph))
    sample.nodes = sample.nodes._watched()
    return sample


def answer_of(classifier: Classifier, sample: Samples) -> Answer:
    """`classifier` comes from `by_itself`."""
    (answer,) = answers_on(classifier, sample)
    return answer


def answers_on(classifier: Classifier, samples: Samples) -> list[Answer]:
    with blaming_model():
        # Copies, since the model may reuse its array.
        output = np.concatenate([np.array(each) for each in classifier.outputs(samples)])
    found, rows = [Answer(None, None)] * len(output), np.arange(len(output))
    if output.dtype.kind == "f":
        rows = rows[~np.isnan(output).reshape(len(output), -1).any(axis=1)]
    if len(rows):
        codes, labels = classifier.decode(output[rows])
        for row, code in zip(rows.tolist(), codes.tolist(), strict=True):
            found[row] = Answer(
                labels[code], output[row].astype(float) if output.ndim == 2 else None
            )
    return found


@contextmanager
def blaming_model() -> Iterator[None]:
    try:
        yield
    except GraphCertError:
        raise
    except MODEL_FAILURES as error:
        raise GraphCertError(model_raised(error)) from error
