"""What an attack found, and whether that lies inside a certificate."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any, overload

import numpy as np
from scipy import special

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.graph import Graph
from graphcert._graphs.labels import plain
from graphcert._graphs.targets import scored_label
from graphcert._results.attacks import Outcome, Status, Verdict
from graphcert._results.certificate import Certificate
from graphcert._results.proofs.molecules.description import plain_scores
from graphcert._results.results import worst_auc
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, NodeLimits, Quotas, format_budget, has_share
from graphcert._threats.molecules.edit import MoleculeEdit
from graphcert._threats.pairs.flips import are_edges
from graphcert._threats.pairs.region import deletes
from graphcert._threats.regions import Edit
from graphcert._threats.threat import Scale, Threat
from graphcert._types import Array, Label
from graphcert._wording import counted, some
from graphcert.models._floor.scoring import ACCURACY, AUC, ERROR


@dataclass(frozen=True)
class Finding:
    """What `attack` found on one graph, or at one node.

    Its `status` is one of these:

    - `"broken"`: the changes turn `prediction` into `answer`. The changed graph was built afresh,
      counted against the budget and classified again. For a value, any other value counts, however
      near.
    - `"robust"`: no graph within the budget gets another answer. Each was tried, or the model's own
      bound covers it. A smoothed classifier never gets this.
    - `"not found"`: the search ended without a counterexample, which proves nothing.
    - `"abstained"`: there was no answer to change. The smoothed classifier abstained, or the model
      returned NaN on the graph itself.

    Attributes:
        status: As above.
        graph: The graph before the attack. For a node, it has the node's class as its `y`, and the
            node's id as its `name`.
        prediction: The answer before the attack.
        answer: The answer after it. For a value it is an end of `reached` that moved: the one
            further from `y`; for the score of two classes, the one towards the wrong class; and
            without a `y`, the one that moved further. An end that leaves the certified interval
            comes before those.
        added: The added edges, as pairs of node ids.
        deleted: The deleted edges. An edge that gets other features is in both lists.
        votes: The votes that confirmed the find: fresh ones under smoothing, or those of a
            partition's parts.
        method: The search that ran: `"enumeration"`, `"heuristic"` or `"random"`; or None after an
            abstention.
        queries: The number of changed graphs that it tried.
        violation: Whether the graph's certificate covers the changes that broke it. For a value,
            that means that it left the interval which is certified for those changes. Under noise,
            the bounds on its median must lie outside.
    """

    status: Status
    graph: Graph
    prediction: Label
    answer: Label
    added: list[tuple[Label, Label]]
    deleted: list[tuple[Label, Label]]
    votes: dict[Label, int]
    method: str | None
    queries: int
    violation: bool
    _outcome: Outcome = field(repr=False)
    _verdict: Verdict = field(repr=False)
    _task: Task = field(repr=False)

    @property
    def target(self) -> str | None:
        """Of several targets, the one that was attacked, or None. `graph.y` is its true answer."""
        return self._task.target

    @property
    def reached(self) -> tuple[float, ...] | None:
        """For a value, the least and the greatest that were confirmed, the graph's own included.

        After a complete enumeration they are the true extremes, and under noise they are estimates.
        For a class it is None.
        """
        return self._outcome.reached or None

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
        """The changed graph, or None unless the status is `"broken"`. A molecule has `smiles`."""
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


def finding_of(task: Task, graph: Graph, outcome: Outcome, verdict: Verdict) -> Finding:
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
        task,
    )


class Findings(Sequence[Finding]):
    """The result of `attack`: a `Finding` for each graph or node, in their order.

    It is a sequence, and a slice is a `Findings` too. Of several targets, each has its findings in
    turn, and `findings[name]` gives those of one. A figure is then the mean over the targets that
    have it.

    A figure raises `GraphCertError` if no graph has a label, or if it does not suit the task, as an
    accuracy does not suit values.

    Attributes:
        budget: The budget of the attack, as a dict.
        seed: The seed that repeats it.
        anchored: Whether regions or data that derive from a clean graph's edges were kept as they
            are, with the clean graph as the anchor.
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
    def __getitem__(self, index: slice | str) -> "Findings": ...
    def __getitem__(self, index: int | slice | str) -> "Finding | Findings":
        if isinstance(index, slice):
            return self._with(self._findings[index])
        if not isinstance(index, str):
            return self._findings[index]
        if index not in self._by_target:
            known = filter(None, self._by_target)
            raise GraphCertError(f"No target {index!r} was attacked. {choices(index, known)}")
        return self._by_target[index]

    def _with(self, findings: Iterable[Finding]) -> "Findings":
        return Findings(findings, self.budget, self.seed, self.anchored, self._task, self._threat)

    @cached_property
    def _by_target(self) -> dict[str | None, "Findings"]:
        names = dict.fromkeys(finding.target for finding in self)
        return {name: self._with(f for f in self if f.target == name) for name in names}

    @property
    def broken(self) -> int:
        """The number of findings whose status is `"broken"`."""
        return sum(finding.status == "broken" for finding in self)

    @property
    def without_flips(self) -> int:
        """The number of graphs on which the budget's share of the edges comes to no flip."""
        shared = next(iter(self._by_target.values()), ()) if has_share(self.budget) else ()
        return sum(self._threat.rounds_to_nothing(self.budget, Scale.of(f.graph)) for f in shared)

    @property
    def accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly before the attack."""
        return self._mean(ACCURACY, attacked=False)

    @property
    def attacked_accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly, and were not broken.

        The true robust accuracy lies between the certified accuracy and this.
        """
        return self._mean(ACCURACY, attacked=True)

    @property
    def error(self) -> float:
        """For values, the mean absolute error before the attack."""
        return self._mean(ERROR, attacked=False)

    @property
    def attacked_error(self) -> float:
        """The mean absolute error, with each graph at the worst value that was `reached`.

        The true worst case lies between this and the certified error.
        """
        return self._mean(ERROR, attacked=True)

    @property
    def auc(self) -> float:
        """For the score of two classes, the ROC-AUC before the attack."""
        return self._mean(AUC, attacked=False)

    @property
    def attacked_auc(self) -> float:
        """The ROC-AUC, with each graph at the worst score that was `reached`."""
        return self._mean(AUC, attacked=True)

    @property
    def violations(self) -> int:
        """The number of graphs that were broken by changes which their certificate covers."""
        return sum(finding.violation for finding in self)

    @property
    def allowed_violations(self) -> float:
        """The most violations that chance explains, on average.

        Verification and partitions leave nothing to chance. For them it is 0, and one violation
        means that the set-up is unsound.

        Under smoothing, either the certificate or the confirmation may err. The figure is then the
        sum of both alphas over the graphs that are certified for a flip within the budget: 4 for
        200 such graphs, if both are 0.01. Many more violations mean that the set-up is unsound, for
        example that the model sees something besides its samples. The warning says which of the two
        the count looks like.
        """
        return math.fsum(f._verdict.certificate_alpha + f._verdict.confirmation_alpha for f in self)

    def to_frame(self) -> Any:
        """Make a pandas table with a row for each finding.

        Returns:
            A `DataFrame` with the graph's `name` and `y`, and the finding's `prediction`, `status`,
            `answer`, `added`, `deleted`, `method`, `queries` and `violation`. It also has
            `switched`, `edits`, `target` and `reached` if any finding has them, and for molecules
            the SMILES of the `counterexample` with the `scores` and `scores_after`.
        """
        import pandas as pd

        frame = pd.DataFrame([row_of(finding) for finding in self], columns=_COLUMNS, dtype=object)
        if any(finding.switched for finding in self):
            frame["switched"] = [finding.switched for finding in self]
        if any(finding.edits for finding in self):
            frame["edits"] = [finding._edits_in_words for finding in self]
        for key in _OF_VALUES:
            if any(column := [getattr(finding, key) for finding in self]):
                frame[key] = column
        for key in next(filter(None, (finding._twin for finding in self)), ()):
            frame[key] = [finding._twin.get(key) for finding in self]
        return frame.astype({"queries": int, "violation": bool}).rename_axis("index")

    def _mean(self, figure: str, *, attacked: bool) -> float:
        own = [each for each in self._by_target.values() if figure_of(each[0]._task) == figure]
        if self and not own:
            other = figure_of(self[0]._task)
            raise GraphCertError(
                f"These findings have no {figure}. Use {other} and attacked_{other}."
            )
        labelled = [[f for f in each if scored_label(f.graph) is not None] for each in own]
        if not any(labelled):
            raise GraphCertError(f"None of these graphs has a label y, so there is no {figure}.")
        return fmean(_FIGURES[figure](each, attacked) for each in labelled if each)

    def __repr__(self) -> str:
        robust = sum(finding.status == "robust" for finding in self)
        violations = f", VIOLATIONS={self.violations}" if self.violations else ""
        anchored = ", anchored" if self.anchored else ""
        idle = f", without_flips={count}" if (count := self.without_flips) else ""
        graphs = len(self) // (targets := len(self._by_target) or 1)
        each = f" for each of {targets} targets" if targets > 1 else ""
        return (
            f"Findings({counted(graphs, self._task.noun)}{each} at {format_budget(self.budget)}, "
            f"broken={self.broken}, robust={robust}{idle}{violations}{anchored})"
        )


def figure_of(task: Task) -> str:
    """The one by which its findings are judged."""
    return ACCURACY if task.has_accuracy else AUC if task.classes else ERROR


def _accuracy(findings: Sequence[Finding], attacked: bool) -> float:
    held = (f for f in findings if not (attacked and f.status == "broken"))
    return sum(f._task.is_right(f.prediction, f.graph.y) for f in held) / len(findings)


def _ends(findings: Sequence[Finding], attacked: bool) -> Array:
    """NaN where the model gave no value."""
    return np.array([(attacked and f.reached) or [f.prediction] * 2 for f in findings], float)


def _error(findings: Sequence[Finding], attacked: bool) -> float:
    ys = np.array([[finding.graph.y] for finding in findings], float)
    return float(np.abs(_ends(findings, attacked) - ys).max(axis=1).mean())


def _auc(findings: Sequence[Finding], attacked: bool) -> float:
    positive = np.array([f.graph.y == f._task.classes[1] for f in findings])
    return worst_auc(_ends(findings, attacked), positive)


_FIGURES: dict[str, Callable[[Sequence[Finding], bool], float]] = {
    ACCURACY: _accuracy,
    ERROR: _error,
    AUC: _auc,
}
_OF_VALUES = ("target", "reached")
_COLUMNS = (
    *("name", "y", "prediction", "status", "answer", "added", "deleted"),
    *("method", "queries", "violation"),
)


def row_of(finding: Finding) -> dict[str, Any]:
    keys: tuple[str, ...] = (*_COLUMNS, "switched") if finding.switched else _COLUMNS
    keys += tuple(key for key in _OF_VALUES if getattr(finding, key))
    row = {key: getattr(finding.graph if key in ("name", "y") else finding, key) for key in keys}
    return row | ({"edits": finding._edits_in_words} if finding.edits else {}) | finding._twin


def verdict_on(certificate: Certificate, budget: Quotas, outcome: Outcome, alpha: float) -> Verdict:
    """`alpha` is the chance that the confirmation errs."""
    capacity, is_class = certificate._capacity, certificate._method.task.has_accuracy
    reached = sorted(capacity.threat.reached(budget))
    claims = certificate.certifies if is_class else certificate._proof.claims
    at_risk = any(
        capacity.sizes[axis] and claims(_least(certificate, [0] * axis + [1], NodeLimits()))
        for axis in reached
    )
    violation = False
    if outcome.status == "broken":
        least = _least(certificate, outcome.spent, outcome.limits_kept(capacity.threat, budget))
        if is_class:
            violation = certificate.certifies(least)
        else:
            (low, high), found = certificate.interval(least), outcome.bounds or (outcome.answer,)
            violation = min(found) > high or max(found) < low
    return Verdict(violation, certificate._proof.risk, alpha) if at_risk else Verdict(violation)


def _least(certificate: Certificate, spent: Sequence[int], kept: NodeLimits) -> Budget:
    """The least budget that pays for the flips."""
    keys = {
        axes[0]: key for key, axes in certificate._capacity.threat.keys.items() if len(axes) == 1
    }
    # The pairs in no region have no key of their own: only `add`, `delete` and `any` reach them.
    spending = ((axis, flips) for axis, flips in enumerate(spent) if flips)
    least = {keys.get(axis, "delete" if deletes(axis) else "add"): n for axis, n in spending}
    return certificate._capacity.threat.narrowed(least, kept.as_keys())


def alarm(findings: Findings) -> str:
    """What to say about one or more violations."""
    count, allowed = findings.violations, findings.allowed_violations
    noun = findings._task.noun
    places = [index for index, finding in enumerate(findings) if finding.violation]
    task = findings[0]._task
    did = "changed their answer" if task.has_accuracy else "left their certified interval"
    did += "" if task.target is None else f" for {task.target!r}"
    broken = (
        f"CERTIFICATES BROKEN: at {format_budget(findings.budget)}, {count:,} of "
        f"{counted(len(findings), noun)} {did} inside a certified budget ({noun} "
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
