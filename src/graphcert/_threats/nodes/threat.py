"""Attacked nodes: their regions, and the component of a threat that those make."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from graphcert._bounds.atoms import BernoulliPair, FlipLaw, Replacement
from graphcert._errors import GraphCertError, probability
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import ordered, plain
from graphcert._graphs.nodes import Nodes
from graphcert._graphs.union import DisjointUnion
from graphcert._threats.budget import Sizes
from graphcert._threats.nodes.edits import NodeEdit, edited
from graphcert._threats.pairs.region import Noisy, checked_name
from graphcert._threats.pairs.rules import NodeTest
from graphcert._threats.support import ADDED_NODE, CHANGED_NODE, REMOVED_NODE, SWAPPED_LABEL, Kind
from graphcert._threats.threat import Component, inflected
from graphcert._types import Array, Label


@dataclass(frozen=True, init=False, repr=False)
class NodeRegion(Noisy):
    """Nodes that an attacker may change, add or remove. Noise drops each of them, with its edges,
    with probability `drop`.

    It holds the nodes that match `nodes`, as in `{"trusted": False}`; by default all. A node
    belongs to the first region that holds it, and one in no region stays fixed. A budget's keys
    are the name, for nodes that get any data and any edges; `name.add` and `name.delete`; and
    `name.label`, for nodes whose label is one of `labels` and becomes another of them.
    """

    name: str
    nodes: NodeTest | None
    drop: float
    labels: tuple[Label, ...] | None

    def __init__(
        self,
        name: str,
        nodes: Mapping[str, Any] | None = None,
        *,
        drop: float = 0,
        labels: Any = None,
    ) -> None:
        self.__dict__.update(
            name=checked_name(name),
            nodes=nodes if isinstance(nodes, NodeTest | None) else NodeTest.of(nodes),
            drop=probability(drop, f"drop in region {name!r}"),
            labels=None if labels is None else _checked_labels(labels, name),
        )
        # A node is a bit that noise never adds.
        self.__dict__.update(add=0.0, delete=self.drop)

    def _with(self, *, delete: float = 0, **_: float) -> "NodeRegion":
        options: dict[str, Any] = {"nodes": self.nodes, "labels": self.labels}
        return NodeRegion(self.name, drop=delete, **options)

    def _chances(self) -> dict[str, float]:
        return {"drop": self.drop}

    def _reads(self, attr: str) -> bool:
        return self.nodes is not None and self.nodes.reads(attr)

    @property
    def _reads_labels_alone(self) -> bool:
        return self.nodes is not None and all(key == "label" for key, _ in self.nodes.conditions)

    def _where(self) -> dict[str, Any]:
        """As TOML writes it."""
        where = {} if self.nodes is None else {"nodes": self.nodes.spelling()}
        return where | ({} if self.labels is None else {"labels": list(self.labels)})

    def _place(self) -> str:
        return f"nodes({', '.join(f'{key}={value!r}' for key, value in self._where().items())})"

    def __repr__(self) -> str:
        where = "".join(f", {key}={value!r}" for key, value in self._where().items())
        return f"NodeRegion({self.name!r}, drop={self.drop:.6g}{where})"


def _checked_labels(labels: Any, name: str) -> tuple[Label, ...]:
    ((_, listed),) = NodeTest.of({"label": labels}).conditions
    # A range may be too long to have a length.
    if not 2 <= len(listed[:1_001] if isinstance(listed, range) else listed) <= 1_000:
        raise GraphCertError(
            f'Region {name!r} swaps among labels, so list 2 to 1,000, as in ["C", "N"]; got '
            f"{labels!r}."
        )
    return tuple(ordered(listed))


def regions_of(regions: Sequence[NodeRegion], nodes: Nodes) -> Array:
    """Each node's region. Number `len(regions)` holds those in none."""
    if regions and regions[0].nodes is None:
        return np.zeros(len(nodes), np.int64)
    found = np.full(len(nodes), len(regions))
    for index in reversed(range(len(regions)) if len(nodes) else ()):
        test = regions[index].nodes
        found[slice(None) if test is None else test.mask(nodes)] = index
    return found


def drop_rates(regions: Sequence[NodeRegion], nodes: Nodes) -> Array:
    return np.array([*(region.drop for region in regions), 0.0])[regions_of(regions, nodes)]


def label_numbers(region: NodeRegion, nodes: Nodes) -> Array:
    """The place of each node's label among the region's, or -1; whether or not it is in it."""
    if region.labels is None or not len(nodes):
        return np.full(len(nodes), -1)
    if nodes.labels is None:
        raise GraphCertError(
            f"Region {region.name!r} swaps node labels, and a graph has none. Give it node_labels, "
            "or leave labels= out."
        )
    codes, labels = nodes._codes("label")
    listed = region.labels
    return np.array([listed.index(each) if each in listed else -1 for each in labels])[codes]


# A region's axes, in order. As with pairs, the odd ones count as deletions.
_CHANGES = (ADDED_NODE, REMOVED_NODE, CHANGED_NODE, SWAPPED_LABEL)
KINDS = cast(tuple[Kind, ...], tuple(change.edit for change in _CHANGES))
_NOUNS = {
    "add": "added node",
    "delete": "removed node",
    "change": "changed node",
    "label": "swapped label",
}


class NodeAttacks(Component):
    """Each region has an axis for each of `KINDS`."""

    legend = (
        "A step flips one edge or feature; or it changes, adds or removes one node with all its "
        "edges; or it swaps one node's label."
    )
    noun = "steps"

    def __init__(self, regions: Sequence[NodeRegion], first: int) -> None:
        self.regions, self.first = regions, first
        keys = [key_of(region, kind) for region in regions for kind in KINDS]
        self.keys = {key: (axis,) for axis, key in enumerate(keys, first)}
        no_swaps = {key_of(region, "label") for region in regions if region.labels is None}
        self.default_keys = [key for key in keys if key not in no_swaps]
        self.changes, self.bernoulli, self.unlimited = _CHANGES * len(regions), [], ()
        for index, region in enumerate(regions):
            self.bernoulli = [*self.bernoulli, *_parameters(region.drop, self.least_drop(index))]
            size = math.inf if all(earlier.nodes for earlier in regions[:index]) else 0
            self.unlimited += (size, size, size, size if region.labels else 0)
        self.promise = (
            "any attack within a certified budget, while directedness, the kinds of data, all "
            "nodes' ids, and the other nodes' order and data stay fixed"
        )
        if any(region.nodes and not region._reads_labels_alone for region in regions):
            self.promise += ", if no attacked node can set the attributes that choose its region"

    def least_drop(self, index: int) -> float:
        """The lowest rate that a node of this region can get by choosing its label."""
        own = self.regions[index]
        rates = [own.drop, *(r.drop for r in self.regions[:index] if r._reads("label"))]
        if own._reads("label"):
            for later in self.regions[index + 1 :]:
                rates.append(later.drop)
                if later.nodes is None:
                    break
            else:
                rates.append(0.0)
        return min(rates)

    def axis(self, axis: int) -> tuple[int, Kind]:
        """The region and the kind of one of its axes."""
        index, kind = divmod(axis - self.first, len(KINDS))
        return index, KINDS[kind]

    def sizes(self, graph: Graph) -> Sizes:
        each = zip(self.unlimited, self._members(graph.nodes), strict=True)
        return tuple(most if own is None else int(np.count_nonzero(own)) for most, own in each)

    def sizes_of_parts(self, union: DisjointUnion) -> list[Sizes]:
        count, members = len(union.parts), self._members(union.graph.nodes)
        by_axis = [
            [most] * count if own is None else union.by_part(own).tolist()
            for most, own in zip(self.unlimited, members, strict=True)
        ]
        return list(zip(*by_axis, strict=True)) or [()] * count

    def _members(self, nodes: Nodes) -> Iterator[Array | None]:
        """For each axis, a mask of the nodes on it; None for those that are added."""
        found = regions_of(self.regions, nodes)
        for index, region in enumerate(self.regions):
            inside = found == index
            yield from (None, inside, inside, inside & (label_numbers(region, nodes) >= 0))

    def move_counts(self, sizes: Sizes) -> Sizes:
        """From the nodes on each of its axes. A label can be swapped for each of the others."""
        counts = list(sizes)
        for index, region in enumerate(self.regions):
            counts[len(KINDS) * index + 3] *= len(region.labels or ()) - 1
        return tuple(counts)

    def spending(self, graph: Graph, edits: Sequence[NodeEdit]) -> list[int]:
        """The number of these edits on each of its axes. Raises ValueError for one on none."""
        spent, before = [0] * len(self.unlimited), regions_of(self.regions, graph.nodes)
        for edit in edits:
            if edit.kind in ("add", "change"):
                alone = edit._replace(node=min(edit.node, graph.num_nodes), neighbours=())
                after = regions_of(self.regions, edited(graph, [alone]).nodes)[alone.node]
            index = after if edit.kind == "add" else before[edit.node]
            if index == len(self.regions):
                raise ValueError("it attacks a node in no region")
            region = self.regions[index]
            if edit.kind == "change" and after != index and not region._reads("label"):
                raise ValueError("it takes a node out of its region")
            swap = (
                {edit.label, plain(graph.nodes["label"][edit.node])}
                if edit.kind == "label"
                else set()
            )
            if not swap <= set(region.labels or ()):
                raise ValueError("it swaps a label that may not be swapped")
            spent[self.keys[key_of(region, edit.kind)][0] - self.first] += 1
        return spent

    def check_sizes(self, sizes: Sizes) -> None:
        add, delete, change, label = (sizes[i :: len(KINDS)] for i in range(len(KINDS)))
        if (
            add != self.unlimited[:: len(KINDS)]
            or delete != change
            or not all(few <= many < math.inf for few, many in zip(label, change, strict=True))
        ):
            raise ValueError("its sizes do not fit the regions of nodes")

    def why_empty(self, key: str, axis: int) -> str:
        index, kind = self.axis(axis)
        if kind == "label" and self.regions[index].labels is None:
            return (
                f"{key!r} needs the labels to swap among. Give them to the region, as in "
                'labels=["C", "N", "O"].'
            )
        return (
            f"No node can be in {key!r}, so that budget would pass for nothing. A node goes to the "
            "first region that holds it: change their order."
        )

    def words(self, key: str, plural: bool) -> str:
        index, kind = self.axis(self.keys[key][0])
        noun, name = inflected(_NOUNS[kind], plural), self.regions[index].name
        return noun if name == "nodes" else f"{noun} in {name}"


def key_of(region: NodeRegion, kind: Kind) -> str:
    return region.name if kind == "change" else f"{region.name}.{kind}"


def _parameters(drop: float, least: float) -> tuple[FlipLaw | None, ...]:
    """The attacker picks a new node's data, and so the least of the rates that it can get."""
    replaced = None if least == 1 else Replacement(drop, least)
    return (
        None if least == 1 else BernoulliPair(0.0, least),
        None if drop == 1 else BernoulliPair(drop, 0.0),
        replaced,
        replaced,
    )
