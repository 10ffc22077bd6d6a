"""SMILES tables, .smi and SDF files, through RDKit. Atoms are nodes, labelled by element."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.derived.marks import Derived
from graphcert._readers.cells import Row
from graphcert._readers.drafts import Draft, no_edges
from graphcert._readers.labelling import own_labels
from graphcert._readers.reading import Reading, option, quoted, some
from graphcert._readers.tables import Table, folded
from graphcert._readers.values import is_number
from graphcert._types import Array, Label

# By atomic number. OGB's sets are read without RDKit.
ELEMENTS = np.array(
    re.findall(
        r"\*|[A-Z][a-z]?",
        "*HHeLiBeBCNOFNeNaMgAlSiPSClArKCaScTiVCrMnFeCoNiCuZnGaGeAsSeBrKrRbSrYZrNbMoTcRuRhPdAgCdIn"
        "SnSbTeIXeCsBaLaCePrNdPmSmEuGdTbDyHoErTmYbLuHfTaWReOsIrPtAuHgTlPbBiPoAtRnFrRaAcThPaUNpPuAm"
        "CmBkCfEsFmMdNoLrRfDbSgBhHsMtDsRgCnNhFlMcLvTsOg",
    )
)
_SMILES_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "smile", "smi", "mol", "drug")
_ID_NAMES = (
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
_COUNTERS = ("num", "no", "index", "idx")
_BONDS = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
_CHIRALITIES = ("CHI_UNSPECIFIED", "CHI_TETRAHEDRAL_CW", "CHI_TETRAHEDRAL_CCW", "CHI_OTHER")
_HYBRIDS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
# Columns of OGB's atom features.
_DERIVED = {"degree": 2, "hydrogens": 4, "aromatic": 7, "in_ring": 8}
_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIcnops0-9()=#/\\.%-]|\[[^\]]{1,12}\])+")
_MOST_NAMED = 50
_LONGEST_SMILES = 20_000


def smiles_header(table: Table) -> int | None:
    """The row that names a SMILES column."""
    chosen = folded(table.reading.columns.get("smiles", "smiles"))
    if chosen.isdecimal() and table.rows:
        top = table.title_rows()
        cell = "".join(table.rows[top][int(chosen) - 1 :][:1])
        return top if folded(cell).isalpha() and not _SMILES.fullmatch(cell) else None

    def score(row: Row) -> int:
        names = [folded(cell) for cell in row]
        exact = {chosen, *_SMILES_NAMES[:-1]} & set(names)
        return 2 if exact else any("smiles" in name and len(name) < 30 for name in names)

    wide = replace(table, rows=[row if len(row) > 1 else (*row, "") for row in table.rows[:1000]])
    row = (wide if table.usual_width > 2 else table).header_row(score)
    if row is not None and len(table.rows[row]) < min(table.usual_width, 2):
        later = [i for i in range(row + 1, min(len(table.rows), 30)) if score(table.rows[i])]
        return later[0] if later else row
    return row


def column_like_smiles(table: Table) -> int | None:
    """The first column that seems to hold molecules, whatever its name."""
    rows = table.rows[1:100] or table.rows
    for column in range(table.usual_width):
        cells = [row[column] for row in rows if column < len(row)]
        spelt = [cell for cell in cells if _SMILES.fullmatch(cell)]
        if len(spelt) > 0.8 * len(cells) and any(re.search(r"[Cc][(=#]|CCC|ccc", c) for c in spelt):
            return column
    return None


def read_smiles(table: Table) -> list[Draft]:
    reading = table.reading
    header = None if reading.header is False else smiles_header(table)
    if header is not None or reading.header:
        table = table.headed(table.title_rows() if header is None else header)
    loose = [folded(name) for name in table.names if "smiles" in folded(name)]
    smiles = table.find("smiles", [*_SMILES_NAMES[:4], *loose, *_SMILES_NAMES[4:]]) or 0
    name = table.find("name", _ID_NAMES)
    if table.names:
        others = [
            c
            for c in table.other_columns(smiles, name)
            if folded(table.names[c]) not in (*_COUNTERS, *_ID_NAMES, *loose)
        ]
    else:
        others = table.other_columns(smiles, name)
        second = table.cells(others[0]) if others else []
        classes = all(map(is_number, second)) and len(set(second)) < len(second)
        if (
            name is None
            and not classes
            and others
            and str(reading.label_column) != str(others[0] + 1)
        ):
            name = others.pop(0)
            reading.note(f"Column {name + 1} gave names; {option('label_column')} picks labels.")
    names = [""] * len(table.rows) if name is None else table.cells(name)
    if name is not None and not table.names and table.separator == " " and not reading.label_column:
        # In a .smi file all that follows the SMILES is its name.
        names, others = [" ".join(row[name:]) for row in table.rows], []
    texts = table.cells(smiles)
    chem = import_extra("rdkit.Chem", "chem")
    settings = chem.SmilesParserParams()
    settings.parseName, settings.removeHs = False, False

    def parse(text: str) -> Any:
        # RDKit reads a SMILES up to a character that it does not know, and drops the rest.
        sound = re.fullmatch(r"[!-~]+( \|.*\|)?", text) and len(text) <= _LONGEST_SMILES
        return chem.MolFromSmiles(text, settings) if sound else None

    titles = [given or text for given, text in zip(names, texts, strict=True)]
    return _drafts(map(parse, texts), titles, own_labels(table, others), table)


def read_sdf(text: str, where: str, reading: Reading) -> list[Draft]:
    chem = import_extra("rdkit.Chem", "chem")
    blocks, titles, fields, lines, line = [], [], [], [], 1
    for record in re.split(r"(?m)^\$\$\$\$.*\n?", text):
        if record.strip():
            block, end, data = record.partition("M  END")
            rows = block.split("\n")
            # The counts are on the fourth line, whatever empty lines were added or lost above.
            at = next((i for i, row in enumerate(rows) if re.search(r"V[23]000\s*$", row)), 3)
            rows = [""] * (3 - at) + rows[max(at - 3, 0) :]
            body = "\n".join(["", "".join(rows[1:2]), "", *filter(str.strip, rows[3:])])
            blocks.append(f"{body}\n{end}\n" if end else "")
            titles.append(rows[0].strip())
            found = re.findall(r"(?m)^>[^<\n]*<([^>\n]*)>.*\n((?:(?!>.*<).*\S.*\n?)*)", data)
            fields.append({key: value.strip() for key, value in found})
            lines.append(line)
        line += record.count("\n") + 1
    keys = tuple(dict.fromkeys(key for record in fields for key in record))
    cells = [tuple(record.get(key, "") for key in keys) for record in fields]
    table = Table(where, reading, cells, lines, names=keys)
    name = table.find("name", () if all(titles) else _ID_NAMES)
    ids = (*_COUNTERS, *_ID_NAMES, *_SMILES_NAMES)
    others = [c for c in table.other_columns(name) if folded(keys[c]) not in ids]
    molecules = (chem.MolFromMolBlock(block, removeHs=False) for block in blocks)
    names = titles if name is None else table.cells(name)
    return _drafts(molecules, names, own_labels(table, others), table)


def describe_atoms(draft: Draft, features: Array, reading: Reading) -> None:
    """Add the atom data that derives from bonds, if it is wanted. `features` is in OGB's code."""
    reading.used.add("bond_derived")
    if reading.bond_derived:
        draft.node_features = features
        draft.mark(Derived.DECLARED)
        draft.node_attrs.update({key: features[:, column] for key, column in _DERIVED.items()})


def _drafts(
    molecules: Iterator[Any], names: Sequence[str], labels: Sequence[Label], table: Table
) -> list[Draft]:
    reading, chem = table.reading, import_extra("rdkit.Chem", "chem")
    reading.used.add("hydrogens")
    drafts, rejected = [], []
    with import_extra("rdkit.rdBase", "chem").BlockLogs():
        for name, y, line in zip(names, labels, table.lines, strict=True):
            try:
                draft = _draft(next(molecules), chem, reading)
            except (ValueError, RuntimeError):
                draft = Draft(0, no_edges(), rejected=True)
                rejected.append(f"line {line}" + f" ({quoted(name)})" * bool(name))
            draft.name, draft.y = name or None, y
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
        (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), _code(bond.GetBondType(), _BONDS))
        for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
    ]
    rows = np.array(bonds, np.int64).reshape(-1, 3)
    draft = Draft(len(atoms), rows[:, :2], directed=False, edge_features=rows[:, 2:])
    draft.node_labels = ELEMENTS[[atom.GetAtomicNum() for atom in atoms]]
    # One bond more or less can make a ring aromatic or not, and changes the hydrogens' number.
    draft.mark(Derived.EDGE_DATA | Derived.NODES if reading.hydrogens else Derived.EDGE_DATA)
    if reading.bond_derived:
        describe_atoms(draft, np.array([_atom_features(atom) for atom in atoms]), reading)
    return draft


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
