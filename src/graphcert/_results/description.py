"""What tables, reports and `verify` say of a method and its proofs."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from graphcert._graphs.graph import Graph
from graphcert._noise.noise import Noise
from graphcert._threats.budget import Budget
from graphcert._threats.pairs.region import Region
from graphcert._threats.regions import AnyRegion
from graphcert._threats.threat import Capacity

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate
    from graphcert._results.proofs.molecules.proof import Attacked
    from graphcert._results.proofs.verification.proof import Counterexample
    from graphcert._results.results import Results
    from graphcert._results.tally import Radii


class Broken(NamedTuple):
    """A prediction that a counterexample changes."""

    title: str
    flips: str
    change: str
    counterexample: "Counterexample"
    # None where the run does not keep it, or it is too large to draw.
    graph: Graph | None


class Twins(NamedTuple):
    """A molecule, and the edited ones to show beside it."""

    title: str
    certificate: "Certificate"
    molecule: "Attacked"
    edited: Sequence["Counterexample"]


class AtRisk(NamedTuple):
    """A prediction that is not proven for the run's budget."""

    # In the run.
    place: int
    certificate: "Certificate"
    # It survives so many steps of any attack within the budget. None if there is no prediction.
    radius: int | None
    # What left it open, or else the smallest attack that was found.
    obstacle: str | None
    counterexample: "Counterexample | None" = None

    @property
    def steps(self) -> int | None:
        return self.counterexample and self.counterexample.steps

    @property
    def is_exact(self) -> bool:
        """Whether one step past the radius is known to break it."""
        return self.radius is not None and self.steps == self.radius + 1


class PageColumn(NamedTuple):
    """Of the report's table of graphs. report.js formats each `kind`."""

    title: str
    kind: str
    values: list[Any]


class Description:
    """Of one run. Everything has a default, which suits a proof that draws no noise.

    A `Method` names its own subclass as its `description`. Nothing that shows a run asks which
    method it has: whatever differs between them is supplied here.
    """

    # What the certificates are about, and what to do below the floor.
    scope: ClassVar[str] = ""
    remedy: ClassVar[str] = "Try another method."
    # The one of its `facts` that a printed run has room for.
    main_fact: ClassVar[str] = "Method"
    # How the undefended model meets an attack; None if it is the certified one.
    undefended: ClassVar[str | None] = "on whole graphs"
    # For the report: the kind of `cells`, and the heading and the flag of `regions`.
    cell_kind: ClassVar[str] = "text"
    role_title: ClassVar[str] = "Role"
    regions_flag: ClassVar[str] = "regions"
    # For `verify`: what it derives, how `Proof.recheck` works, what refutes, and what is left.
    derivation: ClassVar[str] = "proofs were derived again from what is stored"
    rechecking: ClassVar[str | None] = None
    refuter: ClassVar[str] = "exact arithmetic"
    unchecked: ClassVar[str] = (
        "verify cannot check that what is stored came from the model and the data. Only repeating "
        "the run shows that."
    )

    def __init__(self, run: "Results") -> None:
        self.run, self.method = run, run._method

    @classmethod
    def audited(cls, certificates: Collection["Certificate"]) -> tuple[list[str], list[str]]:
        """For `verify`: what reading checks of some of these lines, and what it does not."""
        return [], []

    # Of the run, in words.

    @property
    def is_statistical(self) -> bool:
        """Whether a certificate can be false by chance, and abstaining is the usual course."""
        return False

    @property
    def subject(self) -> str:
        """What the certificates are about."""
        kind = "model" if self.method.task.has_intervals else "classifier"
        return f"the {self.method.adjective} {kind}"

    @property
    def accuracy_name(self) -> str:
        return f"{self.method.adjective} accuracy"

    def certainty(self) -> str:
        """How the guarantee starts."""
        return "With certainty"

    def proviso(self) -> str:
        """What must follow the opening sentence for it to be true; empty if nothing."""
        return f"The proofs are for {self.subject}, and hold with certainty."

    def facts(self) -> dict[str, str]:
        """For the head of the table."""
        return {"Method": str(self.method)}

    def settings(self) -> dict[str, object]:
        """For the end of the report, which leaves out those that are None."""
        # Only a command that split the data has a seed to speak of.
        return {"Method": self.method.name, "Seed": self.run.seed or None}

    def cautions(self, any_radii: "Radii | None" = None) -> list[str]:
        """What a reader must know before quoting the figures. `any_radii` may save a search."""
        return []

    def document(self) -> dict[str, Any]:
        """Its keys in JSON."""
        return {"noise": None, **self.method.stored()}

    # Of its budgets.

    @cached_property
    def largest(self) -> Capacity:
        """On each axis, the most steps that any of the graphs allows."""
        sizes = zip(*{certificate._capacity.sizes for certificate in self.run}, strict=True)
        return Capacity(self.method.threat, tuple(map(max, sizes)))

    def axes_of(self, key: str) -> frozenset[int]:
        """Those that it reaches, and on which one of the graphs allows a step."""
        return frozenset(a for a in self.method.threat.reach(key) if self.largest.sizes[a])

    def cost(self, key: str, steps: int) -> float:
        """How hard so many steps are to certify, whatever the model; inf if that cannot be done."""
        return math.inf if self.method.is_hopeless(key) else steps

    def shown_keys(self) -> list[str] | None:
        """The keys to show beside `any`, where the threat's default ones would mislead."""
        return None

    def keys_cautions(self) -> list[str]:
        """What a reader must know who sees `any` beside other keys."""
        return []

    def verdicts(self, budget: Budget) -> dict[str, int] | None:
        """How many are proven, broken and open; None if it looks for no counterexamples."""
        return None

    def understated(self, budgets: Sequence[Budget]) -> list[str]:
        """Why the figures at these budgets are lower than another run would prove, if they are."""
        return []

    def broken(self) -> Iterator[Broken]:
        """Those to show first come first. Each is put into words only when it is reached."""
        return iter(())

    def twins(self) -> list[Twins]:
        """In the order to show them. Only edits of molecules make any."""
        return []

    def at_risk(self) -> list[AtRisk] | None:
        """The most fragile first, and wrong answers last. None if it seeks no counterexamples."""
        return None

    def ways_in_words(self) -> str:
        """How the verdicts were reached, if that differs from one to the next."""
        return ""

    # Of its regions.

    def regions(self) -> list[tuple[AnyRegion, str]]:
        """Those that are worth listing, each with its role."""
        named = self.method.all_regions()
        if named is None or named._without_noise() == Noise.uniform():
            return []
        regions = sorted(named.regions, key=lambda region: not isinstance(region, Region))
        return list(zip(regions, self.region_roles() or [""] * len(regions), strict=False))

    def region_roles(self) -> list[str] | None:
        """What it does with each region, where that is not to draw its noise."""
        return None

    def drawn_regions(self) -> Noise | None:
        """Those that colour the edges around a node."""
        return self.method.all_regions()

    # Of each certificate. A table may hold those of several methods, so these need no run.

    @classmethod
    def cells(cls, certificate: "Certificate") -> dict[str, Any]:
        """What its proof adds to a table of graphs."""
        return {}

    @classmethod
    def row(cls, certificate: "Certificate") -> dict[str, Any]:
        """The columns of summary.csv that follow the prediction."""
        radius = certificate.radius("any")
        return {**cls.cells(certificate), "anchored": certificate.anchored, "radius": radius}

    @classmethod
    def risk_cells(cls, certificate: "Certificate") -> dict[str, Any]:
        """What tells of its counterexample in `at_risk`, if that is not flips and nodes."""
        return {}

    @classmethod
    def end_cells(cls, certificate: "Certificate", budget: Budget) -> dict[str, Any]:
        """What gives the two ends of its interval, if that is known."""
        return {}

    @classmethod
    def certificate_document(cls, certificate: "Certificate") -> dict[str, Any]:
        """Its keys in JSON."""
        return {"votes": certificate.votes, "radius": certificate.radius("any")}

    @classmethod
    def certificate_facts(cls, certificate: "Certificate") -> dict[str, str]:
        """For a notebook."""
        return {}

    @property
    def legend(self) -> str:
        """What its `page_columns` hold."""
        return ""

    def page_columns(self) -> list[PageColumn]:
        rows = [self.cells(certificate) for certificate in self.run]
        return [
            PageColumn(key.capitalize(), self.cell_kind, [row[key] for row in rows])
            for key in rows[0]
        ]
