"""Certificates with their settings and figures: a run, as storage and reports see it."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Self, overload

import numpy as np

from graphcert._errors import GraphCertError, choices
from graphcert._graphs.labels import ordered
from graphcert._noise.noise import Noise
from graphcert._results.description import Description
from graphcert._results.floor import baselines_of
from graphcert._results.method import Method
from graphcert._results.settings import Settings, SharedAttack
from graphcert._tasks.task import Task
from graphcert._threats.budget import Budget, Quotas, format_budget, has_share
from graphcert._types import Array, Label
from graphcert.models._floor.scoring import BALANCED

if TYPE_CHECKING:
    from graphcert._results.certificate import Certificate


class Results(Sequence["Certificate"]):
    def __init__(self, certificates: Iterable["Certificate"], *, settings: Settings | None = None):
        self._certificates = tuple(certificates)
        # Settings can come from any run, and the figure of a shared attack is of one alone.
        self.settings = replace(settings or Settings(), shared=None)
        self._attack: SharedAttack | None = None
        # Where the run is stored, if it is.
        self.folder: Path | None = None
        # Without a folder there are no fingerprints. This may then tell the model from others.
        self._model_digest: Callable[[], str | None] | None = None

    def __len__(self) -> int:
        return len(self._certificates)

    def __iter__(self) -> Iterator["Certificate"]:
        return iter(self._certificates)

    @overload
    def __getitem__(self, index: int) -> "Certificate": ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> "Certificate | Self":
        if isinstance(index, slice):
            # These describe all the graphs, not a part.
            settings = replace(self.settings, baselines={}, other_baselines={})
            settings = replace(settings, command=None, fingerprints={})
            return type(self)(self._certificates[index], settings=settings)
        return self._certificates[index]

    @cached_property
    def _method(self) -> Method:
        methods = list({id(c._method): c._method for c in self}.values())
        if not methods or any(method != methods[0] for method in methods):
            raise GraphCertError(
                "This run has no single method and noise. Make one Run for each of them."
            )
        return methods[0]

    @property
    def _description(self) -> Description:
        return self._method.description(self)

    @property
    def _task(self) -> Task:
        return self[0]._method.task

    @property
    def _ignores_edges(self) -> bool:
        """Whether the model is known to, which proves every budget."""
        return all(certificate._proof.ignores_edges for certificate in self)

    @cached_property
    def _is_floor(self) -> bool:
        """Whether the model is one of those that the floor is the best of: it ignores the edges,
        and the run's budget moves none of its answers. `defend` may choose one for each target."""
        if self._ignores_edges:
            return True
        asked = self._method.budget_asked() or self.settings.until
        if not asked or not self.settings._floor_model:
            return False
        if self._task.has_intervals:
            return all(low == high for low, high in (c.interval(asked) for c in self))
        return all(certificate.certifies(asked) for certificate in self)

    @property
    def _noun(self) -> str:
        """What a certificate is about."""
        return self._task.noun if self else "graph"

    def _without_flips(self, budget: Budget) -> list[bool]:
        """For each graph, whether the budget's share comes to no flip there."""
        if not has_share(budget):
            return [False] * len(self)
        return [certificate._capacity.rounds_to_nothing(budget) for certificate in self]

    def _check_shares(self, budget: Budget) -> None:
        self[0]._method.threat.check_shares(budget, (c._capacity.scale for c in self))

    @property
    def noise(self) -> Noise:
        """The noise of a run by smoothing. Any other run raises `GraphCertError`."""
        return self._method.drawn_noise()

    @property
    def seed(self) -> int | None:
        """The seed that repeats the run. It is 0 where nothing depends on a seed."""
        return self.settings.seed

    @property
    def baselines(self) -> dict[str, float]:
        """The figures of models that ignore the edges, on the same graphs. The best is the floor.

        No flip of an edge moves such a model, so its accuracy is certified at every budget. A
        certificate pays only at the budgets where its figure beats the floor. The dict is empty
        unless `certify` got `baselines=`, which `evaluate` and a `Defence` give for you.

        - `majority` always answers with the commonest class of the training graphs. For a value it
          is their median, and for an AUC it is 0.5.
        - `edge_blind` is the best, on the certified graphs, of the models that `models.EdgeBlind`
          chooses among. That choice favours the floor, and so errs against the certificates.

        The figures are accuracies. In a run of `certify_values` they are errors, or AUCs for the
        score of two classes. A target of two classes from `certify_tasks` has accuracies.

        A verified model that ignores the edges is itself the floor. The output says so and marks no
        figure as below the floor, though the best such model on the test graphs may be better.

        **Attacks on nodes, features or molecules** also move a model that ignores the edges.
        Against those, the floor is the better of `majority` and the edge-blind model under the same
        attack. Its figures have keys such as `edge_blind at features=1`, for one step and for each
        further count up to 20 at which the figure falls. All err against the certificates:

        - Under verification, whatever a short search does not break counts as proven. Against
          features that search is a greedy attack. Against edits of molecules, the figure for one
          edit stands in for more.
        - Under a partition, the figure is the model's certified accuracy on the same parts.
        - Under smoothing, the shares of 1,024 votes count as exact. Flips of features are not
          measured, so there the floor is `majority`.
        - For the nodes of one graph, the model is the linear one that reads the target's own data
          alone.
        - For values and scores, the figure without an attack stands in.
        """
        if self and not self._task.has_accuracy:
            lead, *_ = self._task.figures([[certificate.y for certificate in self]])
            return baselines_of(self.settings, lead)
        return dict(self.settings.baselines)

    @property
    def balanced_baselines(self) -> dict[str, float]:
        """As `baselines`, for the balanced accuracy, which is the mean over the classes.

        Each edge-blind model is also tried with its chances divided by the classes' shares of the
        training graphs, and the best of all counts. The dict is empty for a stored run that did not
        record these figures.
        """
        return baselines_of(self.settings, BALANCED)

    @property
    def anchored(self) -> bool:
        """Whether any of the certificates is anchored."""
        return any(certificate.anchored for certificate in self)

    @property
    def abstentions(self) -> int:
        """The number of certificates that have no prediction."""
        return sum(certificate.prediction is None for certificate in self)

    @property
    def accuracy(self) -> float:
        """The share of labelled graphs or nodes that are predicted correctly without an attack.

        An abstention counts as wrong. A run of values, or one without labels, raises
        `GraphCertError`.
        """
        return _share([c._right for c in self._classified()])

    def certified_accuracy(
        self, budget: Budget, *, label: Label = None, among: str = "all", balanced: bool = False
    ) -> float:
        """Give the share of labelled graphs or nodes that are both correct and certified.

        An abstention counts as wrong. Graphs whose label is unknown, and graphs without a node, are
        left out. For nodes, the attacker may spend the whole budget against each node anew. Quote
        the figure beside `baselines`.

        Args:
            budget: As for `Certificate.certifies`.
            label: Count only the graphs of this class. By default all.
            among: `"all"` divides by all labelled graphs. `"correct"` divides by those that are
                predicted correctly, and gives NaN if there are none.
            balanced: Give the mean over the classes that the run has. If 95% of the graphs have one
                class, a model that always says so has a certified accuracy of 0.95 at every budget,
                but with two classes a balanced one of 0.5. Tables and reports lead with this figure
                when one class has over 80% of the graphs.

        Returns:
            A share from 0 to 1.

        Raises:
            GraphCertError: If the run bounds values, or has no labels or none equal to `label`; if
                the budget is not valid, or its share comes to no flip on any graph; or if the run
                is a verification that knows nothing of this budget.
        """
        if among not in ("all", "correct"):
            raise GraphCertError(f"among cannot be {among!r}. {choices(among, ['all', 'correct'])}")
        labelled = self._classified()
        self._check_budget(labelled, budget)
        chosen = [c for c in labelled if label is None or c.y == label]
        if not chosen:
            known = dict.fromkeys(c.y for c in labelled)
            raise GraphCertError(
                f"No {self._noun} has the label {label!r}. {choices(label, known)}"
            )
        groups = _by_class(chosen).values() if balanced else [chosen]
        return fmean(_certified_share(group, budget, among) for group in groups)

    @property
    def shared_accuracy(self) -> float:
        """The accuracy that no single attack on all the nodes can go below.

        Certified accuracy lets the attacker start afresh for each node. A real one changes the
        graph once, within the `shared` budget of `certify_nodes`. Under smoothing this figure is
        false with probability at most alpha, for all nodes together.

        It is about all the nodes of a run. So a slice, a `Run` that you made by hand and a run
        without `shared` have none, and raise `GraphCertError`. Resuming a stored run with another
        `shared` derives only this figure again, and resuming without one drops it.

        **For a good figure:**

        - With `Verified`, verify many flips of every kind that `shared` allows, under no tighter
          limits for each node. One flip more than was verified can count as breaking a node, and a
          note then names a better budget. For `Neighbours`, verify all of `shared`.
        - `Partitioned` needs nothing more, since its votes answer every budget.
        - With `Smoothed`, use noise that adds no edges, and no `until`. Alpha is divided among the
          nodes for this figure, so it needs more samples.

        **How it is bounded.** A model of a few hops reads only a node's receptive field. To break a
        node, an attack must make more flips there than the node's radius. A linear programme bounds
        how many nodes one attack can do that to (Schuchardt et al., ICLR 2021). SciPy's HiGHS
        solves it, and the bound is derived from the dual solution in exact arithmetic. A flip
        outside a node's field is taken to leave its scores as they are, down to their rounding.

        An added edge can also widen a field, so one that ends anywhere but at the field's rim
        counts as breaking the node. The figure for additions is therefore much lower than for
        deletions. `Neighbours` is spared that: a flip counts at its two ends and nowhere else.

        Two things can lower the figure, and neither can make it false:

        - Any flip may matter to any node if the noise adds edges, or if the model's reach is not
          known. It is known for `Neighbours`, `SGC`, `GCN` and traced modules. Otherwise sharing
          gains nothing, and the run says so.
        - The work is limited. Past 10 million entries in all fields, the nodes with the largest
          fields count as broken. A programme that is too large for HiGHS gets the dual solution of
          a first-order method.
        """
        self._classified()
        if self._shared is None:
            raise GraphCertError(
                "This run has no shared accuracy. Give shared= to certify_nodes (--shared), and "
                "let it finish. The figure is about all of a run's nodes, so a part of it has none."
            )
        return self._shared[1]

    @property
    def _shared(self) -> tuple[Quotas, float] | None:
        """The shared budget and its figure; without labels, the share that keeps its answer."""
        if (attack := self._attack) is None or attack.kept is None:
            return None
        return attack.budget, attack.kept / (sum(c.y is not None for c in self) or len(self))

    def _set_attack(self, attack: SharedAttack | None) -> None:
        """For one that was decided on these very certificates."""
        self._attack = attack if attack and attack.kept is not None else None
        self.settings = replace(self.settings, shared=self._attack)

    def certified_by_class(self, budget: Budget) -> dict[Label, float]:
        """Give the certified accuracy within each class.

        Args:
            budget: As for `Certificate.certifies`.

        Returns:
            A share for each class that the run has.

        Raises:
            GraphCertError: As for `certified_accuracy`.
        """
        labelled = self._classified()
        self._check_budget(labelled, budget)
        return {y: _certified_share(own, budget, "all") for y, own in _by_class(labelled).items()}

    def certified_error(self, budget: Budget) -> float:
        """Give the mean absolute error that no attack within the budget can exceed.

        It is the mean distance from the true value to the far end of the interval, over the graphs
        whose value is known. Lower is better. Under smoothing, alpha holds for each interval, and
        is not divided among them.

        Args:
            budget: As for `Certificate.certifies`.

        Returns:
            The error, in the unit of the values. One unbounded interval makes it `math.inf`.

        Raises:
            GraphCertError: If the run is not from `certify_values` or `certify_tasks`, its graphs
                have no true values, or the budget is refused as by `certified_accuracy`.
        """
        ends, ys = self._intervals(budget)
        if not all(isinstance(y, numbers.Real) for y in ys):
            raise GraphCertError("These graphs have classes, and no values. Use certified_auc.")
        return float(np.abs(ends - np.array(ys, float)[:, None]).max(axis=1).mean())

    def certified_auc(self, budget: Budget) -> float:
        """Give the ROC-AUC that is left when every score goes to the worse end of its interval.

        A graph whose interval is unbounded loses all its pairs. Under smoothing, alpha holds for
        each interval, and is not divided among them. Even at a budget of 0 the figure can be below
        the plain AUC: under noise a median is known only within an interval, and with an even
        number of parts the interval holds both middle values.

        Args:
            budget: As for `Certificate.certifies`.

        Returns:
            The AUC, or NaN if only one of the two classes occurs.

        Raises:
            GraphCertError: If the run is not from `certify_values` or `certify_tasks`, its graphs
                do not have two classes, or the budget is refused as by `certified_accuracy`.
        """
        ends, ys = self._intervals(budget)
        classes = self._task.classes or ordered(ys)
        if len(classes) != 2:
            raise GraphCertError("These graphs have not two classes to rank. Use certified_error.")
        return worst_auc(ends, np.array([y == classes[1] for y in ys]))

    def _intervals(self, budget: Budget) -> tuple[Array, list[Label]]:
        labelled = self._labelled()
        self._check_budget(labelled, budget)
        return np.array([c.interval(budget) for c in labelled]), [c.y for c in labelled]

    def _check_budget(self, labelled: Sequence["Certificate"], budget: Budget) -> None:
        """What a run was never asked about must not read as if it had failed."""
        labelled[0]._method.threat.check_budget(budget)
        self._check_shares(budget)
        for each in labelled:
            if (asked := each._method.budget_asked()) and not each._proof.was_asked(budget):
                raise GraphCertError(
                    f"This run verified {format_budget(asked)}, and knows nothing of "
                    f"{format_budget(budget)}. Certify with that budget."
                )

    def _classified(self) -> list["Certificate"]:
        if self and not self._task.has_accuracy:
            raise GraphCertError(
                "This run bounds values, so it has no accuracy. Use certified_error, or for the "
                "score of a class certified_auc."
            )
        return self._labelled()

    def _labelled(self) -> list["Certificate"]:
        labelled = [certificate for certificate in self if certificate.y is not None]
        if not labelled:
            raise GraphCertError(
                f"No {self._noun} of this run has a label y, so it has no accuracy or error."
            )
        return labelled


def _by_class(certificates: Sequence["Certificate"]) -> dict[Label, list["Certificate"]]:
    groups: dict[Label, list[Certificate]] = {y: [] for y in ordered(c.y for c in certificates)}
    for certificate in certificates:
        groups[certificate.y].append(certificate)
    return groups


def _certified_share(certificates: Sequence["Certificate"], budget: Budget, among: str) -> float:
    counted = [c for c in certificates if among == "all" or c._right]
    return _share([c._right and c.certifies(budget) for c in counted])


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / len(flags) if flags else math.nan


def worst_auc(ends: Array, positive: Array) -> float:
    """The share of pairs whose positive lies wholly above their negative. Touching counts half.

    `ends` has a row for each graph.
    """
    lows, highs = ends[positive, 0], np.sort(ends[~positive, 1])
    if not (len(lows) and len(highs)):
        return math.nan
    halves = sum(int(np.searchsorted(highs, lows, side).sum()) for side in ("left", "right"))
    return halves / (2 * len(lows) * len(highs))
