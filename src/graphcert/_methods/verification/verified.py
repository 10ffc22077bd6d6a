"""The model itself as the classifier."""

from collections.abc import Iterable, Mapping
from threading import Event
from typing import Any

from graphcert._engine.engine import Engine, Subject
from graphcert._engine.jobs import Request
from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.schema import Schema
from graphcert._methods.answers import Reading, answer_of, watched_sample
from graphcert._methods.node_attacks import refuse_unsteady_data
from graphcert._methods.nodes import NodeWork
from graphcert._methods.noiseless import Noiseless, Regions, without_edge_features, without_noise
from graphcert._methods.values.verified import Ranging
from graphcert._methods.verification import edge_values as attackers_features
from graphcert._methods.verification.node_searches import NodeAnswers
from graphcert._methods.verification.verifying import Verifying
from graphcert._results.journal import Record
from graphcert._results.proofs.verification import Verification
from graphcert._results.run import Run
from graphcert._threats.budget import Budget, normalised
from graphcert._threats.nodes.refusals import (
    refuse_anchored_graphs,
    refuse_labels_after_removals,
    refuse_repeated_labels,
)
from graphcert._types import Label, PathLike
from graphcert.models._classifier import Classifier
from graphcert.models._model import may_read_edge_features

LIMIT = 1_000_000


class Verified(Noiseless):
    """A deterministic model, as it answers on one graph alone. Certificates are about the model
    itself: there is no noise, and no alpha.

    `model` and `classes` are as for `Smoothed`. `regions` name the parts of a budget: a list of
    `Region`s or a `Noise`, whose probabilities are ignored. By default there is one, `all`.
    With `NodeRegion`s, a budget may also remove nodes and swap their labels; the model then
    gets no node ids.
    """

    _answers_by_regions = False

    def __init__(
        self, model: Any, regions: Regions = None, *, classes: Iterable[Label] | None = None
    ) -> None:
        super().__init__(model, without_noise(regions), classes)

    def certify(
        self,
        graphs: Any,
        *,
        budget: Budget,
        limit: int = LIMIT,
        batched: bool | None = None,
        edge_values: Any = None,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Prove `budget` on each graph, or break it with a counterexample, or leave it open.

        The model is asked about every variant that no bound covers, from few flips to many, and
        about `limit` at most for a graph. A budget with more is open, unless fewer flips break it.

        Variants go in batches only where that is seen to be safe: to a module whose operations
        are all continuous, and to a function whose scores are the same to the last bit there.
        Such certificates say what they assume. `batched=False` asks about each variant alone, and
        assumes nothing. `batched=True` is your word that batches move scores only by rounding.

        If the model reads edge features, `edge_values` lists the rows that an attacker can give to
        an added edge; by default those that the graphs' reader knows, such as the types of bonds.
        Without a list, additions are never proven.

        The other options are those of `Smoothed.certify`.
        """
        graphs, verifying = self._certifier(graphs, budget, limit, batched, edge_values)
        engine = Engine(workers, executor, device, progress)
        return self._run(verifying, graphs, engine, baselines, out)

    def certify_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        budget: Budget,
        limit: int = LIMIT,
        batched: bool | None = None,
        edge_values: Any = None,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """As `certify`, for each of `nodes`; see `Smoothed.certify_nodes`.

        The variants are those of the whole graph, so this suits small graphs, deletions and small
        regions.
        """
        return self.certify(
            self._nodes_of(graph, nodes),
            budget=budget,
            limit=limit,
            batched=batched,
            edge_values=edge_values,
            baselines=baselines,
            workers=workers,
            executor=executor,
            device=device,
            out=out,
            progress=progress,
        )

    def _certifier(
        self, graphs: Any, budget: Budget, limit: int, batched: bool | None, edge_values: Any
    ) -> tuple[Dataset, Verifying]:
        graphs = self._to_certify(graphs)
        needs_values = edge_values is not None or may_read_edge_features(self.model)
        method = Verification(
            self._regions,
            normalised(budget),
            whole_number(limit, "limit"),
            None if batched is None else bool(batched),
            attackers_features.listed(edge_values, graphs._whole) if needs_values else None,
        )
        edits = method.threat.edits(method.budget)
        if "delete" in edits:
            self._refuse_unsafe_removals(graphs, method.budget)
        if "label" in edits:
            refuse_repeated_labels(self._regions._nodes, graphs._whole)
        verifying = Verifying(method)
        verifying.without_edge_features = without_edge_features(graphs)
        return graphs, verifying

    def _valuing(
        self,
        graphs: Any,
        budget: Budget,
        limit: int = LIMIT,
        batched: bool | None = None,
        edge_values: Any = None,
    ) -> tuple[Dataset, Ranging]:
        seen, verifying = self._certifier(graphs, budget, limit, batched, edge_values)
        return seen, Ranging(verifying, self._seed)

    def _valuing_to_predict(self) -> Ranging:
        return Ranging(Verifying(Verification(self._regions, {}, 0)), self._seed)

    def _refuse_unsafe_removals(self, graphs: Dataset, budget: Mapping[str, float]) -> None:
        refuse_anchored_graphs(graphs)
        if self._regions.anchored:
            raise GraphCertError(
                "An anchored region fixes a graph's nodes, so it does not go with removing them. "
                "Use rules on node data."
            )
        refuse_unsteady_data(self._regions, graphs)
        edits = self._regions._threat.edits
        removals = sum(count for key, count in budget.items() if "delete" in edits({key: 1}))
        refuse_labels_after_removals(graphs._whole, removals)

    def _subject(self, graphs: Dataset, schema: Schema) -> Subject:
        return super()._subject(graphs, schema)._replace(hides_ids=self._hides_ids)

    @property
    def _hides_ids(self) -> bool:
        return bool(self._regions._nodes)

    @property
    def _swaps_labels(self) -> bool:
        return any(region.labels for region in self._regions._nodes)

    def _question(self, graph: Graph, anchor: Graph) -> Request[Reading]:
        return _Label(graph)

    def _node_questions(self, graph: Graph, anchor: Graph) -> NodeWork[Reading]:
        return NodeAnswers(graph)

    def _description(self) -> Record:
        return Verification(self._regions, {}, 0).classifier()

    def __repr__(self) -> str:
        return f"Verified({self.model!r})"


class _Label(Request[Reading]):
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Reading:
        sample = watched_sample(self._graph)
        return Reading.of(answer_of(classifier.by_itself(), sample).label, sample, classifier.model)
