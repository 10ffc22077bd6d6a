"""python -m experiments.paper [OPTIONS] [EXPERIMENT...]"""

import argparse
from dataclasses import replace
from pathlib import Path

from experiments.paper import mutag, nspd
from experiments.paper.common import SMALL, Scale
from experiments.paper.synthetic import Synthetic

NAMES = ["headline", "sweep", "kernels", "sample_sizes", "nspd_votes", "mutag"]
# These take longer than all the others together, so they run only when named.
SLOW = ["nspd_certificates"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Redo the paper's experiments and figures.")
    parser.add_argument("names", nargs="*", default=NAMES, help=f"of {', '.join(NAMES + SLOW)}")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds MUTAG/")
    parser.add_argument("--out", type=Path, default=Path("out/paper"))
    parser.add_argument("--workers", type=int, help="by default, every core")
    parser.add_argument("--small", action="store_true", help="a quick run that shows nothing")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(NAMES + SLOW):
        parser.error(f"there is no experiment {unknown.pop()!r}")
    if "mutag" in options.names and not (options.data / "MUTAG").is_dir():
        parser.error(f"{options.data} holds no folder MUTAG; give --data (make paper DATA=...)")
    scale = replace(SMALL if options.small else Scale(), workers=options.workers)
    options.out.mkdir(parents=True, exist_ok=True)
    synthetic = Synthetic(scale, options.out)
    for name in options.names:
        print(f"\n{name}")
        if name == "mutag":
            lines = mutag.experiment(options.data, scale, options.out)
        elif name.startswith("nspd_"):
            lines = getattr(nspd, name.removeprefix("nspd_"))(scale)
        else:
            lines = getattr(synthetic, name)()
        for line in lines:
            print(f"  {line}", flush=True)
    print(f"\nThe figures are in {options.out}.")


if __name__ == "__main__":
    main()
