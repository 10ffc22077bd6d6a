"""`load`, and a reader for each file format.

Readers make `Draft`s. Label and node tables are joined to those, and `finish` makes the graphs.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._readers.collector import collector
from graphcert._readers.reading import Reading, abridged


def load(
    source: Any,
    *,
    format: str | None = None,
    directed: bool | None = None,
    threshold: float | None = None,
    labels: Any = None,
    nodes: Any = None,
    node_y: str | int | None = None,
    label_column: str | int | None = None,
    columns: Mapping[str, str | int] | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    hydrogens: bool = False,
    bond_derived: bool = False,
    targets: str | Sequence[str | int] | None = None,
    order: str | None = None,
    comments: bool | None = None,
) -> Dataset:
    """Read a file, a folder, an archive, a TU data set by name, or graphs and matrices in memory.

    The data set's `notes` say what was merged or ignored. What was dropped, or may have been
    misunderstood, also raises a `GraphCertWarning`.

    Args:
        source: A path; a name such as "MUTAG"; networkx graphs, PyG data, or matrices.
        format: In place of the one that the extension or the content suggests.
        directed: In place of what the file declares. Edge lists are otherwise undirected.
        threshold: Only the pairs with a weight above this are edges.
        labels: The graphs' classes: a table's path, a data frame, a dict or a sequence.
        nodes: A table of node data. Without a graph column it serves all graphs.
        node_y: The column of that table, or the node attribute, that holds the nodes' classes.
            It moves to each graph's `node_y`, where no model or rule sees it.
        label_column: The name, or the number from 1, of the column that holds the classes.
        columns: Columns by role: source, target, weight, graph, node, smiles, name, matrix,
            sheet or node_label.
        header: Whether the first row of a table of graphs is a header.
        separator: One character, "tab" or "space".
        decimal: "." or ",".
        encoding: For text that is not UTF-8, Windows-1252, or UTF-16 with a byte-order mark.
        hydrogens: Make every hydrogen of a molecule a node.
        bond_derived: Keep atom data that derives from bonds. Certificates are then anchored.
        targets: The columns for each graph's `targets`, or "*" for all that hold numbers or
            classes. A single one is also its `y`.
        order: Of the pairs in a row of triangles: "upper" (NumPy, SciPy) or "lower" (nilearn, and
            MATLAB's `triu`), with "+diagonal" after either.
        comments: Whether the lines of tables that start with # or % are comments, or rows.
    """
    from graphcert._readers.sources import read

    reading = Reading(
        format=None if format is None else str(format).lower(),
        directed=directed,
        threshold=threshold,
        labels=labels,
        nodes=nodes,
        node_y=node_y,
        label_column=label_column,
        columns={} if columns is None else columns,
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        hydrogens=hydrogens,
        bond_derived=bond_derived,
        targets=targets,
        order=None if order is None else str(order).lower(),
        comments=comments,
    )
    # Reading makes many objects that all stay alive, which the collector would scan repeatedly.
    with reading.open_files, collector(running=False):
        dataset = read(source, reading)
    for line in abridged(reading.warnings):
        warn(line)
    return dataset
