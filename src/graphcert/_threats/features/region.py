"""A named set of binary node features, with its noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphcert._errors import GraphCertError, whole_number
from graphcert._threats.pairs.region import Noisy, checked_chances, checked_name, describe
from graphcert._threats.pairs.rules import NodeTest

DEFAULT_NAME = "features"


@dataclass(frozen=True, init=False, repr=False)
class FeatureRegion(Noisy):
    """Node features where a 0 becomes 1 with probability `add`, and a 1 becomes 0 with probability
    `delete`. `flip` sets both.

    It holds the features in `columns` (positions, or a range) of the nodes that match `nodes`, as
    in `{"trusted": False}`; by default all. They must be 0 or 1. A feature belongs to the first
    region that holds it, and one in no region stays fixed.
    """

    name: str
    columns: range | tuple[int, ...] | None
    nodes: NodeTest | None
    add: float
    delete: float

    def __init__(
        self,
        name: str = DEFAULT_NAME,
        *,
        flip: float | None = None,
        add: float | None = None,
        delete: float | None = None,
        columns: Any = None,
        nodes: Mapping[str, Any] | None = None,
    ) -> None:
        self.__dict__.update(
            name=name if name == DEFAULT_NAME else checked_name(name),
            columns=None if columns is None else _checked_columns(columns, name),
            nodes=nodes if isinstance(nodes, NodeTest | None) else NodeTest.of(nodes),
            **checked_chances(name, flip, add, delete),
        )

    def _with(self, **chances: float) -> "FeatureRegion":
        options: dict[str, Any] = {"columns": self.columns, "nodes": self.nodes, **chances}
        return FeatureRegion(self.name, **options)

    def _where(self) -> dict[str, Any]:
        """As TOML writes it."""
        where: dict[str, Any] = {}
        if isinstance(self.columns, range):
            where["columns"] = {"start": self.columns.start, "stop": self.columns.stop}
        elif self.columns is not None:
            where["columns"] = list(self.columns)
        return where | ({} if self.nodes is None else {"nodes": self.nodes.spelling()})

    def _place(self) -> str:
        where = ", ".join(f"{key}={value!r}" for key, value in self._where().items())
        return f"features({where})"

    def __repr__(self) -> str:
        where = "".join(f", {key}={value!r}" for key, value in self._where().items())
        return f"FeatureRegion({self.name!r}, {describe(self, ', ')}{where})"


def _checked_columns(columns: Any, name: str) -> range | tuple[int, ...]:
    what = f"A column of region {name!r}"
    if isinstance(columns, Mapping) and set(columns) == {"start", "stop"}:
        columns = range(*(whole_number(columns[end], what) for end in ("start", "stop")))
    if not (isinstance(columns, range) and columns.step == 1 and columns.start >= 0):
        columns = columns.tolist() if hasattr(columns, "tolist") else columns
        listed = columns if isinstance(columns, list | tuple | range | set) else [columns]
        if any(isinstance(column, bool) for column in listed):
            raise GraphCertError(f"Region {name!r} takes columns by position, not as a mask.")
        columns = tuple(sorted({whole_number(column, what) for column in listed}))
    if not columns:
        raise GraphCertError(f"Region {name!r} has no column. Name some, or leave columns out.")
    return columns  # type: ignore[no-any-return]
