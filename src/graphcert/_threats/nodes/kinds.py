"""Data that is read one way or another depending on a single node, which an attacker could be."""

import numbers
import re
from collections.abc import Iterable, Iterator

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize
from graphcert._types import Array, Label

# What a table reads as a number. Leading zeros and very many digits mark a code.
_NUMBER = re.compile(
    r"(?!0[0-9]+$|-?[0-9]{19,}$)[-+\u2212]?([0-9][0-9.,]*|\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?inf", re.I
)


def refuse_mixed_kinds(graphs: Iterable[Graph], *, with_ids: bool) -> None:
    """A column has one type for all nodes. One "x" among numbers makes them all text, and the
    model would see that even where it does not see that node."""
    for graph in graphs:
        if not {"id", "id_attribute"}.isdisjoint(graph.node_attrs):
            raise GraphCertError(
                'A node attribute is called "id", as the ids are. Which of the two gets that name '
                "depends on the nodes that there are. Rename it, or give it as node_ids."
            )
        for name, values in _columns(graph, with_ids):
            kinds = _kinds(values, whole=name == "labels")
            if len(kinds) > 1:
                (first, one), (second, other) = list(kinds.items())[:2]
                raise GraphCertError(
                    f"The node {name} of {graph} mix {first} ({one!r}) with {second} ({other!r}). "
                    "One attacked node could then change how all the others are read. Give every "
                    "node a value of the same kind, or leave that data out."
                )


def refuse_unsettled_numbers(graphs: Iterable[Graph]) -> None:
    """Without a schema: one 0.5 or NaN turns a column of whole numbers into floats."""
    for graph in graphs:
        for name, values in _columns(graph, with_ids=False):
            is_float = values.dtype.kind == "f" and values.size
            if is_float and np.mean(values == values.round()) >= 0.5:
                raise GraphCertError(
                    f"The node {name} of {graph} are floats, but mostly whole, so one attacked "
                    "node may have changed their type. Certify a trusted graph with this "
                    "classifier first, which settles the types; or give whole numbers as integers."
                )


def _columns(graph: Graph, with_ids: bool) -> Iterator[tuple[str, Array]]:
    if with_ids:
        yield "ids", graph.node_ids
    if graph.node_labels is not None:
        yield "labels", graph.node_labels
    yield from ((f"attributes {key!r}", values) for key, values in graph.node_attrs.items())


def _kinds(values: Array, *, whole: bool) -> dict[str, Label]:
    """With an example of each. `whole` tells whole numbers from fractions."""
    if values.dtype.kind not in ("fUO" if whole else "UO") or values.ndim > 1:
        return {}
    distinct = values.tolist() if values.dtype == object else factorize(values)[1]
    return {_kind(value, whole): value for value in distinct}


def _kind(value: Label, whole: bool) -> str:
    if isinstance(value, str):
        return "numbers as text" if _NUMBER.fullmatch(value) else "text"
    if isinstance(value, numbers.Real):
        return "fractions" if whole and not float(value).is_integer() else "numbers"
    return "gaps" if value is None else "rows" if np.ndim(value) else "other values"
