"""A model of graphs, as it answers for molecules."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._noise.molecules import as_molecules
from graphcert._noise.samples import Samples, unperturbed
from graphcert._types import Array
from graphcert.models._classifier import as_rows
from graphcert.models._model import Batching, Model


class OnMolecules(Model):
    """It gets each molecule by itself, as the graph that `load` makes of its canonical SMILES."""

    takes_molecules = holds_the_gil = True

    def __init__(self, model: Model, form: MoleculeForm) -> None:
        self._model, self._form, self.classes = model, form, model.classes

    def __call__(self, samples: Samples) -> Array:
        # Copies, since the model may reuse its array.
        return np.concatenate([np.array(as_rows(self._model(s), 1)) for s in self._each(samples)])

    def _each(self, samples: Samples) -> list[Samples]:
        molecules = as_molecules(samples, self).molecules()
        return [unperturbed(self._form.graph_of(molecule)) for molecule in molecules]

    @contextmanager
    def prepared_to_vote(self, probes: Sequence[Samples], device: str | None) -> Iterator[Model]:
        firsts = [self._each(probe._cut(0, 1))[0] for probe in probes]
        with self._model.prepared_to_vote(firsts, device) as running:
            yield OnMolecules(running.by_itself(), self._form)

    def batching(self) -> Batching:
        return "exact"

    def most_samples_per_call(self, samples: Samples) -> int:
        return len(samples)

    def unwrapped(self) -> Model:
        return self._model

    def unsound_parts(self) -> list[str]:
        return self._model.unsound_parts()

    def own_scores(self, row: Array) -> Array:
        return self._model.own_scores(row)

    def findings(self) -> dict[str, Any]:
        return self._model.findings()

    def cutoff(self) -> float | None:
        return self._model.cutoff()

    def gives_probabilities(self) -> bool:
        return self._model.gives_probabilities()

    def __repr__(self) -> str:
        return repr(self._model)
