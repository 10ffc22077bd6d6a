"""Regions as TOML, in both directions."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import plain
from graphcert._noise.anchored import ExistingEdges, RingEdges
from graphcert._noise.region import Region, probabilities
from graphcert._noise.rules import Between, Combined, Listed, NodeTest, Not, Rest, Rule, Same

FORMAT_VERSION = 1
_SETTINGS = ("name", "flip", "add", "delete")


def spelling(region: Region) -> dict[str, Any]:
    """A region as its `[[region]]` table."""
    rule = {} if isinstance(region.pairs, Rest) else region.pairs.spelling()
    return {"name": region.name, **rule, **probabilities(region)}


def dumps(regions: Sequence[Region]) -> str:
    lines = [f"version = {FORMAT_VERSION}"]
    for region in regions:
        if any("function" in rule.spelling() for rule in region.pairs.leaves()):
            raise GraphCertError(
                f"Region {region.name!r} is chosen by a Python function, which a file cannot hold. "
                "Store what it computes as a node attribute, and use within, between or same."
            )
        lines += ["", "[[region]]", *(_assignment(*item) for item in spelling(region).items())]
    return "\n".join(lines) + "\n"


def _assignment(key: str, value: Any) -> str:
    return f"{tomli_w.dumps({key: 0}).rpartition(' = ')[0]} = {_inline(value)}"


def _inline(value: Any) -> str:
    """A value on one line; tomli-w alone would give each rule a table of its own."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_assignment(*item) for item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    try:
        return tomli_w.dumps({"v": value}).removeprefix("v = ").strip()
    except TypeError:
        raise GraphCertError(f"TOML cannot spell {value!r}. Use numbers or text.") from None


def read(path: Path) -> list[Region]:
    try:
        return loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GraphCertError(f"Cannot read the noise file {path}: {error.strerror}.") from error
    except (GraphCertError, ValueError, RecursionError) as error:
        raise GraphCertError(f"{path}: {error}") from error


def loads(text: str) -> list[Region]:
    document = tomllib.loads(text)
    version = document.pop("version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise GraphCertError(
            f"This noise has format version {version!r}, and this graphcert reads version "
            f"{FORMAT_VERSION}. Upgrade graphcert."
        )
    tables = document.pop("region", None)
    if document or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
        found = f", not {next(iter(document))!r}" if document else ""
        raise GraphCertError(f"A noise file holds [[region]] tables{found}.")
    return [region_from(table) for table in tables]


def region_from(table: Mapping[str, Any]) -> Region:
    if "name" not in table:
        raise GraphCertError('A region has no name. Add a line such as name = "skeleton".')
    rule = rule_from({key: value for key, value in table.items() if key not in _SETTINGS})
    return Region(pairs=rule, **{key: table[key] for key in _SETTINGS if key in table})


def rule_from(table: Mapping[str, Any]) -> Rule:
    """Several rules in one table must all hold; none means every pair."""
    rules = []
    for key, value in table.items():
        if key not in _RULES:
            raise GraphCertError(f"{key!r} is unknown. {choices(key, [*_SETTINGS, *_RULES], 20)}")
        make, kind, example = _RULES[key]
        try:
            if not isinstance(value, kind) or not (value or key == "listed"):
                raise TypeError
            rules.append(make(value))
        except (TypeError, ValueError, AttributeError):
            raise GraphCertError(f"Write {key} = {example}; got {value!r}.") from None
    return Combined("all", tuple(rules)) if len(rules) > 1 else rules[0] if rules else Rest()


_NODES, _RULE = '{ label = ["C", "H"] }', '{ same = "label" }'
_RULES: dict[str, tuple[Callable[[Any], Rule], type, str]] = {
    "within": (lambda v: Between(NodeTest.of(v), NodeTest.of(v)), dict, _NODES),
    "touching": (lambda v: Between(NodeTest.of(v), None), dict, _NODES),
    "between": (lambda v: Between(*map(NodeTest.of, v)), list, f"[{_NODES}, {_NODES}]"),
    "same": (Same, str, '"label"'),
    "listed": (lambda v: Listed(tuple((plain(a), plain(b)) for a, b in v)), list, "[[0, 1]]"),
    "rest": (lambda _: Rest(), bool, "true"),
    "existing_edges": (lambda _: ExistingEdges(), bool, "true"),
    "ring_edges": (lambda _: RingEdges(), bool, "true"),
    "all": (lambda v: Combined("all", tuple(map(rule_from, v))), list, f"[{_RULE}, ...]"),
    "any": (lambda v: Combined("any", tuple(map(rule_from, v))), list, f"[{_RULE}, ...]"),
    "not": (lambda v: Not(rule_from(v)), dict, _RULE),
}
