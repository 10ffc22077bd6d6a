"""The model's votes on a graph's parts."""

from collections import Counter
from collections.abc import Sequence
from threading import Event
from typing import NamedTuple

import numpy as np

from graphcert._engine.jobs import Request
from graphcert._errors import GraphCertError
from graphcert._graphs.labels import ordered
from graphcert._methods.answers import answer_of, blaming_model
from graphcert._methods.partition.parts import parts_of
from graphcert._noise.compacted import Compacted
from graphcert._noise.samples import Samples, chunks
from graphcert._results.proofs.partition import Partition
from graphcert._threats.pairs.places import Places
from graphcert._types import Array, Label
from graphcert.models._classifier import Classifier
from graphcert.models._valuer import TWO_VALUES, Valuer

NAN_ON_A_PART = (
    "The model returned NaN on a part. Every part must vote, so make it answer on any graph, "
    "edgeless ones too."
)


class Votes(NamedTuple):
    # In the order in which ties are broken; `closed` if there is no other class.
    tally: dict[Label, int]
    closed: bool
    read_graph_attrs: bool


class Ballot(Request[Votes]):
    def __init__(self, method: Partition, places: Places) -> None:
        self._method, self._places, self.variants = method, places, method.parts

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Votes:
        return votes_on(classifier, parts_of(self._method, self._places))


def votes_on(classifier: Classifier, parts: Samples) -> Votes:
    """A part's vote must not depend on the others, so it is asked alone unless blocks are exact."""
    classes: Sequence[Label] | None = classifier.classes
    each = list(parts) if isinstance(parts, Compacted) else [parts]
    if not isinstance(parts, Compacted) and classifier.model.batching() == "exact":
        with blaming_model():
            votes = classifier.count(parts)
    else:
        votes, alone = Counter(), classifier.by_itself()
        for number, part in enumerate(one for block in each for one in chunks(block, 1)):
            if not part.num_nodes and isinstance(parts, Compacted):
                # Empty parts vote for the named classes in turn, so that they favour none.
                named = classifier.classes or ()
                votes.update(named[number % len(named) :][:1] if named else ())
                continue
            label, scores = answer_of(alone, part)
            if label is None:
                raise GraphCertError(NAN_ON_A_PART)
            votes[label] += 1
            classes = classes or (None if scores is None else range(len(scores)))
    tally = {label: votes[label] for label in classes or ordered(votes)}
    return Votes(tally, classes is not None, each[0].nodes._graph_attrs.was_read)


class PartOutputs(Request[tuple[Array, bool]]):
    def __init__(self, method: Partition, places: Places) -> None:
        self._method, self._places, self.variants = method, places, method.parts

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> tuple[Array, bool]:
        """A part's value must not depend on the others, so it is asked alone unless blocks are
        exact. One without nodes has zeros."""
        assert isinstance(classifier, Valuer)
        parts = parts_of(self._method, self._places)
        each = list(parts) if (by_nodes := isinstance(parts, Compacted)) else [parts]
        with blaming_model():
            if not by_nodes and classifier.model.batching() == "exact":
                rows = [classifier.values(parts)]
            else:
                alone, zeros = classifier.by_itself(), np.zeros((1, classifier.wanted.width))
                ones = [one for block in each for one in chunks(block, 1)]
                ones.append(ones[0])
                rows = [alone.values(p) if p.num_nodes or not by_nodes else zeros for p in ones]
                if not np.array_equal(rows[0], rows.pop()):
                    raise GraphCertError(f"{TWO_VALUES}.")
        return np.concatenate(rows), each[0].nodes._graph_attrs.was_read
