"""Which answers to requests are at risk: `certify`, behind the guards of `predict`."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import union
from graphcert._methods.base import CertifiedClassifier
from graphcert._noise.samples import Samples
from graphcert._results.certificate import Certificate
from graphcert._results.intervals import UNBOUNDED, Interval
from graphcert._results.proofs.verification.proof import Counterexample
from graphcert._results.run import Run
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.task import Preflight, Task
from graphcert._threats.budget import Budget
from graphcert._types import Array, GraphsLike, Label, NodesLike
from graphcert.models._checks.references import GetReferences, lazy_references
from graphcert.models._classifier import Classifier
from graphcert.models._model import Batching, Model, may_read_edge_features


class Verdict(NamedTuple):
    """On one answer. A value that can move, but only within its interval, is bounded."""

    prediction: Label
    verdict: str
    anchored: bool
    interval: Interval | None = None
    counterexample: Counterexample | None = None
    # Why verification left it open.
    reason: str | None = None
    # How the guarantee starts: with its probability, or with what verification assumed.
    certainty: str = ""


def verdicts(
    classifier: CertifiedClassifier,
    task: Task,
    data: GraphsLike,
    nodes: NodesLike | None,
    budget: Budget,
    *,
    anchors: GraphsLike | None = None,
    trusted: bool = False,
    **options: Any,
) -> dict[str | None, list[Verdict]]:
    """By target. The options are those of `certify`, and the classifier is left as it is."""
    if classifier._regions.anchored and not trusted:
        raise GraphCertError(
            "These regions come from the edges of the trusted graph, so a budget is about that "
            "graph. Give the clean graphs with --trusted, or leave --budget out."
        )
    requests = classifier._to_predict(data, anchors, trusted)
    graphs = task.among(requests.graphs, nodes)
    task = task.to_predict(classifier.model, classifier.classes, classifier._schema, graphs)
    if task.has_intervals:  # A request's `y` has no say in how it is answered.
        graphs = graphs._like(graph._with_y(None, None) for graph in graphs)
    classifier._preview(task, graphs, [budget], **options)
    options |= classifier._answering([budget])
    runs = copy.copy(classifier)._certify(task, graphs, **options)
    if not requests.are_anchored:
        classifier._refuse_unanchored(union(c._derived for run in runs for c in run))
    found = {run._task.target: [_verdict(each, budget) for each in run] for run in runs}
    for column, run in enumerate(runs):
        if crossing := _may_cross(run, own := found[run._task.target]):
            side, some = _SideOfThreshold(task, column), graphs[crossing]
            (again,) = copy.copy(classifier)._certify(side, some, **options)
            for index, certificate in zip(crossing, again, strict=True):
                new = _verdict(certificate, budget)
                if new.verdict == "broken" and new.prediction == own[index].prediction:
                    own[index] = new._replace(interval=own[index].interval)
        certainty = run._description.certainty()
        own[:] = [each._replace(certainty=certainty) for each in own]
    return found


def _verdict(certificate: Certificate, budget: Budget) -> Verdict:
    check, task, proof = certificate.check(budget), certificate._method.task, certificate._proof
    interval = certificate.interval(budget) if task.has_intervals else None
    found = proof.break_within(budget) if check.verdict == "broken" else None  # type: ignore[attr-defined]
    verdict = check.verdict
    if interval is not None and not task.has_accuracy:
        is_fixed, is_bounded = interval[0] == interval[1], np.isfinite(interval).all()
        verdict = "open" if not is_bounded else "proven" if is_fixed else "bounded"
        found = found and found._replace(answer=found.scores[0])
    elif found and interval is not None:
        found = found._replace(answer=task.classes[certificate.prediction == task.classes[0]])
    reason = check.reason if verdict == "open" else None
    return Verdict(certificate.prediction, verdict, certificate.anchored, interval, found, reason)


def _may_cross(run: Run, found: list[Verdict]) -> list[int]:
    """A search for the range of a score tries every variant, and keeps none."""
    task, method = run._task, run._method
    if not (task.has_intervals and task.has_accuracy and method.budget_asked()):
        return []
    is_open = (each.verdict == "open" and each.interval != UNBOUNDED for each in found)
    return [] if method.threat.of_molecules else np.flatnonzero(list(is_open)).tolist()


@dataclass(frozen=True)
class _SideOfThreshold(GraphClass):
    """One of several scores as a class, whose search keeps its counterexample."""

    scores: Task = field(default_factory=GraphClass)
    column: int = 0

    @contextmanager
    def reader(
        self, model: Model, graphs: Dataset, how: Preflight
    ) -> Iterator[tuple[Classifier, GetReferences]]:
        target = self.scores.targets[self.column]
        with self.scores.reader(model, graphs, how) as (values, _):
            side = _Side(values, self.column, target.cutoff(values.model) or 0.0)
            classifier = Classifier(side, target.classes)
            yield classifier, lazy_references(classifier, graphs, how.probing)


class _Side(Model):
    def __init__(self, values: Classifier, column: int, cutoff: float) -> None:
        self._values, self._column, self._cutoff = values, column, cutoff
        self._reads_edge_features = may_read_edge_features(values.model)
        self.holds_the_gil = values.model.holds_the_gil

    def __call__(self, samples: Samples) -> Array:
        rows = self._values.outputs(samples)
        scores = np.concatenate([each[:, self._column].astype(float) for each in rows])
        return np.column_stack([np.full_like(scores, self._cutoff), scores])

    def by_itself(self) -> Model:
        return _Side(self._values.by_itself(), self._column, self._cutoff)

    def batching(self) -> Batching:
        return self._values.model.batching()

    def unwrapped(self) -> Model:
        return self._values.model.unwrapped()
