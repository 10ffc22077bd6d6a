"""Turns a module into a `Program`, by watching every PyTorch call of one real `forward`.

Only those in `ops/` are let through, and those on weights alone. None hands Python a value or a
number of rows, so the module cannot have branched on the graph: the same calls would follow for
any other.
"""

import copy
import inspect
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import TorchFunctionMode

from graphcert._noise.samples import Samples
from graphcert.models._torch.inputs import WITH_OFFSETS, Deferred, Inputs, Withheld
from graphcert.models._torch.ops import OPS, Seen
from graphcert.models._torch.program import Program
from graphcert.models._torch.steps import Domain, Op, Value, with_each
from graphcert.models._torch.trace import (
    ARCS,
    CONSTANT,
    Declined,
    Known,
    RowCount,
    Told,
    Trace,
    Unsupported,
    leaves,
)

_HARMLESS = {"dim", "ndim", "dtype", "device", "layout", "is_floating_point", "is_cuda"}
_HARMLESS |= {"is_sparse", "requires_grad"}
_CONVERSIONS = {"float", "to", "contiguous", "long", "cpu"}


class Traced(NamedTuple):
    program: Program
    # The size of the widest row of any value.
    row_bytes: int


def traced(module: Module, inputs: Inputs, samples: Samples) -> Traced:
    """Raises `Unsupported` unless the program is the module, on every graph."""
    if inputs.transform is not None or not (inputs.signature.batched or inputs.per_node):
        raise Unsupported("a transform" if inputs.transform else "no batch argument")
    if inputs.dtype != torch.float32:
        raise Unsupported("its weights are not float32")
    hooks = torch.nn.modules.module
    if hooks._global_forward_hooks or hooks._global_forward_pre_hooks:
        raise Unsupported("global hooks")
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in module.modules()):
        raise Unsupported("TorchScript")
    samples = copy.copy(samples)
    samples.nodes = samples.nodes._watched()
    try:
        with torch.inference_mode(False), torch.no_grad():  # So that tensors count their writes.
            trace, output = _watch(module, inputs, samples)
    except Exception as error:
        raise Unsupported("forward cannot be traced") from error
    finally:
        if samples.nodes._graph_attrs.was_read:  # Text among them could steer the module unseen.
            raise Unsupported("it reads graph-level attributes")
    known = trace.known(output)
    domain, each = (Domain.NODES, "node") if inputs.per_node else (Domain.GRAPHS, "graph")
    if known[:2] != ("value", domain) or not output.is_floating_point():
        raise Unsupported(f"its result is not a row of scores for each {each}")
    return Traced(_needed_for(known.value, trace.steps), trace.row_bytes)


def _watch(module: Module, inputs: Inputs, samples: Samples) -> tuple[Trace, Any]:
    batch = inputs.batch(samples)
    fields = dict.fromkeys(inputs.node_data(samples._fixed_nodes), Domain.NODES)
    for key in ("edge_attr", samples.nodes._form.edge_vector):
        if key and key in batch and not isinstance(batch[key], Withheld):
            fields[key] = ARCS
    # As plain numbers, these two could steer the module unseen.
    del batch.num_nodes
    batch._num_graphs = RowCount(torch.tensor(len(samples)))
    trace = Trace(module, batch, {k: d for k, d in fields.items() if not WITH_OFFSETS.fullmatch(k)})
    tracer, readers = _Tracer(trace), _readers("layer")
    batch._slice_dict = batch._inc_dict = batch._num_nodes = Deferred(tracer.refuse_splitting)
    known = [a for a in module.modules() if type(a) in readers]
    if any("forward" in vars(layer) for layer in known):
        raise Unsupported("a layer with a replaced forward")
    try:
        for layer in known:
            vars(layer)["forward"] = partial(tracer.layer, readers[type(layer)][0], layer)
        with tracer.refusing_scripts(), tracer:
            output = inputs.call(module, batch)
        if tracer.failure:  # The module caught it, and went on as it otherwise would not.
            raise tracer.failure
        return trace, output
    finally:
        for layer in known:
            vars(layer).pop("forward", None)


def _needed_for(result: Value, steps: list[Op]) -> Program:
    needed = {result}
    for at in range(result.step, 0, -1):
        needed.update(steps[at - 1].held(Value) if Value(at) in needed else ())
    program, new = Program(), {Value(0): Value(0)}
    for value in sorted(needed - {Value(0)}):
        new[value] = program.add(with_each(steps[value.step - 1], Value, new.__getitem__))
    return program


def _readers(seen: Seen) -> dict[Any, list[Any]]:
    found = defaultdict(list)
    for op in OPS.values():
        for target in op.targets if op.seen == seen else ():
            found[target].append(op.reader)
    return dict(found)


class _Tracer(TorchFunctionMode):
    """Hands each operation that the module runs to its readers."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace, self._thread, self._calls = trace, threading.get_ident(), _readers("call")
        self._frames = {function.__code__: rs[0] for function, rs in _readers("frame").items()}
        self._running: tuple[Any, Known, set[int]] | None = None
        self.failure: BaseException | None = None

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException as failure:
            self.failure = self.failure or failure
            raise

    def refuse_splitting(self) -> None:
        """Where each graph's rows lie in the batch would tell Python their numbers."""
        with self._noting_failure():
            raise Unsupported("it takes the batch apart")

    @contextmanager
    def refusing_scripts(self) -> Iterator[None]:
        """A TorchScript function reads sizes and values without any call that shows."""
        kind: Any = torch.jit.ScriptFunction
        held, call = vars(kind)["__call__"], kind.__call__

        def refusing(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != self._thread:
                return call(*args, **kwargs)
            with self._noting_failure():
                raise Unsupported("TorchScript")

        kind.__call__ = refusing
        try:
            yield
        finally:
            kind.__call__ = held

    def layer(self, reader: Any, layer: Module, /, *args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() == self._thread and self._trace.is_watching:
            with self._noting_failure(), suppress(Declined), self._trace.watching(False):
                if _takes(reader, self._trace, layer, *args, **kwargs):
                    return reader(self._trace, layer, *args, **kwargs)
        return type(layer).forward(layer, *args, **kwargs)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not self._trace.is_watching:
            return func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name
        with self._noting_failure():
            try:
                return self._call(name, func, args, kwargs or {})
            except Exception as error:  # The module must not catch it, and so learn of the graph.
                raise Unsupported(f"it calls {name}") from error

    def _call(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        trace = self._trace
        if running := self._enclosing_function():
            # Of all that is made in there, only the result gets out.
            (_, inner, made), result = running, func(*args, **kwargs)
            if isinstance(result, Tensor) and (result not in trace or id(result) in made):
                made.add(id(trace.note(result, inner, measured=False)))
            return result
        if name in _HARMLESS or (name in _CONVERSIONS and func(*args, **kwargs) is args[0]):
            return func(*args, **kwargs)
        if kwargs.get("out") is not None or kwargs.get("generator") is not None:
            raise Unsupported(f"it calls {name} with out= or generator=")
        known = CONSTANT if trace.is_constant(args, kwargs) else self._read(func, args, kwargs)
        if known is None:
            raise Unsupported(f"it calls {name}")
        if isinstance(known, Told):
            return known.answer
        result = func(*args, **kwargs)
        made_now = [args[0]] if name == "__setitem__" else leaves(result)
        for i, tensor in enumerate(t for t in made_now if isinstance(t, Tensor)):
            if known is not CONSTANT and tensor in trace and trace.was_constant(tensor):
                raise Unsupported("it writes to a weight")
            if known is not CONSTANT and trace.was_written(tensor):
                _check_apart(tensor, leaves((args, kwargs)))
            trace.note(tensor, known[i] if isinstance(known, list) else known)
        return result

    def _enclosing_function(self) -> tuple[Any, Known, set[int]] | None:
        """The outermost known Python function that is running, its result, and what it made."""
        frame, each = None, inspect.currentframe()
        while each is not None:
            frame, each = each if each.f_code in self._frames else frame, each.f_back
        if frame is None:
            return None
        if self._running is None or self._running[0] is not frame:
            code = frame.f_code
            given = (frame.f_locals[name] for name in code.co_varnames[: code.co_argcount])
            if not (known := self._frames[code](self._trace, *given)):
                raise Unsupported(f"it calls {code.co_name}")
            self._running = frame, known, set()
        return self._running

    def _read(self, func: Any, args: Any, kwargs: Any) -> Known | list[Known] | Told | None:
        """What the result will be, or None if no reader takes the call."""
        for reader in self._calls.get(func, ()):
            if _takes(reader, self._trace, *args, **kwargs):
                known: Known | list[Known] | Told | None = reader(self._trace, *args, **kwargs)
                if known is not None:
                    return known
        return None


def _check_apart(written: Tensor, arguments: Iterator[Any]) -> None:
    """A step makes a new tensor. Writing in place gives the same only if no memory is shared."""
    if not written.numel():  # `contiguous` returns it as it is, and with rows may copy it.
        raise Unsupported("it writes to a tensor that is empty in the trace")
    others = (a for a in arguments if isinstance(a, Tensor) and a is not written)
    memory = written.untyped_storage()
    if 0 in written.stride() or any(other.untyped_storage() is memory for other in others):
        raise Unsupported("it writes to a tensor that overlaps itself or another argument")


def _takes(reader: Any, /, *args: Any, **kwargs: Any) -> bool:
    try:
        inspect.signature(reader).bind(*args, **kwargs)
    except TypeError:
        return False
    return True
