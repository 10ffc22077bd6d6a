"""Scores one candidate noise on the validation graphs, at as little cost as will settle it."""

import inspect
import math
import time
import warnings
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from graphcert._bounds import decide
from graphcert._bounds.confidence import Bounds, rate_lower
from graphcert._bounds.rounding import one_minus_up
from graphcert._engine.streams import judging_seed
from graphcert._errors import GraphCertError, GraphCertWarning
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.smoothing.smoothed import Smoothed
from graphcert._noise.noise import Noise, adds_edges, is_certain
from graphcert._threats.threat import Room
from graphcert._tuning.goal import Goal
from graphcert._types import Array
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._fine_tuner import FineTuner

_PROBES = 9
_FIRST_STAGE = 64
_LEAST_VOTES = 2_000
# This many times the votes that unanimity needs leave the bound close to the vote share.
_SPARE_VOTES = 50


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


class Best(NamedTuple):
    trial: Trial
    smoothed: Smoothed
    hits: Array
    warnings: list[str]
    anchored: bool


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
class Judge:
    # The model, with its classes and whether it is deterministic. Its noise is not used.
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
    best: Best | None = None
    refusal: GraphCertError | None = None
    _sizes: dict[str, list[Any]] = field(default_factory=dict)

    def smoothed(self, noise: Noise, graphs: Dataset) -> Smoothed:
        return smoothed_for(self.base, noise, graphs, self.seed, self.device, self.tuner)

    def judge(self, noise: Noise) -> tuple[Trial, float]:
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
            lag = self.goal.rank(self.best.hits[: len(hits)]) - rank
            return Trial(noise, "dropped", seconds=seconds), self.goal.rank(self.best.hits) - abs(
                lag
            )
        trial = Trial(noise, "complete", self.goal.value(hits), accuracy, seconds)
        if self.best is None or rank > self.goal.rank(self.best.hits):
            said = [str(each.message) for each in caught if each.category is GraphCertWarning]
            self.best = Best(trial, smoothed, hits, list(dict.fromkeys(said)), anchored)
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
            any(decide.certified(room.problem(each), bounds) for each in self.goal.least)
            for room in (Room(noise._threat, sizes) for sizes in self._sizes[rules])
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
            whole = self.best is None or isinstance(self.validation, NodeSet)
            graphs = self.validation[done : None if whole else 2 * done or _FIRST_STAGE]
            run = smoothed.certify(
                graphs,
                samples=votes,
                alpha=self.alpha,
                seed=judging_seed(self.seed, done),
                workers=self.workers,
                device=self.device,
                progress=False,
            )
            stages.append(self.goal.hits(run))
            anchored |= run.anchored
            done, correct = done + len(graphs), correct + sum(c.prediction == c.y for c in run)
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
