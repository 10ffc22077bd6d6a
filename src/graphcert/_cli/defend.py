"""graphcert defend"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.exits import ending_if_interrupted
from graphcert._cli.folder import claimed, files_in_the_way, remove, resumable
from graphcert._cli.method import read_regions
from graphcert._cli.model import find_model, is_reference
from graphcert._cli.output import note, say
from graphcert._errors import GraphCertError, optional_seconds
from graphcert._files import write_atomically

if TYPE_CHECKING:
    from graphcert import Defence, Run
    from graphcert._evaluation.splitting import Pair

Budget = Annotated[
    str, Option("--budget", metavar="BUDGET", help="The flips to survive: 1, skeleton=3, edits=1.")
]
Regions = Annotated[
    str | None,
    Option("--regions", metavar="FILE", help="A noise file, whose regions the budget names."),
]
_MODEL_HELP = (
    f"Try only this, beside the floor: {options.BUILT_IN_NAMES}; a saved model; or Python code to "
    "run, as file.py:name or package.module:name."
)
Model = Annotated[str | None, Option("--model", metavar="MODEL", help=_MODEL_HELP)]
Seconds = Annotated[
    float | None, Option("--seconds", help="Leave out candidates that would overrun this time.")
]
Out = Annotated[
    Path, Option("--out", metavar="DIR", help="Where to write the classifier, its run and report.")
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
    balanced: options.Balanced = False,
    force: options.Force = False,
) -> None:
    """Find the classifier that certifies most, save it, and check it once on held-out graphs."""
    from graphcert._cli.showing import print_evaluation
    from graphcert._evaluation.api import chosen_seed, in_folds
    from graphcert._evaluation.splitting import check_held_out, check_split, data_for, pairs_of
    from graphcert._results.fingerprints import data_fingerprint, model_fingerprint
    from graphcert._results.settings import DataSplit
    from graphcert._results.storage.manifests import MODEL, REPORT, DefenceManifest, FoldsManifest
    from graphcert._results.storage.values import encoded_noise
    from graphcert._tasks.resolving import task_for, task_in
    from graphcert._threats import support
    from graphcert._threats.budget import format_budget, parse_budget
    from graphcert.models._adapters.users_model import WEIGHTS, as_model

    # Fail before the long work, not after it.
    flips, named = parse_budget(budget), read_regions(regions)
    optional_seconds(seconds)
    found = find_model(model or task_for(None).default_model, to_train=bool(fine_tune))
    found = found.of_molecules(takes, featurize)
    support.require(support.DEFEND, task := task_for(None, found.model))
    found.check_classes(classes)
    check_split(how := DataSplit(folds, name=split, groups=groups), task, found.model)

    found, task, dataset = found.resolved(None, data.load(), bool(data.targets), score_threshold)
    support.require(support.DEFEND, task_in(dataset, task))
    dataset = data_for(task, found.model, dataset)
    context.with_resource(claimed(out))
    names = FoldsManifest.outputs(out) if folds else _outputs(out, model, bool(fine_tune))
    in_the_way, seed = files_in_the_way(context, out, names), chosen_seed(seed, out)
    pairs = pairs_of(task, dataset, how, seed)
    check_held_out(found.model, pairs[0])
    choosing = {
        "budget": flips,
        "regions": named,
        "model": None if model is None else found.model,
        "classes": None if found.untrained else found.classes(dataset, classes),
        "seconds": seconds,
        "fine_tune": fine_tune,
        "balanced": balanced,
        "seed": seed,
        "workers": workers,
    }
    fixed = options.changed_options(context, ("source", "folds"))
    fixed["--budget"] = format_budget(flips)
    if model:  # A function's address differs from process to process.
        fixed["--model"] = re.sub(r" at 0x\w+", "", repr(found.model))
    if named:
        fixed["--regions"] = str(encoded_noise(named))
    record = {"command": options.command_line(context, seed), "seed": seed, "balanced": balanced}
    defences: dict[int, Defence] = {}
    about: dict[str, Any] = {"budget": fixed["--budget"]}

    def certified(pair: "Pair", place: DataSplit, folder: Path | None) -> "list[Run]":
        assert folder is not None
        if (number := place.fold or 0) not in defences:
            defences[number] = _kept(folder) or _stored(_chosen(pair, choosing), folder, fine_tune)
        return defences[number]._certify(
            task,
            pair.test,
            {**record, "split": place},
            baselines=pair.train,
            workers=workers,
            out=folder,
        )

    if folds:
        remove(in_the_way)
        with resumable(out):
            done = in_folds(certified, pairs, how, seed, out, [flips], fixed)
        accounts = [_account(defences[number]) for number in sorted(defences)]
        if not json:
            for number, account in enumerate(accounts, 1):
                say(f"Fold {number}: {account['conclusion']}")
            say("\nOn each fold's test graphs, which had no part in its choice:")
        about["defences"] = accounts
        print_evaluation(done, [flips], balanced=balanced, json=json, within=about.__or__)
        return

    digests = [data_fingerprint(part) for part in pairs[0] if part]
    earlier = DefenceManifest.read(out).model if DefenceManifest.is_in(out) else None
    own = "" if found.untrained else model_fingerprint(as_model(found.model), earlier)
    manifest = DefenceManifest(seed, digests, own, fixed)
    resumes = not in_the_way and manifest.resumes(out)
    if not resumes or (defence := _kept(out)) is None:
        defence = _chosen(pairs[0], choosing)
        remove(in_the_way)  # Only now is there something to take their place.
        manifest.begin(out)
        _stored(defence, out, fine_tune)
    defences[0], saved = defence, out / MODEL if (out / MODEL).exists() else None
    if not json:
        say(str(defence))
    with resumable(out):
        done = in_folds(certified, pairs, how, seed, out, [flips])
    if not json:
        say("\nOn the held-out graphs, which had no part in the choice:")
    about |= {**_account(defence), "seed": seed}
    about |= {"folder": str(out), "classifier": saved and str(saved)}
    print_evaluation(
        done, [flips], balanced=balanced, json=json, within=lambda test: {**about, "test": test}
    )
    note(f"Classifier: {saved}" if saved else "A model of your own is not saved with its run.")
    if fine_tune and not saved:
        note(f"Its weights: {out / WEIGHTS}")
    note(f"Report: {out / REPORT}")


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


def _kept(folder: Path) -> "Defence | None":
    """A defence that the folder keeps is not chosen again."""
    from graphcert._methods.loading import load_defence
    from graphcert._results.storage.manifests import MODEL

    if not (folder / MODEL).exists():
        return None
    note(f"{folder} holds its defence already.")
    return load_defence(folder / MODEL)


def _chosen(pair: "Pair", choosing: dict[str, Any]) -> "Defence":
    from graphcert._defending import api

    sizes = f"{len(pair.train or ()):,} graphs; {len(pair.test):,} are held out"
    note(f"Choosing on {sizes}. Seed {choosing['seed']}.")
    # A candidate that Ctrl-C made fail must not decide the choice.
    with ending_if_interrupted():
        return api.defend(pair.train, **choosing)


def _stored(defence: "Defence", folder: Path, fine_tune: int) -> "Defence":
    """Writes the account of the choice, and the classifier or the weights that it trained."""
    from graphcert._results.storage.manifests import ACCOUNT, MODEL, Header
    from graphcert.models._adapters.users_model import WEIGHTS, save_weights
    from graphcert.models._saving import is_built_in

    if Header.is_in(folder) and Header.read(folder).has_work(folder):
        return defence  # A model of the user's is chosen anew, and must then fit the run.
    write_atomically(folder / ACCOUNT, f"{defence}\n".encode())
    if is_built_in(model := defence.classifier.model):
        defence.save(folder / MODEL)
    elif fine_tune:
        remove([folder / WEIGHTS])  # Those of a start that kept no certificate.
        save_weights(model, folder)
    return defence


def _account(defence: "Defence") -> dict[str, Any]:
    return {
        "candidates": [candidate._asdict() for candidate in defence._candidates],
        "conclusion": defence._conclusion,
    }
