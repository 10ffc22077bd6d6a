"""Users' text, made safe to show."""


def printable(text: object) -> str:
    """Text in which control characters, which a terminal would obey, are spelt out."""
    return "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in str(text)
    )
