"""GraKeL's kernels, with a classifier on the precomputed kernel matrix."""

import copy
import gc
import io
import itertools
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, Self

import cloudpickle
import numpy as np

from graphcert._errors import GraphCertError, import_extra, machine_fault
from graphcert._graphs.dataset import as_dataset
from graphcert._graphs.labels import plain
from graphcert._graphs.targets import Column
from graphcert._noise.samples import Samples, unperturbed
from graphcert._progress import step
from graphcert._types import Array, Label
from graphcert.models._adapters.sklearn import Estimated, fitted_classes, is_regressor
from graphcert.models._builtin import training_targets
from graphcert.models._failures import finding_the_graph, naming_graph
from graphcert.models._learning.targets import as_numbers

# Python makes a dictionary entry for each edge, and a row of the kernel matrix for each sample.
_MOST_PER_CALL = 256


class GraKeL(Estimated):
    """A GraKeL kernel, with a classifier or regressor on its precomputed kernel matrix.

    Give both fitted, or call `fit`. The adapter works on copies, so yours stay as they are. It
    needs the `grakel` extra.

    ```python
    from grakel import WeisfeilerLehman
    from sklearn.svm import SVC

    from graphcert import datasets, models

    train = datasets.motifs(train=20, validation=2, test=2).train
    kernel = WeisfeilerLehman(n_iter=2, normalize=True)
    model = models.GraKeL(kernel, SVC(kernel="precomputed")).fit(train)
    ```

    A kernel that you fitted must see the samples labelled as its training graphs were, so choose
    `node_labels` and `edge_labels` to match. The classifier's outputs are read as for
    [`Sklearn`][graphcert.models.Sklearn].

    Several kernels give other values in a batch than alone. So all but GraKeL's `VertexHistogram`
    and `WeisfeilerLehman` get one graph at a time. A kernel that samples has its generator reset
    for each graph, which makes it deterministic. If the kernel refuses a graph without edges, that
    graph counts as similar to no training graph.

    GraKeL runs in Python, so the workers are processes. The built-in kernel models are far faster.

    Args:
        kernel: A GraKeL kernel, such as `WeisfeilerLehman()`.
        classifier: An estimator such as `SVC(kernel="precomputed")`, or `SVR` for values.
        node_labels: `"stored"` gives the nodes' labels, or 0 where there are none. `"degree"` gives
            their degrees in the sample. A `function(adjacency, nodes)` is called on each sample,
            and returns a label for each node. The default is `"stored"` for graphs with labels, and
            `"degree"` for others.
        edge_labels: Label the edges by their features: one column as it is, a one-hot row by its
            position, and any other row as a tuple. Noise must then have `add=0` in every region,
            since an added edge has no features. By default all edges have the label 0.

    Attributes:
        classes: The classifier's labels. It is `None` for a regressor, and until it is fitted.

    Raises:
        GraphCertError: If GraKeL is not installed; if `kernel` is not one of its kernels; if the
            kernel is fitted and the classifier is not; or if `node_labels` is none of the above.
    """

    # `transform` is Python, and writes to the kernel.
    holds_the_gil = True
    _fitted: bool

    def __init__(
        self,
        kernel: Any,
        classifier: Any,
        *,
        node_labels: str | Callable[..., Any] | None = None,
        edge_labels: bool = False,
    ) -> None:
        grakel = import_extra("grakel", "grakel")
        if not isinstance(kernel, grakel.Kernel | grakel.GraphKernel):
            raise GraphCertError(f"{kernel!r} is not a GraKeL kernel, such as WeisfeilerLehman().")
        if not callable(node_labels) and node_labels not in (None, "stored", "degree"):
            raise GraphCertError(
                f'node_labels must be "stored", "degree" or a function; got {node_labels!r}.'
            )
        self.node_labels, self.edge_labels = node_labels, bool(edge_labels)
        self._reads_edge_features = self.edge_labels
        self._keep(*_copied((kernel, classifier)))

    def _keep(self, kernel: Any, classifier: Any) -> None:
        self._fitted = any(getattr(part, "X", None) is not None for part in _parts(kernel))
        self.classes = fitted_classes(classifier) if self._fitted else None
        self.kernel, self.classifier, self._own = kernel, classifier, threading.local()

    def fit(self, graphs: Any) -> Self:
        """Fit the kernel and the classifier on labelled graphs as they are, without noise.

        Args:
            graphs: The training graphs, each with a class as its `y`. For a regressor the `y` is a
                value, and graphs without one are left out.

        Returns:
            The model itself, fitted.

        Raises:
            GraphCertError: If labels are missing, or there are fewer than two classes; if
                `edge_labels` is set and a graph has no edge features; or if the kernel or the
                classifier fails to fit.
        """
        graphs = as_dataset(graphs)
        if is_regressor(self.classifier):
            graphs = graphs[[row for row, graph in enumerate(graphs) if graph.y is not None]]
            if not len(as_numbers(Column(None), [graph.y for graph in graphs])):
                raise GraphCertError("No graph has a y to train on. Take one with dataset.task.")
        else:
            training_targets(graphs)
        kernel, classifier = _copied((self.kernel, self.classifier))
        inputs: list[list[Any]] = []
        for index, graph in enumerate(graphs):
            with naming_graph(graphs, index):
                inputs += self._inputs(unperturbed(graph))

        def alone(index: int) -> Array:
            return _fitted_matrix(_copied(self.kernel), [inputs[index]])

        with step("Training GraKeL"):
            with finding_the_graph(graphs, alone):
                matrix = _fitted_matrix(kernel, inputs)
            with _fitting(classifier):
                classifier.fit(matrix, [graph.y for graph in graphs])
        self._keep(kernel, classifier)
        return self

    def __call__(self, samples: Samples) -> Any:
        if not self._fitted:
            raise GraphCertError("This GraKeL kernel is not fitted. Fit it, or call fit(graphs).")
        if not hasattr(self._own, "kernel"):
            self._own.kernel = _copied(self.kernel)
        kernel, inputs = self._own.kernel, list(self._inputs(samples))
        # A graph with none of the kernel's substructures has length 0, and normalises to NaN.
        with np.errstate(invalid="ignore", divide="ignore"):
            if samples.num_nodes and _ignores_batch_mates(kernel):
                matrix = kernel.transform(inputs)
            else:
                matrix = np.vstack([self._row(kernel, each) for each in inputs])
        return self._answers(np.nan_to_num(matrix, posinf=0, neginf=0))

    def _head(self) -> Any:
        return self.classifier if self._fitted else None

    def _row(self, kernel: Any, graph: list[Any]) -> Any:
        # A generator that ran on would make a vote depend on earlier ones, and would repeat its
        # draws in each worker's copy. Started afresh, it makes the kernel a function of the graph.
        for part in _parts(kernel):
            if isinstance(getattr(part, "random_state_", None), np.random.RandomState):
                part.random_state_.seed(0)
        try:
            return kernel.transform([graph])
        except Exception as error:
            if graph[2] or machine_fault(error):
                raise
            # NSPD and others refuse a graph without edges. It must vote: as one like no other.
            return np.zeros((1, self.classifier.n_features_in_))

    def _inputs(self, samples: Samples) -> Iterator[list[Any]]:
        """The one form in which GraKeL keeps isolated nodes and reads all labels."""
        features = samples.edge_features if self.edge_labels else None
        if self.edge_labels and features is None:
            raise GraphCertError("edge_labels=True needs edge features, and this graph has none.")
        edges = list(map(tuple, samples.edges.tolist()))
        labels = [0] * len(edges) if features is None else list(map(_edge_label, features.tolist()))
        for index, matrix in enumerate(samples.dense(np.int64)):
            rows = slice(*samples.offsets[index : index + 2])
            by_edge = dict(zip(edges[rows], labels[rows], strict=True))
            if not samples.directed:
                by_edge |= {(v, u): label for (u, v), label in by_edge.items()}
            yield [matrix, dict(enumerate(self._labels(matrix, samples))), by_edge]

    def _labels(self, matrix: Array, samples: Samples) -> list[Label]:
        nodes, wanted = samples.nodes, self.node_labels
        if callable(wanted):
            return list(map(plain, wanted(matrix, nodes)))
        if wanted != "degree" and "label" in nodes:
            codes, labels = nodes._codes("label")
            return [labels[code] for code in codes.tolist()]
        if wanted == "stored":
            return [0] * len(nodes)
        incoming = matrix.sum(axis=0) if samples.directed else matrix.diagonal()
        return list((matrix.sum(axis=1) + incoming).tolist())

    def most_samples_per_call(self, samples: Samples) -> int:
        return min(_MOST_PER_CALL, max(1, super().most_samples_per_call(samples) // 2))

    def fingerprinted(self) -> dict[str, Any]:
        return {"_reads_edge_features": self._reads_edge_features, "_fitted": self._fitted}

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_own"}

    def __reduce_ex__(self, protocol: Any) -> Any:
        packed = {"kernel": _pickled(self.kernel)} if _graphlets(self.kernel) else {}
        return object.__new__, (type(self),), {**self.__getstate__(), **packed}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _own=threading.local())
        if isinstance(self.kernel, bytes):
            self.kernel = pickle.loads(self.kernel)

    def __repr__(self) -> str:
        return f"GraKeL({type(self.kernel).__name__}, {type(self.classifier).__name__})"


def _fitted_matrix(kernel: Any, inputs: list[list[Any]]) -> Array:
    with _fitting(kernel), np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.nan_to_num(kernel.fit_transform(inputs)))


@contextmanager
def _fitting(part: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        remedy = machine_fault(error) or "Train on other graphs, or choose another."
        raise GraphCertError(f"Fitting {type(part).__name__} raised {error!r}. {remedy}") from error


def _parts(kernel: Any) -> Iterator[Any]:
    """A kernel and those inside it: frameworks keep one for each level."""
    yield kernel
    levels = getattr(kernel, "X", None)
    levels = levels.values() if isinstance(levels, dict) else ()
    for inner in (getattr(kernel, "kernel_", None), *itertools.islice(levels, 256)):
        if hasattr(inner, "fit_transform"):
            yield from _parts(inner)


def _ignores_batch_mates(kernel: Any) -> bool:
    """Some kernels give other rows in company. These are known not to, and gain much from it."""
    grakel = import_extra("grakel", "grakel")
    known = (grakel.VertexHistogram, grakel.WeisfeilerLehman)
    return all(type(part) in known for part in _parts(kernel))


def _edge_label(row: list[Any]) -> Label:
    one_hot = len(row) > 1 and sorted(row) == [0] * (len(row) - 1) + [1]
    return row.index(1) if one_hot else plain(row)


def _graphlets(value: Any) -> list[Any]:
    """A fitted GraphletSampling holds graphs that neither pickle nor deepcopy can rebuild. These
    are those that a deep copy of the value would meet."""
    kind, seen, left = _graphlet_class(), {}, [value]
    while left:
        item = left.pop()
        if id(item) not in seen and not isinstance(item, type | ModuleType | FunctionType):
            seen[id(item)] = item
            left += filter(gc.is_tracked, gc.get_referents(item))
    return [item for item in seen.values() if type(item) is kind]


def _copied(value: Any) -> Any:
    return copy.deepcopy(value, {id(each): _built(*_described(each)) for each in _graphlets(value)})


def _pickled(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if type(value) is _graphlet_class():
            return _built, _described(value)
        return super().reducer_override(value)


def _graphlet_class() -> Any:
    return import_extra("grakel.kernels._isomorphism", "grakel").Graph


def _described(graph: Any) -> tuple[dict[int, int], list[tuple[int, int]]]:
    vertices = graph._vertices.values()
    edges = [(vertex.name, other.name) for vertex in vertices for other in vertex.edges]
    return {vertex.name: vertex.color for vertex in vertices}, edges


def _built(colours: dict[int, int], edges: list[tuple[int, int]]) -> Any:
    graph = _graphlet_class()()
    for vertex, colour in colours.items():
        graph.add_vertex(vertex, colour)
    for edge in edges:
        graph.add_edge(*edge)
    return graph
