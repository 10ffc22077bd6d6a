"""The base of the three classifiers. A subclass supplies its `Certifier`, and how it trains."""

import copy
import inspect
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from graphcert._engine.engine import Engine, ModelSetup
from graphcert._errors import GraphCertError, choices
from graphcert._files import write_atomically
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.derived.marks import union
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.schema import Schema
from graphcert._methods import driver
from graphcert._methods.certifier import Certifier
from graphcert._methods.inputs import InputGuard
from graphcert._methods.interface import Answering
from graphcert._noise.noise import checked_seed
from graphcert._results.journal import Record
from graphcert._results.run import Run
from graphcert._results.shared import shared_attack
from graphcert._results.storage.manifests import MODEL
from graphcert._results.storage.model_file import as_defence
from graphcert._results.storage.own_model import OwnModel, Probes
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._threats import support, toml
from graphcert._threats.budget import Budget, Quotas
from graphcert._types import (
    ExecutorLike,
    GraphLike,
    GraphsLike,
    Label,
    ModelLike,
    NodesLike,
    PathLike,
)
from graphcert.models import _saving
from graphcert.models._adapters.users_model import as_model
from graphcert.models._builtin import BuiltIn
from graphcert.models._classifier import checked_classes
from graphcert.models._model import Model


class Training(NamedTuple):
    """The attacks to expect, on each answer and on all nodes at once, and the options of `fit`."""

    budget: Budget | None
    shared: Budget | None
    balanced: bool
    seed: int


class CertifiedClassifier(InputGuard, Answering):
    # The name of its `Method`.
    _method_name: ClassVar[str]
    # What shortens certifying, and predicting. The estimate of a long call names it.
    _to_certify_sooner: ClassVar[str] = "give fewer graphs or nodes"
    _to_predict_sooner: ClassVar[str] = _to_certify_sooner
    # The one that was last asked for.
    _budget: Quotas | None = None
    # For a model of the user's, once graphs have been certified: what its file will ask it.
    _probes: Probes | None = None

    def __init__(self, model: ModelLike, classes: Iterable[Label] | None) -> None:
        self.model = as_model(model)
        self._named_classes = None if classes is None else checked_classes(classes, self.model)

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """The labels of the model's score columns, or None if they are not named."""
        return self.model.classes or self._named_classes

    # Each takes the options of its proof as keywords; the first also the graphs to certify.
    _certifier: Callable[..., Certifier]
    _predictor: Callable[..., Certifier]

    @property
    @abstractmethod
    def _use(self) -> support.Use:
        """Its column in the table of support."""

    @abstractmethod
    def _setup(self, graphs: Dataset, schema: Schema, task: Task) -> ModelSetup: ...

    @abstractmethod
    def _train(self, model: BuiltIn, graphs: Dataset, how: Training) -> None: ...

    def _description(self) -> Record | None:
        """`Method.classifier` of its runs."""
        return None

    def _training(self, graphs: Dataset, budget: Budget | None) -> str:
        """What stands between "Training WL" and the number of graphs."""
        return "on"

    def _aiming_at(self, budget: Budget, task: Task) -> dict[str, Any]:
        """The options of `certify` that spend the work on this budget."""
        return {}

    def _answering(self, budgets: Sequence[Budget]) -> dict[str, Any]:
        """The options of `certify` with which one run answers all these budgets."""
        return {}

    def _preview(
        self, task: Task, graphs: Dataset, budgets: Sequence[Budget], **options: Any
    ) -> None:
        """Before any training: warn of options that cannot certify these budgets."""

    def fit(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train a built-in model for this classifier, in place.

        `Smoothed` trains it on noisy copies. `Partitioned` trains it on parts, which by pairs are
        made under fresh hashes. `Verified` trains it on the graphs themselves, against `budget`
        where the model can do that.

        Args:
            graphs: Graphs with classes, values or targets.
            budget: The attack to expect, which only `Verified` uses. `WL` learns against flips of
                edges, removed nodes, swapped labels and, for classes, edits of molecules.
                `Additive` learns against flips of edges, and `Morgan` against edits. Other models,
                and any against flips of features, are trained as usual. A share or a limit for each
                node counts as its total on the median graph, and a share as one flip at least. By
                default no attack is expected.
            balanced: Let each class count alike, however few graphs it has. That trades plain
                accuracy for the balanced one, and changes nothing in how a certificate is proven.
            seed: Decides the training. None draws a new seed.

        Returns:
            This classifier. Its schema is settled afresh.

        Raises:
            GraphCertError: If the model is not a built-in; if it cannot learn from these graphs or
                against this budget; or if the budget is not valid. Train a model of your own first:
                on `noise.sample(graph)` to smooth it, or on `subgraphs(graph)` for a partition.
        """
        return self._fit(as_dataset(graphs), Training(budget, None, balanced, checked_seed(seed)))

    def fit_nodes(
        self,
        graph: GraphLike,
        nodes: NodesLike,
        *,
        hidden: NodesLike | None = None,
        budget: Budget | None = None,
        shared: Budget | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train a built-in model on the classes of some nodes, as `fit` does on graphs.

        Args:
            graph: One graph, whose `node_y` holds the classes.
            nodes: The training nodes: positions, a mask, or the name of one of `graph.node_splits`.
            hidden: Nodes to remove during training, such as the test nodes. A model that was
                trained on their edges may have memorised them, which flatters its certificates. By
                default none.
            budget: The attack to expect on each node. Only a verified `Neighbours` is trained
                against it.
            shared: One attack to expect on all nodes together, likewise.
            balanced: Let each class count alike.
            seed: Decides the training. None draws a new seed.

        Returns:
            This classifier.

        Raises:
            GraphCertError: If the model is not a built-in for nodes; if a training node has no
                class, or is hidden; or if a budget is not valid, or is one that `Neighbours` cannot
                be trained against, such as an attack on nodes or features.
        """
        how = Training(budget, shared, balanced, checked_seed(seed))
        return self._fit(NodeSet.of(graph, nodes, hidden), how)

    def _fit(self, graphs: Dataset, how: Training) -> Self:
        if not isinstance(self.model, BuiltIn):
            raise GraphCertError(
                f"fit trains a built-in model, which {self.model!r} is not. Train your own first: "
                "on noise.sample(graph) to smooth it, or on the parts that subgraphs gives."
            )
        for budget in (how.budget, how.shared):
            self._regions._threat.check_budget({} if budget is None else budget)
        self._train(self.model, graphs, how)
        return self

    def save(self, path: PathLike) -> None:
        """Write this classifier to one file, with its regions, its schema and its model.

        [`load_defence`][graphcert.load_defence] reads the file, and says what it holds of a model
        of your own. It never holds code.

        Args:
            path: The file to write, such as `model.safetensors`. An ordinary file there is
                replaced, whole or not at all.

        Raises:
            GraphCertError: If a built-in is untrained; if the model is your own and has certified
                no graphs yet; if a rule of the regions is a Python function; if a class is not a
                number, text or a tuple of those; or if the file cannot be written, or belongs to a
                stored run.
        """
        self._write(path, as_defence(self._budget))

    def _write(self, path: PathLike, defence: Record | None) -> None:
        """Whatever goes wrong, an earlier file at `path` stays whole."""
        write_atomically(Path(path), self._file(defence))

    def _file(self, defence: Record | None, run: Run | None = None) -> bytes:
        """That of a run has no weights of the user's, since its folder is handed to others."""
        toml.dumps(self._regions.regions)  # Refuses rules that are Python functions.
        own, about = None, self._description()
        if not _saving.is_built_in(self.model):
            if self._probes is None or (schema := self._own_schema) is None:
                raise GraphCertError(
                    f"This classifier has certified nothing yet, so it is not known what graphs "
                    f"{self.model!r} takes, and a file could not tell it from another model. "
                    "Certify a few graphs first."
                )
            known = self._named_classes, getattr(self, "deterministic", True), self._probes
            fingerprint = None if run is None else run.settings.fingerprints.get("model")
            own = OwnModel(self.model, *known).contents(schema, fingerprint, weights=run is None)
        noise, extras = None if about else self._regions, {"classifier": about, "defence": defence}
        return _saving.dumps(self.model, noise, schema=self._schema, extras=extras, own=own)

    def _keep_beside(self, run: Run, folder: Path) -> None:
        """A user's model is saved last, since only its certificates show what it reads."""
        if os.path.lexists(folder / MODEL):
            return
        try:
            content = self._file(as_defence(self._budget), run)
        except GraphCertError:  # No file can spell its rules, and the run is whole without one.
            return
        write_atomically(folder / MODEL, content)

    def _with_model(self, model: Model) -> Self:
        other = copy.copy(self)
        other.model, other._certified = model, None
        return other

    def _nodes_of(self, graph: GraphLike, nodes: NodesLike) -> NodeSet:
        self.model.for_nodes()  # A model of whole graphs is told so before all else.
        return NodeSet.of(self._given(graph), nodes)

    def _setup_for(self, graphs: Dataset, task: Task | None = None) -> ModelSetup:
        """To certify them."""
        task = task or task_of(graphs)
        return self._setup(graphs, task.settling(self._schema_for(graphs)), task)

    def _certify(
        self,
        task: Task,
        data: GraphsLike,
        record: Mapping[str, Any] | None = None,
        /,
        *,
        baselines: GraphsLike | NodesLike | None = None,
        shared: Budget | None = None,
        workers: int | None = None,
        executor: ExecutorLike | None = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> list[Run]:
        self._check_options(self.certify, options)
        if task.has_intervals and task_of(data).shares_graph:
            raise GraphCertError("Values and tasks are those of whole graphs. Use certify_nodes.")
        support.require(self._use, task, self._regions._threat, options.get("budget"))
        graphs = self._to_certify(data)
        if shared is not None:
            attack = shared_attack(shared, task, self._regions, graphs._whole)
            record = {**(record or {}), "shared": attack}
        certifier = self._certifier(graphs, **options)
        engine = Engine(workers, executor, device, progress, self._to_certify_sooner)
        train = None if baselines is None else task.training_data(graphs, baselines)
        if train is not None and not task.shares_graph:
            train = self._like(train, graphs)
        task = task.resolved(self.model, self.classes, self._schema, graphs, *filter(None, [train]))
        setup = self._setup_for(graphs, task)
        runs = driver.certify(certifier, setup, graphs, engine, train=train, out=out, record=record)
        digest = None if out is not None else _digest_as_now(self.model)
        for run in runs:
            run._model_digest = digest
        self._settle(runs)
        if not _saving.is_built_in(self.model):
            self._probes = Probes.of(task, graphs, self._regions._threat.of_molecules)
            if out is not None:
                self._keep_beside(runs[0], Path(out))
        certifier.review(runs[0], graphs)  # What it warns of is the same for every target.
        return runs

    def _predict(
        self,
        task: Task,
        data: GraphsLike,
        nodes: NodesLike | None = None,
        /,
        *,
        anchors: GraphsLike | None = None,
        trusted: bool = False,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> dict[str | None, list[Label]]:
        self._check_options(self.predict, options)
        if self._regions._threat.of_molecules:
            support.require(
                self._use, task, self._regions._threat, {self._regions._threat.main_key: 1}
            )
        requests = self._to_predict(data, anchors, trusted)
        graphs, certifier = task.among(requests.graphs, nodes), self._predictor(**options)
        task = task.to_predict(self.model, self.classes, self._schema, graphs)
        setup = self._setup(requests.graphs, requests.schema, task)
        engine = Engine(workers, None, device, progress, self._to_predict_sooner)
        answers = driver.predict(certifier, setup, graphs, requests.anchors, engine)
        if not requests.are_anchored:
            self._refuse_unanchored(union(marks for _, marks in answers))
        return {each.target: [row[k] for row, _ in answers] for k, each in enumerate(task.targets)}

    def _check_options(self, public: Callable[..., Any], options: Mapping[str, Any]) -> None:
        if inspect.getfullargspec(public).varkw:  # An override, which only passes them on.
            return
        known = list(inspect.signature(public).parameters)[1:]
        for name in sorted(options.keys() - known):
            kind = type(self).__name__
            raise GraphCertError(f"{kind} has no option {name}. {choices(name, known)}")

    def _settle(self, runs: Sequence[Run]) -> None:
        """After certifying."""
        schema, method = runs[0].settings.schema, runs[0]._method
        assert schema is not None
        certificates = [certificate for run in runs for certificate in run]
        derived = schema.derived | union(c._derived for c in certificates)
        reads = any(c._capacity.edge_features for c in certificates)
        reads |= (earlier := self._own_schema) is not None and earlier.reads_edge_features
        self._adopt(replace(schema, derived=derived, reads_edge_features=reads))
        self._budget = dict(method.budget_asked() or self._budget or {}) or None


def _digest_as_now(model: Model) -> Callable[[], str | None] | None:
    """A built-in's digest can wait, since training it again replaces its arrays and edits none."""
    if _saving.is_built_in(model):
        return copy.copy(model).content_digest
    return partial(str, digest) if (digest := model.content_digest()) else None
