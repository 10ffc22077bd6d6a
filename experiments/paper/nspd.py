"""Why the built-in NSPD misses (1, 45) on cliques, and GraKeL's does not."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from grakel import NeighborhoodSubgraphPairwiseDistance
from scipy.stats import binom
from sklearn.svm import SVC

from experiments.paper.common import Scale
from experiments.paper.normalised_nspd import DISTANCE, RADIUS, NormalisedNSPD
from graphcert import Certificate, Graph, Noise, Samples, Smoothed, datasets, models

SAMPLES, BUDGET, P_MOTIF = 10_000, {"motif": 1, "random": 45}, 0.01
CHORDS = np.array([(u, v) for u in range(10) for v in range(u + 2, 10) if v - u < 9])
# At P_MOTIF, one sample in 19 million flips more chords than these.
FLIPS = range(7)


def grakel(node_labels: str = "degree") -> models.GraKeL:
    kernel = NeighborhoodSubgraphPairwiseDistance(r=RADIUS, d=DISTANCE, normalize=True)
    return models.GraKeL(kernel, SVC(kernel="precomputed"), node_labels=node_labels)


def votes(scale: Scale) -> Iterator[str]:
    """Wrong votes by the number of flipped chords. Plain sampling would seldom reach 3 or more."""
    task = datasets.motifs(train=scale.train, validation=2 * scale.per_stratum, test=0)
    yield f"(1, 45) allows {most_wrong_votes(task.noise(motif=P_MOTIF))} wrong votes in {SAMPLES:,}"
    yield f"wrong among {scale.per_stratum} samples at each of {list(FLIPS)} flipped chords:"
    random, noise = np.random.default_rng(0), task.noise(motif=0)
    strata = [[with_flipped_chords(g, k, noise, random) for g in task.validation] for k in FLIPS]
    truth = np.array([graph.y for graph in task.validation])
    chances = binom.pmf(FLIPS, len(CHORDS), P_MOTIF)
    for title, model in {
        "GraKeL": grakel(),
        "GraKeL, no degrees": grakel("stored"),
        "built-in": models.NSPD(radius=RADIUS, distance=DISTANCE, degrees=True),
        "built-in counts, SVC": NormalisedNSPD(by_level=False),
        "built-in counts by level, SVC": NormalisedNSPD(by_level=True),
    }.items():
        model.fit(task.train)
        wrong = np.array([[_vote(model, each) for each in stratum] for stratum in strata]) != truth
        for y, name in enumerate(("cycles", "cliques")):
            counts = wrong[:, truth == y].sum(axis=1)
            expected = SAMPLES * chances @ counts / scale.per_stratum
            yield f"  {title}, {name}: {counts.tolist()}, so {expected:.2f} in {SAMPLES:,}"


def certificates(scale: Scale) -> Iterator[str]:
    """The same from plain votes. GraKeL takes minutes a graph, so it gets one of each class."""
    task = datasets.motifs(train=scale.train, validation=0, test=scale.test)
    for title, model, graphs in [
        ("built-in counts, SVC", NormalisedNSPD(by_level=False), task.test),
        ("GraKeL", grakel(), task.test[:2]),
    ]:
        smoothed = Smoothed(model.fit(task.train), task.noise(motif=P_MOTIF))
        run = smoothed.certify(graphs, samples=scale.slow_samples, seed=0, workers=scale.workers)
        wrong = max(c.samples - c.votes.get(c.y, 0) for c in run)
        yield (
            f"{title}: {run.certified_accuracy(BUDGET):.0%} of {len(graphs)} graphs at (1, 45); "
            f"at most {wrong} wrong votes"
        )


def most_wrong_votes(noise: Noise) -> int:
    def certifies(wrong: int) -> bool:
        tally = {0: SAMPLES - wrong, 1: wrong}
        return Certificate.from_votes(noise, pilot={0: 1}, votes=tally, alpha=0.01).certifies(
            BUDGET
        )

    return next(wrong for wrong in range(SAMPLES) if not certifies(wrong)) - 1


def with_flipped_chords(
    graph: Graph, count: int, noise: Noise, random: np.random.Generator
) -> Samples:
    """One sample of the noise, around the graph with so many of its chords flipped."""
    chosen = random.choice(CHORDS, count, replace=False)
    edges = set(map(tuple, graph.edges.tolist())) ^ set(map(tuple, chosen.tolist()))
    return noise.sample(Graph(graph.num_nodes, sorted(edges)), 1, seed=int(random.integers(2**32)))


def _vote(model: Any, sample: Samples) -> int:
    answer = model(sample)[0]
    return int(answer.argmax() if answer.ndim else answer)
