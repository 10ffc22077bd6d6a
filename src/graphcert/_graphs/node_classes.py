"""The classes of a graph's nodes, and sets of nodes to train and test on."""

import numbers
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, probability, whole_number
from graphcert._graphs.labels import column, factorize, known, ordered
from graphcert._graphs.nodes import frozen, per_node
from graphcert._types import Array, Label
from graphcert._wording import counted

NO_CLASSES = (
    "The graph's nodes have no classes. Name their column with load(node_y=) or --node-y, or give "
    "them with Graph(..., node_y=)."
)
_TEST, _VALIDATION = 0.2, 0.1


def checked_classes(values: Any, count: int) -> Array:
    """Whole floats become integers, and NaN becomes None."""
    classes = per_node(values, count, "node_y")
    if classes.ndim != 1:
        raise GraphCertError(
            f"node_y must hold one class for each node; got shape {classes.shape}. Take one "
            "column, or for one-hot rows their positions."
        )
    if classes.dtype.kind not in "fO":
        return classes
    codes, distinct = factorize(classes)
    labels = [int(y) if isinstance(y, float) and y.is_integer() else known(y) for y in distinct]
    return frozen(column(labels)[codes])


def class_counts(node_y: Array | None) -> dict[Label, int]:
    if node_y is None:
        return {}
    codes, labels = factorize(node_y)
    counts = Counter(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))
    return {label: counts[label] for label in ordered(counts) if label is not None}


def positions(nodes: Any, count: int, name: str = "nodes") -> Array:
    """Distinct node positions, in the order given, from positions or from a mask."""
    try:
        given = np.array([nodes]) if isinstance(nodes, numbers.Integral) else column(nodes)
    except TypeError:
        given = np.array(None)
    if given.dtype == bool and given.shape == (count,):
        return np.flatnonzero(given)
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise GraphCertError(
            f"{name} must be node positions, as split_nodes gives, or a mask over all {count:,} "
            f"nodes; got {given.dtype} of shape {given.shape}. For ids, give the mask "
            "np.isin(graph.node_ids, ids)."
        )
    given = given.astype(np.int64)
    if len(outside := given[(given < 0) | (given >= count)]):
        raise GraphCertError(
            f"{name} holds {outside[0]}, which is outside the node positions 0 to {count - 1}. For "
            "ids, give the mask np.isin(graph.node_ids, ids)."
        )
    distinct, uses = np.unique(given, return_counts=True)
    if len(distinct) < len(given):
        raise GraphCertError(
            f"{name} holds the position {distinct[uses > 1][0]} twice. Give each node once, and "
            "a mask as booleans."
        )
    return given


def checked_splits(splits: Mapping[str, Any] | None, count: int) -> dict[str, Array]:
    if not isinstance(splits, Mapping | None):
        raise GraphCertError('node_splits maps names to nodes, as in {"train": [0, 1]}.')
    return {
        str(name): frozen(positions(nodes, count, f"The split {name!r}"))
        for name, nodes in (splits or {}).items()
    }


def split(
    node_y: Array | None, per_class: int | None, test: float | None, validation: Any, seed: int
) -> tuple[Array, Array, Array]:
    if node_y is None or not (counts := class_counts(node_y)):
        raise GraphCertError(NO_CLASSES)
    if per_class is not None and test is not None:
        raise GraphCertError("Give per_class or test, not both: the other part takes the rest.")
    sizes = np.array(list(counts.values()))
    if per_class is None:
        held = _each(sizes, _VALIDATION if validation is None else validation)
        share = probability(_TEST if test is None else test, "test", strict=True)
        trained = sizes - held - _each(sizes, share)
    else:
        trained = np.full(len(sizes), whole_number(per_class, "per_class", 1))
        held = trained if validation is None else _each(sizes, validation)
    for label, size, train, both in zip(counts, sizes, trained, trained + held, strict=True):
        if train < 1 or both > size:
            verb = "is" if size == 1 else "are"
            raise GraphCertError(
                f"The class {label!r} has {counted(size, 'node')}, which {verb} too few for that "
                "split. Ask for fewer, or set the classes of those nodes to None."
            )
    random = np.random.default_rng(whole_number(seed, "seed"))
    codes, labels = factorize(node_y)
    order = np.lexsort([random.random(len(codes)), codes])
    members = dict(zip(labels, np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True))
    cuts = zip(counts, trained, trained + held, strict=True)
    parts = zip(*(np.split(members[label], [a, b]) for label, a, b in cuts), strict=True)
    first, second, third = (random.permutation(np.concatenate(part)) for part in parts)
    if not len(third):
        raise GraphCertError("That split leaves no node to test. Train and validate on fewer.")
    return first, second, third


def _each(sizes: Array, amount: Any) -> Array:
    """A count for each class. A share is rounded so that the total stays right."""
    if isinstance(amount, numbers.Integral):
        return np.full(len(sizes), whole_number(amount, "validation"))
    running = np.round(sizes.cumsum() * probability(amount, "validation")).astype(np.int64)
    return np.asarray(np.diff(running, prepend=0))
