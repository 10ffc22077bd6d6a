"""graphcert defend"""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.certify import EdgeValues
from graphcert._cli.data import Data, reads_data
from graphcert._cli.exits import ending_if_interrupted
from graphcert._cli.folder import claimed, files_in_the_way, remove, resumable
from graphcert._cli.method import read_edge_values, read_regions
from graphcert._cli.model import find_model, is_reference
from graphcert._cli.output import note
from graphcert._errors import GraphCertError, optional_seconds
from graphcert._estimates import Pace
from graphcert._files import write_atomically
from graphcert._progress import progress_bar
from graphcert._wording import counted

if TYPE_CHECKING:
    from graphcert import Defence, Run
    from graphcert._defending.problem import Problem
    from graphcert._evaluation.splitting import Pair
    from graphcert._graphs.dataset import Dataset
    from graphcert._results.evaluation import Evaluation
    from graphcert._types import ModelLike

_BUDGET_HELP = (
    "The attack to survive, such as 1, delete=2, skeleton=3 or edits=1. With --shared, the "
    "default is a few of its flips."
)
Budget = Annotated[str, Option("--budget", metavar="BUDGET", help=_BUDGET_HELP)]
_SHARED_HELP = (
    "For nodes, choose the classifier for one attack on all of them together, such as add=1%."
)
Shared = Annotated[str | None, Option("--shared", metavar="BUDGET", help=_SHARED_HELP)]
_BALANCED_HELP = (
    "Whether each class counts alike in training and in the choice. By default it does if "
    "one class has over 80% of the graphs."
)
Balanced = Annotated[bool | None, Option("--balanced/--no-balanced", help=_BALANCED_HELP)]
_TASK_HELP = (
    "What to predict: a class for each graph (class), a real value or the score of two "
    "classes (value), or a class for each node (node). By default it follows from the "
    "data."
)
TaskOption = Annotated[str | None, Option("--task", metavar="TASK", help=_TASK_HELP)]
Regions = Annotated[
    str | None,
    Option("--regions", metavar="FILE", help="A noise file whose regions the budget can name."),
]
_MODEL_HELP = (
    f"Try only this model beside the floor: {options.BUILT_IN_NAMES}; a saved model; or "
    "Python code to run, as file.py:name or package.module:name."
)
Model = Annotated[str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP)]
Seconds = Annotated[
    float | None,
    Option(
        "--seconds",
        help="Leave out the candidates that would overrun so many seconds, in each fold. The floor "
        "is always trained.",
    ),
]
Out = Annotated[
    Path,
    Option("--out", metavar="DIR", help="The folder for the classifier, its run and its report."),
]


@reads_data
def defend(
    data: Data,
    context: Context,
    budget: Budget = "1",
    regions: Regions = None,
    model: Model = None,
    classes: options.Classes = None,
    score_threshold: options.Threshold = None,
    takes: options.Takes = None,
    featurize: options.Featurize = None,
    fine_tune: options.FineTune = 0,
    seconds: Seconds = None,
    out: Out = Path("out/defence"),
    seed: options.Seed = None,
    workers: options.Workers = None,
    json: options.Json = False,
    folds: options.FoldsOption = None,
    split: options.SplitOption = None,
    groups: options.Groups = None,
    balanced: Balanced = None,
    force: options.Force = False,
    task: TaskOption = None,
    per_class: options.PerClass = None,
    shared: Shared = None,
    edge_value: EdgeValues = None,
    code: options.Code = None,
) -> None:
    """Find the classifier that certifies most, save it, and check it once on held-out graphs.

    It holds out the test split that came with DATA, or else a random fifth. On the rest it trains
    and validates models for each proof, as `graphcert.defend` does, and keeps the floor unless one
    gains over it. For nodes it learns from the training and validation nodes, and hides the test
    nodes. With --groups, validation keeps the groups apart too. With --folds, each fold makes its
    own choice.

    The output opens with the result on the held-out graphs. Quote those figures: the validation
    figures that follow made the choice, and so flatter it.

    The command then says whether the held-out graphs bear the gain out. It compares the defence
    with the floor that was chosen in training, graph by graph or group by group, and gives a 95%
    interval. That is a normal interval with the standard error of McNemar's test, or with --folds
    the corrected t interval over the folds.

    The classifier is saved as model.safetensors in --out, for `predict`, `certify` and `attack`.
    Once it has been chosen, the same command resumes, or prints again if it had finished.
    """
    from graphcert._cli.showing import print_evaluation
    from graphcert._defending.gain import gain_on_test
    from graphcert._defending.inputs import task_to_defend
    from graphcert._defending.problem import Problem
    from graphcert._evaluation.api import chosen_seed, in_folds
    from graphcert._evaluation.splitting import check_held_out, check_split, data_for, pairs_of
    from graphcert._results.fingerprints import data_fingerprint, model_fingerprint
    from graphcert._results.settings import DataSplit
    from graphcert._results.storage.manifests import MODEL, REPORT, DefenceManifest, FoldsManifest
    from graphcert._results.storage.values import encoded_noise
    from graphcert._threats.budget import format_budget, parse_budget
    from graphcert._threats.threat import Scale
    from graphcert.models._adapters.users_model import WEIGHTS, as_model
    from graphcert.models._saving import is_built_in

    # Fail before the long work, not after it.
    flips, named = parse_budget(budget), read_regions(regions)
    on_all, rows = shared and parse_budget(shared), read_edge_values(edge_value)
    limit = optional_seconds(seconds)
    found = find_model(
        model or "EdgeBlind", to_train=bool(fine_tune), code=code, takes=takes, featurize=featurize
    )
    found.check_classes(classes)

    loaded = data.load()
    meant = task_to_defend(task, loaded, has_classes=bool(classes or found.classes(loaded, None)))
    found, asked, dataset = found.resolved(meant, loaded, bool(data.targets), score_threshold)
    check_split(how := DataSplit(folds, None, split, groups, per_class), asked, found.model)
    context.with_resource(claimed(out))
    names = FoldsManifest.outputs(out) if folds else _outputs(out, code or model, bool(fine_tune))
    in_the_way, seed = files_in_the_way(context, out, names), chosen_seed(seed, out)
    dataset = data_for(asked, found.model, dataset, per_class, seed)
    pairs = [_with_validation(pair, dataset) for pair in pairs_of(asked, dataset, how, seed)]
    check_held_out(found.model, pairs[0])
    own = None if model is None else found.model

    def problem_of(pair: "Pair") -> "Problem":
        return Problem(
            pair.train or (),
            budget=flips if options.was_given(context, "budget") or not on_all else None,
            regions=named,
            model=own,
            classes=None if found.untrained else found.classes(dataset, classes),
            balanced=balanced,
            seed=seed,
            workers=workers,
            fine_tune=fine_tune,
            task=asked,
            shared=on_all or None,
            groups=groups,
            edge_values=rows,
        )

    problems = [problem_of(pair) for pair in pairs]
    for problem, pair in zip(problems, pairs, strict=True):
        problem.threat.check_shares(problem.budget, map(Scale.of, pair.test._whole))
    is_balanced = problems[0].balanced
    fixed = options.changed_options(context, ("source", "folds"))
    fixed["--budget"] = format_budget(flips)
    if model:  # A function's address differs from process to process.
        fixed["--model"] = re.sub(r" at 0x\w+", "", repr(found.model))
    if named:
        fixed["--regions"] = str(encoded_noise(named))
    command = options.command_line(context, seed)
    defences: dict[int, Defence] = {}

    def certified(pair: "Pair", place: DataSplit, folder: Path | None) -> "list[Run]":
        assert folder is not None
        if (number := (place.fold or 1) - 1) not in defences:
            defences[number] = _kept(folder, own) or _stored(
                _chosen(problems[number], pair, seed, limit), folder, fine_tune
            )
        record = {"command": command, "seed": seed, "balanced": problems[number].balanced}
        # This command has none of the proofs' own options.
        with progress_bar("Testing the defence", None, None, Pace("lower --budget")):
            return defences[number]._certify(
                asked,
                pair.test,
                {**record, "split": place},
                baselines=pair.train,
                workers=workers,
                out=folder,
            )

    def show(
        done: "Evaluation", account: str, within: Callable[[dict[str, Any]], dict[str, Any]]
    ) -> None:
        each = [(problems[k], defences[k], pair.test) for k, pair in enumerate(pairs)]
        gain = gain_on_test(each, done)
        common = {"budget": format_budget(budgets[0]), "gain": gain and gain._asdict()}
        print_evaluation(
            done,
            budgets,
            balanced=is_balanced,
            json=json,
            within=lambda test: common | within(test),
            account=account,
            remarks=[gain.sentence(asked.noun)] if gain else [],
        )

    budgets = [problems[0].budget]
    if folds:
        remove(in_the_way)
        with resumable(out):
            done = in_folds(certified, pairs, how, seed, out, budgets, fixed)
        accounts = [_account(defences[number]) for number in sorted(defences)]
        lines = [f"Fold {k}: {account['conclusion']}" for k, account in enumerate(accounts, 1)]
        lines.append(f"\nOn each fold's test {asked.noun}s, which had no part in its choice:")
        show(done, "\n".join(lines), {"defences": accounts}.__or__)
        return

    digests = [data_fingerprint(part) for part in pairs[0] if part]
    earlier = DefenceManifest.read(out).model if DefenceManifest.is_in(out) else None
    digest = "" if found.untrained else model_fingerprint(as_model(found.model), earlier)
    manifest = DefenceManifest(seed, digests, digest, fixed)
    resumes = not in_the_way and manifest.resumes(out)
    if not resumes or (defence := _kept(out, own)) is None:
        defence = _chosen(problems[0], pairs[0], seed, limit)
        remove(in_the_way)  # Only now is there something to take their place.
        manifest.begin(out)
        _stored(defence, out, fine_tune)
    defences[0] = defence
    with resumable(out):
        done = in_folds(certified, pairs, how, seed, out, budgets)
    told = f"{defence}\n\nOn the held-out {asked.noun}s, which had no part in the choice:"
    saved = out / MODEL if (out / MODEL).exists() else None
    about = {
        **_account(defence),
        "seed": seed,
        "folder": str(out),
        "classifier": saved and str(saved),
    }
    show(done, told, lambda test: {**about, "test": test})
    is_own = not is_built_in(defence.classifier.model)
    if saved:
        note(f"Classifier: {saved}" + (f", with --code {code or model}" if is_own else ""))
    if fine_tune and is_own:
        note(f"Its weights: {out / WEIGHTS}")
    note(f"Report: {out / REPORT}")


def _with_validation(pair: "Pair", data: "Dataset") -> "Pair":
    """Labelled nodes are few, and `defend` holds some out by itself."""
    from graphcert._graphs.node_set import NodeSet

    spare = data.splits.get("valid")
    if isinstance(spare, NodeSet) and pair.train and pair.test is data.splits.get("test"):
        return pair._replace(train=pair.train._with(spare.labelled()))
    return pair


def _outputs(out: Path, model: str | None, fine_tunes: bool) -> list[str]:
    from graphcert._results.storage.manifests import MODEL, DefenceManifest
    from graphcert.models._adapters.users_model import WEIGHTS

    classifier = [MODEL, WEIGHTS] if fine_tunes else [MODEL]
    names = [name for name in DefenceManifest.outputs(out) if name not in classifier]
    if DefenceManifest.is_in(out):
        return names
    if is_reference(model or ""):  # The user's code may read those, so they stay.
        for name in (name for name in classifier if os.path.lexists(out / name)):
            raise GraphCertError(f"{out} already holds {name}. Give --out another folder.")
    return [*names, *classifier]


def _kept(folder: Path, code: "ModelLike | None") -> "Defence | None":
    """A defence that the folder keeps is not chosen again."""
    from graphcert._methods.loading import load_defence
    from graphcert._results.storage.manifests import MODEL
    from graphcert._results.storage.model_file import keeps_built_in

    if not (folder / MODEL).exists():
        return None
    note(f"{folder} holds its defence already.")
    return load_defence(folder / MODEL, model=None if keeps_built_in(folder) else code)


def _chosen(problem: "Problem", pair: "Pair", seed: int, seconds: float) -> "Defence":
    sizes = f"{counted(len(pair.train or ()), pair.test._noun)}; {len(pair.test):,} are held out"
    note(f"Choosing on {sizes}. Seed {seed}.")
    # A candidate that Ctrl-C made fail must not decide the choice.
    with ending_if_interrupted():
        return problem.solved(time.monotonic() + seconds, None)


def _stored(defence: "Defence", folder: Path, fine_tune: int) -> "Defence":
    """Writes the account of the choice, the classifier, and the weights that it trained."""
    from graphcert._results.storage.manifests import (
        ACCOUNT,
        MODEL,
        DefenceManifest,
        holds_work,
        kind_in,
    )
    from graphcert.models._adapters.users_model import WEIGHTS, save_weights
    from graphcert.models._saving import is_built_in

    if kind_in(folder) is not DefenceManifest and holds_work(folder):
        return defence  # It has lost its file, and what was chosen anew must fit the run.
    write_atomically(folder / ACCOUNT, f"{defence}\n".encode())
    if fine_tune and not is_built_in(model := defence.classifier.model):
        remove([folder / WEIGHTS])  # Those of a start that kept no certificate.
        save_weights(model, folder)
    defence.save(folder / MODEL)
    return defence


def _account(defence: "Defence") -> dict[str, Any]:
    return {
        "candidates": [candidate.record() for candidate in defence._candidates],
        "conclusion": defence._conclusion,
    }
