"""64-bit feature keys: making them, and finding their weights without a branch."""

import hashlib
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import ZERO, inlined, kernel
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.schema.fields import ATTRS, FEATURES, answering_to
from graphcert._types import Array, Label


@inlined
def mix(word: Any) -> Any:
    """Scramble a word, so that sums of scrambled words stand for multisets."""
    word = (word ^ (word >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return word ^ (word >> np.uint64(32))


def scrambled(keys: Array) -> Array:
    """Whole numbers as keys, of which both halves vary."""
    words = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(words ^ (words >> np.uint64(32)))


class NodeData(NamedTuple):
    """What a built-in reads of the nodes."""

    labels: bool
    # The `label_key` of each numeric attribute's name, and that of None for the features.
    sources: Collection[int] = ()

    def has(self, field: str) -> bool:
        if answering_to("label", field) and self.labels:
            return True
        name = None if field == FEATURES else field.removeprefix(ATTRS)
        return name != field and label_key(name) in self.sources


def label_keys(nodes: Nodes) -> Array:
    """A key for each node's label, the same in every process. Unlabelled nodes are all alike."""
    if "label" not in nodes:
        return np.full(len(nodes), label_key(None), np.uint64)
    codes, labels = nodes._codes("label")
    return np.array([label_key(label) for label in labels], np.uint64)[codes]


def commonest(keys: Array, most: int) -> Array:
    """So many of the distinct keys, from the most frequent down."""
    distinct, counts = np.unique(keys, return_counts=True)
    return np.asarray(distinct[np.argsort(-counts, kind="stable")[:most]])


@lru_cache(maxsize=1 << 12)
def label_key(label: Label) -> int:
    whole = isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
    text = repr(int(label) if whole else label)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


class CuckooTable(NamedTuple):
    """A cuckoo hash table: a key lies at one of two places, which its two halves give."""

    keys: Array
    mask: Any


@inlined
def place(table: CuckooTable, key: Any) -> Any:
    """Where the key lies; for an unknown key, one past the last place."""
    first, second = key & table.mask, (key >> np.uint64(32)) & table.mask
    found = first if table.keys[first] == key else table.mask + np.uint64(1)
    return second if table.keys[second] == key else found


def build_table(keys: Array) -> tuple[CuckooTable, Array]:
    """A table of distinct scrambled keys, and the place of each."""
    size = 1 << (5 * len(keys) // 2 + 1).bit_length()
    while not _insert_all(
        table := CuckooTable(np.zeros(size, np.uint64), np.uint64(size - 1)), keys
    ):
        size *= 2
        if size > 64 * len(keys) + (1 << 20):  # Only keys from a damaged file collide this much.
            raise ValueError("its features are not scrambled keys")
    return table, places(table, keys)


@kernel
def places(table: CuckooTable, keys: Array) -> Array:
    found = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        found[i] = place(table, keys[i])
    return found


@kernel
def _insert_all(table: CuckooTable, keys: Array) -> bool:
    for key in keys:
        at = key & table.mask
        for _ in range(500):
            key, table.keys[at] = table.keys[at], key
            if key == ZERO:
                break
            at ^= (key ^ (key >> np.uint64(32))) & table.mask  # The evicted key's other place.
        if key != ZERO:
            return False
    return True
