"""The exact search of a model by itself, which is that of `Verified`."""

from itertools import accumulate
from threading import Event

from graphcert._bounds.mixes import Mixes
from graphcert._methods.verification.judge import MovesInBatchesError
from graphcert._methods.verification.search import Question, search
from graphcert._results.attacks import Outcome, Status
from graphcert.models._classifier import Classifier


def fits(mixes: Mixes, queries: int) -> bool:
    """Whether the variants are no more than the queries."""
    return all(total <= queries for total in accumulate(map(mixes.variants, mixes)))


def search_exactly(classifier: Classifier, question: Question, stop: Event) -> tuple[Outcome, bool]:
    """Also says whether it reached the end: the choices of edge features can be too many."""
    try:
        found = search(classifier, question, stop)
    except MovesInBatchesError:
        found = search(classifier, question._replace(batched=False), stop)
    if found.prediction is None:
        return Outcome("abstained", None), True
    status: Status = "broken" if found.breaks else "not found" if found.obstacle else "robust"
    outcome = Outcome(status, found.prediction, "enumeration", found.tried)
    if not found.breaks:
        return outcome, found.count is None
    graph, broken = question.places.graph, found.breaks[0]
    # Features are kept only if the flips alone do not tell them.
    plain = broken._replace(features=())
    if broken.features and broken.applied_to(graph) == plain.applied_to(graph):
        broken = plain
    return outcome._replace(**broken._asdict()), True
