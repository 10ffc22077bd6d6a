"""A classifier of any of the three kinds, with the budget that it was chosen for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from graphcert._graphs.dataset import Dataset
from graphcert._methods.interface import Answering
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import Verified
from graphcert._results.run import Run
from graphcert._results.storage import values
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._text import aligned, printable
from graphcert._threats.budget import Quotas, format_budget
from graphcert._types import GraphLike, GraphsLike, Label, NodesLike, PathLike

AnyClassifier: TypeAlias = Smoothed | Verified | Partitioned


class Candidate(NamedTuple):
    """A classifier that `defend` considered, with any figures from validation graphs."""

    name: str
    method: str
    graphs: int = 0
    accuracy: float | None = None
    certified_accuracy: float | None = None
    chosen: bool = False
    note: str = ""


class Defence(Answering):
    """The classifier that `defend` chose. Print it for an account of the choice.

    `classifier` is a `Verified`, a `Partitioned` or a `Smoothed`, and `budget` is what it was
    chosen for.
    """

    def __init__(
        self,
        classifier: AnyClassifier,
        budget: Quotas,
        candidates: Sequence[Candidate] = (),
        conclusion: str = "",
        train: Dataset | None = None,
    ) -> None:
        """Made by `defend` and `load_defence`."""
        self.classifier, self.budget = classifier, dict(budget)
        self._candidates, self._conclusion, self._train = tuple(candidates), conclusion, train

    @property
    def candidates(self) -> Any:
        """A pandas table of what was tried. Its figures are from the validation graphs, which made
        the choice and so flatter it: quote those of `certify` on test graphs."""
        import pandas as pd

        frame = pd.DataFrame(self._candidates, columns=Candidate._fields)
        return frame.astype({"accuracy": float, "certified_accuracy": float})

    def certify(self, graphs: GraphsLike, **options: Any) -> Run:
        """The classifier's `certify`, for the budget, with the training graphs as baselines. So it
        is with the other `certify*` methods.

        A defence that was loaded has no training graphs: pass `baselines` to see the floor.
        """
        return self._certify(task_of(graphs), graphs, **options)[0]

    def predict(self, graphs: GraphsLike, **options: Any) -> list[Label]:
        """The labels of the very classifier that is certified."""
        return self._predict(GraphClass(), graphs, **options)[None]

    def _certify(
        self,
        task: Task,
        data: GraphsLike,
        record: Mapping[str, Any] | None = None,
        /,
        **options: Any,
    ) -> list[Run]:
        aim = self.classifier._aiming_at(options.pop("budget", self.budget), task)
        options = {"baselines": self._train, **aim, **options}
        return self.classifier._certify(task, data, record, **options)

    def _predict(
        self, task: Task, data: GraphsLike, nodes: NodesLike | None = None, /, **options: Any
    ) -> dict[str | None, list[Label]]:
        return self.classifier._predict(task, data, nodes, **options)

    def _nodes_of(self, graph: GraphLike, nodes: NodesLike) -> Dataset:
        return self.classifier._nodes_of(graph, nodes)

    def save(self, path: PathLike) -> None:
        """Write the classifier, the budget and the candidates. `load_defence` reads them."""
        about = {
            "budget": values.encoded_budget(self.budget),
            "candidates": [candidate._asdict() for candidate in self._candidates],
            "conclusion": self._conclusion,
        }
        self.classifier._write(path, about)

    def __str__(self) -> str:
        if not self._candidates:
            return repr(self)
        rows = []
        for each in self._candidates:
            shares = (each.accuracy, each.certified_accuracy)
            figures = ["" if share is None else f"{share:.3f}" for share in shares]
            graphs = f"{each.graphs:,}" if each.graphs else ""
            note = "chosen" if each.chosen else each.note
            rows.append([each.name, each.method, graphs, *figures, note])
        header = ["candidate", "method", "graphs", "accuracy", "certified", "note"]
        lines = aligned(header, rows, left={0, 1, 5})
        title = f"On validation graphs, at {format_budget(self.budget)}:"
        return printable("\n".join([title, *lines, "", self._conclusion]))

    def __repr__(self) -> str:
        return f"Defence({self.classifier!r}, {format_budget(self.budget)})"
