"""Graphs from RDKit's molecules, and the names that their tables use."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.derived.marks import Derived, Vocabulary
from graphcert._graphs.molecules import parsed
from graphcert._graphs.rows import Row
from graphcert._readers.drafts import Draft, no_edges
from graphcert._readers.reading import Reading
from graphcert._readers.tables.labelling import GraphSheet, own_labels
from graphcert._readers.tables.table import Table
from graphcert._types import Array
from graphcert._wording import option, quoted, some

# By atomic number. OGB's sets are read without RDKit.
ELEMENTS = np.array(
    re.findall(
        r"\*|[A-Z][a-z]?",
        "*HHeLiBeBCNOFNeNaMgAlSiPSClArKCaScTiVCrMnFeCoNiCuZnGaGeAsSeBrKrRbSrYZrNbMoTcRuRhPdAgCdIn"
        "SnSbTeIXeCsBaLaCePrNdPmSmEuGdTbDyHoErTmYbLuHfTaWReOsIrPtAuHgTlPbBiPoAtRnFrRaAcThPaUNpPuAm"
        "CmBkCfEsFmMdNoLrRfDbSgBhHsMtDsRgCnNhFlMcLvTsOg",
    )
)
SMILES_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "smile", "smi", "mol", "drug")
ID_NAMES = (
    "name",
    "molid",
    "moleculeid",
    "compoundid",
    "compound",
    "title",
    "id",
    "cid",
    "drugid",
)
COUNTERS = ("num", "no", "index", "idx")
BONDS = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_BOND_TYPES = Vocabulary(edge_values=tuple((float(code),) for code in range(len(BONDS) + 1)))
_CHIRALITIES = ("CHI_UNSPECIFIED", "CHI_TETRAHEDRAL_CW", "CHI_TETRAHEDRAL_CCW", "CHI_OTHER")
_HYBRIDS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
# Columns of OGB's atom features.
_DERIVED = {"degree": 2, "hydrogens": 4, "aromatic": 7, "in_ring": 8}
_MOST_NAMED = 50


def describe_atoms(draft: Draft, features: Array, reading: Reading) -> None:
    """Add the atom data that derives from bonds, if it is wanted. `features` is in OGB's code."""
    reading.used.add("bond_derived")
    if reading.bond_derived:
        draft.node_features = features
        draft.mark(Derived.DECLARED)
        draft.node_attrs.update({key: features[:, column] for key, column in _DERIVED.items()})


def from_molecules(
    texts: Sequence[str], names: Sequence[str], table: Table, others: Sequence[int]
) -> list[Draft]:
    """From SMILES or MOL blocks, one for each row. `others` are the columns that may be labels."""
    reading, chem = table.reading, import_extra("rdkit.Chem", "chem")
    labels, sheet = own_labels(table, others), GraphSheet(table, others)
    reading.used.add("hydrogens")
    drafts, rejected = [], []
    with import_extra("rdkit.rdBase", "chem").BlockLogs():
        for row, (text, name, line) in enumerate(zip(texts, names, table.lines, strict=True)):
            try:
                draft = _draft(parsed(text), chem, reading)
            except (ValueError, RuntimeError):
                draft = Draft(0, no_edges(), rejected=True)
                rejected.append(f"line {line} ({quoted(name)})" if name else f"line {line}")
            draft.name, draft.y = name or None, labels[row]
            draft.row, draft.sheets = Row(molecule=text), ((sheet, row),)
            drafts.append(draft)
    if rejected:
        report = (
            f"RDKit rejected {len(rejected):,} of the {len(drafts):,} molecules in {table.where}"
        )
        if len(rejected) == len(drafts) > 1:
            raise GraphCertError(
                f"{report}: {some(rejected, 3)}. If they are SMILES in another column, give "
                f"{option('columns', {'smiles': 'NAME'})}."
            )
        reading.warn(f"{report}, which are left out: {some(rejected, _MOST_NAMED)}.")
    return drafts


def _draft(molecule: Any, chem: Any, reading: Reading) -> Draft:
    if molecule is None or not molecule.GetNumAtoms():
        raise ValueError
    listed = molecule.GetNumAtoms()
    molecule = chem.AddHs(molecule) if reading.hydrogens else chem.RemoveHs(molecule)
    reading.totals["hydrogens"] += max(listed - molecule.GetNumAtoms(), 0)
    atoms = list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))
    bonds = [
        (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), _code(bond.GetBondType(), BONDS))
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    rows = np.array(bonds, np.int64).reshape(-1, 3)
    draft = Draft(len(atoms), rows[:, :2], directed=False, edge_features=rows[:, 2:])
    draft.node_labels = ELEMENTS[[atom.GetAtomicNum() for atom in atoms]]
    # One bond more or less can make a ring aromatic or not, and changes the hydrogens' number.
    draft.mark(Derived.EDGE_DATA | Derived.NODES if reading.hydrogens else Derived.EDGE_DATA)
    if reading.bond_derived:
        describe_atoms(draft, np.array([_atom_features(atom) for atom in atoms]), reading)
    return draft.with_vocabulary(_BOND_TYPES)


def _atom_features(atom: Any) -> list[int]:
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


def _code(value: object, known: Sequence[str]) -> int:
    return known.index(str(value)) if str(value) in known else len(known)
