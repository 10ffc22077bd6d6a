"""What a sweep found."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, overload

from graphcert._graphs.dataset import Dataset
from graphcert._noise.noise import Noise
from graphcert._text import one_line, percent


class Part(NamedTuple):
    """One region. `noise` erases it and leaves the other pairs alone. `accuracy` is under that
    noise; `cost` is how much lower that is, and `error` the standard error of that difference."""

    description: str
    noise: Noise
    edge_share: float
    accuracy: float
    cost: float
    error: float


class Sweep(Sequence[Part]):
    """The regions, the dearest first. `accuracy` is that with all edges, on validation graphs."""

    def __init__(
        self, parts: Iterable[Part], accuracy: float, anchored: bool, held: Dataset, untried: int
    ) -> None:
        self._parts = sorted(parts, key=lambda part: -part.cost)
        self.accuracy, self.anchored = accuracy, anchored
        self._judges, self._untried = f"{len(held):,} validation {held._noun}s", untried

    def __len__(self) -> int:
        return len(self._parts)

    @overload
    def __getitem__(self, index: int) -> Part: ...
    @overload
    def __getitem__(self, index: slice) -> list[Part]: ...
    def __getitem__(self, index: Any) -> Part | list[Part]:
        found: Part | list[Part] = self._parts[index]
        return found

    def __repr__(self) -> str:
        names = ["pairs given up", *(one_line(part.description, 50) for part in self)]
        figures = [("edges", "accuracy", "cost in points")]
        figures += [
            (
                percent(p.edge_share),
                percent(p.accuracy),
                f"{100 * p.cost:.1f} ± {100 * p.error:.1f}",
            )
            for p in self
        ]
        width = max(map(len, names))
        lines = [f"Accuracy with all edges: {percent(self.accuracy)}, on {self._judges}.", ""]
        lines += [
            f"{name:{width}}  {edges:>6}  {accuracy:>8}  {cost:>14}"
            for name, (edges, accuracy, cost) in zip(names, figures, strict=True)
        ]
        lines += ["", "± is one standard error. A cost within two of them may be chance."]
        if self._untried:
            lines.append(f"Regions with fewer edges, not tried: {self._untried:,}. Raise trials.")
        if self.anchored:
            lines.append("Certificates would be anchored: the data derives from the edges.")
        return "\n".join(lines)
