"""The usual names of the arrays in a .npz or .mat file, and whether it holds one network.

A `.npz` or `.mat` file may hold one network as several arrays. Letter case, underscores and plurals
do not matter in their names.

| array | names |
|---|---|
| A matrix of edges | `A`, `adj`, `adjacency`, `Network`, or the only square array |
| Its CSR parts, in `.npz` | `adj_data`, `adj_indices`, ... or `adj_matrix.data`, ... |
| A list of undirected edges | `edges`, `edge_list` |
| A list of edges, directed unless it is symmetric | `edge_index` |
| Beside a list of edges | `edge_weight`, `edge_attr`, `num_nodes` |
| Features | `x`, `feat`, `features`, `node_feat`, `attr_matrix`, `Attributes`, `fts` |
| Classes, as a column or one-hot | `y`, `label`, `node_labels`, `class`, `target`, `gnd`, `group` |
| Ids | `node_names`, `node_ids` |
| Splits as masks | `train_mask`, `val_mask`, `test_mask` |
| Splits as positions | `train_idx`, `idx_train` and so on |

`columns={"matrix": NAME}`, `features=` and `node_y=` name other arrays. Several splits become
`train`, `train_1` and so on.

Nodes count from 0. In MATLAB's `edges` and positions they may also count from 1, if the last node
is among them. Beside an array of ids, those lists may name the nodes by id.

Pickled arrays are skipped and named, with a warning if they are the features or the classes.

Cora-ML's matrix is not symmetric, so it reads as directed and anchored. Published results use it
undirected, so give `directed=False`. Its features are TF-IDF weights. To certify flips of them,
take `graph.replace(node_features=graph.node_features > 0)`.
"""

import re
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._graphs.nodes import is_sparse
from graphcert._readers.matrices.arrays import (
    MATRIX_NAMES,
    is_square,
    matrix_names,
)
from graphcert._readers.reading import Reading
from graphcert._readers.tables.table import folded
from graphcert._wording import option, some

# None stands for a pickled array, which was not loaded.
Arrays = dict[str, Any]

# The usual names of each array, without case or punctuation.
_NAMES = {
    role: re.compile(pattern)
    for role, pattern in {
        "matrix": "|".join(MATRIX_NAMES),
        "edges": r"edges?(index|list)?",
        "weights": r"(edge)?weights?",
        "edge features": r"edge(attrs?|feat(ure)?s?)",
        "count": r"(num|n)nodes",
        "ids": r"nodenames|(node)?ids",
        "features": r"x|fts|(node)?(feat(ure)?|attr(ibute)?)s?(matrix)?",
        "classes": r"(node)?(y|labels?|class(es)?|targets?)|gnd|groups?",
        "train": r"(idx|mask)?train(ing)?(masks?|idx|index|indices|ids|nodes)?",
        "valid": r"(idx|mask)?val(id|idation)?(masks?|idx|index|indices|ids|nodes)?",
        "test": r"(idx|mask)?test(masks?|idx|index|indices|ids|nodes)?",
    }.items()
}
SPLIT_ROLES = ("train", "valid", "test")
_ON_NODES = ("features", "classes", "ids", *SPLIT_ROLES)


def with_role(arrays: Arrays, *roles: str) -> list[str]:
    return [name for name in arrays if any(_NAMES[role].fullmatch(folded(name)) for role in roles)]


def split_named(name: str) -> str | None:
    """The split that a mask or a list of that name holds."""
    return next((split for split in SPLIT_ROLES if _NAMES[split].fullmatch(folded(name))), None)


def edges_name(arrays: Arrays, where: str, reading: Reading, least: int = 0) -> str | None:
    """The array with the edges, if the file holds one graph with data on its nodes, or an array of
    edges. Otherwise it may hold many matrices, of `least` nodes or more."""
    opened = {name: array for name, array in arrays.items() if array is not None}
    listed = [name for name in with_role(opened, "edges") if _lists_edges(opened[name])]
    if "matrix" in reading.columns:
        found = matrix_names(opened, where, reading)
        listed = [name for name in found if holds_edges(name, opened[name])]
    else:
        data = with_role(arrays, *_ON_NODES, "edges", "edge features")
        square = {k: a for k, a in opened.items() if k not in data and a.ndim == 2 and is_square(a)}
        square = {name: a for name, a in square.items() if a.shape[0] >= least}
        found = matrix_names(square, where, reading) if square else []
        if listed and with_role(dict.fromkeys(found), "matrix"):
            raise GraphCertError(
                f"{where} has edges in both {found[0]} and {listed[0]}. Choose with "
                f"{option('columns', {'matrix': 'NAME'})}."
            )
    if len(listed) > 1:
        raise several(where, "edges", listed, option("columns", {"matrix": "NAME"}))
    sizes = {opened[name].shape[0] for name in found}
    rows = {
        opened[name].shape[0]
        for name in with_role(opened, "features", "classes")
        if opened[name].ndim
    }
    if not listed and len(found) > 1 and len(sizes) == 1 and sizes & rows - {len(found)}:
        raise several(where, "edges", found, option("columns", {"matrix": "NAME"}))
    if listed or len(found) != 1 or opened[found[0]].ndim != 2 or reading.format == "triangles":
        return next(iter(listed), None)
    if any(array.ndim == 3 and is_square(array) for array in opened.values()):
        return None
    count, asked = opened[found[0]].shape[0], reading.node_y is not None and reading.nodes is None
    beside = [arrays[name] for name in with_role(arrays, *_ON_NODES) if name != found[0]]
    on_nodes = any(each is None or max(each.shape, default=0) > 1 for each in beside)
    asked = asked or reading.features_name in arrays
    return found[0] if count > 1 and (on_nodes or asked or len(opened) < len(arrays)) else None


def _lists_edges(array: Any) -> bool:
    return (
        not is_sparse(array) and array.ndim == 2 and 2 in array.shape and array.dtype.kind in "biuf"
    )


def holds_edges(name: str, array: Any) -> bool:
    """Only its name tells two edges from the matrix of two nodes."""
    return _lists_edges(array) and (array.shape != (2, 2) or bool(with_role({name: None}, "edges")))


def several(where: str, what: str, names: list[str], how: str) -> GraphCertError:
    return GraphCertError(f"{where} has {what} in each of {some(names)}. Choose with {how}.")
