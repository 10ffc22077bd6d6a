"""What readers are told of verification: what is proven, broken and left open."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphcert._errors import GraphCertError
from graphcert._results.description import AtRisk, Broken, Description, PageColumn
from graphcert._results.proofs.verification.proof import (
    OBSTACLES,
    Counterexample,
    Verdicts,
    search_of,
)
from graphcert._results.tally import Radii
from graphcert._text import abridged, one_line
from graphcert._threats.budget import Budget, flips_among, format_budget
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.proofs.verification.method import Verification

_BATCHES = {None: "", False: ", each alone", True: ", in batches on the user's word"}
# Where a share comes to none, nothing was there to prove.
_NO_FLIP = "without a flip"
# A larger graph cannot be read as a drawing.
_MOST_DRAWN_NODES = 60
_ENDED = (
    "A graph's search ends at its first counterexample, which can leave smaller budgets open. "
    "Verify one of those alone for its full figure."
)


class VerificationDescription(Description):
    method: "Verification"

    scope = "Certificates by verification are about the model itself."
    main_fact = "Budget"
    remedy = "Unless `defend` chose this model, it may find a better one."
    derivation = "lines were checked against the run's budget and their counterexamples"
    unchecked = (
        "verify cannot check that the variants of a proven graph kept their answer, that a bound "
        "holds, or that the labels and region sizes are those of the data. Only repeating the run "
        "shows that."
    )
    undefended = None
    legend = (
        "≥ marks one where more flips may be safe too, but were not proven. Answer is what a "
        "counterexample makes the model say, and its flips name node ids. Way is how the search "
        "went about it, and Obstacle what left the budget open."
    )

    @classmethod
    def audited(cls, certificates: Collection["Certificate"]) -> tuple[list[str], list[str]]:
        count = sum(search_of(certificate).is_countable for certificate in certificates)
        checked = f"{count:,} of them were also checked against their counts of variants."
        unchecked = (
            "Variants were not counted for a line whose way is not enumeration, or on which a "
            "limit for each node can bind."
        )
        return [checked] if count else [], [unchecked] if count < len(certificates) else []

    @property
    def searches(self) -> list[Verdicts]:
        return list(map(search_of, self.run))

    @property
    def accuracy_name(self) -> str:
        # "Verified accuracy" is what many papers call certified accuracy.
        return "clean accuracy"

    def certainty(self) -> str:
        assumed = self._assumptions()
        return f"If {' and '.join(assumed)}" if assumed else "With certainty"

    def proviso(self) -> str:
        assumed = self._assumptions().values()
        return f"The proofs assume that {' and that '.join(assumed)}." if assumed else ""

    def _assumptions(self) -> dict[str, str]:
        """Each in exact words, and in plain ones."""
        proofs, assumed, listed = self.searches, {}, self.method.edge_values
        if tolerance := max(proof.tolerance or 0 for proof in proofs):
            exact = f"a batch moves no score by more than {tolerance:g} of the largest (or of 1)"
            exact += ", which the user vouched for" if self.method.batched else ""
            assumed[exact] = "batching changes the model's outputs only by rounding"
        elif any(proof.tolerance is not None for proof in proofs):
            exact = "a batch moves no score, as in the spot checks"
            assumed[exact] = "batching does not change the model's outputs"
        if listed and any(proof.capacity.edge_features for proof in proofs):
            which = f"one of the {len(listed)}" if len(listed) > 1 else "the"
            exact = f"an added edge has {which} listed features"
            assumed[exact] = exact
        return assumed

    def facts(self) -> dict[str, str]:
        return {
            "Method": f"verification of the model itself{self.method.where()}",
            "Budget": self._budget_fact(self._shares()),
            "Ways": self.ways_in_words(),
        }

    @cached_property
    def _ways(self) -> tuple[dict[str, int], dict[str, int]]:
        """How many each way decided, and how many each obstacle left open."""
        budget, ways, obstacles = self.method.budget, Counter[str](), Counter[str]()
        for search in self.searches:
            if search.verdict(budget) == "open":
                obstacles[search.left_open_by or "unknown"] += 1
            elif not search.capacity.rounds_to_nothing(budget):
                ways[search.way] += 1
        return dict(ways.most_common()), dict(obstacles.most_common())

    def ways_in_words(self) -> str:
        ways, obstacles = self._ways
        decided = ", ".join(f"{count:,} by {way}" for way, count in ways.items())
        left = ", ".join(f"{count:,} open ({obstacle})" for obstacle, count in obstacles.items())
        return "; ".join(filter(None, [decided, left]))

    def _shares(self) -> str:
        """Nodes have one graph, so a share is one number of flips."""
        if not self.run._task.shares_graph:
            return ""
        edges = self.run[0]._capacity.scale.edges
        shares = dict.fromkeys(n for n in self.method.budget.values() if isinstance(n, str))
        return "".join(f"{n} is {counted(int(flips_among(n, edges)), 'flip')}; " for n in shares)

    def _budget_fact(self, shares: str = "") -> str:
        fact, run = f"{format_budget(self.method.budget)} ({shares}{self._outcome()})", self.run
        # Certified accuracy leaves those out, so it can be less than the share that is proven.
        has_wrong = run._task.has_accuracy and any(c.y is not None and not c._right for c in run)
        return f"{fact}, counting wrong answers too" if has_wrong else fact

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
        size = f"It has up to {most} variants, and the limit is {self.method.limit:,}. "
        return [
            f"On {graphs:,} of {counted(len(self.run), self.run._noun)} the budget is open. "
            + (size if most and obstacle == "limit" else "")
            + OBSTACLES[obstacle]
            for obstacle, graphs in Counter(p.obstacle for p in left if p.obstacle).items()
        ]

    def document(self) -> dict[str, Any]:
        counts = dict(zip(("ways", "obstacles"), self._ways, strict=True))
        return super().document() | {"budget": format_budget(self.method.budget), **counts}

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

    def at_risk(self) -> list[AtRisk] | None:
        asked = self.method.budget
        found = [_at_risk(i, c) for i, c in enumerate(self.run) if not c.certifies(asked)]

        def fragility(each: AtRisk) -> tuple[bool, float, int]:
            is_wrong = each.certificate.y is not None and not each.certificate._right
            return is_wrong, each.steps or math.inf, each.radius or 0

        return sorted(found, key=fragility)

    def drawn_regions(self) -> None:
        return None

    @classmethod
    def cells(cls, certificate: "Certificate") -> dict[str, Any]:
        search = search_of(certificate)
        found = next(iter(search.breaks), None)
        return {
            "verdict": search.verdict(search.budget),
            "flips": found and _in_words(search, found),
            "answer": found and found.answer,
        }

    @classmethod
    def row(cls, certificate: "Certificate") -> dict[str, Any]:
        row = super().row(certificate)
        exact = row["radius"] is not None and certificate._proof.is_last("any", row["radius"])
        row["radius_exact"], search = exact, search_of(certificate)
        if row.get("flips"):  # Programs read these ids, so none is cut.
            row["flips"] = _in_words(search, search.breaks[0], None)
        return row | _decision(search)

    def page_columns(self) -> list[PageColumn]:
        own = self.searches
        # The flips of all nodes would give away much of their graph. Those at risk show a few.
        hidden = ["Flips"] if self.run._task.shares_graph else []
        return [
            *(column for column in super().page_columns() if column.title not in hidden),
            PageColumn("Way", "text", [search.way for search in own]),
            PageColumn("Obstacle", "text", [search.left_open_by for search in own]),
        ]

    @classmethod
    def certificate_document(cls, certificate: "Certificate") -> dict[str, Any]:
        search = search_of(certificate)
        verdict, found = search.verdict(search.budget), next(iter(search.breaks), None)
        added, deleted = found.by_ids() if found and found.ids else (None, None)
        document = {
            "verdict": verdict,
            "reason": search.check(search.budget).reason if verdict == "open" else None,
            "answer": found and found.answer,
            # By position, and then by node id.
            "flips": found and found.flips,
            "added": added,
            "deleted": deleted,
            **_decision(search),
        }
        if found and found.switched and found.ids:
            document["switched"] = found.switched_by_ids()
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
        title = f"{task.noun} {abridged(name)}"
    else:
        title = f"{task.noun} {position}" + ("" if name is None else f" ({abridged(name)})")
    before, after = one_line(search.prediction, 30), one_line(found.answer, 30)
    change = f"the answer changes from {before} to {after}"
    is_small = search.graph is not None and search.graph.num_nodes <= _MOST_DRAWN_NODES
    graph = search.shown_graph if is_small else None
    return Broken(title, _in_words(search, found), change, found, graph)


def _in_words(search: Verdicts, found: Counterexample, most: int | None = 30) -> str:
    """A run of nodes holds no node's label, and so tells none."""
    return found.in_words(search.graph if search.stores_graph else None, most)


def _decision(search: Verdicts) -> dict[str, Any]:
    radius = search.radius_in_budget
    return {"radius_in_budget": radius, "way": search.way, "obstacle": search.left_open_by}


def _at_risk(place: int, certificate: "Certificate") -> AtRisk:
    search = search_of(certificate)
    found = min(search.breaks, key=lambda each: each.steps, default=None)
    return AtRisk(place, certificate, search.radius_in_budget, search.left_open_by, found)
