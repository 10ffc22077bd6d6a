"""Verification against edits as a certifier: a search for each molecule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Event
from typing import Any, cast

from graphcert._engine.engine import ModelSetup
from graphcert._engine.jobs import Job, Request
from graphcert._engine.streams import Streams
from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import required_molecule
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._methods.answers import Prediction, answer_of
from graphcert._methods.certifier import Certifier, Thresholds
from graphcert._methods.verification.molecules.classes import ClassOutcome, search_class
from graphcert._methods.verification.molecules.floor import EditedFloor, as_elements
from graphcert._methods.verification.molecules.inputs import idle_patterns
from graphcert._methods.verification.molecules.search import EditProblem, Extent
from graphcert._methods.verification.molecules.values import ValueOutcome, search_values
from graphcert._noise.molecules import Molecules
from graphcert._noise.noise import Noise
from graphcert._results.intervals import IntervalProof
from graphcert._results.proof import Proof
from graphcert._results.proofs.molecules import EditValues, EditVerification
from graphcert._results.proofs.molecules.proof import EditExtremes, EditVerdicts
from graphcert._results.run import Run
from graphcert._tasks.task import Task
from graphcert._threats.threat import Capacity
from graphcert._types import Label
from graphcert.models._classifier import Classifier
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._model import Model


class VerifyingEdits(Certifier):
    method: EditVerification

    def __init__(self, method: EditVerification) -> None:
        self.method, self._threat, self._form = method, method.regions._threat, MoleculeForm()
        self._floor = EditedFloor(self._threat)

    def setup(self, setup: ModelSetup, graphs: Dataset) -> ModelSetup:
        self._form = setup.molecules or self._form
        return setup._replace(batched=bool(self.method.batched))

    def preview(self, task: Task, graphs: Dataset, *, predicting: bool = False) -> None:
        for region in () if predicting else self._threat.molecules:
            for remark in idle_patterns(region, graphs):
                warn(f"In {region.name!r}, {remark}")

    def prove(self, model: Model, graph: Graph, streams: Streams) -> Job[Proof]:
        found: ClassOutcome = yield _Call(search_class, self._problem(graph))
        own = {"breaks": found.breaks, "safe": found.safe, "molecule": found.molecule}
        return self._verdicts(graph, found.prediction, found.extent, **own)

    def prove_values(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, thresholds: Thresholds
    ) -> Job[list[IntervalProof]]:
        cutoffs = [threshold and threshold.score for threshold in thresholds]
        found: list[ValueOutcome] = yield _Call(search_values, self._problem(graph), (cutoffs,))
        return [
            EditExtremes(
                self._verdicts(graph, 0, extent, molecule=molecule), value, ends, threshold
            )
            for (value, extent, ends, molecule), threshold in zip(found, thresholds, strict=True)
        ]

    @cached_property
    def value_method(self) -> EditValues:
        return EditValues(**vars(self.method))

    def predict(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams
    ) -> Job[Prediction]:
        label: Label = yield _Label(required_molecule(graph).smiles)
        return Prediction(label, False, False)

    def floor_training(self, train: Dataset) -> tuple[Dataset, Noise | None]:
        return as_elements(train), None

    def floor_radii(
        self, floor: Classifier, graph: Graph, keys: Sequence[str]
    ) -> tuple[Label, list[float]]:
        return self._floor.radii(cast(EdgeBlind, floor.model), graph, keys)

    def review(self, run: Run, graphs: Dataset) -> None:
        for caution in run._description.cautions():
            warn(caution)
        super().review(run, graphs)

    def _problem(self, graph: Graph) -> EditProblem:
        method = self.method
        return EditProblem(
            self._threat,
            required_molecule(graph),
            graph.num_nodes,
            self._threat.allowances(method.budget),
            method.limit,
            method.batched,
            method.seconds,
            method.shading,
        )

    def _verdicts(self, graph: Graph, label: Label, extent: Extent, **found: Any) -> EditVerdicts:
        return EditVerdicts(
            Capacity(self._threat, self._threat.sizes(graph)),
            label,
            self.method.budget,
            on_trust=bool(self.method.batched),
            form=self._form,
            **extent._asdict(),
            **found,
        )


@dataclass
class _Call(Request[Any]):
    search: Callable[..., Any]
    problem: EditProblem
    more: tuple[Any, ...] = ()

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Any:
        return self.search(classifier, self.problem, stop, *self.more)


@dataclass
class _Label(Request[Label]):
    smiles: str

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Label:
        return answer_of(classifier, Molecules([self.smiles])).label
