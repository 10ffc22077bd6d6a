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
    """Nodes that an attacker may add, remove, change or relabel, with their noise.

    A node belongs to the first region that holds it, and one in no region stays fixed. The region
    gives a budget four keys:

    | key | each step | proofs |
    |---|---|---|
    | `NAME.label` | Swaps a node's label for another of `labels` | All three |
    | `NAME.delete` | Removes a node with its edges | All three |
    | `NAME.add` | Adds a node with any data and any edges | Smoothing, partition |
    | `NAME` | Gives a node any data and any edges | Smoothing, partition |

    The keys `any`, `add` and `delete` reach node pairs alone. One budget may mix nodes with edges
    and features. A swap changes the stored graph and makes no new SMILES, so bonds and hydrogens
    stay as they were. A one-hot `x` of PyG data follows the label. For swaps that give real
    molecules, use `MoleculeEdits`.

    ```python
    from graphcert import NodeRegion, Noise

    noise = Noise([NodeRegion("accounts", drop=0.85)])

    assert noise.required_probability({"accounts.add": 2}) < 1
    ```

    ## Under each proof

    **Smoothing** drops each node of the region, with its edges, with probability `drop`. One
    changed node needs a `drop` above 0.5. With `drop=1` any attack in the region is certified. In a
    task on nodes the target is dropped like any other node, and only the samples that keep it vote,
    so draw `1 / (1 - drop)` times as many.

    **A partition** must be by nodes. It sends each node to the part that its id hashes to, so an
    attacked node costs one vote.

    **Verification** tries every swap and removal in a graph, and ignores `drop`.

    In a task on nodes, a certificate covers no attack on the target itself.

    ## What a model gets

    A sample or a part holds the nodes that were kept, in their order. It shows no ids, and neither
    the number nor the positions of the other nodes. `Verified` shows no ids either.

    So the samples of a block differ in size. A function, a module that is not traced, `Additive`,
    and a `WL` that was trained for a budget get one sample at a time. The other built-ins and
    traced modules get whole batches.

    A sample without nodes is a vote too. A built-in answers it. For any other model it counts for
    the first class, so give the classifier its `classes`. Parts without nodes vote for those
    classes in turn.

    Under smoothing and partitions, a one-hot `x` gives no node labels, since one attacked node
    could spoil the code for all.

    ## What is refused

    These are refused when the region meets the graphs or the other regions:

    - Ids that are mere positions, where a partition or a rule reads them. They shift when a node
      comes or goes. Give `node_ids`.
    - `pairs.where` and anchored rules, together with dropping or a partition. One node could move
      the pairs of others. Use rules on node attributes.
    - An [anchored][derived-data] graph, except for verified swaps. An anchor fixes the nodes.
      Leave out what derives from the edges.
    - A column that mixes numbers, text or gaps, in `predict` too. One word among numbers makes a
      reader take them all for text. Give all nodes one kind of value.
    - In `predict` with a model of your own, a fraction or NaN among whole numbers. It makes floats
      of them all. Give whole numbers; and if the classifier has no schema yet, certify first.
    - An attribute called `id`. A removal can change which data has that name. Rename it.
    - Verified removals that can leave a one-hot `x`. The other nodes would gain labels. Give the
      graph labels of its own.
    - Swaps, where features or an attribute repeat the labels. The model would still see the old
      label. Leave that data out.

    ## What you must keep true

    - **Ids are stable.** Each node keeps its id under any attack, also a node that is changed.
      Giving `node_ids`, or a node table, is your word for that.
    - **The attacker cannot pick a region** by setting an attribute or an id that `nodes` reads. The
      certificate states this. The attacker can pick a label, so the nodes of a region that goes by
      labels count at the lowest `drop` that a label can reach. That is 0, unless a later region
      takes all other nodes.
    - **The kinds of data stay fixed.** A new node has the same attributes and as many features as
      the others, each of the same type.
    - **No node's data derives from other nodes**, as a count of neighbours does, or a feature that
      was scaled by the graph's largest value.

    Args:
        name: Its key in budgets, as for `Region`.
        nodes: Conditions on node data, as in `{"trusted": False}`. By default all nodes.
        drop: The probability that a sample lacks a node of the region.
        labels: From 2 to 1,000 labels that the attacker may swap for one another. Without them a
            budget cannot have the key `NAME.label`.

    Attributes:
        add: Always 0, since noise adds no node.
        delete: The same as `drop`.

    Raises:
        GraphCertError: The name is not allowed, `drop` is not from 0 to 1, `nodes` is no dict of
            conditions, or there are too few or too many `labels`.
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
            "any attack within a certified budget. All else must stay the same: every node's id, "
            "the order and data of the nodes that are not attacked, the kinds of data, and whether "
            "edges are directed"
        )
        if any(region.nodes and not region._reads_labels_alone for region in regions):
            self.promise += ". No attacked node may set the attributes that choose its region"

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
