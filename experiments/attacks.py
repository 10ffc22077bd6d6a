"""python -m experiments.attacks --data FOLDER [--small] [EXPERIMENT...]

The search against enumeration, and certificates under attack.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from graphcert import Dataset, Noise, Region, Smoothed, attack, load, models, pairs

# So light that the model still leans on the edges; one that ignores them would pass any attack.
LIGHT = Noise.uniform(add=0.002, delete=0.3)
# Labels 0 and 3 are carbon and hydrogen.
SKELETON = Noise(
    [
        Region("skeleton", pairs.within(label=[0, 3]), delete=1.0),
        Region("other", add=0.002, delete=0.6),
    ]
)
BUDGETS = {
    "skeleton=3": {"skeleton": 3},
    "delete=1": {"delete": 1},
    "delete=3": {"delete": 3},
    "any=1": {"any": 1},
}


class Scale(NamedTuple):
    splits: int = 5
    # Of the held-out graphs, and of Mutagenicity's training graphs; None is all.
    held_out: int | None = None
    training: int | None = None
    certificates: int = 200
    table_graphs: int = 200
    samples: int = 10_000
    certificate_queries: int = 1_000
    smoothed_queries: int = 200
    base_queries: int = 2_000
    epochs: int = 40


SMALL = Scale(1, 12, 60, 6, 3, 500, 20, 10, 50, 1)


@cache
def split(path: Path, seed: int = 0) -> tuple[Dataset, ...]:
    return load(path).split(test=0.2, seed=seed)


def search(data: Path, scale: Scale) -> Iterator[str]:
    """How much of what enumeration breaks at two flips the heuristics break with few queries."""
    yield "| split | graphs | broken by enumeration | by the guided search | by random search |"
    yield "|---|---|---|---|---|"
    rows = []
    for seed in range(scale.splits):
        train, test = split(data / "MUTAG", seed)
        model, test = models.WL().fit(train, seed=seed), test[: scale.held_out]
        exact = attack(model, test, 2, queries=10**6, seed=seed)
        assert all(finding.method == "enumeration" for finding in exact)
        limited = [
            sum(
                attack(
                    model, g, 2, queries=2 * g.num_pairs, method=method, seed=1000 * seed + i
                ).broken
                for i, g in enumerate(test)
            )
            for method in ("auto", "random")
        ]
        rows.append([len(test), exact.broken, *limited])
        yield row(seed, *rows[-1])
    yield row("all", *map(sum, zip(*rows, strict=True)))


def certificates(data: Path, scale: Scale) -> Iterator[str]:
    """Attacks at a largest certified budget of each graph and, as a control, far past it."""
    yield "| data | graphs | mean budget | broken | alpha allows for | broken at 4 x the budget |"
    yield "|---|---|---|---|---|---|"
    left = scale.certificates
    for name, most in (("MUTAG", left // 2), ("Mutagenicity.zip", left)):
        train, test = split(data / name)
        model = models.WL().fit(train[: scale.training], noise=LIGHT, seed=0)
        smoothed, test = Smoothed(model, LIGHT), test[: scale.held_out or 2 * left]
        run = smoothed.certify(test, samples=scale.samples, seed=0)
        fronts = {i: c.front(["add", "delete"]) for i, c in enumerate(run)}
        chosen = [i for i, front in fronts.items() if any(any(b.values()) for b in front)]
        chosen = chosen[: min(most, left)]
        left -= len(chosen)
        flips, broken, allowed, control = 0, 0, 0.0, 0
        for i in chosen:
            # The graphs take turns through the points of their fronts.
            budget = fronts[i][i % len(fronts[i])]
            larger = {key: 4 * count for key, count in budget.items()}
            options = {"run": run[i : i + 1], "queries": scale.certificate_queries, "seed": i}
            findings = attack(smoothed, test[i], budget, **options)
            flips += sum(budget.values())
            broken += findings.broken
            allowed += findings.allowed_violations
            control += attack(smoothed, test[i], larger, **options).broken
        mean = f"{flips / max(1, len(chosen)):.1f}"
        yield row(Path(name).stem, len(chosen), mean, broken, f"{allowed:.2f}", control)


def table(data: Path, scale: Scale) -> Iterator[str]:
    """Undefended and smoothed models at the same budgets."""
    train, test = split(data / "Mutagenicity.zip")
    train, test = train[: scale.training], test[: scale.table_graphs]
    yield row("accuracy", "no attack", *(f"`{name}`" for name in BUDGETS))
    yield "|---" * (2 + len(BUDGETS)) + "|"
    violations, baselines = 0, {}
    for name, make in (("WL", models.WL), ("GIN", lambda: models.GIN(epochs=scale.epochs))):
        plain = make().fit(train, seed=0)
        found = [
            attack(plain, test, budget, noise=SKELETON, queries=scale.base_queries, seed=0)
            for budget in BUDGETS.values()
        ]
        yield shares(f"{name}, undefended, under attack", found[0].accuracy, found)
        smoothed = Smoothed(make().fit(train, noise=SKELETON, seed=0), SKELETON)
        run = smoothed.certify(
            test, samples=scale.samples, seed=0, baselines=None if baselines else train
        )
        baselines = baselines or run.baselines
        found = [
            attack(smoothed, test, budget, run=run, queries=scale.smoothed_queries)
            for budget in BUDGETS.values()
        ]
        violations += sum(findings.violations for findings in found)
        yield shares(f"{name}, smoothed, under attack", run.accuracy, found)
        certified = [run.accuracy, *map(run.certified_accuracy, BUDGETS.values())]
        yield row(f"{name}, smoothed, certified", *(f"{share:.3f}" for share in certified))
    for name, key in (("Edge-blind model", "edge_blind"), ("Majority class", "majority")):
        yield row(name, *[f"{baselines[key]:.3f}"] * (1 + len(BUDGETS)))
    yield f"\nBroken inside a certified budget: {violations}"


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def shares(name: str, clean: float, found: list[Any]) -> str:
    return row(name, f"{clean:.3f}", *(f"{findings.attacked_accuracy:.3f}" for findings in found))


EXPERIMENTS = {"search": search, "certificates": certificates, "table": table}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Attack undefended and smoothed models.")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(EXPERIMENTS)}; by default all")
    parser.add_argument("--data", type=Path, required=True, help="holds MUTAG/, Mutagenicity.zip")
    parser.add_argument("--small", action="store_true", help="a quick run that shows nothing")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {unknown.pop()!r}")
    for needed in ("MUTAG", "Mutagenicity.zip"):
        if not (options.data / needed).exists():
            parser.error(f"{options.data} holds no {needed}")
    for name in options.names or EXPERIMENTS:
        print(f"\n{name}\n")
        for line in EXPERIMENTS[name](options.data, SMALL if options.small else Scale()):
            print(line, flush=True)


if __name__ == "__main__":
    main()
