"""Users' text, made safe to show, and set in columns."""

import sys
from collections.abc import Container, Iterable, Sequence


def printable(text: object) -> str:
    """Text in which control characters, which a terminal would obey, are spelt out."""
    if type(spelt := str(text)) is str and spelt.isprintable():
        return spelt
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in spelt
    )


def one_line(text: object, most: int | None = None) -> str:
    """`printable`, without line breaks, and cut to `most` characters."""
    line = printable(text).replace("\n", "\\n")
    return line if most is None or len(line) <= most else line[: most - 1] + "…"


def abridged(name: object, most: int | None = 30) -> str:
    """`one_line`, cut from the middle: long ids, such as URLs, tend to differ at their end."""
    line = one_line(name)
    if most is None or len(line) <= most:
        return line
    return f"{line[: most // 3]}…{line[most // 3 + 1 - most :]}"


def percent(share: float) -> str:
    """To one decimal, and never 0% or 100% unless it is."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"


def aligned(
    header: Sequence[str], rows: Iterable[Sequence[object]], left: int | Container[int] = 1
) -> list[str]:
    """The lines of a plain table: the first `left` columns aligned left, or those named.

    It is as wide as its cells, whatever the terminal, and no cell is read as markup.
    """
    from rich.cells import cell_len
    from rich.console import Console
    from rich.segment import Segment, Segments
    from rich.table import Table

    table, columns = Table.grid(), []
    for i, (title, *cells) in enumerate(zip(header, *rows, strict=True)):
        texts = [one_line(cell) for cell in (title, *cells)]
        width = max(1, *map(cell_len, texts))
        texts.insert(1, "-" * width)
        if i not in (range(left) if isinstance(left, int) else left):
            texts = [" " * (width - cell_len(text)) + text for text in texts]
        table.add_column(width=width + 2)
        columns.append(Segments(map(Segment, texts), new_lines=True))
    # Each column is one cell: Rich takes a millisecond for a row, and `predict` has one per node.
    table.add_row(*columns)
    console = Console(width=sys.maxsize, height=1, legacy_windows=False)
    lines = console.render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
