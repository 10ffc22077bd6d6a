"""What trying a molecule's edits has proven and broken."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from graphcert._graphs.graph import Graph
from graphcert._graphs.molecules.canonical import Canonical, molecule_of
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._results.intervals import UNBOUNDED, Extreme, Interval, IntervalProof, Threshold
from graphcert._results.journal import Record
from graphcert._results.proof import Answerer, Check
from graphcert._results.proofs.verification.proof import Asked, Counterexample, Verdicts
from graphcert._results.storage import values
from graphcert._threats.budget import Budget
from graphcert._threats.molecules.edit import MoleculeEdit
from graphcert._threats.molecules.variants import Editor, Variant
from graphcert._threats.pairs.extent import Extent
from graphcert._threats.regions import RegionThreat
from graphcert._types import Label

_LIMIT = (
    "The search reached its limit. Raise limit (--max-variants), narrow the edits with keep= or "
    "within=, or let attack search among them."
)


class Attacked(NamedTuple):
    """A molecule that has counterexamples. Of any other, a run keeps no structure."""

    smiles: str
    # The position of each atom of the SMILES, and the number of the graph's nodes.
    atoms: tuple[int, ...]
    nodes: int
    # The model's, if it gives any.
    scores: tuple[float, ...]
    # For each atom of the SMILES: the most that one edit there takes from the answer's lead, or
    # moves the value; None where none was tried.
    harm: tuple[float | None, ...]
    # The kinds of edit that change the answer; of a plain value, the one that moves it most.
    kinds: tuple[str, ...]


def edits_of(found: Counterexample) -> list[MoleculeEdit]:
    return [edit for edit in found.edits if isinstance(edit, MoleculeEdit)]


def smiles_after(found: Counterexample) -> str:
    return edits_of(found)[-1].smiles


@dataclass(eq=False, kw_only=True)
class EditVerdicts(Verdicts):
    # No attack within the budget that makes at most so many edits changes the answer.
    depth: float = 0
    # Beside a counterexample of one edit: the axes on which no single edit does.
    safe: tuple[int, ...] = ()
    molecule: Attacked | None = None
    form: MoleculeForm = MoleculeForm()  # noqa: RUF009 (it is immutable)

    @property
    def has_no_variant(self) -> bool:
        return self.depth > 0 and not self.tried

    @property
    def is_countable(self) -> bool:
        return False

    def _proves(self, asked: Asked, extent: Extent) -> bool:
        is_safe = extent.total == 1 and asked.axes <= set(self.safe)
        return not extent.total or ((extent.total <= self.depth or is_safe) and asked.is_covered)

    def paid(self, budget: Budget, found: Iterable[Counterexample]) -> list[Counterexample]:
        return list(filter(self._of(budget).pays_for, found))

    def check(self, budget: Budget) -> Check:
        found = self.break_within(budget)
        return super().check(budget) if found is None else self.broken_by(found)

    def broken_by(self, found: Counterexample) -> Check:
        assert self.molecule is not None
        scores = (self.molecule.scores, found.scores) if found.scores else None

        def changed() -> Graph:
            return self.form.graph(smiles_after(found), like=self.graph)

        return Check(False, math.nan, True, edits=found.edits, scores=scores, _changed=changed)

    def _why_open(self, budget: Budget) -> str:
        if self.prediction is not None and self.covers(budget):
            if self.obstacle is None:
                return "The search ended when other edits broke it. Certify with this budget."
            if self.obstacle == "limit":
                return _LIMIT
        return super()._why_open(budget)

    def attach(self, graph: Graph) -> None:
        self.graph = graph if self.molecule else None

    @property
    def is_of_another(self) -> bool:
        """Whether its edits start from another molecule than the attached graph."""
        if self.graph is None or self.molecule is None:
            return False
        return molecule_of(self.graph) != (self.molecule.smiles, self.molecule.atoms)

    def replay(self, answer: Answerer, node: int | None = None) -> bool | None:
        if self.molecule is None:
            return None
        if self.is_of_another:
            return False
        own = self.form.graph(self.molecule.smiles) if self.graph is None else self.graph
        return bool(answer(own, None) == self.prediction) and all(
            answer(self.form.graph(smiles_after(found)), None) == found.answer
            for found in self.breaks
        )

    def flaw(self) -> str | None:
        return self.unreachable(self.breaks)

    def unreachable(self, found: Sequence[Counterexample]) -> str | None:
        """In words, one of them that the regions' edits do not make of the molecule."""
        threat = self.capacity.threat
        if self.molecule is None or not isinstance(threat, RegionThreat):
            return None
        smiles, atoms, nodes, *_ = self.molecule
        editor, first = (
            Editor(threat.molecules, Canonical(smiles, atoms), nodes),
            threat.molecule_edits.first,
        )
        for each in found:
            reached: list[Variant] = [editor.start]
            axes = [axis - first for axis, count in enumerate(each.spent) for _ in range(count)]
            for edit in each.edits:
                made = (
                    v for parent in reached for v in editor.edited(parent, set(axes), edit.node)
                )
                reached = [variant for variant in made if variant.edits[-1] == edit]
            if not any(list(variant.spent) == axes for variant in reached):
                return f"the run's edits do not make {smiles_after(each)} by {each.in_words()}"
        return None

    def stored(self, classes: Sequence[Label]) -> Record:
        return {
            "depth": values.encoded_flips(self.depth),
            "safe": self.safe,
            "tried": self.tried,
            "obstacle": self.obstacle,
            "tolerance": self.tolerance,
            "breaks": list(map(stored_counterexample, self.breaks)),
            "molecule": self.molecule and values.encoded(self.molecule._asdict()),
            "form": list(self.form),
        }


def stored_counterexample(found: Counterexample) -> Record:
    record = {key: getattr(found, key) for key in ("spent", "answer", "scores", "atoms")}
    return dict(values.encoded(record | {"edits": [edit._asdict() for edit in found.edits]}))


class EditExtremes(IntervalProof):
    """`search` holds for the budgets whose variants were all tried. For each way to spend edits,
    `ends` has the variants with the least value and the greatest."""

    def __init__(
        self,
        search: EditVerdicts,
        value: float,
        ends: Sequence[Counterexample],
        threshold: Threshold | None,
    ) -> None:
        self.search, self.ends, self.read_graph_attrs = search, ends, False
        super().__init__(search.capacity, value, threshold)

    def reached(self, budget: Budget) -> tuple[Counterexample | None, Counterexample | None]:
        """The lowest and the highest that were found; None where none passes the value itself."""
        paid = sorted(self.search.paid(budget, self.ends), key=lambda each: each.steps)
        return (
            min((e for e in paid if e.scores[0] < self.value), key=_value_of, default=None),
            max((e for e in paid if e.scores[0] > self.value), key=_value_of, default=None),
        )

    def interval(self, budget: Budget) -> Interval:
        if not self.search.holds(budget):
            return UNBOUNDED
        low, high = (self.value if end is None else end.scores[0] for end in self.reached(budget))
        return low, high

    def extremes(self, budget: Budget) -> tuple[Extreme, Extreme] | None:
        if not self.search.holds(budget):
            return None
        own = Extreme(self.value, self.search.molecule and self.search.molecule.smiles, ())
        low, high = (
            own if end is None else Extreme(end.scores[0], smiles_after(end), (*edits_of(end),))
            for end in self.reached(budget)
        )
        return low, high

    def break_within(self, budget: Budget) -> Counterexample | None:
        """The one that moves the value most; for a class, across the threshold."""
        found = [end for end in self.reached(budget) if end is not None]
        if (limit := self.threshold) is not None:
            found = [end for end in found if (end.scores[0] > limit) != (self.value > limit)]
        return max(found, key=lambda end: abs(end.scores[0] - self.value), default=None)

    def check(self, budget: Budget) -> Check:
        if found := self.break_within(budget):
            return self.search.broken_by(found)
        return super().check(budget) or replace(self.search.check(budget), certified=False)

    def was_asked(self, budget: Budget) -> bool:
        return self.search.was_asked(budget)

    def is_last(self, key: str, radius: float, limits: object = None) -> bool:
        return radius == math.inf or self.break_within({key: int(radius) + 1}) is not None

    def attach(self, graph: Graph) -> None:
        self.search.attach(graph)

    def replay(self, answer: Answerer, node: int | None = None) -> bool | None:
        return False if self.search.is_of_another else None

    def flaw(self) -> str | None:
        return self.search.unreachable(self.ends)

    def remark(self) -> str:
        return ", ".join(filter(None, [super().remark(), *self.search.assumptions()]))

    def _evidence(self) -> Record:
        kept = {key: value for key, value in self.search.stored(()).items() if key != "breaks"}
        return kept | {"ends": list(map(stored_counterexample, self.ends))}


def _value_of(end: Counterexample) -> float:
    return end.scores[0]
