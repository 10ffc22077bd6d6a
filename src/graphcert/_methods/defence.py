"""A classifier of any of the three kinds, with the budget that it was chosen for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from graphcert._errors import probability
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.interface import Answering
from graphcert._methods.partition.partitioned import Partitioned
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._methods.verification.verified import Verified
from graphcert._results.intervals import number_from
from graphcert._results.run import Run
from graphcert._results.storage import values
from graphcert._tasks.graph_class import GraphClass
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._text import aligned, printable
from graphcert._threats.budget import Quotas, format_budget, normalised
from graphcert._types import GraphLike, GraphsLike, Label, NodesLike, PathLike

AnyClassifier: TypeAlias = Smoothed | Verified | Partitioned


# For each kind of figure, the names of its columns: without an attack, and certified.
_COLUMNS = {
    "accuracy": ("accuracy", "certified_accuracy"),
    "shared": ("accuracy", "shared_accuracy"),
    "auc": ("auc", "certified_auc"),
    "error": ("error", "certified_error"),
}


class Candidate(NamedTuple):
    """A classifier that `defend` considered for one target, with any figures from validation
    graphs."""

    name: str
    method: str
    graphs: int = 0
    clean: float | None = None
    certified: float | None = None
    chosen: bool = False
    note: str = ""
    target: str | None = None
    figure: str = "accuracy"
    # What it was validated on.
    counted: str = "graphs"

    def record(self) -> dict[str, Any]:
        """As files, JSON and tables have it."""
        name, method, graphs, clean, certified, chosen, note, target, figure, counted = self
        figures = dict(zip(_COLUMNS[figure], (clean, certified), strict=True))
        own = {"name": name, "method": method, counted: graphs, **figures}
        return (
            ({} if target is None else {"target": target}) | own | {"chosen": chosen, "note": note}
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Candidate":
        figure = next((key for key, (_, own) in _COLUMNS.items() if own in record), "accuracy")
        check = (lambda error, _: number_from(error)) if figure == "error" else probability
        clean, certified = (
            None if record[key] is None else check(record[key], key) for key in _COLUMNS[figure]
        )
        name, method, note = (values.typed(record, key, str) for key in ("name", "method", "note"))
        counted = "nodes" if "nodes" in record else "graphs"
        graphs, chosen = values.count_from(record[counted]), values.typed(record, "chosen", bool)
        target = values.typed(record, "target", str) if "target" in record else None
        return cls(name, method, graphs, clean, certified, chosen, note, target, figure, counted)


class Defence(Answering):
    """A certified classifier, with the budget that it was chosen for.

    `defend` and `load_defence` return one. It certifies and predicts as its classifier does, and
    each `certify` method fills in the budgets and the floor. Print it for an account of what
    `defend` tried and why it chose this.

    Attributes:
        classifier: The `Verified`, `Partitioned` or `Smoothed` that answers.
        budget: The attack that it was chosen for, as a dict. This is only the default of `certify`.
        shared: The one attack on all nodes that it was chosen for, or None.
    """

    _candidates: Sequence[Candidate] = ()
    _conclusion = ""
    # What it was trained on.
    _train: Dataset | None = None

    def __init__(
        self,
        classifier: AnyClassifier,
        budget: Quotas,
        shared: Quotas | None = None,
        edge_values: ArrayLike | None = None,
    ) -> None:
        """Made by `defend` and `load_defence`."""
        self.classifier, self.budget = classifier, dict(budget)
        self.shared = None if shared is None else dict(shared)
        self._edge_values = edge_values

    def _chosen_among(
        self, candidates: Sequence[Candidate], conclusion: str, train: Dataset | None = None
    ) -> Self:
        self._candidates, self._conclusion, self._train = tuple(candidates), conclusion, train
        return self

    @property
    def candidates(self) -> Any:
        """A pandas table of what `defend` tried, for each target if there are several.

        A row has the candidate's `name` and `method`, the number of `graphs` or `nodes` that it was
        validated on, its figures without and with the attack, and whether it was `chosen`. A `note`
        says why a candidate was left out or dropped.

        These figures made the choice, and all folds share one choice of the floor, so they flatter
        the winner. Quote those of `certify` on test data.
        """
        import pandas as pd

        rows = [candidate.record() for candidate in self._candidates]
        frame = pd.DataFrame(rows, columns=None if rows else list(Candidate("", "").record()))
        figures = {name for names in _COLUMNS.values() for name in names} & set(frame)
        return frame.astype(dict.fromkeys(figures, float))

    def certify(self, graphs: GraphsLike, **options: Any) -> Run:
        """Certify graphs with the classifier, for the defence's budget and beside the floor.

        A verification decides that budget, smoothing stops early once it is settled, and a
        partition answers every budget. The other `certify` methods fill in the same, and
        `certify_nodes` also `shared`. Smoothing does not stop early for values or under a shared
        attack.

        Args:
            graphs: Graphs that `defend` has not seen.
            **options: Those of the classifier's `certify`. For any classifier, `budget` takes the
                place of the defence's own. `baselines` is by default what `defend` was trained on.
                A defence that was loaded has no training data, so give `baselines` to see the
                floor.

        Returns:
            A `Run` with a certificate for each graph.

        Raises:
            GraphCertError: As for the classifier's `certify`, or if that has no such option.
        """
        return self._certify(task_of(graphs), graphs, **options)[0]

    def predict(self, graphs: GraphsLike, **options: Any) -> list[Label]:
        """Give the certified classifier's label for each graph. This is the method to deploy.

        Args:
            graphs: One graph or many. They need no labels.
            **options: Those of the classifier's `predict`, such as `anchors` or `trusted`.

        Returns:
            A label for each graph, or None for an abstention.

        Raises:
            GraphCertError: As for the classifier's `predict`, or if that has no such option.
        """
        return self._predict(GraphClass(), graphs, **options)[None]

    def _certify(
        self,
        task: Task,
        data: GraphsLike,
        record: Mapping[str, Any] | None = None,
        /,
        **options: Any,
    ) -> list[Run]:
        shared = options.pop("shared", None)
        shared = self.shared if shared is None else shared
        budget = options.pop("budget", self.budget)
        aim = self.classifier._aiming_at(budget, task)
        record = {"_budgets": () if budget is None else (normalised(budget),), **(record or {})}
        if shared is not None:
            aim.pop("until", None)  # A shared attack needs each node's whole radius.
        own = {"baselines": self._training_for(data), "shared": shared, **self._options, **aim}
        return self.classifier._certify(task, data, record, **own | options)

    @property
    def _options(self) -> dict[str, Any]:
        """Those of `certify` that describe the attack, beside its budgets."""
        lists = self._edge_values is not None and isinstance(self.classifier, Verified)
        return {"edge_values": self._edge_values} if lists else {}

    def _training_for(self, data: object) -> Dataset | None:
        """What the floor learns from. Nodes are found by their ids, if the graph has them all with
        the classes that they had."""
        train = self._train
        if not (isinstance(train, NodeSet) and isinstance(data, NodeSet)):
            return train
        position = {node: at for at, node in enumerate(data.graph._matching_ids())}
        ids = train.graph._matching_ids()
        found = [position.get(ids[node], -1) for node in train.nodes.tolist()]
        same = data.at(np.array(found))
        return same if min(found) >= 0 and same.ys.tolist() == train.ys.tolist() else None

    def _predict(
        self, task: Task, data: GraphsLike, nodes: NodesLike | None = None, /, **options: Any
    ) -> dict[str | None, list[Label]]:
        return self.classifier._predict(task, data, nodes, **options)

    def _nodes_of(self, graph: GraphLike, nodes: NodesLike) -> Dataset:
        return self.classifier._nodes_of(graph, nodes)

    def save(self, path: PathLike) -> None:
        """Write the classifier, the budgets and the candidates to one file, for `load_defence`.

        Args:
            path: The file to write, such as `defence.safetensors`. An ordinary file there is
                replaced.

        Raises:
            GraphCertError: As for the classifier's `save`.
        """
        self.classifier._write(path, self._record())

    def _record(self) -> dict[str, Any]:
        record: dict[str, Any] = {
            "budget": values.encoded_budget(self.budget),
            "candidates": [values.encoded(candidate.record()) for candidate in self._candidates],
            "conclusion": self._conclusion,
        }
        if self.shared is not None:
            record["shared"] = values.encoded_budget(self.shared)
        if self._edge_values is not None:
            record["edge_values"] = np.asarray(self._edge_values, float).tolist()
        return record

    @classmethod
    def _from_record(cls, classifier: AnyClassifier, about: Mapping[str, Any]) -> Self:
        """From a file, which is anyone's: it raises one of `values.MALFORMED`."""
        budget = values.budget_from(about["budget"])
        shared = values.budget_from(about["shared"]) if "shared" in about else None
        for each in (budget, shared or {}):
            classifier._regions._threat.check_budget(each)
        classifier._budget = budget
        rows = np.array(about["edge_values"], float) if "edge_values" in about else None
        candidates = list(map(Candidate.from_record, about["candidates"]))
        conclusion = values.typed(about, "conclusion", str)
        return cls(classifier, budget, shared, rows)._chosen_among(candidates, conclusion)

    @property
    def _attack(self) -> str:
        """The one that decided the choice."""
        shared = self.shared
        return format_budget(self.budget) if shared is None else f"{format_budget(shared)}, shared"

    def __str__(self) -> str:
        if not self._candidates:
            return repr(self)
        first = self._candidates[0]
        noun, clean = first.counted, _COLUMNS[first.figure][0].replace("auc", "AUC")
        header = ["candidate", "method", noun, clean, "certified", "note"]
        if first.target is None:
            rows = [[*_cells(e), "chosen" if e.chosen else e.note] for e in self._candidates]
            lines = aligned(header, rows, left={0, 1, 5})
        else:  # `candidates` has the rest.
            floors = {each.target: each for each in reversed(self._candidates)}
            chosen = [each for each in self._candidates if each.chosen]
            rows = [[str(e.target), *_cells(e), _cells(floors[e.target])[-1]] for e in chosen]
            lines = aligned(["target", "chosen", *header[1:-1], "floor"], rows, left={0, 1, 2})
        title = f"On validation {noun}, at {self._attack}:"
        return printable("\n".join([title, *lines, "", self._conclusion]))

    def __repr__(self) -> str:
        return f"Defence({self.classifier!r}, {self._attack})"


def _cells(candidate: Candidate) -> list[str]:
    name, method, graphs, *figures = candidate[:5]
    shown = ["" if figure is None else f"{figure:.3f}" for figure in figures]
    return [str(name), str(method), f"{graphs:,}" if graphs else "", *shown]
