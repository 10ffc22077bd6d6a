"""The operations that the fast path knows. Each file here adds its own with `@traces`."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

import torch

from graphcert._registry import Registry

Reader = TypeVar("Reader", bound=Callable[..., Any])
Seen = Literal["call", "layer", "frame"]
_OWNERS = (torch, torch.nn.functional, torch.Tensor)


class TracedOp(NamedTuple):
    seen: Seen
    targets: tuple[Any, ...]
    reader: Callable[..., Any]


OPS: Registry[TracedOp] = Registry(__name__)


def traces(name: str, seen: Seen, *targets: Any) -> Callable[[Reader], Reader]:
    """Registers the reader of an operation. It gets the `Trace`, then the operation's arguments.

    - "call": the targets are PyTorch's functions or tensors' methods. Before the call, the reader
      returns what the result will be: a `Known`, a list for several tensors, or `Told`. With None,
      or arguments that it does not take, it leaves the call to the target's other readers.
    - "layer": they are module classes, whose subclasses do not count. The reader takes the place of
      `forward`, and returns a `Trace.stand_in` for the result. Or it raises `Declined`.
    - "frame": they are plain Python functions, which only the stack shows. As for a call, but the
      reader gets each positional parameter as it is when PyTorch is first called in there.

    Any reader may raise `Unsupported` with a reason. A target's readers are tried in the order in
    which they are registered, and the files here are imported in the order of their names.
    """

    def register(reader: Reader) -> Reader:
        OPS.add(name, TracedOp(seen, targets, reader))
        return reader

    return register


def forms(*names: str, in_place: bool = False) -> list[Any]:
    """Functions as `torch`, `functional` and tensors have them, operators included."""
    patterns = ("{}_", "__i{}__") if in_place else ("{}", "__{}__")
    spellings = [pattern.format(name) for name in names for pattern in patterns]
    found = (getattr(owner, each, None) for owner in _OWNERS for each in spellings)
    return list(dict.fromkeys(filter(inspect.isroutine, found)))
