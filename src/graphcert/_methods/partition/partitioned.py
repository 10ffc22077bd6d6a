"""The classifier that a graph's parts elect (Xia et al., ICLR 2024; Li and Wang, 2025)."""

from collections.abc import Iterable
from threading import Event
from typing import Any, Self, cast

from graphcert._engine.engine import Engine
from graphcert._engine.jobs import Request
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.answers import Reading
from graphcert._methods.base import Requests
from graphcert._methods.node_attacks import without_traces
from graphcert._methods.nodes import NodeWork
from graphcert._methods.noiseless import Noiseless, Regions, as_regions, without_edge_features
from graphcert._methods.partition.ballot import Ballot, Votes
from graphcert._methods.partition.node_ballots import NodeBallots
from graphcert._methods.partition.partitioning import Partitioning
from graphcert._methods.partition.parts import parts_of
from graphcert._methods.partition.training import train_on_parts
from graphcert._methods.values.partitioned import Splitting
from graphcert._noise.noise import checked_seed
from graphcert._noise.samples import Samples
from graphcert._progress import step
from graphcert._results.journal import Record
from graphcert._results.proofs.partition import By, Partition, winner
from graphcert._results.run import Run
from graphcert._threats.nodes.refusals import STABLE_IDS
from graphcert._threats.pairs.places import Places
from graphcert._threats.pairs.region import Region
from graphcert._types import Label, PathLike
from graphcert.models._builtin import BuiltIn
from graphcert.models._classifier import Classifier


class Partitioned(Noiseless):
    """The classifier that answers with the label that `model` gives to most of a graph's `parts`.
    Ties go to the earlier class. Certificates are about this classifier, and need no alpha.

    With `by="pairs"`, a hash of two node ids sends each pair to one part, and every part has all
    the nodes. With `by="nodes"`, each node goes to one part, which is the subgraph induced there.
    Either way a flip changes one vote at most.

    `regions` are a list of `Region`s or a `Noise`. An erased region (`delete=1`) goes to no part,
    so any flips there are certified. One without noise is trusted, as are pairs in no region: by
    pairs they go to every part, and no flip there is certified. Any other noise marks a region to
    be split. With `NodeRegion`s, a partition by nodes also certifies attacks on those: each node
    costs one vote, and one with `drop=1` goes to no part. That needs `node_ids`.

    `model` and `classes` are as for `Smoothed`.
    """

    _hashes_ids = True

    def __init__(
        self,
        model: Any,
        regions: Regions = None,
        *,
        parts: int = 30,
        by: str = "pairs",
        classes: Iterable[Label] | None = None,
    ) -> None:
        super().__init__(model, as_regions(regions, Region("all", delete=0.5)), classes)
        self._method = Partition(self._regions, parts, cast(By, by))
        if by == "pairs" and not any(
            region.add or region.delete for region in self._regions._pairs
        ):
            raise GraphCertError(
                "Every region is without noise, and so trusted: each part would be the whole "
                "graph, and no flip could be certified. Give some noise, such as delete=0.5, to "
                "the regions that are to be split."
            )

    @property
    def parts(self) -> int:
        return self._method.parts

    @property
    def by(self) -> str:
        return self._method.by

    def subgraphs(self, graph: Any) -> Samples:
        """The parts of one graph, which is its own anchor. Parts by nodes differ in their nodes:
        loop over them to get one at a time."""
        graphs = self._converted(self._given(graph), self._schema)
        if len(graphs) != 1:
            raise GraphCertError(f"subgraphs takes one graph; got {len(graphs)}.")
        return parts_of(self._method, Places(self._regions._pairs, self._seen(graphs)[0]))

    def fit(self, graphs: Any, *, balanced: bool = False, seed: int | None = 0) -> Self:
        """Train a built-in model on parts of labelled graphs, with `balanced` as in its own `fit`.
        Returns this classifier."""
        if not isinstance(self.model, BuiltIn):
            raise GraphCertError(
                f"fit trains a built-in model, which {self.model!r} is not. Train your own on the "
                "parts that subgraphs gives."
            )
        seen = self._seen(as_dataset(graphs))
        with step("Learning from parts"):
            train_on_parts(self.model, self._method, seen, checked_seed(seed), balanced)
        return self

    def fit_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        hidden: Any = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """As the model's own `fit_nodes`, on copies of the graph that are like its parts."""
        return self.fit(NodeSet.of(graph, nodes, hidden), balanced=balanced, seed=seed)

    def certify(
        self,
        graphs: Any,
        *,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Count each graph's votes, which answer every budget. The options are those of
        `Smoothed.certify`."""
        graphs, partitioning = self._certifier(graphs)
        engine = Engine(workers, executor, device, progress)
        return self._run(partitioning, graphs, engine, baselines, out)

    def certify_nodes(
        self,
        graph: Any,
        nodes: Any,
        *,
        baselines: Any = None,
        workers: int | None = None,
        executor: Any = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """As `Smoothed.certify_nodes`. With `by="nodes"`, every part also holds the target."""
        return self.certify(
            self._nodes_of(graph, nodes),
            baselines=baselines,
            workers=workers,
            executor=executor,
            device=device,
            out=out,
            progress=progress,
        )

    def _certifier(self, graphs: Any) -> tuple[Dataset, Partitioning]:
        seen = self._to_certify(graphs)
        self._refuse_positions(seen)
        partitioning = Partitioning(self._method)
        partitioning.without_edge_features = without_edge_features(seen)
        return seen, partitioning

    def _valuing(self, graphs: Any) -> tuple[Dataset, Splitting]:
        seen, partitioning = self._certifier(graphs)
        return seen, Splitting(partitioning, self._seed)

    def _valuing_to_predict(self) -> Splitting:
        return Splitting(Partitioning(self._method), self._seed)

    def _seen(self, graphs: Dataset) -> Dataset:
        return without_traces(graphs) if self._regions._nodes else graphs

    @property
    def _attacks_nodes(self) -> bool:
        return bool(self._regions._nodes)

    def _to_predict(self, graphs: Any, anchors: Any, trusted: bool) -> Requests:
        requests = super()._to_predict(graphs, anchors, trusted)
        self._refuse_positions(requests.graphs)
        return requests

    def _refuse_positions(self, graphs: Dataset) -> None:
        named = (graph.nodes._named or not graph.num_nodes for graph in graphs._whole)
        if self._attacks_nodes and not all(named):
            raise GraphCertError(f"A node's part goes by its id. {STABLE_IDS}")

    def _node_questions(self, graph: Graph, anchor: Graph) -> NodeWork[Reading]:
        return NodeBallots(
            self._method, Places(self._regions._pairs, graph, anchor), lambda _, v: _label(v)
        )

    def _question(self, graph: Graph, anchor: Graph) -> Request[Reading]:
        return _Winner(Ballot(self._method, Places(self._regions._pairs, graph, anchor)))

    def _description(self) -> Record:
        return self._method.classifier()

    def __repr__(self) -> str:
        return f"Partitioned({self.model!r}, {self._method})"


class _Winner(Request[Reading]):
    def __init__(self, ballot: Ballot) -> None:
        self._ballot = ballot

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Reading:
        return _label(self._ballot.ask(classifier, blocks, stop))


def _label(votes: Votes) -> Reading:
    return Reading(winner(votes.tally), votes.read_graph_attrs)
