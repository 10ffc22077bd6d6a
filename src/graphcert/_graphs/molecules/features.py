"""RDKit's molecules as arrays, in the codes of the Open Graph Benchmark."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from graphcert._graphs.derived.marks import Vocabulary
from graphcert._types import Array

# By atomic number. OGB's sets are read without RDKit.
ELEMENTS = np.array(
    re.findall(
        r"\*|[A-Z][a-z]?",
        "*HHeLiBeBCNOFNeNaMgAlSiPSClArKCaScTiVCrMnFeCoNiCuZnGaGeAsSeBrKrRbSrYZrNbMoTcRuRhPdAgCdIn"
        "SnSbTeIXeCsBaLaCePrNdPmSmEuGdTbDyHoErTmYbLuHfTaWReOsIrPtAuHgTlPbBiPoAtRnFrRaAcThPaUNpPuAm"
        "CmBkCfEsFmMdNoLrRfDbSgBhHsMtDsRgCnNhFlMcLvTsOg",
    )
)
BONDS = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
OGB_ATOM_COLUMNS = 9
# A bond's type, its stereochemistry, and whether it is conjugated.
OGB_BOND_COLUMNS = 3
OGB_BONDS = Vocabulary(edge_values=tuple(product(range(5), range(6), range(2))))
_STEREO = ("STEREONONE", "STEREOZ", "STEREOE", "STEREOCIS", "STEREOTRANS")
_CHIRALITIES = ("CHI_UNSPECIFIED", "CHI_TETRAHEDRAL_CW", "CHI_TETRAHEDRAL_CCW", "CHI_OTHER")
_HYBRIDS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
# Columns of the atom features.
_DERIVED = {"degree": 2, "hydrogens": 4, "aromatic": 7, "in_ring": 8}


def atoms_of(molecule: Any) -> list[Any]:
    """Several times as fast as `GetAtoms`."""
    return list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))


def elements_of(molecule: Any) -> Array:
    return np.asarray(ELEMENTS[[atom.GetAtomicNum() for atom in atoms_of(molecule)]])


def bonds_of(molecule: Any, *, in_full: bool = False) -> Array:
    """A row for each: its ends and its type, or `in_full` all of OGB's columns."""
    bonds = list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))
    rows: list[tuple[int, ...]] = [
        (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), _code(bond.GetBondType(), BONDS))
        for bond in bonds
    ]
    if in_full:
        rows = [
            (*row, _code(bond.GetStereo(), _STEREO), bond.GetIsConjugated())
            for row, bond in zip(rows, bonds, strict=True)
        ]
    return np.array(rows, np.int64).reshape(-1, 2 + (OGB_BOND_COLUMNS if in_full else 1))


def atom_features(molecule: Any) -> Array:
    return np.array([_features(atom) for atom in atoms_of(molecule)])


def atom_attrs(features: Array) -> dict[str, Array]:
    return {key: features[:, column] for key, column in _DERIVED.items()}


def _features(atom: Any) -> list[int]:
    return [
        (atom.GetAtomicNum() - 1) % len(ELEMENTS),
        _code(atom.GetChiralTag(), _CHIRALITIES),
        min(atom.GetTotalDegree(), 11),
        atom.GetFormalCharge() + 5 if abs(atom.GetFormalCharge()) <= 5 else 11,
        min(atom.GetTotalNumHs(), 9),
        min(atom.GetNumRadicalElectrons(), 5),
        _code(atom.GetHybridization(), _HYBRIDS),
        int(atom.GetIsAromatic()),
        int(atom.IsInRing()),
    ]


def _code(value: Any, known: Sequence[str]) -> int:
    return known.index(value.name) if value.name in known else len(known)
