"""Counts of Morgan's circular substructures (Rogers and Hahn, 2010), unfolded."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from graphcert._errors import GraphCertError, import_extra, whole_number
from graphcert._graphs.dataset import Dataset, as_dataset
from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import required_molecule, smiles_of
from graphcert._noise.molecules import Molecules, as_molecules, only_edits
from graphcert._noise.noise import Noise
from graphcert._noise.samples import Samples
from graphcert._threats.budget import Budget
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._types import Array, GraphsLike
from graphcert.models._kernels.kernel_model import Occurrences
from graphcert.models._robust.edit_table import Features, regions_to_train
from graphcert.models._robust.edit_training import ForEdits
from graphcert.models._vocabulary import NodeData, scrambled

_MOST_RADIUS = 10


class Morgan(ForEdits):
    """A linear model of how often each circular substructure occurs in a molecule.

    The counts are the Morgan fingerprint (Rogers and Hahn, 2010), without folding. The model learns
    a class, a value or several targets. Its one threat is
    [`MoleculeEdits`][graphcert.MoleculeEdits], and its one proof is `Verified`. It needs the `chem`
    extra.

    Against edits, `defend` tries it with the radii 1 and 2, beside `EdgeBlind` and a constant.

    Args:
        radius: The most bonds from a substructure's centre to its rim, from 0 to 10. The default
            gives ECFP4.
        task: `"class"`, or `"value"` for a regression.

    Attributes:
        classes: The labels of the score columns. It is `None` before training, and empty for a
            value or several targets.
        noise: Always `None`, since it is never trained under noise.

    Raises:
        GraphCertError: If an argument is out of range.
    """

    takes_molecules = holds_the_gil = True

    def __init__(self, radius: int = 2, *, task: str = "class") -> None:
        self._set_task(task)
        self.radius = whole_number(radius, "radius")
        if self.radius > _MOST_RADIUS:
            raise GraphCertError(f"radius may be {_MOST_RADIUS} at most; got {radius}.")

    def fit(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget | None = None,
        regions: Noise | Iterable[MoleculeEdits] | None = None,
        noise: Noise | None = None,
        balanced: bool = False,
        seed: int | None = 0,
    ) -> Self:
        """Train on labelled molecules, and with a `budget` on each molecule's worst edit.

        The single edits of each molecule are made once. For a budget of several edits, the harm of
        the worst single edit counts once for each, up to four times. That estimate only guides
        training: the certificates are exact all the same.

        Args:
            graphs: The training molecules. Each has a class or a value as its `y`, or has several
                `targets`.
            budget: The edits to train against, such as `{"edits": 1}`. By default it is trained on
                the molecules as they are.
            regions: The `MoleculeEdits` that the budget names. The default is `MoleculeEdits()`.
            noise: Must be `None`, since a noisy copy of a molecule is no molecule.
            balanced: Let each class count alike, however few molecules it has.
            seed: The same seed gives the same model. `None` takes a fresh one.

        Returns:
            The model itself, trained.

        Raises:
            GraphCertError: If a graph is not a molecule; if `noise` is given, or `regions` without
                a `budget`; if the budget is not of edits; or if labels are missing, or do not vary.
        """
        if noise is not None:
            raise only_edits(self)
        if budget is None and regions is not None:
            raise GraphCertError("regions name the parts of a budget. Give budget= too.")
        if budget is None:
            return super().fit(graphs, balanced=balanced, seed=seed)
        if (edits := regions_to_train(budget, regions, by_default=True)) is None:
            raise only_edits(self)
        return self._fit_against_edits(as_dataset(graphs), edits, budget, balanced, seed)

    def _features(self, graphs: Dataset) -> Features:
        return partial(_substructures, self.radius)

    def _node_data(self) -> NodeData:
        return NodeData(labels=False)

    def _fitting(self, graphs: GraphsLike) -> Dataset:
        smiles_of(given := as_dataset(graphs))
        return given

    def _as_sample(self, graph: Graph) -> Samples:
        return Molecules([required_molecule(graph).smiles])

    def _copies(
        self, graphs: Dataset, noise: Noise | None, draws: int, seed: int
    ) -> Iterator[tuple[Occurrences, Array]]:
        if noise is not None:
            raise only_edits(self)
        for smiles in smiles_of(graphs):
            yield self._counted(Molecules([smiles]))

    def _counted(self, samples: Samples) -> tuple[Occurrences, Array]:
        """With the number of atoms in each."""
        molecules = as_molecules(samples, self).molecules()
        sizes = np.array([molecule.GetNumAtoms() for molecule in molecules])
        return _substructures(self.radius, molecules), sizes

    def _occurrences(self, samples: Samples) -> Occurrences:
        return self._counted(samples)[0]

    def _add_weights(self, samples: Samples, scores: Array) -> None:
        raise only_edits(self)

    def _scores(self, samples: Samples) -> Array:
        return self._summed(*self._counted(samples))

    def own_scores(self, row: Array) -> Array:
        return row[1:] if len(self.classes or ()) == 2 else row


def _substructures(radius: int, molecules: list[Any]) -> Occurrences:
    generators = import_extra("rdkit.Chem.rdFingerprintGenerator", "chem")
    fingerprint = generators.GetMorganGenerator(radius=radius).GetSparseCountFingerprint
    counts = [fingerprint(molecule).GetNonzeroElements() for molecule in molecules]
    row = np.arange(len(counts)).repeat([len(each) for each in counts])
    keys = np.fromiter((key for each in counts for key in each), np.uint64, len(row))
    times = np.fromiter((n for each in counts for n in each.values()), float, len(row))
    return Occurrences(row, scrambled(keys), times)
