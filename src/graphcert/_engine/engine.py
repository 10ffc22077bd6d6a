"""The one way in which a model is put to work on many graphs."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

from graphcert._engine.cluster import cluster_workers
from graphcert._engine.jobs import Job, Ledger, Result
from graphcert._engine.scheduler import Where, run_jobs
from graphcert._engine.worker import Worker
from graphcert._engine.workers import Workers, local_workers, processes_once_they_pay
from graphcert._errors import whole_number
from graphcert._estimates import Pace
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.schema import Schema
from graphcert._noise.noise import Noise
from graphcert._progress import hidden_if, progress_bar, step
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.task import Preflight, Task
from graphcert._threads import on_cores
from graphcert._types import ExecutorLike, Label
from graphcert.models._failures import about_graph
from graphcert.models._model import Model
from graphcert.models._nodes.classifier import NodeClassifier


class ModelSetup(NamedTuple):
    """A model, with all that it takes to check it."""

    model: Model
    classes: tuple[Label, ...] | None
    # Makes the changed graphs on which it is tried first.
    probing: Noise
    schema: Schema
    deterministic: bool = True
    # Whether a model of graphs gets positions in place of the nodes' ids.
    hides_ids: bool = False
    task: Task = GraphClass()
    # The user's word that batches move its scores only by rounding.
    batched: bool = False
    # If it is asked about molecules: how a graph is made of one. `probing` then edits them.
    molecules: MoleculeForm | None = None


@dataclass(frozen=True)
class Engine:
    """Where and how work runs. None of it changes a result."""

    workers: int | None = None
    executor: ExecutorLike | None = None
    device: str | None = None
    progress: bool | None = None
    # What shortens the work, for its estimate to name.
    remedy: str = ""

    def __post_init__(self) -> None:
        if self.workers is not None:
            object.__setattr__(self, "workers", whole_number(self.workers, "workers", 1))

    def run(
        self,
        title: str,
        setup: ModelSetup,
        graphs: Dataset,
        job: Callable[[Model, int], Job[Result]],
        ledger: Ledger[Result],
    ) -> list[Result]:
        """The result of a job for each graph, but for those done.

        `job` is given the model as it runs, once it has passed the preflight.
        """
        left = [index for index in range(len(graphs)) if index not in ledger.done]
        if not left and not ledger.needs_model:
            return ledger.results()
        with self.prepared(setup, graphs) as worker:
            model = worker.classifier.model
            jobs = ((i, partial(about_graph, graphs, i), job(model, i)) for i in left)
            self._work(title, worker, jobs, len(left), ledger, ledger.add)
        return ledger.results()

    def run_on_nodes(
        self,
        title: str,
        setup: ModelSetup,
        targets: Dataset,
        worker_state: Any,
        jobs: Callable[[Model], Sequence[Job[None]]],
        ledger: Ledger[Any],
    ) -> None:
        """The jobs hand their results to the ledger themselves, as each may have many."""
        with self.prepared(setup, targets) as worker:
            cast(NodeClassifier, worker.classifier).worker_state = worker_state
            where = partial(about_graph, targets._whole, 0)
            listed = [(i, where, job) for i, job in enumerate(jobs(worker.classifier.model))]
            self._work(title, worker, listed, len(listed), ledger, lambda *_: None)

    @contextmanager
    def prepared(self, setup: ModelSetup, graphs: Dataset) -> Iterator[Worker]:
        """With the model as it runs, once it has passed the preflight."""
        given, classes, probing, schema, deterministic, hides_ids, task, batched, form = setup
        model = given.settled(schema, batched=batched)
        how = Preflight(classes, probing, deterministic, self.device, hides_ids, form)
        with ExitStack() as stack:
            with step("Checking the model", self.progress):
                classifier, get_references = stack.enter_context(task.reader(model, graphs, how))
            yield Worker(classifier, get_references if deterministic else None)

    def _work(
        self,
        title: str,
        worker: Worker,
        jobs: Iterable[tuple[int, Where, Job[Result]]],
        count: int,
        ledger: Ledger[Any],
        finished: Callable[[int, Result], None],
    ) -> None:
        with ExitStack() as stack:
            pool = stack.enter_context(self._open(worker, count))
            # This may train the floor, which tells nothing of the jobs' rate.
            with hidden_if(self.progress is False), on_cores(self.workers):
                ledger.begin(worker.classifier, worker.get_references)
            pace = Pace(self.remedy, at_once=max(1, pool.size()))
            advance = stack.enter_context(progress_bar(title, count, self.progress, pace))
            try:
                for done in run_jobs(jobs, pool, advance, salvage=ledger.keeps):
                    finished(*done)
            finally:
                worker.stop.set()

    def _open(self, worker: Worker, jobs: int) -> AbstractContextManager[Workers]:
        dask = sys.modules.get("distributed")  # Whoever has a client has imported it.
        if dask is not None and isinstance(self.executor, dask.Client):
            return cluster_workers(self.executor, worker)
        is_left_to_us = self.workers is None and self.executor is None
        if is_left_to_us and worker.classifier.model.takes_molecules:
            return processes_once_they_pay(worker, jobs)
        return local_workers(worker, self.workers, self.executor)
