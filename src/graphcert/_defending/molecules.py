"""The classifiers that `defend` tries against edits of molecules. Only verification takes those."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from graphcert._defending.candidates import CandidateClassifier, Candidates
from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._methods.verification.molecules.floor import EditedFloor
from graphcert._methods.verification.verified import Verified
from graphcert._types import Label
from graphcert.models._builtin import needs_training
from graphcert.models._floor.edge_blind import EdgeBlind, majority_class
from graphcert.models._kernels.morgan import Morgan
from graphcert.models._robust.edit_table import EditTables
from graphcert.models._robust.edit_training import ForEdits
from graphcert.models._robust.for_budget import Prior


@dataclass(frozen=True)
class MoleculeCandidates(Candidates):
    """The built-ins are trained and validated on variants that are made once."""

    workers: int | None = None

    def __iter__(self) -> Iterator[CandidateClassifier]:
        floor = self._verified("the majority class, the floor", lambda p: majority_class(p.graphs))
        yield floor._replace(survives=_constant)
        for index, model in enumerate(self._linear):
            build, survives = partial(self._built, index), partial(self._survives, index)
            yield CandidateClassifier(repr(model), "verification", build, survives=survives)
        if self.model is None and self._reads_elements_alone and self.are_exact:
            blind = self._verified("EdgeBlind()", lambda prior: prior.floor)
            yield blind._replace(survives=self._blind_survives)
        if self.model is not None and not self._linear:
            yield CandidateClassifier(
                repr(self.model), "verification", self._own, "", {"shading": 0}
            )

    @property
    def are_exact(self) -> bool:
        """Whether single edits are all that the budget pays for."""
        return sum(self.budget.values()) == 1

    @property
    def remark(self) -> str:
        if self.are_exact or not self._linear:
            return ""
        return " The built-ins' figures are estimates, from each molecule's worst single edit."

    @cached_property
    def _linear(self) -> list[ForEdits]:
        if self.model is None:
            return [Morgan(radius=1), Morgan(radius=2)]
        return (
            [self.model] if isinstance(self.model, ForEdits) and needs_training(self.model) else []
        )

    @cached_property
    def _tables(self) -> EditTables:
        features = [model._features(self.graphs) for model in self._linear]
        return EditTables(self.regions, self.budget, features, self.workers)

    def _built(self, index: int, prior: Prior) -> Verified:
        model, table = copy.copy(self._linear[index]), self._tables.of(prior.graphs, index)
        return Verified(
            model.fit_on_table(prior.graphs, table, prior.balanced, self.seed), self.regions
        )

    def _survives(
        self, index: int, model: ForEdits, held: Dataset
    ) -> tuple[Sequence[Label], Sequence[bool]]:
        answers, kept = model.survives(self._tables.of(held, index, model._keys))
        return answers, kept.tolist()

    def _own(self, prior: Prior) -> Verified:
        assert self.model is not None
        return Verified(self._trained(self.model, prior, None), self.regions, classes=self.classes)

    @property
    def _reads_elements_alone(self) -> bool:
        """Whether the edge-blind model of these graphs does."""
        return not any(any(MoleculeForm.like(g)[:2]) or g.node_attrs for g in self.graphs)

    def _blind_survives(
        self, model: EdgeBlind, held: Dataset
    ) -> tuple[Sequence[Label], Sequence[bool]]:
        floor, keys = EditedFloor(self._threat), [key for key, n in self.budget.items() if n]
        found = [floor.radii(model, graph, keys) for graph in held]
        return [answer for answer, _ in found], [all(radii) for _, radii in found]


def _constant(model: EdgeBlind, held: Dataset) -> tuple[Sequence[Label], Sequence[bool]]:
    return model.predict(held[:1]) * len(held), [True] * len(held)
