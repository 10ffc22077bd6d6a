"""Rules that choose the node pairs of a `Region`.

Most rules read node data: `label`, `id` or any node attribute. A condition takes one value, a list
of values or a range, and a node matches if it meets every condition. A graph that lacks the
attribute is refused when the rule is applied to it.

Combine rules with `&` (both), `|` (either) and `~` (not). Python's `and`, `or` and `not` raise
`GraphCertError`.

```python
from graphcert import Region, pairs

skeleton = Region("skeleton", pairs.within(label=["C", "N"]) & ~pairs.same("group"), delete=0.8)
```

`existing_edges`, `ring_edges` and `anchored` read the edges of a trusted graph, so their
certificates are [anchored][derived-data]. Such a certificate holds for a classifier that keeps the
trusted graph's regions. It does not hold for one that derives the regions from its input.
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
    """Choose the pairs whose two nodes both match.

    Args:
        **attr: Conditions on node data, as in `label=["C", "H"]` or `id=range(10)`.

    Returns:
        The rule. A noise file spells it `within = { label = ["C", "H"] }`.

    Raises:
        GraphCertError: No condition is given.
    """
    return RULES["within"].make(attr)


def between(a: Mapping[str, Any], b: Mapping[str, Any]) -> Rule:
    """Choose the pairs with one node that matches `a` and one that matches `b`.

    Args:
        a: Conditions on node data, as in `{"label": "N"}`. In a directed graph, pairs start here.
        b: Conditions on the other node.

    Returns:
        The rule. A noise file spells it `between = [{ label = "N" }, { label = "O" }]`.

    Raises:
        GraphCertError: `a` or `b` is not a dict with one or more conditions.
    """
    return RULES["between"].make([a, b])


def touching(**attr: Any) -> Rule:
    """Choose the pairs with at least one node that matches.

    Args:
        **attr: Conditions on node data, as in `label="O"`.

    Returns:
        The rule. A noise file spells it `touching = { label = "O" }`.

    Raises:
        GraphCertError: No condition is given.
    """
    return RULES["touching"].make(attr)


def same(attr: str) -> Rule:
    """Choose the pairs whose nodes have the same value of an attribute.

    Args:
        attr: `"label"`, or the name of a node attribute.

    Returns:
        The rule. A noise file spells it `same = "community"`.

    Raises:
        GraphCertError: `attr` is not text.
    """
    if not isinstance(attr, str):
        raise GraphCertError(f'same takes the name of an attribute, such as "label"; got {attr!r}.')
    return Same(attr)


def listed(id_pairs: Iterable[Any]) -> Rule:
    """Choose pairs one by one.

    Args:
        id_pairs: Pairs of node ids, which are ordered in a directed graph. A graph that lacks an id
            skips the pairs with it.

    Returns:
        The rule. A noise file spells it `listed = [[0, 1], [2, 5]]`.

    Raises:
        GraphCertError: An item is not a pair of ids.
    """
    try:
        return Listed.of(id_pairs)
    except (TypeError, ValueError):
        raise GraphCertError("listed takes pairs of node ids, as in [(0, 1), (2, 5)].") from None


def where(fn: Callable[..., Any]) -> Rule:
    """Choose the pairs for which a function of the node data is true.

    The function is asked about every pair, so the cost grows with the square of the node count. A
    graph with over 500,000,000 pairs is refused.

    Args:
        fn: It is called as `fn(nodes, u, v)`, with the graph's `Nodes` and two arrays of node
            positions, and returns a boolean for each pair. An undirected pair comes once, with
            `u < v`.

    Returns:
        The rule. A noise file cannot hold it, and a stored run keeps only the function's name.

    Raises:
        GraphCertError: `fn` is not callable; or, when the rule is applied, it fails or does not
            return a boolean for each pair.
    """
    return Where(fn)


def rest() -> Rule:
    """Choose every pair that no earlier region took.

    Returns:
        The rule of a `Region` that is given none. A noise file spells it `rest = true`, or leaves
        the rule out.
    """
    return Rest()


def existing_edges() -> Rule:
    """Choose the edges of the trusted graph. Certificates are then anchored.

    Returns:
        The rule. A noise file spells it `existing_edges = true`.
    """
    return ExistingEdges()


def ring_edges() -> Rule:
    """Choose the edges of the trusted graph that lie on a cycle. Certificates are then anchored.

    In a directed graph the cycle must be directed.

    Returns:
        The rule. A noise file spells it `ring_edges = true`.
    """
    return RingEdges()


def anchored(fn: Callable[..., Any]) -> Rule:
    """Choose the pairs that a function picks from the trusted graph. Certificates are anchored.

    Args:
        fn: It is called as `fn(graph)`, and returns a (k, 2) array of node positions. Or, if it
            takes three arguments, it is called as `fn(graph, u, v)` and returns a boolean for each
            pair, as for `where`. The graph comes without its classes and targets.

    Returns:
        The rule. A noise file cannot hold it, and a stored run keeps only the function's name.

    Raises:
        GraphCertError: `fn` is not callable; or, when the rule is applied, it fails or returns
            something else.
    """
    return Anchored(fn)
