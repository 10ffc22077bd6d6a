"""Held-out nodes with their neighbours, on which rules of `Neighbours` are tried. These figures
only choose among models, and certify nothing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphcert._graphs.node_set import NodeSet
from graphcert._threats.budget import Budget, NodeLimits
from graphcert._threats.pairs.extent import Extent
from graphcert._threats.threat import Scale, Threat
from graphcert._types import Array
from graphcert.models._nodes.neighbours_head import ends_of, own_parts, sharpened

# The hidden neighbours of few nodes are drawn several times, to give about so many rows.
_ROWS, _MOST_COPIES = 1_500, 6
# A kind of node lends its own neighbours half of the time, if it has so many.
_HALF_TRUSTED = 10
# The correlation of two messages to one node, where too few are shown to tell.
_USUALLY_ALIKE = 0.3
# Over the root of the number of shown messages: the share of hidden ones that are taken for noise.
_DOUBT = 3.0
# The numbers of flips at one node that are tried for a shared attack.
_LEVELS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


class Attack(NamedTuple):
    # What one node can meet.
    most: Extent
    # If it is shared: the ends of its flips, for each target.
    ends: float | None

    @classmethod
    def each_of(
        cls, nodes: NodeSet, budget: Budget | None, shared: Budget | None, threat: Threat
    ) -> list["Attack"]:
        """The targets of a shared one are the hidden nodes, or else all the others."""
        graph, hidden = nodes.graph, len(nodes.hidden)
        shown = np.ones(graph.num_nodes, bool)
        shown[nodes.hidden] = False
        edges = np.count_nonzero(shown[graph.edges].all(axis=1)) / shown.mean() ** 2
        scale, found = Scale(round(edges), graph.num_nodes), []
        for is_shared, asked in enumerate((budget, shared)):
            if asked is not None:
                sizes = (graph.num_pairs,) * len(threat.reach("any"))
                extent = Extent.of(threat.allowances(asked, scale), sizes)
                most = NodeLimits.of(asked).tightened(*extent).tightened(total=graph.num_nodes)
                ends = 2 * extent.total / (hidden or max(1, graph.num_nodes - len(nodes)))
                found.append(cls(Extent(*map(int, most)), ends if is_shared else None))
        return found or [cls.none()]

    @classmethod
    def none(cls) -> "Attack":
        return cls(Extent(0, 0, 0), None)

    @property
    def levels(self) -> list[int]:
        """The numbers of flips that are tried."""
        total = self.most.total
        return sorted({0, total, *(n for n in _LEVELS if n < total and self.ends is not None)})


class Senders(NamedTuple):
    beliefs: Array
    # The position of each one's class if the model was trained on it, and else -1.
    known: Array

    @classmethod
    def unknown(cls, beliefs: Array) -> "Senders":
        return cls(beliefs, np.full(len(beliefs), -1))

    @classmethod
    def joined(cls, parts: Sequence["Senders"]) -> "Senders":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Trials(NamedTuple):
    """A row for each copy of a held-out node."""

    beliefs: Array
    targets: Array
    # The node that it is a copy of, by its place among them.
    source: Array
    # For each message, sorted by its row: that row, whether its arc leads out, and its sender.
    rows: Array
    out: Array
    senders: Array
    among: Senders
    directed: bool
    # Those of `among` that stand for the shown nodes, as if training had seen none.
    strangers: slice = slice(0)

    @classmethod
    def of(
        cls,
        held: NodeSet,
        targets: Array,
        views: Sequence[Senders],
        view_of: Array,
        strangers: Array,
        seed: int,
    ) -> "Trials":
        """Each view has a row for each node that is not hidden, and a held node takes one that
        never saw its class. `strangers` has their beliefs as if training had seen none of them."""
        graph, count = held.graph, len(strangers)
        place, row_of = np.full((2, graph.num_nodes), -1)
        place[np.setdiff1d(np.arange(graph.num_nodes), held.hidden)] = np.arange(count)
        row_of[held.nodes] = np.arange(len(held))
        edges = graph.edges[(place[graph.edges] >= 0).all(axis=1)]
        nodes, sent, _ = ends_of(edges[:, 0], edges[:, 1], graph.num_nodes, graph.directed)
        order = np.argsort(row_of[nodes], kind="stable")[np.count_nonzero(row_of[nodes] < 0) :]
        rows, (out, others) = row_of[nodes[order]], np.divmod(sent[order], graph.num_nodes)
        among = Senders.joined([Senders.unknown(strangers), *views])
        senders = place[others] + count * (1 + view_of[rows])
        own = strangers[place[held.nodes]]
        seen = cls(own, targets, np.arange(len(held)), rows, out, senders, among, graph.directed)
        if count < graph.num_nodes and len(rows):
            share = (graph.num_nodes - count) / (count - 1)
            seen = seen._with_hidden(share, senders % count, np.random.default_rng(seed))
        used, senders = np.unique(seen.senders, return_inverse=True)
        used = np.append(used, np.arange(2 * count))
        among = Senders(*(each[used] for each in seen.among))
        return seen._replace(senders=senders, among=among, strangers=slice(-2 * count, -count))

    def _with_hidden(self, share: float, strangers: Array, random: np.random.Generator) -> "Trials":
        """There are `share` hidden nodes for each that is shown. A hidden neighbour is like one
        that the node has, or else like one that another node lends, as in Pólya's urn.

        `strangers` has each message's sender as if training had not seen it.
        """
        count = len(self.targets)
        copies = min(_MOST_COPIES, -(-_ROWS // count))
        degrees = np.bincount(self.rows, minlength=count)
        # Few neighbours are partly chance, so a degree is drawn towards the mean.
        mean, spread = degrees.mean(), max(degrees.var() - degrees.mean(), 1e-3)
        rates = random.gamma(mean**2 / spread + degrees, 1 / (mean / spread + 1), (copies, count))
        drawn = random.poisson(share * rates).ravel()
        rows, source = np.repeat(np.arange(len(drawn)), drawn), np.tile(np.arange(count), copies)
        node, first = source[rows], (drawn.cumsum() - drawn)[rows]
        sent, shown, earlier = (
            self.among.beliefs[strangers],
            degrees[node],
            np.arange(len(rows)) - first,
        )
        # A draw picks a shown neighbour, an earlier hidden one, or a loan.
        draw = (random.random(len(rows)) * (shown + earlier + self._variety(sent))).astype(int)
        is_loan, is_copy = draw >= shown + earlier, (draw >= shown) & (draw < shown + earlier)
        picked = np.where(draw < shown, degrees.cumsum()[node] - shown + draw, 0)
        picked[is_loan], loans = self._loans(node[is_loan], sent, random)
        senders = strangers[picked]
        senders[is_loan] = len(self.among.known) + np.arange(len(loans))
        is_noise = random.random(len(rows)) < _DOUBT / np.sqrt(len(sent))
        senders[is_noise] = random.choice(strangers, np.count_nonzero(is_noise))
        like = np.where(is_copy, first + draw - shown, np.arange(len(rows)))
        while not np.array_equal(like, like[like]):
            like = like[like]
        rows = np.append(self.rows + count * np.arange(copies)[:, None], rows)
        order = np.argsort(rows, kind="stable")
        return self._replace(
            beliefs=self.beliefs[source],
            targets=self.targets[source],
            source=source,
            rows=rows[order],
            out=np.append(np.tile(self.out, copies), self.out[picked[like]])[order],
            senders=np.append(np.tile(self.senders, copies), senders[like])[order],
            among=Senders.joined([self.among, Senders.unknown(loans)]),
        )

    @property
    def _kinds(self) -> Array:
        """Each row's class together with the floor's answer, since neighbours share its errors."""
        return np.asarray(self.targets * self.beliefs.shape[1] + self.beliefs.argmax(axis=1))

    def _loans(self, rows: Array, sent: Array, random: np.random.Generator) -> tuple[Array, Array]:
        """For each row a message to a node of its kind, and the beliefs in it. Rare kinds borrow
        from any node that the floor gets right, or wrong, with the classes renamed to fit."""
        answers, lent = self.beliefs.argmax(axis=1), random.integers(len(sent), size=len(rows))
        for groups, half in (((answers == self.targets) * 1, 1e-9), (self._kinds, _HALF_TRUSTED)):
            order = np.argsort(groups[self.rows], kind="stable")
            sizes = np.bincount(groups[self.rows], minlength=groups.max() + 1)
            size, first = sizes[groups[rows]], (sizes.cumsum() - sizes)[groups[rows]]
            draw = (random.random(len(rows)) * (size + half)).astype(int)
            lent[draw < size] = order[(first + draw)[draw < size]]
        each, columns = np.arange(len(rows)), np.tile(np.arange(sent.shape[1]), (len(rows), 1))
        for role in (answers, self.targets):
            at = (columns == role[self.rows[lent], None]).argmax(axis=1)
            columns[each, at], columns[each, role[rows]] = (
                columns[each, role[rows]],
                columns[each, at],
            )
        return lent, np.take_along_axis(sent[lent], columns, 1)

    def _variety(self, sent: Array) -> float:
        """The urn's weight of loans, from how much two neighbours of one node are alike."""
        kinds = self._kinds[self.rows]
        by_kind, by_row = _summing(kinds), _summing(self.rows)
        sent = sent - (by_kind @ sent / by_kind.sum(axis=1).clip(1)[:, None])[kinds]
        others, squares = by_row.sum(axis=1)[self.rows] - 1, (sent**2).sum(axis=1)
        products = ((by_row @ sent)[self.rows] * sent).sum(axis=1) - squares
        doubt = _HALF_TRUSTED * squares.mean() + 1e-9
        alike = (products / others.clip(1)).sum() + _USUALLY_ALIKE * doubt
        return float(1 / np.clip(alike / (squares[others > 0].sum() + doubt), 0.05, 0.9) - 1)

    def by_node(self, values: Array) -> Array:
        """The means over each node's copies, for each row of values."""
        return np.asarray(values.reshape(len(values), -1, self.source.max() + 1).mean(axis=1))

    def sent(self, sharpness: float, knows: bool) -> Array:
        return sharpened(self.among.beliefs, sharpness, self.among.known if knows else None)

    def heard(self, sent: Array, links: Sequence[Array], attacks: Sequence[Attack]) -> "Heard":
        """The nodes take the `links` in turn."""
        (count, classes), turn = self.beliefs.shape, self.source % len(links)
        messages = sent.astype(np.float32) @ np.array(links, np.float32)[:, : 1 + self.directed]
        got = messages[turn[self.rows], self.out, self.senders]
        leads = got[np.arange(len(got)), self.targets[self.rows]][:, None] - got
        # An attacker can add any node, and the last senders stand for those.
        added = messages[:, :, self.strangers.start :].reshape(len(links), -1, classes)
        added = np.ascontiguousarray(added.transpose(2, 0, 1))
        worst = np.array([(own - added).min(axis=2).T for own in added])
        degrees = np.bincount(self.rows, minlength=count)
        if any(attack.most.deletions for attack in attacks):
            # Sorts each row's leads from the greatest down. No lead is as large as 8.
            leads = 16.0 * self.rows - np.sort(16.0 * self.rows - leads.T)
        else:
            leads = leads.T
        sums = np.hstack([np.zeros((classes, 1)), leads.cumsum(axis=1, dtype=float)])
        return Heard(sums, degrees, worst[self.targets, turn].T)

    def kept(self, margins: Array, rules: Array, attack: Attack) -> Array:
        """For each pair of a trust and a jump, the share of each row that the attack leaves right.
        `margins` are the messages' least, for each of its levels."""
        each, levels = np.arange(len(self.targets)), attack.levels
        own = np.array([part[each, self.targets] - part.T for part in own_parts(self.beliefs)])
        own = np.tensordot(rules, own, 1).astype(np.float32)
        own[:, self.targets, each] = np.inf
        survived = np.sum([(own + least).min(axis=1) > 0 for least in margins], axis=0)
        if attack.ends is None:
            return np.asarray(survived == len(levels), np.float32)
        # The attack takes the cheapest first.
        shares, left = np.ones((len(rules), len(levels) + 1)), attack.ends * len(each)
        shares[:, 0] = 0
        for level, flips in enumerate(levels[:-1], 1):
            cost = (survived == level).sum(axis=1) * (flips + 1)
            shares[:, level], left = 1 - (left / cost.clip(1)).clip(0, 1), left - cost
        return np.take_along_axis(shares, survived, 1)


class Heard(NamedTuple):
    """By how much messages favour each row's class, with a row for each rival."""

    # Running over all rows' messages.
    sums: Array
    degrees: Array
    # The least of any message.
    worst: Array

    def margins(self, attack: Attack, damped: bool) -> Array:
        """The least within each of its levels, or about that."""
        most, degrees, found = attack.most, self.degrees, []
        ends, least = degrees.cumsum(), np.full(self.worst.shape, math.inf, np.float32)
        for flips in attack.levels:
            last = min(flips, most.deletions)
            for deletions in {
                0,
                last // 2,
                last,
                *(n for n in (1, flips - most.additions) if 0 < n < last),
            }:
                deleted = np.minimum(deletions, degrees)
                added = np.minimum(flips - deleted, most.additions)
                sums = self.sums[:, ends] - self.sums[:, ends - degrees + deleted]
                divisor = np.sqrt((degrees + added - deleted) * damped + 1)
                least = np.minimum(least, (sums + added * self.worst) / divisor, dtype=np.float32)
            found.append(least)
        return np.array(found)


def _summing(groups: Array) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
