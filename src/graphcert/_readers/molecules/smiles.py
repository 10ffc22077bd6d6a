"""Tables with a SMILES column, and .smi files."""

import re
from dataclasses import replace

from graphcert._errors import GraphCertError
from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TableFormat
from graphcert._readers.molecules.atoms import COUNTERS, ID_NAMES, SMILES_NAMES, from_molecules
from graphcert._readers.tables.cells import TextRow
from graphcert._readers.tables.edge_header import named_ends
from graphcert._readers.tables.table import Table, folded
from graphcert._readers.tables.values import is_number
from graphcert._wording import option

_SMILES = re.compile(r"(?:Cl|Br|[BCNOPSFIcnops0-9()=#/\\.%-]|\[[^\]]{1,12}\])+")
_LOOSE_NAMES = ("drug", "molecule", "structure", "ligand")


def holds_smiles(table: Table) -> bool:
    if "smiles" in table.reading.columns or _header(table) is not None:
        return True
    if (column := _column_like_smiles(table)) is not None:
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
        return top if folded(cell).isalpha() and not _SMILES.fullmatch(cell) else None

    def score(row: TextRow) -> int:
        names = [folded(cell) for cell in row]
        exact = {chosen, *SMILES_NAMES[:-1]} & set(names) or _loosely_named(table, row) is not None
        if exact or not any("smiles" in name and len(name) < 30 for name in names):
            return 2 * bool(exact)
        # In a .smi file without a header, a molecule may be called smiles_1.
        return not (_SMILES.fullmatch(row[0]) and re.search("[Cc]", row[0]))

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
        spelt = [cell for cell in cells if _SMILES.fullmatch(cell) and not is_number(cell)]
        if len(spelt) > 0.7 * len(cells) and any(re.search("[Cc][Cc(=#NO]", c) for c in spelt):
            return column
    return None


def _column_like_smiles(table: Table) -> int | None:
    """The first column that seems to hold molecules, whatever its name."""
    rows = table.rows[1:100] or table.rows
    for column in range(table.usual_width):
        cells = [row[column] for row in rows if column < len(row)]
        spelt = [cell for cell in cells if _SMILES.fullmatch(cell)]
        if len(spelt) > 0.8 * len(cells) and any(re.search(r"[Cc][(=#]|CCC|ccc", c) for c in spelt):
            return column
    return None


def read_smiles(table: Table) -> list[Draft]:
    reading, start = table.reading, 0
    header = None if reading.header is False else _header(table)
    if header is not None or reading.header:
        header = table.title_rows() if header is None else header
        start, table = table.lines[header] if header >= 0 else 0, table.headed(header)
    table = table.with_gaps(start)
    loose = [folded(name) for name in table.names if "smiles" in folded(name)]
    smiles = table.find("smiles", [*SMILES_NAMES[:4], *loose, *SMILES_NAMES[4:]])
    smiles = _loosely_named(table, table.names) or 0 if smiles is None else smiles
    name = table.find("name", ID_NAMES)
    if table.names:
        others = [
            c
            for c in table.other_columns(smiles, name)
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
    titles = [given or text for given, text in zip(names, texts, strict=True)]
    # A line break would make a cell pass for a MOL block.
    return from_molecules([text.replace("\n", " ") for text in texts], titles, table, others)


_EXTENSIONS = (".smi", ".smiles", ".ism")
FORMATS.add("smiles", TableFormat(read_smiles, holds_smiles, _EXTENSIONS, precedence=2, rank=110))
