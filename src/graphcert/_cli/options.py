"""Options that several commands share."""

from typing import Annotated

from typer import Option

DEFAULT_NOISE = "add=0.002,delete=0.6"
# The share of DATA that is held out when a command trains a model.
TEST_SHARE = 0.2

_NOISE_HELP = "flip=0.05, add=0.002,delete=0.6, or a TOML file."
NoiseOption = Annotated[str | None, Option("--noise", metavar="NOISE", help=_NOISE_HELP)]
Samples = Annotated[int, Option("--samples", min=1, help="Votes per graph.")]
Alpha = Annotated[float, Option("--alpha", help="The chance that a graph's certificate is false.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="Makes the result repeatable.")]
Workers = Annotated[int | None, Option("--workers", min=1, help="By default, one per core.")]
Limit = Annotated[int | None, Option("--limit", min=1, help="Take only this many graphs.")]
Balanced = Annotated[
    bool, Option("--balanced", help="Train so that each class counts alike, however rare it is.")
]
_FORCE_HELP = "Replace existing files, but never an input or a stored run."
Force = Annotated[bool, Option("--force", help=_FORCE_HELP)]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Budgets = Annotated[
    list[str] | None,
    Option("--budget", metavar="BUDGET", help="3, or skeleton=3,other.delete=1. May be repeated."),
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Work on the Dask cluster at this address."),
]
