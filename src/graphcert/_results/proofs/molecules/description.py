"""What readers are told of molecules and their edits."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from graphcert._results.description import Broken, PageColumn, Twins
from graphcert._results.proofs.molecules.proof import (
    EditExtremes,
    EditVerdicts,
    smiles_after,
)
from graphcert._results.proofs.verification.description import VerificationDescription
from graphcert._results.proofs.verification.proof import Counterexample, search_of
from graphcert._results.proofs.verification.values import RangeDescription
from graphcert._results.tally import Radii
from graphcert._text import abridged, one_line
from graphcert._threats.budget import Budget, format_budget
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate

NO_VARIANT = "without a variant"
# Of a row of a table.
_CELLS = ("smiles", "counterexample", "edits", "answer", "scores", "scores_after")


class EditDescription(VerificationDescription):
    derivation = "lines were checked against the run's budget, and their edits were made again"
    unchecked = (
        "verify cannot check that the variants of a proven molecule kept their answer, or that the "
        "labels are those of the data. Only repeating the run shows that."
    )
    legend = (
        "≥ marks one where more edits may be safe too, but were not proven. Answer is what the "
        "counterexample makes the model say, and its edits number the atoms as the data does."
    )

    @classmethod
    def audited(cls, certificates: Collection["Certificate"]) -> tuple[list[str], list[str]]:
        return [], []

    def facts(self) -> dict[str, str]:
        return {
            "Method": "verification of the model itself",
            "Edits": str(self.method.regions),
            "Budget": self._budget_fact(),
        }

    def ways_in_words(self) -> str:
        return ""

    def cautions(self, any_radii: Radii | None = None) -> list[str]:
        asked, total = self.method.budget, len(self.run)
        left = [s for s in self.searches if s.obstacle and not s.breaks]
        found = [
            f"On {count:,} of {counted(total, 'molecule')} the budget is open. {reason}"
            for reason, count in Counter(search.check(asked).reason for search in left).items()
        ]
        if idle := sum(_search(certificate).has_no_variant for certificate in self.run):
            found.append(
                f"The budget allows no edit of {idle:,} of the {counted(total, 'molecule')}, which "
                f"{'counts as it does' if idle == 1 else 'count as they do'} without an attack."
                f"{self._on_the_others()}"
            )
        return found

    def _on_the_others(self) -> str:
        others = [c for c in self.run if c.y is not None and not _search(c).has_no_variant]
        if not others or not self.method.task.has_accuracy:
            return ""
        share = sum(c._right and c.certifies(self.method.budget) for c in others) / len(others)
        return f" On the other {len(others):,} the certified accuracy is {share:.3f}."

    def verdicts(self, budget: Budget) -> dict[str, int] | None:
        own = map(_search, self.run)
        found = Counter(NO_VARIANT if s.has_no_variant else s.verdict(budget) for s in own)
        apart = [NO_VARIANT] if found[NO_VARIANT] else []
        return {verdict: found[verdict] for verdict in ("proven", "broken", "open", *apart)}

    def broken(self) -> Iterator[Broken]:
        for title, certificate, _, (found,) in self.twins():
            edits = f"{found.in_words()}, giving {smiles_after(found)}"
            yield Broken(title, edits, change_in_words(certificate, found), found, None)

    def twins(self) -> list[Twins]:
        """Correct predictions come first: theirs are the edits that cost accuracy."""
        found = []
        for place, certificate in enumerate(self.run):
            if (molecule := _search(certificate).molecule) and (shown := self._shown(certificate)):
                name = "" if certificate.name is None else f" ({abridged(certificate.name)})"
                found.append(Twins(f"molecule {place}{name}", certificate, molecule, shown))
        return sorted(found, key=self._rank)

    def _shown(self, certificate: "Certificate") -> Sequence[Counterexample]:
        return _search(certificate).breaks[:1]

    def _rank(self, twins: Twins) -> float:
        return not twins.certificate._right

    @classmethod
    def cells(cls, certificate: "Certificate") -> dict[str, Any]:
        search = _search(certificate)
        cells = {"verdict": search.verdict(search.budget), **dict.fromkeys(_CELLS)}
        if search.molecule and search.breaks:
            found = search.breaks[0]
            told = search.molecule.smiles, smiles_after(found), found.in_words(), found.answer
            scores = map(plain_scores, (search.molecule.scores, found.scores))
            cells |= dict(zip(_CELLS, (*told, *scores), strict=True))
        return cells

    @classmethod
    def row(cls, certificate: "Certificate") -> dict[str, Any]:
        search = _search(certificate)
        return cls.cells(certificate) | {
            "anchored": certificate.anchored,
            "radius": search.radius_in_budget,
            "variants": search.tried,
            "obstacle": search.left_open_by,
        }

    @classmethod
    def risk_cells(cls, certificate: "Certificate") -> dict[str, Any]:
        return {key: value for key, value in cls.cells(certificate).items() if key in _CELLS}

    def page_columns(self) -> list[PageColumn]:
        rows = list(map(self.cells, self.run))
        own = [PageColumn(k.capitalize(), "text", [row[k] for row in rows]) for k in _ON_PAGE]
        return [*own, PageColumn("Variants", "count", [s.tried for s in self.searches])]

    @classmethod
    def certificate_document(cls, certificate: "Certificate") -> dict[str, Any]:
        search, row = _search(certificate), cls.row(certificate)
        del row["anchored"]
        return row | {"reason": search.check(search.budget).reason}

    @classmethod
    def certificate_facts(cls, certificate: "Certificate") -> dict[str, str]:
        search = _search(certificate)
        facts = {f"Verdict on {format_budget(search.budget)}": search.verdict(search.budget)}
        for found in search.breaks[:1]:
            facts |= {"Edits": found.in_words(), "Counterexample": smiles_after(found)}
            facts["Then"] = change_in_words(certificate, found)
        return facts


_ON_PAGE = ("verdict", "edits", "counterexample", "answer")


class EditRangeDescription(RangeDescription, EditDescription):
    remedy = "Try models.Morgan, trained for this budget."
    derivation = EditDescription.derivation

    def _shown(self, certificate: "Certificate") -> Sequence[Counterexample]:
        proof, asked = cast(EditExtremes, certificate._proof), self.method.budget
        ends = proof.reached(asked) if proof.threshold is None else [proof.break_within(asked)]
        return [end for end in ends if end is not None]

    def _rank(self, twins: Twins) -> float:
        """The value that moves most comes first."""
        return -max(abs(end.scores[0] - twins.certificate.value) for end in twins.edited)

    @classmethod
    def end_cells(cls, certificate: "Certificate", budget: Budget) -> dict[str, Any]:
        cells: dict[str, Any] = {}
        ends = cast(EditExtremes, certificate._proof).reached(budget)
        for name, end, bound in zip(
            ("low", "high"), ends, certificate.interval(budget), strict=True
        ):
            shown = end if end and end.scores[0] == bound else None
            cells[f"{name} smiles"] = shown and smiles_after(shown)
            cells[f"{name} edits"] = shown and shown.in_words()
        return cells


def change_in_words(certificate: "Certificate", found: Counterexample) -> str:
    molecule, task = _search(certificate).molecule, certificate._method.task
    assert molecule is not None
    before, after = (", ".join(f"{x:.4g}" for x in s) for s in (molecule.scores, found.scores))
    if len(found.scores) > 1:
        moved = f"the scores go from ({before}) to ({after})"
    else:
        moved = f"the {'score' if task.has_accuracy or task.classes else 'value'} goes from "
        moved += f"{before} to {after}"
    if not task.has_accuracy:
        return moved
    answer = found.answer
    if task.has_intervals:
        answer = task.classes[certificate.prediction == task.classes[0]]
    changed = f"the answer changes from {one_line(certificate.prediction, 30)} to "
    return changed + one_line(answer, 30) + (f" as {moved}" if found.scores else "")


def plain_scores(scores: tuple[float, ...]) -> list[float] | float | None:
    return list(scores) if len(scores) > 1 else next(iter(scores), None)


def _search(certificate: "Certificate") -> EditVerdicts:
    return cast(EditVerdicts, search_of(certificate))
