"""attacks.jsonl, beside a run: a line for each attack's settings, and one for each finding."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from graphcert._errors import GraphCertError, probability
from graphcert._graphs.graph import Graph
from graphcert._results.intervals import rising_from
from graphcert._results.journal import Record
from graphcert._results.proofs.verification.proof import Counterexample, EdgeValue
from graphcert._results.storage import values
from graphcert._results.storage.values import count_from, decoded, label_from, typed
from graphcert._threats.budget import NodeLimits, Quotas
from graphcert._threats.features import switched
from graphcert._threats.pairs.extent import limits_kept
from graphcert._threats.regions import Edit, after_edits
from graphcert._threats.threat import Threat
from graphcert._types import Label

# Version 1 has no "classifier", and its findings no "features", "cells" or "edits".
FORMAT_VERSION = 2

Status = Literal["broken", "robust", "not found", "abstained"]


class Outcome(NamedTuple):
    """The end of one graph's search."""

    status: Status
    prediction: Label
    method: str | None = None
    queries: int = 0
    # The counterexample: pairs of node positions, their count by axis, and what confirmed it.
    flips: tuple[tuple[int, int], ...] = ()
    spent: tuple[int, ...] = ()
    answer: Label = None
    votes: Mapping[Label, int] = {}
    # Where the attacker chose them: for each flip, the features of the edge that it adds.
    features: tuple[EdgeValue | None, ...] = ()
    # The node features that were flipped, each as a node's position and a column.
    cells: tuple[tuple[int, int], ...] = ()
    # The attacks on nodes, which come last; or a molecule's edits, and the scores before and after.
    edits: tuple[Edit, ...] = ()
    scores: tuple[tuple[float, ...], ...] = ()
    # Of a value: the least and the greatest that were confirmed, the graph's own included; and
    # under noise, between which the counterexample's median lies.
    reached: tuple[float, ...] = ()
    bounds: tuple[float, ...] = ()

    def limits_kept(self, threat: Threat, budget: Quotas) -> NodeLimits:
        """The tightest that it surely respects at each node, if it was found in `budget`."""
        return limits_kept(
            self.flips, self.spent[: len(threat.reach("any"))], NodeLimits.of(budget)
        )

    def applied_to(self, graph: Graph) -> Graph:
        if self.flips:
            graph = Counterexample(self.flips, self.spent, self.answer, self.features).applied_to(
                graph
            )
        return after_edits(switched(graph, np.array(self.cells, np.int64)), self.edits)


class Verdict(NamedTuple):
    """An outcome beside the graph's certificate."""

    # Whether the certificate covers the counterexample's flips.
    violation: bool = False
    # The chances that each errs; 0 where the budget pays for no certified flip.
    certificate_alpha: float = 0.0
    confirmation_alpha: float = 0.0


class Attack(NamedTuple):
    """One attack as it is stored."""

    # Whether it met the classifier of the run's certificates, and not an undefended model.
    certified: bool
    model: str  # its fingerprint
    budget: Quotas
    done: dict[int, tuple[Outcome, Verdict]]
    graphs: dict[int, str]  # their fingerprints


def read_attacks(records: list[Record], path: Path) -> dict[str, Attack]:
    """The attacks by name, the oldest first."""
    attacks: dict[str, Attack] = {}
    for number, record in enumerate(records, 1):
        version = record.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise GraphCertError(
                f"{path} has format version {version}, from a newer graphcert; this one reads "
                f"version {FORMAT_VERSION}. Upgrade graphcert."
            )
        try:
            name = typed(record, "attack", str)
            if "index" not in record:
                budget = values.budget_from(record["budget"])
                certified = typed(record, "smoothed", bool) or "classifier" in record
                model = typed(record, "fingerprint", str)
                attacks.setdefault(name, Attack(certified, model, budget, {}, {}))
            else:
                index = count_from(record["index"])
                attacks[name].done[index] = _outcome_from(record), _verdict_from(record)
                attacks[name].graphs[index] = typed(record, "graph", str)
        except values.MALFORMED as error:
            raise GraphCertError(
                f"Line {number} of {path} is damaged: {values.reason(error)}. Delete that line or "
                "the file, and attack again."
            ) from error
    return attacks


def _outcome_from(line: Record) -> Outcome:
    flips, cells = (
        tuple((count_from(u), count_from(v)) for u, v in listed)
        for listed in (line["flips"], line.get("cells", ()))
    )
    spent = tuple(map(count_from, line["spent"]))
    features = tuple(row and tuple(map(float, decoded(row))) for row in line.get("features", ()))
    if len(features) not in (0, len(flips)):
        raise ValueError("its features do not fit its flips")
    if line["status"] not in get_args(Status):
        raise ValueError(f"status cannot be {line['status']!r}")
    steps = len(flips + cells + (edits := values.edits_from(line.get("edits", []))))
    if (line["status"] == "broken") != bool(steps) or sum(spent) != steps:
        raise ValueError("its flips do not fit the rest")
    reached, bounds = (tuple(rising_from(line.get(key, ()))) for key in ("reached", "bounds"))
    if not {len(reached), len(bounds)} <= {0, 2}:
        raise ValueError("an interval has two ends")
    return Outcome(
        line["status"],
        label_from(line["prediction"]),
        typed(line, "method", str | None),
        count_from(line["queries"]),
        flips,
        spent,
        label_from(line["answer"]),
        {label_from(label): count_from(count) for label, count in line["votes"]},
        features,
        cells,
        edits,
        tuple(tuple(map(float, row)) for row in decoded(line.get("scores", []))),
        reached,
        bounds,
    )


def _verdict_from(line: Record) -> Verdict:
    alphas = (probability(line[key], key) for key in ("certificate_alpha", "confirmation_alpha"))
    return Verdict(typed(line, "violation", bool), *alphas)
