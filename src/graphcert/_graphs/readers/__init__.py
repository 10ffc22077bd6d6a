"""`load`, and a reader for each file format."""

from pathlib import Path

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.readers.files import list_files
from graphcert._graphs.readers.tu import read_tu
from graphcert._types import PathLike


def load(source: PathLike, *, format: str | None = None, directed: bool | None = None) -> Dataset:
    """Read a TU data set from its folder or zip file. It is undirected unless `directed`."""
    if format not in (None, "tu"):
        raise GraphCertError(f"There is no format {format!r}. {choices(format, ['tu'])}")
    path = Path(source).expanduser()
    if not path.exists():
        raise GraphCertError(f"{path} does not exist. Give the folder or zip of a TU data set.")
    return read_tu(list_files(path), str(path), directed=bool(directed))
