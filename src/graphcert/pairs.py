"""Rules that choose a region's node pairs. Combine them with `&`, `|` and `~`.

Any node attribute is a key, and so are `label` and `id`. A value may be one value or several.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._threats.pairs.rules import RULES, Listed, Rest, Rule, Same
from graphcert._threats.pairs.rules.edges import ExistingEdges, RingEdges
from graphcert._threats.pairs.rules.functions import Anchored, Where

__all__ = [
    "anchored",
    "between",
    "existing_edges",
    "listed",
    "rest",
    "ring_edges",
    "same",
    "touching",
    "where",
    "within",
]


def within(**attr: Any) -> Rule:
    """Pairs whose two nodes both match: `within(label=["C", "H"])`, `within(id=range(10))`."""
    return RULES["within"].make(attr)


def between(a: Mapping[str, Any], b: Mapping[str, Any]) -> Rule:
    """Pairs with one node that matches `a` and one that matches `b`; from a to b if directed."""
    return RULES["between"].make([a, b])


def touching(**attr: Any) -> Rule:
    """Pairs with at least one node that matches."""
    return RULES["touching"].make(attr)


def same(attr: str) -> Rule:
    """Pairs whose nodes have the same value of `attr`."""
    if not isinstance(attr, str):
        raise GraphCertError(f'same takes the name of an attribute, such as "label"; got {attr!r}.')
    return Same(attr)


def listed(id_pairs: Iterable[Any]) -> Rule:
    """These pairs of node ids, in order if directed. A graph that lacks an id skips its pairs."""
    try:
        return Listed.of(id_pairs)
    except (TypeError, ValueError):
        raise GraphCertError("listed takes pairs of node ids, as in [(0, 1), (2, 5)].") from None


def where(fn: Callable[..., Any]) -> Rule:
    """Pairs for which `fn(nodes, u, v)` is true, where `u` and `v` are arrays of node positions.

    It is asked about every pair, so it costs n². An undirected pair is asked once, with u < v.
    """
    return Where(fn)


def rest() -> Rule:
    """Every pair; in a list of regions, every pair that no earlier region took."""
    return Rest()


def existing_edges() -> Rule:
    """The edges of the trusted graph. Anchored."""
    return ExistingEdges()


def ring_edges() -> Rule:
    """The edges of the trusted graph that lie on a cycle (a directed one if directed). Anchored."""
    return RingEdges()


def anchored(fn: Callable[..., Any]) -> Rule:
    """Pairs that a function picks from the trusted graph. Anchored.

    `fn(graph)` returns a (k, 2) array of node positions. Or, like `where`, `fn(graph, u, v)`
    returns a boolean per pair.
    """
    return Anchored(fn)
