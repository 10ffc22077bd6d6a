"""Scores a candidate noise on validation graphs, at as little cost as will settle it."""

import copy
import inspect
import math
import numbers
import time
import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from graphcert._bounds import decide
from graphcert._bounds.confidence import Bounds
from graphcert._bounds.rounding import one_minus_up
from graphcert._engine.streams import validation_seed
from graphcert._errors import GraphCertError, GraphCertWarning, probability
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import refuse_values_as_classes, warn_of_empty_graphs
from graphcert._methods.smoothing import sample_size
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise, adds_edges, is_certain
from graphcert._results.run import Run
from graphcert._tasks.graph_value import SeveralTargets, with_targets_alone
from graphcert._tasks.node_class import task_of
from graphcert._tasks.resolving import has_node_classes_alone, resolve, task_for
from graphcert._tasks.task import Task
from graphcert._threats.budget import Sizes
from graphcert._threats.nodes.threat import drop_rates
from graphcert._threats.threat import Capacity
from graphcert._tuning.goals import Goal
from graphcert._types import Array, GraphsLike, ModelLike, NodesLike
from graphcert.models._adapters.users_model import FineTuner, as_model
from graphcert.models._builtin import BuiltIn, needs_training

_PROBES = 9
_FIRST_STAGE = 64
_LEAST_VOTES = 2_000
# This many times the votes that unanimity needs leave the bound close to the vote share.
_SPARE_VOTES = 50


def training_and_validation(
    task: Task, graphs: Dataset, validation: float | GraphsLike | NodesLike, trains: bool, seed: int
) -> tuple[Dataset, Dataset]:
    """Training and validation graphs. The latter are shuffled, since trials may stop part way."""
    train = graphs
    if isinstance(validation, numbers.Real):
        share = probability(validation, "validation", strict=True)
        train, validation = graphs.split(test=share, seed=seed) if trains else (graphs[:0], graphs)
    train, held = task_of(graphs).with_validation(train, cast(GraphsLike, validation))
    warn_of_empty_graphs(held)
    held = held[[index for index, graph in enumerate(held) if graph.num_nodes]]
    if has_several := isinstance(task, SeveralTargets):  # Some targets may be unknown.
        held = with_targets_alone(held)
    if not held or any(g.y is None and not has_several for part in (train, held) for g in part):
        raise GraphCertError(
            f"Tuning needs {held._noun}s that all have a label y. Leave out the others."
        )
    return train, held[np.random.default_rng(seed).permutation(len(held))]


class Trial(NamedTuple):
    """One candidate. Its figures are from validation graphs, and NaN unless it is `complete`.

    `state` is `complete`; `dropped`, when part of the graphs showed it to be worse than the best;
    `unreachable`, when not even unanimous votes would do; or `refused`, when the model or the
    memory cannot take added edges or dropped nodes. Of values and scores, `validation_accuracy` is
    the error or the AUC without an attack.
    """

    noise: Noise
    state: str
    validation_score: float = math.nan
    validation_accuracy: float = math.nan
    seconds: float = 0.0


class BestTrial(NamedTuple):
    trial: Trial
    smoothed: Smoothed
    hits: Array
    warnings: list[str]
    anchored: bool


def trains_for_each(task: Task, base: Smoothed, graphs: Dataset, tuner: FineTuner | None) -> bool:
    """Whether each noise gets a model of its own."""
    if has_node_classes_alone(graphs) and not task_of(graphs).shares_graph:
        raise GraphCertError(
            "This graph has classes of nodes. Give tune those to learn, as nodes= (--task node)."
        )
    trains = needs_training(base.model) or tuner is not None
    if trains and not task.has_intervals:
        refuse_values_as_classes(graphs.classes, len(graphs), f"{graphs._noun}s")
    return trains


def as_smoothed(model: ModelLike | Smoothed) -> Smoothed:
    """It holds the model, its classes and whether it is deterministic. Its noise is not used."""
    return model if isinstance(model, Smoothed) else Smoothed(model, Noise.uniform())


def resolved(
    asked: str | Task | None, base: Smoothed, graphs: Dataset
) -> tuple[Task, Smoothed, Dataset]:
    """With a built-in that is told what to learn."""
    of_nodes = task_of(graphs).shares_graph
    if asked is not None and task_for(asked).shares_graph != of_nodes:
        raise GraphCertError(
            'nodes= goes with task="node", and with no other. Give both, or neither.'
        )
    if of_nodes or has_node_classes_alone(graphs):
        return task_of(graphs), base, graphs
    task, model, graphs = resolve(asked, base.model, graphs, has_classes=bool(base.classes))
    return task, base if model is base.model else base._with_model(as_model(model)), graphs


def smoothed_for(
    base: Smoothed,
    noise: Noise,
    graphs: Dataset,
    seed: int,
    device: str | None,
    tuner: FineTuner | None,
) -> Smoothed:
    """A fixed model as it is, or a copy that is trained or fine-tuned on `graphs`."""
    model = base.model if tuner is None else tuner(graphs, noise)
    if not needs_training(model):
        classes, deterministic = base.classes, base.deterministic
        return Smoothed(model, noise, classes=classes, deterministic=deterministic)
    assert isinstance(model, BuiltIn)
    fresh = type(model)(**model.constructor_settings())
    on_device = "device" in inspect.signature(fresh.fit).parameters
    options: dict[str, Any] = {"device": device} if on_device else {}
    return Smoothed(fresh.fit(graphs, noise=noise, seed=seed, **options), noise)


def validation_runs(smoothed: Smoothed, task: Task, graphs: Dataset, **options: Any) -> list[Run]:
    """One for each target."""
    if isinstance(task, SeveralTargets):
        # An AUC is the same at any threshold. A copy certifies, so that this one is not remembered.
        smoothed, task = copy.copy(smoothed), SeveralTargets(0)
    return smoothed._certify(task, graphs, **options)


@dataclass
class NoiseEvaluator:
    # From `as_smoothed`.
    base: Smoothed
    task: Task
    train: Dataset
    validation: Dataset
    goal: Goal
    samples: int
    alpha: float
    seed: int
    workers: int | None
    device: str | None
    tuner: FineTuner | None = None
    best: BestTrial | None = None
    refusal: GraphCertError | None = None
    _sizes: dict[str, list[Sizes]] = field(default_factory=dict)

    def smoothed(self, noise: Noise, graphs: Dataset) -> Smoothed:
        return smoothed_for(self.base, noise, graphs, self.seed, self.device, self.tuner)

    def evaluate(self, noise: Noise) -> tuple[Trial, float]:
        """The trial, and a number that ranks it for the search."""
        if not self._reachable(noise):
            return Trial(noise, "unreachable"), self.goal.useless
        started = time.perf_counter()
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", GraphCertWarning)
                smoothed = self.smoothed(noise, self.train)
                hits, done, accuracy, anchored = self._validate(smoothed)
        except GraphCertError as error:
            if not (adds_edges(noise) or noise._drops):
                raise
            self.refusal = self.refusal or error
            return Trial(noise, "refused", seconds=time.perf_counter() - started), self.goal.useless
        seconds, rank = time.perf_counter() - started, self.goal.rank(hits)
        if done < len(self.validation):
            assert self.best is not None
            lag = abs(self.goal.rank(self.best.hits[: len(hits)]) - rank)
            return Trial(noise, "dropped", seconds=seconds), self.goal.rank(self.best.hits) - lag
        trial = Trial(noise, "complete", self.goal.value(hits), accuracy, seconds)
        if rank > (self.goal.useless if self.best is None else self.goal.rank(self.best.hits)):
            said = [str(each.message) for each in caught if each.category is GraphCertWarning]
            self.best = BestTrial(trial, smoothed, hits, list(dict.fromkeys(said)), anchored)
        return trial, rank

    def _reachable(self, noise: Noise) -> bool:
        """Whether unanimous votes would certify anything of the goal on most graphs."""
        rules = repr([region._place() for region in noise.regions])
        if rules not in self._sizes:
            self._sizes[rules] = [noise._threat.sizes(g) for g in self.validation._whole[:_PROBES]]
        exact = self.base.deterministic and is_certain(noise)
        unanimous = sample_size.of_quantiles if self.task.has_intervals else sample_size.of_votes
        share = 1.0 if exact else unanimous(math.ceil(self.samples * self._kept(noise)), self.alpha)
        bounds = Bounds(share, one_minus_up(share))
        reached = [
            any(decide.certified(capacity.problem(each), bounds) for each in self.goal.least)
            for capacity in (Capacity(noise._threat, sizes) for sizes in self._sizes[rules])
        ]
        return 2 * sum(reached) > len(reached)

    def _kept(self, noise: Noise) -> float:
        """The share of the samples that vote: for a node, those that keep it."""
        if not (self.task.shares_graph and noise._drops):
            return 1.0
        rates = drop_rates(noise._nodes, self.validation._whole[0].nodes)
        return 1 - float(np.median(rates[np.array(self.task.positions(self.validation))]))

    def _validate(self, smoothed: Smoothed) -> tuple[Array, int, float, bool]:
        """On ever more graphs until the candidate is clearly behind: the hits, the number of
        graphs, the figure without an attack, and whether they are anchored."""
        needed = smoothed.noise.required_samples(self.goal.budget, alpha=self.alpha)
        wanted = max(_LEAST_VOTES, _SPARE_VOTES * needed) / (self._kept(smoothed.noise) or 1)
        # Nodes share their samples, so a few of them would cost nearly as much as all. And an AUC
        # is no mean over graphs.
        whole = self.best is None or self.task.shares_graph or self.task.has_intervals
        stages: list[Array] = []
        done, total, anchored = 0, 0.0, False
        while done < len(self.validation):
            graphs = self.validation[done : None if whole else 2 * done or _FIRST_STAGE]
            runs = self._certify(smoothed, graphs, int(min(self.samples, wanted)), done)
            self.goal = self.goal.judging(runs)
            stages.append(self.goal.hits(runs))
            anchored |= any(run.anchored for run in runs)
            done, total = done + len(graphs), total + len(graphs) * self.goal.uncertified(runs)
            if not whole and self._behind(np.concatenate(stages)):
                break
        return np.concatenate(stages), done, total / done, anchored

    def _certify(self, smoothed: Smoothed, graphs: Dataset, samples: int, done: int) -> list[Run]:
        seed = validation_seed(self.seed, done)
        options: dict[str, Any] = {"samples": samples, "alpha": self.alpha, "seed": seed}
        options |= {"workers": self.workers, "device": self.device, "progress": False}
        return validation_runs(smoothed, self.task, graphs, **options)

    def _behind(self, hits: Array) -> bool:
        """Whether the best so far leads by two standard errors, graph by graph."""
        if self.best is None:
            return False
        best = self.best.hits[: len(hits)]
        lead = best.mean(axis=1) - hits.mean(axis=1)
        clear = lead.mean() > 2 * lead.std() / math.sqrt(len(lead))
        return bool(clear) and self.goal.rank(hits) < self.goal.rank(best)
