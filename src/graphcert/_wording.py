"""How messages spell options, lists, values and places in files."""

from collections.abc import Iterable, Sequence

from graphcert._errors import GraphCertError


def option(name: str, value: object = None) -> str:
    """An option as both Python and the command line spell it."""
    flag = name.replace("_", "-")
    if value is None:
        return f"{name}= (--{flag})"
    if isinstance(value, bool):
        negative = "undirected" if name == "directed" else f"no-{flag}"
        return f"{name}={value} (--{flag if value else negative})"
    if isinstance(value, dict):
        return f"{name}={value} (--{flag} {','.join(f'{k}={v}' for k, v in value.items())})"
    return f"{name}={value!r} (--{flag} {value})"


def some(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def listed(parts: Sequence[str], most: int | None = None) -> str:
    """As in "a, b and c". Those past the first `most` are only counted."""
    if most is not None and len(parts) > most:
        return some(parts, most)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def quoted(text: object) -> str:
    shown = repr(text)
    return shown if len(shown) <= 60 else f"{shown[:56]}..."


def refusal(where: object, line: int | None, cause: str) -> GraphCertError:
    return GraphCertError(f"{where}{'' if line is None else f', line {line}'}: {cause}")


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"
