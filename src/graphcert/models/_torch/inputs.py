"""Turns samples into the arguments that a user's `forward` asks for by name."""

import copy
import functools
import re
from collections import UserDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from graphcert._errors import MODEL_FAILURES, GraphCertError, import_extra
from graphcert._graphs.graph_attrs import offer, withdraw
from graphcert._graphs.labels import factorize
from graphcert._graphs.nodes import Nodes, matrix
from graphcert._noise.flipped_features import FlippedFeatures
from graphcert._noise.samples import Samples
from graphcert._types import Array, Label
from graphcert._wording import counted, some
from graphcert.models._torch.batches import arcs
from graphcert.models._torch.lacking import for_labels, lacking, missed, to_blame
from graphcert.models._torch.signature import COUNTS, KNOWN, Signature

PairFeatures = Callable[[Nodes, Array, Array], Any]

_NOT_NODE_DATA = {"y", "edge_weight", *KNOWN}
# PyG counts these on from graph to graph.
WITH_OFFSETS = re.compile(r".*index.*|.+batch.*|batch.+|face")
_MOVES = {"to", "cpu", "cuda", "float", "double", "long", "contiguous", "clone", "detach"}


class TransformError(GraphCertError):
    """The user's transform failed, so the module is not to blame."""


class Withheld(Tensor):
    """Stands for edge features that would make the certificate false. Reading it is refused."""

    reason: str

    @classmethod
    def because(cls, reason: str) -> "Withheld":
        # In PyTorch 2.4, `as_subclass` fails while a call's operations are being followed.
        withheld = Tensor._make_subclass(cls, torch.empty(0))
        withheld.reason = reason
        return withheld

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = [*args, *(kwargs or {}).values()]
        flat = (b for a in given for b in (a if isinstance(a, list | tuple) else [a]))
        withheld = next(a for a in flat if isinstance(a, cls))
        if args and args[0] is withheld and getattr(func, "__name__", "") in _MOVES:
            return withheld
        raise GraphCertError(
            f"{withheld.reason} For that, give models.PyG(module, edge_features=function); "
            "edge_features=False hides them from the module."
        )


class AbsentArgumentError(KeyError):
    """A parameter of `forward` has a name that the batch has not."""


class Deferred(UserDict[str, Any]):
    """A dict that is made when it is first read."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @functools.cached_property
    def data(self) -> Any:  # type: ignore[override]
        return self._make()


class Single(NamedTuple):
    """One sample as a `Data`, and what must be kept out of that while it is collated."""

    data: Any
    nodes: Nodes
    # The graph-level attributes that nothing has read yet.
    unread: list[str]
    withheld: dict[str, Tensor]


@dataclass(frozen=True)
class Inputs:
    """All that a module is shown: node data and the samples' edges."""

    signature: Signature
    # The label of each column of x, if that is a one-hot code and not the features.
    node_labels: Sequence[Label] | None
    edge_features: PairFeatures | bool
    transform: Callable[[Any], Any] | None
    dtype: torch.dtype
    device: torch.device
    # Whether the run counts on stored weights going to an optional `edge_weight`, or to `adj_t`.
    weighted: bool = False
    # Whether the module gives a row for each node, and not for each graph.
    per_node: bool = False
    # The label of each column of edge_attr, if that is a one-hot code of the stored column.
    edge_labels: Sequence[Label] | None = None
    # Whether arcs are sorted by target and then by source, and not the other way round.
    by_target: bool = False

    @property
    def x_is_features(self) -> bool:
        """Or else it is a code of the labels."""
        return self.node_labels is None

    def x(self, nodes: Nodes) -> Array | None:
        if self.node_labels is None:
            return nodes._dense_features()
        return _one_hot(*nodes._codes("label"), self.node_labels, "node")

    def batch(self, samples: Samples) -> Any:
        """A PyG `Batch` of fresh tensors, so that a module may overwrite them.

        Graphs without nodes get a last graph of one node, or pooling would return no rows.
        """
        if self.transform is not None:
            return self.together(self.apart(samples))
        count, n = len(samples), samples.num_nodes
        index, entries = self._arcs(samples)
        on_nodes = self.node_data(samples._fixed_nodes)
        edge_key, on_edges = self.edge_data(samples, index, entries)
        spare = int(n == 0 and self.signature.batched)
        sizes = np.repeat([n, 1], [count, spare])
        fields = {
            key: np.zeros((1, *values.shape[1:]), values.dtype)
            if spare
            else values[None].repeat(count, 0).reshape(count * n, *values.shape[1:])
            for key, values in on_nodes.items()
        }
        if n and (own := self._own_x(samples, on_nodes)) is not None:
            fields["x"] = own.reshape(fields["x"].shape)
        fields["edge_index"], fields["ptr"] = index, np.append(0, sizes.cumsum())
        fields["batch"] = np.arange(len(sizes)).repeat(sizes)
        batch = copy.copy(_empty_batch())
        for key, values in fields.items():
            batch[key] = self.tensor(values).to(self.device)
        for key in filter(WITH_OFFSETS.fullmatch, on_nodes if n else ()):
            batch[key] = self._collated(key, self.tensor(on_nodes[key]), n, count)
        if on_edges is not None:
            batch[edge_key] = on_edges.to(self.device)
        batch["num_nodes"], batch._num_graphs = count * n + spare, len(sizes)
        self._offer(batch, samples.nodes)

        def singles() -> list[Single]:
            each = self.apart(samples)
            if spare:
                last = copy.copy(each[0].data).update({k: self.tensor(fields[k]) for k in on_nodes})
                each.append(each[0]._replace(data=last.update({"num_nodes": 1})))
            return each

        batch._num_nodes = sizes.tolist()
        return _separable(batch, singles)

    def _arcs(self, samples: Samples) -> tuple[Array, Array]:
        index, entries = arcs(samples)
        if not self.by_target:
            return index, entries
        order = index[1].argsort(kind="stable")
        return index.take(order, axis=1), entries[order]

    def _own_x(self, samples: Samples, on_nodes: dict[str, Array]) -> Array | None:
        """Each sample's x, if they differ."""
        if not isinstance(samples, FlippedFeatures) or not self.x_is_features:
            return None
        return samples._dense_features() if "x" in on_nodes else None

    def _shown(self, keys: Iterable[str]) -> list[str]:
        """A stored `adj` is the clean graph's, and must never stand in for a sample's."""
        return [key for key in keys if key != "adj" or self.signature.adjacency is None]

    def _offer(self, batch: Any, nodes: Nodes) -> None:
        """Graph-level attributes are collated only if they are read, which anchors the run."""
        n, count, attrs = len(nodes), batch.num_graphs, nodes._graph_attrs
        keys = self._shown(attrs.names())
        offer(batch, keys, lambda key: self._collated(key, attrs.read(key), n, count))

    def _collated(self, key: str, value: Any, nodes: int, count: int) -> Any:
        return (
            _pyg().Batch.from_data_list([_holding(key, value, nodes)] * count).to(self.device)[key]
        )

    def call(self, module: torch.nn.Module, batch: Any) -> Any:
        """The module's scores, without the losses that may follow them."""
        signature = self.signature
        roles = dict(signature.roles)
        if 0 not in roles:
            roles |= {name: name for name in signature.optional if name in batch}
            computed = callable(self.edge_features) and "edge_attr" not in roles.values()
            if computed and signature.has_weights:
                roles["edge_weight"] = "edge_weight"
        if signature.takes_adj_t and "adj_t" not in batch and "edge_index" not in roles.values():
            batch = _sorted_by_target(batch)
        values = {key: self._argument(batch, role) for key, role in roles.items()}
        named = {key: value for key, value in values.items() if isinstance(key, str)}
        listed = [named.pop(name) for name in signature.positional] if named else values.values()
        return _without_losses(module(*listed, **named))

    def _argument(self, batch: Any, role: str | None) -> Any:
        if role is None:
            return None
        if role == "adj_t" and role not in batch:
            return self._adj_t(batch)
        if (adjacency := self.signature.adjacency) is None:
            return _argument(batch, role)
        if adjacency.named(role):
            return adjacency.matrix(batch, self.dtype)
        if role == "mask" and role not in batch:
            return adjacency.rows(torch.ones_like(batch.batch, dtype=torch.bool), batch)
        return adjacency.rows(_argument(batch, role), batch)

    def _adj_t(self, batch: Any) -> Tensor:
        """As `ToSparseTensor` makes it without torch_sparse, in the module's dtype."""
        index, weights = batch.edge_index, batch.edge_weight
        if callable(self.edge_features) and not self.signature.takes_edge_features:
            weights = _vector(batch.edge_attr) if weights is None else weights
        weights = index.new_ones(index.shape[1]) if weights is None else weights
        size, utils = batch.num_nodes, import_extra("torch_geometric.utils", "torch")
        return cast(Tensor, utils.to_torch_csr_tensor(index.flip(0), weights.to(self.dtype), size))

    def advice(self, samples: Samples) -> str:
        """For a module that failed on the samples."""
        return for_labels(samples._fixed_nodes) if self.x_is_features else ""

    def wanted(self, module: torch.nn.Module, batch: Any, error: BaseException) -> list[str]:
        """What the batch lacks, if that is why the module raised. It spoils the batch."""
        roles = self.signature.roles.values()
        if "data" in roles:
            return to_blame(missed(batch, functools.partial(self.call, module)), error)
        return to_blame((role for role in roles if role and role not in batch), error)

    def tensor(self, values: Array) -> Tensor:
        """It shares the array's memory if it can."""
        return self.typed(torch.from_numpy(values if values.flags.writeable else values.copy()))

    def typed(self, values: Tensor) -> Tensor:
        if values.dtype == torch.bool:
            return values
        return values.to(self.dtype if values.is_floating_point() else torch.long)

    def computed(self, nodes: Nodes, u: Array, v: Array) -> tuple[str, Tensor]:
        """The arcs' features from the user's function, and the name that they go by."""
        assert callable(self.edge_features)
        key, features = nodes._form.on_edges(
            matrix(self.edge_features(nodes, u, v), len(u), "edge")
        )
        return key, self.tensor(features)

    def node_data(self, nodes: Nodes) -> dict[str, Array]:
        found = {k: nodes.attrs[k] for k in self._shown(nodes.attrs) if k not in _NOT_NODE_DATA}
        x = self.x(nodes)
        x = nodes._form.x(x) if x is not None and self.x_is_features else x
        given = {"label": nodes.labels, **found, "x": x}
        asked = self.signature.asked
        everything = self.transform is not None or "data" in self.signature.roles.values()
        return {
            key: values
            for key, values in given.items()
            if values is not None and values.dtype.kind in "biuf" and (everything or key in asked)
        }

    def edge_data(
        self, samples: Samples, index: Array, entries: Array
    ) -> tuple[str, Tensor | None]:
        """The edge features, under the name and in the shape that the graph's `Data` had."""
        form, stored = samples.nodes._form, samples._features
        if callable(self.edge_features):
            alone = isinstance(samples, FlippedFeatures) and len(samples) == 1
            nodes = next(iter(samples)).nodes if alone else samples.nodes  # type: ignore[call-overload]
            return self.computed(nodes, *index % max(1, samples.num_nodes))
        if stored is None or not self._shows_stored(form.weighted):
            return "edge_attr", None
        if isinstance(stored, str):
            return form.edge_vector or "edge_attr", Withheld.because(stored)
        key, features = form.on_edges(stored[entries])
        if self.edge_labels is not None:
            features = _one_hot(*factorize(features.ravel()), self.edge_labels, "edge")
        return key, self.tensor(features)

    def _shows_stored(self, weights: bool) -> bool:
        if not self.edge_features:
            return False
        if self.transform is not None or self.signature.takes_edge_features:
            return True
        if weights and self.signature.may_take_weights and not self.weighted:
            raise GraphCertError("Only some graphs have an edge_weight. Give it to all or none.")
        return weights and self.weighted

    def apart(self, samples: Samples) -> list[Single]:
        """Each sample as a `Data`, which a transform takes, and a batch of different graphs."""
        n, attrs, singles = samples.num_nodes, samples.nodes._graph_attrs, []
        index, entries = self._arcs(samples)
        on_nodes = self.node_data(samples._fixed_nodes)
        own_x = self._own_x(samples, on_nodes)
        edge_key, on_edges = self.edge_data(samples, index, entries)
        ends = np.searchsorted(index[0], n * np.arange(len(samples) + 1)).tolist()
        for i in range(len(samples)):
            own = slice(ends[i], ends[i + 1])
            data = _pyg().Data(edge_index=self.tensor(index[:, own] - i * n), num_nodes=n)
            data.update({key: self.tensor(values.copy()) for key, values in on_nodes.items()})
            if own_x is not None:
                data.x = self.tensor(own_x[i].reshape(on_nodes["x"].shape))
            if on_edges is not None:
                data[edge_key] = on_edges if isinstance(on_edges, Withheld) else on_edges[own]
            offer(data, self._shown(attrs.names()), attrs.read)
            if self.transform is not None:
                data = _transformed(self.transform, data, samples._fixed_nodes)
            if not isinstance(data, _pyg().Data):
                raise GraphCertError(f"The transform returned {data!r}. Return the changed Data.")
            unread, withheld = withdraw(data), {}
            if isinstance(getattr(data, edge_key, None), Withheld):
                withheld[edge_key] = data.pop(edge_key)
            singles.append(Single(data, samples.nodes, unread, withheld))
        return singles

    def together(self, singles: Sequence[Single]) -> Any:
        """A `Batch`. They must all have the same kinds of data."""
        batch = _pyg().Batch.from_data_list([single.data for single in singles]).to(self.device)
        for key, withheld in singles[-1].withheld.items():
            batch[key] = withheld

        def collated(key: str) -> Any:
            each = [_holding(key, s.nodes._graph_attrs.read(key), len(s.nodes)) for s in singles]
            return _pyg().Batch.from_data_list(each).to(self.device)[key]

        offer(batch, singles[-1].unread, collated)
        return _separable(batch, lambda: singles)


def _separable(batch: Any, singles: Callable[[], Sequence[Single]]) -> Any:
    """`to_data_list` needs to know where each graph's values lie. PyG's own collation finds that,
    if it is ever asked for."""

    @functools.cache
    def collated() -> Any:
        each, whole = singles(), []
        for data, nodes, unread, _ in each:
            whole.append(copy.copy(data).update({k: nodes._graph_attrs.read(k) for k in unread}))
        found = _pyg().Batch.from_data_list(whole)
        # Cutting them is refused. To leave them out would pass for a graph without any.
        for key in each[-1].withheld:
            found._slice_dict[key], found._inc_dict[key] = found._slice_dict["edge_index"], None
        return found

    batch._slice_dict = Deferred(lambda: collated()._slice_dict)
    batch._inc_dict = Deferred(lambda: collated()._inc_dict)
    return batch


def _one_hot(codes: Array, labels: Sequence[Label], columns: Sequence[Label], of: str) -> Array:
    for label in labels:
        if label not in columns:
            raise GraphCertError(
                f"The module gets a one-hot code of the {of} labels {some(map(repr, columns))}, "
                f"and a graph has {label!r}. List each column's label in models.PyG(module, "
                f"{of}_labels=[...]), or give the graphs {of}_features."
            )
    hot = np.array([columns.index(label) for label in labels], np.int64)[codes]
    return np.equal.outer(hot, np.arange(len(columns))).astype(np.float32)


def _sorted_by_target(batch: Any) -> Any:
    """The edges' data in the order of `adj_t`."""
    if (features := batch.edge_attr) is None or isinstance(features, Withheld):
        return batch
    order, batch = batch.edge_index[1].argsort(stable=True), copy.copy(batch)
    batch.edge_index, batch.edge_attr = batch.edge_index[:, order], features[order]
    if batch.edge_weight is not None:
        batch.edge_weight = batch.edge_weight[order]
    return batch


def _transformed(transform: Callable[[Any], Any], data: Any, nodes: Nodes) -> Any:
    try:
        return transform(data)
    except GraphCertError:
        raise
    except MODEL_FAILURES as error:
        if names := to_blame(missed(data, transform), error):
            raise lacking("The transform", names, nodes) from error
        raise TransformError(
            f"The transform raised {error!r} on a sample of {counted(len(nodes), 'node')}. It must "
            "take every sample, edgeless ones too. For ToDense(n), give the n of the largest graph."
        ) from error


def _holding(key: str, value: Any, nodes: int) -> Any:
    return _pyg().Data(num_nodes=nodes).update({key: value})


def _pyg() -> Any:
    return import_extra("torch_geometric.data", "torch")


@functools.cache
def _empty_batch() -> Any:
    """Copying one is much faster than PyG's constructor."""
    return _pyg().Batch()


def _without_losses(output: Any) -> Any:
    """DiffPool's `(scores, link_loss, entropy_loss)`. Other tuples leave the scores in doubt."""
    if not isinstance(output, tuple | list) or not output or not isinstance(output[0], Tensor):
        return output
    single = (isinstance(v, int | float) or getattr(v, "ndim", None) == 0 for v in output[1:])
    return output[0] if all(single) else output


def _vector(features: Tensor) -> Tensor:
    return features if features.ndim == 1 else features.squeeze(1)


def _argument(batch: Any, role: str) -> Any:
    if role == "data":
        return batch
    if role in COUNTS:
        return batch.num_graphs
    if role in ("x", "edge_attr") or role in batch:
        return getattr(batch, role)
    if role == "edge_weight":
        return None if batch.edge_attr is None else _vector(batch.edge_attr)
    if role == "adj":
        raise GraphCertError(
            "forward takes adj beside a list of edges, and the graphs have none. For each sample's "
            'matrix, give models.PyG(module, arguments={"adj": "adj"}).'
        )
    raise AbsentArgumentError(role)
