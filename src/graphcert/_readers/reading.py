"""The options of one call of `load`, and what it has to tell the user.

Run `graphcert inspect DATA` first. It shows the sizes, the classes of graphs or nodes, the targets
and the splits. It lists each node attribute with its commonest values, spelt as a noise file needs
them. For one network it names the options that give its nodes features and classes. With `--noise`
it adds each region's pairs, edges and expected flips. It warns if the noise adds more edges than
the graphs have, or deletes over 95% of them.

- What was merged or ignored is in the data set's `notes`, which the commands print.
- What was dropped or is in doubt also gives a `GraphCertWarning`.
- An ambiguous file is refused, with the option that settles it.
- A bad cell among features, targets or classes is refused, with its place.
"""

import math
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import key
from graphcert._wording import counted, option, quoted

_ROLES = (
    *("source", "target", "weight", "graph", "node", "smiles", "name"),
    *("matrix", "sheet", "node_label"),
)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_MOST_LINES = 20
ALL_TARGETS = "*"
_ORDERS = ("upper", "lower", "upper+diagonal", "lower+diagonal")
_LISTS = ("values", "indices")
_UNKNOWN = frozenset({"unknown", "unlabelled", "unlabeled"})


@dataclass
class Reading:
    format: str | None = None
    directed: bool | None = None
    threshold: float | None = None
    labels: Any = None
    nodes: Any = None
    node_y: str | int | None = None
    label_column: str | int | None = None
    columns: Mapping[str, str | int] = field(default_factory=dict)
    header: bool | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    hydrogens: bool = False
    bond_derived: bool = False
    # After the checks: None, ALL_TARGETS or a tuple of names.
    targets: Any = None
    order: str | None = None
    comments: bool | None = None
    # After the checks: None, a tuple of names and patterns, or whatever may hold the features.
    features: Any = None
    lists: str | None = None
    # After the checks: None, or a set of marks.
    unknown: Any = None

    # Whether the name of the node table says that it has their classes.
    nodes_hold_classes: bool = False
    # Options that must not be ignored in silence are entered here by the reader that obeys them.
    used: set[str] = field(default_factory=set)
    notes: dict[str, None] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)
    # By table: the refusal that stands unless its reader finds a header.
    pending_errors: dict[str, GraphCertError] = field(default_factory=dict)
    totals: Counter[str] = field(default_factory=Counter)
    open_files: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        for name in ("directed", "header", "comments"):
            if getattr(self, name) not in (None, True, False):
                raise GraphCertError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        if self.threshold is not None and not (
            isinstance(self.threshold, numbers.Real) and math.isfinite(self.threshold)
        ):
            raise GraphCertError(f"threshold must be a number; got {self.threshold!r}.")
        if not isinstance(self.node_y, str | numbers.Integral | None):
            raise GraphCertError(
                f"node_y must name a column or a node attribute; got {quoted(self.node_y)}. For "
                "the classes themselves, use graph.replace(node_y=)."
            )
        if not isinstance(self.columns, Mapping):
            raise GraphCertError('columns maps roles to columns, as in {"source": "from"}.')
        for role in self.columns.keys() - _ROLES:
            raise GraphCertError(f"columns has no role {role!r}. {choices(role, _ROLES)}")
        if self.separator is not None:
            self.separator = _SEPARATORS.get(str(self.separator), str(self.separator))
            if len(self.separator) != 1 or self.separator in tuple('"\r\n'):
                raise GraphCertError("separator must be one character, 'tab' or 'space'.")
        if self.decimal not in (None, ".", ","):
            raise GraphCertError(f"decimal must be '.' or ','; got {self.decimal!r}.")
        if self.order not in (None, *_ORDERS):
            raise GraphCertError(
                f"There is no order {self.order!r}. {choices(self.order, _ORDERS)}"
            )
        if self.lists not in (None, *_LISTS):
            raise GraphCertError(f"lists cannot be {self.lists!r}. {choices(self.lists, _LISTS)}")
        self.targets = None if self.targets is None else _checked_targets(self.targets)
        self.features = _checked_features(self.features)
        if self.unknown is not None:
            self.unknown = frozenset(map(_as_mark, _listed(self.unknown))) - {""}

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.features if isinstance(self.features, tuple) else ()

    @property
    def features_name(self) -> str | None:
        """If `features=` is one name, which may be that of an array."""
        names = (self.features,) if isinstance(self.features, str) else self.feature_names
        return names[0] if len(names) == 1 else None

    def unknown_among(self, values: Iterable[Any]) -> set[Any]:
        """Those of some distinct classes that mean "no class"."""
        marks = _UNKNOWN if self.unknown is None else self.unknown
        values = (v for v in values if isinstance(v, str) or (self.unknown and v is not None))
        found = {value for value in values if _as_mark(value) in marks}
        for value in found:
            self.used.add("unknown")
            self.note(f"Took {quoted(value)} for an unknown class.")
        return found

    @property
    def named_targets(self) -> tuple[str, ...]:
        return self.targets if isinstance(self.targets, tuple) else ()

    @property
    def seeks_labels(self) -> bool:
        """Whether one column of a table is to be the label. With targets, none is guessed."""
        return self.targets is None or self.label_column is not None

    def note(self, line: str) -> None:
        """Something was merged or ignored, as the format expects."""
        self.notes[line] = None

    def warn(self, line: str) -> None:
        """Something was dropped, or may have been misunderstood."""
        self.warnings[line] = None

    def check_used(self, source: str) -> None:
        options = ("label_column", "hydrogens", "bond_derived", "order", "lists")
        values = {name: getattr(self, name) for name in options}
        given = [name for name, value in values.items() if value is not None and value is not False]
        for name in [*given, *self.columns]:
            if name not in self.used:
                what = f"The role {name!r} in columns" if name in _ROLES else option(name)
                raise GraphCertError(f"{what} does not apply to {source}. Leave it out.")


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _as_mark(value: Any) -> str:
    return key(str(value).strip()).casefold()


def _checked_features(features: Any) -> Any:
    """A single text may yet be a file."""
    if features is None or isinstance(features, str | os.PathLike | Mapping):
        return features
    if (
        getattr(features, "ndim", 0) > 1
        or getattr(getattr(features, "dtype", 0), "kind", "") == "f"
    ):
        return features
    if hasattr(features, "to_csv") or not isinstance(features, Iterable | numbers.Integral):
        return features
    names = [] if features is False else _listed(features)
    if not all(isinstance(name, str | numbers.Integral) for name in names):
        raise GraphCertError(
            f"{option('features')} takes the names of columns, a file, or a matrix; got "
            f"{quoted(features)}."
        )
    return tuple(dict.fromkeys(map(str, names)))


def _checked_targets(targets: Any) -> str | tuple[str, ...]:
    names = _listed(targets)
    if not names or not all(isinstance(n, str | numbers.Integral) and n != "" for n in names):
        raise GraphCertError(
            f'{option("targets")} takes the names of columns, or "*" for all; got '
            f"{quoted(targets)}. For the values themselves, use labels= or Graph(targets=)."
        )
    return ALL_TARGETS if names == [ALL_TARGETS] else tuple(dict.fromkeys(map(str, names)))


def abridged(lines: Mapping[str, None]) -> list[str]:
    """A folder of files may have the same thing to say about each."""
    shown, more = list(lines)[:_MOST_LINES], len(lines) - _MOST_LINES
    return [*shown, f"And {counted(more, 'more line')} like these."] if more > 0 else shown
