"""The classifier that a graph's parts elect (Xia et al., ICLR 2024; Li and Wang, 2025)."""

from collections.abc import Iterable
from typing import Self, cast

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._methods.base import Training
from graphcert._methods.inputs import PredictionInputs, without_traces
from graphcert._methods.noiseless import Noiseless, Regions, as_regions, without_edge_features
from graphcert._methods.partition.partitioning import Partitioning
from graphcert._methods.partition.parts import parts_of
from graphcert._methods.partition.training import train_on_parts
from graphcert._noise.samples import Samples
from graphcert._progress import step
from graphcert._results.journal import Record
from graphcert._results.proofs.partition import By, Partition
from graphcert._results.run import Run
from graphcert._tasks.node_class import task_of
from graphcert._threats import support
from graphcert._threats.budget import Budget
from graphcert._threats.features import as_flippable
from graphcert._threats.nodes.refusals import STABLE_IDS
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import Region
from graphcert._types import ExecutorLike, GraphLike, GraphsLike, Label, ModelLike, PathLike
from graphcert._wording import option
from graphcert.models._builtin import BuiltIn
from graphcert.models._model import Model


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
    costs one vote, and one with `drop=1` goes to no part. That needs `node_ids`. With
    `FeatureRegion`s it certifies flips of features, each for one vote, or for none if erased.

    `model` and `classes` are as for `Smoothed`.
    """

    _method_name, _hashes_ids = Partition.name, True
    _to_certify_sooner = _to_predict_sooner = f"lower {option('parts')}"

    def __init__(
        self,
        model: ModelLike,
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

    @property
    def _use(self) -> support.Use:
        return support.PARTITION[self.by]

    def subgraphs(self, graph: GraphLike) -> Samples:
        """The parts of one graph, which is its own anchor. Parts by nodes differ in their nodes:
        loop over them to get one at a time."""
        graphs = self._converted(self._given(graph), self._schema)
        if len(graphs) != 1:
            raise GraphCertError(f"subgraphs takes one graph; got {len(graphs)}.")
        return parts_of(self._method, PairIndex(self._regions._pairs, self._seen(graphs)[0]))

    def certify(
        self,
        graphs: GraphsLike,
        *,
        baselines: GraphsLike | None = None,
        workers: int | None = None,
        executor: ExecutorLike | None = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Count each graph's votes, which answer every budget. The options are those of
        `Smoothed.certify`."""
        return self._certify(
            task_of(graphs),
            graphs,
            baselines=baselines,
            out=out,
            workers=workers,
            executor=executor,
            device=device,
            progress=progress,
        )[0]

    def _certifier(self, graphs: Dataset) -> Partitioning:
        self._refuse_positions(graphs)
        self._regions._threat.refuse_leaked_features(graphs._whole)
        certifier = Partitioning(self._method)
        certifier.without_edge_features = without_edge_features(graphs)
        return certifier

    def _predictor(self) -> Partitioning:
        return Partitioning(self._method)

    def _train(self, model: BuiltIn, graphs: Dataset, how: Training) -> None:
        with step("Learning from parts"):
            train_on_parts(model, self._method, self._seen(graphs), how.seed, how.balanced)

    def _training(self, graphs: Dataset, budget: Budget | None) -> str:
        return "on the parts of"

    def _seen(self, graphs: Dataset) -> Dataset:
        graphs = without_traces(graphs) if self._regions._nodes else graphs
        return as_flippable(self._regions._features, graphs)

    @property
    def _attacks_nodes(self) -> bool:
        return bool(self._regions._nodes)

    def _to_predict(
        self, graphs: GraphsLike, anchors: GraphsLike | None, trusted: bool
    ) -> PredictionInputs:
        requests = super()._to_predict(graphs, anchors, trusted)
        self._refuse_positions(requests.graphs)
        return requests

    def _refuse_positions(self, graphs: Dataset) -> None:
        named = (graph.nodes._named or not graph.num_nodes for graph in graphs._whole)
        if self._attacks_nodes and not all(named):
            raise GraphCertError(f"A node's part goes by its id. {STABLE_IDS}")

    def _description(self) -> Record:
        return self._method.classifier()

    @classmethod
    def _from_description(cls, model: Model, about: Record) -> Self:
        method = Partition.from_stored(about)
        classifier = cls(model, method.regions, parts=method.parts, by=method.by)
        classifier._method = method
        return classifier

    def __repr__(self) -> str:
        return f"Partitioned({self.model!r}, {self._method})"
