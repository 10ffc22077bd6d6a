"""The molecules that edits make of one. All start from its canonical SMILES, so they do not depend
on how it was spelt."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from graphcert._graphs.molecules.canonical import Canonical, quietly, read, settled, spelt
from graphcert._graphs.molecules.features import elements_of
from graphcert._threats.molecules.edit import EDIT_KINDS, MoleculeEdit
from graphcert._threats.molecules.patterns import matched
from graphcert._threats.molecules.rules import products
from graphcert._threats.molecules.steps import IsWanted, Marks, Product, Structure

if TYPE_CHECKING:
    from graphcert._threats.molecules.threat import MoleculeEdits


_STEREO = re.compile(r"[@/\\]")


class Variant(NamedTuple):
    smiles: str
    # The number of each atom of the SMILES.
    atoms: tuple[int, ...]
    # Its edits; and their axes among those of the regions, sorted.
    edits: tuple[MoleculeEdit, ...] = ()
    spent: tuple[int, ...] = ()
    # RDKit's reading of the SMILES, if that is at hand and nobody has had it.
    molecule: Any = None


class Editor:
    """For one molecule, whose graph has so many `nodes`. Its substructures are matched once, and
    the marks then follow the atoms."""

    def __init__(self, regions: Sequence[MoleculeEdits], molecule: Canonical, nodes: int) -> None:
        self.start, self._regions, self._nodes = Variant(*molecule), regions, nodes
        self.axes = [
            index * len(EDIT_KINDS) + EDIT_KINDS.index(kind)
            for index, region in enumerate(regions)
            for kind in region.kinds
        ]
        own, every = read(molecule.smiles), set(molecule.atoms)

        def numbers(patterns: Sequence[str]) -> set[int]:
            return {molecule.atoms[atom] for atom in matched(own, patterns)}

        # For each region: the atoms that are kept, and those that are not within.
        self._marks = [
            (numbers(region.keep), every - numbers(region.within) if region.within else set())
            for region in regions
        ]
        # By first spelling: the settled one, with the place there of each atom.
        self._settled: dict[str, Canonical | None] = {}

    def marks_of(self, variant: Variant) -> tuple[object, ...]:
        """Equal molecules with equal marks have the same variants."""
        sets = [each for both in self._marks for each in both if each]
        return tuple(bytes(atom in each for atom in variant.atoms) for each in sets)

    def single_edits(self, axes: Iterable[int] | None = None) -> Iterator[Variant]:
        """Other molecules than its own. One may come more than once, by different edits."""
        found = self.edited(self.start, self.axes if axes is None else axes)
        return (variant for variant in found if variant.smiles != self.start.smiles)

    def edited(
        self, parent: Variant, axes: Iterable[int], at: int | None = None
    ) -> Iterator[Variant]:
        """Each valid edit's result, on those axes. It may skip those not `at` that atom."""
        structure = Structure(read(parent.smiles))
        first_new = max(self._nodes, *(atom + 1 for atom in parent.atoms))
        is_wanted = None if at is None else lambda atom, *_: parent.atoms[atom] == at
        for axis in axes:
            made = self._products(structure, parent, axis, is_wanted)
            while True:
                with quietly():  # Never across a yield, or the caller's own logs would be lost.
                    if (product := next(made, None)) is None:
                        break
                    variant = self._variant(parent, product, axis, first_new, structure.is_cage)
                if variant is not None:
                    yield variant

    def formulas(self, axis: int) -> list[Counter[str]]:
        """The counts of the elements after single edits on that axis. Few variants are made."""
        structure, seen = Structure(read(self.start.smiles)), set[tuple[str | None, str]]()
        found: dict[tuple[str, ...], None] = {}
        with quietly():
            for made in self._products(
                structure, self.start, axis, lambda _, *own: own not in seen
            ):
                seen.add((made.label, made.was))
                found[tuple(sorted(elements_of(made.molecule).tolist()))] = None
        return list(map(Counter, found))

    def _products(
        self, structure: Structure, parent: Variant, axis: int, is_wanted: IsWanted | None
    ) -> Iterator[Product]:
        index, kind = divmod(axis, len(EDIT_KINDS))
        region = self._regions[index]
        marks = Marks(*([atom in each for atom in parent.atoms] for each in self._marks[index]))
        if EDIT_KINDS[kind] == "rule":
            return products(structure.molecule, region.rules, marks)
        return structure.products(EDIT_KINDS[kind], region.elements, marks, is_wanted)

    def _variant(
        self, parent: Variant, product: Product, axis: int, first_new: int, is_cage: bool
    ) -> Variant | None:
        molecule, sources, changed, label, was, same_rings = product
        numbers = (*parent.atoms, *range(first_new, first_new + len(sources)))
        first, parsed = spelt(molecule, [numbers[source] for source in sources]), None
        if first.smiles not in self._settled:
            # RDKit's first spelling is its last, but for stereochemistry, aromaticity and cages.
            is_sure = same_rings and not (is_cage or _STEREO.search(parent.smiles))
            found = settled(Canonical(first.smiles, tuple(range(len(sources)))), is_sure=is_sure)
            self._settled[first.smiles], parsed = found or (None, None)
        if (final := self._settled[first.smiles]) is None:
            return None
        node, *others = [numbers[atom] for atom in changed]
        kind = EDIT_KINDS[axis % len(EDIT_KINDS)]
        edit = MoleculeEdit(kind, node, label, was, tuple(others), final.smiles)
        atoms = first.atoms
        if final.smiles != first.smiles:
            atoms = tuple(atoms[place] for place in final.atoms)
        spent = tuple(sorted((*parent.spent, axis)))
        return Variant(final.smiles, atoms, (*parent.edits, edit), spent, parsed)
