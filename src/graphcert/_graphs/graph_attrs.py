"""The graph-level attributes of a PyG `Data`, and whether a model has read them."""

from collections import UserDict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple


class GraphAttrs:
    """They may derive from the edges, so reading a value, unlike a name, is noted."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values, self.was_read = values, False

    def __bool__(self) -> bool:
        return bool(self._values)

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def names(self) -> list[str]:
        return list(self._values)

    def read(self, key: str) -> Any:
        self.was_read = True
        value = self._values[key]
        return value.clone() if hasattr(value, "clone") else value  # A module may overwrite it.

    def unread(self) -> "GraphAttrs":
        return GraphAttrs(self._values)


class _Later(NamedTuple):
    make: Callable[[], Any]


class _Fields(UserDict[str, Any]):
    """In place of the dict inside a `Data`. It makes some values when they are first asked for."""

    def __getitem__(self, key: str) -> Any:
        if isinstance(value := self.data[key], _Later):
            value = self.data[key] = value.make()
        return value


@cache
def _keeping_offers(storage: Any) -> Any:
    """PyG's storage, in which `to`, `clone` and their kin read no value that is only offered."""

    def apply(self: Any, function: Any, *keys: str) -> Any:
        fields = getattr(self._mapping, "data", self._mapping)
        for key in [key for key in keys or fields if key in fields]:
            if isinstance(value := fields[key], _Later):
                fields[key] = _Later(partial(applied, value, function))
            else:
                storage.apply(self, function, key)
        return self

    def applied(value: _Later, function: Any) -> Any:
        return storage(value=value.make()).apply(function)["value"]

    return type(storage.__name__, (storage,), {"apply": apply})


def offer(data: Any, keys: Iterable[str], make: Callable[[str], Any]) -> None:
    """Give a PyG `Data` the attribute `make(key)` for each key, if it is ever read."""
    if later := {key: _Later(partial(make, key)) for key in keys}:
        if isinstance(fields := data._store._mapping, _Fields):
            fields.update(later)
            return
        data._store._mapping = _Fields({**fields, **later})
        storage: Any = type(data._store)
        object.__setattr__(data._store, "__class__", _keeping_offers(storage))


def withdraw(data: Any) -> list[str]:
    """Take back what was offered and never read. Returns those keys."""
    if not isinstance(fields := data._store._mapping, _Fields):
        return []
    data._store._mapping = {k: v for k, v in fields.data.items() if not isinstance(v, _Later)}
    return [key for key in fields.data if key not in data._store._mapping]
