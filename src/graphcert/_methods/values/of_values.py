"""What all three classifiers do with a model's real outputs."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job, Ledger
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError, choices, warn
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.target_values import Column
from graphcert._methods.memory import Memory
from graphcert._methods.values.targets import Targets, one_value, several_tasks
from graphcert._methods.values.valuing import Valuing
from graphcert._noise.noise import checked_seed
from graphcert._results.run import Run
from graphcert._tasks.graph_value import GraphScore
from graphcert._types import Label, PathLike
from graphcert.models._model import Model

_Finder = Callable[..., Targets]


class OfValues(ABC):
    model: Model
    _memory: Memory
    _command: str | None
    # The tasks that it last certified, and the threshold that it was given for them.
    _columns: Sequence[Column] | None = None
    _threshold: float | None = None

    @property
    @abstractmethod
    def classes(self) -> tuple[Label, ...] | None: ...

    # Each takes the proof's own options. The first also gives the graphs as it sees them.
    _valuing: Callable[..., tuple[Dataset, Valuing]]
    _valuing_to_predict: Callable[..., Valuing]

    @abstractmethod
    def _subject_for(self, graphs: Dataset) -> Subject: ...

    @abstractmethod
    def _to_predict(self, graphs: Any, anchors: Any) -> tuple[Dataset, list[Graph]]:
        """The graphs as it sees them, and the anchor of each."""

    @abstractmethod
    def _labels(
        self, answers: list[tuple[Label, bool]], graphs: Dataset, anchors: Any
    ) -> list[Label]:
        """From each label, and whether it rests on something that derives from the edges."""

    def certify_values(
        self,
        graphs: Any,
        *,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Run:
        """Bound a real output: a regression, or the score of the second of two classes.

        A certificate's `prediction` is the median over the noise or the parts, or for `Verified`
        the model's own value. Its `interval(budget)` holds that under any attack within the budget.
        The options are those of `certify`, but for `until`.
        """

        def find(*sets: Dataset) -> Targets:
            return one_value(self.model.for_values(), self.classes, *sets)

        engine = Engine(workers, executor, device, progress)
        return self._runs(find, graphs, baselines, engine, out, options)[1][0]

    def certify_tasks(
        self,
        graphs: Any,
        *,
        threshold: float | None = None,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> dict[str, Run]:
        """As `certify_values`, with a run for each of the graphs' targets from the same samples.

        The model returns a column for each of `dataset.tasks`. Every graph gets a certificate in
        every run, and counts in its figures if that target is known. alpha is for each graph and
        task. Where a target has two classes, `prediction` is a class: the second if the score lies
        above `threshold`, which is 0 unless the model has its own. `load_tasks` reads `out`.
        """

        def find(*sets: Dataset) -> Targets:
            return several_tasks(self.model.for_values(), threshold, *sets)

        engine = Engine(workers, executor, device, progress)
        targets, runs = self._runs(find, graphs, baselines, engine, out, options)
        self._threshold = threshold
        _warn_of_probabilities(runs)
        return dict(zip(targets.wanted.names or (), runs, strict=True))

    def predict_values(
        self,
        graphs: Any,
        *,
        anchors: Any = None,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> list[float]:
        """The values that `certify_values` is about, with the options of `predict`. Under noise
        each is the median of the samples, and so an estimate."""

        def find(*sets: Dataset) -> Targets:
            return one_value(self.model.for_values(), self.classes)

        engine = Engine(workers, None, device, progress)
        return [row[0] for row in self._rows(find, graphs, anchors, engine, options)[1]]

    def predict_tasks(
        self,
        graphs: Any,
        *,
        threshold: float | None = None,
        anchors: Any = None,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> dict[str, list[Label]]:
        """For each task of `certify_tasks`, each graph's value or class; None where the samples
        are too close. The tasks are the model's own, or those last certified, or the graphs'.
        The threshold is by default the one last certified with."""
        threshold = self._threshold if threshold is None else threshold

        def find(*sets: Dataset) -> Targets:
            return several_tasks(self.model.for_values(), threshold, *sets, like=self._columns)

        engine = Engine(workers, None, device, progress)
        targets, rows = self._rows(find, graphs, anchors, engine, options)
        names = targets.wanted.names or ()
        return {name: [row[column] for row in rows] for column, name in enumerate(names)}

    def _runs(
        self,
        find: _Finder,
        graphs: Any,
        baselines: Any,
        engine: Engine,
        out: PathLike | None,
        options: dict[str, Any],
    ) -> tuple[Targets, list[Run]]:
        _check_options(self._valuing, options)
        if isinstance(graphs, NodeSet):
            raise GraphCertError("Values and tasks are those of whole graphs. Use certify_nodes.")
        graphs, valuing = self._valuing(graphs, **options)
        train = None if baselines is None else as_dataset(baselines, directed=graphs.directed)
        targets, subject = find(graphs, *filter(None, [train])), self._subject_for(graphs)
        runs = valuing.certify(subject, graphs, train, targets, engine, out, self._command)
        self._memory = self._memory.certified(graphs)
        if targets.wanted.names:
            self._columns = [Column(task.target, task.classes) for task in targets.tasks]
        valuing.review(runs[0], graphs)
        return targets, runs

    def _rows(
        self, find: _Finder, graphs: Any, anchors: Any, engine: Engine, options: dict[str, Any]
    ) -> tuple[Targets, list[Any]]:
        _check_options(self._valuing_to_predict, options)
        graphs, trusted = self._to_predict(graphs, anchors)
        valuing, targets = self._valuing_to_predict(**options), find(graphs)
        seed = checked_seed(valuing.seed, bits=128)
        if any(isinstance(task, GraphScore) for task in targets.tasks):
            valuing.preview(graphs)  # A value is always given, but a class needs an interval.

        def job(model: Model, index: int) -> Job[tuple[Label, bool]]:
            graph, streams, cuts = graphs[index], Streams(seed, index), targets.cuts(model)
            proofs = yield from valuing.prove(model, graph, trusted[index], streams, cuts)
            marks = seen_by_model(graph, proofs[0].room.edge_features, proofs[0].read_graph_attrs)
            return tuple(proof.prediction for proof in proofs), bool(marks)

        subject = self._subject_for(graphs)._replace(values=targets.wanted)
        answers = engine.run("Predicting", subject, graphs, job, Ledger())
        return targets, self._labels(answers, graphs, anchors)


def _check_options(taker: Callable[..., Any], options: dict[str, Any]) -> None:
    own = [name for name in inspect.signature(taker).parameters if name != "graphs"]
    for name in options.keys() - own:
        others = choices(name, own) if own else "Leave it out."
        raise GraphCertError(f"This proof of values has no option {name}. {others}")
    if "budget" in own and "budget" not in options:
        raise GraphCertError('Verification needs a budget, such as budget={"any": 1}.')


def _warn_of_probabilities(runs: Sequence[Run]) -> None:
    scored = [run for run in runs if isinstance(run._method.task, GraphScore)]
    scores = [certificate.value for run in scored for certificate in run]
    unset = scored and scored[0]._method.task.settings()["threshold"] is None
    fractions = len(scores) >= 10 and all(0 <= score <= 1 for score in scores)
    if (
        unset
        and fractions
        and any(0 < score < 1 for score in scores)
        and not scored[0][0]._ranged.threshold
    ):
        warn(
            "Every score lies between 0 and 1, and the threshold is 0, so nearly all get the "
            "second class. For probabilities pass threshold=0.5. AUC does not depend on it."
        )
