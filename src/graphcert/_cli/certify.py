"""graphcert certify"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from graphcert._cli import options
from graphcert._cli.data import Data, reads_data
from graphcert._cli.folder import claimed, files_in_the_way, input_option, remove, resumable
from graphcert._cli.method import choose_method
from graphcert._cli.model import Found, find_model, is_reference
from graphcert._cli.require import Requirement, RequireOption, check_labels, check_requirements
from graphcert._errors import GraphCertError, GraphCertWarning, probability
from graphcert._files import is_record

if TYPE_CHECKING:
    from graphcert._evaluation.splitting import Pair
    from graphcert._results.storage.manifests import Manifest

_BUDGET_HELP = (
    f"{options.BUDGET_FORMS} The result opens with the first. Verification proves and opens "
    "with the one that holds all the others and those of --require. Without any, it takes "
    "a saved defence's, or a few flips of --shared, or else 1."
)
Budgets = Annotated[list[str] | None, Option("--budget", metavar="BUDGET", help=_BUDGET_HELP)]
_SHARED_HELP = (
    "With --task node, the budget of one attack on all the nodes together, such as add=1%. "
    "The other budgets are spent on each node anew."
)
Shared = Annotated[list[str] | None, Option("--shared", metavar="BUDGET", help=_SHARED_HELP)]
MaxVariants = Annotated[
    int,
    Option(
        "--max-variants",
        min=0,
        help="For verification, the most changed graphs to try for one graph or node, after which "
        "its verdict is open.",
    ),
]
_SECONDS_HELP = (
    "For verification, the most seconds for one graph or node, after which its verdict is open."
)
Seconds = Annotated[float | None, Option("--seconds", help=_SECONDS_HELP)]
_UNBATCHED_HELP = (
    "For verification, ask the model about each changed graph alone, and so assume nothing "
    "about batches."
)
Unbatched = Annotated[bool, Option("--unbatched", help=_UNBATCHED_HELP)]
_BATCHED_HELP = (
    "For verification, give your word that batching moves the model's scores only by rounding."
)
Batched = Annotated[bool, Option("--batched", help=_BATCHED_HELP)]
_EDGE_VALUE_HELP = (
    "For verification, the features that an added edge can have. Repeat it to list them all."
)
EdgeValues = Annotated[
    list[str] | None, Option("--edge-value", metavar="X,Y", help=_EDGE_VALUE_HELP)
]
_NO_SHADING_HELP = (
    "For edits of molecules, end each search at its first counterexample. That is faster, "
    "but the report then shades fewer atoms."
)
NoShading = Annotated[bool, Option("--no-shading", help=_NO_SHADING_HELP)]
Until = Annotated[
    str | None,
    Option(
        "--until",
        metavar="BUDGET",
        help="For smoothing, stop drawing votes for a graph once this budget is settled. Other "
        "budgets are then certified less often.",
    ),
]
Out = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="DIR",
        help="The folder in which to store the run and its report. The same command again resumes "
        "it.",
    ),
]


@reads_data
def certify(
    data: Data,
    context: Context,
    method: options.MethodOption = None,
    noise: options.NoiseOption = None,
    model: options.ModelOption = "WL",
    code: options.Code = None,
    classes: options.Classes = None,
    score_threshold: options.Threshold = None,
    takes: options.Takes = None,
    featurize: options.Featurize = None,
    samples: options.Samples = 100_000,
    alpha: options.Alpha = 0.01,
    seed: options.Seed = None,
    budget: Budgets = None,
    shared: Shared = None,
    until: Until = None,
    require: RequireOption = None,
    regions: options.Regions = None,
    max_variants: MaxVariants = 1_000_000,
    seconds: Seconds = None,
    unbatched: Unbatched = False,
    batched: Batched = False,
    edge_value: EdgeValues = None,
    no_shading: NoShading = False,
    parts: options.Parts = None,
    by: options.By = None,
    limit: options.Limit = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    device: options.Device = None,
    out: Out = None,
    json: options.Json = False,
    task: options.TaskOption = None,
    per_class: options.PerClass = None,
    folds: options.FoldsOption = None,
    split: options.SplitOption = None,
    groups: options.Groups = None,
    balanced: options.Balanced = False,
    force: options.Force = False,
) -> None:
    """Certify a model on a data set, and print its certified accuracy, AUC or error.

    The output opens with the result in one sentence. Then come the figures at each budget beside
    their floors, any counterexamples, and the conditions. In JSON that opening is `answer`.

    An untrained built-in model is trained first, and certified on held-out graphs: the test split
    that came with DATA, or else a random fifth. A model that comes trained is certified on all of
    DATA, unless --split or --groups is given. With --groups, give it the --seed that `train` had,
    so that the split is the same.

    A saved classifier brings its method, noise and task, unless you give others. In file.py:name,
    the name may be a model, or a class or function that needs no arguments and returns one. It may
    also be a Verified, Smoothed, Partitioned or Defence, or an untrained built-in such as
    `models.WL(rounds=5)`. A class whose weights start at random is refused, except as --code.

    With --out, each graph is stored as it finishes. After Ctrl-C or a failure, the same command
    resumes, and ends as an unbroken run would. On a finished run it only prints, so you can ask
    about other budgets; a verification must keep its own among them. You may also change --shared,
    --workers, --scheduler, --device and --json. Any other change is refused. With --folds, the
    folder gets a report, and a run for each fold.

    --require makes the command a gate for CI. It tests the figure that leads the table, and over
    tasks or folds its mean:

    \b
    - For classes, delete=2:0.8 needs a certified accuracy of at least 0.8.
      That is the balanced one with --balanced, or if one class has over 80%.
    - For scores, delete=2:0.7 needs a certified AUC of at least 0.7.
    - For values, delete=2:1.5 allows a certified error of at most 1.5.
    - For nodes, shared:0.8 tests the accuracy under the attack of --shared,
      which is never balanced.

    If a requirement is missed, the command prints and stores the result, and exits with 1. It exits
    with 2 before the long work if one is malformed, if the graphs have no labels, or if some tasks
    have classes and others values. Fix --seed, so that the gate gives the same answer each time.
    With smoothing and one requirement, --until with the same budget is quicker.
    """
    from graphcert._cli.showing import print_evaluation
    from graphcert._engine.cluster import connect
    from graphcert._evaluation.api import chosen_seed, evaluate, manifest_for
    from graphcert._evaluation.splitting import check_split, check_trained
    from graphcert._results.settings import DataSplit
    from graphcert._tasks.resolving import task_for
    from graphcert._threats.budget import parse_budget

    budgets = [parse_budget(text) for text in budget or ()]
    goal = None if until is None else parse_budget(until)
    if shared and len(shared) > 1:
        raise GraphCertError(
            "A run has one shared attack. Give --shared once, and join the kinds of flip that it "
            "makes, as in add=1,delete=2."
        )
    on_all = parse_budget(shared[0]) if shared else None
    requirements = [Requirement.parse(text) for text in require or ()]
    # Fail before the long work, not after it.
    probability(alpha, "--alpha", strict=True)
    found, how = (
        find_model(options.model_name(context), code=code, takes=takes, featurize=featurize),
        DataSplit(folds, None, split, groups, per_class),
    )
    asked = task_for(found.task(task), found.model)
    check_split(how, asked, found.model)
    check_trained(found.model, how, balanced, seed)
    choice = choose_method(context, found, asked, [*budgets, *(r.budget for r in requirements)])
    found.check_classes(classes)
    threat = choice.classifier(found)._regions._threat
    for each in [*budgets, *(each.budget for each in requirements), goal or {}, on_all or {}]:
        threat.check_budget(each)
    if seconds is not None and not seconds > 0:
        raise GraphCertError(f"--seconds must be above 0; got {seconds:g}.")
    if batched and unbatched:
        raise GraphCertError("Give --batched or --unbatched, not both.")
    proving = choice.options(
        samples=samples,
        alpha=alpha,
        until=goal,
        limit=max_variants,
        seconds=seconds,
        batched=batched if batched or unbatched else None,
        edge_values=choice.edge_values(edge_value, found),
        shading=False if no_shading else None,
    )
    # A defence's budget may name regions that only its own classifier has.
    usual = [found.budget] if found.budget and choice.is_that_of(found) else []
    if choice.is_that_of(found) and not (budgets or requirements or shared):
        on_all = dict(found.shared) if found.shared else None
    attacks = [each.budget for each in requirements if any(each.budget.values())]

    found, asked, dataset = found.resolved(task, data.load(), bool(data.targets), score_threshold)
    check_requirements(requirements, asked, dataset, has_shared=on_all is not None)
    context.with_resource(claimed(out))
    in_the_way = [] if out is None else _in_the_way(context, out, found, manifest_for(asked, how))
    is_random = choice.is_random or found.untrained or (per_class, groups) != (None, None)
    seed = chosen_seed(seed, out) if is_random else 0

    def on_split(pairs: Sequence["Pair"]) -> None:
        for pair in pairs if requirements and asked.names is None else ():
            check_labels(pair.test[:limit])
        remove(in_the_way)

    # The notes under the table say this.
    warnings.filterwarnings(
        "ignore", "On .* the budget is open|The budget allows no edit", GraphCertWarning
    )
    with connect(scheduler) as client, resumable(out):
        done = evaluate(
            choice.classifier(found, dataset, classes),
            dataset,
            budget=[*budgets, *attacks] or (None if shared or (on_all and not usual) else usual),
            shared=on_all,
            folds=folds,
            split=split,
            groups=groups,
            per_class=per_class,
            balanced=balanced,
            task=asked,
            first=limit,
            seed=seed,
            out=out,
            command=options.command_line(context, seed if is_random else None),
            on_split=on_split,
            workers=workers,
            executor=client,
            device=device,
            **proving,
        )
    # A run that decides one budget shows that by itself.
    usual = usual if done.runs[0]._method.budget_asked() is None else []
    print_evaluation(
        done, budgets, usual=usual, requirements=requirements, balanced=balanced, json=json
    )


def _in_the_way(context: Context, out: Path, found: Found, kind: "type[Manifest]") -> list[Path]:
    from graphcert._results.storage.manifests import MODEL

    names, given = kind.outputs(out), context.params
    # A run takes up a model file that holds its classifier, and the user's code may read any.
    replaces = given["force"] and not given["folds"] and not is_reference(found.spec)
    if replaces and not is_record(out / MODEL) and not input_option(context, out / MODEL):
        names.append(MODEL)
    return files_in_the_way(context, out, names)
