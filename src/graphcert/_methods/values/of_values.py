"""What all three classifiers do with a model's real outputs."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from graphcert._engine.engine import Engine
from graphcert._engine.jobs import Job, Ledger
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.target_values import Column
from graphcert._methods.base import BaseClassifier, Requests
from graphcert._methods.nodes import Marked
from graphcert._methods.values.targets import Targets, one_value, several_tasks
from graphcert._methods.values.valuing import Valuing
from graphcert._noise.noise import checked_seed
from graphcert._results.run import Run
from graphcert._tasks.graph_value import GraphScore
from graphcert._types import Label, PathLike
from graphcert.models._model import Model

_Finder = Callable[..., Targets]


class OfValues(BaseClassifier):
    # Each takes the proof's own options. The first also gives the graphs as it sees them.
    _valuing: Callable[..., tuple[Dataset, Valuing]]
    _valuing_to_predict: Callable[..., Valuing]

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
        """Bound a real output: a regression, or how far the second of two classes leads.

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
        above `threshold`. That must be given, unless the model's own is certain or this classifier
        has one already. `load_tasks` reads `out`.
        """
        threshold = self._task_threshold(threshold)

        def find(*sets: Dataset) -> Targets:
            return several_tasks(self.model.for_values(), threshold, *sets, like=self._tasks)

        engine = Engine(workers, executor, device, progress)
        targets, runs = self._runs(find, graphs, baselines, engine, out, options)
        return dict(zip(targets.wanted.names or (), runs, strict=True))

    def predict_values(
        self,
        graphs: Any,
        *,
        anchors: Any = None,
        trusted: bool = False,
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
        requests = self._to_predict(graphs, anchors, trusted)
        return [row[0] for row in self._rows(find, requests, engine, options)[1]]

    def predict_tasks(
        self,
        graphs: Any,
        *,
        threshold: float | None = None,
        anchors: Any = None,
        trusted: bool = False,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> dict[str, list[Label]]:
        """For each task of `certify_tasks`, each graph's value or class; None where the samples
        are too close. The tasks are the model's own, or those certified, or the graphs'.
        The threshold is by default the one that they were certified with."""
        threshold = self._task_threshold(threshold)

        def find(*sets: Dataset) -> Targets:
            return several_tasks(self.model.for_values(), threshold, *sets, like=self._tasks)

        engine = Engine(workers, None, device, progress)
        requests = self._to_predict(graphs, anchors, trusted)
        targets, rows = self._rows(find, requests, engine, options)
        names = targets.wanted.names or ()
        return {name: [row[column] for row in rows] for column, name in enumerate(names)}

    @property
    def _tasks(self) -> Sequence[Column] | None:
        return self._schema.tasks if self._schema else None

    def _task_threshold(self, given: float | None) -> float | None:
        settled = self._schema.task_thresholds if self._schema else ()
        if given is None and len(settled) > 1:
            raise GraphCertError(
                f"This classifier has certified its tasks with the thresholds {list(settled)}. Say "
                "which you mean with threshold= (--score-threshold)."
            )
        return next(iter(settled), None) if given is None else given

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
        train, subject = self._baselines_for(graphs, baselines), self._subject_for(graphs)
        targets = find(graphs, *filter(None, [train]))
        subject = subject._replace(schema=targets.settling(subject.schema))
        runs = valuing.certify(subject, graphs, train, targets, engine, out, self._command)
        self._settle(runs)
        valuing.review(runs[0], graphs)
        return targets, runs

    def _rows(
        self, find: _Finder, requests: Requests, engine: Engine, options: dict[str, Any]
    ) -> tuple[Targets, list[Any]]:
        _check_options(self._valuing_to_predict, options)
        graphs, trusted, _, schema = requests
        valuing, subject = self._valuing_to_predict(**options), self._subject(graphs, schema)
        targets = find(graphs)
        seed = checked_seed(valuing.seed, bits=128)
        if any(isinstance(task, GraphScore) for task in targets.tasks):
            valuing.preview(graphs)  # A value is always given, but a class needs an interval.

        def job(model: Model, index: int) -> Job[Marked]:
            graph, streams, cuts = graphs[index], Streams(seed, index), targets.cuts(model)
            proofs = yield from valuing.prove(model, graph, trusted[index], streams, cuts)
            marks = seen_by_model(graph, proofs[0].room.edge_features, proofs[0].read_graph_attrs)
            return tuple(proof.prediction for proof in proofs), marks

        subject = subject._replace(values=targets.wanted)
        answers = engine.run("Predicting", subject, graphs, job, Ledger())
        return targets, self._labels(answers, requests)


def _check_options(taker: Callable[..., Any], options: dict[str, Any]) -> None:
    own = [name for name in inspect.signature(taker).parameters if name != "graphs"]
    for name in options.keys() - own:
        others = choices(name, own) if own else "Leave it out."
        raise GraphCertError(f"This proof of values has no option {name}. {others}")
    if "budget" in own and "budget" not in options:
        raise GraphCertError('Verification needs a budget, such as budget={"any": 1}.')
