"""graph6.

Each line has a graph in graph6, sparse6 or digraph6.
"""

import re
from collections.abc import Iterator

import numpy as np

from graphcert._readers.drafts import Draft
from graphcert._readers.formats import FORMATS, TextFormat
from graphcert._readers.limits import check_limit
from graphcert._readers.reading import Reading
from graphcert._types import Array
from graphcert._wording import refusal

_LINE = re.compile(
    r"(?:>>(?:graph|sparse|digraph)6<<)?(?:([:&]?)(~~[?-~]{6}|~[?-~]{3}|[?-}])([?-~]*))?"
)


def read_graph6(text: str, where: str, _: Reading) -> list[Draft]:
    check_limit("graphs", text.count("\n"), where)
    drafts = []
    for number, line in enumerate(text.split("\n"), 1):
        found = _LINE.fullmatch(line.strip())
        if not found:
            raise refusal(where, number, "this is not graph6, sparse6 or digraph6. Delete it.")
        kind, head, body = found.groups()
        if head is None:
            continue
        size = _integer(_bits(head[{1: 0, 4: 1, 8: 2}[len(head)] :]))
        check_limit("nodes in one graph", size, f"{where}, line {number},")
        pairs = size * size if kind == "&" else size * (size - 1) // 2
        if kind != ":" and len(body) != -(-pairs // 6):
            raise refusal(where, number, f"this line is the wrong length for {size:,} nodes.")
        bits = _bits(body)
        if kind == ":":
            edges = np.array(list(_sparse(bits, size)), np.int64).reshape(-1, 2)
        else:
            check_limit("edges", int(np.count_nonzero(bits)), where)
            edges = _dense(np.flatnonzero(bits[:pairs]), size, kind == "&")
        drafts.append(Draft(size, edges, directed=kind == "&"))
    return drafts


def _bits(text: str) -> Array:
    codes = np.frombuffer(text.encode(), np.uint8) - np.uint8(63)
    return np.unpackbits(codes[:, None], axis=1)[:, 2:].ravel()


def _integer(bits: Array) -> int:
    return int("".join(map(str, bits.tolist())), 2)


def _dense(ones: Array, size: int, directed: bool) -> Array:
    if directed:
        return np.column_stack(np.divmod(ones, size or 1))
    starts = np.cumsum(np.arange(size)) - np.arange(size)
    column = np.searchsorted(starts, ones, side="right") - 1
    return np.column_stack([ones - starts[column], column])


def _sparse(bits: Array, size: int) -> Iterator[tuple[int, int]]:
    width = max(size - 1, 1).bit_length()
    steps = bits[: len(bits) - len(bits) % (width + 1)].reshape(-1, width + 1)
    others = steps[:, 1:] @ (1 << np.arange(width)[::-1])
    node = 0
    for advance, other in zip(steps[:, 0].tolist(), others.tolist(), strict=True):
        node += advance
        if other >= size or node >= size:
            return
        if other > node:
            node = other
        else:
            yield other, node


_EXTENSIONS = (".g6", ".graph6", ".s6", ".sparse6", ".d6")
FORMATS.add(
    "graph6", TextFormat(read_graph6, _EXTENSIONS, r"\A>>(graph|sparse|digraph)6<<", rank=80)
)
