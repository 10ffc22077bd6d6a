"""The DATA argument."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from graphcert._cli.output import note

if TYPE_CHECKING:
    from graphcert import Dataset

Data = Annotated[str, Argument(metavar="DATA", help="The folder or zip file of a TU data set.")]


def read_data(source: str) -> "Dataset":
    from graphcert import load

    dataset = load(source)
    for line in dataset.notes:
        note(line)
    return dataset
