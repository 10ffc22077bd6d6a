"""Two workers against one, and ten times the graph, the graphs or the samples."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.limits import bandwidth_share
from benchmarks.measure import Row, certify_rate, seconds, speed_row
from graphcert import Graph, Noise, Region, Smoothed, load, models, pairs

Work = Callable[[], object]


def sparse_graph(nodes: int, y: int = 0) -> Graph:
    """Ten edges for each node, and four node labels."""
    random = np.random.default_rng(y)
    ends = np.sort(random.integers(nodes, size=(10 * nodes, 2)), axis=1)
    edges = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0)
    return Graph(nodes, edges, y=y, node_labels=random.integers(4, size=nodes))


def sparse_noise(nodes: int) -> Noise:
    """The same expected flips for each node, whatever their number."""
    inner = Region("inner", pairs.within(label=[0, 1]), add=1 / nodes, delete=0.3)
    return Noise([inner, Region("outer", add=0.2 / nodes, delete=0.1)])


def light_noise(nodes: int) -> Noise:
    """Three flips for every 20,000 nodes, so that most colours stay as they are."""
    return Noise.uniform(add=1e-4 / nodes, delete=1e-5)


def peak_bytes(work: Work) -> int:
    """Numba's arrays count too, since it allocates through Python."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def tenfold(name: str, small: Work, large: Work) -> Iterator[Row]:
    small()
    few, many = seconds(small, 5), seconds(large)
    yield Row(f"{name}: time", f"{many:.3g} s", f"{few:.3g} s", many / few, "<= 12")
    few, many = peak_bytes(small) / 1e6, peak_bytes(large) / 1e6
    yield Row(f"{name}: memory", f"{many:.3g} MB", f"{few:.3g} MB", many / few, "<= 12")


def rows(data: Path) -> Iterator[Row]:
    train, test = load(data / "MUTAG").split()
    noise = Noise.uniform(flip=0.02)
    smoothed = Smoothed(models.WL().fit(train, noise=noise), noise)
    two, one = (certify_rate(smoothed, test, workers=workers) for workers in (2, 1))
    yield speed_row("WL, 2 workers / 1", two, one, ">= 1.7")

    certify = partial(smoothed.certify, seed=0)
    graphs = (partial(certify, list(test) * copies) for copies in (1, 10))
    yield from tenfold("10 x the graphs", *graphs)
    yield from tenfold("10 x the samples", *(partial(certify, test, samples=n) for n in (1e5, 1e6)))

    model = models.WL().fit([sparse_graph(100, y) for y in (0, 1)])
    sizes = [(sparse_noise(nodes), sparse_graph(nodes)) for nodes in (10_000, 100_000)]
    draws = (partial(noise.sample, graph, 64, seed=0) for noise, graph in sizes)
    yield from tenfold("10 x the nodes, sample", *draws)
    runs = (partial(Smoothed(model, n).certify, g, samples=512, seed=0) for n, g in sizes)
    yield from tenfold("10 x the nodes, certify", *runs)
    light = [(light_noise(graph.num_nodes), graph) for _, graph in sizes]
    runs = (partial(Smoothed(model, n).certify, g, samples=512, seed=0) for n, g in light)
    yield from tenfold("10 x the nodes, certify under light noise", *runs)

    small, large = (certify_rate(Smoothed(model, n), [g], 512) for n, g in sizes)
    # In each round, an edge reads the 8-byte colour of its far end, and reads and writes its sum.
    traffic = large * model.rounds * sizes[1][1].num_edges * 3 * 8
    yield speed_row("WL, 100,000 / 10,000 nodes", large, small, limit=bandwidth_share(traffic))
