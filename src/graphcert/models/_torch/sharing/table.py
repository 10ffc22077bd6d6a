"""Numbers triples of integers. Keys are compared whole, so that no two ever share a number."""

import numpy as np

from graphcert._compiled import ONE, kernel, uncounted
from graphcert._types import Array

_Key = int | np.uint32
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_HALF = np.uint64(32)


class Table:
    """Number i stands for `keys[i]`. A slot holds a key, and one more than its number."""

    def __init__(self, room: int) -> None:
        self.used = 0
        self.slots = np.zeros((1 << (2 * room).bit_length(), 4), np.uint32)
        self.keys = np.zeros((len(self.slots) // 2, 3), np.uint32)

    def number(self, first: Array, second: Array, third: Array) -> Array:
        assert self.used + len(first) <= len(self.keys)
        numbers, self.used = _number(self.slots, self.keys, self.used, first, second, third)
        return numbers

    def find(self, first: Array, second: Array, third: Array) -> Array:
        """The numbers of keys that are all known."""
        numbers = _find(self.slots, first, second, third)
        assert numbers.min(initial=0) >= 0
        return numbers

    def grown(self) -> "Table":
        larger = Table(2 * len(self.keys))
        larger.used, larger.keys[: self.used] = self.used, self.keys[: self.used]
        _move(self.slots, larger.slots)
        return larger


@uncounted
def _slot(slots: Array, first: _Key, second: _Key, third: _Key) -> np.uint64:
    """The slot that holds the key, or else the free one that would."""
    mixed = (np.uint64(first) << _HALF | np.uint64(second)) * _ODD[0] + np.uint64(third) * _ODD[1]
    mask = np.uint64(len(slots) - 1)
    at = ((mixed ^ mixed >> _HALF) * _ODD[0]) >> _HALF & mask
    while (slots[at, 3] != 0) & (
        (slots[at, 0] != first) | (slots[at, 1] != second) | (slots[at, 2] != third)
    ):
        at = (at + ONE) & mask
    return at


@uncounted
def number_of(slots: Array, keys: Array, used: int, first: _Key, second: _Key, third: _Key) -> int:
    """A new key gets the number `used`, which the caller then raises."""
    at = _slot(slots, first, second, third)
    if not slots[at, 3]:
        slots[at, 0], slots[at, 1], slots[at, 2], slots[at, 3] = first, second, third, used + 1
        keys[used, 0], keys[used, 1], keys[used, 2] = first, second, third
    return np.int64(slots[at, 3]) - 1  # type: ignore[return-value]


@kernel
def _number(
    slots: Array, keys: Array, used: int, first: Array, second: Array, third: Array
) -> tuple[Array, int]:
    numbers = np.empty(len(first), np.int32)
    for i in range(len(first)):
        numbers[i] = number_of(slots, keys, used, first[i], second[i], third[i])
        used += numbers[i] == used
    return numbers, used


@kernel
def _find(slots: Array, first: Array, second: Array, third: Array) -> Array:
    numbers = np.empty(len(first), np.int32)
    for i in range(len(first)):
        numbers[i] = np.int64(slots[_slot(slots, first[i], second[i], third[i]), 3]) - 1
    return numbers


@kernel
def _move(slots: Array, larger: Array) -> None:
    for old in range(len(slots)):
        if slots[old, 3]:
            at = _slot(larger, slots[old, 0], slots[old, 1], slots[old, 2])
            for column in range(4):
                larger[at, column] = slots[old, column]
