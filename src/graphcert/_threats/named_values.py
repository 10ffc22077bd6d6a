"""The node data that regions read. A value in another type or spelling would escape its rule."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence

from graphcert._errors import GraphCertError, on_graph
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import ordered
from graphcert._graphs.schema import fields
from graphcert._graphs.schema.fields import fields_of, watched
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.rules import Between, Listed, Listing, NodeTest, Same, is_among
from graphcert._threats.regions import RegionThreat
from graphcert._types import Label
from graphcert._wording import quoted, some

Spellings = Mapping[str, tuple[str, ...]]

_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_WHOLE = re.compile(r"([-+]?[0-9]{1,18})([.,]0*)?")


class NamedValues:
    """Of all the regions of a threat."""

    def __init__(self, threat: RegionThreat) -> None:
        self._regions = threat.regions
        self._keys: set[str] = set()
        self._named: dict[str, set[Label]] = {}
        self._ranges: dict[str, list[range]] = {}
        # A rule that is a Python function may read anything.
        self.has_functions = False
        for key, values in self._conditions(threat):
            self._keys.add(key)
            self._named.setdefault(key, set())
            if isinstance(values, range):
                self._ranges.setdefault(key, []).append(values)
            else:
                self._named[key].update(values)

    def _conditions(self, threat: RegionThreat) -> Iterator[tuple[str, Collection[Label]]]:
        tests: list[NodeTest | None] = [r.nodes for r in threat.features]
        for region in threat.nodes:
            tests.append(region.nodes)
            if region.labels:
                yield "label", region.labels
        for rule in (rule for region in threat.regions for rule in region.pairs.leaves()):
            if isinstance(rule, Between):
                tests += [rule.first, rule.second]
            elif isinstance(rule, Same):
                self._keys.add(rule.attr)
            elif isinstance(rule, Listed):
                yield "id", {node for pair in rule.id_pairs for node in pair}
            elif isinstance(rule, Listing) and "function" in rule.spelling():
                self.has_functions = True
        for test in filter(None, tests):
            yield from test.conditions
        if threat.features:
            self._keys.add(fields.FEATURES)

    def reads(self, field: str) -> bool:
        return (self.has_functions and field != fields.EDGE_FEATURES) or self.names(field)

    def names(self, field: str) -> bool:
        return field in self._keys or any(fields.answering_to(key, field) for key in self._keys)

    def fields_read(self, graph: Graph) -> set[str]:
        return {*filter(self.names, fields_of(graph)), *self._read_by_functions(graph)}

    def may_name_labels(self, graph: Graph) -> bool:
        return "label" in self._named or fields.LABELS in self._read_by_functions(graph)

    def _read_by_functions(self, graph: Graph) -> set[str]:
        read: set[str] = set()
        if self.has_functions:
            PairIndex(self._regions, graph._with_nodes(watched(graph.nodes, read)))
        return read

    def spellings_in(self, graphs: Sequence[Graph]) -> dict[str, tuple[str, ...]]:
        """A look-alike that stands beside the named value is another value, as CO is beside Co."""
        found: dict[str, tuple[str, ...]] = {}
        for key in self._named:
            values = self._values(graphs, key)
            present = {_plain(value) for value in values if self._is_named(key, value)}
            alike = (value for value in self._lookalikes(key, values) if _plain(value) in present)
            if known := tuple(sorted(map(repr, alike))):
                found[key] = known
        return found

    def check(self, graphs: Sequence[Graph], spellings: Spellings) -> None:
        for key in self._named:
            values, known = self._values(graphs, key), spellings.get(key, ())
            odd = [value for value in self._lookalikes(key, values) if repr(value) not in known]
            texts = {isinstance(value, str) for value in values}
            if len(texts) == 1 and texts.isdisjoint(self._texts(key)):
                odd += values
            if odd:
                index, named = values[odd[0]], self._named[key]
                alike = [each for each in named if _plain(each) == _plain(odd[0])] or named
                shown = some(map(repr, [*ordered(alike), *self._ranges.get(key, ())]))
                raise GraphCertError(
                    f"{on_graph(index, graphs[index].name)}: a node has {quoted(odd[0])} for "
                    f"{key!r}, and a region names {shown}, so it would miss that node. Spell both "
                    "alike; or, if they are different values, name each in a region."
                )

    def _texts(self, key: str) -> set[bool]:
        """Whether the named values are text. Where none is named, either will do."""
        texts = {isinstance(value, str) for value in self._named[key]}
        return texts | {False} if key in self._ranges else texts or {False, True}

    def _values(self, graphs: Sequence[Graph], key: str) -> dict[Label, int]:
        """Each that may be misspelt, with the position of a graph that has it."""
        found: dict[Label, int] = {}
        # Equal whole numbers match, whatever their types.
        numeric = self._texts(key) == {False} and not any(map(_is_fraction, self._named[key]))
        for index in reversed(range(len(graphs))):
            nodes = graphs[index].nodes
            if key in nodes and not (numeric and nodes[key].dtype.kind in "biuf"):
                found.update(dict.fromkeys(nodes._codes(key)[1], index))
        found.pop(None, None)
        return found

    def _is_named(self, key: str, value: Label) -> bool:
        ranges = self._ranges.get(key, ())
        return value in self._named[key] or any(is_among(value, each) for each in ranges)

    def _lookalikes(self, key: str, values: Collection[Label]) -> Iterator[Label]:
        plain, ranges = set(map(_plain, self._named[key])), self._ranges.get(key, ())
        for value in (value for value in values if not self._is_named(key, value)):
            spelt = _plain(value)
            counts = _WHOLE.fullmatch(spelt) and any(int(spelt) in each for each in ranges)
            if spelt in plain or counts:
                yield value


def _is_fraction(value: Label) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _plain(value: Label) -> str:
    """The same for " True", "yes", 1.0 and True; and for 0.1 in any precision."""
    if _is_fraction(value):
        return f"{value:.6g}"
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    if whole := _WHOLE.fullmatch(text):
        return str(int(whole[1]))
    return _FLAGS.get(text, text)
