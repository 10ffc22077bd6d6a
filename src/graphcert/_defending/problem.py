"""One call of `defend`: its checked arguments, and the steps from those to a defence."""

import math
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from graphcert._defending import conclusion, inputs
from graphcert._defending.candidates import AnyPrior, Candidates
from graphcert._defending.choice import winners
from graphcert._defending.goal import Goal
from graphcert._defending.molecules import MoleculeCandidates
from graphcert._defending.selection import ModelSelection, Trial, most_folds, terms_by_target
from graphcert._engine.engine import Engine
from graphcert._errors import GraphCertError
from graphcert._estimates import Pace
from graphcert._graphs.molecules.canonical import smiles_of
from graphcert._graphs.node_set import NodeSet
from graphcert._methods.defence import AnyClassifier, Defence
from graphcert._methods.noiseless import Regions, as_regions, usual_region
from graphcert._methods.verification.edge_values import listed_edge_values
from graphcert._noise.molecules import only_edits
from graphcert._noise.noise import checked_seed
from graphcert._noise.samples import unperturbed
from graphcert._progress import progress_bar
from graphcert._results.figures import ACCURACY, AUC, BALANCED, ERROR
from graphcert._results.shared import shared_attack, worth_verifying
from graphcert._tasks.task import Task, dominant_class
from graphcert._threads import on_cores
from graphcert._threats import support
from graphcert._threats.budget import Budget, Quotas, limits_in, normalised
from graphcert._threats.features import safe_to_flip
from graphcert._threats.threat import Scale
from graphcert._types import GraphsLike, Label, ModelLike, NodesLike
from graphcert._wording import option
from graphcert.models._adapters.users_model import fine_tuner
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._by_target import ByTarget, can_be_part
from graphcert.models._classifier import checked_classes
from graphcert.models._nodes.prior import NodePrior
from graphcert.models._robust.for_budget import Prior
from graphcert.models._saving import is_built_in

_FEW = 9


class Problem:
    """The arguments are those of `defend`."""

    def __init__(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget | None,
        regions: Regions,
        model: ModelLike | None,
        classes: Iterable[Label] | None,
        balanced: bool | None,
        seed: int | None,
        workers: int | None,
        fine_tune: int | bool,
        task: str | Task | None,
        shared: Budget | None,
        groups: str | Iterable[Label] | None,
        edge_values: ArrayLike | None,
        nodes: NodesLike | None = None,
        hidden: NodesLike | None = None,
        threshold: float | None = None,
    ) -> None:
        own = inputs.own_model(model, classes)
        named = as_regions(regions, usual_region(own, [budget or 0]))
        self.threat = threat = named._threat
        if own is not None and own.takes_molecules and not threat.of_molecules:
            raise only_edits(own)
        self._is_budget_given = budget is not None
        if budget is None:
            budget = {threat.main_key: 1} if shared is None else worth_verifying(threat, shared)
        threat.check_budget(budget)
        if not threat.reached(budget):
            raise GraphCertError("A budget of no flips needs no defence. Allow one flip or more.")
        seed, workers = checked_seed(seed), Engine(workers).workers
        columns = None if own is None or classes is None else checked_classes(classes, own)

        data = inputs.training_data(graphs, nodes, hidden, task)
        task, own, learns, data = inputs.resolved(task, own, data, columns is not None, threshold)
        support.require(support.DEFEND, task, threat, budget)
        inputs.check_unseen(own, data)
        if shared is not None:
            shared = shared_attack(shared, task, named, data._whole).budget
        threat.check_shares(budget, map(Scale.of, data._whole))
        if balanced is None:
            is_plain = task.has_intervals or shared is not None
            balanced = not is_plain and dominant_class(graph.y for graph in data) is not None
        tuner = fine_tuner(fine_tune, own, columns, seed, balanced)
        if threat.of_molecules:
            smiles_of(data)
            if tuner is not None:
                raise GraphCertError(
                    "fine_tune trains under noise, which edits have none of. Leave it out."
                )

        self.grouped_by = groups if isinstance(groups, str) else None
        self._groups = None if groups is None else inputs.groups_of(data, groups)
        self._train, self._shared = data, shared
        self.budget: Quotas = normalised(budget)
        self.balanced = bool(balanced)
        self._edge_values = (
            None if edge_values is None else listed_edge_values(edge_values, data._whole)
        )
        seen = inputs.without_hidden_edges(safe_to_flip(named._features, data))
        scale = inputs.typical_scale(seen)
        counts = [None if b is None else threat.typical(b, scale) for b in (budget, shared)]
        kind = MoleculeCandidates if threat.of_molecules else Candidates
        self._candidates = kind(
            task,
            learns,
            seen,
            named,
            counts[0] or {},
            counts[1],
            own,
            columns,
            seed,
            tuner,
            workers,
        )

    def solved(self, deadline: float, progress: bool | None) -> Defence:
        listed = list(candidates := self._candidates)
        steps = most_folds(len(candidates.graphs)) + 2  # With the floor, and the winner.
        remedy = f"{'set' if deadline == math.inf else 'lower'} {option('seconds')}"
        pace = Pace(remedy, ends_early=True, limit=deadline - time.monotonic())
        with (
            on_cores(candidates.workers),
            progress_bar("Defending", steps, progress, pace) as advance,
        ):
            trials = [Trial(each, self.goal) for each in listed]
            advance(1)
            selection = ModelSelection(trials, deadline, at_once=candidates.train_at_once)
            selection.run(self._prior, advance)
            chosen = self._chosen(selection, trials)
            defence = self._defence(self._built(chosen, trials[0]))
            if not is_built_in(defence.classifier.model):
                # That settles how the user's model reads graphs, which its file must hold.
                few = candidates.graphs[:_FEW]
                self.goal.validated(defence.classifier, few, chosen[0].candidate.options)
            advance(1)
        fell_back = candidates.is_floor(defence.classifier)
        said = conclusion.of_choice(chosen, trials, fell_back, candidates, defence._attack)
        rows = [each.as_row(k, each is best) for k, best in enumerate(chosen) for each in trials]
        return defence._chosen_among(rows, said, self._train)

    def floor(self) -> Defence:
        """What a defence is to gain over."""
        return self._defence(next(iter(self._candidates)).build(self._prior))

    def is_floor(self, defence: Defence) -> bool:
        floor = defence._candidates[0].name
        rows = (each for each in defence._candidates if each.chosen)
        return all(e.name == floor for e in rows) or self._candidates.is_floor(defence.classifier)

    @cached_property
    def goal(self) -> Goal:
        own, data = self._candidates, self._candidates.graphs
        each = own.task.resolved(self._prior.floor, self._prior.floor.classes, None, data).targets
        of_classes = BALANCED if self.balanced and self._shared is None else ACCURACY
        figures = {
            t.target: (AUC if t.classes else ERROR) if t.has_intervals else of_classes for t in each
        }
        if not isinstance(data, NodeSet):
            return Goal(own.task, figures, self.budget, None, self._edge_values, own.workers)
        # A share is of all the edges, and validation sees only some.
        budget = own.regions._threat.narrowed(own.budget, limits_in(self.budget))
        # Without the hidden nodes' edges, a flip reaches so many times fewer nodes in two steps.
        times = inputs.shown_share(data) ** -2
        flips = {key: np.ceil(n * times).item() for key, n in (own.shared or {}).items()}
        shared = own.shared and normalised(flips | limits_in(self._shared or {}))
        return Goal(own.task, figures, budget, shared, self._edge_values, own.workers)

    @cached_property
    def _prior(self) -> AnyPrior:
        own = self._candidates
        if isinstance(own.graphs, NodeSet):
            # Like the floor that is reported, it may read the hidden nodes' features.
            return NodePrior.of(
                own.graphs, own.seed, self.balanced, groups=self._groups, hides_data=False
            )
        return Prior.of(own.graphs, own.seed, self.balanced, task=own.learns, groups=self._groups)

    def _chosen(self, selection: ModelSelection, trials: Sequence[Trial]) -> list[Trial]:
        """For each target."""
        own, floor, running = self._candidates.model, trials[0], selection.running
        validated = [each for each in trials if each.scores]
        refusals = [each.refusal for each in trials if each.refusal]
        if own is not None and refusals and validated == [floor]:
            raise refusals[0]
        if not validated:
            return [floor] * len(self.goal.figures)
        if self._candidates.task.shares_graph and self._candidates.moves_floor:
            _refuse_unless_answering(running)
        combines = own is None or (needs_training(own) and can_be_part(cast(BuiltIn, own)))
        proofs = [(each.candidate.method, each.candidate.strength) for each in running]
        return [running[i] for i in winners(terms_by_target(running), proofs if combines else None)]

    def _built(self, chosen: Sequence[Trial], floor: Trial) -> AnyClassifier:
        built = {each: each.candidate.build(self._prior) for each in dict.fromkeys(chosen)}
        if len(built) == 1:
            return built[chosen[0]]
        answering: list[BuiltIn | float] = [cast(BuiltIn, built[each].model) for each in chosen]
        graphs = self._candidates.graphs
        if floor in built and self._candidates.moves_floor:
            row = built[floor].model(unperturbed(graphs[0]))[0].tolist()
            each = zip(chosen, row, answering, strict=True)
            answering = [value if trial is floor else model for trial, value, model in each]
        host = next(classifier for trial, classifier in built.items() if trial is not floor)
        return host._with_model(ByTarget.of(answering, graphs))

    def _defence(self, classifier: AnyClassifier) -> Defence:
        graphs, task = self._candidates.graphs, self._candidates.task
        task = task.resolved(classifier.model, classifier.classes, classifier._schema, graphs)
        classifier._adopt(task.settling(classifier._schema_for(graphs)))
        budget, shared = self.budget, None if self._shared is None else normalised(self._shared)
        if shared and not self._is_budget_given:
            budget = worth_verifying(classifier._regions._threat, shared, model=classifier.model)
        return Defence(classifier, budget, shared, self._edge_values)


def _refuse_unless_answering(trials: Sequence[Trial]) -> None:
    if not any(any(each.scores[0].clean) for each in trials):
        raise GraphCertError(
            "No candidate answered a node rightly: noise that hides any number of nodes hides the "
            "target too. Give a finite budget, or a region of nodes that leaves the targets out."
        )
