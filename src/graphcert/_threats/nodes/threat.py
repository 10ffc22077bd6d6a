"""The threat of attacked nodes, together with flipped edges and features."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from graphcert._bounds.atoms import Coin, Replacement, Toss
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._threats.budget import Budget, Sizes, normalised
from graphcert._threats.nodes.edits import Kind, NodeEdit, edited
from graphcert._threats.nodes.region import NodeRegion, label_numbers, regions_of
from graphcert._threats.pairs.flips import PairFlips
from graphcert._threats.pairs.layout import Layout
from graphcert._threats.threat import Room

# A region's axes, in order. As with pairs, the odd ones count as deletions.
KINDS: tuple[Kind, ...] = get_args(Kind)
_NOUNS = {
    "add": "added node",
    "delete": "removed node",
    "change": "changed node",
    "label": "swapped label",
}


class NodeAttacks(PairFlips):
    """Each region of nodes has an axis for each of `KINDS`, after all those of `flips`."""

    legend = (
        "A step flips one edge or feature; or it changes, adds or removes one node with all its "
        "edges; or it swaps one node's label."
    )
    noun = "steps"
    flip_axes: int

    def __init__(self, flips: PairFlips, nodes: Sequence[NodeRegion]) -> None:
        super().__init__(flips.regions)
        self._flips, self.features, self.nodes = flips, flips.features, nodes
        self.flip_axes = len(flips.coins)
        keys, default = dict(flips.keys), list(flips.default_keys)
        coins, unlimited = list(flips.coins), list(flips.unlimited)
        for index, region in enumerate(nodes):
            own = {key_of(region, kind): (len(coins) + i,) for i, kind in enumerate(KINDS)}
            keys |= own
            default += list(own)[: len(KINDS) - (region.labels is None)]
            coins += _coins(region.drop, self.least_drop(index))
            room = math.inf if all(earlier.nodes for earlier in nodes[:index]) else 0
            unlimited += [room, room, room, room if region.labels else 0]
        self.keys, self.default_keys = keys, default
        self.coins, self.unlimited = coins, tuple(unlimited)

    @property
    def promise(self) -> str:  # type: ignore[override]
        held = any(region.nodes and not region._reads_labels_alone for region in self.nodes)
        return (
            "any attack within a certified budget, while directedness, the kinds of data, all "
            "nodes' ids, and the other nodes' order and data stay fixed"
            + ", if no attacked node can set the attributes that choose its region"
            * held
        )

    def least_drop(self, index: int) -> float:
        """The lowest rate that a node of this region can get by choosing its label."""
        own = self.nodes[index]
        rates = [own.drop, *(r.drop for r in self.nodes[:index] if r._reads("label"))]
        if own._reads("label"):
            for later in self.nodes[index + 1 :]:
                rates.append(later.drop)
                if later.nodes is None:
                    break
            else:
                rates.append(0.0)
        return min(rates)

    def axis(self, axis: int) -> tuple[int, Kind]:
        """The region and the kind of one of the nodes' axes."""
        index, kind = divmod(axis - self.flip_axes, len(KINDS))
        return index, KINDS[kind]

    def layout(self, anchor: Graph) -> Layout:
        return self._flips.layout(anchor)

    def sizes_in(self, layout: Layout, graph: Graph) -> Sizes:
        return self._flips.sizes_in(layout, graph) + self.node_sizes(graph)

    def node_sizes(self, graph: Graph) -> Sizes:
        found, sizes = regions_of(self.nodes, graph.nodes), list(self.unlimited[self.flip_axes :])
        for index, region in enumerate(self.nodes):
            inside, first = found == index, len(KINDS) * index
            sizes[first + 1] = sizes[first + 2] = int(np.count_nonzero(inside))
            sizes[first + 3] = int(
                np.count_nonzero(label_numbers(region, graph.nodes)[inside] >= 0)
            )
        return tuple(sizes)

    def spending(self, graph: Graph, edits: Sequence[NodeEdit]) -> list[int]:
        """The number of these edits on each axis. Raises ValueError for one that is on none."""
        spent, before = [0] * len(self.unlimited), regions_of(self.nodes, graph.nodes)
        for edit in edits:
            if edit.kind in ("add", "change"):
                alone = edit._replace(node=min(edit.node, graph.num_nodes), neighbours=())
                after = regions_of(self.nodes, edited(graph, [alone]).nodes)[alone.node]
            index = after if edit.kind == "add" else before[edit.node]
            if index == len(self.nodes):
                raise ValueError("it attacks a node in no region")
            region = self.nodes[index]
            if edit.kind == "change" and after != index and not region._reads("label"):
                raise ValueError("it takes a node out of its region")
            swap = (
                {edit.label, plain(graph.nodes["label"][edit.node])}
                if edit.kind == "label"
                else set()
            )
            if not swap <= set(region.labels or ()):
                raise ValueError("it swaps a label that may not be swapped")
            spent[self.keys[key_of(region, edit.kind)][0]] += 1
        return spent

    def check_sizes(self, sizes: Sizes) -> None:
        self._flips.check_sizes(sizes[: self.flip_axes])
        add, delete, change, label = (sizes[self.flip_axes + i :: len(KINDS)] for i in range(4))
        if (
            len(sizes) != len(self.unlimited)
            or add != self.unlimited[self.flip_axes :: len(KINDS)]
            or delete != change
            or not all(few <= many < math.inf for few, many in zip(label, change, strict=True))
        ):
            raise ValueError("its sizes do not fit the regions of nodes")

    def check_budget(self, budget: Budget) -> None:
        for key, steps in normalised(budget).items():
            axes = self.reach(key)
            if steps and axes[0] >= self.flip_axes and not any(self.unlimited[a] for a in axes):
                index, kind = self.axis(axes[0])
                raise GraphCertError(
                    f"{key!r} needs the labels to swap among. Give them to the region, as in "
                    'labels=["C", "N", "O"].'
                    if kind == "label" and self.nodes[index].labels is None
                    else f"No node can be in {key!r}, so that budget would pass for nothing. A "
                    "node goes to the first region that holds it: change their order."
                )
        super().check_budget(budget)

    def changes_nodes(self, budget: Budget) -> bool:
        return any(axis >= self.pair_axes for axis in self.reached(budget))

    def edits(self, budget: Budget) -> set[str]:
        return {self.axis(axis)[1] for axis in self.reached(budget) if axis >= self.flip_axes}

    def words(self, key: str, *, plural: bool = True) -> str:
        if key in self.keys and (axis := self.keys[key][0]) >= self.flip_axes:
            index, kind = self.axis(axis)
            name = self.nodes[index].name
            return _NOUNS[kind] + "s" * plural + f" in {name}" * (name != "nodes")
        if "+" in key and self.edits({key: 1}):
            return f"step{'s' * plural} in {key}"
        words = self._flips.words(key, plural=plural)
        return "edge " * (key == "any" and not words.startswith("edge")) + words

    def sole_split(self, rooms: Sequence[Room]) -> list[str] | None:
        return None


def key_of(region: NodeRegion, kind: Kind) -> str:
    return region.name if kind == "change" else f"{region.name}.{kind}"


def _coins(drop: float, least: float) -> list[Toss | None]:
    """The attacker picks a new node's data, and so the least of the rates that it can get."""
    replaced = None if least == 1 else Replacement(drop, least)
    return [
        None if least == 1 else Coin(0.0, least),
        None if drop == 1 else Coin(drop, 0.0),
        replaced,
        replaced,
    ]
