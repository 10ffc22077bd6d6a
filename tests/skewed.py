"""Data in which one class is rare."""

import numpy as np
import pytest

from graphcert import Graph
from graphcert.models._floor import candidates


def skewed(count, *, one_in=10, seed=0):
    """Paths, and cycles of marked nodes. Every rare graph is marked, and so is one common graph in
    four: accuracy gives the rare class up, and balanced accuracy does not."""
    random = np.random.default_rng(seed)

    def one(i):
        n, rare = int(random.integers(5, 7)), i % one_in == 0
        marked = rare or i % 4 == 1
        edges = [(u, (u + 1) % n) for u in range(n - (not marked))]
        about = {"node_labels": [int(marked)] * n, "node_features": np.full((n, 3), 1.0 + marked)}
        return Graph(n, edges, y="rare" if rare else "common", **about)

    return [one(i) for i in range(count)]


@pytest.fixture(autouse=True, scope="module")
def small_forests():
    """Fewer trees, and no boosted ones, which take most of the floor's time."""
    every = candidates.candidates
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(candidates, "_TREES", 5)
        patch.setattr(candidates, "candidates", lambda *given: every(*given)[:2])
        yield
