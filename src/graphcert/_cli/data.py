"""The DATA argument, with the options that say how to read it."""

import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from graphcert._cli.output import note
from graphcert._errors import GraphCertError, GraphCertWarning

if TYPE_CHECKING:
    from graphcert import Dataset

_SOURCE = "A file, a folder or an archive of graphs, or the name of a TU data set."


def _option(flags: str, text: str, metavar: str | None = None) -> Any:
    return Option(flags, help=text, metavar=metavar, show_default=False)


@dataclass(frozen=True)
class Data:
    """The arguments of `graphcert.load`."""

    source: Annotated[str, Argument(metavar="DATA", help=_SOURCE)]
    format: Annotated[
        str | None, _option("--format", "Such as edges, matrix, smiles or gin.", "NAME")
    ] = None
    directed: Annotated[
        bool | None, _option("--directed/--undirected", "In place of what DATA declares.")
    ] = None
    threshold: Annotated[
        float | None, _option("--threshold", "Only weights above this are edges.", "WEIGHT")
    ] = None
    labels: Annotated[str | None, _option("--labels", "A table of classes.", "FILE")] = None
    nodes: Annotated[str | None, _option("--nodes", "A table of node data.", "FILE")] = None
    label_column: Annotated[
        str | None, _option("--label-column", "The column of classes, by name or number.", "COLUMN")
    ] = None
    columns: Annotated[
        str | None, _option("--columns", "Columns by role, as in source=from,target=to.", "ROLES")
    ] = None
    header: Annotated[
        bool | None, _option("--header/--no-header", "Whether DATA starts with a header.")
    ] = None
    separator: Annotated[
        str | None, _option("--separator", "One character, tab or space.", "MARK")
    ] = None
    decimal: Annotated[str | None, _option("--decimal", "A point or a comma.", "MARK")] = None
    encoding: Annotated[str | None, _option("--encoding", "Such as cp1251.", "NAME")] = None
    hydrogens: Annotated[bool, _option("--hydrogens", "Make every hydrogen a node.")] = False
    bond_derived: Annotated[
        bool, _option("--bond-derived", "Keep atom data derived from bonds; anchors certificates.")
    ] = False

    def load(self) -> "Dataset":
        from graphcert import load

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", GraphCertWarning)
            dataset = load(**{**vars(self), "columns": self._roles()})
        warned = {str(warning.message) for warning in caught}
        for line in dataset.notes:
            note(f"Warning: {line}" if line in warned else line)
        return dataset

    def _roles(self) -> dict[str, str]:
        items = [item.partition("=") for item in self.columns.split(",")] if self.columns else []
        if not all(column for _, _, column in items):
            raise GraphCertError(f"Write --columns as source=from,target=to; got {self.columns!r}.")
        return {role.strip().lower(): column.strip() for role, _, column in items}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's first parameter, a `Data`, into an argument and options for its fields."""
    source, *options = inspect.signature(Data).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        data = Data(**{field.name: given.pop(field.name) for field in [source, *options]})
        try:
            command(data, **given)
        except SystemExit as stop:  # Commands end with Typer's Exit, so this is the user's code.
            raise GraphCertError(
                f"Your code called sys.exit({stop.code!r}) before the command had finished. "
                "Remove that call."
            ) from stop

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in [source, *own, *options]]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper
