"""Rules that say which node pairs a region holds. `graphcert.pairs` makes them.

Here are those on node data. Any other is a module of this package, which adds itself to `RULES`.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import ordered, plain
from graphcert._graphs.nodes import Nodes
from graphcert._registry import Registry
from graphcert._types import Array, Label


@dataclass(frozen=True)
class NodeTest:
    """Nodes whose attributes each take one of the given values."""

    conditions: tuple[tuple[str, frozenset[Label] | range], ...]

    @classmethod
    def of(cls, attrs: Any) -> "NodeTest":
        if not isinstance(attrs, Mapping) or not attrs:
            raise GraphCertError(f'Name nodes by attribute, as in {{"label": "C"}}; got {attrs!r}.')
        return cls(tuple((str(key), _values(attrs[key])) for key in sorted(attrs)))

    def reads(self, attr: str) -> bool:
        return any(key.casefold() == attr for key, _ in self.conditions)

    def mask(self, nodes: Nodes) -> Array:
        mask = np.ones(len(nodes), bool)
        for key, values in self.conditions:
            codes, distinct = nodes._codes(key)
            mask &= np.array([is_among(value, values) for value in distinct], bool)[codes]
        return mask

    def spelling(self) -> dict[str, Any]:
        return {
            key: {"start": v.start, "stop": v.stop} if isinstance(v, range) else ordered(v)
            for key, v in self.conditions
        }


def is_among(value: Any, values: frozenset[Label] | range) -> bool:
    """As `in`, which would walk a whole range to look for anything but an int."""
    if not isinstance(values, range):
        return value in values
    try:
        return bool(int(value) == value) and int(value) in values
    except (TypeError, ValueError, OverflowError):
        return False


def _values(values: Any) -> frozenset[Label] | range:
    if isinstance(values, Mapping):
        if set(values) != {"start", "stop"} or not all(type(v) is int for v in values.values()):
            raise GraphCertError(f"Write a range as {{start = 0, stop = 10}}; got {values!r}.")
        return range(values["start"], values["stop"])
    if isinstance(values, range) and values.step == 1:
        return values
    values = values.tolist() if hasattr(values, "tolist") else values
    many = hasattr(values, "__iter__") and not isinstance(values, str | bytes)
    return frozenset(map(plain, values if many else [values]))


class Pairs(Protocol):
    """What a rule may ask about some node pairs. Each answer has an entry per pair."""

    directed: bool

    def ends(self, test: NodeTest) -> tuple[Array, Array]: ...
    def same(self, attr: str) -> Array: ...
    def listed(self, rule: "Listing") -> Array: ...
    def all(self) -> Array: ...


class Rule(ABC):
    """A set of node pairs. Combine rules with `&`, `|` and `~`."""

    @abstractmethod
    def holds(self, pairs: Pairs) -> Array: ...

    @abstractmethod
    def spelling(self) -> dict[str, Any]:
        """The rule as TOML writes it. A Python function appears by name under `function`."""

    def leaves(self) -> Iterator["Rule"]:
        yield self

    def __and__(self, other: "Rule") -> "Rule":
        return Combined("all", (self, other)) if isinstance(other, Rule) else NotImplemented

    def __or__(self, other: "Rule") -> "Rule":
        return Combined("any", (self, other)) if isinstance(other, Rule) else NotImplemented

    def __invert__(self) -> "Rule":
        return Not(self)

    def __bool__(self) -> bool:
        raise GraphCertError("Combine pair rules with &, | and ~, not with and, or and not.")

    def __repr__(self) -> str:
        return json.dumps(self.spelling(), default=str, ensure_ascii=False)


@dataclass(frozen=True, repr=False)
class Rest(Rule):
    def holds(self, pairs: Pairs) -> Array:
        return pairs.all()

    def spelling(self) -> dict[str, Any]:
        return {"rest": True}


@dataclass(frozen=True, repr=False)
class Between(Rule):
    """One end passes `first`, and the other `second`. No `second` lets either end do."""

    first: NodeTest
    second: NodeTest | None

    def holds(self, pairs: Pairs) -> Array:
        u_first, v_first = pairs.ends(self.first)
        if self.second is None:
            return np.logical_or(u_first, v_first)
        u_second, v_second = pairs.ends(self.second)
        forward: Array = u_first & v_second
        return forward if pairs.directed else forward | (v_first & u_second)

    def spelling(self) -> dict[str, Any]:
        if self.second is None or self.second == self.first:
            return {"within" if self.second else "touching": self.first.spelling()}
        return {"between": [self.first.spelling(), self.second.spelling()]}


@dataclass(frozen=True, repr=False)
class Same(Rule):
    attr: str

    def holds(self, pairs: Pairs) -> Array:
        return pairs.same(self.attr)

    def spelling(self) -> dict[str, Any]:
        return {"same": self.attr}


@dataclass(frozen=True, repr=False)
class Combined(Rule):
    how: str
    rules: tuple[Rule, ...]

    def __post_init__(self) -> None:
        # Flat, so that a union of thousands of rules needs no deep recursion.
        nested = [
            r.rules if isinstance(r, Combined) and r.how == self.how else [r] for r in self.rules
        ]
        object.__setattr__(self, "rules", tuple(r for rules in nested for r in rules))

    def holds(self, pairs: Pairs) -> Array:
        combine = np.logical_and if self.how == "all" else np.logical_or
        return np.asarray(combine.reduce([rule.holds(pairs) for rule in self.rules]))

    def spelling(self) -> dict[str, Any]:
        return {self.how: [rule.spelling() for rule in self.rules]}

    def leaves(self) -> Iterator[Rule]:
        for rule in self.rules:
            yield from rule.leaves()


@dataclass(frozen=True, repr=False)
class Not(Rule):
    rule: Rule

    def holds(self, pairs: Pairs) -> Array:
        return ~self.rule.holds(pairs)

    def spelling(self) -> dict[str, Any]:
        return {"not": self.rule.spelling()}

    def leaves(self) -> Iterator[Rule]:
        return self.rule.leaves()


class Listing(Rule):
    """A rule that names its pairs one by one, since no grouping of the nodes describes them."""

    anchored: ClassVar[bool] = False

    @abstractmethod
    def pairs(self, graph: Graph) -> Array:
        """(k, 2) node positions. Only an anchored rule may look at the graph's edges."""

    def holds(self, pairs: Pairs) -> Array:
        return pairs.listed(self)


@dataclass(frozen=True, repr=False)
class Listed(Listing):
    id_pairs: tuple[tuple[Label, Label], ...]

    @classmethod
    def of(cls, id_pairs: Iterable[Any]) -> "Listed":
        return cls(tuple((plain(u), plain(v)) for u, v in id_pairs))

    def pairs(self, graph: Graph) -> Array:
        at = {plain(node): i for i, node in enumerate(graph.node_ids.tolist())}
        found = [(at[u], at[v]) for u, v in self.id_pairs if u in at and v in at]
        return np.array(found, np.int64).reshape(-1, 2)

    def spelling(self) -> dict[str, Any]:
        return {"listed": [list(pair) for pair in self.id_pairs]}


def function_name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


class Syntax(NamedTuple):
    """How to read a rule's `key = value`. Where `value` is no `kind`, or `make` raises TypeError
    or ValueError on it, the user is shown the `example`."""

    make: Callable[[Any], Rule]
    kind: type
    example: str


# By the key that a rule's `spelling` uses.
RULES = Registry[Syntax](__name__)
_NODES = '{ label = ["C", "H"] }'
RULES.add("within", Syntax(lambda v: Between(test := NodeTest.of(v), test), dict, _NODES))
RULES.add("touching", Syntax(lambda v: Between(NodeTest.of(v), None), dict, _NODES))
RULES.add("between", Syntax(lambda v: Between(*map(NodeTest.of, v)), list, f"[{_NODES}, {_NODES}]"))
RULES.add("same", Syntax(Same, str, '"label"'))
RULES.add("listed", Syntax(Listed.of, list, "[[0, 1]]"))
RULES.add("rest", Syntax(lambda _: Rest(), bool, "true"))
