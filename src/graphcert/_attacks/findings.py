"""What an attack found."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.targets import scored_label
from graphcert._results.attacks import Outcome, Status, Verdict
from graphcert._threats.budget import format_budget
from graphcert._threats.nodes.edits import NodeEdit
from graphcert._threats.pairs.changes import are_edges
from graphcert._types import Label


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
    def edits(self) -> tuple[NodeEdit, ...]:
        """The attacks on nodes, as in `Check.edits`."""
        return self._outcome.edits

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
        switched = f", switched={self.switched}" * bool(self.switched)
        switched += "".join(f", {words}" for words in self._edits_in_words)
        return (
            f"Finding(broken, {self.prediction!r} -> {self.answer!r}, added={self.added}, "
            f"deleted={self.deleted}{switched}{', VIOLATES ITS CERTIFICATE' * self.violation})"
        )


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
        budget: Mapping[str, float],
        seed: int,
        anchored: bool,
        noun: str = "graph",
    ) -> None:
        """Made by `attack`."""
        self._findings, self._noun = tuple(findings), noun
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
                self._findings[index], self.budget, self.seed, self.anchored, self._noun
            )
        return self._findings[index]

    @property
    def broken(self) -> int:
        return sum(finding.status == "broken" for finding in self)

    @property
    def accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly before the attack."""
        labelled = self._labelled()
        return sum(f.prediction == f.graph.y for f in labelled) / len(labelled)

    @property
    def attacked_accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly, and were not broken."""
        labelled = self._labelled()
        held = [f.prediction == f.graph.y and f.status != "broken" for f in labelled]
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
        return frame.astype({"queries": int, "violation": bool}).rename_axis("index")

    def _labelled(self) -> list[Finding]:
        labelled = [finding for finding in self if scored_label(finding.graph) is not None]
        if not labelled:
            raise GraphCertError("None of these graphs has a label y, so there is no accuracy.")
        return labelled

    def __repr__(self) -> str:
        robust = sum(finding.status == "robust" for finding in self)
        violations = f", VIOLATIONS={self.violations}" if self.violations else ""
        return (
            f"Findings({len(self)} {self._noun}s at {format_budget(self.budget)}, "
            f"broken={self.broken}, robust={robust}{violations}{', anchored' * self.anchored})"
        )


_COLUMNS = (
    *("name", "y", "prediction", "status", "answer", "added", "deleted"),
    *("method", "queries", "violation"),
)


def row_of(finding: Finding) -> dict[str, Any]:
    keys = _COLUMNS + ("switched",) * bool(finding.switched)
    row = {key: getattr(finding.graph if key in ("name", "y") else finding, key) for key in keys}
    return row | ({"edits": finding._edits_in_words} if finding.edits else {})
