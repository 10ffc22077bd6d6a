"""Tables that a new file adds itself to, with no edit anywhere else."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import TypeVar

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry]):
    """Entries by name. The first look imports the modules of `packages`, which add them."""

    def __init__(self, *packages: str) -> None:
        self._packages = packages
        self._entries: dict[str, Entry] = {}

    def add(self, name: str, entry: Entry) -> Entry:
        self._entries[name] = entry
        return entry

    def _loaded(self) -> dict[str, Entry]:
        for package in self._packages:
            path = importlib.import_module(package).__path__
            for module in pkgutil.iter_modules(path, f"{package}."):
                importlib.import_module(module.name)
        self._packages = ()
        return self._entries

    def __getitem__(self, name: str) -> Entry:
        return self._loaded()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded())

    def __len__(self) -> int:
        return len(self._loaded())
