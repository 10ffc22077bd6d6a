"""One task of a worker: draw some blocks of samples and count the model's votes."""

import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from graphcert._errors import MODEL_FAILURES, GraphCertError, model_raised
from graphcert._noise.sampler import Sampler
from graphcert._noise.tiles import LANES
from graphcert._types import Label
from graphcert.models._classifier import Classifier

# One graph's votes come in about this many blocks or more, so that workers can share them.
_LEAST_BLOCKS = 8
_SMALLEST_BLOCK = 256


class Task(NamedTuple):
    sampler: Sampler
    seed: int
    graph: int
    phase: int
    votes: int  # in the whole phase
    blocks: range


class Tally(NamedTuple):
    votes: Counter[Label]
    seconds: float
    # A worker's process has its own copy of the record.
    read_graph_attrs: bool


def block_size(sampler: Sampler, votes: int) -> int:
    """It depends on nothing but the graph, the noise and the number of votes."""
    share = -(-votes // (_LEAST_BLOCKS * LANES)) * LANES
    return min(sampler.block_size, max(_SMALLEST_BLOCK, share))


def count_votes(classifier: Classifier, task: Task) -> Tally:
    """Each block has a random stream of its own, so it does not matter who draws it, or when."""
    started = time.perf_counter()
    size = block_size(task.sampler, task.votes)
    votes: Counter[Label] = Counter()
    for block in task.blocks:
        stream = np.random.SeedSequence(task.seed, spawn_key=(task.graph, task.phase, block))
        samples = task.sampler.draw(min(size, task.votes - block * size), stream)
        try:
            votes.update(classifier.count(samples))
        except GraphCertError:
            raise
        except MODEL_FAILURES as error:
            raise GraphCertError(model_raised(error)) from error
    return Tally(votes, time.perf_counter() - started, task.sampler.nodes._graph_attrs.was_read)
