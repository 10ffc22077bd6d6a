"""graphcert defend"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import model as choosing
from graphcert._cli import nodes, options, user_code
from graphcert._cli.command import changed_options, command_line
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import (
    check_run_folder,
    claimed,
    holds_run,
    remove,
    resumable,
)
from graphcert._cli.output import note, print_json, say
from graphcert._cli.splitting import FoldsOption, GroupsOption, Pair, SplitOption, Splitting
from graphcert._errors import GraphCertError, optional_seconds

if TYPE_CHECKING:
    from graphcert._cli.defending import Defending

Budget = Annotated[
    str, Option("--budget", metavar="BUDGET", help="The flips to survive: 1, or skeleton=3.")
]
Regions = Annotated[
    str | None,
    Option("--regions", metavar="FILE", help="A noise file, whose regions the budget names."),
]
_MODEL_HELP = (
    f"Try only this, beside the floor: {choosing.BUILT_IN_NAMES}; a saved model; or Python code to "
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
    classes: choosing.ClassesOption = None,
    score_threshold: choosing.ThresholdOption = None,
    fine_tune: choosing.FineTuneOption = 0,
    seconds: Seconds = None,
    out: Out = Path("out/defence"),
    seed: options.Seed = None,
    workers: options.Workers = None,
    json: options.Json = False,
    folds: FoldsOption = None,
    split: SplitOption = None,
    groups: GroupsOption = None,
    balanced: options.Balanced = False,
    force: options.Force = False,
) -> None:
    """Find the classifier that certifies most, save it, and check it once on held-out graphs."""
    import graphcert
    from graphcert._cli.defending import Defending
    from graphcert._noise.noise import checked_seed
    from graphcert._results.fingerprints import model_fingerprint
    from graphcert._results.storage.header import DefenceManifest, seed_in
    from graphcert._results.storage.values import encoded_noise
    from graphcert._threats.budget import format_budget, parse_budget
    from graphcert.models._adapt import as_model

    # Fail before the long work, not after it.
    flips, named = parse_budget(budget), None if regions is None else graphcert.Noise.load(regions)
    optional_seconds(seconds)
    found = choosing.find_model(model or "WL", to_train=bool(fine_tune))
    found = found.with_threshold(score_threshold)
    found.check_classes(classes)
    splitting = Splitting(folds, split, groups).checked(found)

    dataset = data.load()
    if nodes.has_node_classes_alone(dataset):
        raise GraphCertError(
            "defend takes many graphs. For nodes, use certify or tune with --task node."
        )
    found.for_task(None).for_targets(dataset, data.targets is not None)[0].of_classes("defend")
    found.check_labels(dataset)
    context.with_resource(claimed(out))
    stored, earlier = not folds and DefenceManifest.is_in(out), seed_in(out)
    in_the_way = _in_the_way(context, out, resumes=bool(stored))
    seed = checked_seed(earlier if seed is None else seed)
    pairs = splitting.pairs(dataset, seed)
    choosing.check_held_out(found, *pairs[0])
    columns = None if found.untrained else choosing.smooth(found, dataset, None, classes).classes
    settings: dict[str, Any] = {
        "budget": flips,
        "regions": named,
        "model": None if model is None else found.model,
        "classes": columns,
    }
    settings |= {"seconds": seconds, "fine_tune": fine_tune, "balanced": balanced}
    work = Defending(seed, workers, command_line(context, seed), settings)
    fixed = changed_options(context, ("source", "folds")) | {"--budget": format_budget(flips)}
    # A function's address differs from process to process.
    fixed |= {"--model": re.sub(r" at 0x\w+", "", repr(found.model))} if model else {}
    fixed |= {"--regions": str(encoded_noise(named))} if named else {}
    if folds is None:
        own = "" if found.untrained else model_fingerprint(as_model(found.model))
        _once(work, pairs[0], out, fixed, own, in_the_way, json)
    else:
        remove(in_the_way)
        _in_folds(work, pairs, out, fixed, json)


def _in_the_way(context: Context, out: Path, *, resumes: bool) -> list[Path]:
    from graphcert._cli.defending import ACCOUNT
    from graphcert._results.attacks import ATTACKS
    from graphcert._results.storage import header
    from graphcert._results.storage.header import PROBES
    from graphcert.models._fine_tuner import WEIGHTS

    given = context.params
    if given["folds"]:
        return check_run_folder(context, out, [header.REPORT], resumes=holds_run(out))
    names = [header.REPORT, header.SUMMARY, header.VOTES, ATTACKS, PROBES, ACCOUNT]
    if resumes:
        return check_run_folder(context, out, names, resumes=True)
    kept = [header.HEADER, header.CERTIFICATES, header.TASKS, header.DEFENCE]
    # The user's code may read these.
    own = kept if user_code.is_reference(given["model"] or "") else names
    own += [header.MODEL, WEIGHTS] if given["fine_tune"] else [header.MODEL]
    if taken := [name for name in kept if os.path.lexists(out / name)]:
        raise GraphCertError(f"{out} already holds {taken[0]}. Give --out another folder.")
    return check_run_folder(context, out, names, resumes=False)


def _once(
    work: "Defending",
    pair: Pair,
    out: Path,
    fixed: dict[str, Any],
    own: str,
    in_the_way: list[Path],
    json: bool,
) -> None:
    from graphcert._cli import results
    from graphcert._cli.defending import account_of
    from graphcert._results.fingerprints import data_fingerprint
    from graphcert._results.storage.header import MODEL, REPORT, DefenceManifest
    from graphcert._threats.budget import format_budget
    from graphcert.models._fine_tuner import WEIGHTS

    flips, graphs = work.settings["budget"], [data_fingerprint(part) for part in pair if part]
    manifest = DefenceManifest(work.seed, graphs, own, fixed)
    if DefenceManifest.is_in(out):
        manifest.resumes(out)
    if in_the_way or (defence := work.kept(out)) is None:
        defence = work.choose(pair)
        remove(in_the_way)
        manifest.begin(out)
        work.keep(defence, out)
    saved = out / MODEL if (out / MODEL).exists() else None
    if not json:
        say(str(defence))
    with resumable(out):
        run = work.certify(defence, pair, out)
    if json:
        choice = {"budget": format_budget(flips), **account_of(defence), "seed": work.seed}
        places = {"folder": str(out), "classifier": saved and str(saved)}
        print_json({**choice, **places, "test": results.run_document(run, [flips])})
    else:
        say("\nOn the held-out graphs, which had no part in the choice:")
        results.print_run(run, [flips], work.settings["balanced"])
    results.print_cautions(run)
    note(f"Classifier: {saved}" if saved else "A model of your own is not saved with its run.")
    if work.settings["fine_tune"] and not saved:
        note(f"Its weights: {out / WEIGHTS}")
    note(f"Report: {out / REPORT}")


def _in_folds(
    work: "Defending", pairs: list[Pair], out: Path, fixed: dict[str, str], json: bool
) -> None:
    from graphcert._cli import folds, showing
    from graphcert._cli.certifying import run_folds
    from graphcert._results.folds import Folds

    budgets, balanced = [work.settings["budget"]], work.settings["balanced"]
    with resumable(out):
        done = Folds(run_folds(pairs, work, out, work.seed, fixed), out)
    if json:
        choices = {"budget": fixed["--budget"], "defences": work.accounts}
        print_json({**choices, **folds.folds_document(done, budgets, balanced)})
    else:
        for number, account in enumerate(work.accounts, 1):
            say(f"Fold {number}: {account['conclusion']}")
        say("\nOn each fold's test graphs, which had no part in its choice:")
        folds.print_folds(done, budgets, balanced)
    showing.finish(done, budgets)
