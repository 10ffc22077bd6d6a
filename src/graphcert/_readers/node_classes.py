"""The nodes' classes: as arrays hold them, and moved out of the data that models see.

`graph.node_y` holds the classes that a model of nodes predicts. No model or rule sees them, so the
column or attribute that `node_y=` names leaves the node data. Another column that tells the
classes, such as their numbers beside their names, gets a warning.

These sources need no option:

- [Citation networks](#citation-networks), [Pubmed](#pubmed) and [OGB's node sets](#ogb-sets).
- GraphML, GEXF, GML and JSON with the node attribute `node_y`, unless it has fractions or stands
  beside `node_x`.
- [Arrays with usual names](#arrays-by-name), and [a folder with one network](#one-network).

An empty cell, a missing attribute and the word `unknown` are an unknown class, which is None.
Beside a file of features, a table of classes may leave out the nodes that have none.

In `.npz`, `.mat` and OGB files and in PyG data, -1 is unknown among classes that count from 0.
Elsewhere, a -1 beside other classes than 1 is refused. Give `unknown=-1`, or `unknown=""` if -1 is
a class.
"""

from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import column, factorize, key, known
from graphcert._graphs.nodes import is_one_hot
from graphcert._readers.drafts import Draft
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import folded
from graphcert._readers.tables.values import checked_classes, is_missing, lookalikes
from graphcert._types import Array, Label
from graphcert._wording import option, quoted, some


def numbered_classes(values: Array, reading: Reading) -> Array:
    """Beside classes that count from 0, -1 stands for an unknown one, as it does in PyG."""
    if values.dtype.kind == "f" and (np.isinf(values) | (np.floor(values) < values)).any():
        reading.warn("Some classes of nodes are not whole numbers. Each value is a class.")
    if reading.unknown is not None or not (-1 in values and 0 in values):
        return values
    reading.note("Took the class -1 for unknown.")
    return np.where(values == -1, np.nan, values)


def written_classes(values: Any) -> Array:
    """Classes as people write them: outer spaces go, and an empty one is unknown."""
    return column([(y.strip() or None) if isinstance(y, str) else known(y) for y in values])


def take_classes(drafts: list[Draft], where: str, reading: Reading) -> None:
    """Obey `node_y=`, unless a reader has."""
    drafts = [draft for draft in drafts if not draft.rejected]
    if drafts and reading.node_y is not None and "node_y" not in reading.used:
        name = _chosen(drafts, where, reading)
        for draft in drafts:
            _move(draft, name, reading)
    drafts = [draft for draft in drafts if draft.node_y is not None]
    classes = {y for draft in drafts for y in factorize(draft.node_y)[1]}
    if marks := reading.unknown_among(classes):
        for draft in drafts:
            draft.node_y = column([None if y in marks else known(y) for y in draft.node_y.tolist()])
    _check_classes(drafts, where, reading)
    others = {
        key(known(y)) for y in classes - marks if known(y) is not None and not is_missing(str(y))
    }
    if reading.unknown is None and "-1" in others and others - {"-1", "1"}:
        raise GraphCertError(
            f"{where}: among the nodes' classes, -1 may mean that the class is unknown. Give "
            f"{option('unknown', -1)} if so, or unknown='' (--unknown '') if it is a class."
        )


def clear_unknown(drafts: list[Draft], reading: Reading) -> None:
    """The same marks among the classes and targets of graphs."""
    given = {y for draft in drafts for y in (known(draft.y), *map(known, draft.targets.values()))}
    if marks := reading.unknown_among(given):
        for draft in drafts:
            draft.y = None if known(draft.y) in marks else draft.y
            draft.targets = {k: None if known(y) in marks else y for k, y in draft.targets.items()}
    if reading.unknown and "unknown" not in reading.used:
        reading.note(f"No class is marked as {option('unknown')} says.")


def _check_classes(drafts: list[Draft], where: str, reading: Reading) -> None:
    """Over all graphs, since a slip may be the only class in a small one."""
    if all(draft.node_y.dtype.kind not in "OU" for draft in drafts):
        return
    starts = np.cumsum([0, *(len(draft.node_y) for draft in drafts)])

    def error_at(at: int, cause: str) -> GraphCertError:
        graph = int(np.searchsorted(starts, at, "right")) - 1
        draft, node = drafts[graph], int(at - starts[graph])
        name = node if draft.node_ids is None else known(draft.node_ids[node])
        place = f"graph {draft.name or f'#{graph}'}, node {quoted(name)}"
        return GraphCertError(f"{where}, {place}: {cause}")

    given = [known(y) for draft in drafts for y in draft.node_y.tolist()]
    classes = checked_classes(given, "the nodes' classes", error_at)
    for draft, start in zip(drafts, starts, strict=False) if classes != given else ():
        draft.node_y = column(classes[start : start + len(draft.node_y)])
    words = [y for y in dict.fromkeys(classes) if isinstance(y, str)]
    if alike := lookalikes(words):
        reading.warn(f"These classes of nodes look alike, but differ: {some(alike)}.")
    if blanks := [quoted(word) for word in words if is_missing(word)]:
        reading.warn(
            f"Read {some(blanks)} as a class of nodes. Leave an unknown class empty, or name its "
            f"mark with {option('unknown')}."
        )


def _columns(draft: Draft) -> dict[str, Any]:
    return ({} if draft.node_labels is None else {"label": draft.node_labels}) | draft.node_attrs


def _chosen(drafts: list[Draft], where: str, reading: Reading) -> str:
    names = dict.fromkeys(name for draft in drafts for name in _columns(draft))
    if any(draft.node_y is not None for draft in drafts):
        names["node_y"] = None
    for spell in (str, folded):
        found = [name for name in names if spell(name) == spell(reading.node_y)]
        if len(found) == 1:
            return found[0]
    others = f"Give a table that has it with {option('nodes')}."
    others = choices(reading.node_y, names, 30) if names else others
    raise GraphCertError(
        f"{where} has no node data {reading.node_y!r} for {option('node_y')}. {others}"
    )


def _move(draft: Draft, name: str, reading: Reading) -> None:
    values = _columns(draft).get(name)
    if values is None and name == "node_y":
        return
    if draft.node_y is not None:
        reading.note(f"Took the nodes' classes from {name}, in place of those that they had.")
    draft.node_attrs.pop(name, None)
    if name == "label":
        if _spell(draft.node_features, draft.node_labels):
            reading.note("Left out the node features, which spell the classes one-hot.")
            draft.node_features = None
        draft.node_labels = None
    draft.node_y = written_classes([None] * draft.num_nodes if values is None else values)
    draft.origin = draft.origin._replace(data=None)


def _spell(x: Any, labels: Any) -> bool:
    """PyG data gets its node labels from such features."""
    hot = isinstance(x, np.ndarray) and x.size > 0 and is_one_hot(x)
    return hot and np.array_equal(x.argmax(axis=1), labels)


def warn_of_copies(drafts: list[Draft], reading: Reading) -> None:
    """A table may have both a class's name and its number."""
    drafts = [draft for draft in drafts if not draft.rejected]
    asked = reading.node_y is not None or reading.nodes is not None
    if not (drafts and asked) or any(draft.node_y is None for draft in drafts):
        return
    classes = [known(y) for draft in drafts for y in draft.node_y]
    columns = [_columns(draft) | _named_features(draft, reading) for draft in drafts]
    for name in columns[0]:
        pairs = zip(drafts, columns, strict=True)
        if _is_copy((v for d, own in pairs for v in own.get(name, [None] * d.num_nodes)), classes):
            reading.warn(
                f"The node data {name!r} tells each node's class, and models and rules can see it. "
                "Remove it, unless that is chance."
            )


def _named_features(draft: Draft, reading: Reading) -> dict[str, Any]:
    names, x = draft.origin.feature_names, draft.node_features
    # Those of a table, or of a file that may have the classes as its last column.
    if not isinstance(x, np.ndarray) or x.ndim != 2 or not (names or "features" in reading.used):
        return {}
    return dict(zip(names or (f"x[{i}]" for i in range(x.shape[1])), x.T, strict=False))


def _is_copy(values: Any, classes: list[Label]) -> bool:
    spelling: dict[Label, str] = {}
    count = 0
    for value, y in zip(values, classes, strict=False):
        if y is not None:
            count += 1
            if spelling.setdefault(y, str(value)) != str(value):
                return False
    # Any names match classes of one node each.
    return 1 < len(spelling) == len(set(spelling.values())) <= count // 2
