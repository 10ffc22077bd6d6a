"""`load`: from whatever it was given to a data set."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphcert._errors import GraphCertError, choices, warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import Derived
from graphcert._readers import download
from graphcert._readers.drafts import Draft, finish
from graphcert._readers.features.columns import take_attributes
from graphcert._readers.files import File, collector, is_archive, list_files, namesakes
from graphcert._readers.folders import read_folder
from graphcert._readers.formats import (
    FORMATS,
    BinaryFormat,
    CollectionFormat,
    Format,
    formats_of,
    read_file,
)
from graphcert._readers.node_classes import clear_unknown, take_classes, warn_of_copies
from graphcert._readers.objects import read_objects
from graphcert._readers.reading import Reading, abridged
from graphcert._readers.side_tables.features import join_node_data, note_gaps
from graphcert._readers.side_tables.labels import join_labels
from graphcert._readers.targets import take_targets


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
    features: Any = None,
    lists: str | None = None,
    unknown: Any = None,
) -> Dataset:
    r"""Read graphs from a file, a folder, an archive, the TU collection, or objects in memory.

    The format is told from the extension or the content, so most files need no option. The page
    [Input files][input-files] of the manual describes each format, the tables that go with graphs,
    downloads and limits. Each option is also a flag of the commands, such as `--node-y`.

    ```python
    from pathlib import Path
    from graphcert import load

    Path("ties.csv").write_text("source,target,weight\nAnn,Bob,0.9\nBob,Cy,0.2\n")
    Path("people.csv").write_text("id,team\nAnn,red\nBob,red\nCy,blue\n")
    data = load("ties.csv", nodes="people.csv", threshold=0.5)

    assert data[0].num_edges == 1
    assert data[0].nodes["team"].tolist() == ["red", "red", "blue"]
    ```

    Args:
        source: A path; the name of a TU data set, such as `"MUTAG"`, which is downloaded once; or
            networkx graphs, PyG data, matrices or data frames, alone, in a list or in a dict.
        format: A format, such as `"edges"` or `"matrix"`, in place of the one that is detected.
        directed: Whether the edges have a direction. By default a file that declares it is
            believed, edge lists are undirected, and matrices are directed if any is not symmetric.
        threshold: Only pairs with a weight strictly above this are edges. Signs count, and a
            matrix's diagonal is ignored. By default weights are ignored.
        labels: The graphs' classes: a table, a `.npy` file, a data frame, a dict or a sequence.
        nodes: A table of node data: a file, a data frame or a dict of columns.
        node_y: Where the nodes' classes are: a column of the node table, by name or by number
            from 1; a node attribute; or an array of a `.npz` or `.mat` file. They move to
            `Graph.node_y`, where no model or rule sees them.
        label_column: The column of the graphs' classes, by name or by number from 1. By default it
            is the one named `label`, `class`, `y` or `target`, or the only one with few values.
        columns: Columns by role, as in `{"source": "from", "target": "to"}`. The roles in tables
            are `source`, `target`, `weight`, `graph`, `node`, `smiles` and `name`. `matrix` names
            an array of a `.npz` or `.mat` file, `sheet` a sheet of a workbook, and `node_label`
            one of a TU set's columns of node labels.
        header: Whether a table of graphs starts with a header. By default that is detected.
        separator: One character, `"tab"` or `"space"`. By default it is detected.
        decimal: `"."` or `","`, for numbers that could be read either way, such as `1,500`.
        encoding: For text that is not UTF-8, Windows-1252, or UTF-16 with a byte-order mark.
        hydrogens: Make every hydrogen of a SMILES or SDF molecule a node. Hydrogens follow from the
            bonds, so certificates become [anchored][derived-data]. By default RDKit removes those
            that it can, even if the file lists them.
        bond_derived: Keep OGB's nine atom features and three bond columns, and the node attributes
            `degree`, `hydrogens`, `aromatic` and `in_ring`. They derive from the bonds, so
            certificates become anchored.
        targets: The columns of several tasks or of real values, by name or by number from 1; or
            `"*"` for all that hold numbers or classes. A single target is also the graph's `y`.
        order: For the format `triangles`, the order of the pairs in a row: `"upper"` or `"lower"`,
            followed by `"+diagonal"` if the rows include the diagonal.
        comments: Whether every line of a table that starts with `#` or `%` is a comment, or none
            is. By default a line that could be either a comment or data is refused.
        features: The node features. These are columns of the node table or node attributes, by
            names or by a pattern such as `"f*"`; or a file, a matrix, a data frame or a dict with
            a row for each node. With `[]`, a column of lists stays text.
        lists: Whether a list in a cell holds the features' `"values"`, or the `"indices"` of the
            features that are 1. It is needed only where both fit.
        unknown: The mark, or a list of marks, that means "no class" among nodes, graphs and
            targets, such as -1. By default they are the words `unknown` and `unlabelled`. With
            `""` there is no such mark.

    Returns:
        The graphs. The data set's `notes` say what was merged or ignored.

    Raises:
        GraphCertError: The source is missing, damaged, past a limit or in a format that is not
            read; a download fails; or the format needs an extra that is not installed. A file is
            ambiguous, and the message names the option that settles it. A cell among the features,
            targets or classes is bad, and the message names its place. An option is invalid, or
            does not apply to the source.

    Warns:
        GraphCertWarning: Something was dropped or is in doubt, such as a molecule that RDKit
            rejects, or node data that seems to derive from the edges.
    """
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
        features=features,
        lists=None if lists is None else str(lists).lower(),
        unknown=unknown,
    )
    # Reading makes many objects that all stay alive, which the collector would scan repeatedly.
    with reading.open_files, collector(running=False):
        dataset = _read(source, reading)
    for line in abridged(reading.warnings):
        warn(line)
    return dataset


def _read(source: Any, reading: Reading) -> Dataset:
    if reading.format is not None and reading.format not in FORMATS:
        known = choices(reading.format, formats_of(Format), len(FORMATS))
        raise GraphCertError(f"There is no format {reading.format!r}. {known}")
    where = str(source) if isinstance(source, str | os.PathLike) else "The data"
    name: str | None
    try:
        if isinstance(source, str | os.PathLike):
            drafts, name = _read_path(_locate(source, reading), reading)
            if len(drafts) == 1 and drafts[0].edge_features is not None:
                drafts[0].mark(Derived.EDGE_COLUMNS)
        else:
            drafts = read_objects(source, reading)
            name = source.name if isinstance(source, Dataset) else None
        if drafts:
            join_node_data(drafts, reading)
        take_classes(drafts, where, reading)
        if drafts and reading.feature_names and "features" not in reading.used:
            take_attributes(drafts, where, reading)
        warn_of_copies(drafts, reading)
        note_gaps(drafts, reading)
        if all(draft.from_edge_list and str(draft.name).isdecimal() for draft in drafts):
            # Labels that go by position must meet numbered graphs in order, however rows came.
            drafts.sort(key=lambda draft: (len(str(draft.name)), draft.name))
        if drafts and reading.labels is not None:
            join_labels(drafts, reading)
        for error in reading.pending_errors.values():
            raise error
        take_targets(drafts, where, reading)
        clear_unknown(drafts, reading)
        dataset = finish(drafts, name, where, reading)
    except MemoryError:
        raise GraphCertError(f"{where} does not fit in memory. Read it in parts.") from None
    reading.check_used(where)
    return dataset


def _locate(source: str | os.PathLike[str], reading: Reading) -> Path:
    path = os.path.expanduser(source)  # noqa: PTH111 (pathlib raises for odd names)
    if os.path.exists(path):  # noqa: PTH110
        return Path(path)
    if download.is_name(source) and reading.format in (None, "tu"):
        return download.fetch(str(source))
    raise GraphCertError(f"{path!r} does not exist. Check the path.")


def _read_path(path: Path, reading: Reading) -> tuple[list[Draft], str]:
    file = File.at(path.resolve() if path.is_dir() else path, reading)
    zipped = [name for name, kind in formats_of(BinaryFormat).items() if kind.zipped]
    if path.is_dir() or (is_archive(path) and reading.format not in zipped):
        drafts, name = read_folder(list_files(path, reading), str(path), reading)
        return drafts, name or (file.path.name if path.is_dir() else file.stem)
    kinds = formats_of(CollectionFormat)
    for format, kind in kinds.items():
        if reading.format in (None, format) and file.suffix in kind.extensions:
            parts = [each for each in namesakes(path, reading) if each.suffix in kind.extensions]
            if reading.format or kind.find(parts):
                return read_folder(parts, str(path.parent), reading)[0], file.stem
    # One file of a collection may read as an edge list, of one graph that is not in the set.
    if reading.format in kinds or (
        reading.format is None and any(kind.is_part(file, path.parent) for kind in kinds.values())
    ):
        raise GraphCertError(f"{path} is one file of a data set. Give its folder or archive.")
    drafts = read_file(file)
    if len(drafts) == 1 and drafts[0].name is None:
        drafts[0].name = file.stem
    return drafts, file.stem
