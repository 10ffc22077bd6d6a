"""The classifiers that `defend` tries against edits of molecules. Only verification takes those."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from graphcert._defending.candidates import AnyPrior, CandidateClassifier, Candidates
from graphcert._defending.scores import Scores
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._methods.verification.molecules.floor import EditedFloor
from graphcert._types import Label
from graphcert.models._builtin import needs_training
from graphcert.models._floor.edge_blind import EdgeBlind
from graphcert.models._kernels.morgan import Morgan
from graphcert.models._robust.edit_table import EditTables
from graphcert.models._robust.edit_training import ForEdits


@dataclass(frozen=True)
class MoleculeCandidates(Candidates):
    """The built-ins are trained and validated on variants that are made once."""

    def __iter__(self) -> Iterator[CandidateClassifier]:
        of_classes = not self.task.has_intervals
        yield self._floor()._replace(estimate=_constant if of_classes else None)
        for index, model in enumerate(self._linear):
            candidate = self._verified(repr(model), partial(self._fitted, index))
            estimate = partial(self._survives, index) if of_classes else None
            yield candidate._replace(estimate=estimate)
        if self.model is None and of_classes and self._reads_elements_alone and self.are_exact:
            blind = self._verified("EdgeBlind()", lambda prior: prior.floor)
            yield blind._replace(estimate=self._blind_survives)
        if self.model is not None and not self._linear:
            own = self._verified(repr(self.model), partial(self._trained, self.model, noise=None))
            yield own._replace(options={"shading": 0} if of_classes else {})

    @property
    def train_at_once(self) -> bool:
        """The first makes the variants, on all cores, and the others find them made."""
        return False

    @property
    def are_exact(self) -> bool:
        """Whether single edits are all that the budget pays for."""
        return sum(self.budget.values()) == 1

    @property
    def remark(self) -> str:
        if self.are_exact or not self._linear or self.task.has_intervals:
            return ""
        return " The built-ins' figures are estimates, from each molecule's worst single edit."

    @cached_property
    def _linear(self) -> list[ForEdits]:
        if self.model is None:
            return [Morgan(radius, task=self.learns) for radius in (1, 2)]
        return (
            [self.model] if isinstance(self.model, ForEdits) and needs_training(self.model) else []
        )

    @cached_property
    def _tables(self) -> EditTables:
        features = [model._features(self.graphs) for model in self._linear]
        return EditTables(self.regions, self.budget, features, self.workers)

    def _fitted(self, index: int, prior: AnyPrior) -> ForEdits:
        model, table = copy.copy(self._linear[index]), self._tables.of(prior.graphs, index)
        return model.fit_on_table(prior.graphs, table, prior.balanced, self.seed)

    def _survives(self, index: int, model: ForEdits, held: Dataset) -> Scores:
        answers, kept = model.survives(self._tables.of(held, index, model._keys))
        return _scores(held, answers, kept.tolist())

    @property
    def _reads_elements_alone(self) -> bool:
        """Whether the edge-blind model of these graphs does."""
        return not any(any(MoleculeForm.like(g)[:2]) or g.node_attrs for g in self.graphs)

    def _blind_survives(self, model: EdgeBlind, held: Dataset) -> Scores:
        floor, keys = EditedFloor(self._threat), [key for key, n in self.budget.items() if n]
        found = [floor.radii(model, graph, keys) for graph in held]
        return _scores(held, [answer for answer, _ in found], [all(radii) for _, radii in found])


def _constant(model: EdgeBlind, held: Dataset) -> Scores:
    return _scores(held, model.predict(held[:1]) * len(held), [True] * len(held))


def _scores(held: Dataset, answers: Sequence[Label], survive: Sequence[bool]) -> Scores:
    ys = [graph.y for graph in held]
    right = [answer == y for answer, y in zip(answers, ys, strict=True)]
    return Scores(ys, right, [each and kept for each, kept in zip(right, survive, strict=True)])
