"""The DATA argument, with the options that say how to read it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from graphcert._cli.output import note

if TYPE_CHECKING:
    from graphcert import Dataset


@dataclass(frozen=True)
class Data:
    source: Annotated[str, Argument(metavar="DATA", help="The folder or zip of a TU data set.")]

    def load(self) -> "Dataset":
        from graphcert import load

        dataset = load(**vars(self))
        for line in dataset.notes:
            note(line)
        return dataset


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter, a `Data`, into an argument and options for its fields."""
    source, *options = inspect.signature(Data).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        command(
            Data(**{field.name: given.pop(field.name) for field in [source, *options]}), **given
        )

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in [source, *own, *options]]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
