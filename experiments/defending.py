"""`defend` on nodes, values and several targets: python -m experiments.defending --data FOLDER

Each figure is a mean over splits. `defend` has its defaults, and never sees the test data.
"""

import argparse
import time
import warnings
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from statistics import mean
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from experiments.proofs import Figures, kept
from graphcert import Evaluation, Verified, defend, load, models
from graphcert._results.figures import AUC, ERROR


class Case(NamedTuple):
    file: str
    reading: dict[str, Any]
    # Of nodes: the options of `split_nodes`. Both parts beside the test are labelled.
    split: dict[str, Any] | None = None
    attack: Mapping[str, Any] = MappingProxyType({"budget": 1})
    task: str | None = None


UNDIRECTED = {"directed": False}
FIFTH, FEW = {"test": 0.8, "validation": 0.1}, {"per_class": 20, "validation": 30}
CASES = {
    "BlogCatalog": Case("BlogCatalog.mat", {}, FIFTH),
    "BlogCatalog-2": Case("BlogCatalog.mat", {}, FIFTH, {"budget": 2}),
    "Facebook": Case("facebook.zip", {}, FIFTH),
    "Cora-ML": Case("cora_ml.npz", UNDIRECTED, FEW),
    "Cora-ML-shared": Case("cora_ml.npz", UNDIRECTED, FEW, {"shared": "0.1%"}),
    "polblogs": Case("polblogs.npz", UNDIRECTED, {"test": 0.9, "validation": 0}),
    "BACE": Case("ogbg_molbace", {}, task="value"),
    "Tox21": Case("tox21.csv", {"targets": "*"}),
    "FreeSolv": Case("FreeSolv.csv", {"targets": "expt"}),
}


def of_nodes(data: Path, case: Case, seed: int, hides: bool) -> Figures:
    graph = load(data / case.file, **case.reading)[0]
    *labelled, test = graph.split_nodes(**case.split or {}, seed=seed)
    nodes = {"nodes": np.concatenate(labelled), "hidden": test if hides else None}
    started = time.monotonic()
    defence = defend(graph, **nodes, **case.attack, seed=seed)
    seconds, run = time.monotonic() - started, defence.certify_nodes(graph, test)
    own = Verified(models.EdgeBlind().fit_nodes(graph, nodes["nodes"], seed=seed))
    shared = "shared" in case.attack
    return {
        "floor": run.baselines["edge_blind"],
        "own floor": float(np.mean(np.array(own.predict_nodes(graph, test)) == graph.node_y[test])),
        "certified": run.shared_accuracy if shared else run.certified_accuracy(defence.budget),
        "clean": run.accuracy,
        "seconds": seconds,
        "chose": defence.candidates.query("chosen").name.tolist(),
    }


def of_graphs(data: Path, case: Case, seed: int, hides: bool) -> Figures:
    train, test = load(data / case.file, **case.reading).split(test=0.2, seed=seed)
    started = time.monotonic()
    defence = defend(train, **case.attack, task=case.task, seed=seed)
    seconds, is_error = time.monotonic() - started, "error" in defence.candidates
    own = Verified(models.EdgeBlind(task="value" if is_error else "class").fit(train, seed=seed))
    method = "certify_tasks" if "target" in defence.candidates else "certify_values"
    found = Evaluation([getattr(defence, method)(test)])
    floor = Evaluation([getattr(own, method)(test, budget=1)])
    figure = Evaluation.certified_error if is_error else Evaluation.certified_auc
    return {
        "floor": mean((ERROR if is_error else AUC).floor(run, 1) or 0.5 for run in found.runs),
        "own floor": figure(floor, 1),
        "certified": figure(found, 1),
        "clean": figure(found, 0),
        "seconds": seconds,
        "chose": defence.candidates.query("chosen").name.tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, nargs="+", default=[20, 21, 22])
    parser.add_argument("--show-test-nodes", action="store_true", help="Hide no node in training.")
    parser.add_argument("--cache", type=Path, help="A folder that keeps each measurement.")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    columns, hides = (
        ("floor", "own floor", "certified", "clean", "seconds"),
        not arguments.show_test_nodes,
    )
    print(f"| data | {' | '.join(columns)} | chose |")
    for name in arguments.names:
        case, found = CASES[name], []
        for seed in arguments.seeds:
            path = arguments.cache and arguments.cache / f"{name}_{seed}_{hides}.json"
            measure = of_graphs if case.split is None else of_nodes
            found.append(kept(path, measure, arguments.data, case, seed, hides))
        cells = [f"{mean(each[column] for each in found):.3f}" for column in columns]
        chose = Counter(kind for each in found for kind in each["chose"]).most_common()
        cells.append("; ".join(f"{kind} {count}" for kind, count in chose))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
