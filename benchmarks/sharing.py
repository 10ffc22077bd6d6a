"""Deployed networks on BACE's molecules, against their own `forward` on ready-made batches."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import torch
from torch.nn import Module
from torch_geometric.data import Batch

from benchmarks.deployed import NETWORKS
from benchmarks.measure import Row, in_turns, seconds, speed_row
from graphcert import Dataset, Graph, Noise, Smoothed, Verified, load, models

DELETING, SPARSE, DENSE = "delete=0.3", "add=0.002,delete=0.6", "add=0.2,delete=0.04"
SAMPLES = 100_000
# A network, its noise, how many molecules it votes on, and its target.
CASES = [
    ("GINE", DELETING, 40, ">= 100"),
    ("GATv2", DELETING, 40, ">= 30"),
    ("A gated layer with max", DELETING, 40, ">= 30"),
    ("GIN", SPARSE, 40, ">= 35"),
    ("GAT", SPARSE, 40, ">= 35"),
    ("AttentiveFP", DELETING, 8, ">= 20"),
    ("PNA", DELETING, 8, ">= 20"),
]

_MEMORY = """
import re, sys
from pathlib import Path
from benchmarks.sharing import NETWORKS, SPARSE, Smoothed, molecules, noise_of
graphs = molecules(Path(sys.argv[1]), 1)
Smoothed(NETWORKS["GAT"](), noise_of(SPARSE)).certify(graphs, samples=int(sys.argv[2]))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def noise_of(text: str) -> Noise:
    return Noise.uniform(**{k: float(v) for k, v in (part.split("=") for part in text.split(","))})


def molecules(data: Path, count: int, *, all_unlike: bool = False) -> Dataset:
    """A random choice. An atom's feature is its element, or else a number that no other has."""
    bace = load(data / "ogbg_molbace")
    elements = sorted({label for graph in bace for label in graph.node_labels.tolist()})

    def embedded(graph: Graph) -> Graph:
        atoms = np.searchsorted(elements, graph.node_labels)
        atoms = np.arange(graph.num_nodes) if all_unlike else atoms
        return graph.replace(node_features=atoms[:, None])

    return Dataset(
        embedded(bace[i]) for i in np.random.default_rng(0).permutation(len(bace))[:count]
    )


def own_forward(module: Module, graphs: Dataset, noise: Noise) -> tuple[Callable[[], None], int]:
    """The quickest of several ways to score ready-made batches, and the samples that it scores.

    They differ in the size of a batch, and in whether the cores share a batch or take one each.
    """
    cores, each = joblib.cpu_count(), 2048 // len(graphs)
    drawn = [data for graph in graphs for data in noise.sample(graph, each, seed=0).pyg()]
    names = [
        a for a in module.forward.__code__.co_varnames if a in ("x", "edge_index", "edge_attr")
    ]

    def score(batch: Batch) -> None:
        with torch.inference_mode():
            module(*(batch[name] for name in names), batch.batch).argmax(1)

    def score_all(batches: list[Batch], threads: int) -> None:
        torch.set_num_threads(cores // threads)
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(score, batches))

    module.eval()
    ways = []
    for size in (32, 64, 128, 256, 512):
        batches = [Batch.from_data_list(drawn[i : i + size]) for i in range(0, len(drawn), size)]
        ways += [partial(score_all, batches, threads) for threads in {1, cores}]
    return min(ways, key=partial(seconds, repeats=2)), len(drawn)


def against_forward(label: str, network: str, text: str, graphs: Dataset, target: str) -> Row:
    module, noise = NETWORKS[network](), noise_of(text)
    smoothed = Smoothed(module, noise)
    smoothed.certify(graphs[:1], samples=SAMPLES, seed=0)
    forward, count = own_forward(module, graphs, noise)
    ours, *theirs = in_turns(
        partial(smoothed.certify, graphs, samples=SAMPLES, seed=0), *[forward] * 3
    )
    name = f"{label}, BACE, {text}"
    return speed_row(name, len(graphs) * SAMPLES / ours, count / min(theirs), target)


def against_ordinary(name: str, module: Module, certify: Callable[[object], int]) -> Row:
    """`certify` returns how many samples or variants it scored."""
    fast, ordinary = (partial(certify, models.PyG(module, fast=fast)) for fast in (True, False))
    count = fast()
    return speed_row(name, *(count / taken for taken in in_turns(fast, ordinary)), "")


def rows(data: Path) -> Iterator[Row]:
    torch.manual_seed(0)
    for network, text, count, target in CASES:
        yield against_forward(network, network, text, molecules(data, count), target)
    unlike = molecules(data, 16, all_unlike=True)
    for network, text in (("GINE", DELETING), ("GIN", SPARSE)):
        yield against_forward(f"{network}, no two atoms alike", network, text, unlike, "")

    few, more, dense = molecules(data, 4), molecules(data, 40), noise_of(DENSE)

    def vote(model: object) -> int:
        Smoothed(model, dense).certify(few, samples=10_000, seed=0)
        return 10_000 * len(few)

    def verify(model: object) -> int:
        return sum(c._proof.tried for c in Verified(model).certify(more, budget=1))

    for network in ("GIN", "GAT"):
        yield against_ordinary(f"{network} / fast path off, {DENSE}", NETWORKS[network](), vote)
    steady = NETWORKS["GAT"]()
    steady.head[-1].bias.data[0] += 1  # So that no variant ends a search early.
    yield against_ordinary("Verifying GAT at one flip / fast path off", steady, verify)

    def peak(samples: int) -> float:
        command = [sys.executable, "-W", "ignore", "-c", _MEMORY, str(data), str(samples)]
        return int(subprocess.check_output(command)) / 1024

    many, less = peak(10_000_000), peak(1_000_000)
    name = "GAT: peak memory, N = 1e7 / 1e6"
    yield Row(name, f"{many:.0f} MB", f"{less:.0f} MB", many / less, "<= 1.1")
