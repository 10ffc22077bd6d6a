"""The scores of `Neighbours`, in whole numbers, so that no order of summing can round them."""

from typing import NamedTuple, Self

import numpy as np

from graphcert._graphs.nodes import Nodes
from graphcert._noise.samples import Samples, chunks
from graphcert._noise.tiles import LANES
from graphcert._types import Array
from graphcert.models._model import Batching
from graphcert.models._nodes.floor import EdgeBlindHead
from graphcert.models._nodes.head import NodeHead
from graphcert.models._nodes.known import KnownClasses

# The whole numbers that stand for 1 in a term, and in a divisor.
_UNIT, _ROOT_UNIT = 1 << 12, 1 << 8
# With settings up to this size and fewer than 2**26 neighbours, every sum is below 2**50.
LARGEST = 256
_LEAST_BELIEF = 1e-6
_OWN, _KNOWN = "rule.", "known."


class Rule(NamedTuple):
    """score(v) = trust * log P(v) + jump * [the floor's class] + sum of m(u) / (degree + 1)^a,
    where m(u) = (P(u) sharpened, less `centre`) @ links."""

    trust: float
    jump: float
    sharpness: float
    # Whether a is 1/2, and not 0.
    damped: bool
    centre: Array
    # A matrix for the edges or the arcs into a node, and one for the arcs out of it.
    links: Array

    def checked(self, classes: int) -> "Rule":
        """For one from a file."""
        if self.centre.shape != (classes,) or self.links.shape != (2, classes, classes):
            raise ValueError("its messages do not fit its classes")
        sizes = np.abs(np.append(self.centre.sum(), self.links))
        if not (all(0 <= each <= LARGEST for each in (*self[:3], *self.centre)) and max(sizes) < 2):
            raise ValueError("its weights are out of range")
        return self


def own_parts(beliefs: Array) -> tuple[Array, Array]:
    """What `trust` and `jump` multiply."""
    answers = np.eye(beliefs.shape[1])[beliefs.argmax(axis=1)]
    return np.log(beliefs.clip(_LEAST_BELIEF)), answers


def sharpened(beliefs: Array, sharpness: float, known: Array | None = None) -> Array:
    """A node of a known class is sure of it."""
    odds = (beliefs / beliefs.max(axis=1, keepdims=True)) ** sharpness
    if known is not None:
        odds[known >= 0] = np.eye(odds.shape[1])[known[known >= 0]]
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def ends_of(u: Array, v: Array, nodes: int, directed: bool) -> tuple[Array, Array, Array]:
    """Each end of these edges but the loops: its node, the row of the message that it gets, and
    its edge. The tail of an arc gets a row past the first `nodes`."""
    edges = np.flatnonzero(u != v)
    u, v = u[edges].astype(np.int64), v[edges].astype(np.int64)
    return np.append(v, u), np.append(u, v + nodes * directed), np.tile(edges, 2)


class Terms(NamedTuple):
    """A node's answer is the first greatest of own * divisor(degree) + the sum of its messages."""

    own: Array
    messages: Array
    damped: bool

    def divisor(self, degrees: Array) -> Array:
        # A root is rounded correctly, and so alike on every machine.
        return np.asarray(np.sqrt(degrees * self.damped + 1.0) * _ROOT_UNIT, np.int64)


class NeighboursHead(NodeHead):
    def __init__(self, floor: EdgeBlindHead, rule: Rule, known: KnownClasses | None) -> None:
        super().__init__(floor.encoding, [])
        self.floor, self.rule, self.known = floor, rule, known
        self.reads_ids = known is not None or floor.reads_ids

    @classmethod
    def from_state(cls, state: dict[str, Array], classes: int) -> NodeHead:
        """The floor's own head, if that is all that there is."""
        own, known = (
            {key.removeprefix(start): a for key, a in state.items() if key.startswith(start)}
            for start in (_OWN, _OWN + _KNOWN)
        )
        floor = EdgeBlindHead.from_state(state, classes)
        if not own:
            return floor
        trust, jump, sharpness, damped = map(float, own["settings"])
        arrays = (own[key].astype(float) for key in ("centre", "links"))
        rule = Rule(trust, jump, sharpness, bool(damped), *arrays).checked(classes)
        return cls(floor, rule, KnownClasses.stored(known, classes) if known else None)

    def state(self) -> dict[str, Array]:
        rule, known = self.rule, {} if self.known is None else self.known.state()
        own = {"settings": np.array(rule[:4], float), "centre": rule.centre, "links": rule.links}
        own |= {_KNOWN + key: values for key, values in known.items()}
        return self.floor.state() | {_OWN + key: values for key, values in own.items()}

    def fresh(self) -> Self:
        fresh = super().fresh()
        fresh.floor = self.floor.fresh()
        return fresh

    def batching(self) -> Batching:
        return "exact"

    def reach(self) -> int | None:
        return 1 if self.floor.reach() == 0 else None

    def reach_of_flips(self) -> int:
        return 1

    def terms(self, data: Nodes, directed: bool) -> Terms:
        """No edge affects them."""
        terms: Terms = self._first.get(data, lambda: self._terms(data, directed), bytes([directed]))
        return terms

    def _terms(self, data: Nodes, directed: bool) -> Terms:
        rule = self.rule
        beliefs = np.nan_to_num(self.floor.beliefs(data), nan=1.0)  # Huge features can overflow.
        logs, answers = own_parts(beliefs)
        sent = sharpened(beliefs, rule.sharpness, None if self.known is None else self.known(data))
        messages = _whole(sent - rule.centre) @ _whole(rule.links[: 1 + directed]) // _UNIT
        own = _whole(rule.trust * logs + rule.jump * answers)
        return Terms(own, messages.reshape(-1, own.shape[1]) * _ROOT_UNIT, rule.damped)

    def rows(self, samples: Samples, nodes: Array) -> Array:
        terms, found = self.terms(samples.nodes, samples.directed), []
        targets, places = np.unique(nodes, return_inverse=True)
        for tile in chunks(samples, LANES):
            sums, degrees = _received(tile, targets, terms.messages)
            divisors = terms.divisor(degrees)[:, :, None]
            # Whole numbers of this size stay apart when they are divided.
            found.append((terms.own[targets] * divisors + sums) / (divisors * _UNIT))
        return np.concatenate(found)[:, places]


def _whole(values: Array) -> Array:
    return np.asarray(np.rint(values * _UNIT), np.int64)


def _received(tile: Samples, targets: Array, messages: Array) -> tuple[Array, Array]:
    """For each sample and target: the sum of its messages, and their number."""
    tiles, shape = tile._tiles, (len(tile), len(targets))
    is_target = np.zeros(tile.num_nodes, bool)
    is_target[targets] = True
    near = np.flatnonzero(is_target[tiles.u] | is_target[tiles.v])
    nodes, rows, edges = ends_of(tiles.u[near], tiles.v[near], tile.num_nodes, tile.directed)
    nodes, rows, edges = (each[is_target[nodes]] for each in (nodes, rows, edges))
    words = tiles.lanes[near[edges]].astype("<u8").view(np.uint8).reshape(-1, 8)
    ends, lanes = np.nonzero(np.unpackbits(words, axis=1, count=len(tile), bitorder="little"))
    cells = lanes * len(targets) + np.searchsorted(targets, nodes)[ends]
    rows, size = rows[ends], len(tile) * len(targets)
    # Floats hold these whole numbers exactly.
    sums = [np.bincount(cells, column[rows], size) for column in messages.T]
    return np.array(sums).T.reshape(*shape, -1), np.bincount(cells, minlength=size).reshape(shape)
