"""What a way to an interval must supply, and the runs that it gets for that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job
from graphcert._engine.run_ledger import Plan
from graphcert._engine.streams import Streams
from graphcert._engine.task_ledgers import open_ledgers
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._methods.certifier import Certifier
from graphcert._methods.values.targets import Targets
from graphcert._progress import step
from graphcert._results.certificate import Certificate
from graphcert._results.method import Method
from graphcert._results.proofs.values.proof import Cut, Ranged
from graphcert._results.run import Run
from graphcert._types import PathLike
from graphcert.models._model import Model

Cuts = Sequence[Cut | None]


class Valuing(ABC):
    """The counterpart for values of a `Certifier`, whose settings it shares."""

    certifier: Certifier
    # Without a task.
    method: Method
    seed: int | None

    @abstractmethod
    def prove(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, cuts: Cuts
    ) -> Job[list[Ranged]]:
        """A proof for each of the model's outputs, all from the same variants."""

    def preview(self, graphs: Dataset) -> None:  # noqa: B027
        """Before the work: warn of whatever would leave it without an interval or a class."""

    def review(self, run: Run, graphs: Dataset) -> None:
        """What it warns of is the same for every task."""
        self.certifier.review(run, graphs)

    def certify(
        self,
        subject: Subject,
        graphs: Dataset,
        train: Dataset | None,
        targets: Targets,
        engine: Engine,
        out: PathLike | None,
        command: str | None,
    ) -> list[Run]:
        certifier = self.certifier
        subject = certifier.subject(subject, graphs)._replace(values=targets.wanted)
        settings = certifier.settings_for(subject, graphs, self.seed, command)
        self.preview(graphs)
        plans = []
        for task in targets.tasks:
            method: Any = self.method
            own, taught = targets.of(task, graphs), train and targets.of(task, train)
            plans.append(Plan(subject, replace(method, task=task), own, task.units(own), taught))

        def job(model: Model, index: int) -> Job[list[Certificate]]:
            graph, streams = graphs[index], Streams(ledger.seed, index)
            proofs = yield from self.prove(model, graph, graph, streams, targets.cuts(model))
            return [
                certifier.certificate(plan.method, model, plan.units[index], proof)
                for plan, proof in zip(plans, proofs, strict=True)
            ]

        with open_ledgers(out, targets.wanted.names, plans, settings) as ledger:
            engine.run("Certifying", subject, graphs, job, ledger)
            with step("Finishing the run", engine.progress):
                return ledger.finish()
