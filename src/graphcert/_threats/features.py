"""Flips of binary node features: their regions, where those lie, and data that would leak them.

A cell is one feature of one node. Node data that repeats cells which an attacker may flip is
refused, since no noise would hide it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from graphcert._errors import GraphCertError, warn, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.derived.marks import Derived, union
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import factorize
from graphcert._graphs.nodes import Features, Nodes, as_csr, frozen, is_sparse
from graphcert._text import abridged
from graphcert._threats.budget import Sizes
from graphcert._threats.pairs.region import (
    Noisy,
    axis_of,
    bernoulli_of,
    checked_chances,
    checked_name,
    describe,
    keys_of,
)
from graphcert._threats.pairs.rules import NodeTest
from graphcert._threats.support import FEATURE_FLIP
from graphcert._threats.threat import Component, inflected
from graphcert._types import Array, Label
from graphcert._wording import counted

DEFAULT_NAME = "features"


@dataclass(frozen=True, init=False, repr=False)
class FeatureRegion(Noisy):
    """Binary node features that an attacker may switch on or off, with their noise.

    A feature belongs to the first region that holds it. One in no region stays fixed, and need not
    be binary. In a task on nodes, the target's own features can be flipped too.

    In a budget, the key `NAME` counts all flips in the region, `NAME.add` those from 0 to 1, and
    `NAME.delete` those from 1 to 0. The keys `any`, `add` and `delete` reach node pairs alone. One
    budget may mix features with edges and with attacks on nodes.

    ```python
    from graphcert import FeatureRegion, Noise, Region

    noise = Noise([Region("edges", add=0.01, delete=0.6), FeatureRegion(add=0.01, delete=0.6)])

    assert noise.required_probability({"edges.delete": 1, "features.delete": 1}) < 1
    ```

    On the command line, write `--noise delete=0.6,features.add=0.01,features.delete=0.6`. With
    `--method verification`, or `--method partition --by nodes`, `--budget features=1` is enough.

    ## Under each proof

    **Smoothing** suits many flips, and any model.

    **Verification** suits one flip, or a few on a small graph. It ignores the probabilities.

    - For a built-in that reads no features, any number of flips is proven without a search.
    - For `SGC`, `GCN` and traced modules of nodes, one flip is decided on the target's receptive
      field. One bound covers all the flips of a node there, and they are tried only where it fails.
      A module that aggregates rows of over 512 features before its first linear layer, as
      `SAGEConv` does, gets no bound, and reaches `limit` in a large field.
    - Any other model, and those models for two steps or more, are asked about every variant. If no
      edge can be added, features beyond a known receptive field are skipped. For a node, a variant
      counts once more towards `limit` for about every 1,000 nodes, edges and nonzero features of
      the graph. So on a large graph, a budget of two flips is either broken by one or left open.

    **A partition by nodes** suits a few flips, and charges one vote for each. An erased region is 0
    in every part, so any number of flips there is certified. In a task on nodes every part holds
    the target, so each of the target's flippable features goes to one part, by a hash of the id and
    the column, and is 0 in the others. That costs accuracy, so prefer verification for one flip.
    A partition by pairs is refused, since every part holds every node.

    ## What a model gets

    Under smoothing the samples of a block differ in their features, so a function that reads
    `samples.nodes.features` is called with one sample at a time. `samples.pyg()` and
    `samples.networkx()` have each sample's own features. PyG modules and the built-in networks get
    whole batches, and train under this noise. Sparse features stay sparse.

    A one-hot `x` of PyG data gives no node labels, since they would show the clean features. With
    anchors, the flippable features come from the changed graph.

    ## What is refused

    These are refused when the region meets the graphs:

    - A flippable feature that is not 0 or 1. Name the binary `columns`; or take
      `graph.replace(node_features=graph.node_features > 0)`, and normalise inside the model.
    - A pair rule that reads the features, since the attacker could move its region. Store what the
      rule needs as a node attribute that no attacker can change.
    - Node labels or an attribute that repeat flippable features. Leave that data out, or keep those
      columns out of the region.
    - Node data that derives from the edges, since an edge flip would change features too. Leave it
      out; or declare it with `anchored=True`, and name only the other `columns`.

    ## What you must keep true

    Only exact copies of features are found. Any other node data that you computed from flippable
    features shows the model the clean ones. Compute such data on each sample.

    Args:
        name: Its key in budgets. It is `features`, or a name that `Region` would take.
        flip: Sets both `add` and `delete`.
        add: The probability that a 0 becomes 1 in a sample. By default 0.
        delete: The probability that a 1 becomes 0. By default 0. For words, Bojchevski, Gasteiger
            and Günnemann (ICML 2020) use `add=0.01, delete=0.6`.
        columns: The positions of the features, counted from 0, or a range. By default all.
        nodes: Conditions on node data, as in `{"trusted": False}`. By default all nodes.

    Raises:
        GraphCertError: The name is not allowed; a probability is not from 0 to 1; `flip` comes with
            `add` or `delete`; `columns` is empty or a mask; or `nodes` is no dict of conditions.
    """

    name: str
    columns: range | tuple[int, ...] | None
    nodes: NodeTest | None
    add: float
    delete: float

    def __init__(
        self,
        name: str = DEFAULT_NAME,
        *,
        flip: float | None = None,
        add: float | None = None,
        delete: float | None = None,
        columns: Any = None,
        nodes: Mapping[str, Any] | None = None,
    ) -> None:
        self.__dict__.update(
            name=name if name == DEFAULT_NAME else checked_name(name),
            columns=None if columns is None else _checked_columns(columns, name),
            nodes=nodes if isinstance(nodes, NodeTest | None) else NodeTest.of(nodes),
            **checked_chances(name, flip, add, delete),
        )

    def _with(self, **chances: float) -> "FeatureRegion":
        options: dict[str, Any] = {"columns": self.columns, "nodes": self.nodes, **chances}
        return FeatureRegion(self.name, **options)

    def _where(self) -> dict[str, Any]:
        """As TOML writes it."""
        where: dict[str, Any] = {}
        if isinstance(self.columns, range):
            where["columns"] = {"start": self.columns.start, "stop": self.columns.stop}
        elif self.columns is not None:
            where["columns"] = list(self.columns)
        return where | ({} if self.nodes is None else {"nodes": self.nodes.spelling()})

    def _place(self) -> str:
        where = ", ".join(f"{key}={value!r}" for key, value in self._where().items())
        return f"features({where})"

    def __repr__(self) -> str:
        where = "".join(f", {key}={value!r}" for key, value in self._where().items())
        return f"FeatureRegion({self.name!r}, {describe(self, ', ')}{where})"


def _checked_columns(columns: Any, name: str) -> range | tuple[int, ...]:
    what = f"A column of region {name!r}"
    if isinstance(columns, Mapping) and set(columns) == {"start", "stop"}:
        columns = range(*(whole_number(columns[end], what) for end in ("start", "stop")))
    if not (isinstance(columns, range) and columns.step == 1 and columns.start >= 0):
        columns = columns.tolist() if hasattr(columns, "tolist") else columns
        listed = columns if isinstance(columns, list | tuple | range | set) else [columns]
        if any(isinstance(column, bool) for column in listed):
            raise GraphCertError(f"Region {name!r} takes columns by position, not as a mask.")
        columns = tuple(sorted({whole_number(column, what) for column in listed}))
    if not columns:
        raise GraphCertError(f"Region {name!r} has no column. Name some, or leave columns out.")
    return columns  # type: ignore[no-any-return]


class FeatureFlip(NamedTuple):
    """One feature of the node at a position is switched on, or else off."""

    node: int
    column: int
    on: bool

    def in_words(self, ids: Mapping[int, Label] = {}, most: int | None = 30) -> str:
        node = abridged(ids.get(self.node, self.node), most)
        return f"switch {'on' if self.on else 'off'} feature {self.column} of node {node}"


def cells_of(flips: Sequence[FeatureFlip]) -> Array:
    return np.array([flip[:2] for flip in flips], np.int64).reshape(-1, 2)


def switched(graph: Graph, cells: Array) -> Graph:
    """The graph with these distinct binary features, each a node and a column, flipped."""
    if not len(cells):
        return graph
    features = graph.node_features
    if features is None or ((cells < 0) | (cells >= features.shape)).any():
        raise GraphCertError(
            f"The flips {cells.tolist()} are not all among the features of {graph}."
        )
    changed = with_values(features, cells, ~are_ones(features, cells))
    return graph._with_nodes(graph.nodes._with_features(changed))


def are_ones(features: Features, cells: Array) -> Array:
    return np.asarray(features[cells[:, 0], cells[:, 1]] != 0) if len(cells) else np.ones(0, bool)


def with_values(features: Features, cells: Array, values: Array) -> Features:
    """The cells are distinct."""
    if not is_sparse(features):
        changed = features.copy()
        changed[cells[:, 0], cells[:, 1]] = values
        return frozen(changed)
    from scipy.sparse import coo_array

    old, width = features.tocoo(), features.shape[1]
    kept = ~np.isin(old.row.astype(np.int64) * width + old.col, cells[:, 0] * width + cells[:, 1])
    data = np.append(old.data[kept], np.asarray(values, old.dtype))
    places = np.append(old.row[kept], cells[:, 0]), np.append(old.col[kept], cells[:, 1])
    return as_csr(coo_array((data, places), features.shape))


class Cells:
    """A cell is one feature of one node. Region number `len(regions)` holds those in none.

    Nodes are sorted into groups that no region tells apart: `owner[group[node], column]`.
    """

    def __init__(self, regions: Sequence[FeatureRegion], nodes: Nodes) -> None:
        if nodes.features is None or not nodes.features.shape[1]:
            raise GraphCertError(
                f"Region {regions[0].name!r} flips node features, and a graph has none. Give it "
                "binary node_features, or leave that region out."
            )
        self.regions, self._features = regions, nodes.features
        count, self.width = nodes.features.shape
        self.shift = max(count, self.width).bit_length()
        masks = [np.ones(count, bool) if r.nodes is None else r.nodes.mask(nodes) for r in regions]
        self.group = np.zeros(count, np.int64)
        for mask in masks:
            self.group = np.unique(2 * self.group + mask, return_inverse=True)[1]
        examples = np.unique(self.group, return_index=True)[1]
        self.owner = np.full((len(examples), self.width), len(regions))
        for index in reversed(range(len(regions))):
            self.owner[np.ix_(masks[index][examples], np.array(self._columns(regions[index])))] = (
                index
            )

        entries = as_csr(nodes.features).tocoo()
        self._flippable = self.region_of(entries.row, entries.col) < len(regions)
        # The node and the column of each 1 that can be flipped, in order.
        self.ones = np.column_stack([entries.row, entries.col]).astype(np.int64)[self._flippable]
        if len(odd := np.flatnonzero(entries.data[self._flippable] != 1)):
            (node, column), value = self.ones[odd[0]], entries.data[self._flippable][odd[0]]
            name = regions[int(self.region_of(node, column))].name
            raise GraphCertError(
                f"Region {name!r} flips features between 0 "
                f"and 1, but node {node} has {value:.6g} in column {column}. Make them binary, as "
                "with graph.replace(node_features=(graph.node_features > 0) * 1.0), and normalise "
                "inside the model; or name the binary ones in columns=."
            )

    def _columns(self, region: FeatureRegion) -> Sequence[int]:
        columns = range(self.width) if region.columns is None else region.columns
        if columns and columns[-1] >= self.width:
            raise GraphCertError(
                f"Region {region.name!r} names column {columns[-1]}, but the nodes have "
                f"{counted(self.width, 'feature')}. Columns count from 0."
            )
        return columns

    def keys(self, cells: Array) -> Array:
        """One sortable integer for each cell."""
        return np.asarray(cells[:, 0] << self.shift | cells[:, 1])

    def ends(self, keys: Array) -> tuple[Array, Array]:
        return keys >> self.shift, keys & ((1 << self.shift) - 1)

    def zeros(self, region: int, least: int, random: np.random.Generator) -> Array:
        """The keys of a region's zeros: all of them, or at least so many, drawn at random."""
        columns = [np.flatnonzero(owners == region) for owners in self.owner]
        widths = np.array([len(each) for each in columns])
        ends, ones = widths[self.group].cumsum(), self.keys(self.ones)
        wanted = 4 * (least + len(ones))
        places = (
            np.arange(ends[-1]) if ends[-1] <= wanted else random.integers(ends[-1], size=wanted)
        )
        nodes = np.searchsorted(ends, places, side="right")
        picked = np.concatenate(columns)[widths.cumsum()[self.group[nodes]] + places - ends[nodes]]
        return np.setdiff1d(self.keys(np.column_stack([nodes, picked])), ones)

    def region_of(self, nodes: Array, columns: Array) -> Array:
        return np.asarray(self.owner[self.group[nodes], columns])

    def sizes(self, among: Array | None = None) -> Sizes:
        """The zeros and the ones of each region, in the order of the axes; at some nodes or all."""
        groups, count = self.group if among is None else self.group[among], len(self.regions)
        members = np.bincount(groups, minlength=len(self.owner))
        cells = np.array([members @ (self.owner == index).sum(axis=1) for index in range(count)])
        own = self.ones if among is None else self.ones[np.isin(self.ones[:, 0], among)]
        ones = np.bincount(self.region_of(*own.T), minlength=count)
        return tuple(np.column_stack([cells - ones, ones]).ravel().tolist())

    def ones_of(self, node: int) -> Array:
        """The columns in which it has a 1 that can be flipped."""
        first, end = np.searchsorted(self._nodes_of_ones, [node, node + 1])
        return self.ones[first:end, 1]

    @cached_property
    def _nodes_of_ones(self) -> Array:
        return np.ascontiguousarray(self.ones[:, 0])

    def axes_at(self, node: int) -> Array:
        """For each of a node's columns, the axis of its flip. Those in no region come last."""
        axes = axis_of(self.owner[self.group[node]], False)
        axes[self.ones_of(node)] += 1
        return np.asarray(axes)

    def on_axes(self, axes: Sequence[int], among: Array | None = None) -> Array:
        """The cells whose flips count on these of its axes; at some nodes or all."""
        nodes = np.arange(len(self.group)) if among is None else np.sort(among)
        ones = self.ones[np.isin(self.ones[:, 0], nodes)]
        found = [ones[np.isin(axis_of(self.region_of(*ones.T), True), axes)]]
        adds = np.isin(axis_of(self.owner, False), axes)
        for group in np.flatnonzero(adds.any(axis=1)):
            own = nodes[self.group[nodes] == group][:, None] << self.shift
            keys = (own | np.flatnonzero(adds[group])).ravel()
            found.append(np.column_stack(self.ends(keys[~np.isin(keys, self.keys(ones))])))
        return np.concatenate(found)

    def spending(self, cells: Array) -> list[int]:
        """The number of these flips on each axis."""
        axes = axis_of(self.region_of(*cells.T), are_ones(self._features, cells))
        return list(np.bincount(axes, minlength=2 * len(self.regions)).tolist())

    def blank(self) -> Features:
        """The features with 0 in every cell that can be flipped."""
        if is_sparse(self._features):
            rows = self._features.copy()
            rows.data[self._flippable] = 0
            return as_csr(rows)
        fixed = self.owner[self.group] == len(self.regions)
        return frozen(np.where(fixed, self._features, self._features.dtype.type(0)))


def without_erased(regions: Sequence[FeatureRegion], nodes: Nodes) -> Nodes:
    """With 0 in every cell of an erased region."""
    erased = np.array([region.erased for region in regions])
    if not erased.any():
        return nodes
    cells = Cells(regions, nodes)
    gone = cells.ones[erased[cells.region_of(*cells.ones.T)]]
    return nodes._with_features(with_values(nodes.features, gone, np.zeros(len(gone))))


def with_flippable_features(
    regions: Sequence[FeatureRegion], anchor: Graph, features: Features, places: Array
) -> Graph:
    """The anchor, with these values where an attacker may flip. Row i is its node `places[i]`."""
    cells = Cells(regions, anchor.nodes)
    if features.shape[1] != cells.width:
        raise GraphCertError(
            f"It has {features.shape[1]} node features, and its anchor {cells.width}. Read both "
            "in the same way."
        )
    given = as_csr(features).tocoo()
    theirs = np.column_stack([places[given.row], given.col])
    flippable = cells.region_of(*theirs.T) < len(regions)
    # A node that the graph has lost keeps the anchor's features.
    lost = cells.ones[~np.isin(cells.ones[:, 0], places)]
    values = np.append(given.data[flippable], np.ones(len(lost)))
    if (values != 1).any():
        raise GraphCertError("Features that can be flipped must be 0 or 1. Make them binary.")
    merged = with_values(cells.blank(), np.concatenate([theirs[flippable], lost]), values)
    return anchor._with_nodes(anchor.nodes._with_features(merged))


_VERBS = {"": "flipped", "add": "added", "delete": "deleted"}


class FeatureFlips(Component):
    """Each region has two axes, as one of pairs does."""

    promise = (
        "any flips of edges and features within a certified budget. All else must stay the same: "
        "the nodes, their order and other data, self loops, and whether edges are directed"
    )
    legend = "A flip adds or deletes one edge, or switches one feature of one node on or off."

    def __init__(self, regions: Sequence[FeatureRegion], first: int) -> None:
        self.regions, self.first = regions, first
        self.keys, self.default_keys = keys_of(regions, first)
        self.bernoulli = [each for region in regions for each in bernoulli_of(region)]
        self.changes = [FEATURE_FLIP] * len(self.bernoulli)
        self.unlimited = (math.inf,) * len(self.bernoulli)

    def sizes(self, graph: Graph) -> Sizes:
        return Cells(self.regions, without_coded_labels(graph).nodes).sizes()

    def check_sizes(self, sizes: Sizes) -> None:
        if math.inf in sizes:
            raise ValueError("its sizes do not fit the regions of features")

    def words(self, key: str, plural: bool) -> str:
        name, _, direction = key.partition(".")
        noun = inflected(f"{_VERBS[direction]} feature", plural)
        return noun if name == DEFAULT_NAME else f"{noun} in {name}"


# All graphs decide together, since the data of a small one may match by chance.
_MOST_GRAPHS = 256


def without_coded_labels(graph: Graph) -> Graph:
    """One flip could make or unmake a one-hot `x`, and so all labels that are read from one."""
    if not graph._origin.coded:
        return graph
    nodes = graph.nodes._copied()
    nodes.labels = None
    return graph._with_nodes(nodes)._from(graph._origin._replace(coded=False))


def as_flippable(regions: Sequence[FeatureRegion], graphs: Dataset) -> Dataset:
    """Without the labels that would show these features."""
    is_coded = regions and any(graph._origin.coded for graph in graphs._whole)
    return graphs._like(map(without_coded_labels, graphs._whole)) if is_coded else graphs


def safe_to_flip(regions: Sequence[FeatureRegion], graphs: Dataset) -> Dataset:
    """The graphs as a classifier with these regions must see them."""
    if not regions:
        return graphs
    whole = graphs._whole
    derived = union(graph._origin.derived for graph in whole)
    declared = Derived.DECLARED in derived and any(region.columns is None for region in regions)
    if declared or Derived.NODE_DATA in derived:
        raise GraphCertError(
            "Node data was computed from the edges, and features can be flipped. One edge flip "
            "would change those features too, which no budget counts. Leave that data out; or "
            "declare it with anchored=True, and name only the other columns in the FeatureRegion."
        )
    if any(graph._origin.coded for graph in whole):
        warn(
            "A one-hot x also gives node labels, which would show the features that can be "
            "flipped. Models and rules get no labels here."
        )
    return as_flippable(regions, graphs)


def refuse_repeated_features(regions: Sequence[FeatureRegion], graphs: Sequence[Graph]) -> None:
    """Finding nothing proves nothing."""
    if not regions:
        return
    graphs = [graph for graph in graphs if graph.num_nodes]
    graphs = graphs[:: len(graphs) // _MOST_GRAPHS + 1]
    cells = [Cells(regions, graph.nodes) for graph in graphs]
    graphs = [g for g, own in zip(graphs, cells, strict=True) if own.width == cells[0].width]
    if not graphs:
        return
    flippable = np.any(
        [(c.owner < len(regions)).any(axis=0) for c in cells if c.width == cells[0].width], axis=0
    )
    for name in dict.fromkeys(key for graph in graphs for key in graph.nodes.keys()[1:]):
        if repeats(name, [graph for graph in graphs if name in graph.nodes], flippable):
            _refuse_copy(name)


def repeats(name: str, graphs: Sequence[Graph], among: Array) -> bool:
    """Whether that data is a code or a copy of features, of which one is `among` these columns."""
    from scipy.sparse import csr_array, vstack

    on = (vstack([as_csr(graph.node_features) for graph in graphs]) != 0).astype(np.int64)
    sizes, data = np.asarray(on.sum(axis=0)).ravel(), [graph.nodes[name] for graph in graphs]
    is_table = {each.shape[1:] for each in data} == {data[0].shape[1:]} and data[0].ndim == 2
    if is_table := is_table and all(each.dtype.kind in "biuf" for each in data):
        own = csr_array(np.concatenate(data) != 0).T.astype(np.int64)
    else:
        codes = _codes(data)
        own = csr_array((np.ones(len(codes), np.int64), (codes, np.arange(len(codes)))))
    shared, counts = (own @ on).tocoo(), np.asarray(own.sum(axis=1)).ravel()
    # The columns that are 1 on just the nodes with one value, or where the table's are set.
    same = (shared.data == sizes[shared.col]) & (shared.data == counts[shared.row])
    coded, values = len(np.unique(shared.row[same])), int(np.count_nonzero(counts))
    if is_table:
        same &= shared.data < on.shape[0]
    is_code = coded == values or ((values, coded) == (2, 1) and not is_table)
    return bool(is_code and among[shared.col[same]].any() and (values > 1 or name == "label"))


def _codes(columns: Sequence[Array]) -> Array:
    alike = len({(each.dtype.kind, each.shape[1:]) for each in columns}) == 1
    rows = (row for each in columns for row in each)
    return factorize(np.concatenate(columns) if alike else np.fromiter(rows, object))[0]


def _refuse_copy(name: str) -> None:
    what, remedy = f"node attribute {name!r} repeats", "Leave it out of node_attrs"
    if name == "label":
        what, remedy = "node labels repeat", "Drop them with graph.replace(node_labels=None)"
    raise GraphCertError(
        f"The {what} features that an attacker may flip, as with a one-hot code. A rule or a model "
        f"would see the clean features there, and the certificate would be false. {remedy}, or "
        "keep those columns out of the FeatureRegion with columns=."
    )
