"""Molecules.

These formats need the `chem` extra. Atoms are nodes, and their labels are the elements' symbols.
The edge feature is the bond type: 0 to 3 for single, double, triple and aromatic, and 4 for others.

- `smiles` is a table with a column of SMILES, such as a `.tab` file of TDC. Among several such
  columns, `columns={"smiles": NAME}` chooses. Reactions are refused.
- `cxsmiles` has a SMILES on each line. An extension in bars stays with its SMILES, and models get
  the stereoisomer as it is spelt.
- In `sdf`, the data fields are the columns.

A molecule that RDKit rejects is left out, with a warning. `graphcert predict` prints it under its
own row number as `(rejected)`, or with `--json` as `"rejected": true`.

A report draws a counterexample by flips or attacks on nodes on the molecule as it was before the
attack, without stereochemistry. For that, a run stores the SMILES or MOL block of each broken
molecule whose atoms the model or a rule read, so the report needs no data. Without such text, as
for an OGB set that lacks `mapping/`, the picture has no charges or hydrogens. TU sets number their
elements, and are drawn as plain graphs.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphcert._errors import GraphCertError, import_extra
from graphcert._graphs.derived.marks import Derived, Vocabulary
from graphcert._graphs.graph import Row
from graphcert._graphs.molecules.features import (
    BONDS,
    OGB_BONDS,
    atom_attrs,
    atom_features,
    bonds_of,
    elements_of,
)
from graphcert._graphs.molecules.repeats import flat_smiles
from graphcert._graphs.molecules.source import parsed
from graphcert._readers.drafts import Draft, no_edges
from graphcert._readers.formats import FORMATS, TableFormat, TextFormat
from graphcert._readers.graph_files.smiles_text import (
    EXTENSION,
    EXTENSION_START,
    SMILES,
    are_smiles,
    is_reaction,
    with_extensions_quoted,
)
from graphcert._readers.reading import Reading
from graphcert._readers.tables.cells import TextRow
from graphcert._readers.tables.edge_header import named_ends
from graphcert._readers.tables.labelling import GraphSheet, own_labels
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_missing, is_number
from graphcert._types import Array
from graphcert._wording import counted, option, quoted, some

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
_BOND_TYPES = Vocabulary(edge_values=tuple((float(code),) for code in range(len(BONDS) + 1)))
_MOST_NAMED = 50


def describe_atoms(draft: Draft, features: Array, reading: Reading) -> None:
    """Add the atom data that derives from bonds, if it is wanted. `features` is in OGB's code."""
    reading.used.add("bond_derived")
    if reading.bond_derived:
        draft.node_features = features
        draft.mark(Derived.DECLARED)
        draft.node_attrs.update(atom_attrs(features))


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
                about = "a reaction" if is_reaction(text) else name and quoted(name)
                rejected.append(f"line {line} ({about})" if about else f"line {line}")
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
        verb = "is" if len(rejected) == 1 else "are"
        reading.warn(f"{report}, which {verb} left out: {some(rejected, _MOST_NAMED)}.")
    return drafts


def _draft(molecule: Any, chem: Any, reading: Reading) -> Draft:
    if molecule is None or not molecule.GetNumAtoms():
        raise ValueError
    listed = molecule.GetNumAtoms()
    molecule = chem.AddHs(molecule) if reading.hydrogens else chem.RemoveHs(molecule)
    reading.totals["hydrogens"] += max(listed - molecule.GetNumAtoms(), 0)
    labels, rows = elements_of(molecule), bonds_of(molecule, in_full=reading.bond_derived)
    draft = Draft(len(labels), rows[:, :2], directed=False, edge_features=rows[:, 2:])
    draft.node_labels = labels
    # One bond more or less can make a ring aromatic or not, and changes the hydrogens' number.
    draft.mark(Derived.EDGE_DATA | Derived.NODES if reading.hydrogens else Derived.EDGE_DATA)
    if reading.bond_derived:
        describe_atoms(draft, atom_features(molecule), reading)
    return draft.with_vocabulary(OGB_BONDS if reading.bond_derived else _BOND_TYPES)


_EXTENSION = re.compile(EXTENSION)
_BARE_START = re.compile(
    r"[&o][0-9]+:[0-9]|\^[1-7]:[0-9]|[a-zA-Z]{1,3}:[0-9]|\$.*\$|\([-0-9.]*,|r$"
)
_UNCLOSED = re.compile(rf"(\S+ )?\|{EXTENSION_START}[^|]*$")
_LOOSE_NAMES = ("drug", "molecule", "structure", "ligand")


def holds_smiles(table: Table) -> bool:
    if "smiles" in table.reading.columns or _header(table) is not None:
        return True
    if (column := _column_like_smiles(table)) is not None:
        _refuse_reactions(table, column)
        raise GraphCertError(
            f"{table.where} seems to hold molecules, but no column is named SMILES. Give "
            f"{option('columns', {'smiles': column + 1})}, or else {option('format', 'edges')}."
        )
    return False


def _header(table: Table) -> int | None:
    """The row that names a SMILES column."""
    chosen = folded(table.reading.columns.get("smiles", "smiles"))
    if chosen.isdecimal() and table.rows:
        top = table.title_rows()
        cell = "".join(table.rows[top][int(chosen) - 1 :][:1])
        return top if folded(cell).isalpha() and not SMILES.fullmatch(cell) else None

    def score(row: TextRow) -> int:
        names = [folded(cell) for cell in row]
        exact = {chosen, *SMILES_NAMES[:-1]} & set(names) or _loosely_named(table, row) is not None
        if exact or not any("smiles" in name and len(name) < 30 for name in names):
            return 2 * bool(exact)
        # In a .smi file without a header, a molecule may be called smiles_1.
        return not (SMILES.fullmatch(row[0]) and re.search("[Cc]", row[0]))

    wide = replace(table, rows=[row if len(row) > 1 else (*row, "") for row in table.rows[:1000]])
    row = (wide if table.usual_width > 2 else table).header_row(score)
    if row is not None and len(table.rows[row]) < min(table.usual_width, 2):
        later = [i for i in range(row + 1, min(len(table.rows), 30)) if score(table.rows[i])]
        return later[0] if later else row
    return row


def _loosely_named(table: Table, header: TextRow) -> int | None:
    """A column `drug` may also hold names, as in a network of drugs, so its cells decide."""
    if named_ends(header, loosely=True):
        return None
    for column in (c for c, name in enumerate(header) if folded(name) in _LOOSE_NAMES):
        cells = [row[column] for row in table.rows[-100:] if column < len(row) and row != header]
        spelt = [cell for cell in cells if SMILES.fullmatch(cell) and not is_number(cell)]
        if len(spelt) > 0.7 * len(cells) and any(re.search("[Cc][Cc(=#NO]", c) for c in spelt):
            return column
    return None


def _column_like_smiles(table: Table) -> int | None:
    """The first column that seems to hold molecules, whatever its name."""
    rows = table.rows[1:100] or table.rows
    for column in range(table.usual_width):
        cells = [row[column] for row in rows if column < len(row)]
        if are_smiles(cells):
            return column
    return None


def _refuse_reactions(table: Table, column: int) -> None:
    cells = table.cells(column)
    reactions = [row for row, cell in enumerate(cells) if is_reaction(cell)]
    if 2 * len(reactions) >= sum(map(bool, cells)) and reactions:
        raise table.error(
            reactions[0],
            f"{table.name(column)} holds reactions, such as {quoted(cells[reactions[0]])}, and a "
            "graph is one molecule. Put the reactants or the products in a column of their own, "
            f"and choose it with {option('columns', {'smiles': 'NAME'})}.",
        )


def _other_molecules(table: Table, smiles: int, name: int | None) -> list[int]:
    """Further columns of molecules, such as solvents. Only the user can choose among them."""
    reading, top = table.reading, table.keep(range(min(len(table.rows), 100)))
    spoken_for = [*map(folded, (reading.label_column or "", *reading.named_targets))]
    found, differing = [], []
    for column in top.other_columns(smiles, name) if table.names else ():
        heading, cells = folded(table.name(column)), top.cells(column)
        given = [cell for cell in cells if not is_missing(cell)]
        headed = "smiles" in heading and any(
            SMILES.fullmatch(c) and not is_number(c) for c in given
        )
        if "scaffold" in heading or heading in spoken_for or not (headed or are_smiles(given)):
            continue
        found.append(column)
        pairs = [pair for pair in zip(top.cells(smiles), cells, strict=True) if pair[1] in given]
        # Databases list several spellings of one molecule, which a few rows may contradict.
        if 10 * sum(flat_smiles(a) != flat_smiles(b) for a, b in pairs) > len(pairs):
            differing.append(column)
    if differing and "smiles" not in reading.columns:
        raise GraphCertError(
            f"{table.where} has several columns of molecules: "
            f"{some(map(table.name, sorted([smiles, *differing])))}. A graph is one molecule, so "
            f"choose with {option('columns', {'smiles': table.name(smiles)})} or the like."
        )
    if found:
        others = some(map(table.name, found))
        reading.note(f"Took the molecules from {table.name(smiles)}, and not from {others}.")
    return found


def _with_extensions(table: Table) -> Table:
    """With each extension in the cell of its SMILES, where white space has parted them."""
    if table.separator == " " or (table.separator == "\t" and _header(table) is None):
        rows = [
            (f"{row[0]} {row[1]}", *row[2:]) if _EXTENSION.fullmatch("".join(row[1:2])) else row
            for row in table.rows
        ]
        table = replace(table, rows=rows)
    for i, row in enumerate(table.rows):
        cells = row[1:2] if table.separator == "|" else row[:2]
        if any(map((_BARE_START if table.separator == "|" else _UNCLOSED).match, cells)):
            raise table.error(
                i,
                "the extension of this CXSMILES was cut at a separator. Put quotes around the "
                f"SMILES and its extension, or give {option('format', 'cxsmiles')}.",
            )
    return table


def _report_extensions(texts: Sequence[str], table: Table) -> None:
    """The text keeps its extension, and RDKit takes radicals and dative bonds from it."""
    extensions = {line: t.partition(" ")[2] for line, t in zip(table.lines, texts, strict=True)}
    extensions = {line: each for line, each in extensions.items() if each}
    if grouped := sum(bool(re.search(r"[|,]([&o][0-9]+:|r\b)", e)) for e in extensions.values()):
        table.reading.note(
            f"Stereo groups mark {counted(grouped, 'molecule')} as racemic or of relative "
            "configuration. Models get the stereoisomer that the SMILES spells."
        )
    if generic := [line for line, e in extensions.items() if re.search(r"[|,](Sg|m|LN|RG):", e)]:
        table.reading.warn(
            f"{table.where}, line {some(generic)}: the extension makes a polymer or a family of "
            "molecules, and the graph has only the atoms and bonds that the SMILES spells."
        )


def read_smiles(table: Table) -> list[Draft]:
    reading, start, table = table.reading, 0, _with_extensions(table)
    header = None if reading.header is False else _header(table)
    if header is not None or reading.header:
        header = table.title_rows() if header is None else header
        start, table = table.lines[header] if header >= 0 else 0, table.headed(header)
    table = table.with_gaps(start)
    loose = [folded(name) for name in table.names if "smiles" in folded(name)]
    smiles = table.find("smiles", [*SMILES_NAMES[:4], *loose, *SMILES_NAMES[4:]])
    smiles = _loosely_named(table, table.names) or 0 if smiles is None else smiles
    name = table.find("name", ID_NAMES)
    molecules = _other_molecules(table, smiles, name)
    _refuse_reactions(table, smiles)
    if table.names:
        others = [
            c
            for c in table.other_columns(smiles, name, *molecules)
            if folded(table.names[c]) not in (*COUNTERS, *ID_NAMES, *loose)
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
    _report_extensions(texts, table)
    titles = [given or text for given, text in zip(names, texts, strict=True)]
    # A line break would make a cell pass for a MOL block.
    return from_molecules([text.replace("\n", " ") for text in texts], titles, table, others)


def read_cxsmiles(text: str, where: str, reading: Reading) -> list[Draft]:
    """A file of SMILES, any of which may have an extension."""
    table = Table.parse(with_extensions_quoted(text), where, reading, reading.separator)
    table.refuse_empty()
    return read_smiles(table)


FORMATS.add("smiles", TableFormat(read_smiles, holds_smiles, precedence=2, rank=110))
_SUFFIXES = (".smi", ".smiles", ".ism", ".cxsmiles", ".cxsmi")
_CX_SIGNATURE = rf'^[^\s",;|]+ +{EXTENSION}'
FORMATS.add("cxsmiles", TextFormat(read_cxsmiles, _SUFFIXES, _CX_SIGNATURE, rank=115))


def read_sdf(text: str, where: str, reading: Reading) -> list[Draft]:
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
    name = table.find("name", () if all(titles) else ID_NAMES)
    ids = (*COUNTERS, *ID_NAMES, *SMILES_NAMES)
    others = [c for c in table.other_columns(name) if folded(keys[c]) not in ids]
    names = titles if name is None else table.cells(name)
    return from_molecules(blocks, names, table, others)


_SDF_SIGNATURE = r"^[ \d]{6}.* V[23]000\s*$"
FORMATS.add("sdf", TextFormat(read_sdf, (".sdf", ".sd", ".mol"), _SDF_SIGNATURE, rank=120))
