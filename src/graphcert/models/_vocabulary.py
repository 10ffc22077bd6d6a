"""64-bit feature keys: making them, and finding their weights without a branch."""

import hashlib
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from graphcert._compiled import ONE, bare_kernel, inlined, kernel
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.schema.fields import ATTRS, FEATURES, answering_to
from graphcert._types import Array, Label

_MOST_FACTORS = 1 << 12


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


class KeyTable(NamedTuple):
    """A perfect hash: a key's low bits pick a factor, and the product's high bits its place."""

    keys: Array
    factors: Array
    shift: Any


def _select(typing_context: Any, condition: Any, this: Any, that: Any) -> Any:
    """Left to itself, LLVM makes a branch of this, which would often be mispredicted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chosen = builder.select(*arguments)
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return this(condition, this, this), generate


_either: Callable[[Any, Any, Any], Any] = intrinsic(_select)


@inlined
def place(table: KeyTable, key: Any) -> Any:
    """Where the key lies; for an unknown key, one past the last place."""
    at = key * table.factors[key & np.uint64(len(table.factors) - 1)] >> table.shift
    return _either(table.keys[at] == key, at, np.uint64(len(table.keys)))


def build_table(keys: Array) -> tuple[KeyTable, Array]:
    """A table of distinct scrambled keys, and the place of each."""
    least = (5 * len(keys) // 4 + 4).bit_length()
    for bits in range(least, least + 4):
        factors = np.zeros(1 << bits - 2, np.uint32)
        table = KeyTable(np.zeros(1 << bits, np.uint64), factors, np.uint64(64 - bits))
        group = (keys & np.uint64(len(factors) - 1)).astype(np.int64)
        sizes = np.bincount(group)[group]
        # The largest groups go first, while there is most room; but no factor moves the key 0.
        order = np.lexsort((group, -sizes, group != 0))
        if _insert_all(table, keys[order], sizes[order], np.zeros(1 << bits, np.uint8)):
            return table, places(table, keys)
    # Only keys from a damaged file collide this much.
    raise ValueError("its features are not scrambled keys")


@kernel
def places(table: KeyTable, keys: Array) -> Array:
    found = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        found[i] = place(table, keys[i])
    return found


@bare_kernel
def _insert_all(table: KeyTable, keys: Array, sizes: Array, taken: Array) -> bool:
    """For each group, try factors until its keys all land on free places."""
    first = 0
    while first < len(keys):
        factor, last, end = ONE, first + sizes[first], first
        for _ in range(_MOST_FACTORS):
            factor = factor * np.uint64(0x915F77F5) & np.uint64(0xFFFFFFFF)
            end = first
            while end < last and not taken[keys[end] * factor >> table.shift]:
                taken[keys[end] * factor >> table.shift] = 1
                end += 1
            if end == last:
                break
            for i in range(first, end):
                taken[keys[i] * factor >> table.shift] = 0
        if end < last:
            return False
        table.factors[keys[first] & np.uint64(len(table.factors) - 1)] = factor
        for i in range(first, last):
            table.keys[keys[i] * factor >> table.shift] = keys[i]
        first = last
    return True
