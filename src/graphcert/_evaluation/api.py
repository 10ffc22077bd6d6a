"""`evaluate`, and its steps that the other commands share."""

import copy
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from graphcert._engine.engine import Engine
from graphcert._errors import FewSamplesWarning, FutileSharingWarning, GraphCertError, whole_number
from graphcert._evaluation import log
from graphcert._evaluation.splitting import (
    LISTED_GROUPS,
    Pair,
    check_split,
    check_trained,
    data_for,
    pairs_for,
)
from graphcert._files import locked
from graphcert._graphs.dataset import Dataset
from graphcert._methods.base import CertifiedClassifier, Training
from graphcert._methods.defence import Defence
from graphcert._noise.noise import checked_seed
from graphcert._progress import hidden_if, repeated
from graphcert._results.evaluation import Evaluation
from graphcert._results.fingerprints import data_fingerprint
from graphcert._results.journal import read_journal
from graphcert._results.run import Run
from graphcert._results.settings import DataSplit
from graphcert._results.shared import shared_attack, worth_verifying
from graphcert._results.storage.manifests import (
    CERTIFICATES,
    MODEL,
    FoldsManifest,
    Header,
    Manifest,
    TasksManifest,
    holds_work,
    kind_in,
    seed_in,
)
from graphcert._tasks.node_class import task_of
from graphcert._tasks.resolving import resolve
from graphcert._tasks.task import Task
from graphcert._threads import on_cores
from graphcert._threats.budget import Budget, Quotas, normalised
from graphcert._threats.threat import Scale
from graphcert._types import GraphsLike, Label, PathLike
from graphcert._wording import counted, option
from graphcert.models import _saving
from graphcert.models._adapters.users_model import as_model
from graphcert.models._builtin import BuiltIn, needs_training, training_targets
from graphcert.models._digest import combined
from graphcert.models._kernels.kernel_model import KernelModel
from graphcert.models._learning.targets import has_several
from graphcert.models._model import Model
from graphcert.models._nodes.neighbours import Neighbours
from graphcert.models._nodes.sgc import SGC

AnyKind = TypeVar("AnyKind", bound=CertifiedClassifier)
# Certifies one pair, and takes up whatever its folder holds. The split says which fold it is.
Work = Callable[[Pair, DataSplit, Path | None], list[Run]]


def evaluate(
    classifier: CertifiedClassifier | Defence,
    data: GraphsLike,
    *,
    budget: Budget | Sequence[Budget] | None = None,
    shared: Budget | None = None,
    folds: int | None = None,
    split: str | None = None,
    groups: str | Iterable[Label] | None = None,
    per_class: int | None = None,
    balanced: bool = False,
    task: str | Task | None = None,
    first: int | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    command: str | None = None,
    on_split: Callable[[Sequence[Pair]], object] | None = None,
    **options: Any,
) -> Evaluation:
    """Split the data, train a model, certify the held-out part, and set it beside the floor.

    It takes any classifier and any task, and `graphcert certify` calls it. An untrained built-in is
    copied and trained, and tested on the `test` split that came with the data, or else on a random
    20%. Graphs without a label are left out of training, of a random split and of folds. For nodes,
    the test nodes are hidden in training.

    A model that comes trained is certified on all the graphs, unless you give `split` or `groups`.
    For nodes, it is certified on the graph's test split if there is one.

    To compare two proofs, give them the same seed, and so the same split or folds. The steps are
    logged to the logger `graphcert`, at the level `INFO`.

    Args:
        classifier: A `Verified`, a `Partitioned`, a `Smoothed` or a `Defence`.
        data: Graphs; or, for nodes, one graph.
        budget: One budget, or a list. `Verified` trains for and verifies the one that holds the
            others, by default one flip. The other proofs answer every budget. A `Defence` brings
            its own.
        shared: For nodes, a budget for one attack on all of them, which training also expects. The
            result then has a `shared_accuracy`. Without a `budget`, verification tries up to 10
            flips of each key if `shared` only deletes, and otherwise up to 2; for `Neighbours` it
            verifies all of `shared`. A `Defence` brings its own.
        folds: Test every labelled graph or node once, in so many folds. Each fold trains a new
            model on the others, so the model must be an untrained built-in. Train your own in a
            loop over `data.folds(k)`, and give the runs to `Evaluation`. By default there is one
            split.
        split: Test on the data's split of this name, after training on its `train`. `"valid"`
            leaves the test graphs unseen. It does not go with `folds` or `groups`.
        groups: `"scaffold"`, a column's name, or a value for each graph; for nodes, an attribute's
            name or a value for each node. Those that share a value stay on one side of a random
            split, or in one fold. For a model that comes trained, also give the `seed` of the split
            that it was trained with.
        per_class: Train on so many nodes of each class. It does not go with `folds` or `groups`.
        balanced: Train so that each class counts alike. The result has the balanced figures either
            way.
        task: `"class"`, `"value"` or `"node"`. By default the model's own. Graphs with several
            targets and no `y` get a run for each target.
        first: Certify only so many graphs or nodes of each test set. By default all.
        seed: Decides the split, the training and the votes. By default that of `out`, or else a new
            one. Each run keeps it in its `settings`, with `split` and `balanced`.
        out: A folder for the runs, their models and the report. Each fold is an ordinary run in it,
            such as `fold-1`. The same call again resumes, and trains no model twice once it has
            certified something.
        command: A command line that repeats the evaluation, for its runs and report to show.
        on_split: Called with a list of each fold's `(train, test)`, before anything is trained or
            stored.
        **options: Those of the classifier's `certify`, such as `samples` or `workers`, and
            `threshold` for several targets. `baselines` is only for a model that comes trained,
            where no training split gives the floor.

    Returns:
        An `Evaluation`, with a `Run` for each fold and target. The only thing that is chosen on
        test data is the reported floor, which errs against the certificates.

    Raises:
        GraphCertError: If the options for splitting do not go together, or the data lacks the named
            split; if a trained model gets `folds` or `balanced`; if a built-in was trained on
            graphs that the split holds out; if no budget of a verification holds all the others; if
            `out` holds other data or settings; and as for the classifier's `fit` and `certify`.

    Warns:
        GraphCertWarning: If a trained built-in is certified on some of its own training graphs.
    """
    defence = classifier if isinstance(classifier, Defence) else None
    if defence is not None:
        budget = defence.budget if budget is None else budget
        shared = defence.shared if shared is None else shared
        classifier, options = defence.classifier, defence._options | options
    if not isinstance(classifier, CertifiedClassifier):
        raise GraphCertError(
            f"evaluate takes a classifier, such as Verified(model) or Smoothed(model, noise); got "
            f"{classifier!r}."
        )
    budgets = _listed(budget)
    for each in budgets:
        classifier._regions._threat.check_budget(each)
    first = None if first is None else whole_number(first, "first", 1)
    seed = None if seed is None else checked_seed(seed)
    listed = None if groups is None or isinstance(groups, str) else groups
    how = DataSplit(
        folds=None if folds is None else whole_number(folds, "folds", 2),
        name=split,
        groups=groups if groups is None or isinstance(groups, str) else LISTED_GROUPS,
        per_class=None if per_class is None else whole_number(per_class, "per_class", 1),
    )
    asked, model, graphs = resolve(
        task,
        classifier.model,
        classifier._given(data),
        has_classes=bool(classifier.classes),
        threshold=options.get("threshold"),
    )
    if asked.threshold is not None:
        options.pop("threshold", None)
    if shared is not None:  # Refused before any training.
        shared_attack(shared, asked, classifier._regions, graphs._whole)
    if shared is None or budgets:
        options |= classifier._answering(budgets)
    else:
        few = worth_verifying(classifier._regions._threat, shared, model=classifier.model)
        options |= classifier._answering([few])
    classifier._check_options(classifier.certify, options)
    check_split(how, asked, model)
    check_trained(model, how, balanced, seed)
    base = classifier if model is classifier.model else classifier._with_model(as_model(model))

    folder = None if out is None else Path(out)
    with (
        nullcontext() if folder is None else locked(folder),
        warnings.catch_warnings(),
        hidden_if(options.get("progress") is False),
    ):
        seed = chosen_seed(seed, folder)
        everything = data_for(asked, model, graphs, how.per_class, seed)
        pairs = pairs_for(model, asked, everything, how, seed, listed)
        if options.get("baselines") is not None and pairs[0].train is not None:
            raise GraphCertError("The floor learns from the training split. Leave baselines out.")
        floor = options.pop("baselines", defence and defence._training_for(pairs[0].test))
        for each, pair in product(budgets, pairs):
            base._regions._threat.check_shares(each, map(Scale.of, pair.test[:first]._whole))
        base._preview(asked, pairs[0].test[:first], budgets, **options)
        for kind in (FewSamplesWarning, FutileSharingWarning):
            warnings.simplefilter("ignore", kind)  # Once, before any training, will do.
        if on_split is not None:
            on_split(pairs)
        if folder is not None:
            manifest_for(asked, how).earlier(folder)  # Refuses a folder of another kind.
        record = {
            "command": command,
            "seed": seed,
            "balanced": bool(balanced),
            "_budgets": tuple(budgets),
        }

        def certified(pair: Pair, place: DataSplit, own: Path | None) -> list[Run]:
            ready = base
            if own is not None and (kept := _kept_model(own, base.model, balanced)) is not None:
                ready = base._with_model(kept)
            elif needs_training(base.model):
                # What is verified for the sake of a shared attack is no budget to train for.
                aim = options.get("budget") if budgets or shared is None else None
                ready = trained(
                    base,
                    pair,
                    seed,
                    budget=aim,
                    shared=shared,
                    balanced=balanced,
                    device=options.get("device"),
                    workers=Engine(options.get("workers")).workers,
                )
            return ready._certify(
                asked,
                pair.test[:first],
                {**record, "split": place},
                baselines=pair.train or floor,
                shared=shared,
                out=own,
                **options,
            )

        return in_folds(certified, pairs, how, seed, folder, budgets)


def _listed(budget: Budget | Sequence[Budget] | None) -> list[Quotas]:
    if budget is None:
        return []
    if isinstance(budget, Sequence) and not isinstance(budget, str):
        return list(map(normalised, budget))
    return [normalised(budget)]


def chosen_seed(seed: int | None, folder: Path | None) -> int:
    """The one given, or that of what the folder holds, or else a new one."""
    return checked_seed(seed_in(folder) if seed is None and folder is not None else seed)


def manifest_for(task: Task, split: DataSplit) -> type[Manifest]:
    if split.folds:
        return FoldsManifest
    return Header if task.names is None else TasksManifest


def in_folds(
    work: Work,
    pairs: Sequence[Pair],
    split: DataSplit,
    seed: int,
    folder: Path | None,
    budgets: Sequence[Budget],
    settings: Mapping[str, str] | None = None,
) -> Evaluation:
    """The caller holds the folder's lock. Stored folds resume only with the same `settings`."""
    if not split.folds:
        return Evaluation([work(pairs[0], split, folder)], folder)
    parts: Sequence[Path | None] = [None] * len(pairs)
    if folder is not None:
        tests = combined(bytes.fromhex(data_fingerprint(pair.test)) for pair in pairs)
        manifest = FoldsManifest(len(pairs), seed, tests.hex(), settings or {})
        manifest.begin(folder)
        parts = manifest.parts(folder)
    # Those that were begun come first: they refuse other settings before a new fold is made.
    is_new = [part is None or not holds_work(part) for part in parts]
    done: dict[int, list[Run]] = {}
    title, remedy = f"Evaluating {len(pairs)} folds", f"lower {option('folds')}"
    with repeated(title, len(pairs), None, remedy) as advance:
        for index in sorted(range(len(pairs)), key=is_new.__getitem__):
            number, part = index + 1, parts[index]
            log.info(f"Fold {number} of {len(pairs)}." + ("" if done else f" Seed {seed}."))
            try:
                with nullcontext() if part is None else locked(part):
                    done[index] = work(pairs[index], replace(split, fold=number), part)
            except GraphCertError as error:
                error.args = (f"In fold {number}: {error}",)
                raise
            advance(1)
    evaluation = Evaluation([done[index] for index in sorted(done)], folder)
    if folder is not None:
        from graphcert._report.derived import write_report_of_folds  # Matplotlib takes a while.

        write_report_of_folds(evaluation, budgets, balanced=evaluation.runs[0].settings.balanced)
    return evaluation


def trained(
    classifier: AnyKind,
    pair: Pair,
    seed: int,
    *,
    budget: Budget | None = None,
    shared: Budget | None = None,
    balanced: bool = False,
    device: str | None = None,
    workers: int | None = None,
) -> AnyKind:
    """The same classifier, around a trained copy of its model."""
    train, model = pair.train, copy.copy(classifier.model)
    assert train is not None
    check_training(model, train, device)
    fresh = classifier._with_model(model)
    held = f"{len(pair.test):,} {'is' if len(pair.test) == 1 else 'are'} held out"
    sizes = f"{counted(len(train), train._noun)}; {held}"
    log.info(
        f"Training {type(model).__name__} {fresh._training(train, budget)} {sizes}. Seed {seed}."
    )
    with on_cores(workers):
        return fresh._fit(train, Training(budget, shared, balanced, seed))


def check_training(model: Model, train: Dataset, device: str | None) -> None:
    """What training, or the votes after it, would refuse: before it is announced."""
    if isinstance(model, KernelModel | SGC | Neighbours) and device not in (None, "cpu"):
        raise GraphCertError(f"{model!r} runs on the CPU alone. Leave {option('device')} out.")
    learns_classes = isinstance(model, BuiltIn) and model.task == "class"
    if learns_classes and not task_of(train).shares_graph and not has_several(train):
        training_targets(train)


def _kept_model(folder: Path, model: Model, balanced: bool) -> Model | None:
    """The one that was trained for what the folder holds, if `model` needs training."""
    # The last target is the last to get each graph.
    is_of_tasks = kind_in(folder) is TasksManifest
    run = TasksManifest.read(folder).parts(folder)[-1] if is_of_tasks else folder
    if not Header.is_in(run) or not (header := Header.read(run)).has_work(run):
        return None
    total = counted(header.graphs, header.method.task.noun)
    log.info(f"{folder} holds {len(read_journal(run / CERTIFICATES)):,} of {total} already.")
    if not needs_training(model) or not (folder / MODEL).exists():
        return None
    kept, different = _saving.load(folder / MODEL), []
    if repr(kept) != repr(model):
        different.append(f"the model (stored: {kept!r}; now: {model!r})")
    if header.settings.balanced != bool(balanced):
        different.append(f"whether the model was trained with {option('balanced')}")
    Header.refuse(folder, different)
    return kept
