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
        """Certify the classes of some nodes of one graph.

        The model must return a row for every node. Each certificate lets the attacker spend the
        whole budget against that node anew, and covers no removal or change of the node itself,
        though its features can be flipped. Poisoning is not covered: the model stays as it was
        trained. Deploy `predict_nodes`.

        Args:
            graph: One graph. Its `node_y` holds the true classes, which no model or rule sees.
            nodes: The targets: positions, a mask, or the name of one of `graph.node_splits`.
            shared: A budget of edge flips for one attack on all the targets, such as
                `{"delete": "1%"}`. It may have regions and limits for each node. The run then has a
                [`shared_accuracy`][graphcert.Run.shared_accuracy].
            **options: Those of `certify`. Here `baselines` names the training nodes, in the same
                way as `nodes`.

        Returns:
            A `Run` with a certificate for each target, whose `name` is the node's id as text. Once
            stored, it holds each target's id, class and degree, and the edges of three
            neighbourhoods for the report. A verification also holds the edges of its
            counterexamples.

        Raises:
            GraphCertError: As for `certify`; if the model is one of whole graphs, or `nodes` are
                not nodes of one graph; if the regions edit molecules; or if `shared` attacks nodes
                or features.

        Warns:
            GraphCertWarning: If some targets are among the `baselines`; if node data gives the
                classes away; or if `shared` gains nothing, since the noise adds edges.
        """
        return self._certify(NodeClass(), self._nodes_of(graph, nodes), shared=shared, **options)[0]

    def certify_values(self, graphs: GraphsLike, **options: Any) -> Run:
        """Bound a real output of each graph: a regression, or the score of two classes.

        No attack within a budget moves the value out of the certificate's `interval(budget)`. A
        model of your own returns the numbers, with a row for each sample. Deploy `predict_values`.

        - `Verified` bounds the model's own value, by the least and the greatest over all variants.
          No variant ends the search, and no bound shortens it. Past `limit`, or if a variant gives
          NaN, the interval is unbounded.
        - `Partitioned` bounds the lower median over the parts. Each changed part moves an end by
          one rank, and past half of the parts the interval is unbounded.
        - `Smoothed` bounds the median over the noise, by two quantiles of the samples. That holds
          with probability 1 - alpha, for all budgets at once. Unless the model's batches are exact,
          the ends are moved outwards by 0.0001 of the largest output, or by 16 times the rounding
          that is seen on 16 samples if that is more.

        A sample or part without nodes counts as 0.

        If the graphs have two classes, the value says how far the second leads. It is the model's
        one column; or the second of two, for a module that ends in a softmax; or else the second
        less the first, which a built-in halves. Through `models.Sklearn` or `models.GraKeL` it is a
        regressor's `predict`, or a classifier's `predict_proba` or else its `decision_function`.

        Args:
            graphs: Graphs whose `y` is a number, one of two classes, or unknown.
            **options: Those of `certify`, except `until`.

        Returns:
            A `Run` with a `certified_error`, or for two classes a `certified_auc`.

        Raises:
            GraphCertError: As for `certify`; if the model has several targets or more than two
                classes, or the graphs have more than two classes; or if the model returns NaN on a
                sample or a part.
        """
        return self._certify(GraphValue(), graphs, **options)[0]

    def certify_tasks(
        self, graphs: GraphsLike, *, threshold: float | None = None, **options: Any
    ) -> dict[str, Run]:
        """Certify each of the graphs' several targets, all from the same calls of the model.

        The model returns a column for each of `dataset.tasks`, in that order. Each target is
        bounded as by `certify_values`. A target with two classes also gets a class as its
        `prediction`: the second, where its score lies above the threshold. Deploy `predict_tasks`.

        Every graph gets a certificate in every run, and counts in the figures where its target is
        known. Under smoothing, alpha is for each graph and target.

        Args:
            graphs: Graphs with `targets`, which may have gaps.
            threshold: The score above which the second class begins. Built-ins, estimators and most
                modules have their own, but a function needs one. The classifier and its file keep
                it.
            **options: Those of `certify`, except `until`. With `out`, the folder gets a run for
                each target, such as `task-1`, with one summary and one report for all.
                `load_tasks` reads it.

        Returns:
            A `Run` for each target, by name.

        Raises:
            GraphCertError: As for `certify`; if the graphs have no targets, have them in differing
                orders, or have none that the model was trained on; if the model scores the classes
                of one task; or if a threshold is needed and not known.
        """
        runs = self._certify(SeveralTargets(threshold), graphs, **options)
        return {str(run._method.task.target): run for run in runs}

    def predict_nodes(self, graph: GraphLike, nodes: NodesLike, **options: Any) -> list[Label]:
        """Give the certified classifier's label for some nodes of one graph.

        Args:
            graph: One graph.
            nodes: Positions, a mask, or the name of one of `graph.node_splits`. With `anchors`,
                positions are those in the anchor.
            **options: Those of `predict`.

        Returns:
            A label for each of `nodes`, or None for an abstention.

        Raises:
            GraphCertError: As for `predict`; or if the model is one of whole graphs, or `nodes` are
                not nodes of one graph.
        """
        return self._predict(NodeClass(), graph, nodes, **options)[None]

    def predict_values(self, graphs: GraphsLike, **options: Any) -> list[float]:
        """Give the value that `certify_values` bounds, for each graph.

        Args:
            graphs: One graph or many.
            **options: Those of `predict`.

        Returns:
            A number for each graph. Under smoothing it is the median of the samples, which is an
            estimate and may fall outside a certified interval.

        Raises:
            GraphCertError: As for `predict`; or if the model has several targets or more than two
                classes.
        """
        return self._predict(GraphValue(), graphs, **options)[None]

    def predict_tasks(
        self, graphs: GraphsLike, *, threshold: float | None = None, **options: Any
    ) -> dict[str, list[Label]]:
        """Give each graph's value or class, for each target of `certify_tasks`.

        The targets are the model's own, or else those that were certified, or else the graphs'.

        Args:
            graphs: One graph or many.
            threshold: As for `certify_tasks`. By default the one that was certified with.
            **options: Those of `predict`.

        Returns:
            For each target, by name, a list with an answer for each graph. A class is None where
            the samples are too close to the threshold.

        Raises:
            GraphCertError: As for `predict` and `certify_tasks`; or if several thresholds were
                certified with, and none is given.
        """
        answers = self._predict(SeveralTargets(threshold), graphs, **options)
        return {str(target): each for target, each in answers.items()}
