"""The certificates of many graphs, with the ways to keep and show them."""

from collections.abc import Iterable
from typing import Any

from graphcert._errors import GraphCertError
from graphcert._results.certificate import Certificate
from graphcert._results.evaluation import Evaluation
from graphcert._results.results import Results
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
        from graphcert._report.derived import frame_of

        return frame_of(self)

    def at_risk(self) -> Any:
        """Of a run by `Verified`: a pandas table of the nodes or graphs whose budget is not proven.

        The broken ones come first, by the fewest `steps` that were found to break them, and then
        the open ones. Those whose answer is wrong without any attack follow, in the same order.
        Each has its `radius_in_budget`, its `answer` after the attack, and that attack by node ids:
        the `added` and `deleted` edges, and the `edits` of nodes.
        """
        from graphcert._report.derived import frame_at_risk

        return frame_at_risk(self)

    def save(self, path: PathLike) -> None:
        """Write the run to a folder that holds none yet. `load_run` reads it back."""
        from graphcert._report.derived import write_derived

        with saving(self, path) as store:
            write_derived(stored := store.finish(Run))
        self.folder = stored.folder

    def report(self, path: PathLike) -> None:
        """Write the run as one HTML page that needs no network."""
        Evaluation([self], self.folder).report(path)

    def _repr_html_(self) -> str:
        from graphcert._report.notebook import run_html

        return run_html(self)

    def __str__(self) -> str:
        try:
            return str(Evaluation([self]))
        except GraphCertError:  # It is empty, or has no single method.
            return repr(self)

    def __repr__(self) -> str:
        labelled = any(c.y is not None and c._method.task.has_accuracy for c in self)
        accuracy = f", accuracy={self.accuracy:.3f}" if labelled else ""
        anchored = ", anchored" if self.anchored else ""
        return f"Run({len(self)} {self._noun}s{accuracy}, abstentions={self.abstentions}{anchored})"
