"""What is known of a module's tensors while its `forward` runs, and the steps found so far."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import Module

from graphcert.models._torch.steps import Op, Rows, Value


class Unsupported(BaseException):
    """Why the fast path cannot run. Not an Exception, so that no module's handler swallows it."""


class Known(NamedTuple):
    """What a tensor is: the batch's field of that name, a value on "nodes" or on "graphs", or a
    "column" of one number for each graph."""

    kind: str
    value: Value = Value(0)


class Trace:
    def __init__(self, module: Module, batch: Any) -> None:
        self.steps: list[Op] = []
        self.is_watching = True
        self._weights = {id(tensor) for tensor in (*module.parameters(), *module.buffers())}
        # Each tensor is kept, so that no id is used again.
        self._known: dict[int, tuple[Tensor, Known]] = {}
        for key in ("edge_index", "batch", "ptr", "_num_graphs"):
            self.note(getattr(batch, key), Known(key))
        self.note(batch.x, Known("nodes"))

    def __contains__(self, tensor: Any) -> bool:
        return id(tensor) in self._known

    def is_weight(self, argument: Any) -> bool:
        return id(argument) in self._weights

    def known(self, tensor: Any) -> Known:
        if tensor not in self:
            raise Unsupported("it reads more than x, edge_index and batch")
        return self._known[id(tensor)][1]

    def expect(self, tensor: Any, kind: str) -> Value:
        if self.known(tensor).kind != kind:
            raise Unsupported(f"a layer gets something other than {kind}")
        return self.known(tensor).value

    def note(self, tensor: Tensor, known: Known) -> Tensor:
        self._known[id(tensor)] = tensor, known
        return tensor

    def stand_in(self, known: Known, x: Tensor, *shape: int) -> Tensor:
        """A layer's result, which needs only the right shape, and the type of its input."""
        return self.note(x.new_zeros(shape), known)

    def add(self, step: Op, kind: str = "nodes") -> Known:
        """Records a step whose inputs are of that kind."""
        self.steps.append(step)
        return Known("graphs" if step.reach == "graph" else kind, Value(len(self.steps)))

    def rows(self, function: Callable[..., Tensor], x: Any, *settings: Any) -> Known | None:
        """Records a function of each row of x, if its settings are weights or no tensors."""
        known = self.mixed_rows(function, x, *settings)
        return None if any(map(self._varies, settings)) else known

    def mixed_rows(self, function: Callable[..., Tensor], *arguments: Any) -> Known | None:
        """Records a function of the same row of several values, if they are all of one kind."""
        kinds = {self.known(a).kind for a in arguments if self._varies(a)}
        if kinds not in ({"nodes"}, {"graphs"}) and (kinds != {"column"} or len(arguments) > 1):
            return None
        values = (self.known(a).value if self._varies(a) else a for a in arguments)
        return self.add(Rows(function, tuple(values)), kinds.pop())

    def _varies(self, argument: Any) -> bool:
        return isinstance(argument, Tensor) and not self.is_weight(argument)

    @contextmanager
    def watching(self, watched: bool) -> Iterator[None]:
        """Whether PyTorch's calls are traced. Those that a reader makes are not, unless it asks."""
        before, self.is_watching = self.is_watching, watched
        try:
            yield
        finally:
            self.is_watching = before


def check_unchanged(layer: Module, allowed: tuple[str, ...] = ()) -> None:
    """No hook inside the layer, and no method replaced on this one instance."""
    for key, value in vars(layer).items():
        hooked = key.endswith("_hooks") and "forward" in key and value
        if key not in allowed and (hooked or callable(getattr(type(layer), key, None))):
            raise Unsupported(f"a {type(layer).__name__} with hooks or replaced methods")
