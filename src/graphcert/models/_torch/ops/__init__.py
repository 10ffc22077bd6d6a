"""The operations that the fast path knows. Each file here adds its own with `@traces`."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

from graphcert._registry import Registry

Reader = TypeVar("Reader", bound=Callable[..., Any])
Seen = Literal["call", "layer", "frame"]


class Entry(NamedTuple):
    seen: Seen
    targets: tuple[Any, ...]
    reader: Callable[..., Any]


OPS: Registry[Entry] = Registry(__name__)


def traces(name: str, seen: Seen, *targets: Any) -> Callable[[Reader], Reader]:
    """Registers the reader of an operation. It gets the `Trace`, then the operation's arguments.

    - "call": the targets are PyTorch's functions or tensors' methods. The reader returns what the
      result is, or None to refuse. Arguments that it does not take are refused too.
    - "layer": they are module classes, whose subclasses do not count. The reader takes the place of
      `forward`, and returns a `Trace.stand_in` for the result.
    - "frame": they are plain Python functions, which only the stack shows. As for a call, but the
      reader gets each positional parameter as it is when PyTorch is first called in there.

    Any reader may raise `Unsupported` with a reason.
    """

    def register(reader: Reader) -> Reader:
        OPS.add(name, Entry(seen, targets, reader))
        return reader

    return register
