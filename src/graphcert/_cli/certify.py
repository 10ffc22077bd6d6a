"""graphcert certify"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Exit, Option

from graphcert._cli import method as methods
from graphcert._cli import model as choosing
from graphcert._cli import nodes, options
from graphcert._cli.command import command_line
from graphcert._cli.data import Data, reads_data
from graphcert._cli.model import Chosen, ClassesOption, DeviceOption, Found, ModelOption
from graphcert._cli.output import note, print_json, say
from graphcert._cli.require import Requirement, RequireOption, check_labels, sentence
from graphcert._cli.training import train_for_proof
from graphcert._errors import GraphCertWarning, probability

if TYPE_CHECKING:
    from graphcert import Dataset, Run
    from graphcert._methods.defence import AnyClassifier
    from graphcert.models._builtin import BuiltIn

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
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    budget: Budgets = None,
    until: Until = None,
    require: RequireOption = None,
    regions: methods.RegionsOption = None,
    max_variants: MaxVariants = 1_000_000,
    unbatched: Unbatched = False,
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
) -> None:
    """Certify a model on a data set, and print its certified accuracy."""
    from graphcert._engine.cluster import connect
    from graphcert._noise.noise import checked_seed
    from graphcert._threats.budget import parse_budget

    budgets = [parse_budget(text) for text in budget or ()]
    goal = None if until is None else parse_budget(until)
    requirements = [Requirement.parse(text) for text in require or ()]
    required = [requirement.budget for requirement in requirements]
    # Fail before the long work, not after it.
    probability(alpha, "--alpha", strict=True)
    found = choosing.find_model(nodes.model_for(task, context, model)).for_task(task, per_class)
    method = methods.choose_method(context, found, method)
    found.check_classes(classes)
    # A defence's budget may name regions that only its own classifier has.
    as_saved = method == methods.own_method(found) and noise is None and regions is None
    usual = [found.budget] if as_saved and found.budget else []
    settings: dict[str, Any] = {}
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
        settings |= {"batched": not unbatched, "edge_values": methods.edge_values(edge_value)}
        usual = []

    dataset = data.load()
    if requirements:
        check_labels(found.data(dataset))
    recorded_seed, kept = (None, None) if out is None else _earlier_start(out, found)
    is_random = method == "smoothing" or found.untrained or per_class is not None
    seed = recorded_seed if seed is None else seed
    seed = checked_seed(seed if is_random else seed or 0)
    dataset = found.data(dataset, per_class, seed)
    ready = found if kept is None else found._replace(model=kept)

    with connect(scheduler) as client:
        classifier: AnyClassifier
        if method == "smoothing":
            settings = {"samples": samples, "alpha": alpha, "seed": seed, "until": goal}
            if kept is None:
                chosen = choosing.choose_model(found, dataset, noise, seed, classes, device)
            else:
                chosen = _trained_before(ready, dataset, noise, seed, classes)
            classifier, train, test = chosen
        else:
            classifier = noiseless.classifier(ready, dataset, classes)
            classifier._seed = seed
            if found.untrained:
                train, test = choosing.held_out(dataset, options.TEST_SHARE, seed)
                if kept is None:
                    target = settings.get("budget", {})
                    train_for_proof(classifier, (train, test), target, seed, device)
            else:
                train, test = choosing.for_trained(found.model, dataset)
        if requirements:
            check_labels(test[:limit])
        classifier._command = command_line(context, seed if is_random else None)
        settings |= {"workers": workers, "executor": client, "device": device}
        with _resumable(out):
            run = classifier.certify(test[:limit], baselines=train, out=out, **settings)
    _show(run, budgets, usual, requirements, json)


@contextmanager
def _resumable(out: Path | None) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # The notes under the table say this.
            warnings.filterwarnings("ignore", "On .* the budget is open", GraphCertWarning)
            yield
    except KeyboardInterrupt:
        if out is not None:
            note(f"Interrupted. What is done is kept in {out}; the same command resumes.")
        raise


def _show(
    run: "Run",
    budgets: list[dict[str, float]],
    usual: list[dict[str, float]],
    requirements: list[Requirement],
    json: bool,
) -> None:
    from graphcert._cli import results
    from graphcert._report.summary import useful_budgets

    budgets = [*(budgets or useful_budgets(run) + usual), *(each.budget for each in requirements)]
    verdicts = [requirement.verdict(run) for requirement in requirements]
    if json:
        print_json({**results.run_document(run, budgets), "requirements": verdicts})
    else:
        results.print_run(run, budgets)
    for verdict in verdicts:
        (note if json else say)(sentence(verdict))
    results.print_cautions(run)
    if run.folder is not None:
        note(f"The run is stored in {run.folder}.")
    if not all(verdict["met"] for verdict in verdicts):
        raise Exit(1)


def _earlier_start(out: Path, found: Found) -> "tuple[int | None, BuiltIn | None]":
    """The seed of the run in `out`, and the model that was trained for it, if `found` needs one."""
    from graphcert._results.storage.header import MODEL
    from graphcert._results.storage.writing import open_store
    from graphcert.models import load

    with open_store(out) as store:
        if store.stored is None:
            return store.seed, None
        total = f"{store.stored.graphs:,} {store.stored.method.task.noun}s"
        note(f"{out} holds {store.lines:,} of {total} already.")
        kept = None
        if found.untrained and (out / MODEL).exists():
            kept = load(out / MODEL)
            if repr(kept) != repr(found.model):
                store.refuse([f"the model (stored: {kept!r}; now: {found.model!r})"])
        return store.seed, kept


def _trained_before(
    found: Found, dataset: "Dataset", noise: str | None, seed: int, classes: str | None
) -> Chosen:
    """What `choose_model` gave the first time, without the training."""
    train, test = choosing.held_out(dataset, options.TEST_SHARE, seed)
    return Chosen(choosing.smooth(found, dataset, noise, classes), train, test)
