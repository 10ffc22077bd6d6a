"""The methods that every classifier and a defence have. Each names a task, and passes it on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from graphcert._graphs.dataset import Dataset
from graphcert._results.run import Run
from graphcert._tasks.graph_value import GraphValue, SeveralTargets
from graphcert._tasks.node_class import NodeClass
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget
from graphcert._types import GraphLike, GraphsLike, Label, NodesLike


class Answering(ABC):
    # Their signatures list the options of one proof.
    certify: Callable[..., Run]
    predict: Callable[..., list[Label]]

    @abstractmethod
    def _certify(
        self,
        task: Task,
        data: GraphsLike,
        record: Mapping[str, Any] | None = None,
        /,
        **options: Any,
    ) -> list[Run]:
        """A run for each of the task's targets. No user's keyword can reach `record`."""

    @abstractmethod
    def _predict(
        self, task: Task, data: GraphsLike, nodes: NodesLike | None = None, /, **options: Any
    ) -> dict[str | None, list[Label]]:
        """The answers, by target."""

    @abstractmethod
    def _nodes_of(self, graph: GraphLike, nodes: NodesLike) -> Dataset: ...

    def certify_nodes(
        self, graph: GraphLike, nodes: NodesLike, *, shared: Budget | None = None, **options: Any
    ) -> Run:
        """A certificate for each of `nodes`, from a model that returns a row for every node.

        `nodes` are positions, a mask, or the name of one of `graph.node_splits`; and so is
        `baselines`, which gives the training nodes. The other options are those of `certify`.

        Each certificate has its own `alpha`, and the attacker may spend a whole budget against
        each node anew. In a partition by nodes, every part also holds the target.

        `shared` is a budget of flips for one attack on all the nodes, such as `{"add": "1%"}`. The
        run's `shared_accuracy` is then the accuracy that no such attack can go below.
        """
        return self._certify(NodeClass(), self._nodes_of(graph, nodes), shared=shared, **options)[0]

    def certify_values(self, graphs: GraphsLike, **options: Any) -> Run:
        """Bound a real output: a regression, or how far the second of two classes leads.

        A certificate's `prediction` is the median over the noise or the parts, or for `Verified`
        the model's own value. Its `interval(budget)` holds that under any attack within the budget.
        The options are those of `certify`, but for `until`.
        """
        return self._certify(GraphValue(), graphs, **options)[0]

    def certify_tasks(
        self, graphs: GraphsLike, *, threshold: float | None = None, **options: Any
    ) -> dict[str, Run]:
        """As `certify_values`, with a run for each of the graphs' targets from the same samples.

        The model returns a column for each of `dataset.tasks`. Every graph gets a certificate in
        every run, and counts in its figures if that target is known. alpha is for each graph and
        task. Where a target has two classes, `prediction` is a class: the second if the score lies
        above `threshold`. That must be given, unless the model's own is certain or this classifier
        has one already. `load_tasks` reads `out`.
        """
        runs = self._certify(SeveralTargets(threshold), graphs, **options)
        return {str(run._method.task.target): run for run in runs}

    def predict_nodes(self, graph: GraphLike, nodes: NodesLike, **options: Any) -> list[Label]:
        """As `predict`, for each of `nodes`. With `anchors`, those are positions in the anchor."""
        return self._predict(NodeClass(), graph, nodes, **options)[None]

    def predict_values(self, graphs: GraphsLike, **options: Any) -> list[float]:
        """The values that `certify_values` is about, with the options of `predict`. Under noise
        each is the median of the samples, and so an estimate."""
        return self._predict(GraphValue(), graphs, **options)[None]

    def predict_tasks(
        self, graphs: GraphsLike, *, threshold: float | None = None, **options: Any
    ) -> dict[str, list[Label]]:
        """For each task of `certify_tasks`, each graph's value or class; None where the samples
        are too close. The tasks are the model's own, or those certified, or the graphs'.
        The threshold is by default the one that they were certified with."""
        answers = self._predict(SeveralTargets(threshold), graphs, **options)
        return {str(target): each for target, each in answers.items()}
