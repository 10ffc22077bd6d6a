"""Verification against edits as a stored run has it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, get_args

from graphcert._errors import probability
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._results.intervals import number_from, threshold_from
from graphcert._results.journal import Record
from graphcert._results.proof import Proof
from graphcert._results.proofs.molecules.description import EditDescription, EditRangeDescription
from graphcert._results.proofs.molecules.proof import Attacked, EditExtremes, EditVerdicts, edits_of
from graphcert._results.proofs.verification.method import Verification
from graphcert._results.proofs.verification.proof import Counterexample, Obstacle
from graphcert._results.settings import Settings
from graphcert._results.storage import values
from graphcert._results.storage.values import count_from, label_from, typed
from graphcert._threats.budget import format_budget, pays_for
from graphcert._threats.molecules.edit import EDIT_KINDS
from graphcert._threats.threat import Capacity
from graphcert._types import Label


@dataclass(frozen=True)
class EditVerification(Verification, stored_as="verification of edits"):
    # Whether every single edit is tried even after one has broken the answer.
    shading: bool = True

    description = EditDescription

    def stored(self) -> Record:
        return super().stored() | {"shading": self.shading}

    @classmethod
    def from_stored(cls, document: Record) -> Self:
        method = super().from_stored(document)
        if not method.threat.of_molecules:
            raise ValueError("its regions edit no molecules")
        return replace(method, shading=typed(document, "shading", bool))

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        proof = self._search_from(line, capacity, label_from(line["prediction"]))
        proof.breaks = [_counterexample_from(record, proof) for record in line["breaks"]]
        for found in proof.breaks:
            if found.answer in (None, proof.prediction):
                raise ValueError("a counterexample does not change the answer")
            is_safe = found.steps == 1 and found.spent.index(1) in proof.safe
            if found.steps <= proof.depth or is_safe:
                raise ValueError("a counterexample breaks a budget that it calls proven")
        if bool(proof.breaks) != bool(proof.molecule):
            raise ValueError("it keeps a molecule without a counterexample")
        return proof

    def _search_from(self, line: Record, capacity: Capacity, prediction: Label) -> EditVerdicts:
        tolerance = line["tolerance"]
        proof = EditVerdicts(
            capacity,
            prediction,
            self.budget,
            on_trust=bool(self.batched),
            tried=count_from(line["tried"]),
            obstacle=line["obstacle"],
            tolerance=None if tolerance is None else probability(tolerance, "tolerance"),
            depth=values.flips_from(line["depth"]),
            safe=tuple(map(count_from, line["safe"])),
            molecule=None if line["molecule"] is None else _attacked_from(line["molecule"]),
            form=MoleculeForm(*(each is True for each in line["form"])),
        )
        if proof.obstacle not in (None, *get_args(Obstacle)):
            raise ValueError(f"obstacle cannot be {proof.obstacle!r}")
        if proof.tried > self.limit:
            raise ValueError(
                f"it tried {proof.tried:,} variants, but run.json allows {self.limit:,}"
            )
        total = sum(allowance.flips for allowance in capacity.allowances(self.budget))
        if proof.depth > total or capacity.edge_features:
            raise ValueError("it claims more than the run's budget")
        if proof.depth < total and not (proof.obstacle or proof.molecule or prediction is None):
            raise ValueError("nothing in it kept the search from the run's whole budget")
        if proof.depth == total and proof.obstacle:
            raise ValueError("it claims the whole budget past an obstacle")
        return proof

    def __str__(self) -> str:
        return f"verification at {format_budget(self.budget)}"


@dataclass(frozen=True)
class EditValues(EditVerification, of_values=True):
    description = EditRangeDescription

    def proof_from(
        self, line: Record, capacity: Capacity, classes: Sequence[Label], settings: Settings
    ) -> Proof:
        search, value = self._search_from(line, capacity, 0), number_from(line["value"])
        ends = [_counterexample_from(record, search) for record in line["ends"]]
        if any(len(end.scores) != 1 for end in ends) or search.safe:
            raise ValueError("an end of its range is not one value")
        if search.depth and bool(search.tried) != bool(ends):
            raise ValueError("it lacks the range of variants that it claims")
        if search.molecule and search.molecule.scores != (value,):
            raise ValueError("its value is not that of its molecule")
        return EditExtremes(search, value, ends, threshold_from(line, self.task))


def _attacked_from(record: Record) -> Attacked:
    found = Attacked(
        typed(record, "smiles", str),
        tuple(map(count_from, record["atoms"])),
        count_from(record["nodes"]),
        tuple(map(number_from, record["scores"])),
        tuple(None if each is None else number_from(each) for each in record["harm"]),
        tuple(map(str, typed(record, "kinds", list))),
    )
    if len(found.harm) != len(found.atoms) or max(found.atoms, default=math.inf) >= found.nodes:
        raise ValueError("its molecule's atoms do not fit together")
    return found


def _counterexample_from(record: Record, search: EditVerdicts) -> Counterexample:
    found = Counterexample(
        (),
        tuple(map(count_from, record["spent"])),
        label_from(record["answer"]),
        edits=values.edits_from(record["edits"]),
        scores=tuple(map(number_from, record["scores"])),
        atoms=tuple(map(count_from, record["atoms"])),
    )
    capacity, first = search.capacity, len(search.capacity.threat.reach("any"))
    if search.molecule is None or not 0 < found.steps == len(found.edits) == len(edits_of(found)):
        raise ValueError("a counterexample's edits do not fit the rest")
    if len(found.spent) != len(capacity.sizes) or not pays_for(
        capacity.allowances(search.budget), found.spent
    ):
        raise ValueError("a counterexample lies outside the budget")
    kinds = [edit.kind for edit in found.edits]
    by_kind = (found.spent[first + k :: len(EDIT_KINDS)] for k in range(len(EDIT_KINDS)))
    if list(map(sum, by_kind)) != list(map(kinds.count, EDIT_KINDS)):
        raise ValueError("a counterexample makes other kinds of edit than it says")
    return found
