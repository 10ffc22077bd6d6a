"""What a run that was asked about one budget has proven, broken and left open."""

from collections import Counter
from typing import NamedTuple

from graphcert._results.certificate import Certificate
from graphcert._results.proofs.verification.proof import Verdicts
from graphcert._results.results import Results
from graphcert._text import one_line
from graphcert._threats.budget import Budget

VERDICTS = ("proven", "broken", "open")


class Broken(NamedTuple):
    position: int
    certificate: Certificate
    proof: Verdicts

    @property
    def title(self) -> str:
        name = self.certificate.name
        return f"graph {self.position}" + ("" if name is None else f" ({one_line(name, 30)})")

    @property
    def change(self) -> str:
        before, after = self.proof.prediction, self.proof.breaks[0].answer
        return f"{one_line(before, 30)} becomes {one_line(after, 30)}"


def counts(run: Results, budget: Budget) -> dict[str, int]:
    found = Counter(certificate._proof.verdict(budget) for certificate in run)
    return {verdict: found[verdict] for verdict in VERDICTS}


def broken(run: Results) -> list[Broken]:
    """Correct predictions come first: theirs are the flips that cost accuracy."""
    found = [
        Broken(position, certificate, proof)
        for position, certificate in enumerate(run)
        if isinstance(proof := certificate._proof, Verdicts) and proof.breaks
    ]
    return sorted(found, key=lambda each: not each.certificate._right)
