"""The certificates of many graphs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._noise.noise import Noise
from graphcert._results.certificate import Certificate
from graphcert._threats.budget import Budget
from graphcert._types import Label, PathLike


@dataclass(frozen=True)
class Settings:
    """How a run was made."""

    model: str | None = None
    data: str | None = None
    samples: int | None = None
    alpha: float | None = None
    seed: int | None = None
    until: Mapping[str, float] | None = None
    # Accuracies of models that ignore the edges: `majority` and `edge_blind`.
    baselines: Mapping[str, float] = field(default_factory=dict)
    # The votes that picked each graph's class.
    pilot: int | None = None
    deterministic: bool | None = None
    # The command line that started the run, if one did.
    command: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    # Digests of the data, the model and so on. Only a run that was stored as it went has them.
    fingerprints: Mapping[str, str] = field(default_factory=dict)


class Run(Sequence[Certificate]):
    """A certificate per graph, in the order of the graphs, all under one noise."""

    def __init__(self, certificates: Iterable[Certificate], *, settings: Settings | None = None):
        self._certificates = tuple(certificates)
        if not all(isinstance(item, Certificate) for item in self._certificates):
            raise GraphCertError("A Run is made of Certificates. Get them from Smoothed.certify.")
        self.settings = settings or Settings()
        # Where the run is stored, if it is.
        self.folder: Path | None = None

    def __len__(self) -> int:
        return len(self._certificates)

    def __iter__(self) -> Iterator[Certificate]:
        return iter(self._certificates)

    @overload
    def __getitem__(self, index: int) -> Certificate: ...
    @overload
    def __getitem__(self, index: slice) -> "Run": ...
    def __getitem__(self, index: int | slice) -> "Certificate | Run":
        if isinstance(index, slice):
            # These describe all the graphs, not a part.
            settings = replace(self.settings, baselines={}, command=None, fingerprints={})
            return Run(self._certificates[index], settings=settings)
        return self._certificates[index]

    @property
    def noise(self) -> Noise:
        if not self._certificates or any(c.noise != self[0].noise for c in self):
            raise GraphCertError("This run has no single noise. Make one Run for each noise.")
        return self[0].noise

    @property
    def seed(self) -> int | None:
        return self.settings.seed

    @property
    def baselines(self) -> dict[str, float]:
        return dict(self.settings.baselines)

    @property
    def anchored(self) -> bool:
        return any(certificate.anchored for certificate in self)

    @property
    def abstentions(self) -> int:
        return sum(certificate.prediction is None for certificate in self)

    @property
    def accuracy(self) -> float:
        """The share of labelled graphs that are predicted correctly; an abstention is wrong."""
        return _share([c.prediction == c.y for c in self._labelled()])

    def certified_accuracy(
        self, budget: Budget, *, label: Label = None, among: str = "all"
    ) -> float:
        """The share of labelled graphs that are both correct and certified for the budget.

        `label` keeps the graphs of one class. `among="correct"` divides by the correct ones alone,
        and gives NaN if there are none.
        """
        if among not in ("all", "correct"):
            raise GraphCertError(f"among cannot be {among!r}. {choices(among, ['all', 'correct'])}")
        labelled = self._labelled()
        labelled[0].certifies(budget)  # A bad budget is an error even if no graph is correct.
        chosen = [c for c in labelled if label is None or c.y == label]
        if not chosen:
            known = dict.fromkeys(c.y for c in labelled)
            raise GraphCertError(f"No graph has the label {label!r}. {choices(label, known)}")
        chosen = [c for c in chosen if among == "all" or c.prediction == c.y]
        return _share([c.prediction == c.y and c.certifies(budget) for c in chosen])

    def to_frame(self) -> Any:
        """A pandas table with a row per graph."""
        import pandas as pd

        columns = ("name", "y", "prediction", "samples", "p_lower", "p_upper", "anchored", "capped")
        frame = pd.DataFrame(
            [[getattr(c, key) for key in columns] for c in self], columns=columns, dtype=object
        )
        # Labels stay objects, or one abstention would turn whole numbers into floats.
        frame[list(columns[3:])] = frame[list(columns[3:])].infer_objects()
        frame["radius"] = np.array([c.radius("any") for c in self], float)
        return frame.rename_axis("index")

    def save(self, path: PathLike) -> None:
        """Write the run to a folder that holds none yet. `load_run` reads it back."""
        from graphcert._results.storage.writing import save_run

        save_run(self, path)

    def report(self, path: PathLike) -> None:
        """Write the run as one HTML page that needs no network."""
        from graphcert._report.page import write_report

        write_report([self], path)

    def _repr_html_(self) -> str:
        from graphcert._report.notebook import run_html

        return run_html(self)

    def __str__(self) -> str:
        from graphcert._report.terminal import overview

        return overview(self)

    def _labelled(self) -> list[Certificate]:
        labelled = [certificate for certificate in self if certificate.y is not None]
        if not labelled:
            raise GraphCertError("No graph of this run has a label y, so it has no accuracy.")
        return labelled

    def __repr__(self) -> str:
        labelled = any(certificate.y is not None for certificate in self)
        accuracy = f", accuracy={self.accuracy:.3f}" if labelled else ""
        anchored = ", anchored" * self.anchored
        return f"Run({len(self)} graphs{accuracy}, abstentions={self.abstentions}{anchored})"


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else math.nan
