"""Adds flips of features to what a local search has settled about the rest of a node's budget."""

from threading import Event

from graphcert._errors import GraphCertError
from graphcert._methods.answers import answer_of
from graphcert._methods.verification.evaluator import OTHER_ANSWER
from graphcert._methods.verification.feature_flips import SwitchedVariants
from graphcert._methods.verification.local.single_flips import Question, SingleFlips
from graphcert._methods.verification.search import Search, SearchOutcome, SearchProblem, search
from graphcert._noise.samples import unperturbed
from graphcert._results.proofs.verification.proof import Counterexample, Obstacle
from graphcert._threats.pairs.extent import FlipCounts, is_under, outermost
from graphcert._threats.pairs.region import deletes
from graphcert._types import Array
from graphcert.models._circuits.variant_rows import GraphRows
from graphcert.models._nodes.classifier import NodeClassifier, at_node

# The splits of one step, by whether it deletes.
_ONE_STEP = (1, 0), (0, 1)


class WithFeatures:
    """One flip is decided on the circuit. For more, the model is asked about each variant, if they
    are few enough. Threads share it."""

    def __init__(
        self, classifier: NodeClassifier, problem: SearchProblem, rows: GraphRows, most_calls: int
    ) -> None:
        assert problem.nodes is not None
        (threat, sizes), graph = problem.nodes, problem.places.graph
        self._classifier, self._problem, self._most_calls = classifier, problem, most_calls
        self._variants = SwitchedVariants(threat, graph)
        self._flips = SingleFlips(rows, graph, self._variants.cells)
        self._extent = problem.extent(problem.edge_values)
        self._rest = problem.without_features().extent(problem.edge_values)
        paid = {axis for flips, axes in problem.allowances if flips for axis in axes}
        own = [i for i, axis in enumerate(threat.feature_flips.axes) if axis in paid and sizes[i]]
        self._axes = [tuple(axis for axis in own if deletes(axis) == side) for side in range(2)]

    def completed(self, node: int, own: int, found: SearchOutcome, stop: Event) -> SearchOutcome:
        """`own` is the column of its answer. `stop` also tells when its time is up."""
        rest, found.way, found.bounded = found.enumerated, "local enumeration", []
        # Those splits hold where they leave no room for a flip of a feature.
        adds, deletions = map(bool, self._axes)
        proven: list[FlipCounts] = [(0 if adds else a, 0 if deletions else d) for a, d in rest]
        for axes, split, most in zip(self._axes, _ONE_STEP, self._rest, strict=False):
            is_settled = any(self._is_under(each, split) for each in found.breaks)
            if axes and not is_settled and self._holds(node, own, axes, found, stop):
                proven += [split] if not most or is_under(split, rest) else []
        found.enumerated = [split for split in outermost(proven) if any(split)]
        found.breaks.sort(key=lambda each: each.steps)
        if self._extent.total > 1 and not any(each.steps == 1 for each in found.breaks):
            return self._further(node, found, stop)
        return found

    def _holds(
        self, node: int, own: int, axes: tuple[int, ...], found: SearchOutcome, stop: Event
    ) -> bool:
        calls = iter(range(self._most_calls))

        def breaks(cell: Array) -> bool | Obstacle:
            if next(calls, None) is None:
                return "rounding"
            answer = self._answered(node, cell).answer
            return "nan" if answer is None else bool(answer != found.prediction)

        left = self._problem.limit - found.tried
        tried, cell, obstacle = self._flips.search(Question(node, own, axes, left, stop, breaks))
        found.tried, found.obstacle = found.tried + tried, obstacle or found.obstacle
        if cell is not None:
            found.breaks.append(broken := self._answered(node, cell))
            if broken.answer in (None, found.prediction):
                raise GraphCertError(OTHER_ANSWER)
        return cell is None and obstacle is None

    def _answered(self, node: int, cell: Array) -> Counterexample:
        """By the model itself, on the whole graph."""
        flip = self._variants.making(cell[None])
        sample = unperturbed(flip.applied_to(self._variants.graph))
        alone = at_node(self._classifier, node).by_itself()
        return flip._replace(answer=answer_of(alone, sample).label)

    def _further(self, node: int, found: SearchOutcome, stop: Event) -> SearchOutcome:
        problem, classifier = self._problem, at_node(self._classifier, node)
        planned = Search(classifier, problem, problem.edge_values, stop)
        levels, obstacle = planned.levels_and_obstacle()
        if obstacle and levels < 2:
            found.obstacle = found.obstacle or obstacle
            return found
        whole = search(classifier, problem._replace(seconds=None), stop)
        if whole.prediction != found.prediction:
            raise GraphCertError(OTHER_ANSWER)
        whole.way, whole.breaks = found.way, whole.breaks or found.breaks
        whole.enumerated = outermost([*whole.enumerated, *found.enumerated])
        whole.read, whole.tolerance = found.read, whole.tolerance or found.tolerance
        return whole

    @staticmethod
    def _is_under(found: Counterexample, split: FlipCounts) -> bool:
        return is_under((sum(found.spent[::2]), sum(found.spent[1::2])), [split])
