"""Regions proposed from the data.

Pairs are sorted into blocks by one attribute of their two nodes. The blocks that say least about
the class, or the values, make the region `robust`. Edges of training graphs guide that choice, but
the rules that come out read node data alone, so they anchor nothing.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache, partial, reduce
from operator import or_
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphcert import pairs
from graphcert._errors import warn
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.labels import ordered
from graphcert._noise.noise import Noise
from graphcert._threats.pairs.region import Region
from graphcert._threats.pairs.rules import Rule
from graphcert._types import Array, Label
from graphcert.models._builtin import training_targets

ROBUST, OTHER = "robust", "other"

_MOST_PROPOSALS = 3
_MOST_VALUES = 32
_MOST_POSITIONS = 1_000
_MOST_TERMS = 4
# A value on fewer of the edges than this would lengthen a rule and add nothing to it.
_RARE = 0.01
# A region with no more of the dependence than this is as good as free to erase.
_NEGLIGIBLE = 0.02


class Blocks(NamedTuple):
    """Upper triangular matrices over an attribute's values. The last row and column stand for all
    values that are too rare to name."""

    attr: str
    values: list[Label]
    directed: bool
    edges: Array  # shares of all edges
    dependence: Array  # shares of what the edges say about the class


class Proposal(NamedTuple):
    rule: Rule
    edges: float
    dependence: float


def propose(graphs: Dataset, cover: float, *, of_values: bool = False) -> list[Noise]:
    """Splits of the pairs, the most promising first. `robust` holds `cover` of the edges."""
    answers = cache(partial(_values if of_values else _classes, graphs))
    found = [
        proposal
        for attr, values in _attributes(graphs)
        if (blocks := _blocks(graphs, attr, values, answers())).edges.any()
        for proposal in (*_peeled(blocks, cover), *_joined(blocks, cover))
    ]
    distinct: dict[float, Rule] = {}
    for each in sorted(found, key=lambda p: (max(_NEGLIGIBLE, p.dependence), -p.edges)):
        distinct.setdefault(round(each.edges, 2), each.rule)
    if not distinct:
        warn(
            f"No node attribute sets apart {cover:.0%} of the edges or more, so the region "
            f"{ROBUST!r} holds all pairs. Give the nodes labels, lower cover, or name regions."
        )
        return [Noise([Region(ROBUST)])]
    rules = list(distinct.values())[:_MOST_PROPOSALS]
    return [Noise([Region(ROBUST, rule), Region(OTHER)]) for rule in rules]


def _classes(graphs: Dataset) -> Array:
    targets = training_targets(graphs)[1]
    return np.asarray(np.eye(targets.max() + 1)[targets])


def _values(graphs: Dataset) -> Array:
    """A column for each target, in standard deviations. An unknown one counts as the mean."""
    rows = [graph.targets if graph.y is None else {"": graph.y} for graph in graphs]
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = np.zeros((len(rows), len(names)))
    for column, name in zip(columns.T, names, strict=True):
        known = [i for i, row in enumerate(rows) if row.get(name) is not None]
        values = np.array([rows[i][name] for i in known])
        if values.dtype.kind not in "iuf":  # Two classes.
            values = np.unique(values.astype(str), return_inverse=True)[1]
        if known:
            column[known] = (values - values.mean()) / (values.std() or 1)
    return columns


def _attributes(graphs: Dataset) -> Iterator[tuple[str, list[Label]]]:
    """Attributes that sort nodes into kinds, each with its commonest values."""
    for attr in graphs[0].nodes.keys():  # noqa: SIM118
        if not all(attr in graph.nodes and graph.nodes[attr].ndim == 1 for graph in graphs):
            continue
        if attr == "id":
            ids = graphs[0].nodes._codes(attr)[1]
            if len(ids) <= _MOST_POSITIONS and all(
                set(graph.nodes._codes(attr)[1]) == set(ids) for graph in graphs
            ):
                yield attr, ordered(ids)
            continue
        counts = Counter(value for graph in graphs for value in graph.nodes._codes(attr)[1])
        common = [v for v, n in counts.most_common(_MOST_VALUES) if n > 1 and v is not None]
        if len(counts) > 1:
            yield attr, ordered([value for value in common if value == value])


def _blocks(graphs: Dataset, attr: str, values: list[Label], answers: Array) -> Blocks:
    size, position = len(values) + 1, {value: i for i, value in enumerate(values)}
    nodes, block = np.zeros((len(graphs), size)), []
    for row, graph in enumerate(graphs):
        codes, distinct = graph.nodes._codes(attr)
        kind = np.array([position.get(value, size - 1) for value in distinct], np.int64)[codes]
        nodes[row] = np.bincount(kind, minlength=size)
        ends = np.sort(kind[graph.edges[graph.edges[:, 0] != graph.edges[:, 1]]], axis=1)
        block.append(ends[:, 0] * size + ends[:, 1])
    rows = np.repeat(np.arange(len(graphs)), [len(each) for each in block])
    counts = csr_array(
        (np.ones(len(rows)), (rows, np.concatenate(block))), shape=(len(graphs), size * size)
    )
    edges = counts.sum(axis=0)
    dependence = _dependence(counts, nodes, answers)
    shares = ((x / (x.sum() or 1)).reshape(size, size) for x in (edges, dependence))
    return Blocks(attr, values, graphs.directed, *shares)


def _dependence(counts: csr_array, nodes: Array, answers: Array) -> Array:
    """For each column of edge counts, its squared partial correlation with the class given the node
    counts, which an edge-blind model has anyway; less what chance would give."""
    from scipy.linalg import orth

    known = orth(np.column_stack([np.ones(len(nodes)), nodes]))
    classes = answers - known @ (known.T @ answers)
    spread = counts.multiply(counts).sum(axis=0) - ((counts.T @ known) ** 2).sum(axis=1)
    explained = ((counts.T @ classes) ** 2).sum(axis=1) / max(1e-9, (classes**2).sum())
    correlation = np.divide(explained, spread, out=np.zeros(len(spread)), where=spread > 1e-6)
    return np.asarray(np.maximum(0, correlation - 2 / len(nodes)))


def _peeled(blocks: Blocks, cover: float) -> Iterator[Proposal]:
    """`within` a set of values, which loses those that tell most per edge, one at a time. Gives the
    first set that tells next to nothing, and the last two that are large enough."""
    edges, dependence = (x + np.triu(x, 1).T for x in (blocks.edges, blocks.dependence))
    kept = (edges.sum(axis=1) >= _RARE) | (blocks.attr == "id")
    kept[-1] = False
    path = []
    while kept.any() and (share := float(kept @ blocks.edges @ kept)) >= cover:
        if share < 1 - _RARE:
            rule = pairs.within(**{blocks.attr: _spelt(blocks.values, kept)})
            path.append(Proposal(rule, share, float(kept @ blocks.dependence @ kept)))
        # The small addend takes a value with few edges first, where none tells anything.
        telling = (dependence @ kept + 1e-9) / (edges @ kept + 1e-12)
        kept[np.argmax(np.where(kept, telling, -1))] = False
    yield from [each for each in path if each.dependence <= _NEGLIGIBLE][:1]
    yield from path[-2:]


def _joined(blocks: Blocks, cover: float) -> Iterator[Proposal]:
    """A union of the few blocks that tell least per edge."""
    first, second = np.nonzero(blocks.edges[:-1, :-1] >= cover / (2 * _MOST_TERMS))
    edges, dependence = blocks.edges[first, second], blocks.dependence[first, second]
    order = np.lexsort((-edges, dependence / edges))
    chosen = order[: np.searchsorted(np.cumsum(edges[order]), cover) + 1]
    if not 0 < len(chosen) <= _MOST_TERMS or not cover <= edges[chosen].sum() < 1 - _RARE:
        return
    terms = []
    for i in sorted(chosen):
        a, b = ({blocks.attr: [blocks.values[end[i]]]} for end in (first, second))
        terms.append(pairs.between(a, b))
        if blocks.directed and a != b:
            terms.append(pairs.between(b, a))
    yield Proposal(reduce(or_, terms), float(edges[chosen].sum()), float(dependence[chosen].sum()))


def _spelt(values: list[Label], kept: Array) -> list[Label] | range:
    """The kept values; a long run of whole numbers as a range."""
    chosen = [value for value, keep in zip(values, kept, strict=False) if keep]
    if len(chosen) > 4 and type(start := chosen[0]) is int:
        run = range(start, start + len(chosen))
        return run if chosen == list(run) else chosen
    return chosen
