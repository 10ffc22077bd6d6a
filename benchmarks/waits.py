"""One job of `waiting.py`, in a fresh process and on whichever graphcert is on the path.

python benchmarks/waits.py JOB DATA prints its figures as JSON.
"""

import json
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.io import loadmat
from scipy.sparse import csr_array, triu

from graphcert import Dataset, Graph, defend, load, models
from graphcert._graphs.node_set import NodeSet
from graphcert.models._nodes.floor import baselines_by_figure

_Result = TypeVar("_Result")


def timed(work: Callable[[], _Result]) -> tuple[_Result, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def defending(path: Path, warm_up: Path | None) -> dict[str, float]:
    """The warm-up has other graphs, so that it leaves nothing trained behind."""
    if warm_up is not None:
        defend(load(warm_up)[::2], seed=1, progress=False)
    train, test = load(path).split()
    defence, seconds = timed(lambda: defend(train, progress=False))
    return {"seconds": seconds, "accuracy": defence.certify(test).certified_accuracy(1)}


def floor_of_nodes(path: Path) -> dict[str, float]:
    """The one that stands beside a run. A fifth of the nodes are for training."""
    stored = loadmat(path)  # The last release cannot load its classes.
    y, edges = stored["Label"].ravel(), np.transpose(triu(stored["Network"], 1).nonzero())
    graph = Graph(len(y), edges, node_features=csr_array(stored["Attributes"]), node_y=y)
    parts = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    train, test = (NodeSet(graph, nodes) for nodes in parts)
    found, seconds = timed(lambda: baselines_by_figure(train, test))
    return {"seconds": seconds, "accuracy": found["accuracy"]["edge_blind"]}


def floor_of_graphs(classes: int) -> dict[str, float]:
    """Each of 500 kinds of graph has its own mix of 12 labels. A class is every so many kinds."""
    random = np.random.default_rng(0)
    mixes = random.dirichlet(np.ones(12), 500)
    graphs = Dataset(
        Graph(n, [], node_labels=random.choice(12, n, p=mixes[i % 500]), y=f"class {i % classes}")
        for i, n in enumerate(random.integers(20, 40, 2_000))
    )
    models.EdgeBlind().fit(Dataset(g for g in graphs if g.y in ("class 0", "class 1"))[:40])
    _, seconds = timed(lambda: models.EdgeBlind().fit(graphs, seed=1))
    tracemalloc.start()
    models.EdgeBlind().fit(graphs, seed=2)
    return {"seconds": seconds, "bytes": tracemalloc.get_traced_memory()[1]}


JOBS: dict[str, Callable[[Path], dict[str, float]]] = {
    "first use": lambda data: defending(data / "MUTAG", None),
    "MUTAG": lambda data: defending(data / "MUTAG", data / "MUTAG"),
    "NCI1": lambda data: defending(data / "NCI1.zip", data / "MUTAG"),
    "BlogCatalog": lambda data: floor_of_nodes(data / "BlogCatalog.mat"),
    "BlogCatalog twice": lambda data: {
        call: floor_of_nodes(data / "BlogCatalog.mat")["seconds"] for call in ("first", "second")
    },
    "2 classes": lambda _: floor_of_graphs(2),
    "500 classes": lambda _: floor_of_graphs(500),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(JOBS[sys.argv[1]](Path(sys.argv[2]))))
