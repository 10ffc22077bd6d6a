"""What a graph's files say about it, kept for splitting and drawing.

A SMILES gives away every edge, and a column may tell the class. So this stays on the `Graph`, and
never on its `Nodes`, which models and rules see. It is no part of equality or of a fingerprint.
"""

from typing import NamedTuple


class Row(NamedTuple):
    names: tuple[str, ...] = ()
    cells: tuple[str, ...] = ()
    # The SMILES or the MOL block that it was read from.
    molecule: str | None = None
    # Among the data rows of its table, from 0.
    number: int | None = None

    def cell(self, name: str) -> str:
        return self.cells[self.names.index(name)] if name in self.names else ""
