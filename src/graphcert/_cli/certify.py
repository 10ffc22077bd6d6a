"""graphcert certify"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from graphcert._cli import method as methods
from graphcert._cli import model as choosing
from graphcert._cli import nodes, options, user_code
from graphcert._cli.command import command_line
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import (
    check_run_folder,
    claimed,
    holds_run,
    input_option,
    remove,
    resumable,
)
from graphcert._cli.model import ClassesOption, DeviceOption, Found, ModelOption
from graphcert._cli.require import Requirement, RequireOption, check_labels, check_requirements
from graphcert._cli.splitting import FoldsOption, GroupsOption, Pair, SplitOption, Splitting
from graphcert._errors import FewSamplesWarning, GraphCertError, probability
from graphcert._files import is_record

if TYPE_CHECKING:
    from graphcert import Dataset

_BUDGET_HELP = (
    "3, or skeleton=3,other.delete=1. May be repeated. Verification tries the one that holds all "
    "the others and those of --require; by default a saved defence's, or else 1."
)
Budgets = Annotated[list[str] | None, Option("--budget", metavar="BUDGET", help=_BUDGET_HELP)]
MaxVariants = Annotated[
    int, Option("--max-variants", min=0, help="Verification: the most variants to try per graph.")
]
_UNBATCHED_HELP = "Verification: ask about each variant alone, and assume nothing of batches."
Unbatched = Annotated[bool, Option("--unbatched", help=_UNBATCHED_HELP)]
_BATCHED_HELP = "Verification: your word that batches move the model's scores only by rounding."
Batched = Annotated[bool, Option("--batched", help=_BATCHED_HELP)]
_EDGE_VALUE_HELP = "Verification: features that an added edge can have. Repeat it to list them all."
EdgeValues = Annotated[
    list[str] | None, Option("--edge-value", metavar="X,Y", help=_EDGE_VALUE_HELP)
]
Until = Annotated[
    str | None,
    Option("--until", metavar="BUDGET", help="Stop each graph once this budget is settled."),
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="Store the run here. The same command again resumes."),
]


@reads_data
def certify(
    data: Data,
    context: Context,
    method: methods.MethodOption = None,
    noise: options.NoiseOption = None,
    model: ModelOption = "WL",
    classes: ClassesOption = None,
    score_threshold: choosing.ThresholdOption = None,
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    budget: Budgets = None,
    until: Until = None,
    require: RequireOption = None,
    regions: methods.RegionsOption = None,
    max_variants: MaxVariants = 1_000_000,
    unbatched: Unbatched = False,
    batched: Batched = False,
    edge_value: EdgeValues = None,
    parts: methods.PartsOption = None,
    by: methods.ByOption = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: DeviceOption = None,
    out: Out = None,
    json: options.Json = False,
    task: nodes.TaskOption = None,
    per_class: nodes.PerClassOption = None,
    folds: FoldsOption = None,
    split: SplitOption = None,
    groups: GroupsOption = None,
    balanced: options.Balanced = False,
    force: options.Force = False,
) -> None:
    """Certify a model on a data set, and print its certified accuracy, AUC or error."""
    from graphcert._cli.certifying import Certifying, run_folds
    from graphcert._cli.showing import show
    from graphcert._engine.cluster import connect
    from graphcert._methods.smoothing.voting import Voting
    from graphcert._noise.noise import checked_seed, is_certain
    from graphcert._results.storage.header import seed_in
    from graphcert._threats.budget import parse_budget

    budgets = [parse_budget(text) for text in budget or ()]
    goal = None if until is None else parse_budget(until)
    requirements = [Requirement.parse(text) for text in require or ()]
    required = [requirement.budget for requirement in requirements]
    # Fail before the long work, not after it.
    probability(alpha, "--alpha", strict=True)
    found = choosing.find_model(nodes.model_for(task, context, model)).for_task(task, per_class)
    splitting = Splitting(folds, split, groups).checked(found)
    _check_training_options(found, balanced, groups, seed)
    method = methods.choose_method(context, found, method)
    found.check_classes(classes)
    # A defence's budget may name regions that only its own classifier has.
    as_saved = method == methods.own_method(found) and noise is None and regions is None
    usual = [found.budget] if as_saved and found.budget else []
    settings: dict[str, Any] = {}
    noiseless = None
    if method == "smoothing":
        smoothing = choosing.choose_noise(found, noise)
        for each in [*budgets, *required, goal or {}]:
            smoothing._problem(each)
    else:
        noiseless = methods.Noiseless.read(method, regions, parts, by)
        layout = noiseless.classifier(found)._regions
        for each in [*budgets, *required]:
            layout._threat.check_budget(each)
    if method == "verification":
        asked = budgets + required
        if not budgets and not any(flips for each in required for flips in each.values()):
            asked += usual or [{"any": 1}]
        settings = {"budget": methods.budget_to_verify(asked, layout), "limit": max_variants}
        if batched and unbatched:
            raise GraphCertError("Give --batched or --unbatched, not both.")
        settings["batched"] = batched if batched or unbatched else None
        settings["edge_values"] = methods.edge_values(edge_value)
        usual = []

    found, dataset = found.for_targets(data.load(), data.targets is not None)
    found = found.with_threshold(score_threshold)
    if goal is not None and found.answers != "class":
        raise GraphCertError(
            "--until settles a class, and an interval needs all samples. Leave it out."
        )
    check_requirements(requirements, found.answers, dataset)
    needs_labels = requirements and found.answers != "tasks"
    if needs_labels:
        check_labels(found.data(dataset))
    is_random = method == "smoothing" or found.untrained or (per_class, groups) != (None, None)
    context.with_resource(claimed(out))
    earlier = out and seed_in(out)
    in_the_way = [] if out is None else _in_the_way(context, out, found, folds)
    seed = earlier if seed is None else seed
    seed = checked_seed(seed if is_random else seed or 0)
    dataset = found.data(dataset, per_class, seed)
    if method == "smoothing":
        settings = {"samples": samples, "alpha": alpha, "seed": seed}
        settings |= {} if goal is None else {"until": goal}
    pairs = _pairs(splitting, found, dataset, seed)
    for pair in pairs if needs_labels else ():
        check_labels(pair.test[:limit])
    if method == "smoothing":
        certain = found.deterministic and is_certain(smoothing)
        Voting(smoothing, certain, samples, alpha, goal).warn_unless_enough_to_certify(
            pairs[0].test[:limit], [*(budgets or usual), *required], values=found.answers != "class"
        )
        warnings.simplefilter("ignore", FewSamplesWarning)  # Once, before any training, will do.

    command = command_line(context, seed if is_random else None)
    with connect(scheduler) as client, resumable(out):
        settings |= {"workers": workers, "executor": client, "device": device}
        if found.answers == "tasks":
            settings["threshold"] = score_threshold
        work = Certifying(
            found, dataset, noiseless, noise, classes, balanced, seed, limit, command, settings
        )
        remove(in_the_way)
        done = [work(pairs[0], out)] if folds is None else run_folds(pairs, work, out, seed, {})
    show(done, out, budgets, usual, requirements, balanced, json)


def _in_the_way(context: Context, out: Path, found: Found, folds: int | None) -> list[Path]:
    from graphcert._results.attacks import ATTACKS
    from graphcert._results.storage.header import (
        CERTIFICATES,
        MODEL,
        PROBES,
        REPORT,
        SUMMARY,
        VOTES,
    )

    names = [REPORT] if folds else [REPORT, SUMMARY]
    if not folds and found.answers != "tasks":
        names += [VOTES, ATTACKS]
        if not (out / CERTIFICATES).exists():  # A start that failed may have left its own.
            names.append(PROBES)
    # A run takes up a model file that holds its classifier, and the user's code may read any.
    replaces = context.params["force"] and not folds and not user_code.is_reference(found.spec)
    if replaces and not is_record(out / MODEL) and not input_option(context, out / MODEL):
        names.append(MODEL)
    return check_run_folder(context, out, names, resumes=holds_run(out))


def _check_training_options(
    found: Found, balanced: bool, groups: str | None, seed: int | None
) -> None:
    if balanced and not found.untrained:
        raise GraphCertError(
            f"--balanced changes how a model is trained, and {found.spec} comes trained. Leave it "
            "out: the report and --json give the balanced figures anyway."
        )
    if groups is not None and seed is None and not found.untrained:
        raise GraphCertError(
            f"{found.spec} comes trained, so --groups must make the very split that it was trained "
            "with. Give the --seed of that split, or leave --groups out."
        )


def _pairs(splitting: Splitting, found: Found, dataset: "Dataset", seed: int) -> list[Pair]:
    """A model that comes trained meets all of the data, unless a split is asked for."""
    if not found.untrained and splitting == Splitting():
        return [Pair(*choosing.for_trained(found.model, dataset))]
    pairs = splitting.pairs(dataset, seed, trains=found.untrained)
    if not found.untrained:
        choosing.check_held_out(found, *pairs[0])
    return pairs
