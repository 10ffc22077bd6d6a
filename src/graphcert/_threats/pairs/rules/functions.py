"""Rules that are Python functions. A noise file cannot hold one, and a stored run only its name."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphcert._errors import MODEL_FAILURES, GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._threats.pairs.rules import Listing, Rule, function_name
from graphcert._types import Array

_MOST_PAIRS_TESTED = 500_000_000
_PAIRS_PER_CALL = 1 << 21


@dataclass(frozen=True, repr=False)
class Where(Listing):
    function: Callable[..., Any]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise GraphCertError(f"This rule takes a function; got {self.function!r}.")

    def pairs(self, graph: Graph) -> Array:
        return _matching_pairs(graph, partial(self.function, graph.nodes), "pairs.where")

    def spelling(self) -> dict[str, Any]:
        return stand_in(function_name(self.function), self.anchored).spelling()


class Anchored(Where):
    anchored = True

    def pairs(self, graph: Graph) -> Array:
        graph = graph._without_classes()
        parameters = inspect.signature(self.function).parameters.values()
        if sum(parameter.default is parameter.empty for parameter in parameters) == 3:
            return _matching_pairs(graph, partial(self.function, graph), "pairs.anchored")
        answer = _call("pairs.anchored", self.function, graph)
        found = np.asarray(list(answer) if isinstance(answer, set) else answer)
        if found.size == 0:
            return np.empty((0, 2), np.int64)
        if (
            found.dtype.kind not in "iu"
            or found.shape[1:] != (2,)
            or not 0 <= found.min() <= found.max() < graph.num_nodes
        ):
            raise GraphCertError(
                "The function of pairs.anchored must return a (k, 2) array of node positions; "
                f"it returned {found.dtype} of shape {found.shape}."
            )
        return found.astype(np.int64)


@dataclass(frozen=True, repr=False)
class _Described(Listing):
    """Stands for a Python function. Budgets need only the sizes that it gave."""

    name: str

    def pairs(self, graph: Graph) -> Array:
        raise GraphCertError(
            f"A stored run holds only the name of the rule {self.name!r}, so its noise cannot be "
            "applied to a graph. Build the Noise again, with that function."
        )

    def spelling(self) -> dict[str, Any]:
        return {"function": self.name, **({"anchored": True} if self.anchored else {})}


class _DescribedAnchored(_Described):
    anchored = True


def stand_in(name: str, anchored: bool) -> Rule:
    return (_DescribedAnchored if anchored else _Described)(name)


def _matching_pairs(graph: Graph, test: Callable[[Array, Array], Any], name: str) -> Array:
    """The pairs that pass a vectorised test. An undirected pair is tested once, with u < v."""
    n = graph.num_nodes
    if graph.num_pairs > _MOST_PAIRS_TESTED:
        raise GraphCertError(
            f"{name} would test all {graph.num_pairs:,} pairs. "
            "Use within, between, touching, same or listed on a graph this large."
        )
    found = [np.empty((0, 2), np.int64)]
    for start in range(0, n * n if graph.num_pairs else 0, _PAIRS_PER_CALL):
        u, v = np.divmod(np.arange(start, min(n * n, start + _PAIRS_PER_CALL)), n)
        keep = u != v if graph.directed else u < v
        u, v = u[keep], v[keep]
        answer = np.asarray(_call(name, test, u.copy(), v.copy()))
        if answer.shape != u.shape or answer.dtype != bool:
            raise GraphCertError(
                f"The function of {name} must return a boolean per pair, of shape {u.shape}; "
                f"it returned {answer.dtype} of shape {answer.shape}."
            )
        found.append(np.column_stack([u[answer], v[answer]]))
    return np.concatenate(found)


def _call(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except GraphCertError:
        raise
    except MODEL_FAILURES as error:
        raise GraphCertError(f"The function of {name} raised {error!r}. Fix it.") from error
