"""What readers are told of verification: what is proven, broken and left open."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from graphcert._errors import GraphCertError
from graphcert._results.description import Broken, Description
from graphcert._results.proofs.verification.proof import OBSTACLES, Verdicts, search_of
from graphcert._results.tally import Radii
from graphcert._text import one_line
from graphcert._threats.budget import Budget, format_budget, limits_in

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.proofs.verification.method import Verification

_BATCHES = {None: "", False: ", each alone", True: ", in batches on the user's word"}
# Where a share comes to none, nothing was there to prove.
_NO_FLIP = "without a flip"
_ENDED = (
    "A graph's search ends at its first counterexample, which can leave smaller budgets open. "
    "Verify one of those alone for its full figure."
)


class VerificationDescription(Description):
    method: "Verification"

    scope = "Certificates by verification are about the model itself, and need no alpha."
    remedy = "Unless `defend` chose this model, it may find a better one."
    derivation = "lines were checked against their counts of variants and their counterexamples"
    unchecked = (
        "verify cannot check that the variants of a proven graph kept their answer, that a bound "
        "holds, or that the labels and region sizes are those of the data. Only repeating the run "
        "shows that."
    )
    undefended = None
    legend = (
        "≥ marks one where more flips may be safe too, but were not proven. Flips name node ids, "
        "and Answer is what they make the model say."
    )

    @property
    def searches(self) -> list[Verdicts]:
        return list(map(search_of, self.run))

    @property
    def accuracy_name(self) -> str:
        # "Verified accuracy" is what many papers call certified accuracy.
        return "clean accuracy"

    def certainty(self) -> str:
        proofs, assumed, listed = self.searches, [], self.method.edge_values
        if tolerance := max(proof.tolerance or 0 for proof in proofs):
            assumed.append(
                f"a batch moves no score by more than {tolerance:g} of the largest (or of 1)"
                + (", which the user vouched for" if self.method.batched else "")
            )
        elif any(proof.tolerance is not None for proof in proofs):
            assumed.append("a batch moves no score, as in the spot checks")
        if listed and any(proof.capacity.edge_features for proof in proofs):
            assumed.append(f"an added edge has one of the {len(listed)} listed features")
        return f"If {' and '.join(assumed)}" if assumed else "With certainty"

    def facts(self) -> dict[str, str]:
        return {
            "Method": f"verification of the model itself{self.method.where()}; it needs no alpha",
            "Budget": f"{format_budget(self.method.budget)} ({self._outcome()})",
        }

    def _outcome(self) -> str:
        counts = self.verdicts(self.method.budget) or {}
        return ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())

    def settings(self) -> dict[str, object]:
        method = self.method
        return {
            "Method": method.name,
            "Budget": format_budget(method.budget),
            "Variants": f"up to {method.limit:,} a {self.run._noun}{_BATCHES[method.batched]}",
            "Time": method.seconds and f"up to {method.seconds:g} s a {self.run._noun}",
        } | super().settings()

    def cautions(self, any_radii: Radii | None = None) -> list[str]:
        left = [proof for proof in self.searches if proof.obstacle and not proof.breaks]
        most = max((proof.count for proof in left if proof.count), default=None)
        counted = f"It has up to {most} variants, and the limit is {self.method.limit:,}. "
        return [
            f"On {graphs:,} of {len(self.run):,} {self.run._noun}s the budget is open. "
            + (counted if most and obstacle == "limit" else "")
            + OBSTACLES[obstacle]
            for obstacle, graphs in Counter(p.obstacle for p in left if p.obstacle).items()
        ]

    def document(self) -> dict[str, Any]:
        return super().document() | {"budget": format_budget(self.method.budget)}

    def shown_keys(self) -> list[str]:
        if self.run._ignores_edges:
            return []
        return [
            key for key, flips in self.method.threat.totals(self.method.budget).items() if flips
        ]

    def verdicts(self, budget: Budget) -> dict[str, int] | None:
        found = Counter(
            _NO_FLIP if search.capacity.rounds_to_nothing(budget) else search.verdict(budget)
            for search in self.searches
        )
        apart = [_NO_FLIP] if found[_NO_FLIP] else []
        return {verdict: found[verdict] for verdict in ("proven", "broken", "open", *apart)}

    def understated(self, budgets: Sequence[Budget]) -> list[str]:
        """A budget may be open on a graph that other flips broke."""
        broken = [search for search in self.searches if search.breaks]
        for budget in budgets:
            with suppress(GraphCertError):  # It names another run's regions.
                if any(s.verdict(budget) == "open" and s.covers(budget) for s in broken):
                    return [_ENDED]
        return []

    def broken(self) -> Iterator[Broken]:
        """Correct predictions come first: theirs are the flips that cost accuracy."""
        found = [(i, c) for i, c in enumerate(self.run) if search_of(c).breaks]
        return (_broken(i, c) for i, c in sorted(found, key=lambda each: not each[1]._right))

    def drawn_regions(self) -> None:
        return None

    @classmethod
    def cells(cls, certificate: "Certificate") -> dict[str, Any]:
        search = search_of(certificate)
        found = next(iter(search.breaks), None)
        return {
            "verdict": search.verdict(search.budget),
            "flips": found and found.in_words(search.graph),
            "answer": found and found.answer,
        }

    @classmethod
    def row(cls, certificate: "Certificate") -> dict[str, Any]:
        row = super().row(certificate)
        exact = row["radius"] is not None and certificate._proof.is_last("any", row["radius"])
        row["radius_exact"] = exact
        asked, threat = search_of(certificate).budget, certificate._capacity.threat
        for key in threat.totals(asked) if (limits := limits_in(asked)) else ():
            row[f"radius of {key} at {format_budget(limits)}"] = certificate.radius(
                key, limits=limits
            )
        return row

    @classmethod
    def certificate_document(cls, certificate: "Certificate") -> dict[str, Any]:
        search = search_of(certificate)
        verdict, found = search.verdict(search.budget), next(iter(search.breaks), None)
        added, deleted = found.by_ids(search.graph) if found and search.graph else (None, None)
        document = {
            "verdict": verdict,
            "reason": search.check(search.budget).reason if verdict == "open" else None,
            "answer": found and found.answer,
            # By position, and then by node id.
            "flips": found and found.flips,
            "added": added,
            "deleted": deleted,
        }
        if found and found.edits:
            return document | {"edits": [edit._asdict() for edit in found.edits]}
        return document

    @classmethod
    def certificate_facts(cls, certificate: "Certificate") -> dict[str, str]:
        cells, asked = cls.cells(certificate), search_of(certificate).budget
        facts = {f"Verdict on {format_budget(asked)}": cells["verdict"]}
        if cells["flips"]:
            facts |= {"Flips": cells["flips"], "Answer after them": str(cells["answer"])}
        return facts


def _broken(position: int, certificate: "Certificate") -> Broken:
    search, name, task = search_of(certificate), certificate.name, certificate._method.task
    found = search.breaks[0]
    if task.shares_graph:
        title = f"{task.noun} {one_line(name, 30)}"
    else:
        title = f"{task.noun} {position}" + ("" if name is None else f" ({one_line(name, 30)})")
    before, after = one_line(search.prediction, 30), one_line(found.answer, 30)
    change = f"the answer changes from {before} to {after}"
    return Broken(title, found.in_words(search.graph), change, found, search.shown_graph)
