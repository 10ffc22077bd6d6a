"""Verification of real outputs: the least and the greatest over all of a graph's variants."""

from dataclasses import dataclass
from functools import cached_property
from threading import Event

import numpy as np

from graphcert._bounds.mixes import Mix
from graphcert._engine.jobs import Job, Request
from graphcert._engine.streams import Streams
from graphcert._graphs.graph import Graph
from graphcert._methods.values.gauge import Gauge
from graphcert._methods.values.valuing import Cuts, Valuing
from graphcert._methods.verification.search import Found, Question, Search
from graphcert._methods.verification.verifying import Verifying
from graphcert._results.proofs.values.extremes import Extremes, VerifiedValues
from graphcert._results.proofs.values.proof import Ranged
from graphcert._threats.pairs.extent import Split
from graphcert._threats.pairs.places import Places
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model


class Ranging(Valuing):
    certifier: Verifying

    def __init__(self, verifying: Verifying, seed: int) -> None:
        self.certifier, self.seed, own = verifying, seed, verifying.method
        self.method = VerifiedValues(
            own.regions, own.budget, own.limit, own.batched, own.edge_values
        )

    def prove(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, cuts: Cuts
    ) -> Job[list[Ranged]]:
        verifying = self.certifier
        question = verifying.question(model, Places(verifying.method.regions._pairs, graph))
        found, values, ranges = yield _Range(question)
        verdicts = verifying.proof(question, found)
        return [
            Extremes(verdicts, value, {at: ends[k] for at, ends in ranges.items()}, cut)
            for k, (value, cut) in enumerate(zip(values, cuts, strict=True))
        ]


@dataclass
class _Range(Request[tuple[Found, list[float], dict[Split, list[list[float]]]]]):
    question: Question

    def ask(
        self, classifier: Classifier, blocks: range, stop: Event
    ) -> tuple[Found, list[float], dict[Split, list[list[float]]]]:
        done = _Survey.made(classifier, self.question, stop)
        ranges = {split: ends.T.tolist() for split, ends in done.ranges.items()}
        return done.found, done.judge.own.tolist(), ranges


class _Survey(Search):
    """No variant ends it, and no bound stands in for one."""

    judge: Gauge
    judge_kind = Gauge

    @cached_property
    def ranges(self) -> dict[Split, Array]:
        return {}

    def _keeps_answer(self, split: Split, mixes: list[Mix]) -> bool:
        self.ranges[split] = self.judge.ends = np.array([self.judge.own] * 2)
        return super()._keeps_answer(split, mixes)
