"""What a way to a certificate must supply, and the run that it gets for that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job
from graphcert._engine.run_ledger import Plan, open_ledger
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.attacked_floor import attacked_baselines
from graphcert._methods.nodes import NodeWork, run_work, training_nodes, with_sketches
from graphcert._noise.coverage import warn_of_empty_regions
from graphcert._noise.noise import Noise, checked_seed
from graphcert._progress import step
from graphcert._results.certificate import Certificate
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.run import Run
from graphcert._results.settings import Settings
from graphcert._results.storage.writing import versions
from graphcert._tasks.node_class import NodeClass
from graphcert._tasks.task import Unit
from graphcert._threats.nodes.refusals import refuse_anchored
from graphcert._threats.pairs.flips import PairFlips
from graphcert._types import Label, PathLike
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model, may_read_edge_features


class Certifier(ABC):
    """Which variants of a graph to ask a model about, and what their answers prove."""

    # How its proofs are stored and shown, and the settings that it records.
    method: Method
    settings = Settings()
    # What anchors the certificate of a graph without edge features, if the model may read some.
    without_edge_features = Derived.NOTHING
    # Not if nodes can come and go.
    may_be_anchored = True

    @abstractmethod
    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        """Yield requests for the model's answers, and return their proof.

        Random numbers come from `streams` alone, and `model` is only there to be looked at.
        """

    def node_work(self, graph: Graph) -> NodeWork[Proof]:
        """What `prove` is for graphs."""
        raise GraphCertError(f"A proof by {self.method.name} certifies no nodes.")

    def subject(self, subject: Subject, graphs: Dataset) -> Subject:
        """With what this proof's options settle."""
        return subject

    def floor_lessons(self, train: Dataset) -> tuple[Dataset, Noise | None]:
        """What the edge-blind model is trained on, to be this classifier's model."""
        return train, None

    def floor_radii(
        self, floor: Classifier, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        """Its answer then, and for each key on nodes at least the radius that it would get."""
        return None, [0] * len(keys)

    def review(self, run: Run, graphs: Dataset) -> None:
        """After `certify`: warn of whatever makes the run worth less than it seems."""
        if regions := self.method.pair_regions():
            warn_of_empty_regions(regions, [c._room.sizes for c in run[: len(graphs._whole)]])
        run._method.task.review([certificate.prediction for certificate in run], graphs)

    def certify(
        self,
        subject: Subject,
        graphs: Dataset,
        engine: Engine,
        *,
        seed: int | None = None,
        baselines: Any = None,
        out: PathLike | None = None,
        command: str | None = None,
    ) -> Run:
        subject = self.subject(subject, graphs)
        settings = self.settings_for(subject, graphs, seed, command)
        if isinstance(graphs, NodeSet):
            return self._certify_nodes(subject, graphs, engine, settings, baselines, out)
        train = None if baselines is None else as_dataset(baselines, directed=graphs.directed)
        units = self.method.task.units(graphs)

        def job(model: Model, index: int) -> Job[Certificate]:
            proof = yield from self.prove(model, units[index].graph, Streams(ledger.seed, index))
            return self.certificate(self.method, model, units[index], proof)

        plan = Plan(subject, self.method, graphs, units, train, partial(attacked_baselines, self))
        with open_ledger(out, plan, settings) as ledger:
            engine.run("Certifying", subject, graphs, job, ledger)
            with step("Finishing the run", engine.progress):
                return ledger.finish()

    def settings_for(
        self, subject: Subject, graphs: Dataset, seed: int | None, command: str | None
    ) -> Settings:
        if not graphs:
            raise GraphCertError("There are no graphs to certify. Give at least one.")
        return replace(
            self.settings,
            data=graphs.name,
            seed=None if seed is None else checked_seed(seed),
            deterministic=bool(subject.deterministic),
            command=command,
            versions=versions(),
        )

    def _certify_nodes(
        self,
        subject: Subject,
        nodes: NodeSet,
        engine: Engine,
        settings: Settings,
        baselines: Any,
        out: PathLike | None,
    ) -> Run:
        work = self.node_work(nodes.graph)
        self.method = method = replace(self.method, task=NodeClass())  # type: ignore[type-var]
        train = None if baselines is None else training_nodes(nodes, baselines)
        layout = cast(PairFlips, method.threat).layout(nodes.graph)
        units = with_sketches(method.task.units(nodes), layout)

        def finish(model: Model, index: int, proof: Proof) -> Certificate:
            return self.certificate(self.method, model, units[index], proof)

        plan = Plan(subject, method, nodes, units, train, partial(attacked_baselines, self))
        with open_ledger(out, plan, settings) as ledger:
            run_work("Certifying", work, subject, nodes, engine, ledger, ledger.seed, finish)
            with step("Finishing the run", engine.progress):
                return ledger.finish()

    def certificate(self, method: Method, model: Model, unit: Unit, proof: Proof) -> Certificate:
        graph, name, y, spot = unit
        read = proof.read_graph_attrs and bool(graph.nodes._graph_attrs)
        lacks = graph.edge_features is None and may_read_edge_features(model)
        derived = self.without_edge_features if lacks and self.may_be_anchored else Derived.NOTHING
        certificate = Certificate(method, proof, y=y, name=name, derived=derived, spot=spot)
        certificate._about(graph, read_graph_attrs=read)
        if not self.may_be_anchored:
            refuse_anchored(certificate._derived)
        return certificate
