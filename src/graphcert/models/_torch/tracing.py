"""Turns a module into a `Program`, by watching every PyTorch call of one real `forward`.

Only calls on a short list are let through. None of them hands Python a value or a number of rows,
so the module cannot have branched on the graph: the same calls would follow for any other.
"""

import copy
import inspect
import numbers
import threading
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module, functional
from torch.overrides import TorchFunctionMode
from torch_geometric import nn

from graphcert._noise.samples import Samples
from graphcert.models._torch import layers
from graphcert.models._torch.batches import Pooling
from graphcert.models._torch.inputs import Inputs
from graphcert.models._torch.layers import StandIn, Unsupported
from graphcert.models._torch.program import Pool, Program, Rows, Value, concatenate, linear

_HARMLESS = {"dim", "ndim", "dtype", "device", "is_floating_point", "is_cuda"}
_CONVERSIONS = {"float", "to", "contiguous", "long", "cpu"}
_FLATTENING = {"squeeze", "view", "reshape", "flatten"}


class _Known(NamedTuple):
    """What a tensor is: the batch's field of that name, or a value on "nodes" or on "graphs"."""

    kind: str
    value: Value = Value(0)


def trace(module: Module, inputs: Inputs, samples: Samples) -> Program:
    """Raises `Unsupported` unless the program is the module, on every graph."""
    if inputs.transform is not None or not inputs.signature.batched:
        raise Unsupported("a transform" if inputs.transform else "no batch argument")
    if name := layers.unknown_convolution(module):
        raise Unsupported(f"it has a {name}")
    samples = copy.copy(samples)
    samples.nodes = samples.nodes._watched()
    batch = inputs.batch(samples)
    if batch.x is None or batch.x.dtype != torch.float32:
        raise Unsupported("x is not float32")
    if batch.x.ndim != 2:
        raise Unsupported("x is a vector")
    hooks = torch.nn.modules.module
    if hooks._global_forward_hooks or hooks._global_forward_pre_hooks:
        raise Unsupported("global hooks")
    # As plain numbers, these two could steer the module unseen.
    del batch.num_nodes
    batch._num_graphs = torch.tensor(len(samples))
    tracer = _Tracer(module, batch)
    known = [a for a in module.modules() if type(a) in layers.CONVOLUTIONS]
    if any("forward" in vars(layer) for layer in known):
        raise Unsupported("a layer with a replaced forward")
    try:
        for layer in known:
            vars(layer)["forward"] = StandIn(layer, tracer.layer)
        with torch.no_grad(), tracer:
            output = inputs.call(module, batch)
    except Exception as error:
        raise Unsupported("forward cannot be traced") from error
    finally:
        for layer in known:
            vars(layer).pop("forward", None)
        if samples.nodes._graph_attrs.was_read:  # Text among them could steer the module unseen.
            raise Unsupported("it reads graph-level attributes")
    kind, value = tracer.known(output)
    if kind not in ("graphs", "column"):
        raise Unsupported("no pooling")
    return Program(tracer.program.steps[: value.step])


class _Tracer(TorchFunctionMode):
    def __init__(self, module: Module, batch: Any) -> None:
        super().__init__()
        self.program = Program()
        self._thread, self._paused, self._flattened = threading.get_ident(), False, False
        self._weights = {id(tensor) for tensor in (*module.parameters(), *module.buffers())}
        # Each tensor is kept, so that no id is used again.
        self._known: dict[int, tuple[Tensor, _Known]] = {}
        for key in ("edge_index", "batch", "ptr", "_num_graphs"):
            self._note(getattr(batch, key), _Known(key))
        self._note(batch.x, _Known("nodes"))
        self._pooling: tuple[Any, _Known] | None = None

    def known(self, tensor: Any) -> _Known:
        if id(tensor) not in self._known:
            raise Unsupported("it reads more than x, edge_index and batch")
        return self._known[id(tensor)][1]

    def _note(self, tensor: Tensor, known: _Known) -> Tensor:
        self._known[id(tensor)] = tensor, known
        return tensor

    def _expect(self, tensor: Any, kind: str) -> Value:
        if self.known(tensor).kind != kind:
            raise Unsupported(f"a layer gets something other than {kind}")
        return self.known(tensor).value

    def layer(self, layer: Any, *args: Any, **kwargs: Any) -> Any:
        """Records a known layer as one step. Its result needs only the right shape."""
        forward = type(layer).forward
        if threading.get_ident() != self._thread:
            return forward(layer, *args, **kwargs)
        given = inspect.signature(forward).bind(layer, *args, **kwargs).arguments
        x, self._paused = given["x"], True
        try:
            self._expect(given["edge_index"], "edge_index")
            if any(given.get(key) is not None for key in ("edge_weight", "size")):
                raise Unsupported("edge weights")
            step = layers.convolution(layer, self._expect(x, "nodes"))
            result = x.new_zeros(len(x), x.shape[1] if step.weight is None else len(step.weight))
            self._note(result, _Known("nodes", self.program.add(step)))
        finally:
            self._paused = False
        return layer.nn(result) if isinstance(layer, nn.GINConv) else result

    def _pool(self, how: Pooling, x: Any, batch: Any, size: Any) -> _Known:
        self._expect(batch, "batch")
        if size is not None:
            self._expect(size, "_num_graphs")
        return _Known("graphs", self.program.add(Pool(self._expect(x, "nodes"), how)))

    def _pooling_frame(self) -> Any:
        """PyG's pooling is plain Python, so only the stack shows that it is running."""
        frame = inspect.currentframe()
        while frame is not None and frame.f_code not in layers.POOLING_CODE:
            frame = frame.f_back
        return frame

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self._paused:
            return func(*args, **kwargs)
        if frame := self._pooling_frame():
            if self._pooling is None or self._pooling[0] is not frame:
                self._pooling = frame, self._pool(*layers.pooling(frame))
            # Of all that is made in there, only the result gets out.
            result = func(*args, **kwargs)
            is_new = isinstance(result, Tensor) and id(result) not in self._known
            return self._note(result, self._pooling[1]) if is_new else result
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        result = func(*args, **kwargs)
        if name in _HARMLESS or (name in _CONVERSIONS and result is args[0]):
            return result
        if name == "size" and [*args[1:], *kwargs.values()] in ([1], [-1]):
            if id(args[0]) in self._weights or self.known(args[0]).kind in ("nodes", "graphs"):
                return result
        elif isinstance(result, Tensor) and (
            known := self._record(func, name, args, kwargs, result)
        ):
            return self._note(result, known)
        raise Unsupported(f"it calls {name}")

    def _record(self, func: Any, name: str, args: Any, kwargs: Any, result: Tensor) -> Any:
        """What the result is, or None if the call is not on the list."""
        if func in (functional.dropout, functional.alpha_dropout):
            return None if kwargs["training"] and kwargs["p"] else self.known(args[0])
        if name == "clone":
            return self.known(args[0])
        if name in _FLATTENING:
            kind, value = self.known(args[0])
            flat = kind == "graphs" and args[0].shape[1] == 1 and result.ndim == 1
            self._flattened = True
            any_length = name in ("squeeze", "flatten") or args[1:] in ((-1,), ((-1,),))
            return _Known("column", value) if flat and any_length else None
        # Writing to a weight is state; writing after a view changes two tensors.
        if id(result) in self._weights or (self._flattened and id(result) in self._known):
            return None
        call = _row_call(func, args, kwargs)
        if call is None:
            return None
        function, arguments = call
        tracked = [self.known(a) for a in arguments if self._is_tracked(a)]
        kinds = {known.kind for known in tracked}
        if kinds not in ({"nodes"}, {"graphs"}) and (kinds != {"column"} or len(arguments) > 1):
            return None
        for position, argument in enumerate(arguments):
            if not self._fits(function, position, argument):
                return None
        values = (self.known(a).value if self._is_tracked(a) else a for a in arguments)
        return _Known(kinds.pop(), self.program.add(Rows(function, tuple(values))))

    def _is_tracked(self, argument: Any) -> bool:
        return isinstance(argument, Tensor) and id(argument) not in self._weights

    def _fits(self, function: Any, position: int, argument: Any) -> bool:
        """Whether the argument leaves each row to itself."""
        if function in layers.ARITHMETIC.values():
            is_weight = id(argument) in self._weights
            return argument.ndim < 2 if is_weight else isinstance(argument, Tensor | numbers.Real)
        if function is linear and position == 1 and argument.ndim != 2:
            return False
        if function is linear and position == 2 and argument is not None and argument.ndim != 1:
            return False
        return self._is_tracked(argument) == (position == 0 or function is concatenate)


def _row_call(func: Any, args: Any, kwargs: Any) -> tuple[Any, tuple[Any, ...]] | None:
    """The call as a plain function and its positional arguments, if it can work row by row."""

    def bound(**defaults: Any) -> tuple[Any, ...] | None:
        given = {**dict(zip(defaults, args[1:], strict=False)), **kwargs}
        if not args or len(args) > 1 + len(defaults) or not given.keys() <= defaults.keys():
            return None
        return args[0], *{**defaults, **given}.values()

    if func in layers.ELEMENTWISE:
        function, options = layers.ELEMENTWISE[func]
        found = bound(**options, inplace=False, approximate="none")
        return (function, found[:-2]) if found and found[-1] == "none" else None
    if func in layers.ARITHMETIC and (found := bound(other=None)):
        return layers.ARITHMETIC[func], found
    if func in layers.ALONG_COLUMNS and (found := bound(dim=None, _stacklevel=3, dtype=None)):
        along = found[1] in (1, -1) and found[-1] is None
        return (layers.ALONG_COLUMNS[func], (found[0], 1)) if along else None
    if func is functional.linear and (found := bound(weight=None, bias=None)):
        return linear, found
    if func in (torch.cat, torch.concat) and (found := bound(dim=0)):
        return (concatenate, tuple(found[0])) if found[1] in (1, -1) else None
    if func is functional.batch_norm:
        weights = dict.fromkeys(("running_mean", "running_var", "weight", "bias"))
        found = bound(**weights, training=False, momentum=0.1, eps=1e-5)
        return (func, found) if found and not found[5] else None
    if func is functional.layer_norm:
        found = bound(normalized_shape=None, weight=None, bias=None, eps=1e-5)
        return (func, found) if found and len(found[1]) == 1 else None
    return None
