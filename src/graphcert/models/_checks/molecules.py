"""Gets a model ready to answer for molecules, or refuses it."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice

import numpy as np

from graphcert._graphs.dataset import Dataset
from graphcert._graphs.molecules.canonical import required_molecule
from graphcert._graphs.molecules.graphs import MoleculeForm
from graphcert._noise.molecules import Molecules
from graphcert._noise.samples import chunks
from graphcert._threats.molecules.threat import MoleculeEdits
from graphcert._threats.molecules.variants import Editor
from graphcert.models._adapters.on_molecules import OnMolecules
from graphcert.models._checks.preflight import refusal
from graphcert.models._checks.probes import graphs_to_try
from graphcert.models._checks.references import (
    Answers,
    GetReferences,
    ReferenceOutputs,
    answers_of,
    same_answers,
)
from graphcert.models._classifier import Classifier, ValueReader
from graphcert.models._failures import naming_graph
from graphcert.models._model import Model

# So many molecules are tried, each with some of its variants.
_MOLECULES, _VARIANTS, _STRIDE = 3, 7, 5
_RANDOM = (
    "It gave two answers for one molecule. Switch off whatever is random, such as dropout or the "
    "seed of a conformer, and keep no state between calls."
)
_MIXES = (
    "A molecule's answer depends on the others in its call. Use no statistics of the batch: fit "
    "any scaler or vocabulary on the training molecules, and only apply it here."
)


@contextmanager
def ready_for_molecules(
    model: Model,
    classify: Callable[[Model], Classifier],
    graphs: Dataset,
    regions: Sequence[MoleculeEdits],
    form: MoleculeForm,
    device: str | None,
) -> Iterator[tuple[Classifier, GetReferences]]:
    own = model if model.takes_molecules else OnMolecules(model, form)
    if problems := own.unsound_parts():
        raise refusal(model, problems)
    probes = {i: _probe(graphs, i, regions) for i in graphs_to_try(graphs)[:_MOLECULES]}
    with ExitStack() as stack:
        with naming_graph(graphs, next(iter(probes), 0)):
            running = stack.enter_context(own.prepared_to_vote(list(probes.values()), device))
            running = _knowing_its_precision(running, list(probes.values()))
        classifier, references = classify(running), []
        for index, probe in probes.items():
            with naming_graph(graphs, index), np.errstate(all="ignore"):
                references.append(ReferenceOutputs(index, probe, answers_of(classifier, probe)))
                problems += _problems(classifier, probe, references[-1].answers)
        if problems:
            raise refusal(model, problems)
        yield classifier, lambda: references


def _knowing_its_precision(model: Model, probes: Sequence[Molecules]) -> Model:
    """Scores such as a forest's can tie with a threshold, and its rounding then decides."""
    own = copy.copy(model)
    for probe in probes[:1]:
        kind = next(Classifier(model).outputs(probe._cut(0, 1))).dtype
        own.precision = kind.type if kind in (np.float16, np.float32) else float
    return own


def _probe(graphs: Dataset, index: int, regions: Sequence[MoleculeEdits]) -> Molecules:
    editor = Editor(regions, required_molecule(graphs[index]), graphs[index].num_nodes)
    some = islice(editor.single_edits(), 0, _VARIANTS * _STRIDE, _STRIDE)
    return Molecules([editor.start.smiles, *(variant.smiles for variant in some)])


def _problems(classifier: Classifier, probe: Molecules, together: Answers) -> list[str]:
    if not _agree(classifier, together, answers_of(classifier, probe), exactly=True):
        return [_RANDOM]
    alone = [answer for one in chunks(probe, 1) for answer in answers_of(classifier, one)]
    return [] if _agree(classifier, together, alone) else [_MIXES]


def _agree(classifier: Classifier, first: Answers, second: Answers, exactly: bool = False) -> bool:
    """An interval has no room for rounding, and a class has."""
    if exactly and isinstance(classifier, ValueReader):
        return np.array_equal(first, second, equal_nan=True)
    return same_answers(first, second)
