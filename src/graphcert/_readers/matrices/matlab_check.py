"""A walk over a MATLAB file before SciPy reads it.

SciPy's compiled reader trusts the types and sizes that a file declares: it allocates whatever is
asked for, and an unknown type crashes Python.
"""

import math
import struct
import zlib
from collections.abc import Iterator

from graphcert._errors import GraphCertError
from graphcert._readers.limits import FILE_BYTES, LIMITS, check_limit
from graphcert._readers.reading import Reading
from graphcert._wording import quoted

_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)
_CELL, _STRUCT, _CHAR, _SPARSE, _LAST_NUMERIC = 1, 2, 4, 5, 15
_COMPLEX = 0x800


class _ObjectError(Exception):
    """A table, a string, a graph or a function, which only MATLAB can read."""


def checked(content: bytes, where: str, reading: Reading) -> bytes:
    """The file unpacked, and without the variables that hold objects."""
    order = {b"IM": "<", b"MI": ">"}.get(content[126:_HEADER])
    if order is None or 0 in content[:4] or content[124:126] not in (b"\0\1", b"\1\0"):
        cause = "in version 7.3" if b"7.3" in content[:20] else "no MATLAB file of version 5 to 7"
        raise GraphCertError(f"{where} is {cause}. In MATLAB, save it with the option '-v7'.")
    walk, kept, size = _Walk(order, where), [content[:_HEADER]], 0
    for kind, body in walk.elements(memoryview(content)[_HEADER:]):
        if kind == _COMPRESSED:
            body = memoryview(_inflated(body, size, where))
            [(kind, body)] = walk.elements(body)
        size += len(body)
        try:
            walk.matrix(kind, body, 1)
        except _ObjectError:
            if name := walk.name(body):
                reading.warn(f"{where}: skipped {quoted(name)}, which holds a MATLAB object.")
        else:
            if walk.name(body):
                kept += [struct.pack(f"{order}II", _MATRIX, len(body)), bytes(body)]
    return b"".join(kept)


def _inflated(packed: memoryview, before: int, where: str) -> bytes:
    """The first bytes say how long it is, so a bomb is refused unopened."""
    head = zlib.decompressobj().decompress(packed, 8)
    size = min(int.from_bytes(head[4:], order) for order in ("little", "big"))
    check_limit(FILE_BYTES, before + size, where)
    content = zlib.decompressobj().decompress(packed, LIMITS[FILE_BYTES] + 1)
    check_limit(FILE_BYTES, before + len(content), where)
    return content


class _Walk:
    def __init__(self, order: str, where: str) -> None:
        self.order, self.where = order, where

    def elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        at = 0
        while at < len(data):
            kind, size = struct.unpack_from(f"{self.order}II", data, at)
            small = kind >> 16
            start, size = (at + 4, small) if small else (at + 8, size)
            if start + size > len(data) or small > 4 or (small and kind & 0xFFFF == _MATRIX):
                raise ValueError("it ends too early")
            yield kind & 0xFFFF, data[start : start + size]
            padding = 0 if kind == _COMPRESSED else -size % 8
            at += 8 if small else 8 + size + padding

    def name(self, body: memoryview) -> str:
        """The first element of text."""
        texts = (bytes(part) for kind, part in self.elements(body) if kind == 1)
        return next(texts, b"").decode("latin-1")

    def whole(self, part: tuple[int, memoryview]) -> tuple[int, ...]:
        if part[0] not in (5, 6):
            raise ValueError("a size is not a whole number")
        return struct.unpack(f"{self.order}{len(part[1]) // 4}I", part[1])

    def matrix(self, kind: int, body: memoryview, depth: int) -> None:
        check_limit("levels of nesting", depth, self.where)
        if kind != _MATRIX or len(body) % 8:
            raise ValueError("an array is missing")
        if not body:
            return
        parts = list(self.elements(body))
        flags, _ = self.whole(parts[0])
        group = flags & 0xFF
        if not _CELL <= group <= _LAST_NUMERIC or group == 3:
            raise _ObjectError
        shape, rest = self.whole(parts[1]), parts[3:]
        count = math.prod(shape)
        check_limit("nodes in one graph" if group == _SPARSE else "cells", max(shape), self.where)
        if group == _STRUCT:
            count *= len(rest[1][1]) // self.whole(rest[0])[0]
            sound, rest = count > 0 or math.prod(shape) <= 1, rest[2:]
        elif group != _CELL:
            wanted = (3 if group == _SPARSE else 1) + (flags & _COMPLEX and group != _CHAR)
            sound = len(rest) == wanted and all(kind in _PLAIN_TYPES for kind, _ in rest)
            sound = sound and (group == _SPARSE or count <= max(len(rest[0][1]), 1))
            count, rest = 0, []
        else:
            sound = True
        if not sound or len(rest) != count or len(shape) < 2:
            raise ValueError("an array does not hold what it declares")
        for inner in rest:
            self.matrix(*inner, depth + 1)
