"""Certifying and predicting, for any proof and any task."""

from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import tee
from typing import Any, cast

from graphcert._engine.engine import Engine, ModelSetup
from graphcert._engine.jobs import Job, Ledger, Result
from graphcert._engine.run_ledger import Plan, open_ledgers
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.source import is_molecule
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.answers import Prediction
from graphcert._methods.attacked_floor import attacked_baselines
from graphcert._methods.certifier import Certifier, NodeTargets, NodeWork, Thresholds
from graphcert._noise.noise import checked_seed
from graphcert._progress import step
from graphcert._results.certificate import Certificate
from graphcert._results.intervals import Threshold
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.run import Run
from graphcert._results.storage.writing import rdkit_version, versions
from graphcert._tasks.task import Task, Unit
from graphcert._threats.nodes.refusals import refuse_anchored
from graphcert._types import Label, PathLike
from graphcert.models._model import Model, may_read_edge_features

# The prediction for each target, and what they rest on of all that derives from the graph's edges.
Marked = tuple[list[Label], Derived]


def certify(
    certifier: Certifier,
    setup: ModelSetup,
    graphs: Dataset,
    engine: Engine,
    *,
    train: Dataset | None = None,
    out: PathLike | None = None,
    record: Mapping[str, Any] | None = None,
) -> list[Run]:
    """A run for each target of the setup's task. The floor learns from `train`, and `record` has
    fields of the settings that the caller decides, such as the split."""
    if not graphs:
        raise GraphCertError("There are no graphs to certify. Give at least one.")
    task, setup = setup.task, certifier.setup(setup, graphs)
    certifier.preview(task, graphs)
    settings = replace(
        certifier.settings_for(task),
        data=graphs.name,
        deterministic=bool(setup.deterministic),
        versions=versions() | (rdkit_version() if setup.molecules is not None else {}),
        molecules=any(map(is_molecule, graphs._whole)),
        **record or {},
    )
    plans = [_plan(certifier, setup, target, graphs, train) for target in task.targets]

    def certificates(model: Model, index: int, proofs: Sequence[Proof]) -> list[Certificate]:
        each = zip(plans, proofs, strict=True)
        return [_certificate(certifier, p.method, model, p.units[index], own) for p, own in each]

    def job(model: Model, index: int) -> Job[list[Certificate]]:
        proofs: Sequence[Proof]
        if not task.has_intervals and (proof := ahead.proof(model, index)) is not None:
            return certificates(model, index, [proof])
        graph, streams = graphs[index], Streams(ledger.seed, index)
        if task.has_intervals:
            thresholds = _thresholds(task, model)
            proofs = yield from certifier.prove_values(model, graph, graph, streams, thresholds)
        else:
            proofs = [(yield from certifier.prove(model, graph, streams))]
        return certificates(model, index, proofs)

    work = certifier.prove_nodes(graphs._whole[0]) if task.shares_graph else None
    with open_ledgers(out, task.names, plans, settings) as ledger:
        if work is None:
            ahead = _Ahead(certifier, graphs, ledger.done)
            engine.run("Certifying", setup, graphs, job, ledger)
        else:
            _on_nodes("Certifying", work, setup, graphs, engine, ledger, ledger.seed, certificates)
        with step("Finishing the run", engine.progress):
            return ledger.finish()


def predict(
    certifier: Certifier, setup: ModelSetup, graphs: Dataset, anchors: list[Graph], engine: Engine
) -> list[Marked]:
    task, seed = setup.task, checked_seed(certifier.settings.seed, bits=128)
    certifier.preview(task, graphs, predicting=True)

    def marked(model: Model, index: int, readings: Sequence[Prediction]) -> Marked:
        graph, first = graphs._whole[0 if task.shares_graph else index], readings[0]
        has_features = graph.edge_features is not None and may_read_edge_features(model)
        reads = has_features and first.read_edge_features
        return [each.label for each in readings], seen_by_model(
            graph, reads, first.read_graph_attrs
        )

    def job(model: Model, index: int) -> Job[Marked]:
        asked = model, graphs[index], anchors[index], Streams(seed, index)
        if not task.has_intervals:
            return marked(model, index, [(yield from certifier.predict(*asked))])
        proofs = yield from certifier.prove_values(*asked, _thresholds(task, model))
        readings = [
            Prediction(p.prediction, p.read_graph_attrs, p.capacity.edge_features) for p in proofs
        ]
        return marked(model, index, readings)

    ledger: Ledger[Marked] = Ledger()
    if task.shares_graph:
        work = certifier.predict_nodes(graphs._whole[0], anchors[0])
        _on_nodes("Predicting", work, setup, graphs, engine, ledger, seed, marked)
    else:
        engine.run("Predicting", setup, graphs, job, ledger)
    return ledger.results()


class _Ahead:
    """Proofs that were made together with that of an earlier graph. Each graph still has its own
    job, which stores its certificate, or fails in its name."""

    def __init__(self, certifier: Certifier, graphs: Dataset, done: Container[int]) -> None:
        self._certifier, self._graphs, self._done = certifier, list(graphs), done
        self._made: dict[int, Proof | None] = {}

    def proof(self, model: Model, index: int) -> Proof | None:
        if index not in self._made:
            left, again = tee(i for i in range(index, len(self._graphs)) if i not in self._done)
            with suppress(GraphCertError):  # Its graph will meet it again, alone.
                proofs = self._certifier.prove_together(model, (self._graphs[i] for i in left))
                self._made.update(zip(again, proofs, strict=False))
        return self._made.pop(index, None)


def _plan(
    certifier: Certifier, setup: ModelSetup, task: Task, graphs: Dataset, train: Dataset | None
) -> Plan:
    method: Any = certifier.value_method if task.has_intervals else certifier.method
    method = method if task == method.task else replace(method, task=task)
    graphs, train = task.with_answers(graphs), train and task.with_answers(train)
    units = task.units(graphs, method.all_regions())
    return Plan(setup, method, graphs, units, train, partial(attacked_baselines, certifier, task))


def _thresholds(task: Task, model: Model) -> Thresholds:
    cutoffs = ((each.cutoff(model), each.classes) for each in task.targets)
    return [None if cutoff is None else Threshold(cutoff, classes) for cutoff, classes in cutoffs]


def _certificate(
    certifier: Certifier, method: Method, model: Model, unit: Unit, proof: Proof
) -> Certificate:
    graph, name, y, location = unit
    derived = Derived.NOTHING
    if certifier.may_be_anchored and graph.edge_features is None and may_read_edge_features(model):
        derived = certifier.without_edge_features
    certificate = Certificate(method, proof, y=y, name=name, derived=derived, location=location)
    read = proof.read_graph_attrs and bool(graph.nodes._graph_attrs)
    certificate._about(graph, read_graph_attrs=read)
    if not certifier.may_be_anchored:
        refuse_anchored(certificate._derived)
    return certificate


def _on_nodes(
    title: str,
    work: NodeWork[Result],
    setup: ModelSetup,
    nodes: Dataset,
    engine: Engine,
    ledger: Ledger[Any],
    seed: int,
    finish: Callable[[Model, int, list[Result]], Any],
) -> None:
    """`finish` makes what the ledger takes of a node's result."""
    positions = cast(NodeSet, nodes).nodes

    def jobs(model: Model) -> Sequence[Job[None]]:
        def settle(index: int, result: Result) -> None:
            if index not in ledger.done:
                ledger.add(index, finish(model, index, [result]))

        targets = NodeTargets(positions, ledger.done, settle, Streams(seed, 0), ledger.checkpoint)
        return work.jobs(model, targets) if len(ledger.done) < len(nodes) else []

    if len(ledger.done) < len(nodes) or ledger.needs_model:
        try:
            engine.run_on_nodes(title, setup, nodes, work.worker_state, jobs, ledger)
        finally:
            ledger.checkpoint.save()
