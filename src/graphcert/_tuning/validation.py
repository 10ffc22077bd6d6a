"""Scores a candidate noise on validation graphs, at as little cost as will settle it."""

import inspect
import math
import numbers
import time
import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from graphcert._bounds import decide
from graphcert._bounds.confidence import Bounds, rate_lower
from graphcert._bounds.rounding import one_minus_up
from graphcert._engine.streams import validation_seed
from graphcert._errors import GraphCertError, GraphCertWarning, choices, probability
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.targets import refuse_values_as_classes, warn_of_empty_graphs
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise, adds_edges, is_certain
from graphcert._results.certificate import Certificate
from graphcert._results.run import Run
from graphcert._tasks.node_class import task_of
from graphcert._tasks.resolving import has_node_classes_alone, task_meant
from graphcert._threats import support
from graphcert._threats.budget import Sizes, format_budget
from graphcert._threats.threat import Capacity
from graphcert._types import Array, GraphsLike, ModelLike, NodesLike
from graphcert.models._adapters.users_model import FineTuner
from graphcert.models._builtin import BuiltIn, needs_training

_KINDS = ("accuracy", "area", "score")
_MOST_STEPS = 20
_MOST_CELLS = 20_000
_PROBES = 9
_FIRST_STAGE = 64
_LEAST_VOTES = 2_000
# This many times the votes that unanimity needs leave the bound close to the vote share.
_SPARE_VOTES = 50


@dataclass(frozen=True)
class Goal:
    """What tuning maximises: a summary of which graphs are certified at which budgets."""

    kind: str
    budget: dict[str, float]

    def __post_init__(self) -> None:
        if self.kind not in _KINDS:
            raise GraphCertError(f"There is no goal {self.kind!r}. {choices(self.kind, _KINDS)}")
        if not any(self.budget.values()):
            raise GraphCertError("A budget of no flips needs no noise. Allow one flip or more.")
        if self.kind != "accuracy" and math.inf in self.budget.values():
            raise GraphCertError(f"The goal {self.kind!r} needs a finite budget. Give numbers.")
        if self.kind == "score" and self.perfect > _MOST_CELLS:
            raise GraphCertError(
                f"The score would count {self.perfect:,.0f} budgets, and {_MOST_CELLS:,} is the "
                "most. Lower the budget, or use the goal 'area'."
            )

    @property
    def perfect(self) -> float:
        return math.prod(n + 1 for n in self.budget.values()) if self.kind == "score" else 1

    @property
    def steps(self) -> list[dict[str, float]]:
        """Budgets that rise evenly from the least flips to the whole budget."""
        count = min(_MOST_STEPS, int(max(self.budget.values())))
        return [
            {key: int(flips) * step // count for key, flips in self.budget.items()}
            for step in range(1, count + 1)
        ]

    @property
    def least(self) -> list[dict[str, float]]:
        """Noise is of no use unless it can certify one of these."""
        if self.kind == "score":
            return [{key: 1} for key, flips in self.budget.items() if flips]
        return [self.budget] if self.kind == "accuracy" else self.steps[:1]

    def hits(self, run: Run) -> Array:
        """Whether each graph (row) is correct and certified at each budget (column)."""
        correct = np.array([[each._right] for each in run])
        return np.asarray(np.array([self._certified(each) for each in run]) & correct)

    def _certified(self, certificate: Certificate) -> Array:
        if self.kind == "score":
            return certificate.grid({key: int(n) for key, n in self.budget.items()}).ravel()
        budgets = [self.budget] if self.kind == "accuracy" else self.steps
        return np.array([certificate.certifies(budget) for budget in budgets])

    def value(self, hits: Array) -> float:
        return float((hits.mean(axis=0) > 0.5).sum() if self.kind == "score" else hits.mean())

    def rank(self, hits: Array) -> float:
        """The value, with the many ties of the score broken by certified accuracy."""
        return self.value(hits) + (float(hits.mean()) / 2 if self.kind == "score" else 0)

    def show(self, value: float) -> str:
        return f"{value:.0f}" if self.kind == "score" else f"{value:.1%}"

    def __str__(self) -> str:
        words = {
            "accuracy": "certified accuracy at {}",
            "area": "mean certified accuracy up to {}",
            "score": "budgets up to {} certified on over half of the graphs",
        }
        return words[self.kind].format(format_budget(self.budget))


def training_and_validation(
    graphs: Dataset, validation: float | GraphsLike | NodesLike, trains: bool, seed: int
) -> tuple[Dataset, Dataset]:
    """Training and validation graphs. The latter are shuffled, since trials may stop part way."""
    train = graphs
    if isinstance(validation, numbers.Real):
        share = probability(validation, "validation", strict=True)
        train, validation = graphs.split(test=share, seed=seed) if trains else (graphs[:0], graphs)
    train, held = task_of(graphs).with_validation(train, cast(GraphsLike, validation))
    warn_of_empty_graphs(held)
    held = held[[index for index, graph in enumerate(held) if graph.num_nodes]]
    if not held or any(graph.y is None for part in (train, held) for graph in part):
        raise GraphCertError(
            f"Tuning needs {held._noun}s that all have a label y. Leave out the others."
        )
    return train, held[np.random.default_rng(seed).permutation(len(held))]


class Trial(NamedTuple):
    """One candidate. Its figures are from validation graphs, and NaN unless it is `complete`.

    `state` is `complete`; `dropped`, when part of the graphs showed it to be worse than the best;
    `unreachable`, when not even unanimous votes would do; or `refused`, when the model or the
    memory cannot take added edges.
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


def trains_for_each(base: Smoothed, graphs: Dataset, tuner: FineTuner | None) -> bool:
    """Whether each noise gets a model of its own. Refuses a task that cannot be tuned."""
    support.require(support.TUNE, task_meant(base.model, graphs, bool(base.classes)))
    if has_node_classes_alone(graphs) and not task_of(graphs).shares_graph:
        raise GraphCertError(
            "This graph has classes of nodes. Give tune those to learn, as nodes= (--task node)."
        )
    if trains := needs_training(base.model) or tuner is not None:
        refuse_values_as_classes(graphs.classes, len(graphs), f"{graphs._noun}s")
    return trains


def as_smoothed(model: ModelLike | Smoothed) -> Smoothed:
    """It holds the model, its classes and whether it is deterministic. Its noise is not used."""
    return model if isinstance(model, Smoothed) else Smoothed(model, Noise.uniform())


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
    copy = type(model)(**model.constructor_settings())
    on_device = "device" in inspect.signature(copy.fit).parameters
    options: dict[str, Any] = {"device": device} if on_device else {}
    return Smoothed(copy.fit(graphs, noise=noise, seed=seed, **options), noise)


@dataclass
class NoiseEvaluator:
    # From `as_smoothed`.
    base: Smoothed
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
            return Trial(noise, "unreachable"), -1.0
        started = time.perf_counter()
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", GraphCertWarning)
                smoothed = self.smoothed(noise, self.train)
                hits, accuracy, anchored = self._validate(smoothed)
        except GraphCertError as error:
            if not adds_edges(noise):
                raise
            self.refusal = self.refusal or error
            return Trial(noise, "refused", seconds=time.perf_counter() - started), -1.0
        seconds, rank = time.perf_counter() - started, self.goal.rank(hits)
        if len(hits) < len(self.validation):
            assert self.best is not None
            lag = abs(self.goal.rank(self.best.hits[: len(hits)]) - rank)
            return Trial(noise, "dropped", seconds=seconds), self.goal.rank(self.best.hits) - lag
        trial = Trial(noise, "complete", self.goal.value(hits), accuracy, seconds)
        if self.best is None or rank > self.goal.rank(self.best.hits):
            said = [str(each.message) for each in caught if each.category is GraphCertWarning]
            self.best = BestTrial(trial, smoothed, hits, list(dict.fromkeys(said)), anchored)
        return trial, rank

    def _reachable(self, noise: Noise) -> bool:
        """Whether unanimous votes would certify anything of the goal on most graphs."""
        rules = repr([region._place() for region in noise.regions])
        if rules not in self._sizes:
            self._sizes[rules] = [noise._threat.sizes(g) for g in self.validation._whole[:_PROBES]]
        exact = self.base.deterministic and is_certain(noise)
        share = 1.0 if exact else rate_lower(self.samples, self.samples, self.alpha)
        bounds = Bounds(share, one_minus_up(share))
        reached = [
            any(decide.certified(capacity.problem(each), bounds) for each in self.goal.least)
            for capacity in (Capacity(noise._threat, sizes) for sizes in self._sizes[rules])
        ]
        return 2 * sum(reached) > len(reached)

    def _validate(self, smoothed: Smoothed) -> tuple[Array, float, bool]:
        """The hits, the accuracy and whether they are anchored, on ever more graphs until the
        candidate is clearly behind."""
        needed = smoothed.noise.required_samples(self.goal.budget, alpha=self.alpha)
        votes = int(min(self.samples, max(_LEAST_VOTES, _SPARE_VOTES * needed)))
        stages: list[Array] = []
        done, correct, anchored = 0, 0, False
        while done < len(self.validation):
            # Nodes share their samples, so a few of them would cost nearly as much as all.
            whole = self.best is None or task_of(self.validation).shares_graph
            graphs = self.validation[done : None if whole else 2 * done or _FIRST_STAGE]
            run = smoothed.certify(
                graphs,
                samples=votes,
                alpha=self.alpha,
                seed=validation_seed(self.seed, done),
                workers=self.workers,
                device=self.device,
                progress=False,
            )
            stages.append(self.goal.hits(run))
            anchored |= run.anchored
            done, correct = done + len(graphs), correct + sum(c._right for c in run)
            if self._behind(np.concatenate(stages)):
                break
        return np.concatenate(stages), correct / done, anchored

    def _behind(self, hits: Array) -> bool:
        """Whether the best so far leads by two standard errors, graph by graph."""
        if self.best is None:
            return False
        best = self.best.hits[: len(hits)]
        lead = best.mean(axis=1) - hits.mean(axis=1)
        clear = lead.mean() > 2 * lead.std() / math.sqrt(len(lead))
        return bool(clear) and self.goal.rank(hits) < self.goal.rank(best)
