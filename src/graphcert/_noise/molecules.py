"""Whole molecules, in the place of a block of samples."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from graphcert._errors import GraphCertError
from graphcert._graphs.molecules.canonical import read
from graphcert._noise.samples import Samples
from graphcert._threats.molecules.variants import Variant
from graphcert._wording import counted, option


class Molecules(Samples):
    """Their canonical SMILES. They share no nodes, so only a model of molecules takes them."""

    def __init__(self, smiles: Sequence[str], parsed: Sequence[Any] = ()) -> None:
        self.smiles, self._parsed = list(smiles), list(parsed)
        self._count, self.directed = len(smiles), False

    @classmethod
    def of(cls, variants: Iterable[Variant]) -> "Molecules":
        listed = list(variants)
        return cls([each.smiles for each in listed], [each.molecule for each in listed])

    def molecules(self) -> list[Any]:
        """RDKit's, as it reads each SMILES. None is given out twice, since a model may edit it."""
        parsed, self._parsed = self._parsed or [None] * len(self), []
        pairs = zip(self.smiles, parsed, strict=True)
        return [read(smiles) if own is None else own for smiles, own in pairs]

    @property
    def nodes(self) -> NoReturn:  # type: ignore[override]
        raise GraphCertError("These are molecules, which share no nodes.")

    def _cut(self, first: int, count: int) -> "Molecules":
        part = slice(first, first + count)
        return Molecules(self.smiles[part], self._parsed[part])

    def _digest(self) -> str:
        return hashlib.sha256(" ".join(self.smiles).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"Samples({counted(len(self), 'molecule')}, from {self.smiles[0]})"


def as_molecules(samples: Samples, model: object) -> Molecules:
    if not isinstance(samples, Molecules):
        raise only_edits(model)
    return samples


def only_edits(model: object) -> GraphCertError:
    return GraphCertError(
        f"{model!r} answers for whole molecules, and a graph with a flipped bond or a dropped atom "
        "is none. Its one threat is MoleculeEdits: use Verified(model), without other regions, "
        f"and {option('budget', {'edits': 1})}."
    )
