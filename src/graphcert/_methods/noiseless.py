"""What the classifiers without noise share."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Job, Ledger, Request
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, first_with_edge_features
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._graphs.schema import Schema
from graphcert._methods.answers import Reading
from graphcert._methods.certifier import Certifier
from graphcert._methods.nodes import Marked, NodeWork, predicted
from graphcert._methods.values.of_values import OfValues
from graphcert._noise.noise import Noise
from graphcert._results.journal import Record
from graphcert._results.run import Run
from graphcert._threats.nodes.region import NodeRegion
from graphcert._threats.pairs import toml
from graphcert._threats.pairs.region import Noisy, Region
from graphcert._types import Label, PathLike
from graphcert.models import _saving
from graphcert.models._adapt import as_model
from graphcert.models._checks.probes import ForVariants
from graphcert.models._classifier import checked_classes
from graphcert.models._model import Model, may_read_edge_features

Regions = Noise | Iterable[Region | NodeRegion] | None


class Noiseless(OfValues):
    def __init__(self, model: Any, regions: Noise, classes: Iterable[Label] | None) -> None:
        self.model, self._regions = as_model(model), regions
        self._named_classes = None if classes is None else checked_classes(classes, self.model)
        # If the command line is the caller: the seed of its split and training.
        self._seed = 0

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.model.classes or self._named_classes

    @property
    def regions(self) -> tuple[Region | NodeRegion, ...]:
        return (*self._regions._pairs, *self._regions._nodes)

    @abstractmethod
    def _question(self, graph: Graph, anchor: Graph) -> Request[Reading]:
        """Asks for the graph's label."""

    @abstractmethod
    def _node_questions(self, graph: Graph, anchor: Graph) -> NodeWork[Reading]:
        """The same for nodes."""

    @abstractmethod
    def _description(self) -> Record:
        """`Method.classifier` of its runs."""

    def predict(
        self,
        graphs: Any,
        *,
        anchors: Any = None,
        trusted: bool = False,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """The labels of the very classifier that is certified; None where the model gives NaN.

        `anchors` and `trusted` are as for `Smoothed.predict`.
        """
        graphs, clean, _, schema = requests = self._to_predict(graphs, anchors, trusted)

        def job(model: Model, index: int) -> Job[Marked]:
            return _anchored(
                graphs[index], model, (yield self._question(graphs[index], clean[index]))
            )

        engine = Engine(workers, None, device, progress)
        answers = engine.run("Predicting", self._subject(graphs, schema), graphs, job, Ledger())
        return self._labels(answers, requests)

    def predict_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        anchors: Any = None,
        trusted: bool = False,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """As `predict`, for each of `nodes`. With `anchors`, those are positions in the anchor."""
        graphs, clean, _, schema = requests = self._to_predict(graph, anchors, trusted)
        targets, engine = NodeSet.of(graphs, nodes), Engine(workers, None, device, progress)
        work, finish = self._node_questions(graphs[0], clean[0]), partial(_anchored, graphs[0])
        answers = predicted(work, self._subject(graphs, schema), targets, engine, finish)
        return self._labels(answers, requests)

    def _write(self, path: PathLike, defence: Record | None) -> None:
        toml.dumps(self.regions)  # Refuses rules that are Python functions.
        extras = {"classifier": self._description(), "defence": defence}
        _saving.save(self.model, path, None, self._schema, extras)

    def _subject(self, graphs: Dataset, schema: Schema) -> Subject:
        probing = probing_noise(graphs._whole)
        return Subject(self.model, self.classes, probing, schema)

    def _run(
        self,
        certifier: Certifier,
        graphs: Dataset,
        engine: Engine,
        baselines: Any,
        out: PathLike | None,
    ) -> Run:
        run = certifier.certify(
            self._subject_for(graphs),
            graphs,
            engine,
            # No result depends on the seed, and a fixed one keeps stored runs the same.
            seed=self._seed,
            baselines=self._baselines_for(graphs, baselines),
            out=out,
            command=self._command,
        )
        run._model_digest = None if run.folder else _digest_as_now(self.model)
        self._settle([run])
        certifier.review(run, graphs)
        return run


def without_edge_features(graphs: Dataset) -> Derived:
    """Where no graph has an edge, or others have features, a changed one may come with some."""
    whole = graphs._whole
    may_gain = first_with_edge_features(whole) or not any(len(graph.edges) for graph in whole)
    return Derived.EDGE_COLUMNS if may_gain else Derived.NOTHING


def _anchored(graph: Graph, model: Model, answer: Reading) -> Marked:
    has_features = graph.edge_features is not None and may_read_edge_features(model)
    reads = has_features and answer.read_edge_features
    return answer.label, seen_by_model(graph, reads, answer.read_graph_attrs)


def _digest_as_now(model: Model) -> Callable[[], str | None] | None:
    """A built-in's digest can wait, since training it again replaces its arrays and edits none."""
    if _saving.is_built_in(model):
        return copy.copy(model).content_digest
    return partial(str, digest) if (digest := model.content_digest()) else None


def as_regions(regions: Regions, default: Region) -> Noise:
    try:
        noise = (
            regions
            if isinstance(regions, Noise)
            else Noise([default] if regions is None else regions)
        )
    except GraphCertError:
        if isinstance(regions, list | tuple) and regions and isinstance(regions[0], Noisy):
            raise
        raise GraphCertError(
            f"regions must be a Noise, or a list of Regions; got {regions!r}. Read a file with "
            "Noise.load."
        ) from None
    if noise._features:
        raise GraphCertError(
            "Only smoothing certifies flips of features. Use Smoothed (--method smoothing), or "
            f"leave the region {noise._features[0].name!r} out."
        )
    return noise


def without_noise(regions: Regions) -> Noise:
    return as_regions(regions, Region("all"))._without_noise()


def probing_noise(graphs: Dataset) -> Noise:
    """Makes the changed graphs on which a model is checked before it is used without noise."""
    has_features = any(graph.edge_features is not None for graph in graphs)
    largest = max((graph.num_nodes for graph in graphs), default=0)
    return ForVariants.uniform(add=0 if has_features else 0.5 / (largest + 1), delete=0.3)
