"""graphcert defend"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import model as choosing
from graphcert._cli import nodes, options, unfinished
from graphcert._cli.command import changed_options, command_line
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import check_folder, recorded_seed, resumable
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
) -> None:
    """Find the classifier that certifies most, save it, and check it once on held-out graphs."""
    import graphcert
    from graphcert._cli.defending import ACCOUNT, Defending
    from graphcert._noise.noise import checked_seed
    from graphcert._results.storage.header import CERTIFICATES, HEADER, MODEL, REPORT, SUMMARY
    from graphcert._results.storage.values import encoded_noise
    from graphcert._threats.budget import format_budget, parse_budget
    from graphcert.models._fine_tuner import WEIGHTS

    # Fail before the long work, not after it.
    flips, named = parse_budget(budget), None if regions is None else graphcert.Noise.load(regions)
    optional_seconds(seconds)
    files = (MODEL, WEIGHTS, ACCOUNT, HEADER, CERTIFICATES, REPORT, SUMMARY)
    stopped = None if folds else unfinished.unfinished_settings(out)
    check_folder(out, () if folds or stopped else files)
    earlier = stopped["--seed"] if stopped else recorded_seed(out, folds)
    found, seed = (
        choosing.find_model(model or "WL"),
        checked_seed(earlier if seed is None else seed),
    )
    found.check_classes(classes)
    splitting = Splitting(folds, split, groups).checked(found)

    dataset = data.load()
    if nodes.has_node_classes_alone(dataset):
        raise GraphCertError(
            "defend takes many graphs. For nodes, use certify or tune with --task node."
        )
    found.for_task(None).for_targets(dataset, data.targets is not None)[0].of_classes("defend")
    found.check_labels(dataset)
    pairs = splitting.pairs(dataset, seed)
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
    fixed |= {"--model": repr(found.model)} if model else {}
    fixed |= {"--regions": str(encoded_noise(named))} if named else {}
    if folds is None:
        _once(work, pairs[0], out, fixed, json)
    else:
        _in_folds(work, pairs, out, fixed, json)


def _once(work: "Defending", pair: Pair, out: Path, fixed: dict[str, str], json: bool) -> None:
    from graphcert._cli import results
    from graphcert._cli.defending import account_of
    from graphcert._results.fingerprints import data_fingerprint
    from graphcert._results.storage.header import MODEL, REPORT
    from graphcert._threats.budget import format_budget
    from graphcert.models._fine_tuner import save_weights

    flips, graphs = work.settings["budget"], [data_fingerprint(part) for part in pair if part]
    settings = {**fixed, "--seed": work.seed, "the graphs": graphs}
    unfinished.refuse_other_settings(out, settings)
    if (defence := work.kept(out)) is None:
        defence = work.choose(pair)
        unfinished.mark_unfinished(out, settings)
        work.keep(defence, out)
    model, saved = defence.classifier.model, out / MODEL if (out / MODEL).exists() else None
    weights = save_weights(model, out) if work.settings["fine_tune"] and not saved else None
    if not json:
        say(str(defence))
    with resumable(out):
        run = work.certify(defence, pair, out)
    unfinished.mark_finished(out)
    if json:
        choice = {"budget": format_budget(flips), **account_of(defence), "seed": work.seed}
        places = {"folder": str(out), "classifier": saved and str(saved)}
        print_json({**choice, **places, "test": results.run_document(run, [flips])})
    else:
        say("\nOn the held-out graphs, which had no part in the choice:")
        results.print_run(run, [flips], work.settings["balanced"])
    results.print_cautions(run)
    if model is work.settings["model"]:
        choosing.warn_of_training_graphs(model, pair.test)
    note(f"Classifier: {saved}" if saved else "A model of your own is not saved with its run.")
    if weights:
        note(f"Its weights: {weights}")
    note(f"Report: {out / REPORT}")


def _in_folds(
    work: "Defending", pairs: list[Pair], out: Path, fixed: dict[str, str], json: bool
) -> None:
    from graphcert._cli import folds, showing
    from graphcert._results.folds import Folds

    budgets, balanced = [work.settings["budget"]], work.settings["balanced"]
    with resumable(out):
        done = Folds(folds.run_folds(pairs, work, out, work.seed, fixed), out)
    if json:
        choices = {"budget": fixed["--budget"], "defences": work.accounts}
        print_json({**choices, **folds.folds_document(done, budgets, balanced)})
    else:
        for number, account in enumerate(work.accounts, 1):
            say(f"Fold {number}: {account['conclusion']}")
        say("\nOn each fold's test graphs, which had no part in its choice:")
        folds.print_folds(done, budgets, balanced)
    showing.finish(done, budgets)
