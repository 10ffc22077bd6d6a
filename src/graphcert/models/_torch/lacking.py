"""Says what a module wanted of a graph and did not get: an attribute, or values in its gaps."""

from collections import UserDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from graphcert._errors import MODEL_FAILURES, GraphCertError, choices
from graphcert._graphs.nodes import Nodes, as_numbers, gaps_in
from graphcert._graphs.pyg import MASKS
from graphcert._wording import counted, option, some
from graphcert.models._torch.signature import RENAME

FEATURIZE = " To answer for SMILES as from_smiles reads them, give featurize=from_smiles."
GIVE_FEATURES = (
    f"load them with {option('features')}, which takes columns of the node table, by name or by a "
    'pattern such as "f*", or a file with a row for each id'
)
_TARGETS = ("y", "node_y")
# A `Data` answers None for these, where it has none. Many layers do without the last two.
_NONE_IF_ABSENT = ("x", "y", "pos", "time", "face")
_ON_EDGES = ("edge_attr", "edge_weight")
_TRANSFORMS = {"adj": "ToDense(), batch_size=1", "adj_t": "ToSparseTensor()"}


class LackingError(GraphCertError):
    """No other way to call the module would help."""


def lacking(who: str, names: Iterable[str], nodes: Nodes) -> LackingError:
    return LackingError(" ".join(f"{who} needs {_absent(name, nodes)}" for name in names))


def lacking_argument(who: str, name: str, nodes: Nodes) -> LackingError:
    """The parameter may also be unused, or stand for something else."""
    unused = f' If forward can do without, give models.PyG(module, arguments={{"{name}": None}}).'
    is_known = name in (*_TARGETS, *MASKS.values(), *nodes.attrs)
    return LackingError(f"{lacking(who, [name], nodes)}{unused if is_known else f' {RENAME}'}")


def _absent(name: str, nodes: Nodes) -> str:
    """What is absent and why, and then the remedy."""
    if name == "x":
        return f"x, and the graph has no node features. {_for_x(nodes)}"
    if name in _TARGETS:
        return (
            f"{name}, which it never gets: no answer may depend on the true one. Compute the loss "
            "outside forward, or skip it where there is no y."
        )
    if name in _ON_EDGES:
        return (
            f"{name}, and gets no edge features. Give the graphs some, or compute them with "
            "models.PyG(module, edge_features=function)."
        )
    if name in _TRANSFORMS:
        return f"data.{name}. For it, give models.PyG(module, transform={_TRANSFORMS[name]})."
    if name in nodes.attrs and nodes.attrs[name].dtype.kind not in "biuf":
        why = "is not numbers" if as_numbers(nodes.attrs[name]) is None else "has gaps"
        return (
            f"the node attribute {name!r}, which {why}, so no tensor holds it. Give it as a number "
            "for each node, with graph.replace(node_attrs=...)."
        )
    if name in MASKS.values():
        return (
            f"{name}, which is no node attribute of the graph. Return a row for every node, and "
            "choose the nodes in certify_nodes(graph, nodes) (--split)."
        )
    held = [*_numeric(nodes), *nodes._graph_attrs.names()]
    return (
        f"{name!r}, which the graph does not have. Give it as a node attribute, or compute it with "
        f"models.PyG(module, transform=...).{f' {choices(name, held)}' if held else ''}"
    )


def _for_x(nodes: Nodes) -> str:
    remedy = f"To give it some, {GIVE_FEATURES}; or use graph.replace(node_features=...)."
    return f"{not_features(_numeric(nodes))}{remedy}{for_labels(nodes)}"


def not_features(attributes: list[str]) -> str:
    listed = some(map(repr, attributes), 4)
    return listed and f"The nodes have numeric attributes ({listed}), but those are no features. "


def for_labels(nodes: Nodes) -> str:
    if nodes.labels is None:
        return ""
    molecules = FEATURIZE if nodes.labels.dtype.kind == "U" else ""
    return f" For a one-hot x of labels, give models.PyG(module, node_labels=[...]).{molecules}"


def _numeric(nodes: Nodes) -> list[str]:
    return [key for key, values in nodes.attrs.items() if as_numbers(values) is not None]


class _Watched(UserDict[str, Any]):
    """Around the dict inside a `Data`. Copies share the record."""

    def __init__(self, fields: Any) -> None:
        self.data, self.missed = fields, dict[str, None]()

    def __contains__(self, key: object) -> bool:
        if key not in self.data:
            self.missed[str(key)] = None
        return key in self.data

    def __getitem__(self, key: str) -> Any:
        if key in self:
            return self.data[key]
        raise KeyError(key)


def missed(data: Any, call: Callable[[Any], object]) -> list[str]:
    """The names that a failing `call` asks a `Data` for in vain. That is spoilt afterwards."""
    data._store._mapping = fields = _Watched(data._store._mapping)
    with suppress(*MODEL_FAILURES):
        call(data)
    return list(fields.missed)


def to_blame(absent: Iterable[str], error: BaseException) -> list[str]:
    """Those of the absent names that explain the error."""
    absent, text = list(absent), str(error)
    if isinstance(error, AttributeError | KeyError) and "NoneType" not in text:
        return [name for name in absent if repr(name) in text]
    if "None" not in text and not (isinstance(error, AssertionError) and not text):
        return []
    needed = [name for name in absent if name in _NONE_IF_ABSENT]
    return needed or [name for name in absent if name in _ON_EDGES][:1]


def gaps(nodes: Nodes) -> dict[str, int]:
    """How many values are NaN, in the features as `x` and in each attribute that has any."""
    given = {**nodes.attrs, "x": nodes.features}.items()
    return {key: n for key, values in given if values is not None and (n := gaps_in(values))}


def unfilled(who: str, found: dict[str, int]) -> LackingError:
    places = (
        f"{counted(count, 'gap')} in the node {'features' if key == 'x' else f'attribute {key!r}'}"
        for key, count in reversed(found.items())
    )
    arguments = sorted({"node_features=..." if key == "x" else "node_attrs=..." for key in found})
    return LackingError(
        f"{who} returned NaN, because the graph has {some(places, 3)}. A module gets a gap as NaN. "
        f"Fill them as in training, with graph.replace({', '.join(arguments)})."
    )
