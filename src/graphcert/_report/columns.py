"""Text in columns."""

from collections.abc import Sequence


def padded(rows: Sequence[Sequence[str]], left: int = 1, least: int = 0) -> list[list[str]]:
    widths = [max(least, *map(len, column)) for column in zip(*rows, strict=True)]
    return [
        [(cell.ljust if i < left else cell.rjust)(widths[i]) for i, cell in enumerate(row)]
        for row in rows
    ]
