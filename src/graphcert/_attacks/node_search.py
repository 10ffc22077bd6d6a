"""One graph's attack on its nodes. Candidates differ in those, so each is built and asked alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import takewhile
from threading import Event

import numpy as np

from graphcert._attacks.node_steps import Attempt, Steps
from graphcert._attacks.targets.smoothed import COMMON, SEARCH_VOTES, FreshVotes
from graphcert._attacks.targets.target import Confirmed
from graphcert._errors import GraphCertError
from graphcert._graphs.graph import Graph
from graphcert._methods.answers import answer_of, blaming_model
from graphcert._methods.partition.ballot import votes_on
from graphcert._methods.partition.node_ballots import Count, Parts
from graphcert._methods.partition.parts import parts_of
from graphcert._noise.samples import unperturbed
from graphcert._results.attacks import Outcome
from graphcert._results.proofs.partition import Partition, winner
from graphcert._threats.budget import pays_for
from graphcert._threats.pairs.places import Places
from graphcert._types import Label
from graphcert.models._classifier import Classifier
from graphcert.models._nodes.at_node import at_node
from graphcert.models._nodes.classifier import NodeClassifier

# A greedy search starts afresh about so often, and plans for at most so many steps.
_RESTARTS, _MOST_STEPS = 3, 32


class Victim(ABC):
    """`node` is the position of the target, if the classifier answers for one."""

    prediction: Label
    exhausted = False

    @abstractmethod
    def lead(self, graph: Graph, node: int | None) -> float:
        """That of the prediction. At 0 or below, the graph is worth confirming."""

    @abstractmethod
    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None: ...

    def _lead_in(self, tally: Mapping[Label, float]) -> float:
        others = (votes for label, votes in tally.items() if label != self.prediction)
        return tally.get(self.prediction, 0) - max(others, default=0)


class ModelVictim(Victim):
    def __init__(self, classifier: Classifier, graph: Graph, node: int | None) -> None:
        self._alone = classifier.by_itself()
        self.prediction = self._answer(graph, node)[0]

    def lead(self, graph: Graph, node: int | None) -> float:
        label, gap = self._answer(graph, node)
        return np.inf if label is None else gap if label == self.prediction else -gap

    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        label = self._answer(graph, node)[0]
        return None if label in (None, self.prediction) else Confirmed(label, {})

    def _answer(self, graph: Graph, node: int | None) -> tuple[Label, float]:
        """With the gap between its two best scores."""
        asked = self._alone
        asked = (
            at_node(asked, node)
            if isinstance(asked, NodeClassifier) and node is not None
            else asked
        )
        try:
            label, scores = answer_of(asked, unperturbed(graph))
        except GraphCertError:
            if graph.num_nodes:
                raise
            return None, 0
        return label, 1 if scores is None else float(np.ptp(np.nan_to_num(np.sort(scores)[-2:])))


class PartitionedVictim(Victim):
    def __init__(
        self, classifier: Classifier, graph: Graph, node: int | None, method: Partition
    ) -> None:
        self._classifier, self._method = classifier, method
        self.prediction = winner(self._tally(graph, node))

    def lead(self, graph: Graph, node: int | None) -> float:
        return self._lead_in(self._tally(graph, node))

    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        answer = winner(tally := self._tally(graph, node))
        votes = {label: n for label, n in tally.items() if n}
        return None if answer in (None, self.prediction) else Confirmed(answer, votes)

    def _tally(self, graph: Graph, node: int | None) -> dict[Label, int]:
        places = Places(self._method.regions._pairs, graph)
        if node is None:
            return votes_on(self._classifier, parts_of(self._method, places)).tally
        assert isinstance(self._classifier, NodeClassifier)
        votes = Count(self._classifier)
        with blaming_model():
            return votes.in_order(votes.by_nodes(Parts(self._method, places), node))


class SmoothedVictim(Victim):
    def __init__(self, fresh: FreshVotes, prediction: Label) -> None:
        self._fresh, self.prediction = fresh, prediction

    def lead(self, graph: Graph, node: int | None) -> float:
        return self._lead_in(self._fresh.votes(graph, node, 2 * SEARCH_VOTES, COMMON, 0))

    def confirm(self, graph: Graph, node: int | None) -> Confirmed | None:
        confirmed = self._fresh.confirm(graph, node, self.prediction)
        self.exhausted = self._fresh.exhausted
        return confirmed


def search_nodes(victim: Victim, steps: Steps, queries: int, guided: bool, stop: Event) -> Outcome:
    if victim.prediction is None:
        return Outcome("abstained", None)
    method, asked = "heuristic" if guided else "random", 0
    depth = int(min(_MOST_STEPS, max(1, sum(flips for flips, _ in steps.allowances))))
    width = max(1, queries // (_RESTARTS * depth))
    current = steps.nothing
    while asked < queries and not (stop.is_set() or victim.exhausted):
        longer = (steps.one_more(current) for _ in range(min(width, queries - asked)))
        attempts = dict.fromkeys(
            filter(None, takewhile(bool, longer)) if guided else _at_random(steps, depth)
        )
        if not attempts and current is steps.nothing:
            break
        leads = {attempt: victim.lead(*steps.made(attempt)) for attempt in attempts}
        asked += len(leads)
        best = min(leads, key=leads.__getitem__, default=steps.nothing)
        if leads and leads[best] <= 0 and (found := _checked(victim, steps, best)):
            return found._replace(method=method, queries=asked)
        current = best if guided else steps.nothing
    return Outcome("not found", victim.prediction, method, asked)


def _at_random(steps: Steps, depth: int) -> list[Attempt]:
    attempt = steps.nothing
    for _ in range(depth):
        if (longer := steps.one_more(attempt)) is None:
            break
        attempt = longer
    return [attempt] * (attempt is not steps.nothing)


def _checked(victim: Victim, steps: Steps, attempt: Attempt) -> Outcome | None:
    """Count the steps afresh against the budget, and ask again."""
    row, pool = np.array(attempt.flips, np.int64), steps.pool
    flipped = np.bincount(pool.axes[row], minlength=len(attempt.spent))
    spent = tuple((flipped + steps.threat.spending(steps.graph, attempt.edits)).tolist())
    if not pays_for(steps.allowances, spent):
        raise AssertionError(f"The search spent {spent}, which is past its budget.")
    if (confirmed := victim.confirm(*steps.made(attempt))) is None:
        return None
    flips, cells = (
        tuple(map(tuple, each.tolist())) for each in (pool.pairs(row), pool.features(row))
    )
    found = Outcome("broken", victim.prediction, None, 0, flips, spent, *confirmed)
    return found._replace(cells=cells, edits=attempt.edits)
