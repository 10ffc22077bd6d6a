"""The model itself as the classifier."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from graphcert._engine.engine import ModelSetup
from graphcert._errors import GraphCertError, whole_number
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._graphs.schema import Schema
from graphcert._graphs.schema.fields import FEATURES
from graphcert._methods.base import Training
from graphcert._methods.certifier import Certifier
from graphcert._methods.inputs import refuse_unsteady_data
from graphcert._methods.noiseless import (
    Noiseless,
    Regions,
    as_regions,
    usual_region,
    without_edge_features,
)
from graphcert._methods.verification.edge_values import listed_edge_values
from graphcert._methods.verification.molecules.verifying import VerifyingEdits
from graphcert._methods.verification.training import train, trains_against
from graphcert._methods.verification.verifying import Verifying
from graphcert._noise.molecules import only_edits
from graphcert._results.journal import Record
from graphcert._results.proofs.molecules import EditVerification
from graphcert._results.proofs.verification import Verification
from graphcert._results.run import Run
from graphcert._results.storage.values import noise_from
from graphcert._tasks.node_class import task_of
from graphcert._tasks.task import Task
from graphcert._threats import support
from graphcert._threats.budget import Budget, format_budget, normalised
from graphcert._threats.features import as_flippable
from graphcert._threats.nodes.refusals import (
    refuse_anchored_graphs,
    refuse_labels_after_removals,
    refuse_repeated_labels,
)
from graphcert._threats.pairs.region import Region, unused_name
from graphcert._threats.threat import Scale
from graphcert._types import ExecutorLike, GraphsLike, Label, ModelLike, PathLike
from graphcert._wording import option
from graphcert.models._adapters.users_model import as_model
from graphcert.models._builtin import BuiltIn
from graphcert.models._model import Model, may_read_edge_features
from graphcert.models._saving import is_built_in

LIMIT = 1_000_000


class Verified(Noiseless):
    """A deterministic model, as it answers on one graph alone. Certificates are about the model
    itself: there is no noise, and no alpha.

    `model` and `classes` are as for `Smoothed`. `regions` name the parts of a budget: a list of
    `Region`s or a `Noise`, whose probabilities are ignored. By default there is one, `all`.
    With `NodeRegion`s, a budget may also remove nodes and swap their labels; the model then
    gets no node ids. With `FeatureRegion`s it may flip binary node features. With `MoleculeEdits`
    the variants are molecules, and the model always gets the canonical one. Those are the default
    for a model of molecules.
    """

    _method_name, _answers_by_regions = Verification.name, False
    _use = support.VERIFICATION
    _to_certify_sooner = f"lower {option('budget')}, or set {option('seconds')}"

    def __init__(
        self, model: ModelLike, regions: Regions = None, *, classes: Iterable[Label] | None = None
    ) -> None:
        named = as_regions(regions, usual_region(model := as_model(model)))
        super().__init__(model, named._without_noise(), classes)
        if model.takes_molecules and not named._threat.of_molecules:
            raise only_edits(model)
        support.require(self._use, None, self._regions._threat)

    def certify(
        self,
        graphs: GraphsLike,
        *,
        budget: Budget,
        limit: int = LIMIT,
        seconds: float | None = None,
        batched: bool | None = None,
        edge_values: ArrayLike | None = None,
        shading: bool = True,
        baselines: GraphsLike | None = None,
        workers: int | None = None,
        executor: ExecutorLike | None = None,
        device: str | None = None,
        out: PathLike | None = None,
        progress: bool | None = None,
    ) -> Run:
        """Prove `budget` on each graph, or break it with a counterexample, or leave it open.

        It goes from few flips to many, and tries `limit` variants at most for a graph or node; a
        branch of a search counts as a few. A budget that needs more is open, unless fewer flips
        break it. `seconds` is the most time for one graph or node, after which it is open too.
        Without it, results repeat on any machine.

        A traced module is decided from its operations where that is possible, with bounds on their
        rounding. Otherwise the model is asked about each variant. Those go in batches only where
        that is seen to be safe: to a module whose operations are all continuous, and to a function
        whose scores are the same to the last bit there. Such certificates say what they assume.
        With `batched=False` none assumes anything. `batched=True` is your word that batches move
        scores only by rounding.

        If the model reads edge features, `edge_values` lists the rows that an attacker can give to
        an added edge; by default those that the graphs' reader knows, such as the types of bonds.
        Without a list, additions are never proven.

        On a large graph, a variant with other features that the model must be asked about for a
        node counts as many.

        Against `MoleculeEdits` every single edit is tried, so that the counterexample is the worst
        and a report can shade the atoms. With `shading=False` the first that breaks ends a search.

        The other options are those of `Smoothed.certify`.
        """
        return self._certify(
            task_of(graphs),
            graphs,
            baselines=baselines,
            out=out,
            budget=budget,
            limit=limit,
            seconds=seconds,
            batched=batched,
            edge_values=edge_values,
            shading=shading,
            workers=workers,
            executor=executor,
            device=device,
            progress=progress,
        )[0]

    def _certifier(
        self,
        graphs: Dataset,
        budget: Budget | None = None,
        limit: int = LIMIT,
        batched: bool | None = None,
        edge_values: ArrayLike | None = None,
        seconds: float | None = None,
        shading: bool = True,
    ) -> Certifier:
        threat, limit = self._regions._threat, whole_number(limit, "limit")
        if budget is None:
            raise GraphCertError(
                f'Verification needs a budget, such as budget={{"{threat.main_key}": 1}}.'
            )
        batched = None if batched is None else bool(batched)
        if threat.of_molecules:
            if edge_values is not None:
                raise GraphCertError("An edit's bonds are computed afresh. Leave edge_values out.")
            asked = self._regions, normalised(budget), limit, batched, None, seconds
            return VerifyingEdits(EditVerification(*asked, shading=bool(shading)))
        needs_values = edge_values is not None or may_read_edge_features(self.model)
        method = Verification(
            self._regions,
            normalised(budget),
            limit,
            batched,
            listed_edge_values(edge_values, graphs._whole) if needs_values else None,
            seconds,
        )
        method.threat.check_shares(method.budget, map(Scale.of, graphs._whole))
        edits = method.threat.edits(method.budget)
        if "delete" in edits:
            self._refuse_unsafe_removals(graphs, method.budget)
        if "label" in edits:
            refuse_repeated_labels(self._regions._nodes, graphs._whole)
        threat.refuse_leaked_features(graphs._whole)
        verifying = Verifying(method)
        is_blind = is_built_in(self.model) and not self.model.reads(FEATURES)
        verifying.ignores_features = is_blind and bool(threat.features)
        verifying.without_edge_features = without_edge_features(graphs)
        return verifying

    def _predictor(self) -> Certifier:
        if self._regions._threat.of_molecules:
            return VerifyingEdits(EditVerification(self._regions, {}, 0))
        return Verifying(Verification(self._regions, {}, 0))

    def _aiming_at(self, budget: Budget, task: Task) -> dict[str, Any]:
        return {"budget": budget}

    def _answering(self, budgets: Sequence[Budget]) -> dict[str, Any]:
        """A run verifies one budget, and so answers those that lie within it."""
        asked = [normalised(each) for each in budgets] or [{self._regions._threat.main_key: 1}]
        for method in [Verification(self._regions, budget, 0) for budget in asked]:
            if all(map(method.covers, asked)):
                return {"budget": dict(method.budget)}
        listed = " and ".join(dict.fromkeys(map(format_budget, asked)))
        raise GraphCertError(
            f"A run verifies one budget, and answers those within it, but none of {listed} holds "
            f"all the others. Make a run for each, or add a {option('budget')} that holds them all."
        )

    def _train(self, model: BuiltIn, graphs: Dataset, how: Training) -> None:
        train(model, as_flippable(self._regions._features, graphs), self._regions, how)
        self._budget = None if how.budget is None else normalised(how.budget)

    def _training(self, graphs: Dataset, budget: Budget | None) -> str:
        against = trains_against(self.model, graphs, self._regions, budget)
        return "on" if against is None else f"for {format_budget(normalised(against))} on"

    def _refuse_unsafe_removals(self, graphs: Dataset, budget: Budget) -> None:
        refuse_anchored_graphs(graphs)
        if self._regions.anchored:
            raise GraphCertError(
                "An anchored region fixes a graph's nodes, so it does not go with removing them. "
                "Use rules on node data."
            )
        refuse_unsteady_data(self._regions, graphs)
        edits = self._regions._threat.edits
        counts = self._regions._threat.counts(budget, Scale(0))  # No share is of nodes.
        removals = sum(count for key, count in counts.items() if "delete" in edits({key: 1}))
        refuse_labels_after_removals(graphs._whole, removals)

    def _setup(self, graphs: Dataset, schema: Schema, task: Task) -> ModelSetup:
        if self._regions._threat.of_molecules:
            setup = ModelSetup(self.model, self.classes, self._regions, schema, task=task)
            return setup._replace(molecules=MoleculeForm.of(schema))
        setup = super()._setup(graphs, schema, task)._replace(hides_ids=self._hides_ids)
        if not (features := self._regions._features):
            return setup
        # The model is checked on other features too.
        name, (pairs,) = unused_name(features), setup.probing._pairs
        regions = [Region(name, add=pairs.add, delete=pairs.delete)]
        types = schema.types.get(FEATURES, ())
        add = 0.5 / (1 + max((each.shape[0] for each in types), default=0))
        flipped = [region._with(add=add, delete=pairs.delete) for region in features]
        return setup._replace(probing=type(setup.probing)([*regions, *flipped]))

    @property
    def _hides_ids(self) -> bool:
        return bool(self._regions._nodes)

    @property
    def _swaps_labels(self) -> bool:
        return any(region.labels for region in self._regions._nodes)

    def _description(self) -> Record:
        return Verification(self._regions, {}, 0).classifier()

    @classmethod
    def _from_description(cls, model: Model, about: Record) -> Self:
        return cls(model, noise_from(about["regions"]))

    def __repr__(self) -> str:
        return f"Verified({self.model!r})"
