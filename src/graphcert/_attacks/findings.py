"""What an attack found, and whether that lies inside a certificate."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np
from scipy import special

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.targets import scored_label
from graphcert._results.attacks import Outcome, Status, Verdict
from graphcert._results.certificate import Certificate
from graphcert._results.proofs.molecules.description import plain_scores
from graphcert._tasks.task import Task
from graphcert._threats.budget import NodeLimits, Quotas, format_budget, has_share
from graphcert._threats.molecules.edit import MoleculeEdit
from graphcert._threats.pairs.flips import are_edges
from graphcert._threats.pairs.region import deletes
from graphcert._threats.regions import Edit
from graphcert._threats.threat import Scale, Threat
from graphcert._types import Label
from graphcert._wording import some


@dataclass(frozen=True)
class Finding:
    """One graph under attack. For a node, `graph` has its class as `y`, and its id as `name`.

    `status` is "broken", with a counterexample; "robust", where no graph within the budget gets
    another answer; "not found", which proves nothing; or "abstained", with no answer to change.
    """

    status: Status
    graph: Graph
    # The answer before the attack, and after it.
    prediction: Label
    answer: Label
    # Pairs of node ids. An edge that gets other features is in both.
    added: list[tuple[Label, Label]]
    deleted: list[tuple[Label, Label]]
    # The votes that confirmed an attack: fresh ones if smoothed, or those of the parts.
    votes: dict[Label, int]
    method: str | None
    queries: int
    # Whether the graph's certificate covers the flips that broke it.
    violation: bool
    _outcome: Outcome = field(repr=False)
    _verdict: Verdict = field(repr=False)

    @property
    def switched(self) -> list[tuple[Label, int]]:
        """The node features that were flipped, each as a node id and a column."""
        return [(plain(self.graph.node_ids[node]), column) for node, column in self._outcome.cells]

    @property
    def edits(self) -> tuple[Edit, ...]:
        """The attacks on nodes, or a molecule's edits, as in `Check.edits`."""
        return self._outcome.edits

    @property
    def scores(self) -> tuple[tuple[float, ...], ...] | None:
        """For edits of a molecule, as in `Check.scores`."""
        return self._outcome.scores or None

    @property
    def _twin(self) -> dict[str, Any]:
        """The cells of an edited molecule."""
        if not (self.edits and isinstance(last := self.edits[-1], MoleculeEdit)):
            return {}
        before, after = map(plain_scores, self.scores or ((), ()))
        return {"counterexample": last.smiles, "scores": before, "scores_after": after}

    @property
    def _edits_in_words(self) -> list[str]:
        return [edit.in_words(self.graph) for edit in self.edits]

    @property
    def counterexample(self) -> Graph | None:
        """The graph with the flips made."""
        return self._outcome.applied_to(self.graph) if self.status == "broken" else None

    def __repr__(self) -> str:
        if self.status != "broken":
            return f"Finding({self.status}, prediction={self.prediction!r}, queries={self.queries})"
        shown = [] if self._twin else [f"added={self.added}", f"deleted={self.deleted}"]
        if self.switched:
            shown.append(f"switched={self.switched}")
        shown += self._edits_in_words
        if self.violation:
            shown.append("VIOLATES ITS CERTIFICATE")
        return f"Finding(broken, {self.prediction!r} -> {self.answer!r}, {', '.join(shown)})"


def finding_of(graph: Graph, outcome: Outcome, verdict: Verdict) -> Finding:
    pairs = np.array(outcome.flips, np.int64).reshape(-1, 2)
    deletes = are_edges(graph, pairs)
    if outcome.features:
        deletes = np.array([row is None for row in outcome.features])
    added, deleted = (
        [(u, v) for u, v in graph.node_ids[pairs[chosen]].tolist()]
        for chosen in (~deletes, deletes)
    )
    return Finding(
        outcome.status,
        graph,
        outcome.prediction,
        outcome.answer,
        added,
        deleted,
        dict(outcome.votes),
        outcome.method,
        outcome.queries,
        verdict.violation,
        outcome,
        verdict,
    )


class Findings(Sequence[Finding]):
    """A finding per graph, in the order of the graphs, all at one budget.

    If `anchored`, regions or node data that came from a clean graph's edges were kept as they are.
    """

    def __init__(
        self,
        findings: Iterable[Finding],
        budget: Quotas,
        seed: int,
        anchored: bool,
        task: Task,
        threat: Threat,
    ) -> None:
        """Made by `attack`."""
        self._threat = threat
        self._findings, self._task = tuple(findings), task
        self.budget, self.seed, self.anchored = dict(budget), seed, anchored

    def __len__(self) -> int:
        return len(self._findings)

    def __iter__(self) -> Iterator[Finding]:
        return iter(self._findings)

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> "Findings": ...
    def __getitem__(self, index: int | slice) -> "Finding | Findings":
        if isinstance(index, slice):
            return Findings(
                self._findings[index],
                self.budget,
                self.seed,
                self.anchored,
                self._task,
                self._threat,
            )
        return self._findings[index]

    @property
    def broken(self) -> int:
        return sum(finding.status == "broken" for finding in self)

    @property
    def without_flips(self) -> int:
        """The graphs on which the budget's share is rounded down to no flip."""
        shared = self if has_share(self.budget) else ()
        return sum(self._threat.rounds_to_nothing(self.budget, Scale.of(f.graph)) for f in shared)

    @property
    def accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly before the attack."""
        labelled = self._labelled()
        return sum(self._task.is_right(f.prediction, f.graph.y) for f in labelled) / len(labelled)

    @property
    def attacked_accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly, and were not broken."""
        labelled = self._labelled()
        held = [
            self._task.is_right(f.prediction, f.graph.y) and f.status != "broken" for f in labelled
        ]
        return sum(held) / len(held)

    @property
    def violations(self) -> int:
        """The number of graphs that were broken by flips that their certificate covers."""
        return sum(finding.violation for finding in self)

    @property
    def allowed_violations(self) -> float:
        """The most violations to expect, on average, from certificates and confirmations that
        each err as often as their alpha allows."""
        return math.fsum(f._verdict.certificate_alpha + f._verdict.confirmation_alpha for f in self)

    def to_frame(self) -> Any:
        """A pandas table with a row per graph."""
        import pandas as pd

        frame = pd.DataFrame([row_of(finding) for finding in self], columns=_COLUMNS, dtype=object)
        if any(finding.switched for finding in self):
            frame["switched"] = [finding.switched for finding in self]
        if any(finding.edits for finding in self):
            frame["edits"] = [finding._edits_in_words for finding in self]
        for key in next(filter(None, (finding._twin for finding in self)), ()):
            frame[key] = [finding._twin.get(key) for finding in self]
        return frame.astype({"queries": int, "violation": bool}).rename_axis("index")

    def _labelled(self) -> list[Finding]:
        labelled = [finding for finding in self if scored_label(finding.graph) is not None]
        if not labelled:
            raise GraphCertError("None of these graphs has a label y, so there is no accuracy.")
        return labelled

    def __repr__(self) -> str:
        robust = sum(finding.status == "robust" for finding in self)
        violations = f", VIOLATIONS={self.violations}" if self.violations else ""
        anchored = ", anchored" if self.anchored else ""
        idle = f", without_flips={count}" if (count := self.without_flips) else ""
        return (
            f"Findings({len(self)} {self._task.noun}s at {format_budget(self.budget)}, "
            f"broken={self.broken}, robust={robust}{idle}{violations}{anchored})"
        )


_COLUMNS = (
    *("name", "y", "prediction", "status", "answer", "added", "deleted"),
    *("method", "queries", "violation"),
)


def row_of(finding: Finding) -> dict[str, Any]:
    keys = (*_COLUMNS, "switched") if finding.switched else _COLUMNS
    row = {key: getattr(finding.graph if key in ("name", "y") else finding, key) for key in keys}
    return row | ({"edits": finding._edits_in_words} if finding.edits else {}) | finding._twin


def verdict_on(certificate: Certificate, budget: Quotas, outcome: Outcome, alpha: float) -> Verdict:
    """`alpha` is the chance that the confirmation errs."""
    capacity = certificate._capacity
    reached = sorted(capacity.threat.reached(budget))
    at_risk = any(
        capacity.sizes[axis] and _covers(certificate, [0] * axis + [1], NodeLimits())
        for axis in reached
    )
    kept = outcome.limits_kept(capacity.threat, budget)
    violation = outcome.status == "broken" and _covers(certificate, outcome.spent, kept)
    return Verdict(violation, certificate._proof.risk, alpha) if at_risk else Verdict(violation)


def _covers(certificate: Certificate, spent: Sequence[int], kept: NodeLimits) -> bool:
    """Asks about the least budget that pays for the flips."""
    keys = {
        axes[0]: key for key, axes in certificate._capacity.threat.keys.items() if len(axes) == 1
    }
    # The pairs in no region have no key of their own: only `add`, `delete` and `any` reach them.
    spending = ((axis, flips) for axis, flips in enumerate(spent) if flips)
    least = {keys.get(axis, "delete" if deletes(axis) else "add"): n for axis, n in spending}
    return certificate.certifies(certificate._capacity.threat.narrowed(least, kept.as_keys()))


def alarm(findings: Findings) -> str:
    """What to say about one or more violations."""
    count, allowed = findings.violations, findings.allowed_violations
    noun = findings._task.noun
    places = [index for index, finding in enumerate(findings) if finding.violation]
    broken = (
        f"CERTIFICATES BROKEN: at {format_budget(findings.budget)}, {count:,} of "
        f"{len(findings):,} {noun}s changed their answer inside a certified budget ({noun} "
        f"{some(places, 10)})."
    )
    distrust = (
        "do not rely on these certificates. Check that the model sees only its samples, and that "
        "regions and node data do not depend on the edges."
    )
    if not allowed:
        return f"{broken} That cannot be chance: {distrust}"
    return (
        f"{broken} Errors of the certificates and of the confirmations allow for {allowed:.3g} on "
        "average. "
        + (
            f"That is too many for chance: {distrust}"
            if _chance(count, allowed) < 0.01
            else "That can be chance: certify and attack those graphs again with another seed."
        )
    )


def _chance(count: int, mean: float) -> float:
    """A bound on the chance of so many independent events: past the mean, Poisson's tail."""
    return float(special.gammainc(count, mean)) if count >= mean + 1 else 1.0
