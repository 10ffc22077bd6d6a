"""`defend`."""

import time
from collections.abc import Iterable, Sequence

from graphcert._defending.candidates import Candidates
from graphcert._defending.molecules import MoleculeCandidates
from graphcert._defending.selection import (
    NOISE,
    ModelSelection,
    ValidationScores,
    tied_with_best,
    winner,
)
from graphcert._engine.engine import Engine
from graphcert._errors import GraphCertError, optional_seconds, warn
from graphcert._graphs.dataset import Dataset, examined_dataset
from graphcert._graphs.molecules.canonical import smiles_of
from graphcert._methods.defence import AnyClassifier, Defence
from graphcert._methods.noiseless import Regions, as_regions, usual_region
from graphcert._noise.molecules import only_edits
from graphcert._noise.noise import checked_seed
from graphcert._progress import progress_bar
from graphcert._tasks.resolving import task_meant
from graphcert._threats import support
from graphcert._threats.budget import Budget, format_budget, plain_counts
from graphcert._types import GraphsLike, Label, ModelLike
from graphcert.models._adapters.users_model import as_model, fine_tuner
from graphcert.models._builtin import BuiltIn, needs_training
from graphcert.models._classifier import checked_classes
from graphcert.models._kernels.wl import WL
from graphcert.models._model import Model
from graphcert.models._robust.for_budget import Prior


def defend(
    graphs: GraphsLike,
    *,
    budget: Budget = 1,
    regions: Regions = None,
    model: ModelLike | None = None,
    classes: Iterable[Label] | None = None,
    balanced: bool = False,
    seconds: float | None = None,
    seed: int | None = 0,
    workers: int | None = None,
    progress: bool | None = None,
    fine_tune: int | bool = False,
) -> Defence:
    """Find the classifier with the best certified accuracy at `budget`. Keep the test graphs out of
    `graphs`.

    It tries the floor, built-in models that are trained to be verified, a partition and smoothing,
    each on folds of `graphs` that it was not trained on. Among those that tie within the noise of
    that validation it takes the more accurate, and the floor if none gains over it. The winner is
    then trained on all the graphs. Against attacks on nodes the floor is the majority class, and
    the edge-blind model is one more candidate for each proof. So it is against edits of molecules,
    as with `budget={"edits": 1}`, where it tries `Morgan`, trained against the worst edit.

    `regions` name the parts of the budget, as for `Verified`. `model` takes the place of the
    built-ins: a copy of an untrained one is trained for each proof, and any other model is used as
    it is, with `classes` as for `Smoothed`. With `fine_tune`, which is `True` or a number of
    epochs, `models.fine_tune` trains a copy of a PyTorch module for each noise and partition.

    With `balanced` each class counts alike, both in training and in the figures that choose.

    With `seconds`, candidates that would overrun are left out, though the floor is always trained.
    Without it, the result depends on the seed alone.
    """
    deadline = time.monotonic() + optional_seconds(seconds)
    own, budget = _own_model(model, classes), plain_counts(budget, "defend")
    named = as_regions(regions, usual_region(own, [budget]))
    if own is not None and own.takes_molecules and not named._threat.of_molecules:
        raise only_edits(own)
    named._threat.check_budget(budget)
    if not any(budget.values()):
        raise GraphCertError("A budget of no flips needs no defence. Allow one flip or more.")
    seed, workers = checked_seed(seed), Engine(workers).workers
    columns = None if own is None or classes is None else checked_classes(classes, own)
    tuner = fine_tuner(fine_tune, own, columns, seed, balanced)
    graphs = examined_dataset(graphs)
    task = task_meant(WL() if own is None else own, graphs, columns is not None)
    support.require(support.DEFEND, task, named._threat, budget)
    _check_unseen(own, graphs)

    if not named._threat.of_molecules:
        candidates = Candidates(graphs, named, budget, own, columns, seed, tuner)
    elif tuner is None:
        smiles_of(graphs)
        candidates = MoleculeCandidates(graphs, named, budget, own, columns, seed, None, workers)
    else:
        raise GraphCertError(
            "fine_tune trains under noise, which edits have none of. Leave it out."
        )
    scores = [ValidationScores(candidate, balanced=balanced) for candidate in candidates]
    selection = ModelSelection(scores, budget, workers, deadline)
    floor = selection.floor
    with progress_bar("Defending", len(selection.running) + 2, progress) as advance:
        prior = Prior.of(graphs, seed, balanced)
        advance(1)
        selection.run(prior, advance)
        validated = [each for each in scores if each.right]
        if own is not None and selection.refusals and validated == [floor]:
            raise selection.refusals[0]
        best = winner(selection.running, floor) if validated else floor
        classifier = best.candidate.build(prior)
        classifier._adopt(classifier._schema_for(graphs))
        advance(1)
    conclusion = _conclusion(best, floor, validated, classifier, candidates) + candidates.remark
    if balanced:
        conclusion += " The figures are balanced: each class counts alike."
    if best is floor or candidates.is_floor(classifier):
        warn(conclusion)
    rows = [each.as_row(each is best) for each in scores]
    return Defence(classifier, budget, rows, conclusion, graphs)


def _own_model(model: ModelLike | None, classes: Iterable[Label] | None) -> Model | None:
    own = None if model is None else as_model(model)
    if classes is not None and (own is None or needs_training(own)):
        raise GraphCertError(
            "A built-in model learns its classes from the data. Leave classes out."
        )
    return own


def _check_unseen(model: Model | None, graphs: Dataset) -> None:
    """Some graphs may be twins of training graphs, as they would be for any candidate."""
    if isinstance(model, BuiltIn) and (seen := model.count_training_graphs(graphs)):
        message = (
            f"The model was trained on {seen:,} of these {len(graphs):,} graphs, which flatters it "
            "beside the floor. Give it untrained, or give graphs that it has not seen."
        )
        if seen == len(graphs) or model._was_trained_within(graphs):
            raise GraphCertError(message)
        warn(message)


def _conclusion(
    best: ValidationScores,
    floor: ValidationScores,
    validated: Sequence[ValidationScores],
    classifier: AnyClassifier,
    candidates: Candidates,
) -> str:
    budget, words = format_budget(candidates.budget), candidates.floor_in_words
    if len(validated) < 2:
        return f"No other candidate could be validated at {budget}, so the defence is {words}."
    if best is floor:
        return f"No candidate gained over the floor at {budget}, so the defence is {words}."
    if candidates.is_floor(classifier):
        return f"Trained on all the graphs, {best.candidate.name} fell back to {words}."
    tied = floor in tied_with_best([floor, best], lambda each: each.certified, NOISE)
    gain = (
        "Its certified accuracy ties with the floor's, within the noise, and it is more accurate."
        if tied
        else "Its certified accuracy is above the floor's, beyond the noise."
    )
    return f"The defence is {best.candidate.name}, by {best.candidate.method}. {gain}"
