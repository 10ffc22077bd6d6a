"""Numbers for rows of whole numbers, in the order in which they are first met."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import bare, kernel
from graphcert._types import Array


class KeyTable(NamedTuple):
    """Whole keys are compared, so a collision of hashes costs only time."""

    keys: Array
    places: Array
    # The number of keys, as one cell.
    size: Array

    @classmethod
    def empty(cls, width: int, room: int = 0) -> "KeyTable":
        room = 1 << max(6, (room - 1).bit_length())
        return cls(np.empty((room, width), np.int64), np.full(2 * room, -1), np.zeros(1, np.int64))

    def with_room(self, more: int) -> "KeyTable":
        if self.size[0] + more <= len(self.keys):
            return self
        larger = KeyTable.empty(self.keys.shape[1], int(self.size[0]) + more)
        _add_all(larger, self.listed())
        return larger

    def listed(self) -> Array:
        return self.keys[: self.size[0]]


@bare
def number_of(table: KeyTable, key: Array) -> int:
    """A new key is added, and there must be room for it."""
    mixed, mask = np.uint64(0), len(table.places) - 1
    for part in key:
        mixed = (mixed ^ np.uint64(part)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    place = np.int64(mixed >> np.uint64(1)) & mask
    while table.places[place] >= 0:
        number, same = table.places[place], True
        for at in range(len(key)):
            same &= table.keys[number, at] == key[at]
        if same:
            return int(number)
        place = (place + 1) & mask
    number = table.places[place] = table.size[0]
    for at in range(len(key)):
        table.keys[number, at] = key[at]
    table.size[0] += 1
    return int(number)


@kernel
def _add_all(table: KeyTable, keys: Array) -> None:
    for key in keys:
        number_of(table, key)
