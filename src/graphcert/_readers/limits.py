"""What a file may ask for.

Each limit is checked before the memory is spent. If a sound file is past one, read it in parts, or
build the graphs in Python. Edges and graphs count over all that is loaded, lines over one file, and
cells over one sheet or Parquet file. Nesting is that of XML, GML, JSON and MATLAB files.

Reading never runs code. XML that declares entities is refused, and so are pickles, also inside
`.npy` files. Formulas, macros and MATLAB's objects are never run.
"""

from graphcert._errors import GraphCertError

FILE_BYTES = "bytes in one unpacked file"
LIMITS = {
    "nodes in one graph": 10_000_000,
    "edges": 100_000_000,
    "graphs": 5_000_000,
    "lines": 100_000_000,
    "cells": 100_000_000,
    "feature columns": 10_000_000,
    "words of DOT": 250_000,
    "files": 1_000_000,
    FILE_BYTES: 2**30,
    "unpacked bytes": 2**32,
    "levels of nesting": 100,
}


def check_limit(what: str, count: int, where: object) -> None:
    if count > LIMITS[what]:
        raise GraphCertError(
            f"{where} has more than the limit of {LIMITS[what]:,} {what}. "
            "If it is not damaged, read it in parts, or build the Graphs in Python."
        )
