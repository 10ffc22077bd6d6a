"""Runs with the keys and files that no fixture has."""

import numpy as np

from graphcert import (
    Certificate,
    FeatureRegion,
    Graph,
    NodeRegion,
    Noise,
    Region,
    Run,
    Smoothed,
    Verified,
    attack,
    pairs,
)
from tests.runs import NOISE, certify, growing, is_dense


def has_words(samples):
    return [int(sample.nodes.features.sum() > 3) for sample in samples]


def has_few_edges(samples):
    return (np.diff(samples.offsets) < 3) * 1


def has_neighbours(samples):
    return (samples.dense().sum(axis=2) > 0) * 1


PATH = Graph(
    4,
    [(0, 1), (1, 2), (2, 3)],
    y=0,
    node_ids=["a", 1, (2, 3), 4.5],
    node_labels=["C", "N", "C", "C"],
    node_features=np.eye(4),
    edge_features=[[1.0], [2.0], [1.0]],
    node_attrs={"age": [1.5, 2.0, np.inf, 0.0]},
    node_y=[0, 1, 1, 0],
)


def write(folder):
    certify(folder / "sequential", graphs=growing(2), until=1)

    odd = Region("odd", pairs.where(lambda nodes, u, v: (u + v) % 2 == 1), flip=0.1)
    noise = Noise([odd, *NOISE.regions])
    by_hand = [
        Certificate.from_bounds(noise, p_lower=0.9, prediction=b"x"),
        Certificate.from_votes(noise, votes={"a": 90, (1, 2): 0}, pilot={"a": 9}, alpha=0.01),
    ]
    Run(by_hand).save(folder / "by-hand")

    words = [Graph(4, PATH.edges, node_features=np.eye(4), y=1)]
    smoothed = Smoothed(has_words, Noise([FeatureRegion(flip=0.01)]), deterministic=True)
    run = smoothed.certify(words, samples=100, seed=0, out=folder / "features")
    attack(smoothed, words, {"features": 1}, run=run, queries=20, samples=100)

    regions = Noise([Region("edges"), NodeRegion("atoms")])
    verified, budget = Verified(has_few_edges, regions), {"delete": 1, "atoms.delete": 1}
    run = verified.certify([PATH], budget=budget, out=folder / "edits")
    attack(verified, [PATH], budget, run=run, queries=20)

    Verified(is_dense).certify(growing(2), budget=2, limit=30, out=folder / "limit")

    smoothed = Smoothed(has_neighbours, Noise([NodeRegion("atoms", drop=0.3)]))
    smoothed.certify_nodes(PATH, [0, 1], samples=100, seed=0, out=folder / "dropped")
