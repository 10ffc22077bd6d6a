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
    """The classifier that splits a graph into parts, and answers as the model does on most of them.

    A hash of the node ids decides the parts, so a flip changes one part and one vote at most. The
    winner's lead then gives the radius for every budget, with certainty and for one call of the
    model on each part. The price is that each part sees few of the edges. This is the method of
    GNNCert (Xia et al., ICLR 2024) and AGNNCert (Li and Wang, USENIX Security 2025).

    Certificates are about this vote, and never about the model on whole graphs. Deploy `predict`,
    on the device and with the libraries that you certified with. A changed graph must come with the
    same node ids. Those are numbers, text or tuples, and PyG data has positions for ids.

    ```python
    import numpy as np

    from graphcert import Graph, Partitioned


    def has_an_edge(samples):
        return (np.diff(samples.offsets) > 0).astype(int)


    clique = Graph(9, [(u, v) for u in range(9) for v in range(u)])
    certificate = Partitioned(has_an_edge, parts=5, classes=[0, 1]).certify(clique)[0]
    assert certificate.votes == {1: 5} and certificate.radius() == 2
    ```

    Args:
        model: As for `Verified`. It must answer on every part, edgeless ones too.
        regions: What a budget may name, as a list of regions or a `Noise`. Their noise only says
            what becomes of each, as below. By default all pairs are split.
        parts: The number of parts, up to 10,000. More parts can certify more flips, but each sees
            less of the graph.
        by: With `"pairs"`, each node pair goes to one part, and every part has all the nodes. With
            `"nodes"`, each node goes to one part, which is the subgraph induced there. Only that
            takes attacks on nodes and features.
        classes: The labels of the model's score columns, as for `Verified`. Ties go to the earlier
            class. Give them also for a model that returns labels: otherwise a class that nobody has
            seen is taken to win ties, which can cost a flip.

    Raises:
        GraphCertError: If an argument is not valid; if a partition by pairs has regions of features
            or nodes, or only regions without noise; if a region is `MoleculeEdits`; or if regions
            of nodes go with `pairs.where` or an anchored rule, by which one node could move other
            nodes' pairs.

    **Regions of pairs.**

    - An erased region, as with `delete=1`, goes to no part. Any flips there are certified.
    - A region without noise is trusted, and so are pairs in no region. By pairs they go to every
      part, and no flip of them is certified. By nodes they go with their nodes, and a flip costs a
      vote.
    - A region with any other noise is split: each pair goes to one part, and a flip costs a vote.

    **Regions of features.** A feature lies in its node's part, so a flip costs a vote. An erased
    region, where `add + delete` is 1, is 0 in every part, and any flips there are certified.

    **Regions of nodes.** A node that is added, removed or changed costs a vote. A region with
    `drop=1` goes to no part, so any attack there is certified. The graphs need `node_ids`, since
    positions shift when a node comes or goes. A part shows the model no ids.

    **Parts without nodes** vote for the classes in turn, or for none if the classes have no names.

    **For the nodes of one graph,** a partition by pairs serves all targets in one pass. By nodes,
    every part also holds the target, so each target has parts of its own. A hash of the target's id
    and the column then sends each of its flippable features to one part, and that feature is 0 in
    the others. This costs accuracy, so prefer verification for one flip of a feature.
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
        """The number of parts that vote."""
        return self._method.parts

    @property
    def by(self) -> str:
        """What the hash sends to the parts: `"pairs"` or `"nodes"`."""
        return self._method.by

    @property
    def _use(self) -> support.Use:
        return support.PARTITION[self.by]

    def subgraphs(self, graph: GraphLike) -> Samples:
        """Give the parts of one graph, as the model sees them. Train a model of your own on these.

        Args:
            graph: The graph, which is its own anchor.

        Returns:
            `Samples` with a sample for each part. Parts by nodes differ in their nodes, so loop
            over them to get one at a time.

        Raises:
            GraphCertError: If it gets several graphs, or a region's rule cannot read this one.
        """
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
        """Count the votes of each graph's parts. They answer every budget.

        The options are explained at [`Smoothed.certify`][graphcert.Smoothed.certify].

        Args:
            graphs: One graph or many. They need labels only for the figures.
            baselines: Training graphs, from which the floor is learnt.
            workers: How many graphs are worked on at once. By default one for each core.
            executor: A Dask `Client` or a `concurrent.futures` executor to work on.
            device: Where a PyTorch model runs. By default the CPU.
            out: A folder that stores the run as it goes. The same call again resumes it.
            progress: Whether to show progress. By default only on a terminal.

        Returns:
            A `Run` with a certificate for each graph.

        Raises:
            GraphCertError: If the model is seen to be random, or returns NaN on a part; if there
                are regions of nodes, and a graph has no `node_ids`; and as for `Smoothed.certify`.
        """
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
