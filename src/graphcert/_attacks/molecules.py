"""One molecule's attack: verification's own search, which turns greedy past its limit."""

from threading import Event

from graphcert._attacks.plan import AttackPlan
from graphcert._engine.jobs import Request
from graphcert._engine.streams import Streams
from graphcert._graphs.molecules.canonical import required_molecule
from graphcert._methods.verification.molecules.classes import search_class
from graphcert._methods.verification.molecules.search import EditProblem
from graphcert._results.attacks import Outcome, Status
from graphcert._results.proofs.verification import Verification
from graphcert.models._classifier import Classifier


class MoleculeAttack(Request[Outcome]):
    def __init__(self, plan: AttackPlan, index: int) -> None:
        threat, graph, method = (
            plan.regions._threat,
            plan.graphs[index],
            plan.run and plan.run._method,
        )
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
        prediction, extent, breaks, _, molecule = search_class(classifier, self._problem, stop)
        if prediction is None:
            return Outcome("abstained", None)
        partial = "heuristic" if self._problem.seed is None else "random"
        status: Status = "broken" if breaks else "not found" if extent.obstacle else "robust"
        method = partial if extent.obstacle == "limit" else "enumeration"
        outcome = Outcome(status, prediction, method, extent.tried)
        if molecule is None:
            return outcome
        found = breaks[0]
        scores = (molecule.scores, found.scores) if found.scores else ()
        return outcome._replace(
            spent=found.spent, answer=found.answer, edits=found.edits, scores=scores
        )
