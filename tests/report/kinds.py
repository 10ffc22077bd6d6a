"""A small result of every kind, with the sentence that it must open with.

The models count edges, labels or atoms, and each figure comes from the public methods.
"""

import math
import tempfile
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from graphcert import (
    Evaluation,
    FeatureRegion,
    Graph,
    NodeRegion,
    Noise,
    Partitioned,
    Region,
    Run,
    Smoothed,
    Verified,
    models,
    pairs,
)
from tests.builders import communities, random_graph
from tests.report.runs import voted
from tests.report.valued import certified, edges, graphs, tasks, valued

TOWN = communities(60, node_attrs={"trusted": np.arange(60) % 5 > 0})
TRAIN, TEST = range(18), range(18, 60)
DELETE, KEEP = {"delete": 1}, "are proven to keep their correct class if an attacker"
BLIND = "a model that ignores the edges gets"
BY_CHANCE = (
    "The proofs are for the smoothed classifier, and each one's chance of being wrong is at most "
    "1%."
)
BATCHES = "The proofs assume that batching does not change the model's outputs."


def down(share):
    """A whole percentage, by exact arithmetic."""
    return f"{math.floor(100 * Fraction(share).limit_denominator(10_000))}%"


def with_settings(run, **changes):
    changed = Run(run, settings=replace(run.settings, **changes))
    changed._set_attack(run._attack)
    return changed


def floored(run, edge_blind=0.4, **others):
    return with_settings(run, baselines={"majority": 0.3, "edge_blind": edge_blind, **others})


def dense(samples):
    return (np.diff(samples.offsets) > 7).astype(int)


def sized(count=16, **options):
    found = [random_graph(7, (0.25, 0.45)[i % 2], seed=i, **options) for i in range(count)]
    return [graph.replace(y=i % 2) for i, graph in enumerate(found)]


def smoothed():
    run = with_settings(voted("sparse"), _budgets=({"delete": 2},))
    share = down(run.certified_accuracy({"delete": 2}))
    return run, f"{share} of these 24 graphs {KEEP} deletes up to 2 edges; {BLIND} 62%. {BY_CHANCE}"


def anchored():
    run = with_settings(voted("anchored"), _budgets=({"edges.delete": 1, "o": 2},))
    share = down(run.certified_accuracy({"edges.delete": 1, "o": 2}))
    return run, (
        f"{share} of these 24 graphs {KEEP} deletes any one edge in the region edges and adds or "
        f"deletes up to 2 edges in the region o; {BLIND} 62%. {BY_CHANCE} The proofs are anchored: "
        "they hold only if all that derives from the edges is taken from a trusted graph."
    )


def unlabelled():
    run = Partitioned(dense, parts=3).certify([g.replace(y=None) for g in sized()], workers=1)
    return run, (
        f"{down(np.mean([c.certifies(1) for c in run]))} of these 16 graphs are proven to keep "
        "their answer if an attacker adds or deletes any one edge. The proofs are for the "
        "partitioned classifier, and hold with certainty."
    )


def below_the_floor():
    budget = {"delete": "20%", "delete/node": 1}
    run = floored(Verified(dense).certify(sized(), budget=budget, workers=1), 0.99)
    return run, (
        f"{down(run.certified_accuracy(budget))} of these 16 graphs {KEEP} deletes up to 20% of "
        f"the edges (at most 1 deleted edge at each node); that is below the floor: {BLIND} 99%."
    )


def balanced():
    skewed = [graph for i, graph in enumerate(sized(24)) if graph.y == 0 or i < 4]
    run = Verified(dense).certify(skewed, budget=DELETE, workers=1)
    share = down(run.certified_accuracy(DELETE, balanced=True))
    claim = f"{share} of these 14 graphs {KEEP} deletes any one edge."
    return run, f"On average over the classes, {claim}"


def the_floor():
    labelled = [Graph(2, [], node_labels=[i % 2, 2], y=i % 2) for i in range(8)]
    run = Verified(models.EdgeBlind().fit(labelled)).certify(labelled, budget=2, workers=1)
    attack = "adds or deletes up to 2 edges"
    return run, f"100% of these 8 graphs {KEEP} {attack}; this model ignores the edges."


def swaps():
    budget, regions = {"atoms.label": 1}, [NodeRegion("atoms", labels=[0, 1, 2])]
    run = Verified(dense, regions).certify(sized(8), budget=budget, workers=1)
    return floored(run, 0.99, **{"edge_blind at atoms.label=1": 0.35}), (
        f"{down(run.certified_accuracy(budget))} of these 8 graphs {KEEP} relabels any one node "
        f"among the listed labels; {BLIND} 35% under the same attack."
    )


def on_nodes(noise=None, **options):
    model = models.SGC().fit_nodes(TOWN, TRAIN, noise=noise)
    classifier = Verified(model) if noise is None else Smoothed(model, noise)
    return floored(classifier.certify_nodes(TOWN, TEST, workers=1, **options))


def nodes():
    run = on_nodes(budget=DELETE)
    share = down(run.certified_accuracy(DELETE))
    return run, f"{share} of these 42 nodes {KEEP} deletes any one edge; {BLIND} 40%."


def shared():
    run = on_nodes(budget={"delete": 2}, shared={"delete": 2})
    return run, (
        f"At least {down(run.shared_accuracy)} of these 42 nodes keep their correct class if a "
        f"single attack on all of them deletes up to 2 edges; {BLIND} 40%."
    )


def whole_region():
    regions = [Region("strangers", pairs.touching(trusted=False), delete=1), Region("other")]
    run = on_nodes(Noise(regions))
    return run, (
        f"{down(run.accuracy)} of these 42 nodes {KEEP} adds or deletes any number of edges in the "
        f"region strangers; {BLIND} 40%. The proofs are for the smoothed classifier, and hold with "
        "certainty."
    )


def features():
    run = on_nodes(Noise([FeatureRegion(add=0.05, delete=0.5)]), samples=200, seed=0)
    return run, (
        f"{down(run.certified_accuracy({'features.delete': 1}))} of these 42 nodes {KEEP} switches "
        "off any one bit of the node features; always answering the majority class gets 30%. "
        + BY_CHANCE
    )


def edits():
    pytest.importorskip("rdkit")
    from tests.molecules.world import ONE, SMILES, is_polar, molecules

    with tempfile.TemporaryDirectory() as folder:
        data = molecules(Path(folder), SMILES[:6])
    run = Verified(models.Molecular(is_polar)).certify(data, budget=ONE, workers=1)
    share = down(run.certified_accuracy(ONE))
    return run, f"{share} of these 6 molecules {KEEP} makes any one of the allowed edits. {BATCHES}"


def values():
    error = math.ceil(1000 * valued().certified_error({"delete": 2})) / 1000
    return valued(), (
        f"The mean absolute error on these 16 graphs is proven to be at most {error:.3f} if an "
        f"attacker deletes up to 2 edges; {BLIND} 2.500. {BATCHES}"
    )


def scores():
    run = certified("verification", "values", edges, sized())
    auc = math.floor(1000 * run.certified_auc({"delete": 2})) / 1000
    claim = f"is proven to be at least {auc:.3f} if an attacker deletes up to 2 edges"
    return run, f"The ROC-AUC on these 16 graphs {claim}. {BATCHES}"


def widths():
    run = certified("verification", "values", edges, [g.replace(y=None) for g in graphs(4)])
    return run, (
        "The values of these 4 graphs are proven to stay in intervals of mean width 2.000 if an "
        f"attacker deletes up to 2 edges. {BATCHES}"
    )


def several_tasks():
    both = Evaluation([tasks()])
    auc = math.floor(1000 * both.certified_auc({"delete": 2})) / 1000
    return both, (
        f"On average over 2 tasks, the ROC-AUC on the labelled ones of these 16 graphs is proven "
        f"to be at least {auc:.3f} if an attacker deletes up to 2 edges; {BLIND} 0.800. {BATCHES}"
    )


def folds():
    run = smoothed()[0]
    each = Evaluation(Run(run[i::4], settings=run.settings) for i in range(4))
    return each, f"On average over 4 folds, {smoothed()[1]}"


KINDS = {
    make.__name__: cache(make)
    for make in (
        *(smoothed, anchored, unlabelled, below_the_floor, balanced, the_floor, swaps),
        *(nodes, shared, whole_region, features, edits),
        *(values, scores, widths, several_tasks, folds),
    )
}
