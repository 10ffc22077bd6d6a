"""The --method option, and the options that belong to one method."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Context, Option

from graphcert._cli import model as choosing
from graphcert._cli.model import Found
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, choices

if TYPE_CHECKING:
    from graphcert import Dataset, Noise, Partitioned, Verified

METHODS = ("smoothing", "verification", "partition")

_METHOD_HELP = (
    "smoothing, verification (of the model itself) or partition. By default that of a saved "
    "classifier, or else smoothing."
)
MethodOption = Annotated[str | None, Option("--method", metavar="METHOD", help=_METHOD_HELP)]
_REGIONS_HELP = "Without smoothing: a noise file, whose regions budgets can name."
RegionsOption = Annotated[str | None, Option("--regions", metavar="FILE", help=_REGIONS_HELP)]
PartsOption = Annotated[
    int | None, Option("--parts", min=1, help="Partition: how many parts vote. By default 30.")
]
ByOption = Annotated[
    str | None,
    Option("--by", metavar="WHAT", help="Partition: split the pairs (by default) or the nodes."),
]

# The parameters that only some methods have.
_METHODS_OF = {
    **dict.fromkeys(("noise", "samples", "alpha", "until"), ("smoothing",)),
    **dict.fromkeys(("max_variants", "batched", "unbatched", "edge_value"), ("verification",)),
    **dict.fromkeys(("parts", "by"), ("partition",)),
    "regions": ("verification", "partition"),
}


def was_given(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def own_method(found: Found) -> str | None:
    """The method of the classifier that --model names, if it names more than a model."""
    from graphcert import Verified

    if found.classifier is not None:
        return "verification" if isinstance(found.classifier, Verified) else "partition"
    return None if found.noise is None else "smoothing"


def choose_method(context: Context, found: Found, method: str | None) -> str:
    """--method, or else the model's own. Refuses the options that mean nothing for it."""
    if method is not None and method not in METHODS:
        raise GraphCertError(f"--method cannot be {method!r}. {choices(method, METHODS)}")
    own = own_method(found)
    suits_verification = found.trained_for_budget and not was_given(context, "noise")
    chosen = method or own or ("verification" if suits_verification else "smoothing")
    for name, methods in _METHODS_OF.items():
        if chosen not in methods and was_given(context, name):
            instead = f"give --method {' or '.join(methods)}"
            raise GraphCertError(
                f"--{name.replace('_', '-')} means nothing for {chosen}"
                + f", the method of {found.spec}" * (method is None and chosen != "smoothing")
                + f". Leave it out, or {instead}."
                + " To name regions, use --regions." * (name == "noise")
                + " To name a budget, use --budget." * (name == "until")
                + " Smoothing takes its regions from --noise." * (name == "regions")
            )
    if chosen != "smoothing":
        if not found.deterministic:
            raise GraphCertError(f"{found.spec} is random, and only smoothing can certify that.")
        splits = was_given(context, "per_class") or was_given(context, "groups")
        if was_given(context, "seed") and not (found.untrained or splits):
            raise GraphCertError(
                f"--seed means nothing for {chosen} with a trained model: nothing is random. "
                "Leave it out."
            )
    if own not in (None, chosen):
        note(f"{found.spec} was made for {own}. With {chosen}, its model is another classifier.")
    return chosen


class Noiseless(NamedTuple):
    """How the options make a model a classifier without noise."""

    method: str
    regions: "Noise | None" = None
    parts: int | None = None
    by: str | None = None

    @classmethod
    def read(
        cls, method: str, regions: str | None, parts: int | None = None, by: str | None = None
    ) -> "Noiseless":
        from graphcert import Noise

        return cls(method, None if regions is None else Noise.load(regions), parts, by)

    def classifier(
        self, found: Found, dataset: "Dataset | None" = None, classes: str | None = None
    ) -> "Verified | Partitioned":
        """What the options leave open is as in the classifier that --model names."""
        from graphcert import Partitioned, Verified

        own = found.classifier if own_method(found) == self.method else None
        unchanged = self == Noiseless(self.method) and classes is None
        if own is not None and own.model is found.model and unchanged:
            return own
        named = found.classes
        if dataset is not None and classes is not None:
            named = tuple(choosing.spelt_as_in(dataset.classes, classes))
        regions = own._regions if own is not None and self.regions is None else self.regions
        schema = own._own_schema if own and self.regions is None else None
        if self.method == "verification":
            verified = Verified(found.model, regions, classes=named)
            verified._adopt(schema)
            return verified
        shape: dict[str, Any] = {}
        if isinstance(own, Partitioned):
            shape = {"parts": own.parts, "by": own.by}
        shape |= {k: v for k, v in (("parts", self.parts), ("by", self.by)) if v is not None}
        made = Partitioned(found.model, regions, classes=named, **shape)
        made._adopt(schema)
        if isinstance(own, Partitioned) and dataset is not None and made._method != own._method:
            note(f"{found.spec} has {own._method}. With {made._method}, it is another classifier.")
        return made


def budget_to_verify(budgets: Sequence[dict[str, float]], regions: "Noise") -> dict[str, float]:
    """A run verifies one budget, and so answers those that lie within it."""
    from graphcert._results.proofs.verification import Verification
    from graphcert._threats.budget import format_budget

    for method in [Verification(regions, budget, 0) for budget in budgets]:
        if all(method.covers(budget) for budget in budgets):
            return dict(method.budget)
    listed = " and ".join(dict.fromkeys(map(format_budget, budgets)))
    raise GraphCertError(
        f"A run verifies one budget, and answers those within it, but none of {listed} holds all "
        "the others. Make a run for each, or add a --budget that holds them all."
    )


def edge_values(rows: Sequence[str] | None) -> list[list[float]] | None:
    try:
        return [[float(cell) for cell in row.split(",")] for row in rows] if rows else None
    except ValueError:
        raise GraphCertError(
            f"--edge-value takes the numbers of one edge's features, as in 0,1,0; got {rows}."
        ) from None
