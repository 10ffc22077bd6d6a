"""One attack that all targets of a run share: how many of their answers it must leave alone."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from graphcert._bounds import fronts
from graphcert._bounds.allowances import most_flips
from graphcert._bounds.shared import Programme, most_broken
from graphcert._errors import FutileSharingWarning, GraphCertError, warn
from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise, adds_edges
from graphcert._results.method import Method
from graphcert._results.proof import Proof
from graphcert._results.proofs.verification.proof import searched_sizes
from graphcert._results.results import Results
from graphcert._results.settings import SharedAttack
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, NodeLimits, Quotas, format_budget, normalised
from graphcert._threats.pairs.fields import Fields
from graphcert._threats.pairs.layout import PairIndex
from graphcert._threats.pairs.region import axis_of
from graphcert._threats.support import EDGE_FLIP
from graphcert._threats.threat import ENDLESS, Capacity, Scale, Threat
from graphcert._types import Array
from graphcert._wording import option
from graphcert.models._model import Model
from graphcert.models._nodes.neighbours import Neighbours

# The flips to verify by default. Additions have far more variants than deletions.
_DELETIONS, _FLIPS = 10, 2
NOISE_ADDS = (
    "the noise adds edges, which can bring any flip near any node. Use noise that only deletes, or "
    "Verified or Partitioned (--method)."
)


def shared_attack(
    budget: Budget, task: Task, regions: Noise, graphs: Iterable[Graph]
) -> SharedAttack:
    """As it is asked for, or a refusal."""
    if not task.shares_graph:
        raise GraphCertError(
            f"{option('shared')} is one attack on many nodes of one graph, and here each graph has "
            f"an answer of its own. Leave it out, or certify nodes ({option('task', 'node')})."
        )
    (threat := regions._threat).check_budget(budget)
    if any(change != EDGE_FLIP for change in threat.changes_within(budget)):
        raise GraphCertError(
            f"A shared attack can only flip edges, and {format_budget(budget)} also changes nodes "
            "or their features. Leave those keys out; certified_accuracy answers them for each "
            "node anew."
        )
    threat.check_shares(budget, map(Scale.of, graphs))
    if adds_edges(regions):
        warn(f"Sharing {format_budget(budget)} gains nothing: {NOISE_ADDS}", FutileSharingWarning)
    return SharedAttack(normalised(budget))


def worth_verifying(
    threat: Threat,
    budget: Budget,
    scale: Scale | None = None,
    least: int = 0,
    *,
    model: Model | None = None,
) -> Quotas:
    """A few flips, or `least`, of each kind that a shared budget allows, under its limits. For
    a `model` that decides any budget at once, all of it."""
    if type(model) is Neighbours:
        return normalised(budget)
    counts = _counts(threat, budget, scale or Scale(ENDLESS))
    only_deletes = threat.reached(counts) <= set(threat.reach("delete"))
    most = max(least, _DELETIONS if only_deletes else _FLIPS)
    few = {key: min(n, most) for key, n in counts.items()}
    return threat.narrowed(few, NodeLimits.of(budget).as_keys())


def verified_too_little(attack: SharedAttack, run: Results) -> tuple[int, Quotas] | None:
    """If the run's own budget is what ends some radii: at how many flips, and a better budget."""
    method, capacity, budget = run._method, run[0]._capacity, attack.budget
    threat, scale = method.threat, capacity.scale
    total = _most(capacity, budget, threat.reached(budget))

    def is_covered(flips: float) -> bool:
        return not flips or any(
            method.covers(part, capacity) for part in _parts(threat, budget, scale, flips)
        )

    if method.covers(budget, capacity) or is_covered(total):
        return None
    cap = int(fronts.largest(is_covered, 0, total))
    within, past = (_parts(threat, budget, scale, flips) for flips in (cap, cap + 1))
    proofs = (c._proof for c in run if c._proof.stands and (c.y is None or c._right))
    if not any(
        any(map(proof.holds, within)) and all(proof.verdict(part) == "open" for part in past)
        for proof in proofs
    ):
        return None
    # Where any flip may matter, a radius below the whole budget is of no use.
    return cap, worth_verifying(threat, budget, scale, total if attack.hops is None else 2 * cap)


def with_reach(attack: SharedAttack, method: Method, model: Model) -> SharedAttack:
    """`model` is as it runs. Parts, and samples without added edges, are subgraphs, so there an
    answer reads no further. An edge that noise adds can bring any pair near."""
    hops = model.reach_of_flips()
    if hops and method.noise is not None and adds_edges(method.noise):
        hops = None
    return replace(attack, hops=hops, both_ways=model.reads_arcs_out())


def decided(attack: SharedAttack, run: Results, graph: Graph | None) -> SharedAttack:
    """With its figure. Only an attack that has `hops` needs the graph."""
    scored = [c for c in run if c.y is not None] or list(run)
    proofs = [(c, c._proof.among(len(scored))) for c in scored if c.y is None or c._right]
    proofs = [(c, proof) for c, proof in proofs if proof.stands]
    broken = 0
    if proofs:
        nodes = np.array([c._place["position"] for c, _ in proofs])
        broken = _most_broken(attack, run._method, [proof for _, proof in proofs], nodes, graph)
    return replace(attack, targets=len(run), kept=len(proofs) - broken)


def _most_broken(
    attack: SharedAttack, method: Method, proofs: Sequence[Proof], nodes: Array, graph: Graph | None
) -> int:
    threat, budget = method.threat, attack.budget
    capacity = next((p.capacity for p in proofs if p.capacity.edge_features), proofs[0].capacity)
    felt = threat.reached(budget).difference(method.free_axes())
    total, additions, deletions = (
        _most(capacity, budget, felt.intersection(threat.reach(key)))
        for key in ("any", "add", "delete")
    )
    costs = _radii(method, proofs, budget, total) + 1
    nodes, costs = nodes[costs <= total], costs[costs <= total]
    # A graph that has lost all its edges may have lost the columns of their features too.
    loses_columns = capacity.edge_features and deletions >= capacity.scale.edges
    if attack.hops is None or loses_columns or not len(nodes):
        return len(nodes)
    assert graph is not None
    fields = Fields(graph, attack.hops, attack.both_ways or not graph.directed)
    if additions:
        matrix, listed = fields.of_ends(nodes, costs)
        each = int(min(total, NodeLimits.of(budget).tightened(additions, deletions).any))
        programme = Programme(matrix, costs[listed], total * (1 + fields.both_ways), each)
    else:
        regions = method.all_regions()
        places = PairIndex(regions._pairs if regions else (), graph)
        deletable = np.isin(axis_of(places.region_of(places.edges), True), list(felt))
        matrix, listed = fields.of_deletions(nodes, costs, deletable)
        # A field with fewer edges than the cost cannot pay it.
        costs = costs[listed]
        open_to = np.flatnonzero(np.bincount(matrix.indices, minlength=len(costs)) >= costs)
        programme = Programme(matrix[open_to], costs[open_to], total, 1)
    return len(nodes) - len(listed) + most_broken(programme)


def _most(capacity: Capacity, budget: Quotas, axes: set[int]) -> int:
    sizes = searched_sizes(capacity)[: len(capacity.threat.reach("any"))]
    return int(most_flips(capacity.allowances(budget), sizes, axes))


def _counts(threat: Threat, budget: Budget, scale: Scale) -> dict[str, float]:
    return {key: n for key, n in threat.counts(budget, scale).items() if n}


def _parts(threat: Threat, budget: Quotas, scale: Scale, flips: float) -> list[Quotas]:
    """Budgets that each hold any so many flips of an attack. Either may be the smaller."""
    counts, limits = _counts(threat, budget, scale), NodeLimits.of(budget).as_keys()
    found: list[Quotas] = [{"+".join(counts): flips}]
    if min(counts.values()) < flips:
        found.append({key: min(n, flips) for key, n in counts.items()})
    return [threat.narrowed(each, limits) for each in found]


def _radii(method: Method, proofs: Sequence[Proof], budget: Quotas, most: int) -> Array:
    """For each proof: up to `most`, how many flips of any attack within the budget it survives.

    Those are of every kind that the budget allows, and keep to its limits for each node.
    """
    scale, decide = proofs[0].capacity.scale, method.decider(proofs)

    def survive(flips: int, asked: Array) -> Array:
        holds = np.zeros(len(proofs), bool)
        for part in _parts(method.threat, budget, scale, flips):
            holds |= decide(part, asked & ~holds, lambda: None)[0]
        return holds

    low, high = np.zeros(len(proofs)), np.full(len(proofs), math.inf)
    while (unsettled := low < np.minimum(high, most)).any():
        # Gallop, then bisect.
        tried = np.where(np.isinf(high), np.minimum(2 * low + 1, most), np.ceil((low + high) / 2))
        for flips in np.unique(tried[unsettled]):
            holds = survive(int(flips), asked := unsettled & (tried == flips))
            low[holds], high[asked & ~holds] = flips, flips - 1
    return low.astype(np.int64)
