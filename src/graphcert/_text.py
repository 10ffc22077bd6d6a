"""Users' text, made safe to show."""


def printable(text: object) -> str:
    """Text in which control characters, which a terminal would obey, are spelt out."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in str(text)
    )


def one_line(text: object, most: int | None = None) -> str:
    """`printable`, without line breaks, and cut to `most` characters."""
    line = printable(text).replace("\n", "\\n")
    return line if most is None or len(line) <= most else line[: most - 1] + "…"


def percent(share: float) -> str:
    """To one decimal, and never 0% or 100% unless it is."""
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.0005 else ">99.9%" if share >= 0.9995 else f"{share:.1%}"
