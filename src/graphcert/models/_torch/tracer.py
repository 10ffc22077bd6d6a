"""Turns a module into a `Program`, by watching every PyTorch call of one real `forward`.

Only those in `ops/` are let through. None of them hands Python a value or a number of rows, so
the module cannot have branched on the graph: the same calls would follow for any other.
"""

import copy
import inspect
import threading
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import TorchFunctionMode
from torch_geometric import nn

from graphcert._noise.samples import Samples
from graphcert.models._torch.inputs import Inputs
from graphcert.models._torch.ops import OPS, Seen
from graphcert.models._torch.program import Program
from graphcert.models._torch.trace import Known, Trace, Unsupported, check_unchanged

_HARMLESS = {"dim", "ndim", "dtype", "device", "is_floating_point", "is_cuda"}
_CONVERSIONS = {"float", "to", "contiguous", "long", "cpu"}


def traced(module: Module, inputs: Inputs, samples: Samples) -> Program:
    """Raises `Unsupported` unless the program is the module, on every graph."""
    if inputs.transform is not None or not inputs.signature.batched:
        raise Unsupported("a transform" if inputs.transform else "no batch argument")
    readers = _readers("layer")
    for layer in module.modules():
        if isinstance(layer, nn.MessagePassing) and type(layer) not in readers:
            raise Unsupported(f"it has a {type(layer).__name__}")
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
    tracer = _Tracer(trace := Trace(module, batch))
    known = [a for a in module.modules() if type(a) in readers]
    if any("forward" in vars(layer) for layer in known):
        raise Unsupported("a layer with a replaced forward")
    try:
        for layer in known:
            vars(layer)["forward"] = partial(tracer.layer, readers[type(layer)], layer)
        with torch.no_grad(), tracer:
            output = inputs.call(module, batch)
    except Exception as error:
        raise Unsupported("forward cannot be traced") from error
    finally:
        for layer in known:
            vars(layer).pop("forward", None)
        if samples.nodes._graph_attrs.was_read:  # Text among them could steer the module unseen.
            raise Unsupported("it reads graph-level attributes")
    kind, value = trace.known(output)
    if kind not in ("graphs", "column"):
        raise Unsupported("no pooling")
    return Program(trace.steps[: value.step])


def _readers(seen: Seen) -> dict[Any, Any]:
    return {target: op.reader for op in OPS.values() if op.seen == seen for target in op.targets}


class _Tracer(TorchFunctionMode):
    """Hands each operation that the module runs to its reader."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace, self._thread, self._flattened = trace, threading.get_ident(), False
        self._calls = _readers("call")
        self._frames = {function.__code__: reader for function, reader in _readers("frame").items()}
        self._running: tuple[Any, Known] | None = None

    def layer(self, reader: Any, layer: Module, /, *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != self._thread or not self._trace.is_watching:
            return type(layer).forward(layer, *args, **kwargs)
        # Hooks around `forward` are traced like any other code.
        check_unchanged(layer, allowed=("forward", "_forward_hooks", "_forward_pre_hooks"))
        with self._trace.watching(False):
            return reader(self._trace, layer, *args, **kwargs)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        trace, kwargs = self._trace, kwargs or {}
        if not trace.is_watching:
            return func(*args, **kwargs)
        if known := self._enclosing_function():
            # Of all that is made in there, only the result gets out.
            result = func(*args, **kwargs)
            is_new = isinstance(result, Tensor) and result not in trace
            return trace.note(result, known) if is_new else result
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        result = func(*args, **kwargs)
        if name in _HARMLESS or (name in _CONVERSIONS and result is args[0]):
            return result
        if name == "size" and [*args[1:], *kwargs.values()] in ([1], [-1]):
            if trace.is_weight(args[0]) or trace.known(args[0]).kind in ("nodes", "graphs"):
                return result
        elif isinstance(result, Tensor) and (known := self._read(func, args, kwargs, result)):
            return trace.note(result, known)
        raise Unsupported(f"it calls {name}")

    def _enclosing_function(self) -> Known | None:
        """The result of the known Python function that is running, if one is."""
        frame = inspect.currentframe()
        while frame is not None and frame.f_code not in self._frames:
            frame = frame.f_back
        if frame is None:
            return None
        if self._running is None or self._running[0] is not frame:
            code = frame.f_code
            given = (frame.f_locals[name] for name in code.co_varnames[: code.co_argcount])
            if not (known := self._frames[code](self._trace, *given)):
                raise Unsupported(f"it calls {code.co_name}")
            self._running = frame, known
        return self._running[1]

    def _read(self, func: Any, args: Any, kwargs: Any, result: Tensor) -> Known | None:
        """What the result is, or None if no reader takes the call."""
        trace, steps = self._trace, len(self._trace.steps)
        try:
            inspect.signature(self._calls[func]).bind(trace, *args, **kwargs)
        except (KeyError, TypeError):
            return None
        known: Known | None = self._calls[func](trace, *args, **kwargs)
        # Writing to a weight is state; writing after a view changes two tensors.
        writes = trace.is_weight(result) or (self._flattened and result in trace)
        if known is None or (writes and len(trace.steps) > steps):
            return None
        self._flattened |= known.kind == "column"
        return known
