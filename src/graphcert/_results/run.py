"""The certificates of many graphs, with the ways to keep and show them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from graphcert._errors import GraphCertError
from graphcert._results.certificate import Certificate
from graphcert._results.figures import classes_of
from graphcert._results.results import Results
from graphcert._results.rows import SMOOTHING_COLUMNS, rows_of
from graphcert._results.settings import Settings
from graphcert._results.storage.writing import saving
from graphcert._types import PathLike


class Run(Results):
    """A certificate per graph, or per node, in their order and all by one method."""

    def __init__(self, certificates: Iterable[Certificate], *, settings: Settings | None = None):
        super().__init__(certificates, settings=settings)
        if not all(isinstance(item, Certificate) for item in self):
            raise GraphCertError("A Run is made of Certificates. Get them from certify.")

    def to_frame(self) -> Any:
        """A pandas table with a row per graph. Its columns are those of summary.csv, and depend
        on the method. Values have the ends of their intervals, at the budgets that the run prints.
        """
        import pandas as pd

        rows = rows_of(self)
        columns = list(dict.fromkeys(key for row in rows for key in row) or SMOOTHING_COLUMNS)
        cells = [[row.get(key) for key in columns] for row in rows]
        frame = pd.DataFrame(cells, columns=columns, dtype=object)
        # Labels stay objects, or one abstention would turn whole numbers into floats.
        figures = [key for key in columns if key not in ("name", "y", "prediction", "answer")]
        frame[figures] = frame[figures].infer_objects()
        if "radius" in columns:
            frame["radius"] = np.array([row["radius"] for row in rows], float)
        if self and not self[0]._method.task.has_accuracy:
            real = ["prediction"] if classes_of(self) else ["y", "prediction"]
            frame[real] = frame[real].astype(float)
        return frame.rename_axis("index")

    def save(self, path: PathLike) -> None:
        """Write the run to a folder that holds none yet. `load_run` reads it back."""
        from graphcert._report.derived import write_derived

        with saving(self, path) as store:
            write_derived(stored := store.finish(Run))
        self.folder = stored.folder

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

    def __repr__(self) -> str:
        labelled = any(c.y is not None and c._method.task.has_accuracy for c in self)
        accuracy = f", accuracy={self.accuracy:.3f}" if labelled else ""
        anchored = ", anchored" * self.anchored
        return f"Run({len(self)} {self._noun}s{accuracy}, abstentions={self.abstentions}{anchored})"
