"""Numbers triples of integers. Keys are compared whole, so that no two ever share a number."""

import numpy as np

from graphcert._compiled import ONE, kernel, lowest_bit, uncounted
from graphcert._types import Array

_Key = int | np.uint32
_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_HALF = np.uint64(32)


class Table:
    """Number i stands for `keys[i]`. A slot is two words: the key's first and second part; and
    its third, with one more than its number. That word is 0 in a free slot."""

    def __init__(self, room: int) -> None:
        self.used = 0
        self.slots = np.zeros(2 << (2 * room).bit_length(), np.uint64)
        self.keys = np.zeros((len(self.slots) // 4, 3), np.uint32)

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
def _joined(high: _Key, low: _Key) -> np.uint64:
    return np.uint64(high) << _HALF | np.uint64(low)


@uncounted
def _slot(slots: Array, pair: np.uint64, third: np.uint64) -> np.uint64:
    """Where the slot starts that holds the key, or else the free one that would."""
    size = np.uint64(len(slots))
    at = (pair + third * _ODD[1]) * _ODD[0] >> np.uint64(65 - lowest_bit(size)) << ONE
    while (slots[at] ^ pair) | (slots[at + ONE] >> _HALF ^ third):
        if not slots[at + ONE]:
            break
        at = (at + ONE + ONE) & (size - ONE)
    return at


@uncounted
def number_of(slots: Array, keys: Array, used: int, first: _Key, second: _Key, third: _Key) -> int:
    """A new key gets the number `used`, which the caller then raises."""
    pair = _joined(first, second)
    at = _slot(slots, pair, np.uint64(third))
    if not slots[at + ONE]:
        slots[at], slots[at + ONE] = pair, _joined(third, used + 1)
        keys[used, 0], keys[used, 1], keys[used, 2] = first, second, third
    return np.int64(np.uint32(slots[at + ONE])) - 1  # type: ignore[return-value]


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
        at = _slot(slots, _joined(first[i], second[i]), np.uint64(third[i]))
        numbers[i] = np.int64(np.uint32(slots[at + ONE])) - 1
    return numbers


@kernel
def _move(slots: Array, larger: Array) -> None:
    for old in range(0, len(slots), 2):
        if slots[old + 1]:
            at = _slot(larger, slots[old], slots[old + 1] >> _HALF)
            larger[at], larger[at + ONE] = slots[old], slots[old + 1]
