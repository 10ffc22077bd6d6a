"""What a run that was asked about one budget has proven, broken and left open."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from graphcert._errors import GraphCertError
from graphcert._results.proofs.verification.proof import Verdicts
from graphcert._results.results import Results
from graphcert._text import one_line
from graphcert._threats.budget import Budget

VERDICTS = ("proven", "broken", "open")
ENDED = (
    "A graph's search ends at its first counterexample, which can leave smaller budgets open. "
    "Verify one of those alone for its full figure."
)


class Broken(NamedTuple):
    position: int
    name: str | None
    right: bool
    proof: Verdicts
    noun: str

    @property
    def title(self) -> str:
        name = self.name
        if self.noun == "node":
            return f"node {one_line(name, 30)}"
        return f"graph {self.position}" + ("" if name is None else f" ({one_line(name, 30)})")

    @property
    def change(self) -> str:
        before, after = self.proof.prediction, self.proof.breaks[0].answer
        return f"the answer changes from {one_line(before, 30)} to {one_line(after, 30)}"


def counts(run: Results, budget: Budget) -> dict[str, int]:
    found = Counter(certificate._proof.verdict(budget) for certificate in run)
    return {verdict: found[verdict] for verdict in VERDICTS}


def ended_early(run: Results, budget: Budget) -> bool:
    """Whether the budget is open on a graph that other flips broke."""
    return any(each.proof.verdict(budget) == "open" for each in broken(run))


def understated(runs: Iterable[Results], budgets: Collection[Budget]) -> list[str]:
    """A note for figures that are shown without their counts of open graphs, if they need one."""
    for run in runs:
        if run._method.budget_asked() is not None:
            for budget in budgets:
                with suppress(GraphCertError):  # It names another run's regions.
                    if run._method.covers(budget) and ended_early(run, budget):
                        return [ENDED]
    return []


def broken(run: Results) -> list[Broken]:
    """Correct predictions come first: theirs are the flips that cost accuracy."""
    found = [
        Broken(position, certificate.name, certificate._right, proof, run._noun)
        for position, certificate in enumerate(run)
        if isinstance(proof := certificate._proof, Verdicts) and proof.breaks
    ]
    return sorted(found, key=lambda each: not each.right)
