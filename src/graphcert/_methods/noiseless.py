"""What the classifiers without noise share."""

from collections.abc import Iterable

from graphcert._engine.engine import ModelSetup
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset, first_with_edge_features
from graphcert._graphs.derived.marks import Derived
from graphcert._graphs.schema import Schema
from graphcert._methods.base import CertifiedClassifier
from graphcert._noise.noise import Noise
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget
from graphcert._threats.molecules.threat import MoleculeEdits, names_edits
from graphcert._threats.pairs.region import Noisy, Region
from graphcert._threats.regions import AnyRegion
from graphcert._types import GraphsLike, Label, ModelLike
from graphcert.models._checks.probes import ForVariants
from graphcert.models._model import Model

Regions = Noise | Iterable[AnyRegion] | None


class Noiseless(CertifiedClassifier):
    def __init__(self, model: ModelLike, regions: Noise, classes: Iterable[Label] | None) -> None:
        super().__init__(model, classes)
        self._regions = regions

    @property
    def regions(self) -> tuple[AnyRegion, ...]:
        """The regions that budgets may name."""
        own = self._regions
        return (*own._pairs, *own._features, *own._nodes, *own._threat.molecules)

    def predict(
        self,
        graphs: GraphsLike,
        *,
        anchors: GraphsLike | None = None,
        trusted: bool = False,
        workers: int | None = None,
        device: str | None = None,
        progress: bool | None = None,
    ) -> list[Label]:
        """Give the certified classifier's label for each graph. This is the method to deploy.

        [`Smoothed.predict`][graphcert.Smoothed.predict] explains anchors, and the schema that every
        input is held to.

        Args:
            graphs: One graph or many. They need no labels.
            anchors: For an anchored classifier, the trusted graphs: one for each graph, or one for
                all.
            trusted: Your word that each graph is the clean one, and so its own anchor.
            workers: How many graphs are answered at once. By default one for each core.
            device: Where a PyTorch model runs. By default the CPU.
            progress: Whether to show progress. By default only on a terminal.

        Returns:
            A label for each graph. A verified model that returns NaN gives None.

        Raises:
            GraphCertError: As for `Smoothed.predict`; or if the model returns NaN on a part of a
                partition.
        """
        return self._predict(
            GraphClass(),
            graphs,
            anchors=anchors,
            trusted=trusted,
            workers=workers,
            device=device,
            progress=progress,
        )[None]

    def _setup(self, graphs: Dataset, schema: Schema, task: Task) -> ModelSetup:
        probing = probing_noise(graphs._whole)
        return ModelSetup(self.model, self.classes, probing, schema, task=task)


def without_edge_features(graphs: Dataset) -> Derived:
    """Where no graph has an edge, or others have features, a changed one may come with some."""
    whole = graphs._whole
    may_gain = first_with_edge_features(whole) or not any(len(graph.edges) for graph in whole)
    return Derived.EDGE_COLUMNS if may_gain else Derived.NOTHING


def as_regions(regions: Regions, default: Region | MoleculeEdits) -> Noise:
    if isinstance(regions, Noise):
        return regions
    try:
        return Noise([default] if regions is None else regions)
    except GraphCertError:
        if isinstance(regions, list | tuple) and regions and isinstance(regions[0], Noisy):
            raise
        raise GraphCertError(
            f"regions must be a Noise, or a list of Regions; got {regions!r}. Read a file with "
            "Noise.load."
        ) from None


def usual_region(model: Model | None, budgets: Iterable[Budget] = ()) -> Region | MoleculeEdits:
    """Where none are given."""
    if (model is not None and model.takes_molecules) or any(map(names_edits, budgets)):
        return MoleculeEdits()
    return Region("all")


def probing_noise(graphs: Dataset) -> Noise:
    """Makes the changed graphs on which a model is checked before it is used without noise."""
    has_features = any(graph.edge_features is not None for graph in graphs)
    largest = max((graph.num_nodes for graph in graphs), default=0)
    return ForVariants.uniform(add=0 if has_features else 0.5 / (largest + 1), delete=0.3)
