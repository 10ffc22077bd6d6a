"""Text in columns."""

from collections.abc import Sequence

from graphcert._text import one_line


def aligned(header: Sequence[str], rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Plain columns under a rule: the first `left` of them aligned left, and the others right."""
    top, *body = padded([[one_line(cell) for cell in row] for row in [header, *rows]], left)
    return ["  ".join(row).rstrip() for row in [top, ["-" * len(cell) for cell in top], *body]]


def padded(rows: Sequence[Sequence[str]], left: int = 1, least: int = 0) -> list[list[str]]:
    widths = [max(least, *map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [(cell.ljust if i < left else cell.rjust)(widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]
