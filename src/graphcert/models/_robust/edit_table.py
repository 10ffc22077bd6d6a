"""The features of training molecules, and how each single edit changes them. They are made once."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from graphcert._estimates import Pace
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.canonical import Canonical, required_molecule
from graphcert._noise.molecules import Molecules
from graphcert._noise.noise import Noise
from graphcert._progress import progress_bar
from graphcert._threats.budget import Budget, plain_counts
from graphcert._threats.molecules.threat import MoleculeEdits, names_edits
from graphcert._threats.molecules.variants import Editor
from graphcert._threats.regions import AnyRegion
from graphcert._types import Array
from graphcert.models._robust.for_budget import TRAINING

if TYPE_CHECKING:
    from graphcert.models._kernels.kernel_model import Occurrences

# Counts the features of RDKit's molecules. It travels to other processes.
Features = Callable[[list[Any]], "Occurrences"]
# With fewer atoms in all, the work is done before other processes have started.
_ATOMS_FOR_PROCESSES = 4_000
_PER_PIECE = 16
# Past this many, the worst edit again and again tells nothing of an attack.
_MOST_EDITS = 4


class EditTable(NamedTuple):
    # The features that have columns.
    keys: Array
    # Sparse: a row of counts for each molecule; and one for each variant, less its molecule's.
    counts: Any
    changes: Any
    # Molecule i has the variants `starts[i]:starts[i + 1]`. The first is the molecule itself.
    starts: Array
    # How many edits the budget pays for.
    edits: float

    def taken(self, rows: Array) -> "EditTable":
        sizes = np.diff(self.starts)[rows]
        starts = np.append(0, sizes.cumsum())
        variants = np.arange(starts[-1]) + np.repeat(self.starts[rows] - starts[:-1], sizes)
        return self._replace(
            counts=self.counts[rows], changes=self.changes[variants], starts=starts
        )

    def with_columns(self, kept: Array) -> "EditTable":
        counts, changes = self.counts[:, kept], self.changes[:, kept]
        return self._replace(keys=self.keys[kept], counts=counts, changes=changes)

    def of_shared_features(self) -> "EditTable":
        """A feature of one molecule alone says nothing about others; tiny data sets keep all."""
        in_molecules = np.bincount(self.counts.indices, minlength=len(self.keys))
        return self.with_columns(np.flatnonzero(in_molecules > (self.counts.shape[0] >= 20)))


def regions_to_train(
    budget: Budget, regions: Noise | Iterable[AnyRegion] | None, *, by_default: bool = False
) -> Noise | None:
    """The edits of molecules that the budget names; None if it is of another threat."""
    if regions is None:
        if not (by_default or names_edits(budget)):
            return None
        regions = [MoleculeEdits()]
    named = regions if isinstance(regions, Noise) else Noise(regions)
    named._threat.check_budget(budget)
    return named if named._threat.of_molecules else None


class EditTables:
    """A molecule's variants are made when it is first asked for, and counted for all `features`."""

    def __init__(
        self,
        regions: Noise,
        budget: Budget,
        features: Sequence[Features],
        workers: int | None = None,
    ) -> None:
        threat, self._features, self._workers = regions._threat, features, workers
        self._regions, first = threat.molecules, threat.molecule_edits.first
        self._axes = sorted(axis - first for axis in threat.reached(budget))
        self._edits = int(min(sum(plain_counts(budget, TRAINING).values()), _MOST_EDITS))
        self._rows: dict[str, list[_Rows]] = {}

    def of(self, graphs: Dataset, features: int = 0, keys: Array | None = None) -> EditTable:
        """Its columns are `keys`, by default the features that these molecules have."""
        molecules = [(required_molecule(g, i), g.num_nodes) for i, g in enumerate(graphs)]
        new = {own.smiles: (own, n) for own, n in molecules if own.smiles not in self._rows}
        if new:
            self._rows.update(zip(new, self._made(list(new.values())), strict=True))
        each = [self._rows[own.smiles][features] for own, _ in molecules]
        if keys is None:
            keys = np.concatenate([rows.keys[rows.counts.indices] for rows in each])
        return _joined(each, np.unique(keys), self._edits)

    def _made(self, molecules: Sequence[tuple[Canonical, int]]) -> list[list["_Rows"]]:
        import joblib

        pays = sum(nodes for _, nodes in molecules) >= _ATOMS_FOR_PROCESSES
        workers = (self._workers or joblib.cpu_count()) if pays else 1
        pieces = [molecules[i : i + _PER_PIECE] for i in range(0, len(molecules), _PER_PIECE)]
        asked = self._regions, self._axes, self._features
        work, found = (joblib.delayed(_piece)(piece, *asked) for piece in pieces), []
        with progress_bar("Editing molecules", len(pieces), None, Pace(at_once=workers)) as advance:
            for rows in joblib.Parallel(workers, return_as="generator")(work):
                found += rows
                advance(1)
        return found


class _Rows(NamedTuple):
    """Of one molecule, with columns for its own `keys`."""

    keys: Array
    counts: Any
    changes: Any


def _piece(
    molecules: Sequence[tuple[Canonical, int]],
    regions: Sequence[MoleculeEdits],
    axes: Sequence[int],
    features: Sequence[Features],
) -> list[list[_Rows]]:
    found = []
    for molecule, nodes in molecules:
        editor = Editor(regions, molecule, nodes)
        distinct = {editor.start.smiles: editor.start}
        for variant in editor.single_edits(axes):
            distinct.setdefault(variant.smiles, variant)
        parsed = Molecules.of(distinct.values()).molecules()
        found.append([_rows(each(parsed), len(parsed)) for each in features])
    return found


def _rows(found: "Occurrences", count: int) -> _Rows:
    from scipy.sparse import csr_array

    keys, columns = np.unique(found.key, return_inverse=True)
    table = csr_array((found.times.astype(np.float32), (found.row, columns)), (count, len(keys)))
    return _Rows(keys, table[[0]], table - table[np.zeros(count, int)])


def _joined(each: Sequence[_Rows], keys: Array, edits: int) -> EditTable:
    from scipy.sparse import csr_array

    places = np.append(keys, np.uint64(0))

    def widened(tables: Sequence[Any]) -> Any:
        """With a column for each of the keys, and none for any other feature."""
        own = np.concatenate([r.keys[t.indices] for r, t in zip(each, tables, strict=True)])
        sizes = np.concatenate([np.diff(table.indptr) for table in tables])
        columns = np.searchsorted(keys, own)
        known = (places[columns] == own) & (columns < len(keys))
        starts = np.append(0, known.cumsum())[np.append(0, sizes.cumsum())]
        times = np.concatenate([table.data for table in tables])[known]
        return csr_array((times, columns[known], starts), (len(sizes), len(keys)))

    counts, changes = (widened([rows[part] for rows in each]) for part in (1, 2))
    starts = np.cumsum([0, *(rows.changes.shape[0] for rows in each)])
    return EditTable(keys, counts, changes, starts, edits)
