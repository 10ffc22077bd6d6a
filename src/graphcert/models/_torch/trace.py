"""What is known of a module's tensors while its `forward` runs, and the steps found so far."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from graphcert.models._torch.steps import Domain, Field, Op, Rows, Value

ARCS = Domain.EDGES | Domain.LOOPS
# Where an index leads from a row: to an arc's end, or from a node to itself or to its graph.
Lead = Literal["source", "target", "itself", "graph"]
_TYPES = (torch.float32, torch.float64, torch.int64, torch.int32, torch.bool)


class Unsupported(BaseException):
    """Why the fast path cannot run. Not an Exception, so that no module's handler swallows it."""


class Declined(Unsupported):
    """A layer's reader leaves the layer to be traced call by call."""


class Known(NamedTuple):
    """What a tensor is, for any batch.

    - "value": that step's result, with a row for each of `domain` along its first dimension.
    - "stack": the same with the first two dimensions exchanged, as `torch.stack` leaves them.
    - "index": positions in the batch, where `leads[0]` says, repeated along any further dimension.
    - "indices": an index for each of `leads` along the first dimension, as in `edge_index`.
    - "mask": whether each arc is among `kept`.
    - "count": the number of rows, which the module gets as a tensor so that every use shows.
    - "constant": made of weights and numbers alone.
    - "other": nothing may read it.
    """

    kind: Literal["value", "stack", "index", "indices", "mask", "count", "constant", "other"]
    domain: Domain = Domain.NODES
    value: Value = Value(0)
    leads: tuple[Lead, ...] = ()
    kept: Domain = ARCS


class Told(NamedTuple):
    """What a reader has the module get, in place of a call's result."""

    answer: Any


EDGE_INDEX = Known("indices", ARCS, leads=("source", "target"))
BATCH = Known("index", leads=("graph",))
CONSTANT = Known("constant")


class RowCount(Tensor):
    """A number of rows. A plain tensor hashes unseen, and would be missed in any set or dict."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __hash__(self) -> int:
        return int(self)


class Trace:
    def __init__(self, module: Module, batch: Any, fields: dict[str, Domain]) -> None:
        """`fields` are the batch's data on nodes and on arcs."""
        self.steps: list[Op] = []
        self.is_watching, self.row_bytes = True, 1
        # Whether PyG has just counted the graphs for an aggregation.
        self.counted_graphs = False
        # Each tensor is kept, so that no id is used again.
        self._known: dict[int, tuple[Tensor, int, Known]] = {}
        self._counts = {Domain.GRAPHS: self.note(batch._num_graphs, Known("count", Domain.GRAPHS))}
        attributes = (value for layer in module.modules() for value in vars(layer).values())
        for tensor in (*module.parameters(), *module.buffers(), *attributes):
            if isinstance(tensor, Tensor):
                self.note(tensor, CONSTANT)
        self.note(batch.edge_index, EDGE_INDEX)
        self.note(batch.batch, BATCH)
        for name, domain in fields.items():
            known = Known("value") if name == "x" else self.add(Field(name, domain), domain)
            self.note(batch[name], known)

    def __contains__(self, tensor: Any) -> bool:
        return id(tensor) in self._known

    def known(self, argument: Any) -> Known:
        """What is no tensor is constant."""
        if not isinstance(argument, Tensor):
            return CONSTANT
        if argument not in self:
            raise Unsupported("it reads a tensor that is neither a weight nor the graphs' data")
        _, version, known = self._known[id(argument)]
        if known is not CONSTANT and version != _version(argument):
            raise Unsupported("it writes to a tensor through a view")
        return known

    def is_constant(self, *arguments: Any) -> bool:
        return all(self.known(leaf) is CONSTANT for leaf in leaves(arguments))

    def was_constant(self, tensor: Tensor) -> bool:
        return self._known[id(tensor)][2] is CONSTANT

    def was_written(self, tensor: Tensor) -> bool:
        return tensor in self and self._known[id(tensor)][1] != _version(tensor)

    def on_nodes(self, x: Any) -> Value:
        """A matrix with a row per node, as the dense kernels take it."""
        known = self.known(x)
        if known[:2] != ("value", Domain.NODES) or x.ndim != 2 or x.dtype != torch.float32:
            raise Declined("a layer gets something other than a row of float32 for each node")
        return known.value

    def count(self, domain: Domain, rows: int) -> Tensor:
        if domain not in self._counts:
            self._counts[domain] = self.note(RowCount(torch.tensor(rows)), Known("count", domain))
        return self._counts[domain]

    def counts(self, argument: Any, domain: Domain) -> bool:
        """Whether the argument is the number of rows of that domain."""
        return self.known(argument) == Known("count", domain)

    def note(self, tensor: Tensor, known: Known, measured: bool = True) -> Tensor:
        if known is not CONSTANT and tensor.dtype not in _TYPES:
            raise Unsupported(f"it computes in {tensor.dtype}")
        if known is not CONSTANT and tensor.is_inference():  # Writes through views would not show.
            raise Unsupported("it enters torch.inference_mode")
        if known.kind in ("value", "stack") and measured:
            row = (tensor.transpose(0, 1) if known.kind == "stack" else tensor).shape[1:]
            self.row_bytes = max(self.row_bytes, math.prod(row) * tensor.itemsize)
        self._known[id(tensor)] = tensor, _version(tensor), known
        return tensor

    def stand_in(self, known: Known, x: Tensor, *shape: int) -> Tensor:
        """A layer's result, which needs only the right shape, and the type of its input."""
        return self.note(x.new_zeros(shape), known)

    def add(self, step: Op, domain: Domain = Domain.NODES) -> Known:
        """Records a step whose result has rows for that domain."""
        self.steps.append(step)
        return Known("value", domain, Value(len(self.steps)))

    def rows(self, function: Callable[..., Tensor], x: Any, *settings: Any) -> Known | None:
        """Records a function of each row of x, if its settings are constant."""
        return self.mixed_rows(function, x, *settings) if self.is_constant(*settings) else None

    def mixed_rows(self, function: Callable[..., Tensor], *arguments: Any) -> Known | None:
        """Records a function of the same row of several values, if they are all of one domain.

        A `Known` stands for a value that the module itself never holds.
        """
        recorded, varying = [], set()
        for argument in arguments:
            known = argument if isinstance(argument, Known) else self.known(argument)
            if known is not CONSTANT:
                varying.add(known[:2])
            elif not self.is_constant(argument):  # A list that holds values.
                return None
            recorded.append(_copied(argument) if known is CONSTANT else known.value)
        if len(varying) != 1 or (found := varying.pop())[0] != "value":
            return None
        return self.add(Rows(function, tuple(recorded)), found[1])

    @contextmanager
    def watching(self, watched: bool) -> Iterator[None]:
        """Whether PyTorch's calls are traced. Those that a reader makes are not, unless it asks."""
        before, self.is_watching = self.is_watching, watched
        try:
            yield
        finally:
            self.is_watching = before


def leaves(argument: Any) -> Iterator[Any]:
    if isinstance(argument, slice):
        argument = argument.start, argument.stop, argument.step
    if isinstance(argument, list | tuple | dict):
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from leaves(item)
    else:
        yield argument


def _copied(constant: Any) -> Any:
    """The module may go on to change its own."""
    if type(constant) in (list, tuple):
        return type(constant)(map(_copied, constant))
    return constant.detach().clone() if isinstance(constant, Tensor) else constant


def _version(tensor: Tensor) -> int:
    """Writing raises it, and views share it. Only weights can be inference tensors here."""
    return 0 if tensor.is_inference() else int(tensor._version)


def check_unchanged(layer: Module, allowed: tuple[str, ...] = ()) -> None:
    """No hook inside the layer, and no method replaced on this one instance."""
    for key, value in vars(layer).items():
        hooked = key.endswith("_hooks") and "forward" in key and value
        if key not in allowed and (hooked or callable(getattr(type(layer), key, None))):
            raise Declined(f"a {type(layer).__name__} with hooks or replaced methods")
