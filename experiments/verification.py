"""Verifying GNNs of nodes: python -m experiments.verification --data FOLDER

PyG modules on Cora-ML as an undirected graph, trained on a tenth of the nodes. Nothing is tuned.
"""

import argparse
import time
import warnings
from functools import cache
from pathlib import Path

from benchmarks.verifying import on_all_nodes, split, trained, verdicts
from graphcert import Verified, load

TWO_LAYERS = ("GCN", "SAGE, sum", "SAGE, mean")
BUDGETS = (
    *({"delete": count} for count in (1, 2, 5, 10)),
    {"delete": 10, "delete/node": 1},
    {"any": 1},
    {"add": 2},
)
CASES = [
    *((kind, 2, budget) for kind in TWO_LAYERS for budget in BUDGETS),
    ("GAT", 2, {"delete": 1}),
    ("SAGE, max", 2, {"delete": 2}),
    ("SAGE, sum", 3, {"delete": 10}),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    cora = load(parser.parse_args().data / "cora_ml.npz", directed=False)[0]
    warnings.simplefilter("ignore")
    (train, test), module = split(cora), cache(lambda *which: trained(cora, *which))

    print("| module | accuracy | budget | proven | broken | open | seconds |")
    for kind, layers, budget in CASES:
        own, started = module(kind, layers), time.perf_counter()
        run = on_all_nodes(own, cora, budget)
        taken, found = time.perf_counter() - started, verdicts(run)
        accuracy = sum(run[node].prediction == run[node].y for node in test) / len(test)
        counts = " | ".join(f"{found[verdict]:,}" for verdict in ("proven", "broken", "open"))
        print(
            f"| {kind}, {layers} | {accuracy:.3f} | {budget} | {counts} | {taken:.1f} |", flush=True
        )

    print("\n| module | budget | anew | 0.1% shared | 1% shared |")
    for kind in TWO_LAYERS:
        for key, count in ("delete", 10), ("any", 1):
            verified, budget = Verified(module(kind, 2)), {key: count}
            runs = [
                verified.certify_nodes(cora, test, budget=budget, shared={key: share})
                for share in ("0.1%", "1%")
            ]
            figures = runs[0].certified_accuracy(budget), *(run.shared_accuracy for run in runs)
            print(f"| {kind} | {budget} |", " | ".join(f"{each:.3f}" for each in figures), "|")
    print(verified.certify_nodes(cora, test, budget=0, baselines=train).baselines)


if __name__ == "__main__":
    main()
