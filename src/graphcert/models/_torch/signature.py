"""Which value each parameter of a user's `forward` gets."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch

from graphcert._errors import GraphCertError, choices
from graphcert.models._torch.adjacency import Adjacency

# What goes to each position, or to some names. None is passed as it is.
Arguments = Sequence[str | None] | Mapping[str, str | None]

COUNTS = ("batch_size", "num_graphs", "size")
_TELL_GRAPHS_APART = {"data", "batch", "ptr"}
_LIST_EDGES = {"data", "edge_index", "adj_t"}
KNOWN = {"x", "edge_attr", "num_nodes", *COUNTS, *_LIST_EDGES, *_TELL_GRAPHS_APART}

RENAME = (
    "Arguments are bound by name: take one `data`, or any of x, edge_index, edge_attr, adj_t, adj, "
    "mask, batch, ptr and the nodes' attributes. Map other names, as in "
    'models.PyG(module, arguments={"h": "x", "edges": "edge_index"}).'
)
_BY_POSITION = (
    " Its forward names no parameter, so it got one Batch. If it takes more, list them: "
    'models.PyG(module, arguments=["x", "edge_index", "batch"]).'
)


class Signature:
    """For each parameter of `forward` that gets a value, by name or position, what it gets."""

    def __init__(self, module: torch.nn.Module, arguments: Arguments | None = None) -> None:
        parameters = _parameters(module)
        self.roles: dict[str | int, str | None] = {}
        if arguments is None or isinstance(arguments, Mapping):
            self.roles.update(_by_name(parameters, arguments or {}))
            if arguments is None and _takes_one_batch(parameters):
                # It goes by position, which also suits a wrapper that takes *args.
                self.roles = {0: "data"}
        else:
            self.roles.update(enumerate(arguments))
            parameters = {}
        # The names that must go by position.
        self.positional = list(parameters)[: _exported_positions(module)]
        self.advice = "" if parameters or arguments else _BY_POSITION
        unmapped = [name for name in parameters if name not in (arguments or ())]
        self.has_weights = "edge_weight" in unmapped
        # These get a value if the graphs have one. An optional `label` is a training target.
        self.optional = [n for n in unmapped if n not in (*self.roles, "y", "label")]
        self.adjacency = self._adjacency(arguments)
        # Whether `arguments` describes the matrix, so that nothing about it is a guess.
        self.described = any(map(Adjacency.named, _values(arguments or ())))
        self._alone = False

    def _adjacency(self, arguments: Arguments | None) -> Adjacency | None:
        """Beside a list of edges, an `adj` that nobody has mapped is an attribute like any."""
        roles = _values(arguments or ()) if self._has(_LIST_EDGES) else self.roles.values()
        found = {adjacency for role in roles if (adjacency := Adjacency.named(role))}
        if len(found) > 1:
            raise GraphCertError(
                "arguments describes several kinds of adj. Take one, and derive the others from it "
                "in forward, or in a transform under other names."
            )
        return found.pop() if found else None

    def _has(self, roles: set[str]) -> bool:
        return not roles.isdisjoint(self.roles.values())

    def laid_out(self, layout: str, alone: bool) -> "Signature":
        """With the layout of `adj` settled. `alone` rules out several graphs in a call."""
        assert self.adjacency is not None
        settled = copy.copy(self)
        settled.adjacency, settled._alone = self.adjacency._replace(layout=layout), alone
        return settled

    @property
    def may_stack(self) -> bool:
        """Whether nothing but `adj` says how the nodes of several graphs are arranged."""
        return not self._has(_LIST_EDGES | _TELL_GRAPHS_APART)

    @property
    def batched(self) -> bool:
        """Whether the module can tell graphs apart. If not, it gets one at a time."""
        if self.adjacency is None:
            return self._has(_TELL_GRAPHS_APART)
        # A dense matrix of all graphs' nodes would grow with the square of the batch.
        joined = self.adjacency.layout == "sparse" and self._has(_TELL_GRAPHS_APART)
        return (joined or self.adjacency.layout == "stacked") and not self._alone

    @property
    def takes_adj_t(self) -> bool:
        return self._has({"adj_t"})

    @property
    def may_take_weights(self) -> bool:
        """Whether it gets a `Data`'s `edge_weight`, if there is one."""
        return self.has_weights or self.takes_adj_t

    @property
    def asked(self) -> set[str | None]:
        """The names of all that it may get."""
        return {*self.roles.values(), *self.optional}

    @property
    def takes_edge_features(self) -> bool:
        weighted = self.adjacency is not None and self.adjacency.weighted
        return weighted or self._has({"data", "edge_attr", "edge_weight"})

    def problems(self) -> list[str]:
        if self.adjacency is None and not self._has(_LIST_EDGES):
            listed = ", ".join(map(str, self.roles.values()))
            return [f"forward({listed}) has no edge_index. {RENAME}"]
        return []


def checked_arguments(arguments: Any, module: torch.nn.Module) -> Arguments:
    named = isinstance(arguments, Mapping)
    listed = isinstance(arguments, list | tuple)
    roles = _values(arguments) if named or listed else []
    if not roles or not all(role is None or isinstance(role, str) for role in roles):
        raise GraphCertError(
            'arguments must list what forward takes, as in ["x", "edge_index", "batch"], or map '
            f'its names, as in {{"edges": "edge_index"}}; got {arguments!r}.'
        )
    if "y" in roles:
        raise GraphCertError("arguments asks for y, which no vote may see. Pass None in its place.")
    for role in roles:
        Adjacency.check(role)
    if not named:
        _check_count(module, len(roles))
        return tuple(arguments)
    known = _parameters(module)
    for name in arguments:
        if not isinstance(name, str) or not (name in known or _takes_keywords(module)):
            raise GraphCertError(
                f"arguments maps {name!r}, which is no parameter of forward. Its keys are "
                f"forward's own names; a list goes by position. {choices(name, list(known))}"
            )
    return dict(arguments)


def _check_count(module: torch.nn.Module, count: int) -> None:
    if isinstance(module, torch.jit.ScriptModule):
        return
    signature = inspect.signature(module.forward)
    try:
        signature.bind(*range(count))
    except TypeError as error:
        raise GraphCertError(
            f"The list of arguments does not fit forward({', '.join(signature.parameters)}): "
            f"{error}. List a value for each position, or map the names."
        ) from None


def _values(arguments: Arguments) -> list[str | None]:
    return list(arguments.values() if isinstance(arguments, Mapping) else arguments)


def _by_name(
    parameters: dict[str, bool], mapped: Mapping[str, str | None]
) -> dict[str, str | None]:
    roles = {n: n for n, required in parameters.items() if required or n in KNOWN} | dict(mapped)
    if _LIST_EDGES.isdisjoint(roles.values()):
        roles = {n: n for n in ("adj", "mask") if n in parameters} | roles
    return roles


def _takes_one_batch(parameters: dict[str, bool]) -> bool:
    first = next(iter(parameters), None)
    dense = "adj" in parameters and first in ("x", "adj")
    others = any(required for name, required in parameters.items() if name != first)
    return not (others or dense or "edge_index" in parameters or "adj_t" in parameters)


def _parameters(module: Any) -> dict[str, bool]:
    """The names of `forward`'s parameters, and whether each is required."""
    if isinstance(module, torch.jit.ScriptModule):
        arguments = cast(Any, module.forward).schema.arguments[1:]
        return {argument.name: not argument.has_default_value() for argument in arguments}
    if hasattr(getattr(module, "signature", None), "param_dict"):  # PyG's Sequential.
        return dict.fromkeys(module.signature.param_dict, True)
    return {
        p.name: p.default is p.empty
        for p in inspect.signature(module.forward).parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }


def _exported_positions(module: torch.nn.Module) -> int:
    """An exported module takes each argument as its example did, by position or by name."""
    spec = vars(module).get("_in_spec")
    return 0 if spec is None else len(spec.unflatten(range(spec.num_leaves))[0])


def _takes_keywords(module: torch.nn.Module) -> bool:
    if isinstance(module, torch.jit.ScriptModule):
        return False
    parameters = inspect.signature(module.forward).parameters.values()
    return any(p.kind is p.VAR_KEYWORD for p in parameters)
