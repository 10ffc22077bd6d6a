"""What the graphs of a classifier are like, and all else that turns one into an answer."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, on_graph
from graphcert._graphs.derived import marks
from graphcert._graphs.derived.marks import Derived, Vocabulary
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.nodes import Form
from graphcert._graphs.schema import fields
from graphcert._graphs.schema.fields import EDGE_FEATURES, MISSING, NAMING, Type
from graphcert._graphs.targets import Column
from graphcert._wording import option, some

Rows = tuple[tuple[float, ...], ...]

_NUMERIC = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64|128)")
_MOST_COLUMNS = 100_000
_OR_ANOTHER = "or make another classifier for such graphs"


@dataclass(frozen=True)
class Schema:
    directed: bool
    # The types that each field had, in the order of the attributes. Any other field was missing.
    types: Mapping[str, tuple[Type, ...]]
    form: Form = field(default_factory=Form)
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    # Those in which node labels that are fractions were rounded.
    label_precisions: tuple[str, ...] = ()

    # Training settles the above, and certifying the rest.
    certified: bool = False
    # What the certificates rest on, of all that derives from the edges.
    derived: Derived = Derived.NOTHING
    reads_edge_features: bool = True
    # The features that an edge may have, if the certificates cover no others.
    edge_values: Rows | None = None
    # By attribute: the values that look like one that a rule names, and were seen beside it.
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The model's own, where it has one score for two classes.
    threshold: float | None = None
    tasks: tuple[Column, ...] | None = None
    # Those that the tasks were certified with. None stands for the model's own.
    task_thresholds: tuple[float | None, ...] = ()
    # The headings of the node features, if they came from a table. Training settles these too.
    feature_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, graphs: Sequence[Graph]) -> "Schema":
        seen: dict[str, set[Type]] = {}
        layouts = _layouts(graphs)
        for _, types in layouts:
            for name, own in types.items():
                seen.setdefault(name, set()).update(own)
        # Ids that count from 0 are of both kinds, so other graphs tell which is meant.
        if sure := {own for _, types in layouts if len(own := types.get(NAMING, frozenset())) == 1}:
            seen[NAMING] = set().union(*sure)
        for name, found in seen.items():
            if any(_lacks(graphs[index], types, name) for index, types in layouts):
                found.add(MISSING)
        forms = [graph.nodes._form for graph in graphs]
        form = Form(
            any(each.flat_x for each in forms),
            next((each.edge_vector for each in forms if each.edge_vector), None),
        )
        unified = {name: fields.unified(found) for name, found in seen.items()}
        directed = any(graph.directed for graph in graphs[:1])
        on_labels = (t for n in unified if fields.answering_to("label", n) for t in unified[n])
        real = any("float" in (each.dtype or "float") for each in on_labels)
        precisions = tuple(sorted(_label_precisions(graphs if real else ())))
        names = next(filter(None, (graphs[i]._origin.feature_names for i, _ in layouts)), None)
        vocabulary = _vocabulary(graphs, unified)
        return cls(directed, unified, form, vocabulary, precisions, feature_names=names)

    def types_of(self, name: str) -> tuple[Type, ...]:
        return self.types.get(name, (MISSING,))

    def check(self, graphs: Sequence[Graph], reads: Callable[[str], bool], exact: bool) -> None:
        """Refuses graphs that differ in a field which is read. With `exact`, also in its dtype."""
        if graphs and graphs[0].directed != self.directed:
            own, theirs = (
                ("undirected", "directed") if self.directed else ("directed", "undirected")
            )
            raise GraphCertError(
                f"These graphs are {own}, and the classifier's are {theirs}. Read them with "
                f"{option('directed', self.directed)} or Graph.from_pyg(data, directed="
                f"{self.directed}), {_OR_ANOTHER}."
            )
        if self.label_precisions and reads(fields.LABELS):
            self._check_label_precision(graphs)
        for index, types in _layouts(graphs):
            graph = graphs[index]
            if self.feature_names and graph._origin.feature_names and reads(fields.FEATURES):
                self._check_feature_names(graph._origin.feature_names, on_graph(index, graph.name))
            for name in filter(reads, {**self.types, **types}):
                own_types = {MISSING} if _lacks(graph, types, name) else types.get(name, ())
                if not self._fits(name, own_types, exact):
                    raise GraphCertError(
                        f"{on_graph(index, graph.name)}: it has {_listed(own_types)} for "
                        f"{fields.in_words(name)}, and the classifier's graphs have "
                        f"{_listed(self.types_of(name))}. Give it as they do, {_OR_ANOTHER}."
                    )

    def _check_feature_names(self, names: Sequence[str], where: str) -> None:
        trained = self.feature_names or ()
        own, known = fields.folded_names(names), fields.folded_names(trained)
        if own != known:
            lacking = [name for name, key in zip(trained, known, strict=True) if key not in own]
            spare = [name for name, key in zip(names, own, strict=True) if key not in known]
            parts = {"lack": lacking, "also have": spare}
            cause = " and ".join(f"{verb} {some(each)}" for verb, each in parts.items() if each)
            raise GraphCertError(
                f"{where}: beside the classifier's, its node features "
                f"{cause or 'are in another order'}. Name the classifier's columns with "
                f"{option('features')}, {_OR_ANOTHER}."
            )

    def _check_label_precision(self, graphs: Sequence[Graph]) -> None:
        """As a label, 0.1 in single precision is not 0.1."""
        for index, graph in enumerate(graphs):
            if odd := _label_precisions([graph]).difference(self.label_precisions):
                raise GraphCertError(
                    f"{on_graph(index, graph.name)}: its node labels are fractions in "
                    f"{min(odd)}, and the classifier's in {self.label_precisions[0]}, which are "
                    "other labels. Read or compute them in that precision from the start: no cast "
                    "undoes rounding."
                )

    def has_types_of(self, graph: Graph, exact: bool) -> bool:
        found = fields.types_of(graph).items()
        return all(self._fits(name, own, exact) for name, own in found if name in self.types)

    def _fits(self, name: str, types: Iterable[Type], exact: bool) -> bool:
        known = self.types_of(name)
        coarse = {each.coarse() for each in known}
        fitting = [
            each in known if exact and _are_arrays(each, known) else each.coarse() in coarse
            for each in types
        ]
        return any(fitting) or not fitting if name == NAMING else all(fitting)

    def check_edge_values(self, graphs: Sequence[Graph]) -> None:
        if self.edge_values is None or not self.reads_edge_features:
            return
        for index, graph in enumerate(graphs):
            if row := unlisted_row(graph, self.edge_values):
                raise GraphCertError(
                    f"{on_graph(index, graph.name)}: an edge has the edge_features {list(row)}, "
                    f"and the certificates cover only {some(map(list, self.edge_values))}. "
                    f"Certify with a new classifier, and list that row in edge_values."
                )

    def stored(self) -> dict[str, Any]:
        vocabulary = self.vocabulary
        return {
            **{key: value for key, value in vars(self).items() if key != "feature_names" or value},
            "types": {name: [t._asdict() for t in types] for name, types in self.types.items()},
            "vocabulary": {
                "node_labels": _ends(vocabulary.node_labels),
                "edge_labels": _ends(vocabulary.edge_labels),
                "open_ended": vocabulary.open_ended,
            },
            "derived": marks.names(self.derived),
        }

    @classmethod
    def from_stored(cls, record: Mapping[str, Any]) -> "Schema":
        """The file is anyone's: raises ValueError, KeyError or TypeError unless it fits."""
        flat_x, edge_vector = record["form"]
        if edge_vector not in (None, "edge_attr", "edge_weight"):
            raise ValueError(f"edge features cannot be called {edge_vector!r}")
        columns = (_range(record["vocabulary"][key]) for key in ("node_labels", "edge_labels"))
        open_ended = _typed(record["vocabulary"]["open_ended"], bool)
        rows, tasks = record["edge_values"], record["tasks"]
        return cls(
            _typed(record["directed"], bool),
            {name: tuple(map(_type, types)) for name, types in record["types"].items()},
            Form(_typed(flat_x, bool), edge_vector),
            Vocabulary(next(columns), next(columns), None, open_ended),
            tuple(_typed(each, str) for each in _typed(record["label_precisions"], list)),
            _typed(record["certified"], bool),
            marks.named(_typed(record["derived"], list)),
            _typed(record["reads_edge_features"], bool),
            None if rows is None else tuple(tuple(map(_number, row)) for row in rows),
            {k: tuple(_typed(v, str) for v in seen) for k, seen in record["spellings"].items()},
            _threshold(record["threshold"]),
            None if tasks is None else tuple(map(_column, tasks)),
            tuple(map(_threshold, record["task_thresholds"])),
            tuple(_typed(name, str) for name in record.get("feature_names", ())) or None,
        )


def unlisted_row(graph: Graph, rows: Rows) -> tuple[float, ...] | None:
    """The features of an edge that are not among the rows."""
    if (features := graph.edge_features) is None or not len(features):
        return None
    own = set(map(tuple, features.tolist()))
    if features.dtype.kind == "f":
        rows = tuple(map(tuple, np.array(rows, features.dtype).tolist()))
    return min(own - set(rows), default=None)


def _label_precisions(graphs: Sequence[Graph]) -> set[str]:
    """By their values, which a wider type keeps. 0.5 is the same in any precision."""
    labels = [graph.nodes["label"] for graph in graphs if "label" in graph.nodes]
    real = [each.ravel() for each in labels if each.dtype.kind == "f"]
    mixed = (value for each in labels if each.dtype == object for value in each.flat)
    real += [np.array([value]) for value in mixed if isinstance(value, float | np.floating)]
    half = np.concatenate([np.empty(0, np.float16), *(a for a in real if a.dtype == np.float16)])
    values = np.unique(np.concatenate([np.empty(0), *(a for a in real if a.dtype != np.float16)]))
    values = values[np.isfinite(values) & (values != values.round())]
    single = values.astype(np.float32)
    rounded = (single == values) & (single.astype(str).astype(float) != values)
    found = {"float32": rounded.any(), "float64": (single != values).any()}
    half = half[np.isfinite(half) & (half != half.round())]
    found["float16"] = (half.astype(str).astype(float) != half).any()
    return {name for name, is_there in found.items() if is_there}


def _layouts(graphs: Sequence[Graph]) -> list[tuple[int, dict[str, frozenset[Type]]]]:
    """The position and the types of the first graph of each kind."""
    first: dict[Any, int] = {}
    for index, graph in enumerate(graphs):
        first.setdefault(fields.layout(graph), index)
    return [(index, fields.types_of(graphs[index])) for index in first.values()]


def _lacks(graph: Graph, types: Mapping[str, object], name: str) -> bool:
    return name not in types and bool(
        len(graph.edges) if name == EDGE_FEATURES else graph.num_nodes
    )


def _are_arrays(own: Type, known: Sequence[Type]) -> bool:
    return own.dtype is not None and any(each.dtype for each in known)


def _listed(types: Iterable[Type]) -> str:
    return " or ".join(sorted(set(map(str, types)))) or "gaps"


def _vocabulary(graphs: Sequence[Graph], types: Mapping[str, tuple[Type, ...]]) -> Vocabulary:
    """What all the graphs' readers agree on. Labels that count from 0 are their own columns."""
    known = {id(each := graph._origin.vocabulary): each for graph in graphs}.values()
    columns = zip(*known, strict=True)
    agreed = (
        Vocabulary._make(v[0] if len(set(v)) == 1 else None for v in columns)
        if known
        else Vocabulary()
    )
    agreed = agreed._replace(open_ended=bool(agreed.open_ended))
    if agreed.node_labels is not None or fields.FEATURES in types:
        return agreed
    labels = [graph.nodes["label"] for graph in graphs if "label" in graph.nodes]
    if labels and all(each.dtype.kind in "biuf" and each.ndim == 1 for each in labels):
        every = np.concatenate(labels)
        if len(every) and every.min() == 0 and every.max().item() < _MOST_COLUMNS:
            return agreed._replace(node_labels=range(int(every.max()) + 1), open_ended=True)
    return agreed


def _ends(columns: range | None) -> list[int] | None:
    return None if columns is None else [columns.start, columns.stop]


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"its schema cannot hold {value!r} there")
    return value


def _range(ends: Any) -> range | None:
    if ends is None:
        return None
    start, stop = (_typed(end, int) for end in ends)
    if not 0 < stop - start <= _MOST_COLUMNS or abs(start) >= 2**62:
        raise ValueError(f"labels cannot run from {start} to {stop}")
    return range(start, stop)


def _type(record: Mapping[str, Any]) -> Type:
    kind, dtype = _typed(record["kind"], str), _typed(record["dtype"], str | None)
    shape = tuple(_typed(size, int) for size in record["shape"])
    if (dtype is not None and not _NUMERIC.fullmatch(dtype)) or min(shape, default=0) < 0:
        raise ValueError(f"no data is {dtype!r} of shape {shape}")
    if (kind == fields.ONE_HOT and len(shape) != 1) or math.prod(shape) >= 2**31:
        raise ValueError(f"no {kind} have the shape {shape}")
    return Type(kind, shape, dtype, _typed(record["sparse"], bool))


def _number(value: Any) -> float:
    if not math.isfinite(_typed(value, int | float)):
        raise ValueError(f"{value} is not finite")
    return float(value)


def _threshold(value: Any) -> float | None:
    return None if value is None else _number(value)


def _column(record: Any) -> Column:
    name, classes = record
    if len(classes) not in (0, 2):
        raise ValueError("a task has two classes or none")
    return Column(_typed(name, str), tuple(map(plain, classes)))
