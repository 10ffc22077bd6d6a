"""What all built-in models share: training, prediction and saving."""

import hashlib
import inspect
from abc import abstractmethod
from typing import Any, Self

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.sparse import is_sparse, sparse_parts
from graphcert._graphs.targets import refuse_values_as_classes
from graphcert._noise.noise import Noise, checked_noise, checked_seed
from graphcert._noise.samples import Samples, unperturbed
from graphcert._types import Array, Label, PathLike
from graphcert.models import _saving
from graphcert.models._classifier import Classifier
from graphcert.models._model import Batching, Model
from graphcert.models._shortcuts import Shortcuts


class BuiltIn(Model):
    """A model that graphcert trains. Its constructor's arguments are its attributes."""

    # The noise that the model was trained with.
    noise: Noise | None = None
    _reads_edge_features = False
    # A digest of each training graph, to notice when accuracy is measured on them.
    _trained_on: Array = np.empty(0, np.uint64)

    def fit(self, graphs: Any, *, noise: Noise | None = None, seed: int | None = 0) -> Self:
        """Train on labelled graphs, and with `noise` on noisy copies of them. Returns the model."""
        graphs = as_dataset(graphs)
        noise = None if noise is None else checked_noise(noise)
        classes, targets = training_targets(graphs)
        self._fit(graphs, targets, noise, checked_seed(seed))
        self.remember(graphs, classes, noise)
        return self

    def remember(
        self, graphs: Dataset, classes: tuple[Label, ...], noise: Noise | None = None
    ) -> None:
        """The end of training."""
        self.classes, self.noise = classes, noise
        self._trained_on = np.unique(_digests(graphs))

    def predict(self, graphs: Any) -> list[Label]:
        """The base model's labels for the graphs as they are. Nothing certifies these."""
        classifier = Classifier(self)
        return [classifier.labels(unperturbed(graph))[0] for graph in as_dataset(graphs)]

    def save(self, path: PathLike) -> None:
        """Write the weights, settings, classes and training noise. `models.load` reads them."""
        _saving.save(self, path, None)

    def __call__(self, samples: Samples) -> Array:
        """Scores, with a column for each of `classes`."""
        if self.classes is None:
            raise GraphCertError(f"This {type(self).__name__} is not trained. Call fit first.")
        return self._scores(samples)

    @abstractmethod
    def _fit(self, graphs: Dataset, targets: Array, noise: Noise | None, seed: int) -> None:
        """Learn each graph's target, which is its label's position among the classes."""

    @abstractmethod
    def _scores(self, samples: Samples) -> Array:
        """A row for each sample, which no other sample, earlier call or random number affects."""

    @abstractmethod
    def _state(self) -> dict[str, Array]:
        """All that training learnt."""

    @abstractmethod
    def _restore(self, state: dict[str, Array]) -> None:
        """Take `_state` from a file, which is anyone's: raise ValueError unless it fits."""

    def batching(self) -> Batching:
        return "exact" if _saving.is_built_in(self) else "rounded"

    def reads_edges(self) -> bool:
        """False only if its scores are the same for all graphs on the same nodes."""
        return True

    def shortcuts(self, graph: Graph) -> Shortcuts | None:
        """None if variants must be scored as samples."""
        return None

    def file_version(self) -> int:
        """The earliest format that holds its `_state`."""
        return 1

    def count_training_graphs(self, graphs: Dataset) -> int:
        """How many of the graphs it was trained on."""
        return int(np.isin(_digests(graphs), self._trained_on).sum())

    def content_digest(self) -> str | None:
        try:
            return hashlib.sha256(_saving.dumps(self, None)).hexdigest()
        except GraphCertError:  # It has no file, as with labels that a file cannot hold.
            return None

    def constructor_settings(self) -> dict[str, Any]:
        """The arguments that make an untrained model like this one."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}={value!r}" for name, value in self.constructor_settings().items()
        )
        return f"{type(self).__name__}({settings})"


def needs_training(model: object) -> bool:
    return isinstance(model, BuiltIn) and model.classes is None


def _digests(graphs: Dataset) -> Array:
    digests = []
    for graph in graphs:
        digest = hashlib.blake2b(graph.edges.tobytes(), digest_size=8)
        labels = None if graph.node_labels is None else graph.node_labels.tolist()
        digest.update(repr((graph.num_nodes, labels)).encode())
        if (x := graph.node_features) is not None:
            for part in sparse_parts(x) if is_sparse(x) else [x]:
                digest.update(part.tobytes())
        digests.append(digest.digest())
    return np.frombuffer(b"".join(digests), "<u8")


def training_targets(graphs: Dataset) -> tuple[tuple[Label, ...], Array]:
    """The classes, and each graph's position among them."""
    unlabelled = sum(graph.y is None for graph in graphs)
    if unlabelled:
        raise GraphCertError(f"{unlabelled} of {len(graphs)} graphs have no label y to train on.")
    position = {label: i for i, label in enumerate(graphs.classes)}
    if len(position) < 2:
        raise GraphCertError(f"Training needs two classes or more; these have {list(position)}.")
    refuse_values_as_classes(position, len(graphs))
    return tuple(position), np.array([position[graph.y] for graph in graphs])
