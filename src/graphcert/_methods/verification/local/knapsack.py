"""A tighter bound under deletions, for a network that aggregates in just its first two layers.

For each number of deletions at a neighbour, its factor is exact and its intervals are narrow. That
gives a table of its least message for each cost. For each number of deletions at the target, a
knapsack then drops a neighbour, or keeps it and spends on its table. Costs are in halves of an
edge: one between two neighbours serves both, so each pays half.

In a GCN, a node's first message also grows as it loses edges. That is bounded by a chord, and
added to the value of each of its edges, at no further cost.
"""

from typing import Any, NamedTuple

import numpy as np

from graphcert._compiled import bare, dot
from graphcert._methods.verification.local.backward import Gradient
from graphcert._methods.verification.local.forward import (
    Values,
    add_scaled,
    copy,
    degree,
    fill,
    gcn_factor,
    keep_least,
    loops_at,
    of_layer,
    own_factor,
)
from graphcert._methods.verification.local.state import Field
from graphcert._types import Array
from graphcert.models._circuits.network import GCN, NONE, Network

# Past these, the bound of any depth takes its place.
MOST_DELETIONS, _MOST_ROWS = 32, 1 << 17
_COSTS = 2 * MOST_DELETIONS + 1
_LOW, _HIGH, _ALL = range(3)


class Knapsack(NamedTuple):
    # For a slot with j deletions, row `firsts[slot] + j`: the ends of its first row, and that row
    # if the deleted arcs sent their messages still.
    firsts: Array
    rows: Array
    # For each slot: where its ReLUs are flattest and steepest; and what each of its deleted edges
    # can do by raising its factor.
    slopes: Array
    growth: Array
    # For each slot and cost, its least message and an arc to delete for that.
    tables: Array
    picks: Array
    # By arc.
    changes: Array
    # By the number of neighbours that are dropped, and the cost.
    best: Array
    # Room for the least values of half edges and whole ones, and for those that no table has.
    halves: Array
    wholes: Array
    alone: Array
    scratch: Array

    @classmethod
    def for_(cls, network: Network, most_degree: int, arcs: int) -> "Knapsack":
        slots, width = most_degree + 2, network.layers[0]["end"]
        return cls(
            np.empty(slots + 1, np.int64),
            np.empty((3, min(_MOST_ROWS, arcs + slots), width)),
            np.empty((slots, 2, width)),
            np.empty(len(network.base)),
            np.empty((slots, _COSTS)),
            np.empty((slots, _COSTS), np.int64),
            np.empty(arcs),
            np.empty((MOST_DELETIONS + 1, _COSTS)),
            np.empty(_COSTS),
            np.empty(_COSTS),
            np.empty(_COSTS),
            np.empty((MOST_DELETIONS + 4, width)),
        )


def has_two_layers(network: Network) -> bool:
    layers = network.layers
    return np.flatnonzero(layers["how"] != NONE).tolist() == [0, 1] and layers[0]["reach"] == 1


@bare
def _may_delete(field: Field, slot: int, arc: int, directed: bool) -> bool:
    """In the slot's own table. An edge to the target is in the target's."""
    return bool(field.undecided[arc] and (directed or not slot or field.sources[arc]))


@bare
def _sending(field: Field, layer: Any, slot: int) -> float:
    return gcn_factor(degree(field, slot)) if layer.how == GCN else 1.0


@bare
def _chord(field: Field, slot: int) -> float:
    """The most that GCN's factor grows for each deletion."""
    arcs, losses = degree(field, slot), field.losses[slot]
    return (gcn_factor(arcs - losses) - gcn_factor(arcs)) / max(1, losses)


@bare
def prepare(network: Network, field: Field, values: Values, sack: Knapsack, directed: bool) -> bool:
    """What all rivals share. False if there is no room."""
    layer, width, sack.firsts[0] = network.layers[0], network.layers[0].end, 0
    total, row, lost = sack.scratch[0], sack.scratch[1], sack.scratch[2:]
    for slot in range(field.within[1]):
        first, end, open_arcs = field.starts[slot], field.starts[slot + 1], 0
        for arc in range(first, end):
            open_arcs += _may_delete(field, slot, arc, directed)
        losses, at = min(open_arcs, field.losses[slot]), sack.firsts[slot]
        sack.firsts[slot + 1], loops = at + losses + 1, loops_at(field, slot, layer)
        if sack.firsts[slot + 1] > sack.rows.shape[1]:
            return False
        fill(total, 0.0)
        for arc in range(first, end):
            source = field.sources[arc]
            add_scaled(total, _sending(field, layer, source), values.messages[source])
        for count in range(losses + 1):
            own, whole = (
                own_factor(layer.how, end - first + loops - count),
                sack.rows[_ALL, at + count],
            )
            copy(whole, network.base[field.nodes[slot]])
            add_scaled(whole, own, total)
            add_scaled(whole, own * (own if layer.how == GCN else loops), values.messages[slot])
        for side in range(2):
            sign = 1.0 if side == _HIGH else -1.0
            for place in range(losses):
                fill(lost[place], np.inf)
            for arc in range(first, end if losses else first):
                if _may_delete(field, slot, arc, directed):
                    fill(row, 0.0)
                    source = field.sources[arc]
                    add_scaled(row, sign * _sending(field, layer, source), values.messages[source])
                    keep_least(lost, losses, row)
            fill(row, 0.0)
            for count in range(losses + 1):
                if count:
                    add_scaled(row, sign, lost[count - 1])
                copy(sack.rows[side, at + count], sack.rows[_ALL, at + count])
                own = own_factor(layer.how, end - first + loops - count)
                add_scaled(sack.rows[side, at + count], -own, row)
        if layer.how != GCN:
            continue
        # The sums can grow so far down and up.
        fill(total, 0.0)
        fill(row, 0.0)
        for arc in range(first, end):
            source = field.sources[arc]
            grows, message = _chord(field, source) * field.losses[source], values.messages[source]
            for column in range(width):
                total[column] += grows * min(0.0, message[column])
                row[column] += grows * max(0.0, message[column])
        flattest, steepest = sack.slopes[slot, 0], sack.slopes[slot, 1]
        fill(flattest, 1.0)
        fill(steepest, layer.slope)
        for count in range(losses + 1):
            own = own_factor(GCN, end - first + loops - count)
            low, high = sack.rows[_LOW, at + count], sack.rows[_HIGH, at + count]
            for column in range(width):
                flat = layer.slope if low[column] + own * total[column] < 0 else 1.0
                steep = 1.0 if high[column] + own * row[column] > 0 else layer.slope
                flattest[column] = min(flattest[column], flat)
                steepest[column] = max(steepest[column], steep)
    return True


@bare
def _least_growth(weights: Array, message: Array, slopes: Array) -> float:
    total, flattest, steepest = 0.0, slopes[0], slopes[1]
    for at in range(len(weights)):
        change = weights[at] * message[at]
        total += min(change * flattest[at], change * steepest[at])
    return min(0.0, total)


@bare
def _own_weights(
    out: Array, field: Field, second: Any, dropped: int, direct: Array, sent: Array
) -> float:
    """On the target's own first row, over the factor of the second layer, which it returns."""
    loops = loops_at(field, 0, second)
    factor = own_factor(second.how, degree(field, 0) + loops - dropped)
    fill(out, 0.0)
    add_scaled(out, 1 / factor, direct)
    add_scaled(out, factor if second.how == GCN else loops, sent)
    return factor


@bare
def _find_growth(
    network: Network, field: Field, values: Values, sack: Knapsack, direct: Array, sent: Array
) -> None:
    """Like the tables, it leaves out the target's factor of the second layer."""
    first, second, weights = network.layers[0], network.layers[1], sack.scratch[0]
    for slot in range(field.within[2]):
        sack.growth[slot] = 0.0
    for slot in range(field.within[1] if first.how == GCN else 0):
        losses, arcs = sack.firsts[slot + 1] - sack.firsts[slot] - 1, degree(field, slot)
        # A message counts only while its own arc stays.
        losses = min(losses, arcs - 1)
        for arc in range(field.starts[slot], field.starts[slot + 1]):
            source, harm = field.sources[arc], 0.0
            if not field.losses[source]:
                continue
            message = values.messages[source]
            if slot:
                factor = gcn_factor(arcs - losses)
                factor *= factor if second.how == GCN else 1.0
                harm = factor * _least_growth(sent, message, sack.slopes[slot])
            for dropped in range(0 if slot else losses + 1):
                _own_weights(weights, field, second, dropped, direct, sent)
                change = _least_growth(weights, message, sack.slopes[slot])
                harm = min(harm, gcn_factor(arcs - dropped) * change)
            sack.growth[source] += harm * _chord(field, source)


@bare
def _relaxed(
    network: Network,
    field: Field,
    values: Values,
    sack: Knapsack,
    slot: int,
    count: int,
    weights: Array,
    directed: bool,
) -> float:
    """With exactly `count` deletions, `weights` times the slot's first row after its ReLU is at
    least the result, plus the `changes` of the deleted arcs."""
    layer, at, line = network.layers[0], sack.firsts[slot] + count, sack.scratch[1]
    low, high, whole = sack.rows[_LOW, at], sack.rows[_HIGH, at], sack.rows[_ALL, at]
    own = own_factor(layer.how, degree(field, slot) + loops_at(field, slot, layer) - count)
    slope, constant = layer.slope, 0.0
    for column in range(0 if count == 1 else len(weights)):
        weight, least, most = weights[column], low[column], high[column]
        steepness = 1.0 if most > -least else slope
        if weight < 0 and least < 0 < most:
            steepness = (most - slope * least) / (most - least)
            constant += weight * (slope - steepness) * least
        line[column] = weight * steepness
        constant += line[column] * whole[column]
    for arc in range(field.starts[slot], field.starts[slot + 1] if count else 0):
        if _may_delete(field, slot, arc, directed):
            source, change = field.sources[arc], 0.0
            factor, message = own * _sending(field, layer, source), values.messages[source]
            for column in range(len(weights) if count == 1 else 0):  # One deletion is exact.
                z = whole[column] - factor * message[column]
                change += weights[column] * max(z, slope * z)
            sack.changes[arc] = change if count == 1 else -factor * dot(line, message)
    return constant


@bare
def keep_if_least(least: Array, count: int, value: float) -> None:
    """Among the `count` least, which are sorted."""
    if count and value < least[count - 1]:
        place = count - 1
        while place and least[place - 1] > value:
            least[place], place = least[place - 1], place - 1
        least[place] = value


@bare
def _fill_table(
    network: Network,
    field: Field,
    values: Values,
    sack: Knapsack,
    slot: int,
    sent: Array,
    fixed: float,
    directed: bool,
) -> None:
    """Its entry for a cost holds for all that cost as much or less."""
    table, picks, halves, wholes = sack.tables[slot], sack.picks[slot], sack.halves, sack.wholes
    losses = sack.firsts[slot + 1] - sack.firsts[slot] - 1
    fill(table[: 2 * losses + 1], np.inf)
    for count in range(losses + 1):
        factor = gcn_factor(degree(field, slot) - count) if network.layers[1].how == GCN else 1.0
        value = factor * (
            fixed + _relaxed(network, field, values, sack, slot, count, sent, directed)
        )
        fill(halves[:count], np.inf)
        fill(wholes[:count], np.inf)
        pick, lowest, shared, alone = -1, np.inf, 0, 0
        for arc in range(field.starts[slot], field.starts[slot + 1] if count else 0):
            if _may_delete(field, slot, arc, directed):
                source, change = field.sources[arc], factor * sack.changes[arc] + sack.growth[slot]
                if not directed and source < field.within[1]:
                    shared += 1
                    keep_if_least(halves, count, change)
                else:
                    alone, change = alone + 1, change + (0.0 if directed else sack.growth[source])
                    keep_if_least(wholes, count, change)
                if change < lowest:
                    pick, lowest = arc, change
        for taken in range(max(0, count - alone), min(count, shared) + 1):
            total, cost = value, 2 * count - taken
            for place in range(count):
                total += halves[place] if place < taken else wholes[place - taken]
            if total < table[cost]:
                table[cost], picks[cost] = total, pick
    for cost in range(1, 2 * losses + 1):
        if table[cost - 1] <= table[cost]:
            table[cost], picks[cost] = table[cost - 1], picks[cost - 1]


@bare
def _growth_alone(field: Field, sack: Knapsack, costs: int, directed: bool) -> tuple[float, int]:
    """The deletions that no table has, or none once their node is dropped. Puts the least halves
    of their values in `alone`. Returns the least value, and its arc."""
    least, near, lowest, pick = sack.alone, field.within[1], 0.0, -1
    for slot in range(1, field.within[2]):
        if slot < near and not field.undecided[slot - 1]:
            continue
        for arc in range(field.starts[slot], field.starts[slot + 1]):
            source, value, halves = field.sources[arc], sack.growth[slot], 2
            if not _may_delete(field, slot, arc, directed):
                continue
            if not directed:
                if source < near <= slot or near <= source < slot:  # Its other end has it.
                    continue
                if source < near:
                    halves = 1
                elif source < field.within[2]:
                    value += sack.growth[source]
            for _ in range(halves):
                keep_if_least(least, costs, value / halves)
            if value < lowest:
                lowest, pick = value, arc
    return lowest, pick


@bare
def least_margin(
    network: Network,
    field: Field,
    values: Values,
    gradient: Gradient,
    sack: Knapsack,
    constant: float,
    deletions: int,
    directed: bool,
) -> tuple[float, int]:
    """After `pull_back` until the second layer, which gave the constant. Returns the bound, and an
    arc to branch on. The target's arc a comes from the slot a + 1."""
    first, second, near = network.layers[0], network.layers[1], field.within[1]
    weights, direct = of_layer(gradient.up, 0, second), of_layer(gradient.up, 0, first)
    sent, own_weights, now = gradient.scratch[0][: first.end], sack.scratch[0], values.rows[0]
    for column in range(first.end):
        sent[column] = dot(weights, network.sent[column][second.first :])
    # What is left is the aggregate of the second layer, and the target's own first row.
    constant += dot(weights, of_layer(network.base, field.nodes[0], second))
    constant -= dot(weights, of_layer(values.rows, 0, second))
    for column in range(first.end):
        by_root = dot(weights, network.root[column][second.first :])
        constant -= (direct[column] - by_root) * max(now[column], first.slope * now[column])
    _find_growth(network, field, values, sack, direct, sent)
    for slot in range(1, near):
        fixed = dot(weights, of_layer(network.message, field.nodes[slot], second))
        _fill_table(network, field, values, sack, slot, sent, fixed, directed)
    fill(sack.alone[: 2 * deletions], 0.0)
    steepest, other = 0.0, -1
    if first.how == GCN:
        steepest, other = _growth_alone(field, sack, 2 * deletions, directed)
    for slot in range(1, near):
        table = sack.tables[slot]
        for cost in range(1, 2 * (sack.firsts[slot + 1] - sack.firsts[slot]) - 1):
            rate = (table[cost] - table[0]) * 2 / max(2, cost)
            if rate < steepest:
                steepest, other = rate, sack.picks[slot, cost]
    fixed, lowest, pick = (
        dot(weights, of_layer(network.message, field.nodes[0], second)),
        np.inf,
        -1,
    )
    for dropped in range(sack.firsts[1]):
        factor = _own_weights(own_weights, field, second, dropped, direct, sent)
        total = _relaxed(network, field, values, sack, 0, dropped, own_weights, directed)
        total += fixed * (factor if second.how == GCN else loops_at(field, 0, second))
        costs, best, harm, own_pick = 2 * (deletions - dropped), sack.best, np.inf, other
        for count in range(dropped + 1):
            fill(best[count][: costs + 1], np.inf)
        best[0, 0] = 0.0
        for cost in range(costs):
            best[0, cost + 1] = best[0, cost] + sack.alone[cost]
        for slot in range(1, near):
            table, drop = sack.tables[slot], np.inf
            if dropped and field.undecided[slot - 1]:
                drop = sack.changes[slot - 1] + sack.growth[0]
                drop += 0.0 if directed else sack.growth[slot]
                if drop - table[0] < harm:
                    harm, own_pick = drop - table[0], slot - 1
            spendable = min(costs, 2 * (sack.firsts[slot + 1] - sack.firsts[slot] - 1))
            _take(
                best,
                min(dropped, slot),
                max(0, dropped - near + slot + 1),
                costs,
                table[: spendable + 1],
                drop,
                sack.halves,
            )
        total = constant + factor * (total + best[dropped, costs])
        if total < lowest:
            lowest, pick = total, own_pick
    return lowest, pick


@bare
def _take(
    best: Array, most: int, fewest: int, costs: int, table: Array, drop: float, found: Array
) -> None:
    """One more neighbour. With fewer than `fewest` dropped, too few are left."""
    for count in range(most, fewest - 1, -1):
        row = best[count]
        for cost in range(costs + 1):
            found[cost] = row[cost] + table[0]
        for spent in range(1, len(table)):
            if table[spent] < table[spent - 1]:
                later, value = found[spent:], table[spent]
                for cost in range(costs + 1 - spent):
                    later[cost] = min(later[cost], row[cost] + value)
        for cost in range(costs + 1):
            row[cost] = min(found[cost], best[count - 1, cost] + drop) if count else found[cost]
