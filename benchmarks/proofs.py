"""Verification against `predict` on each variant, and what `defend` costs. All on one worker."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path

from benchmarks.measure import Row, in_turns, seconds, speed_row
from benchmarks.scaling import peak_bytes, tenfold
from graphcert import Dataset, Graph, Partitioned, Verified, defend, load, models
from graphcert._threats.budget import Budget
from graphcert.models._learning import remembering

_LISTED_GRAPHS, _TURNS = 12, 15


def single_flips(graph: Graph) -> list[Graph]:
    edges = set(map(tuple, graph.edges.tolist()))
    return [graph.replace(edges=edges ^ {pair}) for pair in combinations(range(graph.num_nodes), 2)]


def verifying(
    name: str,
    verified: Verified,
    test: Dataset,
    budget: Budget = 1,
    listed: Callable[[Graph], list[Graph]] = single_flips,
    target: int = 100,
) -> Iterator[Row]:
    """Only the variants that were scored count: a broken graph is left early. `target` is the
    ratio to `model.predict`."""
    certify = partial(verified.certify, test, budget=budget, workers=1)
    tried = sum(certificate._proof.tried for certificate in certify())
    variants = [each for graph in test[:_LISTED_GRAPHS] for each in listed(graph)]
    predictors = {
        "model.predict": partial(verified.model.predict, variants),
        "Verified.predict": partial(verified.predict, variants, workers=1),
    }
    ours, *others = in_turns(certify, *predictors.values(), turns=_TURNS)
    for other, taken, least in zip(predictors, others, (target, 100), strict=True):
        title = f"Verifying {name} / {other}"
        yield speed_row(title, tried / ours, len(variants) / taken, f">= {least}")


def defend_afresh(graphs: Dataset) -> None:
    """Without the floor of an earlier call."""
    remembering._results.clear()
    defend(graphs, workers=1)


def rows(data: Path) -> Iterator[Row]:
    train, test = load(data / "NCI1.zip").split()
    robust = models.WL().fit(train, budget=1)
    yield from verifying("WL, trained for one flip", Verified(robust), test)
    yield from verifying("WL, trained as usual", Verified(models.WL().fit(train)), test)

    few = train[: len(train) // 10]
    small, large = (partial(defend_afresh, graphs) for graphs in (few, train))
    small()
    little, whole, plain = (
        seconds(small, 1),
        seconds(large, 1),
        seconds(lambda: models.WL().fit(train)),
    )
    yield Row("defend / WL().fit", f"{whole:.3g} s", f"{plain:.3g} s", whole / plain, "<= 200")
    name = "defend, 10 x the graphs"
    yield Row(f"{name}: time", f"{whole:.3g} s", f"{little:.3g} s", whole / little, "<= 12")
    little, whole = peak_bytes(small) / 1e6, peak_bytes(large) / 1e6
    yield Row(f"{name}: memory", f"{whole:.3g} MB", f"{little:.3g} MB", whole / little, "<= 12")

    for name, certify in {
        "Verified": partial(Verified(robust).certify, budget=1, workers=1),
        "Partitioned": partial(Partitioned(models.WL()).fit(few).certify, workers=1),
    }.items():
        graphs = (partial(certify, list(test) * copies) for copies in (1, 10))
        yield from tenfold(f"{name}, 10 x the graphs", *graphs)
