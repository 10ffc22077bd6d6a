"""python -m benchmarks [--data FOLDER] [SUITE...]"""

import argparse
import importlib
import platform
import warnings
from pathlib import Path

import joblib

SUITES = [
    *("kernels", "substructures", "gnn", "sharing", "engine", "proofs", "swaps", "nodes"),
    *("verifying", "tables", "molecules", "tasks", "scaling", "memory", "loading", "formats"),
    *("features", "accuracy", "waiting"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description="Print one Markdown table of all benchmarks.")
    parser.add_argument("suites", nargs="*", default=SUITES, help=f"of {', '.join(SUITES)}")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{joblib.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| what | graphcert | baseline | ratio | target | share of a limit |")
    print("|---|--:|--:|--:|--:|---|")
    for suite in arguments.suites:
        for row in importlib.import_module(f"benchmarks.{suite}").rows(arguments.data):
            ratio = f"{row.ratio:,.0f}" if row.ratio >= 100 else f"{row.ratio:.3g}"
            print("|", " | ".join(map(str, row._replace(ratio=ratio))), "|", flush=True)


if __name__ == "__main__":
    main()
