"""SDF and MOL files. Their data fields are the columns of a table."""

import re

from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.molecules.atoms import COUNTERS, ID_NAMES, SMILES_NAMES, from_molecules
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import Table, folded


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
