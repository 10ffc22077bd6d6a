"""One molecule's attack: verification's own search, which turns greedy past its limit."""

from threading import Event

from graphcert._attacks.outputs import TwoClasses
from graphcert._attacks.plan import AttackPlan
from graphcert._engine.jobs import Request
from graphcert._engine.streams import Streams
from graphcert._graphs.molecules.canonical import required_molecule
from graphcert._methods.verification.molecules.classes import search_class
from graphcert._methods.verification.molecules.search import EditProblem, Extent
from graphcert._methods.verification.molecules.values import search_values
from graphcert._results.attacks import Outcome, Status
from graphcert._results.proofs.verification import Verification
from graphcert._types import Label
from graphcert.models._classifier import Classifier


class MoleculeAttack(Request[Outcome]):
    def __init__(self, plan: AttackPlan, index: int) -> None:
        threat, graph, method = (
            plan.regions._threat,
            plan.graphs[index],
            plan.run and plan.run._method,
        )
        self._output, self._objective = plan.output, plan.objective(index)
        self._problem = EditProblem(
            threat,
            required_molecule(graph),
            graph.num_nodes,
            threat.allowances(plan.budget),
            plan.queries,
            # It assumes what the run did of batches.
            batched=method.batched if isinstance(method, Verification) else None,
            is_attack=True,
            seed=None if plan.guided else Streams(plan.seed, index).attacking(0, 0, 0),
        )

    def ask(self, classifier: Classifier, blocks: range, stop: Event) -> Outcome:
        classifier = self._output.read_by(classifier)
        if self._objective:
            ((own, extent, ends, _),) = search_values(classifier, self._problem, stop, [None])
            finds = [
                Outcome(
                    "broken",
                    own,
                    spent=end.spent,
                    answer=end.scores[0],
                    edits=end.edits,
                    scores=((own,), end.scores),
                )
                for end in sorted(ends, key=lambda end: end.steps)
                if end.scores[0] != own
            ]
            return self._objective.worst(self._unbroken(own, extent), finds)
        prediction, extent, breaks, _, molecule = search_class(classifier, self._problem, stop)
        if prediction is None:
            return Outcome("abstained", None)
        outcome = self._unbroken(prediction, extent)
        if molecule is None:
            return outcome
        found = breaks[0]
        scores: tuple[tuple[float, ...], ...]
        scores = (molecule.scores, found.scores) if found.scores else ()
        if isinstance(classifier, TwoClasses):
            scores = tuple(row[-1:] for row in scores)
        return outcome._replace(
            status="broken",
            spent=found.spent,
            answer=found.answer,
            edits=found.edits,
            scores=scores,
        )

    def _unbroken(self, prediction: Label, extent: Extent) -> Outcome:
        partial = "heuristic" if self._problem.seed is None else "random"
        status: Status = "not found" if extent.obstacle else "robust"
        method = partial if extent.obstacle == "limit" else "enumeration"
        return Outcome(status, prediction, method, extent.tried)
