"""The verdicts of a stored line, checked against each other and against the graph's sizes."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, get_args

import numpy as np

from graphcert._bounds.mixes import Count
from graphcert._errors import probability
from graphcert._results.journal import Record
from graphcert._results.proofs.verification.proof import Break, Obstacle, Verdicts
from graphcert._results.storage.graphs import graph_from
from graphcert._results.storage.values import (
    count_from,
    decoded,
    edits_from,
    flips_from,
    label_from,
    typed,
)
from graphcert._threats.budget import pays_for
from graphcert._threats.nodes.threat import NodeAttacks
from graphcert._threats.pairs.extent import directed_mixes, is_under, split_of
from graphcert._threats.threat import Room

# No search walks more mixes than this.
MOST_MIXES = 100_000


def verdicts_from(line: Record, room: Room, budget: Mapping[str, float], limit: int) -> Verdicts:
    if room.sizes == room.threat.unlimited:
        raise ValueError("a verified graph has sizes")
    count, tolerance = line["count"], line["tolerance"]
    proof = Verdicts(
        room,
        label_from(line["prediction"]),
        budget,
        bounded=[(flips_from(a), flips_from(d)) for a, d in line["bounded"]],
        enumerated=[(count_from(a), count_from(d)) for a, d in line["enumerated"]],
        breaks=[_break_from(record) for record in line["breaks"]],
        tried=count_from(line["tried"]),
        obstacle=line["obstacle"],
        count=count and Count(count_from(count["variants"]), typed(count, "whole", bool)),
        tolerance=None if tolerance is None else probability(tolerance, "tolerance"),
        graph=line["graph"] and graph_from(line["graph"]),
    )
    proof.read_graph_attrs = "graph_data" in line.get("derived", ())
    if proof.graph is not None:  # Resuming attaches the whole graph, and must show no more of it.
        proof.shown_graph = proof.graph
    if proof.obstacle not in (None, *get_args(Obstacle)):
        raise ValueError(f"obstacle cannot be {proof.obstacle!r}")
    if proof.tried > limit:
        raise ValueError(f"it tried {proof.tried:,} variants, but run.json allows {limit:,}")
    _check_count(proof)
    for found in proof.breaks:
        _check_break(proof, found)
    return proof


def _break_from(record: Mapping[str, Any]) -> Break:
    return Break(
        tuple((count_from(u), count_from(v)) for u, v in record["flips"]),
        tuple(map(count_from, record["spent"])),
        label_from(record["answer"]),
        tuple(row and tuple(map(float, decoded(row))) for row in record["features"]),
        edits_from(record.get("edits", [])),
    )


def _check_count(proof: Verdicts) -> None:
    """What is proven by enumeration has so many variants, and all must have been tried."""
    mixes = directed_mixes(proof.room.threat.allowances(proof.budget), proof.room.finite_sizes)
    needed, deepest = 0, max(map(sum, proof.enumerated), default=0)
    for mix in islice(mixes, MOST_MIXES):
        if sum(mix) > deepest:
            break
        split = split_of(mixes, mix)
        if is_under(split, proof.enumerated) and not is_under(split, proof.bounded):
            needed += mixes.variants(mix)
        if needed > proof.tried:
            raise ValueError(f"it claims more variants than the {proof.tried:,} that it tried")


def _check_break(proof: Verdicts, found: Break) -> None:
    spent, sizes, pairs = found.spent, proof.sizes, len(proof.room.threat.reach("any"))
    if not (
        0 < len(found.flips) + len(found.edits) == sum(spent)
        and len(found.flips) == sum(spent[:pairs])
        and len(spent) == len(sizes)
        and all(flips <= size for flips, size in zip(spent, sizes, strict=True))
        and len(found.features) in (0, len(found.flips))
        and found.answer not in (None, proof.prediction)
    ):
        raise ValueError("a counterexample's flips or answer do not fit the rest")
    if not pays_for(proof.room.threat.allowances(proof.budget), spent):
        raise ValueError("a counterexample lies outside the budget")
    if is_under((sum(spent[::2]), sum(spent[1::2])), proof.bounded + proof.enumerated):
        raise ValueError("a counterexample breaks a budget that it calls proven")
    if (graph := proof.graph) is not None:
        last = np.max(found.flips, initial=0)
        if graph.num_pairs != sum(proof.room.sizes[:pairs]) or last >= graph.num_nodes:
            raise ValueError("its graph does not fit its sizes and flips")
        grown = found._replace(edits=()).applied_to(graph).num_edges - graph.num_edges
        if grown != sum(spent[:pairs:2]) - sum(spent[1:pairs:2]):
            raise ValueError("a counterexample adds and deletes other edges than it says")
        if isinstance(threat := proof.room.threat, NodeAttacks):
            found.applied_to(graph)
            if threat.spending(graph, found.edits)[pairs:] != list(spent[pairs:]):
                raise ValueError("a counterexample attacks other nodes than it says")
