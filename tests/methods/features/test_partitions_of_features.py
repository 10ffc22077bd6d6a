"""A flipped feature changes one part at most, and no attack breaks a certified budget."""

import numpy as np
import pytest

from graphcert import Partitioned
from graphcert._methods.partition.subgraph_votes import TargetParts
from graphcert._threats.pairs.layout import PairIndex
from tests.methods.features import bits
from tests.methods.features.bits import QUIET, regions, tiny, variants

pytestmark = pytest.mark.filterwarnings("ignore::graphcert.GraphCertWarning")

# Noise-free, noisy, and erased in two ways.
NOISES = [{}, {"delete": 0.3}, {"delete": 1}, {"flip": 0.5}]
MIXED = {"features+own+any+nodes.label+nodes.delete": 1}


def shown(part):
    return part.edges.tolist(), bits.matrix(part.nodes.features).tolist()


@pytest.mark.parametrize("noise", NOISES)
def test_a_flip_changes_as_many_parts_as_it_is_charged(noise):
    graph = tiny(len(noise), 5, 5, is_sparse="delete" in noise)
    classifier = Partitioned(bits.of_graphs(0, 0), regions(5, **noise), parts=3, by="nodes")
    method = classifier._method

    def of_graph(each):
        return list(map(shown, classifier.subgraphs(each)))

    def of_target(each):
        parts = TargetParts(method, PairIndex(method.regions._pairs, each))
        return [shown(parts.holding(np.flatnonzero(parts.home == n), 2, n)[0]) for n in range(3)]

    for split in (of_graph, of_target):
        for key in ("own", "features"):
            clean, *others = map(split, variants(graph, {key: 1}))
            changed = {sum(a != b for a, b in zip(clean, each, strict=True)) for each in others}
            is_erased = key == "own" and sum(noise.values()) in (0.5, 1)
            assert changed == {0 if is_erased else 1}
            assert method.axes_that_cost(int(not is_erased)) >= set(method.threat.reach(key))


@pytest.mark.parametrize("noise", NOISES[::2])
def test_no_attack_breaks_a_certificate_of_a_graph(noise):
    own, certified = regions(nodes=True, **noise), 0
    for seed in range(3):
        graph = tiny(seed, 5)
        classes = Partitioned(bits.of_graphs(seed, 0.3), own, parts=3, by="nodes", classes=[0, 1])
        (certificate,) = classes.certify(graph, **QUIET)
        values = Partitioned(bits.of_values(seed), own, parts=3, by="nodes")
        (bounds,) = values.certify_values(graph, **QUIET)
        for budget in (MIXED, {"own": 3})[: 1 + bool(noise)]:
            attacked, (low, high) = variants(graph, budget), bounds.interval(budget)
            assert all(low <= v <= high for v in values.predict_values(attacked, **QUIET))
            if certificate.certifies(budget):
                certified += 1
                assert set(classes.predict(attacked, **QUIET)) == {certificate.prediction}
        assert (certificate.radius("own") == np.inf) == bool(noise)
    assert certified


def test_a_target_s_own_features_are_covered():
    """The model reads nothing else, so that showing them to every part would move every vote."""
    graph, budget = tiny(3, 6, 5), {"features+own": 1}
    model = bits.one_by_one(lambda one: one.nodes.features[:, :-1].sum(axis=1) % 2 > 0)
    classifier = Partitioned(model, regions(5), parts=9, by="nodes", classes=[False, True])
    run = classifier.certify_nodes(graph, range(3), **QUIET)
    assert any(certificate.certifies(budget) for certificate in run)
    for each in variants(graph, budget):
        for before, after in zip(
            run, classifier.predict_nodes(each, range(3), **QUIET), strict=True
        ):
            assert after == before.prediction or not before.certifies(budget)
