"""The DATA argument, with the options that say how to read it."""

import csv
import functools
import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

import graphcert
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, GraphCertWarning

_SOURCE = "The graphs: a file, a folder or an archive, or the name of a TU data set to download."
_DIRECTED = Option(
    "--directed/--undirected",
    help="Whether the edges have a direction, in place of what DATA declares.",
)
_HEADER = Option(
    "--header/--no-header", help="Whether DATA starts with a header. By default that is detected."
)
_COMMENTS = Option(
    "--comments/--no-comments",
    help="Whether the lines of a table that start with # or % are comments.",
)
_FORMAT = "The format, such as edges, matrix, smiles or gin. By default it is detected."
_UNKNOWN = "The marks that mean no class, such as -1."
_ENCODING = "The encoding of the text, such as cp1251."
_THRESHOLD = "Only pairs with a weight above this are edges. By default weights are ignored."
_NODE_Y = "The column, node attribute or array that holds the nodes' classes. No model sees it."
_BOND_DERIVED = (
    "Keep the atom data that derives from the bonds, such as degrees. Certificates are "
    "then anchored."
)
_TARGETS = (
    "The columns of several tasks or of real values, or '*' for all that hold numbers or classes."
)
_FEATURES = "The node features: a file, or columns by their names or by a pattern such as 'f*'."
_LISTS = (
    "Whether a list in a cell holds the features' values (values), or the indices of the "
    "features that are 1 (indices)."
)
_ORDER = (
    "For the format triangles, the order of the pairs: upper or lower, followed by "
    "+diagonal if the rows include it."
)


def _takes(metavar: str, text: str) -> Any:
    """An option with a value. Typer names it after its field."""
    return Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class Data:
    """The arguments of `graphcert.load`."""

    source: Annotated[str, Argument(metavar="DATA", help=_SOURCE)]
    format: Annotated[str | None, _takes("NAME", _FORMAT)] = None
    directed: Annotated[bool | None, _DIRECTED] = None
    threshold: Annotated[float | None, _takes("WEIGHT", _THRESHOLD)] = None
    labels: Annotated[str | None, _takes("FILE", "A table of the graphs' classes.")] = None
    nodes: Annotated[str | None, _takes("FILE", "A table of node data.")] = None
    node_y: Annotated[str | None, _takes("COLUMN", _NODE_Y)] = None
    features: Annotated[str | None, _takes("A,B", _FEATURES)] = None
    lists: Annotated[str | None, _takes("KIND", _LISTS)] = None
    unknown: Annotated[str | None, _takes("A,B", _UNKNOWN)] = None
    label_column: Annotated[
        str | None,
        _takes("COLUMN", "The column of the graphs' classes, by name or by number from 1."),
    ] = None
    targets: Annotated[str | None, _takes("A,B", _TARGETS)] = None
    columns: Annotated[
        str | None, _takes("ROLES", "Which column has which role, as in source=from,target=to.")
    ] = None
    header: Annotated[bool | None, _HEADER] = None
    separator: Annotated[
        str | None, _takes("MARK", "What separates the cells: one character, tab or space.")
    ] = None
    decimal: Annotated[str | None, _takes("MARK", "The decimal mark: a point or a comma.")] = None
    encoding: Annotated[str | None, _takes("NAME", _ENCODING)] = None
    hydrogens: Annotated[
        bool,
        Option("--hydrogens", help="Make every hydrogen a node. Certificates are then anchored."),
    ] = False
    bond_derived: Annotated[bool, Option("--bond-derived", help=_BOND_DERIVED)] = False
    order: Annotated[str | None, _takes("NAME", _ORDER)] = None
    comments: Annotated[bool | None, _COMMENTS] = None

    def load(self) -> "graphcert.Dataset":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", GraphCertWarning)
            parsed: dict[str, Any] = {"columns": self._roles(), "targets": _names(self.targets)}
            parsed |= {"unknown": _names(self.unknown), "features": self._features()}
            dataset = graphcert.load(**{**vars(self), **parsed})
        warned = {str(warning.message) for warning in caught}
        for line in dataset.notes:
            note(f"Warning: {line}" if line in warned else line)
        return dataset

    def _features(self) -> str | list[str] | None:
        from graphcert._readers.features.files import is_path

        names = _names(self.features)
        if names is None or is_path(str(self.features)):
            return self.features
        return names[0] if len(names) == 1 else names

    def _roles(self) -> dict[str, str]:
        items = [item.partition("=") for item in self.columns.split(",")] if self.columns else []
        if not all(column for _, _, column in items):
            raise GraphCertError(f"Write --columns as source=from,target=to; got {self.columns!r}.")
        return {role.strip().lower(): column.strip() for role, _, column in items}


def _names(listed: str | None) -> list[str] | None:
    """As a row of CSV, so that a name in quotes may hold a comma."""
    if listed is None:
        return None
    names = next(csv.reader([" ".join(listed.splitlines())], skipinitialspace=True))
    return [name.strip() for name in names]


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
