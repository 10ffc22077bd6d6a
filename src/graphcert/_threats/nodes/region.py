"""A named set of nodes, with its noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError, probability
from graphcert._graphs.labels import ordered
from graphcert._graphs.nodes import Nodes
from graphcert._threats.pairs.region import Noisy, checked_name
from graphcert._threats.pairs.rules import NodeTest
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
