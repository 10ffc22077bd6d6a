"""Numbers for rows of whole numbers, in the order in which they are first met."""

from typing import NamedTuple

import numpy as np

from graphcert._compiled import kernel, uncounted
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
        places = np.full(2 * room, -1, np.int32)
        return cls(np.empty((room, width), np.int64), places, np.zeros(1, np.int64))

    @classmethod
    def of(cls, keys: Array, room: int = 0) -> "KeyTable":
        table = cls.empty(keys.shape[1], max(room, len(keys)))
        _add_all(table, keys)
        return table

    def with_room(self, more: int) -> "KeyTable":
        if self.size[0] + more <= len(self.keys):
            return self
        return KeyTable.of(self.listed(), int(self.size[0]) + more)

    def listed(self) -> Array:
        return self.keys[: self.size[0]]


@uncounted
def number_of(table: KeyTable, key: Array) -> int:
    """A new key is added, and there must be room for it."""
    mixed, mask = np.uint64(0), len(table.places) - 1
    for part in key:
        mixed = (mixed ^ np.uint64(part)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    place = np.int64(mixed >> np.uint64(1)) & mask
    while table.places[place] >= 0:
        number, same = np.int64(table.places[place]), True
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


def distinct(rows: Array) -> tuple[Array, Array]:
    """The rows of float64 that differ in some bit, and each row's number among them."""
    table = KeyTable.empty(rows.shape[1], len(rows))
    numbers = _add_all(table, np.ascontiguousarray(rows, float).view(np.int64))
    return table.listed().view(float), numbers


@kernel
def _add_all(table: KeyTable, keys: Array) -> Array:
    numbers = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        numbers[row] = number_of(table, keys[row])
    return numbers
