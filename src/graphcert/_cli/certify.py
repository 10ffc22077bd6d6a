"""graphcert certify"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option

from graphcert._cli import model as choosing
from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.model import Chosen, ClassesOption, DeviceOption, Found, ModelOption
from graphcert._cli.output import note, print_json, say
from graphcert._cli.require import Requirement, RequireOption, check_labels, sentence
from graphcert._errors import probability

if TYPE_CHECKING:
    from graphcert import Dataset
    from graphcert.models._builtin import BuiltIn

Until = Annotated[
    str | None,
    Option("--until", metavar="BUDGET", help="Stop each graph once this budget is settled."),
]
Out = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="Store the run here. The same command again resumes."),
]

# Where and how a run is computed changes no vote, so repeating it does not need these.
_UNRECORDED = ("out", "scheduler", "workers", "json", "seed")


@reads_data
def certify(
    data: Data,
    context: Context,
    noise: options.NoiseOption = None,
    model: ModelOption = "WL",
    classes: ClassesOption = None,
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    budget: options.Budgets = None,
    until: Until = None,
    require: RequireOption = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: DeviceOption = None,
    out: Out = None,
    json: options.Json = False,
) -> None:
    """Certify a model on a data set, and print its certified accuracy."""
    from graphcert._cli import results
    from graphcert._engine.cluster import connect
    from graphcert._noise.noise import checked_seed
    from graphcert._report.summary import useful_budgets
    from graphcert._threats.budget import parse_budget

    budgets = [parse_budget(text) for text in budget or ()]
    goal = None if until is None else parse_budget(until)
    requirements = [Requirement.parse(text) for text in require or ()]
    # Fail before the long work, not after it.
    probability(alpha, "--alpha", strict=True)
    found = choosing.find_model(model)
    smoothing = choosing.choose_noise(found, noise)
    for each in [*budgets, *(requirement.budget for requirement in requirements), goal or {}]:
        smoothing._problem(each)
    dataset = data.load()
    if requirements:
        check_labels(dataset)
    recorded_seed, kept = (None, None) if out is None else _earlier_start(out, found)
    seed = checked_seed(recorded_seed if seed is None else seed)

    with connect(scheduler) as client:
        if kept is None:
            chosen = choosing.choose_model(found, dataset, noise, seed, classes, device)
        else:
            chosen = _trained_before(found._replace(model=kept), dataset, noise, seed, classes)
        if requirements:
            check_labels(chosen.test[:limit])
        chosen.smoothed._command = _command_line(context, seed)
        try:
            run = chosen.smoothed.certify(
                chosen.test[:limit],
                samples=samples,
                alpha=alpha,
                seed=seed,
                until=goal,
                baselines=chosen.train,
                workers=workers,
                executor=client,
                device=device,
                out=out,
            )
        except KeyboardInterrupt:
            if out is not None:
                note(f"Interrupted. What is done is kept in {out}; the same command resumes.")
            raise

    budgets = [*(budgets or useful_budgets(run)), *(each.budget for each in requirements)]
    verdicts = [requirement.verdict(run) for requirement in requirements]
    if json:
        print_json({**results.run_document(run, budgets), "requirements": verdicts})
    else:
        results.print_run(run, budgets)
    for verdict in verdicts:
        (note if json else say)(sentence(verdict))
    results.print_cautions(run)
    if out is not None:
        note(f"The run is stored in {out}.")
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
        note(f"{out} holds {store.lines:,} of {store.stored.graphs:,} graphs already.")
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


def _command_line(context: Context, seed: int) -> str:
    """A command that repeats the run."""
    words = ["graphcert", "certify"]
    for parameter in context.command.params:
        name = str(parameter.name)
        source = context.get_parameter_source(name)
        if name in _UNRECORDED or source is None or source.name == "DEFAULT":
            continue
        given = context.params[name]
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                words.append((parameter.opts if value else parameter.secondary_opts)[0])
            else:
                flag = [word for word in parameter.opts if word.startswith("-")][:1]
                words += [*flag, str(value)]
    return shlex.join([*words, "--seed", str(seed)])
