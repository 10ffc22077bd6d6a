"""Twelve tasks against one, and the memory that values take as the graphs grow."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch_geometric.data import Batch

from benchmarks.deployed import NETWORKS, UNITS
from benchmarks.measure import Row, in_turns
from benchmarks.sharing import molecules
from graphcert import Dataset, Noise, Partitioned, Smoothed, Verified

TASKS = 12
PROOFS: dict[str, tuple[Any, dict[str, Any]]] = {
    "smoothing": (partial(Smoothed, noise=Noise.uniform(delete=0.3)), {"seed": 0}),
    "verification": (Verified, {"budget": {"delete": 2}}),
    "partition": (Partitioned, {}),
}

_PROGRAM = """
import re, sys
from graphcert import Noise, Smoothed, load, models
graphs = load(sys.argv[1], targets="expt")
smoothed = Smoothed(models.WL(task="value").fit(graphs[:100]), Noise.uniform(delete=0.3))
smoothed.certify_values(graphs[: int(sys.argv[2])], samples=1_000_000)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def with_outputs(count: int, graphs: Dataset) -> torch.nn.Module:
    """Trained on made-up targets, since all outputs of untrained weights are nearly alike."""
    torch.manual_seed(0)
    module = NETWORKS["GINE"]()
    module.head[-1] = torch.nn.Linear(UNITS, count)
    batch = Batch.from_data_list([graph.to_pyg() for graph in graphs])
    inputs = batch.x.long(), batch.edge_index, batch.edge_attr.long(), batch.batch
    targets, optimiser = torch.randn(len(graphs), count), torch.optim.Adam(module.parameters())
    for _ in range(100):
        optimiser.zero_grad()
        (module(*inputs) - targets).square().mean().backward()
        optimiser.step()
    return module.eval()


def rows(data: Path) -> Iterator[Row]:
    graphs = molecules(data, 16)
    several = [g.replace(y=None, targets={f"task {k}": g.y for k in range(TASKS)}) for g in graphs]
    modules = with_outputs(1, graphs), with_outputs(TASKS, graphs)
    for name, (kind, options) in PROOFS.items():
        one, twelve = map(kind, modules)
        works = (
            partial(twelve.certify_tasks, several, **options),
            partial(one.certify_values, graphs, **options),
        )
        many, few = in_turns(*works, turns=3)
        yield Row(f"12 tasks / 1, {name}", f"{many:.3g} s", f"{few:.3g} s", many / few, "<= 2")

    def peak(count: int) -> float:
        command = [sys.executable, "-c", _PROGRAM, str(data / "FreeSolv.csv"), str(count)]
        return int(subprocess.check_output(command)) / 1024

    peak(1)  # Compiling takes memory of its own.
    many, few = peak(300), peak(30)
    name = "Values: peak memory, 300 / 30 graphs"
    yield Row(name, f"{many:.0f} MB", f"{few:.0f} MB", many / few, "<= 1.1")
