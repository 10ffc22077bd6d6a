"""Regions as the tables of a noise file or a stored run, and as TOML, in both directions.

A noise file is TOML, with a `[[region]]` table for each region, in order. `Noise.save` writes one,
and `Noise.load`, `--noise` and `--regions` read it.

```toml
[[region]]
name = "skeleton"
within = { label = ["C", "N"] }
delete = 0.8

[[region]]          # no rule: all remaining pairs
name = "other"
add = 0.002
delete = 0.3
```

A region of pairs has a `name`, and either `flip`, or `add` and `delete`. Its other keys are rules,
which must all hold. Each function of [`pairs`][graphcert.pairs] gives its spelling.

- A condition on nodes is a value, a list or a range, as in `{ label = "C" }`, `{ label = [0, 1] }`
  and `{ id = { start = 0, stop = 10 } }`. A range leaves out its `stop`.
- `all = [RULE, ...]`, `any = [RULE, ...]` and `not = RULE` combine rules. There a `RULE` is a table
  such as `{ same = "label" }`.

Other regions have a `kind`, and their class's arguments as keys. The kinds are `"features"` for a
`FeatureRegion`, `"nodes"` for a `NodeRegion`, and `"edits"` for `MoleculeEdits`.

```toml
[[region]]
name = "atoms"
kind = "nodes"
labels = ["C", "N", "O", "S"]
```
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from graphcert._errors import GraphCertError, choices
from graphcert._readers.text import decode
from graphcert._threats.features import DEFAULT_NAME, FeatureRegion
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._threats.nodes.threat import NodeRegion
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import RULES, Combined, Not, Rest, Rule, Syntax
from graphcert._threats.pairs.rules.functions import stand_in
from graphcert._threats.regions import AnyRegion

# Version 1 has regions of pairs alone.
FORMAT_VERSION = 2
_SETTINGS = ("name", "flip", "add", "delete")
_KEYS = {
    "features": (*_SETTINGS, "columns", "nodes"),
    "nodes": ("name", "nodes", "drop", "labels"),
    "edits": ("name", "kinds", "elements", "keep", "within", "rules"),
}
_KINDS = {FeatureRegion: "features", NodeRegion: "nodes", MoleculeEdits: "edits"}
_RULE = '{ same = "label" }'
_MOST_LEVELS, _TOO_LARGE = 200, 10**4000
_TOO_DEEP = f"Tables and lists are nested over {_MOST_LEVELS} deep. Write the rule more flatly."


def spelling(region: AnyRegion) -> dict[str, Any]:
    """A region as its `[[region]]` table."""
    if not isinstance(region, Region):
        kind = next(name for kind, name in _KINDS.items() if isinstance(region, kind))
        return {"name": region.name, "kind": kind, **region._where(), **region._chances()}
    rule = {} if isinstance(region.pairs, Rest) else region.pairs.spelling()
    return {"name": region.name, **rule, **region._chances()}


def dumps(regions: Sequence[AnyRegion]) -> str:
    lines = [f"version = {FORMAT_VERSION}"]
    for region in regions:
        rules = region.pairs.leaves() if isinstance(region, Region) else ()
        if any("function" in rule.spelling() for rule in rules):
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


def read(path: Path) -> list[AnyRegion]:
    try:
        text, _ = decode(path.read_bytes(), path, remedy="Save it as UTF-8.")
    except OSError as error:
        raise GraphCertError(f"Cannot read the noise file {path}: {error.strerror}.") from error
    try:
        return loads(text)
    except tomllib.TOMLDecodeError as error:
        raise GraphCertError(f"{path}: {error}. {_advice(text, str(error))}") from error
    except RecursionError:
        raise GraphCertError(f"{path}: {_TOO_DEEP}") from None
    except (GraphCertError, ValueError) as error:
        raise GraphCertError(f"{path}: {error}") from error


def _advice(text: str, error: str) -> str:
    """What people type that TOML forbids."""
    number = re.search(r"line (\d+)", error)
    line = text.split("\n")[int(number[1]) - 1 if number else -1]
    return next((advice for sign, advice in _SLIPS if re.search(sign, line)), "Write it as TOML.")


_SLIPS = (
    (r"=\s*\d+,\d", "Write decimals with a point, as in 0.5."),
    (r"[\u2018\u2019\u201c-\u201e]", 'Use straight quotes, as in "C".'),
    (r"=\s*(True|TRUE|False|FALSE)", "Write true and false in lower case."),
    (r"=\s*(\.\d|[\d.]+\s*%)", "Write a probability as in 0.5."),
    (r"=\s*[^\W\d]", "Put text in quotes."),
    (r"\u00a0", "Replace the no-break space with a plain one."),
    (r"^[^=\[]+$", "Start a title or a comment with #, and write settings as key = value."),
)


def _lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """The format's own keys may be in any letter case."""
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise GraphCertError(f"A key stands twice among {', '.join(table)}. Keep one.")
    return lowered


def loads(text: str) -> list[AnyRegion]:
    document = _lower_keys(tomllib.loads(text))
    version = document.pop("version", FORMAT_VERSION)
    if version not in (1, FORMAT_VERSION):
        raise GraphCertError(
            f"This noise has format version {version!r}, and this graphcert reads version "
            f"{FORMAT_VERSION}. Upgrade graphcert."
        )
    tables = document.pop("region", None)
    if document or not isinstance(tables, list) or not all(isinstance(t, dict) for t in tables):
        found = f", not {next(iter(document))!r}" if document else ""
        raise GraphCertError(f"A noise file holds [[region]] tables{found}.")
    return [region_from(table) for table in tables]


def region_from(table: Mapping[str, Any], *, stored: bool = False) -> AnyRegion:
    """Only a `stored` run's table may name a Python function, which is read as a stand-in."""
    _check_extent(table)
    rule = _lower_keys(table)
    kind = str(rule.pop("kind", "pairs")).lower()
    if kind != "pairs" and kind not in _KEYS:
        raise GraphCertError(f"kind cannot be {kind!r}. {choices(kind, ['pairs', *_KEYS])}")
    for key in rule.keys() - _KEYS.get(kind, rule):
        raise GraphCertError(f"A region of {kind} has no {key!r}. {choices(key, _KEYS[kind])}")
    if kind == "features":
        return FeatureRegion(**rule)
    if kind == "edits":
        return MoleculeEdits(**rule)
    if kind == "pairs" and not rule.keys().isdisjoint(("kinds", "elements", "keep", "rules")):
        raise GraphCertError(
            'kinds, elements, keep and rules are for molecules. Add kind = "edits" to that region.'
        )
    if kind == "pairs" and not rule.keys().isdisjoint(("drop", "labels")):
        raise GraphCertError('drop and labels are for nodes. Add kind = "nodes" to that region.')
    if rule.get("name") == DEFAULT_NAME or "columns" in rule:
        raise GraphCertError(
            '"features" is reserved for budgets, and columns are for features. For a region of '
            'features, add kind = "features"; give one of pairs another name.'
        )
    if "name" not in rule:
        raise GraphCertError('A region has no name. Add a line such as name = "skeleton".')
    if kind == "nodes":
        return NodeRegion(**rule)
    settings = {key: rule.pop(key) for key in _SETTINGS if key in rule}
    return Region(pairs=_rule_from(rule, stored), **settings)


def _check_extent(table: Mapping[str, Any]) -> None:
    """Python could read more than it can then show or write again."""
    level: list[Any] = [table]
    for _ in range(_MOST_LEVELS):
        if any(isinstance(value, int) and abs(value) >= _TOO_LARGE for value in level):
            raise GraphCertError("A number has thousands of digits. Write a smaller one.")
        holders = [each for each in level if isinstance(each, list)]
        holders += [list(each.values()) for each in level if isinstance(each, dict)]
        if not (level := [value for holder in holders for value in holder]):
            return
    raise GraphCertError(_TOO_DEEP)


def _rule_from(table: Mapping[str, Any], stored: bool) -> Rule:
    """Several rules in one table must all hold; none means every pair."""
    if stored and isinstance(name := table.get("function"), str):
        return stand_in(name, bool(table.get("anchored")))
    inner = partial(_rule_from, stored=stored)
    known = {
        **RULES,
        "all": Syntax(lambda v: Combined("all", tuple(map(inner, v))), list, f"[{_RULE}, ...]"),
        "any": Syntax(lambda v: Combined("any", tuple(map(inner, v))), list, f"[{_RULE}, ...]"),
        "not": Syntax(lambda v: Not(_rule_from(v, stored)), dict, _RULE),
    }
    rules = []
    for key, value in _lower_keys(table).items():
        if key not in known:
            raise GraphCertError(f"{key!r} is unknown. {choices(key, [*_SETTINGS, *known], 20)}")
        make, kind, example = known[key]
        try:
            if not isinstance(value, kind) or not (value or key == "listed"):
                raise TypeError
            rules.append(make(value))
        except (TypeError, ValueError, AttributeError):
            raise GraphCertError(f"Write {key} = {example}; got {value!r}.") from None
    return Combined("all", tuple(rules)) if len(rules) > 1 else rules[0] if rules else Rest()
