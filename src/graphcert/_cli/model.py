"""The --model and --classes options."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from graphcert._cli.output import note
from graphcert._errors import GraphCertError, choices

if TYPE_CHECKING:
    from graphcert import Dataset, Noise

ModelOption = Annotated[
    str,
    Option("--model", metavar="MODEL", help="WL or VertexHistogram, trained on a split of DATA."),
]


def train_built_in(
    name: str, dataset: "Dataset", noise: "Noise", seed: int
) -> tuple[Any, "Dataset", "Dataset"]:
    """The model, the graphs that it was trained on, and the others."""
    from graphcert import models
    from graphcert.models._saving import BUILT_INS

    by_name = {known.lower(): known for known in BUILT_INS}
    key = name.lower().replace("-", "").replace("_", "")
    if key not in by_name:
        raise GraphCertError(f"There is no model {name!r}. {choices(name, BUILT_INS)}")
    train, test = dataset.split(test=0.2, seed=seed)
    note(f"Training {by_name[key]} on {len(train):,} graphs; {len(test):,} are held out.")
    return getattr(models, by_name[key])().fit(train, noise=noise, seed=seed), train, test
