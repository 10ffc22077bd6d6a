"""The smoothed classifier."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from graphcert._engine.run_ledger import Plan, open_ledger
from graphcert._engine.scheduler import Job, run_jobs
from graphcert._engine.workers import Workers, open_workers
from graphcert._errors import GraphCertError, probability, warn, whole_number
from graphcert._graphs.dataset import (
    Dataset,
    as_dataset,
    examined_dataset,
    first_with_edge_features,
    with_edge_features,
)
from graphcert._graphs.derived.anchors import paired
from graphcert._graphs.derived.detect import seen_by_model
from graphcert._graphs.graph import Graph
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.targets import refuse_rows_as_classes, warn_of_empty_graphs
from graphcert._methods.smoothing import polls
from graphcert._methods.smoothing.polls import Poll
from graphcert._noise.coverage import warn_of_empty_regions
from graphcert._noise.noise import Noise, checked_noise, checked_seed, is_certain
from graphcert._noise.sampler import Sampler
from graphcert._progress import progress_bar
from graphcert._results.certificate import Certificate, room_of, shows_edge_features
from graphcert._results.run import Run, Settings
from graphcert._results.storage.model_file import warn_unless_certified
from graphcert._results.storage.writing import versions
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.pairs.layout import Layout
from graphcert._types import Label, PathLike
from graphcert.models import _saving
from graphcert.models._adapt import as_model
from graphcert.models._checks.preflight import blaming_graph, ready
from graphcert.models._checks.probes import draw
from graphcert.models._checks.witness import Testify, witness
from graphcert.models._classifier import Classifier, checked_classes
from graphcert.models._model import Model, may_read_edge_features


class Smoothed:
    """The classifier that answers with the label that `model` most probably gives to a noisy copy
    of the graph. Certificates are about this classifier, never about `model` itself.

    `model` is one of `graphcert.models`, or a function from `Samples` to labels (1-D) or scores
    (2-D). Several threads may call it at once. `classes` names the score columns, and is required
    when the graphs' labels are not 0..k-1. A model that draws random numbers must be declared with
    `deterministic=False`.
    """

    def __init__(
        self,
        model: Any,
        noise: Noise,
        *,
        classes: Iterable[Label] | None = None,
        deterministic: bool = True,
    ) -> None:
        self.model = as_model(model)
        self.noise = checked_noise(noise)
        self._named_classes = None if classes is None else checked_classes(classes, self.model)
        self.deterministic = deterministic
        # The command line, if that is the caller, for runs to record.
        self._command: str | None = None
        # What earlier graphs were like. An attacker's flips can hide both, by making a graph's
        # arcs symmetric or by deleting its last edge.
        self._directed: bool | None = None
        self._with_edge_features: Graph | None = None

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return self.model.classes or self._named_classes

    def save(self, path: PathLike) -> None:
        """Write a built-in model together with this noise."""
        _saving.save(self.model, path, self.noise)

    @classmethod
    def load(cls, path: PathLike) -> "Smoothed":
        """Read what `save` wrote, or a saved model with the noise that it was trained on."""
        model, noise = _saving.read(path)
        if noise is None:
            raise GraphCertError(f"{path} holds no noise. Use Smoothed(models.load(path), noise).")
        warn_unless_certified(path, model, noise)
        return cls(model, noise)

    def certify(
        self,
        graphs: Any,
        *,
        samples: int = 100_000,
        alpha: float = 0.01,
        seed: int | None = None,
        until: Budget | None = None,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Certify each graph from `samples` votes. Each certificate is false with probability at
        most `alpha`, however many budgets are asked of it.

        `until` stops a graph once that budget is certified or out of reach. `baselines` takes
        training graphs, on which the majority class and an edge-blind model are fitted. Without
        a seed, one is drawn and kept in `run.seed`. The votes do not depend on `workers` or
        `executor`, which is a Dask `Client` or a `concurrent.futures` executor. `progress` shows a
        bar, by default on a terminal alone.

        `out` is a folder where each graph is stored as it finishes. The same call again resumes,
        with the recorded seed if none is given; any other call is refused.
        """
        graphs = examined_dataset(graphs, directed=bool(self._directed))
        if not graphs:
            raise GraphCertError("There are no graphs to certify. Give at least one.")
        samples, alpha = (
            whole_number(samples, "samples", 1),
            probability(alpha, "alpha", strict=True),
        )
        goal = None if until is None else normalised(until)
        self.noise._problem(goal or {})
        train = None if baselines is None else as_dataset(baselines, directed=graphs.directed)
        settings = Settings(
            data=graphs.name,
            samples=samples,
            alpha=alpha,
            seed=None if seed is None else checked_seed(seed),
            until=goal,
            pilot=1 if self._certain else polls.pilot_request(samples).votes,
            deterministic=bool(self.deterministic),
            command=self._command,
            versions=versions(),
        )

        def jobs(model: Model, indices: list[int]) -> Iterator[Job[Certificate]]:
            for index in indices:
                graph = graphs[index]
                layout = Layout(self.noise.regions, graph)
                sampler = Sampler(layout, graph, samples)
                poll = self._certificate(model, graph, layout, sampler.nodes, samples, alpha, goal)
                yield Job(index, graph.name, sampler, poll, samples)

        with open_ledger(
            out, Plan(self.model, self.classes, self.noise, graphs, train), settings
        ) as ledger:
            left = [index for index in range(len(graphs)) if index not in ledger.done]
            if ledger.needs_model:
                with (
                    self._voting(graphs, device, workers, executor) as (classifier, testify, pool),
                    progress_bar("Certifying", len(left), progress) as advance,
                ):
                    _check_targets(classifier, graphs, self.noise)
                    ledger.begin(classifier, testify)
                    work = jobs(classifier.model, left)
                    for done in run_jobs(work, pool, ledger.seed, advance, salvage=out is not None):
                        ledger.add(*done)
            run = ledger.finish()
        self._directed = self._directed or graphs.directed
        self._with_edge_features = first_with_edge_features(graphs)
        warn_of_empty_regions(self.noise, [certificate._room.sizes for certificate in run])
        warn_of_empty_graphs(graphs)
        _warn_of_foreign_labels(run, graphs)
        return run

    def predict(
        self,
        graphs: Any,
        *,
        samples: int = 1_000,
        alpha: float = 0.01,
        seed: int | None = None,
        anchors: Any = None,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """A label for each graph, or None where the votes are too close. A label differs from the
        smoothed classifier's with probability at most `alpha`.

        `anchors` are the trusted graphs, one for each graph or one for all, that an anchored
        classifier takes all but the edges from. They go by name, or else in order. Nodes are
        matched by id, and those that a graph has lost are put back. In deployment leave `seed`
        out: an attacker who knows the seed knows the noise.

        PyG data is read as directed if the anchors are, or if earlier graphs were.
        """
        directed, like = bool(self._directed), self._with_edge_features
        if anchors is not None:
            anchors = examined_dataset(anchors, directed=directed)
            directed, like = anchors.directed, first_with_edge_features(anchors)
        read = examined_dataset if anchors is None else as_dataset
        graphs = read(graphs, directed=directed)
        given = with_edge_features(graphs, like)
        pairs = [(graph, graph) for graph in given] if anchors is None else paired(given, anchors)
        graphs = Dataset((graph for graph, _ in pairs), name=graphs.name)
        samples, alpha = (
            whole_number(samples, "samples", 1),
            probability(alpha, "alpha", strict=True),
        )
        shown: list[Nodes] = []

        def jobs() -> Iterator[Job[Label]]:
            for index, (graph, anchor) in enumerate(pairs):
                sampler = Sampler(Layout(self.noise.regions, anchor), graph, samples)
                shown.append(sampler.nodes)
                poll = polls.prediction(samples, alpha, self._certain)
                yield Job(index, graph.name, sampler, poll, samples)

        seed = checked_seed(seed, bits=128)
        with (
            self._voting(graphs, device, workers, None) as (classifier, _, pool),
            progress_bar("Predicting", len(graphs), progress) as advance,
        ):
            done = dict(run_jobs(jobs(), pool, seed, advance))
        if anchors is None:
            _warn_of_own_anchors(classifier.model, self.noise, graphs, shown)
        # One odd request must not undo the certificates of undirected graphs.
        if graphs.directed and self._directed is None:
            self._directed = True
        return [done[index] for index in range(len(graphs))]

    @property
    def _certain(self) -> bool:
        return self.deterministic and is_certain(self.noise)

    def _certificate(
        self,
        model: Model,
        graph: Graph,
        layout: Layout,
        shown: Nodes,
        samples: int,
        alpha: float,
        until: Budget | None,
    ) -> Poll[Certificate]:
        room = room_of(self.noise, graph, layout.sizes(graph), may_read_edge_features(model))
        if self._certain:
            evidence = yield from polls.exact(alpha)
        elif until is None:
            evidence = yield from polls.fixed(samples, alpha)
        else:
            evidence = yield from polls.sequential(samples, alpha, room.problem(until))
        about: dict[str, Any] = {"evidence": evidence, "y": graph.y, "name": graph.name}
        certificate = Certificate(self.noise, room, evidence.bounds(), evidence.leader, **about)
        return certificate._about(graph, read_graph_attrs=shown._graph_attrs.was_read)

    @contextmanager
    def _voting(
        self, graphs: Dataset, device: str | None, workers: int | None, executor: Any
    ) -> Iterator[tuple[Classifier, Testify | None, Workers]]:
        with self._ready(graphs, device) as classifier:
            testify = witness(classifier, graphs, self.noise) if self.deterministic else None
            with open_workers(classifier, workers, executor, testify) as pool:
                yield classifier, testify, pool

    def _ready(self, graphs: Dataset, device: str | None) -> AbstractContextManager[Classifier]:
        return ready(self.model, self.classes, graphs, self.noise, self.deterministic, device)

    def __repr__(self) -> str:
        return f"Smoothed({self.model!r}, {self.noise})"


def _check_targets(classifier: Classifier, graphs: Dataset, noise: Noise) -> None:
    if any(isinstance(label, tuple) for label in graphs.classes):
        with blaming_graph(graphs, 0):
            answers = classifier.classes or classifier.labels(draw(graphs[0], noise, 0))
        refuse_rows_as_classes(graphs.classes, answers)


def _warn_of_own_anchors(model: Model, noise: Noise, graphs: Dataset, shown: list[Nodes]) -> None:
    def is_anchored(graph: Graph, nodes: Nodes) -> bool:
        on_edges = may_read_edge_features(model) and shows_edge_features(noise, graph)
        return bool(seen_by_model(graph, on_edges, nodes._graph_attrs.was_read))

    if noise.anchored or any(map(is_anchored, graphs, shown)):
        warn(
            "This classifier is anchored, and each graph is serving as its own anchor. No "
            "certificate covers that on a changed graph: pass the trusted graphs as anchors=."
        )


def _warn_of_foreign_labels(run: Run, graphs: Dataset) -> None:
    predicted, known = {c.prediction for c in run} - {None}, graphs.classes
    if len(known) > 1 and predicted - known.keys() and known.keys() - predicted:
        warn(
            f"The model predicts {sorted(map(repr, predicted))}, and the graphs are labelled "
            f"{sorted(map(repr, known))}. Check that it spells labels as the data does."
        )
