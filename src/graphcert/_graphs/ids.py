"""Node ids as 64-bit words. Saved partitions, and models that know their nodes, depend on them."""

import hashlib
from datetime import date
from numbers import Number
from uuid import UUID

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.labels import key, plain
from graphcert._types import Array, Label

_WORD = 2**64


class UnstableIdError(GraphCertError):
    """An object's text may hold its address, which a copy or another process does not share."""


def id_words(ids: Array) -> Array:
    """Each is the same whatever the other ids are: one "x" makes a reader take all for text."""
    whole = ids.dtype.kind in "iu" and ids.ndim == 1
    return ids.astype(np.uint64) if whole else np.fromiter(map(_word, ids), np.uint64, len(ids))


def _word(node_id: Label) -> int:
    text = _spelt(plain(node_id))
    digits = text.removeprefix("-")
    if digits.isascii() and digits.isdecimal() and len(digits) <= 20 and str(int(text)) == text:
        return int(text) % _WORD
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def _spelt(node_id: Label) -> str:
    """The same in every process. Files spell one id as 7, "7" or 7.0."""
    if isinstance(node_id, tuple | frozenset):
        members = [_spelt(plain(member)) for member in node_id]
        return f"({', '.join(members if isinstance(node_id, tuple) else sorted(members))})"
    if not isinstance(node_id, Number | str | bytes | date | UUID | None):
        raise UnstableIdError(
            f"This classifier hashes node ids, and a {type(node_id).__name__} has no spelling that "
            "is sure to stay the same. Use numbers, text, or tuples of those as ids."
        )
    return key(node_id)
