"""Smoothing of real outputs: a graph's samples are sorted, and a few ranks are kept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphcert._bounds.quantiles import median_rank, ranks_for
from graphcert._engine.jobs import Job
from graphcert._engine.streams import Streams
from graphcert._errors import GraphCertError
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.graph import Graph
from graphcert._methods.smoothing import polls
from graphcert._methods.smoothing.draws import Draws
from graphcert._methods.smoothing.voting import Voting
from graphcert._methods.values.valuing import Cuts, Valuing
from graphcert._noise.samples import Samples, chunks
from graphcert._results.proofs.values.proof import Ranged
from graphcert._results.proofs.values.quantiles import Quantiles, SmoothedValues
from graphcert._types import Array
from graphcert.models._classifier import Classifier
from graphcert.models._model import Model
from graphcert.models._valuer import TWO_VALUES, Valuer

# A sample's value in another batch differs by rounding, so the ends are moved outwards: by this
# share of the largest value, or by so many times the most that was seen on a few samples.
_ROUNDING, _SAFETY, _SPOT_CHECKS = 1e-4, 16, 16


class Sampling(Valuing):
    certifier: Voting
    method: SmoothedValues

    def __init__(self, voting: Voting, seed: int | None, deterministic: bool) -> None:
        self._deterministic = deterministic
        self.certifier, self.seed, samples = voting, seed, voting.samples
        voting.settings = replace(voting.settings, pilot=None)
        ranks = () if voting.certain else ranks_for(samples, voting.alpha)
        self.method = SmoothedValues(voting.noise, ranks=ranks)
        self._ranks = np.array((1,) if voting.certain else ranks, int)

    def prove(
        self, model: Model, graph: Graph, anchor: Graph, streams: Streams, cuts: Cuts
    ) -> Job[list[Ranged]]:
        voting, layout = self.certifier, self.method.noise._threat.layout(anchor)
        count = 1 if voting.certain else voting.samples
        sampler = voting.noise._sampler(graph, voting.samples, layout)
        blocks, read = yield _Values(sampler, streams, polls.look(count), count)
        ordered = np.concatenate(blocks).T.copy()
        if voting.certain:
            (again,), _ = yield _Values(sampler, streams, polls.look(1), 1)
            if not np.array_equal(again.T, ordered):
                raise GraphCertError(
                    f"{TWO_VALUES}, or declare it with Smoothed(..., deterministic=False)."
                )
        ordered.sort(axis=1)
        slack = np.zeros(len(ordered))
        if self._deterministic and not voting.certain and model.batching() != "exact":
            (moved,), _ = yield _Rounding(sampler, streams, polls.look(_SPOT_CHECKS), count)
            size = np.abs(np.nan_to_num(ordered, posinf=0, neginf=0)).max(axis=1)
            rounds = moved.any() or model.batching() == "rounded"
            slack = np.maximum(_SAFETY * moved, _ROUNDING * size if rounds else 0)
        room = voting.room(model, graph, layout)
        settings = replace(voting.settings, deterministic=voting.certain)
        proofs: list[Ranged] = []
        for row, own, cut in zip(ordered, slack, cuts, strict=True):
            sides = row[count - self._ranks] - own, row[self._ranks - 1] + own
            value = float(row[median_rank(count) - 1])
            proofs.append(proof := Quantiles(self.method, settings, room, value, *sides, cut))
            proof.read_graph_attrs = read
        return proofs

    def preview(self, graphs: Dataset) -> None:
        self.certifier.warn_unless_enough_to_certify(graphs, values=True)


class _Values(Draws[list[Array]]):
    def answer(self, classifier: Classifier, samples: Samples) -> list[Array]:
        assert isinstance(classifier, Valuer)
        return [classifier.values(samples)]

    def joined(self, answers: Sequence[list[Array]]) -> list[Array]:
        return [block for blocks in answers for block in blocks]


class _Rounding(_Values):
    """For each column, the most by which a sample's value in a batch differs from that alone."""

    def answer(self, classifier: Classifier, samples: Samples) -> list[Array]:
        assert isinstance(classifier, Valuer)
        alone = classifier.by_itself()
        each = np.concatenate([alone.values(one) for one in chunks(samples, 1)])
        # Samples that drop nodes come back in any order.
        together, apart = (np.sort(rows, axis=0) for rows in (classifier.values(samples), each))
        with np.errstate(invalid="ignore"):
            return [np.nan_to_num(np.abs(together - apart)).max(axis=0).astype(float)]

    def joined(self, answers: Sequence[list[Array]]) -> list[Array]:
        return [np.max(super().joined(answers), axis=0)]
